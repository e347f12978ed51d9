#include "jinja/lexer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/numbers.h"
#include "jinja/operators.h"

enum {
    EXPONENT_BYTES = 24,
    LARGEST_EXPONENT = 1 << 20
};

typedef struct lexer {
    jinja_machine *m;
    jinja_text source; /* ends in a NUL */
    size_t at;
    jinja_token *tokens;
    size_t count;
    size_t capacity;
} lexer;

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

/* These may be asked about places past the end. */
static bool digit_at(jinja_text text, size_t at)
{
    return at < text.length && lw_is_digit(text.bytes[at]);
}

static bool among_at(jinja_text text, size_t at, const char *characters)
{
    return at < text.length && text.bytes[at] != '\0' && strchr(characters, text.bytes[at]);
}

/* Copies digits, which single underscores may part. Returns where they end. */
static size_t copy_digits(jinja_machine *m, jinja_builder *to, jinja_text text, size_t at)
{
    while (digit_at(text, at)) {
        jinja_put(m, to, jinja_part(text, at, at + 1));
        at += among_at(text, at + 1, "_") && digit_at(text, at + 2) ? 2 : 1;
    }
    return at;
}

static jinja_value whole_number(jinja_machine *m, jinja_text digits)
{
    jinja_value number = jinja_integer(0);
    for (size_t i = 0; i < digits.length; i++) {
        number = jinja_operate(m, JINJA_MULTIPLY, number, jinja_integer(10));
        number = jinja_operate(m, JINJA_ADD, number, jinja_integer(digits.bytes[i] - '0'));
    }
    return number;
}

size_t jinja_read_number(jinja_value *out, jinja_machine *m, jinja_text text)
{
    jinja_builder digits = {0};
    size_t point = copy_digits(m, &digits, text, 0);
    if (point == 0) {
        return 0;
    }
    size_t whole_digits = digits.length;
    size_t end = point;
    if (among_at(text, end, ".") && digit_at(text, end + 1)) {
        end = copy_digits(m, &digits, text, end + 1);
    }
    int64_t exponent = -(int64_t)(digits.length - whole_digits);
    size_t sign = among_at(text, end + 1, "+-");
    if (among_at(text, end, "eE") && digit_at(text, end + 1 + sign)) {
        jinja_builder written = {0};
        int64_t direction = text.bytes[end + 1] == '-' ? -1 : 1;
        end = copy_digits(m, &written, text, end + 1 + sign);
        size_t size = (size_t)whole_number(m, jinja_built(&written)).integer;
        exponent += direction * (int64_t)lw_min(size, LARGEST_EXPONENT);
    }
    if (end == point) {
        *out = whole_number(m, jinja_built(&digits));
        return end;
    }
    /* With no decimal point, strtod() does not depend on the locale. */
    char suffix[EXPONENT_BYTES];
    (void)snprintf(suffix, sizeof suffix, "e%lld", (long long)exponent);
    jinja_put_own(m, &digits, suffix);
    *out = jinja_finite(m, strtod(jinja_terminate(m, jinja_built(&digits)), NULL));
    return end;
}

static const char *here(const lexer *l)
{
    return l->source.bytes + l->at;
}

static jinja_text rest(const lexer *l)
{
    return jinja_part(l->source, l->at, l->source.length);
}

static void advance(lexer *l, size_t bytes)
{
    for (; bytes > 0; bytes--) {
        l->m->line += l->source.bytes[l->at++] == '\n';
    }
}

static bool skip(lexer *l, const char *bytes)
{
    bool found = strncmp(here(l), bytes, strlen(bytes)) == 0;
    advance(l, found ? strlen(bytes) : 0);
    return found;
}

static void skip_spaces(lexer *l)
{
    advance(l, rest(l).length - jinja_strip(rest(l), JINJA_START, NULL).length);
}

static void emit(lexer *l, jinja_token_kind kind, jinja_value value)
{
    l->tokens = jinja_grow(l->m, l->tokens, &l->capacity, l->count, 1, sizeof *l->tokens);
    l->tokens[l->count++] = (jinja_token){kind, l->m->line, value};
}

