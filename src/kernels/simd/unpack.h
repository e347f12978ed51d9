/* Brings every quantised type to one form. matrix.c has the layouts. */
#ifndef LW_KERNELS_SIMD_UNPACK_H
#define LW_KERNELS_SIMD_UNPACK_H

#include "kernels/simd/simd.h"

enum {
    GROUP_WORDS = LW_GROUP / 4
};

/* 32 columns of LANES rows: w = scale * (byte of codes - offset) + bias. */
typedef struct unpacked {
    vi codes[GROUP_WORDS];
    vf scale[2]; /* the second is for the last 16 columns, where a type has two */
    vf bias[2];
    vf gap; /* an odd size spreads the members that a type uses over all the sets of a cache */
} unpacked;

typedef struct code_form {
    uint8_t offset_log2; /* 0 for no offset */
    uint8_t scales;
    bool biased;
    bool eight_bit; /* the codes are signed bytes, or stand for such */
} code_form;

INLINE code_form form_of(lw_type type)
{
    static const code_form forms[LW_TYPE_COUNT] = {
        [LW_Q8_0] = {.scales = 1, .eight_bit = true},
        [LW_Q4_0] = {.offset_log2 = 3, .scales = 1},
        [LW_Q4_1] = {.scales = 1, .biased = true},
        [LW_Q5_0] = {.offset_log2 = 4, .scales = 1},
        [LW_Q5_1] = {.offset_log2 = 4, .scales = 1, .biased = true},
        [LW_Q4_K] = {.scales = 1, .biased = true},
        [LW_Q5_K] = {.offset_log2 = 4, .scales = 1, .biased = true},
        [LW_Q6_K] = {.offset_log2 = 5, .scales = 2},
        [LW_Q2_K] = {.scales = 2, .biased = true},
        [LW_Q3_K] = {.offset_log2 = 2, .scales = 2},
        [LW_IQ4_NL] = {.scales = 1, .eight_bit = true},
        [LW_IQ4_XS] = {.scales = 1, .eight_bit = true},
        [LW_WIDE_IQ] = {.scales = 2, .eight_bit = true},
    };
    return forms[type];
}

INLINE bool has_paired_nibbles(lw_type type)
{
    return type == LW_Q4_0 || type == LW_Q4_1 || type == LW_Q5_0 || type == LW_Q5_1 || type == LW_IQ4_NL ||
           type == LW_IQ4_XS;
}

/* LANES rows of one block of a panel. */
typedef struct block_view {
    const uint8_t *f16s;
    const uint8_t *words;
} block_view;

INLINE block_view view_block(const uint8_t *block, size_t first_row, lw_type type)
{
    const uint8_t *words = block + lw_traits(type).halves * LW_PANEL * sizeof(lw_f16);
    return (block_view){block + first_row * sizeof(lw_f16), words + first_row * sizeof(uint32_t)};
}

INLINE vf f16_at(block_view block, size_t index)
{
    return vf_load_f16(block.f16s + index * LW_PANEL * sizeof(lw_f16));
}

/* The half that is not a scale, in the top 16 bits. */
INLINE vu bits_at(block_view block)
{
    return (vu)vf_load_bf16(block.f16s + LW_PANEL * sizeof(lw_f16));
}

INLINE vu word_at(block_view block, size_t index)
{
    return vu_load(block.words + index * LW_PANEL * sizeof(uint32_t));
}

/* In each byte, `count` bits moved from bit `from` to bit `to`, and nothing else. */
INLINE vi move_bits(vu word, size_t from, size_t to, size_t count)
{
    uint32_t mask = 0x01010101U * (((1U << count) - 1) << to);
    return (vi)((from >= to ? word >> (from - to) : word << (to - from)) & mask);
}

INLINE vi look_up(size_t level_set, vu word, size_t nibble)
{
    return vi_look_up(dot8_prepare(vi_load_table(lw_levels(level_set))), move_bits(word, nibble * 4, 0, 4));
}

