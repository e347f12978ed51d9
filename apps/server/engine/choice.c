/* Generates one choice of a response. */
#include <stdlib.h>

#include "base/error.h"
#include "base/machine.h"
#include "formats/json_text.h"
#include "server/engine/job.h"
#include "server/engine/logprobs.h"
#include "stream/generator.h"

typedef struct choice {
    server_job *job;
    const server_request *request;
    server_prefill *prefill;
    size_t index;
    server_logprobs logprobs;
    size_t echo_bytes; /* at the start of the job's reply */
    size_t added;      /* tokens. After a preemption, the generator gives them again. */
    lw_finish finish;
    const char *stop; /* that ended it */

    server_text reasoning;
    bool has_markup;   /* so its text is not what its tokens spell */
    size_t calls;      /* that have been listed */
    size_t call_bytes; /* of the last one's arguments */
    size_t whole_calls;
    json_t *unsent_calls;
} choice;

/* With the log probabilities of the tokens that start `before` this byte of the reply. */
static lw_status post(choice *c, server_event event, size_t before)
{
    event.choice = c->index;
    LW_TRY(c->request->logprobs ? server_logprobs_release(&event.logprobs, &c->logprobs, before) : LW_OK);
    lw_status status = server_outbox_post(c->job->task->outbox, &event);
    json_decref(event.logprobs);
    return status;
}

static lw_status keep_text(server_job *job, const char *text, size_t length)
{
    return server_text_add(&job->reply, (lw_string){text, length});
}

/* Sends what has something to say, or a token. It takes over the calls. */
static lw_status stream_text(choice *c, server_event event)
{
    size_t released = event.text.length > 0 ? c->job->reply.length - c->echo_bytes : 0;
    released = c->has_markup && (event.text.length + event.reasoning.length > 0 || event.calls) ? SIZE_MAX
                                                                                                : released;
    event.kind = SERVER_EVENT_TEXT;
    lw_status status =
        c->request->heading.streams && (event.token >= 0 || event.text.length + event.reasoning.length > 0)
            ? post(c, event, released)
            : LW_OK;
    json_decref(event.calls);
    return status;
}

