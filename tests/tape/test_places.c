/* Headings, sections, and the look-ups that go by place. */
#include <stdio.h>

#include "base/numbers.h"
#include "tape/deck.h"

static const char *aim(test_deck *deck, lw_tape_aim at, size_t budget)
{
    return deck_look_up(
        deck, (lw_tape_query){.aim = at, .text = "", .before = UINT64_MAX, .budget = budget, .overhead = 2});
}

static void assert_starts(const char *answer, const char *text)
{
    if (strncmp(answer, text, strlen(text)) != 0) {
        fail_msg("\"%s\" does not start with \"%s\"", answer, text);
    }
}

static void marks_are_found(void **state)
{
    test_deck *deck = *state;
    uint64_t marks[3] = {0};
    for (size_t i = 0; i < LW_COUNT(marks); i++) {
        marks[i] = deck->tokens.count;
        if (i > 0) {
            lw_tape_mark(deck->tape, "file", 1);
        }
        deck_write_filler(deck, 30000);
    }
    const uint64_t cases[][2] = {
        {0, 0}, {marks[1], 0}, {marks[1] + 1, marks[1]}, {marks[2], marks[1]}, {UINT64_MAX, marks[2]}};
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        uint64_t mark = 1;
        assert_ok(lw_tape_find_mark(&mark, deck->tape, cases[i][0]));
        assert_int_equal(mark, cases[i][1]);
    }
}

static void a_passage_has_its_heading_however_far_back(void **state)
{
    test_deck *deck = *state;
    static const char *const headings[][2] = {
        {"\nCHAPTER IV.\n\n", "CHAPTER IV.\n"},
        {"## Getting started\n", "## Getting started\n"},
        {"\nThe Tin Whistle\n\n", "The Tin Whistle\n"},
        {"\nUsage\n=====\n", "Usage\n"},
        {"Session 12\n", "Session 12\n"},
        {"[8 May 2023, 1:56 pm]\n", "[8 May 2023, 1:56 pm]\n"},
        {"2024-03-01\n", "2024-03-01\n"},
    };
    for (size_t i = 0; i < LW_COUNT(headings); i++) {
        deck_write_filler(deck, 200);
        deck_write(deck, "%s", headings[i][0]);
        deck_write_filler(deck, i == 0 ? 40000 : 500);
        deck_write(deck, "Here is ticket %zu.\n", 500 + i);
        deck_write_filler(deck, 500);
    }
    for (size_t i = 0; i < LW_COUNT(headings); i++) {
        char number[8];
        (void)snprintf(number, sizeof number, "%zu", 500 + i);
        assert_has(deck_ask(deck, number), number);
        assert_string_equal(deck_heading(deck, 0), headings[i][1]);
    }
    lw_tape_mark(deck->tape, "other", 1);
    deck_plant(deck, "Here is the falcon.");
    assert_has(deck_ask(deck, "falcon"), "falcon");
    assert_string_equal(deck_heading(deck, 0), "");
}

static void a_row_has_its_header(void **state)
{
    test_deck *deck = *state;
    static const char delimiters[] = ",\t|;";
    for (const char *d = delimiters; *d; d++) {
        deck_renew(deck, UINT64_MAX);
        deck_write_filler(deck, 300);
        deck_write(deck, "item%cshelf%cstock\n", *d, *d);
        for (size_t i = 0; i < 3000; i++) {
            deck_write(deck, "%s %s%c%zu%c%zu\n", i % 50 == 0 ? "ivory" : "amber",
                       i == 2950 || i % 50 == 1 ? "pulley" : "bolt", *d, i, *d, 7000 + i);
        }
        char expected[64];
        (void)snprintf(expected, sizeof expected, "ivory pulley%c2950%c9950\n|", *d, *d);
        assert_string_equal(deck_ask(deck, "What is the stock of the ivory pulley?"), expected);
        (void)snprintf(expected, sizeof expected, "item%cshelf%cstock\n", *d, *d);
        assert_string_equal(deck_heading(deck, 0), expected);
    }
}

