/* The types that weights are stored in. The quantised ones are GGUF's, bit for bit, but for LW_WIDE_IQ. */
#ifndef LW_KERNELS_TYPES_H
#define LW_KERNELS_TYPES_H

#include <longwave/common.h>

#include "kernels/layout.h"

/* A row is a run of blocks. A quantised block is so many 16-bit `halves`, and 32-bit words of codes. */
typedef struct lw_type_traits {
    const char *name;
    size_t block_length; /* weights in a block; 1 for the float types */
    size_t block_bytes;
    size_t halves;
    size_t scales;    /* the first so many halves are f16 */
    bool scales_last; /* in a file, the halves follow the words */
} lw_type_traits;

static inline lw_type_traits lw_traits(lw_type type)
{
    static const lw_type_traits table[LW_STORED_TYPE_COUNT] = {
        [LW_F32] = {"f32", 1, 4, 0, 0, false},
        [LW_F16] = {"f16", 1, 2, 0, 0, false},
        [LW_BF16] = {"bf16", 1, 2, 0, 0, false},
        [LW_BYTES] = {"bytes", 1, 1, 0, 0, false},
        [LW_Q8_0] = {"q8_0", 32, 34, 1, 1, false},
        [LW_Q4_0] = {"q4_0", 32, 18, 1, 1, false},
        [LW_Q4_1] = {"q4_1", 32, 20, 2, 2, false},
        [LW_Q5_0] = {"q5_0", 32, 22, 1, 1, false},
        [LW_Q5_1] = {"q5_1", 32, 24, 2, 2, false},
        [LW_Q4_K] = {"q4_k", 256, 144, 2, 2, false},
        [LW_Q5_K] = {"q5_k", 256, 176, 2, 2, false},
        [LW_Q6_K] = {"q6_k", 256, 210, 1, 1, true},
        [LW_Q2_K] = {"q2_k", 256, 84, 2, 2, true},
        [LW_Q3_K] = {"q3_k", 256, 110, 1, 1, true},
        [LW_IQ4_NL] = {"iq4_nl", 32, 18, 1, 1, false},
        [LW_IQ4_XS] = {"iq4_xs", 256, 136, 2, 1, false},
        [LW_WIDE_IQ] = {"wide_iq", 256, 148, 2, 1, false},
        [LW_IQ1_S] = {"iq1_s", 256, 50, 0, 0, false},
        [LW_IQ1_M] = {"iq1_m", 256, 56, 0, 0, false},
        [LW_IQ2_XXS] = {"iq2_xxs", 256, 66, 0, 0, false},
        [LW_IQ2_XS] = {"iq2_xs", 256, 74, 0, 0, false},
        [LW_IQ2_S] = {"iq2_s", 256, 82, 0, 0, false},
        [LW_IQ3_XXS] = {"iq3_xxs", 256, 98, 0, 0, false},
        [LW_IQ3_S] = {"iq3_s", 256, 110, 0, 0, false},
    };
    return table[type];
}

/* The type of the matrix that holds a GGUF tensor's weights, exactly. */
static inline lw_type lw_held_as(lw_type stored)
{
    return stored < LW_TYPE_COUNT ? stored : LW_WIDE_IQ;
}

#define LW_LEVEL_BYTES(...)                                                                                  \
    {                                                                                                        \
        __VA_ARGS__                                                                                          \
    }

/* 16 of them. */
static inline const int8_t *lw_levels(size_t set)
{
    static const int8_t levels[LW_LEVEL_SETS][16] = {LW_EACH_LEVEL_SET(LW_LEVEL_BYTES)};
    return levels[set % LW_LEVEL_SETS];
}

static inline bool lw_is_quantised(lw_type type)
{
    return lw_traits(type).block_length > 1;
}

/* Of a row of `length` weights. A last block that is not full counts whole. */
static inline size_t lw_row_bytes(lw_type type, size_t length)
{
    lw_type_traits traits = lw_traits(type);
    return (length + traits.block_length - 1) / traits.block_length * traits.block_bytes;
}

#endif
