/* Prefill and decode: cuts the tokens of one or more streams into steps. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "stream/stream.h"

enum {
    SHARED_DRAFT_ROWS = 8
};

static lw_status check_feed(const lw_feed *feed, const lw_model *model)
{
    if (feed->stream->model != model) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the streams of a batch must share their model");
    }
    LW_TRY(lw_stream_check_unpoisoned(feed->stream));
    for (size_t i = 0; i < feed->count; i++) {
        if (feed->tokens[i] < 0 || (size_t)feed->tokens[i] >= model->config.vocab) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "token %" PRId32 " is not among the model's %zu",
                           feed->tokens[i], model->config.vocab);
        }
    }
    return LW_OK;
}

/* Leaves every stream's `fed` at 0. */
static lw_status check_feeds(const lw_feed *feeds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!feeds || !feeds[i].stream || (!feeds[i].tokens && feeds[i].count > 0)) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "a stream or its tokens are NULL");
        }
        LW_TRY(check_feed(&feeds[i], feeds[0].stream->model));
        feeds[i].stream->fed = i;
    }
    for (size_t i = 0; i < count; i++) {
        if (feeds[i].stream->fed != i) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "a stream is in the batch twice");
        }
        feeds[i].stream->fed = 0;
    }
    return LW_OK;
}

typedef struct step_batch {
    const lw_feed *feeds[LW_STEP_ROWS];
    lw_step_part parts[LW_STEP_ROWS];
    size_t count;
    size_t rows;
} step_batch;

/* The token that ends a reply is not fed as part of it, so one that comes next is markup. */
static size_t count_untaught(const lw_stream *stream, const lw_token *tokens, size_t count)
{
    if (stream->is_untaught || stream->is_showing) {
        return count;
    }
    return tokens[0] == stream->history.sampled && !lw_tokenizer_is_end(stream->model->tokenizer, tokens[0]);
}

static void fill_batch(step_batch *b, const lw_feed *feeds, size_t count)
{
    b->count = 0;
    b->rows = 0;
    for (const lw_feed *feed = feeds; feed < feeds + count && b->rows < LW_STEP_ROWS; feed++) {
        lw_stream *stream = feed->stream;
        size_t left = feed->count - stream->fed;
        size_t taken = lw_min(left, lw_min(lw_wave_room(lw_stream_seen(stream)), LW_STEP_ROWS - b->rows));
        if (taken == 0 || stream->poisoned) {
            continue;
        }
        lw_step_part part = {.state = stream->state,
                             .tokens = feed->tokens + stream->fed,
                             .count = taken,
                             .logit_rows = taken == left,
                             .logits = stream->logits,
                             .shortlist = stream->shortlist,
                             .listed = &stream->listed,
                             .residual = stream->residual,
                             .guide = stream->guide,
                             .untaught = count_untaught(stream, feed->tokens + stream->fed, taken),
                             .ends_block = taken == lw_wave_room(lw_stream_seen(stream))};
        if (feed->logits) {
            part.logit_rows = taken;
            part.logits = feed->logits + stream->fed * stream->model->config.vocab;
        }
        if (stream->draft && feed->count == 1 && !feed->logits) {
            /* Where many share a step, arithmetic is its limit, and a guess takes the place of a sure token.
             */
            size_t share = count > 1 ? SHARED_DRAFT_ROWS / count : 1 + LW_MOST_DRAFT;
            lw_draft_extend(&part, stream, lw_min(lw_max(share, 1), LW_STEP_ROWS - b->rows) - 1);
        }
        b->feeds[b->count] = feed;
        b->parts[b->count++] = part;
        b->rows += part.count;
    }
}

static lw_status make_room(lw_stream *stream, size_t more)
{
    size_t window = lw_budget_window_for(&stream->budget, stream->tokens + more);
    if (window > stream->budget.shape.window) {
        lw_backend *backend = stream->model->backend;
        LW_TRY(backend->ops->widen_state(backend, stream->state, window));
        stream->budget.shape.window = window;
    }
    return LW_OK;
}

static void record_success(const lw_feed *feed, const lw_step_part *part)
{
    lw_stream *stream = feed->stream;
    size_t count = part->count - part->drafted;
    *(stream->is_showing ? &stream->shown : &stream->tokens) += count;
    stream->fed += count;
    lw_history_follow(&stream->history, part->tokens, count);
    stream->has_logits = stream->fed == feed->count;
    stream->shortlisted = part->shortlist;
    if (part->drafted > 0) {
        stream->draft->read = part->drafted;
        lw_draft_show(stream);
    }
    if (stream->has_logits && feed->logits) {
        size_t vocab = stream->model->config.vocab;
        memcpy(stream->logits, feed->logits + (feed->count - 1) * vocab, vocab * sizeof(float));
    }
}

