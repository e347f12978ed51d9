/* What the operator has chosen. */
#ifndef LW_SERVER_SETTINGS_H
#define LW_SERVER_SETTINGS_H

#include "chat/setup.h"
#include "cluster/governor.h"

enum {
    SERVER_LEAST_POOL_STATES = 4 /* a conversation keeps two or three */
};

typedef struct server_names {
    const char *const *items;
    size_t count;
} server_names;

/* What is known of a model that need not be loaded. */
typedef struct server_model_card {
    const char *name;
    const char *alias; /* its other name, short or full, by which a request may ask for it too; or NULL */
    char family[32];
    char weights[16];
    uint64_t parameters;
    uint64_t bytes; /* of its weights and working memory */
    bool thinks;
    /* For a request that does not say. The temperature is NaN if neither the operator nor the model has one.
     */
    lw_sampling sampling;
    char bos[128]; /* the texts of these tokens, or "" */
    char eos[128];
} server_model_card;

/* Prints a line. Any thread may call it. */
typedef void (*server_say_fn)(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* All that it points to must outlive the server. */
typedef struct server_settings {
    const server_model_card *models;
    size_t model_count;
    uint64_t model_memory; /* for those that are loaded; one always may be */
    /* One thread at a time calls this. */
    lw_status (*load_model)(lw_model **out, size_t index, void *user);
    void *user;
    const lw_conversation_options *chat;
    int64_t started; /* seconds since 1970 */

    server_names api_keys; /* with none, anyone is served */
    server_names allowed_hosts;
    server_names allowed_origins;

    size_t parallel;
    size_t queue;
    uint64_t max_tokens; /* for a request that does not say */
    bool drafts;
    size_t body_limit;
    uint64_t request_memory;
    unsigned idle_seconds;

    double stall_seconds;   /* that one operation of a step may take */
    void (*on_stall)(void); /* or NULL; any thread may call it */

    uint64_t pool_memory;    /* these four of each model's prefix cache */
    bool pool_grows;         /* to hold a few states with long pinned prompts */
    const char *pool_folder; /* or NULL */
    uint64_t pool_disk;

    /* A governor's server has no model, and hands its requests to these workers. */
    lw_governor *governor;
    bool is_worker;

    server_say_fn log;
    server_say_fn warn;
} server_settings;

#endif
