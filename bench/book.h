/* A text file as tokens, and how well a model predicts them. */
#ifndef LW_BENCH_BOOK_H
#define LW_BENCH_BOOK_H

#include "tokenizer/tokens.h"

/* Appends the file's tokens. Fails if the list then has fewer than `least`. */
lw_status book_read(lw_token_list *list, const lw_tokenizer *tokenizer, const char *path, size_t least);

/* The sum, in nats, over `count` rows of logits, of the surprise at each row's answer. */
double book_surprise(const float *logits, size_t vocab, const lw_token *answers, size_t count);

#endif
