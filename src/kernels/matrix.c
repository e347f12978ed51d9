#include "kernels/matrix.h"

#include <assert.h>

#include "base/numbers.h"
#include "kernels/convert.h"

enum {
    WORD = 4,
    LARGEST_BLOCK_WORDS = 52 /* Q6_K */
};

/* In a file, the fifth bit of weight i of Q5_0 or Q5_1 is bit i of a word. Here it is bit i / 4 of byte i
 * % 4. */
static uint32_t spread_fifth_bits(uint32_t bits)
{
    uint32_t spread = 0;
    for (unsigned byte = 0; byte < WORD; byte++) {
        uint32_t every_fourth = (bits >> byte) & 0x11111111U;
        every_fourth = (every_fourth | every_fourth >> 3) & 0x03030303U;
        every_fourth = (every_fourth | every_fourth >> 6) & 0x000F000FU;
        spread |= ((every_fourth | every_fourth >> 12) & 0xFFU) << (8 * byte);
    }
    return spread;
}

static size_t words_in_block(lw_type_traits traits)
{
    return (traits.block_bytes - traits.halves * sizeof(lw_f16)) / WORD;
}

/* Writes item i of row r, which starts at rows[r] + offset, to out[i][r]. Returns the end of what it wrote.
 */
static inline uint8_t *interleave(uint8_t *restrict out, const uint8_t *const rows[LW_PANEL], size_t offset,
                                  size_t items, size_t item_bytes)
{
    for (size_t i = 0; i < items; i++) {
        for (size_t row = 0; row < LW_PANEL; row++) {
            memcpy(out, rows[row] + offset + i * item_bytes, item_bytes);
            out += item_bytes;
        }
    }
    return out;
}

void lw_matrix_set_panel(const lw_matrix *matrix, size_t panel, const uint8_t *const rows[LW_PANEL])
{
    uint8_t *out = lw_panel_data(matrix, panel);
    if (matrix->type == LW_F32) {
        interleave(out, rows, 0, matrix->columns, sizeof(float));
        return;
    }
    if (!lw_is_quantised(matrix->type)) {
        interleave(out, rows, 0, matrix->columns, sizeof(uint16_t));
        return;
    }

    lw_type_traits traits = lw_traits(matrix->type);
    size_t words = words_in_block(traits);
    size_t scales_at = traits.scales_last ? words * WORD : 0;
    size_t words_at = traits.scales_last ? 0 : traits.halves * sizeof(lw_f16);
    size_t row_bytes = lw_row_bytes(matrix->type, matrix->columns);
    for (size_t block = 0; block < row_bytes; block += traits.block_bytes) {
        out = interleave(out, rows, block + scales_at, traits.halves, sizeof(lw_f16));
        uint32_t *first_words = (uint32_t *)out;
        out = interleave(out, rows, block + words_at, words, WORD);
        if (matrix->type == LW_Q5_0 || matrix->type == LW_Q5_1) {
            for (size_t row = 0; row < LW_PANEL; row++) {
                first_words[row] = spread_fifth_bits(first_words[row]);
            }
        }
    }
}

/* One row's block, taken out of its panel. */
typedef struct row_block {
    float f16s[2];
    uint16_t bits; /* the half that is not a scale */
    uint8_t bytes[LARGEST_BLOCK_WORDS * WORD];
} row_block;

static int bits_of(uint8_t byte, size_t shift, size_t count)
{
    return (byte >> shift) & ((1 << count) - 1);
}

/* Bytes: Q8_0 has 32 codes. Q4_0 has 16, with weight i in the low nibble and i + 16 in the high one. Q5_0 has
 * 4 of fifth bits before those. Q4_1 and Q5_1 are laid out alike, but their codes are unsigned and their
 * second half is added to each weight. */
static lw_weight_group decode_small_block(const row_block *block, lw_type type)
{
    lw_weight_group out = {.scale = {block->f16s[0], block->f16s[0]},
                           .minimum = {-block->f16s[1], -block->f16s[1]}};
    const uint8_t *bytes = block->bytes;
    for (size_t i = 0; i < LW_GROUP; i++) {
        if (type == LW_Q8_0) {
            out.q[i] = (int8_t)bytes[i];
        } else if (type == LW_Q4_0 || type == LW_Q4_1) {
            out.q[i] = (int8_t)(bits_of(bytes[i % 16], i / 16 * 4, 4) - (type == LW_Q4_0 ? 8 : 0));
        } else {
            int fifth = bits_of(bytes[i % WORD], i / WORD, 1);
            out.q[i] = (int8_t)(bits_of(bytes[WORD + i % 16], i / 16 * 4, 4) + 16 * fifth -
                                (type == LW_Q5_0 ? 16 : 0));
        }
    }
    return out;
}

