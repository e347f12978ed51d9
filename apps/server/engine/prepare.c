/* A job's work before it needs a slot: parsing, rendering and encoding. All of it runs under the job's meter,
 * which charges the request memory, and ends the work as soon as it is no longer wanted. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "server/engine/job.h"

static lw_status show_queued(server_job *job, const lw_prompt *prompt)
{
    server_outbox *outbox = job->task->outbox;
    server_outbox_show(outbox, &(server_progress){SERVER_QUEUED, .prompt_tokens = prompt->count});
    if (job->has_started) {
        return LW_OK;
    }
    job->has_started = true;
    return server_outbox_post(outbox, &(server_event){SERVER_EVENT_START, .heading = job->request.heading});
}

static bool is_open_to(void *user)
{
    server_task *task = user;
    return server_task_is_wanted(task) && !server_queue_count(&task->service->queue).closed;
}

static lw_status allow(void *user, size_t bytes)
{
    server_job *job = user;
    server_task *task = job->task;
    if (!is_open_to(task)) {
        return LW_FAIL(LW_CANCELLED, "preparing the request was cancelled");
    }
    job->refusal = server_claim_hold(&task->submission.claim, bytes);
    if (job->refusal.status != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "%s", job->refusal.message);
    }
    /* Once there are tokens, the request is known to be valid. A large one has had a place since its arrival,
     * so its stream need not wait for the rest. */
    bool is_valid = job->encoding && job->encoding->count > 0;
    return is_valid && task->submission.length > SERVER_SMALL_BODY ? show_queued(job, job->encoding) : LW_OK;
}

static lw_status choose_model(void *user, const char *name)
{
    server_job *job = user;
    const server_settings *settings = &job->task->service->settings;
    size_t index = server_find_model(&job->refusal, settings, name);
    LW_TRY(job->refusal.status == 0 ? LW_OK : LW_ERROR_ARGUMENT);
    const server_model_card *card = &settings->models[index];
    lw_status status =
        server_models_take(&job->engine, job->task->user, index, (server_interest){is_open_to, job->task});
    if (status != LW_OK && status != LW_CANCELLED) {
        lw_set_error("the model '%.200s' cannot be loaded: %s", card->name, lw_last_error());
        job->refusal = (server_fault){status == LW_ERROR_MEMORY ? 503 : 500, "model_not_loaded",
                                      .message = lw_last_error()};
    }
    LW_TRY(status);
    job->request.vocabulary = job->engine->vocabulary;
    job->request.sampling = card->sampling;
    (void)snprintf(job->request.heading.model, sizeof job->request.heading.model, "%s", card->name);
    return LW_OK;
}

static lw_status parse(server_job *job)
{
    const server_settings *settings = &job->task->service->settings;
    server_submission *given = &job->task->submission;
    char *body = given->body = given->body ? given->body : lw_alloc(1, 1);
    LW_TRY(body ? LW_OK : LW_ERROR_MEMORY);
    size_t length = given->length;
    job->meter = (lw_meter){allow, job, length};
    LW_TRY(settings->is_worker ? server_resume_take(&job->resume, &job->resumed, body, &length)
                               : server_resume_draw(&job->resume, given->tenant));

    const uint64_t *random = job->resume.random;
    server_request *request = &job->request;
    *request = (server_request){.meter = &job->meter,
                                .choose_model = choose_model,
                                .user = job,
                                .thinking = settings->chat->think,
                                .seed = random[0],
                                .max_tokens = settings->max_tokens,
                                .heading.created = job->resume.created};
    (void)snprintf(request->heading.id, sizeof request->heading.id, "%s-%016" PRIx64 "%08" PRIx32,
                   given->route->id_prefix, random[1], (uint32_t)random[2]);
    given->body = NULL;
    return server_request_parse(request, given->route->parse, body, length);
}

static lw_status compose_one(server_job *job, size_t index)
{
    lw_prompt *prompt = job->encoding = &job->prompts[index];
    prompt->meter = &job->meter;
    lw_status status = server_request_compose(prompt, &job->request, &job->engine->chat, index);
    prompt->meter = NULL; /* a reply is never broken off for memory */
    job->encoding = NULL;
    return status;
}

/* A reply's given start must fit, and a prompt's scores are held whole. */
static lw_status check_prompts(server_job *job)
{
    server_request *request = &job->request;
    size_t scores = 0;
    for (size_t i = 0; i < request->prompt_count; i++) {
        job->usage.prompt += request->purpose == SERVER_COUNTS_TOKENS ? job->prompts[i].count : 0;
        scores += job->prompts[i].is_scored
                      ? job->prompts[i].count * request->choices * (request->alternatives + 1)
                      : 0;
    }
    if (scores > SERVER_MOST_LOGPROBS) {
        return LW_FAIL(
            LW_ERROR_ARGUMENT,
            "with 'echo', the prompts would have more than %d 'logprobs'; send fewer or shorter ones",
            SERVER_MOST_LOGPROBS);
    }
    lw_reply_form form = job->prompts->form;
    form.schema = request->schema;
    lw_reply_reader reader = {0};
    lw_status status = form.prefix.length > 0 ? lw_reply_open(&reader, &form) : LW_OK;
    lw_reply_close(&reader);
    return status;
}

static lw_status compose(server_job *job)
{
    server_request *request = &job->request;
    job->prompts = lw_alloc(request->prompt_count, sizeof(lw_prompt));
    if (!job->prompts) {
        return LW_ERROR_MEMORY;
    }
    /* An empty prompt may be refused, which must come before a stream begins. */
    for (size_t i = 0; i < request->prompt_count; i++) {
        LW_TRY(!request->messages && request->parts[i].length == 0 ? compose_one(job, i) : LW_OK);
    }
    for (size_t i = 0; i < request->prompt_count; i++) {
        LW_TRY(job->prompts[i].count == 0 ? compose_one(job, i) : LW_OK);
    }
    return check_prompts(job);
}

/* A follow-up in a long chat is a short request. */
static lw_status join_queue(server_job *job)
{
    for (size_t i = 0; i < job->request.prompt_count; i++) {
        size_t cached = 0;
        LW_TRY(server_lookup_peek(
            &cached, &(server_lookup){job->engine->cache, &job->prompts[i], .tenant = &job->resume.tenant}));
        job->expected_prefill += job->prompts[i].count - cached -
                                 lw_prompt_count_skimmed(&job->prompts[i], cached, job->prompts[i].count);
        job->expected_prefill += job->prompts[i].is_whole ? job->prompts[i].count : 0;
    }
    server_length length = {job->expected_prefill, job->resume.token_count};
    return server_queue_join(&job->task->service->queue, &job->task->ticket, length)
               ? LW_OK
               : LW_FAIL(LW_CANCELLED, "the request has no place in the queue");
}

lw_status server_job_prepare(server_job *job)
{
    LW_TRY(parse(job));
    server_purpose purpose = job->request.purpose;
    LW_TRY(purpose == SERVER_TOKENIZES ? server_job_tokenize(job) : LW_OK);
    LW_TRY(purpose <= SERVER_COUNTS_TOKENS ? compose(job) : LW_OK);
    server_claim_settle(&job->task->submission.claim, job->meter.bytes);
    LW_TRY(purpose == SERVER_COMPLETES ? join_queue(job) : LW_OK);
    return show_queued(job, job->prompts ? job->prompts : &(lw_prompt){0});
}
