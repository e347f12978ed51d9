#include "base/error.h"
#include "base/numbers.h"
#include "gpu/operators/operators.h"
#include "gpu/operators/parts.h"
#include "gpu/operators/pointwise.h"
#include "operators/checks.h"

enum {
    ITEMS_PER_THREAD = 16,
    THREADS_PER_PROCESSOR = 1024, /* in the backward pass, where each group costs a row of sums */
    MOST_SIZE = 1 << 30,
    MOST_GROUPS = 1 << 20
};

extern const lw_gpu_program lw_pointwise_program;
#define RECTIFY_KERNEL(name) LW_GPU_KERNEL(lw_pointwise_program, name, lw_rectify_arguments)
static const lw_gpu_kernel forward = RECTIFY_KERNEL(rectify_forward);
static const lw_gpu_kernel backward = RECTIFY_KERNEL(rectify_backward);
static const lw_gpu_kernel sum_gain = RECTIFY_KERNEL(rectify_gain);

static size_t threads_for(size_t size)
{
    size_t threads = LW_WARP;
    while (threads < LW_GPU_THREADS && threads * ITEMS_PER_THREAD < size) {
        threads *= 2;
    }
    return threads;
}

static uint8_t *place_row(lw_layout *out, const lw_view *row)
{
    *out = (lw_layout){.strides = {[3] = row->strides[0]}, .item = row->item};
    return row->data;
}

static lw_status run(lw_gpu *gpu, const lw_rectify *call, const lw_rectify_gradients *gradients)
{
    LW_TRY(lw_rectify_check(call, gradients));
    size_t size = lw_view_size(call->x, 1);
    if (size == 0) {
        return LW_OK;
    }
    if (size > MOST_SIZE) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "x may have rows of at most %d on a GPU, not %zu", MOST_SIZE, size);
    }
    lw_rectify_gradients d = gradients ? *gradients : (lw_rectify_gradients){.out = call->out};
    const lw_view *views[] = {call->x, d.out, d.x};
    lw_parts parts = lw_parts_cut(views, LW_COUNT(views), call->x->rank - 1, 3);
    lw_rectify_arguments a = {.size = (uint32_t)size,
                              .epsilon = call->epsilon,
                              .offset = call->offset,
                              .clip = call->clip,
                              .rows = parts.sizes[0] * parts.sizes[1] * parts.sizes[2],
                              .second = parts.sizes[1],
                              .third = parts.sizes[2]};
    a.gain = place_row(&a.gain_layout, call->gain);
    lw_gpu_launch launch = {&forward, lw_min(a.rows, MOST_GROUPS), threads_for(size), .arguments = &a};

    uint8_t *sums = NULL;
    if (gradients) {
        launch.kernel = &backward;
        launch.groups = lw_min(a.rows, lw_gpu_processors(gpu) * THREADS_PER_PROCESSOR / launch.threads);
        size_t bytes = launch.groups * lw_round_up(size, 4) * sizeof(float);
        LW_TRY(lw_gpu_allocate(&sums, gpu, bytes, "the gain's gradient"));
        lw_gpu_clear(gpu, sums, bytes);
        a.sums = (float *)sums;
        a.bands = (uint32_t)launch.groups;
        a.d_gain = place_row(&a.d_gain_layout, d.gain);
    }
    for (size_t part = 0; part < parts.count; part++) {
        a.out = lw_parts_place(&a.out_layout, &parts, d.out, part);
        a.x = lw_parts_place(&a.x_layout, &parts, call->x, part);
        a.d_x = lw_parts_place(&a.d_x_layout, &parts, d.x, part);
        lw_gpu_run(gpu, &launch);
    }
    if (gradients) {
        lw_gpu_run(gpu, &(lw_gpu_launch){&sum_gain, lw_ceil_div(size, LW_GAIN_COLUMNS), LW_GPU_THREADS,
                                         .arguments = &a});
    }
    lw_gpu_release(gpu, sums);
    return lw_gpu_flush(gpu);
}

lw_status lw_gpu_rectify_forward(lw_gpu *gpu, const lw_rectify *call)
{
    return run(gpu, call, NULL);
}

lw_status lw_gpu_rectify_backward(lw_gpu *gpu, const lw_rectify_gradients *gradients, const lw_rectify *call)
{
    return run(gpu, call, gradients);
}
