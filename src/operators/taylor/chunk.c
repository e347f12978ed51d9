#include "operators/taylor/chunk.h"

#include "operators/operators.h"

/* One panel of members, with the places of its results. */
typedef struct panel {
    const float *x;
    const float *y;
    float *sums;
    float *slopes;
    size_t count;
} panel;

static panel panel_at(const lw_chunk *c, const lw_members *members, size_t first)
{
    bool reads = members == &c->readers;
    return (panel){.x = members->x + first * c->x_items,
                   .y = members->y + first * c->y_items,
                   .sums = reads && c->sums ? c->sums + first * c->y_items : NULL,
                   .slopes = reads && c->slopes ? c->slopes + first * c->x_items : NULL,
                   .count = lw_min(LW_PANEL, members->count - first)};
}

/* A matrix whose [i][k] is at[i * stride + k * step]. */
typedef struct matrix {
    const float *at;
    size_t rows;
    size_t depth;
    size_t stride;
    size_t step;
} matrix;

static matrix transposed(matrix a)
{
    return (matrix){a.at, a.depth, a.rows, a.step, a.stride};
}

/* out = a b, or out += a b, where `out` and `b` have a lane for each of the readers. */
static void multiply(const lw_chunk *c, float *out, matrix a, const float *b, const panel *readers, bool add)
{
    c->kernels->gemm(&(lw_gemm){.c = out,
                                .c_stride = LW_PANEL,
                                .a = a.at,
                                .a_stride = a.stride,
                                .a_step = a.step,
                                .b = b,
                                .b_type = LW_F32,
                                .b_step = LW_PANEL,
                                .rows = a.rows,
                                .columns = lw_round_up(readers->count, LW_HALF_PANEL),
                                .depth = a.depth,
                                .accumulate = add});
}

void lw_chunk_carve(lw_chunk *chunk, lw_carver *carver, size_t writers, size_t readers)
{
    writers = lw_round_up(writers, LW_PANEL);
    readers = lw_round_up(readers, LW_PANEL);
    chunk->x_items = 1 + lw_round_up(chunk->key_size, LW_HALF_PANEL);
    chunk->y_items = 1 + lw_round_up(chunk->value_size, LW_HALF_PANEL);
    chunk->row_stride = lw_round_up(chunk->value_size, LW_PANEL);
    chunk->writers.x = lw_carve(carver, writers * chunk->x_items, sizeof(float));
    chunk->writers.y = lw_carve(carver, writers * chunk->y_items, sizeof(float));
    chunk->writer_rows = lw_carve(carver, writers * chunk->row_stride, sizeof(float));
    chunk->readers.x = lw_carve(carver, readers * chunk->x_items, sizeof(float));
    chunk->readers.y = lw_carve(carver, readers * chunk->y_items, sizeof(float));
    chunk->visible = lw_carve(carver, readers, sizeof(int32_t));
    chunk->sums = lw_carve(carver, readers * chunk->y_items, sizeof(float));
    chunk->slopes = lw_carve(carver, readers * chunk->x_items, sizeof(float));
    for (size_t i = 0; i < LW_COUNT(chunk->tiles); i++) {
        chunk->tiles[i] = lw_carve(carver, lw_max(LW_FEATURE_BLOCK, LW_PANEL) * LW_PANEL, sizeof(float));
    }
}

static void meet_panel(const lw_chunk *c, const panel *readers, const int32_t *visible)
{
    float *weights = c->tiles[0];
    float *pulls = readers->slopes ? c->tiles[1] : NULL;
    size_t seen = (size_t)visible[readers->count - 1];
    for (size_t first = 0; first < seen; first += LW_PANEL) {
        panel writers = panel_at(c, &c->writers, first);
        size_t count = lw_min(LW_PANEL, seen - first);
        matrix x = {writers.x, 1 + c->key_size, count, LW_PANEL, 1};
        matrix y = {writers.y, 1 + c->value_size, count, LW_PANEL, 1};
        multiply(c, weights, transposed(x), readers->x, readers, false);
        if (pulls) {
            multiply(c, pulls, transposed(y), readers->y, readers, false);
        }
        c->kernels->series(weights, pulls, visible, first, count);
        if (readers->sums) {
            multiply(c, readers->sums, y, weights, readers, true);
        }
        if (pulls) {
            multiply(c, readers->slopes, x, pulls, readers, true);
        }
    }
}

void lw_chunk_meet(const lw_chunk *chunk)
{
    for (size_t first = 0; first < chunk->readers.count; first += LW_PANEL) {
        panel readers = panel_at(chunk, &chunk->readers, first);
        if (readers.sums) {
            memset(readers.sums, 0, chunk->y_items * LW_PANEL * sizeof(float));
        }
        if (readers.slopes) {
            memset(readers.slopes, 0, chunk->x_items * LW_PANEL * sizeof(float));
        }
        meet_panel(chunk, &readers, chunk->visible + first);
    }
}

static void read_block(const lw_chunk *c, const float *block, lw_features features)
{
    matrix state = {block, features.count, 1 + c->value_size, c->y_items, 1};
    for (size_t first = 0; first < c->readers.count; first += LW_PANEL) {
        panel readers = panel_at(c, &c->readers, first);
        features.x = readers.x;
        if (readers.sums) {
            c->kernels->expand(&features, NULL, 0, NULL);
            multiply(c, readers.sums, transposed(state), features.values, &readers, true);
        }
        if (readers.slopes) {
            multiply(c, features.values, state, readers.y, &readers, false);
            c->kernels->expand_back(readers.slopes, &features);
        }
    }
}

/* The first column is summed apart, which leaves whole vectors for the usual value sizes. */
static void write_block(const lw_chunk *c, float *block, lw_features features)
{
    for (size_t first = 0; first < c->writers.count; first += LW_PANEL) {
        panel writers = panel_at(c, &c->writers, first);
        features.x = writers.x;
        c->kernels->expand(&features, block, c->y_items, writers.y);
        c->kernels->gemm(&(lw_gemm){.c = block + 1,
                                    .c_stride = c->y_items,
                                    .a = features.values,
                                    .a_stride = LW_PANEL,
                                    .a_step = 1,
                                    .b = c->writer_rows + first * c->row_stride,
                                    .b_type = LW_F32,
                                    .b_panel = LW_PANEL,
                                    .b_step = c->row_stride,
                                    .rows = features.count,
                                    .columns = c->y_items - 1,
                                    .depth = writers.count,
                                    .accumulate = true});
    }
}

static void skip_features(lw_features *features, size_t count)
{
    features->j += count;
    while (features->j >= features->size && features->i < features->size) {
        features->i++;
        features->j -= features->size - features->i;
    }
}

void lw_chunk_use_state(const lw_chunk *chunk, const lw_state_use *use)
{
    size_t end = lw_min(use->end * LW_FEATURE_BLOCK, lw_taylor_features(chunk->key_size));
    lw_features features = {.values = chunk->tiles[0], .size = 1 + chunk->key_size};
    skip_features(&features, use->begin * LW_FEATURE_BLOCK);
    for (size_t first = use->begin * LW_FEATURE_BLOCK; first < end; first += LW_FEATURE_BLOCK) {
        float *block = use->state + first * chunk->y_items;
        features.count = lw_min(LW_FEATURE_BLOCK, end - first);
        if (use->read) {
            read_block(chunk, block, features);
        }
        if (use->write) {
            write_block(chunk, block, features);
        }
        skip_features(&features, features.count);
    }
}
