#include "attention/read/scan.h"

#include "kernels/scalar.h"

_Static_assert((int)LW_BLOCK == (int)LW_MOST_CELL_SCORES && (int)LW_MAX_HEAD_WIDTH <= (int)LW_MOST_SHORTS,
               "a tile fits the kernels");

lw_scan *lw_scan_carve(lw_carver *scratch, const lw_wave_shape *shape, bool shared)
{
    size_t row_floats = LW_SCAN_ROWS * shape->rope->width;
    size_t tiles = lw_most_tiles(shape);
    size_t weighed = shared || shape->cells > 0 ? tiles : 1; /* heat needs the weights again at the end */

    lw_scan measured;
    lw_scan *place = lw_carve(scratch, 1, sizeof(lw_scan));
    lw_scan *scan = place ? place : &measured;
    scan->shared = shared;
    for (lw_region region = 0; region < LW_REGION_CELLS; region++) {
        scan->queries[region] = lw_carve(scratch, row_floats, sizeof(float));
    }
    scan->short_queries = lw_carve(scratch, LW_SCAN_ROWS, sizeof(lw_short_row));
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

static uint64_t position_of(const lw_scan *scan, size_t row)
{
    return scan->reading->visible.position + (scan->first_row + row) / shape_of(scan)->group;
}

/* The second-order term of the exponential around a cell's mean key, for a query in base-2 units. */
static float variance_term_of(const lw_scan *scan, const float *query)
{
    size_t width = shape_of(scan)->rope->width;
    float squares[LW_MAX_HEAD_WIDTH];
    for (size_t i = 0; i < width; i++) {
        squares[i] = query[i] * query[i];
    }
    float variance = kernels_of(scan)->dot(squares, scan->head.key_variance, width) / scan->head.ledger->dof;
    return LW_TAYLOR_WEIGHT * 0.5F * variance / LW_LOG2_E;
}

void lw_take_query(float *out, const lw_reading *reading, size_t head, size_t row, float unit)
{
    const lw_wave_shape *shape = &reading->wave->shape;
    const lw_rope *rope = shape->rope;
    float scale = shape->query_scale * unit;
    if (shape->gains.period > 0) {
        uint64_t seen = reading->visible.position + row / shape->group;
        uint64_t periods = (shape->horizon ? lw_min(seen, shape->horizon - 1) : seen) / shape->gains.period;
        scale *= 1 + shape->gains.growth * logf(1 + (float)periods);
    }
    lw_rope_pad(out, rope, reading->tokens->q + lw_row_offset(reading, head, row), scale);
    for (size_t i = 0; shape->gains.still > 0 && i < rope->width / 2; i++) {
        float gain = rope->increments[i] == 0 ? shape->gains.still : 1;
        out[i] *= gain;
        out[i + rope->width / 2] *= gain;
    }
}

void lw_scan_begin(lw_scan *scan, const lw_reading *reading, size_t head, size_t first_row, size_t rows)
{
    scan->reading = reading;
    scan->head_index = head;
    scan->head = lw_wave_head(reading->wave, head);
    scan->first_row = first_row;
    scan->rows = rows;
    scan->tiles = lw_reading_tiles(reading, head);

    const lw_wave_shape *shape = shape_of(scan);
    const lw_rope *rope = shape->rope;
    for (size_t row = 0; row < rows; row++) {
        float *query = scan->queries[LW_REGION_WINDOW] + row * rope->width;
        lw_take_query(query, reading, head, first_row + row, LW_LOG2_E);
        lw_rope_rotate(query, kernels_of(scan), rope, query,
                       &reading->engine->angles[(first_row + row) / shape->group]);
        if (reading->visible.regions[LW_REGION_SINKS].shift != 0) {
            lw_rope_rotate(scan->queries[LW_REGION_SINKS] + row * rope->width, kernels_of(scan), rope, query,
                           &reading->back);
        }
        if (reading->visible.epoch.cells > 0) {
            kernels_of(scan)->shorten(&scan->short_queries[row], query, rope->width);
        }
        scan->variance_terms[row] = reading->visible.epoch.merged ? variance_term_of(scan, query) : 0;
    }
}

/* A tile as a scan sees it. Slots [first, end) of it are live for some row. */
typedef struct tile_view {
    lw_region region;
    size_t first_slot; /* among the block's slots, or among the cells */
    uint64_t shown;    /* the position at which that slot is shown */
    size_t first;
    size_t end;
    size_t columns; /* `end`, padded */
    bool causal;    /* it holds the tokens being read, so each row ends at its own position */
    float *weights;
    lw_tile_sums *sums;
    float *values;
} tile_view;

static void view_block_tile(tile_view *v, const lw_scan *scan, size_t index)
{
    const lw_stretch *stretch = scan->reading->visible.regions;
    for (; index >= stretch->tiles; stretch++, v->region++) {
        index -= stretch->tiles;
    }
    uint64_t start = (stretch->first / LW_BLOCK + index) * LW_BLOCK;
    v->first_slot = v->region == LW_REGION_WINDOW ? lw_slot_of_position(shape_of(scan), start)
                                                  : lw_first_slot(shape_of(scan), v->region) + start;
    v->shown = stretch->shift + start;
    v->first = start < stretch->first ? stretch->first - start : 0;
    v->causal = v->region == LW_REGION_WINDOW && index + 1 == stretch->tiles;
    v->end =
        v->causal ? position_of(scan, scan->rows - 1) - start + 1 : lw_min(LW_BLOCK, stretch->end - start);
}

static tile_view view_tile(const lw_scan *scan, size_t index)
{
    tile_view v = {0};
    if (index < scan->reading->visible.block_tiles) {
        view_block_tile(&v, scan, index);
    } else {
        v.region = LW_REGION_CELLS;
        v.first_slot = (index - scan->reading->visible.block_tiles) * LW_BLOCK;
        v.end = lw_min(LW_BLOCK, lw_reading_cells(scan->reading, scan->head_index) - v.first_slot);
    }
    v.columns = lw_round_up(v.end, LW_PANEL);

    const lw_wave_shape *shape = shape_of(scan);
    bool gives_heat = shape->cells > 0 && scan->first_row < scan->reading->visible.sampled_rows;
    size_t kept = scan->shared || gives_heat ? index * scan->rows : 0;
    v.weights = scan->tile_weights + kept * LW_BLOCK;
    v.sums = scan->tile_sums + kept;
    v.values = scan->tile_values + (scan->shared ? kept * shape->rope->width : 0);
    return v;
}

static size_t first_visible(const lw_scan *scan, const tile_view *v, size_t row)
{
    const lw_wave_shape *shape = shape_of(scan);
    if (!shape->slides) {
        return v->first;
    }
    uint64_t after = position_of(scan, row) + 1;
    return lw_max(v->first, after - lw_min(after, v->shown + shape->window));
}

static void mask_scores(const lw_scan *scan, const tile_view *v)
{
    for (size_t row = 0; row < scan->rows; row++) {
        float *scores = v->weights + row * LW_BLOCK;
        for (size_t i = lw_min(first_visible(scan, v, row), v->end); i > 0; i--) {
            scores[i - 1] = -INFINITY;
        }
        for (size_t i = v->causal ? position_of(scan, row) % LW_BLOCK + 1 : v->end; i < v->columns; i++) {
            scores[i] = -INFINITY;
        }
    }
}

static void weigh_tokens(const lw_scan *scan, const tile_view *v)
{
    mask_scores(scan, v);
    for (size_t row = 0; row < scan->rows; row++) {
        v->sums[row] = kernels_of(scan)->weigh(v->weights + row * LW_BLOCK,
                                               shape_of(scan)->score_cap * LW_LOG2_E, v->columns);
    }
}

static void weigh_cells(lw_short_row *scaled, const lw_scan *scan, const tile_view *v)
{
    const lw_run *run = &scan->head.cells;
    if (v->end < v->columns) {
        mask_scores(scan, v);
    }
    kernels_of(scan)->weigh_cells(&(lw_cell_scores){.scores = v->weights,
                                                    .rows = scan->rows,
                                                    .length = v->columns,
                                                    .key_scales = run->key_scales + v->first_slot,
                                                    .value_scales = run->value_scales + v->first_slot,
                                                    .mass = run->mass + v->first_slot,
                                                    .variance_terms = scan->variance_terms,
                                                    .max_variance_term = LW_MAX_VARIANCE_TERM * LW_LOG2_E,
                                                    .limit = shape_of(scan)->score_cap * LW_LOG2_E,
                                                    .sums = v->sums,
                                                    .scaled = scaled});
}

static void join_tile(lw_scan *scan, const tile_view *v, size_t index)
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
        *all = (lw_tile_sums){level, kept * all->total + added * part.total};
        if (!scan->reading->takes_back) {
            kernels_of(scan)->blend(scan->values + row * width, kept, v->values + row * width, added, width);
        }
    }
}

