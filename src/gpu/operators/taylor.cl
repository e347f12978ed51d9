/* A pass of Taylor attention, on all its chunks at once:
 *
 *   write    sums each chunk's writers into a state of its own
 *   scan     replaces each state with the sum of those before it
 *   recall   gives the readers what that state holds
 *   meet     gives them what the writers of their own chunk hold, pair by pair */
#include "gpu/operators/taylor.h"

#define ROOT_OF_HALF 0.707106781F
#define MET (LW_TILE_DEPTH / LW_TILE_WARPS) /* a warp's share of the terms of one step */
#define SCANNED 8                           /* states that a thread loads at once */

/* x[i] * x[j], with i <= j. */
typedef struct feature {
    uint32_t i;
    uint32_t j;
} feature;

FUNCTION uint32_t number_of_feature(uint32_t i, uint32_t j, uint32_t items)
{
    return i * (2 * items - i - 1) / 2 + j;
}

/* Counted from the end, the rows have 1, 2, 3... features. A number past the end gives the last. */
FUNCTION feature feature_at(uint32_t number, const lw_taylor_arguments *a)
{
    uint32_t back = a->features - 1 - min(number, a->features - 1);
    uint32_t rows = (uint32_t)((sqrt(8 * (float)back + 4) - 1) / 2);
    feature f = {a->x_items - 1 - rows, a->x_items - 1 - (back - rows * (rows + 1) / 2)};
    return f;
}

FUNCTION float weight_of_feature(feature f)
{
    return f.i == f.j && f.i > 0 ? ROOT_OF_HALF : 1;
}

FUNCTION four_floats products(const GLOBAL float *x, const GLOBAL float *y, float weight)
{
    four_floats out = load_floats(x);
    four_floats other = load_floats(y);
    UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        out.at[i] *= weight * other.at[i];
    }
    return out;
}

FUNCTION uint64_t state_stride(const lw_taylor_arguments *a)
{
    return ceil_div(a->features, LW_TILE_ROWS) * LW_TILE_ROWS;
}

FUNCTION GLOBAL float *state_of(const lw_taylor_arguments *a, uint64_t unit, uint32_t chunk)
{
    return a->states + (unit * a->chunks + chunk) * a->y_items * state_stride(a);
}

/* Counted in the order of the pass. */
FUNCTION uint32_t chunk_at(const lw_taylor_arguments *a, uint32_t step)
{
    return a->backwards ? a->chunks - 1 - step : step;
}

FUNCTION uint32_t end_of_chunk(const lw_taylor_arguments *a, uint32_t chunk)
{
    return min((chunk + 1) * a->chunk, a->tokens);
}

/* The rows are features, and the terms writers. */
FUNCTION void taylor_write(const lw_taylor_arguments *a, LOCAL float *left, LOCAL float *right,
                           uint32_t width)
{
    tile_place at = place_of_tile(a->features, a->y_items, width);
    uint64_t unit = at.rest / a->chunks;
    uint32_t chunk = at.rest % a->chunks;
    uint64_t stride = a->writers;
    const GLOBAL float *x = a->writer_x + unit * a->x_items * stride;
    const GLOBAL float *y = a->writer_y + unit * a->y_items * stride;
    bool is_needed = a->has_last_state || chunk != chunk_at(a, a->chunks - 1);
    uint32_t end = is_needed ? end_of_chunk(a, chunk) * a->writer_heads : 0;

    /* Two threads share a feature, so that they read whole sectors, and write to different banks. */
    feature mine[2];
    UNROLL
    for (uint32_t n = 0; n < 2; n++) {
        mine[n] = feature_at(at.row + n * LW_TILE_ROWS / 2 + THREAD / 2, a);
    }
    tile sums;
    clear_tile(&sums, width);
    for (uint32_t first = chunk * a->chunk * a->writer_heads; first < end; first += LW_TILE_DEPTH) {
        UNROLL
        for (uint32_t n = 0; n < MET; n++) {
            feature f = mine[n % 2];
            uint32_t k = n / 2 * 8 + THREAD % 2 * 4;
            four_floats made =
                products(x + f.i * stride + first + k, x + f.j * stride + first + k, weight_of_feature(f));
            UNROLL
            for (uint32_t i = 0; i < 4; i++) {
                left[(k + i) * LEFT_STRIDE + n % 2 * LW_TILE_ROWS / 2 + THREAD / 2] = made.at[i];
            }
        }
        fill_right(right, y + first, stride, at.column, a->y_items, LW_TILE_DEPTH, width);
        multiply(&sums, left, right, depth_from(first, end), width);
    }
    store_tile(state_of(a, unit, chunk) + at.row, state_stride(a), at.column, a->y_items, &sums, width);
}

TILE_KERNELS(taylor_write, lw_taylor_arguments, FEWER_ON_BLACKWELL(3))

/* A thread has one number of a state. Neighbours have 8 features, and then the next item, since the caller's
 * states lie the other way round. */
