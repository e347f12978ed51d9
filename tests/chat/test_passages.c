/* A conversation shows the model passages for a question, and takes them back before it goes on. */
#include <stdio.h>

#include "base/numbers.h"
#include "chat/undo.h"
#include "stream/stream.h"
#include "talking.h"

#define QUESTION "Which key has the zebra?"
#define FACT "zebra has key 2"

static const lw_stream *stream_of(const lw_conversation *chat)
{
    return lw_conversation_stream(chat);
}

static lw_conversation_options unguided(const talk_stage *stage, bool rewrites)
{
    lw_conversation_options options = talk_options(stage, rewrites);
    options.guide = false;
    return options;
}

static lw_conversation *start_with_story(const talk_stage *stage, lw_conversation_options options)
{
    lw_conversation *chat = talk_start(stage, options);
    assert_ok(talk_write_file(chat, stage->story));
    return chat;
}

/* Frees the tokens. */
static void assert_has_read(const talk_stage *stage, const lw_conversation *chat, lw_token_list tokens)
{
    lw_stream *plain = talk_plain_twin(chat);
    assert_ok(lw_stream_feed(plain, tokens.items, tokens.count, NULL, NULL));
    assert_same_state(stream_of(chat), plain, stage->folder);
    lw_stream_free(plain);
    free(tokens.items);
}

/* The stage's own, one with some layers that slide, and one with no others. */
static void on_each_model(const talk_stage *stage, void (*check)(const talk_stage *stage, uint64_t seed),
                          uint64_t seeds)
{
    const tiny_model others[] = {small_mixed_model(), small_sliding_model()};
    for (size_t i = 0; i <= LW_COUNT(others); i++) {
        talk_stage own = *stage;
        own.folder = test_folder_create();
        own.model = i > 0 ? write_and_load(&others[i - 1], own.folder) : stage->model;
        for (uint64_t seed = 0; seed < seeds; seed++) {
            check(&own, i * seeds + seed);
        }
        lw_model_free(i > 0 ? own.model : NULL);
        test_folder_remove(own.folder);
    }
}

static void check_reading(const talk_stage *stage, uint64_t seed)
{
    lw_conversation *chat = talk_start(stage, unguided(stage, seed % 2));
    overhear(stage->model, stream_of(chat));
    assert_ok(talk_write_file(chat, stage->story));
    size_t asked_at = stream_of(chat)->tokens;
    assert_ok(talk_send(chat, QUESTION));
    lw_token_list read = overheard();

    lw_token_list tape = talk_read_tape(chat);
    size_t shown = read.count - tape.count;
    lw_token_list question = {tape.items + asked_at, .count = tape.count - asked_at};
    assert_int_equal(find_words(stage->model, question, QUESTION "\n<assistant>"), 0);
    assert_true(find_words(stage->model, (lw_token_list){read.items + asked_at, .count = shown}, FACT) > 0);
    assert_memory_equal(read.items, tape.items, asked_at * sizeof(lw_token));
    assert_memory_equal(read.items + asked_at + shown, question.items, question.count * sizeof(lw_token));
    assert_int_equal(talk_info(chat).read_tokens, tape.count);
    free(tape.items);
    assert_has_read(stage, chat, read);

    assert_ok(talk_reply(chat));
    assert_ok(talk_write(chat, "More."));
    assert_has_read(stage, chat, talk_read_tape(chat));
    lw_conversation_free(chat);
}

static void passages_come_just_before_the_question_and_go_before_the_next_turn(void **state)
{
    on_each_model(*state, check_reading, 2);
}

static void a_question_that_is_far_back_is_shown_again(void **state)
{
    const talk_stage *stage = *state;
    char message[700];
    char *text = talk_make_text(600, 1);
    (void)snprintf(message, sizeof message, QUESTION "\n\n%s", text);
    lw_conversation *chat = start_with_story(stage, unguided(stage, false));
    overhear(stage->model, stream_of(chat));
    assert_ok(talk_send(chat, message));
    lw_token_list read = overheard();
    ptrdiff_t text_at = find_words(stage->model, read, text);
    assert_true(text_at > 0 && find_words(stage->model, read, FACT) >= text_at + 600);
    assert_true(find_words(stage->model, read, QUESTION "\n<assistant>") >
                find_words(stage->model, read, FACT));
    free(read.items);

    assert_ok(talk_reply(chat));
    assert_ok(talk_write(chat, "More."));
    assert_has_read(stage, chat, talk_read_tape(chat));
    lw_conversation_free(chat);
    free(text);
}

