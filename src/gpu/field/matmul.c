/* The splat and the sine transform. */
#include "base/error.h"
#include "base/numbers.h"
#include "gpu/field/grid.h"
#include "gpu/operators/tile.h"
#include "kernels/scalar.h"

enum {
    LEAST_SHARE = 2 * LW_TILE_DEPTH, /* of the terms */
    LOST_BITS = 26                   /* a term this far below another vanishes in their sum */
};

static const lw_gpu_kernel splat[] =
    LW_TILE_KERNELS(lw_field_program, field_splat, lw_field_matmul_arguments);
static const lw_gpu_kernel sines[] =
    LW_TILE_KERNELS(lw_field_program, field_sines, lw_field_matmul_arguments);
static const lw_gpu_kernel gather = LW_GPU_KERNEL(lw_field_program, field_gather, lw_field_matmul_arguments);

/* A small result would leave most of the device idle, so then the terms are shared out too. */
static lw_status multiply(lw_gpu *gpu, const lw_gpu_kernel *kernels, lw_field_matmul_arguments a)
{
    size_t tiles = lw_ceil_div(a.rows, LW_TILE_ROWS) * LW_TILES_ACROSS(a.columns);
    size_t wanted = lw_ceil_div(LW_TILES_PER_PROCESSOR * lw_gpu_processors(gpu), tiles);
    a.shares = (uint32_t)lw_min(wanted, lw_ceil_div(a.terms, LEAST_SHARE));
    uint8_t *partial = NULL;
    if (a.shares > 1) {
        LW_TRY(lw_gpu_allocate(&partial, gpu, sizeof(float) * a.shares * a.columns * a.rows, "partial sums"));
        a.partial = (float *)partial;
    }
    lw_gpu_run(gpu, &(lw_gpu_launch){&kernels[LW_TILE_IS_WIDE(a.columns)], tiles * a.shares, LW_TILE_THREADS,
                                     .arguments = &a});
    if (partial) {
        lw_gpu_each_point(gpu, &gather, &(lw_field){.channels = a.columns, .points = a.rows}, &a);
    }
    lw_gpu_release(gpu, partial);
    return lw_gpu_flush(gpu);
}

/* The shortest way is at most half a turn, and the one that comes n places later at least n halves. */
static uint32_t count_ways(double factor)
{
    double least = fmax(LW_LEAST_NORMAL_LOG2, factor / 4 - LOST_BITS);
    return 1 + (uint32_t)(2 * sqrt(least / factor));
}

lw_status lw_gpu_splat(lw_gpu *gpu, const lw_field *values, float *weights, const lw_samples *samples,
                       float sigma, bool adds)
{
    LW_TRY(lw_splat_check(values, samples, sigma));
    LW_TRY(lw_gpu_check_count(values->channels, "channels"));
    LW_TRY(lw_gpu_check_count(samples->count, "samples"));
    uint32_t *fault = NULL;
    LW_TRY(lw_fault_open(&fault, gpu));
    lw_fault_scan(gpu, fault, samples->positions, samples->count, 1, 1);
    lw_fault_scan(gpu, fault, samples->values, samples->count, values->channels, samples->stride);
    LW_TRY(lw_fault_report(gpu, fault, "sample", LW_SPLAT_FAILURE));

    double turns = sigma / (2 * M_PI);
    double factor = -M_LOG2E / (2 * turns * turns);
    lw_field_matmul_arguments a = {.out = values->data,
                                   .given = samples->values,
                                   .positions = samples->positions,
                                   .rows = (uint32_t)values->points,
                                   .columns = (uint32_t)values->channels + (weights != NULL),
                                   .channels = (uint32_t)values->channels,
                                   .terms = (uint32_t)samples->count,
                                   .adds = adds,
                                   .ways = count_ways(factor),
                                   .factor = (float)factor,
                                   .step = UINT64_MAX / values->points,
                                   .out_stride = values->stride,
                                   .given_stride = samples->stride};
    a.weights = weights;
    return multiply(gpu, splat, a);
}

lw_status lw_gpu_field_splat(lw_gpu *gpu, const lw_field *values, float *weights, const lw_samples *samples,
                             float sigma)
{
    return lw_gpu_splat(gpu, values, weights, samples, sigma, true);
}

static lw_status transform(lw_gpu *gpu, const lw_field *out, const lw_field *given, bool projects)
{
    const lw_field *field = projects ? given : out;
    LW_TRY(lw_sines_check(field, projects ? out : given));
    LW_TRY(lw_gpu_check_count(field->channels, "channels"));
    uint64_t quarter_turn = UINT64_C(1) << 62;
    return multiply(gpu, sines,
                    (lw_field_matmul_arguments){
                        .out = out->data,
                        .given = given->data,
                        .rows = (uint32_t)out->points,
                        .columns = (uint32_t)field->channels,
                        .channels = (uint32_t)field->channels,
                        .terms = (uint32_t)given->points,
                        .projects = projects,
                        .factor = sqrtf(2 / (float)field->points),
                        .points = (uint32_t)field->points,
                        .step_fraction = (uint32_t)((quarter_turn % field->points << 16) / field->points),
                        .step = quarter_turn / field->points,
                        .out_stride = out->stride,
                        .given_stride = given->stride});
}

lw_status lw_gpu_field_project(lw_gpu *gpu, const lw_field *coefficients, const lw_field *field)
{
    return transform(gpu, coefficients, field, true);
}

lw_status lw_gpu_field_reconstruct(lw_gpu *gpu, const lw_field *field, const lw_field *coefficients)
{
    return transform(gpu, field, coefficients, false);
}
