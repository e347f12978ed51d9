/* A tape, with a toy tokenizer and a plain copy of all that was written. A function that cannot do its job
 * fails the test. */
#ifndef LW_TESTS_DECK_H
#define LW_TESTS_DECK_H

#include "support/folder.h"
#include "support/unit.h"
#include "tape/tape.h"
#include "tokenizer/toy.h"

typedef struct test_deck {
    char *folder;
    lw_tokenizer *tokenizer;
    lw_token special;
    lw_tape *tape;
    toy_tokens tokens;
    uint64_t random;
    lw_tape_found found;
    char answer[16384];
    char heading[4096];
} test_deck;

/* A cmocka fixture: `*state` is the deck, whose tape has no limit. */
int deck_setup(void **state);
int deck_teardown(void **state);

#define test_on_deck(test) cmocka_unit_test_setup_teardown(test, deck_setup, deck_teardown)

/* Replaces the tape with an empty one. */
void deck_renew(test_deck *deck, uint64_t limit);

size_t deck_pick(test_deck *deck, size_t choices);

void deck_append(test_deck *deck, const lw_token *tokens, size_t count);
void deck_write(test_deck *deck, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Sentences of common English words and of rarer made-up ones, such as "zabo". */
void deck_write_filler(test_deck *deck, size_t tokens);

/* A line, with filler before and after it. */
void deck_plant(test_deck *deck, const char *text);

/* Checks what holds for any look-up, and returns the passages' text, with | after each. */
const char *deck_look_up(test_deck *deck, lw_tape_query query);
const char *deck_ask(test_deck *deck, const char *question);

/* Of a passage of the last look-up. */
const char *deck_heading(test_deck *deck, size_t passage);

void assert_has(const char *answer, const char *text);

#endif
