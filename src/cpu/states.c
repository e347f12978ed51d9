/* The CPU back end's KV caches, and the states of its delta nets. */
#include <assert.h>
#include <stdlib.h>

#include "base/error.h"
#include "cpu/cpu.h"

struct lw_state {
    size_t layers;                       /* that attend */
    lw_wave *waves;                      /* those of one kind lie together */
    lw_wave *kinds[LW_ATTENTION_KINDS];  /* the first of each, or NULL */
    size_t *places;                      /* of each layer, among the waves or the delta nets */
    lw_pages memory[LW_ATTENTION_KINDS]; /* of all the layers of a kind */
    lw_pages *widened; /* or of each wave, so that growing never holds two copies of more than one */
    lw_pages deltas;
    size_t delta_bytes;

    size_t drafted;
    float *trial;      /* a delta net reads those into this copy of its state */
    float *draft_rows; /* [layer][LW_MOST_DRAFT][row_floats] */
    size_t row_floats;
};

void lw_cpu_free_state(lw_state *state)
{
    if (!state) {
        return;
    }
    for (size_t layer = 0; layer < state->layers; layer++) {
        lw_pages_free(&state->widened[layer]);
    }
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        lw_pages_free(&state->memory[kind]);
    }
    lw_pages_free(&state->deltas);
    free(state->widened);
    free(state->places);
    free(state->waves);
    free(state);
}

static lw_status add_kind(lw_state *state, lw_cpu *cpu, lw_layer_kind kind, const lw_wave_shape *shape)
{
    LW_TRY(
        lw_pages_reserve(&state->memory[kind], shape->layers * lw_wave_bytes(shape), "the stream's state"));
    state->kinds[kind] = state->waves + state->layers;
    lw_wave_init(state->kinds[kind], shape, state->memory[kind].data);
    for (size_t layer = 0; layer < lw_layers_with_state(cpu->setup.config); layer++) {
        if (cpu->setup.config->layer_kinds[layer] == kind) {
            state->places[layer] = state->layers++;
        }
    }
    return LW_OK;
}

static lw_status fill_state(lw_state *state, lw_cpu *cpu, const lw_wave_shape *shapes)
{
    size_t layers = cpu->setup.config->layers;
    state->waves = lw_alloc(layers, sizeof(lw_wave));
    state->places = lw_alloc(layers, sizeof(size_t));
    state->widened = lw_alloc(layers, sizeof(lw_pages));
    if (!state->waves || !state->places || !state->widened) {
        return LW_ERROR_MEMORY;
    }
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        if (shapes[kind].layers > 0) {
            LW_TRY(add_kind(state, cpu, kind, &shapes[kind]));
        }
    }
    for (size_t layer = 0, place = 0; layer < layers; layer++) {
        if (cpu->setup.config->layer_kinds[layer] == LW_LAYER_DELTA) {
            state->places[layer] = place++;
        }
    }
    state->delta_bytes = lw_delta_state_bytes(cpu->setup.config);
    return state->delta_bytes > 0 ? lw_pages_reserve(&state->deltas, state->delta_bytes, "the stream's state")
                                  : LW_OK;
}

lw_status lw_cpu_create_state(lw_state **out, lw_backend *backend, const lw_wave_shape *shapes)
{
    *out = lw_alloc(1, sizeof **out);
    lw_status status = *out ? fill_state(*out, (lw_cpu *)backend, shapes) : LW_ERROR_MEMORY;
    if (status != LW_OK) {
        lw_cpu_free_state(*out);
        *out = NULL;
    }
    return status;
}

void lw_cpu_reset_state(lw_state *state)
{
    state->drafted = 0;
    for (size_t layer = 0; layer < state->layers; layer++) {
        lw_wave_reset(&state->waves[layer]);
    }
    if (state->delta_bytes > 0) {
        memset(state->deltas.data, 0, state->delta_bytes);
    }
}

static lw_status move_layer(lw_state *state, size_t layer, const lw_wave_shape *shape, const char *purpose)
{
    lw_pages memory;
    LW_TRY(lw_pages_claim(&memory, lw_wave_bytes(shape), purpose));
    lw_wave_widen(&state->waves[layer], shape->window, memory.data);
    lw_pages_free(&state->widened[layer]);
    state->widened[layer] = memory;
    return LW_OK;
}

