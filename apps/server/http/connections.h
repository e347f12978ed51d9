/* Keeps the number of connections within a limit. At the limit, a new one takes the place of one that has
 * been silent for longest, so that idle clients shut nobody out. */
#ifndef LW_SERVER_CONNECTIONS_H
#define LW_SERVER_CONNECTIONS_H

#include <microhttpd.h>
#include <sys/queue.h>

#include "server/monitor.h"
#include "server/settings.h"

typedef enum server_activity {
    SERVER_IDLE,    /* between requests, or in the headers of one */
    SERVER_TALKING, /* it sends a body, or takes a response that was ready */
    SERVER_SERVED,  /* it waits for a completion, and is never closed for another's sake */
    SERVER_EVICTED,
    SERVER_ACTIVITIES
} server_activity;

typedef struct server_connection server_connection;

typedef struct server_connections {
    server_monitor monitor;
    size_t limit;
    server_say_fn warn;
    TAILQ_HEAD(, server_connection) lists[SERVER_ACTIVITIES]; /* those heard of last come last */
    size_t counts[SERVER_ACTIVITIES];

    size_t evicted; /* these two since the last report */
    size_t refused;
    double next_report;
} server_connections;

void server_connections_init(server_connections *all, size_t limit, server_say_fn warn);

/* The daemon's callbacks; `user` is the server_connections. */
enum MHD_Result server_on_accept(void *user, const struct sockaddr *address, socklen_t length);
void server_on_connection(void *user, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code);

/* The connection has just been heard of. */
void server_connections_note(server_connections *all, struct MHD_Connection *connection,
                             server_activity activity);

/* Logs those that were closed or refused, unless that was done a short while ago and this is not `last`. */
void server_connections_report(server_connections *all, bool last);

#endif
