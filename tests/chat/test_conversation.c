/* The public conversation, where the program's own tests do not reach it. */
#include <stdio.h>

#include "base/numbers.h"
#include "talking.h"

static const char *const messages[] = {"Who has the key?", " And the zebra? ", "Tide 7",
                                       NULL /* the story */};

static void take_step(lw_conversation *chat, const talk_stage *stage, size_t step)
{
    assert_ok(messages[step] ? talk_say(chat, messages[step]) : talk_write_file(chat, stage->story));
}

static void what_is_undone_or_cancelled_leaves_no_trace(void **state)
{
    const talk_stage *stage = *state;
    size_t cancelled = 0;
    for (uint64_t seed = 0; seed < 12; seed++) {
        uint64_t random = seed;
        uint64_t countdown = UINT64_MAX;
        lw_conversation_options options = talk_options(stage, seed % 2);
        lw_conversation *straight = talk_start(stage, options);
        options.undoes = true;
        options.snapshots = (int32_t)(seed % 3);
        options.observer =
            &(lw_observer){sizeof(lw_observer), .is_cancelled = talk_count_down, .user = &countdown};
        lw_conversation *winding = talk_start(stage, options);

        size_t kept[12];
        size_t count = 0;
        for (size_t move = 0; move < LW_COUNT(kept); move++) {
            uint64_t choice = lw_random_next(&random) % 6;
            if (choice < LW_COUNT(messages)) {
                take_step(winding, stage, kept[count++] = choice);
            } else if (choice == LW_COUNT(messages) && count > 0) {
                assert_ok(lw_conversation_undo(winding));
                count--;
            } else {
                countdown = lw_random_next(&random) % 6;
                assert_int_equal(talk_write_file(winding, stage->story), LW_CANCELLED);
                countdown = UINT64_MAX;
                cancelled++;
            }
            assert_int_equal(talk_info(winding).steps, count);
        }
        for (size_t i = 0; i < count; i++) {
            take_step(straight, stage, kept[i]);
        }
        talk_assert_same_files(stage, straight, winding);
    }
    assert_true(cancelled > 10);
}

static void a_file_or_a_snapshot_goes_on_as_if_unbroken(void **state)
{
    const talk_stage *stage = *state;
    static const size_t steps[] = {3, 0, 1, 3, 2};
    for (size_t cut = 0; cut < 2 * LW_COUNT(steps); cut++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/cut-%zu", stage->folder, cut);
        lw_conversation_options options = talk_options(stage, cut % 2);
        lw_conversation *whole = talk_start(stage, options);
        lw_conversation *resumed = NULL;
        for (size_t i = 0; i < LW_COUNT(steps); i++) {
            if (i == cut / 2) {
                lw_conversation_snapshot *snapshot = NULL;
                assert_ok(lw_conversation_save(whole, path, 0));
                assert_ok(lw_conversation_snapshot_take(&snapshot, whole));
                assert_ok(talk_say(whole, "Forget this."));
                assert_ok(lw_conversation_snapshot_restore(whole, snapshot));
                lw_conversation_snapshot_free(snapshot);
                options = (lw_conversation_options)LW_CONVERSATION_OPTIONS_INIT;
                options.state = path;
                resumed = talk_start(stage, options);
            }
            take_step(whole, stage, steps[i]);
            if (resumed) {
                take_step(resumed, stage, steps[i]);
            }
        }
        talk_assert_same_files(stage, whole, resumed);
    }
}

static void steps_give_the_reply_of_one_call(void **state)
{
    const talk_stage *stage = *state;
    lw_conversation *called = talk_start(stage, talk_options(stage, true));
    lw_conversation *stepped = talk_start(stage, talk_options(stage, true));
    assert_ok(talk_say(called, "Hi"));

    lw_sampling sampling = LW_SAMPLING_INIT;
    sampling.temperature = 1;
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = 9;
    options.sampling = &sampling;
    assert_ok(lw_conversation_begin_reply(stepped, &options));
    assert_ok(lw_conversation_send(stepped, &(lw_chat_part){.text = "Hi", .length = 2}, 1));
    lw_reply_step step = LW_REPLY_STEP_INIT;
    while (!step.is_last) {
        assert_ok(lw_conversation_step(&step, stepped));
    }
    assert_fails(lw_conversation_step(&step, stepped), LW_ERROR_ARGUMENT, "no reply is due");
    assert_int_equal(talk_info(stepped).generated_tokens, talk_info(called).generated_tokens);
    talk_assert_same_files(stage, called, stepped);
}

