#include "base/error.h"
#include "base/numbers.h"
#include "gpu/operators/operators.h"
#include "gpu/operators/parts.h"
#include "gpu/operators/pointwise.h"
#include "operators/checks.h"

extern const lw_gpu_program lw_pointwise_program;
static const lw_gpu_kernel forward = LW_GPU_KERNEL(lw_pointwise_program, glu_forward, lw_glu_arguments);
static const lw_gpu_kernel backward = LW_GPU_KERNEL(lw_pointwise_program, glu_backward, lw_glu_arguments);

static lw_status run(lw_gpu *gpu, const lw_glu *call, const lw_glu_gradients *gradients)
{
    LW_TRY(lw_glu_check(call, gradients));
    lw_glu_gradients d = gradients ? *gradients : (lw_glu_gradients){.out = call->out};
    const lw_view *views[] = {call->gate, call->up, d.out, d.gate, d.up};
    lw_parts parts = lw_parts_cut(views, LW_COUNT(views), call->gate->rank, LW_LAYOUT_AXES);

    const size_t *sizes = parts.sizes;
    lw_glu_arguments a = {.gelu = call->activation == LW_GATE_GELU,
                          .sizes = {sizes[0], sizes[1], sizes[2], sizes[3]},
                          .quads = sizes[0] * sizes[1] * sizes[2] * lw_ceil_div(sizes[3], 4)};
    for (size_t part = 0; part < parts.count; part++) {
        a.out = lw_parts_place(&a.out_layout, &parts, d.out, part);
        a.gate = lw_parts_place(&a.gate_layout, &parts, call->gate, part);
        a.up = lw_parts_place(&a.up_layout, &parts, call->up, part);
        a.d_gate = lw_parts_place(&a.d_gate_layout, &parts, d.gate, part);
        a.d_up = lw_parts_place(&a.d_up_layout, &parts, d.up, part);
        lw_gpu_run(gpu,
                   &(lw_gpu_launch){gradients ? &backward : &forward, lw_ceil_div(a.quads, LW_GPU_THREADS),
                                    LW_GPU_THREADS, .arguments = &a});
    }
    return lw_gpu_flush(gpu);
}

lw_status lw_gpu_glu_forward(lw_gpu *gpu, const lw_glu *call)
{
    return run(gpu, call, NULL);
}

lw_status lw_gpu_glu_backward(lw_gpu *gpu, const lw_glu_gradients *gradients, const lw_glu *call)
{
    return run(gpu, call, gradients);
}
