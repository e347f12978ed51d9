/* The encoder and the decoder, on small vocabularies. */
#include <stdlib.h>
#include <time.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "support/unit.h"
#include "tokenizer/stages/stage.h"
#include "tokenizer/toy.h"

#define REPLACEMENT "\xEF\xBF\xBD"

static const char smollm_rules[] = "{'type': 'Sequence', 'pretokenizers': [{'type': 'Digits', "
                                   "'individual_digits': true}, {'type': 'ByteLevel'}]}";

static void merges_go_by_rank_then_from_the_left(void **state)
{
    lw_tokenizer *tokenizer = toy_load(toy_json("['b c', 'a b', 'a a', 'aa aa', '_ a', 'a _']"), *state);
    toy_assert_text(tokenizer, "abc", LW_SPAN_TEXT, "a|bc|");
    toy_assert_text(tokenizer, "aaaaaaa", LW_SPAN_TEXT, "aaaa|aa|a|");
    toy_assert_text(tokenizer, "a  a ", LW_SPAN_TEXT, "a| | a| |");
    toy_assert_text(tokenizer, "", LW_SPAN_TEXT, "");
    lw_tokenizer_free(tokenizer);
}

static void split_rules_run_before_merges(void **state)
{
    static const char merges[] = "['3 3', '33 33', '33 3', '_ _', '_ 3']";
    json_t *toy = toy_json(merges);
    toy_split(toy, LW_PATTERN_LLAMA3);
    lw_tokenizer *tokenizer = toy_load(toy, *state);
    toy_assert_text(tokenizer, "3333  3", LW_SPAN_TEXT, "333|3| | |3|");
    lw_tokenizer_free(tokenizer);

    /* The digit ends the text that the second rule sees, so both spaces stay together. */
    toy = toy_json(merges);
    toy_set(toy, "pre_tokenizer", smollm_rules);
    tokenizer = toy_load(toy, *state);
    toy_assert_text(tokenizer, "33  3", LW_SPAN_TEXT, "3|3|  |3|");
    lw_tokenizer_free(tokenizer);
}

static void character_classes_are_those_of_the_reference(void **state)
{
    lw_tokenizer *tokenizer = toy_load(toy_json("['a \u00F0', '! \u00E1', '! \u00C2']"), *state);
    /* U+10D4A and U+1C89 are letters since Unicode 16. U+180E is no space, and U+0085 is one. */
    toy_assert_text(tokenizer, "a\U00010D4A", LW_SPAN_TEXT, "a\xF0|\x90|\xB5|\x8A|");
    toy_assert_text(tokenizer, "!\u1C89", LW_SPAN_TEXT, "!|\xE1|\xB2|\x89|");
    toy_assert_text(tokenizer, "!\u180E", LW_SPAN_TEXT, "!\xE1|\xA0|\x8E|");
    toy_assert_text(tokenizer, "!\xC2\x85", LW_SPAN_TEXT, "!|\xC2|\x85|");
    lw_tokenizer_free(tokenizer);
}

static void ignore_merges_takes_a_known_piece_whole(void **state)
{
    json_t *toy = toy_json("['b c', 'a b', 'ab c']");
    toy_set_model(toy, "ignore_merges", "true");
    lw_tokenizer *tokenizer = toy_load(toy, *state);
    toy_assert_text(tokenizer, "abc.abca", LW_SPAN_TEXT, "abc|.|a|bc|a|");
    lw_tokenizer_free(tokenizer);
}

static void bytes_without_a_token_are_dropped_or_unknown(void **state)
{
    static const char *const cases[][3] = {
        {"null", "false", "ab|"}, {"'?'", "false", "a|?|?|b|"}, {"'?'", "true", "a|?|b|"}};
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        json_t *toy = toy_json("['a b']");
        json_object_del(json_object_get(json_object_get(toy, "model"), "vocab"), "x");
        toy_set_model(toy, "unk_token", cases[i][0]);
        toy_set_model(toy, "fuse_unk", cases[i][1]);
        lw_tokenizer *tokenizer = toy_load(toy, *state);
        toy_assert_text(tokenizer, "axxb", LW_SPAN_TEXT, cases[i][2]);
        lw_tokenizer_free(tokenizer);
    }
}

