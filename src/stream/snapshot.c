#include "stream/snapshot.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "stream/stream.h"

struct lw_snapshot {
    lw_stream *copy; /* it has no tape */
    lw_mark mark;
};

/* Everything that changes as a stream goes on, but for its recorder. */
static lw_status copy_stream(lw_stream *to, const lw_stream *from)
{
    to->spoiled = true;
    to->has_logits = false;
    LW_TRY(from->model->backend->ops->copy_state(to->state, from->state));
    to->spoiled = false;
    to->budget = from->budget;
    to->tokens = from->tokens;
    to->sampler.random = from->sampler.random;
    to->has_logits = from->has_logits;
    memcpy(to->logits, from->logits, from->model->config.vocab * sizeof(float));
    if (from->passages) {
        memcpy(to->passages, from->passages, lw_passages_bytes(from->passages->slots));
    }
    return LW_OK;
}

lw_status lw_snapshot_retake(lw_snapshot *snapshot, lw_stream *stream)
{
    LW_TRY(lw_stream_check_unspoiled(stream));
    snapshot->mark = stream->recorder.mark;
    return copy_stream(snapshot->copy, stream);
}

lw_status lw_snapshot_take(lw_snapshot **out, lw_stream *stream)
{
    *out = NULL;
    lw_snapshot *snapshot = lw_alloc(1, sizeof *snapshot);
    if (!snapshot) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = lw_stream_allocate(&snapshot->copy, stream->model, &stream->budget, stream->seed);
    if (status == LW_OK) {
        status = lw_snapshot_retake(snapshot, stream);
    }
    if (status != LW_OK) {
        lw_snapshot_free(snapshot);
        return status;
    }
    *out = snapshot;
    return LW_OK;
}

void lw_snapshot_free(lw_snapshot *snapshot)
{
    if (snapshot) {
        lw_stream_free(snapshot->copy);
        free(snapshot);
    }
}

uint64_t lw_snapshot_bytes(const lw_snapshot *snapshot)
{
    lw_stream_info info = LW_STREAM_INFO_INIT;
    (void)lw_stream_get_info(&info, snapshot->copy);
    return sizeof *snapshot + info.state_bytes - (info.recall_slots > 0 ? lw_tape_resident_bytes() : 0);
}

lw_status lw_snapshot_restore(lw_stream *stream, const lw_snapshot *snapshot)
{
    assert(stream->model == snapshot->copy->model && stream->tokens >= snapshot->copy->tokens);
    LW_TRY(copy_stream(stream, snapshot->copy));
    lw_recorder_rewind(&stream->recorder, stream->tokens, &snapshot->mark);
    return LW_OK;
}

lw_status lw_snapshot_rewind(lw_stream *stream, const lw_snapshot *snapshot)
{
    uint64_t random = stream->sampler.random;
    lw_status status = lw_snapshot_restore(stream, snapshot);
    stream->sampler.random = random;
    return status;
}
