#include "base/api.h"
#include "base/error.h"
#include "stream/stops.h"
#include "stream/stream.h"
#include "text/tokenizer.h"

typedef struct reply {
    lw_stream *stream;
    lw_generate_options options;
    lw_decoder *decoder;
    lw_stops stops;
    lw_reply_ways ways;
    lw_sampling sampling;
    size_t shortlist;
    bool is_rough; /* the logits are right only for that */
} reply;

static bool deliver(const reply *r, lw_token token)
{
    return !r->options.on_reply ||
           r->options.on_reply(r->options.user, token, r->stops.text, r->stops.released);
}

static lw_status feed_token(reply *r, lw_token token, size_t shortlist)
{
    r->stream->shortlist = shortlist;
    lw_status status = r->ways.feed(r->ways.user, token);
    r->stream->shortlist = 0;
    r->is_rough = status == LW_OK ? shortlist > 0 : r->is_rough;
    return status;
}

/* What sampling and feeding it would have done to the random numbers and the penalties. */
static lw_status pass_known(const reply *r, lw_token token)
{
    lw_sampler_skip(&r->stream->sampler, &r->sampling);
    r->stream->history.sampled = token;
    lw_history_follow(&r->stream->history, &token, 1);
    return LW_OK;
}

static lw_status generate_tokens(lw_finish *finish, reply *r)
{
    *finish = LW_FINISH_LENGTH;
    for (uint64_t made = 0; made < r->options.max_tokens && *finish == LW_FINISH_LENGTH; made++) {
        lw_token token = 0;
        bool is_known = made < r->ways.known_count;
        if (is_known) {
            token = r->ways.known[made];
        } else {
            LW_TRY(lw_stream_sample(&token, r->stream, &r->sampling));
        }
        if (lw_tokenizer_is_end(r->stream->model->tokenizer, token)) {
            *finish = LW_FINISH_END;
            break;
        }
        const char *piece = NULL;
        size_t length = 0;
        LW_TRY(lw_decoder_push(&piece, &length, r->decoder, token));
        LW_TRY(lw_stops_push(&r->stops, piece, length, false));
        if (!deliver(r, token)) {
            *finish = LW_FINISH_CANCELLED;
        } else if (r->stops.found) {
            *finish = LW_FINISH_STOP;
        }
        bool goes_on = *finish == LW_FINISH_LENGTH && made + 1 < r->options.max_tokens;
        LW_TRY(is_known ? pass_known(r, token) : feed_token(r, token, goes_on ? r->shortlist : 0));
    }
    return LW_OK;
}

static size_t choose_shortlist(const reply *r)
{
    size_t wanted = lw_sampling_shortlist(&r->sampling);
    bool serves =
        !r->ways.shows_logits && !r->stream->guide && wanted <= r->stream->model->backend->longest_shortlist;
    return serves ? wanted : 0;
}

/* Nobody may see rough logits after a reply, even one that failed. */
static lw_status complete_logits(const reply *r)
{
    lw_stream *stream = r->stream;
    stream->listed.count = 0;
    if (!r->is_rough || !stream->has_logits) {
        return LW_OK;
    }
    lw_status status = lw_model_complete_logits(stream->logits, stream->model, stream->residual);
    stream->spoiled = status != LW_OK;
    stream->has_logits = status == LW_OK;
    return status;
}

static lw_status deliver_rest(lw_finish *finish, reply *r)
{
    const char *piece = NULL;
    size_t length = 0;
    lw_decoder_finish(&piece, &length, r->decoder);
    LW_TRY(lw_stops_push(&r->stops, piece, length, true));
    if (r->stops.found) {
        *finish = LW_FINISH_STOP;
    }
    if (r->stops.released > 0) {
        (void)deliver(r, -1);
    }
    return LW_OK;
}

lw_status lw_stream_generate_with(lw_finish *finish, lw_stream *stream, const lw_generate_options *options,
                                  const lw_reply_ways *ways)
{
    reply r = {.stream = stream, .options = LW_GENERATE_OPTIONS_INIT, .ways = *ways};
    LW_TRY(lw_read_options(&r.options, options, "lw_generate_options"));
    r.stops = (lw_stops){.strings = r.options.stop, .count = r.options.stop_count};
    LW_TRY(lw_stops_check(&r.stops));
    LW_TRY(lw_sampling_read(&r.sampling, r.options.sampling, stream->model->config.vocab));
    r.shortlist = choose_shortlist(&r);
    LW_TRY(lw_decoder_create(&r.decoder, stream->model->tokenizer));
    if (!r.options.starts_text) {
        lw_decoder_continue(r.decoder);
    }

    lw_status status = generate_tokens(finish, &r);
    lw_status completed = complete_logits(&r);
    status = status == LW_OK ? completed : status;
    if (status == LW_OK && (*finish == LW_FINISH_END || *finish == LW_FINISH_LENGTH)) {
        status = deliver_rest(finish, &r);
    }
    lw_stops_free(&r.stops);
    lw_decoder_free(r.decoder);
    return status;
}

static lw_status feed_alone(void *stream, lw_token token)
{
    return lw_stream_feed(stream, &token, 1, NULL, NULL);
}

lw_status lw_stream_generate(lw_finish *finish, lw_stream *stream, const lw_generate_options *options)
{
    return lw_stream_generate_with(finish, stream, options, &(lw_reply_ways){feed_alone, .user = stream});
}
