/* The GPU back end's states. One begins in the host's memory, and moves to the device only if it is
 * to run. Snapshots therefore take none of the device's memory, and outlive a failure of it. */
#include <stdlib.h>

#include "base/error.h"
#include "gpu/attention/wave.h"
#include "gpu/model/model.h"

/* The memory of one kind of layer, or a place in it. */
typedef struct home {
    uint8_t *data;
    lw_gpu *gpu; /* NULL on the host */
    lw_pages pages;
} home;

/* What an lw_state is here. */
typedef struct lw_gpu_state {
    size_t layers;                         /* that attend */
    lw_wave *waves;                        /* those of one kind lie together */
    size_t *places;                        /* of each layer, among those of its kind */
    lw_gpu_wave kinds[LW_ATTENTION_KINDS]; /* with no layers if the model has none */
    lw_pages on_host[LW_ATTENTION_KINDS];
    bool is_on_device; /* the memory of a kind then has its heads, and after them its RoPE table */
    const lw_gpu_model *model;
    home deltas;
    size_t delta_bytes; /* which may be 0 */
} lw_gpu_state;

static size_t bytes_of(const lw_wave_shape *shape)
{
    return shape->heads * lw_wave_bytes_by_head(shape);
}

static home home_of(const lw_gpu_state *s, lw_layer_kind kind)
{
    const lw_gpu_wave *wave = &s->kinds[kind];
    return (home){wave->layers->blocks, s->on_host[kind].data ? NULL : wave->gpu, s->on_host[kind]};
}

static void release(home *old)
{
    lw_gpu_release(old->gpu, old->gpu ? old->data : NULL);
    lw_pages_free(&old->pages);
}

static lw_status transfer(home to, size_t to_offset, home from, size_t from_offset, size_t bytes)
{
    if (to.gpu) {
        (from.gpu ? lw_gpu_copy : lw_gpu_write)(to.gpu, to.data + to_offset, from.data + from_offset, bytes);
        return lw_gpu_flush(to.gpu);
    }
    if (from.gpu) {
        return lw_gpu_read(from.gpu, to.data + to_offset, from.data + from_offset, bytes);
    }
    memcpy(to.data + to_offset, from.data + from_offset, bytes);
    return LW_OK;
}

/* Gives the layers new memory, as zeros, and keeps their counters. The old is the caller's to release. */
static lw_status house(lw_gpu_state *s, lw_layer_kind kind, lw_wave_shape shape, const char *purpose)
{
    lw_gpu_wave *wave = &s->kinds[kind];
    lw_pages pages = {0};
    uint8_t *memory = NULL;
    if (s->is_on_device) {
        size_t ropes = shape.scorings ? shape.layers : 1;
        LW_TRY(lw_gpu_allocate(&memory, wave->gpu, bytes_of(&shape) + ropes * sizeof(lw_gpu_rope), purpose));
        lw_gpu_rope *rope = (lw_gpu_rope *)(memory + bytes_of(&shape));
        lw_gpu_clear(wave->gpu, memory, bytes_of(&shape));
        for (size_t i = 0; i < ropes; i++) {
            lw_gpu_write_rope(wave->gpu, rope + i, shape.scorings ? shape.scorings[i].rope : shape.rope);
        }
        wave->rope = rope;
    } else {
        LW_TRY(lw_pages_alloc(&pages, bytes_of(&shape), purpose));
        memory = pages.data;
    }
    s->on_host[kind] = pages;
    lw_wave old = *wave->layers;
    lw_wave_init_by_head(wave->layers, &shape, memory, lw_wave_bytes_by_head(&shape));
    lw_wave_place(wave->layers, shape.layers, old.seen);
    return LW_OK;
}

void lw_gpu_free_state(lw_state *state)
{
    lw_gpu_state *s = (lw_gpu_state *)state;
    if (!s) {
        return;
    }
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        if (s->kinds[kind].layers) {
            home old = home_of(s, kind);
            release(&old);
        }
    }
    release(&s->deltas);
    free(s->places);
    free(s->waves);
    free(s);
}

