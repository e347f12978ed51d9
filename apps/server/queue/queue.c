#include "server/queue/queue.h"

#include "base/machine.h"

enum {
    PREFILL_PER_STEP = 16, /* tokens that cost about as much as one that is generated */
    /* A request is preempted only for one with half its cost, less this. So the work that is done again stays
     * in proportion to that which is new. */
    QUANTUM = 32,
    /* Ending a request wastes its work, so below this cost a newcomer is refused instead. */
    LEAST_TO_DISPLACE = 256
};

size_t server_most_requests(size_t parallel, size_t queue)
{
    return parallel + 1 + 2 * queue;
}

void server_queue_init(server_queue *queue, size_t slots, size_t waiting)
{
    *queue = (server_queue){SERVER_MONITOR_INIT, .slots = slots, .places = slots + waiting};
    queue->short_places = server_most_requests(slots, waiting) - queue->places;
    TAILQ_INIT(&queue->line);
}

static bool is_short(const server_ticket *ticket)
{
    return ticket->length.prefill + ticket->length.generated <= SERVER_SHORT_TOKENS;
}

static size_t cost_of(const server_ticket *ticket)
{
    return ticket->length.prefill / PREFILL_PER_STEP + ticket->length.generated;
}

static bool outranks(const server_ticket *a, const server_ticket *b)
{
    return is_short(a) && (!is_short(b) || 2 * cost_of(a) + QUANTUM <= cost_of(b));
}

static void move(server_queue *queue, server_ticket *ticket, server_stage stage)
{
    queue->census.tickets[ticket->stage]--;
    queue->census.tickets[stage]++;
    queue->express = queue->express == ticket ? NULL : queue->express;
    ticket->stage = stage;
    ticket->has_begun = ticket->has_begun || stage == SERVER_RUNNING;
    ticket->must_yield = false;
    server_notify(&queue->monitor);
}

static bool wants_slot(const server_queue *queue, const server_ticket *ticket)
{
    return ticket->stage == SERVER_WAITING && (ticket->has_begun || !queue->census.closed);
}

static bool has_regular_slot_free(const server_queue *queue)
{
    const size_t *tickets = queue->census.tickets;
    return tickets[SERVER_RUNNING] + tickets[SERVER_LINGERING] - (queue->express != NULL) < queue->slots;
}

/* After every change. */
static void schedule(server_queue *queue)
{
    server_ticket *shortest = NULL;
    server_ticket *ticket = NULL;
    TAILQ_FOREACH(ticket, &queue->line, line)
    {
        bool waits = wants_slot(queue, ticket);
        if ((waits || ticket == queue->express) && has_regular_slot_free(queue)) {
            move(queue, ticket, SERVER_RUNNING);
        } else if (waits && is_short(ticket) && (!shortest || cost_of(ticket) < cost_of(shortest))) {
            shortest = ticket;
        }
    }
    if (queue->express) {
        queue->express->must_yield = shortest && outranks(shortest, queue->express);
    } else if (shortest) {
        move(queue, shortest, SERVER_RUNNING);
        queue->express = shortest;
    }
}

static void take_place(server_queue *queue, server_ticket *ticket)
{
    TAILQ_INSERT_TAIL(&queue->line, ticket, line);
    ticket->has_place = true;
    queue->placed++;
}

static void give_up_place(server_queue *queue, server_ticket *ticket)
{
    if (ticket->has_place) {
        TAILQ_REMOVE(&queue->line, ticket, line);
        ticket->has_place = false;
        queue->placed--;
    }
}

/* Of those in the short places, which are the last in the line. */
static bool displace_longest(server_queue *queue, const server_ticket *newcomer)
{
    server_ticket *longest = NULL;
    server_ticket *ticket = NULL;
    size_t ahead = 0;
    TAILQ_FOREACH(ticket, &queue->line, line)
    {
        if (ahead++ >= queue->places && cost_of(ticket) >= LEAST_TO_DISPLACE && outranks(newcomer, ticket) &&
            (!longest || cost_of(ticket) >= cost_of(longest))) {
            longest = ticket;
        }
    }
    if (longest) {
        give_up_place(queue, longest);
        longest->is_displaced = true;
    }
    return longest != NULL;
}

static bool find_place(server_queue *queue, server_ticket *ticket)
{
    size_t places = queue->places + (is_short(ticket) ? queue->short_places : 0);
    if (!ticket->has_place && (queue->placed < places || displace_longest(queue, ticket))) {
        take_place(queue, ticket);
    }
    return ticket->has_place;
}

bool server_queue_enter(server_queue *queue, server_ticket *ticket, bool takes_place)
{
    server_lock(&queue->monitor);
    bool enters = !queue->census.closed && (!takes_place || queue->placed < queue->places);
    if (enters && takes_place) {
        take_place(queue, ticket);
    }
    queue->census.tickets[SERVER_PREPARING] += enters;
    queue->census.in_all += enters;
    server_unlock(&queue->monitor);
    return enters;
}

bool server_queue_join(server_queue *queue, server_ticket *ticket, server_length length)
{
    server_lock(&queue->monitor);
    ticket->length = length;
    bool joins = !queue->census.closed && find_place(queue, ticket);
    if (joins) {
        move(queue, ticket, SERVER_WAITING);
        schedule(queue);
    }
    server_unlock(&queue->monitor);
    return joins;
}

bool server_queue_wait(server_queue *queue, server_ticket *ticket, server_interest interest)
{
    server_lock(&queue->monitor);
    while (wants_slot(queue, ticket) && interest.lasts(interest.user)) {
        server_wait(&queue->monitor, SERVER_GLANCE_SECONDS);
    }
    bool runs = ticket->stage == SERVER_RUNNING;
    server_unlock(&queue->monitor);
    return runs;
}

void server_queue_update(server_queue *queue, server_ticket *ticket, server_length length)
{
    server_lock(&queue->monitor);
    ticket->length = length;
    if (ticket == queue->express) {
        schedule(queue);
    }
    server_unlock(&queue->monitor);
}

void server_queue_yield(server_queue *queue, server_ticket *ticket)
{
    server_lock(&queue->monitor);
    move(queue, ticket, SERVER_WAITING);
    schedule(queue);
    server_unlock(&queue->monitor);
}

void server_queue_finish(server_queue *queue, server_ticket *ticket, bool lingers)
{
    server_lock(&queue->monitor);
    give_up_place(queue, ticket);
    move(queue, ticket, lingers ? SERVER_LINGERING : SERVER_DONE);
    schedule(queue);
    server_unlock(&queue->monitor);
}

void server_queue_leave(server_queue *queue, server_ticket *ticket)
{
    server_queue_finish(queue, ticket, false);
    server_lock(&queue->monitor);
    queue->census.tickets[SERVER_DONE]--;
    queue->census.in_all--;
    queue->census.last_left = lw_seconds();
    server_unlock(&queue->monitor);
}

void server_queue_close(server_queue *queue)
{
    server_lock(&queue->monitor);
    queue->census.closed = true;
    schedule(queue);
    server_notify(&queue->monitor);
    server_unlock(&queue->monitor);
}

server_queue_census server_queue_count(server_queue *queue)
{
    server_lock(&queue->monitor);
    server_queue_census census = queue->census;
    server_unlock(&queue->monitor);
    return census;
}

bool server_queue_is_calm(server_queue *queue)
{
    server_queue_census census = server_queue_count(queue);
    const size_t *tickets = census.tickets;
    return !census.closed &&
           tickets[SERVER_WAITING] + tickets[SERVER_RUNNING] + tickets[SERVER_LINGERING] <= queue->slots;
}
