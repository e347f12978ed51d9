/* A worker's side of what governor.h describes. There is one in a process. */
#ifndef LW_CLUSTER_WORKER_H
#define LW_CLUSTER_WORKER_H

#include "cluster/governor.h"

typedef struct lw_worker_post {
    char key[LW_WORKER_KEY_BYTES];
    char *folder; /* its place's; to be freed */
} lw_worker_post;

/* Whether a governor started this process. */
bool lw_is_worker(void);

/* Starts the heartbeat, and stands by until it is woken. */
lw_status lw_worker_stand_by(lw_worker_post *out, double patience);

void lw_worker_announce(uint16_t port);

/* The governor then replaces this worker. Any thread may call it. */
void lw_worker_report_stall(void);

/* For the beats from now on. */
void lw_worker_show(const lw_worker_figures *figures);

bool lw_worker_must_stop(void);

#endif
