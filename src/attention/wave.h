/* Wave attention. It needs no model: it takes a caller's unrotated q, k and v.
 * docs/attention.md has the mathematics.
 *
 * With no cells it is a sliding window with sinks; with a window that grows in time, it is exact attention.
 */
#ifndef LW_ATTENTION_WAVE_H
#define LW_ATTENTION_WAVE_H

#include "attention/rope.h"
#include "attention/terms.h"
#include "base/memory.h"
#include "base/thread_pool.h"

/* What may differ between layers that share their cells. */
typedef struct lw_wave_scoring {
    const lw_rope *rope;
    float query_scale;
} lw_wave_scoring;

typedef struct lw_wave_shape {
    const lw_rope *rope; /* has the head size; must outlive the state */
    float query_scale;
    float score_cap; /* a score s becomes cap * tanh(s / cap); 0 for none */
    size_t layers;   /* that share their cells */
    size_t heads;    /* KV heads */
    size_t group;    /* query heads for each */
    size_t sinks;    /* the first tokens, which are never folded: LW_SINKS and any that are pinned */
    size_t window;
    size_t cells;   /* the mean over the layers */
    size_t horizon; /* at least sinks + window + cells, unless there are neither sinks nor cells */

    /* NULL, or one for each layer, which replaces `rope` and `query_scale` in that layer's copy of the shape.
     * The head size is the same. They must outlive the state. */
    const lw_wave_scoring *scorings;

    /* Of a shard: where its heads are among the model's. 0 and 0 otherwise. */
    size_t first_head;
    size_t all_heads;

    /* The layers were trained to see just `window` tokens, the query's own included. They have no cells and
     * no horizon. Pinned tokens, which are any sinks beyond LW_SINKS, take the place of the oldest in the
     * window, and must leave it more than a block. */
    bool slides;

    lw_query_gains gains;
} lw_wave_shape;

/* One layer. The state is its counters, and memory that holds no pointers and starts as zeros: a block for
 * each layer and head, and an arena of cells for each head. */
typedef struct lw_wave {
    lw_wave_shape shape;
    size_t layer;
    uint64_t seen;
    uint64_t settled;   /* `seen` at the last lw_wave_settle() */
    uint8_t *blocks;    /* this layer's */
    size_t block_bytes; /* from one head's to the next */
    uint8_t *arenas;    /* the same for all the layers */
    size_t arena_bytes; /* likewise */
} lw_wave;

/* For each layer. */
size_t lw_wave_bytes(const lw_wave_shape *shape);

/* The most of that which is resident after so many tokens, in memory that has pages of this size. */
size_t lw_wave_filled_bytes(const lw_wave_shape *shape, uint64_t seen, size_t page_bytes);

/* For each head, through all the layers. */
size_t lw_wave_bytes_by_head(const lw_wave_shape *shape);

/* Sets up all the shape's layers. `memory` is lw_wave_bytes() of zeros for each, and stays the caller's. */
void lw_wave_init(lw_wave *layers, const lw_wave_shape *shape, uint8_t *memory);

/* The same, but all that belongs to a head lies together, and heads are `stride` bytes apart. Such a state
 * can only be read and settled. */
void lw_wave_init_by_head(lw_wave *layers, const lw_wave_shape *shape, uint8_t *memory, size_t stride);

/* These two must be called for every layer. One makes the state as good as new, and the other makes it equal
 * to another of its shape. Neither touches what is yet to be filled. */
void lw_wave_reset(lw_wave *wave);
void lw_wave_copy(lw_wave *to, const lw_wave *from);

/* Sets the counters of settled layers. */
void lw_wave_place(lw_wave *layers, size_t count, uint64_t seen);

/* Moves a layer of exact attention to zeroed memory for another window. A narrower one loses tokens. */
void lw_wave_widen(lw_wave *wave, size_t window, uint8_t *memory);

typedef struct lw_wave_census {
    uint64_t exact;
    uint64_t folded;
    uint64_t dropped;
} lw_wave_census;

lw_wave_census lw_wave_count(const lw_wave_shape *shape, uint64_t seen);

/* Kernels, threads and working memory. It keeps nothing between calls, so it can serve any number of states.
 */
typedef struct lw_wave_engine lw_wave_engine;

/* Both arguments must outlive the engine. */
lw_status lw_wave_engine_create(lw_wave_engine **out, const lw_kernels *kernels, lw_thread_pool *pool);
void lw_wave_engine_free(lw_wave_engine *engine);

/* Gives an engine other kernels and threads. It keeps its working space, which must be reserved again. */
void lw_wave_engine_move(lw_wave_engine *engine, const lw_kernels *kernels, lw_thread_pool *pool);

/* Makes room to work on states of this shape. The calls below then allocate nothing. */
lw_status lw_wave_engine_reserve(lw_wave_engine *engine, const lw_wave_shape *shape);

/* What that takes in a new engine, for all of some shapes. Those with no layers count for nothing. */
size_t lw_wave_scratch_bytes(const lw_wave_shape *shapes, size_t count, size_t threads);

/* One row for each token; strides count floats. A row of q or out is [heads][group][head size], and a row of
 * k or v is [heads][head size]. */
typedef struct lw_wave_tokens {
    float *out;
    const float *q;
    size_t q_stride; /* of out too */
    const float *k;
    const float *v;
    size_t kv_stride;
    size_t count;
    size_t drafted; /* the last so many may be taken back, so lw_wave_keep() must come before the state is
                       settled */
} lw_wave_tokens;

/* The most tokens that can be read before the state must be settled. */
static inline size_t lw_wave_room(uint64_t seen)
{
    return LW_BLOCK - seen % LW_BLOCK;
}

/* How many of `available` tokens can be read so that they end on a block, where the engine is fastest. May be
 * 0. */
static inline size_t lw_whole_blocks(uint64_t seen, size_t available)
{
    size_t excess = (seen + available) % LW_BLOCK;
    return available > excess ? available - excess : 0;
}

/* Adds from 1 to lw_wave_room() tokens to a settled state, and attends with each. Fails with LW_ERROR_NUMERIC
 * if an input is not finite or too large for half precision; that input has not entered the state, but others
 * may have. */
lw_status lw_wave_read(lw_wave_engine *engine, lw_wave *wave, const lw_wave_tokens *tokens);

/* Attends with other queries for the last tokens that were read, before the state is settled. `k` and `v` are
 * not used, and the state does not change: not even its heat, so it is no matter which tokens are asked for.
 */
lw_status lw_wave_read_again(lw_wave_engine *engine, const lw_wave *wave, const lw_wave_tokens *tokens);

/* Keeps the first so many of the tokens that were drafted, and leaves the state as if it had never read the
 * others. It needs only their queries, and their count. */
void lw_wave_keep(lw_wave_engine *engine, lw_wave *wave, const lw_wave_tokens *drafted, size_t kept);

/* Does the folding that is due once all the layers have read the same tokens. */
void lw_wave_settle(lw_wave_engine *engine, lw_wave *layers);

#endif
