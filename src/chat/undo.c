#include "chat/undo.h"

#include <assert.h>
#include <stdio.h>

#include "base/numbers.h"
#include "base/observer.h"
#include "stream/stream.h"
#include "tape/tape.h"

/* The kinds of record. */
enum {
    TOKENS,     /* at most LW_BLOCK */
    OWN_TOKENS, /* the same, of the model's own words */
    MARK,
    RECALL,
    SNAPSHOT,
    RETURN,
    MEMO
};

typedef struct mark {
    uint64_t first_line;
    char source[LW_TAPE_NAME_BYTES + 1]; /* with a byte to spare: the tape knows where to cut a long name */
} mark;

void lw_undo_close(lw_undo *undo)
{
    for (size_t i = 0; i < undo->count; i++) {
        lw_snapshot_free(undo->snapshots[i].copy);
    }
    lw_journal_close(&undo->journal);
    lw_stream_free(undo->player.stream);
    *undo = (lw_undo){0};
}

void lw_undo_reset(lw_undo *undo)
{
    lw_stream_reset(undo->player.stream);
    lw_journal_cut(&undo->journal, 0);
    undo->used = 0;
    undo->keeps_first = false;
    undo->at = 0;
}

lw_status lw_undo_grow(lw_undo *undo)
{
    LW_TRY(lw_snapshot_take(&undo->snapshots[undo->count].copy, undo->player.stream));
    undo->count++;
    return LW_OK;
}

/* The tokens that it spares a replay, times the chance of going back that far. So the snapshots thin out with
 * age, and the one after a book outlasts many short turns. */
static double worth(const lw_undo *undo, size_t index)
{
    const lw_undo_snapshot *item = &undo->snapshots[index];
    double spared = (double)(item->tokens - (index > 0 ? item[-1].tokens : 0));
    double age = (double)(undo->player.stream->tokens - item->tokens + 1);
    return spared / (age * age);
}

static void give_one_up(lw_undo *undo)
{
    size_t least = undo->keeps_first;
    for (size_t i = least + 1; i < undo->used; i++) {
        least = worth(undo, i) < worth(undo, least) ? i : least;
    }
    lw_undo_snapshot freed = undo->snapshots[least];
    undo->used--;
    memmove(&undo->snapshots[least], &undo->snapshots[least + 1], (undo->used - least) * sizeof freed);
    undo->snapshots[undo->used] = freed;
}

static lw_status take(lw_undo *undo)
{
    bool has_room = undo->count > (size_t)undo->keeps_first;
    if (!has_room || (undo->used > 0 && undo->snapshots[undo->used - 1].place == undo->at)) {
        return LW_OK;
    }
    if (undo->used == undo->count) {
        give_one_up(undo);
    }
    lw_undo_snapshot *item = &undo->snapshots[undo->used];
    LW_TRY(lw_snapshot_retake(item->copy, undo->player.stream));
    item->place = undo->at;
    item->tokens = undo->player.stream->tokens;
    undo->used++;
    return LW_OK;
}

/* Restores the newest at or before `*place`, gives its place, and forgets the later ones. */
static lw_status restore(lw_journal_place *place, lw_undo *undo)
{
    while (undo->used > 0 && undo->snapshots[undo->used - 1].place > *place) {
        undo->used--;
    }
    if (undo->used == 0) {
        *place = 0;
        lw_stream_reset(undo->player.stream);
        return LW_OK;
    }
    *place = undo->snapshots[undo->used - 1].place;
    return lw_snapshot_restore(undo->player.stream, undo->snapshots[undo->used - 1].copy);
}

static void add(lw_undo *undo, uint32_t kind, const void *data, size_t length)
{
    assert(undo->at == undo->journal.end);
    lw_journal_append(&undo->journal, kind, data, length);
    undo->at = undo->journal.end;
}

lw_status lw_undo_play(lw_undo *undo, const lw_event *event, lw_progress_fn on_progress, void *user)
{
    uint64_t before = lw_player_position(&undo->player);
    lw_status status = lw_player_play(&undo->player, event, on_progress, user);
    size_t fed = lw_player_position(&undo->player) - before;
    for (size_t at = 0; at < fed; at += LW_BLOCK) {
        add(undo, undo->player.replying ? OWN_TOKENS : TOKENS, event->tokens + at,
            lw_min(fed - at, LW_BLOCK) * sizeof(lw_token));
    }
    if (status == LW_OK && event->kind == LW_EVENT_MARK) {
        mark made = {.first_line = event->first_line};
        (void)snprintf(made.source, sizeof made.source, "%s", event->text);
        add(undo, MARK, &made, offsetof(mark, source) + strlen(made.source) + 1);
    } else if (status == LW_OK && event->kind == LW_EVENT_RECALL) {
        add(undo, RECALL, event->text, event->length);
    }
    return status;
}