static lw_status fill_state(lw_gpu_state *s, const lw_gpu_model *m, const lw_wave_shape *shapes)
{
    const lw_config *config = m->setup.config;
    s->waves = lw_alloc(config->layers, sizeof(lw_wave));
    s->places = lw_alloc(config->layers, sizeof(size_t));
    if (!s->waves || !s->places) {
        return LW_ERROR_MEMORY;
    }
    size_t counts[LW_LAYER_DELTA + 1] = {0};
    for (size_t layer = 0; layer < lw_layers_with_state(config); layer++) {
        s->places[layer] = counts[config->layer_kinds[layer]]++;
    }
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; s->layers += counts[kind++]) {
        if (counts[kind] > 0) {
            s->kinds[kind] = (lw_gpu_wave){m->gpu, s->waves + s->layers, NULL};
            LW_TRY(house(s, kind, shapes[kind], "the stream's state"));
        }
    }
    s->model = m;
    s->delta_bytes = lw_delta_state_bytes(config);
    LW_TRY(s->delta_bytes > 0 ? lw_pages_alloc(&s->deltas.pages, s->delta_bytes, "the stream's state")
                              : LW_OK);
    s->deltas.data = s->deltas.pages.data;
    return LW_OK;
}

lw_status lw_gpu_create_state(lw_state **out, lw_backend *backend, const lw_wave_shape *shapes)
{
    lw_gpu_state *s = lw_alloc(1, sizeof *s);
    lw_status status = s ? fill_state(s, (lw_gpu_model *)backend, shapes) : LW_ERROR_MEMORY;
    if (status != LW_OK) {
        lw_gpu_free_state((lw_state *)s);
        s = NULL;
    }
    *out = (lw_state *)s;
    return status;
}

static lw_status admit_deltas(lw_gpu_state *s)
{
    home old = s->deltas;
    uint8_t *memory = NULL;
    LW_TRY(lw_gpu_allocate(&memory, s->model->gpu, s->delta_bytes, "the stream's state"));
    s->deltas = (home){.data = memory, .gpu = s->model->gpu};
    lw_status status = transfer(s->deltas, 0, old, 0, s->delta_bytes);
    release(&old);
    return status;
}

lw_status lw_gpu_admit_state(lw_state *state)
{
    lw_gpu_state *s = (lw_gpu_state *)state;
    s->is_on_device = true;
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        const lw_wave *first = s->kinds[kind].layers;
        if (!first) {
            continue;
        }
        home old = home_of(s, kind);
        LW_TRY(house(s, kind, first->shape, "the stream's state"));
        lw_status status =
            transfer(home_of(s, kind), 0, old, 0, first->seen > 0 ? bytes_of(&first->shape) : 0);
        release(&old);
        LW_TRY(status);
    }
    return s->delta_bytes > 0 ? admit_deltas(s) : LW_OK;
}

void lw_gpu_place_state(lw_state *state, uint64_t tokens)
{
    lw_gpu_state *s = (lw_gpu_state *)state;
    lw_wave_place(s->waves, s->layers, tokens);
}

/* Only a state that runs is ever reset. */
void lw_gpu_reset_state(lw_state *state)
{
    const lw_gpu_state *s = (lw_gpu_state *)state;
    for (const lw_gpu_wave *wave = s->kinds; wave < s->kinds + LW_ATTENTION_KINDS; wave++) {
        if (wave->layers) {
            lw_gpu_clear(wave->gpu, wave->layers->blocks, bytes_of(&wave->layers->shape));
        }
    }
    if (s->delta_bytes > 0) {
        lw_gpu_clear(s->deltas.gpu, s->deltas.data, s->delta_bytes);
    }
    lw_gpu_place_state(state, 0);
}

