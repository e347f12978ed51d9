/* An OpenAI-compatible HTTP server for one model. docs/server.md is its manual.
 *
 * Each connection has a thread (routes.c, relay.c), and each request has another, its job (job.c). That
 * parses it (request.c), makes a prompt of tokens (compose.c), waits for a slot (queue.c), goes on from the
 * best state in the pool (reading.c), and writes to an outbox. The jobs' steps meet in the batcher. */
#ifndef LW_SERVER_SERVER_H
#define LW_SERVER_SERVER_H

#include <longwave/longwave.h>

#include "chat/setup.h"
#include "cluster/governor.h"

typedef struct server_names {
    const char *const *items;
    size_t count;
} server_names;

/* Prints a line. Any thread may call it. */
typedef void (*server_say_fn)(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* All that it points to must outlive the server. */
typedef struct server_settings {
    const char *model_name;
    const lw_chat_setup *chat; /* a governor needs none */

    server_names api_keys; /* with none, anyone is served */
    server_names allowed_hosts;
    server_names allowed_origins;

    size_t parallel;
    size_t queue;
    /* For a request that does not say. The temperature is NaN if neither the operator nor the model has one.
     */
    lw_sampling sampling;
    uint64_t max_tokens;
    size_t body_limit;
    uint64_t request_memory;
    unsigned idle_seconds;

    double stall_seconds;   /* that one operation of a step may take */
    void (*on_stall)(void); /* or NULL; any thread may call it */

    uint64_t pool_memory;
    const char *pool_folder; /* or NULL */
    uint64_t pool_disk;

    /* A governor's server has no model, and hands its requests to these workers (dispatch.c). */
    lw_governor *governor;
    bool is_worker;

    server_say_fn log;
    server_say_fn warn;
} server_settings;

/* That may be under way with these settings, short and long. */
size_t server_most_requests(size_t parallel, size_t queue);

/* A socket that has its address, so that a port in use is found before a model is loaded. */
typedef struct server_listener {
    int descriptor;
    bool is_loopback;
    const char *host; /* as it was given */
    char url[96];
    uint16_t port;
} server_listener;

/* Close the listener whether or not this succeeds, once its server is freed. Listeners that `share` may have
 * one port, and the system then deals the connections out among them. */
lw_status server_listener_open(server_listener *out, const char *host, uint16_t port, bool shares);
void server_listener_close(server_listener *listener);

typedef struct server server;

lw_status server_start(server **out, const lw_model *model, const server_listener *listener,
                       const server_settings *settings);

/* Call this every so often. After a quiet while, it copies the pool's states to the folder. A worker also
 * does that while it is busy, for its successor. */
void server_tend(server *running);

/* What a worker tells its governor. */
lw_worker_figures server_figures(server *running);

/* From now on, requests that have not begun to run are refused. */
void server_close(server *running);
bool server_is_busy(server *running);

/* Breaks off what is running, saves the pool, and frees the server. Accepts NULL. It fails if a step hangs,
 * which still uses the server and the model: the process can then only exit. */
lw_status server_free(server *running);

#endif
