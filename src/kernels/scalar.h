/* The constants and scalar formulas that the plain and the vector kernels share. */
#ifndef LW_KERNELS_SCALAR_H
#define LW_KERNELS_SCALAR_H

#include <float.h>
#include <math.h>

#include "base/numbers.h"

#define LW_LOG2_E 1.44269504F
#define LW_ROOT_HALF 0.707106781F

/* Adding this rounds a float below 2^22 to an integer, which is then in the low bits of the sum. */
#define LW_ROUNDER 0x1.8p23F

/* Attention weights this far below the greatest count as zero. Denormals, which are slow, then never arise.
 */
#define LW_LEAST_WEIGHT_LOG2 (-64.0F)
#define LW_LEAST_NORMAL_LOG2 (-125.0F)

/* Both gates are x * sigmoid(z). In base 2, z = x * (linear + cubic * x^2). */
#define LW_GELU_LINEAR (2 * 0.797884561F * LW_LOG2_E)
#define LW_GELU_CUBIC (0.044715F * LW_GELU_LINEAR)

/* Beyond this a gate is flat or straight, and its cubic could overflow. */
#define LW_GATE_REACH 1e4F

/* Minimax polynomials for |f| <= 1/2, highest power first: 2^f within 1e-7 of its value; and, in f^2,
 * sin(f pi/2) / f and cos(f pi/2), within 2e-9. */
#define LW_EXP2_TERMS                                                                                        \
    {                                                                                                        \
        0.00132647352F, 0.00967151754F, 0.0555073377F, 0.24022242F, 0.693146978F, 1.0F                       \
    }
#define LW_SINE_TERMS                                                                                        \
    {                                                                                                        \
        -0.0045922857F, 0.0796759017F, -0.645962938F, 1.57079631F                                            \
    }
#define LW_COSINE_TERMS                                                                                      \
    {                                                                                                        \
        0.000904021184F, -0.0208602883F, 0.253669244F, -1.23370054F, 1.0F                                    \
    }

/* To nearest, ties to even, for |x| < 2^22. */
static inline int32_t lw_round_to_int(float x)
{
    return (int32_t)(lw_float_bits(x + LW_ROUNDER) - lw_float_bits(LW_ROUNDER));
}

/* Compares bit patterns, in which a NaN is the largest of all, so that it is not lost. */
static inline float lw_largest_magnitude(const float *x, size_t length)
{
    int32_t largest = 0;
    for (size_t i = 0; i < length; i++) {
        int32_t bits = (int32_t)(lw_float_bits(x[i]) & INT32_MAX);
        largest = bits > largest ? bits : largest;
    }
    return lw_bits_float((uint32_t)largest);
}

/* Added to a number that is about to be squared and rounded, so that the square is no slow denormal. */
#define LW_LEAST_ROOT 0x1p-40F

/* The least f16 above 0, and so the least scale that a cell gets. */
#define LW_LEAST_SCALE 0x1p-24F

/* The factor that takes `largest` to `code`, or 0 where that would overflow. */
static inline float lw_code_factor(float code, float largest)
{
    return largest > 0x1p-100F ? code / largest : 0;
}

/* NaN if the squares overflowed: a scale of 0 would hide that. */
static inline float lw_rms_norm_scale(float squares, size_t length, float epsilon)
{
    return squares <= FLT_MAX ? 1 / sqrtf(squares / (float)length + epsilon) : NAN;
}

/* 2^n for a whole n <= 0, as an attention weight. */
static inline float lw_whole_power_of_two(float n)
{
    return n > LW_LEAST_WEIGHT_LOG2 ? lw_bits_float((uint32_t)((int32_t)n + 127) << 23) : 0;
}

#endif
