/* Generates one choice of a response. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "common/json_parts.h"
#include "server/job.h"
#include "server/logprobs.h"
#include "stream/generator.h"

typedef struct choice {
    server_job *job;
    server_prefill *prefill;
    size_t index;
    const float *logits;
    server_logprobs logprobs;
    FILE *text;
    size_t bytes; /* of the reply that have been released */
    lw_status status;

    /* In tokens of the reply. After a preemption it is heard again from its start. */
    size_t known;
    size_t heard;
    size_t added;
    bool is_preempted;
} choice;

static json_t *release_logprobs(choice *c, size_t before)
{
    return c->job->request.logprobs ? server_logprobs_release(&c->logprobs, before) : json_null();
}

static json_t *make_chunk(const choice *c, server_piece piece)
{
    piece.index = c->index;
    json_t *choices = lw_json_append(json_array(), server_wire_choice(&c->job->request, piece));
    return server_wire_response(&c->job->heading, choices, NULL);
}

static lw_status write_text(choice *c, const char *text, size_t length)
{
    return length == 0 || fwrite(text, 1, length, c->text) == length
               ? LW_OK
               : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the reply");
}

static lw_status send_text(choice *c, const char *text, size_t length)
{
    if (length == 0 || !c->job->request.stream) {
        return LW_OK;
    }
    server_piece piece = {.text = text, .length = length, .logprobs = release_logprobs(c, c->bytes)};
    return server_outbox_post(c->job->outbox, make_chunk(c, piece));
}

static lw_status add_text(choice *c, const char *text, size_t length)
{
    LW_TRY(write_text(c, text, length));
    return send_text(c, text, length);
}

static lw_status add_token(choice *c, lw_token token, const char *text, size_t length)
{
    if (token >= 0 && c->job->request.logprobs) {
        LW_TRY(server_logprobs_add(&c->logprobs, token, c->logits));
    }
    if (token >= 0 && c->job->service->settings.is_worker && c->job->request.stream) {
        LW_TRY(server_outbox_comment(c->job->outbox, SERVER_SAID_COMMENT,
                                     json_pack("[I i]", (json_int_t)c->index, token)));
    }
    c->job->usage.completion += token >= 0;
    c->bytes += length;
    return add_text(c, text, length);
}

/* A token that finds the slot wanted is dropped, and is sampled again later. */
static bool on_reply(void *user, lw_token token, const char *text, size_t length)
{
    choice *c = user;
    if (token >= 0 && ++c->heard <= c->added) {
        return true;
    }
    c->is_preempted = token >= 0 && c->heard > c->known && c->job->ticket.must_yield;
    if (c->is_preempted) {
        return false;
    }
    c->added = c->heard;
    c->status = add_token(c, token, text, length);
    server_job_update(c->job);
    return c->status == LW_OK && server_job_is_wanted(c->job);
}

static lw_status feed(void *user, lw_token token)
{
    const choice *c = user;
    if (c->is_preempted) {
        return LW_FAIL(LW_CANCELLED, "the reply was preempted");
    }
    return server_prefill_extend(c->prefill, token);
}

static lw_status echo_tokens(choice *c, const lw_tokenizer *tokenizer)
{
    lw_decoder *decoder = NULL;
    lw_status status = lw_decoder_create(&decoder, tokenizer);
    for (size_t i = 0; i <= c->prefill->end && status == LW_OK; i++) {
        const char *text = NULL;
        size_t length = 0;
        if (i < c->prefill->end) {
            status = lw_decoder_push(&text, &length, decoder, c->prefill->prompt->tokens[i]);
        } else {
            lw_decoder_finish(&text, &length, decoder);
        }
        status = status == LW_OK ? write_text(c, text, length) : status;
    }
    lw_decoder_free(decoder);
    LW_TRY(status);
    if (fflush(c->text) != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the reply");
    }
    return send_text(c, c->job->reply, c->job->reply_length);
}

static lw_status begin(choice *c)
{
    const server_request *request = &c->job->request;
    const lw_tokenizer *tokenizer = lw_model_tokenizer(c->job->service->model);
    const lw_chat_part *prompt = request->messages ? NULL : &request->parts[c->index / request->choices];
    if (request->logprobs) {
        LW_TRY(server_logprobs_open(&c->logprobs, request, tokenizer, prompt));
    }
    if (request->echo) {
        return prompt->text ? add_text(c, prompt->text, prompt->length) : echo_tokens(c, tokenizer);
    }
    if (request->stream && request->is_chat) {
        server_piece opening = {.is_first = true, .text = "", .logprobs = json_null()};
        return server_outbox_post(c->job->outbox, make_chunk(c, opening));
    }
    return LW_OK;
}

