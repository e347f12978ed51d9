/* How the host and a kernel agree on its arguments. They are one struct, which C, CUDA and OpenCL all
 * compile:
 *
 *     typedef struct lw_scale_arguments {
 *         LW_ARRAY(float) x;        the arrays come first; one may be NULL
 *         uint32_t end_of_arrays;   marks the place; its value is not used
 *         float factor;
 *     } lw_scale_arguments;
 *
 * It holds no bool, size_t or enum, and has no padding, so that equal arguments have equal bytes. */
#ifndef LW_GPU_KERNELS_SHARED_H
#define LW_GPU_KERNELS_SHARED_H

#ifdef __OPENCL_VERSION__
typedef char int8_t;
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef int int32_t;
typedef uint uint32_t;
typedef long int64_t;
typedef ulong uint64_t;
#define LW_ARRAY(type) __global type * /* NOLINT(bugprone-macro-parentheses) */
#else
#include <stdint.h>
#define LW_ARRAY(type) type * /* NOLINT(bugprone-macro-parentheses) */
#endif

enum {
    LW_GPU_ARRAYS = 12,
    LW_GPU_ARGUMENT_BYTES = 512,
    LW_GPU_THREADS = 256, /* in a work group: every device allows so many */
    LW_WARP = 32
};

#endif
