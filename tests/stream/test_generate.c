/* Sampling, stop strings and replies. */
#include <math.h>
#include <stdlib.h>

#include "running.h"
#include "stream/generator.h"

static void samples_follow_their_distribution(void **state)
{
    (void)state;
    const double p[] = {0.1, 0.4, 0.05, 0.25, 0.2};
    const size_t size = sizeof(lw_sampling);
    const struct {
        lw_sampling settings;
        double weights[LW_COUNT(p)];
    } cases[] = {
        {{size, 0, 0, 1, .min_p = 0}, {0, 1}},
        {{size, 1, 0, 1, .min_p = 0}, {10, 40, 5, 25, 20}},
        {{size, 0.5F, 0, 1, .min_p = 0}, {100, 1600, 25, 625, 400}},
        {{size, 1, 2, 1, .min_p = 0}, {0, 40, 0, 25}},
        {{size, 1, 0, 0.7F, .min_p = 0}, {0, 40, 0, 25, 20}},
        {{size, 1, 3, 0.7F, .min_p = 0}, {0, 40, 0, 25}}, /* top_p is a share of what top_k left */
        {{size, 1, 0, 1, .min_p = 0.2F}, {10, 40, 0, 25, 20}},
        {{size, 1, 0, 0, .min_p = 0}, {0, 1}},
        {{size, 1, 0, 1, .min_p = 1}, {0, 1}},
        {{size, 1e-44F, 0, 1, .min_p = 0}, {0, 1}},
        {{size, 1e30F, 2, 1, .min_p = 0}, {0, 1, 0, 1}},
    };
    float logits[LW_COUNT(p)];
    for (size_t i = 0; i < LW_COUNT(p); i++) {
        logits[i] = (float)log(p[i]) + 100;
    }
    lw_kernels kernels;
    assert_ok(lw_kernels_choose(&kernels));
    lw_sampler sampler = {&kernels, .random = 7};
    assert_ok(lw_pages_alloc(&sampler.scratch, lw_sampler_bytes(LW_COUNT(p)), "sampling"));
    const int draws = 20000;
    for (size_t c = 0; c < LW_COUNT(cases); c++) {
        double counts[LW_COUNT(p)] = {0};
        for (int i = 0; i < draws; i++) {
            counts[lw_sampler_choose(&sampler, &cases[c].settings, &(lw_history){0}, logits, LW_COUNT(p))]++;
        }
        double total = 0;
        for (size_t i = 0; i < LW_COUNT(p); i++) {
            total += cases[c].weights[i];
        }
        for (size_t i = 0; i < LW_COUNT(p); i++) {
            double share = cases[c].weights[i] / total;
            assert_true(fabs(counts[i] - draws * share) <= 4 * sqrt(draws * share * (1 - share)));
        }
    }
    lw_pages_free(&sampler.scratch);
}

static void random_word(char *out, size_t length, uint64_t *random)
{
    for (size_t i = 0; i < length; i++) {
        out[i] = (char)('a' + lw_random_next(random) % 3);
    }
    out[length] = '\0';
}

static void text_ends_before_a_stop_however_it_is_cut(void **state)
{
    (void)state;
    uint64_t random = 3;
    for (int round = 0; round < 3000; round++) {
        char text[41];
        char stop[6];
        char passed[sizeof text] = "";
        random_word(text, sizeof text - 1, &random);
        random_word(stop, 1 + lw_random_next(&random) % 5, &random);
        lw_stops stops = {.strings = (const char *[]){"never", stop}, .count = 2};
        for (size_t at = 0; at < strlen(text) && !stops.found;) {
            size_t length = lw_min(lw_random_next(&random) % 4, strlen(text) - at);
            assert_ok(lw_stops_push(&stops, text + at, length, at + length == strlen(text)));
            strncat(passed, stops.text, stops.released);
            at += length;
        }
        char *found = strstr(text, stop);
        assert_ptr_equal(stops.found, found ? stop : NULL);
        if (found) {
            *found = '\0';
        }
        assert_string_equal(passed, text);
        lw_stops_free(&stops);
    }
}

typedef struct transcript {
    char text[4096];
    size_t tokens;
    size_t cancel_at;
} transcript;

static bool note(void *user, lw_token token, const char *text, size_t length)
{
    transcript *t = user;
    assert_true(token < TINY_TOKENS && token != TINY_IM_END);
    for (size_t i = 0; i < length; i++) {
        t->text[strlen(t->text)] = (char)(text[i] ? text[i] : '0');
    }
    t->tokens += token >= 0;
    return t->tokens != t->cancel_at;
}

