/* The terms of a text, and the seams between tokens. */
#include <stdlib.h>

#include "base/numbers.h"
#include "tape/deck.h"
#include "tape/text/seams.h"
#include "tape/text/words.h"
#include "tokenizer/tokenizer.h"

static lw_stemmer stemmer;

typedef struct word_list {
    uint32_t hashes[512];
    size_t count;
} word_list;

static void add(void *user, const lw_word *word)
{
    word_list *list = user;
    assert_true(list->count < LW_COUNT(list->hashes));
    list->hashes[list->count++] = word->stem.term;
}

static word_list words_of(const char *text)
{
    word_list list = {0};
    lw_words_of_text(&stemmer, (lw_string){text, strlen(text)}, add, &list);
    return list;
}

/* Whether the text has every term of the question. */
static bool covers(const char *text, const char *question)
{
    word_list have = words_of(text);
    word_list want = words_of(question);
    assert_true(want.count > 0);
    size_t found = 0;
    for (size_t i = 0; i < want.count; i++) {
        bool has = false;
        for (size_t j = 0; j < have.count; j++) {
            has |= have.hashes[j] == want.hashes[i];
        }
        found += has;
    }
    return found == want.count;
}

static void forms_of_a_word_meet(void **state)
{
    (void)state;
    static const char *const same[][2] = {
        {"Anne's", "ANNE"},
        {"Straße", "STRASSE"},
        {"Café", "cafe"},
        {"cafe\xCC\x81s", "café"},
        {"ΟΔΟΣ", "οδός"},
        {"Москва", "москва"},
        {"ＡＢＣ１２", "abc12"},
        {"codes", "coding"},
        {"cities", "city"},
        {"stopped", "stops"},
        {"classes", "class"},
        {"get_user_name", "getUserName"},
        {"getUserName", "user name"},
        {"parseHTTPHeader", "http header"},
        {"room12b", "12"},
        {"_word_", "word"},
        {"红色猎鹰的密码", "猎鹰"},
        {"我的猫很大", "猫"},
        {"あかいはやぶさ", "はやぶさ"},
        {"รหัสของเหยี่ยว", "เหยี่ยว"},
        {"서울에서", "서울"},
        {"one\xFF\xE2two", "one two"},
        {"generously", "generous"},
        {"книгами", "книга"},
        {"1,284,500", "1284500"},
        {"1 284 500", "1284500"},
        {"12,84,500", "1284500"},
        {"70,365,664", "365"},
        {"١٢٣", "123"},
        {"inter-\r\n  national", "international"},
        {"e-mail", "email"},
        {"caf\\u00e9", "café"},
        {"\\ud840\\udc00", "𠀀"},
        {"caf\\xc3\\xa9", "café"},
        {"caf%C3%A9%20noir", "café noir"},
        {"caf&eacute; &#x732b;&#29483;", "café 猫"},
        {"one\\ntwo", "one two"},
        {"C:\\temp", "temp"},
    };
    static const char *const different[][2] = {
        {"1200", "120"},
        {"1,28", "128"},
        {"1,2845", "12845"},
        {"one - two", "onetwo"},
        {"12345", "1234"},
        {"falcon", "falc"},
        {"red", "r"},
        {"is", "i"},
        {"ab", "ba"},
        {"猎鹰", "鹰猎"},
        {"猎。鹰", "猎鹰"},
        {"किताब", "कातिब"},
        {"user name", "user_name"},
    };
    for (size_t i = 0; i < LW_COUNT(same); i++) {
        if (!covers(same[i][0], same[i][1])) {
            fail_msg("\"%s\" lacks \"%s\"", same[i][0], same[i][1]);
        }
    }
    for (size_t i = 0; i < LW_COUNT(different); i++) {
        if (covers(different[i][0], different[i][1])) {
            fail_msg("\"%s\" has \"%s\"", different[i][0], different[i][1]);
        }
    }
}

static void tokens_have_the_terms_of_their_text(void **state)
{
    test_deck *deck = *state;
    static const char *const pieces[] = {"the", " ", "code", "A", "_", "7", "É",       "猎", "か",
                                         "\n",  "ﷺ", "ß",    "'", "-", ",", "\\u00e9", "&",  "%"};
    for (size_t round = 0; round < 300; round++) {
        test_bytes text = {0};
        for (size_t i = 0; i < 100; i++) {
            const char *piece =
                pieces[round % 10 ? deck_pick(deck, LW_COUNT(pieces)) : round % LW_COUNT(pieces)];
            test_put(&text, piece, strlen(piece));
        }
        test_put(&text, "", 1);
        word_list expected = words_of((const char *)text.data);
        toy_tokens tokens =
            toy_encode(deck->tokenizer, (const char *)text.data, text.length, LW_SPAN_TEXT, 0);
        word_list got = {0};
        lw_words_of_frames(&stemmer, &deck->tokenizer->vocabulary, (const lw_tape_frame *)tokens.ids,
                           tokens.count, add, &got);
        assert_memory_equal(&got, &expected, sizeof got);
        free(tokens.ids);
        free(text.data);
    }
}

static void seams_are_graded(void **state)
{
    test_deck *deck = *state;
    static const struct {
        const char *before;
        const char *after;
        lw_seam seam;
    } cases[] = {
        {"fal", "con", LW_SEAM_CHARACTER},
        {"red", " falcon", LW_SEAM_WORD},
        {"It is 3.", "14", LW_SEAM_SIGN},
        {"with Mrs.", " Smith", LW_SEAM_WORD},
        {"with Tom.", " Then", LW_SEAM_SENTENCE},
        {"one;", " two", LW_SEAM_CLAUSE},
        {"“Go!”", " He", LW_SEAM_SENTENCE},
        {"Why?\n", "So", LW_SEAM_QUESTION},
        {"x = 1\n", "y", LW_SEAM_LINE},
        {"wrapped at\n", "a width", LW_SEAM_WORD},
        {"Title\n\n", "a text", LW_SEAM_LINE},
        {"好。", "他", LW_SEAM_SENTENCE},
        {"ther-\n", "mometer", LW_SEAM_CHARACTER},
        {"end", "<|end|>", LW_SEAM_WALL},
        {"<|end|>", "user", LW_SEAM_WALL},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        deck->tokens.count = 0;
        deck_write(deck, "%s", cases[i].before);
        size_t at = deck->tokens.count;
        deck_write(deck, "%s", cases[i].after);
        lw_seam seam =
            lw_seam_before(&deck->tokenizer->vocabulary, (const lw_tape_frame *)deck->tokens.ids, at);
        if (seam != cases[i].seam) {
            fail_msg("%d, not %d, after \"%s\"", seam, cases[i].seam, cases[i].before);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forms_of_a_word_meet),
        test_on_deck(tokens_have_the_terms_of_their_text),
        test_on_deck(seams_are_graded),
    };
    int failures = lw_stemmer_open(&stemmer) == LW_OK ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    lw_stemmer_close(&stemmer);
    return failures;
}
