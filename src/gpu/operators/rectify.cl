/* A group has a row at a time. It reads that more than once, but from the cache. */
#include "gpu/operators/pointwise.h"

FUNCTION float clamped(float x, float limit)
{
    return fabs(x) > limit ? copysign(limit, x) : x;
}

FUNCTION float scale_of_row(LOCAL float *crew, row x, uint32_t size, float epsilon)
{
    float squares = 0;
    for (uint32_t first = 4 * THREAD; first < size; first += 4 * THREADS) {
        four_floats some = load_items(x, first, size);
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            squares += some.at[i] * some.at[i];
        }
    }
    return rms_norm_scale(group_sum(crew, squares), size, epsilon);
}

KERNEL(rectify_forward, LW_GPU_THREADS)
{
    BEGIN(lw_rectify_arguments);
    row gain = row_at(a.gain, a.gain_layout, 0, 0, 0);
    for (uint64_t index = GROUP; index < a.rows; index += GROUPS) {
        row_place place = place_of_row(index, a.second, a.third);
        row x = ROW(x, place);
        row out = ROW(out, place);
        float scale = scale_of_row(crew, x, a.size, a.epsilon);
        for (uint32_t first = 4 * THREAD; first < a.size; first += 4 * THREADS) {
            four_floats some = load_items(x, first, a.size);
            four_floats gains = load_items(gain, first, a.size);
            UNROLL
            for (uint32_t i = 0; i < 4; i++) {
                some.at[i] = clamped(some.at[i] * scale, a.clip) * (gains.at[i] + a.offset);
            }
            store_items(out, first, a.size, some);
        }
    }
}

/* The gradient of n = x * scale, given that of the result. */
FUNCTION float before_gain(const lw_rectify_arguments *a, float gradient, float n, float gain)
{
    return fabs(n) > a->clip ? 0 : gradient * (gain + a->offset);
}

/* With g the gradient of n, that of x is scale * (g - n * mean(g * n)). */
KERNEL(rectify_backward, LW_GPU_THREADS)
{
    BEGIN(lw_rectify_arguments);
    row gain = row_at(a.gain, a.gain_layout, 0, 0, 0);
    uint32_t padded = 4 * ceil_div(a.size, 4);
    row sums = {(GLOBAL uint8_t *)(a.sums + (uint64_t)GROUP * padded), sizeof(float), LW_LAYOUT_F32};
    for (uint64_t index = GROUP; index < a.rows; index += GROUPS) {
        row_place place = place_of_row(index, a.second, a.third);
        row x = ROW(x, place);
        row d_out = ROW(out, place);
        float scale = scale_of_row(crew, x, a.size, a.epsilon);
        float along = 0;
        for (uint32_t first = 4 * THREAD; first < a.size; first += 4 * THREADS) {
            four_floats some = load_items(x, first, a.size);
            four_floats gradient = load_items(d_out, first, a.size);
            four_floats gains = load_items(gain, first, a.size);
            four_floats sum = load_items(sums, first, padded);
            UNROLL
            for (uint32_t i = 0; i < 4; i++) {
                float n = first + i < a.size ? some.at[i] * scale : 0;
                sum.at[i] += gradient.at[i] * clamped(n, a.clip);
                along += before_gain(&a, gradient.at[i], n, gains.at[i]) * n;
            }
            store_items(sums, first, padded, sum);
        }
        float mean = group_sum(crew, along) / (float)a.size;
        row d_x = ROW(d_x, place);
        for (uint32_t first = 4 * THREAD; first < a.size; first += 4 * THREADS) {
            four_floats some = load_items(x, first, a.size);
            four_floats gradient = load_items(d_out, first, a.size);
            four_floats gains = load_items(gain, first, a.size);
            UNROLL
            for (uint32_t i = 0; i < 4; i++) {
                float n = some.at[i] * scale;
                some.at[i] = scale * (before_gain(&a, gradient.at[i], n, gains.at[i]) - n * mean);
            }
            store_items(d_x, first, a.size, some);
        }
    }
}

KERNEL(rectify_gain, LW_GPU_THREADS)
{
    BEGIN(lw_rectify_arguments);
    SHARED float shares[LW_GPU_THREADS];
    uint32_t column = GROUP * LW_GAIN_COLUMNS + THREAD % LW_GAIN_COLUMNS;
    uint64_t padded = 4 * ceil_div(a.size, 4);
    uint32_t bands = column < a.size ? a.bands : 0;
    float sum = 0;
    for (uint32_t band = THREAD / LW_GAIN_COLUMNS; band < bands; band += THREADS / LW_GAIN_COLUMNS) {
        sum += a.sums[band * padded + column];
    }
    shares[THREAD] = sum;
    SYNC();
    if (THREAD < LW_GAIN_COLUMNS && column < a.size) {
        for (uint32_t other = THREAD + LW_GAIN_COLUMNS; other < THREADS; other += LW_GAIN_COLUMNS) {
            sum += shares[other];
        }
        row d_gain = row_at(a.d_gain, a.d_gain_layout, 0, 0, 0);
        store_item(d_gain.data + column * d_gain.step, d_gain.item, sum);
    }
}
