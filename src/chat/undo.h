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
    LW_MOST_SNAPSHOTS = 64
};

typedef struct lw_undo_snapshot {
    lw_snapshot *copy;
    lw_journal_place place;
    uint64_t tokens;
} lw_undo_snapshot;

/* With only its player's stream set, it passes events on and cannot go back. */
typedef struct lw_undo {
    lw_player player;
    lw_journal journal;
    lw_journal_place at; /* the stream's place: the journal's end, except between a cut and its catching up */

    lw_undo_snapshot snapshots[LW_MOST_SNAPSHOTS]; /* oldest first */
    size_t count;
    size_t used;
    bool keeps_first; /* it is the only way back to where a resumed stream began */
} lw_undo;

/* Frees the stream too. */
void lw_undo_close(lw_undo *undo);

/* Empties the stream and forgets its past. */
void lw_undo_reset(lw_undo *undo);

/* Takes the memory for one more snapshot. */
lw_status lw_undo_grow(lw_undo *undo);

/* As lw_player_play(). */
lw_status lw_undo_play(lw_undo *undo, const lw_event *event, lw_progress_fn on_progress, void *user);

/* For a token that a generator is about to feed. */
void lw_undo_add_generated(lw_undo *undo, lw_token token);

/* Keeps the caller's own bytes, for lw_journal_read(). */
void lw_undo_add_memo(lw_undo *undo, const void *data, size_t length);

/* Takes a snapshot if there is memory for one, if need be in place of the one that will be missed least. */
lw_status lw_undo_take_snapshot(lw_undo *undo);

/* Takes the stream back to the latest of those, as one more record: a cut before it brings the detour back.
 * It needs a snapshot to spare, but no journal. */
lw_status lw_undo_return(lw_undo *undo);

/* Forgets all from this place on. Nothing changes if the journal does not reach it. Otherwise the stream may
 * be left further back, and must catch up before any other use. */
lw_status lw_undo_cut(lw_undo *undo, lw_journal_place place);

/* After LW_CANCELLED, another call goes on from where this one stopped. */
lw_status lw_undo_catch_up(lw_undo *undo, const lw_observer *observer);

#endif
