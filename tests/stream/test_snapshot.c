#include "stream/snapshot.h"

#include <math.h>

#include "model/model.h"
#include "story.h"

static void begin(lw_stream *stream)
{
    feed_filler(stream, 5, 0);
    feed_text(stream, "Molly owns your lynx.\n");
    feed_filler(stream, 19, 1);
    (void)ask_for(stream, "Whose lynx?", "");
    assert_ok(lw_stream_mark(stream, "kept", 1));
}

static lw_token draw(lw_stream *stream)
{
    lw_token token = 0;
    assert_ok(lw_stream_sample(&token, stream, &(lw_sampling){sizeof(lw_sampling), 100, .top_p = 1}));
    return token;
}

/* Long enough for exact attention to grow, and for the tape to reach its file. */
static void stray(lw_stream *stream, size_t lines)
{
    (void)draw(stream);
    assert_ok(lw_stream_mark(stream, "lost", 1));
    feed_text(stream, "Trixy owns your oryx.\n");
    feed_filler(stream, lines, 2);
    (void)ask_for(stream, "Whose oryx?", "");
}

static void a_restored_stream_is_as_one_that_never_strayed(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    for (lw_attention attention = LW_ATTENTION_WAVE; attention <= LW_ATTENTION_WINDOW; attention++) {
        lw_stream_options options = recall_options(*state, 0);
        options.attention = attention;
        bool exact = attention == LW_ATTENTION_EXACT;
        lw_stream *stream = create_stream(model, options);
        begin(stream);
        lw_snapshot *snapshot = NULL;
        assert_ok(lw_snapshot_take(&snapshot, stream));

        for (size_t round = 0; round < 2; round++) {
            lw_stream *straight = create_stream(model, options);
            begin(straight);
            stray(stream, round == 0 || exact ? 20 : 500);
            assert_ok(lw_snapshot_restore(stream, snapshot));
            assert_int_equal(info_of(stream).state_bytes, info_of(straight).state_bytes);
            assert_int_equal(draw(stream), draw(straight));
            assert_true(exact || strstr(passage_of(stream, 0).text, "lynx"));

            lw_stream *both[] = {stream, straight};
            for (size_t i = 0; i < 2; i++) {
                feed_text(both[i], "Rufus owns your oryx.\n");
                feed_filler(both[i], 15, 3);
                assert_null(ask_for(both[i], "Whose oryx?", "Trixy").text);
                assert_true(exact || strcmp(passage_of(both[i], 0).source, "kept") == 0);
            }
            assert_true(go_on_alike(stream, straight));
            lw_stream_free(straight);
        }
        lw_snapshot_free(snapshot);
        lw_stream_free(stream);
    }
    lw_model_free(model);
}

static void a_snapshot_mends_a_poisoned_stream(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = create_stream(model, recall_options(*state, 0));
    lw_stream *straight = create_stream(model, recall_options(*state, 0));
    begin(stream);
    begin(straight);
    lw_snapshot *snapshot = NULL;
    assert_ok(lw_snapshot_take(&snapshot, stream));

    float *gain = (float *)model->weights.layers[1].of[LW_ROLE_ATTENTION_NORM].data;
    float kept = *gain;
    *gain = NAN;
    assert_int_equal(lw_stream_feed(stream, (lw_token[]){1}, 1, NULL, NULL), LW_ERROR_NUMERIC);
    *gain = kept;
    lw_snapshot *refused = NULL;
    assert_int_equal(lw_snapshot_take(&refused, stream), LW_ERROR_NUMERIC);
    assert_int_equal(lw_stream_recall(stream, "lynx", 4, NULL, NULL), LW_ERROR_NUMERIC);

    assert_ok(lw_snapshot_restore(stream, snapshot));
    assert_true(go_on_alike(stream, straight));
    lw_snapshot_free(snapshot);
    lw_stream_free(straight);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void a_rewind_keeps_the_random_numbers_going(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = create_stream(model, recall_options(*state, 0));
    lw_stream *straight = create_stream(model, recall_options(*state, 0));
    lw_snapshot *snapshot = NULL;
    assert_ok(lw_snapshot_take(&snapshot, stream));
    begin(stream);
    begin(straight);
    assert_ok(lw_snapshot_retake(snapshot, stream));
    assert_in_range(lw_snapshot_bytes(snapshot), 1, info_of(stream).state_bytes);

    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(draw(stream), draw(straight));
        feed_filler(stream, 1, 2);
        assert_ok(lw_snapshot_rewind(stream, snapshot));
    }
    assert_true(go_on_alike(stream, straight));
    lw_snapshot_free(snapshot);
    lw_stream_free(straight);
    lw_stream_free(stream);
    lw_model_free(model);
}

