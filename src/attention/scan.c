#include "attention/scan.h"

#include "kernels/scalar.h"

#define TAYLOR_WEIGHT 0.5F /* the vessel is pooled over all cells, so it is only half trusted */
#define MAX_LIFT 3.0F      /* of the second-order term, in natural units */

lw_scan *lw_scan_carve(lw_carver *scratch, const lw_wave_shape *shape, bool shared)
{
    size_t row_floats = LW_SCAN_ROWS * shape->rope->width;
    size_t tiles = lw_ceil_div(shape->cells, LW_BLOCK) + lw_window_tiles(shape) +
                   lw_ceil_div(shape->sinks, LW_BLOCK) + lw_ceil_div(shape->recall_slots, LW_BLOCK);
    size_t weighed = shared || shape->cells > 0 ? tiles : 1; /* heat needs the weights again at the end */

    lw_scan measured;
    lw_scan *place = lw_carve(scratch, 1, sizeof(lw_scan));
    lw_scan *scan = place ? place : &measured;
    scan->shared = shared;
    scan->queries[LW_PART_WINDOW] = lw_carve(scratch, row_floats, sizeof(float));
    scan->queries[LW_PART_CELLS] = scan->queries[LW_PART_WINDOW];
    scan->queries[LW_PART_SINKS] = lw_carve(scratch, row_floats, sizeof(float));
    scan->queries[LW_PART_RECALL] = lw_carve(scratch, row_floats, sizeof(float));
    scan->far_queries = lw_carve(scratch, row_floats, sizeof(float));
    scan->vessel = lw_carve(scratch, 2 * row_floats, sizeof(float));
    scan->values = lw_carve(scratch, row_floats, sizeof(float));
    scan->tile_values = lw_carve(scratch, (shared ? tiles : 1) * row_floats, sizeof(float));
    scan->tile_sums = lw_carve(scratch, weighed * LW_SCAN_ROWS, sizeof(lw_tile_sums));
    scan->tile_weights = lw_carve(scratch, weighed * LW_SCAN_ROWS * LW_BLOCK, sizeof(float));
    return place;
}

static const lw_wave_shape *shape_of(const lw_scan *scan)
{
    return &scan->reading->wave->shape;
}

static const lw_kernels *kernels_of(const lw_scan *scan)
{
    return scan->reading->engine->kernels;
}

/* In the part that is being read into. */
static uint64_t position_of(const lw_scan *scan, size_t row)
{
    return scan->reading->parts[scan->reading->into].end + (scan->first_row + row) / shape_of(scan)->group;
}

static void consult_vessel(lw_scan *scan)
{
    size_t width = shape_of(scan)->rope->width;
    if (scan->first_row == 0) {
        lw_prefetch(scan->head.vessel, width * 2 * width * sizeof(float));
    }
    kernels_of(scan)->gemm(&(lw_gemm){.c = scan->vessel,
                                      .c_stride = 2 * width,
                                      .a = scan->far_queries,
                                      .a_stride = width,
                                      .a_step = 1,
                                      .b = scan->head.vessel,
                                      .b_type = LW_F32,
                                      .b_panel = LW_PANEL,
                                      .b_step = 2 * width,
                                      .rows = scan->rows,
                                      .columns = 2 * width,
                                      .depth = width});
    for (size_t row = 0; row < scan->rows; row++) {
        float scatter =
            kernels_of(scan)->dot(scan->vessel + row * 2 * width, scan->far_queries + row * width, width);
        scan->lifts[row] = TAYLOR_WEIGHT * LW_LOG2_E * 0.5F * scatter / *scan->head.freedom;
    }
}