void lw_undo_add_generated(lw_undo *undo, lw_token token)
{
    lw_player_trace_token(&undo->player, token);
    add(undo, OWN_TOKENS, &token, sizeof token);
}

void lw_undo_add_memo(lw_undo *undo, const void *data, size_t length)
{
    add(undo, MEMO, data, length);
}

lw_status lw_undo_take_snapshot(lw_undo *undo)
{
    LW_TRY(take(undo));
    add(undo, SNAPSHOT, NULL, 0);
    return LW_OK;
}

/* The latest such record always has its snapshot, since a replay takes them too. */
lw_status lw_undo_return(lw_undo *undo)
{
    lw_journal_place place = undo->at;
    LW_TRY(restore(&place, undo));
    add(undo, RETURN, NULL, 0);
    return LW_OK;
}

lw_status lw_undo_cut(lw_undo *undo, lw_journal_place place)
{
    LW_TRY(lw_journal_reaches(&undo->journal, place));
    lw_journal_cut(&undo->journal, place);
    if (undo->at <= place) {
        return LW_OK;
    }
    undo->at = place;
    return restore(&undo->at, undo);
}

/* A reply has a record for each token, but is read again as fast as a prompt. */
static lw_status replay_tokens(lw_undo *undo, uint32_t kind)
{
    const lw_journal *journal = &undo->journal;
    lw_token tokens[2 * LW_BLOCK];
    lw_event event = {LW_EVENT_TOKENS, .tokens = tokens};
    lw_journal_place place = undo->at;
    while (event.length < LW_BLOCK && place < journal->end) {
        lw_journal_record record;
        lw_journal_place next = place;
        LW_TRY(lw_journal_read(&record, NULL, 0, &next, journal));
        if (record.kind != kind) {
            break;
        }
        LW_TRY(lw_journal_read(&record, tokens + event.length, LW_BLOCK * sizeof *tokens, &place, journal));
        event.length += record.length / sizeof *tokens;
    }
    undo->player.replying = kind == OWN_TOKENS;
    LW_TRY(lw_player_play(&undo->player, &event, NULL, NULL));
    undo->at = place;
    return LW_OK;
}

/* Moves `*place`, which follows a snapshot, past the return to it, if there is one. */
static lw_status skip_detour(lw_journal_place *place, const lw_journal *journal)
{
    lw_journal_record record = {.kind = MEMO};
    for (lw_journal_place next = *place; next < journal->end && record.kind != SNAPSHOT;) {
        LW_TRY(lw_journal_read(&record, NULL, 0, &next, journal));
        if (record.kind == RETURN) {
            *place = next;
            break;
        }
    }
    return LW_OK;
}

static lw_status replay_next(lw_undo *undo)
{
    const lw_journal *journal = &undo->journal;
    lw_journal_record record;
    lw_journal_place next = undo->at;
    LW_TRY(lw_journal_read(&record, NULL, 0, &next, journal));
    if (record.kind == TOKENS || record.kind == OWN_TOKENS) {
        return replay_tokens(undo, record.kind);
    }

    mark data; /* a question is shorter */
    lw_journal_place place = undo->at;
    if (record.kind == MARK) {
        LW_TRY(lw_journal_read(&record, &data, sizeof data, &place, journal));
        lw_event event = {LW_EVENT_MARK, NULL, data.source, strlen(data.source), data.first_line};
        LW_TRY(lw_player_play(&undo->player, &event, NULL, NULL));
    } else if (record.kind == RECALL) {
        LW_TRY(lw_journal_read(&record, data.source, sizeof data.source, &place, journal));
        lw_event event = {LW_EVENT_RECALL, .text = data.source, .length = record.length};
        LW_TRY(lw_player_play(&undo->player, &event, NULL, NULL));
    } else if (record.kind == SNAPSHOT) {
        LW_TRY(take(undo));
        LW_TRY(skip_detour(&next, journal));
    }
    undo->at = next;
    return LW_OK;
}

lw_status lw_undo_catch_up(lw_undo *undo, const lw_observer *observer)
{
    lw_journal_place start = undo->at;
    lw_journal_place end = undo->journal.end;
    lw_status status = LW_OK;
    while (status == LW_OK && undo->at < end) {
        bool goes_on =
            lw_show_progress(observer, "reading earlier turns again", undo->at - start, end - start, "");
        status = goes_on ? replay_next(undo) : LW_CANCELLED;
    }
    if (start < end) {
        lw_end_progress(observer);
    }
    return status;
}
