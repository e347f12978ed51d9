/* Spans in, events out, in fixed memory. Only this decides on which token a source starts, where a question
 * is looked up, whose words teach the guide, and that there is one BOS.
 *
 * An encoder normalises its input and holds some back, so an offset in the text says nothing about tokens. A
 * second encoder is therefore flushed wherever an event is to fall. Its tokens differ near the cuts, but
 * spell as many bytes, and the event waits until the first encoder has spelt those. */
#ifndef LW_CHAT_COMPOSER_H
#define LW_CHAT_COMPOSER_H

#include "chat/player.h"
#include "chat/question.h"
#include "stream/budget.h"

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

/* Copies the text, and ends the copy with a NUL. Events at one position keep their order. */
lw_status lw_event_list_add(lw_event_list *list, uint64_t position, const lw_event *event);
void lw_event_list_free(lw_event_list *list);

/* The name of a source that is no file: "turn 3 (user)". A file's name is kept from looking like one. */
enum {
    LW_TURN_SOURCE_BYTES = 48
};
const char *lw_turn_source(char out[LW_TURN_SOURCE_BYTES], uint64_t turn, const char *role);
bool lw_is_turn_source(const char *source);

typedef struct lw_composer {
    const lw_tokenizer *tokenizer;
    lw_budget budget; /* of the stream; what is pinned must be set before the first question */
    lw_event_fn on_event;
    void *user;
    bool marks;    /* whether sources are of use */
    bool replying; /* as of the latest text */

    lw_encoder *whole;
    lw_encoder *cut;
    bool has_text;
    uint64_t whole_bytes; /* that each has spelt since the last flush of both */
    uint64_t cut_bytes;
    uint64_t cut_tokens;
    lw_token added_bos; /* that the text must not repeat as its first token, or -1 */

    struct lw_anchor *anchors; /* that wait for their tokens, oldest first */
    size_t anchor_count;
    size_t anchor_capacity;
    uint64_t source_start; /* of the latest source */

    /* What is not yet given out. The last block stays, since a look-up may yet fall before it. */
    uint64_t position; /* of the first token */
    lw_token tokens[5 * LW_BLOCK];
    size_t count;
    lw_event_list events;
} lw_composer;

/* For a stream with this budget that has read `position` tokens. The composer must not move afterwards. Close
 * it whether or not this succeeds; that drops whatever has not been given out. */
lw_status lw_composer_open(lw_composer *out, const lw_tokenizer *tokenizer, const lw_budget *budget,
                           uint64_t position, lw_event_fn on_event, void *user);
void lw_composer_close(lw_composer *composer);

lw_status lw_composer_write(lw_composer *composer, const char *text, size_t length, lw_span_kind kind);

/* The same in half the time, for text that only its end follows: no more may be written before a flush. */
lw_status lw_composer_write_last(lw_composer *composer, const char *text, size_t length, lw_span_kind kind);

/* These two need a composer that has no text, or has been flushed. The BOS is added if the model wants one.
 */
lw_status lw_composer_add_tokens(lw_composer *composer, const lw_token *tokens, size_t count);
lw_status lw_composer_add_bos(lw_composer *composer);

/* Each of the next four is about the end of the text so far. A token that lies across it counts as after it,
 * unless it ends a line first. */

/* What follows comes from this source. NULL marks none. */
lw_status lw_composer_begin_source(lw_composer *composer, const char *source, uint64_t first_line);

/* What follows is the model's own words, with the markup around them, or else is not. */
lw_status lw_composer_set_replying(lw_composer *composer, bool replying);

/* A question ends, `opening` tokens before its reply. It is looked up at most a block before that reply, and
 * not before its last source. While the state holds every token there is no need to. */
lw_status lw_composer_ask(lw_composer *composer, lw_question question, size_t opening);

/* `position` may be NULL, and receives the position once that is known. Afterwards `cut_tokens` is about the
 * count of the text's tokens. */
lw_status lw_composer_locate(lw_composer *composer, size_t *position);

/* Gives out the whole blocks that it can, as before a wait for more text. */
lw_status lw_composer_release(lw_composer *composer);

/* Gives out all, at the price of a cut between tokens here. The last `dropped` tokens are left out. */
lw_status lw_composer_flush(lw_composer *composer, size_t dropped);

uint64_t lw_count_newlines(const char *text, size_t length);

#endif
