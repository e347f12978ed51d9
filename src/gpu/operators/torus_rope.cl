/* A thread has four neighbouring pairs of one token, in several heads. */
#include "gpu/operators/pointwise.h"

#define PI_AS_FLOAT 3.14159274F
#define PI_AS_FLOAT_IN_DOUBLE 0x400921FB60000000UL
#define MINUS_ZERO_IN_DOUBLE 0x8000000000000000UL

/* The cosine and the sine of a pair's angle. */
FUNCTION pair rotation_of(const lw_torus_rope_arguments *a, uint32_t index, uint64_t position)
{
    uint32_t item = a->frequencies_layout.item;
    int64_t offset = index * a->frequencies_layout.strides[0];
    uint64_t step = 0;
    bool is_allowed = false;
    if (item == LW_LAYOUT_F64) {
        uint64_t bits = ((const GLOBAL uint64_t *)a->frequencies)[offset];
        is_allowed = bits <= PI_AS_FLOAT_IN_DOUBLE || bits == MINUS_ZERO_IN_DOUBLE;
        step = phase_of_double(bits);
    } else {
        float frequency = load_item(a->frequencies + offset * bytes_of_item(item), item);
        is_allowed = frequency >= 0 && frequency <= PI_AS_FLOAT;
        step = phase_of_float(frequency);
    }
    return rotated(is_allowed ? 1 : NAN, 0, position * step);
}

FUNCTION uint64_t position_of(const lw_torus_rope_arguments *a, uint64_t sequence, uint64_t token)
{
    int64_t offset = offset_at(a->positions_layout, sequence, token, 0);
    int64_t position = a->positions_layout.item == LW_LAYOUT_I64
                           ? ((const GLOBAL int64_t *)a->positions)[offset]
                           : ((const GLOBAL int32_t *)a->positions)[offset];
    return a->inverse ? 0 - (uint64_t)position : (uint64_t)position;
}

KERNEL(torus_rope, LW_GPU_THREADS)
{
    BEGIN(lw_torus_rope_arguments);
    uint64_t index = (uint64_t)GROUP * THREADS + THREAD;
    uint32_t quads = ceil_div(a.pairs, 4);
    uint32_t first = 4 * (uint32_t)(index % quads);
    row_place at = place_of_row(index / quads, (a.heads + LW_ROPE_HEADS - 1) / LW_ROPE_HEADS, a.tokens);
    if (at.i >= a.batch) {
        return;
    }
    uint64_t position = position_of(&a, at.i, at.k);
    pair rotations[4];
    UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        rotations[i] = rotation_of(&a, min(first + i, a.pairs - 1), position);
    }

    uint64_t end = (at.j + 1) * LW_ROPE_HEADS < a.heads ? (at.j + 1) * LW_ROPE_HEADS : a.heads;
    for (at.j *= LW_ROPE_HEADS; at.j < end; at.j++) {
        four_floats low = load_items(ROW(x, at), first, a.pairs);
        four_floats high = load_items(ROW(x, at), a.pairs + first, 2 * a.pairs);
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            float x = low.at[i];
            low.at[i] = a.scale * (x * rotations[i].x - high.at[i] * rotations[i].y);
            high.at[i] = a.scale * (high.at[i] * rotations[i].x + x * rotations[i].y);
        }
        store_items(ROW(out, at), first, a.pairs, low);
        store_items(ROW(out, at), a.pairs + first, 2 * a.pairs, high);
    }
}
