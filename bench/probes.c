/* Compiled once for each instruction set. PROBES names the table that it defines. */
#include "probes.h"

#include <string.h>

/* OPAQUE(x) makes the compiler forget what a register holds, so that it can neither hoist work out of a loop
 * nor drop it. */
#if defined(__AVX512VNNI__)
#include <immintrin.h>
#define NAME "avx512"
#define OPAQUE(x) __asm__ volatile("" : "+v"(x))
typedef __m512i vector;

static vector dot(vector sum, vector a, vector b)
{
    return _mm512_dpbusd_epi32(sum, a, b);
}

#elif defined(__AVX2__)
#include <immintrin.h>
#define NAME "avx2"
#define OPAQUE(x) __asm__ volatile("" : "+x"(x))
typedef __m256i vector;

static vector dot(vector sum, vector a, vector b)
{
    return _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1)));
}

#elif defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
#define NAME "neon"
#define OPAQUE(x) __asm__ volatile("" : "+w"(x))
typedef int32x4_t vector;

static vector dot(vector sum, vector a, vector b)
{
    return vdotq_s32(sum, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
}

#else
#define NAME "plain"
typedef uint64_t vector __attribute__((vector_size(16)));
#endif

static uint64_t read_lines(const uint8_t *data, size_t lines, read_pattern pattern)
{
    size_t span = lines / pattern.streams * PROBE_LINE;
    vector seen = {0};
    for (size_t at = 0; at < span; at += PROBE_LINE) {
        for (size_t stream = 0; stream < pattern.streams; stream++) {
            const uint8_t *line = data + stream * span + at;
            if (pattern.prefetch > 0) {
                __builtin_prefetch(line + pattern.prefetch);
            }
            for (size_t i = 0; i < PROBE_LINE; i += sizeof(vector)) {
                vector part;
                memcpy(&part, line + i, sizeof part);
                seen ^= part;
            }
        }
    }

    uint64_t words[sizeof seen / sizeof(uint64_t)];
    memcpy(words, &seen, sizeof seen);
    uint64_t result = 0;
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++) {
        result ^= words[i];
    }
    return result;
}

#ifdef OPAQUE

/* As many independent sums as the registers hold, to hide the latency of each. */
enum {
    SUMS = sizeof(vector) == 32 ? 12 : 20
};

static uint64_t multiply(size_t steps)
{
    vector a;
    vector b;
    memset(&a, 37, sizeof a);
    memset(&b, 91, sizeof b);
    vector sums[SUMS] = {0};
    for (size_t step = 0; step < steps; step++) {
#pragma GCC unroll 20
        for (size_t i = 0; i < SUMS; i++) {
            OPAQUE(a);
            vector sum = dot(sums[i], a, b);
            OPAQUE(sum);
            sums[i] = sum;
        }
    }
    return (uint64_t)steps * SUMS * 2 * sizeof(vector);
}

const probes PROBES = {NAME, read_lines, multiply};

#else

const probes PROBES = {NAME, read_lines, NULL};

#endif
