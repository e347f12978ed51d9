/* A governor's server hands each request to a worker, and to another if that one fails. Only a worker knows
 * how long a request is, so requests wait in the workers' queues. */
#ifndef LW_SERVER_PROXY_H
#define LW_SERVER_PROXY_H

#include "server/proxy/protocol.h"
#include "server/queue/task.h"

enum {
    SERVER_PREFIXES = 1 << 14
};

/* Start it zeroed. */
typedef struct server_proxy {
    atomic_uint_least64_t prefixes[SERVER_PREFIXES]; /* of bodies, and the places that they went to */
    atomic_uint suspects[LW_MOST_WORKERS];
    atomic_bool has_trial;
    atomic_uint_least64_t failovers;
    atomic_uint_least64_t abandoned;
} server_proxy;

/* The work of a task whose user is the proxy. */
void server_proxy_work(server_task *task);

/* One request's way through the workers. */
typedef struct server_dispatch {
    server_task *task;
    server_proxy *proxy;
    lw_governor *governor;

    /* What the workers have given so far. */
    server_resume resume;
    server_choice_token *tokens;
    size_t token_room;
    size_t events;     /* that the client has been sent, but for notes */
    server_event last; /* the end of the response, or else the latest grave fault */
    json_t *last_owner;

    double last_word; /* when it came, left a worker, or was last told to wait */
    bool is_scanned;  /* for whether it asks for a stream */
    bool is_resumed;  /* a worker has failed it, so no other may refuse it */

    size_t strikes; /* workers that failed it since it last got further */
    size_t place;   /* of its last worker */
    bool is_on_trial;
} server_dispatch;

/* A worker has got further with it than any before. */
void server_dispatch_acquit(server_dispatch *dispatch);

/* One worker's turn. If it served, all the events but the last are in the outbox. If it had no room for a
 * request that is resumed, the fate is unknown, and it `is_full`. */
lw_fate server_dispatch_attempt(bool *is_full, server_dispatch *dispatch, const lw_lease *lease);

#endif
