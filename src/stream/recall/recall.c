/* From a question to filled recall slots. */
#include <longwave/recall.h>

#include "base/api.h"
#include "base/error.h"
#include "stream/stream.h"

lw_status lw_stream_mark(lw_stream *stream, const char *source, uint64_t first_line)
{
    if (!source) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the source's name is NULL");
    }
    lw_recorder_mark(&stream->recorder, source, first_line);
    return LW_OK;
}

static void forget(lw_stream *stream)
{
    if (stream->passages->token_count >
        0) { /* or else the slots are empty, and may never have been touched */
        stream->model->backend->ops->forget(stream->state);
    }
    lw_passages_clear(stream->passages);
}

/* Where the window starts after the next fold, which the question itself may bring on. */
static uint64_t start_of_recent(const lw_stream *stream)
{
    uint64_t next_fold = stream->tokens + lw_wave_room(stream->tokens);
    return next_fold - lw_min(next_fold, lw_wave_recent(&stream->budget.shape));
}

static lw_status read_passages(lw_stream *stream, lw_progress_fn on_progress, void *user)
{
    const lw_model *model = stream->model;
    size_t total = stream->passages->token_count;
    for (size_t done = 0; done < total;) {
        lw_step_part part = {.state = stream->state,
                             .tokens = stream->passages->tokens + done,
                             .count = lw_min(total - done, lw_wave_room(done)),
                             .recalled = true};
        lw_fair_lock_acquire(model->lock);
        lw_status status = model->step(model, &part, 1);
        lw_fair_lock_release(model->lock);
        LW_TRY(status);

        done += part.count;
        if (on_progress && !on_progress(user, done, total)) {
            return LW_FAIL(LW_CANCELLED, "recall was cancelled");
        }
    }
    return LW_OK;
}

lw_status lw_stream_recall(lw_stream *stream, const char *question, size_t length, lw_progress_fn on_progress,
                           void *user)
{
    if (!question && length > 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the question is NULL");
    }
    LW_TRY(lw_stream_check_unpoisoned(stream));
    if (!stream->passages) {
        return LW_OK;
    }
    forget(stream);
    const lw_wave_shape *shape = &stream->budget.shape;
    lw_recorder *recorder = &stream->recorder;
    if (!recorder->tape || length == 0 || lw_wave_count(shape, stream->tokens).exact == stream->tokens) {
        return LW_OK;
    }

    /* Mere sinks may well be the start of a sentence that is wanted. */
    size_t pinned = shape->sinks > LW_SINKS ? shape->sinks : 0;
    lw_tape_query query = {
        .text = question, .length = length, .from = pinned, .before = start_of_recent(stream)};
    bool found = lw_recorder_check(
        recorder, lw_passages_find(stream->passages, recorder->tape, stream->model->tokenizer, query));
    lw_status status = found ? read_passages(stream, on_progress, user) : LW_OK;
    if (!found || status != LW_OK) {
        forget(stream);
    }
    return status;
}

static size_t passage_count(const lw_stream *stream)
{
    return stream->passages ? stream->passages->count : 0;
}

lw_status lw_stream_get_recall_info(lw_recall_info *out, const lw_stream *stream)
{
    lw_recall_info info = lw_recorder_report(&stream->recorder);
    info.passages = passage_count(stream);
    return lw_write_info(out, &info, "lw_recall_info");
}

lw_status lw_stream_get_passage(lw_passage *out, const lw_stream *stream, size_t index)
{
    if (index >= passage_count(stream)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "there is no passage %zu: the slots hold %zu", index,
                       passage_count(stream));
    }
    lw_passage passage = lw_passages_get(stream->passages, index);
    return lw_write_info(out, &passage, "lw_passage");
}
