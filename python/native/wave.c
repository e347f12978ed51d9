/* What longwave/_wave.py calls. */
#include "operators/wave.h"
#include "base/error.h"
#include "gpu/attention/operator.h"
#include "place.h"
#include "stream/budget.h"

LW_API lw_status lw_python_wave_plan(lw_wave_sizes *sizes, bool with_cells, size_t heads,
                                     size_t trained_length);
LW_API lw_status lw_python_wave_head_bytes(size_t *out, const lw_wave_sizes *sizes);
LW_API lw_status lw_python_wave_count(lw_wave_census *out, const lw_wave_sizes *sizes, uint64_t tokens);

/* Replaces a window, cells or horizon of 0 with the engine's default, and holds all three to its limits. The
 * budget needs to know no more of a model than this. */
lw_status lw_python_wave_plan(lw_wave_sizes *sizes, bool with_cells, size_t heads, size_t trained_length)
{
    if (sizes->layers > LW_MAX_LAYERS) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%zu layers, where the limit is %d", sizes->layers, LW_MAX_LAYERS);
    }
    lw_model model = {
        .config = {
            .layers = sizes->layers, .heads = heads, .kv_heads = heads, .trained_length = trained_length}};
    model.ropes[LW_LAYER_FULL].width = lw_round_up(sizes->head_size, LW_PANEL);
    lw_stream_options options = LW_STREAM_OPTIONS_INIT;
    options.attention = with_cells ? LW_ATTENTION_WAVE : LW_ATTENTION_WINDOW;
    options.window = (uint32_t)sizes->window;
    options.cells = (uint32_t)sizes->cells;
    options.horizon = (uint32_t)sizes->horizon;

    lw_budget budget;
    LW_TRY(lw_budget_resolve(&budget, &model, &options));
    sizes->window = budget.shape.window;
    sizes->cells = budget.shape.cells;
    sizes->horizon = budget.shape.horizon;
    return LW_OK;
}

lw_status lw_python_wave_head_bytes(size_t *out, const lw_wave_sizes *sizes)
{
    return lw_wave_head_bytes(out, sizes);
}

lw_status lw_python_wave_count(lw_wave_census *out, const lw_wave_sizes *sizes, uint64_t tokens)
{
    lw_wave_shape shape;
    LW_TRY(lw_wave_sizes_shape(&shape, sizes));
    *out = lw_wave_count(&shape, tokens);
    return LW_OK;
}

LW_PYTHON_OPERATOR(wave_attention, lw_wave_attention_apply(call), lw_gpu_wave_attention_apply(gpu, call),
                   const lw_wave_attention *call)
