/* A frame is one token as the tape keeps it: its id, and flags. */
#ifndef LW_TAPE_FRAME_H
#define LW_TAPE_FRAME_H

#include "tokenizer/vocabulary.h"

typedef uint32_t lw_tape_frame;

enum {
    LW_FRAME_BYTES = 3,
    LW_FRAME_MARKED = LW_MAX_TOKENS,    /* a source starts here */
    LW_FRAME_PLACED = 2 * LW_MAX_TOKENS /* a page or a section starts here, and the source goes on */
};

static inline lw_token lw_tape_frame_token(lw_tape_frame frame)
{
    return (lw_token)(frame % LW_MAX_TOKENS);
}

/* Empty for a special or unknown token. */
static inline lw_string lw_tape_frame_text(const lw_vocabulary *vocabulary, lw_tape_frame frame)
{
    lw_token token = lw_tape_frame_token(frame);
    if (!lw_vocabulary_holds(vocabulary, token) || lw_vocabulary_is(vocabulary, token, LW_TOKEN_SPECIAL)) {
        return (lw_string){"", 0};
    }
    return lw_vocabulary_bytes(vocabulary, token);
}

#endif
