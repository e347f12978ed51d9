#include <stdio.h>
#include <stdlib.h>

#include "formats/json.h"
#include "support/unit.h"
#include "support/writers.h"

enum {
    LIMIT = 64 << 20
};

/* Outlives the lw_json that points at it. */
static test_path path;

static lw_status load(lw_json *json, void **folder, const char *text)
{
    path = test_write_text(*folder, "a.json", text);
    return lw_json_load(json, path.text, LIMIT);
}

static void getters_read_each_kind(void **folder)
{
    lw_json json;
    assert_ok(load(&json, folder,
                   "\xEF\xBB\xBF{\"b\": true, \"i\": -7, \"r\": 2.5, \"s\": \"x\\u0000y\",\r\n"
                   "\"l\": [1, 2], \"o\": {\"i\": 9}}"));
    bool flag = false;
    int64_t integer = 0;
    double number = 0;
    assert_ok(lw_json_bool(&flag, &json, "b", LW_REQUIRED));
    assert_true(flag);
    assert_ok(lw_json_integer(&integer, &json, "i", LW_REQUIRED));
    assert_true(integer == -7);
    assert_ok(lw_json_number(&number, &json, "r", LW_REQUIRED));
    assert_true(number == 2.5);
    assert_ok(lw_json_number(&number, &json, "i", LW_REQUIRED));
    assert_true(number == -7);

    const char *text = NULL;
    size_t length = 0;
    assert_ok(lw_json_string(&text, &length, &json, "s", LW_REQUIRED));
    assert_int_equal(length, 3);
    assert_memory_equal(text, "x\0y", 4);
    assert_fails(lw_json_string(&text, NULL, &json, "s", LW_REQUIRED), LW_ERROR_FORMAT, "no NUL");

    json_t *list = NULL;
    lw_json inner;
    assert_ok(lw_json_array(&list, &json, "l", LW_REQUIRED));
    assert_int_equal(json_array_size(list), 2);
    assert_ok(lw_json_object(&inner, &json, "o", LW_REQUIRED));
    assert_ok(lw_json_integer(&integer, &inner, "i", LW_REQUIRED));
    assert_int_equal(integer, 9);
    lw_json_free(&json);
}

static void absent_and_null_keep_the_default(void **folder)
{
    lw_json json;
    lw_json inner;
    int64_t integer = 5;
    assert_ok(load(&json, folder, "{\"null\": null}"));
    assert_ok(lw_json_integer(&integer, &json, "null", LW_OPTIONAL));
    assert_ok(lw_json_object(&inner, &json, "absent", LW_OPTIONAL));
    assert_ok(lw_json_integer(&integer, &inner, "i", LW_OPTIONAL));
    assert_int_equal(integer, 5);
    lw_json_free(&json);
}

static void messages_name_the_file_and_the_key(void **folder)
{
    lw_json json;
    lw_json inner;
    int64_t integer = 0;
    assert_ok(load(&json, folder, "{\"o\": {\"i\": 1.5}, \"s\": \"1\"}"));
    assert_ok(lw_json_object(&inner, &json, "o", LW_REQUIRED));
    assert_fails(lw_json_integer(&integer, &inner, "i", LW_OPTIONAL), LW_ERROR_FORMAT,
                 "a.json: \"o.i\" must be an integer");
    assert_fails(lw_json_integer(&integer, &json, "n", LW_REQUIRED), LW_ERROR_FORMAT,
                 "a.json: \"n\" is missing");
    assert_fails(lw_json_object(&inner, &json, "s", LW_OPTIONAL), LW_ERROR_FORMAT, "must be an object");
    lw_json_free(&json);
}

static void integers_past_64_bits_become_reals(void **folder)
{
    lw_json json;
    assert_ok(load(&json, folder,
                   "{\"text\": \"\\\"1000000000000000019884624838656\", \"fits\": 999999999999999999,"
                   "\"fraction\": 0.1234567890123456789012, \"max\": 1000000000000000019884624838656}"));
    assert_true(json_real_value(lw_json_find(&json, "max")) == 1e30);
    assert_true(json_real_value(lw_json_find(&json, "fraction")) == 0.1234567890123456789012);
    assert_int_equal(json_integer_value(lw_json_find(&json, "fits")), 999999999999999999);
    assert_string_equal(json_string_value(lw_json_find(&json, "text")), "\"1000000000000000019884624838656");
    lw_json_free(&json);
}

