/* SentencePiece on a small vocabulary, from tokenizer.model and from GGUF. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "support/unit.h"
#include "tokenizer/load/pieces.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/toy.h"

#define MARK LW_SPACE_MARK

typedef struct piece {
    const char *text;
    float score;
    lw_piece_type type;
} piece;

enum {
    BOS = 1,
    EOS = 2,
    NEWLINE = 3,
    SPACE_A = 9
};

static const piece pieces[] = {
    {"<unk>", 0, LW_PIECE_UNKNOWN},   {"<s>", 0, LW_PIECE_CONTROL},    {"</s>", 0, LW_PIECE_CONTROL},
    {"<0x0A>", 0, LW_PIECE_BYTE},     {"<0xC3>", 0, LW_PIECE_BYTE},    {"<0xA9>", 0, LW_PIECE_BYTE},
    {"<0x61>", 0, LW_PIECE_BYTE},     {"ab", -2, LW_PIECE_NORMAL},     {"bc", -1, LW_PIECE_NORMAL},
    {MARK "a", -3, LW_PIECE_NORMAL},  {"cc", -4, LW_PIECE_NORMAL},     {"b" MARK, -5, LW_PIECE_NORMAL},
    {"a", -9, LW_PIECE_NORMAL},       {"b", -9, LW_PIECE_NORMAL},      {"c", -9, LW_PIECE_NORMAL},
    {MARK, -9, LW_PIECE_NORMAL},      {"<", -9, LW_PIECE_NORMAL},      {"s>", -9, LW_PIECE_NORMAL},
    {"cb", 0, LW_PIECE_USER_DEFINED}, {"[PAD19]", 0, LW_PIECE_UNUSED},
};

static void put_bytes_field(test_bytes *to, uint8_t number, const void *data, size_t length)
{
    test_put(to, (uint8_t[]){(uint8_t)(number << 3 | 2), (uint8_t)length}, 2);
    test_put(to, data, length);
}

static test_bytes model_file(void)
{
    test_bytes file = {0};
    for (size_t i = 0; i < LW_COUNT(pieces); i++) {
        test_bytes message = {0};
        put_bytes_field(&message, 1, pieces[i].text, strlen(pieces[i].text));
        test_put(&message, (uint8_t[]){3 << 3, (uint8_t)pieces[i].type, 2 << 3 | 5}, 3);
        test_put_uint(&message, lw_float_bits(pieces[i].score), 4);
        put_bytes_field(&file, 1, message.data, message.length);
        free(message.data);
    }
    put_bytes_field(&file, 2, (uint8_t[]){3 << 3, 2}, 2); /* BPE */
    put_bytes_field(&file, 3, (uint8_t[]){4 << 3, 0}, 2); /* extra white space stays */
    return file;
}

static lw_tokenizer *load_model(const char *folder)
{
    test_bytes file = model_file();
    test_write_file(folder, "tokenizer.model", file.data, file.length);
    free(file.data);
    lw_tokenizer *tokenizer = NULL;
    assert_ok(lw_tokenizer_load(&tokenizer, folder));
    return tokenizer;
}

/* As older converters did, this calls the padding user-defined. */
static lw_status try_gguf(lw_tokenizer **out, const char *folder, const char *architecture, float score_scale)
{
    test_gguf gguf = {0};
    test_gguf_string(&gguf, "general.architecture", architecture);
    test_gguf_string(&gguf, "tokenizer.ggml.model", "llama");
    test_gguf_uint(&gguf, "tokenizer.ggml.bos_token_id", BOS);
    test_gguf_array(&gguf, "tokenizer.ggml.tokens", GGUF_STRING, LW_COUNT(pieces));
    for (size_t i = 0; i < LW_COUNT(pieces); i++) {
        test_put_string(&gguf.metadata, pieces[i].text);
    }
    test_gguf_array(&gguf, "tokenizer.ggml.scores", GGUF_F32, LW_COUNT(pieces));
    for (size_t i = 0; i < LW_COUNT(pieces); i++) {
        test_put_uint(&gguf.metadata, lw_float_bits(score_scale * pieces[i].score), 4);
    }
    test_gguf_array(&gguf, "tokenizer.ggml.token_type", GGUF_I32, LW_COUNT(pieces));
    for (size_t i = 0; i < LW_COUNT(pieces); i++) {
        test_put_uint(&gguf.metadata,
                      pieces[i].type == LW_PIECE_UNUSED ? LW_PIECE_USER_DEFINED : pieces[i].type, 4);
    }
    return lw_tokenizer_load(out, test_gguf_write(&gguf, folder, "pieces.gguf").text);
}

