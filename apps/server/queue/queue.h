/* Decides which requests run, which wait, and which are refused.
 *
 * The regular slots go to requests in the order of their coming, and are never taken away, so none starves.
 * One more slot, the express one, goes to the shortest request that has no other. Nobody knows how long a
 * reply will be, so a request counts as being as long as it has been so far, and is preempted there for one
 * that is much shorter. It keeps its place in the line.
 *
 * Short requests also have places of their own, after the others'. When those are full too, a newcomer takes
 * the place of one that has turned out much longer. */
#ifndef LW_SERVER_QUEUE_H
#define LW_SERVER_QUEUE_H

#include <stdatomic.h>
#include <stddef.h>
#include <sys/queue.h>

#include "server/monitor.h"

enum {
    SERVER_SHORT_TOKENS = 4096 /* to prefill and to generate, together */
};

typedef enum server_stage {
    SERVER_PREPARING,
    SERVER_WAITING,
    SERVER_RUNNING,
    SERVER_LINGERING, /* answered, but still using its slot */
    SERVER_DONE,
    SERVER_STAGES
} server_stage;

/* In tokens: what is known of a request's work, done or not. */
typedef struct server_length {
    size_t prefill;
    size_t generated;
} server_length;

/* Start it zeroed. It must not move until it leaves. Only the atomic members may be read from outside. */
typedef struct server_ticket {
    server_stage stage;
    server_length length;
    bool has_place;
    atomic_bool has_begun;    /* it has had a slot */
    atomic_bool must_yield;   /* its slot is wanted */
    atomic_bool is_displaced; /* it has lost its place, and must end */
    TAILQ_ENTRY(server_ticket) line;
} server_ticket;

typedef struct server_queue_census {
    size_t tickets[SERVER_STAGES];
    size_t in_all;
    bool closed;
    double last_left; /* on the clock of lw_seconds() */
} server_queue_census;

typedef struct server_queue {
    server_monitor monitor;
    size_t slots;        /* the regular ones */
    size_t places;       /* to run or to wait */
    size_t short_places; /* after those */
    server_queue_census census;
    TAILQ_HEAD(, server_ticket) line; /* those that have a place */
    size_t placed;
    server_ticket *express; /* or NULL */
} server_queue;

/* That may be under way with these settings, short and long. */
size_t server_most_requests(size_t parallel, size_t queue);

void server_queue_init(server_queue *queue, size_t slots, size_t waiting);

/* A request that takes long to prepare takes a place now, as a long one, so that it is not refused only after
 * that. Fails if there is none, or the queue is closed; the ticket then need not leave. */
bool server_queue_enter(server_queue *queue, server_ticket *ticket, bool takes_place);

/* The request is ready to run. Fails if it has no place and gets none, or the queue is closed. */
bool server_queue_join(server_queue *queue, server_ticket *ticket, server_length length);

/* Waits until it has a slot. Fails if the interest ends, or the queue closes before it has ever had one. */
bool server_queue_wait(server_queue *queue, server_ticket *ticket, server_interest interest);

void server_queue_update(server_queue *queue, server_ticket *ticket, server_length length);

/* Gives up the slot, to wait again. */
void server_queue_yield(server_queue *queue, server_ticket *ticket);

/* A client may send its next request as soon as it has an answer, so a ticket gives up its place first. With
 * `lingers` it keeps its slot, which it may use while the queue is calm. */
void server_queue_finish(server_queue *queue, server_ticket *ticket, bool lingers);

/* The queue may be gone as soon as the last ticket has left. */
void server_queue_leave(server_queue *queue, server_ticket *ticket);

void server_queue_close(server_queue *queue);
server_queue_census server_queue_count(server_queue *queue);

/* Whether every request that is ready to run has a regular slot. */
bool server_queue_is_calm(server_queue *queue);

#endif