static void escapes_are_spelt_out_for_a_question_in_their_letters(void **state)
{
    const talk_stage *stage = *state;
    static const char *const cases[][2] = {
        {"Who has the crème brûlée?", "crème brûlée \\u0041 \\ud83d is Ola's"},
        {"Who has the creme brulee?", "cr\\u00e8me br\\u00fbl\\u00e9e"}};
    char *text = talk_make_text(600, 1);
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        lw_conversation *chat = talk_start(stage, unguided(stage, false));
        assert_ok(talk_write(chat, "The cr\\u00e8me br\\u00fbl\\u00e9e \\u0041 \\ud83d is Ola's.\n\n"));
        assert_ok(talk_send(chat, text));
        assert_ok(talk_reply(chat));
        overhear(stage->model, stream_of(chat));
        assert_ok(talk_send(chat, cases[i][0]));
        lw_token_list read = overheard();
        assert_true(find_words(stage->model, read, cases[i][1]) > 0);
        free(read.items);
        lw_conversation_free(chat);
    }
    free(text);
}

static const struct step {
    const char *message;
    const char *reply; /* or NULL, for a message that stays open */
} steps[] = {
    {QUESTION, "It has two."}, {" When came tide 17? ", "Late. "}, {"Zebra", "A zebra."}, {"Go on.", NULL}};

static void take_step(lw_conversation *chat, const struct step *step)
{
    assert_ok((step->reply ? talk_send : talk_write)(chat, step->message));
    if (step->reply) {
        talk_dictate(chat, step->reply);
    }
}

enum {
    MOVES = 12
};

/* Takes steps, with undoing, retrying and cancelling among them. Gives those that stay. */
static size_t wander(const struct step **kept, lw_conversation *chat, uint64_t *countdown, uint64_t random)
{
    size_t count = 0;
    for (size_t move = 0; move < MOVES; move++) {
        const struct step *step = &steps[lw_random_next(&random) % LW_COUNT(steps)];
        uint64_t choice = lw_random_next(&random) % 6;
        if (choice == 0 && count > 0) {
            assert_ok(lw_conversation_undo(chat));
            count--;
        } else if (choice == 1 && count > 0 && kept[count - 1]->reply) {
            assert_ok(lw_conversation_retry(chat));
            talk_dictate(chat, "No, wait.");
            assert_ok(lw_conversation_retry(chat));
            talk_dictate(chat, kept[count - 1]->reply);
        } else if (choice == 2) {
            *countdown = 1 + lw_random_next(&random) % 6;
            lw_status status = talk_send(chat, QUESTION);
            *countdown = UINT64_MAX;
            assert_ok(status == LW_OK ? lw_conversation_undo(chat) : status == LW_CANCELLED ? LW_OK : status);
        } else {
            take_step(chat, kept[count++] = step);
        }
        assert_int_equal(talk_info(chat).steps, 1 + count);
    }
    assert_ok(lw_conversation_catch_up(chat));
    return count;
}

