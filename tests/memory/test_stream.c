/* Models and streams, as memory runs out. */
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "formats/folder.h"
#include "model/model.h"
#include "stream/saving.h"
#include "stream/stream.h"
#include "sweep.h"

enum {
    PAST_CAPACITY = 300, /* of small_options() */
    PAST_GROWTH = 1100   /* exact attention has had to grow by then */
};

static const lw_attention kinds[] = {LW_ATTENTION_WAVE, LW_ATTENTION_EXACT};

typedef struct stage {
    char *folder;
    lw_model *model;
} stage;

static tiny_model least_model(size_t layers)
{
    tiny_model tiny = tiny_model_default();
    tiny.config.layers = layers;
    tiny.config.hidden = 32;
    tiny.config.feed_forward = 32;
    tiny.config.head_size = 8;
    return tiny;
}

static int set_stage(void **state)
{
    static stage own;
    tiny_model tiny = least_model(2);
    own.folder = test_folder_create();
    own.model = write_and_load(&tiny, own.folder);
    *state = &own;
    return 0;
}

static int clear_stage(void **state)
{
    stage *own = *state;
    lw_model_free(own->model);
    test_folder_remove(own->folder);
    return 0;
}

#define test_on_stage(test) cmocka_unit_test_setup_teardown(test, set_stage, clear_stage)

static lw_stream_options guided_options(const stage *on, lw_attention attention)
{
    lw_stream_options options = small_options(on->folder, attention);
    options.guide = true;
    return options;
}

typedef struct prediction {
    float logits[VOCAB];
} prediction;

static prediction go_on(lw_stream *stream)
{
    feed_text(stream, "And then");
    prediction next;
    memcpy(next.logits, lw_stream_logits(stream), sizeof next.logits);
    return next;
}

static void assert_goes_on_to(lw_stream *stream, const prediction *expected)
{
    assert_int_not_equal(recall_info_of(stream).state, LW_RECALL_FAILED);
    assert_memory_equal(go_on(stream).logits, expected->logits, sizeof expected->logits);
}

static void sweep_model(const char *path)
{
    lw_model_options options = LW_MODEL_OPTIONS_INIT;
    options.threads = 3;
    lw_model *first = load_tiny(path, options.weights, 1);
    lw_stream *stream = small_stream(first, LW_ATTENTION_WAVE);
    prediction expected = go_on(stream);
    lw_stream_free(stream);
    for (sweep s = {0}; sweep_next(&s);) {
        lw_model *model = first;
        if (survives(&s, lw_model_load(&model, path, &options))) {
            assert_int_equal(model->fingerprint.label, first->fingerprint.label);
            assert_int_equal(model->fingerprint.weights, first->fingerprint.weights);
            stream = small_stream(model, LW_ATTENTION_WAVE);
            assert_goes_on_to(stream, &expected);
            lw_stream_free(stream);
            lw_model_free(model);
        } else {
            assert_null(model);
        }
    }
    lw_model_free(first);
}

static void loading_a_folder_of_shards(void **state)
{
    tiny_model tiny = least_model(1);
    tiny.shards = 2;
    tiny_model_write(&tiny, *state);
    sweep_model(*state);
}

static void loading_gguf(void **state)
{
    tiny_model tiny = least_model(1);
    sweep_model(tiny_model_write_gguf(&tiny, *state, "tiny.gguf").text);
}

static void listing_a_folder(void **state)
{
    test_write_text(*state, "a", "");
    for (sweep s = {0}; sweep_next(&s);) {
        char *first = NULL;
        if (survives(&s, lw_folder_first(&first, *state, "*"))) {
            assert_string_equal(first, "a");
        }
        free(first);
    }
}

/* The first stream of a model also takes the working space that all of them share. */
static void creating_a_stream(void **state)
{
    const stage *on = *state;
    for (size_t i = 0; i < LW_COUNT(kinds); i++) {
        lw_stream_options options = guided_options(on, kinds[i]);
        lw_stream *stream = create_stream(on->model, options);
        prediction expected = go_on(stream);
        lw_stream_free(stream);
        for (sweep s = {0}; sweep_next(&s);) {
            lw_model *model = load_tiny(on->folder, LW_WEIGHTS_F32, 1);
            if (!survives(&s, lw_stream_create(&stream, model, &options))) {
                assert_null(stream);
                stream = create_stream(model, options);
            }
            assert_goes_on_to(stream, &expected);
            lw_stream_free(stream);
            lw_model_free(model);
        }
    }
}