/* What has not been listed of the first so many calls; NULL if that is nothing. */
static lw_status list_calls(json_t **out, choice *c, const lw_reply_reader *reader, size_t count)
{
    *out = NULL;
    for (size_t i = c->calls - (c->calls > 0); i < count; i++) {
        const lw_reply_call *call = &reader->calls[i];
        size_t listed = i < c->calls ? c->call_bytes : 0;
        if (i >= c->calls || call->arguments.length > listed) {
            json_t *piece = json_pack("[Is?s%]", (json_int_t)i, i < c->calls ? NULL : call->name,
                                      call->arguments.length > 0 ? call->arguments.text + listed : "",
                                      call->arguments.length - listed);
            *out = lw_json_append(*out ? *out : json_array(), piece);
            LW_TRY(*out ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the response"));
        }
        c->calls = i + 1;
        c->call_bytes = call->arguments.length;
    }
    return LW_OK;
}

static lw_status add_piece(choice *c, lw_reply_piece piece, const lw_generator *g)
{
    if (piece.token >= 0) {
        LW_TRY(c->request->logprobs
                   ? server_logprobs_add(&c->logprobs, piece.token, lw_stream_logits(g->stream))
                   : LW_OK);
        c->added++;
        c->job->usage.completion++;
        c->job->usage.reasoning += piece.reasoning.length > 0;
        server_job_update(c->job);
    }
    LW_TRY(keep_text(c->job, piece.text, piece.length));
    LW_TRY(server_text_add(&c->reasoning, piece.reasoning));
    c->has_markup = c->reasoning.length > 0 || g->reader.call_count > 0;
    server_event event = {
        .token = piece.token, .text = {piece.text, piece.length}, .reasoning = piece.reasoning};
    LW_TRY(c->request->heading.streams ? list_calls(&event.calls, c, &g->reader, g->reader.call_count)
                                       : LW_OK);
    return stream_text(c, event);
}

/* A response that is not streamed has only whole calls. */
static lw_status gather_calls(choice *c, const lw_generator *g)
{
    const lw_reply_reader *reader = &g->reader;
    c->whole_calls =
        reader->call_count - (reader->call_count > 0 && !reader->calls[reader->call_count - 1].is_complete);
    c->stop = g->stops.found;
    return c->request->heading.streams ? LW_OK : list_calls(&c->unsent_calls, c, reader, c->whole_calls);
}

static lw_status keep_decoded(server_job *job, lw_decoder *decoder, const lw_chat_part *part)
{
    const char *text = NULL;
    size_t length = 0;
    for (size_t i = 0; i < part->length; i++) {
        LW_TRY(lw_decoder_push(&text, &length, decoder, part->tokens[i]));
        LW_TRY(keep_text(job, text, length));
    }
    lw_decoder_finish(&text, &length, decoder);
    return keep_text(job, text, length);
}

static lw_status echo(choice *c, const lw_chat_part *part)
{
    server_job *job = c->job;
    lw_decoder *decoder = NULL;
    LW_TRY(lw_decoder_create(&decoder, job->engine->chat.format.tokenizer));
    lw_status status =
        part->text ? keep_text(job, part->text, part->length) : keep_decoded(job, decoder, part);
    lw_decoder_free(decoder);
    LW_TRY(status);
    c->echo_bytes = job->reply.length;
    return stream_text(c, (server_event){.token = -1, .text = {job->reply.text, job->reply.length}});
}

static lw_status begin(choice *c)
{
    server_job *job = c->job;
    const lw_chat_part *raw =
        c->request->messages ? NULL : &c->request->parts[c->index / c->request->choices];
    job->reply.length = 0;
    LW_TRY(server_outbox_post(job->task->outbox, &(server_event){SERVER_EVENT_CHOICE, .choice = c->index}));
    LW_TRY(c->request->logprobs
               ? server_logprobs_open(&c->logprobs, c->request, job->engine->chat.format.tokenizer, raw)
               : LW_OK);
    LW_TRY(c->prefill->scores
               ? server_logprobs_echo(&c->logprobs, c->prefill->scores, c->prefill->prompt->tokens)
               : LW_OK);
    LW_TRY(raw && c->request->echo ? echo(c, raw) : LW_OK);

    /* Log probabilities need each token's logits, so with those a resumed reply is generated again. */
    if (c->request->logprobs) {
        return LW_OK;
    }
    for (const server_choice_token *t = job->resumed; t && t < job->resumed + job->resume.token_count; t++) {
        LW_TRY(t->choice == c->index ? lw_prompt_add_tokens(c->prefill->prompt, &t->token, 1) : LW_OK);
    }
    return LW_OK;
}

/* A token that finds the slot wanted is dropped, and is sampled again later. */
static lw_status take_steps(choice *c, lw_generator *g)
{
    server_task *task = c->job->task;
    while (!g->is_over && c->finish != LW_FINISH_CANCELLED) {
        lw_reply_piece piece;
        LW_TRY(lw_generator_next(&piece, g));
        if (piece.token >= 0 && g->made > g->hooks.known_count && task->ticket.must_yield) {
            return LW_FAIL(LW_CANCELLED, "the reply was preempted");
        }
        LW_TRY(piece.token < 0 || g->made > c->added ? add_piece(c, piece, g) : LW_OK);
        c->finish = g->finish;
        if (piece.token >= 0 && !server_task_is_wanted(task)) {
            c->finish = LW_FINISH_CANCELLED;
        }
        LW_TRY(lw_generator_feed(g));
    }
    LW_TRY(gather_calls(c, g));
    return lw_stream_settle(g->stream);
}

/* Reads what the prompt has of the reply, and generates the rest. */
static lw_status generate_rest(choice *c)
{
    const server_request *request = c->request;
    server_prefill *prefill = c->prefill;
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = request->max_tokens;
    options.sampling = &request->sampling;
    options.stop = request->stops;
    options.stop_count = request->stop_count;
    options.schema = request->schema;
    options.skips_drafts = !c->job->task->service->settings.drafts;
    options.starts_text = prefill->prompt->starts_text;

    LW_TRY(server_prefill_replay(prefill));
    /* The prompt grows, and may move, only after the last of the known tokens. */
    lw_generator_hooks hooks = {server_prefill_extend,
                                prefill,
                                request->logprobs,
                                prefill->prompt->tokens + prefill->end,
                                prefill->position - prefill->end,
                                .form = &prefill->prompt->form};
    lw_stream_seed(prefill->player.stream,
                   lw_reply_seed(request->seed + c->index % request->choices, prefill->prompt->turn, 0));
    lw_generator generator;
    lw_status status = lw_generator_open(&generator, prefill->player.stream, &options, &hooks);
    if (status == LW_OK) {
        server_batcher_begin_reply(&c->job->engine->batcher);
        double start = lw_seconds();
        status = take_steps(c, &generator);
        c->job->usage.completion_nanoseconds += (size_t)((lw_seconds() - start) * 1e9);
        server_batcher_end_reply(&c->job->engine->batcher);
    }
    lw_generator_close(&generator);
    return status;
}

static lw_status end(choice *c)
{
    server_job *job = c->job;
    json_decref(job->state);
    job->state = server_describe_state(c->prefill->player.stream, &job->usage, c->prefill->prompt->unpinned,
                                       c->finish, c->request->warnings);
    if (!job->state) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the response");
    }
    bool streams = c->request->heading.streams;
    server_event event = {SERVER_EVENT_FINISH,
                          .text = {job->reply.text, streams ? 0 : job->reply.length},
                          .reasoning = {c->reasoning.text, streams ? 0 : c->reasoning.length},
                          .calls = c->unsent_calls,
                          .whole_calls = c->whole_calls,
                          .stop = {c->stop, c->stop ? strlen(c->stop) : 0},
                          .state = job->state,
                          .finish = c->finish};
    return post(c, event,
                c->finish == LW_FINISH_STOP && !c->has_markup ? job->reply.length - c->echo_bytes : SIZE_MAX);
}

