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

lw_status lw_snapshot_take(lw_snapshot **out, lw_stream *stream)
{
    *out = NULL;
    LW_TRY(lw_stream_check_unspoiled(stream));
    lw_snapshot *snapshot = lw_alloc(1, sizeof *snapshot);
    if (!snapshot) {
        return LW_ERROR_MEMORY;
    }
    snapshot->mark = stream->recorder.mark;
    lw_status status = lw_stream_allocate(&snapshot->copy, stream->model, &stream->budget, stream->seed);
    if (status == LW_OK) {
        status = copy_stream(snapshot->copy, stream);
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

lw_status lw_snapshot_restore(lw_stream *stream, const lw_snapshot *snapshot)
{
    assert(stream->model == snapshot->copy->model && stream->tokens >= snapshot->copy->tokens);
    LW_TRY(copy_stream(stream, snapshot->copy));
    lw_recorder_rewind(&stream->recorder, stream->tokens, &snapshot->mark);
    return LW_OK;
}