/* Gives exact attention another window. A narrower one loses tokens. */
static lw_status rehouse(lw_gpu_state *state, lw_layer_kind kind, size_t window, const char *purpose)
{
    home old = home_of(state, kind);
    lw_wave_shape shape = state->kinds[kind].layers->shape;
    size_t from = lw_wave_bytes_by_head(&shape) / shape.layers;
    shape.window = window;
    size_t to = lw_wave_bytes_by_head(&shape) / shape.layers;
    LW_TRY(house(state, kind, shape, purpose));
    lw_status status = LW_OK;
    for (size_t block = 0; block < shape.heads * shape.layers && status == LW_OK; block++) {
        status = transfer(home_of(state, kind), block * to, old, block * from, lw_min(from, to));
    }
    release(&old);
    return status;
}

lw_status lw_gpu_copy_state(lw_state *to, const lw_state *from)
{
    lw_gpu_state *copy = (lw_gpu_state *)to;
    const lw_gpu_state *original = (const lw_gpu_state *)from;
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        const lw_wave *source = original->kinds[kind].layers;
        if (!source) {
            continue;
        }
        if (copy->kinds[kind].layers->shape.window != source->shape.window) {
            LW_TRY(rehouse(copy, kind, source->shape.window, "a copy of the stream's state"));
        }
        LW_TRY(transfer(home_of(copy, kind), 0, home_of(original, kind), 0, bytes_of(&source->shape)));
    }
    lw_gpu_place_state(to, original->waves->seen);
    return copy->delta_bytes > 0 ? transfer(copy->deltas, 0, original->deltas, 0, copy->delta_bytes) : LW_OK;
}

/* On the host, all the heads of the copy are the same memory. */
static lw_status visit_copy(const lw_gpu_wave *wave, size_t head, lw_head_visitor visitor, void *user)
{
    const lw_wave *first = wave->layers;
    size_t bytes = lw_wave_bytes_by_head(&first->shape);
    lw_pages memory;
    LW_TRY(lw_pages_alloc(&memory, bytes + first->shape.layers * sizeof(lw_wave), "a copy of one head"));
    lw_status status = lw_gpu_read(wave->gpu, memory.data, first->blocks + head * bytes, bytes);
    if (status == LW_OK) {
        lw_wave *copy = (lw_wave *)(memory.data + bytes);
        lw_wave_init_by_head(copy, &first->shape, memory.data, 0);
        lw_wave_place(copy, first->shape.layers, first->seen);
        visitor(user, copy, head);
    }
    lw_pages_free(&memory);
    return status;
}

lw_status lw_gpu_visit_head(lw_state *state, size_t head, bool fills, lw_head_visitor visitor, void *user)
{
    (void)fills; /* a new state is on the host */
    const lw_gpu_state *s = (lw_gpu_state *)state;
    for (const lw_gpu_wave *wave = s->kinds; wave < s->kinds + LW_ATTENTION_KINDS; wave++) {
        if (!wave->layers || head >= wave->layers->shape.heads) {
            continue;
        }
        if (s->is_on_device) {
            LW_TRY(visit_copy(wave, head, visitor, user));
        } else {
            visitor(user, wave->layers, head);
        }
    }
    return LW_OK;
}

lw_status lw_gpu_visit_deltas(lw_state *state, lw_delta_visitor visitor, void *user)
{
    const lw_gpu_state *s = (lw_gpu_state *)state;
    lw_pages copy = {0};
    lw_status status = LW_OK;
    if (s->deltas.gpu) {
        LW_TRY(lw_pages_alloc(&copy, s->delta_bytes, "a copy of the delta nets' states"));
        status = lw_gpu_read(s->deltas.gpu, copy.data, s->deltas.data, s->delta_bytes);
    }
    if (status == LW_OK) {
        visitor(user, (float *)(s->deltas.gpu ? copy.data : s->deltas.data), s->delta_bytes / sizeof(float));
    }
    lw_pages_free(&copy);
    return status;
}

float *lw_gpu_delta_state(const lw_state *state, size_t layer)
{
    const lw_gpu_state *s = (const lw_gpu_state *)state;
    return (float *)s->deltas.data + s->places[layer] * lw_delta_floats(&s->model->setup.config->delta);
}