static void a_part_names_what_is_recalled_from_it(void **state)
{
    const talk_stage *stage = *state;
    lw_conversation *chat = talk_start(stage, talk_options(stage, false));
    const char text[] = "\n\nThe walrus sleeps.";
    assert_ok(lw_conversation_write(
        chat, &(lw_chat_part){.source = "a note", .text = text, .length = sizeof text - 1}, 1));
    assert_ok(talk_write_file(chat, stage->story));
    assert_ok(talk_say(chat, "walrus"));
    lw_passage passage = LW_PASSAGE_INIT;
    assert_ok(lw_stream_get_passage(&passage, lw_conversation_stream(chat), 0));
    assert_string_equal(passage.source, "a note");
    assert_int_equal(passage.first_line, 3); /* though the template has trimmed the first two */
    lw_conversation_free(chat);
}

static void a_file_that_was_cancelled_is_read_whole_the_next_time(void **state)
{
    const talk_stage *stage = *state;
    uint64_t countdown = UINT64_MAX;
    lw_conversation_options options = talk_options(stage, false);
    lw_conversation *straight = talk_start(stage, options);
    options.undoes = true;
    options.observer =
        &(lw_observer){sizeof(lw_observer), .is_cancelled = talk_count_down, .user = &countdown};
    lw_conversation *chat = talk_start(stage, options);
    lw_chat_part part = {.kind = LW_PART_FILE};
    assert_ok(lw_text_file_open(&part.file, stage->story, NULL, NULL));
    countdown = 2; /* once its text has been taken */
    assert_int_equal(lw_conversation_write(chat, &part, 1), LW_CANCELLED);
    countdown = UINT64_MAX;
    assert_ok(lw_conversation_write(chat, &part, 1));
    assert_ok(talk_write_file(straight, stage->story));
    lw_text_file_free(part.file);
    talk_assert_same_files(stage, straight, chat);
}

static void a_reply_that_is_over_does_not_go_on(void **state)
{
    const talk_stage *stage = *state;
    const lw_chat_part hello = {.text = "Hi", .length = 2};
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/over", stage->folder);
    for (int rewrites = 0; rewrites < 2; rewrites++) {
        lw_conversation_options options = talk_options(stage, rewrites);
        options.undoes = true;
        lw_conversation *chat = talk_start(stage, options);
        assert_ok(talk_say(chat, "Hi"));
        assert_fails(talk_reply(chat), LW_ERROR_ARGUMENT, "no reply is due");
        assert_ok(lw_conversation_send(chat, &hello, 1));
        assert_ok(lw_conversation_save(chat, path, 0));
        assert_fails(talk_reply(chat), LW_ERROR_ARGUMENT, "no reply is due");
        assert_ok(lw_conversation_retry(chat));

        lw_reply_step step = LW_REPLY_STEP_INIT;
        assert_ok(lw_conversation_begin_reply(chat, NULL));
        assert_ok(lw_conversation_step(&step, chat));
        assert_ok(lw_conversation_send(chat, &hello, 1));
        assert_fails(lw_conversation_step(&step, chat), LW_ERROR_ARGUMENT, "no reply is under way");
        assert_ok(lw_conversation_undo(chat));
        assert_fails(talk_reply(chat), LW_ERROR_ARGUMENT, "no reply is due");
        lw_conversation_free(chat);
    }

    lw_conversation_options options = talk_options(stage, true);
    options.one_turn = true;
    lw_conversation *chat = talk_start(stage, options);
    assert_ok(talk_say(chat, "Hi"));
    assert_fails(talk_say(chat, "Hi"), LW_ERROR_ARGUMENT, "one_turn");
    assert_fails(lw_conversation_snapshot_restore(chat, NULL), LW_ERROR_ARGUMENT, "NULL");
    lw_conversation_free(chat);
}

