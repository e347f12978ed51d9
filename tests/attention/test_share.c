/* Layers that share their cells. */
#include <math.h>

#include "rig.h"

enum {
    SIZE = 32,
    LAYERS = 5,
    CELLS = 150, /* not whole panels */
    TOKENS = 1536,
    KINDS = 6
};

/* A dull layer has only a few kinds of token, with keys in the pair that hardly rotates. Merging them costs
 * nothing. */
static rig *uneven_rig(unsigned dull_layers, size_t threads)
{
    lw_wave_shape shape = {.layers = LAYERS,
                           .heads = 1,
                           .group = 2,
                           .sinks = LW_SINKS,
                           .window = 128,
                           .cells = CELLS,
                           .horizon = 4096};
    rig *r = rig_create(shape, SIZE, TOKENS, threads);
    for (size_t row = 0; row < (size_t)LAYERS * TOKENS; row++) {
        for (size_t i = 0; (dull_layers >> row / TOKENS & 1) && i < SIZE; i++) {
            r->k[row * SIZE + i] = i == SIZE - 1 ? (float)(row % KINDS) / 2 : 0;
            r->v[row * SIZE + i] = i == row % KINDS ? 1 : 0;
        }
    }
    return r;
}

static size_t quota(const rig *r, size_t layer)
{
    return lw_quota(&r->wave->shape, lw_wave_ledger(&r->wave[layer], 0)->gained);
}

/* The patterns move runs both ways, and bring quotas to both of their bounds. */
static void room_goes_to_layers_whose_merges_are_dear_and_no_cell_is_lost(void **state)
{
    (void)state;
    const unsigned patterns[] = {0x03, 0x18, 0x0A, 0x1B};
    for (size_t i = 0; i < LW_COUNT(patterns); i++) {
        rig *r = uneven_rig(patterns[i], 1 + i % 3);
        for (size_t end = 384; end <= TOKENS; end += LW_BLOCK) {
            assert_ok(rig_read(r, end, 128));
            size_t total = 0;
            for (size_t layer = 0; layer < LAYERS; layer++) {
                assert_in_range(quota(r, layer), CELLS / 8, 3 * CELLS);
                rig_check_moments(r, layer);
                total += quota(r, layer);
            }
            assert_int_equal(total, LAYERS * CELLS);
        }
        for (size_t layer = 0; layer < LAYERS; layer++) {
            assert_int_equal(quota(r, layer) < CELLS, patterns[i] >> layer & 1);
        }
        rig_free(r);
    }
}

static void a_copy_goes_on_like_its_original_and_a_reset_state_like_a_new_one(void **state)
{
    (void)state;
    rig *original = uneven_rig(0x0A, 1);
    rig *r = uneven_rig(0x0A, 3);
    size_t bytes = LAYERS * lw_wave_bytes(&r->wave->shape);
    assert_ok(rig_read(original, 880, 128));
    for (size_t layer = 0; layer < LAYERS; layer++) {
        lw_wave_copy(&r->wave[layer], &original->wave[layer]);
    }
    assert_ok(rig_read(original, TOKENS, 128));
    assert_ok(rig_read(r, TOKENS, 5));
    assert_memory_equal(r->wave->blocks, original->wave->blocks, bytes);

    for (size_t layer = 0; layer < LAYERS; layer++) {
        lw_wave_reset(&r->wave[layer]);
    }
    assert_ok(rig_read(r, TOKENS, 128));
    assert_memory_equal(r->wave->blocks, original->wave->blocks, bytes);
    rig_free(r);
    rig_free(original);
}

/* Each touches only what either state has filled, and must still leave no other byte behind. */
static void copying_and_resetting_are_whole_at_any_length(void **state)
{
    (void)state;
    const size_t lengths[] = {0, 1, 127, 128, 200, 256, 300, 400, 880};
    for (size_t i = 0; i < LW_COUNT(lengths) * LW_COUNT(lengths); i++) {
        rig *from = uneven_rig(0x0A, 1);
        rig *to = uneven_rig(0x05, 1);
        size_t bytes = LAYERS * lw_wave_bytes(&to->wave->shape);
        assert_ok(rig_read(from, lengths[i / LW_COUNT(lengths)], 128));
        assert_ok(rig_read(to, lengths[i % LW_COUNT(lengths)], 128));
        for (size_t layer = 0; layer < LAYERS; layer++) {
            lw_wave_copy(&to->wave[layer], &from->wave[layer]);
        }
        assert_memory_equal(to->wave->blocks, from->wave->blocks, bytes);
        for (size_t layer = 0; layer < LAYERS; layer++) {
            lw_wave_reset(&to->wave[layer]);
        }
        assert_true(to->wave->blocks[0] == 0 &&
                    memcmp(to->wave->blocks, to->wave->blocks + 1, bytes - 1) == 0);
        rig_free(to);
        rig_free(from);
    }
}

/* With too few cells to trade, and past the horizon, where cells are rotated. */
static void each_layer_reads_and_folds_by_its_own_scoring(void **state)
{
    (void)state;
    lw_rope ropes[2];
    rig_rope(&ropes[0], SIZE, RIG_BASE);
    lw_rope_init(&ropes[1], SIZE, (long double[SIZE / 2]){0});
    const lw_wave_scoring scorings[] = {{&ropes[0], 0.2F}, {&ropes[1], 0.1F}};
    lw_wave_shape shape = {.layers = 2,
                           .heads = 1,
                           .group = 2,
                           .sinks = LW_SINKS,
                           .window = 40,
                           .cells = LW_PANEL - 1,
                           .horizon = 300,
                           .scorings = scorings};
    rig *mixed = rig_create(shape, SIZE, TOKENS, 1);
    assert_ok(rig_read(mixed, TOKENS, 128));
    for (size_t layer = 0; layer < 2; layer++) {
        const lw_wave_scoring alike[] = {scorings[layer], scorings[layer]};
        shape.scorings = alike;
        rig *r = rig_create(shape, SIZE, TOKENS, 1);
        assert_ok(rig_read(r, TOKENS, 128));
        assert_memory_equal(rig_rows(mixed, layer * TOKENS, TOKENS).out,
                            rig_rows(r, layer * TOKENS, TOKENS).out,
                            TOKENS * r->all.q_stride * sizeof(float));
        rig_free(r);
    }
    rig_free(mixed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(room_goes_to_layers_whose_merges_are_dear_and_no_cell_is_lost),
        cmocka_unit_test(a_copy_goes_on_like_its_original_and_a_reset_state_like_a_new_one),
        cmocka_unit_test(copying_and_resetting_are_whole_at_any_length),
        cmocka_unit_test(each_layer_reads_and_folds_by_its_own_scoring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
