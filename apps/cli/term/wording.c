#include "cli/term/wording.h"

#include <string.h>

#include "base/machine.h"
#include "cli/args/options.h"

lw_phrase cli_processor(const lw_model_info *model)
{
    if (strcmp(model->device, "cpu") != 0) {
        return lw_phrase_of("%s", model->device);
    }
    return lw_phrase_of("%u thread%s, %s kernels", model->threads, model->threads == 1 ? "" : "s",
                        model->kernels);
}

const char *cli_attention_name(lw_attention attention)
{
    return cli_options[CLI_ATTENTION].choices[attention];
}

lw_phrase cli_state_shape(const lw_stream_info *state)
{
    lw_phrase phrase = lw_phrase_of("%s attention", cli_attention_name(state->attention));
    if (state->window > 0) {
        phrase = lw_phrase_of("%s, window %s", phrase.text, lw_say_count(state->window).text);
    }
    if (state->cells > 0) {
        phrase = lw_phrase_of("%s, %s cells", phrase.text, lw_say_count(state->cells).text);
    }
    if (state->recall_slots > 0) {
        phrase = lw_phrase_of("%s, %s recall slots", phrase.text, lw_say_count(state->recall_slots).text);
    }
    if (state->horizon > 0) {
        phrase = lw_phrase_of("%s, horizon %s", phrase.text, lw_say_count(state->horizon).text);
    }
    return state->guide_bytes > 0 ? lw_phrase_of("%s, guide", phrase.text) : phrase;
}

lw_phrase cli_state_contents(const lw_stream_info *state)
{
    uint64_t dropped = state->dropped_tokens - state->skimmed_tokens;
    bool drops = state->attention == LW_ATTENTION_WINDOW || dropped > 0;
    lw_phrase held =
        lw_phrase_of("%s exact, %s %s", lw_say_count(state->exact_tokens).text,
                     lw_say_count(drops ? dropped : state->folded_tokens).text, drops ? "dropped" : "folded");
    return state->skimmed_tokens > 0
               ? lw_phrase_of("%s, %s skimmed", held.text, lw_say_count(state->skimmed_tokens).text)
               : held;
}

lw_phrase cli_memory_in_use(const lw_stream_info *state)
{
    return lw_phrase_of("state %s, resident %s", lw_say_bytes(state->state_bytes).text,
                        lw_say_bytes(lw_resident_bytes()).text);
}
