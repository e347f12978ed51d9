/* Takes tokens into the state, and shares their scans among the threads. */
#include <assert.h>
#include <stdatomic.h>

#include "attention/scan.h"
#include "base/error.h"

/* No rotation or mean of vectors this long overflows a half. */
#define LONGEST_VECTOR 60000.0F

typedef struct job {
    lw_reading reading;
    size_t rows;  /* of each head */
    size_t scans; /* of each head */
    bool shared;  /* each head has one scan, and the threads share its tiles */
    size_t shared_scan_bytes;
    atomic_bool refused;
} job;

/* Whole heads keep the threads evenly busy if there are plenty of them, or equally many for each. */
static bool should_share_tiles(size_t heads, size_t threads)
{
    return heads % threads != 0 && heads < 4 * threads;
}

static size_t scan_bytes(const lw_wave_shape *shape, bool shared)
{
    lw_carver measure = {0};
    (void)lw_scan_carve(&measure, shape, shared);
    return measure.used;
}

size_t lw_read_worker_bytes(const lw_wave_shape *shape)
{
    return scan_bytes(shape, false);
}

size_t lw_read_shared_bytes(const lw_wave_shape *shape, size_t threads)
{
    return should_share_tiles(shape->heads, threads) ? shape->heads * scan_bytes(shape, true) : 0;
}

static lw_carver shared_area(const job *j, size_t head)
{
    lw_carver area = lw_shared_scratch(j->reading.engine);
    area.base += head * j->shared_scan_bytes;
    return area;
}

/* A scan comes first in its area. */
static lw_scan *shared_scan(const job *j, size_t head)
{
    return (lw_scan *)shared_area(j, head).base;
}

static bool is_storable(const lw_kernels *kernels, const float *x, size_t width)
{
    return kernels->dot(x, x, width) <= LONGEST_VECTOR * LONGEST_VECTOR;
}

/* `halves` has the key, then the value. */
static void store_token(const lw_wave_shape *shape, const lw_head *head, size_t slot, const lw_half *halves)
{
    lw_tile tile = lw_tile_at(shape, head, slot);
    lw_tile_put_key(&tile, shape->rope->width, slot, halves);
    lw_tile_put_value(&tile, shape->rope->width, slot, halves + shape->rope->width);
}

static bool store_keys_and_values(const lw_reading *reading, size_t index)
{
    const lw_wave *wave = reading->wave;
    const lw_rope *rope = wave->shape.rope;
    const lw_kernels *kernels = reading->engine->kernels;
    lw_head head = lw_wave_head(wave, index);
    size_t first_slot = reading->into == LW_PART_WINDOW
                            ? lw_slot_of_position(&wave->shape, wave->seen)
                            : lw_first_slot(&wave->shape, LW_PART_RECALL) + wave->recalled;
    size_t first_sink = lw_first_slot(&wave->shape, LW_PART_SINKS);

    float key[LW_MAX_HEAD_WIDTH];
    float value[LW_MAX_HEAD_WIDTH];
    lw_half halves[2 * LW_MAX_HEAD_WIDTH];
    memset(value + rope->head_size, 0, (rope->width - rope->head_size) * sizeof(float));
    for (size_t token = 0; token < reading->tokens->count; token++) {
        size_t offset = token * reading->tokens->kv_stride + index * rope->head_size;
        lw_rope_pad(key, rope, reading->tokens->k + offset, 1);
        memcpy(value, reading->tokens->v + offset, rope->head_size * sizeof(float));
        if (!is_storable(kernels, key, rope->width) || !is_storable(kernels, value, rope->width)) {
            return false;
        }
        lw_rope_turn(key, kernels, rope, key, &reading->engine->angles[token]);
        kernels->narrow(halves, key, rope->width);
        kernels->narrow(halves + rope->width, value, rope->width);
        store_token(&wave->shape, &head, first_slot + token, halves);
        if (reading->into == LW_PART_WINDOW && wave->seen + token < wave->shape.sinks) {
            store_token(&wave->shape, &head, first_sink + wave->seen + token, halves);
        }
    }
    return true;
}

