/* However a model is stored, cut up or shared, it gives the same logits. */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cpu/cpu.h"
#include "model/model.h"
#include "running.h"

enum {
    TOKENS = 600
};

static float *logits_of(const lw_model *model, lw_attention attention, uint64_t seed, size_t most)
{
    lw_stream *stream = small_stream(model, attention);
    lw_token *tokens = random_tokens(TOKENS, seed);
    float *logits = all_logits(stream, tokens, TOKENS, most);
    free(tokens);
    lw_stream_free(stream);
    return logits;
}

static void assert_same_and_free(float *got, const float *wanted)
{
    assert_memory_equal(got, wanted, sizeof(float) * TOKENS * VOCAB);
    free(got);
}

static void at_any_thread_count_and_block_size(void **state)
{
    tiny_model tiny = tiny_model_default();
    tiny.config.hidden = 72; /* nothing is a multiple of a panel */
    tiny.config.feed_forward = 700;
    tiny.config.head_size = 20;
    tiny.config.heads = 6;
    tiny.config.kv_heads = 3;
    tiny_model_write(&tiny, *state);
    const size_t blocks[] = {TOKENS, 1, 37, 3, 130};
    for (lw_weights weights = LW_WEIGHTS_Q8_0; weights <= LW_WEIGHTS_Q4_0; weights++) {
        float *wanted = NULL;
        for (uint32_t i = 0; i < LW_COUNT(blocks); i++) {
            lw_model *model = load_tiny(*state, weights, 1 + (i + weights) % 4);
            float *got = logits_of(model, LW_ATTENTION_WAVE, 1, blocks[i]);
            if (wanted) {
                assert_same_and_free(got, wanted);
            } else {
                wanted = got;
            }
            lw_model_free(model);
        }
        free(wanted);
    }
}

static void whatever_shares_the_batch(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_feed feeds[3];
    lw_token *tokens[3];
    float *logits[3];
    for (size_t i = 0; i < 3; i++) {
        tokens[i] = random_tokens(TOKENS, i);
        logits[i] = lw_alloc((size_t)TOKENS * VOCAB, sizeof(float));
        feeds[i] = (lw_feed){small_stream(model, (lw_attention)i), tokens[i], 0, i == 1 ? NULL : logits[i]};
    }
    uint64_t random = 0;
    for (size_t left = 1; left > 0;) {
        left = 0;
        for (size_t i = 0; i < 3; i++) {
            size_t fed = info_of(feeds[i].stream).tokens;
            feeds[i].tokens = tokens[i] + fed;
            feeds[i].count = lw_min(lw_random_next(&random) % 70, TOKENS - fed);
            feeds[i].logits = feeds[i].logits ? logits[i] + fed * VOCAB : NULL;
            left += TOKENS - fed;
        }
        assert_ok(lw_stream_feed_batch(feeds, 3, NULL, NULL));
    }

    for (size_t i = 0; i < 3; i++) {
        float *alone = logits_of(model, (lw_attention)i, i, TOKENS);
        assert_memory_equal(lw_stream_logits(feeds[i].stream), alone + (size_t)(TOKENS - 1) * VOCAB,
                            VOCAB * sizeof(float));
        if (feeds[i].logits) {
            assert_memory_equal(logits[i], alone, sizeof(float) * TOKENS * VOCAB);
        }
        free(alone);
        lw_stream_free(feeds[i].stream);
        free(logits[i]);
        free(tokens[i]);
    }
    lw_model_free(model);
}

static void after_a_reset(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_token *tokens = random_tokens(2000, 1);
    for (lw_attention attention = LW_ATTENTION_WAVE; attention <= LW_ATTENTION_WINDOW; attention++) {
        float *wanted = logits_of(model, attention, 1, TOKENS);
        lw_stream *stream = small_stream(model, attention);
        assert_ok(lw_stream_feed(stream, tokens + 100, 1900, NULL, NULL));
        lw_stream_reset(stream);
        assert_null(lw_stream_logits(stream));
        assert_same_and_free(all_logits(stream, tokens, TOKENS, TOKENS), wanted);
        free(wanted);
        lw_stream_free(stream);
    }
    free(tokens);
    lw_model_free(model);
}

