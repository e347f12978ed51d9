/* The wave field's kernels. Unlike the others they take any length, since their rows are a caller's. */
#ifndef LW_KERNELS_FIELD_H
#define LW_KERNELS_FIELD_H

#include <math.h>

#include "kernels/types.h"

/* At point i, 2^(factor * (whole + i + fraction)^2), with a factor below 0. The two parts keep the distance
 * exact near the top of a narrow bell. */
typedef struct lw_bell {
    float whole;
    float fraction;
    float factor;
} lw_bell;

/* x_factor * (east - west) + y_factor * (north - south) */
typedef struct lw_stencil {
    const float *east;
    const float *west;
    const float *north;
    const float *south;
    float x_factor;
    float y_factor;
} lw_stencil;

/* With z = clamp((x - centre) * scale, low, high): (z - curve * (z^2 - 1)) * gain + shift */
typedef struct lw_bend {
    float centre;
    float scale;
    float low;
    float high;
    float curve;
    float gain;
    float shift;
} lw_bend;

/* A value is within them if it is finite, and strays from [least, greatest] by at most `margin` times that
 * range. Where the range is not above 0, or `least` is NULL, any finite value is. */
typedef struct lw_bounds {
    const float *least;
    const float *greatest;
    float margin;
} lw_bounds;

static inline bool lw_is_within(float x, const lw_bounds *bounds, size_t index)
{
    if (!isfinite(x) || !bounds->least) {
        return isfinite(x);
    }
    float range = bounds->greatest[index] - bounds->least[index];
    float slack = bounds->margin * range;
    return !(range > 0 && (x < bounds->least[index] - slack || x > bounds->greatest[index] + slack));
}

enum {
    LW_STRANDS = 32, /* that a row is cut into */
    LW_STRAND_STEP = 32,
    LW_MODES = 64
};

/* Some of the terms of a sine transform of a row of 32 strands. They are for LW_MODES modes, of which the
 * first is 1 more than a multiple of LW_MODES, and for LW_STRAND_STEP places in each strand from `first` on.
 * Odd strands count their places backwards.
 *
 * A mode's angle at a place of any strand is, but for its sign, that in strand 0 plus a multiple of 2 pi
 * / 32. So a 32-point Fourier transform across the strands does most of the work, and only the angles of
 * strand 0 are needed. */
typedef struct lw_modes {
    float sines[LW_MODES][LW_STRAND_STEP];
    float cosines[LW_MODES][LW_STRAND_STEP];
    size_t strand; /* points in each */
    size_t first;
} lw_modes;

/* The sine of `turns` times 2 pi / 32. */
static inline float lw_strand_sine(size_t turns)
{
    static const float quarter[] = {
        0, 0.195090322F, 0.382683432F, 0.555570233F, 0.707106781F, 0.831469612F, 0.923879533F, 0.980785280F,
        1};
    size_t within = turns % 16;
    return (turns % 32 < 16 ? 1.0F : -1.0F) * quarter[within <= 8 ? within : 16 - within];
}

static inline float lw_strand_cosine(size_t turns)
{
    return lw_strand_sine(turns + 8);
}

typedef struct lw_field_kernels {
    /* out = bell, or out += bell. What is too small for a normal float is 0. */
    void (*bell)(float *out, lw_bell bell, bool add, size_t length);

    /* sums += the row's terms, or row (+)= the modes times their coefficients. */
    void (*to_modes)(float sums[LW_MODES], const float *row, const lw_modes *modes);
    void (*from_modes)(float *row, const float coefficients[LW_MODES], const lw_modes *modes, bool add);

    /* out[i] = u[i] - ratio * (flux(u[i], u[i + 1]) - flux(u[i - 1], u[i])), which reads u[-1] and u[length].
     * flux(l, r) = (l^2 + r^2) / 4 - max(speed, |l|, |r|) * (r - l) / 2 */
    void (*burgers)(float *out, const float *u, float ratio, float speed, size_t length);

    /* out = stencil, or out += stencil */
    void (*differences)(float *out, const lw_stencil *stencil, bool add, size_t length);

    /* w = decay * w + gains * delta */
    void (*update)(float *w, float decay, const float *gains, const float *delta, size_t length);

    /* The sums of z, z^2 and z^3, for z = (x - centre) * scale. */
    void (*moments)(float sums[3], const float *x, float centre, float scale, size_t length);
    void (*bend)(float *x, const lw_bend *bend, size_t length);

    /* The index at the centre of mass of what stands above half the greatest value; 0 if nothing does. */
    float (*centre)(const float *x, size_t length);

    /* As lw_largest_magnitude(). */
    float (*largest)(const float *x, size_t length);

    /* These read `x` in any of the float types. */
    bool (*within)(const void *x, lw_type type, const lw_bounds *bounds, size_t length);

    /* The sum of (known - scale * x)^2, over the places where `known` is not NaN. */
    float (*residual)(const float *known, const void *x, lw_type type, float scale, size_t length);
} lw_field_kernels;

#endif
