/* A CUDA or OpenCL device, and one queue of work on it, which runs in order.
 *
 * The device's memory has ordinary pointers, which the host may add to but never follow.
 *
 * Work is queued by calls that return nothing. The first failure sticks: later calls do nothing, and
 * lw_gpu_read() and lw_gpu_finish() report it. Any thread may call. */
#ifndef LW_GPU_RUNTIME_DEVICE_H
#define LW_GPU_RUNTIME_DEVICE_H

#include <longwave/device.h>

#include "gpu/kernels/shared.h"

typedef struct lw_gpu lw_gpu;

/* Fails unless a name is "cuda" or "opencl", with or without a number: "cuda:1". It loads no driver. */
lw_status lw_gpu_check_name(const char *name);

lw_status lw_gpu_open(lw_gpu **out, const char *name);

/* A CUDA device with a caller's stream as its queue. This is cheap enough for each call of an operator.
 * Closing it does not wait for the work, and memory is allocated and released in the stream's order. */
lw_status lw_gpu_borrow(lw_gpu **out, int ordinal, void *stream);

void lw_gpu_close(lw_gpu *gpu);

const lw_device_info *lw_gpu_info(const lw_gpu *gpu);

/* How many work groups can each have a processor of their own. */
size_t lw_gpu_processors(const lw_gpu *gpu);

/* Whether its threads are cheap. If not, it is a CPU, where they only add barriers. */
bool lw_gpu_likes_threads(const lw_gpu *gpu);

/* In bytes a second, as its maker states it; 0 if the driver does not say. */
double lw_gpu_bandwidth(const lw_gpu *gpu);

/* Not cleared, and aligned to 64 bytes. `purpose` completes "not enough memory for ...". A failure does not
 * stick. */
lw_status lw_gpu_allocate(uint8_t **out, lw_gpu *gpu, size_t bytes, const char *purpose);
void lw_gpu_release(lw_gpu *gpu, void *memory);

/* Fails as lw_gpu_allocate() would, for something that is to be allocated in parts. */
lw_status lw_gpu_require(lw_gpu *gpu, size_t bytes, const char *purpose);

/* A write waits for all the work so far, and `from` may then be reused. */
void lw_gpu_write(lw_gpu *gpu, void *to, const void *from, size_t bytes);
void lw_gpu_copy(lw_gpu *gpu, void *to, const void *from, size_t bytes);
void lw_gpu_clear(lw_gpu *gpu, void *memory, size_t bytes);

/* These two wait for all the work so far. */
lw_status lw_gpu_read(lw_gpu *gpu, void *to, const void *from, size_t bytes);
lw_status lw_gpu_finish(lw_gpu *gpu);

/* Starts the work so far, and reports a failure that is known already. */
lw_status lw_gpu_flush(lw_gpu *gpu);

/* Kernels that are compiled together; see lw_add_gpu_program() in CMakeLists.txt. */
typedef struct lw_gpu_program {
    const char *source;
    const void *binary; /* for CUDA; NULL in a build without it */
} lw_gpu_program;

/* Compiles or loads it now, not at its first launch. */
lw_status lw_gpu_load(lw_gpu *gpu, const lw_gpu_program *program);

typedef struct lw_gpu_kernel {
    const lw_gpu_program *program;
    const char *name;
    size_t bytes;  /* of its arguments */
    size_t arrays; /* among them */
} lw_gpu_kernel;

/* For a kernel that has BEGIN(arguments). The result must have static storage. */
#define LW_GPU_KERNEL(program, name, arguments)                                                              \
    {                                                                                                        \
        &(program), #name, sizeof(arguments), offsetof(arguments, end_of_arrays) / sizeof(void *)            \
    }

typedef struct lw_gpu_launch {
    const lw_gpu_kernel *kernel;
    size_t groups;  /* below 2^31; with 0, nothing runs */
    size_t threads; /* of each: a multiple of 32, and at most LW_GPU_THREADS unless the kernel allows more */
    const void *arguments;

    /* Optional: what changes from token to token. It is copied to the device,
     * and becomes the kernel's first array. A run of launches that differs from an earlier one only in its
     * notes is replayed as a CUDA graph. */
    const void *note;
    size_t note_bytes;
} lw_gpu_launch;

void lw_gpu_run(lw_gpu *gpu, const lw_gpu_launch *launch);

/* Fails, with the reason, if the latest try to make a graph did. Results are the same, and this does not
 * stick. */
lw_status lw_gpu_check_graphs(lw_gpu *gpu);

/* A borrowed device takes notes only after this. */
lw_status lw_gpu_reserve_notes(lw_gpu *gpu);

/* The most threads that the device allows a work group. */
size_t lw_gpu_most_threads(const lw_gpu *gpu);

typedef enum lw_gpu_precision {
    LW_GPU_BF16,
    LW_GPU_TF32, /* floats, of which a matmul uses 11 bits */
    LW_GPU_F32
} lw_gpu_precision;

/* c[i][j] = the sum over k of a[i][k] * b[k][j]. The rows of a and b have no gaps. */
typedef struct lw_gpu_gemm {
    float *c;
    size_t c_stride;
    const void *a;
    const void *b;
    lw_gpu_precision precision; /* of a and b */
    size_t rows;
    size_t columns;
    size_t depth;
} lw_gpu_gemm;

/* Starts cuBLAS, if this is a CUDA device and the library is installed. Only then may the next be called. */
bool lw_gpu_start_blas(lw_gpu *gpu);
void lw_gpu_multiply(lw_gpu *gpu, const lw_gpu_gemm *gemm);

#endif
