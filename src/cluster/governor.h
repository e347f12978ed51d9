/* Keeps some worker processes running, and some cold standbys to take their places. It knows nothing of their
 * work, and needs no MPI: a worker that is an MPI job is its launcher's process, and is replaced whole.
 *
 * It talks with each in lines, over its standard input and output, which launchers pass on to rank 0:
 *
 *     beat FIGURE...    from the worker, several times in the governor's patience, from its start on
 *     wake PLACE KEY    to a standby, which only now loads its model
 *     ready PORT        from the worker: it answers on loopback, to those who have the key
 *     stalled           from the worker: it is alive, but its work has stopped getting further
 *     stop              to a worker: end as after SIGTERM. At the end of its input, it ends at once. */
#ifndef LW_CLUSTER_GOVERNOR_H
#define LW_CLUSTER_GOVERNOR_H

#include <longwave/common.h>

/* In a worker's environment: the folder that has a subfolder for each place. */
#define LW_WORKER_VARIABLE "LONGWAVE_WORKER"

enum {
    LW_MOST_WORKERS = 64,
    LW_WORKER_KEY_BYTES = 33,
    LW_WORKER_FIGURES = 40
};

/* What workers tell of themselves. The governor adds them up; counts also over the workers that are gone. */
typedef struct lw_worker_figures {
    uint64_t counts[LW_WORKER_FIGURES / 2];
    uint64_t levels[LW_WORKER_FIGURES / 2];
} lw_worker_figures;

/* All that it points to must outlive the governor. */
typedef struct lw_governor_settings {
    char *const *command; /* of a worker, from the path of its program to NULL */
    bool has_launcher;    /* which needs a moment to end its ranks, and so is not killed outright */
    const char *folder;
    size_t workers;
    size_t standby;
    size_t capacity; /* requests that each worker runs at once; any more wait there */
    double patience; /* in seconds */
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));
} lw_governor_settings;

typedef struct lw_governor lw_governor;

/* Returns once all the workers are ready, or one has failed to start. */
lw_status lw_governor_start(lw_governor **out, const lw_governor_settings *settings,
                            lw_progress_fn on_progress, void *user);

/* Gives the workers so long to stop. No process is left. */
void lw_governor_free(lw_governor *governor, double seconds);

const char *lw_governor_key(const lw_governor *governor);

/* One request's use of one worker. */
typedef struct lw_lease {
    size_t place;
    uint64_t worker; /* each has another number */
    uint16_t port;
} lw_lease;

typedef struct lw_wish {
    size_t place;      /* or SIZE_MAX */
    bool waits;        /* for a worker that is on its way to that place, unless the last could not start */
    bool prefers_room; /* rather than go to a worker that has none, it waits for any that is on its way */
    uint64_t shunned;  /* a bit for each place that will not do */
} lw_wish;

/* Of the worker in the wished place, unless that has no room and another is better off: then of the least
 * busy. Waits for a moment at most, and returns whether there was one. */
bool lw_governor_lease(lw_lease *out, lw_governor *governor, lw_wish wish);

/* Whether the worker is still in its place. */
bool lw_governor_holds(lw_governor *governor, const lw_lease *lease);

typedef enum lw_fate {
    LW_FATE_CRASHED,
    LW_FATE_SILENT,
    LW_FATE_FAULTED, /* it raised the fault marker */
    LW_FATE_STALLED,
    LW_FATES,
    LW_FATE_SERVED = LW_FATES,
    LW_FATE_UNKNOWN /* the request ended early, for a reason of its own */
} lw_fate;

/* Ends a lease. A worker that has failed is retired. */
void lw_governor_return(lw_governor *governor, const lw_lease *lease, lw_fate fate);

typedef struct lw_place_census {
    const char *state; /* "ready", "warming" or "backing_off" */
    int process;       /* 0 if there is none */
    size_t requests;
    size_t failures; /* since a request was last served here */
} lw_place_census;

typedef struct lw_governor_census {
    lw_place_census places[LW_MOST_WORKERS];
    size_t workers;
    size_t ready;
    size_t standby;
    size_t running; /* requests, as far as their workers have room */
    uint64_t retired[LW_FATES];
    uint64_t failed_starts;
    size_t barren_starts; /* in a row, in the place that has had fewest */
    lw_worker_figures figures;
} lw_governor_census;

void lw_governor_count(lw_governor_census *out, lw_governor *governor);

/* "crash", "heartbeat", "fault", "stall" */
const char *lw_fate_name(lw_fate fate);

#endif