/* Bytes: 12 that hold a 6-bit scale and minimum for each of 8 groups; for Q5_K, 32 of fifth bits; 128 of
 * nibbles, in which two groups share 32 bytes. */
static lw_weight_group decode_q4_q5_k(const row_block *block, size_t group, bool five)
{
    const uint8_t *packed = block->bytes + group % 4;
    int scale = bits_of(packed[0], 0, 6);
    int minimum = bits_of(packed[4], 0, 6);
    if (group >= 4) {
        scale = bits_of(packed[8], 0, 4) + 16 * bits_of(packed[0], 6, 2);
        minimum = bits_of(packed[8], 4, 4) + 16 * bits_of(packed[4], 6, 2);
    }
    float step = block->f16s[0] * (float)scale;
    float least = block->f16s[1] * (float)minimum;
    lw_weight_group out = {.scale = {step, step}, .minimum = {least, least}};

    const uint8_t *fifths = block->bytes + 12;
    const uint8_t *nibbles = fifths + (five ? 32 : 0) + group / 2 * 32;
    for (size_t i = 0; i < LW_GROUP; i++) {
        out.q[i] =
            (int8_t)(bits_of(nibbles[i], group % 2 * 4, 4) + (five ? 16 * bits_of(fifths[i], group, 1) : 0));
    }
    return out;
}

/* Bytes: 128 of low nibbles and 64 of high bit pairs, each in two halves of four groups; 16 signed scales. */
static lw_weight_group decode_q6_k(const row_block *block, size_t group)
{
    const uint8_t *low = block->bytes + group / 4 * 64 + group % 2 * 32;
    const uint8_t *high = block->bytes + 128 + group / 4 * 32;
    const int8_t *scales = (const int8_t *)block->bytes + 192 + group * 2;
    lw_weight_group out = {.scale = {block->f16s[0] * (float)scales[0], block->f16s[0] * (float)scales[1]}};
    for (size_t i = 0; i < LW_GROUP; i++) {
        out.q[i] =
            (int8_t)(bits_of(low[i], group % 4 / 2 * 4, 4) + 16 * bits_of(high[i], group % 4 * 2, 2) - 32);
    }
    return out;
}

/* Bytes: 16 that hold a 4-bit scale and minimum for each 16 weights; 64 of bit pairs, in which four groups
 * share 32 bytes. */
static lw_weight_group decode_q2_k(const row_block *block, size_t group)
{
    lw_weight_group out;
    for (size_t part = 0; part < 2; part++) {
        uint8_t packed = block->bytes[2 * group + part];
        out.scale[part] = block->f16s[0] * (float)bits_of(packed, 0, 4);
        out.minimum[part] = block->f16s[1] * (float)bits_of(packed, 4, 4);
    }
    const uint8_t *pairs = block->bytes + 16 + group / 4 * 32;
    for (size_t i = 0; i < LW_GROUP; i++) {
        out.q[i] = (int8_t)bits_of(pairs[i], group % 4 * 2, 2);
    }
    return out;
}

/* Bytes: 32 of third bits; 64 of bit pairs, as in Q2_K; 8 of the low nibbles of 16 scales, and 4 of their
 * high bit pairs. */
static lw_weight_group decode_q3_k(const row_block *block, size_t group)
{
    lw_weight_group out = {0};
    const uint8_t *packed = block->bytes + 96;
    for (size_t part = 0; part < 2; part++) {
        size_t s = 2 * group + part;
        int scale = bits_of(packed[s % 8], s / 8 * 4, 4) + 16 * bits_of(packed[8 + s % 4], s / 4 * 2, 2);
        out.scale[part] = block->f16s[0] * (float)(scale - 32);
    }
    const uint8_t *pairs = block->bytes + 32 + group / 4 * 32;
    for (size_t i = 0; i < LW_GROUP; i++) {
        out.q[i] = (int8_t)(bits_of(pairs[i], group % 4 * 2, 2) + 4 * bits_of(block->bytes[i], group, 1) - 4);
    }
    return out;
}

