/* Guesses how a reply goes on, from where its last tokens have come before: in the text that was read last,
 * in the recalled passages, or in the reply itself. A guess changes only the speed, so it may depend on the
 * clock. */
#ifndef LW_STREAM_DRAFT_DRAFTER_H
#define LW_STREAM_DRAFT_DRAFTER_H

#include "stream/stream.h"

typedef struct lw_drafter lw_drafter;

/* NULL for lack of memory. Release it with free(). */
lw_drafter *lw_drafter_create(const lw_stream *stream);

/* The reply's next token. */
void lw_drafter_add(lw_drafter *drafter, lw_token token);

/* Gives as many tokens as are likely to pay for their place in a step, which may be none. */
size_t lw_drafter_guess(lw_token *out, const lw_drafter *drafter, size_t most);

/* What a step took, with so many drafted tokens. */
void lw_drafter_time(lw_drafter *drafter, size_t drafted, double seconds);

#endif
