#include "stream/generator.h"

#include <stdlib.h>

#include "base/api.h"
#include "base/error.h"
#include "base/machine.h"
#include "tokenizer/tokenizer.h"

static size_t choose_shortlist(const lw_generator *g)
{
    size_t wanted = lw_sampling_shortlist(&g->sampling);
    bool serves =
        !g->hooks.shows_logits && !g->stream->guide && wanted <= g->stream->model->backend->longest_shortlist;
    return serves ? wanted : 0;
}

lw_status lw_generator_open(lw_generator *out, lw_stream *stream, const lw_generate_options *options,
                            const lw_generator_hooks *hooks)
{
    *out = (lw_generator){.stream = stream, .options = LW_GENERATE_OPTIONS_INIT, .unfed = -1};
    if (hooks) {
        out->hooks = *hooks;
    }
    LW_TRY(lw_read_options(&out->options, options, "lw_generate_options"));
    out->stops = (lw_stops){.strings = out->options.stop, .count = out->options.stop_count};
    LW_TRY(lw_stops_check(&out->stops));
    LW_TRY(lw_sampling_read(&out->sampling, out->options.sampling, stream->model));
    out->shortlist = choose_shortlist(out);
    if (out->options.max_tokens == LW_TO_THE_END) {
        out->options.max_tokens = LW_LONGEST_REPLY;
        LW_TRY(lw_loops_init(&out->loops));
    }
    out->is_ending = out->options.max_tokens == 0;
    out->finish = LW_FINISH_LENGTH;

    LW_TRY(lw_decoder_create(&out->decoder, stream->model->tokenizer));
    if (!out->options.starts_text) {
        lw_decoder_continue(out->decoder);
    }
    return LW_OK;
}

void lw_generator_close(lw_generator *generator)
{
    lw_reply_close(&generator->reader);
    free(generator->drafter);
    lw_loops_free(&generator->loops);
    lw_dictation_free(&generator->dictation);
    lw_stops_free(&generator->stops);
    lw_decoder_free(generator->decoder);
    *generator = (lw_generator){0};
}

/* What sampling it would have done to the random numbers and the penalties. */
static void pass_as_sampled(const lw_generator *g, lw_token token)
{
    lw_sampler_skip(&g->stream->sampler, &g->sampling);
    g->stream->history.sampled = token;
}

static lw_status begin(lw_generator *g)
{
    lw_reply_form form = g->hooks.form ? *g->hooks.form : (lw_reply_form){0};
    form.schema = g->options.schema;
    g->has_begun = true;
    g->is_read = form.schema || form.marks || (form.tools && form.tools->count > 0);
    return g->is_read ? lw_reply_open(&g->reader, &form) : LW_OK;
}

static bool is_special(const lw_generator *g, lw_token token)
{
    return lw_vocabulary_is(&g->stream->model->tokenizer->vocabulary, token, LW_TOKEN_SPECIAL);
}

static bool allows(lw_generator *g, lw_token token)
{
    if (!g->is_read) {
        return true;
    }
    lw_string bytes = lw_decoder_peek(g->decoder, token);
    bool is_dummy =
        bytes.length < lw_vocabulary_bytes(&g->stream->model->tokenizer->vocabulary, token).length;
    return lw_tokenizer_is_end(g->stream->model->tokenizer, token)
               ? lw_reply_may_end(&g->reader)
               : (is_dummy && bytes.length == 0) || lw_reply_allows(&g->reader, bytes, is_special(g, token));
}

/* Where few tokens may come, most fail within two bytes, and those are tried once. */
typedef struct token_mask {
    lw_generator *generator;
    uint8_t starts[256][256]; /* 0 if unknown, else 1 more than whether they are allowed */
} token_mask;

static bool mask_allows(void *user, lw_token token)
{
    token_mask *mask = user;
    lw_generator *g = mask->generator;
    lw_string bytes = lw_decoder_peek(g->decoder, token);
    if (bytes.length < 2 || is_special(g, token)) {
        return allows(g, token);
    }
    uint8_t *start = &mask->starts[(uint8_t)bytes.text[0]][(uint8_t)bytes.text[1]];
    *start = *start ? *start : (uint8_t)(1 + lw_reply_allows(&g->reader, (lw_string){bytes.text, 2}, false));
    return *start > 1 && allows(g, token);
}

