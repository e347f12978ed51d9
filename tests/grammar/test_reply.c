/* Replies in each syntax: what comes of them, what is refused, and that none can run into a dead end. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "formats/json.h"
#include "grammar/reply.h"
#include "support/unit.h"

#define HERMES "<tool_call> <tools> <think>"
#define XML "<tool_call> <parameter= <think>"
#define GEMMA "<|tool_call>call: <|\"|> <channel|>"
#define MISTRAL "[TOOL_CALLS] [ARGS] [THINK]"
#define OLD_MISTRAL "[TOOL_CALLS] [TOOL_RESULTS]"
#define GRANITE "<|tool_call|> <|start_of_role|> <response></response>"
#define LLAMA "ipython \"parameters\""
#define GENERAL ""

static const char definitions[] =
    "[{\"name\": \"now\"},"
    " {\"name\": \"note\", \"parameters\": {\"required\": [\"text\"], \"properties\": {"
    "   \"text\": {\"type\": \"string\"}, \"size\": {\"type\": \"integer\", \"minimum\": 2, \"maximum\": 20},"
    "   \"tag\": {\"type\": [\"string\", \"null\"], \"maxLength\": 6}, \"kind\": {\"enum\": [\"a\", \"é\", "
    "7]},"
    "   \"more\": {\"type\": \"array\", \"maxItems\": 2, \"items\": {\"type\": \"object\", \"required\": "
    "[\"k\"],"
    "              \"properties\": {\"k\": {\"type\": [\"boolean\", \"string\"]}}}}}}}]";

static lw_tools tools;

static int read_tools(void **unused)
{
    (void)unused;
    json_t *list = NULL;
    assert_ok(lw_json_parse_value(&list, definitions, strlen(definitions), "tools", NULL));
    assert_ok(lw_tools_read(&tools, list, NULL));
    json_decref(list);
    return 0;
}

static int free_tools(void **unused)
{
    (void)unused;
    lw_tools_free(&tools);
    return 0;
}

/* The signs stand for a template. */
static lw_reply_reader open_reader(const char *signs, const char *choice, const lw_schema *schema)
{
    lw_string source = {signs, strlen(signs)};
    const lw_call_syntax *syntax = lw_find_call_syntax(source);
    assert_ok(lw_tools_choose(&tools, choice));
    lw_reply_reader reader;
    assert_ok(lw_reply_open(&reader, &(lw_reply_form){schema, lw_find_thought_marks(source), .tools = &tools,
                                                      .syntax = syntax ? syntax : &lw_general_syntax}));
    return reader;
}

/* In tokens of so many bytes. It gives how many bytes were taken. */
static size_t write_text(lw_reply_reader *reader, const char *text, size_t token_bytes)
{
    size_t done = 0;
    for (; text[done]; done += lw_min(token_bytes, strlen(text + done))) {
        lw_string token = {text + done, lw_min(token_bytes, strlen(text + done))};
        if (!lw_reply_allows(reader, token, false)) {
            break;
        }
        assert_ok(lw_reply_add(reader, token, false));
    }
    return done;
}

/* "reasoning|text|name arguments|..." */
static char *describe(lw_reply_reader *reader)
{
    assert_ok(lw_reply_finish(reader));
    char *text = lw_format("%s|%s", reader->reasoning.text, reader->text.text);
    for (size_t i = 0; i < reader->call_count; i++) {
        assert_true(reader->calls[i].is_complete);
        assert_ok(lw_append(&text, "|%s %s", reader->calls[i].name, reader->calls[i].arguments.text));
    }
    return text;
}

