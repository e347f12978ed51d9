#include "base/error.h"
#include "base/numbers.h"
#include "gpu/operators/operators.h"
#include "gpu/operators/parts.h"
#include "gpu/operators/pointwise.h"
#include "operators/checks.h"

extern const lw_gpu_program lw_pointwise_program;
static const lw_gpu_kernel rotate = LW_GPU_KERNEL(lw_pointwise_program, torus_rope, lw_torus_rope_arguments);

lw_status lw_gpu_torus_rope_apply(lw_gpu *gpu, const lw_torus_rope *call)
{
    lw_view positions;
    LW_TRY(lw_torus_rope_check(&positions, call));
    const lw_view *views[] = {call->x, call->out, &positions};
    lw_parts parts = lw_parts_cut(views, LW_COUNT(views), call->x->rank - 3, 1);
    lw_torus_rope_arguments a = {
        .frequencies = call->frequencies->data,
        .pairs = (uint32_t)lw_view_size(call->x, 1) / 2,
        .inverse = call->inverse,
        .scale = call->scale,
        .batch = parts.sizes[0],
        .heads = lw_view_size(call->x, 3),
        .tokens = lw_view_size(call->x, 2),
        .frequencies_layout = {.strides = {call->frequencies->strides[0]}, .item = call->frequencies->item}};
    size_t threads = a.batch * lw_ceil_div(a.heads, LW_ROPE_HEADS) * a.tokens * lw_ceil_div(a.pairs, 4);
    for (size_t part = 0; part < parts.count; part++) {
        a.out = lw_parts_place(&a.out_layout, &parts, call->out, part);
        a.x = lw_parts_place(&a.x_layout, &parts, call->x, part);
        a.positions = lw_parts_place(&a.positions_layout, &parts, &positions, part);
        lw_gpu_run(gpu, &(lw_gpu_launch){&rotate, lw_ceil_div(threads, LW_GPU_THREADS), LW_GPU_THREADS,
                                         .arguments = &a});
    }
    return lw_gpu_flush(gpu);
}