static lw_status run_batch(const lw_model *model, step_batch *b)
{
    for (size_t i = 0; i < b->count; i++) {
        LW_TRY(make_room(b->feeds[i]->stream, b->parts[i].count));
        b->feeds[i]->stream->listed.count = 0;
    }
    for (size_t i = 0; i < b->count; i++) {
        if (b->parts[i].drafted > 0) {
            model->backend->ops->begin_draft(model->backend, b->parts[i].state, b->parts[i].drafted,
                                             b->feeds[i]->stream->draft->rows);
        }
    }
    lw_status status = model->step(model, b->parts, b->count);
    for (size_t i = 0; i < b->count; i++) {
        if (!b->parts[i].failed) {
            record_success(b->feeds[i], &b->parts[i]);
        } else {
            b->feeds[i]->stream->poisoned = true;
            b->feeds[i]->stream->has_logits = false;
        }
    }
    return status;
}

/* Without the model's lock, since a disk may keep us waiting. */
static void write_to_tapes(const step_batch *b)
{
    for (size_t i = 0; i < b->count; i++) {
        if (!b->parts[i].failed && !b->feeds[i]->stream->is_showing) {
            lw_recorder_append(&b->feeds[i]->stream->recorder, b->parts[i].tokens,
                               b->parts[i].count - b->parts[i].drafted);
        }
    }
}

/* Feeds a token that a draft has foreseen, or else ends the draft. */
static lw_status follow_draft(const lw_feed *feed)
{
    lw_stream *stream = feed->stream;
    if (feed->count != 1 || feed->logits || stream->is_showing ||
        !lw_stream_foresees(stream, feed->tokens[0])) {
        lw_stream_end_draft(stream);
        return LW_OK;
    }
    record_success(feed, &(lw_step_part){.tokens = feed->tokens, .count = 1});
    lw_recorder_append(&stream->recorder, feed->tokens, 1);
    stream->foreseen++;
    stream->draft->kept++;
    lw_draft_show(stream);
    return stream->shortlist == 0 ? lw_stream_complete_logits(stream) : LW_OK;
}

lw_status lw_stream_feed_batch(const lw_feed *feeds, size_t count, lw_progress_fn on_progress, void *user)
{
    LW_TRY(check_feeds(feeds, count));
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        LW_TRY(follow_draft(&feeds[i]));
        total += feeds[i].count - feeds[i].stream->fed;
    }

    char numeric_failure[LW_ERROR_BYTES]; /* kept from the callback, which may fail at something of its own */
    numeric_failure[0] = '\0';
    step_batch b;
    uint64_t done = 0;
    bool cancelled = false;
    for (fill_batch(&b, feeds, count); b.rows > 0 && !cancelled; fill_batch(&b, feeds, count)) {
        const lw_model *model = b.feeds[0]->stream->model;
        lw_fair_lock_acquire(model->lock);
        lw_status status = run_batch(model, &b);
        lw_fair_lock_release(model->lock);
        if (status == LW_ERROR_NUMERIC) {
            (void)snprintf(numeric_failure, sizeof numeric_failure, "%s", lw_last_error());
        } else if (status != LW_OK) {
            return status;
        }
        write_to_tapes(&b);

        done += b.rows;
        cancelled = on_progress && !on_progress(user, done, total);
    }
    if (numeric_failure[0]) {
        return LW_FAIL(LW_ERROR_NUMERIC, "%s", numeric_failure);
    }
    return cancelled ? LW_FAIL(LW_CANCELLED, "reading was cancelled") : LW_OK;
}

lw_status lw_stream_feed(lw_stream *stream, const lw_token *tokens, size_t count, lw_progress_fn on_progress,
                         void *user)
{
    return lw_stream_feed_batch(&(lw_feed){stream, tokens, count, NULL}, 1, on_progress, user);
}

void lw_stream_skim(lw_stream *stream, const lw_token *tokens, size_t count)
{
    lw_recorder_append(&stream->recorder, tokens, count);
    stream->tokens += count;
    stream->skimmed += count;
    stream->has_logits = false;
}

lw_status lw_stream_show(lw_stream *stream, const lw_token *tokens, size_t count, lw_progress_fn on_progress,
                         void *user)
{
    stream->is_showing = true;
    lw_status status = lw_stream_feed(stream, tokens, count, on_progress, user);
    stream->is_showing = false;
    return status;
}
