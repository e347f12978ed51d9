#include "server/http/connections.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/machine.h"
#include "base/memory.h"

enum {
    FEW_EVICTED = 16, /* that have yet to end */
    NAP_MICROSECONDS = 2000
};

#define REPORT_SECONDS 60.0

struct server_connection {
    int descriptor; /* the daemon closes it only after it has told us */
    server_activity activity;
    TAILQ_ENTRY(server_connection) link;
};

void server_connections_init(server_connections *all, size_t limit, server_say_fn warn)
{
    *all = (server_connections){SERVER_MONITOR_INIT, .limit = limit, .warn = warn};
    for (size_t activity = 0; activity < SERVER_ACTIVITIES; activity++) {
        TAILQ_INIT(&all->lists[activity]);
    }
}

static void list(server_connections *all, server_connection *one, server_activity activity)
{
    one->activity = activity;
    TAILQ_INSERT_TAIL(&all->lists[activity], one, link);
    all->counts[activity]++;
}

static void unlist(server_connections *all, server_connection *one)
{
    TAILQ_REMOVE(&all->lists[one->activity], one, link);
    all->counts[one->activity]--;
}

/* From the larger of the two kinds, so that a crowd of one does not drive out the other. A client whose bytes
 * have yet to be read is not silent. */
static server_connection *choose_victim(server_connections *all)
{
    server_activity kind =
        all->counts[SERVER_TALKING] > all->counts[SERVER_IDLE] ? SERVER_TALKING : SERVER_IDLE;
    server_connection *one = NULL;
    TAILQ_FOREACH(one, &all->lists[kind], link)
    {
        int unread = 0;
        if (ioctl(one->descriptor, FIONREAD, &unread) != 0 || unread == 0) {
            return one;
        }
    }
    return TAILQ_FIRST(&all->lists[kind]);
}

/* The victim's own thread then finds the end of its input. */
static bool make_room(server_connections *all)
{
    server_connection *victim = choose_victim(all);
    if (victim) {
        (void)shutdown(victim->descriptor, SHUT_RDWR);
        unlist(all, victim);
        list(all, victim, SERVER_EVICTED);
    }
    all->evicted += victim != NULL;
    all->refused += victim == NULL;
    return victim != NULL;
}

enum MHD_Result server_on_accept(void *user, const struct sockaddr *address, socklen_t length)
{
    (void)address;
    (void)length;
    server_connections *all = user;
    server_lock(&all->monitor);
    const size_t *counts = all->counts;
    bool has_room =
        counts[SERVER_IDLE] + counts[SERVER_TALKING] + counts[SERVER_SERVED] < all->limit || make_room(all);
    bool is_ahead = counts[SERVER_EVICTED] > FEW_EVICTED;
    server_unlock(&all->monitor);
    server_connections_report(all, false);
    if (is_ahead) { /* or threads would start faster than they end */
        usleep(NAP_MICROSECONDS);
    }
    return has_room ? MHD_YES : MHD_NO;
}

void server_on_connection(void *user, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code)
{
    server_connections *all = user;
    bool starts = code == MHD_CONNECTION_NOTIFY_STARTED;
    server_connection *one = starts ? lw_alloc(1, sizeof *one) : *context;
    server_lock(&all->monitor);
    if (one && starts) {
        one->descriptor = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        list(all, one, SERVER_IDLE);
    } else if (one) {
        unlist(all, one);
        free(one);
        one = NULL;
    }
    server_unlock(&all->monitor);
    *context = one;
}

void server_connections_note(server_connections *all, struct MHD_Connection *connection,
                             server_activity activity)
{
    server_connection *one =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    server_lock(&all->monitor);
    if (one && one->activity != SERVER_EVICTED) {
        unlist(all, one);
        list(all, one, activity);
    }
    server_unlock(&all->monitor);
}

void server_connections_report(server_connections *all, bool last)
{
    server_lock(&all->monitor);
    size_t evicted = all->evicted;
    size_t refused = all->refused;
    bool is_due = evicted + refused > 0 && (last || lw_seconds() >= all->next_report);
    if (is_due) {
        all->evicted = all->refused = 0;
        all->next_report = lw_seconds() + REPORT_SECONDS;
    }
    server_unlock(&all->monitor);
    if (is_due) {
        all->warn("warning: at the limit of %zu connections: closed %zu that were silent, and refused %zu",
                  all->limit, evicted, refused);
    }
}
