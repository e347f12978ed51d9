/* A job's work before it needs a slot: parsing, rendering and encoding. All of it runs under the job's meter,
 * which charges the request memory, and ends the work as soon as it is no longer wanted. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "server/faults.h"
#include "server/job.h"

static void show_queued(server_job *job, const lw_prompt *prompt)
{
    server_outbox_show(job->outbox, &(server_progress){SERVER_QUEUED, .prompt_tokens = prompt->count});
    if (job->request.stream && !server_outbox_streams(job->outbox)) {
        server_outbox_begin_stream(job->outbox);
    }
}

/* It has a place from its arrival on. */
static bool is_large(const server_job *job)
{
    return job->submission.claim.body_bytes > SERVER_SMALL_BODY;
}

static lw_status allow(void *user, size_t bytes)
{
    server_job *job = user;
    if (!server_job_is_wanted(job) || server_queue_count(&job->service->queue).closed) {
        return LW_FAIL(LW_CANCELLED, "preparing the request was cancelled");
    }
    job->refusal = server_claim_hold(&job->submission.claim, bytes);
    if (job->refusal.status != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "%s", job->refusal.message);
    }
    /* Once there are tokens, the request is known to be valid, and a stream need not wait for the rest. */
    if (is_large(job) && job->encoding && job->encoding->count > 0) {
        show_queued(job, job->encoding);
    }
    return LW_OK;
}

static lw_status parse(server_job *job)
{
    server_submission *given = &job->submission;
    char *body = given->body = given->body ? given->body : lw_alloc(1, 1);
    LW_TRY(body ? LW_OK : LW_ERROR_MEMORY);
    size_t length = given->length;
    job->meter = (lw_meter){allow, job, length};
    job->request = (server_request){given->is_chat, job->service->vocabulary, &job->meter,
                                    .sampling = job->service->settings.sampling,
                                    .max_tokens = job->service->settings.max_tokens};
    LW_TRY(job->service->settings.is_worker ? server_errand_take(&job->errand, &job->said, body, &length)
                                            : server_errand_draw(&job->errand, given->tenant));
    given->body = NULL;
    return server_request_parse(&job->request, body, length);
}

static void name_response(server_job *job)
{
    server_request *request = &job->request;
    const uint64_t *random = job->errand.random;
    request->seed = request->has_seed ? request->seed : random[0];
    job->heading =
        (server_heading){request, job->service->settings.model_name, .created = job->errand.created};
    (void)snprintf(job->heading.id, sizeof job->heading.id, "%s-%016" PRIx64 "%08" PRIx32,
                   request->is_chat ? "chatcmpl" : "cmpl", random[1], (uint32_t)random[2]);
}

static lw_status compose_one(server_job *job, size_t index)
{
    lw_prompt *prompt = job->encoding = &job->prompts[index];
    prompt->meter = &job->meter;
    lw_status status = server_request_compose(prompt, &job->request, &job->service->chat, index);
    prompt->meter = NULL; /* a reply is never broken off for memory */
    job->encoding = NULL;
    return status;
}

static lw_status compose(server_job *job)
{
    server_request *request = &job->request;
    server_request_name(request, request->is_chat ? "messages" : "prompt");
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
    return LW_OK;
}

/* A follow-up in a long chat is a short request. */
static lw_status join_queue(server_job *job)
{
    server *service = job->service;
    for (size_t i = 0; i < job->request.prompt_count; i++) {
        size_t cached = 0;
        LW_TRY(server_lookup_peek(
            &cached, &(server_lookup){service->cache, &job->prompts[i], .tenant = &job->errand.tenant}));
        job->expected_prefill += job->prompts[i].count - cached;
    }
    if (!server_queue_join(&service->queue, &job->ticket,
                           (server_length){job->expected_prefill, job->errand.token_count})) {
        job->refusal = server_fault_of_refusal(&service->queue);
        return LW_FAIL(LW_CANCELLED, "%s", job->refusal.message);
    }
    return LW_OK;
}

lw_status server_job_prepare(server_job *job)
{
    LW_TRY(parse(job));
    name_response(job);
    LW_TRY(compose(job));
    server_claim_settle(&job->submission.claim, job->meter.bytes);
    LW_TRY(join_queue(job));
    show_queued(job, job->prompts);
    return LW_OK;
}
