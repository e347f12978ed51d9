/* Continuous batching: joins the feeding that many threads ask for into steps, so that the weights are read
 * once for all of them. It has no thread of its own: whoever completes a batch runs it. */
#ifndef LW_SERVER_BATCHER_H
#define LW_SERVER_BATCHER_H

#include <stdatomic.h>
#include <sys/queue.h>

#include <longwave/stream.h>

#include "server/monitor.h"

enum {
    SERVER_MOST_SLOTS = 64 + 1 /* with the express one */
};

typedef enum server_work {
    SERVER_SHORT_PREFILL, /* prompts that have little left share half of each step, however many are long */
    SERVER_LONG_PREFILL,
    SERVER_DECODE,
    SERVER_WORKS
} server_work;

typedef struct server_batcher {
    server_monitor monitor;
    TAILQ_HEAD(, server_order) orders;
    size_t replies; /* that are being generated, each of which is about to order a token */
    size_t ordered; /* those of them that have */
    atomic_bool stepping;
    double deadline; /* for the others */
    atomic_uint_least64_t steps;
} server_batcher;

void server_batcher_init(server_batcher *batcher);

/* Feeds one token of a reply, or part of a prompt, which must not pass the end of a block. */
lw_status server_batcher_feed(server_batcher *batcher, lw_feed feed, server_work work);

/* Steps wait a moment for the token of every reply that has begun and not ended. */
void server_batcher_begin_reply(server_batcher *batcher);
void server_batcher_end_reply(server_batcher *batcher);

#endif
