/* What a question finds. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "tape/deck.h"

static const char *const colours[] = {"red", "blue", "green", "white", "black", "grey"};
static const char *const birds[] = {"falcon", "heron", "swan", "raven", "owl", "lark"};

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
        assert_true(places > 0 || deck->found.count == 0);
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
    deck_plant(deck, "A red falcon sat by a blue heron.");
    deck_plant(deck, "A blue falcon sat by a red heron.");
    const char *answer = deck_look_up(
        deck, (lw_tape_query){.text = "red falcon", .before = UINT64_MAX, .budget = 99, .most = 1});
    assert_has(answer, "A red falcon");
}

static void every_value_and_every_key_is_kept(void **state)
{
    test_deck *deck = *state;
    static const char *const facts[] = {"A code of the red falcon is 11.",
                                        "Another code of the red falcon is 22.",
                                        "The red falcon has the code 33.", "The swan is called Bess."};
    for (size_t i = 0; i < LW_COUNT(facts); i++) {
        deck_plant(deck, facts[i]);
    }
    const char *answer = deck_ask(deck, "What are the codes of the red falcon, and what is the swan called?");
    for (size_t i = 0; i < LW_COUNT(facts); i++) {
        assert_has(answer, facts[i]);
    }
}

static void an_earlier_question_does_not_hide_the_answer(void **state)
{
    test_deck *deck = *state;
    const char *question = "What is the code of the red falcon? Reply in digits only.";
    deck_plant(deck, "The code of the red falcon is 42.");
    deck_plant(deck, question);
    assert_has(deck_ask(deck, question), "is 42.");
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

static void code_and_other_scripts_are_searched(void **state)
{
    test_deck *deck = *state;
    deck_plant(deck, "int max_retry_count(void)\n{\n    return 17;\n}");
    deck_plant(deck, "今天很好。红色猎鹰的密码是九。");
    deck_plant(deck, "蓝色苍鹭的密码是八。");
    assert_has(deck_ask(deck, "What is maxRetryCount?"), "return 17;");
    assert_has(deck_ask(deck, "How many retries?"), "return 17;");
    for (size_t budget = 20; budget < 40; budget++) {
        const char *answer = deck_look_up(
            deck, (lw_tape_query){.text = "猎鹰的密码是什么？", .before = UINT64_MAX, .budget = budget});
        assert_has(answer, "的");
        assert_true(lw_utf8_is_valid(answer, strlen(answer)));
    }
}

static void values_of_one_key_come_without_context(void **state)
{
    test_deck *deck = *state;
    deck_write(
        deck,
        "Rain. The code of the red falcon is 11. Sun. Fog. Now the code of the red falcon is 22. Hail.");
    assert_string_equal(deck_ask(deck, "code of the red falcon"),
                        " The code of the red falcon is 11.| Now the code of the red falcon is 22.|");
    deck_plant(deck, "Old price for a blue heron:\n33");
    deck_plant(deck, "New price for a blue heron:\n44");
    assert_has(deck_ask(deck, "price for a blue heron"), "33");
    assert_has(deck->answer, "44");
}

static void a_correction_comes_with_what_it_corrects(void **state)
{
    test_deck *deck = *state;
    deck_plant(deck, "I drive a green van, and my flight to Lisbon is on 14 May.");
    deck_plant(deck, "Correction: the flight was moved to 21 May.");
    static const char *const questions[] = {"When is my flight?", "When is my flight to Lisbon?",
                                            "When is my flight?\n\nAnswer in one short sentence."};
    for (size_t i = 0; i < LW_COUNT(questions); i++) {
        assert_has(deck_ask(deck, questions[i]), "14 May");
        assert_has(deck->answer, "21 May");
        assert_int_equal(deck->found.match, i == 1 ? LW_MATCH_STRONG : LW_MATCH_LONE);
        assert_int_equal(deck->found.count, 2);
        assert_true(deck->found.passages[1].score >= deck->found.passages[0].score);
    }
}

static void a_line_that_is_asked_for_by_its_number_comes_alone(void **state)
{
    test_deck *deck = *state;
    deck_plant(deck, "The baker swept the yard.\nA sum of 73,250 went to account 12.\nThe miller slept.");
    assert_has(deck_ask(deck, "Who got 73250?"), "account 12");
    assert_null(strstr(deck->answer, "miller"));
    assert_null(strstr(deck->answer, "baker"));
}

static void numbers_for_other_things_are_left_out(void **state)
{
    test_deck *deck = *state;
    for (size_t i = 0; i < LW_COUNT(birds); i++) {
        deck_write_filler(deck, 1500);
        deck_write(deck, "A red %s weighs %zu grams.\n", birds[i], 400 + i);
        deck_write_filler(deck, 1500);
        deck_write(deck, "A %s stork is in cage %zu.\n", colours[(i + 1) % 5 + 1], 70 + i);
    }
    deck_plant(deck, "To feed the red stork, dial 31055.");
    assert_has(deck_ask(deck, "Which number do I ring for the red stork?"), "31055");
    assert_null(strstr(deck->answer, "grams"));
    assert_null(strstr(deck->answer, "cage"));
    assert_has(deck_ask(deck, "How many grams are the red heron and the red owl?"), "401");
    assert_has(deck->answer, "404");
}

static void the_newest_of_many_equals_is_kept(void **state)
{
    test_deck *deck = *state;
    for (size_t i = 0; i < 400; i++) {
        deck_write_filler(deck, 1200);
        deck_write(deck, "What it was is this: the code of the falcon is %zu.\n", i);
    }
    deck_plant(deck, "The code of the falcon has changed to 999.");
    assert_has(deck_ask(deck, "What is the code of the falcon?"), "999");
    assert_true(deck->found.is_crowded);
}

static void a_repeated_question_leads_only_to_what_follows_it(void **state)
{
    test_deck *deck = *state;
    deck_write_filler(deck, 1000);
    deck_write(deck, "<|end|>Where does the falcon nest?<|end|>");
    deck_write_filler(deck, 1000);
    assert_string_equal(deck_ask(deck, "Where does the falcon nest?"), "");
    deck_plant(deck, "Where does the falcon nest?\nOn the tower.");
    assert_has(deck_ask(deck, "Where does the falcon nest?"), "On the tower.");
    deck_plant(deck, "The heron sleeps in the boathouse.");
    assert_has(deck_ask(deck, "The heron sleeps in the boathouse?"), "The heron sleeps");
}

static void repeated_text_is_given_once(void **state)
{
    test_deck *deck = *state;
    deck_plant(deck, "The falcon is here. It flies.");
    size_t later = deck->tokens.count;
    deck_plant(deck, "The falcon is here. It flies.");
    deck_ask(deck, "falcon");
    assert_int_equal(deck->found.count, 1);
    assert_true(deck->found.passages[0].start > later);
}

static void a_match_is_graded(void **state)
{
    test_deck *deck = *state;
    for (size_t i = 0; i < 12; i++) {
        deck_plant(deck, i % 2 ? "She wrote a letter. Thanks, he said." : "They write a lot.");
    }
    deck_plant(deck, "The falcon nests on the tower.");
    static const struct {
        const char *question;
        lw_tape_match match;
    } cases[] = {
        {"Thanks!", LW_MATCH_NONE},         {"Hello", LW_MATCH_NONE},
        {"Summarize this", LW_MATCH_NONE},  {"Write a poem about cats", LW_MATCH_NONE},
        {"Who wrote this?", LW_MATCH_WEAK}, {"Where does the falcon nest?", LW_MATCH_STRONG},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        deck_ask(deck, cases[i].question);
        if (deck->found.match != cases[i].match) {
            fail_msg("%d, not %d, for \"%s\"", deck->found.match, cases[i].match, cases[i].question);
        }
    }
    assert_false(deck->found.is_crowded);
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

static void passages_grow_as_asked(void **state)
{
    test_deck *deck = *state;
    for (size_t i = 0; i < LW_COUNT(birds); i++) {
        deck_plant(deck, i % 2 ? "A falcon flew by." : "No falcon came.");
        deck_write(deck, "We saw falcon %zu. ", i);
    }
    deck_look_up(deck, (lw_tape_query){.text = "falcon", .before = UINT64_MAX, .budget = 600, .least = 250});
    assert_int_equal(deck->found.count, 2);
    assert_true(deck->found.passages[0].count >= 200 && deck->found.passages[1].count >= 200);
}

static void a_turn_comes_with_its_speaker(void **state)
{
    test_deck *deck = *state;
    static const char turn[] =
        "Clara: Oh, not at all, my dear. It was so. I saw a falcon there. It sat still.\n";
    deck_write_filler(deck, 1000);
    deck_write(deck, "%s", turn);
    deck_write_filler(deck, 1000);
    assert_has(deck_ask(deck, "Who saw a falcon?"), turn);
}

static void a_function_comes_whole(void **state)
{
    test_deck *deck = *state;
    static const char *const functions[] = {"def mix_hues(a, b):\n    if a > b:\n        return a\n\n    low "
                                            "= min(a, b)\n    return (low + b) / 2\n",
                                            "static int count_owls(int n)\n{\n    int sum = 0;\n\n    while "
                                            "(n-- > 0) {\n        sum += n;\n    }\n"
                                            "    return sum;\n}\n"};
    for (size_t i = 0; i < 30; i++) {
        deck_write(deck, "def step%zu(x):\n    return mix_hues(x, %zu) + count_owls(x)\n\n", i, i);
        if (i % 10 == 9 && i / 10 < LW_COUNT(functions)) {
            deck_write(deck, "%s\n", functions[i / 10]);
        }
    }
    assert_has(deck_ask(deck, "Which file defines mix_hues?"), functions[0]);
    assert_has(deck_ask(deck, "Show me count_owls"), functions[1]);
}

static void a_name_is_found_where_it_is_introduced(void **state)
{
    test_deck *deck = *state;
    deck_plant(deck, "Clara, the youngest, was thirteen.");
    for (size_t i = 0; i < 200; i++) {
        deck_write_filler(deck, 300);
        deck_write(deck, "On day %zu came Clara, %s and %s.\n", i, birds[i % 6], colours[i / 6 % 6]);
    }
    assert_has(deck_ask(deck, "How old is Clara?"), "thirteen");
}

static void a_follow_up_takes_its_context(void **state)
{
    test_deck *deck = *state;
    for (size_t i = 0; i < 2 * LW_COUNT(birds); i++) {
        deck_write(deck, "A %s for the %s van costs %zu pounds.\n", i % 2 ? "windscreen" : "tyre",
                   birds[i / 2], 100 + i);
    }
    deck_write_filler(deck, 2000);
    size_t before = deck->tokens.count;
    deck_write(deck, "How much is a tyre for the swan van?<|end|>It costs 104 pounds.");
    lw_tape_query query = {.context = {before, deck->tokens.count}, .before = before, .budget = 400};
    query.text = "And a windscreen?";
    assert_string_equal(deck_look_up(deck, query), "A windscreen for the swan van costs 105 pounds.\n|");
    query.text = "And for the owl van?";
    assert_has(deck_look_up(deck, query), "108");
    query.text = "How much was it?";
    assert_has(deck_look_up(deck, query), "104");
    query.text = "Thanks!";
    assert_string_equal(deck_look_up(deck, query), "");
}

static void give_kin(void *user, lw_tape_kin *words, size_t count)
{
    for (const char *const *pair = user; *pair; pair += 2) {
        for (lw_tape_kin *kin = words; kin < words + count; kin++) {
            if (kin->word.length == strlen(pair[0]) &&
                memcmp(kin->word.text, pair[0], kin->word.length) == 0) {
                kin->others[kin->count] = (lw_string){pair[1], strlen(pair[1])};
                kin->likeness[kin->count++] = 0.5F;
            }
        }
    }
}

static void other_words_match_less(void **state)
{
    test_deck *deck = *state;
    deck_plant(deck, "The skiff of the angler lies at pier 12.");
    deck_plant(deck, "The skiff sank.");
    static const char *pairs[] = {"boat", "skiff", "fisherman", "angler", NULL};
    lw_tape_query query = {
        .text = "Where is the boat of the fisherman?", .before = UINT64_MAX, .budget = 60, .most = 1};
    assert_string_equal(deck_look_up(deck, query), "");
    query.related = give_kin;
    query.user = pairs;
    assert_has(deck_look_up(deck, query), "pier 12");
    assert_int_equal(deck->found.match, LW_MATCH_WEAK);

    deck_plant(deck, "The boat of the fisherman lies at pier 34.");
    assert_has(deck_look_up(deck, query), "pier 34");
}

static void forms_of_a_word_are_found(void **state)
{
    test_deck *deck = *state;
    static const char *const cases[][2] = {
        {"A sum of 1,284,500 went out.", "Who got 1284500?"},
        {"We paid 7654321 for it.", "What cost 7,654,321?"},
        {"{\"memo\": \"\\u94a5\\u5319 5093\"}", "钥匙是多少？"},
        {"She kept the ther-\nmometer dry.", "Where is the thermometer?"},
        {"Он говорил с врачами.", "Где врач?"},
        {"Dort stehen alte Häuser.", "Wo ist das Haus?"},
        {"Ils ont vendu les chevaux.", "Qui a le cheval?"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        deck_plant(deck, cases[i][0]);
    }
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        assert_has(deck_ask(deck, cases[i][1]), cases[i][0]);
    }
}

static void a_question_may_stand_beside_other_text(void **state)
{
    test_deck *deck = *state;
    deck_plant(deck, "The code of the red falcon is 42.");
    deck_write_filler(deck, 30000);
    char page[900];
    char text[LW_TAPE_QUESTION_BYTES];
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
        test_on_deck(every_value_and_every_key_is_kept),
        test_on_deck(an_earlier_question_does_not_hide_the_answer),
        test_on_deck(common_and_unknown_words_find_nothing),
        test_on_deck(code_and_other_scripts_are_searched),
        test_on_deck(values_of_one_key_come_without_context),
        test_on_deck(a_correction_comes_with_what_it_corrects),
        test_on_deck(a_line_that_is_asked_for_by_its_number_comes_alone),
        test_on_deck(numbers_for_other_things_are_left_out),
        test_on_deck(the_newest_of_many_equals_is_kept),
        test_on_deck(a_repeated_question_leads_only_to_what_follows_it),
        test_on_deck(repeated_text_is_given_once),
        test_on_deck(a_match_is_graded),
        test_on_deck(passages_are_whole_sentences_of_one_source),
        test_on_deck(passages_grow_as_asked),
        test_on_deck(a_turn_comes_with_its_speaker),
        test_on_deck(a_function_comes_whole),
        test_on_deck(a_name_is_found_where_it_is_introduced),
        test_on_deck(a_follow_up_takes_its_context),
        test_on_deck(other_words_match_less),
        test_on_deck(forms_of_a_word_are_found),
        test_on_deck(a_question_may_stand_beside_other_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
