#include "gpu/model/states.h"

#include <stdlib.h>

#include "base/error.h"

/* The memory of one kind of layer, or a place in it. */
typedef struct home {
    uint8_t *data;
    lw_gpu *gpu; /* NULL on the host */
    lw_pages pages;
} home;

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
        LW_TRY(lw_gpu_allocate(&memory, wave->gpu, bytes_of(&shape) + sizeof(lw_gpu_rope), purpose));
        lw_gpu_rope *rope = (lw_gpu_rope *)(memory + bytes_of(&shape));
        lw_gpu_clear(wave->gpu, memory, bytes_of(&shape));
        lw_gpu_write_rope(wave->gpu, rope, shape.rope);
        wave->rope = rope;
    } else {
        LW_TRY(lw_pages_alloc(&pages, bytes_of(&shape), purpose));
        memory = pages.data;
    }
    s->on_host[kind] = pages;
    lw_wave old = *wave->layers;
    lw_wave_init_by_head(wave->layers, &shape, memory, lw_wave_bytes_by_head(&shape));
    lw_wave_place(wave->layers, shape.layers, old.seen, old.recalled);
    return LW_OK;
}

void lw_gpu_free_state(lw_state *state)
{
    lw_gpu_state *s = (lw_gpu_state *)state;
    if (!s) {
        return;
    }
    for (lw_layer_kind kind = 0; kind < LW_LAYER_KINDS; kind++) {
        if (s->kinds[kind].layers) {
            home old = home_of(s, kind);
            release(&old);
        }
    }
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
    size_t counts[LW_LAYER_KINDS] = {0};
    for (size_t layer = 0; layer < config->layers; layer++) {
        s->places[layer] = counts[config->layer_kinds[layer]]++;
    }
    for (lw_layer_kind kind = 0; kind < LW_LAYER_KINDS; s->layers += counts[kind++]) {
        if (counts[kind] > 0) {
            s->kinds[kind] = (lw_gpu_wave){m->gpu, s->waves + s->layers, NULL};
            LW_TRY(house(s, kind, shapes[kind], "the stream's state"));
        }
    }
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

lw_status lw_gpu_admit_state(lw_state *state)
{
    lw_gpu_state *s = (lw_gpu_state *)state;
    s->is_on_device = true;
    for (lw_layer_kind kind = 0; kind < LW_LAYER_KINDS; kind++) {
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
    return LW_OK;
}

void lw_gpu_place_state(lw_state *state, uint64_t tokens, size_t recalled)
{
    lw_gpu_state *s = (lw_gpu_state *)state;
    lw_wave_place(s->waves, s->layers, tokens, recalled);
}

/* Only a state that runs is ever reset. */
void lw_gpu_reset_state(lw_state *state)
{
    const lw_gpu_state *s = (lw_gpu_state *)state;
    for (const lw_gpu_wave *wave = s->kinds; wave < s->kinds + LW_LAYER_KINDS; wave++) {
        if (wave->layers) {
            lw_gpu_clear(wave->gpu, wave->layers->blocks, bytes_of(&wave->layers->shape));
        }
    }
    lw_gpu_place_state(state, 0, 0);
}

/* What stays in the slots is never weighed or saved. */
void lw_gpu_forget(lw_state *state)
{
    lw_gpu_place_state(state, ((lw_gpu_state *)state)->waves->seen, 0);
}

lw_status lw_gpu_rehouse(lw_gpu_state *state, lw_layer_kind kind, size_t window, const char *purpose)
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
    for (lw_layer_kind kind = 0; kind < LW_LAYER_KINDS; kind++) {
        const lw_wave *source = original->kinds[kind].layers;
        if (!source) {
            continue;
        }
        if (copy->kinds[kind].layers->shape.window != source->shape.window) {
            LW_TRY(lw_gpu_rehouse(copy, kind, source->shape.window, "a copy of the stream's state"));
        }
        LW_TRY(transfer(home_of(copy, kind), 0, home_of(original, kind), 0, bytes_of(&source->shape)));
    }
    lw_gpu_place_state(to, original->waves->seen, original->waves->recalled);
    return LW_OK;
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
        lw_wave_place(copy, first->shape.layers, first->seen, first->recalled);
        visitor(user, copy, head);
    }
    lw_pages_free(&memory);
    return status;
}

lw_status lw_gpu_visit_head(lw_state *state, size_t head, bool fills, lw_head_visitor visitor, void *user)
{
    (void)fills; /* a new state is on the host */
    const lw_gpu_state *s = (lw_gpu_state *)state;
    for (const lw_gpu_wave *wave = s->kinds; wave < s->kinds + LW_LAYER_KINDS; wave++) {
        if (wave->layers && s->is_on_device) {
            LW_TRY(visit_copy(wave, head, visitor, user));
        } else if (wave->layers) {
            visitor(user, wave->layers, head);
        }
    }
    return LW_OK;
}