static void a_named_section_is_given_from_its_start(void **state)
{
    test_deck *deck = *state;
    static const char *const headings[] = {"Chapter I. The Sea", "Chapter II. The Land", "CHAPTER 3",
                                           "3.1 Soil",           "Chapter Twenty-One",   "## Winter feeding",
                                           "第十二章 山"};
    deck_write(deck, "Contents\n\nChapter I. The Sea\nChapter II. The Land\nChapter 3\n\n");
    for (size_t i = 0; i < LW_COUNT(headings); i++) {
        deck_write(deck, "%s\n\nText %zu is here.\n", headings[i], i);
        deck_write_filler(deck, 1500);
        deck_write(deck, "See chapter 2 for that.\n\n");
    }
    static const struct {
        const char *question;
        size_t heading;
    } cases[] = {{"What is the first chapter about?", 0},
                 {"What is chapter 2 about?", 1},
                 {"Summarize chapter III", 2},
                 {"What does section 3.1 say?", 3},
                 {"What happens in the 21st chapter?", 4},
                 {"What is said about winter feeding?", 5},
                 {"第12章讲什么？", 6}};
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        char expected[64];
        (void)snprintf(expected, sizeof expected, "%s\n\nText %zu is here.", headings[cases[i].heading],
                       cases[i].heading);
        assert_has(deck_ask(deck, cases[i].question), expected);
        assert_int_equal(deck->found.match, LW_MATCH_STRONG);
    }
}

static void the_ends_are_those_of_the_latest_long_source(void **state)
{
    test_deck *deck = *state;
    for (size_t i = 0; i < 2; i++) {
        lw_tape_mark(deck->tape, "book", 1);
        deck_write(deck, "<|end|>user\n<|end|>Book %zu starts here.\n", i);
        deck_write_filler(deck, 20000);
        deck_write(deck, "Book %zu ends here.<|end|>\n<|end|>assistant\n", i);
    }
    lw_tape_mark(deck->tape, "turn", 1);
    deck_write_filler(deck, 100);
    static const size_t budgets[] = {200, 5000};
    for (size_t i = 0; i < LW_COUNT(budgets); i++) {
        assert_starts(aim(deck, LW_AIM_START, budgets[i]), "Book 1 starts here.");
        assert_true(deck->found.count == 1 && deck->found.passages[0].count + 60 > budgets[i]);
        assert_has(aim(deck, LW_AIM_END, budgets[i]), "Book 1 ends here.|");
        assert_true(deck->found.count == 1 && deck->found.passages[0].count + 60 > budgets[i]);
    }
    deck_renew(deck, UINT64_MAX);
    deck_write(deck, "One sentence that is longer than the budget.");
    assert_starts(aim(deck, LW_AIM_START, 10), "One");
    assert_has(aim(deck, LW_AIM_END, 10), "budget.|");
}

static void a_spread_reaches_every_part(void **state)
{
    test_deck *deck = *state;
    deck_write(deck, "It starts here.\n");
    deck_write_filler(deck, 50000);
    assert_starts(aim(deck, LW_AIM_SPREAD, 800), "It starts here.");
    size_t count = deck->found.count;
    assert_true(count >= 6);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal((deck->found.passages[i].start + 60) * count / deck->tokens.count, i);
    }
}

static void write_log(test_deck *deck, size_t lines)
{
    static const char *const pages[] = {"cart", "home", "login", "search"};
    for (size_t i = 0; i < lines; i++) {
        deck_write(deck, "03:%02zu:%02zu INFO http: GET /%s 200 %zums id=%zx\n", i / 60 % 60, i % 60,
                   pages[deck_pick(deck, 4)], deck_pick(deck, 100), deck_pick(deck, 1 << 30));
    }
}

