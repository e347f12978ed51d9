/* Whatever is drafted, the logits and the state are those of plain decoding, to the bit. */
#include <stdlib.h>

#include "base/numbers.h"
#include "saving.h"
#include "stream/generator.h"

enum {
    TOKENS = 700,
    REPLY_TOKENS = 500
};

static file_bytes saved(lw_stream *stream, const char *folder)
{
    test_path path = test_join(folder, "state");
    assert_ok(lw_stream_save(stream, path.text, NULL));
    return bytes_of(path.text);
}

static void assert_alike(lw_stream *one, lw_stream *other, const char *folder)
{
    file_bytes expected = saved(one, folder);
    free(saved(other, folder).data);
    assert_file_is(test_join(folder, "state").text, expected);
    free(expected.data);
}

/* It is right up to a random place. */
static void propose(lw_stream *stream, const lw_token *truth, uint64_t *random)
{
    lw_token draft[LW_MOST_DRAFT];
    size_t count = lw_random_next(random) % (LW_MOST_DRAFT + 1);
    size_t right = lw_random_next(random) % (LW_MOST_DRAFT + 4);
    for (size_t i = 0; i < count; i++) {
        draft[i] = i < right ? truth[i] : (truth[i] + 1) % TINY_END_OF_TEXT;
    }
    lw_stream_propose(stream, draft, count);
}

static void compare_feeds(const lw_model *model, lw_attention attention, const char *folder)
{
    lw_token *tokens = random_tokens(TOKENS + LW_MOST_DRAFT, 1);
    lw_stream *plain = small_stream(model, attention);
    lw_stream *streams[] = {small_stream(model, attention), small_stream(model, attention)};
    uint64_t random = attention;
    for (size_t i = 0; i < TOKENS; i++) {
        assert_ok(lw_stream_feed(plain, &tokens[i], 1, NULL, NULL));
        lw_feed feeds[LW_COUNT(streams)];
        for (size_t k = 0; k < LW_COUNT(streams); k++) {
            feeds[k] = (lw_feed){streams[k], &tokens[i], .count = 1};
            if (!lw_stream_foresees(streams[k], tokens[i])) {
                propose(streams[k], &tokens[i + 1], &random);
            }
        }
        size_t together = i / 100 % 2 ? LW_COUNT(feeds) : 1;
        for (size_t k = 0; k < LW_COUNT(streams); k += together) {
            assert_ok(lw_stream_feed_batch(&feeds[k], together, NULL, NULL));
        }
        for (size_t k = 0; k < LW_COUNT(streams); k++) {
            assert_memory_equal(lw_stream_logits(streams[k]), lw_stream_logits(plain), VOCAB * sizeof(float));
        }
        if (i % 37 == 0) {
            assert_alike(plain, streams[0], folder);
        }
    }
    for (size_t k = 0; k < LW_COUNT(streams); k++) {
        assert_in_range(streams[k]->foreseen, TOKENS / 2, TOKENS * 9 / 10);
        assert_alike(plain, streams[k], folder);
        lw_stream_free(streams[k]);
    }
    lw_stream_free(plain);
    free(tokens);
}

static void any_draft_leaves_the_same_bits(void **state)
{
    const tiny_model models[] = {tiny_model_default(), tiny_model_gemma3()};
    for (size_t i = 0; i < LW_COUNT(models); i++) {
        tiny_model_write(&models[i], *state);
        lw_model *model = load_tiny(*state, LW_WEIGHTS_Q8_0, (uint32_t)(1 + 2 * i));
        compare_feeds(model, LW_ATTENTION_WAVE, *state);
        compare_feeds(model, LW_ATTENTION_WINDOW, *state);
        compare_feeds(model, LW_ATTENTION_EXACT, *state);
        lw_model_free(model);
    }
}

