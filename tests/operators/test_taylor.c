#include <math.h>

#include "arrays.h"
#include "support/unit.h"

typedef struct sizes {
    size_t batch, kv_heads, group, tokens, key, value;
} sizes;

typedef struct problem {
    sizes n;
    array *q, *k, *v, *mask, *state;
    array *out, *totals, *next_state;
    array *out_gradient, *next_gradient;
    lw_taylor call;
} problem;

static problem make_problem(sizes n, bool masked, bool carried)
{
    size_t features = lw_taylor_features(n.key);
    problem p = {.n = n};
    p.q = ARRAY(LW_ITEM_F32, n.batch, n.kv_heads * n.group, n.tokens, n.key);
    p.k = ARRAY(LW_ITEM_F32, n.batch, n.kv_heads, n.tokens, n.key);
    p.v = ARRAY(LW_ITEM_F32, n.batch, n.kv_heads, n.tokens, n.value);
    p.out = ARRAY(LW_ITEM_F32, n.batch, n.kv_heads * n.group, n.tokens, n.value);
    p.totals = ARRAY(LW_ITEM_F32, n.batch, n.kv_heads * n.group, n.tokens);
    p.out_gradient = array_like(p.out);
    p.call = (lw_taylor){.out = &p.out->view,
                         .totals = &p.totals->view,
                         .q = &p.q->view,
                         .k = &p.k->view,
                         .v = &p.v->view,
                         .scale = 0.5F,
                         .threads = 1};
    if (masked) {
        p.mask = ARRAY(LW_ITEM_BOOL, n.batch, n.tokens);
        p.call.mask = &p.mask->view;
    }
    if (carried) {
        p.state = ARRAY(LW_ITEM_F32, n.batch, n.kv_heads, features, 1 + n.value);
        for (size_t unit = 0; unit < n.batch * n.kv_heads; unit++) {
            set_item(p.state, unit * features * (1 + n.value), 30); /* keeps the totals clear of 0 */
        }
        p.next_state = array_like(p.state);
        p.next_gradient = array_like(p.state);
        p.call.state = &p.state->view;
        p.call.next_state = &p.next_state->view;
    }
    return p;
}

static bool counts(const problem *p, size_t unit, size_t token)
{
    return !p->mask || p->mask->values[unit / p->n.kv_heads * p->n.tokens + token] > 0;
}

/* Feature (i, j) of (1, scale * x). */
static double feature(const double *x, double scale, size_t i, size_t j)
{
    return (i ? scale * x[i - 1] : 1) * (j ? scale * x[j - 1] : 1) * (i == j && i > 0 ? M_SQRT1_2 : 1);
}

static void exact_query(const problem *p, size_t head, size_t token)
{
    sizes n = p->n;
    size_t unit = head / n.group;
    const double *q = p->q->values + (head * n.tokens + token) * n.key;
    double sums[1 + LW_TAYLOR_MAX_SIZE] = {0};
    for (size_t u = unit * n.tokens; u <= unit * n.tokens + token; u++) {
        double s = 0;
        for (size_t i = 0; i < n.key; i++) {
            s += p->call.scale * q[i] * p->k->values[u * n.key + i];
        }
        for (size_t e = 0; e <= n.value && counts(p, unit, u % n.tokens); e++) {
            sums[e] += (1 + s + s * s / 2) * (e ? p->v->values[u * n.value + e - 1] : 1);
        }
    }
    size_t at = unit * lw_taylor_features(n.key) * (1 + n.value);
    for (size_t i = 0; p->state && i <= n.key; i++) {
        for (size_t j = i; j <= n.key; j++) {
            for (size_t e = 0; e <= n.value; e++) {
                sums[e] += feature(q, p->call.scale, i, j) * p->state->values[at++];
            }
        }
    }
    p->totals->values[head * n.tokens + token] = sums[0];
    for (size_t e = 0; e < n.value; e++) {
        p->out->values[(head * n.tokens + token) * n.value + e] = sums[0] != 0 ? sums[1 + e] / sums[0] : 0;
    }
}

static void add_exact_key(const problem *p, size_t unit, size_t token)
{
    sizes n = p->n;
    size_t u = unit * n.tokens + token;
    double *state = p->next_state->values + unit * lw_taylor_features(n.key) * (1 + n.value);
    for (size_t i = 0; i <= n.key; i++) {
        for (size_t j = i; j <= n.key; j++) {
            for (size_t e = 0; e <= n.value; e++) {
                *state++ +=
                    feature(p->k->values + u * n.key, 1, i, j) * (e ? p->v->values[u * n.value + e - 1] : 1);
            }
        }
    }
}

/* Leaves the exact outputs in their arrays' `values`. */
static double exact_loss(const void *context)
{
    const problem *p = context;
    size_t units = p->n.batch * p->n.kv_heads;
    for (size_t i = 0; i < units * p->n.group * p->n.tokens; i++) {
        exact_query(p, i / p->n.tokens, i % p->n.tokens);
    }
    double loss = weighted_sum(p->out_gradient, p->out->values);
    if (!p->state) {
        return loss;
    }
    memcpy(p->next_state->values, p->state->values, p->state->count * sizeof(double));
    for (size_t i = 0; i < units * p->n.tokens; i++) {
        if (counts(p, i / p->n.tokens, i % p->n.tokens)) {
            add_exact_key(p, i / p->n.tokens, i % p->n.tokens);
        }
    }
    return loss + weighted_sum(p->next_gradient, p->next_state->values);
}

