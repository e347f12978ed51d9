/* A request for a completion, on a thread of its own, from its arrival to its answer. The engine does its
 * work, or the proxy has a worker do that. */
#ifndef LW_SERVER_TASK_H
#define LW_SERVER_TASK_H

#include "server/cache/tenant.h"
#include "server/queue/budget.h"
#include "server/queue/outbox.h"
#include "server/queue/queue.h"

/* What all tasks share. */
typedef struct server_service {
    server_settings settings;
    server_budget budget;
    server_queue queue; /* in a governor's server it has only places; the workers have the slots */
    atomic_uint_least64_t outcomes[SERVER_STATUSES]; /* by HTTP status */
    atomic_bool breaking_off;
} server_service;

/* A request as it has arrived. */
typedef struct server_submission {
    const server_dialect *dialect;
    const server_route *route;
    server_tenant tenant;
    char *body; /* with a NUL after it; NULL if it is empty */
    size_t length;
    server_claim claim;
} server_submission;

/* Frees the body, and leaves it charged for the `kept` bytes that are left of all that the body became. */
void server_submission_release(server_submission *submission, size_t kept);

typedef struct server_task {
    server_service *service;
    void (*work)(struct server_task *task); /* which must answer it */
    void *user;
    server_submission submission;

    server_ticket ticket;
    server_outbox *outbox;
    double arrived;
} server_task;

/* Starts a task with the first four fields of `wanted`, and takes its submission over even if it is refused.
 * Otherwise the caller must leave the outbox. */
server_fault server_task_start(server_outbox **out, server_task wanted);

/* False for good once the client has left, or the task must end for another reason. */
bool server_task_is_wanted(void *task);

/* Why it was no longer wanted, or got no place in the queue. The status is SERVER_STATUS_GONE if nobody is
 * there to hear it. */
server_fault server_task_excuse(server_task *task);

/* Posts the END or the ERROR, and leaves the outbox. The client may then send its next request at once, so
 * the task first gives up its place, and should have given up its memory. With `lingers` it keeps its slot.
 */
void server_task_answer(server_task *task, server_event last, bool lingers);

#endif
