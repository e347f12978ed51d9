/* AArch64 NEON with the dot-product instructions. simd/simd.h says what each primitive does. */
#ifndef LW_KERNELS_NEON_VEC_H
#define LW_KERNELS_NEON_VEC_H

#include <arm_neon.h>

#define LANES 4
#define NAMED(name) name##_neon

#include "kernels/simd/types.h"

enum {
    GEMM_VECTORS = 4,
    MATMUL_TOKENS = 6,
    FEW_TILES = 1,
    DECODE_STREAMS = 4
};

INLINE vf vf_splat(float x)
{
    return vdupq_n_f32(x);
}

INLINE vi vi_splat(int32_t x)
{
    return vdupq_n_s32(x);
}

INLINE vf vf_fma(vf a, vf b, vf c)
{
    return vfmaq_f32(c, a, b);
}

INLINE vf vf_max(vf a, vf b)
{
    return vmaxq_f32(a, b);
}

INLINE vf vf_min(vf a, vf b)
{
    return vminq_f32(a, b);
}

INLINE vi vi_max(vi a, vi b)
{
    return vmaxq_s32(a, b);
}

INLINE vf vf_load_f16(const void *p)
{
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
}

INLINE vf vf_load_bf16(const void *p)
{
    return (vf)vshll_n_u16(vld1_u16(p), 16);
}

INLINE vf vf_load_bytes(const void *p)
{
    uint32_t word = 0;
    memcpy(&word, p, sizeof word);
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(word)))));
}

INLINE void vf_store_f16(void *p, vf x)
{
    vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32(x)));
}

INLINE vi vi_load_table(const void *p)
{
    return (vi)vld1q_u8(p);
}

INLINE vi vi_look_up(vi table, vi indices)
{
    return (vi)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices);
}

INLINE void vi_store_32_bytes(void *p, const vi *x)
{
    for (size_t half = 0; half < 2; half++, x += 4) {
        int16x8_t low = vuzp1q_s16((int16x8_t)x[0], (int16x8_t)x[1]);
        int16x8_t high = vuzp1q_s16((int16x8_t)x[2], (int16x8_t)x[3]);
        vst1q_s8((int8_t *)p + 16 * half, vuzp1q_s8((int8x16_t)low, (int8x16_t)high));
    }
}

INLINE vi dot_start(vi debts, int offset_log2)
{
    return vpaddlq_s16((int16x8_t)debts) * (1 << offset_log2);
}

/* The unsigned weights are below 128, so the signed instruction serves for all. */
INLINE vi dot_add(vi partial, vi w, vi x)
{
    return vdotq_s32(partial, (int8x16_t)w, (int8x16_t)x);
}

INLINE vi dot_finish(vi partial)
{
    return partial;
}

INLINE vi dot8_prepare(vi w)
{
    return w;
}

INLINE vi dot8_start(vi debts)
{
    (void)debts;
    return (vi){0};
}

INLINE vi dot8_add(vi sum, vi w, vi x)
{
    return dot_add(sum, w, x);
}

INLINE vi vi_settle(vi x)
{
    return x;
}

#endif