static void check(sizes n, bool masked, bool carried)
{
    problem p = make_problem(n, masked, carried);
    assert_ok(lw_taylor_forward(&p.call));
    exact_loss(&p);
    assert_near(p.out, p.out->values, 1e-5);
    assert_near(p.totals, p.totals->values, 1e-5);

    array *q = array_like(p.q);
    array *k = array_like(p.k);
    array *v = array_like(p.v);
    array *state = carried ? array_like(p.state) : NULL;
    lw_taylor_gradients gradients = {
        .q = &q->view, .k = &k->view, .v = &v->view, .out = &p.out_gradient->view};
    if (carried) {
        assert_near(p.next_state, p.next_state->values, 1e-5);
        gradients.state = &state->view;
        gradients.next_state = &p.next_gradient->view;
    }
    assert_ok(lw_taylor_backward(&gradients, &p.call));
    assert_gradient(q, p.q, exact_loss, &p);
    assert_gradient(k, p.k, exact_loss, &p);
    assert_gradient(v, p.v, exact_loss, &p);
    if (carried) {
        assert_gradient(state, p.state, exact_loss, &p);
    }
    free_arrays(NULL);
}

static void random_shapes_match_the_formula(void **state)
{
    (void)state;
    for (size_t trial = 0; trial < 24; trial++) {
        check((sizes){pick(1, 2), pick(1, 2), pick(1, 3), pick(1, 75), pick(1, 9), pick(1, 19)}, trial % 2,
              trial % 4 < 2);
    }
}

static void wide_heads_match_the_formula(void **state)
{
    (void)state;
    check((sizes){1, 1, 1, 170, 16, 16}, false, false);
    check((sizes){1, 1, 1, 530, 33, 2}, true, false);
    check((sizes){1, 1, 2, 3, 80, 48}, false, true);
    check((sizes){1, 1, 1, 40, LW_TAYLOR_MAX_SIZE, LW_TAYLOR_MAX_SIZE}, false, false);
}

static void empty_arrays_pass_the_state_on(void **state)
{
    (void)state;
    check((sizes){2, 2, 2, 0, 4, 3}, true, true);
    check((sizes){0, 2, 2, 5, 4, 3}, true, true);
    check((sizes){2, 0, 2, 5, 4, 3}, true, true);
    check((sizes){2, 2, 0, 50, 4, 3}, true, true);
}

static void masked_keys_may_hold_anything(void **state)
{
    (void)state;
    problem p = make_problem((sizes){1, 1, 2, 70, 4, 4}, true, false);
    exact_loss(&p);
    for (size_t i = 0; i < p.k->count; i++) {
        if (!counts(&p, 0, i / 4)) {
            set_item(p.k, i, NAN);
            set_item(p.v, i, INFINITY);
        }
    }
    assert_ok(lw_taylor_forward(&p.call));
    assert_near(p.out, p.out->values, 1e-5);
}

static void wrong_arrays_are_named(void **state)
{
    (void)state;
    problem p = make_problem((sizes){2, 2, 2, 5, 4, 3}, true, true);
    lw_taylor call = p.call;
    const struct {
        const lw_view **field;
        const array *wrong;
        const char *words;
    } cases[] = {
        {&call.q, NULL, "q is missing"},
        {&call.q, ARRAY(LW_ITEM_F32, 5, 4), "q must have from 3 to 8 axes, not 2"},
        {&call.q, ARRAY(LW_ITEM_F64, 2, 4, 5, 4), "q must be of type float32 or float16 or bfloat16"},
        {&call.q, ARRAY(LW_ITEM_F32, 1, 1, 513), "q must have a head size from 1 to 512"},
        {&call.k, ARRAY(LW_ITEM_F32, 2, 2, 6, 4), "k must have shape [2, 2, 5, 4], not [2, 2, 6, 4]"},
        {&call.k, ARRAY(LW_ITEM_F32, 2, 3, 5, 4), "k has 3 heads"},
        {&call.k, ARRAY(LW_ITEM_F32, 2, 0, 5, 4), "k has 0 heads"},
        {&call.v, ARRAY(LW_ITEM_F32, 2, 5, 3), "v must have shape [2, 2, 5, 3]"},
        {&call.mask, ARRAY(LW_ITEM_BOOL, 5), "mask must have shape [2, 5]"},
        {&call.state, ARRAY(LW_ITEM_F16, 2, 2, 15, 4), "state must be of type float32"},
        {&call.next_state, ARRAY(LW_ITEM_F32, 2, 2, 15, 3), "next_state must have shape [2, 2, 15, 4]"},
        {&call.out, p.q, "out must have shape [2, 4, 5, 3]"},
        {&call.totals, p.out, "totals must have shape [2, 4, 5]"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        *cases[i].field = cases[i].wrong ? &cases[i].wrong->view : NULL;
        assert_fails(lw_taylor_forward(&call), LW_ERROR_ARGUMENT, cases[i].words);
        call = p.call;
    }
    lw_taylor_gradients gradients = {.q = call.q, .k = call.k, .v = call.k, .out = call.out};
    assert_fails(lw_taylor_backward(&gradients, &call), LW_ERROR_ARGUMENT, "v's gradient must have shape");
    p.v->view.data = (char *)p.v->view.data + 1;
    assert_fails(lw_taylor_forward(&call), LW_ERROR_ARGUMENT,
                 "v has no memory, or memory that is not aligned");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_shapes_match_the_formula),
        cmocka_unit_test(wide_heads_match_the_formula),
        cmocka_unit_test(empty_arrays_pass_the_state_on),
        cmocka_unit_test_teardown(masked_keys_may_hold_anything, free_arrays),
        cmocka_unit_test_teardown(wrong_arrays_are_named, free_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
