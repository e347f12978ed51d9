/* The back end that runs a model on a CUDA or OpenCL device. */
#ifndef LW_GPU_MODEL_BACKEND_H
#define LW_GPU_MODEL_BACKEND_H

#include "gpu/runtime/device.h"
#include "model/backend.h"

extern const lw_backend_kind lw_gpu_backend;

#endif