static lw_finish reply(transcript *t, lw_stream *stream, float temperature, uint64_t most, const char *stop)
{
    lw_stream_reset(stream);
    assert_ok(lw_stream_feed(stream, (lw_token[]){'H', 'i'}, 2, NULL, NULL));
    lw_sampling sampling = {sizeof sampling, temperature, 0, 1, .min_p = 0};
    lw_generate_options options = {sizeof options, most,  &sampling, &stop,
                                   stop != NULL,   false, note,      .user = t};
    lw_finish finish = LW_FINISH_END;
    assert_ok(lw_stream_generate(&finish, stream, &options));
    assert_int_equal(info_of(stream).tokens, 2 + t->tokens);
    return finish;
}

static void a_reply_ends_in_each_of_four_ways(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream_options seeded = LW_STREAM_OPTIONS_INIT;
    seeded.seed = 2;
    lw_stream *stream = NULL;
    assert_ok(lw_stream_create(&stream, model, &seeded));
    const float uniform = 1e6F;

    /* Uniform draws soon meet an end token, and would meet the padding rows sooner. */
    transcript whole = {0};
    assert_int_equal(reply(&whole, stream, uniform, 1000, NULL), LW_FINISH_END);
    assert_true(whole.tokens > 20);

    transcript cut = {0};
    assert_int_equal(reply(&cut, stream, uniform, 20, NULL), LW_FINISH_LENGTH);
    assert_int_equal(cut.tokens, 20);

    transcript cancelled = {.cancel_at = 5};
    assert_int_equal(reply(&cancelled, stream, uniform, 1000, NULL), LW_FINISH_CANCELLED);
    assert_int_equal(cancelled.tokens, 5);

    char stop[] = {whole.text[10 + strcspn(whole.text + 10, "abcdefghijklmnopqrstuvwxyz")], '\0'};
    transcript stopped = {0};
    assert_int_equal(reply(&stopped, stream, uniform, 1000, stop), LW_FINISH_STOP);
    whole.text[strcspn(whole.text, stop)] = '\0';
    assert_string_equal(stopped.text, whole.text);

    lw_finish finish = LW_FINISH_END;
    lw_generate_options options = {sizeof options, 1, NULL, (const char *[]){""}, .stop_count = 1};
    assert_fails(lw_stream_generate(&finish, stream, &options), LW_ERROR_ARGUMENT, "empty");
    lw_token token = 0;
    const size_t size = sizeof(lw_sampling);
    assert_fails(lw_stream_sample(&token, stream, &(lw_sampling){size, NAN, 0, 1, .min_p = 0}),
                 LW_ERROR_ARGUMENT, "temperature");
    assert_fails(lw_stream_sample(&token, stream, &(lw_sampling){size, 1, 0, 1.5F, .min_p = 0}),
                 LW_ERROR_ARGUMENT, "top_p");
    lw_stream_free(stream);
    lw_model_free(model);
}

static void a_reply_runs_to_its_end_unless_it_loops(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = small_stream(model, LW_ATTENTION_WAVE);
    const lw_bias endless[] = {{TINY_IM_END, -100}, {TINY_END_OF_TEXT, -100}, {'a', 100}};
    const struct {
        size_t biases;
        uint64_t limit;
        lw_finish finish;
        size_t tokens;
    } cases[] = {
        {2, LW_TO_THE_END, LW_FINISH_CANCELLED, 1300},
        {3, LW_TO_THE_END, LW_FINISH_LOOP, LW_LOOP_NGRAM + 2 + LW_LOOP_TOKENS},
        {3, 1200, LW_FINISH_LENGTH, 1200},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        lw_stream_reset(stream);
        assert_ok(lw_stream_feed(stream, (lw_token[]){'H', 'i'}, 2, NULL, NULL));
        lw_sampling sampling = {sizeof sampling, 5, 0, 1, .biases = endless, .bias_count = cases[i].biases};
        transcript t = {.cancel_at = 1300};
        lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
        options.max_tokens = cases[i].limit == LW_TO_THE_END ? options.max_tokens : cases[i].limit;
        options.sampling = &sampling;
        options.on_reply = note;
        options.user = &t;
        lw_finish finish = LW_FINISH_END;
        assert_ok(lw_stream_generate(&finish, stream, &options));
        assert_int_equal(finish, cases[i].finish);
        assert_int_equal(t.tokens, cases[i].tokens);
    }
    lw_stream_free(stream);
    lw_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_follow_their_distribution),
        cmocka_unit_test(text_ends_before_a_stop_however_it_is_cut),
        test_in_folder(a_reply_ends_in_each_of_four_ways),
        test_in_folder(a_reply_runs_to_its_end_unless_it_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
