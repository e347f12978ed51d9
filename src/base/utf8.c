#include "base/utf8.h"

#include <string.h>

lw_utf8_verdict lw_utf8_scan(size_t *bytes, const char *text, size_t length)
{
    uint8_t lead = (uint8_t)text[0];
    *bytes = 1;
    if (lead < 0x80) {
        return LW_UTF8_VALID;
    }
    if (lead < 0xC2 || lead > 0xF4) {
        return LW_UTF8_INVALID;
    }
    size_t needed = 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);

    /* The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF. */
    uint8_t low = 0x80;
    uint8_t high = 0xBF;
    if (lead == 0xE0 || lead == 0xF0) {
        low = lead == 0xE0 ? 0xA0 : 0x90;
    } else if (lead == 0xED || lead == 0xF4) {
        high = lead == 0xED ? 0x9F : 0x8F;
    }
    for (; *bytes < needed; ++*bytes) {
        if (*bytes == length) {
            return LW_UTF8_UNFINISHED;
        }
        uint8_t byte = (uint8_t)text[*bytes];
        if (byte < low || byte > high) {
            return LW_UTF8_INVALID;
        }
        low = 0x80;
        high = 0xBF;
    }
    return LW_UTF8_VALID;
}

bool lw_utf8_is_valid(const char *text, size_t length)
{
    size_t bytes = 0;
    for (size_t at = 0; at < length; at += bytes) {
        if (lw_utf8_scan(&bytes, text + at, length - at) != LW_UTF8_VALID) {
            return false;
        }
    }
    return true;
}

size_t lw_utf8_put(char *out, uint32_t code)
{
    static const uint8_t leads[LW_UTF8_MAX_BYTES] = {0, 0xC0, 0xE0, 0xF0};
    size_t more = (size_t)(code >= 0x80) + (size_t)(code >= 0x800) + (size_t)(code >= 0x10000);
    for (size_t i = more; i > 0; i--, code >>= 6) {
        out[i] = (char)(0x80 | (code & 0x3F));
    }
    out[0] = (char)(leads[more] | code);
    return more + 1;
}

size_t lw_utf8_repair_write(char *out, lw_utf8_repair *repair, const char *text, size_t length)
{
    size_t used = 0;
    size_t at = 0;
    while (at < length) {
        if (repair->count == 0 && (uint8_t)text[at] < 0x80) {
            out[used++] = text[at++];
            continue;
        }
        repair->held[repair->count++] = text[at++];
        size_t bytes = 0;
        lw_utf8_verdict verdict = lw_utf8_scan(&bytes, repair->held, repair->count);
        if (verdict == LW_UTF8_VALID) {
            memcpy(out + used, repair->held, bytes);
            used += bytes;
            repair->count = 0;
        } else if (verdict == LW_UTF8_INVALID) {
            at -= repair->count - bytes; /* the byte that broke this character may start the next */
            used += lw_utf8_repair_finish(out + used, repair);
        }
    }
    return used;
}

size_t lw_utf8_repair_finish(char *out, lw_utf8_repair *repair)
{
    size_t used = repair->count > 0 ? lw_utf8_put(out, LW_REPLACEMENT) : 0;
    repair->count = 0;
    return used;
}
