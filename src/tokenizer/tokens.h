/* For texts and tokens that are held whole. */
#ifndef LW_TOKENIZER_TOKENS_H
#define LW_TOKENIZER_TOKENS_H

#include <longwave/text.h>

/* All zeros is an empty list. Release `items` with free(). */
typedef struct lw_token_list {
    lw_token *items;
    size_t count;
    size_t capacity;
} lw_token_list;

/* An lw_tokens_fn that appends to an lw_token_list. */
lw_status lw_token_list_add(void *list, const lw_token *tokens, size_t count);

/* One that only adds their count to a size_t. */
lw_status lw_token_count_add(void *sum, const lw_token *tokens, size_t count);

/* Puts one span through an encoder of its own, to the end. */
lw_status lw_encode_whole(const lw_tokenizer *tokenizer, const char *text, size_t length, lw_span_kind kind,
                          lw_tokens_fn on_tokens, void *user);

/* The same for someone's words that go on from other text, and so get no dummy space. */
lw_status lw_encode_sequel(const lw_tokenizer *tokenizer, const char *text, size_t length,
                           lw_tokens_fn on_tokens, void *user);

#endif
