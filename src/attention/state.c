#include "attention/state.h"

#include <assert.h>

static lw_heat carve_heat(lw_carver *memory, size_t slots)
{
    lw_heat heat;
    heat.past = lw_carve(memory, slots, sizeof(float));
    heat.fresh = lw_carve(memory, slots, sizeof(uint32_t));
    return heat;
}

static lw_head carve_head(lw_carver *block, const lw_wave_shape *shape)
{
    size_t width = shape->rope->width;
    size_t folds = shape->cells > 0;

    lw_head head = {0};
    head.ledger = lw_carve(block, folds, sizeof(lw_ledger));
    head.query_energy = lw_carve(block, folds * width, sizeof(float));
    head.key_variance = lw_carve(block, folds * width, sizeof(float));
    head.plan = lw_carve(block, folds * LW_MOST_MERGES, sizeof(lw_cell_merge));
    head.window_heat = carve_heat(block, folds * lw_window_tiles(shape) * LW_BLOCK);
    head.tiles = lw_carve(block, lw_first_slot(shape, LW_REGION_CELLS) * 2 * width, sizeof(lw_f16));
    return head;
}

/* Whole panels fill whole cache lines, so an arena's size is in proportion to its cells. */
static lw_run carve_arena(lw_carver *arena, const lw_wave_shape *shape, size_t layers)
{
    size_t cells = layers * lw_round_up(shape->cells, LW_PANEL);
    lw_run run;
    run.keys = lw_carve(arena, cells, shape->rope->width);
    run.values = lw_carve(arena, cells, shape->rope->width);
    run.key_scales = lw_carve(arena, cells, sizeof(lw_f16));
    run.value_scales = lw_carve(arena, cells, sizeof(lw_f16));
    run.mass = lw_carve(arena, cells, sizeof(float));
    run.age = lw_carve(arena, cells, sizeof(float));
    run.heat = carve_heat(arena, cells);
    return run;
}

static lw_run later_run(const lw_run *run, size_t width, ptrdiff_t cells)
{
    ptrdiff_t items = cells * (ptrdiff_t)width;
    return (lw_run){run->keys + items,
                    run->values + items,
                    run->key_scales + cells,
                    run->value_scales + cells,
                    run->mass + cells,
                    run->age + cells,
                    {run->heat.past + cells, run->heat.fresh + cells}};
}

void lw_run_move(const lw_run *run, size_t width, size_t count, ptrdiff_t panels)
{
    lw_run to = later_run(run, width, panels * LW_PANEL);
    memmove(to.keys, run->keys, count * width);
    memmove(to.values, run->values, count * width);
    memmove(to.key_scales, run->key_scales, count * sizeof(lw_f16));
    memmove(to.value_scales, run->value_scales, count * sizeof(lw_f16));
    memmove(to.mass, run->mass, count * sizeof(float));
    memmove(to.age, run->age, count * sizeof(float));
    memmove(to.heat.past, run->heat.past, count * sizeof(float));
    memmove(to.heat.fresh, run->heat.fresh, count * sizeof(uint32_t));
}

size_t lw_wave_block_bytes(const lw_wave_shape *shape)
{
    lw_carver measure = {0};
    (void)carve_head(&measure, shape);
    return measure.used;
}

/* Of one arena, for each layer. */
static size_t share_bytes(const lw_wave_shape *shape)
{
    lw_carver measure = {0};
    (void)carve_arena(&measure, shape, 1);
    return measure.used;
}

lw_head lw_wave_head_and_arena(const lw_wave *wave, size_t head)
{
    const lw_wave_shape *shape = &wave->shape;
    lw_carver block = {.base = wave->blocks + head * wave->block_bytes};
    lw_carver arena = {.base = wave->arenas + head * wave->arena_bytes};
    lw_head parts = carve_head(&block, shape);
    parts.cells = carve_arena(&arena, shape, shape->layers);
    return parts;
}

lw_head lw_wave_head(const lw_wave *wave, size_t head)
{
    const lw_wave_shape *shape = &wave->shape;
    lw_head parts = lw_wave_head_and_arena(wave, head);
    if (shape->cells > 0) {
        ptrdiff_t panel =
            (ptrdiff_t)(wave->layer * lw_ceil_div(shape->cells, LW_PANEL)) + parts.ledger->gained_before;
        parts.cells = later_run(&parts.cells, shape->rope->width, panel * LW_PANEL);
    }
    return parts;
}

size_t lw_wave_bytes(const lw_wave_shape *shape)
{
    return shape->heads * (lw_wave_block_bytes(shape) + share_bytes(shape));
}

size_t lw_wave_bytes_by_head(const lw_wave_shape *shape)
{
    return shape->layers * (lw_wave_block_bytes(shape) + share_bytes(shape));
}

