/* All that differs between CUDA and OpenCL. A kernel is C, on a line of work groups:
 *
 *     KERNEL(scale, LW_GPU_THREADS)
 *     {
 *         BEGIN(lw_scale_arguments);
 *         a.x[GROUP * THREADS + THREAD] *= a.factor;
 *     }
 *
 * BEGIN gives it its arguments `a`, and a `crew` for the sums below. SYNC and whatever takes the crew must be
 * reached by all the threads of a group together: OpenCL 1.2 has no warps, so there they are barriers. */
#ifndef LW_GPU_KERNELS_THIN_H
#define LW_GPU_KERNELS_THIN_H

#include "gpu/kernels/shared.h"

/* 16 and 8 bytes, from an address that is a multiple of that. */
typedef struct four_words {
    uint32_t at[4];
} four_words;

typedef struct two_words {
    uint32_t at[2];
} two_words;

typedef struct four_floats {
    float at[4];
} four_floats;

#ifdef __OPENCL_VERSION__

#define GLOBAL __global
#define LOCAL __local                               /* for a pointer to what is SHARED */
#define SHARED __local __attribute__((aligned(16))) /* only in a kernel's outermost block */
#define FUNCTION static inline __attribute__((always_inline))
#define THREAD ((uint32_t)get_local_id(0))
#define THREADS ((uint32_t)get_local_size(0))
#define GROUP ((uint32_t)get_group_id(0))
#define GROUPS ((uint32_t)get_num_groups(0))
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define CREW_FLOATS LW_GPU_THREADS

typedef struct argument_words {
    ulong at[LW_GPU_ARGUMENT_BYTES / 8];
} argument_words;

#define KERNEL_FOR(name, most_threads, least_groups)                                                         \
    __kernel void name(argument_words given, GLOBAL char *b0, GLOBAL char *b1, GLOBAL char *b2,              \
                       GLOBAL char *b3, GLOBAL char *b4, GLOBAL char *b5, GLOBAL char *b6, GLOBAL char *b7,  \
                       GLOBAL char *b8, GLOBAL char *b9, GLOBAL char *b10, GLOBAL char *b11)

/* The arrays arrive as offsets into the buffers. */
#define BEGIN_EARLY(type)                                                                                    \
    SHARED float crew[CREW_FLOATS];                                                                          \
    GLOBAL char *const buffers[LW_GPU_ARRAYS] = {b0, b1, b2, b3, b4, b5, b6, b7, b8, b9, b10, b11};          \
    union {                                                                                                  \
        type arguments;                                                                                      \
        GLOBAL char *arrays[sizeof(type) / 8];                                                               \
        ulong words[sizeof(type) / 8];                                                                       \
    } joined;                                                                                                \
    _Pragma("unroll") for (uint32_t word = 0; word < sizeof(type) / 8; word++)                               \
    {                                                                                                        \
        if (word < __builtin_offsetof(type, end_of_arrays) / 8) {                                            \
            joined.arrays[word] = buffers[word % LW_GPU_ARRAYS] + given.at[word];                            \
        } else {                                                                                             \
            joined.words[word] = given.at[word];                                                             \
        }                                                                                                    \
    }                                                                                                        \
    const type a = joined.arguments

FUNCTION void let_next_begin(void)
{
}

FUNCTION void await(void)
{
}

FUNCTION void fetch_soon(const GLOBAL void *start, uint32_t bytes)
{
}

FUNCTION four_words load_16(const GLOBAL void *at)
{
    uint4 v = *(const GLOBAL uint4 *)at;
    four_words words = {{v.x, v.y, v.z, v.w}};
    return words;
}

FUNCTION two_words load_8(const GLOBAL void *at)
{
    uint2 v = *(const GLOBAL uint2 *)at;
    two_words words = {{v.x, v.y}};
    return words;
}

#define stream_16 load_16
#define stream_8 load_8

FUNCTION void store_16(GLOBAL void *at, four_words words)
{
    *(GLOBAL uint4 *)at = (uint4)(words.at[0], words.at[1], words.at[2], words.at[3]);
}

FUNCTION void store_8(GLOBAL void *at, two_words words)
{
    *(GLOBAL uint2 *)at = (uint2)(words.at[0], words.at[1]);
}

FUNCTION float float_of_f16(uint32_t bits)
{
    ushort low = (ushort)bits;
    return vload_half(0, (const half *)&low);
}

FUNCTION uint32_t f16_of_float(float x)
{
    ushort bits = 0;
    vstore_half_rte(x, 0, (half *)&bits);
    return bits;
}

