/* Notices, on a thread of its own, when a step has stopped getting further. */
#ifndef LW_SERVER_WATCHDOG_H
#define LW_SERVER_WATCHDOG_H

#include <stdatomic.h>

#include "server/monitor.h"
#include "server/server.h"

/* Start it zeroed. */
typedef struct server_watchdog {
    server_monitor monitor;
    pthread_t thread;
    bool is_running;
    atomic_bool is_stalled; /* until the step gets further after all */
} server_watchdog;

lw_status server_watchdog_start(server *service);

/* Also of one that did not start. */
void server_watchdog_stop(server *service);

#endif
