#include "attention/state.h"

#include <assert.h>

static lw_head carve_head(lw_carver *block, const lw_wave_shape *shape)
{
    size_t width = shape->rope->width;
    size_t folds = shape->cells > 0;
    size_t far = lw_first_slot(shape, LW_PART_WINDOW);
    size_t slots = lw_heated_slots(shape);

    lw_head head;
    head.moment = lw_carve(block, folds * width * width, sizeof(float));
    head.vessel = lw_carve(block, folds * width * 2 * width, sizeof(float));
    head.freedom = lw_carve(block, folds, sizeof(float));
    head.plan = lw_carve(block, folds * LW_BLOCK, sizeof(lw_merge));
    head.mass = lw_carve(block, far, sizeof(float));
    head.age = lw_carve(block, far, sizeof(float));
    head.variance = lw_carve(block, far, sizeof(float));
    head.log_mass = lw_carve(block, far, sizeof(float));
    head.spread = lw_carve(block, far, sizeof(float));
    head.heat = lw_carve(block, slots, sizeof(float));
    head.block_heat[0] = lw_carve(block, slots, sizeof(uint32_t));
    head.block_heat[1] = lw_carve(block, slots, sizeof(uint32_t));
    head.mean_keys = lw_carve(block, shape->cells * width, sizeof(lw_half));
    head.tiles = lw_carve(block, lw_first_slot(shape, LW_PARTS) * 2 * width, sizeof(lw_half));
    return head;
}

static size_t block_bytes(const lw_wave_shape *shape)
{
    lw_carver measure = {0};
    (void)carve_head(&measure, shape);
    return measure.used;
}

lw_head lw_wave_head(const lw_wave *wave, size_t head)
{
    lw_carver block = {.base = wave->blocks + head * wave->block_bytes};
    return carve_head(&block, &wave->shape);
}

size_t lw_wave_bytes(const lw_wave_shape *shape)
{
    return shape->heads * block_bytes(shape);
}

void lw_wave_init(lw_wave *wave, const lw_wave_shape *shape, uint8_t *memory)
{
    size_t far = shape->sinks + shape->cells;
    assert(shape->window > 0 && (far == 0 || shape->horizon >= far + shape->window));
    *wave = (lw_wave){.shape = *shape, .block_bytes = block_bytes(shape)};
    wave->blocks = memory;
    if (shape->cells > 0) {
        lw_rope_mean_angles(&wave->mean_far_turn, shape->rope, shape->window, shape->horizon);
    }
}

void lw_wave_reset(lw_wave *wave)
{
    memset(wave->blocks, 0, lw_wave_bytes(&wave->shape));
    wave->seen = 0;
    wave->settled = 0;
    wave->recalled = 0;
}

void lw_wave_forget(lw_wave *wave)
{
    /* Zeros, so that the state's bytes do not depend on what was recalled before. */
    size_t first = lw_first_slot(&wave->shape, LW_PART_RECALL);
    size_t slot_items = 2 * wave->shape.rope->width;
    for (size_t head = 0; head < wave->shape.heads; head++) {
        memset(lw_wave_head(wave, head).tiles + first * slot_items, 0,
               (lw_first_slot(&wave->shape, LW_PARTS) - first) * slot_items * sizeof(lw_half));
    }
    wave->recalled = 0;
}

void lw_wave_widen(lw_wave *wave, size_t window, uint8_t *memory)
{
    assert(wave->shape.sinks + wave->shape.cells + wave->shape.recall_slots == 0 &&
           wave->seen <= wave->shape.window && wave->shape.window <= window);
    wave->shape.window = window;
    size_t wider = block_bytes(&wave->shape);
    for (size_t head = 0; head < wave->shape.heads; head++) {
        memcpy(memory + head * wider, wave->blocks + head * wave->block_bytes, wave->block_bytes);
    }
    wave->blocks = memory;
    wave->block_bytes = wider;
}

lw_epoch lw_epoch_at(const lw_wave_shape *shape, uint64_t position)
{
    lw_epoch epoch = {.start = position - position % LW_BLOCK};
    epoch.edge = epoch.start - lw_min(epoch.start, shape->window);
    epoch.sinks = lw_min(epoch.edge, shape->sinks);
    epoch.cells = lw_min(epoch.edge - epoch.sinks, shape->cells);
    epoch.merged = shape->cells > 0 && epoch.edge - epoch.sinks > shape->cells;
    return epoch;
}

lw_wave_census lw_wave_count(const lw_wave_shape *shape, uint64_t seen)
{
    lw_epoch epoch = lw_epoch_at(shape, seen);
    uint64_t beyond = epoch.edge - epoch.sinks;
    lw_wave_census census = {.folded = epoch.merged ? beyond : 0, .dropped = shape->cells == 0 ? beyond : 0};
    census.exact = seen - census.folded - census.dropped;
    return census;
}

lw_tile lw_tile_at(const lw_wave_shape *shape, const lw_head *head, size_t slot)
{
    lw_part part = LW_PART_CELLS;
    while (slot >= lw_first_slot(shape, part + 1)) {
        part++;
    }
    size_t first = slot - (slot - lw_first_slot(shape, part)) % LW_BLOCK;
    size_t slots = lw_min(LW_BLOCK, lw_first_slot(shape, part + 1) - first);
    lw_half *keys = head->tiles + first * 2 * shape->rope->width;
    return (lw_tile){keys, keys + slots * shape->rope->width, first, slots};
}

static lw_half *key_column(const lw_tile *tile, size_t width, size_t slot)
{
    size_t index = slot - tile->first_slot;
    return tile->keys + index / LW_PANEL * width * LW_PANEL + index % LW_PANEL;
}

void lw_tile_put_key(const lw_tile *tile, size_t width, size_t slot, const lw_half *key)
{
    lw_half *column = key_column(tile, width, slot);
    for (size_t i = 0; i < width; i++) {
        column[i * LW_PANEL] = key[i];
    }
}

void lw_tile_get_key(lw_half *key, const lw_tile *tile, size_t width, size_t slot)
{
    const lw_half *column = key_column(tile, width, slot);
    for (size_t i = 0; i < width; i++) {
        key[i] = column[i * LW_PANEL];
    }
}

static lw_half *value_part(const lw_tile *tile, size_t slot, size_t first_item)
{
    return tile->values + first_item * tile->slots + (slot - tile->first_slot) * LW_PANEL;
}

void lw_tile_put_value(const lw_tile *tile, size_t width, size_t slot, const lw_half *value)
{
    for (size_t i = 0; i < width; i += LW_PANEL) {
        memcpy(value_part(tile, slot, i), value + i, LW_PANEL * sizeof(lw_half));
    }
}

void lw_tile_get_value(lw_half *value, const lw_tile *tile, size_t width, size_t slot)
{
    for (size_t i = 0; i < width; i += LW_PANEL) {
        memcpy(value + i, value_part(tile, slot, i), LW_PANEL * sizeof(lw_half));
    }
}