static void from_gguf_shards_or_any_float_type(void **state)
{
    const tiny_model models[] = {tiny_model_gemma3(), tiny_model_default(), tiny_model_with_biases()};
    for (lw_type type = LW_F32; type <= LW_BF16; type++) {
        tiny_model tiny = models[type];
        tiny.type = type;
        tiny.config.head_size = 24; /* heads straddle panels, and GGUF reorders their rows */
        char *folder = test_folder_create();
        tiny.shards = 1 + (size_t)tiny.type;
        tiny.config.tied = tiny.type == LW_F16;
        tiny_model_write(&tiny, folder);
        lw_model *from_folder = load_tiny(folder, LW_WEIGHTS_F32, 2);
        lw_model *from_gguf =
            load_tiny(tiny_model_write_gguf(&tiny, *state, "m.gguf").text, LW_WEIGHTS_Q4_0, 2);
        float *wanted = logits_of(from_folder, LW_ATTENTION_WAVE, 1, TOKENS);
        assert_same_and_free(logits_of(from_gguf, LW_ATTENTION_WAVE, 1, TOKENS), wanted);
        free(wanted);
        lw_model_free(from_gguf);
        lw_model_free(from_folder);
        test_folder_remove(folder);
    }
}

typedef struct runner {
    const lw_model *model;
    lw_attention attention;
    float *logits;
} runner;

static void *run(void *argument)
{
    runner *r = argument;
    r->logits = logits_of(r->model, r->attention, 1, 50);
    return NULL;
}

static void run_together(runner runners[2])
{
    pthread_t other = 0;
    assert_int_equal(pthread_create(&other, NULL, run, &runners[1]), 0);
    run(&runners[0]);
    pthread_join(other, NULL);
}

static void when_threads_share_a_model(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    runner runners[2] = {{model, LW_ATTENTION_WAVE, NULL}, {model, LW_ATTENTION_EXACT, NULL}};
    run_together(runners);
    for (size_t i = 0; i < 2; i++) {
        assert_same_and_free(logits_of(model, runners[i].attention, 1, TOKENS), runners[i].logits);
        free(runners[i].logits);
    }
    lw_model_free(model);
}

typedef struct meeting {
    pthread_barrier_t barrier;
    float *_Atomic first;
} meeting;

static lw_status sum_with_the_other(void *user, float *values, size_t count)
{
    meeting *m = user;
    float *other = atomic_exchange(&m->first, values);
    if (other) {
        for (size_t i = 0; i < count; i++) {
            other[i] = values[i] = other[i] + values[i];
        }
        atomic_store(&m->first, NULL);
    }
    pthread_barrier_wait(&m->barrier);
    return LW_OK;
}

static void assert_shards_agree(const char *path)
{
    lw_model *whole = load_tiny(path, LW_WEIGHTS_F32, 2);
    meeting m = {.first = NULL};
    pthread_barrier_init(&m.barrier, NULL, 2);
    const lw_shard shards[2] = {{0, 1, 0, 50, sum_with_the_other, &m, false},
                                {1, 1, 50, 110, sum_with_the_other, &m, false}};
    lw_model_options options = LW_MODEL_OPTIONS_INIT;
    options.weights = LW_WEIGHTS_F32;
    options.threads = 1;
    lw_model *halves[2];
    for (size_t i = 0; i < 2; i++) {
        assert_ok(lw_model_load_shard(&halves[i], path, &options, &shards[i], &lw_cpu_backend));
    }
    runner runners[2] = {{halves[0], LW_ATTENTION_EXACT, NULL}, {halves[1], LW_ATTENTION_EXACT, NULL}};
    run_together(runners);

    float *wanted = logits_of(whole, LW_ATTENTION_EXACT, 1, TOKENS);
    for (size_t i = 0; i < (size_t)TOKENS * VOCAB; i++) {
        assert_true(fabsf(runners[0].logits[i] - wanted[i]) < 0.02F);
    }
    assert_same_and_free(runners[1].logits, runners[0].logits);
    free(runners[0].logits);
    free(wanted);
    lw_model_free(halves[0]);
    lw_model_free(halves[1]);
    lw_model_free(whole);
    pthread_barrier_destroy(&m.barrier);
}

/* A bias must count once, and a norm must see the sum of the shards. */
static void to_rounding_when_split_into_shards(void **state)
{
    const tiny_model models[] = {tiny_model_with_biases(), tiny_model_gemma3()};
    for (size_t i = 0; i < LW_COUNT(models); i++) {
        tiny_model_write(&models[i], *state);
        assert_shards_agree(*state);
        assert_shards_agree(tiny_model_write_gguf(&models[i], *state, "m.gguf").text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(at_any_thread_count_and_block_size),
        test_in_folder(whatever_shares_the_batch),
        test_in_folder(after_a_reset),
        test_in_folder(from_gguf_shards_or_any_float_type),
        test_in_folder(when_threads_share_a_model),
        test_in_folder(to_rounding_when_split_into_shards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
