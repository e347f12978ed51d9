/* serve --workers: the governor's side, and a worker's. */
#ifndef LW_CLI_WORKERS_H
#define LW_CLI_WORKERS_H

#include <longwave/stream.h>

#include "cli/args/options.h"
#include "cluster/worker.h"

typedef struct cli_workers {
    lw_governor *governor;
    char **command;
    char *program;
    char *script; /* for a launcher */
    char threads[24];
    char *revision; /* NULL unless the model is from the hub */
    char *folder;
    bool is_temporary; /* that folder */
} cli_workers;

/* Returns once they are all ready. It must not move afterwards. Stop them whether or not this succeeds. */
lw_status cli_workers_start(cli_workers *out, const cli_settings *settings,
                            void (*say)(const char *format, ...));
void cli_workers_stop(cli_workers *workers);

/* A worker stands by, and then takes up a post. `out` gets the settings for that, which point into it. */
lw_status cli_worker_wake(cli_settings *out, lw_worker_post *post, const cli_settings *given);

/* Each worker's share of --queue. */
size_t cli_worker_queue(const cli_settings *settings);

/* The last worker in the post may take a moment to end, and to let go of its folder. */
void cli_worker_await_folder(const lw_worker_post *post);

#endif