void lw_scan_tile(lw_scan *scan, size_t tile)
{
    size_t width = shape_of(scan)->rope->width;
    tile_view v = view_tile(scan, tile);
    lw_gemm keys = {.c = v.weights,
                    .c_stride = LW_BLOCK,
                    .a = scan->queries[LW_REGION_WINDOW],
                    .a_stride = width,
                    .a_step = 1,
                    .b_panel = width * LW_PANEL,
                    .b_step = LW_PANEL,
                    .rows = scan->rows,
                    .columns = v.columns,
                    .depth = width};
    lw_gemm values = {.c = v.values,
                      .c_stride = width,
                      .a = v.weights,
                      .a_stride = LW_BLOCK,
                      .a_step = 1,
                      .rows = scan->rows,
                      .columns = width,
                      .depth = v.end};
    lw_short_row scaled[LW_SCAN_ROWS];
    if (v.region == LW_REGION_CELLS) {
        keys.b_type = values.b_type = LW_BYTES;
        keys.b = scan->head.cells.keys + v.first_slot * width;
        keys.shorts = scan->short_queries;
        values.shorts = scaled;
        values.depth = v.columns;
        values.b = scan->head.cells.values + v.first_slot * width;
        values.b_panel = LW_PANEL;
        values.b_step = width;
    } else {
        lw_tile stored = lw_tile_at(shape_of(scan), &scan->head, v.first_slot);
        keys.b_type = values.b_type = LW_F16;
        keys.a =
            scan->queries[scan->reading->visible.regions[v.region].shift != 0 ? v.region : LW_REGION_WINDOW];
        keys.b = stored.keys;
        values.b = stored.values;
        values.b_panel = stored.slots * LW_PANEL;
        values.b_step = LW_PANEL;
    }
    kernels_of(scan)->gemm(&keys);
    if (v.region == LW_REGION_CELLS) {
        weigh_cells(scaled, scan, &v);
    } else {
        weigh_tokens(scan, &v);
    }
    if (!scan->reading->takes_back) {
        kernels_of(scan)->gemm(&values);
    }
    if (!scan->shared) {
        join_tile(scan, &v, tile);
    }
}

