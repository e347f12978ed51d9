/* Numbers as headings and questions give them: 2, 3.1, II, two, second, 二. */
#ifndef LW_TAPE_TEXT_NUMERALS_H
#define LW_TAPE_TEXT_NUMERALS_H

#include "tape/text/words.h"

typedef struct lw_numeral {
    uint64_t value; /* of 3.1, as if it were 3001 */
    size_t parts;   /* 2 for 3.1 */
    bool has_digits;
    size_t index;    /* how many words come before it */
    uint32_t before; /* the term of the word before it, or 0 */
    uint32_t after;
} lw_numeral;

bool lw_is_numeral(lw_string word);

/* The first `most` numerals of a text that start within so many words. */
size_t lw_numerals_find(lw_numeral *out, size_t most, size_t within, lw_stemmer *stemmer, lw_string text);

/* The term for a section with this number, and with a label such as the term of "chapter", or 0 for none. */
uint32_t lw_section_term(uint32_t label, const lw_numeral *number);

#endif
