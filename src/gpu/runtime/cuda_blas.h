/* cuBLAS, if it is installed. All these need the device's context to be current. */
#ifndef LW_GPU_RUNTIME_CUDA_BLAS_H
#define LW_GPU_RUNTIME_CUDA_BLAS_H

#include "gpu/runtime/cuda_driver.h"

/* NULL if it cannot be had. */
void *lw_cublas_start(CUstream stream);
void lw_cublas_stop(void *handle);
lw_status lw_cublas_multiply(void *handle, const lw_gpu_gemm *gemm);

#endif
