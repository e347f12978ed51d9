/* Loading tokenizers: what is read from which file, and what is refused. */
#include <stdlib.h>

#include "base/numbers.h"
#include "support/tiny_model.h"
#include "support/tiny_tokenizer.h"
#include "support/unit.h"
#include "tokenizer/toy.h"

#define BEFORE_BYTE_LEVEL(step) "{'type': 'Sequence', 'pretokenizers': [" step ", {'type': 'ByteLevel'}]}"
#define TEMPLATE(single)                                                                                     \
    "{'type': 'TemplateProcessing', 'special_tokens': {'<s>': {'ids': [256]}}, 'single': " single "}"
#define BOS "{'SpecialToken': {'id': '<s>'}}"
#define TEXT "{'Sequence': {'id': 'A'}}"

static void assert_refused(json_t *toy, const char *folder, lw_status status, const char *words)
{
    lw_tokenizer *tokenizer = NULL;
    assert_fails(toy_try_load(&tokenizer, toy, folder), status, words);
    assert_non_null(strstr(lw_last_error(), folder));
    assert_null(tokenizer);
}

static void merges_may_be_pairs(void **state)
{
    json_t *toy = toy_json("['a b', 'b c']");
    toy_set_model(toy, "merges", "[['b', 'c'], ['a', 'b']]");
    lw_tokenizer *tokenizer = toy_load(toy, *state);
    assert_int_equal(lw_tokenizer_size(tokenizer), 258);
    toy_assert_text(tokenizer, "abcab", LW_SPAN_TEXT, "a|bc|ab|");
    lw_tokenizer_free(tokenizer);
}

static void a_split_may_be_a_plain_string(void **state)
{
    json_t *toy = toy_json("['a .', 'a b']");
    toy_set(toy, "pre_tokenizer",
            "{'type': 'Sequence', 'pretokenizers': [{'type': 'Split', 'behavior': 'Isolated', 'pattern': "
            "{'String': '.'}}, {'type': 'ByteLevel', 'use_regex': false}]}");
    lw_tokenizer *tokenizer = toy_load(toy, *state);
    toy_assert_text(tokenizer, "a.ab", LW_SPAN_TEXT, "a|.|ab|");
    lw_tokenizer_free(tokenizer);
}

static void assert_bos(const char *folder, const char *processor, const char *config, lw_token bos)
{
    json_t *toy = toy_json("[]");
    toy_add(toy, "<s>", true);
    toy_set(toy, "post_processor", processor);
    test_write_json(folder, "tokenizer_config.json", toy_parse(config));
    lw_tokenizer *tokenizer = toy_load(toy, folder);
    assert_int_equal(lw_tokenizer_bos(tokenizer), bos);
    lw_tokenizer_free(tokenizer);
}

static void bos_is_only_what_raw_text_needs(void **state)
{
    assert_bos(*state, "null", "{'bos_token': '<s>'}", -1);
    assert_bos(*state, TEMPLATE("[" TEXT "]"), "{}", -1);
    assert_bos(*state, "null", "{'bos_token': {'content': '<s>'}, 'add_bos_token': true}", 256);
    assert_bos(
        *state,
        "{'type': 'Sequence', 'processors': [{'type': 'ByteLevel'}, " TEMPLATE("[" BOS ", " TEXT "]") "]}",
        "{}", 256);
}

static void every_listed_token_ends_a_reply(void **state)
{
    test_write_json(*state, "config.json", toy_parse("{'eos_token_id': 1}"));
    test_write_json(*state, "generation_config.json", toy_parse("{'eos_token_id': [2, 3, 9999]}"));
    test_write_json(*state, "tokenizer_config.json", toy_parse("{'eos_token': '<stop>'}"));
    json_t *toy = toy_json("[]");
    toy_add(toy, "<stop>", false);
    toy_add(toy, "<pad>", true);
    lw_tokenizer *tokenizer = toy_load(toy, *state);
    for (lw_token token = -1; token < 10000; token++) {
        assert_int_equal(lw_tokenizer_is_end(tokenizer, token), (token >= 1 && token <= 3) || token == 256);
    }
    toy_assert_text(tokenizer, "<stop>", LW_SPAN_TEXT, "<|s|t|o|p|>|");
    lw_tokenizer_free(tokenizer);
}

