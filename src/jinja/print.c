#include "jinja/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

enum {
    SHORT_BYTES = 40,
    MOST_DIGITS = 17
};

typedef struct printer {
    jinja_machine *m;
    jinja_builder out;
    const jinja_json_style *json; /* NULL for Python's repr() */
    size_t level;
    char quote; /* of the string that is being written */
} printer;

/* Writes what stands for a character, or returns false if it stands for itself. */
typedef bool (*escape_fn)(char out[SHORT_BYTES], const printer *p, int32_t code);

static void put(printer *p, const char *bytes)
{
    jinja_put_own(p->m, &p->out, bytes);
}

/* The fewest digits that read back as the same number, and the power of ten of the first. */
static int shortest_digits(char digits[SHORT_BYTES], double real)
{
    char text[SHORT_BYTES];
    for (int decimals = 0; decimals < MOST_DIGITS; decimals++) {
        (void)snprintf(text, sizeof text, "%.*e", decimals, real);
        if (strtod(text, NULL) == real) {
            break;
        }
    }
    const char *at = text;
    for (; *at != 'e'; at++) {
        if (*at >= '0' && *at <= '9') { /* the decimal point depends on the locale */
            *digits++ = *at;
        }
    }
    *digits = '\0';
    return (int)strtol(at + 1, NULL, 10);
}

static void put_real(printer *p, double real)
{
    static const char zeros[] = "0000000000000000";
    char digits[SHORT_BYTES] = {0};
    char text[2 * SHORT_BYTES];
    int power = shortest_digits(digits, real);
    int count = (int)strlen(digits);
    if (power < -4 || power >= 16) {
        (void)snprintf(text, sizeof text, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, power);
    } else if (power < 0) {
        (void)snprintf(text, sizeof text, "0.%.*s%s", -power - 1, zeros, digits);
    } else if (count > power + 1) {
        (void)snprintf(text, sizeof text, "%.*s.%s", power + 1, digits, digits + power + 1);
    } else {
        (void)snprintf(text, sizeof text, "%s%.*s.0", digits, power + 1 - count, zeros);
    }
    jinja_spend(p->m, (uint64_t)count * MOST_DIGITS);
    put(p, signbit(real) ? "-" : "");
    put(p, text);
}

static bool escape_by_letter(char out[SHORT_BYTES], const printer *p, int32_t code)
{
    const char *characters = p->json ? "\\\n\r\t\b\f" : "\\\n\r\t";
    const char *found = code > 0 && code < 0x80 ? strchr(characters, code) : NULL;
    if (!found && code != p->quote) {
        return false;
    }
    return snprintf(out, SHORT_BYTES, "\\%c", found ? "\\nrtbf"[found - characters] : p->quote) > 0;
}

static bool escape_for_python(char out[SHORT_BYTES], const printer *p, int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);
    if (code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS)) {
        return escape_by_letter(out, p, code);
    }
    unsigned number = (unsigned)code;
    if (code > 0xFF) {
        return snprintf(out, SHORT_BYTES, code > 0xFFFF ? "\\U%08x" : "\\u%04x", number) > 0;
    }
    return escape_by_letter(out, p, code) || snprintf(out, SHORT_BYTES, "\\x%02x", number) > 0;
}

static bool escape_for_json(char out[SHORT_BYTES], const printer *p, int32_t code)
{
    if (escape_by_letter(out, p, code)) {
        return true;
    }
    if (code >= ' ' && (code < 0x7F || !p->json->ensure_ascii)) {
        return false;
    }
    unsigned number = (unsigned)code;
    if (code > 0xFFFF) {
        return snprintf(out, SHORT_BYTES, "\\u%04x\\u%04x", 0xD7C0 + (number >> 10),
                        0xDC00 + (number & 0x3FF)) > 0;
    }
    return snprintf(out, SHORT_BYTES, "\\u%04x", number) > 0;
}

static bool escape_for_html(char out[SHORT_BYTES], const printer *p, int32_t code)
{
    static const char characters[] = "&<>'\"";
    static const char *const entities[] = {"amp", "lt", "gt", "#39", "#34"};
    (void)p;
    const char *found = code > 0 && code < 0x80 ? strchr(characters, code) : NULL;
    return found && snprintf(out, SHORT_BYTES, "&%s;", entities[found - characters]) > 0;
}

static void put_escaped(printer *p, jinja_text text, escape_fn escape)
{
    size_t written = 0;
    for (size_t at = 0; at < text.length;) {
        int32_t code = 0;
        size_t next = jinja_decode(&code, text, at);
        char other[SHORT_BYTES];
        if (code >= 0 && escape(other, p, code)) {
            jinja_put(p->m, &p->out, jinja_part(text, written, at));
            jinja_put_piece(p->m, &p->out,
                            (jinja_piece){other, strlen(other), jinja_piece_at(text, at).origin});
            written = next;
        }
        at = next;
    }
    jinja_put(p->m, &p->out, jinja_part(text, written, text.length));
}

