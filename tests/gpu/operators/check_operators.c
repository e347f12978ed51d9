/* The gate, the rectifier and torus RoPE on a device, against the CPU's. */
#include <math.h>

#include "gpu/operators/operators.h"
#include "twins.h"

#define TOLERANCE 5e-6

/* Every third round is all in floats, so that the arithmetic is held to their precision. */
static lw_item item_for(size_t round)
{
    return round % 3 == 0 ? LW_ITEM_F32 : (lw_item)rig_below(3);
}

static void glu_case(lw_view shape, size_t round)
{
    twin_order order = (twin_order)(round / 3);
    twin *gate = twin_normal(shape, item_for(round), order, 3);
    twin *up = twin_normal(shape, item_for(round), order, 1);
    twin *d_out = twin_normal(shape, item_for(round), order, 1);
    twin *out = twin_blank(shape, item_for(round), order);
    twin *d_gate = twin_blank(shape, item_for(round), order);
    twin *d_up = twin_blank(shape, item_for(round), order);
    if (lw_view_count(&shape, 0) > 2) {
        twin_set(gate, 0, gate->on[HOST].item == LW_ITEM_F16 ? -6e4F : -1e30F);
        twin_set(gate, 1, NAN);
        twin_send(gate);
    }
    for (int s = HOST; s <= DEVICE; s++) {
        lw_glu call = {&out->on[s], &gate->on[s], &up->on[s], .activation = (lw_gate)(round % 2)};
        lw_glu_gradients d = {&d_gate->on[s], &d_up->on[s], &d_out->on[s]};
        MUST(s == HOST ? lw_glu_forward(&call) : lw_gpu_glu_forward(rig_gpu, &call));
        MUST(s == HOST ? lw_glu_backward(&d, &call) : lw_gpu_glu_backward(rig_gpu, &d, &call));
    }
    AGREE(out, TOLERANCE);
    AGREE(d_gate, TOLERANCE);
    AGREE(d_up, TOLERANCE);
}

static void check_glu(void)
{
    const lw_view shapes[] = {SHAPE(3, 37), SHAPE(2, 1, 3, 2, 2, 5),       SHAPE(4, 0, 2),
                              {.rank = 0},  SHAPE(2, 2, 2, 2, 2, 2, 2, 3), SHAPE(7, 5, 1024)};
    for (size_t i = 0; i < (rig_small ? 4 : LW_COUNT(shapes)); i++) {
        for (size_t round = 0; round < 9; round += rig_small ? 4 : 1) {
            glu_case(shapes[i], round);
        }
    }
    lw_glu wrong = {.gate = twin_blank(SHAPE(3), LW_ITEM_F32, DENSE)->on,
                    .up = twin_blank(SHAPE(4), LW_ITEM_F32, DENSE)->on};
    BOTH_FAIL(LW_ERROR_ARGUMENT, lw_glu_forward(&wrong), lw_gpu_glu_forward(rig_gpu, &wrong));
}

static void rectify_case(lw_view shape, size_t round)
{
    twin_order order = (twin_order)(round / 3);
    lw_view row = SHAPE(lw_view_size(&shape, 1));
    twin *x = twin_normal(shape, item_for(round), order, 3);
    twin *gain = twin_normal(row, item_for(round), order, 1);
    twin *d_out = twin_normal(shape, item_for(round), order, 1);
    twin *out = twin_blank(shape, item_for(round), order);
    twin *d_x = twin_blank(shape, item_for(round), order);
    twin *d_gain = twin_blank(row, item_for(round), order);
    if (round == 3 && lw_view_count(&shape, 0) > 0) {
        twin_set(x, 0, 1e30F); /* its square overflows */
        twin_send(x);
    }
    for (int s = HOST; s <= DEVICE; s++) {
        lw_rectify call = {&out->on[s], &x->on[s],          &gain->on[s],
                           0.01F,       (float)(round % 2), .clip = round % 4 == 0 ? 1.25F : INFINITY};
        lw_rectify_gradients d = {&d_x->on[s], &d_gain->on[s], &d_out->on[s]};
        MUST(s == HOST ? lw_rectify_forward(&call) : lw_gpu_rectify_forward(rig_gpu, &call));
        MUST(s == HOST ? lw_rectify_backward(&d, &call) : lw_gpu_rectify_backward(rig_gpu, &d, &call));
    }
    AGREE(out, TOLERANCE);
    AGREE(d_x, TOLERANCE);
    AGREE(d_gain, TOLERANCE);
}

