#include "server/engine/prefill.h"

#include <stdlib.h>

#include "attention/wave.h"
#include "base/error.h"
#include "base/memory.h"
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
    SCORED_TOKENS = 32,   /* at a time, each with all its logits */
    TAPE_STRIDE = 1 << 16 /* tokens that are written between two looks at the interest */
};

static void plan_state(server_lookup *lookup, size_t position)
{
    size_t at = 0;
    while (at < lookup->promise_count && lookup->promises[at].position < position) {
        at++;
    }
    if (position > 0 && (at == lookup->promise_count || lookup->promises[at].position > position)) {
        memmove(&lookup->promises[at + 1], &lookup->promises[at],
                (lookup->promise_count++ - at) * sizeof(server_key));
        lookup->promises[at].position = position;
    }
}

/* Where a retry goes on from. */
static size_t last_state(const server_prefill *prefill)
{
    return lw_min(prefill->prompt->question_end, prefill->end);
}

static size_t stride_of(const server_prefill *prefill)
{
    size_t stride = LEAST_STRIDE;
    while (last_state(prefill) / stride > MOST_MILESTONES) {
        stride *= 2;
    }
    return stride;
}

static bool lacks_scores(const server_prefill *prefill)
{
    return prefill->scores && json_array_size(prefill->scores->tokens) < prefill->end;
}

lw_status server_prefill_open(server_prefill *prefill)
{
    server_lookup *lookup = &prefill->lookup;
    *lookup = (server_lookup){prefill->engine->cache, prefill->prompt, .tenant = prefill->tenant};
    if (lacks_scores(prefill)) { /* no state has the logits of the tokens before it */
        return server_lookup_begin(lookup, 0, prefill->interest);
    }
    size_t last = last_state(prefill);
    /* Tools may follow the system's words, or be all that comes before the first message. */
    size_t pinned = prefill->prompt->options.pinned;
    size_t history = prefill->prompt->history_end;
    history = lw_min(pinned > history + LW_BLOCK ? pinned - SEAM_TOKENS : history, last);
    size_t stride = stride_of(prefill);
    for (size_t position = stride; position + QUESTION_TOKENS < last; position += stride) {
        if (lw_prompt_count_skimmed(prefill->prompt, position - 1, position) == 0) {
            plan_state(lookup, position);
        }
    }
    plan_state(lookup, history);
    size_t part = lw_min(prefill->prompt->last_part_start, last);
    part = part > history + SEAM_TOKENS ? part - SEAM_TOKENS : history;
    plan_state(lookup, part);
    size_t recall = lw_min(prefill->prompt->recall_start, last);
    size_t text_end = recall > 0 ? recall : last;
    if (text_end > part + (size_t)2 * QUESTION_TOKENS) {
        plan_state(lookup, (text_end - QUESTION_TOKENS) / LW_BLOCK * LW_BLOCK);
    }
    plan_state(lookup, recall);
    plan_state(lookup, last);
    return server_lookup_begin(lookup, prefill->end, prefill->interest);
}

void server_prefill_close(server_prefill *prefill)
{
    server_lookup_end(&prefill->lookup);
    lw_stream_free(prefill->player.stream);
    *prefill =
        (server_prefill){prefill->engine,   prefill->prompt, prefill->tenant, prefill->end,
                         prefill->interest, prefill->outbox, prefill->need,   .scores = prefill->scores};
}

static void show(const server_prefill *prefill, server_phase phase, uint64_t passed)
{
    if (prefill->outbox) {
        server_progress progress = {phase,
                                    prefill->end,
                                    prefill->lookup.position,
                                    lw_stream_info_of(prefill->player.stream),
                                    prefill->unread,
                                    passed};
        server_outbox_show(prefill->outbox, &progress);
    }
}

static void keep(server_prefill *prefill, const server_key *key, size_t worth)
{
    if (!prefill->strayed) {
        server_lookup_keep(&prefill->lookup, prefill->player.stream, key, worth);
        prefill->kept = key->position;
    }
}

