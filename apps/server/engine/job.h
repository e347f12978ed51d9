/* The engine's work on one request. It prepares the prompts, waits for a slot, and then for each choice runs
 * a prefill and generates the reply. */
#ifndef LW_SERVER_JOB_H
#define LW_SERVER_JOB_H

#include "server/engine/models.h"
#include "server/engine/prefill.h"
#include "server/proxy/protocol.h"

/* The work of a task whose user is the server_models. */
void server_job_work(server_task *task);

typedef struct server_text {
    char *text;
    size_t length;
    size_t room;
} server_text;

lw_status server_text_add(server_text *to, lw_string more);

typedef struct server_job {
    server_task *task;
    server_engine *engine; /* NULL until the request has named its model */
    lw_meter meter;        /* of all that the body becomes */
    server_fault refusal;  /* why it got no memory, or no model */
    server_request request;
    lw_prompt *prompts;
    lw_prompt *encoding; /* the one that is being composed, or NULL */
    bool has_started;    /* its response */
    server_resume resume;
    server_choice_token *resumed; /* that earlier workers generated */

    size_t expected_prefill; /* in tokens, by what the cache had when the job joined the queue */
    size_t begun_prefill;
    size_t begun_choices;
    server_usage usage;
    json_t *state;        /* after the last choice */
    server_scores scores; /* of the present prompt */
    server_text reply;    /* the text of the last choice */
    bool is_only_text;    /* that has no reasoning and no calls */
} server_job;

/* From the submission to the prompts, and into the queue. */
lw_status server_job_prepare(server_job *job);

/* Leaves the answer in `state`. */
lw_status server_job_tokenize(server_job *job);

/* Tells the queue how long the job has become. */
void server_job_update(server_job *job);

/* For work that has ended with LW_CANCELLED. If the job was only preempted, this gives up its slot and its
 * state, waits for another slot, and brings the prefill to the end of its prompt again. */
lw_status server_job_requeue(server_job *job, server_prefill *prefill, size_t index);

/* Generates one choice, from a prefill that has reached the end of its prompt, and posts its events. */
lw_status server_job_generate(server_job *job, server_prefill *prefill, size_t index);

#endif