FUNCTION int32_t dot_bytes(uint32_t x, uint32_t y, int32_t sum)
{
    int4 products = convert_int4(as_char4(x)) * convert_int4(as_char4(y));
    return sum + products.x + products.y + products.z + products.w;
}

FUNCTION uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t indices)
{
    ulong all = (ulong)high << 32 | low;
    uint32_t out = 0;
    for (uint32_t shift = 0; shift < 32; shift += 8) {
        out |= (uint32_t)(all >> (8 * (indices >> shift & 7)) & 255) << shift;
    }
    return out;
}

FUNCTION float float_of_byte(uint32_t word, uint32_t index)
{
    return (float)(char)(word >> (8 * index));
}

FUNCTION uint32_t bf16_of_float(float x)
{
    uint32_t bits = as_uint(x);
    return isnan(x) ? 0x7FC0U : (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16;
}

FUNCTION uint32_t two_bf16(float low, float high)
{
    return bf16_of_float(low) | bf16_of_float(high) << 16;
}

#define float_of_bits as_float
#define bits_of_float as_uint
#define count_up atomic_inc
#define add_to atomic_add
#define raise_to atomic_max

FUNCTION float lane_xor(LOCAL float *crew, float x, uint32_t mask)
{
    crew[THREAD] = x;
    SYNC();
    float other = crew[THREAD ^ mask];
    SYNC();
    return other;
}

FUNCTION float combine(LOCAL float *crew, float x, uint32_t span, bool greatest)
{
    crew[THREAD] = x;
    SYNC();
    if (THREAD % span == 0) {
        for (uint32_t i = 1; i < span; i++) {
            x = greatest ? fmax(x, crew[THREAD + i]) : x + crew[THREAD + i];
        }
        crew[THREAD] = x;
    }
    SYNC();
    x = crew[THREAD - THREAD % span];
    SYNC();
    return x;
}

FUNCTION float combine_group(LOCAL float *crew, float x, bool greatest)
{
    return combine(crew, x, THREADS, greatest);
}

#else

#define GLOBAL
#define LOCAL
#define SHARED __shared__ __align__(16)
#define FUNCTION static __device__ __forceinline__
#define THREAD threadIdx.x
#define THREADS blockDim.x
#define GROUP blockIdx.x
#define GROUPS gridDim.x
#define SYNC() __syncthreads()

struct argument_words {
    uint64_t at[LW_GPU_ARGUMENT_BYTES / 8];
};

/* Registers are rationed so that a processor has room for `least_groups` of the largest size. */
#define KERNEL_FOR(name, most_threads, least_groups)                                                         \
    extern "C" __global__ void __launch_bounds__(most_threads, least_groups)                                 \
        name(const __grid_constant__ argument_words given)

/* Until its await(), a kernel may run beside those ahead of it. It may then only read its note, and ask for
 * memory that it will need. The next may begin once all its groups have let it, or have ended. */
#define BEGIN_EARLY(type)                                                                                    \
    [[maybe_unused]] __shared__ float crew[LW_WARP];                                                         \
    const type &a = *(const type *)&given

FUNCTION void let_next_begin(void)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

FUNCTION void await(void)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* The group asks for a range to be brought into the second-level cache. It starts and ends at multiples of 16
 * bytes. */
FUNCTION void fetch_soon(const void *start, uint32_t bytes)
{
#if __CUDA_ARCH__ >= 900
    const uint32_t piece = 8192;
    for (uint32_t i = THREAD / LW_WARP * piece; THREAD % LW_WARP == 0 && i < bytes;
         i += THREADS / LW_WARP * piece) {
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"((const char *)start + i),
                     "r"(min(piece, bytes - i)));
    }
#endif
}

FUNCTION four_words load_16(const void *at)
{
    uint4 v = *(const uint4 *)at;
    return {{v.x, v.y, v.z, v.w}};
}

FUNCTION two_words load_8(const void *at)
{
    uint2 v = *(const uint2 *)at;
    return {{v.x, v.y}};
}

/* For weights, which no kernel writes, and which are used once. Unless it is volatile, a load may be moved
 * out of the branch that keeps it in bounds. */
FUNCTION four_words stream_16(const void *at)
{
    four_words v;
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.at[0]), "=r"(v.at[1]), "=r"(v.at[2]), "=r"(v.at[3])
                 : "l"(at));
    return v;
}