static void a_stream_can_go_back_in_the_middle_of_one(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_token *tokens = random_tokens(TOKENS, 2);
    lw_stream *plain = small_stream(model, LW_ATTENTION_WAVE);
    lw_stream *stream = small_stream(model, LW_ATTENTION_WAVE);
    lw_stream_propose(stream, tokens + 1, LW_MOST_DRAFT);
    assert_ok(lw_stream_feed(stream, tokens, 1, NULL, NULL));
    lw_stream_reset(stream);

    lw_snapshot *snapshot = NULL;
    assert_ok(lw_stream_feed(stream, tokens, 300, NULL, NULL));
    assert_ok(lw_snapshot_take(&snapshot, stream));
    lw_stream_propose(stream, tokens + 1, LW_MOST_DRAFT);
    assert_ok(lw_stream_feed(stream, tokens, 1, NULL, NULL));
    assert_true(lw_stream_foresees(stream, tokens[1]));
    assert_ok(lw_snapshot_restore(stream, snapshot));
    assert_false(lw_stream_foresees(stream, tokens[1]));

    lw_stream_propose(stream, tokens + 301, LW_MOST_DRAFT);
    assert_ok(lw_stream_feed(stream, tokens + 300, 1, NULL, NULL));
    assert_ok(lw_stream_feed(stream, tokens + 301, TOKENS - 301, NULL, NULL));
    assert_ok(lw_stream_feed(plain, tokens, TOKENS, NULL, NULL));
    assert_alike(plain, stream, *state);
    lw_snapshot_free(snapshot);
    lw_stream_free(stream);
    lw_stream_free(plain);
    free(tokens);
    lw_model_free(model);
}

/* With two tokens to choose from, a reply repeats itself often, but not always. */
static void a_reply_is_the_same_at_any_temperature(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    const lw_bias biases[] = {{'a', 52}, {'b', 50}};
    for (unsigned temperature = 0; temperature < 3; temperature++) {
        lw_sampling sampling = {sizeof sampling, (float)temperature, .top_p = 1, .biases = biases,
                                .bias_count = 2};
        lw_stream *streams[2];
        for (size_t k = 0; k < 2; k++) {
            streams[k] = create_stream(model, recall_options(*state, 0));
            feed_filler(streams[k], 10, 1);
            lw_generate_options options = {sizeof options, REPLY_TOKENS, &sampling, .skips_drafts = k == 0};
            assert_ok(lw_stream_generate(&(lw_finish){0}, streams[k], &options));
        }
        assert_true(streams[0]->foreseen == 0 && streams[1]->foreseen > 0);
        assert_alike(streams[0], streams[1], *state);
        lw_stream_free(streams[0]);
        lw_stream_free(streams[1]);
    }
    lw_model_free(model);
}

static void the_drafter_quotes_what_was_read(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = create_stream(model, recall_options(*state, 0));
    feed_text(stream, "Zoo: quick zebras jump over walls.\nOld zebras sleep.\n");
    lw_drafter *drafter = lw_drafter_create(stream);
    lw_token draft[LW_MOST_DRAFT];
    for (uint64_t random = 1, i = 0; i < 100000; i++) { /* which is more than it holds */
        const char *said = "XY: quick zebras ";
        if (i < strlen(said)) {
            lw_drafter_add(drafter, said[i]);
            assert_true(i > 2 || lw_drafter_guess(draft, drafter, 3) == 0);
        } else if (i == strlen(said)) {
            assert_int_equal(lw_drafter_guess(draft, drafter, 3), 3);
            assert_memory_equal(draft, ((lw_token[]){'j', 'u', 'm'}), 3 * sizeof *draft);
        } else {
            lw_drafter_add(drafter, (lw_token)(lw_random_next(&random) % TINY_END_OF_TEXT));
        }
    }
    assert_int_equal(lw_drafter_guess(draft, drafter, LW_MOST_DRAFT), 0);
    free(drafter);
    lw_stream_free(stream);
    lw_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(any_draft_leaves_the_same_bits),
        test_in_folder(a_stream_can_go_back_in_the_middle_of_one),
        test_in_folder(a_reply_is_the_same_at_any_temperature),
        test_in_folder(the_drafter_quotes_what_was_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
