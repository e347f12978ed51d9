#include "server/job.h"

#include <stdlib.h>

#include "attention/wave.h"
#include "base/error.h"
#include "base/machine.h"
#include "common/json_parts.h"
#include "server/faults.h"

bool server_job_is_wanted(void *job)
{
    const server_job *self = job;
    return !self->service->breaking_off && !self->ticket.is_displaced &&
           server_outbox_reader(self->outbox) == SERVER_READER_THERE;
}

static bool may_keep_slot(void *user)
{
    server_job *job = user;
    return !job->ticket.must_yield && server_job_is_wanted(job);
}

void server_job_update(server_job *job)
{
    server_length length = {lw_max(job->expected_prefill, job->begun_prefill),
                            lw_max(job->usage.completion, job->errand.token_count)};
    server_queue_update(&job->service->queue, &job->ticket, length);
}

static void count_prompt(server_job *job, const server_prefill *prefill)
{
    server_metrics *metrics = &job->service->metrics;
    job->usage.prompt += prefill->end;
    job->usage.reused += prefill->lookup.position;
    metrics->counts[SERVER_PROMPT_TOKENS] += prefill->end;
    metrics->counts[SERVER_REUSED_TOKENS] += prefill->lookup.position;
}

/* Waits for a slot if it has none, and brings the prefill to the end of its prompt. */
static lw_status read_prompt(server_job *job, server_prefill *prefill, size_t index)
{
    if (!server_queue_wait(&job->service->queue, &job->ticket,
                           (server_interest){server_job_is_wanted, job})) {
        job->refusal =
            server_job_is_wanted(job) ? server_fault_of_refusal(&job->service->queue) : job->refusal;
        return LW_FAIL(LW_CANCELLED, "the wait for a slot was cancelled");
    }
    LW_TRY(server_prefill_open(prefill));
    if (index == job->begun_choices && job->begun_choices++ % job->request.choices == 0) {
        count_prompt(job, prefill);
    }
    job->begun_prefill += prefill->end - prefill->lookup.position;
    server_job_update(job);
    lw_status status = server_prefill_run(prefill);
    job->begun_prefill -= prefill->end - lw_max(prefill->position, prefill->lookup.position);
    job->usage.recalled += prefill->recalled;
    return status;
}

lw_status server_job_resume(server_job *job, server_prefill *prefill, size_t index)
{
    lw_status status = LW_CANCELLED;
    while (status == LW_CANCELLED && job->refusal.status == 0 && server_job_is_wanted(job)) {
        server_prefill_close(prefill);
        server_queue_yield(&job->service->queue, &job->ticket);
        job->service->metrics.counts[SERVER_PREEMPTIONS]++;
        server_outbox_show(job->outbox, &(server_progress){SERVER_QUEUED, .prompt_tokens = prefill->end});
        status = read_prompt(job, prefill, index);
    }
    return status;
}

static lw_status run_choice(server_job *job, server_prefill *prefill, size_t index)
{
    lw_status status = read_prompt(job, prefill, index);
    LW_TRY(status == LW_CANCELLED ? server_job_resume(job, prefill, index) : status);
    if (index == 0) {
        server_metrics_note_delay(&job->service->metrics, lw_seconds() - job->arrived);
    }
    return server_job_answer(job, prefill, index);
}

/* One after another, so that a request needs one state. Each finds its prompt in the pool. */
static lw_status run_choices(server_job *job)
{
    const server_request *request = &job->request;
    job->choices = json_array();
    for (size_t index = 0; index < request->prompt_count * request->choices; index++) {
        lw_prompt *prompt = &job->prompts[index / request->choices];
        server_prefill prefill = {job->service,         prompt,
                                  &job->errand.tenant,  prompt->count,
                                  {may_keep_slot, job}, .outbox = job->outbox};
        lw_status status = run_choice(job, &prefill, index);
        server_prefill_close(&prefill);
        prompt->count = prefill.end; /* without the reply */
        LW_TRY(status);
    }
    if (request->stream && !request->include_usage) {
        return LW_OK;
    }
    json_t *response = server_wire_response(&job->heading, json_incref(job->choices), &job->usage);
    return server_outbox_post(job->outbox, lw_json_set(response, "longwave", json_incref(job->state)));
}

static bool is_calm(void *queue)
{
    return server_queue_is_calm(queue);
}

static bool never(void *user)
{
    (void)user;
    return false;
}

/* The next turn will have the reply as text, and that need not give the tokens that were generated: the
 * template may rewrite it, or the tokenizer cut it otherwise. If much of it must be read again and nobody
 * needs the slot, that is done now, while the user reads. */
static bool plan_sequel(server_prefill *prefill, server_job *job)
{
    const server_request *request = &job->request;
    server *service = job->service;
    if (!job->prompts->starts_text || request->choices > 1 || job->usage.completion <= LW_BLOCK / 2 ||
        !is_calm(&service->queue)) {
        return false;
    }
    size_t question_end = job->prompts->question_end;
    lw_meter_give_back(&job->meter, job->prompts->count * sizeof(lw_token));
    lw_prompt_free(job->prompts); /* so that the two are never held together */
    *prefill->prompt = (lw_prompt){.meter = &job->meter};
    if (server_request_compose_sequel(prefill->prompt, request, &service->chat,
                                      (lw_string){job->reply, job->reply_length}) != LW_OK) {
        return false;
    }
    prefill->end = prefill->prompt->history_end;
    prefill->interest = (server_interest){never, NULL};
    bool has_start = server_prefill_open(prefill) == LW_OK;
    prefill->interest = (server_interest){is_calm, &service->queue};
    size_t start = prefill->lookup.position;
    return has_start && start >= question_end && prefill->end - start > LW_BLOCK;
}