static lw_tokenizer *load_gguf(const char *folder, const char *architecture, float score_scale)
{
    lw_tokenizer *tokenizer = NULL;
    assert_ok(try_gguf(&tokenizer, folder, architecture, score_scale));
    return tokenizer;
}

/* The texts that these show are the tokens' own bytes, which recall indexes and quotes. */
static void both_files_merge_by_score_and_fall_back_to_bytes(void **state)
{
    lw_tokenizer *both[] = {load_model(*state), load_gguf(*state, "llama", 1)};
    for (size_t i = 0; i < LW_COUNT(both); i++) {
        toy_assert_text(both[i], "abc ccc", LW_SPAN_TEXT, " a|bc| |cc|c|");
        toy_assert_text(both[i], " b" MARK "\n\u00E9", LW_SPAN_TEXT, " | |b |\n|\xC3|\xA9|");
        toy_assert_text(both[i], "x\u4E2Dax", LW_SPAN_TEXT, " |{0}|a|{0}|");
        toy_assert_text(both[i], "", LW_SPAN_TEXT, "");
        toy_assert_text(both[i], "<s>a</s> a", LW_SPAN_TEMPLATE, "{1}| a|{2}| a|");
        toy_assert_text(both[i], "<s>", LW_SPAN_TEXT, " |<|s>|");
        assert_int_equal(lw_tokenizer_size(both[i]), LW_COUNT(pieces) - 1);
        assert_int_equal(lw_tokenizer_bos(both[i]), BOS);
        assert_true(lw_tokenizer_is_end(both[i], EOS));
        assert_int_equal(both[i]->vocabulary.byte_tokens['\n'], NEWLINE);
        lw_tokenizer_free(both[i]);
    }
}

static void a_user_defined_piece_comes_before_merges(void **state)
{
    lw_tokenizer *tokenizer = load_model(*state);
    toy_assert_text(tokenizer, "cbc", LW_SPAN_TEXT, " |cb|c|");
    lw_tokenizer_free(tokenizer);
    tokenizer = load_gguf(*state, "gemma", 1);
    toy_assert_text(tokenizer, "acbc<s>a", LW_SPAN_TEMPLATE, "a|cb|c|{1}|a|");
    lw_tokenizer_free(tokenizer);
}

static void without_scores_the_ids_give_the_order(void **state)
{
    lw_tokenizer *tokenizer = load_gguf(*state, "llama", 0);
    toy_assert_text(tokenizer, "abc", LW_SPAN_TEXT, " |ab|c|");
    lw_tokenizer_free(tokenizer);
    assert_fails(try_gguf(&tokenizer, *state, "llama", NAN), LW_ERROR_FORMAT,
                 "pieces.gguf: the score of token 0");
}

static void only_a_new_text_gets_a_dummy_space(void **state)
{
    lw_tokenizer *tokenizer = load_model(*state);
    toy_tokens tokens = {0};
    lw_encoder *encoder = NULL;
    assert_ok(lw_encoder_create(&encoder, tokenizer, toy_collect, &tokens));
    static const char *const texts[] = {"", "a", "a<s>", "a", "", "a"};
    for (size_t i = 0; i < LW_COUNT(texts); i++) {
        assert_ok(lw_encoder_write(encoder, texts[i], strlen(texts[i]), LW_SPAN_TEMPLATE));
        assert_ok(i == 4 ? lw_encoder_finish(encoder) : lw_encoder_flush(encoder));
    }
    toy_assert_tokens(tokenizer, tokens, "a|a|{1}| a| a|");
    free(tokens.ids);
    lw_encoder_free(encoder);
    lw_tokenizer_free(tokenizer);
}

static void assert_piece(lw_decoder *decoder, lw_token token, const char *expected)
{
    const char *text = NULL;
    size_t length = 0;
    assert_ok(lw_decoder_push(&text, &length, decoder, token));
    assert_int_equal(length, strlen(expected));
    assert_memory_equal(text, expected, length);
}

