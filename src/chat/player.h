/* Events, and the only code that applies them to a stream. The state at a position depends on nothing but the
 * events up to there, so the same events serve to read, to read again, and to name a state. */
#ifndef LW_CHAT_PLAYER_H
#define LW_CHAT_PLAYER_H

#include <longwave/state.h>

/* The numbers are part of the names in the server's folder; see docs/formats.md. */
typedef enum lw_event_kind {
    LW_EVENT_TOKENS = 0,
    LW_EVENT_MARK = 1,   /* the text names the source that starts here */
    LW_EVENT_RECALL = 2, /* the text is a question */
    LW_EVENT_REPLY = 3,  /* the model's own words start, which teach no guide */
    LW_EVENT_PROMPT = 4, /* and others' start again */
    LW_EVENT_KINDS
} lw_event_kind;

typedef struct lw_event {
    lw_event_kind kind;
    const lw_token *tokens;
    const char *text;    /* a mark's ends with a NUL */
    size_t length;       /* in tokens, or bytes of text */
    uint64_t first_line; /* of a mark */
} lw_event;

typedef lw_status (*lw_event_fn)(void *user, const lw_event *event);

/* Set `stream`, and zero what is not needed. */
typedef struct lw_player {
    lw_stream *stream;
    bool replying;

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

/* `on_progress` may be NULL. It counts the tokens that the model reads, recalled ones too. */
lw_status lw_player_play(lw_player *player, const lw_event *event, lw_progress_fn on_progress, void *user);

/* For a token that a generator feeds. */
void lw_player_trace_token(const lw_player *player, lw_token token);

#endif
