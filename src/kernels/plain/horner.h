/* Polynomials in place of libm. */
#ifndef LW_KERNELS_PLAIN_HORNER_H
#define LW_KERNELS_PLAIN_HORNER_H

#include "kernels/scalar.h"

static inline float horner(float x, const float *terms, size_t count)
{
    float sum = terms[0];
    for (size_t i = 1; i < count; i++) {
        sum = sum * x + terms[i];
    }
    return sum;
}

/* 2^x for x <= 0, and 0 from `least` down. */
static inline float exp2_above(float x, float least)
{
    static const float terms[] = LW_EXP2_TERMS;
    if (!(x > least)) {
        return 0;
    }
    int32_t whole = lw_round_to_int(x);
    float fraction = horner(x - (float)whole, terms, LW_COUNT(terms));
    return lw_bits_float(lw_float_bits(fraction) + ((uint32_t)whole << 23));
}

/* limit * tanh(x / limit), and NaN unless x is finite. */
static inline float capped(float x, float limit)
{
    float e = exp2_above(fabsf(x) * (-2 * LW_LOG2_E / limit), LW_LEAST_WEIGHT_LOG2);
    return copysignf(limit * (1 - e) / (1 + e), x) + 0 * x;
}

#endif
