/* The runtimes that this build lacks. */
#include "base/error.h"
#include "gpu/runtime/runtime.h"

#ifndef LW_WITH_CUDA
static size_t count_cuda(void)
{
    lw_set_error("this build of Longwave has no CUDA; build it again with nvcc on the PATH");
    return 0;
}

const lw_runtime lw_cuda_runtime = {.name = "cuda", .count = count_cuda};
#endif

#ifndef LW_WITH_OPENCL
static size_t count_opencl(void)
{
    lw_set_error("this build of Longwave has no OpenCL; build it again with the OpenCL headers installed");
    return 0;
}

const lw_runtime lw_opencl_runtime = {.name = "opencl", .count = count_opencl};
#endif
