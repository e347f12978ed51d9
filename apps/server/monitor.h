/* A lock, and a way to wait for a change in what it guards. */
#ifndef LW_SERVER_MONITOR_H
#define LW_SERVER_MONITOR_H

#include <pthread.h>
#include <stdbool.h>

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

void server_lock(server_monitor *monitor);
void server_unlock(server_monitor *monitor);
void server_notify(server_monitor *monitor);

/* Gives up the lock until a notice, or for this long at most. It may also end early for no reason. */
void server_wait(server_monitor *monitor, double seconds);

#endif
