#include "chat/undo.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/observer.h"
#include "stream/stream.h"
#include "tape/tape.h"

/* The kinds of record. */
enum {
    TOKENS,         /* at most LW_BLOCK */
    OWN_TOKENS,     /* the same, of the model's own words */
    SKIMMED_TOKENS, /* at most MOST_SKIMMED */
    MARK,
    RECALL,
    NOTES,
    SNAPSHOT,
    LASTING, /* in its place, in a detour */
    RETURN,
    MEMO
};

enum {
    MOST_SKIMMED = 4 * LW_BLOCK
};

/* The data of a mark or a question. The text ends with a NUL, and has a byte to spare: the tape knows where
 * to cut a long name. */
typedef struct worded {
    uint32_t number[2]; /* the first line, or the way of asking */
    char text[LW_TAPE_NAME_BYTES + 1];
} worded;

static_assert((size_t)LW_TAPE_QUESTION_BYTES <= LW_TAPE_NAME_BYTES, "a question fits");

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
    undo->detour.is_open = false;
    undo->keeps_first = false;
    undo->at = 0;
}

lw_status lw_undo_grow(lw_undo *undo)
{
    LW_TRY(lw_snapshot_take(&undo->snapshots[undo->count].copy, undo->player.stream));
    undo->count++;
    return LW_OK;
}

static uint64_t count_read(const lw_undo *undo)
{
    return undo->player.stream->tokens - undo->player.stream->skimmed;
}

/* The tokens that it spares a replay, times the chance of going back that far. So the snapshots thin out with
 * age, and the one after a book outlasts many short turns. */
