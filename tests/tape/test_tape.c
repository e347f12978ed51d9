/* Random histories of appends, marks and cuts, against plain arrays and against tapes that were never cut. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "tape/deck.h"

enum {
    MOST_MARKS = 4096
};

typedef struct mark {
    size_t position;
    size_t number;
} mark;

typedef struct history {
    mark marks[MOST_MARKS];
    size_t count;
} history;

/* Names have many lengths, and first lines many sizes. */
static void name_of(char out[LW_TAPE_NAME_BYTES], mark m)
{
    (void)snprintf(out, LW_TAPE_NAME_BYTES, "%0*zu\n|", m.number % 7 ? 1 : 1000, m.number);
}

static uint64_t line_of(mark m)
{
    return 1 + ((uint64_t)m.number % 3 << 33);
}

static void set_mark(lw_tape *tape, mark m)
{
    char name[LW_TAPE_NAME_BYTES];
    name_of(name, m);
    lw_tape_mark(tape, name, line_of(m));
}

static void add_mark(test_deck *deck, history *past)
{
    assert_true(past->count < MOST_MARKS);
    past->marks[past->count] = (mark){deck->tokens.count, deck_pick(deck, 1000)};
    set_mark(deck->tape, past->marks[past->count++]);
}

static void take_step(test_deck *deck, history *past)
{
    size_t kind = deck_pick(deck, 8);
    if (kind == 0) {
        for (size_t n = deck_pick(deck, 4) ? 2 : 600; n > 0; n--) {
            add_mark(deck, past);
            lw_token tokens[] = {'\n', (lw_token)deck_pick(deck, 400), 'x'};
            deck_append(deck, tokens, deck_pick(deck, 4));
        }
    } else if (kind == 1) {
        add_mark(deck, past);
    } else if (kind == 2) {
        size_t held = deck->tokens.count - lw_tape_start(deck->tape);
        deck->tokens.count -= deck_pick(deck, lw_min(held, deck_pick(deck, 2) ? 100 : 30000) + (held == 0));
        assert_ok(lw_tape_cut(deck->tape, deck->tokens.count));
        while (past->count > 0 && past->marks[past->count - 1].position >= deck->tokens.count) {
            past->count--;
        }
    } else {
        deck_write_filler(deck, deck_pick(deck, 12000));
    }
}

/* The toy has no token with a line break in it besides the byte itself. */
static lw_tape_origin describe_plainly(const test_deck *deck, const history *past, size_t start, size_t end)
{
    lw_tape_origin origin = {.first_line = 1};
    size_t at = 0;
    for (const mark *m = past->marks; m < past->marks + past->count; m++) {
        if (m->position > start) {
            end = lw_min(end, m->position);
        } else {
            name_of(origin.source, *m);
            origin.first_line = line_of(*m);
            at = m->position;
        }
    }
    const lw_token *ids = deck->tokens.ids;
    for (; at < start; at++) {
        origin.first_line += ids[at] == '\n';
    }
    uint64_t line = origin.first_line;
    for (; at < end; line += ids[at++] == '\n') {
        if (ids[at] != '\n' && ids[at] != '\r' && ids[at] < deck->special) {
            origin.first_line = origin.last_line ? origin.first_line : line;
            origin.last_line = line;
        }
    }
    origin.last_line = lw_max(origin.first_line, origin.last_line);
    return origin;
}

