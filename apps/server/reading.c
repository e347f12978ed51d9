#include "server/reading.h"

#include "attention/wave.h"
#include "base/error.h"
#include "stream/stream.h"

enum {
    /* A long text leaves states on the way, for edits far back: this many at most, at least this far apart.
     */
    MOST_MILESTONES = 4,
    LEAST_STRIDE = 2048,
    /* Two questions about one text differ in about so many tokens at its end. */
    QUESTION_TOKENS = 2 * LW_BLOCK,
    /* The last few tokens of a part may depend on how the next one starts. */
    SEAM_TOKENS = 4,
    TAPE_STRIDE = 1 << 16 /* tokens that are written between two looks at the interest */
};

static void plan_state(server_visit *visit, size_t position)
{
    size_t at = 0;
    while (at < visit->promise_count && visit->promises[at].position < position) {
        at++;
    }
    if (position > 0 && (at == visit->promise_count || visit->promises[at].position > position)) {
        memmove(&visit->promises[at + 1], &visit->promises[at],
                (visit->promise_count++ - at) * sizeof(server_key));
        visit->promises[at].position = position;
    }
}

/* Where a retry goes on from. */
static size_t last_state(const server_reading *reading)
{
    return lw_min(reading->script->question_end, reading->end);
}

static size_t stride_of(const server_reading *reading)
{
    size_t stride = LEAST_STRIDE;
    while (last_state(reading) / stride > MOST_MILESTONES) {
        stride *= 2;
    }
    return stride;
}

lw_status server_reading_open(server_reading *reading)
{
    server_visit *visit = &reading->visit;
    size_t last = last_state(reading);
    size_t history = lw_min(reading->script->history_end, last);
    size_t stride = stride_of(reading);
    for (size_t position = stride; position + QUESTION_TOKENS < last; position += stride) {
        plan_state(visit, position);
    }
    plan_state(visit, history);
    size_t part = lw_min(reading->script->last_part_start, last);
    part = part > history + SEAM_TOKENS ? part - SEAM_TOKENS : history;
    plan_state(visit, part);
    if (last - part > (size_t)2 * QUESTION_TOKENS) {
        plan_state(visit, (last - QUESTION_TOKENS) / LW_BLOCK * LW_BLOCK);
    }
    plan_state(visit, last);
    return server_visit_begin(visit, reading->service->pool, reading->script, reading->end,
                              reading->interest);
}

void server_reading_close(server_reading *reading)
{
    server_visit_end(&reading->visit, reading->service->pool);
    lw_stream_free(reading->stream);
    *reading = (server_reading){reading->service, reading->script, reading->end, reading->interest,
                                .outbox = reading->outbox};
}

static void show(const server_reading *reading, server_phase phase)
{
    if (reading->outbox) {
        server_progress progress = {phase, reading->end, reading->visit.position, LW_STREAM_INFO_INIT};
        (void)lw_stream_get_info(&progress.state, reading->stream);
        server_outbox_show(reading->outbox, &progress);
    }
}

static void keep(server_reading *reading, const server_key *key, size_t worth)
{
    if (!reading->strayed) {
        server_visit_keep(&reading->visit, reading->service->pool, reading->stream, key, worth);
        reading->kept = key->position;
    }
}

void server_reading_keep(server_reading *reading)
{
    server_key key = {.position = reading->position};
    if (key.position > reading->kept &&
        server_script_digest(&key, 1, reading->script, reading->service->model) == LW_OK) {
        keep(reading, &key, key.position - reading->kept);
    }
}

/* The next promise, or NULL. */
static const server_key *next_promise(const server_reading *reading)
{
    const server_visit *visit = &reading->visit;
    return visit->promises_past < visit->promise_count ? &visit->promises[visit->promises_past] : NULL;
}

/* But for the last, a state within a block of another is not worth its room. */
static void keep_promise(server_reading *reading)
{
    const server_key *key = next_promise(reading);
    if (!key || key->position != reading->position) {
        return;
    }
    size_t gain = key->position - reading->kept;
    bool is_last = key->position == last_state(reading);
    bool is_milestone = !is_last && key->position % stride_of(reading) == 0;
    if (is_last || gain >= LW_BLOCK) {
        keep(reading, key, is_milestone ? gain : key->position);
    }
    server_visit_pass(&reading->visit, reading->service->pool);
}

static bool count_recalled(void *user, uint64_t done, uint64_t total)
{
    server_reading *reading = user;
    if (done == total) {
        reading->recalled += total;
        reading->service->metrics.counts[SERVER_RECALLED_TOKENS] += total;
    }
    return true;
}

