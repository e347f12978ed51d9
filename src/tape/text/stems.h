/* From a word's spelling to its terms, which are hashes. The spelling is UTF-8 with no case or accents. */
#ifndef LW_TAPE_TEXT_STEMS_H
#define LW_TAPE_TEXT_STEMS_H

#include <longwave/common.h>

#include "tokenizer/spelling.h"

enum {
    LW_MAX_WORD_BYTES = 192,
    LW_MAX_VARIANTS = 10,
    LW_STEMMED_SCRIPTS = 7,
    LW_REMEMBERED_WORDS = 4096,

    LW_TERM_IS_WORD = 1,   /* a bit that numbers, hexadecimal, prefixes and single letters lack */
    LW_TERM_NUMBER = 6,    /* stands for any that is written in digits */
    LW_RESERVED_TERMS = 8, /* no word has a term of its own below this */
    LW_TERMS = 1 << 24
};

typedef struct lw_stem {
    uint32_t term;
    uint32_t broader; /* the term for the first letters of a long stem, or LW_TERM_NUMBER, or 0 */
} lw_stem;

/* Snowball's stemmer for the commonest language of each script. A zeroed one leaves words as they are. */
typedef struct lw_stemmer {
    struct sb_stemmer *scripts[LW_STEMMED_SCRIPTS];
    struct {
        uint64_t word;
        lw_stem stem;
    } remembered[LW_REMEMBERED_WORDS];
} lw_stemmer;

/* On a zeroed one, which is to be closed even after a failure. */
lw_status lw_stemmer_open(lw_stemmer *stemmer);
void lw_stemmer_close(lw_stemmer *stemmer);

lw_stem lw_stemmer_stem(lw_stemmer *stemmer, lw_string word);

/* More terms that forms of a word may have, if it is in the language of this Snowball algorithm. The first is
 * that of its prefix, if it has one. */
size_t lw_stemmer_variants(uint32_t out[LW_MAX_VARIANTS], lw_stemmer *stemmer, lw_string word,
                           const char *language);

/* A term that is not a word, for any number. */
uint32_t lw_term_of(uint64_t number);

#endif
