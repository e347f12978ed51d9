/* AVX2 with FMA and F16C. simd/simd.h says what each primitive does. */
#ifndef LW_KERNELS_AVX2_VEC_H
#define LW_KERNELS_AVX2_VEC_H

#include <immintrin.h>

#define LANES 8
#define NAMED(name) name##_avx2

#include "kernels/simd/types.h"

enum {
    GEMM_VECTORS = 2,
    MATMUL_TOKENS = 4,
    DOT16_ROWS = 6,
    FEW_TILES = 1,
    DECODE_STREAMS = 4
};

INLINE vf vf_splat(float x)
{
    return _mm256_set1_ps(x);
}

INLINE vi vi_splat(int32_t x)
{
    return (vi)_mm256_set1_epi32(x);
}

INLINE vf vf_fma(vf a, vf b, vf c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vf vf_max(vf a, vf b)
{
    return _mm256_max_ps(a, b);
}

INLINE vf vf_min(vf a, vf b)
{
    return _mm256_min_ps(a, b);
}

INLINE vi vi_max(vi a, vi b)
{
    return (vi)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

INLINE vf vf_load_f16(const void *p)
{
    return _mm256_cvtph_ps(_mm_loadu_si128(p));
}

INLINE vf vf_load_bf16(const void *p)
{
    return (vf)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(p)), 16);
}

INLINE vf vf_load_bytes(const void *p)
{
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(p)));
}

INLINE void vf_store_f16(void *p, vf x)
{
    _mm_storeu_si128(p, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vi vi_load_table(const void *p)
{
    return (vi)_mm256_broadcastsi128_si256(_mm_loadu_si128(p));
}

INLINE vi vi_look_up(vi table, vi indices)
{
    return (vi)_mm256_shuffle_epi8((__m256i)table, (__m256i)indices);
}

INLINE void vi_store_32_bytes(void *p, const vi *x)
{
    __m256i low = _mm256_packs_epi32((__m256i)x[0], (__m256i)x[1]);
    __m256i high = _mm256_packs_epi32((__m256i)x[2], (__m256i)x[3]);
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256(p, _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), order));
}

/* A partial sum is two 16-bit halves. They may wrap on the way, but the debt brings them back into range: 16
 * products of 16 * 127, or 8 of 32 * 127, fit. So a whole group is widened only once. */
INLINE vi dot_start(vi debts, int offset_log2)
{
    return (vi)_mm256_slli_epi16((__m256i)debts, offset_log2);
}

INLINE vi dot_add(vi partial, vi w, vi x)
{
    return (vi)_mm256_add_epi16((__m256i)partial, _mm256_maddubs_epi16((__m256i)w, (__m256i)x));
}

INLINE vi dot_finish(vi partial)
{
    return (vi)_mm256_madd_epi16((__m256i)partial, _mm256_set1_epi16(1));
}

INLINE vi dot8_prepare(vi w)
{
    return (vi)((vu)w ^ 0x80808080U);
}

INLINE vi dot8_start(vi debts)
{
    return (vi)_mm256_madd_epi16((__m256i)debts, _mm256_set1_epi16(128));
}

/* maddubs does not saturate, thanks to the bound on the pairs of lw_codes. */
INLINE vi dot8_add(vi sum, vi w, vi x)
{
    return sum + dot_finish((vi)_mm256_maddubs_epi16((__m256i)w, (__m256i)x));
}

#define HAS_DOT16

INLINE void dot16_load(vi pairs[2], const void *one, const void *other)
{
    __m256i first = _mm256_cvtepi8_epi16(_mm_loadu_si128(one));
    __m256i second = _mm256_cvtepi8_epi16(_mm_loadu_si128(other));
    pairs[0] = (vi)_mm256_unpacklo_epi16(first, second);
    pairs[1] = (vi)_mm256_unpackhi_epi16(first, second);
}

INLINE vi dot16_add(vi sum, vi a, vi b)
{
    return sum + (vi)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

INLINE void dot16_finish(vi sums[2])
{
    __m256i low = (__m256i)sums[0];
    sums[0] = (vi)_mm256_permute2x128_si256(low, (__m256i)sums[1], 0x20);
    sums[1] = (vi)_mm256_permute2x128_si256(low, (__m256i)sums[1], 0x31);
}

/* Left alone, GCC regroups a chain of integer sums into a tree that needs more than the 16 registers. */
INLINE vi vi_settle(vi x)
{
    __asm__("" : "+x"(x));
    return x;
}

#endif
