/* Text to jansson's values. Its own parser cannot be used: where its buffer cannot grow, version 2.14 drops
 * bytes and goes on, and then misreads a string or reads past the end of one. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "formats/json_text.h"

enum {
    STRIDE = 1024,    /* of text, between two questions to the meter */
    SHOWN_BYTES = 20, /* of the text at a mistake */
    SHORT_NUMBER = 32,
    HIGH_SURROGATE = 0xD800,
    LOW_SURROGATE = 0xDC00,
    SURROGATES = 0x400 /* of each kind */
};

typedef struct json_parser {
    const char *text;
    size_t length;
    size_t at;
    size_t flags;
    const char *mistake; /* at that place */
    lw_meter *meter;
    size_t next_question;
    lw_status answer;
} json_parser;

/* NUL at the end, and once the meter has refused. */
static char peek(json_parser *p)
{
    if (p->at >= p->next_question && p->answer == LW_OK) {
        p->answer = lw_meter_take(p->meter, 0);
        p->next_question = p->at + STRIDE;
    }
    return (char)(p->at < p->length && p->answer == LW_OK ? p->text[p->at] : '\0');
}

static bool take(json_parser *p, char wanted)
{
    bool is_there = peek(p) == wanted;
    p->at += is_there;
    return is_there;
}

static bool take_digits(json_parser *p)
{
    size_t start = p->at;
    while (peek(p) >= '0' && peek(p) <= '9') {
        p->at++;
    }
    return p->at > start;
}

static char skip_blanks(json_parser *p)
{
    char c = peek(p);
    for (; c == ' ' || c == '\n' || c == '\r' || c == '\t'; c = peek(p)) {
        p->at++;
    }
    return c;
}

static bool take_mark(json_parser *p, char mark)
{
    return skip_blanks(p) == mark && take(p, mark);
}

static void *refuse(json_parser *p, const char *mistake)
{
    p->mistake = mistake;
    return NULL;
}

/* The "u00e9" after a backslash. */
static bool take_unit(uint32_t *out, json_parser *p)
{
    char digits[5] = "";
    if (!take(p, 'u')) {
        return false;
    }
    for (size_t i = 0; i < 4 && peek(p) && strchr("0123456789abcdefABCDEF", peek(p)); i++) {
        digits[i] = p->text[p->at++];
    }
    *out = (uint32_t)strtoul(digits, NULL, 16);
    return digits[3] != '\0';
}

static bool take_escape(uint32_t *code, json_parser *p)
{
    static const char letters[] = "\"\\/bfnrt";
    const char *letter = peek(p) ? strchr(letters, peek(p)) : NULL;
    if (letter) {
        p->at++;
        *code = (uint8_t) "\"\\/\b\f\n\r\t"[letter - letters];
        return true;
    }
    if (!take_unit(code, p) || *code - LOW_SURROGATE < SURROGATES) {
        return false;
    }
    uint32_t low = 0;
    if (*code - HIGH_SURROGATE >= SURROGATES) {
        return true;
    }
    if (!take(p, '\\') || !take_unit(&low, p) || low - LOW_SURROGATE >= SURROGATES) {
        return false;
    }
    *code = 0x10000 + (*code - HIGH_SURROGATE) * SURROGATES + (low - LOW_SURROGATE);
    return true;
}

/* Up to the closing quote. Returns the mistake, or NULL. */
static const char *unescape(char *out, size_t *length, json_parser *p, bool allows_nul)
{
    for (char c = peek(p); c != '"'; c = peek(p)) {
        size_t bytes = 1;
        uint32_t code = 0;
        if (c == '\\') {
            p->at++;
            if (!take_escape(&code, p)) {
                return "invalid escape";
            }
            if (code == 0 && !allows_nul) {
                return "\\u0000 is not allowed here";
            }
            *length += lw_utf8_put(out + *length, code);
            continue;
        }
        if ((uint8_t)c < ' ') {
            return c == '\n' ? "unexpected newline" : "control character";
        }
        if ((uint8_t)c >= 0x80 && lw_utf8_scan(&bytes, p->text + p->at, p->length - p->at) != LW_UTF8_VALID) {
            return "bytes that are not UTF-8";
        }
        while (bytes-- > 0) {
            out[(*length)++] = p->text[p->at++];
        }
    }
    p->at++;
    return NULL;
}

/* From after its opening quote. It ends with a NUL; release it with free(). */
static char *read_string(size_t *length, json_parser *p, bool allows_nul)
{
    char *string = lw_alloc(lw_json_skip_string(p->text, p->length, p->at) - p->at + 1, 1);
    *length = 0;
    p->mistake = string ? unescape(string, length, p, allows_nul) : NULL;
    if (p->mistake) {
        free(string);
        return NULL;
    }
    return string;
}

