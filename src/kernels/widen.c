#include "kernels/widen.h"

#include <assert.h>
#include <string.h>

#include "kernels/codebooks.h"

enum {
    OCTETS = 32, /* of eight weights, in a block */
    NEGATIVE = 8 /* the bit of a nibble; in IQ1, that of the shift by -1/8 */
};

/* Eight weights of a block. */
typedef struct octet {
    uint32_t nibbles; /* the first weight's is lowest, and none has NEGATIVE yet */
    uint32_t signs;   /* a bit for each */
    uint32_t scale;
} octet;

static uint32_t number_at(const uint8_t *bytes, size_t count)
{
    uint32_t number = 0;
    memcpy(&number, bytes, count);
    return number;
}

/* The index-th run of `width` bits, which divides 8. */
static uint32_t field(const uint8_t *bytes, size_t index, size_t width)
{
    return bytes[index * width / 8] >> (index * width % 8) & ((1U << width) - 1);
}

/* The eighth sign is the one that makes the count even. */
static uint32_t complete_signs(uint32_t seven)
{
    seven &= 0x7F;
    return seven | (uint32_t)__builtin_parity(seven) << 7;
}

static uint32_t spread_pairs(uint32_t pairs)
{
    pairs = (pairs | pairs << 8) & 0x00FF00FFU;
    pairs = (pairs | pairs << 4) & 0x0F0F0F0FU;
    return (pairs | pairs << 2) & 0x33333333U;
}

static octet of_iq1(uint32_t index, bool shifts_down, uint32_t scale)
{
    const uint32_t first_level = 0x33333333U; /* IQ2's come before */
    return (octet){spread_pairs(lw_codebook_iq1[index]) + first_level, shifts_down ? 0xFF : 0, 2 * scale + 1};
}

/* d; 32 low bytes of indices; for each group, 16 bits: 3 more of each index, 3 of scale, the shift. */
static octet read_iq1_s(const uint8_t *block, size_t i)
{
    uint32_t high = number_at(block + 34 + i / 4 * 2, 2);
    return of_iq1(block[2 + i] | (high >> (i % 4 * 3) & 7) << 8, high >> 15, high >> 12 & 7);
}

/* 32 low bytes of indices; a nibble for each, of 3 more bits and the shift; four times 16 bits, of four
 * scales and a nibble of d. */
static octet read_iq1_m(const uint8_t *block, size_t i)
{
    uint32_t high = field(block + 32, i, 4);
    uint32_t scales = number_at(block + 48 + i / 8 * 2, 2);
    return of_iq1(block[i] | (high & 7) << 8, high >> 3, scales >> (i / 2 % 4 * 3) & 7);
}

static uint16_t gather_iq1_m_scale(const uint8_t *block)
{
    uint32_t d = 0;
    for (size_t i = 0; i < 4; i++) {
        d |= field(block + 48, 4 * i + 3, 4) << (4 * i);
    }
    return (uint16_t)d;
}

/* d; for each group, 4 indices, and a word of four times 7 signs and a scale. */
static octet read_iq2_xxs(const uint8_t *block, size_t i)
{
    const uint8_t *group = block + 2 + i / 4 * 8;
    uint32_t word = number_at(group + 4, 4);
    return (octet){spread_pairs(lw_codebook_iq2_xxs[group[i % 4]]), complete_signs(word >> (i % 4 * 7)),
                   2 * (word >> 28) + 1};
}

/* d; 32 times 9 bits of index and 7 of signs; 16 nibbles of scales. */
static octet read_iq2_xs(const uint8_t *block, size_t i)
{
    uint32_t bits = number_at(block + 2 + 2 * i, 2);
    return (octet){spread_pairs(lw_codebook_iq2_xs[bits & 511]), complete_signs(bits >> 9),
                   2 * field(block + 66, i / 2, 4) + 1};
}

/* d; 32 low bytes of indices; 32 of signs; the indices' high bit pairs; 16 nibbles of scales. */
static octet read_iq2_s(const uint8_t *block, size_t i)
{
    return (octet){spread_pairs(lw_codebook_iq2_s[block[2 + i] | field(block + 66, i, 2) << 8]),
                   block[34 + i], 2 * field(block + 74, i / 2, 4) + 1};
}

/* d; 64 indices; for each group, a word as in IQ2_XXS. */
static octet read_iq3_xxs(const uint8_t *block, size_t i)
{
    const uint8_t *indices = block + 2 + 2 * i;
    uint32_t word = number_at(block + 66 + i / 4 * 4, 4);
    return (octet){lw_codebook_iq3_xxs[indices[0]] | (uint32_t)lw_codebook_iq3_xxs[indices[1]] << 16,
                   complete_signs(word >> (i % 4 * 7)), 2 * (2 * (word >> 28) + 1)};
}

/* d; 64 low bytes of indices; their ninth bits; 32 bytes of signs; 8 nibbles of scales. */
static octet read_iq3_s(const uint8_t *block, size_t i)
{
    octet out = {.signs = block[74 + i], .scale = 8 * (2 * field(block + 106, i / 4, 4) + 1)};
    for (size_t half = 0; half < 2; half++) {
        uint32_t index = block[2 + 2 * i + half] | field(block + 66, 2 * i + half, 1) << 8;
        out.nibbles |= (uint32_t)lw_codebook_iq3_s[index] << (16 * half);
    }
    return out;
}

static void write_octet(uint8_t *out, octet o)
{
    for (size_t i = 0; i < 4; i++) {
        uint32_t low = (o.nibbles >> (4 * i) & 15) | (o.signs >> i & 1) * NEGATIVE;
        uint32_t high = (o.nibbles >> (4 * i + 16) & 15) | (o.signs >> (i + 4) & 1) * NEGATIVE;
        out[i] = (uint8_t)(low | high << 4);
    }
}

void lw_widen_row(uint8_t *out, const uint8_t *row, lw_type type, size_t length)
{
    static const struct {
        octet (*read)(const uint8_t *block, size_t i);
        uint16_t level_set;
    } formats[LW_STORED_TYPE_COUNT] = {
        [LW_IQ1_S] = {read_iq1_s, LW_LEVELS_IQ1_IQ2},     [LW_IQ1_M] = {read_iq1_m, LW_LEVELS_IQ1_IQ2},
        [LW_IQ2_XXS] = {read_iq2_xxs, LW_LEVELS_IQ1_IQ2}, [LW_IQ2_XS] = {read_iq2_xs, LW_LEVELS_IQ1_IQ2},
        [LW_IQ2_S] = {read_iq2_s, LW_LEVELS_IQ1_IQ2},     [LW_IQ3_XXS] = {read_iq3_xxs, LW_LEVELS_IQ3_XXS},
        [LW_IQ3_S] = {read_iq3_s, LW_LEVELS_IQ3_S},
    };
    assert(formats[type].read);
    for (const uint8_t *end = row + lw_row_bytes(type, length); row < end;
         row += lw_traits(type).block_bytes) {
        uint16_t halves[2] = {type == LW_IQ1_M ? gather_iq1_m_scale(row) : (uint16_t)number_at(row, 2),
                              formats[type].level_set};
        memcpy(out, halves, sizeof halves);
        uint8_t *scales = out + sizeof halves;
        uint8_t *nibbles = scales + OCTETS / 2;
        for (size_t i = 0; i < OCTETS; i++) {
            octet o = formats[type].read(row, i);
            scales[i / 2] = (uint8_t)o.scale;
            write_octet(nibbles + 4 * i, o);
        }
        out += lw_traits(LW_WIDE_IQ).block_bytes;
    }
}
