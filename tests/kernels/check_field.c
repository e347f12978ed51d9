/* The wave field's kernels. Those for rows of any length are compared with the plain ones, which the
 * operators' tests hold to independent references. */
#include "harness.h"
#include "kernels/convert.h"

enum {
    ROW_KERNELS = 8,
    GRID = LW_STRANDS * LW_STRAND_STEP
};

/* `x` has a value before its start and one after its end. */
static void run_row_kernel(float *out, const lw_field_kernels *k, size_t which, const float *x, size_t length)
{
    bool add = length % 2;
    float sums[3];
    switch (which) {
    case 0:
        k->bell(out, (lw_bell){-20, x[0] / 2, -0.1F}, add, length);
        break;
    case 1:
        k->burgers(out, x, 0.3F, 0.5F, length);
        break;
    case 2:
        k->differences(out, &(lw_stencil){x + 1, x - 1, x, x + 1, 0.5F, -2}, add, length);
        break;
    case 3:
        k->update(out, 0.9F, x, x + 1, length);
        break;
    case 4:
        k->bend(out, &(lw_bend){0.1F, 2, -1, 1.5F, 0.2F, 0.7F, 0.3F}, length);
        break;
    case 5:
        k->moments(sums, x, 0.3F, 0.5F, length);
        out[0] = (sums[0] + 2 * sums[1] + 4 * sums[2]) / (float)length;
        break;
    case 6:
        out[0] = k->centre(x, length) / (float)length;
        break;
    default:
        out[0] = k->largest(x, length);
    }
}

void check_field(harness *h)
{
    for (size_t length = 1; length <= 70; length++) {
        for (size_t which = 0; which < ROW_KERNELS; which++) {
            const float *x = random_floats(h, length + 2, 1) + 1;
            float *got = random_floats(h, length, 1);
            float *wanted = copy_floats(h, got, length);
            run_row_kernel(got, &h->tested->field, which, x, length);
            run_row_kernel(wanted, &h->plain->field, which, x, length);
            for (size_t i = 0; i < length; i++) {
                expect_near(h, got[i], wanted[i], 2e-6, "a row of a field");
            }
            release(h);
        }
    }
}

static void project(const lw_kernels *kernels, const void *modes)
{
    static float row[GRID];
    float sums[LW_MODES] = {0};
    kernels->field.to_modes(sums, row, modes);
}

void check_modes(harness *h)
{
    const size_t points = (size_t)2 * GRID;
    lw_modes *modes = &(lw_modes){0};
    const float *row = random_floats(h, points, 1);
    const float *coefficients = random_floats(h, LW_MODES, 1);
    float *sums = random_floats(h, LW_MODES, 0);
    float *built = random_floats(h, points, 1);
    static double basis[LW_MODES][2 * GRID];
    for (size_t i = 0; i < LW_MODES * points; i++) {
        size_t mode = LW_MODES + 1 + i / points;
        basis[i / points][i % points] =
            sin(M_PI * (double)mode * ((double)(i % points) + 0.5) / (double)points);
    }
    modes->strand = points / LW_STRANDS;
    for (modes->first = 0; modes->first < modes->strand; modes->first += LW_STRAND_STEP) {
        for (size_t mode = 0; mode < LW_MODES; mode++) {
            for (size_t i = 0; i < LW_STRAND_STEP; i++) {
                double angle = M_PI * (double)(LW_MODES + 1 + mode) * ((double)(modes->first + i) + 0.5) /
                               (double)points;
                modes->sines[mode][i] = (float)sin(angle);
                modes->cosines[mode][i] = (float)cos(angle);
            }
        }
        h->tested->field.to_modes(sums, row, modes);
        h->tested->field.from_modes(built, coefficients, modes, false);
        h->tested->field.from_modes(built, coefficients, modes, true);
    }
    for (size_t mode = 0; mode < LW_MODES; mode++) {
        double wanted = 0;
        for (size_t i = 0; i < points; i++) {
            wanted += row[i] * basis[mode][i];
        }
        expect_near(h, sums[mode], wanted, 1e-4, "a coefficient");
    }
    for (size_t i = 0; i < points; i++) {
        double wanted = 0;
        for (size_t mode = 0; mode < LW_MODES; mode++) {
            wanted += 2 * coefficients[mode] * basis[mode][i];
        }
        expect_near(h, built[i], wanted, 3e-5, "a sum of modes");
    }
    modes->strand = LW_STRAND_STEP;
    modes->first = 0;
    measure(h, "64 modes of 1,024 points", GRID, "point", project, modes);
}

static void check_packet(harness *h, lw_type type, size_t length)
{
    const lw_field_kernels *k = &h->tested->field;
    float *values = random_floats(h, length, 1);
    float *known = random_floats(h, length, 1);
    float *least = random_floats(h, length, 0);
    float *greatest = random_floats(h, length, 0);
    void *x = guarded(h, length, lw_traits(type).block_bytes);
    lw_row_from_floats(x, type, values, length);
    double residual = 0;
    for (size_t i = 0; i < length; i++) {
        least[i] = -0.5F;
        greatest[i] = 0.5F;
        known[i] = pick(h, 0, 3) ? known[i] : NAN;
        residual += isnan(known[i]) ? 0 : pow(known[i] - 3 * lw_float_at(x, type, i), 2);
    }
    expect_near(h, k->residual(known, x, type, 3, length), residual, 1e-3, "a residual");

    lw_bounds bounds = {least, greatest, 1};
    expect(h, k->within(x, type, &bounds, length), "a healthy row");
    static const float strays[] = {NAN, INFINITY, -INFINITY, 1.6F, -1.6F};
    size_t at = pick(h, 0, length - 1);
    for (size_t i = 0; i < LW_COUNT(strays); i++) {
        values[at] = strays[i];
        lw_row_from_floats(x, type, values, length);
        expect(h, !k->within(x, type, &bounds, length), "a stray value");
        expect(h, k->within(x, type, &(lw_bounds){0}, length) == (i >= 3), "a value with no bounds");
    }
    greatest[at] = least[at];
    expect(h, k->within(x, type, &bounds, length), "a channel with no range");
}

void check_packets(harness *h)
{
    for (size_t length = 1; length <= 70; length++) {
        for (lw_type type = LW_F32; type <= LW_BF16; type++) {
            check_packet(h, type, length);
            release(h);
        }
    }
}