static void check_wandering(const talk_stage *stage, uint64_t seed)
{
    lw_conversation_options options = talk_options(stage, seed % 2);
    options.guide = seed % 3 > 0;
    lw_conversation *straight = start_with_story(stage, options);
    options.recall = false;
    options.recall_slots = 0;
    lw_conversation *without = start_with_story(stage, options);

    uint64_t countdown = UINT64_MAX;
    options = *talk_info(straight).options;
    options.chat_template = stage->templates[seed % 2];
    options.undoes = true;
    options.snapshots = (int32_t)(seed / 2 % 4);
    options.observer =
        &(lw_observer){sizeof(lw_observer), .is_cancelled = talk_count_down, .user = &countdown};
    lw_conversation *winding = start_with_story(stage, options);
    take_step(winding, &steps[0]);
    assert_true(stream_of(winding)->shown > 0);
    assert_ok(lw_conversation_undo(winding));

    const struct step *kept[MOVES];
    size_t count = wander(kept, winding, &countdown, seed);
    for (size_t i = 0; i < count; i++) {
        take_step(straight, kept[i]);
        take_step(without, kept[i]);
    }
    assert_same_state(stream_of(winding), stream_of(straight), stage->folder);

    lw_conversation *all[] = {straight, without, winding};
    for (size_t i = 0; i < LW_COUNT(all); i++) {
        assert_ok(talk_write(all[i], "More."));
    }
    assert_ok(talk_write(winding, "Less."));
    assert_ok(lw_conversation_undo(winding));
    assert_ok(lw_conversation_catch_up(winding));
    assert_same_state(stream_of(straight), stream_of(without), stage->folder);
    assert_same_state(stream_of(winding), stream_of(without), stage->folder);
    lw_conversation_free(without);
    talk_assert_same_files(stage, straight, winding);
}

static void passages_leave_no_trace_by_any_way(void **state)
{
    on_each_model(*state, check_wandering, 8);
}

static void check_saving(const talk_stage *stage, uint64_t seed)
{
    test_path path = test_join(stage->folder, "asked.state");
    lw_conversation_options options = talk_options(stage, seed % 2);
    lw_conversation *chat = start_with_story(stage, options);
    options.recall = false;
    options.recall_slots = 0;
    lw_conversation *without = start_with_story(stage, options);
    take_step(chat, &steps[0]);
    take_step(without, &steps[0]);
    assert_ok(lw_conversation_save(chat, path.text, 0));
    lw_conversation_free(chat);

    options = (lw_conversation_options)LW_CONVERSATION_OPTIONS_INIT;
    options.state = path.text;
    options.undoes = true;
    options.snapshots = (int32_t)(seed / 2 % 2);
    chat = talk_start(stage, options);
    assert_true(stream_of(chat)->shown == 0 && recall_info_of(stream_of(chat)).passages > 0);
    take_step(chat, &steps[0]);
    assert_ok(lw_conversation_undo(chat));
    for (size_t i = 1; i < LW_COUNT(steps); i++) {
        take_step(chat, &steps[i]);
        take_step(without, &steps[i]);
    }
    assert_same_state(stream_of(chat), stream_of(without), stage->folder);
    lw_conversation_free(without);
    lw_conversation_free(chat);
}

static void a_file_lists_the_passages_but_its_state_is_without_them(void **state)
{
    on_each_model(*state, check_saving, 4);
}

static void passages_that_were_cancelled_go_too(void **state)
{
    const talk_stage *stage = *state;
    for (int rewrites = 0; rewrites < 2; rewrites++) {
        lw_conversation *watched = NULL;
        lw_conversation_options options = unguided(stage, rewrites);
        options.observer =
            &(lw_observer){sizeof(lw_observer), .is_cancelled = talk_once_shown, .user = &watched};
        lw_conversation *chat = start_with_story(stage, options);
        watched = chat;
        assert_int_equal(talk_send(chat, QUESTION), LW_CANCELLED);
        watched = NULL;
        assert_int_equal(recall_info_of(stream_of(chat)).passages, 0);
        assert_ok(talk_write(chat, "More."));
        assert_has_read(stage, chat, talk_read_tape(chat));
        lw_conversation_free(chat);
    }
}

static void passages_stay_behind_a_reply_too_long_to_keep(void **state)
{
    const talk_stage *stage = *state;
    const size_t room = LW_DETOUR_BYTES / sizeof(lw_token);
    for (size_t length = room - 200; length <= room; length += 200) {
        char *reply = talk_make_text(length, 1);
        lw_conversation_options options = unguided(stage, false);
        options.undoes = true;
        options.snapshots = 0;
        lw_conversation *chat = talk_start(stage, options);
        overhear(stage->model, stream_of(chat));
        assert_ok(talk_write_file(chat, stage->story));
        take_step(chat, &(struct step){QUESTION, reply});
        assert_ok(talk_write(chat, "More."));
        lw_token_list lists[] = {talk_read_tape(chat), overheard()};

        take_step(chat, &steps[1]);
        assert_ok(lw_conversation_undo(chat));
        assert_ok(lw_conversation_catch_up(chat));
        assert_has_read(stage, chat, lists[length == room]);
        free(lists[length != room].items);
        lw_conversation_free(chat);
        free(reply);
    }
}

