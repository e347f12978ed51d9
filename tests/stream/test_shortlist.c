/* The coarse output head finds the exact head's tokens, and leaves no approximate logit for a caller to see.
 */
#include <math.h>
#include <stdlib.h>

#include "cpu/cpu.h"
#include "running.h"
#include "stream/generator.h"

enum {
    WIDE_VOCAB = 4000, /* so that the head is most of the model */
    REPLY_TOKENS = 60
};

typedef struct reply {
    lw_stream *stream;
    lw_token tokens[REPLY_TOKENS];
    size_t count;
    size_t shortlisted;
    size_t fails_at;
} reply;

static lw_model *load_wide(const char *folder, tiny_model tiny)
{
    tiny.config.vocab = WIDE_VOCAB;
    tiny_model_write(&tiny, folder);
    lw_model *model = load_tiny(folder, LW_WEIGHTS_Q8_0, 2);
    assert_non_null(model->weights.coarse_head.matrix.data);
    return model;
}

static void the_copy_has_the_nearest_codes_within_its_bounds(void **state)
{
    lw_model *model = load_wide(*state, tiny_model_default());
    const lw_coarse_head *coarse = &model->weights.coarse_head;
    float fine[64];
    float approximate[64];
    for (size_t row = 0; row < WIDE_VOCAB; row++) {
        lw_matrix_get_row(fine, &model->weights.head, row);
        lw_matrix_get_row(approximate, &coarse->matrix, row);
        for (size_t i = 0; i < LW_COUNT(fine); i++) {
            assert_true(fabsf(approximate[i] - fine[i]) <=
                        0.51F * coarse->row_scales[row] * coarse->group_scales[i / LW_GROUP]);
        }
    }
    lw_model_free(model);
}

static lw_status feed_reply(void *user, lw_token token)
{
    reply *r = user;
    if (r->count == r->fails_at) {
        return LW_ERROR_IO;
    }
    r->tokens[r->count++] = token;
    r->shortlisted += r->stream->shortlist > 0;
    return lw_stream_feed(r->stream, &token, 1, NULL, NULL);
}

static void compare_replies(const lw_model *model, uint32_t top_k, size_t fails_at)
{
    lw_sampling sampling = {sizeof sampling, top_k > 1 ? 2 : 0, top_k, .top_p = 1};
    lw_token *prompt = random_tokens(9, top_k);
    reply coarse = {small_stream(model, LW_ATTENTION_WAVE), .fails_at = fails_at};
    lw_stream *exact = small_stream(model, LW_ATTENTION_WAVE);
    assert_ok(lw_stream_feed(coarse.stream, prompt, 9, NULL, NULL));
    assert_ok(lw_stream_feed(exact, prompt, 9, NULL, NULL));
    lw_generate_options options = {sizeof options, REPLY_TOKENS, .sampling = &sampling};
    lw_finish finish = LW_FINISH_END;
    lw_status status = lw_stream_generate_with(&finish, coarse.stream, &options,
                                               &(lw_generator_hooks){feed_reply, .user = &coarse});
    assert_int_equal(status, fails_at < REPLY_TOKENS ? LW_ERROR_IO : LW_OK);
    assert_int_equal(coarse.shortlisted > 0, top_k <= LW_CPU_SHORTLIST);
    for (size_t i = 0; i < coarse.count; i++) {
        lw_token token = 0;
        assert_ok(lw_stream_sample(&token, exact, &sampling));
        assert_int_equal(token, coarse.tokens[i]);
        assert_ok(lw_stream_feed(exact, &token, 1, NULL, NULL));
    }
    assert_memory_equal(lw_stream_logits(coarse.stream), lw_stream_logits(exact), WIDE_VOCAB * sizeof(float));
    lw_stream_free(coarse.stream);
    lw_stream_free(exact);
    free(prompt);
}

/* A reply that fails ends, like one that the model ends, just after approximate logits. */
static void replies_and_the_logits_after_them_are_the_exact_heads(void **state)
{
    lw_model *model = load_wide(*state, tiny_model_default());
    for (uint32_t top_k = 1; top_k <= LW_CPU_SHORTLIST + 1; top_k++) {
        compare_replies(model, top_k, SIZE_MAX);
        compare_replies(model, top_k, 2);
    }
    lw_model_free(model);
}

static size_t count_greater(const float *logits, float bar)
{
    size_t count = 0;
    for (size_t i = 0; i < TINY_TOKENS; i++) {
        count += logits[i] > bar;
    }
    return count;
}

static void a_batch_may_mix_shortlists_and_whole_rows(void **state)
{
    lw_model *model = load_wide(*state, tiny_model_gemma3());
    static const size_t shortlists[] = {1, 0, LW_CPU_SHORTLIST};
    lw_feed feeds[LW_COUNT(shortlists)];
    lw_token *tokens = random_tokens(REPLY_TOKENS, 1);
    for (size_t i = 0; i < LW_COUNT(feeds); i++) {
        feeds[i] = (lw_feed){small_stream(model, LW_ATTENTION_WAVE), tokens, 1, NULL};
        feeds[i].stream->shortlist = shortlists[i];
    }
    const float *exact = feeds[1].stream->logits;
    size_t approximate = 0;
    for (size_t step = 0; step < REPLY_TOKENS; step++) {
        assert_ok(lw_stream_feed_batch(feeds, LW_COUNT(feeds), NULL, NULL));
        for (size_t i = 0; i < LW_COUNT(feeds); i++) {
            const float *logits = feeds[i].stream->logits;
            for (size_t token = 0; token < TINY_TOKENS; token++) {
                size_t rank =
                    lw_min(count_greater(exact, exact[token]), count_greater(logits, logits[token]));
                assert_true(rank >= shortlists[i] || logits[token] == exact[token]);
                approximate += logits[token] != exact[token];
            }
            feeds[i].tokens++;
        }
    }
    assert_true(approximate > 0);
    for (size_t i = 0; i < LW_COUNT(feeds); i++) {
        lw_stream_free(feeds[i].stream);
    }
    free(tokens);
    lw_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(the_copy_has_the_nearest_codes_within_its_bounds),
        test_in_folder(replies_and_the_logits_after_them_are_the_exact_heads),
        test_in_folder(a_batch_may_mix_shortlists_and_whole_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