size_t lw_gpu_attention_bytes(const lw_wave_shape *shapes, size_t count, size_t threads)
{
    (void)threads;
    size_t bytes = 0;
    for (const lw_wave_shape *shape = shapes; shape < shapes + count; shape++) {
        if (shape->layers > 0) {
            bytes = lw_max(bytes, lw_max(lw_gpu_read_bytes(shape, LW_BLOCK), lw_gpu_settle_bytes(shape)));
        }
    }
    return bytes;
}

static lw_status reserve_for(lw_gpu_model *m, const lw_wave_shape *shapes, size_t count)
{
    return lw_gpu_grow(&m->attention, m->gpu, lw_gpu_attention_bytes(shapes, count, 0),
                       "attention's working space");
}

lw_status lw_gpu_reserve(lw_backend *backend, const lw_wave_shape *shapes)
{
    return reserve_for((lw_gpu_model *)backend, shapes, LW_ATTENTION_KINDS);
}

lw_status lw_gpu_widen_state(lw_backend *backend, lw_state *state, size_t window)
{
    lw_gpu_wave *wave = &((lw_gpu_state *)state)->kinds[LW_LAYER_FULL];
    if (!wave->layers || wave->layers->shape.window >= window) {
        return LW_OK;
    }
    lw_wave_shape wider = wave->layers->shape;
    wider.window = window;
    LW_TRY(reserve_for((lw_gpu_model *)backend, &wider, 1));
    return rehouse((lw_gpu_state *)state, LW_LAYER_FULL, window,
                   "exact attention, which grows with the input");
}

lw_status lw_gpu_wait(lw_backend *backend, size_t *refusals)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    uint32_t marks[LW_STEP_ROWS];
    lw_gpu_release_matmul(m);
    LW_TRY(lw_gpu_read(m->gpu, marks, m->refusals, sizeof marks));
    bool any = false;
    for (size_t row = 0; row < LW_STEP_ROWS; row++) {
        refusals[row] = marks[row] ? (size_t)(uint32_t)~marks[row] + 1 : 0;
        any = any || marks[row];
    }
    if (any) {
        lw_gpu_clear(m->gpu, m->refusals, sizeof marks);
    }
    return LW_OK;
}

/* The device folds while the host chooses the next token. */
void lw_gpu_settle_state(lw_backend *backend, lw_state *state)
{
    const lw_gpu_model *m = (lw_gpu_model *)backend;
    const lw_gpu_state *s = (lw_gpu_state *)state;
    for (const lw_gpu_wave *wave = s->kinds; wave < s->kinds + LW_ATTENTION_KINDS; wave++) {
        if (wave->layers) {
            lw_gpu_wave_settle(wave, m->attention.data);
        }
    }
    (void)lw_gpu_flush(m->gpu);
}

lw_status lw_gpu_attend(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows)
{
    lw_gpu_model *m = (lw_gpu_model *)backend;
    const lw_gpu_state *s = (lw_gpu_state *)state;
    size_t source = lw_describe_layer(m->setup.config, layer).source;
    lw_gpu_reading reading = {
        .layer = s->places[source],
        .tokens = {lw_gpu_row(m, LW_ATTENDED, first_row), lw_gpu_row(m, LW_QUERIES, first_row),
                   m->lengths[LW_QUERIES], lw_gpu_row(m, LW_KEYS, first_row),
                   lw_gpu_row(m, LW_VALUES, first_row), m->lengths[LW_KEYS], .count = rows},
        .next = m->attended + first_row * m->lengths[LW_ATTENDED] / LW_GROUP,
        .refusal = m->refusals + first_row,
        .name = (uint32_t)layer,
        .again = source != layer,
    };
    lw_gpu_release_matmul(m);
    lw_gpu_wave_read(&s->kinds[m->setup.config->layer_kinds[layer]], &reading, m->attention.data);
    m->has_attended = true; /* a step's parts cover all its rows */
    return LW_OK;
}