/* Checks the queries, and adds the energy of those that the next choice of merges will use. */
static bool note_queries(const job *j, size_t index)
{
    const lw_wave *wave = j->reading.wave;
    const lw_rope *rope = wave->shape.rope;
    float *restrict energy = lw_wave_head(wave, index).query_energy;
    for (size_t row = 0; row < j->rows; row++) {
        float query[LW_MAX_HEAD_WIDTH];
        lw_rope_pad(query, rope, j->reading.tokens->q + lw_row_offset(&j->reading, index, row),
                    wave->shape.query_scale);
        if (!is_storable(j->reading.engine->kernels, query, rope->width)) {
            return false;
        }
        for (size_t i = 0; row < j->reading.sampled_rows && i < rope->width; i++) {
            energy[i] += query[i] * query[i];
        }
    }
    return true;
}

/* Two items for each head: its keys and values, and its queries. */
static void take_in(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    job *j = context;
    const lw_wave_shape *shape = &j->reading.wave->shape;
    for (size_t item = begin; item < end; item++) {
        size_t head = item / 2;
        bool taken = item % 2 ? note_queries(j, head) : store_keys_and_values(&j->reading, head);
        if (!taken) {
            atomic_store(&j->refused, true);
        }
        if (j->shared && item % 2 == 0) {
            lw_carver area = shared_area(j, head);
            lw_scan_begin(lw_scan_carve(&area, shape, true), &j->reading, head, 0, j->rows);
        }
    }
}

static void run_whole_scans(void *context, size_t begin, size_t end, size_t worker)
{
    const job *j = context;
    lw_carver own = lw_worker_scratch(j->reading.engine, worker);
    lw_scan *scan = lw_scan_carve(&own, &j->reading.wave->shape, false);
    for (size_t item = begin; item < end; item++) {
        size_t first_row = item % j->scans * LW_SCAN_ROWS;
        lw_scan_begin(scan, &j->reading, item / j->scans, first_row,
                      lw_min(LW_SCAN_ROWS, j->rows - first_row));
        for (size_t tile = 0; tile < scan->tiles; tile++) {
            lw_scan_tile(scan, tile);
        }
        lw_scan_end(scan);
    }
}

static void run_shared_tiles(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const job *j = context;
    for (size_t item = begin; item < end; item++) {
        size_t head = 0;
        size_t tile = item;
        for (; tile >= shared_scan(j, head)->tiles; head++) {
            tile -= shared_scan(j, head)->tiles;
        }
        lw_scan_tile(shared_scan(j, head), tile);
    }
}

static void end_shared_scans(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    for (size_t head = begin; head < end; head++) {
        lw_scan_end(shared_scan(context, head));
    }
}

static lw_status run_reading(job *j, uint64_t position)
{
    lw_reading *reading = &j->reading;
    lw_wave_engine *engine = reading->engine;
    const lw_wave_shape *shape = &reading->wave->shape;
    for (lw_part part = 0; part < LW_PART_CELLS; part++) {
        lw_stretch *stretch = &reading->parts[part];
        uint64_t end = stretch->end + (part == reading->into ? reading->tokens->count : 0);
        stretch->tiles = lw_ceil_div(end, LW_BLOCK) - stretch->first / LW_BLOCK;
        reading->block_tiles += stretch->tiles;
    }
    size_t tiles = 0;
    for (size_t head = 0; head < shape->heads; head++) {
        tiles += lw_reading_tiles(reading, head);
    }
    j->rows = reading->tokens->count * shape->group;
    j->scans = lw_ceil_div(j->rows, LW_SCAN_ROWS);
    j->shared = j->scans == 1 && tiles > shape->heads &&
                should_share_tiles(shape->heads, lw_pool_threads(engine->pool));
    j->shared_scan_bytes = j->shared ? scan_bytes(shape, true) : 0;
    for (size_t token = 0; token < reading->tokens->count; token++) {
        lw_rope_angles(&engine->angles[token], engine->kernels, shape->rope, position + token);
    }

    lw_pool_run(engine->pool, 2 * shape->heads, 1, take_in, j);
    if (atomic_load(&j->refused)) {
        return LW_FAIL(LW_ERROR_NUMERIC,
                       "a query, key or value is not finite, or too large for half precision");
    }
    if (j->shared) {
        lw_pool_run(engine->pool, tiles, 1, run_shared_tiles, j);
        lw_pool_run(engine->pool, shape->heads, 1, end_shared_scans, j);
    } else {
        lw_pool_run(engine->pool, shape->heads * j->scans, 1, run_whole_scans, j);
    }
    return LW_OK;
}

