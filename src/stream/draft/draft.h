/* Speculative decoding. A step reads a token and a draft of those that may follow it, and keeps the logits
 * after each. If the next token that is fed is the draft's, it needs no step. Once one is not, the rest is
 * taken out of the state. A token's results never depend on what shares its step, so the bits are those of
 * plain decoding. */
#ifndef LW_STREAM_DRAFT_DRAFT_H
#define LW_STREAM_DRAFT_DRAFT_H

#include <longwave/stream.h>

#include "model/model.h"

/* A stream has one only while a reply is under way. */
typedef struct lw_reply_draft {
    lw_token tokens[1 + LW_MOST_DRAFT]; /* the first is the one that is fed */
    size_t proposed;                    /* for the next step */
    size_t read;                        /* by the state, beyond the first */
    size_t kept;                        /* of those */
    size_t shortlist;                   /* of its step */

    lw_pages memory;
    float *logits; /* for each token, as are the residuals */
    float *residuals;
    float *rows; /* for the back end */
} lw_reply_draft;

/* Whether its model, its device and its settings allow any. */
bool lw_stream_takes_drafts(const lw_stream *stream);

/* For the next feed, if that is of one token. With no memory for it, there is no draft. */
void lw_stream_propose(lw_stream *stream, const lw_token *tokens, size_t count);

/* Whether feeding this token needs no step. */
bool lw_stream_foresees(const lw_stream *stream, lw_token token);

/* Takes back what was read and not fed. It takes the model's lock, if there is a draft. */
void lw_stream_end_draft(lw_stream *stream);

/* For a state that is replaced, or has no draft any more. */
void lw_stream_free_draft(lw_stream *stream);

/* The rest are for feeding. The first adds up to `most` of the proposed tokens to a part that has one. */
void lw_draft_extend(lw_step_part *part, const lw_stream *stream, size_t most);

/* After a step, or for a token that is foreseen: gives the stream the logits after the last that was fed. */
void lw_draft_show(lw_stream *stream);

#endif
