/* What is saved comes back. */
#include <math.h>

#include "base/numbers.h"
#include "saving.h"
#include "stream/stream.h"

static void assert_same_recall(const lw_stream *one, const lw_stream *other)
{
    lw_recall_info a = recall_info_of(one);
    lw_recall_info b = recall_info_of(other);
    assert_int_equal(a.state, b.state);
    assert_string_equal(a.message, b.message);
    assert_int_equal(a.tape_tokens, b.tape_tokens);
    assert_int_equal(a.passages, b.passages);
    assert_true(a.lookup == b.lookup && a.needs_whole == b.needs_whole);
    for (size_t i = 0; i < a.passages; i++) {
        lw_passage p = passage_of(one, i);
        lw_passage q = passage_of(other, i);
        assert_string_equal(p.source, q.source);
        assert_string_equal(p.text, q.text);
        assert_string_equal(p.heading, q.heading);
        assert_true(p.first_line == q.first_line && p.last_line == q.last_line &&
                    p.first_token == q.first_token && p.tokens == q.tokens && p.length == q.length);
    }
}

/* Through a reply, a fold, a recall and another fold. */
static void assert_go_on_alike(lw_stream *one, lw_stream *other)
{
    assert_int_equal(info_of(one).tokens, info_of(other).tokens);
    assert_int_equal(info_of(one).skimmed_tokens, info_of(other).skimmed_tokens);
    assert_int_equal(info_of(one).state_bytes, info_of(other).state_bytes);
    assert_same_recall(one, other);
    for (int i = 0; i < 12 && lw_stream_logits(one); i++) {
        assert_int_equal(say_next(one), say_next(other));
    }
    assert_true(go_on_alike(one, other));
    (void)ask_for(one, "Whose lynx?", "");
    (void)ask_for(other, "Whose lynx?", "");
    assert_same_recall(one, other);
    assert_true(go_on_alike(one, other));
}

static void check_round_trip(lw_stream *stream, const lw_model *model, const char *folder)
{
    test_path first = test_join(folder, "first.state");
    test_path second = test_join(folder, "second.state");
    assert_ok(lw_stream_save(stream, first.text, NULL));
    lw_stream *loaded = load_stream(model, first.text);
    assert_ok(lw_stream_save(loaded, second.text, NULL));
    file_bytes saved = bytes_of(first.text);
    assert_file_is(second.text, saved);
    free(saved.data);
    assert_go_on_alike(stream, loaded);
    lw_stream_free(loaded);
}

static void a_loaded_stream_goes_on_to_the_bit(void **state)
{
    tiny_model models[] = {small_mixed_model(), small_sliding_model(), small_mixed_model()};
    models[2].config.family = "llama";
    models[2].config.extras = 0;
    models[2].config.layers = 2;
    /* New; before, at and after the first fold; amid the planning of later ones; grown, if exact. */
    const uint64_t positions[] = {0, 70, 128, 129, 240, 383, 620, 1130};
    for (size_t m = 0; m < LW_COUNT(models); m++) {
        lw_model *model = write_and_load(&models[m], *state);
        for (lw_attention attention = LW_ATTENTION_WAVE; attention <= LW_ATTENTION_WINDOW; attention++) {
            bool every = m == 0 && attention == LW_ATTENTION_WAVE;
            size_t end = m == 0 && attention == LW_ATTENTION_EXACT ? 8 : 7;
            for (size_t i = every ? 0 : 5; i < end; i++) {
                lw_stream_options options = small_options(*state, attention);
                options.pinned = i % 2 ? 9 : 0;
                lw_stream *stream = create_stream(model, options);
                if (positions[i] > 0) {
                    tell_story(stream, positions[i]);
                }
                assert_true(attention == LW_ATTENTION_EXACT || i < 6 || recall_info_of(stream).passages > 0);
                check_round_trip(stream, model, *state);
                lw_stream_free(stream);
            }
        }
        lw_model_free(model);
    }
}