/* Reads `least` to `most` digits as the code of a character. */
static int32_t read_code(lexer *l, int base, size_t least, size_t most)
{
    size_t count = lw_min(strspn(here(l), base == 8 ? "01234567" : "0123456789abcdefABCDEF"), most);
    long code = strtol(jinja_terminate(l->m, jinja_part(rest(l), 0, count)), NULL, base);
    if (count < least || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
        JINJA_FAIL(l->m, "an escape in a string is not a character");
    }
    advance(l, count);
    return (int32_t)code;
}

/* What follows a backslash, as in Python. */
static void read_escape(lexer *l, jinja_builder *to)
{
    static const char letters[] = "\\'\"abfnrtv";
    static const char meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char c = *here(l);
    if (among_at(l->source, l->at, letters)) {
        advance(l, 1);
        jinja_put_code(l->m, to, meanings[strchr(letters, c) - letters], JINJA_OWN);
    } else if (c >= '0' && c <= '7') {
        jinja_put_code(l->m, to, read_code(l, 8, 1, 3), JINJA_OWN);
    } else if (skip(l, "x") || skip(l, "u") || skip(l, "U")) {
        size_t digits = (size_t)2 << ((c != 'x') + (c == 'U'));
        jinja_put_code(l->m, to, read_code(l, 16, digits, digits), JINJA_OWN);
    } else if (c == 'N') {
        JINJA_LACK(l->m, "the escape `\\N` is not supported");
    } else if (!skip(l, "\n")) {
        jinja_put_own(l->m, to, "\\");
    }
}

static void read_string(lexer *l)
{
    const char quote[] = {*here(l), '\0'};
    unsigned line = l->m->line;
    advance(l, 1);
    jinja_builder text = {0};
    while (!skip(l, quote)) {
        if (l->at == l->source.length) {
            l->m->line = line;
            JINJA_FAIL(l->m, "a string is never closed");
        }
        if (skip(l, "\\")) {
            read_escape(l, &text);
        } else {
            jinja_put(l->m, &text, jinja_part(rest(l), 0, 1));
            advance(l, 1);
        }
    }
    emit(l, JINJA_TOKEN_LITERAL, jinja_string(jinja_built(&text)));
}

static void read_number(lexer *l)
{
    jinja_text text = rest(l);
    if (here(l)[-1] == '.') { /* x.0.1 has two indices */
        text.length = strspn(text.bytes, "0123456789");
    }
    jinja_value number = jinja_none();
    advance(l, jinja_read_number(&number, l->m, text));
    emit(l, JINJA_TOKEN_LITERAL, number);
}

static void read_name(lexer *l)
{
    size_t length = 0;
    while (is_letter(here(l)[length]) || lw_is_digit(here(l)[length])) {
        length++;
    }
    emit(l, JINJA_TOKEN_NAME, jinja_word(jinja_terminate(l->m, jinja_part(rest(l), 0, length))));
    advance(l, length);
}

/* Returns the change in the number of open brackets. */
static int read_symbol(lexer *l)
{
    static const char *const symbols[] = {
        "(", "[", "{", ")", "]", "}", "//", "**", "==", "!=", "<=", ">=", "+",
        "-", "*", "/", "%", "~", "<", ">",  "=",  ".",  ":",  "|",  ","};
    for (size_t i = 0; i < LW_COUNT(symbols); i++) {
        if (skip(l, symbols[i])) {
            emit(l, JINJA_TOKEN_SYMBOL, jinja_word(symbols[i]));
            return (strpbrk(symbols[i], "([{") != NULL) - (strpbrk(symbols[i], ")]}") != NULL);
        }
    }
    int32_t code = 0;
    JINJA_FAIL(l->m, "unexpected `%.*s`", (int)jinja_decode(&code, rest(l), 0), here(l));
}