KERNEL(taylor_scan, LW_GPU_THREADS)
{
    BEGIN(lw_taylor_arguments);
    uint32_t groups =
        ceil_div(ceil_div(a.features, LW_SCAN_FEATURES) * LW_SCAN_FEATURES * a.y_items, THREADS);
    uint32_t index = GROUP % groups * THREADS + THREAD;
    uint32_t item = index / LW_SCAN_FEATURES % a.y_items;
    uint32_t number = index / LW_SCAN_FEATURES / a.y_items * LW_SCAN_FEATURES + index % LW_SCAN_FEATURES;
    if (number >= a.features) {
        return;
    }
    uint64_t sequence = (a.first_unit + GROUP / groups) / a.kv_heads;
    uint64_t head = (a.first_unit + GROUP / groups) % a.kv_heads;
    float sum = 0;
    if (a.has_first_state) {
        lw_layout layout = a.first_state_layout;
        sum = a.first_state[offset_at(layout, sequence, head, number) + item * layout.strides[3]];
    }
    GLOBAL float *mine = state_of(&a, GROUP / groups, 0) + item * state_stride(&a) + number;
    uint64_t stride = a.y_items * state_stride(&a);
    for (uint32_t step = 0; step < a.chunks; step += SCANNED) {
        float own[SCANNED];
        UNROLL
        for (uint32_t n = 0; n < SCANNED; n++) {
            own[n] = step + n < a.chunks ? mine[chunk_at(&a, step + n) * stride] : 0;
        }
        UNROLL
        for (uint32_t n = 0; n < SCANNED; n++) {
            if (step + n < a.chunks) {
                mine[chunk_at(&a, step + n) * stride] = sum;
                sum += own[n];
            }
        }
    }
    if (a.has_last_state) {
        lw_layout layout = a.last_state_layout;
        a.last_state[offset_at(layout, sequence, head, number) + item * layout.strides[3]] = sum;
    }
}

FUNCTION uint32_t result_items(const lw_taylor_arguments *a)
{
    return a->slopes ? a->x_items : a->y_items;
}

FUNCTION void store_results(const lw_taylor_arguments *a, uint64_t unit, uint32_t plane, tile_place at,
                            const tile *sums, uint32_t width)
{
    GLOBAL float *results = a->results + (unit * a->planes + plane) * result_items(a) * a->readers;
    store_tile(results + at.row, a->readers, at.column, result_items(a), sums, width);
}

/* The terms of a sum are the features. */
FUNCTION void fill_features(const lw_taylor_arguments *a, LOCAL float *left, const GLOBAL float *x,
                            uint32_t first)
{
    uint64_t stride = a->readers;
    uint32_t last = a->x_items - 1;
    feature f = feature_at(first + WARP * MET, a);
    UNROLL
    for (uint32_t n = 0; n < MET; n++) {
        put_left(left, WARP * MET + n, products(x + f.i * stride, x + f.j * stride, weight_of_feature(f)));
        f.i = f.j < last ? f.i : min(f.i + 1, last);
        f.j = f.j < last ? f.j + 1 : f.i;
    }
}

/* Those of slope j are y[e] * x[i], times the state's item e of the feature of i and j. */
FUNCTION void fill_slopes(const lw_taylor_arguments *a, LOCAL float *left, LOCAL float *right,
                          const GLOBAL float *x, const GLOBAL float *y, const GLOBAL float *state,
                          uint32_t first, uint32_t column, uint32_t width)
{
    uint64_t stride = a->readers;
    uint32_t items = a->x_items;
    uint32_t e = (first + WARP * MET) / items;
    uint32_t i = (first + WARP * MET) % items;
    UNROLL
    for (uint32_t n = 0; n < MET; n++) {
        put_left(left, WARP * MET + n, products(x + i * stride, y + min(e, a->y_items - 1) * stride, 1));
        i = i + 1 < items ? i + 1 : 0;
        e += i == 0;
    }
    state += min((first + LANE) / items, a->y_items - 1) * state_stride(a);
    i = (first + LANE) % items;
    term t;
    UNROLL
    for (uint32_t c = 0; c < width; c++) {
        uint32_t j = min(column + c, items - 1);
        t.at[c] = state[number_of_feature(min(i, j), max(i, j), items)] * (i == j ? 2 * ROOT_OF_HALF : 1);
    }
    put_right(right, &t, width);
}

/* The rows are readers. Each plane but the first gets a share of the terms. */
FUNCTION void recall(const lw_taylor_arguments *a, LOCAL float *left, LOCAL float *right, uint32_t width,
                     bool slopes)
{
    tile_place at = place_of_tile(a->readers, result_items(a), width);
    uint32_t shares = a->planes - 1;
    uint32_t share = at.rest % shares;
    uint64_t unit = at.rest / shares;
    uint32_t chunk = at.row / a->reader_heads / a->chunk;
    const GLOBAL float *x = a->reader_x + unit * a->x_items * a->readers + at.row + 4 * LANE;
    const GLOBAL float *y = a->reader_y + unit * a->y_items * a->readers + at.row + 4 * LANE;
    const GLOBAL float *state = state_of(a, unit, chunk);
    bool is_empty = !a->has_first_state && chunk == chunk_at(a, 0);
    uint32_t terms = slopes ? a->x_items * a->y_items : a->features;
    uint32_t end = is_empty ? 0 : start_of_share(share + 1, shares, terms);

    tile sums;
    clear_tile(&sums, width);
    for (uint32_t first = start_of_share(share, shares, terms); first < end; first += LW_TILE_DEPTH) {
        if (slopes) {
            fill_slopes(a, left, right, x, y, state, first, at.column, width);
        } else {
            fill_features(a, left, x, first);
            fill_right(right, state + first, state_stride(a), at.column, a->y_items, LW_TILE_DEPTH, width);
        }
        multiply(&sums, left, right, depth_from(first, end), width);
    }
    store_results(a, unit, 1 + share, at, &sums, width);
}

