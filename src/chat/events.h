/* What happens to a stream. The state at a position depends on nothing but the events up to there, so the
 * same events serve to read, to read again, and to name a state. */
#ifndef LW_CHAT_EVENTS_H
#define LW_CHAT_EVENTS_H

#include "stream/recall/recall.h"
#include "tokenizer/tokens.h"

/* The numbers are part of the names in the server's folder; see docs/formats.md. */
typedef enum lw_event_kind {
    LW_EVENT_TOKENS = 0,
    LW_EVENT_MARK = 1,   /* the text names the source that starts here */
    LW_EVENT_REPLY = 3,  /* the model's own words start, which teach no guide */
    LW_EVENT_PROMPT = 4, /* and others' start again */
    LW_EVENT_SKIM = 5,   /* tokens from here on go only to the tape */
    LW_EVENT_READ = 6,   /* and from here on to the model again */
    LW_EVENT_RECALL = 7, /* the text is a question, which is looked up */
    LW_EVENT_WHOLE = 8,  /* the text is a question, with which the model passes over all of the tape */
    LW_EVENT_NOTES = 9,  /* the text is what came of that, framed */

    /* Only from a composer to its skimmer: around a text that may be skimmed. */
    LW_EVENT_TEXT_START,
    LW_EVENT_TEXT_END
} lw_event_kind;

typedef struct lw_event {
    lw_event_kind kind;
    const lw_token *tokens;
    const char *text;    /* a mark's ends with a NUL */
    size_t length;       /* in tokens, or bytes of text */
    uint64_t first_line; /* of a mark */
    lw_asking asking;    /* of a question */
} lw_event;

typedef lw_status (*lw_event_fn)(void *user, const lw_event *event);

/* Whether the model may read something for it that is not part of the conversation. */
static inline bool lw_event_shows(const lw_event *event)
{
    return event->kind == LW_EVENT_RECALL || event->kind == LW_EVENT_WHOLE || event->kind == LW_EVENT_NOTES;
}

/* An event other than tokens, which comes just before the token at a position. It owns its text. */
typedef struct lw_placed_event {
    uint64_t position;
    lw_event event;
} lw_placed_event;

typedef struct lw_event_list {
    lw_placed_event *items; /* in order */
    size_t count;
    size_t capacity;
} lw_event_list;

/* Gives the event a copy of its text, which ends with a NUL and must be freed. */
lw_status lw_event_own_text(lw_event *event);

/* Copies the text. Events at one position keep their order. */
lw_status lw_event_list_add(lw_event_list *list, uint64_t position, const lw_event *event);
void lw_event_list_free(lw_event_list *list);

/* Tokens that are held back, with the events among them. Set the first three members, and zero the rest. */
typedef struct lw_backlog {
    lw_event_fn on_event;
    void *user;
    uint64_t position; /* of the first token */
    lw_token_list tokens;
    lw_event_list events;
} lw_backlog;

static inline uint64_t lw_backlog_end(const lw_backlog *backlog)
{
    return backlog->position + backlog->tokens.count;
}

/* Gives out the first so many tokens, a few blocks at a time, and the events before each. */
lw_status lw_backlog_give(lw_backlog *backlog, size_t count);

/* And all that is left. */
lw_status lw_backlog_drain(lw_backlog *backlog);

void lw_backlog_free(lw_backlog *backlog);

#endif