void lw_wave_init(lw_wave *layers, const lw_wave_shape *shape, uint8_t *memory)
{
    size_t far = shape->sinks + shape->cells;
    assert(shape->window > 0 &&
           (shape->slides ? shape->cells == 0 : far == 0 || shape->horizon >= far + shape->window));
    size_t block = lw_wave_block_bytes(shape);
    size_t arena = shape->layers * share_bytes(shape);
    for (size_t layer = 0; layer < shape->layers; layer++) {
        layers[layer] = (lw_wave){.shape = *shape, .layer = layer, .block_bytes = block};
        layers[layer].blocks = memory + layer * shape->heads * block;
        layers[layer].arenas = memory + shape->layers * shape->heads * block;
        layers[layer].arena_bytes = arena;
        if (shape->scorings) {
            layers[layer].shape.rope = shape->scorings[layer].rope;
            layers[layer].shape.query_scale = shape->scorings[layer].query_scale;
        }
    }
}

void lw_wave_init_by_head(lw_wave *layers, const lw_wave_shape *shape, uint8_t *memory, size_t stride)
{
    lw_wave_shape one_head = *shape;
    one_head.heads = 1;
    lw_wave_init(layers, &one_head, memory);
    for (lw_wave *wave = layers; wave < layers + shape->layers; wave++) {
        wave->shape.heads = shape->heads;
        wave->block_bytes = stride;
        wave->arena_bytes = stride;
    }
}

enum {
    RUN_ARRAYS = 8,
    FILLED_RANGES = 3 + RUN_ARRAYS
};

typedef struct range {
    void *start;
    size_t bytes;
} range;

/* The ranges of a layer's head that may be other than zeros, once so many tokens are settled and the next
 * block is begun. No cells have merged by then, so every run is where it began. */
static void list_filled(range out[FILLED_RANGES], const lw_wave *wave, size_t index, uint64_t settled)
{
    const lw_wave_shape *shape = &wave->shape;
    size_t width = shape->rope->width;
    size_t slot_bytes = 2 * width * sizeof(lw_f16);
    size_t tiles = lw_min(settled / LW_BLOCK + 1, lw_window_tiles(shape));
    size_t sinks = lw_first_slot(shape, LW_REGION_SINKS);
    size_t end = lw_first_slot(shape, LW_REGION_CELLS);
    size_t cells = lw_round_up(lw_epoch_at(shape, settled).cells, LW_PANEL);

    uint8_t *block = wave->blocks + index * wave->block_bytes;
    lw_head head = lw_wave_head_and_arena(wave, index);
    lw_run run =
        later_run(&head.cells, width, (ptrdiff_t)(wave->layer * lw_round_up(shape->cells, LW_PANEL)));
    const range filled[FILLED_RANGES] = {
        {block, (size_t)((uint8_t *)head.tiles - block)},
        {head.tiles, tiles * LW_BLOCK * slot_bytes},
        {head.tiles + sinks * 2 * width, (end - sinks) * slot_bytes},
        {run.keys, cells * width},
        {run.values, cells * width},
        {run.key_scales, cells * sizeof(lw_f16)},
        {run.value_scales, cells * sizeof(lw_f16)},
        {run.mass, cells * sizeof(float)},
        {run.age, cells * sizeof(float)},
        {run.heat.past, cells * sizeof(float)},
        {run.heat.fresh, cells * sizeof(uint32_t)},
    };
    memcpy(out, filled, sizeof filled);
}

/* Between them, the layers' slices cover the arenas. */
static uint8_t *slice_of_arenas(size_t *bytes, const lw_wave *wave)
{
    *bytes = wave->shape.heads * share_bytes(&wave->shape);
    return wave->arenas + wave->layer * *bytes;
}

void lw_wave_reset(lw_wave *wave)
{
    if (lw_epoch_at(&wave->shape, wave->settled).merged) {
        size_t bytes = 0;
        uint8_t *slice = slice_of_arenas(&bytes, wave);
        memset(slice, 0, bytes);
        memset(wave->blocks, 0, wave->shape.heads * wave->block_bytes);
    } else {
        for (size_t head = 0; head < wave->shape.heads; head++) {
            range filled[FILLED_RANGES];
            list_filled(filled, wave, head, wave->settled);
            for (size_t i = 0; i < FILLED_RANGES; i++) {
                memset(filled[i].start, 0, filled[i].bytes);
            }
        }
    }
    wave->seen = 0;
    wave->settled = 0;
}

