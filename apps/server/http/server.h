/* The HTTP server. docs/server.md is its manual.
 *
 * Each connection has a thread, and each request for a completion has another, its task. That has its dialect
 * parse it, composes a prompt, waits for a slot, goes on from the best state in the prefix cache, and posts
 * events to an outbox. The tasks' steps meet in the batcher. */
#ifndef LW_SERVER_SERVER_H
#define LW_SERVER_SERVER_H

#include "server/settings.h"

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

/* Takes over the first of the settings' models, which is NULL in a governor. */
lw_status server_start(server **out, lw_model *model, const server_listener *listener,
                       const server_settings *settings);

/* Call this every so often, for the log and the prefix cache's folder. */
void server_tend(server *running);

/* What a worker tells its governor. */
lw_worker_figures server_figures(server *running);

/* From now on, requests that have not begun to run are refused. */
void server_close(server *running);
bool server_is_busy(server *running);

/* Breaks off what is running, saves the cache, and frees the server. Accepts NULL. It fails if a step hangs,
 * which still uses the server and the model: the process can then only exit. */
lw_status server_free(server *running);

#endif
