/* Snapshots that many streams share, on many threads. */
#include <pthread.h>

#include "base/error.h"
#include "base/numbers.h"
#include "saving.h"
#include "stream/snapshot.h"

enum {
    TOKENS = 1140 /* exact attention has grown, and wave attention is planning */
};

typedef struct adoption {
    const lw_model *model;
    const lw_stream_options *options;
    const lw_token *tokens;
    const lw_snapshot *snapshot;
    const char *path;
    lw_stream *stream;
    lw_status status;
} adoption;

static lw_status adopt(adoption *a)
{
    LW_TRY(lw_stream_create(&a->stream, a->model, a->options));
    LW_TRY(lw_stream_mark(a->stream, "recorded", 1));
    lw_stream_record(a->stream, a->tokens, TOKENS);
    return lw_snapshot_adopt(a->stream, a->snapshot);
}

static lw_status use_every_call(adoption *a)
{
    LW_TRY(lw_snapshot_save(a->snapshot, a->path));
    LW_TRY(adopt(a));
    lw_snapshot *own = NULL;
    LW_TRY(lw_snapshot_load(&own, a->model, a->path));
    lw_status status = lw_snapshot_retake(own, a->stream);
    lw_snapshot_free(own);
    return status;
}

static void *run_thread(void *context)
{
    adoption *a = context;
    a->status = use_every_call(a);
    return NULL;
}

/* Frees the adopter. */
static void assert_goes_on_as(lw_stream *adopter, lw_stream *source, const lw_snapshot *snapshot)
{
    assert_ok(lw_snapshot_restore(source, snapshot));
    (void)ask_for(source, "Whose lynx?", "");
    lw_passage found = ask_for(adopter, "Whose lynx?", "Molly");
    assert_true(info_of(source).attention == LW_ATTENTION_EXACT || strcmp(found.source, "recorded") == 0);
    assert_true(go_on_alike(adopter, source));
    lw_stream_free(adopter);
}

static void check_threads(adoption pattern, lw_stream *source)
{
    adoption adoptions[] = {pattern, pattern};
    pthread_t threads[LW_COUNT(adoptions)];
    for (size_t i = 0; i < LW_COUNT(adoptions); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, run_thread, &adoptions[i]), 0);
    }
    feed_filler(source, 4, 2);
    for (size_t i = 0; i < LW_COUNT(adoptions); i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_int_equal(adoptions[i].status, LW_OK);
        assert_goes_on_as(adoptions[i].stream, source, pattern.snapshot);
    }
}

static void check_restart(adoption a, lw_stream *source, const char *folder)
{
    const lw_snapshot *original = a.snapshot;
    lw_model *restarted = load_tiny(folder, LW_WEIGHTS_F32, 3);
    lw_snapshot *loaded = NULL;
    assert_ok(lw_snapshot_load(&loaded, restarted, a.path));
    a.model = restarted;
    a.snapshot = loaded;
    assert_ok(adopt(&a));
    assert_goes_on_as(a.stream, source, original);

    lw_stream *tapeless = load_stream(restarted, a.path);
    assert_true(a.options->attention == LW_ATTENTION_EXACT ||
                strstr(recall_info_of(tapeless).message, "without its tape"));
    assert_fails(lw_snapshot_adopt(tapeless, original), LW_ERROR_ARGUMENT, "different models");
    lw_stream_free(tapeless);
    lw_snapshot_free(loaded);
    lw_model_free(restarted);
}

static void a_snapshot_is_adopted_beside_steps_and_after_a_restart(void **state)
{
    tiny_model tiny = small_mixed_model();
    tiny.config.layers = 2;
    tiny.config.heads = 2;
    lw_model *model = write_and_load(&tiny, *state);
    lw_token *tokens = random_tokens(TOKENS, 1);
    const char fact[] = ".\nMolly owns your lynx.\n";
    for (size_t i = 0; fact[i]; i++) {
        tokens[100 + i] = (uint8_t)fact[i];
    }
    test_path path = test_join(*state, "spilled.state");
    for (lw_attention attention = LW_ATTENTION_WAVE; attention <= LW_ATTENTION_EXACT; attention++) {
        lw_stream_options options = small_options(*state, attention);
        lw_stream *source = create_stream(model, options);
        assert_ok(lw_stream_mark(source, "recorded", 1));
        assert_ok(lw_stream_feed(source, tokens, TOKENS, NULL, NULL));
        lw_snapshot *snapshot = NULL;
        assert_ok(lw_snapshot_take(&snapshot, source));
        adoption pattern = {model, &options, tokens, snapshot, .path = path.text};
        check_threads(pattern, source);
        check_restart(pattern, source, *state);
        lw_stream_free(source);
        lw_snapshot_free(snapshot);
    }
    free(tokens);
    lw_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_snapshot_is_adopted_beside_steps_and_after_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
