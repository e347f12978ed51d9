/* A stream on a CUDA device. Each call leaves the calling thread's current context as it found it. */
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "gpu/runtime/cuda_driver.h"
#include "gpu/runtime/cuda_launch.h"

typedef struct cuda {
    CUcontext context;
    bool is_borrowed;
    lw_cuda_launcher launcher;
    void *blas;
} cuda;

static CUstream enter(const cuda *c)
{
    (void)lw_cu.cuCtxPushCurrent(c->context);
    return c->launcher.stream;
}

static lw_status leave(lw_status status)
{
    CUcontext ours = NULL;
    (void)lw_cu.cuCtxPopCurrent(&ours);
    return status;
}

static CUdeviceptr address(const void *pointer)
{
    return (uintptr_t)pointer;
}

static lw_status open_cuda(void **out, size_t index, void *const *borrowed)
{
    CUcontext context = NULL;
    LW_TRY(lw_cuda_context(&context, index));
    cuda *c = *out = lw_alloc(1, sizeof *c);
    if (!c) {
        return LW_ERROR_MEMORY;
    }
    *c = (cuda){.context = context, .is_borrowed = borrowed != NULL, .launcher.index = index};
    if (borrowed) {
        c->launcher.stream = *borrowed;
        return LW_OK;
    }
    c->launcher.overlaps = lw_cuda_overlaps(index);
    (void)enter(c);
    return leave(
        lw_cuda_check(lw_cu.cuStreamCreate(&c->launcher.stream, CU_STREAM_NON_BLOCKING), "making a stream"));
}

static void close_cuda(void *self)
{
    cuda *c = self;
    if (!c->is_borrowed && c->launcher.stream) {
        (void)lw_cu.cuStreamSynchronize(enter(c));
        lw_cublas_stop(c->blas);
        lw_cuda_forget_graphs(&c->launcher);
        (void)lw_cu.cuStreamDestroy(c->launcher.stream);
        (void)leave(LW_OK);
    }
    free(c);
}

static size_t free_bytes(void *self)
{
    size_t available = 0;
    size_t total = 0;
    (void)enter(self);
    (void)lw_cu.cuMemGetInfo(&available, &total);
    (void)leave(LW_OK);
    return available;
}

static lw_status allocate(uint8_t **out, void *self, size_t bytes)
{
    const cuda *c = self;
    CUstream stream = enter(c);
    CUdeviceptr memory = 0;
    CUresult result =
        c->is_borrowed ? lw_cu.cuMemAllocAsync(&memory, bytes, stream) : lw_cu.cuMemAlloc(&memory, bytes);
    *out = (uint8_t *)(uintptr_t)memory; /* NOLINT(performance-no-int-to-ptr): it is never followed */
    return leave(result == CUDA_ERROR_OUT_OF_MEMORY ? LW_ERROR_MEMORY : lw_cuda_check(result, "allocating"));
}

static void release(void *self, void *memory)
{
    const cuda *c = self;
    CUstream stream = enter(c);
    if (c->is_borrowed) {
        (void)lw_cu.cuMemFreeAsync(address(memory), stream);
    } else {
        (void)lw_cu.cuStreamSynchronize(stream);
        (void)lw_cu.cuMemFree(address(memory));
    }
    (void)leave(LW_OK);
}

/* The caller may reuse `from` at once. The driver often has taken pageable memory by the time that an
 * asynchronous copy returns, but NVIDIA does not promise it. */
static lw_status write_bytes(void *self, void *to, const void *from, size_t bytes)
{
    CUstream stream = enter(self);
    CUresult result = lw_cu.cuMemcpyHtoDAsync(address(to), from, bytes, stream);
    result = result == CUDA_SUCCESS ? lw_cu.cuStreamSynchronize(stream) : result;
    return leave(lw_cuda_check(result, "writing to it"));
}

static lw_status read_bytes(void *self, void *to, const void *from, size_t bytes)
{
    CUstream stream = enter(self);
    CUresult result = lw_cu.cuMemcpyDtoHAsync(to, address(from), bytes, stream);
    result = result == CUDA_SUCCESS ? lw_cu.cuStreamSynchronize(stream) : result;
    return leave(lw_cuda_check(result, "reading from it"));
}

static lw_status copy(void *self, void *to, const void *from, size_t bytes)
{
    return leave(
        lw_cuda_check(lw_cu.cuMemcpyDtoDAsync(address(to), address(from), bytes, enter(self)), "copying"));
}

static lw_status clear(void *self, void *memory, size_t bytes)
{
    return leave(lw_cuda_check(lw_cu.cuMemsetD8Async(address(memory), 0, bytes, enter(self)), "clearing"));
}

static lw_status finish(void *self)
{
    return leave(lw_cuda_check(lw_cu.cuStreamSynchronize(enter(self)), "waiting"));
}

static lw_status load(void *self, const lw_gpu_program *program)
{
    const cuda *c = self;
    (void)enter(c);
    return leave(lw_cuda_load(c->launcher.index, program));
}

static lw_status run(void *self, const lw_queued *launches, size_t count)
{
    cuda *c = self;
    (void)enter(c);
    return leave(lw_cuda_launch(&c->launcher, launches, count));
}

static const char *graph_failure(void *self)
{
    const cuda *c = self;
    return c->launcher.failures > 0 ? c->launcher.failure : NULL;
}

static bool start_blas(void *self)
{
    cuda *c = self;
    if (!c->blas && !c->is_borrowed) {
        c->blas = lw_cublas_start(enter(c));
        (void)leave(LW_OK);
    }
    return c->blas != NULL;
}

static lw_status multiply(void *self, const lw_gpu_gemm *gemm)
{
    const cuda *c = self;
    (void)enter(c);
    return leave(lw_cublas_multiply(c->blas, gemm));
}

const lw_runtime lw_cuda_runtime = {
    .name = "cuda",
    .count = lw_cuda_count,
    .describe = lw_cuda_describe,
    .open = open_cuda,
    .close = close_cuda,
    .free_bytes = free_bytes,
    .allocate = allocate,
    .release = release,
    .write = write_bytes,
    .read = read_bytes,
    .copy = copy,
    .clear = clear,
    .finish = finish,
    .load = load,
    .run = run,
    .graph_failure = graph_failure,
    .start_blas = start_blas,
    .multiply = multiply,
};