static lw_token choose_again(lw_generator *g, bool is_steered)
{
    lw_stream *stream = g->stream;
    token_mask mask = {.generator = g};
    g->reader.is_steered = is_steered;
    lw_token token =
        lw_sampler_choose_again(&stream->sampler, &g->sampling, &stream->history, stream->logits,
                                stream->model->candidates, (lw_token_filter){mask_allows, &mask});
    g->reader.is_steered = false;
    return token;
}

/* The model's own choice nearly always fits, and then costs no more than that one check. */
static lw_status sample(lw_token *out, lw_generator *g)
{
    lw_stream *stream = g->stream;
    LW_TRY(lw_stream_sample(out, stream, &g->sampling));
    if (allows(g, *out)) {
        return LW_OK;
    }
    LW_TRY(lw_stream_complete_logits(stream));
    *out = choose_again(g, true);
    *out = stream->history.sampled =
        *out >= 0 ? *out : choose_again(g, false);           /* it has begun a thought's mark */
    LW_TRY(lw_reply_add(&g->reader, (lw_string){0}, false)); /* which tells if memory ran out */
    return *out >= 0 ? LW_OK
                     : LW_FAIL(LW_ERROR_UNSUPPORTED,
                               "no token of the model can go on with the reply under its schema");
}

/* Sets `unfed`, unless the model ends its reply. */
static lw_status choose(lw_generator *g)
{
    const lw_tokenizer *tokenizer = g->stream->model->tokenizer;
    if (g->is_read && lw_reply_must_end(&g->reader)) {
        g->is_ending = true;
        g->finish = LW_FINISH_END;
        return LW_OK;
    }
    lw_token token = lw_dictation_next(&g->dictation);
    bool is_dictated = token != LW_NO_TOKEN && allows(g, token);
    if (g->made < g->hooks.known_count) {
        token = g->hooks.known[g->made];
    } else if (is_dictated) {
        pass_as_sampled(g, token);
    } else {
        LW_TRY(sample(&token, g));
    }
    if (lw_tokenizer_is_end(tokenizer, token)) {
        g->is_ending = true;
        g->finish = LW_FINISH_END;
        return LW_OK;
    }
    g->unfed = token;
    g->is_ending = ++g->made == g->options.max_tokens;
    LW_TRY(g->is_read ? lw_reply_add(&g->reader, lw_decoder_peek(g->decoder, token), is_special(g, token))
                      : LW_OK);
    g->finish = g->is_read && lw_reply_must_end(&g->reader) ? LW_FINISH_END : g->finish;
    lw_string bytes = lw_vocabulary_bytes(&tokenizer->vocabulary, token);
    if (g->loops.counts && !is_dictated && g->finish != LW_FINISH_END &&
        lw_loops_push(&g->loops, token, bytes)) {
        g->is_ending = true;
        g->finish = LW_FINISH_LOOP;
    }
    const lw_passages *passages = g->stream->passages;
    return passages ? lw_dictation_follow(&g->dictation, bytes, lw_passages_list(passages), tokenizer)
                    : LW_OK;
}

lw_status lw_generator_next(lw_reply_piece *out, lw_generator *generator)
{
    lw_generator *g = generator;
    LW_TRY(g->has_begun ? LW_OK : begin(g));
    g->reader.text.length = g->reader.reasoning.length = 0;
    LW_TRY(g->is_ending ? LW_OK : choose(g));
    bool is_last = g->unfed < 0;
    const char *text = NULL;
    size_t length = 0;
    if (is_last) {
        lw_decoder_finish(&text, &length, g->decoder);
    } else {
        LW_TRY(lw_decoder_push(&text, &length, g->decoder, g->unfed));
    }
    LW_TRY(g->is_read && is_last ? lw_reply_finish(&g->reader) : LW_OK);
    const lw_reply_reader *read = &g->reader;
    LW_TRY(g->is_read ? lw_stops_push(&g->stops, read->text.length > 0 ? read->text.text : "",
                                      read->text.length, is_last)
                      : lw_stops_push(&g->stops, text, length, is_last));
    g->is_over = is_last || g->stops.found;
    g->finish = g->stops.found ? LW_FINISH_STOP : g->finish;
    *out = (lw_reply_piece){g->unfed,
                            g->stops.text,
                            g->stops.released,
                            {read->reasoning.text, read->reasoning.length},
                            {text, length}};
    out->written = g->is_read ? out->written : (lw_string){out->text, out->length};
    return LW_OK;
}