static void put_string(printer *p, jinja_text text)
{
    bool is_double =
        p->json || (memchr(text.bytes, '\'', text.length) && !memchr(text.bytes, '"', text.length));
    const char *quote = is_double ? "\"" : "'";
    p->quote = quote[0];
    put(p, quote);
    put_escaped(p, text, p->json ? escape_for_json : escape_for_python);
    put(p, quote);
}

static void break_line(printer *p)
{
    if (p->json && p->json->indent) {
        put(p, "\n");
        jinja_spend(p->m, p->level);
        for (size_t i = 0; i < p->level; i++) {
            jinja_put(p->m, &p->out, *p->json->indent);
        }
    }
}

static void put_value(printer *p, jinja_value value);

static void put_pair(printer *p, const jinja_value *pair)
{
    bool needs_quotes = p->json && pair[0].kind != JINJA_STRING;
    if (needs_quotes && !jinja_is_number(pair[0]) && pair[0].kind != JINJA_NONE) {
        jinja_reject(p->m, pair[0], "a key that JSON can hold");
    }
    put(p, needs_quotes ? "\"" : "");
    put_value(p, pair[0]);
    put(p, needs_quotes ? "\"" : "");
    jinja_put(p->m, &p->out, p->json ? p->json->colon : jinja_own(": "));
    put_value(p, pair[1]);
}

static void put_items(printer *p, jinja_list list, bool are_pairs)
{
    if (list.count == 0) {
        return;
    }
    p->level++;
    for (size_t i = 0; i < list.count; i++) {
        if (i > 0) {
            jinja_put(p->m, &p->out, p->json ? p->json->comma : jinja_own(", "));
        }
        break_line(p);
        if (are_pairs) {
            put_pair(p, list.items[i].list.items);
        } else {
            put_value(p, list.items[i]);
        }
    }
    p->level--;
    break_line(p);
}

static void put_collection(printer *p, jinja_value value)
{
    if (value.kind == JINJA_MAPPING) {
        jinja_list pairs = jinja_take_column(p->m, value.list, JINJA_ITEMS);
        put(p, "{");
        put_items(p, p->json && p->json->sort_keys ? jinja_sort(p->m, pairs, pairs, false) : pairs, true);
        put(p, "}");
    } else if (value.kind == JINJA_TUPLE && !p->json) {
        put(p, "(");
        put_items(p, value.list, false);
        put(p, value.list.count == 1 ? ",)" : ")");
    } else {
        put(p, "[");
        put_items(p, value.list, false);
        put(p, "]");
    }
}

static void put_value(printer *p, jinja_value value)
{
    static const char *const words[2][3] = {{"False", "True", "None"}, {"false", "true", "null"}};
    jinja_enter(p->m);
    if (value.kind == JINJA_BOOLEAN || value.kind == JINJA_NONE) {
        put(p, words[p->json != NULL][value.kind == JINJA_NONE ? 2 : value.integer]);
    } else if (value.kind == JINJA_INTEGER) {
        char digits[SHORT_BYTES];
        (void)snprintf(digits, sizeof digits, "%" PRId64, value.integer);
        put(p, digits);
    } else if (value.kind == JINJA_REAL) {
        put_real(p, value.real);
    } else if (value.kind == JINJA_STRING) {
        put_string(p, value.text);
    } else if (jinja_is_array(value) || value.kind == JINJA_MAPPING) {
        put_collection(p, value);
    } else if (p->json) {
        jinja_reject(p->m, value, "something that JSON can hold");
    } else if (value.kind == JINJA_UNDEFINED) {
        put(p, "Undefined");
    } else {
        JINJA_LACK(p->m, "printing %s is not supported", jinja_kind_name(value));
    }
    jinja_leave(p->m);
}

static jinja_text print_whole(printer p, jinja_value value)
{
    put_value(&p, value);
    return jinja_built(&p.out);
}

jinja_text jinja_print(jinja_machine *m, jinja_value value)
{
    if (value.kind == JINJA_UNDEFINED) {
        return jinja_own("");
    }
    return value.kind == JINJA_STRING ? value.text : print_whole((printer){.m = m}, value);
}

jinja_text jinja_print_json(jinja_machine *m, jinja_value value, const jinja_json_style *style)
{
    return print_whole((printer){.m = m, .json = style}, value);
}

jinja_text jinja_print_html(jinja_machine *m, jinja_value string)
{
    if (string.is_markup) {
        return string.text;
    }
    printer p = {.m = m};
    put_escaped(&p, string.text, escape_for_html);
    return jinja_built(&p.out);
}
