/* Penalties, biases and seeds. */
#include <math.h>

#include "story.h"
#include "stream/stream.h"

/* transformers' formula and then OpenAI's, on the logits that the stream shows. */
static lw_token expected_token(const lw_stream *stream, const lw_sampling *settings, const int *counts)
{
    lw_token best = 0;
    double greatest = -INFINITY;
    for (lw_token token = 0; token < TINY_TOKENS; token++) {
        double logit = lw_stream_logits(stream)[token];
        if (counts[token] > 0 && settings->repetition_penalty > 0) {
            logit *= pow(settings->repetition_penalty, logit < 0 ? 1 : -1);
        }
        logit -= counts[token] * (double)settings->frequency_penalty +
                 (counts[token] > 0) * (double)settings->presence_penalty;
        for (size_t i = 0; i < settings->bias_count; i++) {
            logit += settings->biases[i].token == token ? settings->biases[i].bias : 0;
        }
        if (logit > greatest) {
            greatest = logit;
            best = token;
        }
    }
    return best;
}

static lw_token say(lw_stream *stream, const lw_sampling *settings)
{
    lw_token token = 0;
    assert_ok(lw_stream_sample(&token, stream, settings));
    assert_ok(lw_stream_feed(stream, &token, 1, NULL, NULL));
    return token;
}

/* Returns how many tokens the history changed. */
static int check_reply(lw_stream *stream, const lw_sampling *settings, int counts[VOCAB])
{
    const int none[VOCAB] = {0};
    int changed = 0;
    for (int i = 0; i < 60; i++) {
        lw_token expected = expected_token(stream, settings, counts);
        changed += expected != expected_token(stream, settings, none);
        assert_int_equal(say(stream, settings), expected);
        counts[expected]++;
    }
    return changed;
}

static void penalties_count_only_the_present_reply(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    const lw_bias biases[] = {{7, 1.5F}, {9, -100}, {7, 1}, {VOCAB - 1, 100}};
    const float penalties[][3] = {{2, 0, 1}, {0, 0.7F, 1}, {-0.5F, 0.4F, 1.2F}, {0, 0, 1.5F}};
    for (size_t i = 0; i < LW_COUNT(penalties); i++) {
        lw_sampling settings = {
            sizeof settings, 0, 0, 1, 0, penalties[i][0], penalties[i][1], biases, 2 * (i % 3),
            penalties[i][2]};
        lw_stream *stream = small_stream(model, LW_ATTENTION_WAVE);
        feed_text(stream, "One");
        int counts[VOCAB] = {0};
        assert_true(check_reply(stream, &settings, counts) > 0);

        lw_snapshot *snapshot = NULL;
        assert_ok(lw_snapshot_take(&snapshot, stream));
        feed_text(stream, "?");
        assert_true(check_reply(stream, &settings, (int[VOCAB]){0}) > 0);
        lw_stream_seed(stream, 1);
        assert_true(check_reply(stream, &settings, (int[VOCAB]){0}) > 0);
        assert_ok(lw_snapshot_restore(stream, snapshot));
        assert_true(check_reply(stream, &settings, counts) > 0);
        lw_snapshot_free(snapshot);
        lw_stream_free(stream);
    }
    lw_model_free(model);
}

static void a_bias_shifts_the_odds_before_the_temperature(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = small_stream(model, LW_ATTENTION_WAVE);
    feed_text(stream, "One");
    const float *logits = lw_stream_logits(stream);
    const lw_bias biases[] = {{3, 60 - logits[3]}, {4, 60 - logits[4] + 2 * logf(3)}};
    lw_sampling settings = {sizeof settings, 2, .top_p = 1, .biases = biases, .bias_count = 2};
    int counts[VOCAB] = {0};
    for (int i = 0; i < 4000; i++) {
        lw_token token = 0;
        assert_ok(lw_stream_sample(&token, stream, &settings));
        counts[token]++;
    }
    assert_int_equal(counts[3] + counts[4], 4000);
    assert_in_range(counts[3], 900, 1100);

    const struct {
        lw_bias bias;
        float penalty;
        const char *words;
    } wrong[] = {{{VOCAB, 0}, 0, "not among"}, {{-1, 0}, 0, "not among"},  {{0, 101}, 0, "-100 to 100"},
                 {{0, NAN}, 0, "-100 to 100"}, {{0, 0}, -2.5F, "-2 to 2"}, {{0, 0}, NAN, "-2 to 2"}};
    for (size_t i = 0; i < LW_COUNT(wrong); i++) {
        lw_token token = 0;
        settings = (lw_sampling){sizeof settings, 0, 0, 1, 0, 0, wrong[i].penalty, &wrong[i].bias, 1, 1};
        assert_fails(lw_stream_sample(&token, stream, &settings), LW_ERROR_ARGUMENT, wrong[i].words);
    }
    lw_stream_free(stream);
    lw_model_free(model);
}

static void a_seed_restarts_the_draws(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *made = create_stream(model, (lw_stream_options){sizeof(lw_stream_options), .seed = 5});
    lw_stream *seeded = create_stream(model, (lw_stream_options){sizeof(lw_stream_options), .seed = 6});
    feed_text(made, "One");
    feed_text(seeded, "One");
    lw_stream_seed(seeded, 5);
    const lw_sampling hot = {sizeof hot, 10, .top_p = 1};
    for (int i = 0; i < 20; i++) {
        assert_int_equal(say(made, &hot), say(seeded, &hot));
    }
    lw_stream_free(seeded);
    lw_stream_free(made);
    lw_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(penalties_count_only_the_present_reply),
        test_in_folder(a_bias_shifts_the_odds_before_the_temperature),
        test_in_folder(a_seed_restarts_the_draws),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
