/* The prefix cache, which users know as the pool: states that requests may go on from, within limits of
 * memory and disk. A state is named by its key and never changes, so any number of requests may start from
 * it, and none can disturb another.
 *
 * The state that is evicted is chosen as in GreedyDual (Young, 1994). Its credit is the tokens that would be
 * read again without it, on top of the credit of the last to go. So a long conversation outlasts many short
 * ones, but not for ever. */
#ifndef LW_SERVER_PREFIX_CACHE_H
#define LW_SERVER_PREFIX_CACHE_H

#include <sys/queue.h>

#include "server/cache/key.h"
#include "server/monitor.h"
#include "stream/snapshot.h"

enum {
    SERVER_MOST_PROMISES = 9
};

typedef struct server_cache server_cache;

/* `folder` may be NULL. Free the cache whether or not this succeeds. */
lw_status server_cache_create(server_cache **out, const lw_model *model, const server_settings *settings,
                              const char *folder);
void server_cache_free(server_cache *cache);

/* Copies states to the folder, the most valuable first, for as long as the interest lasts. */
void server_cache_flush(server_cache *cache, server_interest interest);

typedef enum server_level {
    SERVER_MEMORY_STATES,
    SERVER_MEMORY_BYTES,
    SERVER_MEMORY_LIMIT,
    SERVER_DISK_STATES,
    SERVER_DISK_BYTES,
    SERVER_LEVELS
} server_level;

void server_cache_count(uint64_t levels[SERVER_LEVELS], server_cache *cache);

/* One prefill's use of the cache. Set the first three fields, give the positions of the states that it means
 * to keep, rising, and zero the rest. It must not move until it ends. */
typedef struct server_lookup {
    server_cache *cache;
    const lw_prompt *prompt;
    const server_tenant *tenant;

    server_key promises[SERVER_MOST_PROMISES];
    size_t promise_count;
    size_t promises_past; /* kept, or not needed */

    /* The state to go on from, on loan; NULL at position 0 if there is none. */
    const lw_snapshot *found;
    size_t position;

    struct server_entry *lender;
    lw_snapshot *loaded;
    uint64_t number;
    bool has_promised;
    LIST_ENTRY(server_lookup) link;
} server_lookup;

/* The position of the prompt's furthest state, or 0. It may be gone by the time that a lookup begins. */
lw_status server_lookup_peek(size_t *position, const server_lookup *lookup);

/* Finds the furthest state in the prompt's first `end` tokens. If another lookup has promised a much further
 * one, it waits for that, so that a text is read once however many ask about it. LW_CANCELLED if the interest
 * ends meanwhile. End the lookup whether or not this succeeds. */
lw_status server_lookup_begin(server_lookup *lookup, size_t end, server_interest interest);
void server_lookup_end(server_lookup *lookup);

/* Gives back what was found. That must come before anything is kept. */
void server_lookup_return(server_lookup *lookup);

/* Copies the stream into the cache, if there is room. `worth` counts the tokens that it saves. */
void server_lookup_keep(server_lookup *lookup, lw_stream *stream, const server_key *key, size_t worth);

/* Moves on from the next promise, whether or not it was kept. */
void server_lookup_pass(server_lookup *lookup);

#endif
