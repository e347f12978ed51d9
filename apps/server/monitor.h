/* A lock, and a way to wait for a change in what it guards. */
#ifndef LW_SERVER_MONITOR_H
#define LW_SERVER_MONITOR_H

#include <pthread.h>
#include <stdbool.h>

#include "base/wait.h"

typedef struct server_monitor {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} server_monitor;

#define SERVER_MONITOR_INIT                                                                                  \
    {                                                                                                        \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER                                                  \
    }

/* How often a thread that waits looks whether its client is still there. */
#define SERVER_GLANCE_SECONDS 0.05

/* Says whether a wait is still of use. It is called with the lock held. */
typedef struct server_interest {
    bool (*lasts)(void *user);
    void *user;
} server_interest;

static inline void server_lock(server_monitor *monitor)
{
    pthread_mutex_lock(&monitor->mutex);
}

static inline void server_unlock(server_monitor *monitor)
{
    pthread_mutex_unlock(&monitor->mutex);
}

static inline void server_notify(server_monitor *monitor)
{
    pthread_cond_broadcast(&monitor->changed);
}

/* Gives up the lock until a notice, or for this long at most. It may also end early for no reason. */
static inline void server_wait(server_monitor *monitor, double seconds)
{
    lw_wait_at_most(&monitor->changed, &monitor->mutex, seconds);
}

#endif
