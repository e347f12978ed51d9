/* A caller's array, as a kernel sees it. */
#ifndef LW_GPU_OPERATORS_LAYOUT_H
#define LW_GPU_OPERATORS_LAYOUT_H

#include "gpu/kernels/shared.h"

enum {
    LW_LAYOUT_AXES = 4,

    /* As in lw_item. */
    LW_LAYOUT_F32 = 0,
    LW_LAYOUT_F16 = 1,
    LW_LAYOUT_BF16 = 2,
    LW_LAYOUT_F64 = 3,
    LW_LAYOUT_I64 = 7
};

typedef struct lw_layout {
    int64_t strides[LW_LAYOUT_AXES]; /* in items */
    uint32_t item;
    uint32_t unused;
} lw_layout;

#endif
