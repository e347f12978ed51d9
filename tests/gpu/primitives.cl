/* Shows what each primitive of thin.h gives. */
KERNEL(primitives, LW_GPU_THREADS)
{
    BEGIN(primitives_arguments);
    uint32_t index = GROUP * THREADS + THREAD;
    float x = a.absent ? NAN : a.x[index];
    GLOBAL float *out = a.out + index * RESULTS;
    out[WARP_SUM] = warp_sum(crew, x);
    out[WARP_MAX] = warp_max(crew, x);
    out[GROUP_SUM] = group_sum(crew, x);
    out[GROUP_MAX] = group_max(crew, x);
    out[NEIGHBOUR] = lane_xor(crew, x, 1);
    out[AS_F16] = float_of_f16(f16_of_float(x));
    out[AS_BF16] = float_of_bf16(bf16_of_float(x));
    out[BYTE_SQUARES] = (float)dot_bytes(bits_of_float(x), bits_of_float(x), 1);
    out[THIRD_BYTE] = float_of_byte(bits_of_float(x), 2);
    out[NOTED] = *a.note + a.offset;
}
