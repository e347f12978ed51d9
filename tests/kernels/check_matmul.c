#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"
#include "kernels/convert.h"

/* Any bytes are valid codes. Some rows repeat one byte, which reaches the greatest sums that a type allows.
 */
static void random_row(harness *h, uint8_t *row, lw_type type, size_t columns, uint16_t level_set)
{
    static const uint8_t extremes[] = {0x00, 0xFF, 0x80, 0x7F};
    lw_type_traits traits = lw_traits(type);
    size_t style = pick(h, 0, 7);
    for (size_t i = 0; i < lw_row_bytes(type, columns); i++) {
        row[i] = style < LW_COUNT(extremes) ? extremes[style] : (uint8_t)pick(h, 0, 255);
    }
    for (uint8_t *block = row; block < row + lw_row_bytes(type, columns); block += traits.block_bytes) {
        uint8_t *halves =
            block + (traits.scales_last ? traits.block_bytes - traits.halves * sizeof(lw_f16) : 0);
        for (size_t i = 0; i < traits.scales; i++) {
            lw_f16 scale = lw_float_to_f16(pick_float(h));
            memcpy(halves + i * sizeof scale, &scale, sizeof scale);
        }
        if (type == LW_WIDE_IQ) {
            memcpy(halves + sizeof(lw_f16), &level_set, sizeof level_set);
        }
    }
}

static lw_matrix random_matrix(harness *h, lw_type type, size_t panels, size_t columns)
{
    lw_matrix matrix = {type, panels * LW_PANEL, columns, NULL};
    matrix.data = guarded(h, panels, lw_panel_bytes(&matrix));
    uint8_t *stored = guarded(h, 1, lw_panel_bytes(&matrix));
    uint16_t level_set = (uint16_t)pick(h, 0, LW_LEVEL_SETS - 1);
    for (size_t panel = 0; panel < panels; panel++) {
        const uint8_t *rows[LW_PANEL];
        for (size_t i = 0; i < LW_PANEL; i++) {
            rows[i] = stored + i * lw_row_bytes(type, columns);
            random_row(h, stored + i * lw_row_bytes(type, columns), type, columns, level_set);
        }
        lw_matrix_set_panel(&matrix, panel, rows);
    }
    return matrix;
}

static lw_codes *random_codes(harness *h, size_t groups)
{
    float *x = random_floats(h, groups * LW_GROUP, 1);
    for (size_t group = 0; group < groups; group += pick(h, 1, 4)) {
        float same = pick_float(h);
        for (size_t i = 0; i < LW_GROUP; i++) {
            x[group * LW_GROUP + i] = same;
        }
    }
    lw_codes *codes = guarded(h, groups, sizeof(lw_codes));
    h->plain->quantise(codes, x, groups * LW_GROUP);
    return codes;
}

/* The plain kernel and the tested one, against the rows as floats. */
static void compare_row(harness *h, const lw_matmul *p, const float *plain, size_t row, float *weights)
{
    size_t columns = p->matrix->columns;
    lw_matrix_get_row(weights, p->matrix, row);
    for (size_t t = 0; t < p->tokens; t++) {
        double sum = 0;
        double size = 0;
        for (size_t i = 0; i < columns; i++) {
            const lw_codes *x = &p->codes[(t * columns + i) / LW_GROUP];
            sum += (double)weights[i] * x->scale * x->q[i % LW_GROUP];
            size += (fabsf(weights[i]) + 1.0) * 127 * x->scale;
        }
        expect_near(h, plain[t * p->out_stride + row], sum, 2e-6 * size, "plain matmul");
        expect_near(h, p->out[t * p->out_stride + row], plain[t * p->out_stride + row], 2e-6 * size,
                    lw_traits(p->matrix->type).name);
    }
}

static void check_one(harness *h, lw_type type, size_t tokens, size_t panels, size_t columns)
{
    lw_matrix matrix = random_matrix(h, type, panels, columns);
    size_t groups = columns / LW_GROUP;
    size_t stride = matrix.rows + pick(h, 0, 3);
    float *before = random_floats(h, tokens * stride, 1);
    lw_matmul p = {copy_floats(h, before, tokens * stride), stride, &matrix, pick(h, 0, 1), panels,
                   random_codes(h, tokens * groups),        tokens};
    lw_matmul plain = p;
    plain.out = copy_floats(h, before, tokens * stride);
    h->tested->matmul(&p);
    h->plain->matmul(&plain);
    float *weights = guarded(h, columns, sizeof(float));
    for (size_t row = p.first_panel * LW_PANEL; row < matrix.rows; row++) {
        compare_row(h, &p, plain.out, row, weights);
    }
    expect_same(h, p.out, before, p.first_panel * LW_PANEL * sizeof(float), "other panels are left alone");

    for (size_t t = 0; t < tokens; t++) {
        h->tested->matmul(&(lw_matmul){before + t * stride, stride, &matrix, p.first_panel, panels,
                                       p.codes + t * groups, 1});
    }
    expect_same(h, before, p.out, tokens * stride * sizeof(float), "a token alone has the same bits");
    release(h);
}

static void run_matmul(const lw_kernels *kernels, const void *p)
{
    kernels->matmul(p);
}

