/* Torus RoPE. A phase is a fraction of a turn, held in 64 bits, so position * increment wraps just as the
 * angle does. The angle at position 2^40 is then as exact as at position 1.
 *
 * A head's vector is padded to `width` floats, with pair i at (i, i + width / 2). */
#ifndef LW_ATTENTION_ROPE_H
#define LW_ATTENTION_ROPE_H

#include "attention/terms.h"
#include "kernels/kernels.h"

typedef struct lw_rope {
    size_t head_size;
    size_t width;
    uint64_t increments[LW_MAX_PAIRS]; /* 2^64 is a whole turn for each position */
    /* For each item: 1 in a pair that hardly rotates while a cell is kept, and 0 in one that goes round many
     * times.
     */
    float steadiness[LW_MAX_HEAD_WIDTH];
} lw_rope;

typedef struct lw_angles {
    float sines[LW_MAX_PAIRS];
    float cosines[LW_MAX_PAIRS];
} lw_angles;

/* Pair i rotates by frequencies[i] radians for each position: from 0 to pi. */
void lw_rope_init(lw_rope *rope, size_t head_size, const long double *frequencies);

/* Positions wrap, so the angles of 0 - p undo those of p. */
void lw_rope_angles(lw_angles *out, const lw_kernels *kernels, const lw_rope *rope, uint64_t position);

/* out = factor * head, in the padded form. */
void lw_rope_pad(float *out, const lw_rope *rope, const float *head, float factor);

static inline void lw_rope_rotate(float *out, const lw_kernels *kernels, const lw_rope *rope,
                                  const float *padded, const lw_angles *angles)
{
    kernels->rotate(out, padded, angles->sines, angles->cosines, rope->width);
}

#endif
