#include "timeline.h"

#include <assert.h>
#include <stdio.h>

#include "base/numbers.h"
#include "console.h"
#include "load.h"
#include "signals.h"
#include "tape/tape.h"

enum {
    TOKENS,     /* at most CLI_BLOCK */
    OWN_TOKENS, /* the same, of the model's own words */
    MARK,
    RECALL,
    CHECKPOINT,
    RETURN,
    MEMO
};

typedef struct mark {
    uint64_t first_line;
    char source[LW_TAPE_NAME_BYTES + 1]; /* with a byte to spare: the tape knows where to cut a long name */
} mark;

void cli_timeline_close(cli_timeline *timeline)
{
    cli_snapshots_free(&timeline->snapshots);
    cli_journal_close(&timeline->journal);
    lw_stream_free(timeline->stream);
    timeline->stream = NULL;
}

void cli_timeline_reset(cli_timeline *timeline)
{
    lw_stream_reset(timeline->stream);
    cli_journal_cut(&timeline->journal, 0);
    timeline->snapshots.used = 0;
    timeline->snapshots.keeps_first = false;
    timeline->at = 0;
}

static void add(cli_timeline *timeline, uint32_t kind, const void *data, size_t length)
{
    assert(timeline->at == timeline->journal.end);
    cli_journal_append(&timeline->journal, kind, data, length);
    timeline->at = timeline->journal.end;
}

static lw_status feed_stream(lw_stream *stream, uint32_t kind, const lw_token *tokens, size_t count,
                             lw_progress_fn on_progress, void *user)
{
    lw_stream_teach(stream, kind == TOKENS);
    lw_status status = lw_stream_feed(stream, tokens, count, on_progress, user);
    lw_stream_teach(stream, true);
    return status;
}

static lw_status feed(cli_timeline *timeline, uint32_t kind, const lw_token *tokens, size_t count,
                      lw_progress_fn on_progress, void *user)
{
    uint64_t before = cli_stream_info(timeline->stream).tokens;
    lw_status status = feed_stream(timeline->stream, kind, tokens, count, on_progress, user);
    size_t fed = cli_stream_info(timeline->stream).tokens - before;
    for (size_t at = 0; at < fed; at += CLI_BLOCK) {
        add(timeline, kind, tokens + at, lw_min(fed - at, CLI_BLOCK) * sizeof *tokens);
    }
    return status;
}

lw_status cli_timeline_feed(cli_timeline *timeline, const lw_token *tokens, size_t count,
                            lw_progress_fn on_progress, void *user)
{
    lw_stream_info info = cli_stream_info(timeline->stream);
    size_t own = lw_min(count, timeline->own_words_end - lw_min(timeline->own_words_end, info.tokens));
    if (own == 0 || info.guide_bytes == 0) {
        return feed(timeline, TOKENS, tokens, count, on_progress, user);
    }
    LW_TRY(feed(timeline, OWN_TOKENS, tokens, own, NULL, NULL));
    return feed(timeline, TOKENS, tokens + own, count - own, on_progress, user);
}

lw_status cli_timeline_mark(cli_timeline *timeline, const char *source, uint64_t first_line)
{
    mark made = {.first_line = first_line};
    (void)snprintf(made.source, sizeof made.source, "%s", source);
    add(timeline, MARK, &made, offsetof(mark, source) + strlen(made.source) + 1);
    return lw_stream_mark(timeline->stream, source, first_line);
}

lw_status cli_timeline_recall(cli_timeline *timeline, const char *question, size_t length,
                              lw_progress_fn on_progress)
{
    LW_TRY(lw_stream_recall(timeline->stream, question, length, on_progress, NULL));
    add(timeline, RECALL, question, length);
    return LW_OK;
}

void cli_timeline_add_generated(cli_timeline *timeline, lw_token token)
{
    add(timeline, OWN_TOKENS, &token, sizeof token);
}

void cli_timeline_add_memo(cli_timeline *timeline, const void *data, size_t length)
{
    add(timeline, MEMO, data, length);
}

