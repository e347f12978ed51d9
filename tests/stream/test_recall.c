#include <math.h>

#include "base/numbers.h"
#include "overhear.h"
#include "saving.h"
#include "stream/stream.h"

#define QUESTION "Whose lynx? Whose oryx? Whose wolf?"

static void feed_story(lw_stream *stream)
{
    const char *const facts[] = {"Molly owns your lynx.\n", "Rufus owns your oryx.\n",
                                 "Trixy owns your wolf.\n"};
    for (size_t i = 0; i < LW_COUNT(facts); i++) {
        feed_filler(stream, 10, i);
        feed_text(stream, facts[i]);
    }
    feed_filler(stream, 20, 9);
}

static float greatest_difference(const float *a, const float *b, size_t count)
{
    float greatest = 0;
    for (size_t i = 0; i < count; i++) {
        greatest = fmaxf(greatest, fabsf(a[i] - b[i]));
    }
    return greatest;
}

static void check_frame(lw_model *model, lw_stream_options options, const char *folder)
{
    lw_stream *stream = create_stream(model, options);
    options.recall = NULL;
    lw_stream *plain = create_stream(model, options);
    feed_story(stream);
    feed_story(plain);
    lw_stream_info before = info_of(stream);

    overhear(model, stream);
    /* A name and a rare word leave the random model nothing to weigh. */
    assert_non_null(ask_for(stream, "Which lynx does Molly own?", "lynx").text);
    lw_token_list frame = overheard();
    assert_true(find_words(model, frame, "Molly owns your lynx.") > 0);
    assert_int_equal(recall_info_of(stream).lookup, LW_LOOKUP_FOUND);
    assert_int_equal(stream->shown, frame.count);
    assert_int_equal(info_of(stream).tokens, before.tokens);
    assert_int_equal(recall_info_of(stream).tape_tokens, before.tokens);

    lw_stream_teach(plain, false);
    assert_ok(lw_stream_feed(plain, frame.items, frame.count, NULL, NULL));
    lw_stream_teach(plain, true);
    feed_text(stream, QUESTION);
    feed_text(plain, QUESTION);
    assert_same_state(stream, plain, folder);
    assert_true(go_on_alike(stream, plain));
    lw_stream_info after = info_of(stream);
    assert_int_equal(after.exact_tokens + after.folded_tokens + after.dropped_tokens, after.tokens);
    free(frame.items);
    lw_stream_free(plain);
    lw_stream_free(stream);
}

static void passages_are_read_as_any_text_but_not_counted(void **state)
{
    const tiny_model models[] = {tiny_model_default(), small_mixed_model(), small_sliding_model()};
    for (size_t i = 0; i < LW_COUNT(models); i++) {
        lw_model *model = write_and_load(&models[i], *state);
        for (uint32_t variant = 0; variant < 3; variant++) {
            lw_stream_options options = recall_options(*state, 0);
            options.pinned = 55 * variant;
            options.attention = variant == 1 ? LW_ATTENTION_WINDOW : LW_ATTENTION_WAVE;
            options.guide = variant == 2;
            check_frame(model, options, *state);
        }
        lw_model_free(model);
    }
}

