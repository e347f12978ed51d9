/* Other words for the same thing, from a model's output head. */
#include <pthread.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "model/model.h"
#include "running.h"
#include "stream/recall/related.h"
#include "support/folder.h"
#include "tokenizer/tokenizer.h"

enum {
    THREADS = 4,
    ROUNDS = 20,
    HIDDEN = 64,
    THE = TINY_FIRST_MERGE + 2
};

/* The tiny vocabulary has one word. This spells a second, "cat", and gives it nearly the row of the first. */
static lw_model *load_with_synonym(const char *folder)
{
    lw_model *model = write_and_load_tiny(folder);
    model->tokenizer->vocabulary.entries[THE + 1].flags = 0;
    assert_ok(lw_vocabulary_set(&model->tokenizer->vocabulary, THE + 1, (lw_string){" cat", 4}, true));
    const lw_matrix *head = &model->weights.head;
    float *panel = (float *)lw_panel_data(head, THE / LW_PANEL);
    for (size_t i = 0; i < HIDDEN; i++) {
        float *column = panel + i * LW_PANEL + THE % LW_PANEL;
        column[1] = 0.7F * column[0] + 0.3F * column[1];
    }
    return model;
}

static lw_tape_kin kin_of(const lw_model *model, const char *word)
{
    lw_tape_kin words[] = {{.word = {"unknown", 7}}, {.word = {word, strlen(word)}}};
    lw_related_find(&(lw_related){model}, words, LW_COUNT(words));
    return words[0].count == 0 ? words[1] : (lw_tape_kin){0};
}

static void a_word_with_a_like_row_is_related(void **state)
{
    lw_model *model = load_with_synonym(*state);
    lw_tape_kin kin = kin_of(model, "the");
    assert_int_equal(kin.count, 1);
    assert_int_equal(kin.others[0].length, 3);
    assert_memory_equal(kin.others[0].text, "cat", 3);
    assert_true(kin.likeness[0] > 0.4F && kin.likeness[0] < 0.9F);
    assert_int_equal(kin_of(model, "dog").count, 0);
    lw_model_free(model);
}

typedef struct asker {
    pthread_t thread;
    const lw_model *model;
    float expected;
    size_t same;
} asker;

static void *ask_often(void *user)
{
    asker *a = user;
    for (size_t i = 0; i < ROUNDS; i++) {
        a->same += kin_of(a->model, "the").likeness[0] == a->expected;
    }
    return NULL;
}

static void threads_and_steps_do_not_disturb_one_another(void **state)
{
    lw_model *model = load_with_synonym(*state);
    size_t count = 200;
    lw_token *tokens = random_tokens(count, 1);
    lw_stream *streams[] = {small_stream(model, LW_ATTENTION_WAVE), small_stream(model, LW_ATTENTION_WAVE)};
    float *alone = all_logits(streams[0], tokens, count, 3);

    asker askers[THREADS];
    for (asker *a = askers; a < askers + THREADS; a++) {
        *a = (asker){.model = model, .expected = kin_of(model, "the").likeness[0]};
        assert_int_equal(pthread_create(&a->thread, NULL, ask_often, a), 0);
    }
    float *beside = all_logits(streams[1], tokens, count, 3);
    for (asker *a = askers; a < askers + THREADS; a++) {
        assert_int_equal(pthread_join(a->thread, NULL), 0);
        assert_int_equal(a->same, ROUNDS);
    }
    assert_memory_equal(alone, beside, count * VOCAB * sizeof(float));
    free(alone);
    free(beside);
    free(tokens);
    lw_stream_free(streams[0]);
    lw_stream_free(streams[1]);
    lw_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_word_with_a_like_row_is_related),
        test_in_folder(threads_and_steps_do_not_disturb_one_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