static void other_contents_are_named(void **folder)
{
    static const char *const cases[][2] = {
        {"", "empty"},
        {"[1]", "expected a JSON object"},
        {"{\"a\": [1,", "cut off"},
        {"{\"a\": \"b\\", "a.json"},
        {"{\n\"a\": nope}", "not valid JSON at line 2"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"},
        {"\n<!DOCTYPE html>\n<html></html>", "HTML page"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        lw_json json;
        assert_fails(load(&json, folder, cases[i][0]), LW_ERROR_FORMAT, cases[i][1]);
        assert_null(json.node);
    }
}

static lw_status load_nested(void **folder, size_t depth)
{
    char text[4 * LW_JSON_MAX_DEPTH] = "{\"[[\":";
    size_t start = strlen(text);
    memset(text + start, '[', depth - 1);
    memset(text + start + depth - 1, ']', depth - 1);
    text[start + 2 * (depth - 1)] = '}';

    lw_json json;
    lw_status status = load(&json, folder, text);
    lw_json_free(&json);
    return status;
}

static void limits_hold(void **folder)
{
    assert_ok(load_nested(folder, LW_JSON_MAX_DEPTH));
    assert_fails(load_nested(folder, LW_JSON_MAX_DEPTH + 1), LW_ERROR_FORMAT, "nested more than");

    lw_json json;
    path = test_write_text(*folder, "a.json", "{}  ");
    assert_fails(lw_json_load(&json, path.text, 3), LW_ERROR_FORMAT, "4 bytes, where the limit is 3");

    test_bytes many = {0};
    test_put(&many, "{\"a\":[", 6);
    test_put(&many, NULL, 2 * (size_t)LW_JSON_MAX_VALUES);
    for (size_t i = 6; i < many.length; i++) {
        many.data[i] = i % 2 ? ',' : '0';
    }
    test_put(&many, "0]}", 4);
    assert_fails(load(&json, folder, (const char *)many.data), LW_ERROR_FORMAT, "JSON values");
    free(many.data);
}

typedef struct allowance {
    size_t most;
    size_t calls_left;
} allowance;

static lw_status allow(void *user, size_t bytes)
{
    allowance *left = user;
    if (left->calls_left-- == 0) {
        return LW_CANCELLED;
    }
    return bytes <= left->most ? LW_OK : LW_ERROR_MEMORY;
}

static void a_meter_can_end_parsing_anywhere(void **unused)
{
    (void)unused;
    char text[1 << 16];
    size_t length = (size_t)snprintf(text, sizeof text, "{\"a\": \"%60000s\"}", "");
    lw_json json;
    size_t calls = 0;
    for (lw_status status = LW_CANCELLED; status == LW_CANCELLED; calls++) {
        lw_meter meter = {allow, &(allowance){SIZE_MAX, calls}, 0};
        status = lw_json_parse_within(&json, text, length, "text", 1, &meter);
        assert_int_equal(json.node != NULL, status == LW_OK);
        assert_true(status == LW_CANCELLED || (meter.bytes > length && meter.bytes < length + 1000));
        lw_json_free(&json);
    }
    assert_true(calls > length / 4096);

    lw_meter tight = {allow, &(allowance){2 * length, SIZE_MAX}, 0};
    assert_int_equal(lw_json_parse_within(&json, text, length, "text", 1, &tight), LW_ERROR_MEMORY);
}

static void a_flag_is_found_without_parsing(void **unused)
{
    (void)unused;
    static const struct {
        const char *text;
        bool has;
    } cases[] = {{"{\"a\": [{}], \"on\" :\n true}", true},     {"{\"\\u006Fn\":true}", true},
                 {"{\"on\": false, \"on\": true}", true},      {"{\"on\": true, \"on\": null}", false},
                 {"{\"a\": {\"on\": true}}", false},           {"{\"a\": \"\\\", \\\"on\\\": true\"}", false},
                 {"{\"on\": \"true\", \"one\": true}", false}, {"{\"on\\", false}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(lw_json_text_flag(cases[i].text, strlen(cases[i].text), "on", false), cases[i].has);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(getters_read_each_kind),
        test_in_folder(absent_and_null_keep_the_default),
        test_in_folder(messages_name_the_file_and_the_key),
        test_in_folder(integers_past_64_bits_become_reals),
        test_in_folder(other_contents_are_named),
        test_in_folder(limits_hold),
        cmocka_unit_test(a_meter_can_end_parsing_anywhere),
        cmocka_unit_test(a_flag_is_found_without_parsing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
