/* The back end that runs a model on a CUDA or OpenCL device. */
#ifndef LW_GPU_MODEL_BACKEND_H
#define LW_GPU_MODEL_BACKEND_H

#include "gpu/runtime/device.h"
#include "model/backend.h"

extern const lw_backend_kind lw_gpu_backend;

/* For lw_model_options.device. It checks only the name. */
lw_status lw_backend_kind_of(const lw_backend_kind **out, const char *device);

#endif
