/* Takes tokens into the state, and shares their scans among the threads. */
#include <stdatomic.h>

#include "attention/read/scan.h"
#include "base/error.h"

typedef struct read_job {
    lw_reading reading;
    size_t rows;  /* of each head */
    size_t scans; /* of each head */
    bool shared;  /* each head has one scan, and the threads share its tiles */
    size_t shared_scan_bytes;
    bool again; /* the keys and values are there already */
    atomic_bool refused;
} read_job;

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

static lw_carver shared_area(const read_job *j, size_t head)
{
    lw_carver area = lw_shared_scratch(j->reading.engine);
    area.base += head * j->shared_scan_bytes;
    return area;
}

/* A scan comes first in its area. */
static lw_scan *shared_scan(const read_job *j, size_t head)
{
    return (lw_scan *)shared_area(j, head).base;
}

static bool is_storable(const lw_kernels *kernels, const float *x, size_t width)
{
    return kernels->dot(x, x, width) <= LW_LONGEST_VECTOR * LW_LONGEST_VECTOR;
}

/* `f16s` has the key, then the value. */
static void store_token(const lw_wave_shape *shape, const lw_head *head, size_t slot, const lw_f16 *f16s)
{
    lw_tile tile = lw_tile_at(shape, head, slot);
    lw_tile_put_key(&tile, shape->rope->width, slot, f16s);
    lw_tile_put_value(&tile, shape->rope->width, slot, f16s + shape->rope->width);
}

static bool store_keys_and_values(const lw_reading *reading, size_t index)
{
    const lw_wave *wave = reading->wave;
    const lw_rope *rope = wave->shape.rope;
    const lw_kernels *kernels = reading->engine->kernels;
    lw_head head = lw_wave_head(wave, index);
    size_t first_sink = lw_first_slot(&wave->shape, LW_REGION_SINKS);

    float key[LW_MAX_HEAD_WIDTH];
    float value[LW_MAX_HEAD_WIDTH];
    lw_f16 f16s[2 * LW_MAX_HEAD_WIDTH];
    memset(value + rope->head_size, 0, (rope->width - rope->head_size) * sizeof(float));
    for (size_t token = 0; token < reading->tokens->count; token++) {
        size_t offset = token * reading->tokens->kv_stride + index * rope->head_size;
        lw_rope_pad(key, rope, reading->tokens->k + offset, 1);
        memcpy(value, reading->tokens->v + offset, rope->head_size * sizeof(float));
        if (!is_storable(kernels, key, rope->width) || !is_storable(kernels, value, rope->width)) {
            return false;
        }
        lw_rope_rotate(key, kernels, rope, key, &reading->engine->angles[token]);
        kernels->narrow(f16s, key, rope->width);
        kernels->narrow(f16s + rope->width, value, rope->width);
        store_token(&wave->shape, &head, reading->visible.first_slot + token, f16s);
        if (wave->seen + token < wave->shape.sinks) {
            store_token(&wave->shape, &head, first_sink + wave->seen + token, f16s);
        }
    }
    return true;
}

/* Checks the queries, and adds the energy of those that the next choice of merges will use. */
static bool note_queries(const read_job *j, size_t index)
{
    const lw_wave *wave = j->reading.wave;
    const lw_rope *rope = wave->shape.rope;
    float *restrict energy = lw_wave_head(wave, index).query_energy;
    const lw_wave_tokens *tokens = j->reading.tokens;
    size_t counted =
        lw_min(j->reading.visible.sampled_rows, (tokens->count - tokens->drafted) * wave->shape.group);
    for (size_t row = 0; row < j->rows; row++) {
        float query[LW_MAX_HEAD_WIDTH];
        lw_take_query(query, &j->reading, index, row, 1);
        if (!is_storable(j->reading.engine->kernels, query, rope->width)) {
            return false;
        }
        for (size_t i = 0; row < counted && i < rope->width; i++) {
            energy[i] += query[i] * query[i];
        }
    }
    return true;
}

