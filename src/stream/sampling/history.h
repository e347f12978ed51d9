/* The tokens of the present reply, which the penalties count: those that were sampled and then fed. */
#ifndef LW_STREAM_SAMPLING_HISTORY_H
#define LW_STREAM_SAMPLING_HISTORY_H

#include "archive/archive.h"

typedef struct lw_history {
    uint16_t *counts; /* [vocab]; each stops at UINT16_MAX */
    size_t vocab;
    size_t distinct;  /* counts above 0 */
    lw_token sampled; /* and not yet fed, or -1 */
} lw_history;

void lw_history_clear(lw_history *history);
void lw_history_copy(lw_history *to, const lw_history *from);

/* The stream has read these. Any but the one that was just sampled ends the reply. */
void lw_history_follow(lw_history *history, const lw_token *tokens, size_t count);

/* Saves it, or loads one that is empty. */
void lw_history_archive(lw_archive *archive, lw_history *history);

#endif
