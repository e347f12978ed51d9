/* What a question finds. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "tape/deck.h"

static const char *const colours[] = {"red", "blue", "green", "white", "black", "grey"};
static const char *const birds[] = {"falcon", "heron", "swan", "raven", "owl", "lark"};

static void assert_has(const char *answer, const char *text)
{
    if (!strstr(answer, text)) {
        fail_msg("\"%s\" lacks \"%s\"", answer, text);
    }
}

static void plant(test_deck *deck, const char *text)
{
    deck_write_filler(deck, 1000);
    deck_write(deck, "%s\n", text);
    deck_write_filler(deck, 1000);
}

/* A search of the plain tokens says where each word is. The numbers fall on every part of a block or segment.
 */
static void a_word_is_found_wherever_the_range_has_it(void **state)
{
    test_deck *deck = *state;
    enum {
        WORDS = 600
    };
    for (size_t i = 0; i < WORDS; i++) {
        deck_write_filler(deck, deck_pick(deck, 120));
        deck_write(deck, "So %zu is %zu and so on. ", i, 1000 + deck_pick(deck, WORDS));
    }
    size_t present = 0;
    for (size_t i = 0; i < WORDS; i++) {
        char word[8];
        (void)snprintf(word, sizeof word, "%zu", 1000 + i);
        lw_tape_query query = {.text = word, .before = UINT64_MAX, .budget = 3000};
        if (i % 2) {
            query.from = deck_pick(deck, deck->tokens.count / 2);
            query.before = query.from + deck_pick(deck, deck->tokens.count);
        }
        deck_look_up(deck, query);
        const lw_token spelled[] = {word[0], word[1], word[2], word[3]};
        size_t places = 0;
        for (size_t at = query.from; at + 4 <= lw_min(query.before, deck->tokens.count); at++) {
            if (memcmp(deck->tokens.ids + at, spelled, sizeof spelled) == 0) {
                places++;
                bool covered = false;
                for (const lw_tape_passage *p = deck->found.passages;
                     p < deck->found.passages + deck->found.count; p++) {
                    covered |= p->start <= at && at + 4 <= p->start + p->count;
                }
                if (!covered) {
                    fail_msg("%s at %zu is not in \"%s\"", word, at, deck->answer);
                }
            }
        }
        assert_true(deck->found.count <= places);
        present += places;
    }
    assert_true(present > WORDS / 2);
}

static void look_alikes_are_left_out(void **state)
{
    test_deck *deck = *state;
    static const size_t gaps[] = {0, 1500};
    size_t facts = LW_COUNT(colours) * LW_COUNT(birds);
    for (size_t g = 0; g < LW_COUNT(gaps); g++) {
        deck_renew(deck, UINT64_MAX);
        for (size_t i = 0; i < facts; i++) {
            deck_write_filler(deck, gaps[g]);
            deck_write(deck, "The code of the %s %s is %zu.\n", colours[i % 6], birds[i / 6], 7000 + i);
        }
        for (size_t i = 0; i < facts; i++) {
            char text[64];
            (void)snprintf(text, sizeof text, "What is the code of the %s %s?", colours[i % 6], birds[i / 6]);
            const char *answer = deck_ask(deck, text);
            (void)snprintf(text, sizeof text, "The code of the %s %s is %zu.", colours[i % 6], birds[i / 6],
                           7000 + i);
            assert_has(answer, text);
            assert_null(strstr(strstr(answer, "code") + 1, "code"));
        }
    }
}

static void words_that_stand_together_win(void **state)
{
    test_deck *deck = *state;
    plant(deck, "A red falcon sat by a blue heron.");
    plant(deck, "A blue falcon sat by a red heron.");
    const char *answer = deck_look_up(
        deck, (lw_tape_query){.text = "red falcon", .before = UINT64_MAX, .budget = 99, .most = 1});
    assert_has(answer, "A red falcon");
}

static void scattered_words_bring_no_distractor(void **state)
{
    test_deck *deck = *state;
    plant(deck, "The red falcon lives at Bath.");
    plant(deck, "We may never know, and it is of no use to ask of it, where it went.");
    assert_null(strstr(deck_ask(deck, "Do you know where the red falcon is?"), "never"));
    assert_has(deck->answer, "Bath");
}

static void every_value_and_every_key_is_kept(void **state)
{
    test_deck *deck = *state;
    static const char *const facts[] = {"A code of the red falcon is 11.",
                                        "Another code of the red falcon is 22.",
                                        "The red falcon has the code 33.", "The swan is called Bess."};
    for (size_t i = 0; i < LW_COUNT(facts); i++) {
        plant(deck, facts[i]);
    }
    const char *answer = deck_ask(deck, "What are the codes of the red falcon, and what is the swan called?");
    for (size_t i = 0; i < LW_COUNT(facts); i++) {
        assert_has(answer, facts[i]);
    }
}

