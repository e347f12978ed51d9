/* Finding the question in a message. */
#include "chat/question.h"

#include "base/numbers.h"
#include "base/utf8.h"
#include "support/unit.h"

#define TEN(text) text text text text text text text text text text
#define PROSE TEN("The tide came in over the flats, and the boats rose with it. ")
#define CHINESE TEN("潮水漫过滩涂，小船随着水面慢慢地升了起来。")
#define ARABIC TEN("جاء المد فوق السهول وارتفعت القوارب معه. ")
#define DIALOGUE TEN("\"Where are you going?\" she asked.\n\n“Is it far?”\n\n\"To the sea.\"\n\n")
#define CODE TEN("    int depth = is_high ? flood : ebb; /* tides.org/?at=7 */\n")

static lw_question find(lw_question_finder *finder, lw_string text, uint64_t most)
{
    *finder = (lw_question_finder){0};
    uint64_t random = most;
    for (size_t at = 0; at < text.length;) {
        size_t length = lw_min(text.length - at, lw_random_next(&random) % (most + 1));
        lw_question_finder_add(finder, text.text + at, length);
        at += length;
    }
    return lw_find_question(finder);
}

static void assert_finds(const char *before, const char *question, const char *after)
{
    static char message[1 << 13];
    char *end = stpcpy(stpcpy(stpcpy(message, before), question), after);
    for (uint64_t most = 1; most < 100000; most *= 3) {
        lw_question_finder finder;
        lw_question found = find(&finder, (lw_string){message, (size_t)(end - message)}, most);
        char words[sizeof finder.tail + 1] = "";
        memcpy(words, found.words.text, found.words.length);
        assert_string_equal(words, question);
        assert_int_equal(found.is_last, after[strspn(after, " \n")] == '\0');
    }
}

static void a_short_message_is_all_question(void **state)
{
    (void)state;
    assert_finds("", "", "");
    assert_finds("", "?", "");
    assert_finds(" \n", "I lost my key. Where is it?\n\nBe brief.", "\n");
}

static void at_the_end_it_keeps_the_instructions_that_follow(void **state)
{
    (void)state;
    assert_finds(PROSE PROSE "\n\n", "Who has the key?", "\n");
    assert_finds(PROSE PROSE "\n\n", "Who has the key? Answer in one word.", "");
    assert_finds(PROSE "\n\n", "Question: Who has the key?\nAnswer:", " ");
    assert_finds(PROSE "\n\n", "Who has the key?\n\nAnswer in one word.", "");
    assert_finds(PROSE "\n", "Who has the key?", "");
    assert_finds(PROSE, "Who has the key?", "");
    assert_finds(PROSE "\n\n", "Name the boats.", "");
}

static void it_may_open_the_message(void **state)
{
    (void)state;
    assert_finds("", "Who has the key?", "\n\n" PROSE PROSE);
    assert_finds("\n", "Who has the key?", "\n" PROSE PROSE);
    assert_finds("", "Who has the key? Be brief.", "\n\n" PROSE "\n\nThe end.");
    assert_finds("", "Name the boats in this text:", "\n\n" PROSE "\n\nThe end.");
    assert_finds("", "Name the boats.", "\n\n" PROSE);
}

static void it_may_stand_in_the_middle(void **state)
{
    (void)state;
    assert_finds(PROSE PROSE "\n\n", "Who has the key?", "\n\n" PROSE PROSE);
    assert_finds(PROSE "\n\n", "Who has the key?", "\n\n" PROSE "\n\nThe end.");
    assert_finds(PROSE, "Who has the key?", " " PROSE);
}

static void other_scripts_have_their_own_marks(void **state)
{
    (void)state;
    assert_finds(CHINESE, "钥匙在谁那里？请简短回答。", "");
    assert_finds("", "钥匙在谁那里？", "\n" CHINESE CHINESE);
    assert_finds(CHINESE, "钥匙在谁那里？", CHINESE);
    assert_finds(ARABIC "\n\n", "من معه المفتاح؟ أجب بكلمة.", "");
    assert_finds("", "من معه المفتاح؟", "\n" ARABIC);
    assert_finds(ARABIC, "من معه المفتاح؟", " " ARABIC);
}

static void dialogue_and_code_ask_nothing(void **state)
{
    (void)state;
    assert_finds(DIALOGUE, "Who went to the sea?", "");
    assert_finds(DIALOGUE, "Name the speakers.", "");
    assert_finds("", "Who went to the sea?", "\n\n" DIALOGUE);
    assert_finds(DIALOGUE, "Who went to the sea?", "\n\n" DIALOGUE);
    assert_finds("", "What is the depth?", "\n\n" CODE);
    assert_finds(CODE "\n", "Explain the depth.", "");
}

static void any_text_in_any_pieces_gives_the_same_whole_characters(void **state)
{
    (void)state;
    static const char *const bits[] = {"?", "？", "؟", " ", "\n", "\n\n", ". ", ":", "。", "😟", "\""};
    static const char *const words[] = {"tide ", "潮水", "é"};
    for (uint64_t seed = 0; seed < 2000; seed++) {
        uint64_t random = seed;
        char text[700 * sizeof "潮水"] = "";
        char *end = text;
        for (uint64_t left = lw_random_next(&random) % 700; left > 0; left--) {
            uint64_t pick = lw_random_next(&random) % (LW_COUNT(bits) << seed % 8);
            end = stpcpy(end, pick < LW_COUNT(bits) ? bits[pick] : words[pick % LW_COUNT(words)]);
        }
        lw_string message = {text, (size_t)(end - text)};
        lw_question_finder finders[2];
        lw_question whole = find(&finders[0], message, UINT32_MAX);
        lw_question cut = find(&finders[1], message, 1 + seed % 50);
        assert_true(whole.is_last == cut.is_last && whole.words.length == cut.words.length);
        assert_memory_equal(whole.words.text, cut.words.text, cut.words.length);
        assert_true(lw_utf8_is_valid(cut.words.text, cut.words.length));
        assert_non_null(memmem(text, message.length, cut.words.text, cut.words.length));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_message_is_all_question),
        cmocka_unit_test(at_the_end_it_keeps_the_instructions_that_follow),
        cmocka_unit_test(it_may_open_the_message),
        cmocka_unit_test(it_may_stand_in_the_middle),
        cmocka_unit_test(other_scripts_have_their_own_marks),
        cmocka_unit_test(dialogue_and_code_ask_nothing),
        cmocka_unit_test(any_text_in_any_pieces_gives_the_same_whole_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