/* 16 bytes of nibbles, laid out as in Q4_0. */
static lw_weight_group decode_iq4(const uint8_t *nibbles, float scale)
{
    lw_weight_group out = {.scale = {scale, scale}};
    for (size_t i = 0; i < LW_GROUP; i++) {
        out.q[i] = lw_levels(LW_LEVELS_IQ4)[bits_of(nibbles[i % 16], i / 16 * 4, 4)];
    }
    return out;
}

/* The second half has the high bit pairs of 8 scales. Bytes: 4 of their low nibbles; 16 for each group. */
static lw_weight_group decode_iq4_xs(const row_block *block, size_t group)
{
    int scale = bits_of(block->bytes[group / 2], group % 2 * 4, 4) + 16 * (block->bits >> (2 * group) & 3);
    return decode_iq4(block->bytes + 4 + group * 16, block->f16s[0] * (float)(scale - 32));
}

/* widen.h has its layout. */
static lw_weight_group decode_wide_iq(const row_block *block, size_t group)
{
    const uint8_t *scales = block->bytes + 2 * group;
    float eighth = block->f16s[0] / 8;
    lw_weight_group out = {.scale = {eighth * (float)scales[0], eighth * (float)scales[1]}};
    const uint8_t *nibbles = block->bytes + 16 + group * 16;
    for (size_t i = 0; i < LW_GROUP; i++) {
        out.q[i] = lw_levels(block->bits)[bits_of(nibbles[i / 8 * 4 + i % 4], i / 4 % 2 * 4, 4)];
    }
    return out;
}

static lw_weight_group decode(const row_block *block, size_t group, lw_type type)
{
    switch (type) {
    case LW_Q2_K:
        return decode_q2_k(block, group);
    case LW_Q3_K:
        return decode_q3_k(block, group);
    case LW_Q4_K:
    case LW_Q5_K:
        return decode_q4_q5_k(block, group, type == LW_Q5_K);
    case LW_Q6_K:
        return decode_q6_k(block, group);
    case LW_IQ4_NL:
        return decode_iq4(block->bytes, block->f16s[0]);
    case LW_IQ4_XS:
        return decode_iq4_xs(block, group);
    case LW_WIDE_IQ:
        return decode_wide_iq(block, group);
    default:
        return decode_small_block(block, type);
    }
}

lw_weight_group lw_matrix_get_group(const lw_matrix *matrix, size_t row, size_t group)
{
    assert(lw_is_quantised(matrix->type));
    lw_type_traits traits = lw_traits(matrix->type);
    size_t groups_in_block = traits.block_length / LW_GROUP;
    const uint8_t *at = lw_panel_data(matrix, row / LW_PANEL);
    at += group / groups_in_block * traits.block_bytes * LW_PANEL;

    row_block block = {0};
    for (size_t i = 0; i < traits.halves; i++) {
        if (i < traits.scales) {
            block.f16s[i] = lw_float_at(at, LW_F16, row % LW_PANEL);
        } else {
            block.bits = ((const uint16_t *)at)[row % LW_PANEL];
        }
        at += LW_PANEL * sizeof(lw_f16);
    }
    for (size_t i = 0; i < words_in_block(traits); i++) {
        memcpy(block.bytes + i * WORD, at + (i * LW_PANEL + row % LW_PANEL) * WORD, WORD);
    }
    return decode(&block, group % groups_in_block, matrix->type);
}

void lw_matrix_get_row(float *out, const lw_matrix *matrix, size_t row)
{
    if (!lw_is_quantised(matrix->type)) {
        const uint8_t *panel = lw_panel_data(matrix, row / LW_PANEL);
        for (size_t i = 0; i < matrix->columns; i++) {
            out[i] = lw_float_at(panel, matrix->type, i * LW_PANEL + row % LW_PANEL);
        }
        return;
    }
    for (size_t first = 0; first < matrix->columns; first += LW_GROUP) {
        lw_weight_group group = lw_matrix_get_group(matrix, row, first / LW_GROUP);
        for (size_t i = 0; i < lw_min(LW_GROUP, matrix->columns - first); i++) {
            out[first + i] = group.scale[i / 16] * (float)group.q[i] - group.minimum[i / 16];
        }
    }
}