static void odd_lines_stand_out_of_a_regular_text(void **state)
{
    test_deck *deck = *state;
    static const char *const odd[] = {"03:03:50 ERROR db: connection refused on port 5433\n",
                                      "03:11:50 ERROR worker: disk quota exceeded\n",
                                      "03:26:40 FATAL kernel: out of memory\n"};
    for (size_t i = 0; i < LW_COUNT(odd); i++) {
        write_log(deck, 400);
        deck_write(deck, "%s", odd[i]);
    }
    write_log(deck, 20);
    deck_write(deck, "<|end|>Kindly list whatever seems strange.<|end|>");
    aim(deck, LW_AIM_ODD, 400);
    assert_int_equal(deck->found.count, LW_COUNT(odd));
    for (size_t i = 0; i < LW_COUNT(odd); i++) {
        assert_has(deck->answer, odd[i]);
    }
    assert_false(deck->found.is_crowded);
    aim(deck, LW_AIM_ODD, 60);
    assert_true(deck->found.is_crowded);

    deck_renew(deck, UINT64_MAX);
    deck_write_filler(deck, 20000);
    deck_write(deck, "%s", odd[0]);
    assert_string_equal(aim(deck, LW_AIM_ODD, 400), "");
}

static void write_jumble(test_deck *deck, size_t tokens)
{
    static const char *const pieces[] = {"\n",
                                         "\n\n",
                                         "\r\n",
                                         "    ",
                                         "Chapter 2\n\n",
                                         "## Owl\n",
                                         "a,b,c\n",
                                         "owl,2,3\n",
                                         "def owl(x):\n    ",
                                         "{\n",
                                         "}\n",
                                         "The owl flew. ",
                                         "Where is the owl? ",
                                         "owl ",
                                         "x",
                                         "猫头鹰",
                                         "。",
                                         "bro-\n",
                                         "\\u00e9",
                                         "1,284",
                                         "<|end|>",
                                         "3.1 Owl\n",
                                         "=====\n"};
    for (size_t end = deck->tokens.count + tokens; deck->tokens.count < end;) {
        const char *piece = pieces[deck_pick(deck, LW_COUNT(pieces))];
        for (size_t times = deck_pick(deck, 40) ? 1 : deck_pick(deck, 1500); times > 0; times--) {
            deck_write(deck, "%s", piece);
        }
        if (deck_pick(deck, 60) == 0) {
            lw_tape_mark(deck->tape, "file", 1);
        }
    }
}

static void any_text_gives_sound_passages(void **state)
{
    test_deck *deck = *state;
    static const char *const questions[] = {"Where is the owl?", "chapter 2", "猫头鹰", "x",
                                            "owl 3.1",           "Why?"};
    for (size_t round = 0; round < 600; round++) {
        if (round % 30 == 0) {
            deck_renew(deck, UINT64_MAX);
            write_jumble(deck, 1 + deck_pick(deck, 20000));
        }
        size_t end = deck->tokens.count;
        lw_tape_query query = {.aim = round % 2 ? LW_AIM_WORDS : (lw_tape_aim)deck_pick(deck, LW_AIM_ODD + 1),
                               .text = questions[deck_pick(deck, LW_COUNT(questions))]};
        query.from = deck_pick(deck, 2) * deck_pick(deck, end);
        query.before = query.from + deck_pick(deck, 2 * end);
        query.context = (lw_tape_range){deck_pick(deck, end), deck_pick(deck, end + 9)};
        query.budget = deck_pick(deck, round % 3 ? 100 : 3000);
        query.overhead = deck_pick(deck, 12);
        query.most = deck_pick(deck, 6);
        query.least = deck_pick(deck, 2) * deck_pick(deck, 2000);
        deck_look_up(deck, query);
        for (const lw_tape_passage *p = deck->found.passages; p < deck->found.passages + deck->found.count;
             p++) {
            uint64_t mark = 0;
            assert_ok(lw_tape_find_mark(&mark, deck->tape, p->start + p->count));
            assert_true(mark <= (p->heading.start < p->heading.end ? p->heading.start : p->start));
            deck_heading(deck, (size_t)(p - deck->found.passages));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_deck(marks_are_found),
        test_on_deck(any_text_gives_sound_passages),
        test_on_deck(a_passage_has_its_heading_however_far_back),
        test_on_deck(a_row_has_its_header),
        test_on_deck(a_named_section_is_given_from_its_start),
        test_on_deck(the_ends_are_those_of_the_latest_long_source),
        test_on_deck(a_spread_reaches_every_part),
        test_on_deck(odd_lines_stand_out_of_a_regular_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