static void check_ranges(test_deck *deck, const history *past)
{
    size_t first = lw_tape_start(deck->tape);
    size_t end = deck->tokens.count;
    assert_int_equal(lw_tape_end(deck->tape), end);
    for (size_t round = 0; round < 10 && first < end; round++) {
        size_t start = round == 0 ? first : first + deck_pick(deck, end - first);
        size_t count =
            round == 0 ? end - first : 1 + deck_pick(deck, lw_min(end - start, round % 2 ? 4 : 900));
        lw_token *got = calloc(count, sizeof *got);
        assert_ok(lw_tape_read(got, deck->tape, start, count));
        assert_memory_equal(got, deck->tokens.ids + start, count * sizeof *got);
        free(got);

        lw_tape_origin origin;
        lw_tape_origin expected = describe_plainly(deck, past, start, start + count);
        assert_ok(lw_tape_describe(&origin, deck->tape, start, count));
        assert_string_equal(origin.source, expected.source);
        assert_int_equal(origin.first_line, expected.first_line);
        assert_int_equal(origin.last_line, expected.last_line);
    }
}

/* Another tape gets what is left of the history, a token at a time. */
static void check_against_replay(test_deck *deck, const history *past)
{
    lw_tape *replay = NULL;
    assert_ok(lw_tape_create(&replay, deck->tokenizer, deck->folder, UINT64_MAX));
    for (size_t i = 0, m = 0; i < deck->tokens.count; i++) {
        for (; m < past->count && past->marks[m].position == i; m++) {
            set_mark(replay, past->marks[m]);
        }
        assert_ok(lw_tape_append(replay, deck->tokens.ids + i, 1));
    }
    size_t passages = 0;
    for (size_t round = 0; round < 6; round++) {
        char text[32];
        (void)snprintf(text, sizeof text, "What is the za%co of zi%cu?", "bdfklm"[round], "nprt"[round % 4]);
        lw_tape_query query = {.text = text, .length = strlen(text), .from = lw_tape_start(deck->tape)};
        query.before = round % 2 ? UINT64_MAX : deck_pick(deck, deck->tokens.count);
        query.budget = 1 + deck_pick(deck, 600);
        query.overhead = deck_pick(deck, 3);
        query.most = deck_pick(deck, 5);
        deck_look_up(deck, query);
        lw_tape_found expected;
        assert_ok(lw_tape_look_up(&expected, replay, &query));
        assert_int_equal(deck->found.count, expected.count);
        for (size_t p = 0; p < expected.count; p++, passages++) {
            const lw_tape_passage *got = &deck->found.passages[p];
            assert_true(got->start == expected.passages[p].start &&
                        got->count == expected.passages[p].count && got->score == expected.passages[p].score);
            for (const mark *m = past->marks; m < past->marks + past->count; m++) {
                assert_false(m->position > got->start && m->position < got->start + got->count);
            }
        }
    }
    assert_true(passages > 0);
    lw_tape_free(replay);
}

static void any_history_reads_back(void **state)
{
    test_deck *deck = *state;
    static const uint64_t limits[] = {UINT64_MAX, 4 * LW_TAPE_LEAST_LIMIT + 100, LW_TAPE_LEAST_LIMIT};
    for (size_t i = 0; i < LW_COUNT(limits); i++) {
        deck_renew(deck, limits[i]);
        static history past;
        past.count = 0;
        for (size_t step = 1; step <= 60; step++) {
            take_step(deck, &past);
            check_ranges(deck, &past);
            assert_true(lw_tape_file_bytes(deck->tape) <= limits[i]);
            if (step % 15 == 0) {
                deck_write_filler(deck, 5000);
                check_against_replay(deck, &past);
            }
        }
        assert_int_equal(lw_tape_start(deck->tape) > 0, limits[i] < UINT64_MAX);
    }
}