static json_t *word_fault(const server_job *job, server_fault fault, lw_status status)
{
    if (!job->service->settings.is_worker || (status != LW_ERROR_NUMERIC && status != LW_ERROR_DEVICE)) {
        return server_wire_fault(fault);
    }
    json_t *marked = json_pack("{sf}", SERVER_FAULT_KEY, SERVER_FAULT_MARKER);
    return json_object_update_new(marked, server_wire_fault(fault)) == 0 ? marked : NULL;
}

static server_fault explain(const server_job *job, lw_status status, bool is_prepared)
{
    if (job->refusal.status != 0) {
        return job->refusal;
    }
    if (status == LW_CANCELLED) {
        return job->ticket.is_displaced ? server_fault_of_refusal(&job->service->queue)
                                        : server_fault_of_leaving(job->outbox);
    }
    if (is_prepared || status == LW_ERROR_MEMORY || status == LW_ERROR_IO) {
        return server_fault_of(status);
    }
    return (server_fault){400, status == LW_ERROR_UNSUPPORTED ? "unsupported_parameter" : NULL,
                          job->request.param, lw_last_error()};
}

/* Returns the HTTP status. */
static unsigned report(server_job *job, lw_status status, bool is_prepared)
{
    const server_settings *settings = &job->service->settings;
    server_fault fault = status == LW_OK ? (server_fault){.status = 200} : explain(job, status, is_prepared);
    bool is_told = status != LW_OK && fault.status != SERVER_STATUS_GONE;
    if (is_told && is_prepared) {
        settings->warn("%s: %s", job->heading.id, fault.message);
    }
    if (is_prepared) {
        settings->log("%s %u: prompt %zu (%zu reused), reply %zu, %.1f s", job->heading.id, fault.status,
                      job->usage.prompt, job->usage.reused, job->usage.completion,
                      lw_seconds() - job->arrived);
    } else {
        settings->log("refused %u: %s", fault.status, is_told ? fault.message : "the client has left");
    }
    if (is_told) {
        (void)server_outbox_post(job->outbox, word_fault(job, fault, status));
    }
    job->service->metrics.outcomes[fault.status]++;
    return fault.status;
}

/* Leaves the job charged for `kept` bytes. */
static void free_request(server_job *job, size_t kept)
{
    for (size_t i = 0; job->prompts && i < job->request.prompt_count; i++) {
        lw_prompt_free(&job->prompts[i]);
    }
    free(job->prompts);
    free(job->reply);
    free(job->said);
    json_decref(job->choices);
    json_decref(job->state);
    server_request_free(&job->request);
    free(job->submission.body);
    job->submission.body = NULL;
    server_claim_settle(&job->submission.claim, kept);
}

/* The client may send its next request as soon as the outbox is closed, and then finds the room of this one.
 */
static void *run(void *user)
{
    server_job *job = user;
    server_queue *queue = &job->service->queue;
    lw_status status = server_job_prepare(job);
    bool is_prepared = status == LW_OK;
    status = is_prepared ? run_choices(job) : status;
    unsigned outcome = report(job, status, is_prepared);

    lw_prompt prompt = {0};
    server_prefill sequel = {.service = job->service, .prompt = &prompt, .tenant = &job->errand.tenant};
    bool lingers = status == LW_OK && plan_sequel(&sequel, job);
    if (!lingers) {
        server_prefill_close(&sequel);
        lw_prompt_free(&prompt);
    }
    free_request(job, prompt.count * sizeof(lw_token) + prompt.events.count * sizeof(lw_placed_event));
    server_queue_finish(queue, &job->ticket, lingers);
    server_outbox_close(job->outbox, outcome);
    server_outbox_leave(job->outbox);
    if (lingers) {
        (void)server_prefill_run(&sequel); /* whatever goes wrong, the next turn will meet it and tell */
        server_prefill_close(&sequel);
        lw_prompt_free(&prompt);
    }
    server_submission_free(&job->submission);
    server_queue_leave(queue, &job->ticket);
    free(job);
    return NULL;
}

server_outbox *server_job_start(server_fault *fault, server *service, server_submission *submission)
{
    if (service->watchdog.is_stalled) {
        *fault = (server_fault){503, SERVER_STALLED, NULL, "a step of the model hangs"};
        return NULL;
    }
    server_job *job = lw_alloc(1, sizeof *job);
    if (!job || !server_queue_enter(&service->queue, &job->ticket, submission->length > SERVER_SMALL_BODY)) {
        *fault = job ? server_fault_of_refusal(&service->queue) : server_fault_of(LW_ERROR_MEMORY);
        free(job);
        return NULL;
    }
    job->service = service;
    job->arrived = lw_seconds();
    job->submission = server_submission_take(submission);
    server_outbox *outbox = job->outbox = server_outbox_create();
    if (!outbox || server_outbox_fill(outbox, run, job) != LW_OK) {
        *fault = server_fault_of(LW_ERROR_MEMORY);
        server_submission_free(&job->submission);
        server_queue_leave(&service->queue, &job->ticket);
        free(job);
        return NULL;
    }
    return outbox;
}
