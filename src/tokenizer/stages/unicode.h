/* Where the Unicode of `tokenizers` is not that of the libraries here.
 *
 * Its regular expressions follow Unicode 16, and its Digits rule Unicode 17. PCRE2 10.39 to 10.42 follow
 * Unicode 14, so they would take a newer letter for punctuation, and split the text elsewhere. Its NFC is
 * older than any utf8proc's: Unicode 9. */
#ifndef LW_TOKENIZER_STAGES_UNICODE_H
#define LW_TOKENIZER_STAGES_UNICODE_H

#include <longwave/common.h>

typedef struct lw_code_range {
    uint32_t first;
    uint32_t last;
    char category[3]; /* the general category; only its first letter for M, P and S */
} lw_code_range;

/* Letters, marks, numbers, punctuation and symbols that were added in Unicode 15, 15.1 and 16. */
extern const lw_code_range lw_new_characters[];
extern const size_t lw_new_character_ranges;

/* The numbers that were added in Unicode 17, for use inside a pattern's brackets. */
#define LW_NEWEST_NUMBERS "\\x{11DE0}-\\x{11DE9}\\x{16FF4}-\\x{16FF6}"

/* Whether NFC must leave this character as it is and where it is, whatever utf8proc knows about it. */
bool lw_unicode_is_inert(uint32_t code);

/* Unicode's White_Space. */
bool lw_unicode_is_space(uint32_t code);

#endif
