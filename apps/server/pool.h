/* States that requests may go on from, within limits of memory and disk. A state is named by its script's
 * digest and never changes, so any number of requests may start from it, and none can disturb another.
 *
 * The state that goes when room is needed is chosen as in GreedyDual (Young, 1994). Its credit is the tokens
 * that would be read again without it, on top of the credit of the last to go. So a long conversation
 * outlasts many short ones, but not for ever. */
#ifndef LW_SERVER_POOL_H
#define LW_SERVER_POOL_H

#include <sys/queue.h>

#include "server/monitor.h"
#include "server/script.h"
#include "server/server.h"
#include "stream/snapshot.h"

enum {
    SERVER_MOST_PROMISES = 8
};

typedef struct server_pool server_pool;
typedef struct server_entry server_entry;

/* One reading of a script. Zero it, and give the positions of the states that it means to keep, rising. It
 * must not move until it ends. */
typedef struct server_visit {
    server_key promises[SERVER_MOST_PROMISES];
    size_t promise_count;
    size_t promises_past; /* kept, or not needed */

    /* The state to go on from, on loan; NULL at position 0 if there is none. */
    const lw_snapshot *found;
    size_t position;

    server_entry *lender;
    lw_snapshot *loaded;
    uint64_t number;
    bool has_promised;
    LIST_ENTRY(server_visit) link;
} server_visit;

lw_status server_pool_create(server_pool **out, const lw_model *model, const server_settings *settings);
void server_pool_free(server_pool *pool);

/* The position of the script's furthest state, or 0. It may be gone by the time of a visit. */
lw_status server_pool_peek(size_t *position, server_pool *pool, const server_script *script);

/* Finds the furthest state in the script's first `end` tokens. If another visit has promised a much further
 * one, it waits for that, so that a text is read once however many ask about it. LW_CANCELLED if the interest
 * ends meanwhile. End the visit whether or not this succeeds. */
lw_status server_visit_begin(server_visit *visit, server_pool *pool, const server_script *script, size_t end,
                             server_interest interest);
void server_visit_end(server_visit *visit, server_pool *pool);

/* Gives back what was found. That must come before anything is kept. */
void server_visit_return(server_visit *visit, server_pool *pool);

/* Copies the stream into the pool, if there is room. `worth` counts the tokens that it saves. */
void server_visit_keep(server_visit *visit, server_pool *pool, lw_stream *stream, const server_key *key,
                       size_t worth);

/* Moves on from the next promise, whether or not it was kept. */
void server_visit_pass(server_visit *visit, server_pool *pool);

/* Copies states to the folder, the most valuable first, for as long as the interest lasts. */
void server_pool_flush(server_pool *pool, server_interest interest);

typedef struct server_pool_census {
    uint64_t memory_states;
    uint64_t memory_bytes;
    uint64_t disk_states;
    uint64_t disk_bytes;
} server_pool_census;

server_pool_census server_pool_count(server_pool *pool);

#endif
