/* The wave field: sequences as smooth fields, repaired and adapted with forward passes only. It needs no
 * model.
 *
 * - The caller owns every array, and whatever is carried from call to call is such an array. A call allocates
 *   nothing, except that the first to use several threads starts them, or does without if it cannot. It needs
 *   up to 64 KB of stack.
 * - An output overlaps no other array of its call. No array is empty, and every parameter is finite.
 * - `threads` is the most to use, or 0 for one on each core. The results do not depend on it. Any number of
 *   threads may call at once. */
#ifndef LONGWAVE_FIELD_H
#define LONGWAVE_FIELD_H

#include <longwave/common.h>

enum {
    LW_FIELD_POINTS = 1024, /* the usual grid */
    LW_FIELD_MAX_POINTS = 1 << 22
};

#define LW_FIELD_SIGMA 0.35F /* the usual width of a splat */

/* One row for each channel, on a periodic grid: point i is at -pi + 2 pi i / points. Any rows will do, but
 * the fastest are aligned to 32 bytes, and so padded to a multiple of 8 floats. Padding is never touched. */
typedef struct lw_field {
    float *data;
    size_t channels;
    size_t points;
    size_t stride; /* floats from one row to the next */
} lw_field;

typedef struct lw_samples {
    const float *positions; /* [count], in radians, in any order; they wrap around */
    const float *values;    /* [count][the field's channels] */
    size_t count;
    size_t stride; /* floats from one sample's values to the next */
} lw_samples;

/* With g = exp(-distance^2 / (2 sigma^2)), summed over all ways round the circle, each sample adds value * g
 * to `values`, and g to `weights`, which is [points] or NULL. Their quotient fills the gaps between samples.
 * Terms of g near e^-88 and below, which no normal float holds, are skipped. `sigma` is from 1e-6 to 2 pi.
 *
 * A sample that is not finite is LW_ERROR_NUMERIC, and nothing is added. */
LW_API lw_status lw_field_splat(const lw_field *values, float *weights, const lw_samples *samples,
                                float sigma, size_t threads);

/* Each channel's first coefficients in the orthonormal DST-II, whose mode k, from 1, is proportional to
 * sin(pi k (i + 1/2) / points). `coefficients->points` is their number, at most the field's. Grids of a
 * multiple of 1,024 points are several times as fast as others. */
LW_API lw_status lw_field_project(const lw_field *coefficients, const lw_field *field, size_t threads);

/* The reverse: `field` becomes the sum of the modes. */
LW_API lw_status lw_field_reconstruct(const lw_field *field, const lw_field *coefficients, size_t threads);

/* Advances each channel by a time `dt` of Burgers' equation, u_t + u u_x = viscosity u_xx, in as many smaller
 * steps as it needs. The sum is kept, and neither the energy nor the range grows. The error is of second
 * order in the grid's spacing dx where |u| dx <= 2 viscosity, and of first order elsewhere.
 *
 * A channel that is not finite, or would need over a million steps, is left as it was: LW_ERROR_NUMERIC. */
LW_API lw_status lw_field_viscous_step(const lw_field *field, float viscosity, float dt, size_t threads);

/* dv/dx - du/dy, by central differences. `plane` has twice the channels of `out`: the rows of u, then those
 * of v. x runs along a row and y across the rows, both over [-pi, pi) and periodic. */
LW_API lw_status lw_field_vorticity(const lw_field *out, const lw_field *plane, size_t threads);

typedef struct lw_field_rule {
    float decay;
    float rate;
    float taper; /* the share of a row in the slopes of a Tukey window, from 0 (none) to 1 (Hann's) */
} lw_field_rule;

/* weights = decay * weights + rate * window * delta */
LW_API lw_status lw_field_update(const lw_field *weights, const lw_field *delta, const lw_field_rule *rule,
                                 size_t threads);

typedef struct lw_field_step_options {
    size_t size;
    float sigma;
    float viscosity;
    float dt;
    lw_field_rule rule;
    size_t threads;
} lw_field_step_options;

#define LW_FIELD_STEP_OPTIONS_INIT                                                                           \
    {                                                                                                        \
        sizeof(lw_field_step_options), LW_FIELD_SIGMA, 0.01F, 0.01F, {1, 1, 0}, 0                            \
    }

/* One step of learning to cancel swirl, with no backward pass. `weights` start as zeros, and are the stream
 * function of a correction: (dW/dy, -dW/dx) / (1 / dx^2 + 1 / dy^2).
 *
 * `plane` becomes the splat of the samples over its weights, after a viscous step, plus that correction.
 * `swirl`, which has the shape of `weights`, becomes its vorticity. Then the weights are updated with delta =
 * -swirl. With the same samples, a decay of 1, no taper and a rate between 0 and 2, the sum of swirl^2 falls
 * at each step. A failure leaves the weights as they were. */
LW_API lw_status lw_field_step(const lw_field *weights, const lw_field *plane, const lw_field *swirl,
                               const lw_samples *samples, const lw_field_step_options *options);

/* With z a channel's standard scores and g their skewness, takes z - (g / 6)(z^2 - 1), held level past its
 * turning point, and gives that the channel's mean and variance. A channel with a value that is not finite,
 * or is beyond 1e30, is left as it was: LW_ERROR_NUMERIC. */
LW_API lw_status lw_field_flatten_skew(const lw_field *field, size_t threads);

/* A row has a window for each token, and a window has a part for each digit of an id, the highest first. A
 * part needs base + 2 points or more. */
typedef struct lw_field_codec {
    size_t tokens;       /* in each channel */
    uint32_t vocabulary; /* ids are below this */
    uint32_t base;       /* from 2 to 1,024 */
} lw_field_codec;

/* Each digit becomes a bump of height 1, at its own place in its part. `ids` is [channels][tokens]. */
LW_API lw_status lw_field_encode(const lw_field *field, const lw_token *ids, const lw_field_codec *codec,
                                 size_t threads);

/* Takes the digit that is nearest to the centre of mass of each bump's upper half. An id beyond the
 * vocabulary becomes the last one. A channel that is not finite is LW_ERROR_NUMERIC. */
LW_API lw_status lw_field_decode(lw_token *ids, const lw_field *field, const lw_field_codec *codec,
                                 size_t threads);

#endif
