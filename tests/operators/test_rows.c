/* rectify, glu and torus_rope. */
#include <math.h>

#include "arrays.h"
#include "support/unit.h"

static const double tolerances[] = {[LW_ITEM_F32] = 1e-6, [LW_ITEM_F16] = 1e-3, [LW_ITEM_BF16] = 1e-2};

static lw_item any_float(void)
{
    return (lw_item)pick(LW_ITEM_F32, LW_ITEM_BF16);
}

/* Two inputs, and an output whose `values` a loss function fills with the exact ones. */
typedef struct problem {
    array *a, *b, *out, *given, *a_gradient, *b_gradient;
    lw_rectify rectify;
    lw_glu glu;
} problem;

static problem make_problem(array *a, array *b)
{
    return (problem){.a = a,
                     .b = b,
                     .out = make_array(any_float(), a->view.rank, a->view.shape),
                     .given = array_like(a),
                     .a_gradient = make_array(LW_ITEM_F32, a->view.rank, a->view.shape),
                     .b_gradient = make_array(LW_ITEM_F32, b->view.rank, b->view.shape)};
}

static void assert_solved(problem *p, double (*loss)(const void *))
{
    loss(p);
    assert_near(p->out, p->out->values, tolerances[p->out->view.item]);
    assert_gradient(p->a_gradient, p->a, loss, p);
    assert_gradient(p->b_gradient, p->b, loss, p);
    free_arrays(NULL);
}

static double rectify_loss(const void *context)
{
    const problem *p = context;
    size_t size = p->b->count;
    for (size_t row = 0; row < p->a->count; row += size) {
        const double *x = p->a->values + row;
        double mean = p->rectify.epsilon;
        for (size_t i = 0; i < size; i++) {
            mean += x[i] * x[i] / (double)size;
        }
        for (size_t i = 0; i < size; i++) {
            double clipped = fmax(-p->rectify.clip, fmin(p->rectify.clip, x[i] / sqrt(mean)));
            p->out->values[row + i] = clipped * (p->rectify.offset + p->b->values[i]);
        }
    }
    return weighted_sum(p->given, p->out->values);
}

static void rectify_matches_the_formula(void **state)
{
    (void)state;
    for (size_t trial = 0; trial < 60; trial++) {
        size_t size = trial == 0 ? 0 : pick(1, 100);
        problem p = make_problem(ARRAY(any_float(), pick(0, 3), pick(1, 20), size), ARRAY(any_float(), size));
        p.rectify = (lw_rectify){.out = &p.out->view,
                                 .x = &p.a->view,
                                 .gain = &p.b->view,
                                 .epsilon = 0.01F,
                                 .offset = (float)pick(0, 1),
                                 .clip = pick(0, 1) ? INFINITY : 0.9F};
        lw_rectify_gradients gradients = {&p.a_gradient->view, &p.b_gradient->view, &p.given->view};
        assert_ok(lw_rectify_forward(&p.rectify));
        assert_ok(lw_rectify_backward(&gradients, &p.rectify));
        assert_solved(&p, rectify_loss);
    }
}

static double glu_loss(const void *context)
{
    const problem *p = context;
    for (size_t i = 0; i < p->a->count; i++) {
        double x = p->a->values[i];
        double gelu = x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
        p->out->values[i] = (p->glu.activation == LW_GATE_GELU ? gelu : x / (1 + exp(-x))) * p->b->values[i];
    }
    return weighted_sum(p->given, p->out->values);
}

static void glu_matches_the_formula(void **state)
{
    (void)state;
    for (size_t trial = 0; trial < 40; trial++) {
        size_t shape[] = {pick(0, 3), trial % 2 ? pick(0, 40) : pick(1000, 2100)};
        array *gate = make_array(any_float(), lw_min(trial, 2), shape);
        problem p = make_problem(gate, array_like(gate));
        p.glu = (lw_glu){&p.out->view, &p.a->view, &p.b->view, (lw_gate)pick(0, 1), 1};
        lw_glu_gradients gradients = {&p.a_gradient->view, &p.b_gradient->view, &p.given->view};
        assert_ok(lw_glu_forward(&p.glu));
        assert_ok(lw_glu_backward(&gradients, &p.glu));
        assert_solved(&p, glu_loss);
    }
}