static void a_reply_is_sorted_however_its_tokens_fall(void **unused)
{
    (void)unused;
    static const char *const cases[][3] = {
        {HERMES,
         "<think>\nHm.\n\nSo.\n</think>\n\nI will.\n<tool_call>\n{\"name\": \"note\", \"arguments\": "
         "{\"size\": 12, \"text\": \"a}\"}}\n</tool_call>\n<tool_call>\n{\"name\": \"now\", \"arguments\": "
         "{}}\n</tool_call>",
         "Hm.\n\nSo.|I will.|note {\"size\": 12, \"text\": \"a}\"}|now {}"},
        {HERMES, "  <tool_ca <<tool <think> é\n\n", "|  <tool_ca <<tool <think> é\n\n"},
        {HERMES, "<thin", "|<thin"},
        {HERMES, "<think>a <tool_call> b</think>c", "a <tool_call> b|c"},
        {XML,
         "<tool_call>\n<function=note>\n<parameter=text>\n\"x\"\n</param\\\n\n</"
         "parameter>\n<parameter=size>\n20\n</parameter>\n<parameter=tag>\nnull\n</parameter>\n</"
         "function>\n</tool_call>",
         "||note {\"text\": \"\\\"x\\\"\\n</param\\\\\\n\", \"size\": 20, \"tag\": null}"},
        {XML,
         "<tool_call>\n<function=note>\n<parameter=tag>\nnullé\n</parameter>\n<parameter=text>\n12\n</"
         "parameter>\n<parameter=more>\n[\n {\"k\": "
         "true}\n]\n</parameter>\n</function>\n</tool_call>\n<tool_call>\n<function=now>\n</function>\n</"
         "tool_call>",
         "||note {\"tag\": \"nullé\", \"text\": \"12\", \"more\": [\n {\"k\": true}\n]}|now {}"},
        {XML,
         "<tool_call>\n<function=note>\n<parameter=text>\n\n</parameter>\n<parameter=tag>\nnul\n</"
         "parameter>\n<parameter=kind>\n7\n</parameter>\n</function>\n</tool_call>",
         "||note {\"text\": \"\", \"tag\": \"nul\", \"kind\": 7}"},
        {GEMMA,
         "<|channel>thought\nHm.\n<channel|><|tool_call>call:note{more:[{k:<|\"|>b:c<|\"|>},{k:false}],size:"
         "3,text:<|\"|>\"<|\n<|\"|>}<tool_call|><|tool_call>call:now{}<tool_call|>",
         "Hm.||note {\"more\": [{\"k\": \"b:c\"}, {\"k\": false}], \"size\": 3, \"text\": \"\\\"<|\\n\"}|now "
         "{}"},
        {MISTRAL, "[THINK]Hm.[/THINK][1] So.[TOOL_CALLS]note[ARGS]{\"text\":\"\"}[TOOL_CALLS]now[ARGS]{}",
         "Hm.|[1] So.|note {\"text\":\"\"}|now {}"},
        {OLD_MISTRAL,
         "[TOOL_CALLS] [{\"name\": \"now\", \"arguments\": {}}, {\"name\": \"now\", \"arguments\": {}}]",
         "||now {}|now {}"},
        {GRANITE, "<|tool_call|>[{\"name\": \"now\", \"arguments\": {}}]", "||now {}"},
        {GRANITE, "<think>Hm.</think><response>Yes.</response>", "Hm.|Yes."},
        {LLAMA, "{\"name\": \"note\", \"parameters\": {\"text\": \"a\"}}", "||note {\"text\": \"a\"}"},
        {LLAMA, "{\"names\": 1} {\"name\": \"x\"}", "|{\"names\": 1} {\"name\": \"x\"}"},
        {GENERAL, "<tool_call>[\n{\"name\": \"now\", \"arguments\": {}}]</tool_call>", "||now {}"},
        {GENERAL, "<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>", "||now {}"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        for (size_t token_bytes = 1; token_bytes < 1000; token_bytes += 1 + token_bytes / 2) {
            lw_reply_reader reader = open_reader(cases[i][0], NULL, NULL);
            assert_string_equal(cases[i][1] + write_text(&reader, cases[i][1], token_bytes), "");
            assert_true(lw_reply_may_end(&reader));
            char *found = describe(&reader);
            assert_string_equal(found, cases[i][2]);
            free(found);
            lw_reply_close(&reader);
        }
    }
}

static void a_byte_that_cannot_be_made_good_is_refused(void **unused)
{
    (void)unused;
    /* The syntax, the choice, and a reply whose last byte is the first that is wrong. */
    static const char *const cases[][3] = {
        {HERMES, "auto", "<tool_call>\n{\"name\": \"nom"},
        {HERMES, "auto", "<tool_call>\n{\"name\": \"note\", \"arguments\": {}"},
        {HERMES, "auto", "<tool_call>\n{\"name\": \"note\", \"arguments\": {\"x"},
        {HERMES, "auto", "<tool_call>\n{\"name\": \"note\", \"arguments\": {\"size\": 21"},
        {HERMES, "auto", "<tool_call>\n{\"name\": \"note\", \"arguments\": {\"text\": \"\", \"te"},
        {HERMES, "auto", "<tool_call>\n{\"name\": \"now\", \"arguments\": {\""},
        {HERMES, "none", "a <tool_call>"},
        {HERMES, "required", "<think>a</think>\n\nI"},
        {HERMES, "note", "<tool_call>\n{\"name\": \"now"},
        {HERMES, "now", "<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>\n"},
        {XML, "auto", "<tool_call>\n<function=note>\n</"},
        {XML, "auto", "<tool_call>\n<function=note>\n<parameter=size>\n1\n"},
        {XML, "auto", "<tool_call>\n<function=note>\n<parameter=tag>\n1234567"},
        {GEMMA, "auto", "<|tool_call>call:note{text:\""},
        {GEMMA, "auto", "<|tool_call>call:note{size:<"},
        {LLAMA, "auto", "{\"name\": \"now\", \"parameters\": {}};"},
    };
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        lw_reply_reader reader = open_reader(cases[i][0], cases[i][1], NULL);
        assert_string_equal(cases[i][2] + write_text(&reader, cases[i][2], 1),
                            cases[i][2] + strlen(cases[i][2]) - 1);
        lw_reply_close(&reader);
    }
}

