/* Wave attention as an operator, on a device. */
#ifndef LW_GPU_ATTENTION_OPERATOR_H
#define LW_GPU_ATTENTION_OPERATOR_H

#include "gpu/runtime/device.h"
#include "operators/wave.h"

/* lw_wave_attention_apply(), with the same bytes for a state. All the arrays but `frequencies` are in the
 * device's memory, and each head of `next_state` is aligned to 16 bytes. It waits for the queue: the state
 * says how many tokens it can take, and the tokens may be refused. */
lw_status lw_gpu_wave_attention_apply(lw_gpu *gpu, const lw_wave_attention *call);

#endif
