/* The guide as part of a stream's state. tests/e2e/test_guide.py checks what it learns against the formula.
 */
#include <stdlib.h>

#include "saving.h"
#include "stream/stream.h"

enum {
    TOKENS = 3 * LW_BLOCK + 20
};

static lw_stream *guided_stream(const lw_model *model)
{
    return create_stream(
        model, (lw_stream_options){sizeof(lw_stream_options), .window = 64, .cells = 48, .guide = true});
}

static void feed(lw_stream *stream, const lw_token *tokens, size_t count)
{
    assert_ok(lw_stream_feed(stream, tokens, count, NULL, NULL));
}

static bool agree(const lw_stream *stream, const float *logits)
{
    return memcmp((const void *)lw_stream_logits(stream), (const void *)logits, VOCAB * sizeof(float)) == 0;
}

static void cuts_threads_and_neighbours_change_no_bit(void **state)
{
    tiny_model tiny = tiny_model_gemma3();
    tiny.config.hidden = 72; /* which needs padding */
    tiny_model_write(&tiny, *state);
    lw_model *one = load_tiny(*state, LW_WEIGHTS_Q8_0, 1);
    lw_model *three = load_tiny(*state, LW_WEIGHTS_Q8_0, 3);
    lw_token *tokens = random_tokens(TOKENS, 1);
    lw_stream *alone[] = {guided_stream(one), small_stream(one, LW_ATTENTION_WAVE)};
    float *wanted[] = {all_logits(alone[0], tokens, TOKENS, TOKENS),
                       all_logits(alone[1], tokens, TOKENS, TOKENS)};
    assert_false(agree(alone[0], lw_stream_logits(alone[1])));

    lw_stream *together[] = {guided_stream(three), small_stream(three, LW_ATTENTION_WAVE),
                             guided_stream(three)};
    uint64_t random = 1;
    for (size_t at = 0, count = 0; at < TOKENS; at += count) {
        count = lw_min(TOKENS - at, 1 + lw_random_next(&random) % 50);
        lw_feed feeds[LW_COUNT(together)];
        for (size_t i = 0; i < LW_COUNT(feeds); i++) {
            feeds[i] = (lw_feed){together[i], tokens + at, count, NULL};
        }
        assert_ok(lw_stream_feed_batch(feeds, LW_COUNT(feeds), NULL, NULL));
        for (size_t i = 0; i < LW_COUNT(feeds); i++) {
            assert_true(agree(together[i], wanted[i % 2] + (at + count - 1) * VOCAB));
        }
    }
    for (size_t i = 0; i < LW_COUNT(together); i++) {
        lw_stream_free(together[i]);
    }
    for (size_t i = 0; i < LW_COUNT(alone); i++) {
        lw_stream_free(alone[i]);
        free(wanted[i]);
    }
    free(tokens);
    lw_model_free(one);
    lw_model_free(three);
}

static void a_streams_own_samples_teach_nothing(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *speaker = guided_stream(model);
    lw_token *tokens = random_tokens(TOKENS, 2);
    const size_t prompt = 50;
    feed(speaker, tokens, prompt);
    const lw_sampling sampling = {sizeof sampling, 1, .top_p = 1,
                                  .biases = (lw_bias[]){{TINY_IM_END, -100}, {TINY_END_OF_TEXT, -100}},
                                  .bias_count = 2};
    for (size_t i = prompt; i < TOKENS; i++) {
        assert_ok(lw_stream_sample(&tokens[i], speaker, &sampling));
        feed(speaker, &tokens[i], 1);
    }
    assert_int_equal(speaker->guide->learnt, prompt - 1);

    lw_stream *reader = guided_stream(model);
    for (int teaches = 1; teaches >= 0; teaches--) {
        lw_stream_reset(reader);
        feed(reader, tokens, prompt);
        lw_stream_teach(reader, teaches);
        feed(reader, tokens + prompt, TOKENS - prompt);
        assert_int_equal(agree(reader, lw_stream_logits(speaker)), !teaches);
    }
    free(tokens);
    lw_stream_free(reader);
    lw_stream_free(speaker);
    lw_model_free(model);
}

static void it_is_saved_and_restored_with_the_state(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_token *tokens = random_tokens(TOKENS, 3);
    lw_stream *stream = guided_stream(model);
    float *logits = all_logits(stream, tokens, TOKENS, TOKENS);
    const float *wanted = logits + (size_t)(TOKENS - 1) * VOCAB;
    test_path path = test_join(*state, "guided.state");
    static const size_t stops[] = {0, 1, LW_BLOCK - 1, LW_BLOCK, LW_BLOCK + 70};
    for (size_t i = 0; i < LW_COUNT(stops); i++) {
        lw_stream_reset(stream);
        feed(stream, tokens, stops[i]);
        lw_snapshot *snapshot = NULL;
        assert_ok(lw_snapshot_take(&snapshot, stream));
        assert_ok(lw_stream_save(stream, path.text, NULL));
        feed(stream, tokens, TOKENS);
        assert_ok(lw_snapshot_restore(stream, snapshot));
        lw_stream *loaded = load_stream(model, path.text);
        feed(stream, tokens + stops[i], TOKENS - stops[i]);
        feed(loaded, tokens + stops[i], TOKENS - stops[i]);
        assert_true(agree(stream, wanted) && agree(loaded, wanted));
        lw_stream_free(loaded);
        lw_snapshot_free(snapshot);
    }
    free(logits);
    free(tokens);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void it_comes_out_of_the_memory(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream_options options = {sizeof options, .memory = 600000};
    lw_stream_info plain = LW_STREAM_INFO_INIT;
    lw_stream_info guided = LW_STREAM_INFO_INIT;
    assert_ok(lw_stream_plan(&plain, model, &options, 0));
    options.guide = true;
    assert_ok(lw_stream_plan(&guided, model, &options, 0));
    assert_true(plain.guide_bytes == 0 && guided.guide_bytes > sizeof(float[2][64][64]));
    assert_true(guided.state_bytes <= options.memory && guided.cells < plain.cells);
    options.memory = guided.guide_bytes;
    assert_fails(lw_stream_plan(&guided, model, &options, 0), LW_ERROR_ARGUMENT, "with the guide");
    lw_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(cuts_threads_and_neighbours_change_no_bit),
        test_in_folder(a_streams_own_samples_teach_nothing),
        test_in_folder(it_is_saved_and_restored_with_the_state),
        test_in_folder(it_comes_out_of_the_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
