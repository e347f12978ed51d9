#include <float.h>
#include <math.h>
#include <stdio.h>

#include "harness.h"
#include "kernels/convert.h"
#include "kernels/scalar.h"

enum {
    MOST_ROWS = 26
};

static lw_gemm random_gemm(harness *h, lw_type type, size_t rows, size_t columns, size_t depth, bool regular)
{
    bool transposed = !regular && type != LW_BYTES && pick(h, 0, 1);
    bool in_panels = regular || (columns % LW_PANEL == 0 && pick(h, 0, 1));
    lw_gemm g = {.c_stride = columns + (regular ? 0 : pick(h, 0, 5)),
                 .a_stride = transposed ? 1 : depth,
                 .a_step = transposed ? rows : 1,
                 .b_type = type,
                 .b_panel = in_panels ? depth * LW_PANEL : LW_PANEL,
                 .b_step = in_panels ? LW_PANEL : columns,
                 .rows = rows,
                 .columns = columns,
                 .depth = depth,
                 .accumulate = !regular && type != LW_BYTES && pick(h, 0, 1)};
    void *b = guarded(h, depth * columns, lw_traits(type).block_bytes);
    if (type == LW_BYTES) {
        for (size_t i = 0; i < depth * columns; i++) {
            ((uint8_t *)b)[i] = (uint8_t)pick(h, 0, 255);
        }
    } else {
        lw_row_from_floats(b, type, random_floats(h, depth * columns, 1), depth * columns);
    }
    g.b = b;
    g.a = random_floats(h, rows * depth, type == LW_BYTES ? 0x1p-7F : 1);
    g.c = random_floats(h, rows * g.c_stride, 1);
    static lw_short_row shorts[MOST_ROWS];
    for (size_t i = 0; type == LW_BYTES && i < rows; i++) {
        h->tested->shorten(&shorts[i], g.a + i * depth, depth);
    }
    g.shorts = shorts;
    return g;
}

static double exact_entry(const lw_gemm *g, size_t i, size_t j)
{
    double sum = j >= g->columns || g->accumulate ? g->c[i * g->c_stride + j] : 0;
    for (size_t k = 0; j < g->columns && k < g->depth; k++) {
        sum += (double)g->a[i * g->a_stride + k * g->a_step] *
               lw_float_at(g->b, g->b_type, j / LW_PANEL * g->b_panel + k * g->b_step + j % LW_PANEL);
    }
    return sum;
}

/* Half a step for each item of a row of A, times the greatest byte. */
static double rounding_of(const lw_gemm *g, size_t i)
{
    double largest = g->b_type == LW_BYTES ? lw_largest_magnitude(g->a + i * g->a_stride, g->depth) : 0;
    return 0.5 * largest / INT16_MAX * 128 * (double)g->depth;
}

static void check_one(harness *h, const lw_gemm *g)
{
    size_t size = g->rows * g->c_stride;
    lw_gemm whole = *g;
    whole.c = copy_floats(h, g->c, size);
    h->tested->gemm(&whole);
    for (size_t i = 0; i < size; i++) {
        expect_near(h, whole.c[i], exact_entry(g, i / g->c_stride, i % g->c_stride),
                    4.0 * (double)g->depth * FLT_EPSILON + rounding_of(g, i / g->c_stride), "gemm");
    }

    float *by_rows = copy_floats(h, g->c, size);
    for (size_t i = 0; i < g->rows; i++) {
        lw_gemm row = *g;
        row.c = by_rows + i * g->c_stride;
        row.a += i * g->a_stride;
        row.shorts += i;
        row.rows = 1;
        h->tested->gemm(&row);
    }
    expect_same(h, by_rows, whole.c, size * sizeof(float), "a row alone has the same bits");
}

static void run(const lw_kernels *kernels, const void *g)
{
    kernels->gemm(g);
}

void check_gemm(harness *h)
{
    for (lw_type type = LW_F32; type <= LW_BYTES; type++) {
        for (size_t rows = 1; rows <= MOST_ROWS; rows++) {
            size_t columns = type == LW_F32 ? LW_HALF_PANEL * pick(h, 1, 8) : LW_PANEL * pick(h, 1, 4);
            size_t depth = type == LW_BYTES ? LW_HALF_PANEL * pick(h, 1, 5) : pick(h, 1, 70);
            lw_gemm g = random_gemm(h, type, rows, columns, depth, false);
            check_one(h, &g);
            release(h);
        }
        const size_t timed_rows[] = {1, 3, 24};
        for (size_t i = 0; i < LW_COUNT(timed_rows); i++) {
            char name[64];
            (void)snprintf(name, sizeof name, "%s, %zu x 128 x 64", lw_traits(type).name, timed_rows[i]);
            lw_gemm g = random_gemm(h, type, timed_rows[i], 128, 64, true);
            measure(h, name, 2.0 * (double)timed_rows[i] * 128 * 64, "FLOP", run, &g);
            release(h);
        }
    }
}
