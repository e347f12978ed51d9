/* Small tokenizers, and ways to look at what they do. A function that cannot do its job fails the test. */
#ifndef LW_TESTS_TOY_H
#define LW_TESTS_TOY_H

#include <longwave/chat.h>

#include "support/writers.h"

/* Ids below 256 are the bytes themselves. Merges follow in order, and then added tokens. */
enum {
    TOY_FIRST_MERGE = 256
};

/* Parses JSON in which ' stands for ". */
json_t *toy_parse(const char *text);

/* The contents of a tokenizer.json with GPT-2's split rule. `merges` is a list for toy_parse(), of spellings
 * in which _ stands for the space. */
json_t *toy_json(const char *merges);

/* Adds a token, and returns its entry. */
json_t *toy_add(json_t *toy, const char *content, bool special);

/* Sets a key at the top, or in the model. The value is for toy_parse(). */
void toy_set(json_t *toy, const char *key, const char *value);
void toy_set_model(json_t *toy, const char *key, const char *value);

/* Replaces the split rule. */
void toy_split(json_t *toy, const char *pattern);

/* Both take the reference to `toy`. */
lw_status toy_try_load(lw_tokenizer **out, json_t *toy, const char *folder);
lw_tokenizer *toy_load(json_t *toy, const char *folder);

/* Begin with {0}; release `ids` with free(). */
typedef struct toy_tokens {
    lw_token *ids;
    size_t count;
    size_t capacity;
} toy_tokens;

/* An lw_tokens_fn that appends to a toy_tokens. */
lw_status toy_collect(void *user, const lw_token *tokens, size_t count);

/* Writes of 1 to `most` bytes, with seeded lengths; a single write if `most` is 0. */
toy_tokens toy_encode(const lw_tokenizer *tokenizer, const char *text, size_t length, lw_span_kind kind,
                      size_t most);

/* Compares tokens with their texts, each followed by |. A special token shows as its id in braces. */
void toy_assert_tokens(const lw_tokenizer *tokenizer, toy_tokens tokens, const char *expected);

/* The same for a text, written whole and byte by byte. */
void toy_assert_text(const lw_tokenizer *tokenizer, const char *text, lw_span_kind kind,
                     const char *expected);

#endif