static void only_a_new_text_loses_its_first_space(void **state)
{
    lw_tokenizer *tokenizer = load_model(*state);
    lw_decoder *decoder = NULL;
    const char *rest = NULL;
    size_t length = 0;
    assert_ok(lw_decoder_create(&decoder, tokenizer));
    for (size_t text = 0; text < 2; text++) {
        assert_piece(decoder, BOS, "");
        assert_piece(decoder, SPACE_A, "a");
        assert_piece(decoder, SPACE_A, " a");
        lw_decoder_finish(&rest, &length, decoder);
    }
    lw_decoder_continue(decoder);
    assert_piece(decoder, SPACE_A, " a");
    lw_decoder_free(decoder);
    lw_tokenizer_free(tokenizer);
}

/* No seam ever comes, so the merger overflows. A plain cut would fall inside a token. */
static void an_endless_word_is_merged_as_if_whole(void **state)
{
    enum {
        PAIRS = 2 * LW_MAX_PIECE_BYTES
    };
    static const size_t most[] = {0, 1, 5000};
    static char text[2 * PAIRS];
    memset(text, 'c', sizeof text);
    text[0] = 'b';
    lw_tokenizer *tokenizer = load_gguf(*state, "gemma", -1); /* "cc" now comes before "bc" */
    for (size_t i = 0; i < LW_COUNT(most); i++) {
        toy_tokens tokens = toy_encode(tokenizer, text, sizeof text - 1, LW_SPAN_TEXT, most[i]);
        assert_int_equal(tokens.count, PAIRS);
        free(tokens.ids);
    }
    lw_tokenizer_free(tokenizer);
}

/* Whatever loads must also encode. */
static bool survives(const char *folder, const char *name, const void *data, size_t length)
{
    static const char text[] = "<s>abc \u00E9e\u0301\n cb\u4E2D</s> ";
    test_write_file(folder, name, data, length);
    lw_tokenizer *tokenizer = NULL;
    if (lw_tokenizer_load(&tokenizer, folder) != LW_OK) {
        assert_non_null(strstr(lw_last_error(), name));
        return false;
    }
    toy_tokens tokens = toy_encode(tokenizer, text, sizeof text - 1, LW_SPAN_TEMPLATE, 3);
    for (size_t i = 0; i < tokens.count; i++) {
        assert_in_range(tokens.ids[i], 0, lw_tokenizer_size(tokenizer) - 1);
    }
    free(tokens.ids);
    lw_tokenizer_free(tokenizer);
    return true;
}

static void damage(const char *folder, const char *name, uint8_t *data, size_t length)
{
    uint64_t seed = 1;
    assert_true(survives(folder, name, data, length));
    for (size_t at = 0; at < length; at++) {
        assert_false(survives(folder, name, data, at));
        uint8_t byte = data[at];
        data[at] = (uint8_t)lw_random_next(&seed);
        survives(folder, name, data, length);
        data[at] = byte;
    }
    free(data);
}

static void damaged_files_are_named(void **state)
{
    test_bytes file = model_file();
    damage(*state, "tokenizer.model", file.data, file.length);

    json_t *json = toy_parse(
        "{'added_tokens': [{'id': 4, 'content': '<s>', 'lstrip': true}], 'normalizer': {'type': 'NFC'},"
        " 'pre_tokenizer': {'type': 'Metaspace', 'replacement': '" MARK "'}, 'model': {'byte_fallback': true,"
        " 'vocab': {'a': 0, '" MARK "': 1, '" MARK "a': 2, '<0x0A>': 3}, 'merges': [['" MARK "', 'a'], '" MARK
        " a']}}");
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    damage(*state, "tokenizer.json", (uint8_t *)text, strlen(text));
}

static void a_model_file_that_is_something_else_says_so(void **state)
{
    static const char *const cases[][2] = {{"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
                                           {"IQ== 0\nIg== 2\n", "line 2"},
                                           {"{\"vocab\": []}", "not a SentencePiece model"}};
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        lw_tokenizer *tokenizer = NULL;
        test_write_text(*state, "tokenizer.model", cases[i][0]);
        assert_fails(lw_tokenizer_load(&tokenizer, *state), LW_ERROR_FORMAT, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(both_files_merge_by_score_and_fall_back_to_bytes),
        test_in_folder(a_user_defined_piece_comes_before_merges),
        test_in_folder(without_scores_the_ids_give_the_order),
        test_in_folder(only_a_new_text_gets_a_dummy_space),
        test_in_folder(only_a_new_text_loses_its_first_space),
        test_in_folder(an_endless_word_is_merged_as_if_whole),
        test_in_folder(damaged_files_are_named),
        test_in_folder(a_model_file_that_is_something_else_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
