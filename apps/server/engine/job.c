#include "server/engine/job.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/machine.h"

lw_status server_text_add(server_text *to, lw_string more)
{
    LW_TRY(LW_RESERVE(to->text, to->room, to->length + more.length));
    if (more.length > 0) {
        memcpy(to->text + to->length, more.text, more.length);
    }
    to->length += more.length;
    return LW_OK;
}

static bool may_keep_slot(void *user)
{
    server_task *task = user;
    return !task->ticket.must_yield && server_task_is_wanted(task);
}

void server_job_update(server_job *job)
{
    server_length length = {lw_max(job->expected_prefill, job->begun_prefill),
                            lw_max(job->usage.completion, job->resume.token_count)};
    server_queue_update(&job->task->service->queue, &job->task->ticket, length);
}

static void count_prompt(server_job *job, const server_prefill *prefill)
{
    job->usage.prompt += prefill->end;
    job->usage.reused += prefill->lookup.position;
    job->engine->counts[SERVER_PROMPT_TOKENS] += prefill->end;
    job->engine->counts[SERVER_REUSED_TOKENS] += prefill->lookup.position;
}

/* Waits for a slot if it has none, and brings the prefill to the end of its prompt. */
static lw_status read_prompt(server_job *job, server_prefill *prefill, size_t index)
{
    server_task *task = job->task;
    if (!server_queue_wait(&task->service->queue, &task->ticket,
                           (server_interest){server_task_is_wanted, task})) {
        return LW_FAIL(LW_CANCELLED, "the wait for a slot was cancelled");
    }
    LW_TRY(server_prefill_open(prefill));
    if (index == job->begun_choices && job->begun_choices++ % job->request.choices == 0) {
        count_prompt(job, prefill);
    }
    job->begun_prefill += server_prefill_count_unread(prefill, prefill->lookup.position);
    server_job_update(job);
    double start = lw_seconds();
    lw_status status = server_prefill_run(prefill);
    job->usage.prompt_nanoseconds += (size_t)((lw_seconds() - start) * 1e9);
    job->begun_prefill -=
        server_prefill_count_unread(prefill, lw_max(prefill->position, prefill->lookup.position));
    job->usage.recalled += prefill->recalled;
    return status;
}

lw_status server_job_requeue(server_job *job, server_prefill *prefill, size_t index)
{
    lw_status status = LW_CANCELLED;
    while (status == LW_CANCELLED && job->task->ticket.has_begun && server_task_is_wanted(job->task)) {
        server_prefill_close(prefill);
        server_queue_yield(&job->task->service->queue, &job->task->ticket);
        job->engine->counts[SERVER_PREEMPTIONS]++;
        server_outbox_show(job->task->outbox,
                           &(server_progress){SERVER_QUEUED, .prompt_tokens = prefill->end});
        status = read_prompt(job, prefill, index);
    }
    return status;
}

static lw_status run_choice(server_job *job, server_prefill *prefill, size_t index)
{
    lw_status status = read_prompt(job, prefill, index);
    LW_TRY(status == LW_CANCELLED ? server_job_requeue(job, prefill, index) : status);
    if (index == 0) {
        server_engine_note_delay(job->engine, lw_seconds() - job->task->arrived);
    }
    return server_job_generate(job, prefill, index);
}

