/* A gated delta net, which some models have in place of attention in most of their layers. Its state is of a
 * fixed size by nature: a matrix S for each value head, and the last inputs of a short convolution.
 *
 *   q, k, v = SiLU(convolution of the inputs), with q and k of unit length, and q then over sqrt(key size)
 *   S = decay * S;  S += k (beta * (v - k S))^T;  out = RMSNorm(q S) * SiLU(gate)
 *
 * where decay = exp(rate * softplus(alpha + bias)), and beta is a sigmoid. */
#ifndef LW_ATTENTION_DELTA_H
#define LW_ATTENTION_DELTA_H

#include "attention/terms.h"
#include "base/thread_pool.h"
#include "kernels/kernels.h"

/* The queries, then the keys, then the values. */
static inline size_t lw_delta_channels(const lw_delta_shape *shape)
{
    return (size_t)2 * shape->key_heads * shape->key_size + (size_t)shape->value_heads * shape->value_size;
}

/* A layer's state starts as zeros: [taps - 1][channels] inputs, the oldest first, and then each head's S as
 * [value_size / 32][key_size][32]. */
static inline size_t lw_delta_floats(const lw_delta_shape *shape)
{
    size_t past = shape->taps > 0 ? shape->taps - 1 : 0;
    return past * lw_delta_channels(shape) + (size_t)shape->value_heads * shape->key_size * shape->value_size;
}

typedef struct lw_delta_weights {
    const float *filter; /* [channels / 32][taps][32] */
    const float *biases; /* for each value head */
    const float *rates;  /* likewise; at most 0 */
    const float *norm;   /* [value_size] */
    float epsilon;
} lw_delta_weights;

/* One row for each of up to LW_BLOCK tokens; strides count floats. */
typedef struct lw_delta_tokens {
    float *out;   /* [value_heads][value_size] */
    float *gates; /* likewise, and overwritten */
    size_t out_stride;
    float *inputs; /* [channels], and overwritten */
    size_t input_stride;
    const float *alphas; /* [value_heads] */
    const float *betas;
    size_t head_stride;
    size_t count;
} lw_delta_tokens;

/* The bits do not depend on how the tokens are cut into calls. Fails with LW_ERROR_NUMERIC, and leaves the
 * state as it was, if an input is not finite or too large for half precision. */
lw_status lw_delta_read(float *state, const lw_delta_shape *shape, const lw_delta_weights *weights,
                        const lw_delta_tokens *tokens, const lw_kernels *kernels, lw_thread_pool *pool);

#endif