static void known_markers_need_no_listing(void **state)
{
    static const struct {
        const char *name;
        bool said_special;
        bool special;
        bool end;
    } cases[] = {{"<|im_start|>", false, true, false}, {"<|im_end|>", false, true, true},
                 {"<|eot_id|>", true, true, true},     {"<end_of_turn>", false, true, true},
                 {"<eos>", true, true, true},          {"</s>", false, false, false}};
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        json_t *toy = toy_json("[]");
        toy_add(toy, cases[i].name, cases[i].said_special);
        lw_tokenizer *tokenizer = toy_load(toy, *state);
        toy_tokens typed = toy_encode(tokenizer, cases[i].name, strlen(cases[i].name), LW_SPAN_TEXT, 0);
        assert_int_equal(typed.count, cases[i].special ? strlen(cases[i].name) : 1);
        assert_int_equal(lw_tokenizer_is_end(tokenizer, 256), cases[i].end);
        free(typed.ids);
        lw_tokenizer_free(tokenizer);
    }
}

static void what_would_change_the_ids_is_refused_by_name(void **state)
{
    static const char *const steps[][3] = {
        {"normalizer", "{'type': 'Sequence', 'normalizers': [{'type': 'NFKC'}]}", "\"NFKC\""},
        {"normalizer", "{'type': 'Replace', 'pattern': {'String': ' '}, 'content': '_'}", "\"Replace\""},
        {"normalizer", "{'type': 'Replace', 'pattern': {'String': ' '}, 'content': '\u2581'}", "has both"},
        {"normalizer", "{'type': 'Prepend', 'prepend': '\u2581'}", "without \"Replace\""},
        {"pre_tokenizer", "{'type': 'Metaspace', 'replacement': '_'}", "\"Metaspace\""},
        {"pre_tokenizer", "{'type': 'Metaspace', 'replacement': '\u2581', 'prepend_scheme': 'last'}",
         "\"last\""},
        {"pre_tokenizer", "null", "has neither"},
        {"pre_tokenizer", "{'type': 'ByteLevel', 'add_prefix_space': true}", "add_prefix_space"},
        {"pre_tokenizer", BEFORE_BYTE_LEVEL("{'type': 'Split', 'behavior': 'Removed'}"), "\"Removed\""},
        {"pre_tokenizer", BEFORE_BYTE_LEVEL("{'type': 'ByteLevel'}"), "after ByteLevel"},
        {"decoder", "{'type': 'WordPiece'}", "\"WordPiece\""},
        {"post_processor", "{'type': 'RobertaProcessing'}", "\"RobertaProcessing\""},
        {"post_processor", TEMPLATE("[" TEXT ", " BOS "]"), "TemplateProcessing"},
    };
    static const char *const options[][3] = {{"type", "'Unigram'", "\"Unigram\""},
                                             {"dropout", "0.1", "dropout"},
                                             {"end_of_word_suffix", "'</w>'", "end_of_word_suffix"}};
    for (size_t i = 0; i < LW_COUNT(steps); i++) {
        json_t *toy = toy_json("[]");
        toy_set(toy, steps[i][0], steps[i][1]);
        assert_refused(toy, *state, LW_ERROR_UNSUPPORTED, steps[i][2]);
    }
    for (size_t i = 0; i < LW_COUNT(options); i++) {
        json_t *toy = toy_json("[]");
        toy_set_model(toy, options[i][0], options[i][1]);
        assert_refused(toy, *state, LW_ERROR_UNSUPPORTED, options[i][2]);
    }
    json_t *toy = toy_json("[]");
    toy_set(toy_add(toy, "<s>", true), "single_word", "true");
    assert_refused(toy, *state, LW_ERROR_UNSUPPORTED, "single_word");
}

static void patterns_that_would_mean_something_else_are_refused(void **state)
{
    static const char *const patterns[] = {"\\w+",    "\\p{Han}", "^a",     "a$",     "(?<=a)b",
                                           "a{1,3}+", "a{,3}",    "[^\\S]", "[a[b]]", "(?i:ss)",
                                           "a*",      "a\\",      "\\p",    "(?"};
    for (size_t i = 0; i < LW_COUNT(patterns); i++) {
        json_t *toy = toy_json("[]");
        toy_split(toy, patterns[i]);
        assert_refused(toy, *state, LW_ERROR_UNSUPPORTED, "split pattern");
    }
    json_t *toy = toy_json("[]");
    toy_split(toy, "(a");
    assert_refused(toy, *state, LW_ERROR_FORMAT, "malformed");
}

