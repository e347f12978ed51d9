/* A loaded model, and all that its jobs share. A governor's server has none. */
#ifndef LW_SERVER_ENGINE_H
#define LW_SERVER_ENGINE_H

#include "server/cache/prefix_cache.h"
#include "server/engine/batcher.h"
#include "server/queue/task.h"

enum {
    SERVER_DELAY_BUCKETS = 8
};

/* In seconds, from a request's arrival until its prompt is read. The last bucket has no bound. */
extern const double server_delay_bounds[SERVER_DELAY_BUCKETS - 1];

/* Places among the counts of lw_worker_figures, whose levels are the cache's. */
typedef enum server_count {
    SERVER_PROMPT_TOKENS,
    SERVER_REUSED_TOKENS,
    SERVER_READ_TOKENS,
    SERVER_RECALLED_TOKENS,
    SERVER_GENERATED_TOKENS,
    SERVER_REPLAYED_TOKENS,
    SERVER_PREEMPTIONS,
    SERVER_STEPS,
    SERVER_DELAY_MICROSECONDS,
    SERVER_DELAYS,
    SERVER_COUNTS = SERVER_DELAYS + SERVER_DELAY_BUCKETS
} server_count;

typedef struct server_watchdog {
    server_monitor monitor;
    pthread_t thread;
    bool is_running;
    atomic_bool is_stalled; /* until the step gets further after all */
} server_watchdog;

typedef struct server_engine {
    lw_model *model;
    server_service *service;
    size_t index;                  /* among the settings' cards */
    atomic_uint_least64_t *counts; /* [SERVER_COUNTS], of all the engines */

    char *folder; /* of its cache, unless that is the settings' own */
    lw_chat_setup chat;
    size_t vocabulary; /* tokens that both the model and its tokenizer have */
    server_cache *cache;
    server_batcher batcher;
    server_watchdog watchdog;
    double next_saving; /* in a worker */
} server_engine;

/* Set the first four members, and zero the rest. It must not move afterwards. Close it whether or not this
 * succeeds, which frees the model too. */
lw_status server_engine_open(server_engine *engine);
void server_engine_close(server_engine *engine);

/* Copies the cache's states to its folder, if the server has long been quiet or is `ending`. A worker also
 * does that while it is busy, for its successor. */
void server_engine_save(server_engine *engine, bool ending);

void server_engine_note_delay(server_engine *engine, double seconds);

/* The watchdog notices, on a thread of its own, when a step has stopped getting further. */
lw_status server_watchdog_start(server_engine *engine);
void server_watchdog_stop(server_watchdog *watchdog);

#endif