void server_prefill_keep(server_prefill *prefill)
{
    server_key key = {.position = prefill->position};
    if (key.position > prefill->kept &&
        server_keys_digest(&key, 1, prefill->prompt, prefill->tenant, prefill->engine->model) == LW_OK) {
        keep(prefill, &key, key.position - prefill->kept);
    }
}

/* The next promise, or NULL. */
static const server_key *next_promise(const server_prefill *prefill)
{
    const server_lookup *lookup = &prefill->lookup;
    return lookup->promises_past < lookup->promise_count ? &lookup->promises[lookup->promises_past] : NULL;
}

/* But for the last, and that before passages, a state within a block of another is not worth its room. */
static void keep_promise(server_prefill *prefill)
{
    const server_key *key = next_promise(prefill);
    if (!key || key->position != prefill->position) {
        return;
    }
    size_t gain = key->position - prefill->kept;
    bool is_last = key->position == last_state(prefill);
    bool is_milestone = !is_last && key->position % stride_of(prefill) == 0;
    if (is_last || key->position == prefill->prompt->recall_start || gain >= LW_BLOCK) {
        keep(prefill, key, is_milestone ? gain : key->position);
    }
    server_lookup_pass(&prefill->lookup);
}

/* A pass over the whole tape comes before anything is shown. */
static bool on_recall(void *user, uint64_t done, uint64_t total)
{
    server_prefill *prefill = user;
    if (!prefill->prompt->is_whole) {
        return true;
    }
    show(prefill, SERVER_READING_ALL, prefill->player.stream->shown == 0 ? done : prefill->end);
    return done == total || prefill->need.lasts(prefill->need.user);
}

/* Plays the events at the position, and the tokens up to the next event or `end`. */
static lw_status play(server_prefill *prefill, size_t end)
{
    const lw_stream *stream = prefill->player.stream;
    size_t first = prefill->next_event;
    bool is_live = !prefill->player.ahead;
    uint64_t shown = stream->shown;
    LW_TRY(lw_prompt_play(prefill->prompt, &prefill->next_event, end, &prefill->player, on_recall, prefill));
    prefill->position = lw_player_position(&prefill->player);
    if (!is_live) {
        return LW_OK;
    }
    prefill->recalled += stream->shown - shown;
    prefill->engine->counts[SERVER_RECALLED_TOKENS] += stream->shown - shown;
    bool needs_tape = prefill->player.skimming;
    for (size_t i = first; i < prefill->next_event; i++) {
        needs_tape = needs_tape || lw_event_shows(&prefill->prompt->events.items[i].event);
    }
    prefill->strayed =
        prefill->strayed || (needs_tape && lw_recall_info_of(stream).state == LW_RECALL_FAILED);
    return LW_OK;
}

/* The first token of a prompt has no logits before it. */
static lw_status feed_and_score(const server_prefill *prefill, float *logits, const lw_token *tokens,
                                size_t count)
{
    lw_stream *stream = prefill->player.stream;
    const lw_token *prompt = prefill->prompt->tokens;
    LW_TRY(json_array_size(prefill->scores->tokens) == 0 ? server_scores_add(prefill->scores, prompt[0], NULL)
                                                         : LW_OK);
    for (size_t done = 0; done < count; done += SCORED_TOKENS) {
        size_t start = stream->tokens;
        lw_feed piece = {stream, tokens + done, lw_min(count - done, SCORED_TOKENS), logits};
        LW_TRY(server_batcher_feed(&prefill->engine->batcher, piece, prefill->work));
        for (size_t next = json_array_size(prefill->scores->tokens);
             next <= start + piece.count && next < prefill->end; next++) {
            LW_TRY(server_scores_add(prefill->scores, prompt[next],
                                     logits + (next - 1 - start) * stream->model->config.vocab));
        }
    }
    return LW_OK;
}