static double worth(const lw_undo *undo, size_t index)
{
    const lw_undo_snapshot *item = &undo->snapshots[index];
    double spared = (double)(item->tokens - (index > 0 ? item[-1].tokens : 0));
    double age = (double)(count_read(undo) - item->tokens + 1);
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

bool lw_undo_has_room(const lw_undo *undo)
{
    return undo->count > (size_t)undo->keeps_first;
}

static lw_status take(lw_undo *undo)
{
    if (!lw_undo_has_room(undo) || (undo->used > 0 && undo->snapshots[undo->used - 1].place == undo->at)) {
        return LW_OK;
    }
    if (undo->used == undo->count) {
        give_one_up(undo);
    }
    lw_undo_snapshot *item = &undo->snapshots[undo->used];
    LW_TRY(lw_snapshot_retake(item->copy, undo->player.stream));
    item->place = undo->at;
    item->tokens = count_read(undo);
    undo->used++;
    return LW_OK;
}

/* Restores the newest at or before `*place`, gives its place, and forgets the later ones. */
static lw_status restore(lw_journal_place *place, lw_undo *undo)
{
    undo->detour.is_open = false;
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

static bool has_tokens(uint32_t kind)
{
    return kind == TOKENS || kind == OWN_TOKENS || kind == SKIMMED_TOKENS;
}

/* A record there is its kind, its length in words, and its data. Tokens of one kind share one. */
static void add_to_detour(lw_detour *detour, uint32_t kind, const void *data, size_t length)
{
    size_t words = lw_ceil_div(length, sizeof(uint32_t));
    detour->is_full = detour->is_full || detour->length + 2 + words > LW_COUNT(detour->words);
    if (detour->is_full) {
        return;
    }
    if (kind == MARK || detour->length == detour->lasting || detour->words[detour->last] != kind) {
        detour->last = detour->length;
        detour->words[detour->length++] = kind;
        detour->words[detour->length++] = 0;
    }
    memcpy(detour->words + detour->length, data, length);
    detour->words[detour->last + 1] += (uint32_t)words;
    detour->length += words;
}

/* For each record, as it is made and as it is played again. */
static void follow(lw_detour *detour, uint32_t kind, const void *data, size_t length)
{
    if (kind == LASTING) {
        detour->lasting = detour->length;
    } else if (detour->is_open && (has_tokens(kind) || kind == MARK)) {
        add_to_detour(detour, kind, data, length);
    }
}

static void add(lw_undo *undo, uint32_t kind, const void *data, size_t length)
{
    assert(undo->at == undo->journal.end);
    lw_journal_append(&undo->journal, kind, data, length);
    undo->at = undo->journal.end;
    follow(&undo->detour, kind, data, length);
}

static void add_worded(lw_undo *undo, uint32_t kind, uint64_t number, const lw_event *event)
{
    worded made = {{0}, ""};
    size_t length = lw_min(event->length, sizeof made.text - 1);
    memcpy(made.number, &number, sizeof number);
    memcpy(made.text, length > 0 ? event->text : "", length);
    add(undo, kind, &made, offsetof(worded, text) + length + 1);
}

/* The event of a record, which it borrows from. It also sets the player's switches for it. */
static lw_event recall_event(lw_player *player, uint32_t kind, const void *data, size_t length)
{
    if (has_tokens(kind)) {
        player->replying = kind == OWN_TOKENS;
        player->skimming = kind == SKIMMED_TOKENS;
        return (lw_event){LW_EVENT_TOKENS, data, .length = length / sizeof(lw_token)};
    }
    if (kind == NOTES) {
        return (lw_event){LW_EVENT_NOTES, .text = data, .length = length};
    }
    uint64_t number = 0;
    memcpy(&number, data, sizeof number);
    const char *text = (const char *)data + offsetof(worded, text);
    return kind == MARK ? (lw_event){LW_EVENT_MARK, NULL, text, strlen(text), .first_line = number}
                        : (lw_event){LW_EVENT_RECALL, NULL, text, length - offsetof(worded, text) - 1,
                                     .asking = (lw_asking)number};
}

static lw_status play(lw_undo *undo, const lw_event *event, lw_progress_fn on_progress, void *user)
{
    uint64_t shown = undo->player.stream->shown;
    lw_status status = lw_player_play(&undo->player, event, on_progress, user);
    if (undo->player.stream->shown > shown && lw_event_shows(event) && lw_undo_has_room(undo)) {
        undo->detour.is_open = true;
        undo->detour.is_full = false;
        undo->detour.length = undo->detour.lasting = 0;
    }
    return status;
}

lw_status lw_undo_play(lw_undo *undo, const lw_event *event, lw_progress_fn on_progress, void *user)
{
    assert(event->kind != LW_EVENT_WHOLE && !(undo->detour.is_open && lw_event_shows(event)));
    const lw_player *player = &undo->player;
    LW_TRY(lw_event_shows(event) ? lw_undo_take_snapshot(undo) : LW_OK);
    uint64_t before = lw_player_position(player);
    lw_status status = play(undo, event, on_progress, user);
    size_t fed = lw_player_position(player) - before;
    uint32_t kind = player->skimming ? SKIMMED_TOKENS : TOKENS + player->replying;
    size_t most = player->skimming ? MOST_SKIMMED : LW_BLOCK;
    for (size_t at = 0; at < fed; at += most) {
        add(undo, kind, event->tokens + at, lw_min(fed - at, most) * sizeof(lw_token));
    }
    if (status == LW_OK && event->kind == LW_EVENT_MARK) {
        add_worded(undo, MARK, event->first_line, event);
    } else if (status == LW_OK && event->kind == LW_EVENT_RECALL) {
        add_worded(undo, RECALL, event->asking, event);
    } else if (status == LW_OK && event->kind == LW_EVENT_NOTES) {
        add(undo, NOTES, event->text, event->length);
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
    LW_TRY(undo->detour.is_open ? LW_OK : take(undo));
    add(undo, undo->detour.is_open ? LASTING : SNAPSHOT, NULL, 0);
    return LW_OK;
}

/* The latest such record always has its snapshot, since a replay takes them too. The passages stay listed, as
 * the sources of the last reply. */
static lw_status go_back(lw_undo *undo)
{
    lw_stream *stream = undo->player.stream;
    lw_passages *listed = stream->passages;
    stream->passages = NULL;
    lw_journal_place place = undo->at;
    uint64_t random = stream->sampler.random;
    lw_status status = restore(&place, undo);
    stream->sampler.random = random;
    stream->passages = listed;
    LW_TRY(status);
    add(undo, RETURN, NULL, 0);
    return LW_OK;
}

/* Goes back, and plays the first so many words of the detour. */
static lw_status retrace(lw_undo *undo, size_t length)
{
    LW_TRY(go_back(undo));
    lw_player switches = undo->player;
    lw_status status = LW_OK;
    for (const uint32_t *at = undo->detour.words; at < undo->detour.words + length && status == LW_OK;
         at += 2 + at[1]) {
        lw_event event = recall_event(&undo->player, at[0], at + 2, at[1] * sizeof *at);
        status = lw_undo_play(undo, &event, NULL, NULL);
    }
    undo->player = switches;
    return status;
}

lw_status lw_undo_return(lw_undo *undo)
{
    return retrace(undo, undo->detour.is_open ? undo->detour.lasting : 0);
}

lw_status lw_undo_drop_passages(lw_undo *undo)
{
    undo->detour.is_open = undo->detour.is_open && !undo->detour.is_full;
    return undo->detour.is_open ? retrace(undo, undo->detour.length) : LW_OK;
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
    lw_token tokens[LW_BLOCK + MOST_SKIMMED];
    size_t length = 0;
    lw_journal_place place = undo->at;
    while (length < LW_BLOCK * sizeof *tokens && place < journal->end) {
        lw_journal_record record;
        lw_journal_place next = place;
        LW_TRY(lw_journal_read(&record, NULL, 0, &next, journal));
        if (record.kind != kind) {
            break;
        }
        LW_TRY(lw_journal_read(&record, (char *)tokens + length, sizeof tokens - length, &place, journal));
        length += record.length;
    }
    lw_event event = recall_event(&undo->player, kind, tokens, length);
    lw_status status = play(undo, &event, NULL, NULL);
    undo->player.skimming = false;
    LW_TRY(status);
    follow(&undo->detour, kind, tokens, length);
    undo->at = place;
    return LW_OK;
}

/* Of the record at `place`. One that `is_undone` is only listed. */
static lw_status replay_text(lw_undo *undo, lw_journal_record record, lw_journal_place place, bool is_undone)
{
    char *data = lw_alloc(record.length + 1, 1);
    lw_status status =
        data ? lw_journal_read(&record, data, record.length, &place, &undo->journal) : LW_ERROR_MEMORY;
    if (status == LW_OK) {
        lw_event event = recall_event(&undo->player, record.kind, data, record.length);
        status = is_undone ? lw_player_list(&undo->player, &event) : play(undo, &event, NULL, NULL);
        follow(&undo->detour, record.kind, data, record.length);
    }
    free(data);
    return status;
}

/* Moves `*place`, which follows a snapshot, past the return to it, if there is one. The passages of a
 * question there stay listed, as in go_back(). */
static lw_status skip_to_return(lw_journal_place *place, lw_undo *undo)
{
    lw_journal_record first = {.kind = MEMO};
    lw_journal_record record = first;
    lw_journal_place next = *place;
    while (next < undo->journal.end && record.kind != SNAPSHOT && record.kind != RETURN) {
        bool is_first = next == *place;
        LW_TRY(lw_journal_read(&record, NULL, 0, &next, &undo->journal));
        first = is_first ? record : first;
    }
    if (record.kind == RETURN) {
        LW_TRY(first.kind == RECALL || first.kind == NOTES ? replay_text(undo, first, *place, true) : LW_OK);
        *place = next;
    }
    return LW_OK;
}

static lw_status replay_next(lw_undo *undo)
{
    const lw_journal *journal = &undo->journal;
    lw_journal_record record;
    lw_journal_place next = undo->at;
    LW_TRY(lw_journal_read(&record, NULL, 0, &next, journal));
    if (has_tokens(record.kind)) {
        return replay_tokens(undo, record.kind);
    }
    if (record.kind == MARK || record.kind == RECALL || record.kind == NOTES) {
        LW_TRY(replay_text(undo, record, undo->at, false));
    } else if (record.kind == LASTING) {
        follow(&undo->detour, LASTING, NULL, 0);
    } else if (record.kind == SNAPSHOT) {
        undo->detour.is_open = false;
        LW_TRY(take(undo));
        LW_TRY(skip_to_return(&next, undo));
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
