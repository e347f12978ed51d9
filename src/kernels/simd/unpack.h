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
    vf bias;
    vi signs[DOT8_NEEDS_SIGNS ? GROUP_WORDS : 1];
} unpacked;

typedef struct code_form {
    int offset_log2; /* 0 for no offset */
    size_t scales;
    bool biased;
} code_form;

INLINE code_form form_of(lw_type type)
{
    static const code_form forms[LW_TYPE_COUNT] = {
        [LW_Q8_0] = {0, 1, false}, [LW_Q4_0] = {3, 1, false}, [LW_Q5_0] = {4, 1, false},
        [LW_Q5_1] = {4, 1, true},  [LW_Q4_K] = {0, 1, true},  [LW_Q5_K] = {4, 1, true},
        [LW_Q6_K] = {5, 2, false},
    };
    return forms[type];
}

/* LANES rows of one block of a panel. */
typedef struct block_view {
    const uint8_t *halves;
    const uint8_t *words;
} block_view;

INLINE block_view view_block(const uint8_t *block, size_t first_row, lw_type type)
{
    const uint8_t *words = block + lw_traits(type).halves * LW_PANEL * sizeof(lw_half);
    return (block_view){block + first_row * sizeof(lw_half), words + first_row * sizeof(uint32_t)};
}

INLINE vf half_at(block_view block, size_t index)
{
    return vf_load_f16(block.halves + index * LW_PANEL * sizeof(lw_half));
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

INLINE vf unsigned_byte(vi word, size_t byte)
{
    return vf_from_ints((vi)((vu)word >> (8 * byte)) & 0xFF);
}

INLINE vf signed_byte(vu word, size_t byte)
{
    return vf_from_ints((vi)(word << (24 - 8 * byte)) >> 24);
}

INLINE void unpack_small_block(unpacked *out, block_view block, lw_type type)
{
    out->scale[0] = half_at(block, 0);
    if (type == LW_Q5_1) {
        out->bias = half_at(block, 1) + 16 * out->scale[0];
    }
    UNROLL
    for (size_t i = 0; i < GROUP_WORDS; i++) {
        if (type == LW_Q8_0) {
            out->codes[i] = dot8_prepare((vi)word_at(block, i));
            out->signs[DOT8_NEEDS_SIGNS ? i : 0] = (vi)word_at(block, i);
        } else if (type == LW_Q4_0) {
            out->codes[i] = move_bits(word_at(block, i % 4), i / 4 * 4, 0, 4);
        } else {
            out->codes[i] =
                move_bits(word_at(block, 1 + i % 4), i / 4 * 4, 0, 4) | move_bits(word_at(block, 0), i, 4, 1);
        }
    }
}

INLINE void unpack_q4_q5_k(unpacked *out, block_view block, size_t group, bool five)
{
    vi scales = move_bits(word_at(block, 0), 0, 0, 6);
    vi minimums = move_bits(word_at(block, 1), 0, 0, 6);
    if (group >= 4) {
        scales = move_bits(word_at(block, 2), 0, 0, 4) | move_bits(word_at(block, 0), 6, 4, 2);
        minimums = move_bits(word_at(block, 2), 4, 0, 4) | move_bits(word_at(block, 1), 6, 4, 2);
    }
    out->scale[0] = half_at(block, 0) * unsigned_byte(scales, group % 4);
    out->bias = -half_at(block, 1) * unsigned_byte(minimums, group % 4);
    if (five) {
        out->bias += 16 * out->scale[0]; /* the codes are centred, to keep their sums within 16 bits */
    }

    size_t nibbles = (five ? 11 : 3) + group / 2 * GROUP_WORDS;
    UNROLL
    for (size_t i = 0; i < GROUP_WORDS; i++) {
        out->codes[i] = move_bits(word_at(block, nibbles + i), group % 2 * 4, 0, 4);
        if (five) {
            out->codes[i] |= move_bits(word_at(block, 3 + i), group, 4, 1);
        }
    }
}

INLINE void unpack_q6_k(unpacked *out, block_view block, size_t group)
{
    UNROLL
    for (size_t half = 0; half < 2; half++) {
        out->scale[half] =
            half_at(block, 0) * signed_byte(word_at(block, 48 + group / 2), group % 2 * 2 + half);
    }
    size_t low = (group / 4 * 2 + group % 2) * GROUP_WORDS;
    size_t high = 32 + group / 4 * GROUP_WORDS;
    UNROLL
    for (size_t i = 0; i < GROUP_WORDS; i++) {
        out->codes[i] = move_bits(word_at(block, low + i), group % 4 / 2 * 4, 0, 4) |
                        move_bits(word_at(block, high + i), group % 4 * 2, 4, 2);
    }
}

/* `group` counts within the block. */
INLINE void unpack(unpacked *out, block_view block, size_t group, lw_type type)
{
    if (type == LW_Q6_K) {
        unpack_q6_k(out, block, group);
    } else if (type == LW_Q4_K || type == LW_Q5_K) {
        unpack_q4_q5_k(out, block, group, type == LW_Q5_K);
    } else {
        unpack_small_block(out, block, type);
    }
}

#endif