static lw_status generate(choice *c)
{
    LW_TRY(begin(c));
    lw_status status = generate_rest(c);
    while (status == LW_CANCELLED) {
        LW_TRY(server_job_requeue(c->job, c->prefill, c->index));
        status = generate_rest(c);
    }
    LW_TRY(status);

    /* Before the client hears of the end, and even if it broke the reply off: it may go on from here at once.
     * Nobody goes on from a stop string, which the client never sees, and few from one choice of many. A
     * completion that comes back in a prompt teaches a guide, so it leads to another state; and the next
     * turn has no passages. */
    bool may_go_on = c->finish != LW_FINISH_STOP && c->request->choices == 1 &&
                     c->prefill->prompt->recall_start == 0 &&
                     (c->request->messages || !c->prefill->prompt->options.guide);
    if (may_go_on && c->prefill->position > c->prefill->end) {
        server_prefill_keep(c->prefill);
    }
    if (c->finish == LW_FINISH_CANCELLED) {
        return LW_FAIL(LW_CANCELLED, "the reply was cancelled");
    }
    return end(c);
}

lw_status server_job_generate(server_job *job, server_prefill *prefill, size_t index)
{
    choice c = {job, &job->request, prefill, .index = index};
    lw_status status = generate(&c);
    job->is_only_text = !c.has_markup;
    free(c.reasoning.text);
    json_decref(c.unsent_calls);
    server_logprobs_close(&c.logprobs);
    return status;
}
