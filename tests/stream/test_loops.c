/* What counts as a loop. A word is one token here, and so is each other character. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/numbers.h"
#include "stream/sampling/loops.h"
#include "support/unit.h"

typedef struct reply {
    lw_loops loops;
    size_t tokens;
    size_t stopped_at; /* or 0 */
} reply;

__attribute__((format(printf, 2, 3))) static void say(reply *r, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *at = text; *at;) {
        size_t length = at[0] == ' ' && isalpha(at[1]) ? 2 : 1;
        while (isalpha(at[length - 1]) && isalpha(at[length])) {
            length++;
        }
        r->tokens++;
        bool loops =
            lw_loops_push(&r->loops, (lw_token)(lw_mix_bytes(0, at, length) >> 40), (lw_string){at, length});
        r->stopped_at = loops && !r->stopped_at ? r->tokens : r->stopped_at;
        at += length;
    }
}

/* Each seed gives a sentence of its own, of 12 tokens. */
static void say_sentence(reply *r, uint64_t seed)
{
    for (int i = 0; i < 11; i++) {
        uint64_t random = lw_random_next(&seed);
        say(r, " %c%c", (int)('a' + random % 26), (int)('a' + random / 26 % 26));
    }
    say(r, ".");
}

static void say_a_character(reply *r, uint64_t i)
{
    (void)i;
    say(r, "\n");
}

static void say_two_sentences(reply *r, uint64_t i)
{
    say_sentence(r, i % 2);
}

static void say_a_long_passage(reply *r, uint64_t i)
{
    say_sentence(r, i % 150);
}

static void shuffle_three_sentences(reply *r, uint64_t i)
{
    say_sentence(r, lw_random_next(&i) % 3);
}

static void number_one_sentence(reply *r, uint64_t i)
{
    say(r, "\n%d.", (int)i);
    say_sentence(r, 0);
}

static void count_up(reply *r, uint64_t i)
{
    say(r, "%d, ", (int)i);
}

static void fill_a_table(reply *r, uint64_t i)
{
    say(r, "| %d | %d | %d |\n", (int)i, (int)(i * i), (int)(i % 2));
}

static void give_a_long_text_three_times(reply *r, uint64_t i)
{
    say_sentence(r, i < 900 ? i % 300 : i);
}

static void sing_with_a_chorus(reply *r, uint64_t i)
{
    say_sentence(r, i % 20 < 16 ? i % 20 : i);
}

static void loops_are_found_and_other_repetition_is_not(void **state)
{
    (void)state;
    const struct {
        void (*go_on)(reply *r, uint64_t i);
        size_t found_by; /* 0 for never */
    } cases[] = {
        {say_a_character, 1100},
        {say_two_sentences, 1200},
        {say_a_long_passage, 3 * 1800 + 1100},
        {shuffle_three_sentences, 12000},
        {number_one_sentence, 1800},
        {say_sentence, 0},
        {count_up, 0},
        {fill_a_table, 0},
        {give_a_long_text_three_times, 0},
        {sing_with_a_chorus, 0},
    };
    for (size_t c = 0; c < LW_COUNT(cases); c++) {
        reply r = {0};
        assert_ok(lw_loops_init(&r.loops));
        for (uint64_t i = 0; r.tokens < 1 << 17 && !r.stopped_at; i++) {
            cases[c].go_on(&r, i);
        }
        assert_in_range(r.stopped_at, cases[c].found_by ? LW_LOOP_TOKENS : 0, cases[c].found_by);
        lw_loops_free(&r.loops);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_are_found_and_other_repetition_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