static void time_matmul(harness *h, lw_type type, size_t tokens)
{
    const size_t panels = 8;
    const size_t columns = 2048;
    lw_matrix matrix = random_matrix(h, type, panels, columns);
    size_t stride = matrix.rows + 16;
    lw_matmul p = {guarded(h, tokens * stride, sizeof(float)),   stride, &matrix, 0, panels,
                   random_codes(h, tokens * columns / LW_GROUP), tokens};
    char name[64];
    (void)snprintf(name, sizeof name, "%s, %zu x 256 x 2048", lw_traits(type).name, tokens);
    measure(h, name, 2.0 * (double)(tokens * matrix.rows * columns), "OP", run_matmul, &p);
    release(h);
}

void check_matmul(harness *h)
{
    for (lw_type type = LW_Q8_0; type < LW_TYPE_COUNT; type++) {
        size_t block = lw_traits(type).block_length;
        /* Enough for the loops for several tokens and for many to meet every remainder of a tile. */
        for (size_t tokens = 1; tokens <= 42; tokens++) {
            check_one(h, type, tokens, 2, block * pick(h, 1, 1536 / block));
        }
        check_one(h, type, 7, 11, 768);
        check_one(h, type, 21, 11, 768);
        if (h->timing) {
            time_matmul(h, type, 1);
            time_matmul(h, type, 128);
        }
    }
}

typedef struct quantising {
    lw_codes *out;
    const float *x;
    size_t length;
} quantising;

static void run_quantise(const lw_kernels *kernels, const void *argument)
{
    const quantising *q = argument;
    kernels->quantise(q->out, q->x, q->length);
}

void check_quantise(harness *h)
{
    const size_t groups = 256;
    float *x = random_floats(h, groups * LW_GROUP, 1);
    for (size_t i = 0; i < groups * LW_GROUP; i++) {
        x[i] = i < LW_GROUP ? 0 : ldexpf(x[i], (int)(i / LW_GROUP) - 140);
    }
    quantising q = {guarded(h, groups, sizeof(lw_codes)), x, groups * LW_GROUP};
    lw_codes *plain = guarded(h, groups, sizeof(lw_codes));
    run_quantise(h->tested, &q);
    h->plain->quantise(plain, x, q.length);
    expect_same(h, q.out, plain, groups * sizeof(lw_codes), "the same codes as the plain kernel");
    for (size_t i = 0; i < q.length; i++) {
        const lw_codes *codes = &q.out[i / LW_GROUP];
        expect_near(h, (double)codes->scale * codes->q[i % LW_GROUP], x[i], 0.5001 * codes->scale + 0x1p-100,
                    "a code");
        expect(h, abs(codes->q[i % LW_GROUP] + codes->q[(i ^ 1) % LW_GROUP]) <= 128, "the bound on a pair");
    }
    for (size_t i = 0; i < LW_GROUP; i++) {
        float *spoiled = memcpy(x, x + 140 * (size_t)LW_GROUP, LW_GROUP * sizeof(float));
        spoiled[i] = i % 2 ? -NAN : -INFINITY;
        h->tested->quantise(plain, spoiled, LW_GROUP);
        expect(h, !isfinite(plain->scale), "a value that is not finite shows in the scale");
    }
    q.x = random_floats(h, q.length, 1);
    measure(h, "quantise", (double)q.length, "value", run_quantise, &q);
}

/* Floats to a type, into a panel and back, lose no more than the type's step. */
void check_conversions(harness *h)
{
    const struct {
        lw_type type;
        double step;
    } cases[] = {{LW_F32, 0},
                 {LW_F16, 0x1p-12},
                 {LW_BF16, 0x1p-9},
                 {LW_Q8_0, 0.5 / 127 + 0x1p-11},
                 {LW_Q4_0, 1.001 / 8}};
    const size_t columns = 100;
    for (size_t c = 0; c < LW_COUNT(cases); c++) {
        lw_matrix matrix = {cases[c].type, LW_PANEL, columns, NULL};
        matrix.data = guarded(h, 1, lw_panel_bytes(&matrix));
        uint8_t *stored = guarded(h, 1, lw_panel_bytes(&matrix));
        const size_t padded = lw_round_up(columns, LW_GROUP);
        float *values = random_floats(h, LW_PANEL * padded, 1);
        const uint8_t *rows[LW_PANEL];
        for (size_t i = 0; i < LW_PANEL; i++) {
            memset(values + i * padded + columns, 0, (padded - columns) * sizeof(float));
            rows[i] = stored + i * lw_row_bytes(matrix.type, columns);
            lw_row_from_floats(stored + i * lw_row_bytes(matrix.type, columns), matrix.type,
                               values + i * padded, columns);
        }
        lw_matrix_set_panel(&matrix, 0, rows);
        float *back = guarded(h, columns, sizeof(float));
        for (size_t i = 0; i < LW_PANEL; i++) {
            lw_matrix_get_row(back, &matrix, i);
            for (size_t j = 0; j < columns; j++) {
                expect_near(h, back[j], values[i * padded + j], cases[c].step, lw_traits(matrix.type).name);
            }
        }
        release(h);
    }
}
