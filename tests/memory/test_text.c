/* Tokenizers and chat templates, as memory runs out. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/json_text.h"
#include "support/tiny_model.h"
#include "sweep.h"
#include "tokenizer/load/pieces.h"
#include "tokenizer/toy.h"

#define MARK "\u2581"

/* It has a place for a system message, which a failed probe must not hide. */
static const char chat_template[] =
    "{% macro turn(m) %}<|im_start|>{{ m.role | upper }}: {{ m.content | trim }}{% endmacro %}"
    "{% for m in messages %}{{ turn(m) }}{{ {'at': loop.index} | tojson }}{% endfor %}"
    "{{ range(2000) | list | length }}{{ strftime_now('%%') }}";

/* All that comes of a conversation. It takes no memory to gather. */
typedef struct outcome {
    lw_token tokens[256];
    size_t count;
    char text[512];
    size_t length;
} outcome;

static lw_status keep_tokens(void *user, const lw_token *tokens, size_t count)
{
    outcome *out = user;
    assert_true(out->count + count <= LW_COUNT(out->tokens));
    memcpy(out->tokens + out->count, tokens, count * sizeof *tokens);
    out->count += count;
    return LW_OK;
}

static lw_status encode_span(void *encoder, const lw_span *span)
{
    return lw_encoder_write(encoder, span->text, span->length, span->kind);
}

static lw_status decode(outcome *out, const lw_tokenizer *tokenizer)
{
    lw_decoder *decoder = NULL;
    lw_status status = lw_decoder_create(&decoder, tokenizer);
    for (size_t i = 0; status == LW_OK && i < out->count; i++) {
        const char *piece = "";
        size_t length = 0;
        status = lw_decoder_push(&piece, &length, decoder, out->tokens[i]);
        assert_true(out->length + length < sizeof out->text);
        memcpy(out->text + out->length, piece, length);
        out->length += length;
    }
    lw_decoder_free(decoder);
    return status;
}

static lw_status converse(outcome *out, const lw_tokenizer *tokenizer, const lw_chat_options *options)
{
    static const lw_message messages[] = {{"system", "Be brief.", 9}, {"user", "the cafe\u0301 abc", 14}};
    memset(out, 0, sizeof *out);
    lw_encoder *encoder = NULL;
    lw_status status = lw_encoder_create(&encoder, tokenizer, keep_tokens, out);
    if (status == LW_OK) {
        status = lw_chat_render(tokenizer, messages, LW_COUNT(messages), options, encode_span, encoder);
    }
    status = status == LW_OK ? lw_encoder_finish(encoder) : status;
    lw_encoder_free(encoder);
    return status == LW_OK ? decode(out, tokenizer) : status;
}

static outcome outcome_of(const lw_tokenizer *tokenizer, const lw_chat_options *options)
{
    outcome out;
    assert_ok(converse(&out, tokenizer, options));
    return out;
}

static void sweep_conversation(const lw_tokenizer *tokenizer, const lw_chat_options *options)
{
    outcome expected = outcome_of(tokenizer, options);
    for (sweep s = {0}; sweep_next(&s);) {
        outcome found;
        if (survives(&s, converse(&found, tokenizer, options))) {
            assert_memory_equal(&found, &expected, sizeof found);
        }
    }
}

static void sweep_tokenizer(const char *path)
{
    lw_tokenizer *first = NULL;
    assert_ok(lw_tokenizer_load(&first, path));
    outcome expected = outcome_of(first, NULL);
    for (sweep s = {0}; sweep_next(&s);) {
        lw_tokenizer *tokenizer = first;
        if (survives(&s, lw_tokenizer_load(&tokenizer, path))) {
            sweep_conversation(tokenizer, NULL); /* it may have had to do without PCRE2's JIT */
            outcome found = outcome_of(tokenizer, NULL);
            assert_memory_equal(&found, &expected, sizeof found);
            lw_tokenizer_free(tokenizer);
        } else {
            assert_null(tokenizer);
        }
    }
    lw_tokenizer_free(first);
}

static void write_template(const char *folder)
{
    test_write_text(folder, "chat_template.jinja", "{% for m in messages %}{{ m.content }}{% endfor %}");
}

static void byte_level_bpe(void **state)
{
    json_t *toy = toy_json("['_ t', 'h e', '_t he']");
    toy_split(toy, "\\p{L}+|\\s+|.");
    toy_set(toy, "normalizer", "{'type': 'NFC'}");
    toy_add(toy, "<|im_start|>", true);
    toy_add(toy, "brief", false);
    test_write_json(*state, "tokenizer.json", toy);
    test_write_json(*state, "tokenizer_config.json", json_pack("{ss}", "chat_template", chat_template));
    sweep_tokenizer(*state);
}

static void sentencepiece_as_json(void **state)
{
    test_write_json(*state, "tokenizer.json",
                    toy_parse("{'pre_tokenizer': {'type': 'Metaspace', 'replacement': '" MARK "'},"
                              " 'model': {'byte_fallback': true, 'unk_token': '<unk>',"
                              " 'vocab': {'<unk>': 0, 'a': 1, '" MARK "': 2, '" MARK "a': 3, '<0x62>': 4},"
                              " 'merges': [['" MARK "', 'a']]}}"));
    write_template(*state);
    sweep_tokenizer(*state);
}