static void added_tokens_match_leftmost_and_longest(void **state)
{
    json_t *toy = toy_json("[]");
    toy_add(toy, "<s>", true);
    toy_add(toy, "<s>>>", true);
    toy_add(toy, "\u00E9 x", false);
    json_object_set_new(toy_add(toy, "z<", false), "normalized", json_true());
    lw_tokenizer *tokenizer = toy_load(toy, *state);
    toy_assert_text(tokenizer, "<<s>>><s>>", LW_SPAN_TEMPLATE, "<|{257}|{256}|>|");
    toy_assert_text(tokenizer, "<s>\u00E9 x", LW_SPAN_TEXT, "<|s|>|\u00E9 x|");
    toy_assert_text(tokenizer, "z<s>z<s", LW_SPAN_TEMPLATE, "z|{256}|z<|s|");
    lw_tokenizer_free(tokenizer);
}

static void user_text_never_yields_a_special_token(void **state)
{
    json_t *toy = toy_json("['< >']");
    toy_set_model(toy, "ignore_merges", "true");
    toy_add(toy, "<>", true);
    lw_tokenizer *tokenizer = toy_load(toy, *state);
    toy_assert_text(tokenizer, "<>", LW_SPAN_TEMPLATE, "{256}|");
    toy_assert_text(tokenizer, "<>", LW_SPAN_TEXT, "<|>|");
    lw_tokenizer_free(tokenizer);
}

static void spans_join_but_share_no_special_token(void **state)
{
    json_t *toy = toy_json("['a b']");
    toy_add(toy, "<s>", true);
    lw_tokenizer *tokenizer = toy_load(toy, *state);
    toy_tokens tokens = {0};
    lw_encoder *encoder = NULL;
    assert_ok(lw_encoder_create(&encoder, tokenizer, toy_collect, &tokens));
    static const char *const spans[] = {"<s>a", "b<", "s><", "s", "><s>"};
    for (size_t i = 0; i < LW_COUNT(spans); i++) {
        assert_ok(
            lw_encoder_write(encoder, spans[i], strlen(spans[i]), i % 2 ? LW_SPAN_TEXT : LW_SPAN_TEMPLATE));
    }
    assert_ok(lw_encoder_finish(encoder));
    toy_assert_tokens(tokenizer, tokens, "{257}|ab|<|s|>|<|s|>|{257}|");
    free(tokens.ids);
    lw_encoder_free(encoder);
    lw_tokenizer_free(tokenizer);
}

static void broken_utf8_is_read_as_replacements(void **state)
{
    lw_tokenizer *tokenizer = toy_load(toy_json("['\u00EF \u00BF', '\u00EF\u00BF \u00BD']"), *state);
    toy_assert_text(tokenizer, "\xE2\x82x\xFF", LW_SPAN_TEXT, REPLACEMENT "|x|" REPLACEMENT "|");
    toy_assert_text(tokenizer, "\xED\xA0x", LW_SPAN_TEXT, REPLACEMENT "|" REPLACEMENT "|x|");
    toy_assert_text(tokenizer, "x\xF0\x9F\x98", LW_SPAN_TEXT, "x|" REPLACEMENT "|");
    lw_tokenizer_free(tokenizer);
}

static lw_tokenizer *load_variant(const char *folder, size_t variant)
{
    json_t *toy =
        toy_json("['a a', 'a b', '_ _', '__ __', 'aa aa', 'aa b', '_ a', '1 1', '11 1', '< s', 'a _']");
    toy_add(toy, "<s>", true);
    toy_add(toy, "<s><s>", false);
    json_object_set_new(toy_add(toy, "b<", false), "normalized", json_true());
    if (variant == 0) {
        toy_set(toy, "pre_tokenizer", smollm_rules);
    } else {
        toy_split(toy, variant == 1 ? LW_PATTERN_LLAMA3 : "1+");
    }
    return toy_load(toy, folder);
}

