#include "attention/fold/cells.h"

#include "kernels/scalar.h"

void lw_cells_carve(lw_cells *cells, lw_carver *scratch, const lw_wave_shape *shape)
{
    cells->list = lw_carve(scratch, lw_most_cells(shape), sizeof(lw_cell));
    cells->codes = lw_carve(scratch, lw_most_cells(shape), 2 * shape->rope->width);
}

/* Returns the scale: the next f16 above the one nearest to what would take the largest item to 127. */
static lw_f16 to_bytes(int8_t *restrict codes, const float *restrict x, size_t width)
{
    lw_f16 scale = (lw_f16)(lw_float_to_f16(lw_largest_magnitude(x, width) / 127) + 1);
    float factor = 1 / lw_f16_to_float(scale);
    for (size_t i = 0; i < width; i++) {
        codes[i] = (int8_t)lw_round_to_int(x[i] * factor);
    }
    return scale;
}

static void from_bytes(float *restrict x, const int8_t *restrict codes, float scale, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        x[i] = scale * (float)codes[i];
    }
}

void lw_cells_get_point(float *point, const lw_cells *cells, size_t index)
{
    size_t width = cells->shape->rope->width;
    for (size_t side = 0; side < 2; side++) {
        from_bytes(point + side * width, cells->codes + (2 * index + side) * width,
                   lw_f16_to_float(cells->list[index].scales[side]), width);
    }
}

void lw_cells_put_point(const lw_cells *cells, size_t index, const float *point)
{
    size_t width = cells->shape->rope->width;
    for (size_t side = 0; side < 2; side++) {
        cells->list[index].scales[side] =
            to_bytes(cells->codes + (2 * index + side) * width, point + side * width, width);
    }
}

static void gather_cell(lw_cells *cells, size_t slot)
{
    const lw_run *run = &cells->head.cells;
    size_t width = cells->shape->rope->width;
    int8_t *restrict codes = cells->codes + cells->count * 2 * width;
    const int8_t *restrict column = lw_run_key_column(run, width, slot);
    for (size_t i = 0; i < width; i++) {
        codes[i] = column[i * LW_PANEL];
    }
    memcpy(codes + width, run->values + slot * width, width);
    cells->list[cells->count++] = (lw_cell){run->mass[slot],
                                            run->age[slot] + LW_BLOCK,
                                            lw_heat_now(&run->heat, slot),
                                            {run->key_scales[slot], run->value_scales[slot]}};
}

static void gather_token(lw_cells *cells, uint64_t position)
{
    size_t width = cells->shape->rope->width;
    size_t slot = lw_slot_of_position(cells->shape, position);
    lw_tile tile = lw_tile_at(cells->shape, &cells->head, slot);
    lw_f16 f16s[2 * LW_MAX_HEAD_WIDTH];
    float point[2 * LW_MAX_HEAD_WIDTH];
    lw_tile_get_key(f16s, &tile, width, slot);
    lw_tile_get_value(f16s + width, &tile, width, slot);
    cells->kernels->widen(point, f16s, 2 * width);
    cells->list[cells->count] = (lw_cell){.mass = 1,
                                          .age = (float)(cells->next.start - position),
                                          .heat = lw_heat_now(&cells->head.window_heat, slot)};
    lw_cells_put_point(cells, cells->count++, point);
}

void lw_cells_gather(lw_cells *cells, size_t first)
{
    cells->count = 0;
    for (size_t slot = first; slot < lw_live_cells(&cells->now, cells->head.ledger->gained); slot++) {
        gather_cell(cells, slot);
    }
    for (uint64_t at = lw_max(cells->now.edge, cells->shape->sinks); at < cells->next.edge; at++) {
        gather_token(cells, at);
    }
}

static void store_cell(const lw_run *run, size_t width, size_t slot, const lw_cell *cell,
                       const int8_t *restrict codes)
{
    int8_t *restrict column = lw_run_key_column(run, width, slot);
    for (size_t i = 0; i < width; i++) {
        column[i * LW_PANEL] = codes[i];
    }
    memcpy(run->values + slot * width, codes + width, width);
    run->key_scales[slot] = cell->scales[0];
    run->value_scales[slot] = cell->scales[1];
    run->mass[slot] = cell->mass;
    run->age[slot] = cell->age;
    run->heat.past[slot] = cell->heat;
    run->heat.fresh[slot] = 0;
}

void lw_cells_store(const lw_cells *cells, size_t first)
{
    size_t width = cells->shape->rope->width;
    size_t slot = first;
    for (size_t index = 0; index < cells->count; index++) {
        if (cells->list[index].mass > 0) {
            store_cell(&cells->head.cells, width, slot++, &cells->list[index],
                       cells->codes + index * 2 * width);
        }
    }
    lw_run_fill_panel(&cells->head.cells, width, slot);
}

void lw_run_fill_panel(const lw_run *run, size_t width, size_t count)
{
    static const int8_t zeros[2 * LW_MAX_HEAD_WIDTH];
    const lw_cell filler = {.mass = 1, .scales = {lw_float_to_f16(1), 0}};
    for (size_t slot = count; slot % LW_PANEL != 0; slot++) {
        store_cell(run, width, slot, &filler, zeros);
    }
}