void lw_scan_begin(lw_scan *scan, const lw_reading *reading, size_t head, size_t first_row, size_t rows)
{
    scan->reading = reading;
    scan->head_index = head;
    scan->head = lw_wave_head(reading->wave, head);
    scan->first_row = first_row;
    scan->rows = rows;

    const lw_wave_shape *shape = shape_of(scan);
    const lw_rope *rope = shape->rope;
    for (size_t row = 0; row < rows; row++) {
        const float *q = reading->tokens->q + lw_row_offset(reading, head, first_row + row);
        float *query = scan->queries[LW_PART_WINDOW] + row * rope->width;
        lw_rope_pad(query, rope, q, shape->query_scale * LW_LOG2_E);
        lw_rope_turn(query, kernels_of(scan), rope, query,
                     &reading->engine->angles[(first_row + row) / shape->group]);
        for (lw_part part = LW_PART_SINKS; part < LW_PARTS; part++) {
            if (reading->parts[part].moved) {
                lw_rope_turn(scan->queries[part] + row * rope->width, kernels_of(scan), rope, query,
                             &reading->parts[part].back);
            }
        }
        if (reading->merged) {
            float *far = scan->far_queries + row * rope->width;
            lw_rope_pad(far, rope, q, shape->query_scale);
            lw_rope_turn(far, kernels_of(scan), rope, far, &reading->wave->mean_far_turn);
        }
    }
    if (reading->merged) {
        consult_vessel(scan);
    }
}

/* A tile as a scan sees it. Slots [first, end) of it are live for its last row. */
typedef struct view {
    lw_part part;
    lw_tile tile;
    size_t first;
    size_t end;
    size_t columns; /* `end`, padded */
    bool causal;    /* it holds the block being read, so each row ends at its own position */
    float *weights;
    lw_tile_sums *sums;
    float *values;
} view;

static view view_tile(const lw_scan *scan, size_t index)
{
    const lw_wave_shape *shape = shape_of(scan);
    view v = {0};
    size_t within = index;
    const lw_stretch *stretch = scan->reading->parts;
    for (; within >= stretch->tiles; stretch++, v.part++) {
        within -= stretch->tiles;
    }
    uint64_t start = (stretch->first / LW_BLOCK + within) * LW_BLOCK;
    size_t slot =
        v.part == LW_PART_WINDOW ? lw_slot_of_position(shape, start) : lw_first_slot(shape, v.part) + start;
    v.tile = lw_tile_at(shape, &scan->head, slot);
    v.first = start < stretch->first ? stretch->first - start : 0;
    v.causal = v.part == scan->reading->into && within + 1 == stretch->tiles;
    v.end = v.causal ? position_of(scan, scan->rows - 1) - start + 1 : lw_min(LW_BLOCK, stretch->end - start);
    v.columns = lw_round_up(v.end, LW_PANEL);

    size_t kept = scan->shared || shape->cells > 0 ? index * scan->rows : 0;
    v.weights = scan->tile_weights + kept * LW_BLOCK;
    v.sums = scan->tile_sums + kept;
    v.values = scan->tile_values + (scan->shared ? kept * shape->rope->width : 0);
    return v;
}

static void weigh_rows(const lw_scan *scan, const view *v, bool has_cells)
{
    lw_cell_terms cells = {.max_lift = MAX_LIFT * LW_LOG2_E};
    if (has_cells) {
        cells.log_mass = scan->head.log_mass + v->tile.first_slot;
        cells.spread = scan->head.spread + v->tile.first_slot;
    }
    for (size_t row = 0; row < scan->rows; row++) {
        float *scores = v->weights + row * LW_BLOCK;
        for (size_t i = 0; i < v->first; i++) {
            scores[i] = -INFINITY;
        }
        for (size_t i = v->causal ? position_of(scan, row) % LW_BLOCK + 1 : v->end; i < v->columns; i++) {
            scores[i] = -INFINITY;
        }
        cells.lift = has_cells ? scan->lifts[row] : 0;
        v->sums[row] = kernels_of(scan)->weigh(scores, has_cells ? &cells : NULL, v->columns);
    }
}

static void join_tile(lw_scan *scan, const view *v, size_t index)
{
    size_t width = shape_of(scan)->rope->width;
    if (index == 0) {
        memcpy(scan->sums, v->sums, scan->rows * sizeof(lw_tile_sums));
        memcpy(scan->values, v->values, scan->rows * width * sizeof(float));
        return;
    }
    for (size_t row = 0; row < scan->rows; row++) {
        lw_tile_sums *all = &scan->sums[row];
        lw_tile_sums part = v->sums[row];
        float level = all->level > part.level ? all->level : part.level;
        float kept = lw_whole_power_of_two(all->level - level);
        float added = lw_whole_power_of_two(part.level - level);
        *all = (lw_tile_sums){level, kept * all->total + added * part.total,
                              kept * all->merged + added * part.merged};
        kernels_of(scan)->blend(scan->values + row * width, kept, v->values + row * width, added, width);
    }
}

