/* LLaMA 3's tokenizer.model, in tiktoken's format: a line for each token, with its bytes in base64 and its
 * rank. The file has no split rule and no special tokens, so no other model's can be used. */
#ifndef LW_TOKENIZER_LOAD_TIKTOKEN_H
#define LW_TOKENIZER_LOAD_TIKTOKEN_H

#include "tokenizer/load/pieces.h"

enum {
    LW_LLAMA3_BOS = 128000 /* the first special token */
};

bool lw_is_tiktoken(lw_string file);

/* Fills an empty list, special tokens included. The file ends with a NUL. Texts are decoded in place there.
 * Messages name no file. */
lw_status lw_tiktoken_read(lw_pieces *pieces, char *file, size_t length);

#endif
