/* A process that the governor started, with pipes to its standard input and output. */
#ifndef LW_CLUSTER_CHILD_H
#define LW_CLUSTER_CHILD_H

#include <sys/types.h>

#include "cluster/governor.h"

typedef struct lw_child {
    pid_t process; /* it leads a process group of its own */
    int input;
    int output; /* -1 once it has ended */
    char heard[1024];
    size_t heard_bytes;
    size_t taken_bytes;
} lw_child;

/* The child ends when the calling thread does. */
lw_status lw_child_start(lw_child *out, const lw_governor_settings *settings);

/* A child that does not listen will be found out by its silence. */
void lw_child_say(const lw_child *child, const char *line);

/* The next whole line, valid until the next call, or NULL. It never waits. */
const char *lw_child_hear(lw_child *child);

/* With `gently`, a launcher gets the chance to end its ranks, even frozen ones. */
void lw_child_end(const lw_child *child, bool gently);

/* Whether the process has ended. If so, nothing of it is left. */
bool lw_child_reap(lw_child *child);

#endif