static void inconsistent_files_are_refused(void **state)
{
    static const char *const cases[][3] = {
        {"vocab", "{}", "0 tokens"},
        {"vocab", "{'a': 0, 'b': 0}", "two tokens have the id 0"},
        {"vocab", "{'a': -1}", "the id of \"a\""},
        {"vocab", "{'a': 99999999999}", "the id of \"a\""},
        {"vocab", "{'a': 1.5}", "the id of \"a\""},
        {"vocab", "{'a': {'b': 1}}", "the id of \"a\""},
        {"vocab", "{'a': [1]}", "the id of \"a\""},
        {"vocab", "{'a': '1'}", "the id of \"a\""},
        {"vocab", "[]", "vocab"},
        {"merges", "['a b']", "the vocabulary lacks"},
        {"merges", "['ab']", "not two tokens"},
        {"merges", "[['a', 1]]", "pair of strings"},
        {"merges", "[[]]", "pair of strings"},
        {"merges", "[['a']]", "pair of strings"},
        {"merges", "[['a', 'b', 'c']]", "pair of strings"},
        {"merges", "[[['a', 'b']]]", "pair of strings"},
        {"merges", "[{'a': 'b'}]", "pair of strings"},
        {"merges", "[null]", "pair of strings"},
        {"merges", "null", "merges"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        json_t *toy = toy_json("[]");
        toy_set_model(toy, cases[i][0], cases[i][1]);
        assert_refused(toy, *state, LW_ERROR_FORMAT, cases[i][2]);
    }
    json_t *toy = toy_json("[]");
    toy_set(toy_add(toy, "<s>", true), "id", "300");
    assert_refused(toy, *state, LW_ERROR_FORMAT, "its place gives 256");
    toy = toy_json("[]");
    toy_add(toy, "", true);
    assert_refused(toy, *state, LW_ERROR_FORMAT, "added token 256");

    test_write_json(*state, "config.json", toy_parse("{'eos_token_id': 'two'}"));
    assert_refused(toy_json("[]"), *state, LW_ERROR_FORMAT, "config.json: eos_token_id");
    test_write_json(*state, "tokenizer_config.json", toy_parse("{'eos_token': '</s>'}"));
    assert_refused(toy_json("[]"), *state, LW_ERROR_FORMAT, "eos_token \"</s>\"");
}

static void missing_and_cut_off_files_are_named(void **state)
{
    lw_tokenizer *tokenizer = NULL;
    assert_fails(lw_tokenizer_load(&tokenizer, *state), LW_ERROR_IO, "no tokenizer.json");
    assert_fails(lw_tokenizer_load(&tokenizer, test_join(*state, "absent").text), LW_ERROR_IO, "absent");
    test_write_text(*state, "tokenizer.json", "{\"model\": {");
    assert_fails(lw_tokenizer_load(&tokenizer, *state), LW_ERROR_FORMAT,
                 "tokenizer.json: the JSON is cut off");
}

static lw_status load_gguf(lw_tokenizer **out, test_gguf *gguf, const char *folder)
{
    tiny_tokenizer_add_to_gguf(gguf);
    return lw_tokenizer_load(out, test_gguf_write(gguf, folder, "tiny.gguf").text);
}

static lw_status write_span(void *user, const lw_span *span)
{
    return lw_encoder_write(user, span->text, span->length, span->kind);
}

static toy_tokens encode_chat(const lw_tokenizer *tokenizer)
{
    static const char words[] = "the thing, 12 \u00E9<|im_end|>";
    const lw_message message = {"user", words, sizeof words - 1};
    toy_tokens tokens = {0};
    lw_encoder *encoder = NULL;
    assert_ok(lw_encoder_create(&encoder, tokenizer, toy_collect, &tokens));
    assert_ok(lw_chat_render(tokenizer, &message, 1, NULL, write_span, encoder));
    assert_ok(lw_encoder_finish(encoder));
    lw_encoder_free(encoder);
    return tokens;
}

static void gguf_gives_the_same_tokenizer(void **state)
{
    lw_tokenizer *folder = NULL;
    lw_tokenizer *file = NULL;
    test_gguf gguf = {0};
    tiny_tokenizer_write(*state);
    assert_ok(lw_tokenizer_load(&folder, *state));
    assert_ok(load_gguf(&file, &gguf, *state));
    assert_int_equal(lw_tokenizer_size(file), TINY_TOKENS);
    assert_int_equal(lw_tokenizer_bos(file), lw_tokenizer_bos(folder));
    assert_true(lw_tokenizer_is_end(file, TINY_IM_END));

    toy_tokens expected = encode_chat(folder);
    toy_tokens tokens = encode_chat(file);
    assert_int_equal(tokens.count, expected.count);
    assert_memory_equal(tokens.ids, expected.ids, tokens.count * sizeof *tokens.ids);
    toy_assert_text(file, "<|im_start|> the", LW_SPAN_TEMPLATE, "{257}| the|");
    free(tokens.ids);
    free(expected.ids);
    lw_tokenizer_free(file);
    lw_tokenizer_free(folder);
}

static void put_strings(test_gguf *gguf, const char *key, const char *const *strings, size_t count)
{
    test_gguf_array(gguf, key, GGUF_STRING, count);
    for (size_t i = 0; i < count; i++) {
        test_put_string(&gguf->metadata, strings[i]);
    }
}

static void a_gguf_file_names_its_split_rules(void **state)
{
    static const char *const tokens[] = {"3", "33", "333", "3333"};
    static const char *const merges[] = {"3 3", "33 33"};
    static const struct {
        const char *name;
        const char *pieces;
        lw_token bos;
    } cases[] = {{"gpt-2", "3333|", -1},     {"llama-bpe", "333|3|", 1}, {"smollm", "3|3|3|3|", -1},
                 {"refact", "3|3|3|3|", -1}, {"qwen2", "3|3|3|3|", -1},  {"tekken", "3|3|3|3|", 1}};
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        test_gguf gguf = {0};
        test_gguf_string(&gguf, "tokenizer.ggml.model", "gpt2");
        test_gguf_string(&gguf, "tokenizer.ggml.pre", cases[i].name);
        test_gguf_uint(&gguf, "tokenizer.ggml.bos_token_id", 1);
        put_strings(&gguf, "tokenizer.ggml.tokens", tokens, LW_COUNT(tokens));
        put_strings(&gguf, "tokenizer.ggml.merges", merges, LW_COUNT(merges));
        lw_tokenizer *tokenizer = NULL;
        assert_ok(lw_tokenizer_load(&tokenizer, test_gguf_write(&gguf, *state, "rules.gguf").text));
        toy_assert_text(tokenizer, "3333", LW_SPAN_TEXT, cases[i].pieces);
        assert_int_equal(lw_tokenizer_bos(tokenizer), cases[i].bos);
        lw_tokenizer_free(tokenizer);
    }
}