/* The memory that the full layers began in. */
static void release_if_unused(lw_state *state)
{
    for (size_t layer = 0; layer < state->layers; layer++) {
        if (!state->waves[layer].shape.slides && !state->widened[layer].data) {
            return;
        }
    }
    lw_pages_free(&state->memory[LW_LAYER_FULL]);
}

lw_status lw_cpu_copy_state(lw_state *to, const lw_state *from)
{
    assert(from->drafted == 0);
    to->drafted = 0;
    for (size_t layer = 0; layer < to->layers; layer++) {
        const lw_wave *original = &from->waves[layer];
        if (to->waves[layer].shape.window != original->shape.window) {
            LW_TRY(move_layer(to, layer, &original->shape, "a copy of the stream's state"));
        }
        lw_wave_copy(&to->waves[layer], original);
    }
    if (to->delta_bytes > 0) {
        memcpy(to->deltas.data, from->deltas.data, to->delta_bytes);
    }
    release_if_unused(to);
    return LW_OK;
}

void lw_cpu_place_state(lw_state *state, uint64_t tokens)
{
    lw_wave_place(state->waves, state->layers, tokens);
}

lw_status lw_cpu_visit_head(lw_state *state, size_t head, bool fills, lw_head_visitor visitor, void *user)
{
    (void)fills;
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        if (state->kinds[kind] && head < state->kinds[kind]->shape.heads) {
            visitor(user, state->kinds[kind], head);
        }
    }
    return LW_OK;
}

lw_status lw_cpu_visit_deltas(lw_state *state, lw_delta_visitor visitor, void *user)
{
    visitor(user, (float *)state->deltas.data, state->delta_bytes / sizeof(float));
    return LW_OK;
}

lw_status lw_cpu_reserve(lw_backend *backend, const lw_wave_shape *shapes)
{
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        if (shapes[kind].layers > 0) {
            LW_TRY(lw_wave_engine_reserve(((lw_cpu *)backend)->attention, &shapes[kind]));
        }
    }
    return LW_OK;
}

lw_status lw_cpu_widen_state(lw_backend *backend, lw_state *state, size_t window)
{
    for (size_t layer = 0; layer < state->layers; layer++) {
        lw_wave_shape wider = state->waves[layer].shape;
        if (wider.slides || wider.window >= window) {
            continue; /* an earlier call may have widened it, and failed further on */
        }
        wider.window = window;
        LW_TRY(lw_wave_engine_reserve(((lw_cpu *)backend)->attention, &wider));
        LW_TRY(move_layer(state, layer, &wider, "exact attention, which grows with the input"));
    }
    release_if_unused(state);
    return LW_OK;
}

void lw_cpu_settle_state(lw_backend *backend, lw_state *state)
{
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS && state->drafted == 0; kind++) {
        if (state->kinds[kind]) {
            lw_wave_settle(((lw_cpu *)backend)->attention, state->kinds[kind]);
        }
    }
}

void lw_cpu_begin_draft(lw_backend *backend, lw_state *state, size_t count, float *memory)
{
    const lw_backend_setup *setup = &((lw_cpu *)backend)->setup;
    state->drafted = count;
    state->trial = memory;
    state->draft_rows = memory + lw_delta_floats(&setup->config->delta);
    state->row_floats = lw_draft_row_floats(setup->config, setup->shard);
}

static float *draft_row(const lw_state *state, size_t layer, size_t token)
{
    return state->draft_rows + (layer * LW_MOST_DRAFT + token) * state->row_floats;
}

/* The drafted tokens' rows of a buffer, which end before row `end`, to a column of the layer's own. */
static void remember(const lw_state *state, size_t layer, size_t column, const lw_rows *buffer, size_t end,
                     size_t length)
{
    for (size_t i = 0; i < state->drafted; i++) {
        memcpy(draft_row(state, layer, i) + column, lw_row_of(buffer, end - state->drafted + i),
               length * sizeof(float));
    }
}

lw_status lw_cpu_attend(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    lw_wave_tokens tokens = {
        .out = lw_row_of(&cpu->buffers[LW_ATTENDED], first_row),
        .q = lw_row_of(&cpu->buffers[LW_QUERIES], first_row),
        .q_stride = cpu->buffers[LW_QUERIES].stride,
        .k = lw_row_of(&cpu->buffers[LW_KEYS], first_row),
        .v = lw_row_of(&cpu->buffers[LW_VALUES], first_row),
        .kv_stride = cpu->buffers[LW_KEYS].stride,
        .count = rows,
        .drafted = state->drafted,
    };
    size_t source = lw_describe_layer(cpu->setup.config, layer).source;
    lw_wave *wave = &state->waves[state->places[source]];
    remember(state, layer, 0, &cpu->buffers[LW_QUERIES], first_row + rows,
             wave->shape.heads * wave->shape.group * wave->shape.rope->head_size);
    return source == layer ? lw_wave_read(cpu->attention, wave, &tokens)
                           : lw_wave_read_again(cpu->attention, wave, &tokens);
}