static lw_status recall(server_reading *reading, const server_cue *cue)
{
    LW_TRY(lw_stream_recall(reading->stream, cue->text, cue->length, count_recalled, reading));
    lw_recall_info info = LW_RECALL_INFO_INIT;
    LW_TRY(lw_stream_get_recall_info(&info, reading->stream));
    reading->strayed = info.state == LW_RECALL_FAILED;
    return LW_OK;
}

/* Follows the cues at the position, and gives the position of the next, or `limit` if that is sooner. */
static lw_status follow_cues(size_t *limit, server_reading *reading, bool with_recall)
{
    const server_script *script = reading->script;
    for (; reading->cue < script->cue_count; reading->cue++) {
        const server_cue *cue = &script->cues[reading->cue];
        if (cue->position > reading->position) {
            *limit = lw_min(*limit, cue->position);
            break;
        }
        if (cue->kind == SERVER_CUE_MARK) {
            LW_TRY(lw_stream_mark(reading->stream, cue->text, cue->first_line));
        } else if (cue->kind != SERVER_CUE_RECALL) {
            lw_stream_teach(reading->stream, cue->kind == SERVER_CUE_PROMPT);
        } else if (with_recall) {
            LW_TRY(recall(reading, cue));
        }
    }
    return LW_OK;
}

static lw_status check_interest(const server_reading *reading)
{
    return reading->interest.lasts(reading->interest.user) ? LW_OK
                                                           : LW_FAIL(LW_CANCELLED, "reading was cancelled");
}

/* Feeds the next `count` tokens, on the way to `end`. */
static lw_status prefill(server_reading *reading, size_t count, size_t end)
{
    LW_TRY(server_batcher_read(&reading->service->batcher, reading->stream,
                               reading->script->tokens + reading->position, count,
                               end - reading->position <= SERVER_SHORT_TOKENS));
    reading->position += count;
    return LW_OK;
}

/* The pool's states have no tapes. Writing one afresh takes about as long as encoding its text did. */
static lw_status resume(server_reading *reading)
{
    server_visit *visit = &reading->visit;
    LW_TRY(lw_stream_create(&reading->stream, reading->service->model, &reading->script->options));
    while (reading->position < visit->position) {
        LW_TRY(check_interest(reading));
        size_t limit = lw_min(visit->position, reading->position + TAPE_STRIDE);
        LW_TRY(follow_cues(&limit, reading, false));
        lw_stream_record(reading->stream, reading->script->tokens + reading->position,
                         limit - reading->position);
        reading->position = limit;
    }
    reading->kept = reading->position;
    lw_status status = visit->found ? lw_snapshot_adopt(reading->stream, visit->found) : LW_OK;
    server_visit_return(visit, reading->service->pool);
    return status;
}

static lw_status read_on(server_reading *reading)
{
    const server_key *promise = next_promise(reading);
    size_t limit = lw_min(promise ? promise->position : reading->end,
                          reading->position + lw_wave_room(reading->position));
    LW_TRY(follow_cues(&limit, reading, true));
    size_t count = limit - reading->position;
    LW_TRY(prefill(reading, count, reading->end));
    reading->service->metrics.counts[SERVER_READ_TOKENS] += count;
    keep_promise(reading);
    return LW_OK;
}

lw_status server_reading_run(server_reading *reading)
{
    LW_TRY(resume(reading));
    while (reading->position < reading->end) {
        show(reading, SERVER_READING);
        if (check_interest(reading) != LW_OK) {
            server_reading_keep(reading);
            return LW_CANCELLED;
        }
        LW_TRY(read_on(reading));
    }
    show(reading, SERVER_GENERATING);
    size_t unused = 0;
    return follow_cues(&unused, reading, true);
}

lw_status server_reading_repeat(server_reading *reading)
{
    const server_script *script = reading->script;
    bool teaches = !reading->stream->is_untaught;
    lw_stream_teach(reading->stream, false); /* as it would not learn from tokens that it sampled */
    while (reading->position < script->count) {
        LW_TRY(check_interest(reading));
        size_t count = lw_min(script->count - reading->position, lw_wave_room(reading->position));
        LW_TRY(prefill(reading, count, script->count));
        reading->service->metrics.counts[SERVER_REPLAYED_TOKENS] += count;
    }
    lw_stream_teach(reading->stream, teaches);
    return LW_OK;
}

lw_status server_reading_say(server_reading *reading, lw_token token)
{
    LW_TRY(server_script_add(reading->script, &token, 1));
    LW_TRY(server_batcher_say(&reading->service->batcher, reading->stream, token));
    reading->service->metrics.counts[SERVER_GENERATED_TOKENS]++;
    reading->position++;
    show(reading, SERVER_GENERATING);
    return LW_OK;
}
