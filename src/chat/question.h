/* Finds the question in a message of any length, which may have a text before it, after it, or both. */
#ifndef LW_CHAT_QUESTION_H
#define LW_CHAT_QUESTION_H

#include "tape/tape.h"

/* Start it zeroed. It may be copied. */
typedef struct lw_question_finder {
    uint64_t length; /* of all that was added */
    char head[LW_TAPE_QUESTION_BYTES / 2];
    char tail[LW_TAPE_QUESTION_BYTES];

    size_t asked; /* sentences that ask, counted up to 2 */
    char first_asked[LW_TAPE_QUESTION_BYTES / 2];
    size_t first_asked_length;
    bool first_ends_line;
} lw_question_finder;

void lw_question_finder_add(lw_question_finder *finder, const char *text, size_t length);

typedef struct lw_question {
    lw_string words; /* in the finder */
    bool is_last;    /* only white space follows it */
} lw_question;

/* A short message is all question. In a longer one it is, in this order: what asks at its end, with any
 * instructions that follow; an opening that asks or announces; the only sentence that asks; its last
 * paragraph, or else its first, if that is short; or its last words. */
lw_question lw_find_question(const lw_question_finder *finder);

#endif
