/* What the server has done, in Prometheus's text format. */
#ifndef LW_SERVER_METRICS_H
#define LW_SERVER_METRICS_H

#include <stdatomic.h>

#include "server/server.h"

typedef enum server_count {
    SERVER_PROMPT_TOKENS,
    SERVER_REUSED_TOKENS,
    SERVER_READ_TOKENS,
    SERVER_RECALLED_TOKENS,
    SERVER_GENERATED_TOKENS,
    SERVER_REPLAYED_TOKENS,
    SERVER_PREEMPTIONS,
    SERVER_COUNTS
} server_count;

enum {
    SERVER_STATUS_GONE = 499, /* as nginx logs a client that left */
    SERVER_STATUSES = 600,
    SERVER_DELAY_BUCKETS = 8
};

/* Start it zeroed. */
typedef struct server_metrics {
    atomic_uint_least64_t counts[SERVER_COUNTS];
    atomic_uint_least64_t outcomes[SERVER_STATUSES]; /* of requests for completions, by HTTP status */
    atomic_uint_least64_t delays[SERVER_DELAY_BUCKETS];
    atomic_uint_least64_t delay_microseconds;
    atomic_uint_least64_t failovers; /* these two in a governor's server */
    atomic_uint_least64_t abandoned;
} server_metrics;

/* Notes the time from a request's arrival until its prompt was read. */
void server_metrics_note_delay(server_metrics *metrics, double seconds);

/* To be released with free(). NULL for lack of memory. */
char *server_metrics_write(server *service);

#endif
