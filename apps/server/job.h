/* The work of one request, on a thread of its own. */
#ifndef LW_SERVER_JOB_H
#define LW_SERVER_JOB_H

#include "server/errand.h"
#include "server/reading.h"
#include "server/wire.h"

typedef struct server_job {
    server *service;
    server_ticket ticket;
    double arrived;
    server_request request;
    server_script *scripts; /* one for each prompt */
    server_errand errand;
    server_said *said; /* by earlier workers */
    server_heading heading;
    server_outbox *outbox;

    server_usage usage;
    json_t *choices; /* of a response that is not streamed */
    json_t *state;   /* after the last choice */
    char *reply;     /* the text of the last choice */
    size_t reply_length;
} server_job;

/* Parses the body, and starts a job. The caller must leave the outbox. After a failure, that is NULL, and the
 * fault is valid until this thread's next call. */
server_outbox *server_job_start(server_fault *fault, server *service, bool is_chat, char *body,
                                size_t length);

/* Generates one choice, from a reading that has reached the end of its prompt, and posts or collects it. */
lw_status server_job_answer(server_job *job, server_reading *reading, size_t index);

#endif
