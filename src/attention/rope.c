#include "attention/rope.h"

#include <assert.h>
#include <math.h>

#define TURN 6.283185307179586476925286766559L
#define LOOK_AHEAD 1200 /* positions */
#define FLOOR 14        /* of steadiness, as a negative exponent: it keeps products clear of slow denormals */

void lw_rope_init(lw_rope *rope, size_t head_size, const long double *frequencies)
{
    assert(head_size % 2 == 0 && head_size <= LW_MAX_HEAD_WIDTH);
    *rope = (lw_rope){.head_size = head_size, .width = lw_round_up(head_size, LW_PANEL)};
    for (size_t i = 0; i < head_size / 2; i++) {
        long double frequency = frequencies[i];
        rope->increments[i] = (uint64_t)(frequency / TURN * 0x1p64L + 0.5L);
        rope->steadiness[i] = (float)expl(-fminl(LOOK_AHEAD * frequency * LOOK_AHEAD * frequency, FLOOR));
        rope->steadiness[i + rope->width / 2] = rope->steadiness[i];
    }
}

void lw_rope_angles(lw_angles *out, const lw_kernels *kernels, const lw_rope *rope, uint64_t position)
{
    uint32_t phases[LW_MAX_PAIRS];
    for (size_t i = 0; i < rope->width / 2; i++) {
        phases[i] = (uint32_t)((position * rope->increments[i]) >> 32);
    }
    kernels->sincos(out->sines, out->cosines, phases, rope->width / 2);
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