static void raw_text_keeps_its_passages_until_it_has_had_a_reply(void **state)
{
    const talk_stage *stage = *state;
    for (int undoes = 0; undoes < 2; undoes++) {
        lw_conversation_options options = unguided(stage, false);
        options.raw = true;
        options.system = options.chat_template = NULL;
        options.undoes = undoes;
        lw_conversation *chat = talk_start(stage, options);
        overhear(stage->model, stream_of(chat));
        assert_ok(talk_write_file(chat, stage->story));
        assert_ok(lw_conversation_recall(chat, QUESTION, strlen(QUESTION)));
        uint64_t shown = stream_of(chat)->shown;
        assert_ok(talk_write(chat, QUESTION));
        assert_ok(talk_write(chat, " Answer:"));
        talk_dictate(chat, " 2.");
        assert_true(shown > 0 && stream_of(chat)->shown == shown);
        assert_has_read(stage, chat, overheard());

        assert_ok(talk_write(chat, " So"));
        assert_has_read(stage, chat, talk_read_tape(chat));
        for (int i = 0; i < 2; i++) {
            assert_ok(lw_conversation_recall(chat, QUESTION, strlen(QUESTION)));
            assert_true(stream_of(chat)->shown > 0 && (i == 0 || stream_of(chat)->shown == shown));
            shown = stream_of(chat)->shown;
        }
        assert_ok(lw_conversation_recall(chat, NULL, 0));
        assert_has_read(stage, chat, talk_read_tape(chat));
        assert_fails(lw_conversation_recall(chat, NULL, 1), LW_ERROR_ARGUMENT, "NULL");
        lw_conversation_free(chat);
    }
}

static void a_saved_state_takes_any_number_of_slots(void **state)
{
    const talk_stage *stage = *state;
    test_path path = test_join(stage->folder, "slots.state");
    lw_conversation *chat = start_with_story(stage, unguided(stage, false));
    take_step(chat, &steps[0]);
    assert_ok(lw_conversation_save(chat, path.text, 0));
    lw_conversation_free(chat);

    lw_conversation_options options = LW_CONVERSATION_OPTIONS_INIT;
    options.state = path.text;
    const uint64_t asked[][2] = {{0, 64}, {300, 300}, {0, 300}, {1, 1}, {40, 40}};
    for (size_t i = 0; i < LW_COUNT(asked); i++) {
        options.recall_slots = asked[i][0];
        chat = talk_start(stage, options);
        assert_int_equal(info_of(stream_of(chat)).recall_slots, asked[i][1]);
        assert_has_read(stage, chat, talk_read_tape(chat));
        take_step(chat, &steps[1]);
        uint64_t recalled = 0;
        for (size_t k = 0; k < recall_info_of(stream_of(chat)).passages; k++) {
            recalled += passage_of(stream_of(chat), k).tokens;
        }
        assert_in_range(recalled, asked[i][1] > 1, asked[i][1]);
        assert_ok(lw_conversation_save(chat, NULL, 0));
        lw_conversation_free(chat);
    }
    options.recall_slots = 100000;
    assert_fails(lw_conversation_create(&chat, stage->model, &options), LW_ERROR_ARGUMENT, "recall slots");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passages_come_just_before_the_question_and_go_before_the_next_turn),
        cmocka_unit_test(a_question_that_is_far_back_is_shown_again),
        cmocka_unit_test(escapes_are_spelt_out_for_a_question_in_their_letters),
        cmocka_unit_test(passages_leave_no_trace_by_any_way),
        cmocka_unit_test(a_file_lists_the_passages_but_its_state_is_without_them),
        cmocka_unit_test(passages_that_were_cancelled_go_too),
        cmocka_unit_test(passages_stay_behind_a_reply_too_long_to_keep),
        cmocka_unit_test(raw_text_keeps_its_passages_until_it_has_had_a_reply),
        cmocka_unit_test(a_saved_state_takes_any_number_of_slots),
    };
    return cmocka_run_group_tests(tests, talk_set_stage, talk_clear_stage);
}
