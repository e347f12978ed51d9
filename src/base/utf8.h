/* UTF-8 that arrives in pieces, and may be broken. */
#ifndef LW_BASE_UTF8_H
#define LW_BASE_UTF8_H

#include <string.h>

#include <longwave/common.h>

enum {
    LW_UTF8_MAX_BYTES = 4,
    LW_REPLACEMENT = 0xFFFD,
    LW_REPLACEMENT_BYTES = 3
};

#define LW_UTF8_MARK "\xEF\xBB\xBF" /* the byte-order mark */

typedef enum lw_utf8_verdict {
    LW_UTF8_VALID,
    LW_UTF8_INVALID,
    LW_UTF8_UNFINISHED /* right so far, but the text ends inside the character */
} lw_utf8_verdict;

/* Judges the first character of a text that is not empty. For one that is not valid, `bytes` is the length of
 * the part that could have begun a character, and at least 1: Unicode gives each such part one U+FFFD. */
lw_utf8_verdict lw_utf8_scan(size_t *bytes, const char *text, size_t length);

bool lw_utf8_is_valid(const char *text, size_t length);

/* The bytes of a byte-order mark at the start of a text that ends in a NUL. */
static inline size_t lw_utf8_mark_bytes(const char *text)
{
    return strncmp(text, LW_UTF8_MARK, strlen(LW_UTF8_MARK)) == 0 ? strlen(LW_UTF8_MARK) : 0;
}

/* Both are for a character that is known to be valid. */
static inline size_t lw_utf8_length(char lead)
{
    uint8_t byte = (uint8_t)lead;
    return 1 + (size_t)(byte >= 0xC0) + (size_t)(byte >= 0xE0) + (size_t)(byte >= 0xF0);
}

static inline uint32_t lw_utf8_code(const char *text)
{
    size_t length = lw_utf8_length(text[0]);
    uint32_t code = (uint8_t)text[0] & (length == 1 ? 0x7FU : 0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        code = (code << 6) | ((uint8_t)text[i] & 0x3FU);
    }
    return code;
}

/* Writes one character, up to U+10FFFF, and returns its length. */
size_t lw_utf8_put(char *out, uint32_t code);

/* The length of the most whole characters of a valid text that fit in `limit` bytes. */
static inline size_t lw_utf8_fit(const char *text, size_t length, size_t limit)
{
    if (length <= limit) {
        return length;
    }
    while (limit > 0 && ((uint8_t)text[limit] & 0xC0U) == 0x80U) {
        limit--;
    }
    return limit;
}

/* Turns any bytes into whole, valid characters. Starts zeroed. */
typedef struct lw_utf8_repair {
    char held[LW_UTF8_MAX_BYTES];
    size_t count;
} lw_utf8_repair;

/* The most that lw_utf8_repair_write() makes of `length` bytes. */
#define LW_UTF8_REPAIRED_BYTES(length) (((size_t)(length) + 1) * LW_REPLACEMENT_BYTES)

/* Both return the length written. */
size_t lw_utf8_repair_write(char *out, lw_utf8_repair *repair, const char *text, size_t length);
size_t lw_utf8_repair_finish(char *out, lw_utf8_repair *repair);

#endif
