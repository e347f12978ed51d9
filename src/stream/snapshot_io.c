/* Reads and writes the sections of a state file that hold a snapshot. */
#include <float.h>

#include "attention/stored.h"
#include "base/error.h"
#include "stream/stream.h"

#define MOST_TOKENS (UINT64_C(1) << 62)
#define MOST_DELTA 0x1p60F /* far above what bounded inputs add up to, and far below an overflow */
#define MOST_LOGIT 0x1p64F /* a step refuses logits whose squares overflow */

void lw_snapshot_pass_position(lw_archive *archive, lw_stream *stream)
{
    lw_archive_section(archive, "TIME");
    LW_ARCHIVE_FIELD(archive, stream->tokens);
    if (stream->budget.recall_slots > 0 && lw_archive_version(archive) >= LW_FIRST_VERSION_IN_LINE) {
        LW_ARCHIVE_FIELD(archive, stream->skimmed);
        LW_ARCHIVE_FIELD(archive, stream->shown);
    }
    lw_archive_require(archive,
                       stream->tokens <= MOST_TOKENS && stream->skimmed <= stream->tokens &&
                           stream->shown <= MOST_TOKENS,
                       "count of tokens");
}

static void pass_sampling(lw_archive *archive, lw_stream *stream)
{
    lw_archive_section(archive, "NEXT");
    LW_ARCHIVE_FIELD(archive, stream->sampler.random);
    lw_history_archive(archive, &stream->history);
    if (lw_archive_flag(archive, &stream->has_logits, "logits") && stream->has_logits) {
        lw_archive_floats(archive, stream->logits, stream->model->config.vocab, -MOST_LOGIT, MOST_LOGIT,
                          "logits");
    }
}

static void pass_recall(lw_archive *archive, lw_stream *stream, lw_retired_slots *retired)
{
    lw_pending_mark *mark = &stream->recorder.mark;
    lw_archive_section(archive, "PAST");
    if (lw_archive_flag(archive, &mark->waiting, "mark") && mark->waiting) {
        LW_ARCHIVE_FIELD(archive, mark->first_line);
        lw_archive_string(archive, mark->source, sizeof mark->source, "mark");
    }
    if (lw_archive_version(archive) < LW_FIRST_VERSION_IN_LINE) {
        retired->sinks = stream->budget.shape.sinks;
        lw_archive_count(archive, &retired->tokens, stream->budget.recall_slots, "count of recalled tokens");
    }
    lw_passages_archive(archive, stream->passages, stream->tokens);
}

static void pass_rows(lw_archive *archive, const lw_guide *guide, float *rows, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        lw_archive_floats(archive, rows + row * guide->width, guide->hidden, -FLT_MAX, FLT_MAX, "guide");
    }
}

static void pass_guide(lw_archive *archive, lw_stream *stream)
{
    lw_guide *guide = stream->guide;
    lw_archive_section(archive, "GUID");
    LW_ARCHIVE_FIELD(archive, guide->learnt);
    lw_archive_require(archive, guide->learnt <= stream->tokens, "guide");
    lw_archive_count(archive, &guide->lessons, lw_stream_seen(stream) % LW_BLOCK, "guide");
    for (size_t i = 0; i < guide->lessons; i++) {
        LW_ARCHIVE_FIELD(archive, guide->answers[i]);
        lw_archive_require(archive, (size_t)guide->answers[i] < stream->model->config.vocab, "guide");
    }
    if (lw_archive_is_loading(archive)) {
        guide->has_latest = lw_stream_seen(stream) > 0;
    }
    pass_rows(archive, guide, guide->states, guide->lessons + guide->has_latest);
    if (guide->learnt > 0) {
        pass_rows(archive, guide, guide->weights, guide->hidden);
        pass_rows(archive, guide, guide->state_moments, guide->hidden);
        pass_rows(archive, guide, guide->error_moments, guide->hidden);
        lw_archive_floats(archive, guide->biases, guide->vocab, -FLT_MAX, FLT_MAX, "guide");
        lw_archive_floats(archive, guide->evidence, guide->vocab, 0, FLT_MAX, "guide");
    }
}

typedef struct head_passing {
    lw_archive *archive;
    lw_retired_slots retired;
} head_passing;

static void pass_head(void *user, const lw_wave *layers, size_t head)
{
    const head_passing *passing = user;
    lw_wave_archive(passing->archive, layers, head, passing->retired);
}

static void pass_deltas(void *archive, float *states, size_t count)
{
    lw_archive_floats(archive, states, count, -MOST_DELTA, MOST_DELTA, "state of a delta net");
}

static void pass_content(lw_archive *archive, lw_stream *stream)
{
    const lw_backend_ops *ops = stream->model->backend->ops;
    head_passing heads = {.archive = archive};
    pass_sampling(archive, stream);
    if (stream->passages) {
        pass_recall(archive, stream, &heads.retired);
    }
    if (stream->guide) {
        pass_guide(archive, stream);
    }
    if (lw_archive_is_loading(archive)) {
        ops->place_state(stream->state, lw_stream_seen(stream));
    }
    size_t kv_heads = lw_max(stream->model->config.kv_heads, stream->model->config.sliding_kv_heads);
    for (size_t head = 0; head < kv_heads && lw_archive_ok(archive); head++) {
        lw_archive_section(archive, "HEAD");
        lw_status status =
            ops->visit_head(stream->state, head, lw_archive_is_loading(archive), pass_head, &heads);
        if (lw_archive_ok(archive)) {
            lw_archive_check(archive, status);
        }
    }
    if (lw_delta_state_bytes(&stream->model->config) > 0 && lw_archive_ok(archive)) {
        lw_archive_section(archive, "DLTA");
        lw_status status = ops->visit_deltas(stream->state, pass_deltas, archive);
        if (lw_archive_ok(archive)) {
            lw_archive_check(archive, status);
        }
    }
}

void lw_snapshot_write(lw_archive *archive, lw_stream *stream)
{
    lw_snapshot_pass_position(archive, stream);
    pass_content(archive, stream);
}

/* Exact attention takes memory for each token, so the file must have the bytes to show for them. */
static bool backs_tokens(const lw_archive *archive, const lw_budget *budget, uint64_t tokens)
{
    const lw_wave_shape *shape = &budget->shape;
    size_t token_bytes = shape->layers * shape->heads * 2 * shape->rope->head_size * sizeof(lw_f16);
    return budget->attention != LW_ATTENTION_EXACT || shape->slides ||
           lw_archive_may_hold(archive, tokens, token_bytes);
}

lw_stream *lw_snapshot_read(lw_archive *archive, const lw_model *model, const lw_budget *budget)
{
    lw_stream counts = {.budget = *budget};
    lw_snapshot_pass_position(archive, &counts);
    uint64_t tokens = counts.tokens;
    if (!lw_archive_ok(archive)) {
        return NULL;
    }
    if (!backs_tokens(archive, budget, tokens)) {
        lw_archive_check(archive,
                         LW_FAIL(LW_ERROR_FORMAT, "%s: the file is cut off: it is too short for its tokens",
                                 lw_archive_path(archive)));
        return NULL;
    }
    lw_budget grown = *budget;
    grown.shape.window = lw_budget_window_for(budget, tokens);
    lw_stream *stream = NULL;
    if (lw_archive_check(archive, lw_stream_allocate(&stream, model, &grown))) {
        stream->tokens = tokens;
        stream->skimmed = counts.skimmed;
        stream->shown = counts.shown;
        pass_content(archive, stream);
    }
    if (!lw_archive_ok(archive)) {
        lw_stream_free(stream);
        return NULL;
    }
    return stream;
}