static void a_special_token_is_markup_or_nothing(void **unused)
{
    (void)unused;
    static const lw_string opening = {"[TOOL_CALLS]", 12};
    static const lw_string stray = {"[INST]", 6};
    lw_reply_reader reader = open_reader(MISTRAL, "none", NULL);
    assert_false(lw_reply_allows(&reader, opening, true));
    lw_reply_close(&reader);

    reader = open_reader(MISTRAL, "auto", NULL);
    assert_true(lw_reply_allows(&reader, stray, true));
    assert_ok(lw_reply_add(&reader, stray, true));
    assert_ok(lw_reply_add(&reader, opening, true));
    write_text(&reader, "note[ARGS]{\"text\": \"", 1);
    assert_false(lw_reply_allows(&reader, opening, true));
    assert_false(lw_reply_may_end(&reader));
    write_text(&reader, "[INST]\"}", 1);
    char *found = describe(&reader);
    assert_string_equal(found, "||note {\"text\": \"[INST]\"}");
    free(found);
    lw_reply_close(&reader);
}

static void under_a_schema_a_reply_is_a_value_or_calls(void **unused)
{
    (void)unused;
    static const char source[] =
        "{\"properties\": {\"names\": {\"type\": \"integer\"}}, \"type\": \"object\"}";
    static const char *const cases[][3] = {
        {HERMES, "<think>a</think>\n\n{\"names\": 1}", "a|{\"names\": 1}"},
        {HERMES, "\n<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>", "||now {}"},
        {LLAMA, "{\"names\": 1}", "|{\"names\": 1}"},
    };
    lw_schema *schema = NULL;
    assert_ok(lw_schema_create(&schema, source, strlen(source)));
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        lw_reply_reader reader = open_reader(cases[i][0], "auto", schema);
        assert_false(lw_reply_may_end(&reader) || lw_reply_allows(&reader, (lw_string){"I", 1}, false));
        assert_int_equal(write_text(&reader, cases[i][1], 1), strlen(cases[i][1]));
        assert_true(lw_reply_may_end(&reader));
        char *found = describe(&reader);
        assert_string_equal(found, cases[i][2]);
        free(found);
        lw_reply_close(&reader);
    }
    lw_schema_free(schema);
}

/* Whole markers are among the tokens, or a string in XML would never end. */
static void add_random_token(lw_reply_reader *reader, uint64_t *random)
{
    static const char *const markers[] = {"\n</parameter>\n", "<|\"|>", "\"", "}", "]"};
    const char *marker = markers[lw_random_next(random) % LW_COUNT(markers)];
    lw_string token = {marker, strlen(marker)};
    size_t start = lw_random_next(random);
    char byte = 0;
    for (size_t i = 0; !lw_reply_allows(reader, token, false); i++) {
        assert_true(i < 256);
        byte = (char)(start + i * (start >> 8 | 1));
        token = (lw_string){&byte, 1};
    }
    assert_ok(lw_reply_add(reader, token, false));
}

static void assert_fits(const lw_reply_call *call)
{
    json_t *value = NULL;
    assert_ok(lw_json_parse_value(&value, call->arguments.text, call->arguments.length, "arguments", NULL));
    bool is_note = strcmp(call->name, "note") == 0;
    assert_true(is_note ? json_is_string(json_object_get(value, "text")) : json_object_size(value) == 0);
    const json_t *size = json_object_get(value, "size");
    assert_true(!size || (json_integer_value(size) >= 2 && json_integer_value(size) <= 20));
    const json_t *more = json_object_get(value, "more");
    assert_true(!more || (json_is_array(more) && json_array_size(more) <= 2));
    for (size_t i = 0; i < json_array_size(more); i++) {
        const json_t *k = json_object_get(json_array_get(more, i), "k");
        assert_true(json_is_boolean(k) || json_is_string(k));
    }
    json_decref(value);
}

static void random_calls_end_and_fit(void **unused)
{
    (void)unused;
    static const char *const syntaxes[] = {HERMES, XML, GEMMA, MISTRAL, OLD_MISTRAL, GRANITE, LLAMA, GENERAL};
    for (uint64_t seed = 0; seed < 800; seed++) {
        uint64_t random = seed;
        lw_reply_reader reader = open_reader(syntaxes[seed % LW_COUNT(syntaxes)], "required", NULL);
        reader.place.may_think = false;
        for (size_t steps = 0;
             !lw_reply_must_end(&reader) && !(lw_reply_may_end(&reader) && lw_random_next(&random) % 2);
             steps++) {
            assert_true(steps < 100000);
            add_random_token(&reader, &random);
        }
        assert_true(reader.call_count > 0);
        for (size_t i = 0; i < reader.call_count; i++) {
            assert_true(reader.calls[i].is_complete);
            assert_fits(&reader.calls[i]);
        }
        lw_reply_close(&reader);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_is_sorted_however_its_tokens_fall),
        cmocka_unit_test(a_byte_that_cannot_be_made_good_is_refused),
        cmocka_unit_test(a_special_token_is_markup_or_nothing),
        cmocka_unit_test(under_a_schema_a_reply_is_a_value_or_calls),
        cmocka_unit_test(random_calls_end_and_fit),
    };
    return cmocka_run_group_tests(tests, read_tools, free_tools);
}
