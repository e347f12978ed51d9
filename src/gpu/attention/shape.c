/* A state's layout, as the kernels take it. */
#include "gpu/attention/wave.h"

void lw_gpu_write_rope(lw_gpu *gpu, lw_gpu_rope *to, const lw_rope *rope)
{
    lw_gpu_rope copy;
    memcpy(copy.increments, rope->increments, sizeof copy.increments);
    memcpy(copy.steadiness, rope->steadiness, sizeof copy.steadiness);
    lw_gpu_write(gpu, to, &copy, sizeof copy);
}

static uint64_t offset_in(const lw_wave *first, const void *array)
{
    return (uint64_t)((const uint8_t *)array - first->blocks);
}

lw_gpu_shape lw_gpu_shape_of(const lw_gpu_wave *wave)
{
    const lw_wave *first = wave->layers;
    const lw_wave_shape *shape = &first->shape;
    lw_head head = lw_wave_head_and_arena(first, 0);
    lw_gpu_shape out = {
        .head_bytes = first->block_bytes,
        .block_bytes = offset_in(first, first->arenas) / shape->layers,
        .energy = offset_in(first, head.query_energy),
        .key_variance = offset_in(first, head.key_variance),
        .plan = offset_in(first, head.plan),
        .past_heat = offset_in(first, head.window_heat.past),
        .fresh_heat = offset_in(first, head.window_heat.fresh),
        .tiles = offset_in(first, head.tiles),
        .keys = offset_in(first, head.cells.keys),
        .values = offset_in(first, head.cells.values),
        .key_scales = offset_in(first, head.cells.key_scales),
        .value_scales = offset_in(first, head.cells.value_scales),
        .mass = offset_in(first, head.cells.mass),
        .age = offset_in(first, head.cells.age),
        .past_cell_heat = offset_in(first, head.cells.heat.past),
        .fresh_cell_heat = offset_in(first, head.cells.heat.fresh),
        .layers = (uint32_t)shape->layers,
        .heads = (uint32_t)shape->heads,
        .group = (uint32_t)shape->group,
        .head_size = (uint32_t)shape->rope->head_size,
        .width = (uint32_t)shape->rope->width,
        .sinks = (uint32_t)shape->sinks,
        .window = (uint32_t)shape->window,
        .cells = (uint32_t)shape->cells,
        .greatest_quota = (uint32_t)lw_greatest_quota(shape),
        .horizon = (uint32_t)shape->horizon,
        .slides = shape->slides,
        .most_tiles = (uint32_t)lw_most_tiles(shape),
        .query_scale = shape->query_scale,
        .gains = shape->gains,
        .score_cap = shape->score_cap,
        .heat_unit = lw_heat_unit(shape),
        .rope_step = shape->scorings != NULL,
    };
    for (lw_region region = 0; region < LW_REGIONS; region++) {
        out.first_slots[region] = (uint32_t)lw_first_slot(shape, region);
    }
    return out;
}
