#include "server/gate.h"

#include "base/machine.h"

void server_gate_init(server_gate *gate, size_t slots, size_t queue)
{
    *gate = (server_gate){SERVER_MONITOR_INIT, .slots = slots, .places = slots + queue};
    TAILQ_INIT(&gate->line);
}

bool server_gate_enter(server_gate *gate, server_ticket *ticket)
{
    server_lock(&gate->monitor);
    size_t *tickets = gate->census.tickets;
    bool has_place = !gate->census.closed && tickets[SERVER_WAITING] + tickets[SERVER_RUNNING] < gate->places;
    if (has_place) {
        ticket->standing = SERVER_WAITING;
        tickets[SERVER_WAITING]++;
    }
    server_unlock(&gate->monitor);
    return has_place;
}

static void strike(server_gate *gate, server_ticket *ticket)
{
    gate->census.tickets[ticket->standing]--;
    server_notify(&gate->monitor);
}

static void move(server_gate *gate, server_ticket *ticket, server_standing standing)
{
    strike(gate, ticket);
    ticket->standing = standing;
    gate->census.tickets[standing]++;
}

static bool has_turn(const server_gate *gate, const server_ticket *ticket)
{
    const size_t *tickets = gate->census.tickets;
    return TAILQ_FIRST(&gate->line) == ticket &&
           tickets[SERVER_RUNNING] + tickets[SERVER_LINGERING] < gate->slots;
}

bool server_gate_pass(server_gate *gate, server_ticket *ticket, server_interest interest)
{
    server_lock(&gate->monitor);
    TAILQ_INSERT_TAIL(&gate->line, ticket, line);
    while (ticket->standing == SERVER_WAITING && !gate->census.closed && interest.lasts(interest.user)) {
        if (has_turn(gate, ticket)) {
            move(gate, ticket, SERVER_RUNNING);
        } else {
            server_wait(&gate->monitor, SERVER_GLANCE_SECONDS);
        }
    }
    TAILQ_REMOVE(&gate->line, ticket, line);
    server_notify(&gate->monitor);
    server_unlock(&gate->monitor);
    return ticket->standing == SERVER_RUNNING;
}

void server_gate_move(server_gate *gate, server_ticket *ticket, server_standing standing)
{
    server_lock(&gate->monitor);
    move(gate, ticket, standing);
    server_unlock(&gate->monitor);
}

void server_gate_leave(server_gate *gate, server_ticket *ticket)
{
    server_lock(&gate->monitor);
    strike(gate, ticket);
    gate->census.last_left = lw_seconds();
    server_unlock(&gate->monitor);
}

void server_gate_close(server_gate *gate)
{
    server_lock(&gate->monitor);
    gate->census.closed = true;
    server_notify(&gate->monitor);
    server_unlock(&gate->monitor);
}

server_gate_census server_gate_count(server_gate *gate)
{
    server_lock(&gate->monitor);
    server_gate_census census = gate->census;
    server_unlock(&gate->monitor);
    return census;
}

bool server_gate_is_empty(server_gate *gate)
{
    server_gate_census census = server_gate_count(gate);
    size_t tickets = 0;
    for (size_t standing = 0; standing < SERVER_STANDINGS; standing++) {
        tickets += census.tickets[standing];
    }
    return tickets == 0;
}
