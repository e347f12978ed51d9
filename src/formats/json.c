#include "formats/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "formats/json_text.h"
#include "formats/stand_in.h"

enum {
    EXPONENT_CHARS = 4, /* "e123" */
    REAL_DIGITS = 300,  /* any number this long fits in a double */
    ESCAPE_CHARS = 6,   /* "\u0061" */
    STRIDE = 1 << 20    /* of text, between two questions to the meter */
};

/* The most that jansson takes on a 64-bit heap, with its tables' growth. */
enum {
    VALUE_BYTES = 56,
    STRING_BYTES = 48, /* beyond that and its text; also of a key */
    MEMBER_BYTES = 64,
    CONTAINER_BYTES = 200
};

/* From inside a string: its closing quote, or else a place in it at `end` or just after. */
static size_t skip_string(const char *text, size_t end, size_t at)
{
    while (at < end && text[at] != '"') {
        at += text[at] == '\\' ? 2 : 1;
    }
    return at;
}

/* jansson refuses a whole file for one integer past 64 bits, so the last digits of a long one become an
 * exponent. Returns the number's length. */
static size_t tame_number(char *number)
{
    size_t digits = strspn(number, "0123456789");
    size_t length = strspn(number, "0123456789.eE+-");
    static const char most[] = "9223372036854775807";
    bool overflows = digits == strlen(most) ? memcmp(number, most, digits) > 0 : digits > strlen(most);
    if (length == digits && overflows && digits <= REAL_DIGITS) {
        memcpy(number + digits - EXPONENT_CHARS, "e004", EXPONENT_CHARS);
    }
    return length;
}

typedef struct json_survey {
    size_t at;
    bool is_in_string;
    long depth;
    size_t values;
    size_t containers;
    size_t bytes; /* that the keys and strings will take */
} json_survey;

/* Stops early if the nesting is too deep. */
static void survey_until(json_survey *s, char *text, size_t end)
{
    while (s->at < end && s->depth <= LW_JSON_MAX_DEPTH) {
        char c = text[s->at];
        size_t length = 1;
        if (c == '"') {
            s->is_in_string = !s->is_in_string;
            s->bytes += s->is_in_string ? STRING_BYTES : 0;
        } else if (s->is_in_string) {
            length = skip_string(text, end, s->at) - s->at;
            s->bytes += length;
        } else if (c >= '0' && c <= '9') {
            length = tame_number(text + s->at);
        } else if (c == '[' || c == '{') {
            s->depth++;
            s->containers++;
            s->values++;
        } else {
            s->depth -= c == ']' || c == '}';
            s->values += c == ',';
            s->bytes += c == ':' ? MEMBER_BYTES : 0;
        }
        s->at += length;
    }
}

/* Enforces the limits before anything is built. The text ends with a NUL. */
static lw_status prepare(char *text, size_t length, const char *path, size_t most_containers, lw_meter *meter)
{
    json_survey s = {0};
    while (s.at < length) {
        LW_TRY(lw_meter_take(meter, 0));
        survey_until(&s, text, lw_min(length, s.at + STRIDE));
        if (s.depth > LW_JSON_MAX_DEPTH) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: JSON nested more than %d deep", path, LW_JSON_MAX_DEPTH);
        }
        if (s.containers > most_containers) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: more than %zu JSON objects and lists", path,
                           most_containers);
        }
        if (s.values > LW_JSON_MAX_VALUES) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: more than %d JSON values", path, LW_JSON_MAX_VALUES);
        }
    }
    return lw_meter_take(meter, s.bytes + s.values * VALUE_BYTES + s.containers * CONTAINER_BYTES);
}

lw_status lw_json_parse(lw_json *out, char *text, size_t length, const char *path)
{
    return lw_json_parse_within(out, text, length, path, LW_JSON_MAX_CONTAINERS, NULL);
}

static lw_status parse_any(json_t **out, char *text, size_t length, const char *path, size_t most_containers,
                           lw_meter *meter)
{
    length -= lw_utf8_mark_bytes(text);
    text += lw_utf8_mark_bytes(text);
    if (strncmp(text, "\xFF\xFE", 2) == 0 || strncmp(text, "\xFE\xFF", 2) == 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: it is UTF-16, but JSON must be saved as UTF-8", path);
    }
    LW_TRY(prepare(text, length, path, most_containers, meter));

    json_error_t error = {0};
    LW_TRY(lw_meter_take(meter, length)); /* jansson's lexer has a copy of each string while it reads that */
    lw_status status =
        lw_json_from_long_text(out, text, length, JSON_ALLOW_NUL | JSON_DECODE_ANY, &error, meter);
    lw_meter_give_back(meter, length);
    LW_TRY(status);
    if (*out) {
        return LW_OK;
    }
    if (!error.text[0]) {
        return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory to parse it", path);
    }
    if (json_error_code(&error) == json_error_premature_end_of_input) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the JSON is cut off at line %d", path, error.line);
    }
    return LW_FAIL(LW_ERROR_FORMAT, "%s: not valid JSON at line %d: %s", path, error.line, error.text);
}

lw_status lw_json_parse_within(lw_json *out, char *text, size_t length, const char *path,
                               size_t most_containers, lw_meter *meter)
{
    *out = (lw_json){.file = path};
    json_t *node = NULL;
    LW_TRY(parse_any(&node, text, length, path, most_containers, meter));
    if (!json_is_object(node)) {
        json_decref(node);
        return LW_FAIL(LW_ERROR_FORMAT, "%s: expected a JSON object", path);
    }
    out->node = node;
    return LW_OK;
}