/* Short runs of awkward fragments, and now and then one about as long as the longest piece. */
static test_bytes random_text(uint64_t seed, size_t runs)
{
    static const char *const fragments[] = {"a",      "b",      " ",          "\n",    "\r\n", "1",
                                            "'",      "'ll",    "<s",         ">",     "<s>",  "aab",
                                            "\u00E9", "\u4E2D", "\U0001F600", "\u00A0"};
    test_bytes text = {0};
    for (size_t i = 0; i < runs; i++) {
        const char *fragment = fragments[lw_random_next(&seed) % LW_COUNT(fragments)];
        size_t repeats = 1 + lw_random_next(&seed) % 3;
        if (i % 1000 == 999) {
            repeats += LW_MAX_PIECE_BYTES / strlen(fragment) - 2 + lw_random_next(&seed) % 2 * 5000;
        }
        size_t start = text.length;
        size_t length = strlen(fragment);
        test_put(&text, NULL, repeats * length);
        for (size_t at = 0; at < repeats * length; at++) {
            text.data[start + at] = (uint8_t)fragment[at % length];
        }
    }
    return text;
}

static void assert_decodes_to(const lw_tokenizer *tokenizer, toy_tokens tokens, test_bytes text)
{
    lw_decoder *decoder = NULL;
    assert_ok(lw_decoder_create(&decoder, tokenizer));
    size_t at = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        const char *piece = NULL;
        size_t length = 0;
        assert_ok(lw_decoder_push(&piece, &length, decoder, tokens.ids[i]));
        assert_true(lw_utf8_is_valid(piece, length) && at + length <= text.length);
        assert_memory_equal(piece, text.data + at, length);
        at += length;
    }
    assert_int_equal(at, text.length);
    lw_decoder_free(decoder);
}

static void tokens_do_not_depend_on_the_writes(void **state)
{
    static const size_t most[] = {1, 7, 5000, 200000};
    for (size_t variant = 0; variant < 6; variant++) {
        lw_tokenizer *tokenizer = load_variant(*state, variant % 3);
        lw_span_kind kind = variant < 3 ? LW_SPAN_TEXT : LW_SPAN_TEMPLATE;
        test_bytes text = random_text(variant, 6500);
        toy_tokens whole = toy_encode(tokenizer, (const char *)text.data, text.length, kind, 0);
        if (kind == LW_SPAN_TEXT) {
            assert_decodes_to(tokenizer, whole, text);
        }
        for (size_t i = 0; i < LW_COUNT(most); i++) {
            toy_tokens cut = toy_encode(tokenizer, (const char *)text.data, text.length, kind, most[i]);
            assert_int_equal(cut.count, whole.count);
            assert_memory_equal(cut.ids, whole.ids, whole.count * sizeof *whole.ids);
            free(cut.ids);
        }
        free(whole.ids);
        free(text.data);
        lw_tokenizer_free(tokenizer);
    }
}

static double seconds_per_byte(const lw_tokenizer *tokenizer, size_t word, size_t length)
{
    char *text = malloc(length);
    assert_non_null(text);
    for (size_t i = 0; i < length; i++) {
        text[i] = i % word == 0 ? ' ' : 'a';
    }
    clock_t start = clock();
    free(toy_encode(tokenizer, text, length, LW_SPAN_TEXT, 1).ids);
    free(text);
    return (double)(clock() - start) / CLOCKS_PER_SEC / (double)length;
}

/* Searching a held piece again after each byte would take hundreds of times as long. */
static void a_text_without_spaces_takes_linear_time(void **state)
{
    size_t length = (size_t)4 * LW_MAX_PIECE_BYTES;
    lw_tokenizer *tokenizer = load_variant(*state, 0);
    assert_true(seconds_per_byte(tokenizer, length, length) < 20 * seconds_per_byte(tokenizer, 8, length));
    lw_tokenizer_free(tokenizer);
}

