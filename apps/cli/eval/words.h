/* The words of a text, for marking replies and for the plain look-up that Longwave is compared with. Neither
 * uses the tape's own terms, so that no change there can flatter it. */
#ifndef LW_CLI_WORDS_H
#define LW_CLI_WORDS_H

#include <longwave/common.h>

#include "tokenizer/spelling.h"

typedef enum cli_word_form {
    CLI_WORD_WHOLE,
    CLI_WORD_START, /* its first five letters */
    CLI_WORD_STEM /* Snowball's, for English, Russian or Arabic by its script; pairs of Han characters too */
} cli_word_form;

/* Digests of words in lower case, in their order. A Han character is a word. Start it zeroed, and release
 * `items` with free(). */
typedef struct cli_words {
    uint64_t *items;
    size_t count;
    size_t capacity;
} cli_words;

lw_status cli_words_add(cli_words *words, lw_string text, cli_word_form form);

/* How often it is among those from `start` up to `end`. */
size_t cli_words_count(const cli_words *words, size_t start, size_t end, uint64_t word);

#endif
