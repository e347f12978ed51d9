#include "attention/fold/cells.h"

#include "kernels/scalar.h"

enum {
    SQUARE = 16
};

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

/* out[j][i] = in[i][j], for SQUARE of each. It is four perfect shuffles, which compilers do in vectors. */
static void transpose_square(int8_t *out, size_t out_stride, const int8_t *const in[SQUARE], size_t offset)
{
    int8_t bytes[2][SQUARE * SQUARE];
    for (size_t i = 0; i < SQUARE; i++) {
        memcpy(&bytes[0][i * SQUARE], in[i] + offset, SQUARE);
    }
    for (size_t round = 0; round < 4; round++) {
        const int8_t *restrict from = bytes[round % 2];
        int8_t *restrict to = bytes[(round + 1) % 2];
        for (size_t i = 0; i < SQUARE * SQUARE / 2; i++) {
            to[2 * i] = from[i];
            to[2 * i + 1] = from[i + SQUARE * SQUARE / 2];
        }
    }
    for (size_t j = 0; j < SQUARE; j++) {
        memcpy(out + j * out_stride, &bytes[0][j * SQUARE], SQUARE);
    }
}

void lw_transpose_codes(int8_t *out, const int8_t *codes, size_t items)
{
    for (size_t first = 0; first < LW_PANEL; first += SQUARE) {
        const int8_t *rows[SQUARE];
        for (size_t i = 0; i < SQUARE; i++) {
            rows[i] = codes + (first + i) * items;
        }
        for (size_t i = 0; i < items; i += SQUARE) {
            transpose_square(out + i * LW_PANEL + first, LW_PANEL, rows, i);
        }
    }
}

/* Of one cell, or of SQUARE from a multiple of that on. */
static void gather_keys(const lw_cells *cells, size_t slot, size_t count)
{
    size_t width = cells->shape->rope->width;
    int8_t *restrict codes = cells->codes + cells->count * 2 * width;
    const int8_t *column = lw_run_key_column(&cells->head.cells, width, slot);
    const int8_t *items[SQUARE];
    for (size_t i = 0; i < SQUARE; i++) {
        items[i] = column + i * LW_PANEL;
    }
    for (size_t i = 0; i < width; i += count) {
        if (count == SQUARE) {
            transpose_square(codes + i, 2 * width, items, i * LW_PANEL);
        } else {
            codes[i] = column[i * LW_PANEL];
        }
    }
}

/* But for its key. */
static void gather_cell(lw_cells *cells, size_t slot)
{
    const lw_run *run = &cells->head.cells;
    size_t width = cells->shape->rope->width;
    memcpy(cells->codes + (2 * cells->count + 1) * width, run->values + slot * width, width);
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
    for (size_t slot = first, end = lw_live_cells(&cells->now, cells->head.ledger->gained); slot < end;) {
        size_t count = slot % SQUARE == 0 && slot + SQUARE <= end ? SQUARE : 1;
        gather_keys(cells, slot, count);
        for (; count > 0; count--) {
            gather_cell(cells, slot++);
        }
    }
    for (uint64_t at = lw_max(cells->now.edge, cells->shape->sinks); at < cells->next.edge; at++) {
        gather_token(cells, at);
    }
}

static void store_key(const lw_run *run, size_t width, size_t slot, const int8_t *restrict codes)
{
    int8_t *restrict column = lw_run_key_column(run, width, slot);
    for (size_t i = 0; i < width; i++) {
        column[i * LW_PANEL] = codes[i];
    }
}

/* But for its key. */
static void store_cell(const lw_run *run, size_t width, size_t slot, const lw_cell *cell, const int8_t *codes)
{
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
    const lw_run *run = &cells->head.cells;
    size_t width = cells->shape->rope->width;
    size_t slot = first;
    const int8_t *keys[SQUARE]; /* that wait to be stored, up to the slot */
    size_t count = 0;
    for (size_t index = 0; index < cells->count; index++) {
        if (cells->list[index].mass <= 0) {
            continue;
        }
        keys[count++] = cells->codes + index * 2 * width;
        store_cell(run, width, slot++, &cells->list[index], keys[count - 1]);
        if (count == SQUARE) {
            for (size_t i = 0; i < width; i += SQUARE) {
                transpose_square(lw_run_key_column(run, width, slot - count) + i * LW_PANEL, LW_PANEL, keys,
                                 i);
            }
            count = 0;
        } else if ((slot - count) % SQUARE != 0) {
            store_key(run, width, slot - 1, keys[--count]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        store_key(run, width, slot - count + i, keys[i]);
    }
    lw_run_fill_panel(run, width, slot);
}

void lw_run_fill_panel(const lw_run *run, size_t width, size_t count)
{
    static const int8_t zeros[2 * LW_MAX_HEAD_WIDTH];
    const lw_cell filler = {.mass = 1, .scales = {lw_float_to_f16(1), 0}};
    for (size_t slot = count; slot % LW_PANEL != 0; slot++) {
        store_key(run, width, slot, zeros);
        store_cell(run, width, slot, &filler, zeros);
    }
}
