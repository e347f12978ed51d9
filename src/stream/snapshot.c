#include "stream/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "stream/stream.h"

/* Everything that changes as a stream goes on, but for its recorder. */
static lw_status copy_stream(lw_stream *to, const lw_stream *from)
{
    /* After a failure, each layer has one window or the other. */
    to->budget.shape.window = lw_min(to->budget.shape.window, from->budget.shape.window);
    to->spoiled = true;
    to->has_logits = false;
    LW_TRY(from->model->backend->ops->copy_state(to->state, from->state));
    to->spoiled = false;
    to->budget = from->budget;
    to->tokens = from->tokens;
    to->sampler.random = from->sampler.random;
    lw_history_copy(&to->history, &from->history);
    to->has_logits = from->has_logits;
    to->shortlisted = 0;
    to->listed.count = 0;
    memcpy(to->logits, from->logits, from->model->config.vocab * sizeof(float));
    if (from->guide) {
        lw_guide_copy(to->guide, from->guide);
    }
    if (from->passages) {
        memcpy(to->passages, from->passages, lw_passages_bytes(from->passages->slots));
    }
    return LW_OK;
}

static lw_status check_alike(const lw_stream *stream, const lw_snapshot *snapshot)
{
    if (stream->model != snapshot->copy->model) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the snapshot and the stream have different models");
    }
    if (!lw_budget_equal(&stream->budget, &snapshot->copy->budget)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the snapshot and the stream have different settings");
    }
    return LW_OK;
}

lw_status lw_snapshot_wrap(lw_snapshot **out, lw_stream *copy)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        lw_stream_free(copy);
        return LW_ERROR_MEMORY;
    }
    (*out)->copy = copy;
    return LW_OK;
}

lw_status lw_snapshot_retake(lw_snapshot *snapshot, lw_stream *stream)
{
    LW_TRY(lw_stream_check_unspoiled(stream));
    LW_TRY(check_alike(stream, snapshot));
    LW_TRY(lw_stream_complete_logits(stream));
    lw_bookmark_drop(&snapshot->bookmark);
    LW_TRY(copy_stream(snapshot->copy, stream));
    snapshot->copy->seed = stream->seed;
    snapshot->copy->recorder.mark = stream->recorder.mark;
    lw_bookmarks_add(&stream->bookmarks, &snapshot->bookmark, stream->tokens);
    return LW_OK;
}

lw_status lw_snapshot_take(lw_snapshot **out, lw_stream *stream)
{
    *out = NULL;
    LW_TRY(lw_stream_check_unspoiled(stream));
    lw_stream *copy = NULL;
    LW_TRY(lw_stream_allocate(&copy, stream->model, &stream->budget));
    LW_TRY(lw_snapshot_wrap(out, copy));
    lw_status status = lw_snapshot_retake(*out, stream);
    if (status != LW_OK) {
        lw_snapshot_free(*out);
        *out = NULL;
    }
    return status;
}

void lw_snapshot_free(lw_snapshot *snapshot)
{
    if (snapshot) {
        lw_bookmark_drop(&snapshot->bookmark);
        lw_stream_free(snapshot->copy);
        free(snapshot);
    }
}

uint64_t lw_snapshot_bytes(const lw_snapshot *snapshot)
{
    const lw_budget *budget = &snapshot->copy->budget;
    return sizeof *snapshot + lw_budget_copy_bytes(snapshot->copy->model, &budget->shape, budget->guided);
}

lw_status lw_snapshot_check_restorable(const lw_snapshot *snapshot, const lw_stream *stream)
{
    const lw_bookmarks *owner = lw_bookmark_owner(&snapshot->bookmark);
    if (!owner) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "the snapshot is stale: its stream was reset, freed, or taken back to before it");
    }
    return owner == &stream->bookmarks ? LW_OK
                                       : LW_FAIL(LW_ERROR_ARGUMENT, "the snapshot is another stream's");
}

lw_status lw_snapshot_restore(lw_stream *stream, const lw_snapshot *snapshot)
{
    LW_TRY(lw_snapshot_check_restorable(snapshot, stream));
    LW_TRY(copy_stream(stream, snapshot->copy));
    lw_recorder_rewind(&stream->recorder, stream->tokens, &snapshot->copy->recorder.mark);
    lw_bookmarks_drop_from(&stream->bookmarks, stream->tokens + 1);
    return LW_OK;
}

lw_status lw_snapshot_rewind(lw_stream *stream, const lw_snapshot *snapshot)
{
    uint64_t random = stream->sampler.random;
    lw_status status = lw_snapshot_restore(stream, snapshot);
    stream->sampler.random = random;
    return status;
}

void lw_stream_record(lw_stream *stream, const lw_token *tokens, size_t count)
{
    if (count > 0) {
        lw_recorder_append(&stream->recorder, tokens, count);
    }
}

lw_status lw_snapshot_adopt(lw_stream *stream, const lw_snapshot *snapshot)
{
    const lw_stream *copy = snapshot->copy;
    LW_TRY(lw_stream_check_unspoiled(copy));
    LW_TRY(check_alike(stream, snapshot));
    if (stream->tokens > 0 && stream->tokens >= copy->tokens) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "only a new stream, or one that is behind it, can adopt a snapshot");
    }
    const lw_tape *tape = stream->recorder.tape;
    if (tape && lw_tape_end(tape) != copy->tokens) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the tape has %" PRIu64 " tokens, but the snapshot has %" PRIu64,
                       lw_tape_end(tape), copy->tokens);
    }
    if (copy->budget.shape.window > stream->budget.shape.window) {
        LW_TRY(lw_model_reserve(stream->model, &copy->budget.shape, false));
    }
    return copy_stream(stream, copy);
}