void lw_scan_tile(lw_scan *scan, size_t tile)
{
    size_t width = shape_of(scan)->rope->width;
    view v = view_tile(scan, tile);
    kernels_of(scan)->gemm(
        &(lw_gemm){.c = v.weights,
                   .c_stride = LW_BLOCK,
                   .a = scan->queries[scan->reading->parts[v.part].moved ? v.part : LW_PART_WINDOW],
                   .a_stride = width,
                   .a_step = 1,
                   .b = v.tile.keys,
                   .b_type = LW_F16,
                   .b_panel = width * LW_PANEL,
                   .b_step = LW_PANEL,
                   .rows = scan->rows,
                   .columns = v.columns,
                   .depth = width});
    weigh_rows(scan, &v, scan->reading->merged && v.part == LW_PART_CELLS);
    kernels_of(scan)->gemm(&(lw_gemm){.c = v.values,
                                      .c_stride = width,
                                      .a = v.weights,
                                      .a_stride = LW_BLOCK,
                                      .a_step = 1,
                                      .b = v.tile.values,
                                      .b_type = LW_F16,
                                      .b_panel = v.tile.slots * LW_PANEL,
                                      .b_step = LW_PANEL,
                                      .rows = scan->rows,
                                      .columns = width,
                                      .depth = v.end});
    if (!scan->shared) {
        join_tile(scan, &v, tile);
    }
}

static void add_heat(const lw_scan *scan)
{
    const lw_wave_shape *shape = shape_of(scan);
    float factors[LW_SCAN_ROWS];
    uint32_t *heat[LW_SCAN_ROWS];
    for (size_t row = 0; row < scan->rows; row++) {
        factors[row] = lw_heat_unit(shape) / scan->sums[row].total;
        heat[row] = scan->head.block_heat[position_of(scan, row) % LW_BLOCK >= lw_planning_offset(shape)];
    }

    pthread_mutex_t *lock = &scan->reading->engine->heat_locks[scan->head_index % LW_HEAT_LOCKS];
    pthread_mutex_lock(lock);
    const lw_stretch *parts = scan->reading->parts;
    for (size_t tile = 0; tile < parts[LW_PART_CELLS].tiles + parts[LW_PART_WINDOW].tiles; tile++) {
        view v = view_tile(scan, tile);
        for (size_t row = 0; row < scan->rows; row++) {
            float factor = factors[row] * lw_whole_power_of_two(v.sums[row].level - scan->sums[row].level);
            kernels_of(scan)->add_heat(heat[row] + v.tile.first_slot, v.weights + row * LW_BLOCK, factor,
                                       v.columns);
        }
    }
    pthread_mutex_unlock(lock);
}

void lw_scan_end(lw_scan *scan)
{
    const lw_reading *reading = scan->reading;
    for (size_t tile = 0; scan->shared && tile < reading->tiles; tile++) {
        view v = view_tile(scan, tile);
        join_tile(scan, &v, tile);
    }

    const lw_rope *rope = shape_of(scan)->rope;
    for (size_t row = 0; row < scan->rows; row++) {
        float *values = scan->values + row * rope->width;
        if (reading->merged) {
            float share = TAYLOR_WEIGHT * scan->sums[row].merged / *scan->head.freedom;
            kernels_of(scan)->blend(values, 1, scan->vessel + (2 * row + 1) * rope->width, share,
                                    rope->width);
        }
        float *out = reading->tokens->out + lw_row_offset(reading, scan->head_index, scan->first_row + row);
        float normaliser = 1 / scan->sums[row].total;
        for (size_t i = 0; i < rope->head_size; i++) {
            out[i] = values[i] * normaliser;
        }
    }
    if (reading->heats) {
        add_heat(scan);
    }
}
