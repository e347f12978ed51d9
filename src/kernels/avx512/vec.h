/* AVX-512 with VNNI. simd/simd.h says what each primitive does. */
#ifndef LW_KERNELS_AVX512_VEC_H
#define LW_KERNELS_AVX512_VEC_H

#if defined(LW_EMULATE_AVX512)
#include "kernels/avx512/emulated.h"
#else
#include <immintrin.h>
#endif

#define LANES 16
#define NAMED(name) name##_avx512

#include "kernels/simd/types.h"

enum {
    GEMM_VECTORS = 2,
    MATMUL_TOKENS = 6,
    DOT16_ROWS = 12,
    FEW_TILES = 3,
    DECODE_STREAMS = 1
};

INLINE vf vf_splat(float x)
{
    return _mm512_set1_ps(x);
}

INLINE vi vi_splat(int32_t x)
{
    return (vi)_mm512_set1_epi32(x);
}

INLINE vf vf_fma(vf a, vf b, vf c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vf vf_max(vf a, vf b)
{
    return _mm512_max_ps(a, b);
}

INLINE vf vf_min(vf a, vf b)
{
    return _mm512_min_ps(a, b);
}

INLINE vi vi_max(vi a, vi b)
{
    return (vi)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

INLINE vf vf_load_f16(const void *p)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256(p));
}

INLINE vf vf_load_bf16(const void *p)
{
    return (vf)((vu)_mm512_cvtepu16_epi32(_mm256_loadu_si256(p)) << 16);
}

INLINE vf vf_load_bytes(const void *p)
{
    return __builtin_convertvector((vi)_mm512_cvtepi8_epi32(_mm_loadu_si128(p)), vf);
}

INLINE void vf_store_f16(void *p, vf x)
{
    _mm256_storeu_si256(p, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vi vi_load_table(const void *p)
{
    return (vi)_mm512_broadcast_i32x4(_mm_loadu_si128(p));
}

INLINE vi vi_look_up(vi table, vi indices)
{
    return (vi)_mm512_shuffle_epi8((__m512i)table, (__m512i)indices);
}

INLINE void vi_store_32_bytes(void *p, const vi *x)
{
    _mm256_storeu_si256(
        p, _mm256_set_m128i(_mm512_cvtsepi32_epi8((__m512i)x[1]), _mm512_cvtsepi32_epi8((__m512i)x[0])));
}

INLINE vi dot_start(vi debts, int offset_log2)
{
    return (vi)_mm512_madd_epi16((__m512i)debts, _mm512_set1_epi16((int16_t)(1 << offset_log2)));
}

INLINE vi dot_add(vi partial, vi w, vi x)
{
    return (vi)_mm512_dpbusd_epi32((__m512i)partial, (__m512i)w, (__m512i)x);
}

INLINE vi dot_finish(vi partial)
{
    return partial;
}

/* VNNI sums in 32 bits, so 8-bit weights can be made unsigned like the others. */
INLINE vi dot8_prepare(vi w)
{
    return (vi)((vu)w ^ 0x80808080U);
}

INLINE vi dot8_start(vi debts)
{
    return dot_start(debts, 7);
}

INLINE vi dot8_add(vi sum, vi w, vi x)
{
    return dot_add(sum, w, x);
}

#define HAS_DOT16

INLINE void dot16_load(vi pairs[2], const void *one, const void *other)
{
    __m512i first = _mm512_cvtepi8_epi16(_mm256_loadu_si256(one));
    __m512i second = _mm512_cvtepi8_epi16(_mm256_loadu_si256(other));
    pairs[0] = (vi)_mm512_unpacklo_epi16(first, second);
    pairs[1] = (vi)_mm512_unpackhi_epi16(first, second);
}

INLINE vi dot16_add(vi sum, vi a, vi b)
{
    return (vi)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}

INLINE void dot16_finish(vi sums[2])
{
    const vi order = {0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23};
    __m512i low = (__m512i)sums[0];
    sums[0] = (vi)_mm512_permutex2var_epi32(low, (__m512i)order, (__m512i)sums[1]);
    sums[1] = (vi)_mm512_permutex2var_epi32(low, (__m512i)(order + 8), (__m512i)sums[1]);
}

INLINE vi vi_settle(vi x)
{
    return x;
}

#endif