/* Shows a part's first `count` slots `shift` positions later than they are stored. */
static void show(lw_reading *reading, lw_part part, uint64_t count, uint64_t shift)
{
    lw_stretch *stretch = &reading->parts[part];
    stretch->end = count;
    stretch->shown = shift + (part == LW_PART_RECALL ? reading->wave->shape.sinks : 0);
    stretch->moved = count > 0 && shift != 0;
    if (stretch->moved) {
        lw_rope_angles(&stretch->back, reading->engine->kernels, reading->wave->shape.rope, 0 - shift);
    }
}

static void show_full(lw_reading *reading)
{
    const lw_wave *wave = reading->wave;
    const lw_wave_shape *shape = &wave->shape;
    lw_epoch epoch = lw_epoch_at(shape, wave->seen);
    size_t sampled = shape->cells > 0 ? lw_planning_offset(shape) : 0;
    reading->epoch = epoch;
    reading->sampled_rows = (sampled - lw_min(sampled, wave->seen % LW_BLOCK)) * shape->group;
    reading->parts[LW_PART_WINDOW].first = epoch.edge;
    show(reading, LW_PART_SINKS, epoch.sinks, epoch.start - lw_min(epoch.start, shape->horizon));
    show(reading, LW_PART_RECALL, wave->recalled, epoch.edge - wave->recalled - shape->sinks);
}

/* Where room is made, the sinks start as far back as the block's last token can see. */
static void show_sliding(lw_reading *reading)
{
    const lw_wave *wave = reading->wave;
    const lw_wave_shape *shape = &wave->shape;
    uint64_t end = wave->seen + lw_wave_room(wave->seen);
    if (shape->makes_room && (wave->recalled > 0 || shape->sinks > LW_SINKS) && end > shape->window) {
        reading->parts[LW_PART_WINDOW].first = end - shape->window + shape->sinks + wave->recalled;
        show(reading, LW_PART_SINKS, shape->sinks, end - shape->window);
        show(reading, LW_PART_RECALL, wave->recalled, end - shape->window);
    } else {
        reading->parts[LW_PART_WINDOW].first = wave->seen - lw_min(wave->seen, shape->window - 1);
    }
}

lw_status lw_wave_read(lw_wave_engine *engine, lw_wave *wave, const lw_wave_tokens *tokens)
{
    assert(wave->settled == wave->seen && tokens->count > 0 && tokens->count <= lw_wave_room(wave->seen));
    job j = {.reading = {engine, wave, tokens, .into = LW_PART_WINDOW}};
    show(&j.reading, LW_PART_WINDOW, wave->seen, 0);
    (wave->shape.slides ? show_sliding : show_full)(&j.reading);

    LW_TRY(run_reading(&j, wave->seen));
    wave->seen += tokens->count;
    return LW_OK;
}

lw_status lw_wave_recall(lw_wave_engine *engine, lw_wave *wave, const lw_wave_tokens *tokens)
{
    assert(tokens->count > 0 && tokens->count <= lw_wave_room(wave->recalled) &&
           wave->recalled + tokens->count <= wave->shape.recall_slots);
    job j = {.reading = {engine, wave, tokens, .into = LW_PART_RECALL}};
    show(&j.reading, LW_PART_SINKS, lw_min(wave->seen, wave->shape.sinks), 0);
    show(&j.reading, LW_PART_RECALL, wave->recalled, 0);

    LW_TRY(run_reading(&j, wave->shape.sinks + wave->recalled));
    wave->recalled += tokens->count;
    return LW_OK;
}
