#include "tokenizer/spelling.h"

#include <string.h>

#include <utf8proc.h>

/* Printable Latin-1 spells itself. The other 68 bytes take the codes from U+0100 on, in order. */
static int spelled_byte(int32_t code)
{
    if (code < 0x100) {
        return (code > 0x20 && code < 0x7F) || (code > 0xA0 && code != 0xAD) ? code : -1;
    }
    if (code <= 0x120) {
        return code - 0x100;
    }
    if (code <= 0x142) {
        return code - 0x121 + 0x7F;
    }
    return code == 0x143 ? 0xAD : -1;
}

static bool unspell_bytes(char *out, size_t *used, lw_string spelling)
{
    size_t at = 0;
    while (at < spelling.length) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t bytes = utf8proc_iterate((const utf8proc_uint8_t *)spelling.text + at,
                                                  (utf8proc_ssize_t)(spelling.length - at), &code);
        int byte = bytes > 0 ? spelled_byte(code) : -1;
        if (byte < 0) {
            return false;
        }
        out[(*used)++] = (char)byte;
        at += (size_t)bytes;
    }
    return true;
}

/* A plain space is not in this alphabet: the text has none left by the time that it is merged. */
static bool unspell_piece(char *out, size_t *used, lw_string spelling)
{
    for (size_t at = 0; at < spelling.length;) {
        if (lw_starts_with_space_mark(spelling.text + at, spelling.length - at)) {
            out[(*used)++] = ' ';
            at += LW_SPACE_MARK_BYTES;
        } else if (spelling.text[at] != ' ') {
            out[(*used)++] = spelling.text[at++];
        } else {
            return false;
        }
    }
    return true;
}

bool lw_unspell(char *out, size_t *used, lw_alphabet alphabet, lw_string spelling)
{
    if (alphabet == LW_ALPHABET_RAW) {
        memcpy(out + *used, spelling.text, spelling.length);
        *used += spelling.length;
        return true;
    }
    return alphabet == LW_ALPHABET_BYTE_LEVEL ? unspell_bytes(out, used, spelling)
                                              : unspell_piece(out, used, spelling);
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9') {
        return c - '0';
    }
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

int lw_named_byte(lw_string name)
{
    if (name.length != strlen("<0x00>") || memcmp(name.text, "<0x", 3) != 0 || name.text[5] != '>') {
        return -1;
    }
    int high = hex_digit(name.text[3]);
    int low = hex_digit(name.text[4]);
    return high >= 0 && low >= 0 ? 16 * high + low : -1;
}
