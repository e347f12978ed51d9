/* What the vector kernels are written in. The build puts one instruction set's folder on the include path,
 * and its vec.h supplies:
 *
 *   LANES, NAMED(name)   lanes in a vector; a kernel's name with the set's suffix, for profiles
 *   GEMM_VECTORS         vectors across a float tile of 6 rows
 *   MATMUL_TOKENS       tokens in a quantised tile, which is 2 vectors across
 *   FEW_TILES            such tiles that may each unpack large blocks for themselves, and still gain
 *   DECODE_STREAMS       places in a matrix that one token reads at once
 *   vf_splat, vi_splat, vf_fma (a * b + c), vf_max, vf_min, vi_max
 *   vf_load_f16, vf_load_bf16, vf_load_bytes, vf_store_f16, vi_store_32_bytes (a byte from each of 32 lanes)
 *   dot_start, dot_add, dot_finish
 *                        in each lane, sums (w - offset) * x over the four bytes of successive words. The w
 *                        are unsigned and below 2 * offset, or below 16 with no offset
 *   dot8_start, dot8_add the same for signed 8-bit weights, which go through dot8_prepare first
 *   dot16_load, dot16_add, dot16_finish
 *                        with HAS_DOT16: loads two rows of 2 * LANES signed bytes, as a pair of 16 bits for
 *                        each column, in any order; in each lane, sums the products of two pairs; puts two
 *                        sums into order. DOT16_ROWS is the height of their tile
 *   vi_load_table, vi_look_up
 *                        16 bytes; and for each byte of a vector, which is below 16, that one of them
 *   vi_settle            the identity, where the compiler must not regroup a sum
 */
#ifndef LW_KERNELS_SIMD_SIMD_H
#define LW_KERNELS_SIMD_SIMD_H

#include <vec.h>

#include "base/memory.h"
#include "kernels/install.h"
#include "kernels/scalar.h"

enum {
    PANEL_VECTORS = LW_PANEL / LANES
};

INLINE vu vu_load(const void *p)
{
    vu x;
    memcpy(&x, p, sizeof x);
    return x;
}

INLINE void vu_store(void *p, vu x)
{
    memcpy(p, &x, sizeof x);
}

INLINE vf vf_load(const float *p)
{
    return (vf)vu_load(p);
}

INLINE void vf_store(float *p, vf x)
{
    vu_store(p, (vu)x);
}

/* The 32 bits at p, in every lane. */
INLINE vi vi_splat_word(const void *p)
{
    int32_t word = 0;
    memcpy(&word, p, sizeof word);
    return vi_splat(word);
}

INLINE vf vf_from_ints(vi x)
{
    return __builtin_convertvector(x, vf);
}

/* As lw_round_to_int(). */
INLINE vi vf_round_to_ints(vf x)
{
    return (vi)((vu)(x + LW_ROUNDER) - lw_float_bits(LW_ROUNDER));
}

INLINE vi vi_select(vi mask, vi yes, vi no)
{
    return (mask & yes) | (~mask & no);
}

INLINE vf vf_select(vi mask, vf yes, vf no)
{
    return (vf)vi_select(mask, (vi)yes, (vi)no);
}

/* 0, 1, 2, ... */
INLINE vi vi_lanes(void)
{
    static const int32_t lanes[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (vi)vu_load(lanes);
}

/* Lane i gets lane i ^ distance. After doing so for each power of two, every lane has met every other. */
INLINE vi vi_exchange(vi x, size_t distance)
{
#if defined(__clang__)
    vi out;
    UNROLL
    for (size_t i = 0; i < LANES; i++) {
        out[i] = x[i ^ distance];
    }
    return out;
#else
    return __builtin_shuffle(x, vi_lanes() ^ (int32_t)distance);
#endif
}

INLINE float vf_sum(vf x)
{
    UNROLL
    for (size_t distance = LANES / 2; distance > 0; distance /= 2) {
        x += (vf)vi_exchange((vi)x, distance);
    }
    return x[0];
}

INLINE float vf_greatest(vf x)
{
    UNROLL
    for (size_t distance = LANES / 2; distance > 0; distance /= 2) {
        x = vf_max(x, (vf)vi_exchange((vi)x, distance));
    }
    return x[0];
}

INLINE int32_t vi_greatest(vi x)
{
    UNROLL
    for (size_t distance = LANES / 2; distance > 0; distance /= 2) {
        x = vi_max(x, vi_exchange(x, distance));
    }
    return x[0];
}

INLINE vf vf_horner(vf x, const float *terms, size_t count)
{
    vf sum = vf_splat(terms[0]);
    UNROLL
    for (size_t i = 1; i < count; i++) {
        sum = vf_fma(sum, x, vf_splat(terms[i]));
    }
    return sum;
}

/* 2^x for x <= 0, and 0 from `least` down. */
INLINE vf vf_exp2_above(vf x, float least)
{
    static const float terms[] = LW_EXP2_TERMS;
    vf shifted = x + LW_ROUNDER;
    vf fraction = vf_horner(x - (shifted - LW_ROUNDER), terms, LW_COUNT(terms));
    return (vf)(((vu)fraction + ((vu)shifted << 23)) & (vu)(x > least));
}

/* limit * tanh(x / limit), and NaN unless x is finite. */
INLINE vf vf_capped(vf x, float limit)
{
    vf magnitude = (vf)((vi)x & INT32_MAX);
    vf e = vf_exp2_above(magnitude * (-2 * LW_LOG2_E / limit), LW_LEAST_WEIGHT_LOG2);
    return (vf)((vi)(limit * (1 - e) / (1 + e)) | ((vi)x & INT32_MIN)) + 0 * x;
}

/* A prefetch never faults, so it may point past the end of an array. */
INLINE void prefetch(const void *base, size_t offset, size_t bytes)
{
    UNROLL
    for (size_t i = 0; i < bytes; i += LW_CACHE_LINE) {
        __builtin_prefetch((const char *)base + offset + i);
    }
}

#endif