static lw_status feed(void *user, const lw_token *tokens, size_t count)
{
    const server_prefill *prefill = user;
    if (lacks_scores(prefill)) {
        float *logits = lw_alloc(SCORED_TOKENS * prefill->engine->model->config.vocab, sizeof *logits);
        lw_status status = logits ? feed_and_score(prefill, logits, tokens, count) : LW_ERROR_MEMORY;
        free(logits);
        return status;
    }
    if (count == 1 && lw_stream_foresees(prefill->player.stream, tokens[0])) {
        return lw_stream_feed(prefill->player.stream, tokens, 1, NULL, NULL);
    }
    return server_batcher_feed(&prefill->engine->batcher,
                               (lw_feed){prefill->player.stream, tokens, count, NULL}, prefill->work);
}

static lw_status check_interest(const server_prefill *prefill)
{
    return prefill->interest.lasts(prefill->interest.user)
               ? LW_OK
               : LW_FAIL(LW_CANCELLED, "the prefill was cancelled");
}

/* The cache's states have no tapes. Writing one afresh takes about as long as encoding its text did. */
static lw_status restore(server_prefill *prefill)
{
    server_lookup *lookup = &prefill->lookup;
    prefill->player = (lw_player){
        .format = &prefill->engine->chat.format, .ahead = lookup->found, .feed = feed, .user = prefill};
    LW_TRY(lw_stream_create(&prefill->player.stream, prefill->engine->model, &prefill->prompt->options));
    while (prefill->position < lookup->position) {
        LW_TRY(check_interest(prefill));
        LW_TRY(play(prefill, lw_min(lookup->position, prefill->position + TAPE_STRIDE)));
    }
    prefill->kept = prefill->position;
    server_lookup_return(lookup);
    return LW_OK;
}

/* Reads a block at most, or skims a stride, and not past `limit`, on the way to `end`. */
static lw_status read_on(server_prefill *prefill, size_t limit, size_t end, server_count counter)
{
    const lw_stream *stream = prefill->player.stream;
    size_t start = prefill->position;
    uint64_t skimmed = stream->skimmed;
    prefill->work = end - start <= SERVER_SHORT_TOKENS ? SERVER_SHORT_PREFILL : SERVER_LONG_PREFILL;
    bool skims = prefill->player.skimming && stream->recorder.tape &&
                 lw_prompt_count_skimmed(prefill->prompt, start, start + 1) > 0;
    LW_TRY(
        play(prefill, lw_min(limit, start + (skims ? TAPE_STRIDE : lw_wave_room(lw_stream_seen(stream))))));
    size_t read = prefill->position - start - (stream->skimmed - skimmed);
    prefill->engine->counts[counter] += read;
    prefill->unread -= lw_min(prefill->unread, read);
    return LW_OK;
}

size_t server_prefill_count_unread(const server_prefill *prefill, size_t position)
{
    return prefill->end - position - lw_prompt_count_skimmed(prefill->prompt, position, prefill->end);
}

lw_status server_prefill_run(server_prefill *prefill)
{
    LW_TRY(restore(prefill));
    prefill->unread = server_prefill_count_unread(prefill, prefill->position);
    while (prefill->position < prefill->end) {
        show(prefill, SERVER_READING, 0);
        if (check_interest(prefill) != LW_OK) {
            server_prefill_keep(prefill);
            return LW_CANCELLED;
        }
        const server_key *promise = next_promise(prefill);
        LW_TRY(
            read_on(prefill, promise ? promise->position : prefill->end, prefill->end, SERVER_READ_TOKENS));
        keep_promise(prefill);
    }
    show(prefill, SERVER_GENERATING, 0);
    return play(prefill, prefill->end);
}

lw_status server_prefill_replay(server_prefill *prefill)
{
    size_t end = prefill->prompt->count;
    while (prefill->position < end) {
        LW_TRY(check_interest(prefill));
        LW_TRY(read_on(prefill, end, end, SERVER_REPLAYED_TOKENS));
    }
    return LW_OK;
}

lw_status server_prefill_extend(void *prefill, lw_token token)
{
    server_prefill *self = prefill;
    self->work = SERVER_DECODE;
    LW_TRY(lw_prompt_add_tokens(self->prompt, &token, 1));
    LW_TRY(play(self, self->prompt->count));
    self->engine->counts[SERVER_GENERATED_TOKENS]++;
    show(self, SERVER_GENERATING, 0);
    return LW_OK;
}