static void check_rectify(void)
{
    const lw_view shapes[] = {SHAPE(3, 37), SHAPE(2, 2, 2, 2, 8), SHAPE(0, 5),
                              SHAPE(2, 0),  SHAPE(3, 4101),       SHAPE(6000, 12)};
    for (size_t i = 0; i < (rig_small ? 4 : LW_COUNT(shapes)); i++) {
        for (size_t round = 0; round < 9; round += rig_small ? 4 : 1) {
            rectify_case(shapes[i], round);
        }
    }
    lw_rectify wrong = {.clip = -1};
    BOTH_FAIL(LW_ERROR_ARGUMENT, lw_rectify_forward(&wrong), lw_gpu_rectify_forward(rig_gpu, &wrong));
}

static twin *make_frequencies(size_t pairs, lw_item item, twin_order order)
{
    twin *frequencies = twin_blank(SHAPE(pairs), item, order);
    for (size_t i = 0; i < pairs; i++) {
        double frequency = i == 1 ? 0 : 3.14 * pow(1e-6, (double)i / (double)pairs);
        if (item == LW_ITEM_F64) {
            *(double *)twin_item(frequencies, i) = frequency;
        } else {
            twin_set(frequencies, i, (float)frequency);
        }
    }
    twin_send(frequencies);
    return frequencies;
}

static twin *make_positions(lw_view shape, bool wide, twin_order order)
{
    twin *positions = twin_blank(shape, wide ? LW_ITEM_I64 : LW_ITEM_I32, order);
    for (size_t i = 0; i < lw_view_count(&shape, 0); i++) {
        if (wide) {
            *(int64_t *)twin_item(positions, i) = (int64_t)rig_below((size_t)1 << 36) - ((int64_t)1 << 35);
        } else {
            *(int32_t *)twin_item(positions, i) = (int32_t)rig_below(1 << 30) - (1 << 29);
        }
    }
    twin_send(positions);
    return positions;
}

static void rope_case(lw_view shape, lw_view of_positions, size_t round)
{
    twin_order order = (twin_order)(round / 3);
    twin *x = twin_normal(shape, item_for(round), order, 1);
    twin *out = twin_blank(shape, item_for(round), order);
    twin *positions = make_positions(of_positions, round % 2 == 0, order);
    twin *frequencies = make_frequencies(lw_view_size(&shape, 1) / 2, (lw_item)(3 - round % 4), order);
    for (int s = HOST; s <= DEVICE; s++) {
        lw_torus_rope call = {&out->on[s],         &x->on[s], &positions->on[s],
                              &frequencies->on[s], 1.5F,      .inverse = round > 3};
        MUST(s == HOST ? lw_torus_rope_apply(&call) : lw_gpu_torus_rope_apply(rig_gpu, &call));
    }
    AGREE(out, TOLERANCE);
}

static void wrong_frequencies_give_nan(lw_item item)
{
    twin *x = twin_normal(SHAPE(1, 1, 6), LW_ITEM_F32, DENSE, 1);
    twin *out = twin_normal(SHAPE(1, 1, 6), LW_ITEM_F32, DENSE, 1);
    twin *frequencies = twin_blank(SHAPE(3), item, DENSE);
    const double doubles[] = {3.2, M_PI, -1e-9};
    const float floats[] = {3.2F, (float)M_PI, -1e-9F};
    memcpy(frequencies->memory[HOST], item == LW_ITEM_F64 ? (const void *)doubles : floats,
           frequencies->bytes);
    twin_send(frequencies);
    lw_torus_rope call = {&out->on[DEVICE], &x->on[DEVICE],
                          &make_positions(SHAPE(1), false, DENSE)->on[DEVICE], &frequencies->on[DEVICE],
                          .scale = 1};
    MUST(lw_gpu_torus_rope_apply(rig_gpu, &call));
    const float *got = rig_download(out->memory[DEVICE], out->bytes);
    for (size_t i = 0; i < 6; i++) {
        EXPECT((isnan(got[i]) != 0) == (i % 3 != 1), "item %zu is %g", i, got[i]);
    }
}

static void check_torus_rope(void)
{
    const lw_view shapes[][2] = {{SHAPE(2, 9, 3, 10), SHAPE(2, 3)},
                                 {SHAPE(2, 2, 1, 2, 16), SHAPE(2, 1, 2)},
                                 {SHAPE(2, 0, 4), SHAPE(0)},
                                 {SHAPE(3, 17, 33, 256), SHAPE(33)}};
    for (size_t i = 0; i < (rig_small ? 3 : LW_COUNT(shapes)); i++) {
        for (size_t round = 0; round < 9; round += rig_small ? 3 : 1) {
            rope_case(shapes[i][0], shapes[i][1], round);
        }
    }
    wrong_frequencies_give_nan(LW_ITEM_F32);
    wrong_frequencies_give_nan(LW_ITEM_F64);
}

int main(int argc, char **argv)
{
    static const rig_check checks[] = {
        {"glu", check_glu}, {"rectify", check_rectify}, {"torus_rope", check_torus_rope}};
    return rig_main(argc, argv, checks, LW_COUNT(checks));
}