/* One after another, so that a request needs one state. Each finds its prompt in the cache. */
static lw_status run_choices(server_job *job)
{
    const server_request *request = &job->request;
    for (size_t index = 0; index < request->prompt_count * request->choices; index++) {
        lw_prompt *prompt = &job->prompts[index / request->choices];
        server_prefill prefill = {job->engine,
                                  prompt,
                                  &job->resume.tenant,
                                  prompt->count,
                                  {may_keep_slot, job->task},
                                  job->task->outbox,
                                  {server_task_is_wanted, job->task},
                                  .scores = prompt->is_scored ? &job->scores : NULL};
        if (index % request->choices == 0) {
            json_decref(job->scores.tokens);
            job->scores = (server_scores){request, job->engine->chat.format.tokenizer, NULL};
        }
        lw_status status = run_choice(job, &prefill, index);
        server_prefill_close(&prefill);
        prompt->count = prefill.end; /* without the reply */
        LW_TRY(status);
    }
    return LW_OK;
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
 * template may rewrite it, or the tokenizer cut it otherwise; and it will not have the passages. If much of
 * it must be read again and nobody needs the slot, that is done now, while the user reads. */
static bool plan_sequel(server_prefill *prefill, server_job *job)
{
    const server_request *request = &job->request;
    server_queue *queue = &job->task->service->queue;
    if (!job->prompts->starts_text || request->choices > 1 || !job->is_only_text ||
        job->usage.completion <= LW_BLOCK / 2 || !is_calm(queue)) {
        return false;
    }
    size_t shared = job->prompts->recall_start ? job->prompts->recall_start : job->prompts->question_end;
    lw_meter_give_back(&job->meter, job->prompts->count * sizeof(lw_token));
    lw_prompt_free(job->prompts); /* so that the two are never held together */
    *prefill->prompt = (lw_prompt){.meter = &job->meter};
    if (server_request_compose_sequel(prefill->prompt, request, &job->engine->chat,
                                      (lw_string){job->reply.text, job->reply.length}) != LW_OK) {
        return false;
    }
    prefill->end = prefill->prompt->history_end;
    prefill->interest = (server_interest){never, NULL};
    bool has_start = server_prefill_open(prefill) == LW_OK;
    prefill->interest = (server_interest){is_calm, queue};
    size_t start = prefill->lookup.position;
    return has_start && start >= shared && prefill->end - start > LW_BLOCK;
}

static server_fault explain(const server_job *job, lw_status status, bool is_prepared)
{
    if (job->refusal.status != 0) {
        return job->refusal;
    }
    if (status == LW_CANCELLED) {
        return server_task_excuse(job->task);
    }
    if (is_prepared || status == LW_ERROR_MEMORY || status == LW_ERROR_IO) {
        return server_fault_of(status);
    }
    return (server_fault){400, status == LW_ERROR_UNSUPPORTED ? "unsupported_parameter" : NULL,
                          job->request.param, .message = lw_last_error()};
}

typedef struct log_line {
    char text[LW_ERROR_BYTES];
} log_line;

/* A client's words must neither add a line nor steer a terminal. */
static log_line printable(const char *text)
{
    log_line line = {""};
    for (size_t i = 0; text[i] && i + 1 < sizeof line.text; i++) {
        line.text[i] = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
    }
    return line;
}

/* Logs how the job has ended, and gives its last event. */
static server_event report(const server_job *job, lw_status status, bool is_prepared)
{
    const server_settings *settings = &job->task->service->settings;
    const char *id = job->request.heading.id;
    server_fault fault = status == LW_OK ? (server_fault){.status = 200} : explain(job, status, is_prepared);
    if (is_prepared && status != LW_OK && fault.status != SERVER_STATUS_GONE) {
        settings->warn("%s: %s", id, fault.message);
    }
    for (size_t i = 0; is_prepared && i < json_array_size(job->request.warnings); i++) {
        settings->log("%s: %s", id,
                      printable(json_string_value(json_array_get(job->request.warnings, i))).text);
    }
    if (is_prepared) {
        settings->log("%s %u: prompt %zu (%zu reused), reply %zu, %.1f s", id, fault.status,
                      job->usage.prompt, job->usage.reused, job->usage.completion,
                      lw_seconds() - job->task->arrived);
    } else {
        settings->log("refused %u: %s", fault.status, fault.message);
    }
    return status == LW_OK ? (server_event){SERVER_EVENT_END, .state = job->state, .usage = job->usage}
                           : (server_event){SERVER_EVENT_ERROR, .fault = fault};
}

static void free_request(server_job *job)
{
    for (size_t i = 0; job->prompts && i < job->request.prompt_count; i++) {
        lw_prompt_free(&job->prompts[i]);
    }
    free(job->prompts);
    free(job->reply.text);
    json_decref(job->scores.tokens);
    free(job->resumed);
    server_request_free(&job->request);
}

void server_job_work(server_task *task)
{
    server_job job = {.task = task};
    lw_status status = server_job_prepare(&job);
    bool is_prepared = status == LW_OK;
    bool completes = is_prepared && job.request.purpose == SERVER_COMPLETES;
    status = completes ? run_choices(&job) : status;
    server_event last = report(&job, status, is_prepared);

    lw_prompt prompt = {0};
    server_prefill sequel = {job.engine, &prompt, .tenant = &job.resume.tenant};
    bool lingers = completes && status == LW_OK && plan_sequel(&sequel, &job);
    if (!lingers) {
        server_prefill_close(&sequel);
        lw_prompt_free(&prompt);
    }
    free_request(&job);
    server_submission_release(&task->submission, prompt.count * sizeof(lw_token) +
                                                     prompt.events.count * sizeof(lw_placed_event));
    server_task_answer(task, last, lingers);
    json_decref(job.state);
    if (lingers) {
        (void)server_prefill_run(&sequel); /* whatever goes wrong, the next turn will meet it and tell */
        server_prefill_close(&sequel);
        lw_prompt_free(&prompt);
    }
    if (job.engine) {
        server_models_give_back(task->user, job.engine);
    }
}
