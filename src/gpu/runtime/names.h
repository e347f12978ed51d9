/* Devices by their names. */
#ifndef LW_GPU_RUNTIME_NAMES_H
#define LW_GPU_RUNTIME_NAMES_H

#include "gpu/runtime/runtime.h"

/* Fails, and says why, unless the machine has such a device. */
lw_status lw_gpu_find(const lw_runtime **runtime, size_t *index, const char *name);

lw_status lw_gpu_describe(lw_gpu_traits *out, const lw_runtime *runtime, size_t index);

#endif
