/* The bells of a few samples over a stretch of the grid are made in the first-level cache, and multiplied by
 * the values there. Each point adds its samples in their order. */
#include "base/error.h"
#include "base/memory.h"
#include "field/checks.h"
#include "kernels/scalar.h"

enum {
    STRETCH = 256,
    SAMPLES = 24,
    CHANNELS = 192, /* that share their bells */
    LOST_BITS = 26  /* a term this far below another vanishes in their sum */
};

typedef struct splat_job {
    const lw_field *values;
    float *weights;
    const lw_samples *samples;
    double factor; /* of a bell, with distances in points */
    lw_team team;
} splat_job;

typedef struct splat_tile {
    size_t first_point;
    size_t points;
    size_t first_channel;
    size_t channels;
} splat_tile;

/* x less the nearest whole number. It is much faster than remainder(). */
static double fraction_of(double x)
{
    const double rounder = 0x1.8p52;
    return fabs(x) < 0x1p51 ? x - ((x + rounder) - rounder) : 0;
}

/* The distances, in points, from some samples to the tile's middle, the shorter way round. */
static void find_offsets(double *out, const splat_job *j, const splat_tile *t, size_t first, size_t count)
{
    double period = (double)j->values->points;
    double middle = ((double)t->first_point + (double)(t->points - 1) / 2) / period - 0.5;
    for (size_t i = 0; i < count; i++) {
        out[i] = period * fraction_of(middle - fraction_of(j->samples->positions[first + i] * (M_1_PI / 2)));
    }
}

/* Sums the ways round the circle that count, from the shortest on. False if none does. */
static bool make_bell(float *out, const splat_job *j, const splat_tile *t, double offset)
{
    double half = (double)(t->points - 1) / 2;
    double farthest = fabs(offset) + half;
    double least = j->factor * farthest * farthest - LOST_BITS;
    double turn = copysign((double)j->values->points, -offset);
    for (size_t way = 1;; way++) {
        double nearest = fabs(offset) - half;
        double greatest = j->factor * nearest * nearest;
        if (nearest > 0 && (greatest < least || greatest < LW_LEAST_NORMAL_LOG2)) {
            return way > 1;
        }
        double fraction = fraction_of(offset - half);
        lw_bell bell = {(float)(offset - half - fraction), (float)fraction, (float)j->factor};
        j->team.kernels.field.bell(out, bell, way > 1, lw_round_up(t->points, LW_HALF_PANEL));
        offset += (double)way * turn;
        turn = -turn;
    }
}

/* gemm() takes whole vectors, so the last few columns go through a copy. */
static void multiply(const lw_kernels *kernels, lw_gemm g)
{
    size_t rest = g.columns % LW_HALF_PANEL;
    g.columns -= rest;
    kernels->gemm(&g);
    for (size_t row = 0; rest > 0 && row < g.rows; row++) {
        float *end = g.c + row * g.c_stride + g.columns;
        float copy[LW_HALF_PANEL] = {0};
        memcpy(copy, end, rest * sizeof(float));
        lw_gemm last = g;
        last.c = copy;
        last.a = g.a + row * g.a_stride;
        last.b = (const float *)g.b + g.columns;
        last.rows = 1;
        last.columns = LW_HALF_PANEL;
        kernels->gemm(&last);
        memcpy(end, copy, rest * sizeof(float));
    }
}

static void add_samples(const splat_job *j, const splat_tile *t, const float *bells, size_t first,
                        size_t count)
{
    lw_gemm g = {.c = lw_field_row(j->values, t->first_channel) + t->first_point,
                 .c_stride = j->values->stride,
                 .a = j->samples->values + first * j->samples->stride + t->first_channel,
                 .a_stride = 1,
                 .a_step = j->samples->stride,
                 .b = bells,
                 .b_type = LW_F32,
                 .b_panel = LW_PANEL,
                 .b_step = STRETCH,
                 .rows = t->channels,
                 .columns = t->points,
                 .depth = count,
                 .accumulate = true};
    multiply(&j->team.kernels, g);
    if (j->weights && t->first_channel == 0) {
        static const float one = 1;
        g.c = j->weights + t->first_point;
        g.a = &one;
        g.a_step = 0;
        g.rows = 1;
        multiply(&j->team.kernels, g);
    }
}

static void do_tiles(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const splat_job *j = context;
    size_t stretches = lw_ceil_div(j->values->points, STRETCH);
    _Alignas(LW_CACHE_LINE) float bells[SAMPLES][STRETCH];
    double offsets[SAMPLES] = {0};
    for (size_t index = begin; index < end; index++) {
        splat_tile t = {.first_point = index % stretches * STRETCH,
                        .first_channel = index / stretches * CHANNELS};
        t.points = lw_min(STRETCH, j->values->points - t.first_point);
        t.channels = lw_min(CHANNELS, j->values->channels - t.first_channel);
        size_t made = 0;
        for (size_t s = 0; s < j->samples->count; s++) {
            if (s % SAMPLES == 0) {
                find_offsets(offsets, j, &t, s, lw_min(SAMPLES, j->samples->count - s));
            }
            bool reaches = make_bell(bells[made], j, &t, offsets[s % SAMPLES]);
            made += reaches;
            if (made > 0 && (!reaches || made == SAMPLES || s + 1 == j->samples->count)) {
                add_samples(j, &t, bells[0], s + reaches - made, made);
                made = 0;
            }
        }
    }
}

static lw_status check_finite(const lw_samples *samples, size_t channels, const lw_field_kernels *kernels)
{
    if (samples->stride == channels && isfinite(kernels->largest(samples->positions, samples->count)) &&
        isfinite(kernels->largest(samples->values, samples->count * channels))) {
        return LW_OK;
    }
    for (size_t s = 0; s < samples->count; s++) {
        if (!isfinite(samples->positions[s]) ||
            !isfinite(kernels->largest(samples->values + s * samples->stride, channels))) {
            return LW_FAIL(LW_ERROR_NUMERIC, "sample %zu " LW_SPLAT_FAILURE, s);
        }
    }
    return LW_OK;
}

lw_status lw_splat_check(const lw_field *values, const lw_samples *samples, float sigma)
{
    LW_TRY(lw_field_check(values, "field"));
    if (!samples || !samples->positions || !samples->values || samples->count == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "samples are empty");
    }
    return lw_field_check_number(sigma, "sigma", 1e-6F, (float)(2 * M_PI));
}

lw_status lw_field_splat(const lw_field *values, float *weights, const lw_samples *samples, float sigma,
                         size_t threads)
{
    LW_TRY(lw_splat_check(values, samples, sigma));
    double width = sigma / lw_field_spacing(values->points);
    splat_job j = {values, .samples = samples, .factor = -M_LOG2E / (2 * width * width)};
    j.weights = weights;
    double terms = (double)samples->count * (double)values->points;
    LW_TRY(lw_team_choose(&j.team, threads, terms * (0.5 + (double)values->channels / 16)));
    LW_TRY(check_finite(samples, values->channels, &j.team.kernels.field));
    size_t tiles = lw_ceil_div(values->points, STRETCH) * lw_ceil_div(values->channels, CHANNELS);
    lw_team_run(&j.team, tiles, 1, do_tiles, &j);
    return LW_OK;
}
