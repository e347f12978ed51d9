/* The operators that frameworks train with, each with its backward pass.
 *
 * - "..." stands for any batch axes, the same in every array of a call.
 * - An array is of F32, F16 or BF16, in any mix, unless it says otherwise. The arithmetic is in F32.
 * - The caller provides the outputs, which overlap neither an input nor themselves.
 * - A pointer is NULL only where it says "optional". A wrong array is LW_ERROR_ARGUMENT, and the message
 *   starts with its name.
 * - `threads` is the most to use, or 0 for one on each core. The results do not depend on it.
 * - Any number of threads may call at once, and so may the child of a fork.
 *
 * A backward pass takes the forward call's struct. It reads that call's outputs only where it says so. */
#ifndef LW_OPERATORS_OPERATORS_H
#define LW_OPERATORS_OPERATORS_H

#include "kernels/kernels.h"
#include "operators/view.h"

/* out[t] = sum of w * v[u] / sum of w, over the keys u <= t and those in `state`, where w = 1 + s + s^2 / 2
 * and s = scale * q[t] . k[u]. A query with no key at all gets 0.
 *
 * A state is the sum of features(k) times (1, v) over its keys, so zeros are the empty one. The features are
 * x[i] * x[j] for i <= j, row by row, of x = (1, k); those with i = j > 0 are divided by sqrt(2). */
typedef struct lw_taylor {
    const lw_view *out;        /* [..., heads, tokens, value_size] */
    const lw_view *totals;     /* [..., heads, tokens] of F32: each sum of w; optional in the forward pass */
    const lw_view *next_state; /* like `state`; optional */
    const lw_view *q;          /* [..., heads, tokens, key_size] */
    const lw_view *k;          /* [..., kv_heads, tokens, key_size]; kv_heads divides heads */
    const lw_view *v;          /* [..., kv_heads, tokens, value_size] */
    const lw_view *mask;       /* [..., tokens] of BOOL: the keys that count; optional */
    const lw_view *state;      /* [..., kv_heads, features, 1 + value_size] of F32; optional */
    float scale;
    size_t threads;
} lw_taylor;

/* Each has the shape of its namesake. */
typedef struct lw_taylor_gradients {
    const lw_view *q;
    const lw_view *k;
    const lw_view *v;
    const lw_view *state;      /* optional */
    const lw_view *out;        /* given */
    const lw_view *next_state; /* given; optional */
} lw_taylor_gradients;

enum {
    LW_TAYLOR_MAX_SIZE = 512 /* of a key or a value; the least is 1 */
};

static inline size_t lw_taylor_features(size_t key_size)
{
    return (key_size + 1) * (key_size + 2) / 2;
}

lw_status lw_taylor_forward(const lw_taylor *call);

/* Reads `out` and `totals`. */
lw_status lw_taylor_backward(const lw_taylor_gradients *gradients, const lw_taylor *call);

/* RMSNorm: out = clamp(x / sqrt(mean(x^2) + epsilon), -clip, clip) * (offset + gain) */
typedef struct lw_rectify {
    const lw_view *out;  /* [..., size] */
    const lw_view *x;    /* [..., size] */
    const lw_view *gain; /* [size] */
    float epsilon;
    float offset; /* 0 in LLaMA, 1 in Gemma */
    float clip;   /* above 0; INFINITY for none */
    size_t threads;
} lw_rectify;

typedef struct lw_rectify_gradients {
    const lw_view *x;
    const lw_view *gain;
    const lw_view *out; /* given */
} lw_rectify_gradients;

lw_status lw_rectify_forward(const lw_rectify *call);
lw_status lw_rectify_backward(const lw_rectify_gradients *gradients, const lw_rectify *call);

/* out = activation(gate) * up, all of one shape. */
typedef struct lw_glu {
    const lw_view *out;
    const lw_view *gate;
    const lw_view *up;
    lw_gate activation;
    size_t threads;
} lw_glu;

typedef struct lw_glu_gradients {
    const lw_view *gate;
    const lw_view *up;
    const lw_view *out; /* given */
} lw_glu_gradients;

lw_status lw_glu_forward(const lw_glu *call);
lw_status lw_glu_backward(const lw_glu_gradients *gradients, const lw_glu *call);

/* Rotates each pair (x[i], x[i + size / 2]) by position * frequencies[i] radians, and multiplies it by
 * `scale`. The backward pass is the same call on the gradient of `out`, with `inverse` the other way. */
typedef struct lw_torus_rope {
    const lw_view *out;         /* like `x` */
    const lw_view *x;           /* [..., heads, tokens, size]; size is even, and at most 256 */
    const lw_view *positions;   /* [..., tokens] of I32 or I64; batch axes may be 1, or left out in front */
    const lw_view *frequencies; /* [size / 2] of any float type, F64 too; from 0 to pi */
    float scale;
    bool inverse; /* rotate the other way */
    size_t threads;
} lw_torus_rope;

lw_status lw_torus_rope_apply(const lw_torus_rope *call);

#endif