/* The codes of columns [4 * i, 4 * i + 4) of a group, which counts within its block. */
INLINE vi codes_at(block_view block, size_t group, size_t i, lw_type type)
{
    switch (type) {
    case LW_Q4_0:
    case LW_Q4_1:
        return move_bits(word_at(block, i % 4), i / 4 * 4, 0, 4);
    case LW_Q5_0:
    case LW_Q5_1:
        return move_bits(word_at(block, 1 + i % 4), i / 4 * 4, 0, 4) | move_bits(word_at(block, 0), i, 4, 1);
    case LW_Q4_K:
        return move_bits(word_at(block, 3 + group / 2 * GROUP_WORDS + i), group % 2 * 4, 0, 4);
    case LW_Q5_K:
        return move_bits(word_at(block, 11 + group / 2 * GROUP_WORDS + i), group % 2 * 4, 0, 4) |
               move_bits(word_at(block, 3 + i), group, 4, 1);
    case LW_Q6_K:
        return move_bits(word_at(block, (group / 4 * 2 + group % 2) * GROUP_WORDS + i), group % 4 / 2 * 4, 0,
                         4) |
               move_bits(word_at(block, 32 + group / 4 * GROUP_WORDS + i), group % 4 * 2, 4, 2);
    case LW_Q2_K:
        return move_bits(word_at(block, 4 + group / 4 * GROUP_WORDS + i), group % 4 * 2, 0, 2);
    case LW_Q3_K:
        return move_bits(word_at(block, 8 + group / 4 * GROUP_WORDS + i), group % 4 * 2, 0, 2) |
               move_bits(word_at(block, i), group, 2, 1);
    case LW_IQ4_NL:
        return look_up(LW_LEVELS_IQ4, word_at(block, i % 4), i / 4);
    case LW_IQ4_XS:
        return look_up(LW_LEVELS_IQ4, word_at(block, 1 + 4 * group + i % 4), i / 4);
    case LW_WIDE_IQ: /* all rows have the first one's levels, but for padding, which comes last */
        return look_up(block.f16s[LW_PANEL * sizeof(lw_f16)], word_at(block, 4 + 4 * group + i / 2), i % 2);
    default:
        return dot8_prepare((vi)word_at(block, i));
    }
}

/* `count` bits of each lane, from bit `from` up. */
INLINE vi bit_field(vu word, size_t from, size_t count)
{
    return (vi)((word >> from) & ((1U << count) - 1));
}

/* Q4_K's and Q5_K's 6-bit scale (0) or minimum (1). */
INLINE vf six_bits(block_view block, size_t group, size_t which)
{
    size_t byte = 8 * (group % 4);
    if (group < 4) {
        return vf_from_ints(bit_field(word_at(block, which), byte, 6));
    }
    vi high = (vi)(word_at(block, which) >> (byte + 2)) & 0x30;
    return vf_from_ints(bit_field(word_at(block, 2), byte + 4 * which, 4) | high);
}

/* Q3_K's and IQ4_XS's scale, from -32 to 31. */
INLINE vf centred(vi low_four, vi high_two)
{
    return vf_from_ints(low_four + (high_two << 4) - 32);
}

INLINE vf scale_at(block_view block, size_t group, size_t part, lw_type type)
{
    size_t s = 2 * group + part; /* where each 16 columns have a scale */
    size_t byte = 8 * (s % 4);
    vf d = f16_at(block, 0);
    switch (type) {
    case LW_Q2_K:
        return d * vf_from_ints(bit_field(word_at(block, s / 4), byte, 4));
    case LW_Q3_K:
        return d * centred(bit_field(word_at(block, 24 + s % 8 / 4), byte + s / 8 * 4, 4),
                           bit_field(word_at(block, 26), byte + s / 4 * 2, 2));
    case LW_Q4_K:
    case LW_Q5_K:
        return d * six_bits(block, group, 0);
    case LW_Q6_K:
        return d * vf_from_ints((vi)(word_at(block, 48 + s / 4) << (24 - byte)) >> 24);
    case LW_IQ4_XS:
        return d * centred(bit_field(word_at(block, 0), 4 * group, 4),
                           bit_field(bits_at(block), 16 + 2 * group, 2));
    case LW_WIDE_IQ:
        return d * 0.125F * vf_from_ints(bit_field(word_at(block, s / 4), byte, 8));
    default:
        return d;
    }
}

/* Five-bit codes are centred, to keep their sums within 16 bits, and the bias makes up for that. */
INLINE vf bias_at(block_view block, size_t group, size_t part, lw_type type)
{
    if (type == LW_Q2_K) {
        size_t s = 2 * group + part;
        return -f16_at(block, 1) * vf_from_ints(bit_field(word_at(block, s / 4), 8 * (s % 4) + 4, 4));
    }
    bool small_block = type == LW_Q4_1 || type == LW_Q5_1;
    vf bias = small_block ? f16_at(block, 1) : -f16_at(block, 1) * six_bits(block, group, 1);
    return form_of(type).offset_log2 == 0 ? bias
                                          : vf_fma(vf_splat(16), scale_at(block, group, 0, type), bias);
}

INLINE void unpack(unpacked *out, block_view block, size_t group, lw_type type)
{
    UNROLL
    for (size_t i = 0; i < GROUP_WORDS; i++) {
        out->codes[i] = codes_at(block, group, i, type);
    }
    UNROLL
    for (size_t part = 0; part < form_of(type).scales; part++) {
        out->scale[part] = scale_at(block, group, part, type);
        if (form_of(type).biased) {
            out->bias[part] = bias_at(block, group, part, type);
        }
    }
}

#endif