lw_status lw_json_parse_value(json_t **out, const char *text, size_t length, const char *name,
                              lw_meter *meter)
{
    *out = NULL;
    if (!text || length > LW_JSON_VALUE_BYTES) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s is NULL, or has more than %d bytes", name, LW_JSON_VALUE_BYTES);
    }
    char *copy = lw_alloc(length + 1, 1);
    LW_TRY(copy ? LW_OK : LW_ERROR_MEMORY);
    lw_status status =
        parse_any(out, memcpy(copy, text, length), length, name, LW_JSON_MAX_CONTAINERS, meter);
    free(copy);
    return status;
}

/* `quoted` has its quotes, and may have escapes. */
static bool spells(const char *quoted, size_t length, const char *key)
{
    if (!memchr(quoted, '\\', length) || length > ESCAPE_CHARS * strlen(key) + 2) {
        return length == strlen(key) + 2 && memcmp(quoted + 1, key, length - 2) == 0;
    }
    json_t *name = lw_json_from_text(quoted, length, JSON_DECODE_ANY, NULL);
    bool is_same = name && strcmp(json_string_value(name), key) == 0;
    json_decref(name);
    return is_same;
}

bool lw_json_text_flag(const char *text, size_t length, const char *key, bool absent)
{
    bool is_true = absent;
    long depth = 0;
    size_t opening = 0; /* the quotes of the last string */
    size_t closing = 0;
    for (size_t at = 0; at < length; at++) {
        char c = text[at];
        depth += (c == '[' || c == '{') - (c == ']' || c == '}');
        if (c == '"') {
            opening = at;
            closing = at = skip_string(text, length, at + 1);
        } else if (c == ':' && depth == 1 && closing > opening) {
            if (spells(text + opening, closing + 1 - opening, key)) { /* of several, the last counts */
                char first = text[at + 1 + strspn(text + at + 1, " \t\r\n")];
                is_true = first == 't' || (first != 'f' && absent);
            }
            opening = closing;
        }
    }
    return is_true;
}

lw_status lw_json_read(lw_json *out, const lw_file *file, uint64_t offset, size_t length)
{
    *out = (lw_json){.file = file->path};
    char *text = lw_alloc(length + 1, 1);
    if (!text) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = lw_file_read(text, file, offset, length);
    if (status == LW_OK) {
        status = lw_json_parse(out, text, length, file->path);
    }
    free(text);
    return status;
}

lw_status lw_json_load(lw_json *out, const char *path, size_t limit)
{
    *out = (lw_json){.file = path};
    lw_file *file = NULL;
    LW_TRY(lw_open_genuine(&file, path));
    lw_status status = LW_ERROR_FORMAT;
    if (file->size <= limit) {
        status = lw_json_read(out, file, 0, file->size);
    } else {
        lw_set_error("%s: %" PRIu64 " bytes, where the limit is %zu", path, file->size, limit);
    }
    lw_file_close(file);
    out->file = path;
    return status;
}

void lw_json_free(lw_json *json)
{
    json_decref(json->node);
    json->node = NULL;
}

json_t *lw_json_find(const lw_json *json, const char *key)
{
    json_t *value = json_object_get(json->node, key);
    return json_is_null(value) ? NULL : value;
}

/* The outcome for a key that holds no value of the `expected` kind. */
static lw_status lacks(const lw_json *json, const char *key, lw_need need, const char *expected)
{
    const char *parent = json->name ? json->name : "";
    const char *dot = json->name ? "." : "";
    if (lw_json_find(json, key)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s%s%s\" must be %s", json->file, parent, dot, key, expected);
    }
    if (need == LW_REQUIRED) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s%s%s\" is missing", json->file, parent, dot, key);
    }
    return LW_OK;
}

lw_status lw_json_object(lw_json *out, const lw_json *json, const char *key, lw_need need)
{
    json_t *value = lw_json_find(json, key);
    lw_status status = json_is_object(value) ? LW_OK : lacks(json, key, need, "an object");
    *out = (lw_json){json_is_object(value) ? value : NULL, json->file, key};
    return status;
}

lw_status lw_json_array(json_t **out, const lw_json *json, const char *key, lw_need need)
{
    json_t *value = lw_json_find(json, key);
    if (!json_is_array(value)) {
        return lacks(json, key, need, "a list");
    }
    *out = value;
    return LW_OK;
}

lw_status lw_json_bool(bool *out, const lw_json *json, const char *key, lw_need need)
{
    const json_t *value = lw_json_find(json, key);
    if (!json_is_boolean(value)) {
        return lacks(json, key, need, "true or false");
    }
    *out = json_is_true(value);
    return LW_OK;
}

lw_status lw_json_integer(int64_t *out, const lw_json *json, const char *key, lw_need need)
{
    const json_t *value = lw_json_find(json, key);
    if (!json_is_integer(value)) {
        return lacks(json, key, need, "an integer");
    }
    *out = json_integer_value(value);
    return LW_OK;
}

lw_status lw_json_number(double *out, const lw_json *json, const char *key, lw_need need)
{
    const json_t *value = lw_json_find(json, key);
    if (!json_is_number(value)) {
        return lacks(json, key, need, "a number");
    }
    *out = json_number_value(value);
    return LW_OK;
}

lw_status lw_json_string(const char **out, size_t *length, const lw_json *json, const char *key, lw_need need)
{
    const json_t *value = lw_json_find(json, key);
    if (!json_is_string(value)) {
        return lacks(json, key, need, "a string");
    }
    if (length) {
        *length = json_string_length(value);
    } else if (strlen(json_string_value(value)) != json_string_length(value)) {
        return lacks(json, key, need, "a string with no NUL");
    }
    *out = json_string_value(value);
    return LW_OK;
}
