/* Vectors of LANES 32-bit lanes, with the compiler's own operators. A vec.h defines LANES and then includes
 * this. */
#ifndef LW_KERNELS_SIMD_TYPES_H
#define LW_KERNELS_SIMD_TYPES_H

#include "base/numbers.h"

/* Tile sizes and weight types are passed as constants, and only inlining turns them into straight code. */
#define INLINE static inline __attribute__((always_inline))
#if defined(KEEP_ALL_ROLLED)
#define UNROLL
#define KEEP_ROLLED
#elif defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#define KEEP_ROLLED _Pragma("clang loop unroll(disable)")
#else
#define UNROLL _Pragma("GCC unroll 32")
#define KEEP_ROLLED _Pragma("GCC unroll 1")
#endif

typedef float vf __attribute__((vector_size(LANES * 4)));
typedef int32_t vi __attribute__((vector_size(LANES * 4)));
typedef uint32_t vu __attribute__((vector_size(LANES * 4)));

#endif
