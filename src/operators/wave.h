/* Wave attention as an operator, on states that the caller keeps as arrays of bytes. It is for inference, and
 * has no backward pass. The rules at the top of operators.h apply. */
#ifndef LW_OPERATORS_WAVE_H
#define LW_OPERATORS_WAVE_H

#include "attention/wave.h"
#include "operators/view.h"

#define LW_WAVE_LEAST_CAP 1e-6F /* and its inverse is the greatest */

enum {
    LW_WAVE_MAX_LAYERS = 1024,
    LW_WAVE_MAX_HEADS = 1024,
    LW_WAVE_MAX_SLOTS = 1 << 24, /* in the window, and among the cells */
    LW_WAVE_MAX_HORIZON = 1 << 30
};

/* docs/attention.md says what these mean. None has a default here. */
typedef struct lw_wave_sizes {
    size_t head_size; /* even, and at most 256 */
    size_t layers;    /* that share the state; 1 for an operator on its own */
    size_t window;
    size_t cells;   /* with 0, what leaves the window is dropped */
    size_t horizon; /* at least 4 + window + cells */
    bool slides;    /* a query sees just `window` tokens, its own included; `cells` and `horizon` are 0 */
} lw_wave_sizes;

/* Checks the sizes, and sets the fields of a shape that they decide. */
lw_status lw_wave_sizes_shape(lw_wave_shape *out, const lw_wave_sizes *sizes);

/* Of one KV head's state: a multiple of 64. */
lw_status lw_wave_head_bytes(size_t *out, const lw_wave_sizes *sizes);

/* Adds tokens to each sequence's state, and attends with each. Positions count the tokens that a state has
 * taken, and RoPE is applied here. The results do not depend on how the tokens are cut into calls.
 *
 * Zeros are the empty state. A state holds no pointers, and its heads are independent. One that was made with
 * other settings is refused; one that was damaged is refused or gives wrong numbers, and is never unsafe.
 *
 * Where layers share a state, they are called in order with the same number of tokens, and those may not run
 * past a position that is a multiple of 128. A single layer takes any number.
 *
 * A q, k or v that is not finite, or too large for f16, is LW_ERROR_NUMERIC. After any failure,
 * `next_state` is not to be used. */
typedef struct lw_wave_attention {
    const lw_view *out;        /* like `q`; 0 where the mask is false */
    const lw_view *next_state; /* like `state`, and may be the same memory; each head is aligned to 8 bytes */
    const lw_view *q;          /* [..., heads, tokens, head_size], not rotated */
    const lw_view *k;          /* [..., kv_heads, tokens, head_size], not rotated; kv_heads divides heads */
    const lw_view *v;          /* like `k` */
    const lw_view *mask;       /* [..., tokens] of BOOL: the tokens that count; optional */
    const lw_view *state;      /* [..., kv_heads, head bytes] of U8, contiguous in the last axis; optional */
    const lw_view *frequencies; /* [head_size / 2] of any float type, F64 too; from 0 to pi */
    lw_wave_sizes sizes;
    size_t layer;
    float scale;
    float cap; /* a score s becomes cap * tanh(s / cap); 0 for none */
    size_t threads;
} lw_wave_attention;

lw_status lw_wave_attention_apply(const lw_wave_attention *call);

/* The rest is what that shares with a device's version. */

/* Checks a call, and gives its shape, which points to the table. */
lw_status lw_wave_attention_describe(lw_wave_shape *shape, lw_rope *rope, const lw_wave_attention *call);

/* From one head to the next, in one sequence's next state. */
lw_status lw_wave_state_stride(size_t *out, const lw_view *state, size_t alignment);

/* Fails if layers share the state, and tokens are left once a block's `room` is filled. */
lw_status lw_wave_check_rest(const lw_wave_shape *shape, size_t rest, size_t room);

/* A mask with no data counts every token. */
static inline bool lw_wave_counts(lw_row mask, size_t token)
{
    return !mask.data || *(const uint8_t *)lw_row_from(mask, token).data;
}

#endif