static lw_delta_tokens delta_rows(const lw_cpu *cpu, size_t first_row, size_t rows)
{
    return (lw_delta_tokens){
        .out = lw_row_of(&cpu->buffers[LW_MIXED], first_row),
        .gates = lw_row_of(&cpu->buffers[LW_DELTA_GATES], first_row),
        .out_stride = cpu->buffers[LW_MIXED].stride,
        .inputs = lw_row_of(&cpu->buffers[LW_DELTA_INPUTS], first_row),
        .input_stride = cpu->buffers[LW_DELTA_INPUTS].stride,
        .alphas = lw_row_of(&cpu->buffers[LW_ALPHAS], first_row),
        .betas = lw_row_of(&cpu->buffers[LW_BETAS], first_row),
        .head_stride = cpu->buffers[LW_ALPHAS].stride,
        .count = rows,
    };
}

static float *delta_state(const lw_cpu *cpu, const lw_state *state, size_t layer)
{
    return (float *)state->deltas.data + state->places[layer] * lw_delta_floats(&cpu->setup.config->delta);
}

static lw_status read_delta(const lw_cpu *cpu, float *into, size_t layer, lw_delta_tokens tokens)
{
    lw_delta_weights weights = lw_delta_weights_of(&cpu->setup, layer);
    return lw_delta_read(into, &cpu->setup.config->delta, &weights, &tokens, cpu->setup.kernels,
                         cpu->setup.pool);
}

lw_status lw_cpu_mix(lw_backend *backend, lw_state *state, size_t layer, size_t first_row, size_t rows)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    const lw_delta_shape *shape = &cpu->setup.config->delta;
    float *own = delta_state(cpu, state, layer);
    LW_TRY(read_delta(cpu, own, layer, delta_rows(cpu, first_row, rows - state->drafted)));
    if (state->drafted == 0) {
        return LW_OK;
    }
    size_t end = first_row + rows;
    size_t channels = lw_delta_channels(shape);
    remember(state, layer, 0, &cpu->buffers[LW_DELTA_INPUTS], end, channels);
    remember(state, layer, channels, &cpu->buffers[LW_ALPHAS], end, shape->value_heads);
    remember(state, layer, channels + shape->value_heads, &cpu->buffers[LW_BETAS], end, shape->value_heads);
    memcpy(state->trial, own, lw_delta_floats(shape) * sizeof(float));
    return read_delta(cpu, state->trial, layer, delta_rows(cpu, end - state->drafted, state->drafted));
}

/* It cannot fail, since the copy has taken the same tokens. The gates bear only on the output. */
static void keep_in_delta(const lw_cpu *cpu, lw_state *state, size_t layer, size_t kept)
{
    const lw_delta_shape *shape = &cpu->setup.config->delta;
    lw_delta_tokens tokens = delta_rows(cpu, 0, kept);
    memset(tokens.gates, 0, kept * tokens.out_stride * sizeof(float));
    tokens.inputs = draft_row(state, layer, 0);
    tokens.alphas = tokens.inputs + lw_delta_channels(shape);
    tokens.betas = tokens.alphas + shape->value_heads;
    tokens.input_stride = tokens.head_stride = state->row_floats;
    (void)read_delta(cpu, delta_state(cpu, state, layer), layer, tokens);
}

void lw_cpu_end_draft(lw_backend *backend, lw_state *state, size_t kept)
{
    const lw_cpu *cpu = (lw_cpu *)backend;
    for (size_t layer = 0; layer < lw_layers_with_state(cpu->setup.config); layer++) {
        lw_wave_tokens drafted = {
            .q = draft_row(state, layer, 0), .q_stride = state->row_floats, .count = state->drafted};
        if (cpu->setup.config->layer_kinds[layer] != LW_LAYER_DELTA) {
            lw_wave_keep(cpu->attention, &state->waves[state->places[layer]], &drafted, kept);
        } else if (kept > 0) {
            keep_in_delta(cpu, state, layer, kept);
        }
    }
    state->drafted = 0;
    lw_cpu_settle_state(backend, state);
}
