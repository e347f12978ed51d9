/* Finding things in a state. */

/* lw_head. */
typedef struct head {
    GLOBAL lw_ledger *ledger;
    GLOBAL float *energy;
    GLOBAL float *key_variance;
    GLOBAL lw_cell_merge *plan;
    GLOBAL float *past_heat;
    GLOBAL uint32_t *fresh_heat;
    GLOBAL uint16_t *tiles;
    GLOBAL uint8_t *start; /* of the head, through all the layers */
} head;

/* lw_run. */
typedef struct run {
    GLOBAL int8_t *keys;
    GLOBAL int8_t *values;
    GLOBAL uint16_t *key_scales;
    GLOBAL uint16_t *value_scales;
    GLOBAL float *mass;
    GLOBAL float *age;
    GLOBAL float *past_heat;
    GLOBAL uint32_t *fresh_heat;
} run;

FUNCTION head head_at(GLOBAL uint8_t *state, const lw_gpu_shape *shape, uint32_t layer, uint32_t index)
{
    head h;
    h.start = state + index * shape->head_bytes;
    GLOBAL uint8_t *block = h.start + layer * shape->block_bytes;
    h.ledger = (GLOBAL lw_ledger *)block;
    h.energy = (GLOBAL float *)(block + shape->energy);
    h.key_variance = (GLOBAL float *)(block + shape->key_variance);
    h.plan = (GLOBAL lw_cell_merge *)(block + shape->plan);
    h.past_heat = (GLOBAL float *)(block + shape->past_heat);
    h.fresh_heat = (GLOBAL uint32_t *)(block + shape->fresh_heat);
    h.tiles = (GLOBAL uint16_t *)(block + shape->tiles);
    return h;
}

/* In cells, from the start of the arena. */
FUNCTION uint32_t run_start(const lw_gpu_shape *shape, const head *h, uint32_t layer)
{
    return shape->cells > 0 ? (layer * ceil_div(shape->cells, LW_PANEL) + h->ledger->gained_before) * LW_PANEL
                            : 0;
}

FUNCTION run run_at(const lw_gpu_shape *shape, const head *h, uint64_t start)
{
    run r;
    r.keys = (GLOBAL int8_t *)(h->start + shape->keys) + start * shape->width;
    r.values = (GLOBAL int8_t *)(h->start + shape->values) + start * shape->width;
    r.key_scales = (GLOBAL uint16_t *)(h->start + shape->key_scales) + start;
    r.value_scales = (GLOBAL uint16_t *)(h->start + shape->value_scales) + start;
    r.mass = (GLOBAL float *)(h->start + shape->mass) + start;
    r.age = (GLOBAL float *)(h->start + shape->age) + start;
    r.past_heat = (GLOBAL float *)(h->start + shape->past_cell_heat) + start;
    r.fresh_heat = (GLOBAL uint32_t *)(h->start + shape->fresh_cell_heat) + start;
    return r;
}

FUNCTION uint32_t live_cells(const head *h, uint32_t even_cells)
{
    return even_cells > 0 ? even_cells + h->ledger->gained * LW_PANEL : 0;
}

FUNCTION uint32_t quota(const lw_gpu_shape *shape, int32_t gained)
{
    return shape->cells + gained * LW_PANEL;
}

/* lw_tile. */
typedef struct kv_tile {
    GLOBAL uint16_t *keys;
    GLOBAL uint16_t *values;
    uint32_t first_slot;
    uint32_t slots;
} kv_tile;

FUNCTION kv_tile tile_at(const lw_gpu_shape *shape, const head *h, uint32_t slot)
{
    uint32_t sinks = shape->first_slots[LW_REGION_SINKS];
    uint32_t start = slot < sinks ? 0 : sinks;
    uint32_t end = slot < sinks ? sinks : shape->first_slots[LW_REGION_CELLS];
    kv_tile t;
    t.first_slot = slot - (slot - start) % LW_BLOCK;
    t.slots = min((uint32_t)LW_BLOCK, end - t.first_slot);
    t.keys = h->tiles + (uint64_t)t.first_slot * 2 * shape->width;
    t.values = t.keys + t.slots * shape->width;
    return t;
}

