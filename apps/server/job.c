#include "server/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "attention/wave.h"
#include "base/error.h"
#include "base/machine.h"
#include "common/json_parts.h"
#include "server/faults.h"

static bool is_wanted(void *user)
{
    server_job *job = user;
    return !job->service->breaking_off && server_outbox_reader(job->outbox) == SERVER_READER_THERE;
}

static lw_status run_choice(server_job *job, server_reading *reading, size_t index)
{
    server_metrics *metrics = &job->service->metrics;
    LW_TRY(server_reading_open(reading));
    if (index % job->request.choices == 0) {
        job->usage.prompt += reading->end;
        job->usage.reused += reading->visit.position;
        metrics->counts[SERVER_PROMPT_TOKENS] += reading->end;
        metrics->counts[SERVER_REUSED_TOKENS] += reading->visit.position;
    }
    LW_TRY(server_reading_run(reading));
    job->usage.recalled += reading->recalled;
    if (index == 0) {
        server_metrics_note_delay(metrics, lw_seconds() - job->arrived);
    }
    return server_job_answer(job, reading, index);
}

/* One after another, so that a request needs one state. Each finds its prompt in the pool. */
static lw_status run_choices(server_job *job)
{
    const server_request *request = &job->request;
    server_interest interest = {is_wanted, job};
    if (!server_gate_pass(&job->service->gate, &job->ticket, interest)) {
        return LW_CANCELLED;
    }
    for (size_t index = 0; index < request->prompt_count * request->choices; index++) {
        server_script *script = &job->scripts[index / request->choices];
        server_reading reading = {job->service, script, script->count, interest, .outbox = job->outbox};
        lw_status status = run_choice(job, &reading, index);
        server_reading_close(&reading);
        script->count = reading.end; /* without the reply */
        LW_TRY(status);
    }
    if (request->stream && !request->include_usage) {
        return LW_OK;
    }
    json_t *response = server_wire_response(&job->heading, json_incref(job->choices), &job->usage);
    return server_outbox_post(job->outbox, app_json_set(response, "longwave", json_incref(job->state)));
}

static bool has_spare_slot(void *user)
{
    server_gate *gate = user;
    server_gate_census census = server_gate_count(gate);
    const size_t *tickets = census.tickets;
    return !census.closed &&
           tickets[SERVER_WAITING] + tickets[SERVER_RUNNING] + tickets[SERVER_LINGERING] <= gate->slots;
}

static bool never(void *user)
{
    (void)user;
    return false;
}

/* The next turn will have the reply as text, and that need not give the tokens that were generated: the
 * template may rewrite it, or the tokenizer cut it otherwise. If much of it must be read again and nobody
 * needs the slot, that is done now, while the user reads. */
static bool plan_sequel(server_reading *reading, server_job *job)
{
    const server_request *request = &job->request;
    server *service = job->service;
    if (!request->is_chat || request->choices > 1 || job->usage.completion <= LW_BLOCK / 2 ||
        !has_spare_slot(&service->gate) ||
        server_compose_sequel(reading->script, &service->composer, request, job->reply, job->reply_length) !=
            LW_OK) {
        return false;
    }
    reading->end = reading->script->history_end;
    reading->interest = (server_interest){never, NULL};
    bool has_start = server_reading_open(reading) == LW_OK;
    reading->interest = (server_interest){has_spare_slot, &service->gate};
    size_t start = reading->visit.position;
    return has_start && start >= job->scripts->question_end && reading->end - start > LW_BLOCK;
}

static json_t *word_fault(const server_job *job, server_fault fault, lw_status status)
{
    if (!job->service->settings.is_worker || (status != LW_ERROR_NUMERIC && status != LW_ERROR_DEVICE)) {
        return server_wire_fault(fault);
    }
    json_t *marked = json_pack("{sf}", SERVER_FAULT_KEY, SERVER_FAULT_MARKER);
    return json_object_update_new(marked, server_wire_fault(fault)) == 0 ? marked : NULL;
}

static unsigned report(server_job *job, lw_status status)
{
    const server_settings *settings = &job->service->settings;
    unsigned outcome = 200;
    if (status != LW_OK) {
        server_fault fault =
            status == LW_CANCELLED ? server_fault_of_leaving(job->outbox) : server_fault_of(status);
        outcome = fault.status;
        if (outcome != SERVER_STATUS_GONE) {
            settings->warn("%s: %s", job->heading.id, fault.message);
            (void)server_outbox_post(job->outbox, word_fault(job, fault, status));
        }
    }
    job->service->metrics.outcomes[outcome]++;
    settings->log("%s %u: prompt %zu (%zu reused), reply %zu, %.1f s", job->heading.id, outcome,
                  job->usage.prompt, job->usage.reused, job->usage.completion, lw_seconds() - job->arrived);
    return outcome;
}

