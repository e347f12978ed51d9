/* NVIDIA's driver, and what all users of one of its devices share for as long as the process lives. */
#ifndef LW_GPU_RUNTIME_CUDA_DRIVER_H
#define LW_GPU_RUNTIME_CUDA_DRIVER_H

#include <cuda.h>

#include "gpu/runtime/runtime.h"

/* clang-format off */
#define LW_CUDA_FUNCTIONS(X)                                                                                 \
    X(cuInit) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName)                      \
    X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) X(cuCtxPushCurrent)              \
    X(cuCtxPopCurrent) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize)                           \
    X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemAllocAsync) X(cuMemFreeAsync) X(cuMemcpyHtoDAsync)     \
    X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync) X(cuMemsetD8Async)                                             \
    X(cuModuleLoadData) X(cuModuleGetFunction) X(cuLaunchKernelEx)                                           \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch)            \
    X(cuGraphDestroy) X(cuGraphExecDestroy)
/* clang-format on */

typedef struct lw_cuda_functions {
    LW_CUDA_FUNCTIONS(LW_FUNCTION_FIELD)
} lw_cuda_functions;

/* Filled by the first count. */
extern lw_cuda_functions lw_cu;

size_t lw_cuda_count(void);
lw_status lw_cuda_describe(lw_gpu_traits *out, size_t index);

/* The primary one, which frameworks use too. */
lw_status lw_cuda_context(CUcontext *out, size_t index);

/* Whether a kernel may start before the one ahead of it has ended; see await() in kernels/thin.h. */
bool lw_cuda_overlaps(size_t index);

/* These two need the device's context to be current. */
lw_status lw_cuda_load(size_t index, const lw_gpu_program *program);
lw_status lw_cuda_function(CUfunction *out, size_t index, const lw_gpu_kernel *kernel);

/* `doing` names the call in a message. */
lw_status lw_cuda_check(CUresult result, const char *doing);

/* cuBLAS, if it is installed. These too need the context to be current. The first gives NULL if it cannot be
 * had. */
void *lw_cublas_start(CUstream stream);
void lw_cublas_stop(void *handle);
lw_status lw_cublas_multiply(void *handle, const lw_gpu_gemm *gemm);

#endif
