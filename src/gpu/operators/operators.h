/* The operators of operators/operators.h, on arrays in a device's memory. `threads` is not used.
 *
 * They queue their work and return. Results agree with the CPU's to rounding, and are the same to the bit
 * from run to run on one device. */
#ifndef LW_GPU_OPERATORS_OPERATORS_H
#define LW_GPU_OPERATORS_OPERATORS_H

#include "gpu/runtime/device.h"
#include "operators/operators.h"

lw_status lw_gpu_taylor_forward(lw_gpu *gpu, const lw_taylor *call);
lw_status lw_gpu_taylor_backward(lw_gpu *gpu, const lw_taylor_gradients *gradients, const lw_taylor *call);

lw_status lw_gpu_rectify_forward(lw_gpu *gpu, const lw_rectify *call);
lw_status lw_gpu_rectify_backward(lw_gpu *gpu, const lw_rectify_gradients *gradients, const lw_rectify *call);

lw_status lw_gpu_glu_forward(lw_gpu *gpu, const lw_glu *call);
lw_status lw_gpu_glu_backward(lw_gpu *gpu, const lw_glu_gradients *gradients, const lw_glu *call);

/* A frequency that is not from 0 to pi makes its pairs NaN: an error would have to wait for the device. */
lw_status lw_gpu_torus_rope_apply(lw_gpu *gpu, const lw_torus_rope *call);

#endif
