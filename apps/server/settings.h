/* What the operator has chosen. */
#ifndef LW_SERVER_SETTINGS_H
#define LW_SERVER_SETTINGS_H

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
    int64_t started;           /* seconds since 1970 */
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

    uint64_t pool_memory;    /* these three of the prefix cache */
    const char *pool_folder; /* or NULL */
    uint64_t pool_disk;

    /* A governor's server has no model, and hands its requests to these workers. */
    lw_governor *governor;
    bool is_worker;

    server_say_fn log;
    server_say_fn warn;
} server_settings;

#endif
