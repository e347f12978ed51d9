/* Small arithmetic, and the 16-bit float formats. */
#ifndef LW_BASE_NUMBERS_H
#define LW_BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define LW_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef uint16_t lw_f16; /* IEEE binary16 */

static inline size_t lw_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t lw_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t lw_ceil_div(size_t n, size_t unit)
{
    return (n + unit - 1) / unit;
}

static inline size_t lw_round_up(size_t n, size_t unit)
{
    return lw_ceil_div(n, unit) * unit;
}

static inline uint32_t lw_float_bits(float x)
{
    uint32_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float lw_bits_float(uint32_t bits)
{
    float x = 0;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline float lw_f16_to_float(lw_f16 h)
{
    uint32_t sign = (uint32_t)(h & 0x8000U) << 16;
    uint32_t magnitude = h & 0x7FFFU;
    if (magnitude < 0x0400U) {
        return lw_bits_float(sign | lw_float_bits((float)magnitude * 0x1p-24F));
    }
    uint32_t rebias = magnitude >= 0x7C00U ? 255 - 31 : 127 - 15;
    return lw_bits_float(sign | ((magnitude << 13) + (rebias << 23)));
}

/* Rounds to nearest, ties to even. */
static inline lw_f16 lw_float_to_f16(float x)
{
    uint32_t sign = (lw_float_bits(x) >> 16) & 0x8000U;
    uint32_t magnitude = lw_float_bits(x) & 0x7FFFFFFFU;
    if (magnitude >= lw_float_bits(65520.0F)) {
        return (lw_f16)(sign | (magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U));
    }
    if (magnitude < lw_float_bits(0x1p-14F)) {
        /* Floats just above 0.5 are 2^-24 apart, as f16 subnormals are, so the addition does the rounding.
         */
        return (lw_f16)(sign | (lw_float_bits(lw_bits_float(magnitude) + 0.5F) - lw_float_bits(0.5F)));
    }
    uint32_t rounded = magnitude + 0xFFFU + ((magnitude >> 13) & 1U);
    return (lw_f16)(sign | ((rounded - ((127U - 15U) << 23)) >> 13));
}

static inline float lw_bf16_to_float(uint16_t b)
{
    return lw_bits_float((uint32_t)b << 16);
}

/* Rounds to nearest, ties to even. */
static inline uint16_t lw_float_to_bf16(float x)
{
    uint32_t bits = lw_float_bits(x);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U) {
        return (uint16_t)((bits >> 16) | 0x40U);
    }
    return (uint16_t)((bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

/* The next number of the SplitMix64 sequence. Any state is a good seed. */
static inline uint64_t lw_random_next(uint64_t *state)
{
    *state += 0x9E3779B97F4A7C15U;
    uint64_t z = *state;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31);
}

/* Adds bytes to a digest, which is the same however they are cut. It is for short things, and for accidents
 * only. */
static inline uint64_t lw_mix_bytes(uint64_t digest, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        digest ^= ((const uint8_t *)data)[i];
        digest = lw_random_next(&digest);
    }
    return digest;
}

/* With its NUL. NULL adds nothing. */
static inline uint64_t lw_mix_text(uint64_t digest, const char *text)
{
    return text ? lw_mix_bytes(digest, text, strlen(text) + 1) : digest;
}

/* Uniform in [0, 1). */
static inline double lw_random_unit(uint64_t *state)
{
    return (double)(lw_random_next(state) >> 11) * 0x1p-53;
}

#endif
