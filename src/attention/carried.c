/* Merges are planned in the same call that makes them, not over the end of the block as in a stream. The
 * result is the same, no stored plan has to be trusted, and a head's bytes do not depend on how many others
 * there are.
 */
#include "attention/carried.h"

#include "attention/share.h"
#include "attention/state.h"
#include "base/error.h"

#define MOST_TOKENS (UINT64_C(1) << 62)

/* Each head's bytes start with one, in a cache line of its own. */
typedef struct header {
    uint64_t fingerprint; /* of the shape; 0 while the state is empty */
    uint64_t seen;        /* by all the layers */
    uint32_t layers_ahead;
    uint32_t tokens_ahead; /* that those layers have read beyond `seen` */
} header;

size_t lw_carried_bytes(const lw_wave_shape *shape)
{
    lw_wave_shape one_head = *shape;
    one_head.heads = 1;
    return LW_CACHE_LINE + shape->layers * lw_wave_bytes(&one_head);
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
    return mix(mix(0, settings, LW_COUNT(settings)), shape->rope->steps, shape->rope->head_size / 2) | 1;
}

static header *header_of(const lw_carried *state, size_t head)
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

lw_status lw_carried_open(size_t *room, const lw_carried *state, size_t layer)
{
    const header first = *header_of(state, 0);
    LW_TRY(check_header(&first, state->shape, layer));
    lw_wave_init_by_head(state->layers, state->shape, state->memory + LW_CACHE_LINE, state->stride);
    for (size_t i = 0; i < state->shape->layers; i++) {
        state->layers[i].seen = first.seen;
        state->layers[i].settled = first.seen;
    }
    for (size_t head = 0; head < state->shape->heads; head++) {
        if (memcmp(header_of(state, head), &first, sizeof first) != 0 ||
            !lw_share_is_sound(state->layers, head)) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "state is damaged in head %zu", head);
        }
    }
    *room = lw_wave_room(first.seen);
    return LW_OK;
}

static void end_block(lw_wave_engine *engine, const lw_carried *state, uint64_t end)
{
    for (size_t i = 0; i < state->shape->layers; i++) {
        state->layers[i].seen = end;
        state->layers[i].settled = end - LW_BLOCK;
    }
    lw_wave_settle(engine, state->layers);
}

lw_status lw_carried_read(lw_wave_engine *engine, const lw_carried *state, size_t layer,
                          const lw_wave_tokens *tokens)
{
    uint32_t due = header_of(state, 0)->tokens_ahead;
    if (layer > 0 && tokens->count != due) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "state gave layer 0 %u tokens, so layer %zu cannot take %zu", due,
                       layer, tokens->count);
    }
    lw_wave *wave = &state->layers[layer];
    LW_TRY(tokens->count > 0 ? lw_wave_read(engine, wave, tokens) : LW_OK);

    header next = {fingerprint_of(state->shape), wave->settled, (uint32_t)layer + 1, (uint32_t)tokens->count};
    if (layer + 1 == state->shape->layers) {
        next = (header){.fingerprint = next.fingerprint, .seen = wave->seen};
        if (tokens->count == lw_wave_room(wave->settled)) {
            end_block(engine, state, next.seen);
        }
    }
    for (size_t head = 0; head < state->shape->heads; head++) {
        *header_of(state, head) = next;
    }
    return LW_OK;
}
