/* The input of a matmul, as the kernel before it leaves it. */
#ifndef LW_GPU_KERNELS_INPUT_H
#define LW_GPU_KERNELS_INPUT_H

#include "gpu/kernels/shared.h"
#include "kernels/layout.h"

/* 32 columns of one token. The codes are those of lw_codes. */
typedef struct lw_input_group {
    float values[LW_GROUP]; /* times RMSNorm's weight, but not yet its scale */
    int8_t codes[LW_GROUP];
    float scale;
    float sum;
    float squares; /* of the values before the norm weight */
    float unused;
} lw_input_group;

#endif
