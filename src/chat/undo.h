/* A player that can go back. A folded state cannot be rewound, so every event goes into a journal, and is
 * played again from the nearest snapshot. That gives the same bits, on the tape too.
 *
 * Random numbers are not replayed: seed the stream before each reply. */
#ifndef LW_CHAT_UNDO_H
#define LW_CHAT_UNDO_H

#include <longwave/observer.h>

#include "chat/journal.h"
#include "chat/player.h"

enum {
    LW_MOST_SNAPSHOTS = 64,
    LW_DETOUR_BYTES = 1 << 15
};

/* The records since the model was shown passages, to be played again without those. After some 8,000 tokens
 * there is no room for more, and no need: the state has then forgotten the passages. */
typedef struct lw_detour {
    bool is_open;
    bool is_full;
    size_t length;
    size_t lasting; /* the length when a snapshot was last asked for */
    size_t last;    /* where the last record starts */
    uint32_t words[LW_DETOUR_BYTES / sizeof(uint32_t)];
} lw_detour;

typedef struct lw_undo_snapshot {
    lw_snapshot *copy;
    lw_journal_place place;
    uint64_t tokens; /* that the model had read */
} lw_undo_snapshot;

/* With only its player's stream set, it passes events on and cannot go back. */
typedef struct lw_undo {
    lw_player player;
    lw_journal journal;
    lw_journal_place at; /* the stream's place: the journal's end, except between a cut and its catching up */

    lw_undo_snapshot snapshots[LW_MOST_SNAPSHOTS]; /* oldest first */
    size_t count;
    size_t used;
    lw_detour detour; /* it starts at the latest of those */
    bool keeps_first; /* it is the only way back to where a resumed stream began */
} lw_undo;

/* Frees the stream too. */
void lw_undo_close(lw_undo *undo);

/* Empties the stream and forgets its past. */
void lw_undo_reset(lw_undo *undo);

/* Takes the memory for one more snapshot. */
lw_status lw_undo_grow(lw_undo *undo);

/* Whether it has memory for a snapshot that it could go back to. */
bool lw_undo_has_room(const lw_undo *undo);

/* As lw_player_play(), but not for LW_EVENT_WHOLE, whose notes are to be played instead. If the event shows
 * the model something, and there is room for a snapshot, that opens a detour. */
lw_status lw_undo_play(lw_undo *undo, const lw_event *event, lw_progress_fn on_progress, void *user);

/* For a token that a generator is about to feed. */
void lw_undo_add_generated(lw_undo *undo, lw_token token);

/* Keeps the caller's own bytes, for lw_journal_read(). */
void lw_undo_add_memo(lw_undo *undo, const void *data, size_t length);

/* Takes a snapshot if there is memory for one, if need be in place of the one that will be missed least. In
 * a detour, it only notes the place. */
lw_status lw_undo_take_snapshot(lw_undo *undo);

/* Takes the stream back to the latest of those, as one more record: a cut before it brings back what
 * followed. It needs a snapshot to spare, but no journal. An open detour is read again up to there, without
 * its passages. That cannot be cancelled. */
lw_status lw_undo_return(lw_undo *undo);

/* The same for all of an open detour. It does nothing if there is none. */
lw_status lw_undo_drop_passages(lw_undo *undo);

/* Forgets all from this place on. Nothing changes if the journal does not reach it. Otherwise the stream may
 * be left further back, and must catch up before any other use. */
lw_status lw_undo_cut(lw_undo *undo, lw_journal_place place);

/* After LW_CANCELLED, another call goes on from where this one stopped. */
lw_status lw_undo_catch_up(lw_undo *undo, const lw_observer *observer);

#endif
