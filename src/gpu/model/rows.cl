/* Work on the rows of buffers, where no matmul can take it along. Each kernel has a thread for each item, or
 * a work group for each row. */

#define ITEM (GROUP * THREADS + THREAD)

/* out = x, times the norm weight if there is one, as the input of a matmul. */
KERNEL(prepare, LW_GPU_THREADS)
{
    BEGIN(lw_rows_arguments);
    bool is_there = ITEM < a.rows * a.length;
    make_input(crew, is_there ? (GLOBAL lw_input_group *)a.out + ITEM / LW_GROUP : 0,
               is_there ? a.x[ITEM] : 0, a.norm_weight ? a.norm_weight[ITEM % a.length] : 1);
}

KERNEL(copy_items, LW_GPU_THREADS)
{
    BEGIN(lw_rows_arguments);
    if (ITEM < a.rows * a.length) {
        ((GLOBAL float *)a.out)[ITEM] = a.x[ITEM];
    }
}

/* out = capped(out + bias) */
KERNEL(finish_items, LW_GPU_THREADS)
{
    BEGIN(lw_rows_arguments);
    if (ITEM < a.rows * a.length) {
        GLOBAL float *out = (GLOBAL float *)a.out + ITEM;
        float x = *out + (a.bias ? a.bias[ITEM % a.length] : 0);
        *out = a.cap > 0 ? capped(x, a.cap) : x;
    }
}

/* out = activation(out) * x, whose rows are `size` apart. The option is GELU. */
KERNEL(gate_items, LW_GPU_THREADS)
{
    BEGIN(lw_rows_arguments);
    if (ITEM < a.rows * a.length) {
        GLOBAL float *out = (GLOBAL float *)a.out + ITEM;
        *out = activation(*out, a.option) * a.x[ITEM / a.length * a.size + ITEM % a.length];
    }
}

/* out = keep * out + factor * x */
KERNEL(blend_items, LW_GPU_THREADS)
{
    BEGIN(lw_rows_arguments);
    if (ITEM < a.rows * a.length) {
        GLOBAL float *out = (GLOBAL float *)a.out + ITEM;
        *out = a.keep * *out + a.factor * a.x[ITEM];
    }
}

/* out *= sigmoid(x) */
KERNEL(sigmoid_items, LW_GPU_THREADS)
{
    BEGIN(lw_rows_arguments);
    if (ITEM < a.rows * a.length) {
        GLOBAL float *out = (GLOBAL float *)a.out + ITEM;
        *out = *out / (1 + exp(-a.x[ITEM])) + 0 * a.x[ITEM];
    }
}

FUNCTION float biased(const lw_rows_arguments *a, const GLOBAL float *x, uint32_t i)
{
    return x[i] + (a->bias ? a->bias[i] : 0);
}

/* RMSNorm's scale for x + bias, or 1 if there is no norm. */
FUNCTION float scale_of(const lw_rows_arguments *a, LOCAL float *crew, const GLOBAL float *x)
{
    float squares = 0;
    UNROLL_8 for (uint32_t i = THREAD; i < a->size; i += THREADS)
    {
        squares += biased(a, x, i) * biased(a, x, i);
    }
    squares = group_sum(crew, squares);
    return a->size > 0 ? rms_norm_scale(squares, a->size, a->epsilon) : 1;
}

/* out = RMSNorm(x), or x. The option is bf16. */
KERNEL(convert_rows, LW_GPU_THREADS)
{
    BEGIN(lw_rows_arguments);
    const GLOBAL float *x = a.x + GROUP * a.length;
    float scale = scale_of(&a, crew, x);
    UNROLL_8 for (uint32_t i = THREAD; i < a.length; i += THREADS)
    {
        float value = a.norm_weight ? x[i] * a.norm_weight[i] * scale : x[i];
        if (a.option) {
            ((GLOBAL uint16_t *)a.out)[GROUP * a.length + i] = (uint16_t)bf16_of_float(value);
        } else {
            ((GLOBAL float *)a.out)[GROUP * a.length + i] = value;
        }
    }
}

/* out += RMSNorm(x + bias), or x + bias. */
KERNEL(add_rows, LW_GPU_THREADS)
{
    BEGIN(lw_rows_arguments);
    const GLOBAL float *x = a.x + GROUP * a.length;
    float scale = scale_of(&a, crew, x);
    UNROLL_8 for (uint32_t i = THREAD; i < a.length; i += THREADS)
    {
        ((GLOBAL float *)a.out)[GROUP * a.length + i] +=
            biased(&a, x, i) * (a.norm_weight ? a.norm_weight[i] : 1) * scale;
    }
}

/* In place in `out`. A work group for each head. */
KERNEL(rms_norm_heads, LW_GPU_THREADS)
{
    BEGIN(lw_rows_arguments);
    GLOBAL float *head = (GLOBAL float *)a.out + GROUP / a.heads * a.length + GROUP % a.heads * a.size;
    float scale = scale_of(&a, crew, head);
    for (uint32_t i = THREAD; i < a.size; i += THREADS) {
        head[i] *= (a.norm_weight ? a.norm_weight[i] : 1) * scale;
    }
}
