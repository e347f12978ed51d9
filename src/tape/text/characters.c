#include "tape/text/characters.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/numbers.h"
#include "base/utf8.h"

enum {
    MOST_ENTITY_BYTES = 10
};

static int32_t hex_value(int32_t byte)
{
    int32_t letter = byte | 0x20;
    if (byte >= '0' && byte <= '9') {
        return byte - '0';
    }
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : LW_NO_CHARACTER;
}

/* A prefix and a number. This and the next two move the reader only if they succeed. */
static int32_t take_hex(lw_characters *text, const char *prefix, size_t digits)
{
    lw_characters ahead = *text;
    for (; *prefix; prefix++) {
        if (lw_characters_byte(&ahead) != *prefix) {
            return LW_NO_CHARACTER;
        }
    }
    int32_t value = 0;
    for (size_t i = 0; i < digits; i++) {
        int32_t digit = hex_value(lw_characters_byte(&ahead));
        if (digit < 0) {
            return LW_NO_CHARACTER;
        }
        value = value * 16 + digit;
    }
    *text = ahead;
    return value;
}

/* The rest of a UTF-8 sequence. With a prefix, its bytes are escaped. */
static int32_t take_sequence(lw_characters *text, int32_t lead, const char *prefix)
{
    lw_characters ahead = *text;
    char bytes[LW_UTF8_MAX_BYTES] = {(char)lead};
    size_t length = lw_utf8_length(bytes[0]);
    for (size_t i = 1; i < length; i++) {
        bytes[i] = (char)(prefix ? take_hex(&ahead, prefix, 2) : lw_characters_byte(&ahead));
    }
    if (!lw_utf8_is_valid(bytes, length)) {
        return LW_NO_CHARACTER;
    }
    *text = ahead;
    return (int32_t)lw_utf8_code(bytes);
}

static int32_t take_percent(lw_characters *text)
{
    lw_characters ahead = *text;
    int32_t code = take_hex(&ahead, "", 2);
    /* Nothing escapes a letter or a digit, so "%64" is something else. */
    if (code >= 0x80) {
        code = take_sequence(&ahead, code, "%");
    } else if (code < ' ' || !strchr(" !\"#$%&'()*+,/:;<=>?@[\\]{|}", code)) {
        code = LW_NO_CHARACTER;
    }
    *text = code < 0 ? *text : ahead;
    return code;
}

static int32_t take_backslash(lw_characters *text)
{
    int32_t code = take_hex(text, "x", 2);
    if (code >= 0) {
        int32_t whole = take_sequence(text, code, "\\x");
        return whole < 0 ? code : whole; /* alone, it is Latin-1 */
    }
    code = take_hex(text, "u", 4);
    if (code >= 0xD800 && code < 0xDC00) {
        int32_t low = take_hex(text, "\\u", 4);
        return low >= 0xDC00 && low < 0xE000 ? 0x10000 + (code - 0xD800) * 0x400 + (low - 0xDC00) : ' ';
    }
    return code < 0 ? take_hex(text, "U00", 6) : code;
}

static int32_t entity_code(const char *name)
{
    /* Terms have no accents, so the plain letter will do. */
    static const char *const accents[] = {"acute", "grave", "circ", "uml", "tilde", "cedil", "ring", "slash"};
    static const char *const signs[] = {"amp",   "lt",    "gt",    "quot",  "apos",  "nbsp",
                                        "ndash", "mdash", "lsquo", "rsquo", "ldquo", "rdquo"};
    if (name[0] == '#') {
        bool is_hex = (name[1] | 0x20) == 'x';
        char *end = NULL;
        long code = strtol(name + 1 + is_hex, &end, is_hex ? 16 : 10);
        return *end == '\0' && code > 0 && code <= 0x10FFFF ? (int32_t)code : LW_NO_CHARACTER;
    }
    for (size_t i = 0; i < LW_COUNT(accents); i++) {
        if (strcmp(name + 1, accents[i]) == 0) {
            return (uint8_t)name[0];
        }
    }
    for (size_t i = 0; i < LW_COUNT(signs); i++) {
        if (strcmp(name, signs[i]) == 0) {
            return '&';
        }
    }
    return strcmp(name, "szlig") == 0 ? 0xDF : LW_NO_CHARACTER;
}

static int32_t take_entity(lw_characters *text)
{
    lw_characters ahead = *text;
    char name[MOST_ENTITY_BYTES + 1] = "";
    for (size_t i = 0; i < MOST_ENTITY_BYTES; i++) {
        int32_t byte = lw_characters_byte(&ahead);
        if (byte == ';') {
            int32_t code = entity_code(name);
            *text = code < 0 ? *text : ahead;
            return code;
        }
        name[i] = (char)byte;
    }
    return LW_NO_CHARACTER;
}

int32_t lw_characters_finish(lw_characters *text, int32_t byte)
{
    int32_t code = 0;
    switch (byte) {
    case '\\':
        code = take_backslash(text);
        break;
    case '%':
        code = take_percent(text);
        break;
    case '&':
        code = take_entity(text);
        break;
    default:
        code = take_sequence(text, byte, NULL);
    }
    if (utf8proc_codepoint_valid(code)) {
        return code;
    }
    return byte < 0x80 ? byte : ' ';
}