static void a_drawn_seed_repeats_raw_text(void **state)
{
    const talk_stage *stage = *state;
    const lw_chat_part parts[] = {{.text = "The", .length = 3},
                                  {.text = " tide", .length = 5},
                                  {LW_PART_TOKENS, .length = 1, .tokens = &(lw_token){'a'}}};
    lw_conversation_options options = LW_CONVERSATION_OPTIONS_INIT;
    options.raw = true;
    options.undoes = true;
    lw_conversation *chats[2];
    const float *logits[2];
    for (size_t i = 0; i < 2; i++) {
        chats[i] = talk_start(stage, options);
        assert_ok(lw_conversation_write(chats[i], parts, 2));
        assert_ok(talk_reply(chats[i]));
        options.seed = talk_info(chats[i]).seed;
        assert_ok(talk_say(chats[i], " came"));
        assert_ok(lw_conversation_write(chats[i], &parts[2], 1));
        assert_fails(lw_conversation_retry(chats[i]), LW_ERROR_ARGUMENT, "no reply to retry");
        assert_ok(lw_conversation_logits(&logits[i], chats[i]));
    }
    assert_memory_equal(logits[0], logits[1], VOCAB * sizeof(float));
    lw_conversation_free(chats[0]);
    lw_conversation_free(chats[1]);
}

static void wrong_calls_are_refused(void **state)
{
    const talk_stage *stage = *state;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/own", stage->folder);
    lw_conversation_options options = talk_options(stage, false);
    options.state = path;
    lw_conversation *chat = NULL;
    lw_conversation *other = NULL;
    assert_ok(lw_conversation_create(&chat, NULL, &options));
    assert_fails(talk_say(chat, "Hi"), LW_ERROR_ARGUMENT, "not been started");
    assert_fails(lw_conversation_create(&other, stage->model, &options), LW_ERROR_IO,
                 "read_only can share it");
    assert_ok(lw_conversation_start(chat, stage->model));
    assert_fails(lw_conversation_start(chat, stage->model), LW_ERROR_ARGUMENT, "given its model");

    assert_fails(lw_conversation_write(chat, NULL, 1), LW_ERROR_ARGUMENT, "part 0");
    assert_fails(lw_conversation_write(chat, &(lw_chat_part){.kind = LW_PART_FILE}, 1), LW_ERROR_ARGUMENT,
                 "NULL");
    assert_fails(lw_conversation_write(chat, &(lw_chat_part){.kind = LW_PART_TOKENS}, 1), LW_ERROR_ARGUMENT,
                 "raw text");
    assert_fails(lw_conversation_undo(chat), LW_ERROR_ARGUMENT, "no step");
    assert_fails(lw_conversation_seed(chat, UINT64_C(1) << 60), LW_ERROR_ARGUMENT, "seed");
    assert_ok(talk_write_file(chat, stage->story));
    assert_fails(talk_reply(chat), LW_ERROR_ARGUMENT, "no reply is due");
    assert_ok(lw_conversation_save(chat, NULL, 0));
    lw_conversation_free(chat);

    options.system = "Be long.";
    assert_fails(lw_conversation_create(&chat, stage->model, &options), LW_ERROR_ARGUMENT, "system differs");
    assert_null(chat);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_undone_or_cancelled_leaves_no_trace),
        cmocka_unit_test(a_file_or_a_snapshot_goes_on_as_if_unbroken),
        cmocka_unit_test(steps_give_the_reply_of_one_call),
        cmocka_unit_test(a_part_names_what_is_recalled_from_it),
        cmocka_unit_test(a_file_that_was_cancelled_is_read_whole_the_next_time),
        cmocka_unit_test(a_reply_that_is_over_does_not_go_on),
        cmocka_unit_test(a_drawn_seed_repeats_raw_text),
        cmocka_unit_test(wrong_calls_are_refused),
    };
    return cmocka_run_group_tests(tests, talk_set_stage, talk_clear_stage);
}
