/* The OpenCL loader, and the devices that it finds. */
#ifndef LW_GPU_RUNTIME_OPENCL_DRIVER_H
#define LW_GPU_RUNTIME_OPENCL_DRIVER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "gpu/runtime/runtime.h"

/* clang-format off */
#define LW_OPENCL_FUNCTIONS(X)                                                                               \
    X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) X(clReleaseContext)          \
    X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clFlush) X(clFinish)                                  \
    X(clCreateBuffer) X(clReleaseMemObject) X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer)                   \
    X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer)                                                            \
    X(clCreateProgramWithSource) X(clBuildProgram) X(clGetProgramBuildInfo) X(clReleaseProgram)              \
    X(clCreateKernel) X(clReleaseKernel) X(clSetKernelArg) X(clEnqueueNDRangeKernel)
/* clang-format on */

typedef struct lw_opencl_functions {
    LW_OPENCL_FUNCTIONS(LW_FUNCTION_FIELD)
} lw_opencl_functions;

/* Filled by the first count. */
extern lw_opencl_functions lw_cl;

/* GPUs come first. */
size_t lw_opencl_count(void);
cl_device_id lw_opencl_device(size_t index);
lw_status lw_opencl_describe(lw_gpu_traits *out, size_t index);

/* `doing` names the call in a message. */
lw_status lw_opencl_check(cl_int result, const char *doing);

#endif