/* What a token gets within its own block says little about what it will get from afar, so that is left out.
 */
static void add_heat(const lw_scan *scan, size_t rows)
{
    float roots[LW_SCAN_ROWS];
    for (size_t row = 0; row < rows; row++) {
        roots[row] = sqrtf(lw_heat_unit(shape_of(scan))) / scan->sums[row].total;
    }
    pthread_mutex_t *lock = &scan->reading->engine->heat_locks[scan->head_index % LW_HEAT_LOCKS];
    pthread_mutex_lock(lock);
    for (size_t tile = 0; tile < scan->tiles; tile++) {
        tile_view v = view_tile(scan, tile);
        if (v.causal || v.region == LW_REGION_SINKS) {
            continue;
        }
        const lw_heat *heat = v.region == LW_REGION_CELLS ? &scan->head.cells.heat : &scan->head.window_heat;
        uint32_t *fresh = heat->fresh + v.first_slot;
        uint32_t given[LW_BLOCK];
        memset(given, 0, scan->reading->takes_back ? sizeof given : 0);
        float factors[LW_SCAN_ROWS];
        for (size_t row = 0; row < rows; row++) {
            factors[row] = lw_whole_power_of_two(v.sums[row].level - scan->sums[row].level) * roots[row];
        }
        kernels_of(scan)->add_heat(scan->reading->takes_back ? given : fresh, v.weights, LW_BLOCK, factors,
                                   rows, v.columns);
        for (size_t i = 0; scan->reading->takes_back && i < v.columns; i++) {
            fresh[i] -= given[i];
        }
    }
    pthread_mutex_unlock(lock);
}

void lw_scan_end(lw_scan *scan)
{
    const lw_reading *reading = scan->reading;
    for (size_t tile = 0; scan->shared && tile < scan->tiles; tile++) {
        tile_view v = view_tile(scan, tile);
        join_tile(scan, &v, tile);
    }

    const lw_rope *rope = shape_of(scan)->rope;
    for (size_t row = 0; row < scan->rows && !reading->takes_back; row++) {
        const float *values = scan->values + row * rope->width;
        float *out = reading->tokens->out + lw_row_offset(reading, scan->head_index, scan->first_row + row);
        float normaliser = 1 / scan->sums[row].total;
        for (size_t i = 0; i < rope->head_size; i++) {
            out[i] = values[i] * normaliser;
        }
    }
    if (scan->first_row < reading->visible.sampled_rows) {
        add_heat(scan, lw_min(scan->rows, reading->visible.sampled_rows - scan->first_row));
    }
}
