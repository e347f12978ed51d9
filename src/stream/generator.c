#include "stream/generator.h"

#include "base/api.h"
#include "base/error.h"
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

/* Sets `unfed`, unless the model ends its reply. */
static lw_status choose(lw_generator *g)
{
    const lw_tokenizer *tokenizer = g->stream->model->tokenizer;
    lw_token token = lw_dictation_next(&g->dictation);
    bool is_dictated = token != LW_NO_TOKEN;
    if (g->made < g->hooks.known_count) {
        token = g->hooks.known[g->made];
    } else if (is_dictated) {
        pass_as_sampled(g, token);
    } else {
        LW_TRY(lw_stream_sample(&token, g->stream, &g->sampling));
    }
    if (lw_tokenizer_is_end(tokenizer, token)) {
        g->is_ending = true;
        g->finish = LW_FINISH_END;
        return LW_OK;
    }
    g->unfed = token;
    g->is_ending = ++g->made == g->options.max_tokens;
    lw_string bytes = lw_vocabulary_bytes(&tokenizer->vocabulary, token);
    if (g->loops.counts && !is_dictated && lw_loops_push(&g->loops, token, bytes)) {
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
    LW_TRY(g->is_ending ? LW_OK : choose(g));
    bool is_last = g->unfed < 0;
    const char *text = NULL;
    size_t length = 0;
    if (is_last) {
        lw_decoder_finish(&text, &length, g->decoder);
    } else {
        LW_TRY(lw_decoder_push(&text, &length, g->decoder, g->unfed));
    }
    LW_TRY(lw_stops_push(&g->stops, text, length, is_last));
    g->is_over = is_last || g->stops.found;
    g->finish = g->stops.found ? LW_FINISH_STOP : g->finish;
    *out = (lw_reply_piece){g->unfed, g->stops.text, g->stops.released};
    return LW_OK;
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
    lw_status status = g->hooks.feed ? g->hooks.feed(g->hooks.user, token)
                                     : lw_stream_feed(g->stream, &token, 1, NULL, NULL);
    g->stream->shortlist = 0;
    return status;
}

static lw_status take_steps(lw_generator *g)
{
    while (!g->is_over) {
        lw_reply_piece piece;
        LW_TRY(lw_generator_next(&piece, g));
        bool has_news = g->options.on_reply && (piece.token >= 0 || piece.length > 0);
        if (has_news && !g->options.on_reply(g->options.user, piece.token, piece.text, piece.length) &&
            piece.token >= 0) {
            g->is_over = true;
            g->finish = LW_FINISH_CANCELLED;
        }
        LW_TRY(lw_generator_feed(g));
    }
    return LW_OK;
}

lw_status lw_stream_generate_with(lw_finish *finish, lw_stream *stream, const lw_generate_options *options,
                                  const lw_generator_hooks *hooks)
{
    lw_generator generator;
    lw_status status = lw_generator_open(&generator, stream, options, hooks);
    if (status == LW_OK) {
        status = take_steps(&generator);
        *finish = generator.finish;
        /* Nobody may see approximate logits after a reply, even one that failed. */
        lw_status completed = lw_stream_complete_logits(stream);
        status = status == LW_OK ? completed : status;
    }
    lw_generator_close(&generator);
    return status;
}

lw_status lw_stream_generate(lw_finish *finish, lw_stream *stream, const lw_generate_options *options)
{
    return lw_stream_generate_with(finish, stream, options, NULL);
}
