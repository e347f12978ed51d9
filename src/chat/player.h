/* The only code that applies events to a stream. */
#ifndef LW_CHAT_PLAYER_H
#define LW_CHAT_PLAYER_H

#include <longwave/state.h>

#include "chat/events.h"
#include "chat/layout.h"

/* Set `stream`, and zero what is not needed. */
typedef struct lw_player {
    lw_stream *stream;
    const lw_chat_format *format; /* for LW_EVENT_WHOLE */
    bool replying;
    bool skimming;

    /* A state that the events will lead to. Up to there they only go to the tape, and the stream then adopts
     * it, which sets this to NULL. */
    const lw_snapshot *ahead;
    uint64_t recorded; /* the position meanwhile, if that is past the stream's */

    /* Takes the place of lw_stream_feed(), to batch the tokens with others. */
    lw_status (*feed)(void *user, const lw_token *tokens, size_t count);
    void *user;
} lw_player;

/* Of the next token. */
uint64_t lw_player_position(const lw_player *player);

/* `on_progress` may be NULL. It counts the tokens that the model reads, recalled ones too; and in a
 * pass over the whole tape, those of that first. */
lw_status lw_player_play(lw_player *player, const lw_event *event, lw_progress_fn on_progress, void *user);

/* The slow half of playing LW_EVENT_WHOLE: it gives the LW_EVENT_NOTES that is the rest, and leaves the
 * stream as it is. Free that event's text. */
lw_status lw_player_take_notes(lw_event *out, const lw_player *player, const lw_event *whole,
                               lw_progress_fn on_progress, void *user);

/* For a question or notes that are to be taken back: the stream reports what it would, but reads nothing. */
lw_status lw_player_list(const lw_player *player, const lw_event *event);

/* For a token that a generator feeds. */
void lw_player_trace_token(const lw_player *player, lw_token token);

#endif