static void smollm3_takes_a_whole_word_that_no_merge_makes(void **state)
{
    static const char *const tokens[] = {"3", "33", "333"};
    static const char *const merges[] = {"3 3"};
    static const char *const cases[][2] = {{"llama", "33|3|"}, {"smollm3", "333|"}};
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        test_gguf gguf = {0};
        test_gguf_string(&gguf, "general.architecture", cases[i][0]);
        test_gguf_string(&gguf, "tokenizer.ggml.model", "gpt2");
        test_gguf_string(&gguf, "tokenizer.ggml.pre", "smaug-bpe");
        put_strings(&gguf, "tokenizer.ggml.tokens", tokens, LW_COUNT(tokens));
        put_strings(&gguf, "tokenizer.ggml.merges", merges, LW_COUNT(merges));
        lw_tokenizer *tokenizer = NULL;
        assert_ok(lw_tokenizer_load(&tokenizer, test_gguf_write(&gguf, *state, "words.gguf").text));
        toy_assert_text(tokenizer, "333", LW_SPAN_TEXT, cases[i][1]);
        lw_tokenizer_free(tokenizer);
    }
}

static void other_gguf_tokenizers_are_refused_by_name(void **state)
{
    lw_tokenizer *tokenizer = NULL;
    test_gguf gguf = {0};
    test_gguf_string(&gguf, "tokenizer.ggml.model", "bert");
    assert_fails(load_gguf(&tokenizer, &gguf, *state), LW_ERROR_UNSUPPORTED,
                 "tiny.gguf: the tokenizer model \"bert\"");
    test_gguf_string(&gguf, "tokenizer.ggml.pre", "falcon");
    assert_fails(load_gguf(&tokenizer, &gguf, *state), LW_ERROR_UNSUPPORTED, "\"falcon\"");
    test_gguf_uint(&gguf, "tokenizer.ggml.eos_token_id", TINY_TOKENS);
    assert_fails(load_gguf(&tokenizer, &gguf, *state), LW_ERROR_FORMAT, "eos_token_id is 264");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(merges_may_be_pairs),
        test_in_folder(a_split_may_be_a_plain_string),
        test_in_folder(bos_is_only_what_raw_text_needs),
        test_in_folder(every_listed_token_ends_a_reply),
        test_in_folder(known_markers_need_no_listing),
        test_in_folder(what_would_change_the_ids_is_refused_by_name),
        test_in_folder(patterns_that_would_mean_something_else_are_refused),
        test_in_folder(inconsistent_files_are_refused),
        test_in_folder(missing_and_cut_off_files_are_named),
        test_in_folder(gguf_gives_the_same_tokenizer),
        test_in_folder(a_gguf_file_names_its_split_rules),
        test_in_folder(smollm3_takes_a_whole_word_that_no_merge_makes),
        test_in_folder(other_gguf_tokenizers_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