static json_t *read_number(json_parser *p)
{
    size_t start = p->at;
    (void)take(p, '-');
    bool is_valid = take(p, '0') || take_digits(p);
    size_t whole_end = p->at;
    is_valid = is_valid && (!take(p, '.') || take_digits(p));
    if (is_valid && (take(p, 'e') || take(p, 'E'))) {
        (void)(take(p, '+') || take(p, '-'));
        is_valid = take_digits(p);
    }
    if (!is_valid) {
        return refuse(p, "invalid token");
    }
    size_t length = p->at - start;
    char small[SHORT_NUMBER] = "";
    char *copy = length < sizeof small ? small : lw_alloc(length + 1, 1);
    if (!copy) {
        return NULL;
    }
    memcpy(copy, p->text + start, length);
    errno = 0;
    json_int_t integer = strtoll(copy, NULL, 10);
    bool is_integer = p->at == whole_end && errno == 0;
    double real = is_integer ? 0 : strtod(copy, NULL);
    if (copy != small) {
        free(copy);
    }
    if (isinf(real)) {
        p->at = start;
        return refuse(p, "too large a number");
    }
    return is_integer ? json_integer(integer) : json_real(real);
}

static json_t *read_word(json_parser *p, const char *word, json_t *value)
{
    if (p->length - p->at < strlen(word) || memcmp(p->text + p->at, word, strlen(word)) != 0) {
        return refuse(p, "invalid token");
    }
    p->at += strlen(word);
    return value;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is bounded */
static json_t *read_value(json_parser *p, size_t depth);

/* Passes the object on, or frees it. */
static json_t *read_member(json_t *object, json_parser *p, size_t depth)
{
    size_t length = 0;
    char *key = take_mark(p, '"') ? read_string(&length, p, false) : refuse(p, "string or '}' expected");
    json_t *value = NULL;
    if (key) {
        value = take_mark(p, ':') ? read_value(p, depth) : refuse(p, "':' expected");
    }
    object = lw_json_set(object, key, value);
    free(key);
    return object;
}

static json_t *read_container(json_parser *p, size_t depth)
{
    if (depth > JSON_PARSER_MAX_DEPTH) {
        return refuse(p, "too deeply nested");
    }
    bool is_object = p->text[p->at++] == '{';
    char closing = is_object ? '}' : ']';
    json_t *all = is_object ? json_object() : json_array();
    if (!all || take_mark(p, closing)) {
        return all;
    }
    do {
        all = is_object ? read_member(all, p, depth) : lw_json_append(all, read_value(p, depth));
    } while (all && take_mark(p, ','));
    if (all && !take_mark(p, closing)) {
        json_decref(all);
        return refuse(p, is_object ? "'}' expected" : "']' expected");
    }
    return all;
}

/* NULL with no mistake is for lack of memory. */
static json_t *read_value(json_parser *p, size_t depth)
{
    switch (skip_blanks(p)) {
    case '{':
    case '[':
        return read_container(p, depth + 1);
    case '"': {
        size_t length = 0;
        p->at++;
        char *string = read_string(&length, p, p->flags & JSON_ALLOW_NUL);
        json_t *value = string ? json_stringn_nocheck(string, length) : NULL;
        free(string);
        return value;
    }
    case 't':
        return read_word(p, "true", json_true());
    case 'f':
        return read_word(p, "false", json_false());
    case 'n':
        return read_word(p, "null", json_null());
    default:
        return read_number(p);
    }
}

/* NOLINTEND(misc-no-recursion) */

static json_t *read_text(json_parser *p)
{
    char first = skip_blanks(p);
    if (!(p->flags & JSON_DECODE_ANY) && first != '[' && first != '{') {
        return refuse(p, "'[' or '{' expected");
    }
    json_t *value = read_value(p, 0);
    if (value) {
        (void)skip_blanks(p);
    }
    if (value && (p->answer != LW_OK || (p->at < p->length && !(p->flags & JSON_DISABLE_EOF_CHECK)))) {
        json_decref(value);
        return refuse(p, "end of file expected");
    }
    return value;
}

static void describe_mistake(json_error_t *out, const json_parser *p)
{
    const char *near = p->text + p->at;
    int shown = 0;
    while ((size_t)shown < lw_min(p->length - p->at, SHOWN_BYTES) && near[shown] > ' ' &&
           near[shown] <= '~') {
        shown++;
    }
    out->line = 1;
    for (size_t i = 0; i < p->at; i++) {
        out->line += p->text[i] == '\n';
    }
    (void)snprintf(out->text, sizeof out->text, shown > 0 ? "%s near '%.*s'" : "%s%.*s", p->mistake, shown,
                   near);
    /* Where json_error_code() looks. */
    out->text[sizeof out->text - 1] =
        p->at == p->length ? json_error_premature_end_of_input : json_error_invalid_syntax;
}

lw_status lw_json_from_long_text(json_t **out, const char *text, size_t length, size_t flags,
                                 json_error_t *error, lw_meter *meter)
{
    json_parser p = {text ? text : "", length, .flags = flags, .meter = meter};
    locale_t hosts = lw_use_c_locale();
    *out = read_text(&p);
    uselocale(hosts);
    if (error) {
        *error = (json_error_t){0};
    }
    if (error && p.mistake && p.answer == LW_OK) {
        describe_mistake(error, &p);
    }
    return p.answer;
}
