/* The events of a user's message that arrives bit by bit, and may be of any length: the template around it,
 * its paragraphs and their sources, and its question. prompt.h is the composer's other front. */
#ifndef LW_CHAT_FEEDER_H
#define LW_CHAT_FEEDER_H

#include "chat/composer.h"
#include "chat/frame.h"
#include "chat/setup.h"
#include "tape/tape.h"

/* What has been written of the user's text. It may be copied. */
typedef struct lw_message_text {
    bool has_begun;
    bool has_own_words; /* so no file is searched for the question */
    bool is_in_source;  /* rather than in those words */
    lw_question_finder finder;
    size_t newlines; /* at its end */

    /* It is trimmed as the template would trim the whole of it. White space that may turn out to be the last
     * is held back, and a longer run is let through in parts. */
    jinja_side untrimmed;
    char held[16 << 10];
    size_t held_length;

    /* A source that starts after so much of that, if any text of it comes. The tape knows where to cut a long
     * name, so there is a byte to spare. */
    bool has_source;
    char source[LW_TAPE_NAME_BYTES + 1];
    size_t source_start;
    uint64_t first_line;
} lw_message_text;

/* Set the members before `frame`, and open the composer. */
typedef struct lw_feeder {
    const lw_chat_setup *setup;
    const lw_conversation_options *options;
    uint64_t turn;       /* from 1 */
    bool joins;          /* a message that was left open */
    const char *request; /* words that follow the question, or NULL */

    lw_frame frame;
    lw_composer composer;
    lw_message_text text;
    bool is_in_text; /* the composer has been told of its start */
} lw_feeder;

/* Writes what the template has before the user's text, which may be the last reply. */
lw_status lw_feeder_begin(lw_feeder *feeder, lw_reply last_reply);

/* In place of that, of the parts and of asking: results of the last reply's calls, whose sources name the
 * tools. The question is looked up after the last. */
lw_status lw_feeder_add_results(lw_feeder *feeder, const lw_chat_part *results, size_t count,
                                lw_string question);

/* Drops whatever has not been given out. Accepts a zeroed feeder. */
void lw_feeder_close(lw_feeder *feeder);

/* The text must be whole characters. */
lw_status lw_feeder_write(lw_feeder *feeder, const char *text, size_t length, lw_span_kind kind);

/* As a paragraph of its own. A file is read to its end, and `is_named` gives it a line with its name. */
lw_status lw_feeder_add(lw_feeder *feeder, const lw_chat_part *part, bool is_named);

/* Gives out all, but leaves the message open, for a later feeder to join. */
lw_status lw_feeder_pause(lw_feeder *feeder);

/* Ends the message, and writes the markup that later turns leave as it is. Its question is in its last part
 * that has no source, or in all of it if there is none. `kind` is as for lw_composer_ask(). */
lw_status lw_feeder_ask(lw_feeder *feeder, lw_event_kind kind);

/* After that: gives out all up to the model's reply, which starts with `opening`. */
lw_status lw_feeder_open_reply(lw_feeder *feeder, const char *opening);

/* For a stream that is taken back to where the composer was flushed, when the text was this. */
lw_status lw_feeder_rewind(lw_feeder *feeder, const lw_message_text *text, uint64_t position);

#endif
