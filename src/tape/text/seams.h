/* How good a place the gap between two tokens is to cut a text. */
#ifndef LW_TAPE_TEXT_SEAMS_H
#define LW_TAPE_TEXT_SEAMS_H

#include "tape/frame.h"

typedef enum lw_seam {
    LW_SEAM_NONE, /* inside a character */
    LW_SEAM_CHARACTER,
    LW_SEAM_SIGN, /* beside one, with no space: it may be within a number or a compound */
    LW_SEAM_WORD,
    LW_SEAM_CLAUSE,
    LW_SEAM_LINE,
    LW_SEAM_SENTENCE,
    LW_SEAM_QUESTION, /* a sentence that ends in a question mark */
    LW_SEAM_WALL      /* at a mark, or beside a special token */
} lw_seam;

/* The seam before frames[at], where `at` is not 0. It looks at no later frame. */
lw_seam lw_seam_before(const lw_vocabulary *vocabulary, const lw_tape_frame *frames, size_t at);

#endif
