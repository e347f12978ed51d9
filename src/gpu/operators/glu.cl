/* A thread has four neighbouring items. */
#include "gpu/operators/pointwise.h"

#define GATE_REACH 1e4F /* beyond it a sigmoid is 0 or 1, and a cube might overflow */

typedef struct quad_place {
    row_place row;
    uint64_t first;
    uint64_t end; /* 0 for a thread that is left over */
} quad_place;

FUNCTION quad_place place_of_quad(const lw_glu_arguments *a)
{
    uint64_t index = (uint64_t)GROUP * THREADS + THREAD;
    uint64_t quads = (a->sizes[3] + 3) / 4;
    uint64_t number = index < quads ? 0 : index / quads;
    quad_place place = {place_of_row(number, a->sizes[1], a->sizes[2]), 4 * (index - number * quads),
                        index < a->quads ? a->sizes[3] : 0};
    return place;
}

KERNEL(glu_forward, LW_GPU_THREADS)
{
    BEGIN(lw_glu_arguments);
    quad_place at = place_of_quad(&a);
    four_floats gate = load_items(ROW(gate, at.row), at.first, at.end);
    four_floats up = load_items(ROW(up, at.row), at.first, at.end);
    UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        up.at[i] *= activation(gate.at[i], a.gelu);
    }
    store_items(ROW(out, at.row), at.first, at.end, up);
}

/* With e = exp(-|z|), the sigmoid's derivative is e / (1 + e)^2 on either side. */
KERNEL(glu_backward, LW_GPU_THREADS)
{
    BEGIN(lw_glu_arguments);
    quad_place at = place_of_quad(&a);
    four_floats gate = load_items(ROW(gate, at.row), at.first, at.end);
    four_floats up = load_items(ROW(up, at.row), at.first, at.end);
    four_floats gradient = load_items(ROW(out, at.row), at.first, at.end);
    float linear = a.gelu ? 2 * 0.797884561F : 1;
    float cubic = a.gelu ? 0.044715F * linear : 0;
    UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        float x = gate.at[i];
        float near = fabs(x) > GATE_REACH ? copysign(GATE_REACH, x) : x;
        float bend = cubic * near * near;
        float e = exp(-fabs(near * (linear + bend)));
        float share = 1 / (1 + e);
        float sigmoid = near < 0 ? e * share : share;
        gate.at[i] = gradient.at[i] * up.at[i] * (sigmoid + near * (linear + 3 * bend) * e * share * share);
        up.at[i] = gradient.at[i] * (x * sigmoid);
    }
    store_items(ROW(d_gate, at.row), at.first, at.end, gate);
    store_items(ROW(d_up, at.row), at.first, at.end, up);
}
