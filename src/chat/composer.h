/* Spans in, events out, in fixed memory. Only this decides on which token a source starts, where a question
 * is looked up, what may be skimmed, whose words teach the guide, and that there is one BOS.
 *
 * An encoder normalises its input and holds some back, so an offset in the text says nothing about tokens. A
 * second encoder is therefore flushed wherever an event is to fall. Its tokens differ near the cuts, but
 * spell as many bytes, and the event waits until the first encoder has spelt those. */
#ifndef LW_CHAT_COMPOSER_H
#define LW_CHAT_COMPOSER_H

#include "chat/question.h"
#include "chat/skimmer.h"

typedef struct lw_composer {
    const lw_tokenizer *tokenizer;
    lw_budget budget; /* of the stream; what is pinned must be set before the first question */
    bool marks;       /* whether sources are of use */
    bool skims;       /* long texts; the caller sets this */
    bool replying;    /* as of the latest text */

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

    lw_backlog held; /* its last two blocks stay, since a look-up may yet fall before them */
    lw_skimmer skimmer;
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

/* Each of the next five is about the end of the text so far. A token that lies across it counts as after it,
 * unless it ends a line first. */

/* What follows comes from this source. NULL marks none. */
lw_status lw_composer_begin_source(lw_composer *composer, const char *source, uint64_t first_line);

/* What follows is the model's own words, with the markup around them, or else is not. */
lw_status lw_composer_set_replying(lw_composer *composer, bool replying);

/* What a user gives the model to read starts. Where it is long, its middle is skimmed. */
lw_status lw_composer_begin_text(lw_composer *composer);

/* That text ends, and has this question. `asked` is the event that falls just before it, with its
 * kind and its way of asking; or, if the question is not at the end, here. There is none for LW_EVENT_TOKENS,
 * nor is there a look-up while the state holds every token. */
lw_status lw_composer_ask(lw_composer *composer, lw_question question, lw_event asked);

/* `position` may be NULL, and receives the position once that is known. Afterwards `cut_tokens` is about the
 * count of the text's tokens. */
lw_status lw_composer_locate(lw_composer *composer, size_t *position);

/* Gives out the whole blocks that it can, as before a wait for more text. */
lw_status lw_composer_release(lw_composer *composer);

/* Gives out all, at the price of a cut between tokens here. The last `dropped` tokens are left out. */
lw_status lw_composer_flush(lw_composer *composer, size_t dropped);

/* For a stream that is taken back to a position at which the composer was flushed, as it is now. */
void lw_composer_rewind(lw_composer *composer, uint64_t position);

uint64_t lw_count_newlines(const char *text, size_t length);

#endif