static void exact_rope(array *out, const array *x, const array *positions, const array *frequencies)
{
    size_t pairs = frequencies->count;
    size_t tokens = x->view.shape[2];
    for (size_t row = 0; row < x->count / (2 * pairs); row++) {
        size_t sequence = row / tokens / x->view.shape[1];
        long double position = positions->values[(sequence * tokens + row % tokens) % positions->count];
        for (size_t i = 0, at = row * 2 * pairs; i < pairs; i++, at++) {
            double sine = (double)sinl(position * frequencies->values[i]);
            double cosine = (double)cosl(position * frequencies->values[i]);
            out->values[at] = 2 * (x->values[at] * cosine - x->values[at + pairs] * sine);
            out->values[at + pairs] = 2 * (x->values[at + pairs] * cosine + x->values[at] * sine);
        }
    }
}

static void rope_is_exact_far_out_and_has_an_inverse(void **state)
{
    (void)state;
    const double starts[] = {0, -7, 0x1p24, 0x1p31 - 100, 0x1p38};
    for (size_t trial = 0; trial < 30; trial++) {
        size_t pairs = trial % 2 ? 16 * pick(1, 8) : pick(1, 60);
        size_t tokens = pick(1, 40);
        double start = starts[trial % LW_COUNT(starts)];
        lw_item integer = start < 0x1p31 && pick(0, 1) ? LW_ITEM_I32 : LW_ITEM_I64;
        array *x = ARRAY(any_float(), 2, pick(1, 3), tokens, 2 * pairs);
        array *out = make_array(LW_ITEM_F32, 4, x->view.shape);
        array *back = array_like(out);
        array *positions = trial % 3 ? ARRAY(integer, pick(1, 2), tokens) : ARRAY(integer, tokens);
        array *frequencies = ARRAY(pick(0, 1) ? LW_ITEM_F64 : LW_ITEM_F32, pairs);
        for (size_t i = 0; i < positions->count; i++) {
            set_item(positions, i, start + (double)i);
        }
        for (size_t i = 0; i < pairs; i++) {
            set_item(frequencies, i, pow(1e4, -(double)i / (double)pairs));
        }
        lw_torus_rope call = {&out->view, &x->view, &positions->view, &frequencies->view, 2, false, 1};
        assert_ok(lw_torus_rope_apply(&call));
        exact_rope(out, x, positions, frequencies);
        assert_near(out, out->values, 1e-6);

        call = (lw_torus_rope){&back->view, &out->view, &positions->view, &frequencies->view, 0.5F, true, 1};
        assert_ok(lw_torus_rope_apply(&call));
        assert_near(back, x->values, 1e-6);
        free_arrays(NULL);
    }
}

static void wrong_arguments_are_named(void **state)
{
    (void)state;
    const lw_view *x = &ARRAY(LW_ITEM_F32, 2, 3, 5, 4)->view;
    const lw_view *four = &ARRAY(LW_ITEM_F32, 4)->view;
    const lw_view *positions = &ARRAY(LW_ITEM_I32, 5)->view;
    array *two = ARRAY(LW_ITEM_F32, 2);
    const lw_status wrong = LW_ERROR_ARGUMENT;

    assert_fails(lw_rectify_forward(&(lw_rectify){x, x, &two->view, 0, 0, 1, 1}), wrong,
                 "gain must have shape [4]");
    assert_fails(lw_rectify_forward(&(lw_rectify){x, x, four, -1, 0, 1, 1}), wrong, "epsilon must");
    assert_fails(lw_rectify_forward(&(lw_rectify){x, x, four, 0, 0, NAN, 1}), wrong, "clip must");
    assert_fails(lw_glu_forward(&(lw_glu){x, x, four, LW_GATE_SILU, 1}), wrong,
                 "up must have shape [2, 3, 5, 4]");
    assert_fails(lw_glu_forward(&(lw_glu){four, x, x, LW_GATE_SILU, 1}), wrong, "out must have shape");

    lw_torus_rope rope = {x, x, positions, &two->view, 1, false, 1};
    set_item(two, 0, 4);
    assert_fails(lw_torus_rope_apply(&rope), wrong, "frequencies must be from 0 to pi, not 4");
    rope.frequencies = four;
    assert_fails(lw_torus_rope_apply(&rope), wrong, "frequencies must have shape [2]");
    rope.positions = &ARRAY(LW_ITEM_I64, 3, 5)->view;
    assert_fails(lw_torus_rope_apply(&rope), wrong, "positions must have shape [2, 5], not [3, 5]");
    rope.x = &ARRAY(LW_ITEM_F32, 1, 1, 3)->view;
    assert_fails(lw_torus_rope_apply(&rope), wrong, "x must have an even head size");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rectify_matches_the_formula),
        cmocka_unit_test(glu_matches_the_formula),
        cmocka_unit_test(rope_is_exact_far_out_and_has_an_inverse),
        cmocka_unit_test_teardown(wrong_arguments_are_named, free_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
