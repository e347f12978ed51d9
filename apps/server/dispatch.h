/* A governor's server hands each request to a worker, and to another if that one fails. Only a worker knows
 * how long a request is, so requests wait in the workers' queues. */
#ifndef LW_SERVER_DISPATCH_H
#define LW_SERVER_DISPATCH_H

#include "server/errand.h"
#include "server/service.h"
#include "server/submission.h"

typedef struct server_dispatch {
    server *service;
    server_ticket ticket;
    server_outbox *outbox;
    server_submission submission;

    /* What the workers have given so far. */
    server_errand errand;
    server_said *tokens;
    size_t token_room;
    size_t events; /* that the client has been sent */

    double last_word; /* when it came, left a worker, or was last told to wait */
    bool is_scanned;  /* for whether it asks for a stream */
    bool is_resumed;  /* a worker has failed it, so no other may refuse it */

    size_t strikes; /* workers that failed it since it last got further */
    size_t place;   /* of its last worker */
    bool is_on_trial;
    char last_fault[512];
} server_dispatch;

/* As server_job_start(). The outbox begins to stream once a worker does. */
server_outbox *server_dispatch_start(server_fault *fault, server *service, server_submission *submission);

bool server_dispatch_is_wanted(void *dispatch);

/* A worker has got further with it than any before. */
void server_dispatch_acquit(server_dispatch *dispatch);

/* One worker's turn. If it served, `status` is the response's, which is all in the outbox. If it had no
 * room for a request that is resumed, the fate is unknown, and the status is 429. */
lw_fate server_dispatch_forward(unsigned *status, server_dispatch *dispatch, const lw_lease *lease);

#endif