static void the_ring_keeps_the_newest(void **state)
{
    test_deck *deck = *state;
    deck_renew(deck, (uint64_t)2 * LW_TAPE_LEAST_LIMIT);
    deck_write(deck, "The heron is old.\n");
    deck_write_filler(deck, 25000);
    assert_int_equal(lw_tape_start(deck->tape), 0);
    assert_non_null(strstr(deck_ask(deck, "heron"), "heron is old"));

    deck_write_filler(deck, 50000);
    deck_write(deck, "The falcon is new.\n");
    deck_write_filler(deck, 25000);
    assert_string_equal(deck_ask(deck, "heron"), "");
    assert_non_null(strstr(deck_ask(deck, "falcon"), "falcon is new"));
    lw_token token = 0;
    assert_fails(lw_tape_read(&token, deck->tape, lw_tape_start(deck->tape) - 1, 1), LW_ERROR_ARGUMENT,
                 "not on");

    deck->tokens.count = 10;
    assert_ok(lw_tape_cut(deck->tape, 10));
    assert_int_equal(lw_tape_start(deck->tape), 10);
    assert_string_equal(deck_ask(deck, "falcon"), "");
    deck_write(deck, "The swan is newer.");
    assert_string_equal(deck_ask(deck, "swan"), "The swan is newer.|");

    lw_tape_clear(deck->tape);
    assert_int_equal(lw_tape_start(deck->tape) + lw_tape_end(deck->tape) + lw_tape_file_bytes(deck->tape), 0);
    assert_string_equal(deck_ask(deck, "swan"), "");
}

static void growth_is_bounded_for_tokens_full_of_words(void **state)
{
    test_deck *deck = *state;
    json_t *toy = toy_json("[]");
    for (size_t i = 0; i < 200; i++) {
        char words[64];
        (void)snprintf(words, sizeof words, " 1%zu 2%zu 3%zu 4%zu 5%zu 6%zu.", i, i, i, i, i, i);
        toy_add(toy, words, false);
    }
    lw_tokenizer_free(deck->tokenizer);
    deck->tokenizer = toy_load(toy, deck->folder);
    deck_renew(deck, UINT64_MAX);
    set_mark(deck->tape, (mark){0});
    size_t count = 100000;
    for (size_t i = 0; i < count; i++) {
        assert_ok(lw_tape_append(deck->tape, &(lw_token){TOY_FIRST_MERGE + (lw_token)(i % 200)}, 1));
    }
    assert_in_range(lw_tape_file_bytes(deck->tape), 14 * count, LW_TAPE_MOST_TOKEN_BYTES * count);
}

static void a_long_name_is_cut_between_characters(void **state)
{
    test_deck *deck = *state;
    char name[2 * LW_TAPE_NAME_BYTES + 1] = {0};
    for (size_t i = 0; i + 1 < sizeof name; i++) {
        name[i] = "é"[i % 2];
    }
    lw_tape_mark(deck->tape, name, 1);
    deck_write(deck, "text");
    lw_tape_origin origin;
    assert_ok(lw_tape_describe(&origin, deck->tape, 0, 1));
    name[LW_TAPE_NAME_BYTES - 2] = '\0';
    assert_string_equal(origin.source, name);
}

static void wrong_calls_change_nothing(void **state)
{
    test_deck *deck = *state;
    lw_tape *tape = NULL;
    assert_fails(lw_tape_create(&tape, deck->tokenizer, NULL, 100), LW_ERROR_ARGUMENT, "at least 65536");
    deck_write(deck, "xyz");
    lw_token tokens[] = {1, -1};
    lw_tape_origin origin;
    assert_fails(lw_tape_append(deck->tape, tokens, 2), LW_ERROR_ARGUMENT, "token -1");
    assert_fails(lw_tape_cut(deck->tape, 4), LW_ERROR_ARGUMENT, "ends at 3");
    assert_fails(lw_tape_read(tokens, deck->tape, 2, SIZE_MAX), LW_ERROR_ARGUMENT, "holds 0 to 3");
    assert_fails(lw_tape_describe(&origin, deck->tape, 1, 0), LW_ERROR_ARGUMENT, "empty");
    assert_string_equal(deck_ask(deck, "xyz"), "xyz|");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_on_deck(any_history_reads_back),
        test_on_deck(the_ring_keeps_the_newest),
        test_on_deck(growth_is_bounded_for_tokens_full_of_words),
        test_on_deck(a_long_name_is_cut_between_characters),
        test_on_deck(wrong_calls_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
