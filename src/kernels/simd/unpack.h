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

} unpacked;

typedef struct code_form {
    uint8_t offset_log2; /* 0 for no offset */
    uint8_t scales;
    bool biased;
} code_form;

INLINE code_form form_of(lw_type type)
{
    static const code_form forms[LW_TYPE_COUNT] = {
        [LW_Q8_0] = {0, 1, false}, [LW_Q4_0] = {3, 1, false}, [LW_Q4_1] = {0, 1, true},
        [LW_Q5_0] = {4, 1, false}, [LW_Q5_1] = {4, 1, true},  [LW_Q4_K] = {0, 1, true},
        [LW_Q5_K] = {4, 1, true},  [LW_Q6_K] = {5, 2, false},
    };
    return forms[type];
}

INLINE bool has_paired_nibbles(lw_type type)
{
    return type == LW_Q4_0 || type == LW_Q4_1 || type == LW_Q5_0 || type == LW_Q5_1;
}

/* LANES rows of one block of a panel. */
typedef struct block_view {
    const uint8_t *f16s;
    const uint8_t *words;
} block_view;

INLINE block_view view_block(const uint8_t *block, size_t first_row, lw_type type)
{
    const uint8_t *words = block + lw_traits(type).scales * LW_PANEL * sizeof(lw_f16);
    return (block_view){block + first_row * sizeof(lw_f16), words + first_row * sizeof(uint32_t)};
}

INLINE vf f16_at(block_view block, size_t index)
{
    return vf_load_f16(block.f16s + index * LW_PANEL * sizeof(lw_f16));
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

INLINE vf scale_at(block_view block, size_t group, size_t part, lw_type type)
{
    if (type == LW_Q6_K) {
        vu scales = word_at(block, 48 + group / 2);
        return f16_at(block, 0) * vf_from_ints((vi)(scales << (24 - 8 * (group % 2 * 2 + part))) >> 24);
    }
    return type == LW_Q4_K || type == LW_Q5_K ? f16_at(block, 0) * six_bits(block, group, 0)
                                              : f16_at(block, 0);
}

/* Five-bit codes are centred, to keep their sums within 16 bits, and the bias makes up for that. */
INLINE vf bias_at(block_view block, size_t group, lw_type type)
{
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
    }
    if (form_of(type).biased) {
        out->bias = bias_at(block, group, type);
    }
}

#endif