static void sentencepiece_model(void **state)
{
    /* The pieces <unk>, a, b and ab; then "BPE", and "extra white space stays". */
    static const char file[] = "\n\t\n\5<unk>\30\2\n\3\n\1a\n\3\n\1b\n\4\n\2ab\22\2\30\2\32\2\40\0";
    test_write_file(*state, "tokenizer.model", file, sizeof file - 1);
    test_write_text(*state, "added_tokens.json", "{\"brief\": 4}");
    write_template(*state);
    sweep_tokenizer(*state);
}

/* Only a file with as many tokens as LLaMA 3 has will load. The first is the byte 0, and the rest have three
 * bytes each. */
static void tiktoken_model(void **state)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    FILE *file = fopen(test_write_text(*state, "tokenizer.model", "AA== 0\n").text, "ae");
    assert_non_null(file);
    for (size_t rank = 1; rank < LW_LLAMA3_BOS; rank++) {
        (void)fprintf(file, "A%c%c%c %zu\n", digits[rank >> 12], digits[rank >> 6 & 63], digits[rank & 63],
                      rank);
    }
    assert_int_equal(fclose(file), 0);
    for (sweep s = {0}; sweep_next(&s);) {
        lw_tokenizer *tokenizer = NULL;
        if (survives(&s, lw_tokenizer_load(&tokenizer, *state))) {
            assert_int_equal(lw_tokenizer_bos(tokenizer), LW_LLAMA3_BOS);
        }
        lw_tokenizer_free(tokenizer);
    }
}

static void sentencepiece_in_gguf(void **state)
{
    static const char *const pieces[] = {"<unk>", "a", "b", "ab", MARK};
    test_gguf gguf = {0};
    test_gguf_string(&gguf, "general.architecture", "llama");
    test_gguf_string(&gguf, "tokenizer.ggml.model", "llama");
    test_gguf_string(&gguf, "tokenizer.chat_template", chat_template);
    test_gguf_array(&gguf, "tokenizer.ggml.tokens", GGUF_STRING, LW_COUNT(pieces));
    for (size_t i = 0; i < LW_COUNT(pieces); i++) {
        test_put_string(&gguf.metadata, pieces[i]);
    }
    sweep_tokenizer(test_gguf_write(&gguf, *state, "pieces.gguf").text);
}

static void chat_templates(void **state)
{
    lw_tokenizer *tokenizer = toy_load(toy_json("[]"), *state);
    const test_path paths[] = {
        test_write_text(*state, "own.jinja", chat_template),
        test_write_json(*state, "own.json", json_pack("{ss}", "chat_template", chat_template))};
    for (size_t i = 0; i < LW_COUNT(paths); i++) {
        for (sweep s = {0}; sweep_next(&s);) {
            lw_chat_template *loaded = NULL;
            if (survives(&s, lw_chat_template_load(&loaded, paths[i].text))) {
                lw_chat_options options = LW_CHAT_OPTIONS_INIT;
                options.chat_template = loaded;
                assert_string_equal(outcome_of(tokenizer, &options).text,
                                    "<|im_start|>SYSTEM: Be brief.{\"at\": 1}"
                                    "<|im_start|>USER: the cafe\u0301 abc{\"at\": 2}2000%");
                options.after_reply = true;
                sweep_conversation(tokenizer, &options);
            }
            lw_chat_template_free(loaded);
        }
    }
    lw_tokenizer_free(tokenizer);
}

/* jansson's buffer for a token grows at 16, 32, 64... bytes. The closing quote may be the byte that is lost.
 */
static void json_strings_of_every_length(void **state)
{
    lw_tokenizer *tokenizer = toy_load(toy_json("[]"), *state);
    for (size_t length = 1; length <= 70; length++) {
        char text[80] = "";
        memset(text, 'x', length);
        test_path path = test_write_json(*state, "own.json", json_pack("{ss}", "chat_template", text));
        for (sweep s = {0}; sweep_next(&s);) {
            lw_chat_template *loaded = NULL;
            if (survives(&s, lw_chat_template_load(&loaded, path.text))) {
                lw_chat_options options = LW_CHAT_OPTIONS_INIT;
                options.chat_template = loaded;
                assert_string_equal(outcome_of(tokenizer, &options).text, text);
            }
            lw_chat_template_free(loaded);
        }
    }
    lw_tokenizer_free(tokenizer);
}

/* json_dumps() may drop a key. */
static void json_is_printed_as_it_was_read(void **state)
{
    (void)state;
    static const char text[] =
        "{\"a key that is longer than a first buffer\":[1234567890123456789,{\"b\\n\":0.5}]}";
    for (sweep s = {0}; sweep_next(&s);) {
        sweep_begin(&s);
        json_t *value = lw_json_from_text(text, strlen(text), 0, NULL);
        char *printed = value ? lw_json_to_text(value, JSON_COMPACT) : NULL;
        if (sweep_end(&s, printed ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory"))) {
            assert_string_equal(printed, text);
        }
        free(printed);
        json_decref(value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(byte_level_bpe),
        test_in_folder(sentencepiece_as_json),
        test_in_folder(sentencepiece_model),
        test_in_folder(tiktoken_model),
        test_in_folder(sentencepiece_in_gguf),
        test_in_folder(chat_templates),
        test_in_folder(json_strings_of_every_length),
        cmocka_unit_test(json_is_printed_as_it_was_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
