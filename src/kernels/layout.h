/* The names that the layout of weights is described in. The GPU's kernels compile this too. */
#ifndef LW_KERNELS_LAYOUT_H
#define LW_KERNELS_LAYOUT_H

enum {
    LW_PANEL = 32, /* rows of a panel; every vector that a kernel sees is padded to a multiple of it */
    LW_GROUP = 32  /* columns that share one activation scale */
};

typedef enum lw_type {
    LW_F32,
    LW_F16,
    LW_BF16,
    LW_BYTES, /* signed, with their scales elsewhere: for attention's cells, never for weights */
    LW_Q8_0,
    LW_Q4_0,
    LW_Q4_1,
    LW_Q5_0,
    LW_Q5_1,
    LW_Q4_K,
    LW_Q5_K,
    LW_Q6_K,
    LW_TYPE_COUNT
} lw_type;

#endif
