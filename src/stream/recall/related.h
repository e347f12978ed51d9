/* Other words for the same thing, from a model's own embeddings. For a look-up on the tape:
 *
 *     lw_related related = {model};
 *     query.related = lw_related_find;
 *     query.user = &related;
 *
 * It takes the model's lock, so the caller must not hold that. It touches no stream, and needs no other rank.
 */
#ifndef LW_STREAM_RECALL_RELATED_H
#define LW_STREAM_RECALL_RELATED_H

#include <longwave/model.h>

#include "tape/tape.h"

typedef struct lw_related {
    const lw_model *model;
} lw_related;

/* An lw_tape_related_fn. After a failure, it gives no words. */
void lw_related_find(void *user, lw_tape_kin *words, size_t count);

#endif