/* Only qsort() may ask, and it can do without. */
static void reading_skimming_and_folding_need_no_memory(void **state)
{
    const stage *on = *state;
    lw_stream *streams[] = {create_stream(on->model, guided_options(on, LW_ATTENTION_WAVE)),
                            create_stream(on->model, guided_options(on, LW_ATTENTION_WAVE))};
    lw_token *tokens = random_tokens(20000, 1); /* enough for the tape to write to its file */
    for (size_t i = 0; i < LW_COUNT(streams); i++) {
        tell_story(streams[i], 100);
        famine_begin(i == 0 ? SIZE_MAX : 0, true);
        lw_status status = lw_stream_feed(streams[i], tokens, 20000, NULL, NULL);
        lw_stream_skim(streams[i], tokens, 20000);
        (void)famine_end();
        assert_ok(status);
        assert_non_null(ask_for(streams[i], "Whose lynx?", "Molly").text);
    }
    assert_true(go_on_alike(streams[0], streams[1]));
    free(tokens);
    lw_stream_free(streams[0]);
    lw_stream_free(streams[1]);
}

/* Words that match, and words that leave the model to weigh what is asked. */
static void recalling(void **state)
{
    const stage *on = *state;
    const char *const questions[] = {"Whose lynx?", "Summary?"};
    lw_stream *stream = create_stream(on->model, guided_options(on, LW_ATTENTION_WAVE));
    tell_story(stream, PAST_CAPACITY);
    lw_snapshot *start = NULL;
    assert_ok(lw_snapshot_take(&start, stream));
    for (size_t i = 0; i < LW_COUNT(questions); i++) {
        assert_ok(lw_snapshot_restore(stream, start));
        (void)ask_for(stream, questions[i], "");
        prediction expected = go_on(stream);
        for (sweep s = {0}; sweep_next(&s);) {
            assert_ok(lw_snapshot_restore(stream, start));
            if (!survives(&s, lw_stream_recall(stream, questions[i], strlen(questions[i]), NULL, NULL))) {
                assert_int_equal(recall_info_of(stream).passages, 0);
                (void)ask_for(stream, questions[i], "");
            }
            assert_goes_on_to(stream, &expected);
        }
    }
    lw_snapshot_free(start);
    lw_stream_free(stream);
}

static void exact_attention_keeps_what_it_has_read(void **state)
{
    const stage *on = *state;
    lw_token *tokens = random_tokens(PAST_GROWTH, 1);
    lw_stream *stream = small_stream(on->model, LW_ATTENTION_EXACT);
    assert_ok(lw_stream_feed(stream, tokens, PAST_GROWTH, NULL, NULL));
    prediction expected = go_on(stream);
    lw_stream_free(stream);
    for (sweep s = {0}; sweep_next(&s);) {
        lw_model *model = load_tiny(on->folder, LW_WEIGHTS_F32, 1);
        stream = small_stream(model, LW_ATTENTION_EXACT);
        if (!survives(&s, lw_stream_feed(stream, tokens, PAST_GROWTH, NULL, NULL))) {
            /* Some layers may have grown, and others not. */
            test_path path = test_join(on->folder, "state");
            assert_ok(lw_stream_save(stream, path.text, NULL));
            lw_stream *both[] = {stream, load_stream(model, path.text)};
            size_t read = info_of(stream).tokens;
            assert_ok(lw_stream_feed(both[0], tokens + read, PAST_GROWTH - read, NULL, NULL));
            assert_ok(lw_stream_feed(both[1], tokens + read, PAST_GROWTH - read, NULL, NULL));
            assert_goes_on_to(both[1], &expected);
            lw_stream_free(both[1]);
        }
        assert_goes_on_to(stream, &expected);
        lw_stream_free(stream);
        lw_model_free(model);
    }
    free(tokens);
}

static void generating(void **state)
{
    const stage *on = *state;
    lw_stream *stream = create_stream(on->model, small_options(on->folder, LW_ATTENTION_WAVE));
    tell_story(stream, PAST_CAPACITY);
    lw_snapshot *start = NULL;
    assert_ok(lw_snapshot_take(&start, stream));
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = 100;
    options.sampling = &(lw_sampling){sizeof(lw_sampling), 1, 0, 0.9F, .presence_penalty = 1};
    options.stop = (const char *[]){"The end"};
    options.stop_count = 1;
    lw_finish finish = LW_FINISH_END;
    assert_ok(lw_stream_generate(&finish, stream, &options));
    prediction expected = go_on(stream);
    for (sweep s = {0}; sweep_next(&s);) {
        assert_ok(lw_snapshot_restore(stream, start));
        if (survives(&s, lw_stream_generate(&finish, stream, &options))) {
            assert_goes_on_to(stream, &expected);
        } else {
            assert_non_null(lw_stream_logits(stream));
            (void)say_next(stream);
        }
    }
    lw_snapshot_free(start);
    lw_stream_free(stream);
}

static void taking_a_snapshot(void **state)
{
    const stage *on = *state;
    for (size_t i = 0; i < LW_COUNT(kinds); i++) {
        lw_stream *stream = create_stream(on->model, guided_options(on, kinds[i]));
        tell_story(stream, PAST_GROWTH);
        lw_snapshot *start = NULL;
        assert_ok(lw_snapshot_take(&start, stream));
        prediction expected = go_on(stream);
        assert_ok(lw_snapshot_restore(stream, start));
        for (sweep s = {0}; sweep_next(&s);) {
            lw_snapshot *snapshot = start;
            bool taken = survives(&s, lw_snapshot_take(&snapshot, stream));
            assert_int_equal(snapshot != NULL, taken);
            assert_goes_on_to(stream, &expected);
            assert_ok(lw_snapshot_restore(stream, taken ? snapshot : start));
            lw_snapshot_free(snapshot);
        }
        lw_snapshot_free(start);
        lw_stream_free(stream);
    }
}