lw_status cli_timeline_checkpoint(cli_timeline *timeline)
{
    LW_TRY(cli_snapshots_take(&timeline->snapshots, timeline->stream, timeline->at));
    add(timeline, CHECKPOINT, NULL, 0);
    return LW_OK;
}

/* The latest checkpoint always has a snapshot, since a replay takes them too. */
lw_status cli_timeline_return(cli_timeline *timeline)
{
    cli_place place = timeline->at;
    LW_TRY(cli_snapshots_restore(&place, &timeline->snapshots, timeline->stream));
    add(timeline, RETURN, NULL, 0);
    return LW_OK;
}

lw_status cli_timeline_cut(cli_timeline *timeline, cli_place place)
{
    LW_TRY(cli_journal_reaches(&timeline->journal, place));
    cli_journal_cut(&timeline->journal, place);
    if (timeline->at <= place) {
        return LW_OK;
    }
    timeline->at = place;
    return cli_snapshots_restore(&timeline->at, &timeline->snapshots, timeline->stream);
}

/* A reply has a record for each token, but is read again as fast as a prompt. */
static lw_status replay_tokens(cli_timeline *timeline, uint32_t kind)
{
    const cli_journal *journal = &timeline->journal;
    lw_token tokens[2 * CLI_BLOCK];
    size_t count = 0;
    cli_place place = timeline->at;
    while (count < CLI_BLOCK && place < journal->end) {
        cli_record record;
        cli_place next = place;
        LW_TRY(cli_journal_read(&record, NULL, 0, &next, journal));
        if (record.kind != kind) {
            break;
        }
        LW_TRY(cli_journal_read(&record, tokens + count, CLI_BLOCK * sizeof *tokens, &place, journal));
        count += record.length / sizeof *tokens;
    }
    LW_TRY(feed_stream(timeline->stream, kind, tokens, count, NULL, NULL));
    timeline->at = place;
    return LW_OK;
}

/* Moves `*place`, which follows a checkpoint, past the return to it, if there is one. */
static lw_status skip_detour(cli_place *place, const cli_journal *journal)
{
    cli_record record = {.kind = MEMO};
    for (cli_place next = *place; next < journal->end && record.kind != CHECKPOINT;) {
        LW_TRY(cli_journal_read(&record, NULL, 0, &next, journal));
        if (record.kind == RETURN) {
            *place = next;
            break;
        }
    }
    return LW_OK;
}

static lw_status replay_next(cli_timeline *timeline)
{
    const cli_journal *journal = &timeline->journal;
    cli_record record;
    cli_place next = timeline->at;
    LW_TRY(cli_journal_read(&record, NULL, 0, &next, journal));
    if (record.kind == TOKENS || record.kind == OWN_TOKENS) {
        return replay_tokens(timeline, record.kind);
    }

    mark data; /* a question is shorter */
    cli_place place = timeline->at;
    if (record.kind == MARK) {
        LW_TRY(cli_journal_read(&record, &data, sizeof data, &place, journal));
        LW_TRY(lw_stream_mark(timeline->stream, data.source, data.first_line));
    } else if (record.kind == RECALL) {
        LW_TRY(cli_journal_read(&record, data.source, sizeof data.source, &place, journal));
        LW_TRY(lw_stream_recall(timeline->stream, data.source, record.length, NULL, NULL));
    } else if (record.kind == CHECKPOINT) {
        LW_TRY(cli_snapshots_take(&timeline->snapshots, timeline->stream, place));
        LW_TRY(skip_detour(&next, journal));
    }
    timeline->at = next;
    return LW_OK;
}

lw_status cli_timeline_catch_up(cli_timeline *timeline)
{
    cli_place start = timeline->at;
    cli_place end = timeline->journal.end;
    lw_status status = LW_OK;
    while (status == LW_OK && timeline->at < end) {
        cli_progress("reading earlier turns again", timeline->at - start, end - start, "");
        status = cli_interrupted() ? LW_CANCELLED : replay_next(timeline);
    }
    cli_progress_end();
    return status;
}
