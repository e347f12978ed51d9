/* Merges are planned in the same call that makes them, not over the end of the block as in a stream. The
 * result is the same, no stored plan has to be trusted, and a head's bytes do not depend on how many others
 * there are.
 */
#include "attention/flat_state.h"

#include "attention/fold/share.h"
#include "base/error.h"

#define MOST_TOKENS (UINT64_C(1) << 62)

typedef lw_flat_state_header header;

size_t lw_flat_state_bytes(const lw_wave_shape *shape)
{
    return LW_CACHE_LINE + lw_wave_bytes_by_head(shape);
}

static uint64_t mix(uint64_t hash, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hash ^= words[i];
        hash = lw_random_next(&hash);
    }
    return hash;
}

static uint64_t fingerprint_of(const lw_wave_shape *shape)
{
    const uint64_t settings[] = {shape->rope->head_size,
                                 shape->layers,
                                 shape->group,
                                 shape->sinks,
                                 shape->window,
                                 shape->cells,
                                 shape->horizon,
                                 lw_float_bits(shape->query_scale),
                                 lw_float_bits(shape->score_cap)};
    return mix(mix(0, settings, LW_COUNT(settings)), shape->rope->increments, shape->rope->head_size / 2) | 1;
}

static header *header_of(const lw_flat_state *state, size_t head)
{
    return (header *)(state->memory + head * state->stride);
}

static lw_status check_header(const header *first, const lw_wave_shape *shape, size_t layer)
{
    if (first->fingerprint != fingerprint_of(shape) && memcmp(first, &(header){0}, sizeof *first) != 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "state is damaged, or was made with other sizes, frequencies, scale or cap");
    }
    if (first->seen > MOST_TOKENS || first->tokens_ahead > lw_wave_room(first->seen)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "state is damaged: its counters are impossible");
    }
    if (first->layers_ahead != layer) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "state is waiting for layer %u, not layer %zu", first->layers_ahead,
                       layer);
    }
    return LW_OK;
}

lw_status lw_flat_state_check(const lw_flat_state *state, size_t layer)
{
    const header first = *header_of(state, 0);
    LW_TRY(check_header(&first, state->shape, layer));
    lw_wave_place(state->layers, state->shape->layers, first.seen);
    for (size_t head = 0; head < state->shape->heads; head++) {
        if (memcmp(header_of(state, head), &first, sizeof first) != 0 ||
            !lw_share_is_sound(state->layers, head)) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "state is damaged in head %zu", head);
        }
    }
    return LW_OK;
}

lw_status lw_flat_state_open(size_t *room, const lw_flat_state *state, size_t layer)
{
    lw_wave_init_by_head(state->layers, state->shape, state->memory + LW_CACHE_LINE, state->stride);
    LW_TRY(lw_flat_state_check(state, layer));
    *room = lw_wave_room(state->layers->seen);
    return LW_OK;
}

lw_status lw_flat_state_advance(header *h, const lw_wave_shape *shape, size_t tokens)
{
    if (h->layers_ahead > 0 && tokens != h->tokens_ahead) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "state gave layer 0 %u tokens, so layer %u cannot take %zu",
                       h->tokens_ahead, h->layers_ahead, tokens);
    }
    *h = (header){fingerprint_of(shape), h->seen, h->layers_ahead + 1, (uint32_t)tokens};
    if (h->layers_ahead == shape->layers) {
        *h = (header){.fingerprint = h->fingerprint, .seen = h->seen + tokens};
    }
    return LW_OK;
}

bool lw_flat_state_ends_block(lw_wave *layers, const header *before, const header *after)
{
    bool ends = after->seen > before->seen && after->seen % LW_BLOCK == 0;
    for (size_t i = 0; ends && i < layers->shape.layers; i++) {
        layers[i].seen = after->seen;
        layers[i].settled = after->seen - LW_BLOCK;
    }
    return ends;
}

lw_status lw_flat_state_read(lw_wave_engine *engine, const lw_flat_state *state, size_t layer,
                             const lw_wave_tokens *tokens)
{
    header next = *header_of(state, 0);
    LW_TRY(lw_flat_state_advance(&next, state->shape, tokens->count));
    LW_TRY(tokens->count > 0 ? lw_wave_read(engine, &state->layers[layer], tokens) : LW_OK);
    if (lw_flat_state_ends_block(state->layers, header_of(state, 0), &next)) {
        lw_wave_settle(engine, state->layers);
    }
    for (size_t head = 0; head < state->shape->heads; head++) {
        *header_of(state, head) = next;
    }
    return LW_OK;
}
