#include "tokenizer/stages/pattern.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"

enum {
    MAX_PATTERN_BYTES = 1 << 14,
    QUOTED_BYTES = 12
};

/* Unicode's White_Space. PCRE2's own \s also takes U+180E. */
static const char white_space[] =
    "\\t-\\r \\x{85}\\x{A0}\\x{1680}\\x{2000}-\\x{200A}\\x{2028}\\x{2029}\\x{202F}\\x{205F}\\x{3000}";

/* The categories for which lw_new_characters is complete. */
static const char *const categories[] = {"L", "Lu", "Ll", "Lt", "Lm", "Lo", "M",
                                         "N", "Nd", "Nl", "No", "P",  "S",  "Z"};

typedef struct translator {
    const char *at;
    char *out; /* NULL while measuring */
    size_t used;
    bool in_brackets;
} translator;

static void put_bytes(translator *t, const char *text, size_t length)
{
    if (t->out) {
        memcpy(t->out + t->used, text, length);
    }
    t->used += length;
}

static void put(translator *t, const char *text)
{
    put_bytes(t, text, strlen(text));
}

static bool copy(translator *t, size_t length)
{
    put_bytes(t, t->at, length);
    t->at += length;
    return true;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void put_category(translator *t, const char *category)
{
    put(t, "\\p{");
    put(t, category);
    put(t, "}");
    for (size_t i = 0; i < lw_new_character_ranges; i++) {
        const lw_code_range *range = &lw_new_characters[i];
        if (starts_with(range->category, category)) {
            char text[32];
            (void)snprintf(text, sizeof text, "\\x{%" PRIX32 "}-\\x{%" PRIX32 "}", range->first, range->last);
            put(t, text);
        }
    }
}

/* Writes out an escape of `length` bytes that stands for a category, or for white space if that is NULL. */
static bool translate_set(translator *t, const char *category, size_t length)
{
    bool negated = t->at[1] >= 'A' && t->at[1] <= 'Z';
    if (negated && t->in_brackets) {
        return false;
    }
    if (!t->in_brackets) {
        put(t, negated ? "[^" : "[");
    }
    if (category) {
        put_category(t, category);
    } else {
        put(t, white_space);
    }
    if (!t->in_brackets) {
        put(t, "]");
    }
    t->at += length;
    return true;
}

static bool translate_property(translator *t)
{
    for (size_t i = 0; t->at[2] == '{' && i < LW_COUNT(categories); i++) {
        size_t length = strlen(categories[i]);
        if (starts_with(t->at + 3, categories[i]) && t->at[3 + length] == '}') {
            return translate_set(t, categories[i], length + 4);
        }
    }
    return false;
}

static bool translate_escape(translator *t)
{
    switch (t->at[1]) {
    case '\0':
        return false;
    case 's':
    case 'S':
        return translate_set(t, NULL, 2);
    case 'd':
    case 'D':
        return translate_set(t, "Nd", 2);
    case 'p':
    case 'P':
        return translate_property(t);
    case 'x': {
        const char *end = t->at[2] == '{' ? strchr(t->at, '}') : NULL;
        return end && copy(t, (size_t)(end - t->at) + 1);
    }
    default:
        return strchr("fnrt !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", t->at[1]) && copy(t, 2);
    }
}

/* Without regard to case, only plain letters agree, and no pair that Oniguruma also finds in a ligature. */
static bool translate_caseless(translator *t)
{
    static const char *const ligatures[] = {"ff", "fi", "fl", "ss", "st"};
    const char *body = t->at + strlen("(?i:");
    size_t length = strspn(body, "abcdefghijklmnopqrstuvwxyz'|[]");
    for (size_t i = 0; i < LW_COUNT(ligatures); i++) {
        if (memmem(body, length, ligatures[i], 2)) {
            return false;
        }
    }
    return body[length] == ')' && copy(t, (size_t)(body - t->at));
}

static bool translate_group(translator *t)
{
    if (t->at[1] != '?') {
        return t->at[1] != '*' && copy(t, 1);
    }
    if (starts_with(t->at, "(?i:")) {
        return translate_caseless(t);
    }
    return t->at[2] != '\0' && strchr(":=!>", t->at[2]) && copy(t, 3);
}

/* The two libraries read {,n}, {n}? and {n,m}+ differently. */
static bool translate_count(translator *t)
{
    size_t length = 1 + strspn(t->at + 1, "0123456789,");
    if (t->at[1] == ',' || t->at[length] != '}') {
        return false;
    }
    char next = t->at[length + 1];
    return next != '+' && next != '?' && copy(t, length + 1);
}

static bool translate_next(translator *t)
{
    if (*t->at == '\\') {
        return translate_escape(t);
    }
    if (t->in_brackets) {
        t->in_brackets = *t->at != ']';
        return *t->at != '[' && !starts_with(t->at, "&&") && copy(t, 1);
    }
    switch (*t->at) {
    case '[':
        t->in_brackets = true;
        return copy(t, t->at[1] == '^' ? 2 : 1) && *t->at != ']';
    case '(':
        return translate_group(t);
    case '{':
        return translate_count(t);
    case '^':
    case '$':
        return false;
    default:
        return copy(t, 1);
    }
}

static lw_status translate(translator *t, const char *pattern)
{
    put(t, "(*LF)");
    for (t->at = pattern; *t->at != '\0';) {
        if (!translate_next(t)) {
            return LW_FAIL(LW_ERROR_UNSUPPORTED, "the split pattern has an unsupported construct at \"%.*s\"",
                           (int)lw_utf8_fit(t->at, strlen(t->at), QUOTED_BYTES), t->at);
        }
    }
    return LW_OK;
}

static lw_status compile(pcre2_code **out, const char *pattern, uint32_t options)
{
    int error = 0;
    PCRE2_SIZE offset = 0;
    *out =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF | options, &error, &offset, NULL);
    if (!*out && error == PCRE2_ERROR_HEAP_FAILED) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the split pattern");
    }
    if (!*out) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(error, message, sizeof message);
        return LW_FAIL(LW_ERROR_FORMAT, "the split pattern is malformed: %s", (const char *)message);
    }
    uint32_t matches_nothing = 0;
    pcre2_pattern_info(*out, PCRE2_INFO_MATCHEMPTY, &matches_nothing);
    if (matches_nothing) {
        pcre2_code_free(*out);
        *out = NULL;
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "a split pattern that can match empty text is not supported");
    }
    /* Where the system forbids a JIT this fails, and PCRE2 interprets the pattern instead. */
    pcre2_jit_compile(*out, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD);
    return LW_OK;
}

lw_status lw_pattern_compile(pcre2_code **out, const char *pattern, bool literal)
{
    *out = NULL;
    if (strlen(pattern) > MAX_PATTERN_BYTES) {
        return LW_FAIL(LW_ERROR_FORMAT, "the split pattern is longer than %d bytes", MAX_PATTERN_BYTES);
    }
    if (literal) {
        return compile(out, pattern, PCRE2_LITERAL);
    }
    translator measure = {0};
    LW_TRY(translate(&measure, pattern));
    translator write = {.out = lw_alloc(measure.used + 1, 1)};
    if (!write.out) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = translate(&write, pattern);
    if (status == LW_OK) {
        status = compile(out, write.out, 0);
    }
    free(write.out);
    return status;
}
