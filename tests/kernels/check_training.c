/* The kernels that only the operators use. */
#include <float.h>
#include <math.h>

#include "harness.h"

void check_transpose(harness *h)
{
    for (size_t trial = 0; trial < 12; trial++) {
        size_t rows = LW_HALF_PANEL * pick(h, 1, 3);
        size_t columns = LW_HALF_PANEL * pick(h, 1, 3);
        size_t in_stride = columns + pick(h, 0, 3);
        size_t out_stride = rows + pick(h, 0, 3);
        const float *in = random_floats(h, rows * in_stride, 1);
        float *out = random_floats(h, columns * out_stride, 1);
        float *wanted = copy_floats(h, out, columns * out_stride);
        for (size_t i = 0; i < rows * columns; i++) {
            wanted[i % columns * out_stride + i / columns] = in[i / columns * in_stride + i % columns];
        }
        h->tested->transpose(out, out_stride, in, in_stride, rows, columns);
        expect_same(h, out, wanted, columns * out_stride * sizeof(float), "transpose");
        release(h);
    }
}

static float *random_points(harness *h, size_t size)
{
    float *x = random_floats(h, size * LW_PANEL, 1);
    for (size_t c = 0; c < LW_PANEL; c++) {
        x[c] = 1;
    }
    return x;
}

/* With the features of b as the gradient of those of a, that of a is (1 + s) * b. */
static void check_all_features(harness *h, size_t size)
{
    size_t count = size * (size + 1) / 2;
    lw_features a = {guarded(h, count * LW_PANEL, sizeof(float)), random_points(h, size), size, 0, 0, count};
    lw_features b = {guarded(h, count * LW_PANEL, sizeof(float)), random_points(h, size), size, 0, 0, count};
    float *gradient = random_floats(h, size * LW_PANEL, 0);
    h->tested->expand(&a, NULL, 0, NULL);
    h->tested->expand(&b, NULL, 0, NULL);
    h->tested->expand_back(gradient, &(lw_features){b.values, a.x, size, 0, 0, count});
    for (size_t c = 0; c < LW_PANEL; c++) {
        double s = 0;
        double product = 0;
        for (size_t i = LW_PANEL + c; i < size * LW_PANEL; i += LW_PANEL) {
            s += (double)a.x[i] * b.x[i];
        }
        for (size_t i = c; i < count * LW_PANEL; i += LW_PANEL) {
            product += (double)a.values[i] * b.values[i];
        }
        expect_near(h, product, 1 + s + s * s / 2, 1e-5, "the features' product");
        for (size_t i = LW_PANEL + c; i < size * LW_PANEL; i += LW_PANEL) {
            expect_near(h, gradient[i], (1 + s) * b.x[i], 1e-5, "the features' gradient");
        }
    }
}

static void check_some_features(harness *h, size_t size)
{
    const size_t stride = 3;
    lw_features run = {.x = random_points(h, size), .size = size, .i = pick(h, 0, size - 1)};
    run.j = pick(h, run.i, size - 1);
    run.count = pick(h, 1, (size - run.i) * (size - run.i + 1) / 2 - (run.j - run.i));
    const float *weights = random_floats(h, LW_PANEL, 1);

    /* The values, the sums and the gradient lie end to end. */
    size_t length = run.count * (LW_PANEL + stride) + size * LW_PANEL;
    float *got = random_floats(h, length, 1);
    float *wanted = copy_floats(h, got, length);
    for (size_t i = 0; i < 2; i++) {
        const lw_kernels *kernels = i ? h->plain : h->tested;
        run.values = i ? wanted : got;
        kernels->expand(&run, run.values + run.count * LW_PANEL, stride, weights);
        kernels->expand_back(run.values + run.count * (LW_PANEL + stride), &run);
    }
    for (size_t i = 0; i < length; i++) {
        expect_near(h, got[i], wanted[i], 1e-5, "a run of features");
    }
}

