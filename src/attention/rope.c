#include "attention/rope.h"

#include <assert.h>
#include <math.h>

#define TURN 6.283185307179586476925286766559L

enum {
    AGE_FRACTION_BITS = 12
};

void lw_rope_init(lw_rope *rope, size_t head_size, double base)
{
    assert(head_size % 2 == 0 && head_size <= LW_MAX_HEAD_WIDTH && base >= 1);
    *rope = (lw_rope){.head_size = head_size, .width = lw_round_up(head_size, LW_PANEL)};
    for (size_t i = 0; i < head_size / 2; i++) {
        long double frequency = powl(base, -2.0L * (long double)i / (long double)head_size);
        rope->steps[i] = (uint64_t)(frequency / TURN * 0x1p64L + 0.5L);
        rope->squared_frequencies[i] = (float)(frequency * frequency);
    }
}

void lw_rope_angles(lw_angles *out, const lw_kernels *kernels, const lw_rope *rope, uint64_t position,
                    float age)
{
    /* Back by whole positions, then forward by a fraction of one. */
    uint64_t fine_age = (uint64_t)(int64_t)(age * (1 << AGE_FRACTION_BITS));
    uint64_t whole = position - lw_ceil_div(fine_age, 1 << AGE_FRACTION_BITS);
    uint32_t fraction = (uint32_t)(0 - fine_age) % (1 << AGE_FRACTION_BITS);

    uint32_t phases[LW_MAX_PAIRS];
    for (size_t i = 0; i < rope->width / 2; i++) {
        uint64_t step = rope->steps[i];
        phases[i] = (uint32_t)((whole * step + fraction * (step >> AGE_FRACTION_BITS)) >> 32);
    }
    kernels->sincos(out->sines, out->cosines, phases, rope->width / 2);
}

void lw_rope_mean_angles(lw_angles *out, const lw_rope *rope, size_t first, size_t last)
{
    *out = (lw_angles){0};
    double count = (double)(last - first + 1);
    double middle = ((double)first + (double)last) / 2;
    for (size_t i = 0; i < rope->head_size / 2; i++) {
        double frequency = (double)((long double)rope->steps[i] * 0x1p-64L * TURN);
        double length = frequency > 0 ? sin(count * frequency / 2) / (count * sin(frequency / 2)) : 1;
        out->sines[i] = (float)(length * sin(middle * frequency));
        out->cosines[i] = (float)(length * cos(middle * frequency));
    }
}

void lw_rope_pad(float *out, const lw_rope *rope, const float *head, float factor)
{
    size_t pairs = rope->head_size / 2;
    if (rope->width != rope->head_size) {
        memset(out, 0, rope->width * sizeof(float));
    }
    for (size_t i = 0; i < pairs; i++) {
        out[i] = factor * head[i];
        out[i + rope->width / 2] = factor * head[i + pairs];
    }
}
