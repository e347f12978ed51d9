/* The types that weights are stored in. The quantised ones are GGUF's, bit for bit. */
#ifndef LW_KERNELS_TYPES_H
#define LW_KERNELS_TYPES_H

#include <longwave/common.h>

#include "kernels/layout.h"

/* A row is a run of blocks. A quantised block is so many f16 `scales`, and 32-bit words of codes.
 */
typedef struct lw_type_traits {
    const char *name;
    size_t block_length; /* weights in a block; 1 for the float types */
    size_t block_bytes;
    size_t scales;
    bool scales_last; /* in a file, the scales follow the words */
} lw_type_traits;

static inline lw_type_traits lw_traits(lw_type type)
{
    static const lw_type_traits table[LW_TYPE_COUNT] = {
        [LW_F32] = {"f32", 1, 4, 0, false},       [LW_F16] = {"f16", 1, 2, 0, false},
        [LW_BF16] = {"bf16", 1, 2, 0, false},     [LW_BYTES] = {"bytes", 1, 1, 0, false},
        [LW_Q8_0] = {"q8_0", 32, 34, 1, false},   [LW_Q4_0] = {"q4_0", 32, 18, 1, false},
        [LW_Q4_1] = {"q4_1", 32, 20, 2, false},   [LW_Q5_0] = {"q5_0", 32, 22, 1, false},
        [LW_Q5_1] = {"q5_1", 32, 24, 2, false},   [LW_Q4_K] = {"q4_k", 256, 144, 2, false},
        [LW_Q5_K] = {"q5_k", 256, 176, 2, false}, [LW_Q6_K] = {"q6_k", 256, 210, 1, true},
    };
    return table[type];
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