#define taylor_recall_sums(a, left, right, width) recall(a, left, right, width, false)
#define taylor_recall_slopes(a, left, right, width) recall(a, left, right, width, true)
TILE_KERNELS(taylor_recall_sums, lw_taylor_arguments, FEWER_ON_BLACKWELL(3))
TILE_KERNELS(taylor_recall_slopes, lw_taylor_arguments, 2)

/* The dot products of a tile of readers with 32 writers. */
FUNCTION void dot_members(tile *dots, const lw_taylor_arguments *a, LOCAL float *left, LOCAL float *right,
                          const GLOBAL float *readers, const GLOBAL float *writers, uint32_t items)
{
    clear_tile(dots, MET);
    for (uint32_t first = 0; first < items; first += LW_TILE_DEPTH) {
        uint32_t depth = depth_from(first, items);
        UNROLL
        for (uint32_t n = 0; n < MET; n++) {
            uint32_t k = n * LW_TILE_WARPS + WARP;
            if (k < depth) {
                put_left(left, k, load_floats(readers + (uint64_t)(first + k) * a->readers + 4 * LANE));
            }
        }
        UNROLL
        for (uint32_t c = 0; c < MET; c += 4) {
            if (LANE < depth) {
                four_floats some =
                    load_floats(writers + (uint64_t)(first + LANE) * a->writers + WARP * MET + c);
                put_4(right + LANE * RIGHT_STRIDE(MET) + WARP * MET + c, some.at);
            }
        }
        multiply(dots, left, right, depth, MET);
    }
}

/* The rows are readers, and the terms writers. With d the dot product of two points, w = (1 + d^2) / 2. */
FUNCTION void taylor_meet(const lw_taylor_arguments *a, LOCAL float *left, LOCAL float *right, uint32_t width)
{
    tile_place at = place_of_tile(a->readers, result_items(a), width);
    at.row = a->backwards ? at.row : a->readers - LW_TILE_ROWS - at.row; /* the longest start first */
    uint64_t unit = at.rest;
    const GLOBAL float *reader_x = a->reader_x + unit * a->x_items * a->readers + at.row;
    const GLOBAL float *reader_y = a->reader_y + unit * a->y_items * a->readers + at.row;
    const GLOBAL float *writer_x = a->writer_x + unit * a->x_items * a->writers;
    const GLOBAL float *writer_y = a->writer_y + unit * a->y_items * a->writers;

    uint32_t earliest = at.row / a->reader_heads;
    uint32_t latest = min((at.row + LW_TILE_ROWS - 1) / a->reader_heads, a->tokens - 1);
    uint32_t chunk = earliest / a->chunk;
    uint32_t begin = (a->backwards ? earliest : chunk * a->chunk) * a->writer_heads;
    uint32_t end = (a->backwards ? end_of_chunk(a, chunk) : latest + 1) * a->writer_heads;

    /* A reader sees the writers before its bound, or going backwards those from it on. */
    uint32_t bounds[4];
    UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        bounds[i] = ((at.row + 4 * LANE + i) / a->reader_heads + !a->backwards) * a->writer_heads;
    }
    tile sums;
    clear_tile(&sums, width);
    for (uint32_t first = begin; first < end; first += LW_TILE_DEPTH) {
        tile points;
        tile loads;
        dot_members(&points, a, left, right, reader_x, writer_x + first, a->x_items);
        dot_members(&loads, a, left, right, reader_y, writer_y + first, a->slopes ? a->y_items : 0);
        UNROLL
        for (uint32_t c = 0; c < MET; c++) {
            four_floats weights;
            UNROLL
            for (uint32_t i = 0; i < 4; i++) {
                float d = points.columns[c].at[i];
                bool sees = (first + WARP * MET + c < bounds[i]) != (a->backwards != 0);
                weights.at[i] = !sees ? 0 : a->slopes ? d * loads.columns[c].at[i] : (1 + d * d) / 2;
            }
            put_left(left, WARP * MET + c, weights);
        }
        fill_right(right, (a->slopes ? writer_x : writer_y) + first, a->writers, at.column, result_items(a),
                   LW_TILE_DEPTH, width);
        multiply(&sums, left, right, depth_from(first, end), width);
    }
    store_results(a, unit, 0, at, &sums, width);
}

TILE_KERNELS(taylor_meet, lw_taylor_arguments, 2)
