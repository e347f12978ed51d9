/* The arguments of primitives.cl. */
#ifndef LW_TESTS_GPU_PRIMITIVES_H
#define LW_TESTS_GPU_PRIMITIVES_H

#include "gpu/kernels/shared.h"

enum {
    WARP_SUM,
    WARP_MAX,
    GROUP_SUM,
    GROUP_MAX,
    NEIGHBOUR,
    AS_F16,
    AS_BF16,
    BYTE_SQUARES,
    THIRD_BYTE,
    NOTED,
    RESULTS
};

typedef struct primitives_arguments {
    LW_ARRAY(const float) note;
    LW_ARRAY(float) out; /* [threads][RESULTS] */
    LW_ARRAY(const float) x;
    LW_ARRAY(const float) absent;
    uint32_t end_of_arrays;
    float offset;
} primitives_arguments;

#endif
