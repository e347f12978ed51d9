#include "stream/snapshot.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "stream/stream.h"

/* The bookmarks have one lock for all streams, since a stream's own would not outlive it. It is held for a
 * few pointers' time. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void lw_bookmarks_add(lw_bookmarks *bookmarks, lw_bookmark *bookmark, uint64_t position)
{
    pthread_mutex_lock(&lock);
    *bookmark = (lw_bookmark){bookmarks, bookmarks->first, position};
    bookmarks->first = bookmark;
    pthread_mutex_unlock(&lock);
}

static void unlink_at(lw_bookmark **link)
{
    (*link)->owner = NULL;
    *link = (*link)->next;
}

void lw_bookmarks_drop_from(lw_bookmarks *bookmarks, uint64_t position)
{
    pthread_mutex_lock(&lock);
    for (lw_bookmark **link = &bookmarks->first; *link;) {
        if ((*link)->position >= position) {
            unlink_at(link);
        } else {
            link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&lock);
}

static void drop_bookmark(lw_bookmark *bookmark)
{
    pthread_mutex_lock(&lock);
    if (bookmark->owner) {
        lw_bookmark **link = &bookmark->owner->first;
        while (*link != bookmark) {
            link = &(*link)->next;
        }
        unlink_at(link);
    }
    pthread_mutex_unlock(&lock);
}

static const lw_bookmarks *owner_of(const lw_bookmark *bookmark)
{
    pthread_mutex_lock(&lock);
    const lw_bookmarks *owner = bookmark->owner;
    pthread_mutex_unlock(&lock);
    return owner;
}

/* Everything that changes as a stream goes on, but for its recorder. */
static lw_status copy_stream(lw_stream *to, const lw_stream *from)
{
    /* After a failure, each layer has one window or the other. */
    to->budget.shape.window = lw_min(to->budget.shape.window, from->budget.shape.window);
    to->poisoned = true;
    to->has_logits = false;
    lw_stream_free_draft(to);
    LW_TRY(from->model->backend->ops->copy_state(to->state, from->state));
    to->poisoned = false;
    to->budget.shape = from->budget.shape;
    to->tokens = from->tokens;
    to->skimmed = from->skimmed;
    to->shown = from->shown;
    to->sampler.random = from->sampler.random;
    lw_history_copy(&to->history, &from->history);
    to->has_logits = from->has_logits;
    to->shortlisted = 0;
    to->listed.count = 0;
    memcpy(to->logits, from->logits, from->model->config.vocab * sizeof(float));
    if (from->guide) {
        lw_guide_copy(to->guide, from->guide);
    }
    if (to->passages) { /* which a caller may have set aside, to keep them */
        lw_passages_copy(to->passages, from->passages);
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
    LW_TRY(lw_stream_check_unpoisoned(stream));
    LW_TRY(check_alike(stream, snapshot));
    LW_TRY(lw_stream_settle(stream));
    drop_bookmark(&snapshot->bookmark);
    LW_TRY(copy_stream(snapshot->copy, stream));
    snapshot->copy->seed = stream->seed;
    snapshot->copy->recorder.mark = stream->recorder.mark;
    lw_bookmarks_add(&stream->bookmarks, &snapshot->bookmark, stream->tokens);
    return LW_OK;
}

lw_status lw_snapshot_take(lw_snapshot **out, lw_stream *stream)
{
    *out = NULL;
    LW_TRY(lw_stream_check_unpoisoned(stream));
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
        drop_bookmark(&snapshot->bookmark);
        lw_stream_free(snapshot->copy);
        free(snapshot);
    }
}

uint64_t lw_snapshot_bytes(const lw_snapshot *snapshot)
{
    return sizeof *snapshot + lw_budget_copy_bytes(snapshot->copy->model, &snapshot->copy->budget);
}

lw_status lw_snapshot_check_restorable(const lw_snapshot *snapshot, const lw_stream *stream)
{
    const lw_bookmarks *owner = owner_of(&snapshot->bookmark);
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
    LW_TRY(lw_stream_check_unpoisoned(copy));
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