FUNCTION two_words stream_8(const void *at)
{
    two_words v;
    asm volatile("ld.global.nc.L1::no_allocate.v2.u32 {%0, %1}, [%2];"
                 : "=r"(v.at[0]), "=r"(v.at[1])
                 : "l"(at));
    return v;
}

FUNCTION void store_16(void *at, four_words words)
{
    *(uint4 *)at = make_uint4(words.at[0], words.at[1], words.at[2], words.at[3]);
}

FUNCTION void store_8(void *at, two_words words)
{
    *(uint2 *)at = make_uint2(words.at[0], words.at[1]);
}

/* Of the low 16 bits. */
FUNCTION float float_of_f16(uint32_t bits)
{
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((uint16_t)bits));
    return x;
}

FUNCTION uint32_t f16_of_float(float x)
{
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

FUNCTION uint32_t two_bf16(float low, float high)
{
    uint32_t bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

FUNCTION uint32_t bf16_of_float(float x)
{
    return two_bf16(x, 0);
}

/* sum + the dot product of two words' signed bytes. */
FUNCTION int32_t dot_bytes(uint32_t x, uint32_t y, int32_t sum)
{
    return __dp4a((int32_t)x, (int32_t)y, sum);
}

/* For each byte of `indices`, which is below 8, that byte of the two words. */
FUNCTION uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t indices)
{
    return __byte_perm(low, high, __byte_perm(indices | indices >> 4, 0, 0x20));
}

/* Of a signed byte. Setting it in a float's lowest bits is four times as fast as converting it. */
FUNCTION float float_of_byte(uint32_t word, uint32_t index)
{
    return __uint_as_float(__byte_perm(word ^ 0x80808080U, 0x4B000000U, 0x7650 + index)) - (0x1p23F + 128);
}

#define float_of_bits __uint_as_float
#define bits_of_float __float_as_uint

/* Atomic, on a uint32_t. Each returns what it was. */
#define count_up(counter) atomicAdd(counter, 1U)
#define add_to atomicAdd
#define raise_to atomicMax

/* The x of the thread whose number differs by `mask`, which is below 32. */
FUNCTION float lane_xor(float *, float x, uint32_t mask)
{
    return __shfl_xor_sync(~0U, x, mask);
}

/* The sum or the greatest over each `span` neighbouring threads: a power of two up to 32. */
FUNCTION float combine(float *crew, float x, uint32_t span, bool greatest)
{
#pragma unroll
    for (uint32_t mask = span / 2; mask > 0; mask /= 2) {
        float other = lane_xor(crew, x, mask);
        x = greatest ? fmaxf(x, other) : x + other;
    }
    return x;
}

FUNCTION float combine_group(float *crew, float x, bool greatest)
{
    crew[THREAD / LW_WARP] = combine(crew, x, LW_WARP, greatest);
    SYNC();
    uint32_t lane = THREAD % LW_WARP;
    x = lane < THREADS / LW_WARP ? crew[lane] : greatest ? -INFINITY : 0;
    SYNC();
    return combine(crew, x, LW_WARP, greatest);
}

#endif

/* For a `least_groups` that leaves Blackwell's code too few registers. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1000
#define FEWER_ON_BLACKWELL(groups) ((groups)-1)
#else
#define FEWER_ON_BLACKWELL(groups) (groups)
#endif

#define KERNEL(name, most_threads) KERNEL_FOR(name, most_threads, 1)
#define BEGIN(type)                                                                                          \
    BEGIN_EARLY(type);                                                                                       \
    let_next_begin();                                                                                        \
    await()
#define UNROLL _Pragma("unroll")
#define UNROLL_8 _Pragma("unroll 8")

/* Every thread gets the result. A greatest passes over NaNs. */
#define warp_sum(crew, x) combine(crew, x, LW_WARP, false)
#define warp_max(crew, x) combine(crew, x, LW_WARP, true)
#define group_sum(crew, x) combine_group(crew, x, false)
#define group_max(crew, x) combine_group(crew, x, true)

/* At a multiple of 16 bytes. */
FUNCTION four_floats get_4(const LOCAL float *at)
{
    float4 v = *(const LOCAL float4 *)at;
    four_floats floats = {{v.x, v.y, v.z, v.w}};
    return floats;
}

FUNCTION void put_4(LOCAL float *at, const float *floats)
{
    float4 v;
    v.x = floats[0];
    v.y = floats[1];
    v.z = floats[2];
    v.w = floats[3];
    *(LOCAL float4 *)at = v;
}

/* Of the low 16 bits. */
FUNCTION float float_of_bf16(uint32_t bits)
{
    return float_of_bits(bits << 16);
}

#endif