static void free_job(server_job *job)
{
    for (size_t i = 0; job->scripts && i < job->request.prompt_count; i++) {
        server_script_free(&job->scripts[i]);
    }
    free(job->scripts);
    free(job->reply);
    free(job->said);
    json_decref(job->choices);
    json_decref(job->state);
    server_request_free(&job->request);
    server_gate_leave(&job->service->gate, &job->ticket);
    free(job);
}

static void *run(void *user)
{
    server_job *job = user;
    lw_status status = run_choices(job);
    unsigned outcome = report(job, status);

    server_script script = {0};
    server_reading sequel = {.service = job->service, .script = &script};
    bool lingers = status == LW_OK && plan_sequel(&sequel, job);
    if (!lingers) {
        server_reading_close(&sequel);
    }
    server_gate_move(&job->service->gate, &job->ticket, lingers ? SERVER_LINGERING : SERVER_DONE);
    server_outbox_close(job->outbox, outcome);
    server_outbox_leave(job->outbox);
    if (lingers) {
        (void)server_reading_run(&sequel); /* whatever goes wrong, the next turn will meet it and tell */
        server_reading_close(&sequel);
    }
    server_script_free(&script);
    free_job(job);
    return NULL;
}

static lw_status compose(server_job *job)
{
    server_request *request = &job->request;
    const server_composer *composer = &job->service->composer;
    server_request_name(request, request->is_chat ? "messages" : "prompt");
    job->scripts = lw_alloc(request->prompt_count, sizeof(server_script));
    if (!job->scripts) {
        return LW_ERROR_MEMORY;
    }
    if (request->is_chat) {
        return server_compose_chat(job->scripts, composer, request->messages, request->contents,
                                   request->message_count);
    }
    for (size_t i = 0; i < request->prompt_count; i++) {
        LW_TRY(server_compose_prompt(&job->scripts[i], composer, json_array_get(request->prompts, i)));
    }
    return LW_OK;
}

static lw_status launch(server_outbox **out, server_job *job)
{
    server_request *request = &job->request;
    const uint64_t *random = job->errand.random;
    request->seed = request->has_seed ? request->seed : random[0];
    job->heading =
        (server_heading){request, job->service->settings.model_name, .created = job->errand.created};
    (void)snprintf(job->heading.id, sizeof job->heading.id, "%s-%016" PRIx64 "%08" PRIx32,
                   request->is_chat ? "chatcmpl" : "cmpl", random[1], (uint32_t)random[2]);

    job->choices = json_array();
    server_outbox *outbox = job->outbox = server_outbox_create(request->stream);
    if (!outbox) {
        return LW_ERROR_MEMORY;
    }
    server_outbox_show(outbox, &(server_progress){SERVER_QUEUED, .prompt_tokens = job->scripts->count});
    LW_TRY(server_outbox_fill(outbox, run, job));
    *out = outbox;
    return LW_OK;
}

static server_fault refuse(const server_request *request, lw_status status)
{
    static _Thread_local char param[sizeof request->param];
    if (status == LW_ERROR_MEMORY || status == LW_ERROR_IO) {
        return server_fault_of(status);
    }
    memcpy(param, request->param, sizeof param);
    return (server_fault){400, status == LW_ERROR_UNSUPPORTED ? "unsupported_parameter" : NULL, param,
                          lw_last_error()};
}

server_outbox *server_job_start(server_fault *fault, server *service, bool is_chat, char *body, size_t length)
{
    server_job *job = lw_alloc(1, sizeof *job);
    if (!job) {
        *fault = server_fault_of(LW_ERROR_MEMORY);
        return NULL;
    }
    if (!server_gate_enter(&service->gate, &job->ticket)) {
        *fault = server_fault_of_refusal(&service->gate);
        free(job);
        return NULL;
    }
    job->service = service;
    job->arrived = lw_seconds();
    job->request = (server_request){is_chat, service->vocabulary, .max_tokens = service->settings.max_tokens};

    server_outbox *outbox = NULL;
    lw_status status = service->settings.is_worker
                           ? server_errand_take(&job->errand, &job->said, body, &length)
                           : server_errand_draw(&job->errand);
    status = status == LW_OK ? server_request_parse(&job->request, body, length) : status;
    status = status == LW_OK ? compose(job) : status;
    status = status == LW_OK ? launch(&outbox, job) : status;
    if (status != LW_OK) {
        *fault = refuse(&job->request, status);
        free_job(job);
    }
    return outbox;
}