/* What earlier workers generated for this choice. Log probabilities need each token's logits, so with those
 * the reply is generated again. */
static lw_status add_said(const choice *c)
{
    const server_job *job = c->job;
    lw_prompt *prompt = c->prefill->prompt;
    for (size_t i = 0; i < job->errand.token_count && !job->request.logprobs; i++) {
        LW_TRY(job->said[i].choice == c->index ? lw_prompt_add_tokens(prompt, &job->said[i].token, 1)
                                               : LW_OK);
    }
    return LW_OK;
}

/* Reads what the prompt has of the reply, and generates the rest. */
static lw_status generate_rest(lw_finish *finish, choice *c)
{
    const server_request *request = &c->job->request;
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = request->max_tokens;
    options.sampling = &request->sampling;
    options.stop = request->stops;
    options.stop_count = request->stop_count;
    options.on_reply = on_reply;
    options.user = c;
    options.starts_text = c->prefill->prompt->starts_text;

    LW_TRY(server_prefill_replay(c->prefill));
    c->logits = lw_stream_logits(c->prefill->player.stream);
    c->known = c->prefill->position - c->prefill->end;
    c->heard = 0;
    lw_generator_hooks hooks = {feed, c, .shows_logits = request->logprobs, .known_count = c->known};
    hooks.known = c->prefill->prompt->tokens + c->prefill->end; /* the prompt grows only after the last */

    server_batcher *batcher = &c->job->service->batcher;
    lw_stream_seed(c->prefill->player.stream,
                   lw_reply_seed(request->seed + c->index % request->choices, c->prefill->prompt->turn, 0));
    server_batcher_begin_reply(batcher);
    lw_status status = lw_stream_generate_with(finish, c->prefill->player.stream, &options, &hooks);
    server_batcher_end_reply(batcher);
    return status == LW_OK ? c->status : status;
}

static lw_status generate(lw_finish *finish, choice *c)
{
    const server_request *request = &c->job->request;
    LW_TRY(add_said(c));
    lw_status status = generate_rest(finish, c);
    while (status == LW_CANCELLED) {
        LW_TRY(server_job_resume(c->job, c->prefill, c->index));
        status = generate_rest(finish, c);
    }
    LW_TRY(status);

    /* Before the client hears of the end, and even if it broke the reply off: it may go on from here at once.
     * Nobody goes on from a stop string, which the client never sees, and few from one choice of many. A
     * completion that comes back in a prompt teaches a guide, so it leads to another state. */
    bool may_go_on = *finish != LW_FINISH_STOP && request->choices == 1 &&
                     (request->is_chat || !c->prefill->prompt->options.guide);
    if (may_go_on && c->prefill->position > c->prefill->end) {
        server_prefill_keep(c->prefill);
    }
    return *finish == LW_FINISH_CANCELLED ? LW_FAIL(LW_CANCELLED, "the reply was cancelled") : LW_OK;
}

static lw_status end(choice *c, lw_finish finish)
{
    server_job *job = c->job;
    json_decref(job->state);
    job->state =
        server_wire_state(c->prefill->player.stream, &job->usage, c->prefill->prompt->unpinned, finish);
    server_piece piece = {.index = c->index,
                          .text = job->reply,
                          .length = job->request.stream ? 0 : job->reply_length,
                          .logprobs = release_logprobs(c, finish == LW_FINISH_STOP ? c->bytes : SIZE_MAX),
                          .finish =
                              finish == LW_FINISH_LENGTH || finish == LW_FINISH_LOOP ? "length" : "stop"};
    if (job->request.stream) {
        return server_outbox_post(job->outbox,
                                  lw_json_set(make_chunk(c, piece), "longwave", json_incref(job->state)));
    }
    job->choices = lw_json_append(job->choices, server_wire_choice(&job->request, piece));
    return LW_OK;
}

lw_status server_job_answer(server_job *job, server_prefill *prefill, size_t index)
{
    free(job->reply);
    job->reply = NULL;
    choice c = {job, prefill, index, .text = open_memstream(&job->reply, &job->reply_length)};
    if (!c.text) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the reply");
    }
    lw_finish finish = LW_FINISH_END;
    lw_status status = begin(&c);
    status = status == LW_OK ? generate(&finish, &c) : status;
    if (fclose(c.text) != 0 && status == LW_OK) {
        status = LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the reply");
    }
    status = status == LW_OK ? end(&c, finish) : status;
    server_logprobs_close(&c.logprobs);
    return status;
}