void check_features(harness *h)
{
    for (size_t trial = 0; trial < 60; trial++) {
        check_all_features(h, 2 + trial % 20);
        check_some_features(h, 2 + trial % 20);
        release(h);
    }
}

void check_series(harness *h)
{
    for (size_t rows = 1; rows <= LW_PANEL; rows++) {
        int32_t visible[LW_PANEL];
        for (size_t c = 0; c < LW_PANEL; c++) {
            visible[c] = (int32_t)pick(h, 0, 64);
        }
        size_t first = pick(h, 0, 32);
        const float *u = random_floats(h, rows * LW_PANEL, 4);
        const float *given = random_floats(h, rows * LW_PANEL, 1);
        float *weights = copy_floats(h, u, rows * LW_PANEL);
        float *slopes = rows % 2 ? copy_floats(h, given, rows * LW_PANEL) : NULL;
        h->tested->series(weights, slopes, visible, first, rows);
        for (size_t i = 0; i < rows * LW_PANEL; i++) {
            double seen = first + i / LW_PANEL < (size_t)visible[i % LW_PANEL];
            double s = u[i] - 1.0;
            expect_near(h, weights[i], seen * (1 + s + s * s / 2), 2e-6, "the series");
            if (slopes) {
                expect_near(h, slopes[i], seen * (1 + s) * given[i], 1e-6, "the series' slope");
            }
        }
        release(h);
    }
}

void check_clip(harness *h)
{
    for (size_t length = LW_PANEL; length <= 4 * (size_t)LW_PANEL; length += LW_PANEL) {
        float *x = random_floats(h, length, 1);
        lw_clipped row = {x, random_floats(h, length, 1), 2, length % 64 ? 0.75F : INFINITY, length};
        const float *given = random_floats(h, length, 1);
        float *out = guarded(h, length, sizeof(float));
        float *gradient = copy_floats(h, given, length);
        float *sums = copy_floats(h, x, length);
        h->tested->clip(out, &row);
        h->tested->clip_back(gradient, sums, &row);
        for (size_t i = 0; i < length; i++) {
            double n = fmaxf(-row.limit, fminf(row.limit, 2 * x[i]));
            expect_near(h, out[i], n * row.gain[i], 1e-6, "clip");
            expect_near(h, gradient[i], n == 2 * x[i] ? given[i] * row.gain[i] : 0, 1e-6, "x's gradient");
            expect_near(h, sums[i], x[i] + given[i] * n, 1e-6, "the gain's gradient");
        }
        x[0] = NAN;
        h->tested->clip(out, &row);
        expect(h, isnan(out[0]), "a NaN is not hidden");
        release(h);
    }
}

static double activation(double x, lw_gate kind)
{
    return x / (1 + exp(kind == LW_GATE_SILU ? -x : -2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

void check_gate_back(harness *h)
{
    const size_t length = 256;
    for (int trial = 0; trial < 32; trial++) {
        lw_gate kind = trial % 2 ? LW_GATE_GELU : LW_GATE_SILU;
        const float *x = random_floats(h, length, ldexpf(1, trial < 16 ? trial / 2 : 4 * trial));
        const float *up = random_floats(h, length, 1);
        const float *given = random_floats(h, length, 1);
        float *x_gradient = copy_floats(h, x, length);
        float *up_gradient = copy_floats(h, up, length);
        h->tested->gate_back(x_gradient, up_gradient, given, length, kind);
        for (size_t i = 0; i < length; i++) {
            double size = fmaxf(1, fabsf(x[i]));
            double step = 1e-6 * size;
            double slope = (activation(x[i] + step, kind) - activation(x[i] - step, kind)) / (2 * step);
            expect_near(h, x_gradient[i], slope * given[i] * up[i], 8 * FLT_EPSILON, "the gate's gradient");
            expect_near(h, up_gradient[i], activation(x[i], kind) * given[i], 4 * FLT_EPSILON * size,
                        "up's gradient");
        }
        release(h);
    }
}