/* Two items for each head: its keys and values, and its queries. */
static void take_in(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    read_job *j = context;
    const lw_wave_shape *shape = &j->reading.wave->shape;
    for (size_t item = begin; item < end; item++) {
        size_t head = item / 2;
        bool taken = item % 2 ? note_queries(j, head) : j->again || store_keys_and_values(&j->reading, head);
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
    const read_job *j = context;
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
    const read_job *j = context;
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

static void find_angles(lw_reading *reading)
{
    lw_wave_engine *engine = reading->engine;
    const lw_rope *rope = reading->wave->shape.rope;
    uint64_t shift = reading->visible.regions[LW_REGION_SINKS].shift;
    if (shift != 0) {
        lw_rope_angles(&reading->back, engine->kernels, rope, 0 - shift);
    }
    for (size_t token = 0; token < reading->tokens->count; token++) {
        lw_rope_angles(&engine->angles[token], engine->kernels, rope, reading->visible.position + token);
    }
}

static lw_status run_reading(read_job *j)
{
    lw_reading *reading = &j->reading;
    lw_wave_engine *engine = reading->engine;
    const lw_wave_shape *shape = &reading->wave->shape;
    size_t tiles = 0;
    for (size_t head = 0; head < shape->heads; head++) {
        tiles += lw_reading_tiles(reading, head);
    }
    j->rows = reading->tokens->count * shape->group;
    j->scans = lw_ceil_div(j->rows, LW_SCAN_ROWS);
    j->shared = j->scans == 1 && tiles > shape->heads &&
                should_share_tiles(shape->heads, lw_thread_pool_threads(engine->pool));
    j->shared_scan_bytes = j->shared ? scan_bytes(shape, true) : 0;
    find_angles(reading);

    lw_thread_pool_run(engine->pool, 2 * shape->heads, 1, take_in, j);
    if (atomic_load(&j->refused)) {
        return lw_wave_refuse();
    }
    if (j->shared) {
        lw_thread_pool_run(engine->pool, tiles, 1, run_shared_tiles, j);
        lw_thread_pool_run(engine->pool, shape->heads, 1, end_shared_scans, j);
    } else {
        lw_thread_pool_run(engine->pool, shape->heads * j->scans, 1, run_whole_scans, j);
    }
    return LW_OK;
}

lw_status lw_wave_read(lw_wave_engine *engine, lw_wave *wave, const lw_wave_tokens *tokens)
{
    read_job j = {.reading = {engine, wave, tokens, .visible = lw_wave_visible(wave, tokens->count)}};
    LW_TRY(run_reading(&j));
    wave->seen += tokens->count;
    return LW_OK;
}

lw_status lw_wave_read_again(lw_wave_engine *engine, const lw_wave *wave, const lw_wave_tokens *tokens)
{
    return run_reading(
        &(read_job){.reading = {engine, wave, tokens, .visible = lw_wave_visible_again(wave, tokens->count)},
                    .again = true});
}

/* Heat is in whole numbers, so it can be taken off again. Energy is not, and has waited. */
void lw_wave_keep(lw_wave_engine *engine, lw_wave *wave, const lw_wave_tokens *drafted, size_t kept)
{
    lw_wave before = *wave;
    before.seen = before.settled = wave->seen - drafted->count;
    lw_wave_tokens tokens = {.q = drafted->q, .q_stride = drafted->q_stride, .count = kept};
    read_job j = {{engine, wave, &tokens, .visible = lw_wave_visible(&before, 1)},
                  .rows = kept * wave->shape.group};
    for (size_t head = 0; head < wave->shape.heads && j.reading.visible.sampled_rows > 0; head++) {
        (void)note_queries(&j, head);
    }

    wave->seen = before.seen = before.settled = before.seen + kept;
    tokens.q += kept * tokens.q_stride;
    tokens.count = tokens.drafted = drafted->count - kept;
    lw_visible visible = tokens.count > 0 ? lw_wave_visible(&before, tokens.count) : (lw_visible){0};
    if (visible.sampled_rows > 0) {
        (void)run_reading(
            &(read_job){{engine, wave, &tokens, .visible = visible, .takes_back = true}, .again = true});
    }
}
