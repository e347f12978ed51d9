#include "tape/deck.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "tape/frame.h"
#include "tokenizer/tokenizer.h"

int deck_setup(void **state)
{
    test_deck *deck = calloc(1, sizeof *deck);
    assert_non_null(deck);
    *state = deck;
    deck->folder = test_folder_create();
    json_t *toy =
        toy_json("['_ t', 'h e', '_t he', '_ o', '_o f', '_ i', '_i s', '_ a', 'n d', '_a nd', '_ z', "
                 "'_ w', 'c o', 'd e', '_ co', '_co de', 'o n', 'r e', 'a l', 'T he', '_ b']");
    deck->special = (lw_token)json_integer_value(json_object_get(toy_add(toy, "<|end|>", true), "id"));
    deck->tokenizer = toy_load(toy, deck->folder);
    deck_renew(deck, UINT64_MAX);
    return 0;
}

int deck_teardown(void **state)
{
    test_deck *deck = *state;
    lw_tape_free(deck->tape);
    lw_tokenizer_free(deck->tokenizer);
    test_folder_remove(deck->folder);
    free(deck->tokens.ids);
    free(deck);
    return 0;
}

void deck_renew(test_deck *deck, uint64_t limit)
{
    lw_tape_free(deck->tape);
    deck->tokens.count = 0;
    assert_ok(lw_tape_create(&deck->tape, deck->tokenizer, deck->folder, limit));
}

size_t deck_pick(test_deck *deck, size_t choices)
{
    return lw_random_next(&deck->random) % choices;
}

void deck_append(test_deck *deck, const lw_token *tokens, size_t count)
{
    assert_ok(toy_collect(&deck->tokens, tokens, count));
    assert_ok(lw_tape_append(deck->tape, tokens, count));
}

static void write_text(test_deck *deck, const char *text, size_t length)
{
    toy_tokens tokens = toy_encode(deck->tokenizer, text, length, LW_SPAN_TEMPLATE, 0);
    deck_append(deck, tokens.ids, tokens.count);
    free(tokens.ids);
}

void deck_write(test_deck *deck, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    assert_in_range(length, 1, sizeof text - 1);
    write_text(deck, text, (size_t)length);
}

void deck_write_filler(test_deck *deck, size_t tokens)
{
    static const char *const common[] = {" the", " of", " is", " and", " what", " it", " was", " to"};
    for (size_t end = deck->tokens.count + tokens; deck->tokens.count < end;) {
        test_bytes text = {0};
        while (text.length < lw_min(end - deck->tokens.count, 4096)) {
            test_put(&text, "So", 2);
            for (size_t words = 3 + deck_pick(deck, 12); words > 0; words--) {
                const char *word = common[deck_pick(deck, LW_COUNT(common))];
                char rare[] = {' ',
                               'z',
                               "aiou"[deck_pick(deck, 4)],
                               "bdfklmnprt"[deck_pick(deck, 10)],
                               "aiou"[deck_pick(deck, 4)],
                               '\0'};
                word = deck_pick(deck, 3) ? word : rare;
                test_put(&text, word, strlen(word));
            }
            test_put(&text, deck_pick(deck, 3) ? ". " : ".\n", 2);
        }
        test_put(&text, "\n", 1);
        write_text(deck, (const char *)text.data, text.length);
        free(text.data);
    }
}

void deck_plant(test_deck *deck, const char *text)
{
    deck_write_filler(deck, 1000);
    deck_write(deck, "%s\n", text);
    deck_write_filler(deck, 1000);
}

/* Adds to a string, and leaves room for one more character. */
static void spell(char *out, size_t size, const test_deck *deck, lw_tape_range range)
{
    size_t length = strlen(out);
    for (size_t i = range.start; i < range.end; i++) {
        assert_int_not_equal(deck->tokens.ids[i], deck->special);
        lw_string text = lw_tape_frame_text(&deck->tokenizer->vocabulary, (lw_tape_frame)deck->tokens.ids[i]);
        assert_true(length + text.length + 2 <= size);
        memcpy(out + length, text.text, text.length);
        length += text.length;
    }
    out[length] = '\0';
}

const char *deck_look_up(test_deck *deck, lw_tape_query query)
{
    query.length = strlen(query.text);
    assert_ok(lw_tape_look_up(&deck->found, deck->tape, &query));
    assert_true(deck->found.count <= (query.most ? query.most : LW_TAPE_MAX_PASSAGES));
    assert_int_equal(deck->found.count == 0, deck->found.match == LW_MATCH_NONE);
    uint64_t free_from = lw_max(query.from, lw_tape_start(deck->tape));
    size_t spent = 0;
    deck->answer[0] = '\0';
    for (size_t p = 0; p < deck->found.count; p++) {
        lw_tape_passage passage = deck->found.passages[p];
        assert_true(passage.count > 0 && passage.score > 0 && passage.start >= free_from);
        free_from = passage.start + passage.count;
        assert_true(free_from <= lw_min(query.before, deck->tokens.count));
        assert_true(passage.heading.start <= passage.heading.end && passage.heading.end <= passage.start);
        spent += passage.count + (passage.heading.end - passage.heading.start) + query.overhead;
        spell(deck->answer, sizeof deck->answer, deck, (lw_tape_range){passage.start, free_from});
        memcpy(deck->answer + strlen(deck->answer), "|", sizeof "|");
    }
    assert_true(spent <= query.budget);
    return deck->answer;
}

const char *deck_ask(test_deck *deck, const char *question)
{
    return deck_look_up(deck, (lw_tape_query){.text = question, .before = UINT64_MAX, .budget = 400});
}

const char *deck_heading(test_deck *deck, size_t passage)
{
    assert_true(passage < deck->found.count);
    deck->heading[0] = '\0';
    spell(deck->heading, sizeof deck->heading, deck, deck->found.passages[passage].heading);
    return deck->heading;
}

void assert_has(const char *answer, const char *text)
{
    if (!strstr(answer, text)) {
        fail_msg("\"%s\" lacks \"%s\"", answer, text);
    }
}