/* In [index / 32][items][index % 32]. */
FUNCTION uint64_t in_panels(uint32_t index, uint32_t items, uint32_t item)
{
    return ((uint64_t)(index / LW_PANEL) * items + item) * LW_PANEL + index % LW_PANEL;
}

FUNCTION GLOBAL uint16_t *key_item(const kv_tile *t, uint32_t width, uint32_t slot, uint32_t item)
{
    return t->keys + in_panels(slot - t->first_slot, width, item);
}

FUNCTION GLOBAL uint16_t *value_item(const kv_tile *t, uint32_t slot, uint32_t item)
{
    return t->values + in_panels(item, t->slots, slot - t->first_slot);
}

/* Where an item of a head's vector is in its padded form. */
FUNCTION uint32_t padded_place(const lw_gpu_shape *shape, uint32_t item)
{
    return item < shape->head_size / 2 ? item : item + (shape->width - shape->head_size) / 2;
}

/* One of the tiles that a read sees, numbered through the regions. */
typedef struct view {
    uint32_t region;
    uint32_t first_slot; /* among the block's slots, or among the cells */
    uint64_t shift;
    int32_t first; /* slots of the tile, for the first token */
    int32_t end;
    int32_t first_in_window;
    bool is_causal;
} view;

FUNCTION view view_tile(const lw_read_arguments *a, uint32_t cells, uint32_t index)
{
    view v = {0, 0, 0, 0, 0, 0, false};
    for (; v.region < LW_REGION_CELLS && index >= a->visible->regions[v.region].tiles; v.region++) {
        index -= a->visible->regions[v.region].tiles;
    }
    int32_t start = (int32_t)index * LW_BLOCK;
    if (v.region == LW_REGION_CELLS) {
        v.first_slot = start;
        v.end = (int32_t)cells - start;
        return v;
    }
    lw_gpu_stretch stretch = a->visible->regions[v.region];
    uint32_t sinks = a->shape.first_slots[LW_REGION_SINKS];
    v.first_slot = v.region == LW_REGION_WINDOW ? (stretch.first_tile + index) % (sinks / LW_BLOCK) * LW_BLOCK
                                                : sinks + start;
    v.shift = stretch.shift;
    v.is_causal = v.region == LW_REGION_WINDOW && index + 1 == stretch.tiles;
    v.first = stretch.first - start;
    v.end = stretch.end - start + v.is_causal;
    v.first_in_window = stretch.first_in_window - start;
    return v;
}

FUNCTION uint32_t visible_tiles(const lw_read_arguments *a, uint32_t cells)
{
    return a->visible->block_tiles + ceil_div(cells, LW_BLOCK);
}

/* Where a row starts in q and out. */
FUNCTION uint32_t row_offset(const lw_read_arguments *a, uint32_t head_index, uint32_t row)
{
    uint32_t group = a->shape.group;
    return row / group * a->q_stride + (head_index * group + row % group) * a->shape.head_size;
}

/* On an item of a row's query. */
FUNCTION float query_factor(const lw_read_arguments *a, uint32_t row, uint32_t item)
{
    const lw_query_gains gains = a->shape.gains;
    float factor = a->shape.query_scale;
    if (gains.period > 0) {
        uint64_t seen = a->visible->position + row / a->shape.group;
        seen = a->shape.horizon > 0 && seen >= a->shape.horizon ? a->shape.horizon - 1 : seen;
        factor *= 1 + gains.growth / LOG2_E * log2(1 + (float)(seen / gains.period));
    }
    bool is_still = gains.still > 0 && a->rope->increments[item % (a->shape.head_size / 2)] == 0;
    return is_still ? factor * gains.still : factor;
}