void lw_wave_copy(lw_wave *to, const lw_wave *from)
{
    assert(to->block_bytes == from->block_bytes && to->layer == from->layer);
    /* Where only `to` is filled, it gets the other's zeros. */
    uint64_t settled = lw_max(to->settled, from->settled);
    if (lw_epoch_at(&to->shape, settled).merged) {
        size_t bytes = 0;
        const uint8_t *slice = slice_of_arenas(&bytes, from);
        uint8_t *copy = slice_of_arenas(&bytes, to);
        memcpy(copy, slice, bytes);
        memcpy(to->blocks, from->blocks, from->shape.heads * from->block_bytes);
    } else {
        for (size_t head = 0; head < to->shape.heads; head++) {
            range copy[FILLED_RANGES];
            range original[FILLED_RANGES];
            list_filled(copy, to, head, settled);
            list_filled(original, from, head, settled);
            for (size_t i = 0; i < FILLED_RANGES; i++) {
                memcpy(copy[i].start, original[i].start, copy[i].bytes);
            }
        }
    }
    to->seen = from->seen;
    to->settled = from->settled;
}

size_t lw_wave_filled_bytes(const lw_wave_shape *shape, uint64_t seen, size_t page_bytes)
{
    lw_epoch epoch = lw_epoch_at(shape, seen);
    lw_wave_shape filled = *shape;
    filled.window = lw_min(shape->window, epoch.start);
    filled.cells = epoch.cells;
    size_t heat_bytes = lw_window_tiles(shape) * LW_BLOCK * (sizeof(float) + sizeof(uint32_t));
    size_t spill = shape->heads * (heat_bytes + page_bytes * 2 * FILLED_RANGES); /* a page at either end */
    return lw_min(lw_wave_bytes(&filled) + spill, lw_wave_bytes(shape));
}

void lw_wave_place(lw_wave *layers, size_t count, uint64_t seen)
{
    for (lw_wave *wave = layers; wave < layers + count; wave++) {
        wave->seen = seen;
        wave->settled = seen;
    }
}

void lw_wave_widen(lw_wave *wave, size_t window, uint8_t *memory)
{
    assert(wave->shape.sinks + wave->shape.cells == 0 && wave->seen <= wave->shape.window);
    wave->shape.window = window;
    size_t bytes = lw_wave_block_bytes(&wave->shape);
    for (size_t head = 0; head < wave->shape.heads; head++) {
        memcpy(memory + head * bytes, wave->blocks + head * wave->block_bytes,
               lw_min(bytes, wave->block_bytes));
    }
    wave->blocks = memory;
    wave->arenas = memory; /* which are empty */
    wave->block_bytes = bytes;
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
    if (shape->slides) {
        uint64_t held = lw_min(seen, shape->window);
        return (lw_wave_census){.exact = held, .dropped = seen - held};
    }
    lw_epoch epoch = lw_epoch_at(shape, seen);
    uint64_t beyond = epoch.edge - epoch.sinks;
    lw_wave_census census = {.folded = epoch.merged ? beyond : 0, .dropped = shape->cells == 0 ? beyond : 0};
    census.exact = seen - census.folded - census.dropped;
    return census;
}

lw_tile lw_tile_at(const lw_wave_shape *shape, const lw_head *head, size_t slot)
{
    lw_region region = slot < lw_first_slot(shape, LW_REGION_SINKS) ? LW_REGION_WINDOW : LW_REGION_SINKS;
    size_t first = slot - (slot - lw_first_slot(shape, region)) % LW_BLOCK;
    size_t slots = lw_min(LW_BLOCK, lw_first_slot(shape, region + 1) - first);
    lw_f16 *keys = head->tiles + first * 2 * shape->rope->width;
    return (lw_tile){keys, keys + slots * shape->rope->width, first, slots};
}

static lw_f16 *key_column(const lw_tile *tile, size_t width, size_t slot)
{
    size_t index = slot - tile->first_slot;
    return tile->keys + index / LW_PANEL * width * LW_PANEL + index % LW_PANEL;
}

void lw_tile_put_key(const lw_tile *tile, size_t width, size_t slot, const lw_f16 *key)
{
    lw_f16 *column = key_column(tile, width, slot);
    for (size_t i = 0; i < width; i++) {
        column[i * LW_PANEL] = key[i];
    }
}

void lw_tile_get_key(lw_f16 *key, const lw_tile *tile, size_t width, size_t slot)
{
    const lw_f16 *column = key_column(tile, width, slot);
    for (size_t i = 0; i < width; i++) {
        key[i] = column[i * LW_PANEL];
    }
}

static lw_f16 *value_part(const lw_tile *tile, size_t slot, size_t first_item)
{
    return tile->values + first_item * tile->slots + (slot - tile->first_slot) * LW_PANEL;
}

void lw_tile_put_value(const lw_tile *tile, size_t width, size_t slot, const lw_f16 *value)
{
    for (size_t i = 0; i < width; i += LW_PANEL) {
        memcpy(value_part(tile, slot, i), value + i, LW_PANEL * sizeof(lw_f16));
    }
}

void lw_tile_get_value(lw_f16 *value, const lw_tile *tile, size_t width, size_t slot)
{
    for (size_t i = 0; i < width; i += LW_PANEL) {
        memcpy(value + i, value_part(tile, slot, i), LW_PANEL * sizeof(lw_f16));
    }
}
