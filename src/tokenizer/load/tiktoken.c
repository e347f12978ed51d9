/* LLaMA 3's tokenizer.model, in tiktoken's format: a line for each token, with its bytes in base64 and its
 * rank. The file has no split rule and no special tokens, so no other model's can be used. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "tokenizer/load/pieces.h"

enum {
    SPECIAL_TOKENS = 256
};

static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* As LLaMA 3.1 names them. The others are reserved. */
static const char *const special_names[] = {
    [0] = "<|begin_of_text|>",   [1] = "<|end_of_text|>",   [4] = "<|finetune_right_pad_id|>",
    [6] = "<|start_header_id|>", [7] = "<|end_header_id|>", [8] = "<|eom_id|>",
    [9] = "<|eot_id|>",          [10] = "<|python_tag|>"};

bool lw_is_tiktoken(lw_string file)
{
    const char *space = memchr(file.text, ' ', file.length);
    return space && file.text[0] != '\0' && strchr(base64, file.text[0]) && space > file.text &&
           space[-1] == '=';
}

lw_string lw_take_base64(char **at)
{
    char *out = *at;
    size_t length = 0;
    uint32_t bits = 0;
    unsigned count = 0;
    for (const char *digit = NULL; **at != '\0' && (digit = strchr(base64, **at)); ++*at) {
        bits = bits << 6 | (uint32_t)(digit - base64);
        count += 6;
        if (count >= 8) {
            count -= 8;
            out[length++] = (char)(bits >> count & 0xFF);
        }
    }
    *at += strspn(*at, "=");
    return (lw_string){out, length};
}

static lw_status add_special_tokens(lw_pieces *pieces)
{
    for (size_t i = 0; i < SPECIAL_TOKENS; i++) {
        lw_piece *piece = NULL;
        LW_TRY(lw_pieces_at(&piece, pieces, (int64_t)pieces->count));
        piece->type = LW_PIECE_CONTROL;
        if (i < LW_COUNT(special_names) && special_names[i]) {
            piece->text = (lw_string){special_names[i], strlen(special_names[i])};
        }
    }
    return LW_OK;
}

lw_status lw_tiktoken_read(lw_pieces *pieces, char *file, size_t length)
{
    pieces->alphabet = LW_ALPHABET_RAW;
    for (char *at = file; at < file + length; at += strspn(at, "\r\n")) {
        size_t rank = pieces->count;
        lw_string text = lw_take_base64(&at);
        if (text.length == 0 || *at != ' ' || strtoull(at, &at, 10) != rank) {
            return LW_FAIL(LW_ERROR_FORMAT, "line %zu is not a token in base64 and the rank %zu", rank + 1,
                           rank);
        }
        lw_piece *piece = NULL;
        LW_TRY(lw_pieces_at(&piece, pieces, (int64_t)rank));
        *piece = (lw_piece){.text = text, .type = LW_PIECE_NORMAL};
    }
    if (pieces->count != LW_LLAMA3_BOS) {
        return LW_FAIL(
            LW_ERROR_UNSUPPORTED,
            "a tiktoken file of %zu tokens, where only LLaMA 3's of %d is supported; use the model's "
            "tokenizer.json",
            pieces->count, LW_LLAMA3_BOS);
    }
    return add_special_tokens(pieces);
}