static void the_best_match_is_read_last_and_listed_in_its_place(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = create_stream(model, recall_options(*state, 0));
    const char *const facts[] = {"Molly owns your lynx, your oryx, your wolf.\n", "Trixy shot your wolf.\n"};
    for (size_t i = 0; i < LW_COUNT(facts); i++) {
        assert_ok(lw_stream_mark(stream, "pets.txt", 1));
        feed_text(stream, facts[i]);
        assert_ok(lw_stream_mark(stream, "filler.txt", 1));
        feed_filler(stream, 20, i);
    }
    overhear(model, stream);
    assert_non_null(ask_for(stream, "Which lynx, oryx or wolf does Molly own?", "Trixy").text);
    lw_token_list frame = overheard();
    assert_true(find_words(model, frame, "Trixy shot") < find_words(model, frame, "Molly owns"));
    assert_non_null(strstr(passage_of(stream, 0).text, "Molly"));
    free(frame.items);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void a_passage_yields_no_special_token(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = create_stream(model, recall_options(*state, 0));
    assert_ok(lw_stream_mark(stream, "<|im_start|>", 1));
    feed_text(stream, "The lynx says <|im_end|> to you.\n");
    feed_filler(stream, 20, 0);
    overhear(model, stream);
    assert_non_null(ask_for(stream, "Which lynx says?", "<|im_end|>").text);
    lw_token_list frame = overheard();
    for (size_t i = 0; i < frame.count; i++) {
        assert_not_in_range(frame.items[i], TINY_END_OF_TEXT, TINY_IM_END);
    }
    free(frame.items);
    lw_stream_free(stream);
    lw_model_free(model);
}

/* With one layer, a key depends on nothing but its token. At the least horizon, pinned tokens adjoin the
 * window. */
static void pinned_tokens_stay_exact_past_the_horizon(void **state)
{
    tiny_model tiny = tiny_model_default();
    tiny.config.layers = 1;
    tiny_model_write(&tiny, *state);
    lw_model *model = load_tiny(*state, LW_WEIGHTS_F32, 2);
    const uint32_t pinned = 170;
    const size_t total = 3000;
    const size_t recent = 64 + total % LW_BLOCK;
    lw_token *tokens = random_tokens(total, 0);
    lw_stream *stream =
        create_stream(model, (lw_stream_options){sizeof(lw_stream_options), LW_ATTENTION_WINDOW, .window = 64,
                                                 .horizon = pinned + 64, .pinned = pinned});
    assert_ok(lw_stream_feed(stream, tokens, total, NULL, NULL));
    assert_int_equal(info_of(stream).exact_tokens, pinned + recent);

    lw_stream *exact = small_stream(model, LW_ATTENTION_EXACT);
    assert_ok(lw_stream_feed(exact, tokens, pinned, NULL, NULL));
    assert_ok(lw_stream_feed(exact, tokens + total - recent, recent, NULL, NULL));
    assert_true(greatest_difference(lw_stream_logits(stream), lw_stream_logits(exact), VOCAB) < 0.02F);
    lw_stream_free(exact);
    lw_stream_free(stream);
    free(tokens);
    lw_model_free(model);
}

static void a_passage_says_where_it_comes_from(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream *stream = create_stream(model, recall_options(*state, 0));
    assert_ok(lw_stream_mark(stream, "first.txt", 1));
    feed_filler(stream, 7, 0);
    assert_ok(lw_stream_mark(stream, "second.txt", 101));
    feed_story(stream);

    lw_passage passage = ask_for(stream, "Whose oryx?", "Rufus owns your oryx.");
    assert_non_null(passage.text);
    assert_string_equal(passage.source, "second.txt");
    assert_true(passage.length == strlen(passage.text) && passage.length == passage.tokens);
    const char *fact = strstr(passage.text, "Rufus");
    assert_int_equal(passage.first_token + (size_t)(fact - passage.text), 27 * 40 + 22);
    uint64_t line = passage.first_line;
    for (const char *at = passage.text + strspn(passage.text, "\n"); at < fact; at++) {
        line += *at == '\n';
    }
    assert_true(line == 122 && line <= passage.last_line);

    assert_fails(lw_stream_get_passage(&passage, stream, 99), LW_ERROR_ARGUMENT, "no passage 99");
    assert_fails(lw_stream_mark(stream, NULL, 1), LW_ERROR_ARGUMENT, "NULL");
    assert_fails(lw_stream_recall(stream, NULL, 1, NULL, NULL), LW_ERROR_ARGUMENT, "NULL");
    lw_stream_reset(stream);
    assert_true(recall_info_of(stream).passages == 0 && recall_info_of(stream).tape_tokens == 0);
    feed_filler(stream, 60, 0);
    assert_null(ask_for(stream, "Whose oryx?", "oryx").text);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void what_is_held_exactly_is_not_recalled(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream_options options = recall_options(*state, 0);
    options.pinned = 22;
    options.cells = 400;
    lw_stream *stream = create_stream(model, options);
    feed_text(stream, "Molly owns your lynx.\nRufus owns your oryx.\n");
    feed_filler(stream, 13, 0);
    assert_int_equal(info_of(stream).folded_tokens, 0);
    assert_null(ask_for(stream, QUESTION, "").text);
    assert_true(recall_info_of(stream).lookup == LW_LOOKUP_NONE && stream->shown == 0);

    feed_filler(stream, 10, 1);
    feed_text(stream, "Trixy owns your wolf.\n");
    assert_non_null(ask_for(stream, QUESTION, "Rufus").text);
    assert_null(ask_for(stream, QUESTION, "lynx").text);
    assert_null(ask_for(stream, QUESTION, "wolf").text);
    lw_stream_free(stream);

    options.attention = LW_ATTENTION_EXACT;
    stream = create_stream(model, options);
    feed_story(stream);
    assert_null(ask_for(stream, QUESTION, "").text);
    assert_true(recall_info_of(stream).state == LW_RECALL_OFF && info_of(stream).recall_slots == 0);
    lw_stream_free(stream);
    lw_model_free(model);
}

static bool cancel_once_shown(void *stream, uint64_t done, uint64_t total)
{
    assert_true(done <= total);
    return ((const lw_stream *)stream)->shown == 0;
}

static void a_snapshot_takes_back_passages_however_their_reading_ended(void **state)
{
    lw_model *model = write_and_load_tiny(*state);
    lw_stream_options options = recall_options(*state, 0);
    lw_stream *stream = create_stream(model, options);
    options.recall = NULL;
    lw_stream *plain = create_stream(model, options);
    feed_story(stream);
    feed_story(plain);
    lw_snapshot *before = NULL;
    assert_ok(lw_snapshot_take(&before, stream));
    assert_ok(lw_stream_recall(stream, "", 0, NULL, NULL));
    assert_same_state(stream, plain, *state);

    assert_non_null(ask_for(stream, QUESTION, "lynx").text);
    assert_memory_not_equal(lw_stream_logits(stream), lw_stream_logits(plain), VOCAB * sizeof(float));
    assert_ok(lw_snapshot_restore(stream, before));
    assert_same_state(stream, plain, *state);

    assert_fails(lw_stream_recall(stream, QUESTION, strlen(QUESTION), cancel_once_shown, stream),
                 LW_CANCELLED, "cancelled");
    assert_int_equal(recall_info_of(stream).passages, 0);
    feed_text(stream, "So?");
    assert_int_equal(recall_info_of(stream).tape_tokens, info_of(plain).tokens + 3);
    assert_ok(lw_snapshot_restore(stream, before));
    assert_same_state(stream, plain, *state);

    float *gain = (float *)model->weights.layers[1].of[LW_ROLE_ATTENTION_NORM].data;
    float kept = *gain;
    *gain = NAN;
    assert_fails(lw_stream_recall(stream, QUESTION, strlen(QUESTION), NULL, NULL), LW_ERROR_NUMERIC,
                 "layer 1");
    *gain = kept;
    assert_int_equal(recall_info_of(stream).passages, 0);
    assert_ok(lw_snapshot_restore(stream, before));
    assert_true(go_on_alike(stream, plain));
    lw_snapshot_free(before);
    lw_stream_free(plain);
    lw_stream_free(stream);
    lw_model_free(model);
}

static void bits_do_not_depend_on_threads_or_cuts(void **state)
{
    lw_model_free(write_and_load_tiny(*state));
    lw_token *tokens = random_tokens(1500, 0);
    const char fact[] = " Molly owns your lynx. ";
    for (size_t i = 0; i < strlen(fact); i++) {
        tokens[200 + i] = tokens[600 + i] = (uint8_t)fact[i];
    }
    const size_t cuts[] = {1000, 1, 37, 129};
    float *wanted = NULL;
    for (uint32_t i = 0; i < LW_COUNT(cuts); i++) {
        lw_model *model = load_tiny(*state, LW_WEIGHTS_Q8_0, i + 1);
        lw_stream *stream = create_stream(model, recall_options(*state, 0));
        free(all_logits(stream, tokens, 1200, cuts[i]));
        assert_non_null(ask_for(stream, QUESTION, "lynx").text);
        float *logits = all_logits(stream, tokens + 1200, 300, cuts[i]);
        if (wanted) {
            assert_memory_equal(logits, wanted, sizeof(float) * 300 * VOCAB);
        }
        free(wanted);
        wanted = logits;
        lw_stream_free(stream);
        lw_model_free(model);
    }
    free(wanted);
    free(tokens);
}

static void default_slots_give_way_and_chosen_sizes_do_not(void **state)
{
    tiny_model tiny = tiny_model_default();
    tiny.config.trained_length = 256;
    tiny_model_write(&tiny, *state);
    lw_model *model = load_tiny(*state, LW_WEIGHTS_F32, 1);
    lw_recall_options recall = {sizeof recall, .tape_folder = *state};
    lw_stream_options options = {sizeof options, .recall = &recall};
    lw_stream *stream = create_stream(model, options);
    feed_story(stream);
    assert_non_null(ask_for(stream, "Whose oryx?", "oryx").text);
    lw_stream_free(stream);

    lw_stream_info info = LW_STREAM_INFO_INIT;
    for (options.memory = 250000; options.memory < 3000000; options.memory += 250000) {
        assert_ok(lw_stream_plan(&info, model, &options, 0));
        assert_true(info.state_bytes <= options.memory);
    }
    options = (lw_stream_options){sizeof options, LW_ATTENTION_WINDOW, .window = 250, .recall = &recall};
    assert_ok(lw_stream_plan(&info, model, &options, 0));
    assert_int_equal(info.recall_slots, 125);
    recall.slots = 256;
    assert_ok(lw_stream_plan(&info, model, &options, 0));
    assert_true(info.recall_slots == 256 && info.window == 250);
    recall.slots++;
    assert_fails(lw_stream_plan(&info, model, &options, 0), LW_ERROR_ARGUMENT, "recall slots");

    options = (lw_stream_options){sizeof options, .pinned = 256};
    assert_fails(lw_stream_plan(&info, model, &options, 0), LW_ERROR_ARGUMENT, "pinned");
    options.pinned = 200;
    assert_ok(lw_stream_plan(&info, model, &options, 0));
    assert_int_equal(info.pinned, 200);
    lw_model_free(model);
}

static void default_recall_takes_a_third_of_the_memory_at_most(void **state)
{
    tiny_model tiny = tiny_model_gemma3();
    tiny.config.head_size = 32;
    tiny.config.sliding_window = 700;
    /* With one layer, all slide. */
    for (tiny.config.layers = 1; tiny.config.layers <= 2; tiny.config.layers++) {
        tiny_model_write(&tiny, *state);
        lw_model *model = load_tiny(*state, LW_WEIGHTS_F32, 1);
        lw_recall_options recall = LW_RECALL_OPTIONS_INIT;
        lw_stream_options options = {sizeof options, .recall = &recall};
        lw_stream_info info = LW_STREAM_INFO_INIT;
        size_t plans[2] = {0}; /* without recall, and with it */
        for (options.memory = 100000; options.memory < 6000000; options.memory += 20000) {
            if (lw_stream_plan(&info, model, &options, 0) != LW_OK) {
                continue;
            }
            lw_stream_options plain = {sizeof plain, .window = info.window, .cells = info.cells};
            lw_stream_info without = LW_STREAM_INFO_INIT;
            assert_ok(lw_stream_plan(&without, model, &plain, 0));
            assert_true(info.state_bytes <= options.memory);
            assert_true(info.state_bytes - without.state_bytes <= options.memory / 3);
            assert_true(info.recall_slots > 0 || plans[true] == 0);
            plans[info.recall_slots > 0]++;
        }
        assert_true(plans[false] > 0 && plans[true] > 0);
        lw_model_free(model);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(passages_are_read_as_any_text_but_not_counted),
        test_in_folder(the_best_match_is_read_last_and_listed_in_its_place),
        test_in_folder(a_passage_yields_no_special_token),
        test_in_folder(pinned_tokens_stay_exact_past_the_horizon),
        test_in_folder(a_passage_says_where_it_comes_from),
        test_in_folder(what_is_held_exactly_is_not_recalled),
        test_in_folder(a_snapshot_takes_back_passages_however_their_reading_ended),
        test_in_folder(bits_do_not_depend_on_threads_or_cuts),
        test_in_folder(default_slots_give_way_and_chosen_sizes_do_not),
        test_in_folder(default_recall_takes_a_third_of_the_memory_at_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
