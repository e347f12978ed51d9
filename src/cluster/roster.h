/* What governor.c, which serves requests, shares with supervisor.c, whose thread tends the processes. */
#ifndef LW_CLUSTER_ROSTER_H
#define LW_CLUSTER_ROSTER_H

#include <pthread.h>

#include "cluster/child.h"

typedef enum lw_worker_stage {
    LW_STANDING_BY,
    LW_WARMING,
    LW_READY,
    LW_RETIRED
} lw_worker_stage;

typedef struct lw_worker {
    struct lw_worker *next;
    lw_child child;
    uint64_t number;
    lw_worker_stage stage;
    size_t place;
    uint16_t port;
    size_t requests;
    bool has_spoken;
    double deadline; /* for its next beat or, once retired, for its end */
    lw_worker_figures figures;
} lw_worker;

/* Keeps failures that come one after another from taking all the machine. */
typedef struct lw_backoff {
    size_t failures;
    double until;
} lw_backoff;

typedef struct lw_place {
    lw_worker *worker; /* or NULL */
    lw_backoff backoff;
    size_t failed_starts; /* since a worker was last ready here */
} lw_place;

struct lw_governor {
    lw_governor_settings settings;
    char key[LW_WORKER_KEY_BYTES];
    pthread_t thread;

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t changed;
    lw_worker *roster;
    lw_place places[LW_MOST_WORKERS];
    lw_backoff of_standbys;
    uint64_t started;
    uint64_t retired[LW_FATES];
    uint64_t failed_starts;
    lw_worker_figures of_the_gone;
    bool is_stopping;
    double seconds_to_stop;
};

/* The thread. It ends when it is stopping and no process is left. */
void *lw_supervise(void *governor);

/* It needs the lock. */
void lw_retire(lw_governor *governor, lw_worker *worker, lw_fate fate);

#endif
