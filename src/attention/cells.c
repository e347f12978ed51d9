#include "attention/cells.h"

#include "kernels/scalar.h"

#define AGE_BLUR 0.1F /* a merged cell's packet widens by this share of its age */

void lw_cells_carve(lw_cells *cells, lw_carver *scratch, const lw_wave_shape *shape)
{
    cells->list = lw_carve(scratch, lw_most_cells(shape), sizeof(lw_cell));
    cells->points = lw_carve(scratch, lw_most_cells(shape) * 2 * shape->rope->width, sizeof(lw_half));
}

static void get_token(lw_half *key, lw_half *value, const lw_cells *cells, uint64_t position)
{
    const lw_rope *rope = cells->shape->rope;
    size_t slot = lw_slot_of_position(cells->shape, position);
    lw_tile tile = lw_tile_at(cells->shape, &cells->head, slot);
    lw_tile_get_value(value, &tile, rope->width, slot);
    lw_tile_get_key(key, &tile, rope->width, slot);

    lw_angles back;
    float turned[LW_MAX_HEAD_WIDTH];
    lw_rope_angles(&back, cells->kernels, rope, 0 - position, 0);
    cells->kernels->widen(turned, key, rope->width);
    lw_rope_turn(turned, cells->kernels, rope, turned, &back);
    cells->kernels->narrow(key, turned, rope->width);
}

static float heat_of(const lw_cells *cells, size_t slot, bool early_heat)
{
    const lw_head *head = &cells->head;
    return early_heat ? LW_DECAY * head->heat[slot] + (float)head->block_heat[0][slot] : head->heat[slot];
}

void lw_cells_gather(lw_cells *cells, bool early_heat)
{
    const lw_wave_shape *shape = cells->shape;
    const lw_head *head = &cells->head;
    size_t width = shape->rope->width;
    lw_half *point = cells->points;
    lw_cell *cell = cells->list;

    for (size_t slot = 0; slot < cells->now.cells; slot++, point += 2 * width) {
        lw_tile tile = lw_tile_at(shape, head, slot);
        memcpy(point, head->mean_keys + slot * width, width * sizeof(lw_half));
        lw_tile_get_value(point + width, &tile, width, slot);
        *cell++ = (lw_cell){head->mass[slot], head->age[slot] + LW_BLOCK, head->variance[slot],
                            heat_of(cells, slot, early_heat)};
    }
    for (uint64_t at = lw_max(cells->now.edge, shape->sinks); at < cells->next.edge;
         at++, point += 2 * width) {
        get_token(point, point + width, cells, at);
        *cell++ = (lw_cell){1, (float)(cells->next.start - at), 0,
                            heat_of(cells, lw_slot_of_position(shape, at), early_heat)};
    }
    cells->count = (size_t)(cell - cells->list);
}

void lw_cells_keep_sinks(const lw_cells *cells)
{
    size_t width = cells->shape->rope->width;
    for (size_t sink = cells->now.sinks; sink < cells->next.sinks; sink++) {
        size_t from = lw_slot_of_position(cells->shape, sink);
        size_t to = lw_first_slot(cells->shape, LW_PART_SINKS) + sink;
        lw_tile window = lw_tile_at(cells->shape, &cells->head, from);
        lw_tile sinks = lw_tile_at(cells->shape, &cells->head, to);
        lw_half items[LW_MAX_HEAD_WIDTH];
        lw_tile_get_key(items, &window, width, from);
        lw_tile_put_key(&sinks, width, to, items);
        lw_tile_get_value(items, &window, width, from);
        lw_tile_put_value(&sinks, width, to, items);
    }
}

/* Shows a slot's mean key as a wave packet: rotated to its centre, with each frequency damped by the mean of
 * its rotation over a Gaussian of variance `blur`. */
static void place_key(const lw_cells *cells, const lw_tile *tile, size_t slot, float age, float blur)
{
    const lw_kernels *kernels = cells->kernels;
    const lw_rope *rope = cells->shape->rope;
    lw_angles angles;
    lw_rope_angles(&angles, kernels, rope, cells->next.start, age);
    if (blur > 0) {
        float damping[LW_MAX_PAIRS];
        kernels->decay(damping, rope->squared_frequencies, -0.5F * LW_LOG2_E * blur, rope->width / 2);
        for (size_t i = 0; i < rope->width / 2; i++) {
            angles.sines[i] *= damping[i];
            angles.cosines[i] *= damping[i];
        }
    }

    float key[LW_MAX_HEAD_WIDTH];
    lw_half placed[LW_MAX_HEAD_WIDTH];
    kernels->widen(key, cells->head.mean_keys + slot * rope->width, rope->width);
    lw_rope_turn(key, kernels, rope, key, &angles);
    kernels->narrow(placed, key, rope->width);
    lw_tile_put_key(tile, rope->width, slot, placed);
}

static void store_cell(const lw_cells *cells, size_t index, size_t slot)
{
    const lw_head *head = &cells->head;
    const lw_cell *cell = &cells->list[index];
    head->mass[slot] = cell->mass;
    head->age[slot] = cell->age;
    head->variance[slot] = cell->variance;
    head->heat[slot] = cell->heat;
    head->log_mass[slot] = cell->mass > 1 ? log2f(cell->mass) : 0;
    head->spread[slot] = 1 - 1 / cell->mass;

    size_t width = cells->shape->rope->width;
    const lw_half *point = cells->points + index * 2 * width;
    lw_tile tile = lw_tile_at(cells->shape, head, slot);
    memcpy(head->mean_keys + slot * width, point, width * sizeof(lw_half));
    lw_tile_put_value(&tile, width, slot, point + width);

    float horizon = (float)cells->shape->horizon;
    float age = cell->age < horizon ? cell->age : horizon;
    float widest = horizon * horizon / 12; /* the variance of positions spread evenly up to the horizon */
    float blur = cell->variance < widest ? cell->variance : widest;
    place_key(cells, &tile, slot, age, cell->mass > 1 ? blur + AGE_BLUR * age * AGE_BLUR * age : blur);
}

void lw_cells_store(const lw_cells *cells)
{
    size_t slot = 0;
    for (size_t index = 0; index < cells->count; index++) {
        if (cells->list[index].mass > 0) {
            store_cell(cells, index, slot++);
        }
    }
}
