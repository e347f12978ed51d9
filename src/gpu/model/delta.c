/* The GPU back end's delta nets. */
#include "gpu/model/model.h"

static const lw_gpu_kernel convolve = LW_GPU_KERNEL(lw_model_program, convolve, lw_delta_arguments);
static const lw_gpu_kernel delta_rule = LW_GPU_KERNEL(lw_model_program, delta_rule, lw_delta_arguments);

lw_status lw_gpu_mix(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    const lw_delta_shape *shape = &m->setup.config->delta;
    lw_delta_weights weights = lw_delta_weights_of(&m->setup, layer);
    lw_delta_arguments arguments = {.state = lw_gpu_delta_state(state, layer),
                                    .inputs = lw_gpu_row(m, LW_DELTA_INPUTS, first_row),
                                    .gates = lw_gpu_row(m, LW_DELTA_GATES, first_row),
                                    .alphas = lw_gpu_row(m, LW_ALPHAS, first_row),
                                    .betas = lw_gpu_row(m, LW_BETAS, first_row),
                                    .out = lw_gpu_row(m, LW_MIXED, first_row),
                                    .filter = weights.filter,
                                    .biases = weights.biases,
                                    .rates = weights.rates,
                                    .norm_weight = weights.norm,
                                    .refusal = m->refusals + first_row,
                                    .shape = *shape,
                                    .layer_name = (uint32_t)layer,
                                    .tokens = (uint32_t)rows,
                                    .head_stride = (uint32_t)m->lengths[LW_ALPHAS],
                                    .epsilon = weights.epsilon};
    size_t threads = LW_WARP;
    while (threads < shape->value_size) {
        threads *= 2;
    }
    lw_gpu_release_matmul(m);
    lw_gpu_run(m->gpu, &(lw_gpu_launch){&convolve, lw_ceil_div(lw_delta_channels(shape), LW_GPU_THREADS),
                                        LW_GPU_THREADS, .arguments = &arguments});
    lw_gpu_run(m->gpu, &(lw_gpu_launch){&delta_rule, shape->value_heads, threads, .arguments = &arguments});
    return LW_OK;
}
