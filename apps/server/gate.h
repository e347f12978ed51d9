/* Lets a fixed number of requests run, and a fixed number wait, in the order of their coming. */
#ifndef LW_SERVER_GATE_H
#define LW_SERVER_GATE_H

#include <stddef.h>
#include <sys/queue.h>

#include "server/monitor.h"

typedef enum server_standing {
    SERVER_WAITING,
    SERVER_RUNNING,
    SERVER_LINGERING, /* answered, but still using its slot */
    SERVER_DONE,
    SERVER_STANDINGS
} server_standing;

typedef struct server_ticket {
    server_standing standing;
    TAILQ_ENTRY(server_ticket) line;
} server_ticket;

typedef struct server_gate_census {
    size_t tickets[SERVER_STANDINGS];
    bool closed;
    double last_left; /* on the clock of lw_seconds() */
} server_gate_census;

typedef struct server_gate {
    server_monitor monitor;
    size_t slots;
    size_t places; /* to run or to wait */
    server_gate_census census;
    TAILQ_HEAD(, server_ticket) line;
} server_gate;

void server_gate_init(server_gate *gate, size_t slots, size_t queue);

/* Fails if all places are taken, or the gate is closed. The ticket must not move until it leaves. */
bool server_gate_enter(server_gate *gate, server_ticket *ticket);

/* Joins the line, and waits for a slot. Fails if the gate closes or the interest ends. */
bool server_gate_pass(server_gate *gate, server_ticket *ticket, server_interest interest);

/* A client may send its next request as soon as it has an answer, so a ticket gives up its place first. */
void server_gate_move(server_gate *gate, server_ticket *ticket, server_standing standing);

/* The gate may be gone as soon as the last ticket has left. */
void server_gate_leave(server_gate *gate, server_ticket *ticket);

void server_gate_close(server_gate *gate);
server_gate_census server_gate_count(server_gate *gate);
bool server_gate_is_empty(server_gate *gate);

#endif
