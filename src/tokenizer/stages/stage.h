/* The stages of an encoder. Text flows through those that a tokenizer needs, in this order, and each holds
 * back only what more text could change:
 *
 *   a matcher     takes out added tokens
 *   nfc           applies NFC
 *   a spacer      marks spaces as SentencePiece does, if the file calls that normalising
 *   a matcher     takes out the added tokens that are sought in normalised text
 *   a spacer      marks spaces, if the file calls that pre-tokenizing
 *   splitters     cut the rest into pieces, one split rule each
 *   boundaries    finds where a SentencePiece piece can be merged in parts
 *   the merger    turns each piece into tokens */
#ifndef LW_TOKENIZER_STAGES_STAGE_H
#define LW_TOKENIZER_STAGES_STAGE_H

#include <longwave/text.h>

#include "tokenizer/stages/pattern.h"
#include "tokenizer/vocabulary.h"

enum {
    /* A longer piece is taken in parts, which depend on the text alone. */
    LW_MAX_PIECE_BYTES = 1 << 16,
    LW_BATCH_TOKENS = 1024
};

/* Tokens on their way to the caller. */
typedef struct lw_batch {
    lw_tokens_fn on_tokens;
    void *user;
    size_t count;
    lw_token tokens[LW_BATCH_TOKENS];
} lw_batch;

static inline lw_status lw_batch_deliver(lw_batch *batch)
{
    size_t count = batch->count;
    batch->count = 0;
    return count > 0 ? batch->on_tokens(batch->user, batch->tokens, count) : LW_OK;
}

static inline lw_status lw_batch_push(lw_batch *batch, lw_token token)
{
    batch->tokens[batch->count++] = token;
    return batch->count == LW_BATCH_TOKENS ? lw_batch_deliver(batch) : LW_OK;
}

typedef enum lw_cut {
    LW_CUT_BOUNDARY, /* the piece goes on, but no token can cross this place */
    LW_CUT_PIECE,    /* the piece ends */
    LW_CUT_TOKEN     /* the piece ends at an added token */
} lw_cut;

/* Before which texts a dummy space goes. */
typedef enum lw_dummy {
    LW_DUMMY_NEVER = 0,
    LW_DUMMY_BEFORE_WORD = 1 << 0, /* one that does not start with a space */
    LW_DUMMY_BEFORE_SPACE = 1 << 1,
    LW_DUMMY_ALWAYS = LW_DUMMY_BEFORE_WORD | LW_DUMMY_BEFORE_SPACE
} lw_dummy;

typedef struct lw_spacing {
    bool on;
    lw_dummy at_start;
    lw_dummy after_token;
} lw_spacing;

typedef struct lw_stage lw_stage;

typedef struct lw_stage_methods {
    /* Takes whole, valid characters, and at least one. */
    lw_status (*write)(lw_stage *stage, const char *text, size_t length, lw_span_kind kind);
    /* Nothing that follows can join what came before: this stage and all after it give up what they hold. */
    lw_status (*cut)(lw_stage *stage, lw_cut cut);
    /* Forgets what this stage holds: a new text starts. */
    void (*reset)(lw_stage *stage);
    /* Frees what the stage points to. May be NULL. */
    void (*release)(lw_stage *stage);
} lw_stage_methods;

/* The first member of each stage's own struct. */
struct lw_stage {
    const lw_stage_methods *methods;
    lw_stage *next;
};

static inline lw_status lw_stage_write(lw_stage *stage, const char *text, size_t length, lw_span_kind kind)
{
    return length > 0 ? stage->methods->write(stage, text, length, kind) : LW_OK;
}

static inline lw_status lw_stage_cut(lw_stage *stage, lw_cut cut)
{
    return stage->methods->cut(stage, cut);
}

/* Puts a zeroed stage of `bytes` in front of `*chain`. NULL if there is no memory. */
void *lw_stage_prepend(lw_stage **chain, const lw_stage_methods *methods, size_t bytes);
void lw_stages_free(lw_stage *chain);

/* Each puts a new stage in front of `*chain`, unless it would have nothing to do. After a failure the chain
 * is fit only to be freed. */
lw_status lw_merger_prepend(lw_stage **chain, const lw_vocabulary *vocabulary, lw_batch *batch);
lw_status lw_boundaries_prepend(lw_stage **chain, const lw_vocabulary *vocabulary);
lw_status lw_splitter_prepend(lw_stage **chain, const pcre2_code *pattern);
lw_status lw_spacer_prepend(lw_stage **chain, lw_spacing spacing);
lw_status lw_nfc_prepend(lw_stage **chain);
lw_status lw_matcher_prepend(lw_stage **chain, const lw_vocabulary *vocabulary, size_t pass, lw_batch *batch);

/* What a tokenizer does to text before it splits it. */
typedef struct lw_normalizer {
    bool nfc;
    lw_spacing spacing;
} lw_normalizer;

/* Puts its stages, if it has any, in front of `*chain`. */
lw_status lw_normalizer_prepend(lw_stage **chain, const lw_normalizer *normalizer);

/* Normalises an added token, whose text must be valid, as a text by itself. `room` holds the result. */
lw_status lw_normalize(lw_string *text, char room[LW_MAX_ADDED_BYTES], const lw_normalizer *normalizer);

#endif
