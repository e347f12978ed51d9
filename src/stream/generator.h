/* A reply, a token at a time. This is the only code that samples, decodes and stops. */
#ifndef LW_STREAM_GENERATOR_H
#define LW_STREAM_GENERATOR_H

#include "grammar/reply.h"
#include "stream/draft/drafter.h"
#include "stream/sampling/dictation.h"
#include "stream/sampling/loops.h"
#include "stream/sampling/stops.h"
#include "stream/stream.h"

enum {
    LW_LONGEST_REPLY = 1 << 17 /* that runs to its end */
};

/* Must feed the token to the stream before it returns. */
typedef lw_status (*lw_feed_fn)(void *user, lw_token token);

/* What a step gave. The texts are as lw_reply_fn describes them, and valid until the next step. */
typedef struct lw_reply_piece {
    lw_token token; /* or -1 */
    const char *text;
    size_t length;
    lw_string reasoning;
    lw_string written; /* all of it, as the model wrote it */
} lw_reply_piece;

typedef struct lw_generator_hooks {
    lw_feed_fn feed; /* to batch each new token with others; NULL feeds it alone */
    void *user;
    bool shows_logits; /* or else most of those are approximate until the reply is over */

    /* A reply with the same options and seed began with these, and the stream has read them. They are given
     * as if they had been sampled, and the reply goes on as that one would have. */
    const lw_token *known;
    size_t known_count;

    /* What a chat's reply may have beside the options' schema; or NULL. It is read at the first step. */
    const lw_reply_form *form;
    /* For lw_generator_run(): it hears each piece first, and may cancel. Or NULL. */
    bool (*on_piece)(void *user, const lw_reply_piece *piece);
} lw_generator_hooks;

typedef struct lw_generator {
    lw_reply_reader reader; /* which has the calls; zeros for a reply that is plain text */
    bool has_begun;
    bool is_read;

    lw_stream *stream;
    lw_generate_options options;
    lw_generator_hooks hooks;
    lw_sampling sampling;
    lw_decoder *decoder;
    lw_stops stops;
    lw_loops loops; /* zeros if the caller has set a limit */
    lw_dictation dictation;
    size_t shortlist;
    lw_drafter *drafter; /* or NULL */
    double step_seconds; /* of the last, while its draft is open */

    uint64_t made;
    lw_token unfed; /* or -1 */
    bool is_ending; /* only the text that is held back is still to come */
    bool is_over;
    lw_finish finish; /* once it is either */
} lw_generator;

/* Checks the options, which must outlive the generator, and leaves the stream as it is. Only
 * lw_generator_run() uses their callbacks. `hooks` may be NULL. Close the generator whether or not this
 * succeeds. */
lw_status lw_generator_open(lw_generator *out, lw_stream *stream, const lw_generate_options *options,
                            const lw_generator_hooks *hooks);

/* It does not touch the stream, which may be gone. Accepts a zeroed generator. */
void lw_generator_close(lw_generator *generator);

/* Call these two in turn until `is_over`. The first chooses a token, and the second feeds it, so that its
 * text can be on its way meanwhile. */
lw_status lw_generator_next(lw_reply_piece *out, lw_generator *generator);
lw_status lw_generator_feed(lw_generator *generator);

/* Takes all the steps, with the options' callbacks. */
lw_status lw_generator_run(lw_finish *finish, lw_generator *generator);

/* lw_stream_generate(), with hooks. */
lw_status lw_stream_generate_with(lw_finish *finish, lw_stream *stream, const lw_generate_options *options,
                                  const lw_generator_hooks *hooks);

#endif