/* Passes the end of a tag, with its sign and the white space that it takes along. */
static bool skip_closer(lexer *l, const char *closer)
{
    bool is_block = closer[0] != '}';
    char sign = *here(l);
    bool is_signed = sign == '-' || (sign == '+' && is_block);
    if (strncmp(here(l) + is_signed, closer, 2) != 0) {
        return false;
    }
    advance(l, is_signed ? 3 : 2);
    if (sign == '-') {
        skip_spaces(l);
    } else if (is_block && !is_signed) {
        (void)skip(l, "\n");
    }
    return true;
}

static void check_not_over(lexer *l, const char *closer, unsigned line)
{
    if (l->at == l->source.length) {
        l->m->line = line;
        JINJA_FAIL(l->m, "a tag is never closed with `%s`", closer);
    }
}

static void read_tag(lexer *l, const char *opener, const char *closer)
{
    unsigned line = l->m->line;
    emit(l, JINJA_TOKEN_SYMBOL, jinja_word(opener));
    int brackets = 0;
    for (skip_spaces(l); brackets > 0 || !skip_closer(l, closer); skip_spaces(l)) {
        check_not_over(l, closer, line);
        char c = *here(l);
        if (c == '\'' || c == '"') {
            read_string(l);
        } else if (lw_is_digit(c)) {
            read_number(l);
        } else if (is_letter(c)) {
            read_name(l);
        } else {
            brackets += read_symbol(l);
        }
    }
    emit(l, JINJA_TOKEN_SYMBOL, jinja_word(closer));
    l->tokens[l->count - 1].line = l->tokens[l->count - 2].line;
}

/* Emits the text up to the tag at `end`, less the white space that the tag takes. */
static void read_data(lexer *l, size_t end)
{
    jinja_text data = jinja_part(l->source, l->at, end);
    const char *tag = l->source.bytes + end;
    if (end < l->source.length && tag[2] == '-') {
        data = jinja_strip(data, JINJA_END, NULL);
    } else if (end < l->source.length && tag[2] != '+' && tag[1] != '{') {
        const char *newline = memrchr(data.bytes, '\n', data.length);
        size_t start = newline ? (size_t)(newline + 1 - data.bytes) : 0;
        bool starts_line = newline || l->at == 0 || here(l)[-1] == '\n';
        if (starts_line && jinja_strip(jinja_part(data, start, data.length), JINJA_END, NULL).length == 0) {
            data.length = start;
        }
    }
    if (data.length > 0) {
        emit(l, JINJA_TOKEN_DATA, jinja_string(data));
    }
    advance(l, end - l->at);
}

static size_t find_tag(const lexer *l)
{
    size_t at = l->at;
    while (at < l->source.length && (l->source.bytes[at] != '{' || !among_at(l->source, at + 1, "{%#"))) {
        at++;
    }
    return at;
}

/* Every kind of line end becomes LF, and one at the very end is dropped. */
static jinja_text normalise(jinja_machine *m, jinja_text source)
{
    char *bytes = jinja_alloc(m, source.length + 1, 1);
    size_t length = 0;
    for (size_t at = 0; at < source.length; at++) {
        bool is_return = source.bytes[at] == '\r';
        bytes[length++] = (char)(is_return ? '\n' : source.bytes[at]);
        at += is_return && among_at(source, at + 1, "\n");
    }
    if (length > 0 && bytes[length - 1] == '\n') {
        bytes[--length] = '\0';
    }
    return (jinja_text){.bytes = bytes, .length = length};
}

const jinja_token *jinja_lex(jinja_machine *m, jinja_text source)
{
    lexer l = {.m = m, .source = normalise(m, source)};
    m->line = 1;
    for (read_data(&l, find_tag(&l)); l.at < l.source.length; read_data(&l, find_tag(&l))) {
        char kind = here(&l)[1];
        advance(&l, among_at(l.source, l.at + 2, "+-") ? 3 : 2);
        if (kind == '#') {
            for (unsigned line = m->line; !skip_closer(&l, "#}"); advance(&l, 1)) {
                check_not_over(&l, "#}", line);
            }
        } else {
            read_tag(&l, kind == '{' ? "{{" : "{%", kind == '{' ? "}}" : "%}");
        }
    }
    emit(&l, JINJA_TOKEN_END, jinja_word(""));
    return l.tokens;
}