static lw_status feed(const lw_generator *g, lw_token token)
{
    return g->hooks.feed ? g->hooks.feed(g->hooks.user, token)
                         : lw_stream_feed(g->stream, &token, 1, NULL, NULL);
}

/* What it takes to end a draft counts with its step. */
static lw_status feed_with_draft(lw_generator *g, lw_token token)
{
    lw_stream *stream = g->stream;
    lw_drafter_add(g->drafter, token);
    if (lw_stream_foresees(stream, token)) {
        return feed(g, token);
    }
    size_t drafted = stream->draft ? stream->draft->read : 0;
    double start = lw_seconds();
    lw_stream_end_draft(stream);
    if (g->step_seconds > 0) {
        lw_drafter_time(g->drafter, drafted, g->step_seconds + lw_seconds() - start);
    }
    lw_token tokens[LW_MOST_DRAFT];
    size_t most = g->is_ending || g->is_over ? 0 : lw_min(LW_MOST_DRAFT, g->options.max_tokens - g->made);
    lw_stream_propose(stream, tokens, lw_drafter_guess(tokens, g->drafter, most));
    start = lw_seconds();
    lw_status status = feed(g, token);
    g->step_seconds = lw_seconds() - start;
    if (stream->draft) {
        stream->draft->proposed = 0;
    }
    return status;
}

lw_status lw_generator_feed(lw_generator *generator)
{
    lw_generator *g = generator;
    lw_token token = g->unfed;
    g->unfed = -1;
    if (token < 0) {
        return LW_OK;
    }
    if (g->made <= g->hooks.known_count) {
        pass_as_sampled(g, token);
        lw_history_follow(&g->stream->history, &token, 1);
        return LW_OK;
    }
    g->stream->shortlist = g->is_ending || g->is_over ? 0 : g->shortlist;
    if (g->made == g->hooks.known_count + 1 && !g->is_ending && !g->options.skips_drafts &&
        lw_stream_takes_drafts(g->stream)) {
        g->drafter = lw_drafter_create(g->stream);
    }
    lw_status status = g->drafter ? feed_with_draft(g, token) : feed(g, token);
    g->stream->shortlist = 0;
    return status;
}

static bool tell(const lw_generator *g, const lw_reply_piece *piece)
{
    const lw_generate_options *to = &g->options;
    bool goes_on = !g->hooks.on_piece || g->hooks.on_piece(g->hooks.user, piece);
    if (to->on_reasoning && piece->reasoning.length > 0) {
        goes_on = to->on_reasoning(to->user, piece->token, piece->reasoning.text, piece->reasoning.length) &&
                  goes_on;
    }
    if (to->on_reply && (piece->token >= 0 || piece->length > 0)) {
        goes_on = to->on_reply(to->user, piece->token, piece->text, piece->length) && goes_on;
    }
    return goes_on;
}

static lw_status take_steps(lw_generator *g)
{
    while (!g->is_over) {
        lw_reply_piece piece;
        LW_TRY(lw_generator_next(&piece, g));
        if (!tell(g, &piece) && piece.token >= 0) {
            g->is_over = true;
            g->finish = LW_FINISH_CANCELLED;
        }
        LW_TRY(lw_generator_feed(g));
    }
    return LW_OK;
}

lw_status lw_generator_run(lw_finish *finish, lw_generator *generator)
{
    lw_status status = take_steps(generator);
    *finish = generator->finish;
    generator->is_over = true;
    /* Nobody may see approximate logits after a reply, even one that failed. */
    lw_status completed = lw_stream_settle(generator->stream);
    return status == LW_OK ? completed : status;
}

lw_status lw_stream_generate_with(lw_finish *finish, lw_stream *stream, const lw_generate_options *options,
                                  const lw_generator_hooks *hooks)
{
    lw_generator generator;
    lw_status status = lw_generator_open(&generator, stream, options, hooks);
    status = status == LW_OK ? lw_generator_run(finish, &generator) : status;
    lw_generator_close(&generator);
    return status;
}

lw_status lw_stream_generate(lw_finish *finish, lw_stream *stream, const lw_generate_options *options)
{
    return lw_stream_generate_with(finish, stream, options, NULL);
}
