/* The same bits at any thread count, from several callers, and after a fork. */
#include <math.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arrays.h"
#include "support/unit.h"

enum {
    TOKENS = 1500,
    SIZE = 20,
    GROUP = 4,
    CALLERS = 6 /* more than there are idle pools */
};

enum {
    OUT,
    Q_GRADIENT,
    K_GRADIENT,
    V_GRADIENT,
    TOTALS,
    NEXT_STATE,
    STATE_GRADIENT,
    RECTIFIED,
    X_GRADIENT,
    GAIN_GRADIENT,
    GATED,
    TURNED,
    RESULTS
};

static array *q, *k, *v, *state, *gain, *positions, *frequencies;

typedef struct run {
    array *results[RESULTS];
    size_t threads;
    bool failed;
} run;

static int make_inputs(void **unused)
{
    (void)unused;
    q = ARRAY(LW_ITEM_F32, 2 * (size_t)GROUP, TOKENS, SIZE);
    k = ARRAY(LW_ITEM_F32, 2, TOKENS, SIZE);
    v = array_like(k);
    state = ARRAY(LW_ITEM_F32, 2, lw_taylor_features(SIZE), 1 + SIZE);
    gain = ARRAY(LW_ITEM_F32, SIZE);
    positions = ARRAY(LW_ITEM_I32, TOKENS);
    frequencies = ARRAY(LW_ITEM_F32, SIZE / 2);
    for (size_t i = 0; i < TOKENS; i++) {
        set_item(positions, i, (double)i);
        set_item(frequencies, i % frequencies->count, 1 / (1 + (double)i));
    }
    return 0;
}

static run prepare(size_t threads)
{
    array *like[RESULTS] = {[K_GRADIENT] = k,
                            [V_GRADIENT] = v,
                            [NEXT_STATE] = state,
                            [STATE_GRADIENT] = state,
                            [GAIN_GRADIENT] = gain};
    run r = {.threads = threads};
    for (size_t i = 0; i < RESULTS; i++) {
        r.results[i] =
            i == TOTALS ? make_array(LW_ITEM_F32, 2, q->view.shape) : array_like(like[i] ? like[i] : q);
    }
    return r;
}

static void *run_all(void *context)
{
    run *r = context;
    const lw_view *to[RESULTS];
    for (size_t i = 0; i < RESULTS; i++) {
        to[i] = &r->results[i]->view;
    }
    const lw_view *x = &q->view;
    lw_taylor taylor = {to[OUT],  to[TOTALS], to[NEXT_STATE], x,    &k->view,
                        &v->view, NULL,       &state->view,   0.2F, r->threads};
    lw_taylor_gradients gradients = {to[Q_GRADIENT], to[K_GRADIENT], to[V_GRADIENT], to[STATE_GRADIENT], x,
                                     &state->view};
    lw_rectify rectify = {to[RECTIFIED], x, &gain->view, 1e-6F, 0, INFINITY, r->threads};
    lw_torus_rope rope = {to[TURNED], x, &positions->view, &frequencies->view, 1, false, r->threads};
    r->failed =
        lw_taylor_forward(&taylor) || lw_taylor_backward(&gradients, &taylor) ||
        lw_rectify_forward(&rectify) ||
        lw_rectify_backward(&(lw_rectify_gradients){to[X_GRADIENT], to[GAIN_GRADIENT], x}, &rectify) ||
        lw_glu_forward(&(lw_glu){to[GATED], x, x, LW_GATE_SILU, r->threads}) || lw_torus_rope_apply(&rope);
    return NULL;
}

static void callers_with_any_threads_get_the_same_bits(void **unused)
{
    (void)unused;
    const size_t threads[CALLERS] = {1, 2, 3, 3, 8, 0};
    run runs[CALLERS];
    pthread_t callers[CALLERS];
    for (size_t i = 0; i < CALLERS; i++) {
        runs[i] = prepare(threads[i]);
    }
    for (size_t i = 0; i < CALLERS; i++) {
        assert_int_equal(pthread_create(&callers[i], NULL, run_all, &runs[i]), 0);
    }
    for (size_t i = 0; i < CALLERS; i++) {
        assert_int_equal(pthread_join(callers[i], NULL), 0);
    }
    for (size_t i = 0; i < CALLERS; i++) {
        assert_false(runs[i].failed);
        for (size_t result = 0; result < RESULTS; result++) {
            assert_same(runs[0].results[result], runs[i].results[result]);
        }
    }
}

/* A child that took its parent's pool for one of another size would wait for threads that it does not have.
 */
static void a_forked_child_starts_its_own_threads(void **unused)
{
    (void)unused;
#if defined(__SANITIZE_THREAD__)
    skip(); /* ThreadSanitizer lets no child of a threaded process start threads */
#endif
    run r = prepare(2);
    run_all(&r);
    assert_false(r.failed);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        r.threads = 3;
        run_all(&r);
        _exit(r.failed);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(callers_with_any_threads_get_the_same_bits, make_inputs, free_arrays),
        cmocka_unit_test_setup_teardown(a_forked_child_starts_its_own_threads, make_inputs, free_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
