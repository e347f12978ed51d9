/* Finds the words of a text, the parts of its identifiers and numbers, and pairs of characters in scripts
 * that have no spaces. */
#ifndef LW_TAPE_TEXT_WORDS_H
#define LW_TAPE_TEXT_WORDS_H

#include "tape/frame.h"
#include "tape/text/stems.h"

typedef enum lw_word_kind {
    LW_WORD_PLAIN,     /* or a part of a compound */
    LW_WORD_COMPOUND,  /* max_count, e-mail, 1,200: it comes after its parts */
    LW_WORD_IDEOGRAPH, /* a single one */
    LW_WORD_PAIR
} lw_word_kind;

typedef struct lw_word {
    lw_string spelling; /* without case or accents; valid only in the callback */
    lw_stem stem;
    lw_word_kind kind;
    bool has_capital;
    uint32_t place; /* counts words; a compound or a pair has the place of its last part */
    uint32_t frame; /* the one in which the word ends */
} lw_word;

typedef void (*lw_word_fn)(void *user, const lw_word *word);

/* Bytes that are not UTF-8 part words, as do marks and special tokens. */
void lw_words_of_text(lw_stemmer *stemmer, lw_string text, lw_word_fn on_word, void *user);
void lw_words_of_frames(lw_stemmer *stemmer, const lw_vocabulary *vocabulary, const lw_tape_frame *frames,
                        size_t count, lw_word_fn on_word, void *user);

#endif