static lw_status collect_unless_x(void *user, const lw_token *tokens, size_t count)
{
    return tokens[0] == 'x' ? LW_CANCELLED : toy_collect(user, tokens, count);
}

static void tokens_arrive_early_and_a_failure_drops_the_rest(void **state)
{
    lw_tokenizer *tokenizer = toy_load(toy_json("['a b']"), *state);
    toy_tokens tokens = {0};
    lw_encoder *encoder = NULL;
    assert_ok(lw_encoder_create(&encoder, tokenizer, collect_unless_x, &tokens));
    assert_int_equal(lw_encoder_write(encoder, "x held\xE2", 7, LW_SPAN_TEXT), LW_CANCELLED);
    assert_ok(lw_encoder_write(encoder, "ab a", 4, LW_SPAN_TEXT));
    toy_assert_tokens(tokenizer, tokens, "ab|");
    assert_ok(lw_encoder_finish(encoder));
    assert_ok(lw_encoder_write(encoder, "b", 1, LW_SPAN_TEXT));
    assert_ok(lw_encoder_finish(encoder));
    toy_assert_tokens(tokenizer, tokens, "ab| |a|b|");
    assert_fails(lw_encoder_write(encoder, NULL, 1, LW_SPAN_TEXT), LW_ERROR_ARGUMENT, "NULL");
    free(tokens.ids);
    lw_encoder_free(encoder);
    lw_tokenizer_free(tokenizer);
}

static void the_decoder_holds_back_an_unfinished_character(void **state)
{
    static const struct {
        lw_token token;
        const char *piece;
    } steps[] = {{0xF0, ""},
                 {0x9F, ""},
                 {0x98, ""},
                 {0x80, "\U0001F600"},
                 {256, ""},
                 {0xE2, ""},
                 {'a', REPLACEMENT "a"},
                 {0x80, REPLACEMENT},
                 {0xC3, ""}};
    json_t *toy = toy_json("[]");
    toy_add(toy, "<s>", true);
    lw_tokenizer *tokenizer = toy_load(toy, *state);
    lw_decoder *decoder = NULL;
    assert_ok(lw_decoder_create(&decoder, tokenizer));
    const char *piece = NULL;
    size_t length = 0;
    for (size_t i = 0; i < LW_COUNT(steps); i++) {
        assert_ok(lw_decoder_push(&piece, &length, decoder, steps[i].token));
        assert_int_equal(length, strlen(steps[i].piece));
        assert_memory_equal(piece, steps[i].piece, length);
    }
    lw_decoder_finish(&piece, &length, decoder);
    assert_int_equal(length, 3);
    assert_memory_equal(piece, REPLACEMENT, 3);
    lw_decoder_finish(&piece, &length, decoder);
    assert_int_equal(length, 0);
    assert_fails(lw_decoder_push(&piece, &length, decoder, 257), LW_ERROR_ARGUMENT, "token 257");
    assert_fails(lw_decoder_push(&piece, &length, decoder, -1), LW_ERROR_ARGUMENT, "token -1");
    lw_decoder_free(decoder);
    lw_tokenizer_free(tokenizer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(merges_go_by_rank_then_from_the_left),
        test_in_folder(split_rules_run_before_merges),
        test_in_folder(character_classes_are_those_of_the_reference),
        test_in_folder(ignore_merges_takes_a_known_piece_whole),
        test_in_folder(bytes_without_a_token_are_dropped_or_unknown),
        test_in_folder(added_tokens_match_leftmost_and_longest),
        test_in_folder(user_text_never_yields_a_special_token),
        test_in_folder(spans_join_but_share_no_special_token),
        test_in_folder(broken_utf8_is_read_as_replacements),
        test_in_folder(tokens_do_not_depend_on_the_writes),
        test_in_folder(a_text_without_spaces_takes_linear_time),
        test_in_folder(tokens_arrive_early_and_a_failure_drops_the_rest),
        test_in_folder(the_decoder_holds_back_an_unfinished_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
