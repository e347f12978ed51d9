/* Holds a reply to a list that it has begun to copy. Left to itself, a small model skips some of a run of
 * similar lines, and numbers the rest anew, so that nothing seems to be missing. */
#ifndef LW_STREAM_SAMPLING_DICTATION_H
#define LW_STREAM_SAMPLING_DICTATION_H

#include "tokenizer/tokens.h"
#include "tokenizer/vocabulary.h"

enum {
    LW_DICTATION_LINE_BYTES = 128
};

/* Begin with zeros. */
typedef struct lw_dictation {
    char line[LW_DICTATION_LINE_BYTES]; /* the start of the reply's latest */
    size_t line_length;                 /* which may be more than that holds */
    lw_token_list tokens;
    size_t given;
    size_t times;
} lw_dictation;

/* In some notes: from the line that starts with "1. " to the end of its paragraph. Empty if there is none. */
lw_string lw_find_list(lw_string notes);

/* Takes the bytes of the reply's next token. */
lw_status lw_dictation_follow(lw_dictation *dictation, lw_string text, lw_string list,
                              const lw_tokenizer *tokenizer);

/* The token that must come next, or LW_NO_TOKEN if the model is free. */
lw_token lw_dictation_next(lw_dictation *dictation);

void lw_dictation_free(lw_dictation *dictation);

#endif
