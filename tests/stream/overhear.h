/* What a model reads into a stream's state, whether or not the stream counts it. */
#ifndef LW_TESTS_OVERHEAR_H
#define LW_TESTS_OVERHEAR_H

#include "running.h"
#include "tokenizer/tokens.h"

/* One stream at a time. The second call gives the tokens since the first, whose items are to be freed. */
void overhear(lw_model *model, const lw_stream *stream);
lw_token_list overheard(void);

/* Where these words are first spelt, as a count of bytes; or -1. */
ptrdiff_t find_words(const lw_model *model, lw_token_list tokens, const char *words);

/* Saves both, and compares their heads, guides and logits to the bit. */
void assert_same_state(const lw_stream *one, const lw_stream *other, const char *folder);

#endif
