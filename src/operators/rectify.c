#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "kernels/scalar.h"
#include "operators/checks.h"
#include "operators/team.h"

/* The gain's gradient is summed within bands of rows, and then over the bands. They depend on the shape
 * alone, so the sum is the same at any thread count. */
enum {
    MOST_BANDS = 128,
    LEAST_BAND_ROWS = 16,
    CYCLES_PER_ITEM = 1
};

typedef struct rectify_job {
    const lw_rectify *call;
    const lw_rectify_gradients *gradients; /* NULL in the forward pass */
    lw_team team;
    size_t size;
    size_t padded;
    size_t rows;
    size_t band_rows;
    lw_blocks lines; /* the gain; two for each thread; one for each band */
} rectify_job;

static float *band_sums(const rectify_job *j, size_t band)
{
    return lw_block(&j->lines, 1 + 2 * j->team.threads + band);
}

static lw_clipped load_row(const rectify_job *j, float *x, size_t row)
{
    lw_row_load(x, lw_view_row(j->call->x, row), 1, j->size);
    float squares = j->team.kernels.dot(x, x, j->padded);
    return (lw_clipped){x, lw_block(&j->lines, 0), lw_rms_norm_scale(squares, j->size, j->call->epsilon),
                        j->call->clip, j->padded};
}

static void forward_rows(void *context, size_t begin, size_t end, size_t worker)
{
    const rectify_job *j = context;
    float *x = lw_block(&j->lines, 1 + 2 * worker);
    float *out = lw_block(&j->lines, 2 + 2 * worker);
    for (size_t row = begin; row < end; row++) {
        lw_clipped clipped = load_row(j, x, row);
        j->team.kernels.clip(out, &clipped);
        lw_row_store(lw_view_row(j->call->out, row), out, 1, j->size);
    }
}

/* With n = x * scale and its gradient g, that of x is scale * (g - n * mean(g * n)). */
static void backward_rows(void *context, size_t begin, size_t end, size_t worker)
{
    const rectify_job *j = context;
    const lw_kernels *kernels = &j->team.kernels;
    float *x = lw_block(&j->lines, 1 + 2 * worker);
    float *g = lw_block(&j->lines, 2 + 2 * worker);
    for (size_t row = begin; row < end; row++) {
        lw_clipped clipped = load_row(j, x, row);
        lw_row_load(g, lw_view_row(j->gradients->out, row), 1, j->size);
        memset(g + j->size, 0, (j->padded - j->size) * sizeof(float)); /* a NaN must not reach the next row */
        kernels->clip_back(g, band_sums(j, row / j->band_rows), &clipped);
        float mean = kernels->dot(g, x, j->padded) * clipped.scale / (float)j->size;
        kernels->blend(g, 1, x, -mean * clipped.scale, j->padded);
        lw_row_store(lw_view_row(j->gradients->x, row), g, clipped.scale, j->size);
    }
}

static lw_status run(const lw_rectify *call, const lw_rectify_gradients *gradients)
{
    rectify_job j = {.call = call, .gradients = gradients, .size = lw_view_size(call->x, 1)};
    if (j.size == 0) {
        return LW_OK;
    }
    j.padded = lw_round_up(j.size, LW_PANEL);
    j.rows = lw_view_count(call->x, 1);
    j.band_rows = lw_max(LEAST_BAND_ROWS, lw_ceil_div(j.rows, MOST_BANDS));
    size_t bands = gradients ? lw_max(1, lw_ceil_div(j.rows, j.band_rows)) : 0;
    LW_TRY(lw_team_choose(&j.team, call->threads, CYCLES_PER_ITEM * (double)lw_view_count(call->x, 0)));
    LW_TRY(lw_blocks_alloc(&j.lines, 1 + 2 * j.team.threads + bands, j.padded * sizeof(float)));

    float *gain = lw_block(&j.lines, 0);
    lw_row_load(gain, lw_view_row(call->gain, 0), 1, j.size);
    for (size_t i = 0; i < j.size; i++) {
        gain[i] += call->offset;
    }
    lw_team_run(&j.team, j.rows, j.band_rows, gradients ? backward_rows : forward_rows, &j);
    if (gradients) {
        for (size_t band = 1; band < bands; band++) {
            j.team.kernels.blend(band_sums(&j, 0), 1, band_sums(&j, band), 1, j.padded);
        }
        lw_row_store(lw_view_row(gradients->gain, 0), band_sums(&j, 0), 1, j.size);
    }
    free(j.lines.memory);
    return LW_OK;
}

lw_status lw_rectify_check(const lw_rectify *call, const lw_rectify_gradients *gradients)
{
    if (!isfinite(call->epsilon) || call->epsilon < 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "epsilon must be finite and not negative, not %g", call->epsilon);
    }
    if (!isfinite(call->offset)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "offset must be finite, not %g", call->offset);
    }
    if (!(call->clip > 0)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "clip must be above 0, not %g", call->clip);
    }
    LW_TRY(lw_view_check(call->x, "x", LW_FLOATS, 1));
    lw_view row = {.rank = 1, .shape = {lw_view_size(call->x, 1)}};
    LW_TRY(lw_view_check_like(call->gain, "gain", LW_FLOATS, &row));
    if (!gradients) {
        return lw_view_check_like(call->out, "out", LW_FLOATS, call->x);
    }
    LW_TRY(lw_view_check_like(gradients->x, "x's gradient", LW_FLOATS, call->x));
    LW_TRY(lw_view_check_like(gradients->gain, "gain's gradient", LW_FLOATS, call->gain));
    return lw_view_check_like(gradients->out, "out's gradient", LW_FLOATS, call->x);
}

lw_status lw_rectify_forward(const lw_rectify *call)
{
    LW_TRY(lw_rectify_check(call, NULL));
    return run(call, NULL);
}

lw_status lw_rectify_backward(const lw_rectify_gradients *gradients, const lw_rectify *call)
{
    LW_TRY(lw_rectify_check(call, gradients));
    return run(call, gradients);
}
