/* Joins the feeding that many threads ask for into steps, so that the weights are read once for all of them.
 * It has no thread of its own: whoever completes a batch runs it. */
#ifndef LW_SERVER_BATCHER_H
#define LW_SERVER_BATCHER_H

#include <stdatomic.h>
#include <sys/queue.h>

#include <longwave/stream.h>

#include "server/monitor.h"

enum {
    SERVER_MOST_SLOTS = 64 + 1 /* with the express one */
};

typedef struct server_order server_order;

typedef struct server_batcher {
    server_monitor monitor;
    TAILQ_HEAD(, server_order) orders;
    size_t speakers; /* replies being generated, each of which is about to order a token */
    size_t spoken;   /* those of them that have */
    atomic_bool stepping;
    double deadline; /* for the others */
    atomic_uint_least64_t steps;
} server_batcher;

void server_batcher_init(server_batcher *batcher);

/* Feeds part of a prompt, which must not pass the end of a block. Prompts that have little left share half of
 * each step, however many long ones there are. */
lw_status server_batcher_read(server_batcher *batcher, lw_stream *stream, const lw_token *tokens,
                              size_t count, bool has_little_left);

/* Feeds a token of a reply. Steps wait a moment for every reply that has begun and not ended. */
void server_batcher_begin_reply(server_batcher *batcher);
lw_status server_batcher_say(server_batcher *batcher, lw_stream *stream, lw_token token);
void server_batcher_end_reply(server_batcher *batcher);

#endif
