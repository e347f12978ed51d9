/* What all requests share. */
#ifndef LW_SERVER_SERVICE_H
#define LW_SERVER_SERVICE_H

#include "server/batcher.h"
#include "server/budget.h"
#include "server/cache/prefix_cache.h"
#include "server/connections.h"
#include "server/metrics.h"
#include "server/queue.h"
#include "server/server.h"
#include "server/watchdog.h"

enum {
    SERVER_ROUTES = 1 << 14
};

struct server {
    const lw_model *model; /* NULL in a governor's server, which has no pool either */
    server_settings settings;
    const server_listener *listener;
    lw_chat_setup chat;
    size_t vocabulary; /* tokens that both the model and its tokenizer have */
    int64_t started;   /* seconds since 1970 */

    server_tenant *tenants; /* for each key, or one for everyone */

    server_connections connections;
    server_budget budget;
    server_queue queue; /* in a governor's server it has only places; the workers have the slots */
    server_watchdog watchdog;
    server_batcher batcher;
    server_cache *cache;
    server_metrics metrics;

    double next_saving; /* in a worker */

    /* In a governor's server; see dispatch.c. */
    atomic_uint_least64_t routes[SERVER_ROUTES];
    atomic_uint suspects[LW_MOST_WORKERS];
    atomic_bool has_trial;

    struct MHD_Daemon *daemon;
    atomic_size_t exchanges; /* requests whose response is not yet sent */
    atomic_bool breaking_off;
};

#endif
