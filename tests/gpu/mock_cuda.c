#include "mock_cuda.h"

#include <assert.h>
#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN: the names and parameters are NVIDIA's, and a device's address is a number. */

enum {
    MOST_COPIES = 64,
    MEMORY_BYTES = 1 << 30
};

struct CUgraph_st {
    size_t kernels;
};

struct CUgraphExec_st {
    size_t kernels;
};

mock_cuda_state mock_cuda;

static struct {
    struct {
        void *to;
        const void *from;
        size_t bytes;
    } copies[MOST_COPIES];
    size_t waiting;
    bool is_capturing;
    bool is_spoiled;
    size_t captured;
} stream;

static bool fails(mock_stage stage)
{
    bool now = mock_cuda.failures > 0 && mock_cuda.failing == stage;
    mock_cuda.failures -= now;
    return now;
}

static void copy_later(void *to, const void *from, size_t bytes)
{
    assert(stream.waiting < MOST_COPIES);
    stream.copies[stream.waiting].to = to;
    stream.copies[stream.waiting].from = from;
    stream.copies[stream.waiting++].bytes = bytes;
}

CUresult cuStreamSynchronize(CUstream s)
{
    for (size_t i = 0; i < stream.waiting; i++) {
        memcpy(stream.copies[i].to, stream.copies[i].from, stream.copies[i].bytes);
    }
    stream.waiting = 0;
    return stream.is_capturing ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream s, CUstreamCaptureMode mode)
{
    mock_cuda.captures++;
    stream.is_capturing = !fails(MOCK_BEGIN);
    stream.is_spoiled = false;
    stream.captured = 0;
    return stream.is_capturing ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    if (stream.is_capturing && fails(MOCK_LAUNCH)) {
        stream.is_spoiled = true;
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    ++*(stream.is_capturing ? &stream.captured : &mock_cuda.kernels);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream s, CUgraph *out)
{
    stream.is_capturing = false;
    *out = NULL;
    if (stream.is_spoiled || fails(MOCK_END)) {
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    *out = malloc(sizeof **out);
    (*out)->kernels = stream.captured;
    mock_cuda.graphs++;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags)
{
    if (fails(MOCK_INSTANTIATE)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *out = malloc(sizeof **out);
    (*out)->kernels = graph->kernels;
    mock_cuda.graphs++;
    return CUDA_SUCCESS;
}

/* The rest are an expression each. */
#define CALL(name, parameters, effect)                                                                       \
    CUresult name parameters                                                                                 \
    {                                                                                                        \
        effect;                                                                                              \
        return CUDA_SUCCESS;                                                                                 \
    }
#define AT(address) ((void *)(uintptr_t)(address))

/* clang-format off */
CALL(cuGraphLaunch, (CUgraphExec g, CUstream s), (mock_cuda.kernels += g->kernels, mock_cuda.replays++))
CALL(cuGraphDestroy, (CUgraph g), (free(g), mock_cuda.graphs--))
CALL(cuGraphExecDestroy, (CUgraphExec g), (free(g), mock_cuda.graphs--))
CALL(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t n, CUstream s), copy_later(AT(to), from, n))
CALL(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t n, CUstream s), copy_later(to, AT(from), n))
CALL(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t n, CUstream s), copy_later(AT(to), AT(from), n))
CALL(cuMemsetD8Async, (CUdeviceptr to, unsigned char byte, size_t n, CUstream s), memset(AT(to), byte, n))
CALL(cuMemAlloc, (CUdeviceptr *out, size_t n), *out = (uintptr_t)malloc(n))
CALL(cuMemAllocAsync, (CUdeviceptr *out, size_t n, CUstream s), *out = (uintptr_t)malloc(n))
CALL(cuMemFree, (CUdeviceptr memory), free(AT(memory)))
CALL(cuMemFreeAsync, (CUdeviceptr memory, CUstream s), free(AT(memory)))
CALL(cuMemGetInfo, (size_t *available, size_t *total), *available = *total = MEMORY_BYTES)
CALL(cuInit, (unsigned flags), (void)0)
CALL(cuGetErrorString, (CUresult error, const char **out), *out = "as the test asked")
CALL(cuDeviceGetCount, (int *out), *out = 1)
CALL(cuDeviceGet, (CUdevice *out, int ordinal), *out = ordinal)
CALL(cuDeviceGetName, (char *out, int room, CUdevice device), snprintf(out, (size_t)room, "a mock"))
CALL(cuDeviceGetAttribute, (int *out, CUdevice_attribute which, CUdevice device), *out = 9)
CALL(cuDeviceTotalMem, (size_t *out, CUdevice device), *out = MEMORY_BYTES)
CALL(cuDevicePrimaryCtxRetain, (CUcontext *out, CUdevice device), *out = (void *)&stream)
CALL(cuCtxPushCurrent, (CUcontext context), (void)0)
CALL(cuCtxPopCurrent, (CUcontext *out), *out = (void *)&stream)
CALL(cuStreamCreate, (CUstream *out, unsigned flags), *out = (void *)&stream)
CALL(cuStreamDestroy, (CUstream s), (void)0)
CALL(cuModuleLoadData, (CUmodule *out, const void *image), *out = (void *)&stream)
CALL(cuModuleGetFunction, (CUfunction *out, CUmodule module, const char *name), *out = (void *)&stream)
/* clang-format on */

/* NOLINTEND */
