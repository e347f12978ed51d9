/* States that are nothing but bytes. */
#include <stdlib.h>

#include "attention/flat_state.h"
#include "rig.h"

enum {
    SIZE = 24,
    LAYERS = 3,
    HEADS = 2,
    TOKENS = 1024,
    GAP = 8 /* between heads */
};

/* Layer 0 has only zeros, so it gives cells to the others. */
static rig *sharing_rig(void)
{
    lw_wave_shape shape = {.layers = LAYERS,
                           .heads = HEADS,
                           .group = 2,
                           .sinks = LW_SINKS,
                           .window = 40,
                           .cells = 70,
                           .horizon = 400};
    rig *r = rig_create(shape, SIZE, TOKENS, 1);
    memset(r->k, 0, sizeof(float) * TOKENS * HEADS * SIZE);
    memset(r->v, 0, sizeof(float) * TOKENS * HEADS * SIZE);
    return r;
}

static lw_flat_state empty_state(const rig *r)
{
    size_t stride = lw_flat_state_bytes(&r->wave->shape) + GAP;
    return (lw_flat_state){&r->wave->shape, lw_alloc(HEADS * stride - GAP, 1), stride,
                           lw_alloc(LAYERS, sizeof(lw_wave))};
}

static void free_state(const lw_flat_state *state)
{
    free(state->memory);
    free(state->layers);
}

static lw_status read_layer(rig *r, const lw_flat_state *state, size_t layer, size_t at, size_t *count)
{
    size_t room = 0;
    lw_status status = lw_flat_state_open(&room, state, layer);
    *count = lw_min(*count, room);
    lw_wave_tokens some = rig_rows(r, layer * TOKENS + at, *count);
    return status == LW_OK ? lw_flat_state_read(r->engine, state, layer, &some) : status;
}

static lw_status read_range(rig *r, const lw_flat_state *state, size_t at, size_t end, size_t most)
{
    lw_status status = LW_OK;
    for (size_t count = 0; at < end && status == LW_OK; at += count) {
        count = lw_min(most, end - at);
        for (size_t layer = 0; layer < LAYERS && status == LW_OK; layer++) {
            status = read_layer(r, state, layer, at, &count);
        }
    }
    return status;
}

static void it_gives_the_bits_of_a_stream_however_the_tokens_are_cut(void **unused)
{
    (void)unused;
    rig *stream = sharing_rig();
    assert_ok(rig_read(stream, TOKENS, 7));
    assert_true(lw_wave_ledger(stream->wave, 0)->gained < 0);

    rig *r = sharing_rig();
    lw_flat_state states[] = {empty_state(r), empty_state(r)};
    for (size_t i = 0; i < LW_COUNT(states); i++) {
        assert_ok(read_range(r, &states[i], 0, TOKENS, i == 0 ? LW_BLOCK : 11));
        assert_memory_equal(r->all.out, stream->all.out, sizeof(float) * LAYERS * TOKENS * r->all.q_stride);
    }
    assert_memory_equal(states[0].memory, states[1].memory, HEADS * states[0].stride - GAP);
    free_state(&states[0]);
    free_state(&states[1]);
    rig_free(r);
    rig_free(stream);
}

static void layers_must_take_turns_with_equal_tokens(void **unused)
{
    (void)unused;
    rig *r = sharing_rig();
    lw_flat_state state = empty_state(r);
    assert_fails(read_layer(r, &state, 1, 0, &(size_t){5}), LW_ERROR_ARGUMENT, "waiting for layer 0");
    assert_ok(read_layer(r, &state, 0, 0, &(size_t){5}));
    assert_fails(read_layer(r, &state, 0, 0, &(size_t){5}), LW_ERROR_ARGUMENT, "waiting for layer 1");
    assert_fails(read_layer(r, &state, 1, 0, &(size_t){6}), LW_ERROR_ARGUMENT, "cannot take 6");
    assert_ok(read_layer(r, &state, 1, 0, &(size_t){5}));
    free_state(&state);
    rig_free(r);
}

/* Some land on the counters and ledgers, and the others anywhere. */
static void scribble(const lw_flat_state *state, uint64_t *seed)
{
    static const uint32_t words[] = {0,        1,          2,          UINT32_MAX, INT32_MAX,
                                     1U << 31, 0x7F800000, 0xBF800000, 0x7F000000};
    size_t head = lw_random_next(seed) % HEADS;
    uint8_t *start = state->memory + head * state->stride;
    size_t bytes = state->stride - GAP;
    size_t runs = 1;
    switch (lw_random_next(seed) % 4) {
    case 0:
        bytes = 24;
        break;
    case 1:
        start = (uint8_t *)lw_wave_ledger(&state->layers[lw_random_next(seed) % LAYERS], head);
        bytes = sizeof(lw_ledger);
        break;
    case 2:
        start = state->layers->arenas + head * state->stride;
        bytes = (size_t)(state->memory + (head + 1) * state->stride - GAP - start);
        runs = 2000;
        break;
    default:
        runs = 100;
    }
    for (size_t i = 0; i < runs; i++) {
        uint64_t choice = lw_random_next(seed);
        uint32_t word = choice % 4 ? words[choice / 4 % LW_COUNT(words)] : (uint32_t)(choice >> 32);
        memcpy(start + lw_random_next(seed) % (bytes / sizeof word) * sizeof word, &word, sizeof word);
    }
}

/* The sanitizers watch the ends of the memory, and the gap between heads shows a write past the first. */
static void damage_is_refused_or_stays_within_the_state(void **unused)
{
    (void)unused;
    enum {
        TRIALS = 60,
        READ = 630
    };
    rig *r = sharing_rig();
    lw_flat_state sound = empty_state(r);
    lw_flat_state state = empty_state(r);
    assert_ok(read_range(r, &sound, 0, READ, LW_BLOCK));
    size_t refused = 0;
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        memcpy(state.memory, sound.memory, HEADS * state.stride - GAP);
        assert_ok(lw_flat_state_open(&(size_t){0}, &state, 0));
        scribble(&state, &(uint64_t){trial});
        lw_status status = read_range(r, &state, READ, READ + 140, LW_BLOCK);
        if (status != LW_OK) {
            assert_fails(status, LW_ERROR_ARGUMENT, "state is");
            refused++;
        }
        assert_memory_equal(state.memory + state.stride - GAP, (uint8_t[GAP]){0}, GAP);
    }
    assert_in_range(refused, TRIALS / 5, TRIALS * 4 / 5);
    free_state(&sound);
    free_state(&state);
    rig_free(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_gives_the_bits_of_a_stream_however_the_tokens_are_cut),
        cmocka_unit_test(layers_must_take_turns_with_equal_tokens),
        cmocka_unit_test(damage_is_refused_or_stays_within_the_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