static void values_come_without_context_but_headings_with_it(void **state)
{
    test_deck *deck = *state;
    deck_write(
        deck,
        "Rain. The code of the red falcon is 11. Sun. Fog. Now the code of the red falcon is 22. Hail.");
    assert_string_equal(deck_ask(deck, "code of the red falcon"),
                        " The code of the red falcon is 11.| Now the code of the red falcon is 22.|");
    plant(deck, "Old price for a blue heron:\n33");
    plant(deck, "New price for a blue heron:\n44");
    assert_has(deck_ask(deck, "price for a blue heron"), "33");
    assert_has(deck->answer, "44");
}

static void the_newest_of_many_equals_comes_first(void **state)
{
    test_deck *deck = *state;
    for (size_t i = 0; i < 400; i++) {
        deck_write_filler(deck, 1200);
        deck_write(deck, "What it was is this: the code of the falcon is %zu.\n", i);
    }
    plant(deck, "Falcon code changed: 999.");
    lw_tape_query query = {
        .text = "What is the code of the falcon?", .before = UINT64_MAX, .budget = 60, .most = 1};
    assert_has(deck_look_up(deck, query), "999");
}

static void an_earlier_question_does_not_hide_the_answer(void **state)
{
    test_deck *deck = *state;
    const char *question = "What is the code of the red falcon? Reply in digits only.";
    plant(deck, "The code of the red falcon is 42.");
    plant(deck, question);
    assert_has(deck_ask(deck, question), "is 42.");
}

static void repeated_text_is_given_once(void **state)
{
    test_deck *deck = *state;
    plant(deck, "The falcon is here. It flies.");
    size_t later = deck->tokens.count;
    plant(deck, "The falcon is here. It flies.");
    deck_ask(deck, "falcon");
    assert_int_equal(deck->found.count, 1);
    assert_true(deck->found.passages[0].start > later);
}

static void common_and_unknown_words_find_nothing(void **state)
{
    test_deck *deck = *state;
    assert_string_equal(deck_ask(deck, "anything"), "");
    deck_write_filler(deck, 60000);
    static const char *const questions[] = {
        "", "?!", "the", "What is it?", "And what was it to the?", "falcon", "What is the falcon?"};
    for (size_t i = 0; i < LW_COUNT(questions); i++) {
        assert_string_equal(deck_ask(deck, questions[i]), "");
    }
}

static void passages_are_whole_sentences_of_one_source(void **state)
{
    test_deck *deck = *state;
    deck_write(deck, "Not this.<|end|>Before. Mrs. Lark has a\nfalcon. After. And more.");
    lw_tape_mark(deck->tape, "other", 1);
    deck_write(deck, " Nor this.");
    assert_string_equal(deck_ask(deck, "falcon"), "Before. Mrs. Lark has a\nfalcon. After. And more.|");
    lw_tape_query tight = {.text = "falcon", .before = UINT64_MAX, .budget = 24};
    assert_string_equal(deck_look_up(deck, tight), " Mrs. Lark has a\nfalcon.|");
}

static void code_and_other_scripts_are_searched(void **state)
{
    test_deck *deck = *state;
    plant(deck, "int max_retry_count(void)\n{\n    return 17;\n}");
    plant(deck, "今天很好。红色猎鹰的密码是九。");
    plant(deck, "蓝色苍鹭的密码是八。");
    assert_has(deck_ask(deck, "What is maxRetryCount?"), "return 17;");
    assert_has(deck_ask(deck, "How many retries?"), "return 17;");
    for (size_t budget = 20; budget < 40; budget++) {
        const char *answer = deck_look_up(
            deck, (lw_tape_query){.text = "猎鹰的密码是什么？", .before = UINT64_MAX, .budget = budget});
        assert_has(answer, "猎鹰");
        assert_true(lw_utf8_is_valid(answer, strlen(answer)));
    }
}

static void a_question_may_stand_beside_a_long_text(void **state)
{
    test_deck *deck = *state;
    plant(deck, "The code of the red falcon is 42.");
    deck_write_filler(deck, 30000);
    static char page[1 << 16];
    static char text[sizeof page + 64];
    for (size_t at = 0; at + 8 < sizeof page; at += 5) {
        (void)snprintf(page + at, 6, " z%c%ca", "aiou"[deck_pick(deck, 4)],
                       "bdfklmnprt"[deck_pick(deck, 10)]);
    }
    (void)snprintf(text, sizeof text, "%s. What is the code of the red falcon?", page);
    assert_has(deck_ask(deck, text), "is 42.");
    (void)snprintf(text, sizeof text, "What is the code of the red falcon? %s", page);
    assert_has(deck_ask(deck, text), "is 42.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_deck(a_word_is_found_wherever_the_range_has_it),
        test_on_deck(look_alikes_are_left_out),
        test_on_deck(words_that_stand_together_win),
        test_on_deck(scattered_words_bring_no_distractor),
        test_on_deck(every_value_and_every_key_is_kept),
        test_on_deck(values_come_without_context_but_headings_with_it),
        test_on_deck(the_newest_of_many_equals_comes_first),
        test_on_deck(an_earlier_question_does_not_hide_the_answer),
        test_on_deck(repeated_text_is_given_once),
        test_on_deck(common_and_unknown_words_find_nothing),
        test_on_deck(passages_are_whole_sentences_of_one_source),
        test_on_deck(code_and_other_scripts_are_searched),
        test_on_deck(a_question_may_stand_beside_a_long_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
