/* AVX-512 on an AVX2 machine, for tests: SIMDe, and the conversions that it lacks, as two halves. */
#ifndef LW_KERNELS_AVX512_EMULATED_H
#define LW_KERNELS_AVX512_EMULATED_H

#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

typedef union emulated_halves {
    __m512 floats;
    __m512i integers;
    __m256 float_half[2];
    __m256i integer_half[2];
} emulated_halves;

static inline __m512 emulated_cvtph_ps(__m256i x)
{
    emulated_halves out = {.float_half = {_mm256_cvtph_ps(_mm256_extracti128_si256(x, 0)),
                                          _mm256_cvtph_ps(_mm256_extracti128_si256(x, 1))}};
    return out.floats;
}

static inline __m256i emulated_cvtps_ph(__m512 x)
{
    emulated_halves in = {.floats = x};
    return _mm256_set_m128i(_mm256_cvtps_ph(in.float_half[1], _MM_FROUND_TO_NEAREST_INT),
                            _mm256_cvtps_ph(in.float_half[0], _MM_FROUND_TO_NEAREST_INT));
}

static inline __m512i emulated_cvtepu16_epi32(__m256i x)
{
    emulated_halves out = {.integer_half = {_mm256_cvtepu16_epi32(_mm256_extracti128_si256(x, 0)),
                                            _mm256_cvtepu16_epi32(_mm256_extracti128_si256(x, 1))}};
    return out.integers;
}

static inline __m512i emulated_cvtepi8_epi32(__m128i x)
{
    emulated_halves out = {
        .integer_half = {_mm256_cvtepi8_epi32(x), _mm256_cvtepi8_epi32(_mm_srli_si128(x, 8))}};
    return out.integers;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): these stand in for the intrinsics.
 */
#undef _mm512_madd_epi16 /* SIMDe 0.7.4 gives it the wrong arguments */
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtepi8_epi32
#define _mm512_cvtepi8_epi32 emulated_cvtepi8_epi32
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_cvtph_ps emulated_cvtph_ps
#define _mm512_cvtps_ph(x, rounding) emulated_cvtps_ph(x)
#define _mm512_cvtepu16_epi32 emulated_cvtepu16_epi32
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

#endif