static lw_snapshot *take(lw_stream *stream)
{
    lw_snapshot *snapshot = NULL;
    assert_ok(lw_snapshot_take(&snapshot, stream));
    return snapshot;
}

static void a_stale_or_foreign_snapshot_is_refused(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = create_stream(model, recall_options(*state, 0));
    lw_stream *other = create_stream(model, recall_options(*state, 0));
    lw_snapshot *snapshots[3];
    for (size_t i = 0; i < LW_COUNT(snapshots); i++) {
        feed_filler(stream, 1, i);
        snapshots[i] = take(stream);
    }
    lw_snapshot *twin = take(stream);
    assert_fails(lw_snapshot_restore(other, twin), LW_ERROR_ARGUMENT, "another stream's");
    assert_ok(lw_snapshot_restore(stream, snapshots[2]));
    assert_ok(lw_snapshot_restore(stream, twin));

    assert_ok(lw_snapshot_restore(stream, snapshots[1]));
    feed_filler(stream, 2, 9);
    assert_fails(lw_snapshot_restore(stream, snapshots[2]), LW_ERROR_ARGUMENT, "stale");
    assert_fails(lw_snapshot_rewind(stream, twin), LW_ERROR_ARGUMENT, "stale");
    assert_int_equal(info_of(stream).tokens, 160);
    assert_ok(lw_snapshot_retake(twin, stream));
    assert_ok(lw_snapshot_restore(stream, twin));
    assert_ok(lw_snapshot_restore(stream, snapshots[0]));

    lw_stream_reset(stream);
    feed_filler(stream, 2, 9);
    assert_fails(lw_snapshot_restore(stream, snapshots[0]), LW_ERROR_ARGUMENT, "stale");

    lw_stream *unlike = small_stream(model, LW_ATTENTION_WAVE);
    assert_fails(lw_snapshot_retake(twin, unlike), LW_ERROR_ARGUMENT, "settings");
    assert_fails(lw_snapshot_adopt(unlike, twin), LW_ERROR_ARGUMENT, "settings");
    assert_fails(lw_snapshot_adopt(stream, twin), LW_ERROR_ARGUMENT, "the tape has 80 tokens");
    feed_filler(stream, 2, 9);
    assert_fails(lw_snapshot_adopt(stream, twin), LW_ERROR_ARGUMENT, "behind it");
    assert_fails(lw_snapshot_adopt(other, twin), LW_ERROR_ARGUMENT, "the tape has 0 tokens");
    lw_stream_free(unlike);

    assert_ok(lw_snapshot_retake(twin, other));
    lw_stream_free(other);
    assert_fails(lw_snapshot_restore(stream, twin), LW_ERROR_ARGUMENT, "stale");
    lw_stream_free(stream);
    lw_snapshot_free(twin);
    for (size_t i = 0; i < LW_COUNT(snapshots); i++) {
        lw_snapshot_free(snapshots[i]);
    }
    lw_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_restored_stream_is_as_one_that_never_strayed),
        test_in_folder(a_snapshot_mends_a_poisoned_stream),
        test_in_folder(a_rewind_keeps_the_random_numbers_going),
        test_in_folder(a_stale_or_foreign_snapshot_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
