/* The work of one request, on a thread of its own. */
#ifndef LW_SERVER_JOB_H
#define LW_SERVER_JOB_H

#include "server/engine/prefill.h"
#include "server/errand.h"
#include "server/submission.h"

typedef struct server_job {
    server *service;
    server_ticket ticket;
    double arrived;
    server_submission submission;
    lw_meter meter;       /* of all that the body becomes */
    server_fault refusal; /* why it got no memory or no place; with a status of 0 otherwise */
    server_request request;
    lw_prompt *prompts;  /* one for each prompt */
    lw_prompt *encoding; /* the one that is being composed, or NULL */
    server_errand errand;
    server_said *said; /* by earlier workers */
    server_heading heading;
    server_outbox *outbox;

    size_t expected_prefill; /* in tokens, by what the pool had when the job joined the queue */
    size_t begun_prefill;
    size_t begun_choices;
    server_usage usage;
    json_t *choices; /* of a response that is not streamed */
    json_t *state;   /* after the last choice */
    char *reply;     /* the text of the last choice */
    size_t reply_length;
} server_job;

/* Starts a job, which takes the submission over. The caller must leave the outbox. After a failure, that is
 * NULL, and the fault is valid until this thread's next call. */
server_outbox *server_job_start(server_fault *fault, server *service, server_submission *submission);

/* From the submission to the prompts, and into the queue. */
lw_status server_job_prepare(server_job *job);

/* False for good once the client has left, or the job must end for another reason. */
bool server_job_is_wanted(void *job);

/* Tells the queue how long the job has become. */
void server_job_update(server_job *job);

/* For work that has ended with LW_CANCELLED. If the job was only preempted, this gives up its slot and its
 * state, waits for another slot, and brings the prefill to the end of its prompt again. */
lw_status server_job_resume(server_job *job, server_prefill *prefill, size_t index);

/* Generates one choice, from a prefill that has reached the end of its prompt, and posts or collects it. */
lw_status server_job_answer(server_job *job, server_prefill *prefill, size_t index);

#endif
