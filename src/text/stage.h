/* The stages of an encoder. Text flows through them in this order, and each holds back only what more text
 * could change:
 *
 *   matchers    take out added tokens
 *   splitters   cut the rest into pieces, one split rule each
 *   the merger  turns each piece into tokens */
#ifndef LW_TEXT_STAGE_H
#define LW_TEXT_STAGE_H

#include <longwave/text.h>

#include "text/pattern.h"
#include "text/vocabulary.h"

enum {
    /* A longer piece is cut, at places that depend on the text alone. */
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

typedef struct lw_stage lw_stage;

typedef struct lw_stage_methods {
    /* Takes whole, valid characters. */
    lw_status (*write)(lw_stage *stage, const char *text, size_t length, lw_span_kind kind);
    /* Nothing that follows can join what came before: this stage and all after it give up what they hold. */
    lw_status (*cut)(lw_stage *stage);
    /* Forgets what this stage holds. */
    void (*reset)(lw_stage *stage);
    void (*destroy)(lw_stage *stage);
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

static inline lw_status lw_stage_cut(lw_stage *stage)
{
    return stage->methods->cut(stage);
}

/* Each puts a new stage in front of `*chain`, and leaves that as it was if it fails. */
lw_status lw_merger_prepend(lw_stage **chain, const lw_vocabulary *vocabulary, lw_batch *batch);
lw_status lw_splitter_prepend(lw_stage **chain, const pcre2_code *pattern);
lw_status lw_matcher_prepend(lw_stage **chain, const lw_vocabulary *vocabulary, size_t pass, lw_batch *batch);

#endif