static void any_sizes_come_back(void **state)
{
    tiny_model tiny = small_mixed_model();
    tiny.config.layers = 6;
    tiny.config.heads = 2;
    tiny.config.head_size = 40;
    lw_model *model = write_and_load(&tiny, *state);
    uint64_t random = 1;
    for (int round = 0; round < 6; round++) {
        lw_stream_options options = small_options(*state, LW_ATTENTION_WAVE);
        options.window = 1 + (uint32_t)(lw_random_next(&random) % (round % 2 ? 200 : 30));
        options.cells = 1 + (uint32_t)(lw_random_next(&random) % 200);
        options.pinned = (uint32_t)(lw_random_next(&random) % 150);
        options.horizon = round % 3 ? 0 : 560;
        options.recall = round % 4 ? options.recall : NULL;
        lw_stream *stream = create_stream(model, options);
        tell_story(stream, 300 + lw_random_next(&random) % 700);
        if (options.recall && round % 3) { /* which leaves no logits */
            lw_stream_skim(stream, (lw_token[]){'a', 'b', '\n'}, 3);
        }
        check_round_trip(stream, model, *state);
        lw_stream_free(stream);
    }
    lw_model_free(model);
}

static void a_short_chat_is_a_small_file(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = create_stream(model, (lw_stream_options)LW_STREAM_OPTIONS_INIT);
    feed_text(stream, "Hello.");
    test_path path = test_join(*state, "short.state");
    assert_ok(lw_stream_save(stream, path.text, NULL));
    file_bytes saved = bytes_of(path.text);
    assert_true(saved.size < info_of(stream).state_bytes / 30);
    free(saved.data);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void the_note_the_snapshot_and_what_is_waiting_come_back(void **state)
{
    tiny_model tiny = small_mixed_model();
    lw_model *model = write_and_load(&tiny, *state);
    lw_stream *stream = create_stream(model, small_options(*state, LW_ATTENTION_WAVE));
    tell_story(stream, 500);
    assert_ok(lw_stream_mark(stream, "early", 3));
    lw_snapshot *snapshot = NULL;
    assert_ok(lw_snapshot_take(&snapshot, stream));
    feed_filler(stream, 5, 1);
    assert_ok(lw_stream_mark(stream, "late", 5));
    lw_token sampled = 0;
    assert_ok(lw_stream_sample(&sampled, stream, NULL));

    static uint8_t note[(2 << 16) - 4]; /* with its length, it just fills two chunks */
    memset(note + 1, 'n', sizeof note - 1);
    test_path path = test_join(*state, "chat.state");
    assert_ok(lw_stream_save(
        stream, path.text,
        &(lw_stream_save_options){sizeof(lw_stream_save_options), note, sizeof note, .snapshot = snapshot}));
    file_bytes kept = {0};
    lw_snapshot *restorable = NULL;
    lw_stream *loaded = NULL;
    assert_ok(lw_stream_load(&loaded, model, path.text,
                             &(lw_stream_load_options){sizeof(lw_stream_load_options), *state, keep_note,
                                                       &restorable, .user = &kept}));
    assert_true(kept.size == sizeof note && memcmp(kept.data, note, sizeof note) == 0 &&
                !kept.data[kept.size]);
    free(kept.data);

    const char *const sources[] = {"late", "early"};
    lw_stream *both[] = {stream, loaded};
    for (size_t round = 0; round < LW_COUNT(sources); round++) {
        for (size_t i = 0; i < LW_COUNT(both); i++) {
            assert_ok(lw_stream_feed(both[i], &sampled, 1, NULL, NULL));
            assert_ok(lw_stream_save(both[i], test_join(*state, i ? "b" : "a").text, NULL));
            feed_text(both[i], "\nRufus owns your oryx.\n");
            feed_filler(both[i], 6, 2);
            assert_string_equal(ask_for(both[i], "Whose oryx?", "Rufus").source, sources[round]);
        }
        file_bytes unbroken = bytes_of(test_join(*state, "a").text);
        assert_file_is(test_join(*state, "b").text, unbroken);
        free(unbroken.data);
        assert_go_on_alike(stream, loaded);
        assert_ok(lw_snapshot_restore(stream, snapshot));
        assert_ok(lw_snapshot_restore(loaded, restorable));
    }
    lw_stream_reset(stream);
    lw_stream_reset(loaded);
    tell_story(stream, 80);
    tell_story(loaded, 80);
    assert_go_on_alike(stream, loaded);
    assert_fails(
        lw_stream_save(stream, path.text,
                       &(lw_stream_save_options){sizeof(lw_stream_save_options), .snapshot = snapshot}),
        LW_ERROR_ARGUMENT, "stale");
    lw_snapshot_free(restorable);
    lw_snapshot_free(snapshot);
    lw_stream_free(loaded);
    lw_stream_free(stream);
    lw_model_free(model);
}

/* Only the tape reads it, since the model would take long over so many. */
static void pass_over_line(lw_stream *stream, uint64_t seed)
{
    lw_token line[40];
    for (size_t i = 0; i < LW_COUNT(line); i++) {
        line[i] = i % 5 < 4 ? (lw_token)('a' + lw_random_next(&seed) % 8) : ' ';
    }
    line[LW_COUNT(line) - 1] = '\n';
    lw_stream_skim(stream, line, LW_COUNT(line));
}

static void a_full_tape_goes_on_losing_the_same_tokens(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream_options options = recall_options(*state, LW_TAPE_LEAST_LIMIT);
    options.attention = LW_ATTENTION_WINDOW;
    lw_stream *stream = create_stream(model, options);
    assert_ok(lw_stream_mark(stream, "long.txt", 1));
    size_t lines = 0;
    for (; recall_info_of(stream).state != LW_RECALL_FULL; lines++) {
        pass_over_line(stream, lines);
        if (lines == 500) {
            feed_text(stream, "Molly owns your lynx.\n");
        }
    }
    test_path path = test_join(*state, "full.state");
    assert_ok(lw_stream_save(stream, path.text, NULL));
    lw_stream *loaded = load_stream(model, path.text);
    assert_non_null(ask_for(stream, "Whose lynx?", "Molly").text);
    assert_string_equal(ask_for(loaded, "Whose lynx?", "Molly").source, "long.txt");
    assert_same_recall(stream, loaded);
    for (size_t end = 3 * lines; lines < end; lines++) {
        pass_over_line(stream, lines);
        pass_over_line(loaded, lines);
        assert_int_equal(recall_info_of(stream).tape_tokens, recall_info_of(loaded).tape_tokens);
    }
    lw_stream_free(loaded);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void a_failed_tape_keeps_its_reason(void **state)
{
    tiny_model tiny = small_mixed_model();
    lw_model *model = write_and_load(&tiny, *state);
    lw_stream *stream =
        create_stream(model, small_options(test_join(*state, "missing").text, LW_ATTENTION_WAVE));
    tell_story(stream, 300);
    assert_int_equal(recall_info_of(stream).state, LW_RECALL_FAILED);
    test_path path = test_join(*state, "without.state");
    assert_fails(lw_stream_save(stream, path.text, NULL), LW_ERROR_IO, "could then never recall");
    assert_ok(lw_stream_save(
        stream, path.text,
        &(lw_stream_save_options){sizeof(lw_stream_save_options), .flags = LW_SAVE_WITHOUT_TAPE}));
    lw_stream *loaded = load_stream(model, path.text);
    assert_string_equal(recall_info_of(loaded).message, recall_info_of(stream).message);
    check_round_trip(loaded, model, *state); /* there is nothing more to lose */
    lw_stream_free(loaded);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void assert_near(const float *logits, const float *expected)
{
    for (size_t i = 0; i < VOCAB; i++) {
        assert_true(fabsf(logits[i] - expected[i]) < 0.02F);
    }
}

static void a_file_opens_under_other_kernels(void **state)
{
    tiny_model tiny = small_mixed_model();
    lw_model *model = write_and_load(&tiny, *state);
    assert_int_equal(setenv("LONGWAVE_KERNELS", "plain", 1), 0);
    lw_model *plain = load_tiny(*state, LW_WEIGHTS_F32, 2);
    assert_int_equal(unsetenv("LONGWAVE_KERNELS"), 0);

    lw_stream *stream = create_stream(model, small_options(*state, LW_ATTENTION_WAVE));
    tell_story(stream, 620);
    test_path path = test_join(*state, "moved.state");
    assert_ok(lw_stream_save(stream, path.text, NULL));
    lw_stream *moved = load_stream(plain, path.text);
    feed_text(stream, "So?");
    feed_text(moved, "So?");
    assert_near(lw_stream_logits(moved), lw_stream_logits(stream));
    lw_stream_free(moved);
    lw_stream_free(stream);
    lw_model_free(plain);
    lw_model_free(model);
}

/* Each was saved after a story of 632 tokens, with small_options(), passages, a snapshot from before the
 * first token, and a waiting mark. Its note is the logits that the unbroken stream had after its next tokens.
 * It must never be made anew.
 *
 * Loading passes over the recalled tokens of versions 1 and 2. So their reply and logits are those that
 * version 1's library gave once it had emptied its slots. */
typedef struct sample {
    const char *path;
    lw_token reply[6];
    const char *logits; /* a file, in place of the note */
    uint64_t skimmed;
} sample;

static void check_sample(const sample *s, const char *folder)
{
    tiny_model tiny = small_mixed_model();
    lw_model *model = write_and_load(&tiny, folder);
    file_bytes note = {0};
    lw_snapshot *snapshot = NULL;
    lw_stream *stream = NULL;
    assert_ok(lw_stream_load(&stream, model, s->path,
                             &(lw_stream_load_options){sizeof(lw_stream_load_options), folder, keep_note,
                                                       &snapshot, .user = &note}));
    lw_stream_info info = info_of(stream);
    assert_true(info.tokens == 632 && info.window == 32 && info.cells == 64 && info.horizon == 300 &&
                info.recall_slots == 96 && info.skimmed_tokens == s->skimmed);
    assert_true(recall_info_of(stream).tape_tokens == 632 &&
                recall_info_of(stream).lookup == LW_LOOKUP_FOUND);
    assert_non_null(strstr(passage_of(stream, 0).text, "Molly owns your lynx."));
    for (size_t i = 0; i < LW_COUNT(s->reply); i++) {
        assert_int_equal(say_next(stream), s->reply[i]);
    }
    assert_int_equal(note.size, VOCAB * sizeof(float));
    if (s->logits) {
        free(note.data);
        note = bytes_of(s->logits);
    }
    assert_near(lw_stream_logits(stream), (const float *)note.data);

    feed_text(stream, "\nRufus owns your oryx.\n");
    feed_filler(stream, 8, 1);
    assert_string_equal(ask_for(stream, "Whose oryx?", "Rufus").source, "turn 2");
    lw_passage found = ask_for(stream, "Whose lynx?", "Molly");
    assert_string_equal(found.source, "story.txt");
    assert_in_range(11, found.first_line, found.last_line);
    assert_ok(lw_snapshot_restore(stream, snapshot));
    assert_int_equal(info_of(stream).tokens, 0);
    free(note.data);
    lw_snapshot_free(snapshot);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void the_sample_of_each_version_opens(void **state)
{
    static const sample samples[] = {
        {SAMPLES "/version1.state", {249, 195, 43, 143, 80, 229}, SAMPLES "/unrecalled.logits", 0},
        {SAMPLES "/version2.state", {249, 195, 43, 143, 80, 229}, SAMPLES "/unrecalled.logits", 0},
        {SAMPLES "/version3.state", {243, 89, 118, 171, 217, 245}, NULL, 200},
    };
    for (size_t i = 0; i < LW_COUNT(samples); i++) {
        check_sample(&samples[i], *state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_loaded_stream_goes_on_to_the_bit),
        test_in_folder(any_sizes_come_back),
        test_in_folder(a_short_chat_is_a_small_file),
        test_in_folder(the_note_the_snapshot_and_what_is_waiting_come_back),
        test_in_folder(a_full_tape_goes_on_losing_the_same_tokens),
        test_in_folder(a_failed_tape_keeps_its_reason),
        test_in_folder(a_file_opens_under_other_kernels),
        test_in_folder(the_sample_of_each_version_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
