#include "tokenizer/markers.h"

#include <string.h>

#include "base/numbers.h"

static const char *const markers[] = {
    "<|im_start|>",
    "<|im_end|>",
    "<|endoftext|>", /* Qwen */
    "<|start_header_id|>",
    "<|end_header_id|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end_of_text|>", /* LLaMA 3 */
    "<start_of_turn>",
    "<end_of_turn>", /* Gemma */
    "[INST]",
    "[/INST]", /* Mistral */
};

/* </s> is no marker, since Gemma has it as a tag of HTML. */
static const char *const ends[] = {"<|im_end|>",      "<|endoftext|>", "<|eot_id|>", "<|eom_id|>",
                                   "<|end_of_text|>", "<end_of_turn>", "<eos>",      "</s>"};

bool lw_is_marker(lw_string name)
{
    for (size_t i = 0; name.length > 0 && i < LW_COUNT(markers); i++) {
        if (name.text[0] == markers[i][0] && name.length == strlen(markers[i]) &&
            memcmp(name.text, markers[i], name.length) == 0) {
            return true;
        }
    }
    return false;
}

void lw_mark_known_ends(lw_vocabulary *vocabulary)
{
    for (size_t i = 0; i < LW_COUNT(ends); i++) {
        lw_token token = lw_vocabulary_find_name(vocabulary, (lw_string){ends[i], strlen(ends[i])});
        if (token != LW_NO_TOKEN && lw_vocabulary_is(vocabulary, token, LW_TOKEN_SPECIAL)) {
            lw_vocabulary_mark(vocabulary, token, LW_TOKEN_END);
        }
    }
}
