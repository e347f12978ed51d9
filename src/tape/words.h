/* Finds the terms of a text: its words with case, accents and endings removed, the parts of its identifiers,
 * and pairs of characters in scripts that have no spaces. */
#ifndef LW_TAPE_WORDS_H
#define LW_TAPE_WORDS_H

#include "tape/frame.h"

typedef struct lw_word {
    uint32_t hash;
    uint32_t place; /* counts words; an identifier has the place of its last part */
    uint32_t frame; /* the one in which the word ends */
} lw_word;

typedef void (*lw_word_fn)(void *user, lw_word word);

/* Bytes that are not UTF-8 part words, as do marks and special tokens. */
void lw_words_of_text(const char *text, size_t length, lw_word_fn on_word, void *user);
void lw_words_of_frames(const lw_vocabulary *vocabulary, const lw_tape_frame *frames, size_t count,
                        lw_word_fn on_word, void *user);

#endif