/* With exact attention, a copy in either direction changes the size of the state. */
static void retaking_and_restoring(void **state)
{
    const stage *on = *state;
    lw_stream *stream = small_stream(on->model, LW_ATTENTION_EXACT);
    tell_story(stream, PAST_GROWTH);
    lw_stream_free(stream); /* the model's working space has grown now */
    for (int restores = 0; restores < 2; restores++) {
        for (sweep s = {0}; sweep_next(&s);) {
            stream = small_stream(on->model, LW_ATTENTION_EXACT);
            lw_snapshot *snapshot = NULL;
            assert_ok(lw_snapshot_take(&snapshot, stream));
            prediction expected = go_on(stream);
            tell_story(stream, PAST_GROWTH);
            if (restores && !survives(&s, lw_snapshot_restore(stream, snapshot))) {
                assert_ok(lw_snapshot_restore(stream, snapshot));
            }
            if (!restores) {
                if (!survives(&s, lw_snapshot_retake(snapshot, stream))) {
                    assert_fails(lw_snapshot_restore(stream, snapshot), LW_ERROR_ARGUMENT, "stale");
                    assert_ok(lw_snapshot_retake(snapshot, stream));
                }
                expected = go_on(stream);
                assert_ok(lw_snapshot_restore(stream, snapshot));
            }
            assert_goes_on_to(stream, &expected);
            lw_snapshot_free(snapshot);
            lw_stream_free(stream);
        }
    }
}

static lw_status count_name(void *count, const char *name)
{
    (void)name;
    ++*(size_t *)count;
    return LW_OK;
}

static size_t count_files(const char *folder)
{
    size_t count = 0;
    assert_ok(lw_folder_each(folder, "*", count_name, &count));
    assert_ok(lw_folder_each(folder, ".*", count_name, &count));
    return count;
}

static void saving_leaves_the_old_file_or_the_new(void **state)
{
    const stage *on = *state;
    test_path path = test_join(on->folder, "state");
    lw_stream *stream = create_stream(on->model, guided_options(on, LW_ATTENTION_WAVE));
    assert_ok(lw_stream_save(stream, path.text, NULL));
    file_bytes old = bytes_of(path.text);
    tell_story(stream, PAST_CAPACITY);
    assert_ok(lw_stream_save(stream, path.text, NULL));
    file_bytes new = bytes_of(path.text);
    size_t files = count_files(on->folder);
    for (sweep s = {0}; sweep_next(&s);) {
        test_write_file(on->folder, "state", old.data, old.size);
        assert_file_is(path.text, survives(&s, lw_stream_save(stream, path.text, NULL)) ? new : old);
        assert_int_equal(count_files(on->folder), files);
    }
    free(old.data);
    free(new.data);
    lw_stream_free(stream);
}

static void opening_a_state_file(void **state)
{
    const stage *on = *state;
    test_path path = test_join(on->folder, "state");
    for (size_t i = 0; i < LW_COUNT(kinds); i++) {
        lw_stream *stream = create_stream(on->model, guided_options(on, kinds[i]));
        tell_story(stream, PAST_GROWTH);
        lw_snapshot *snapshot = NULL;
        assert_ok(lw_snapshot_take(&snapshot, stream));
        lw_stream_save_options saving = {sizeof saving, "note", 4, .snapshot = snapshot};
        assert_ok(lw_stream_save(stream, path.text, &saving));
        prediction expected = go_on(stream);
        lw_snapshot_free(snapshot);
        lw_stream_free(stream);

        lw_stream_load_options loading = {sizeof loading, on->folder, .snapshot = &snapshot};
        for (sweep s = {0}; sweep_next(&s);) {
            if (survives(&s, lw_stream_load(&stream, on->model, path.text, &loading))) {
                assert_goes_on_to(stream, &expected);
                assert_ok(lw_snapshot_restore(stream, snapshot));
                assert_goes_on_to(stream, &expected);
                lw_snapshot_free(snapshot);
                lw_stream_free(stream);
            } else {
                assert_true(!stream && !snapshot);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(loading_a_folder_of_shards),
        test_in_folder(loading_gguf),
        test_in_folder(listing_a_folder),
        test_on_stage(creating_a_stream),
        test_on_stage(reading_skimming_and_folding_need_no_memory),
        test_on_stage(recalling),
        test_on_stage(exact_attention_keeps_what_it_has_read),
        test_on_stage(generating),
        test_on_stage(taking_a_snapshot),
        test_on_stage(retaking_and_restoring),
        test_on_stage(saving_leaves_the_old_file_or_the_new),
        test_on_stage(opening_a_state_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
