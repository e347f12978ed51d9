#include "text/sniff.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

enum {
    LONGEST_MARK = 4,
    OPENING_BYTES = 16,
    /* Text may have this many control characters, and one more in every CONTROL_SPACING. Random bytes have
     * one in eleven. */
    STRAY_CONTROLS = 4,
    CONTROL_SPACING = 32
};

/* A string literal that may hold NULs, and its length. */
#define BYTES(literal) literal, sizeof(literal) - 1

static const lw_encoding utf8 = {"UTF-8", 1, false, 0};
static const lw_encoding unmarked_utf16[] = {{"UTF-16", 2, false, 0}, {"UTF-16", 2, true, 0}};

/* Longest first: UTF-32's mark begins like UTF-16's. */
static const struct {
    const char *mark;
    lw_encoding encoding;
} marks[] = {
    {"\xFF\xFE\0\0", {"UTF-32", 4, false, 4}}, {"\0\0\xFE\xFF", {"UTF-32", 4, true, 4}},
    {"\xEF\xBB\xBF", {"UTF-8", 1, false, 3}},  {"\xFF\xFE", {"UTF-16", 2, false, 2}},
    {"\xFE\xFF", {"UTF-16", 2, true, 2}},
};

typedef struct file_kind {
    const char *magic;
    size_t length;
    size_t offset;
    bool sure; /* no text starts so; other magic numbers only put a name to data that is binary anyway */
    const char *kind;
    const char *advice;
} file_kind;

static const char pdf_magic[] = "%PDF-";
static const char unpack[] = "unpack it first";
static const char export_text[] = "save or export it as plain text first";
static const char give_text[] = "give a plain text file instead";

static const file_kind kinds[] = {
    {BYTES("PK\3\4"), 0, true, "a zip archive (such as .docx, .odt or .epub)",
     "unpack it, or convert it to plain text, for example with pandoc"},
    {BYTES("\x1F\x8B\x08"), 0, true, "a gzip file", "unpack it first, for example through zcat"},
    {BYTES("\xFD"
           "7zXZ\0"),
     0, true, "an xz file", unpack},
    {BYTES("\x28\xB5\x2F\xFD"), 0, true, "a zstd file", unpack},
    {BYTES("7z\xBC\xAF\x27\x1C"), 0, true, "a 7-Zip archive", unpack},
    {BYTES("\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"), 0, true, "an Office document", export_text},
    {BYTES("\x89PNG\r\n\x1A\n"), 0, true, "a PNG image", give_text},
    {BYTES("\xFF\xD8\xFF"), 0, true, "a JPEG image", give_text},
    {BYTES("\177ELF"), 0, true, "an ELF program", give_text},
    {BYTES("1AY&SY"), 4, true, "a bzip2 file", unpack},
    {BYTES("ustar"), 257, false, "a tar archive", unpack},
    {BYTES("GIF8"), 0, false, "a GIF image", give_text},
    {BYTES("RIFF"), 0, false, "a RIFF media file", give_text},
    {BYTES("ID3"), 0, false, "an MP3 file", give_text},
    {BYTES("ftyp"), 4, false, "an MP4 media file", give_text},
    {BYTES("MZ"), 0, false, "a Windows program", give_text},
    {BYTES("GGUF"), 0, false, "a GGUF model", give_text},
    {BYTES("SQLite format 3"), 0, false, "an SQLite database", export_text},
};

static bool holds_at(const uint8_t *bytes, size_t length, size_t offset, const char *magic,
                     size_t magic_length)
{
    return offset + magic_length <= length && memcmp(bytes + offset, magic, magic_length) == 0;
}

static const file_kind *find_kind(const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < LW_COUNT(kinds); i++) {
        if (holds_at(bytes, length, kinds[i].offset, kinds[i].magic, kinds[i].length)) {
            return &kinds[i];
        }
    }
    return NULL;
}

static const lw_encoding *find_mark(const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < LW_COUNT(marks); i++) {
        if (holds_at(bytes, length, 0, marks[i].mark, marks[i].encoding.mark_bytes)) {
            return &marks[i].encoding;
        }
    }
    return NULL;
}

/* A PDF may be all ASCII. Its version is followed by a comment or by an object's number, and not by words. */
static bool is_pdf(const uint8_t *head, size_t length)
{
    size_t at = strlen(pdf_magic);
    if (!holds_at(head, length, 0, BYTES(pdf_magic)) || length < at + 3 || !isdigit(head[at]) ||
        head[at + 1] != '.' || !isdigit(head[at + 2])) {
        return false;
    }
    at += 3;
    while (at < length && isspace(head[at])) {
        at++;
    }
    return at == length || head[at] == '%' || head[at] >= 0x80 || memmem(head, length, " 0 obj", 6);
}

/* Backspace, bell and escape are at home in logs and manual pages. */
static bool is_control(uint32_t unit)
{
    return (unit < ' ' && (unit < '\a' || unit > '\r') && unit != 0x1B) || unit > 0x10FFFF;
}

static bool is_binary(const lw_encoding *encoding, const uint8_t *head, size_t length)
{
    size_t units = length / encoding->unit_bytes;
    size_t controls = 0;
    for (size_t i = 0; i < units; i++) {
        controls += is_control(lw_read_unit(encoding, head + i * encoding->unit_bytes));
    }
    return controls > STRAY_CONTROLS + units / CONTROL_SPACING;
}

/* Whether the first line, or OPENING_BYTES of it, have arrived and rule UTF-16 out. */
static bool opens_plainly(const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length && bytes[i] >= '\t'; i++) {
        if ((bytes[i] == '\n' && i > 0) || i + 1 == OPENING_BYTES) {
            return true;
        }
    }
    return false;
}

/* In alphabetic scripts, most units have a high byte below that of any character of 8-bit text. */
static bool is_evident(const lw_encoding *encoding, const uint8_t *head, size_t length)
{
    size_t units = length / 2;
    size_t alphabetic = 0;
    for (size_t i = 0; i < units; i++) {
        uint32_t unit = lw_read_unit(encoding, head + 2 * i);
        alphabetic += unit >> 8 < '\t' && !is_control(unit);
    }
    return units >= 2 && 3 * alphabetic >= 2 * units && !is_binary(encoding, head, length);
}

static const lw_encoding *guess_encoding(const uint8_t *head, size_t length)
{
    const lw_encoding *marked = find_mark(head, length);
    if (marked) {
        return marked;
    }
    for (size_t i = 0; i < LW_COUNT(unmarked_utf16) && !opens_plainly(head, length); i++) {
        if (is_evident(&unmarked_utf16[i], head, length)) {
            return &unmarked_utf16[i];
        }
    }
    return &utf8;
}

static lw_status refuse(const char *name, const char *kind, const char *advice)
{
    return LW_FAIL(LW_ERROR_FORMAT, "%s: this is %s, not text; %s", name, kind, advice);
}

lw_status lw_sniff(const lw_encoding **out, const uint8_t *head, size_t length, const char *name)
{
    const lw_encoding *encoding = guess_encoding(head, length);
    bool binary = is_binary(encoding, head, length);
    if (is_pdf(head, length) || (binary && holds_at(head, length, 0, BYTES(pdf_magic)))) {
        return refuse(name, "a PDF", "extract its text first, for example with pdftotext");
    }
    const file_kind *kind = find_kind(head, length);
    if (kind && (kind->sure || binary)) {
        return refuse(name, kind->kind, kind->advice);
    }
    if (binary) {
        return refuse(name, "binary data (it is full of NUL or control bytes)", give_text);
    }
    *out = encoding;
    return LW_OK;
}

const lw_encoding *lw_sniff_early(const uint8_t *bytes, size_t length)
{
    const file_kind *kind = find_kind(bytes, length);
    if ((kind && kind->sure) || holds_at(bytes, length, 0, BYTES(pdf_magic))) {
        return NULL;
    }
    const lw_encoding *marked = find_mark(bytes, length);
    if (marked) {
        return length >= LONGEST_MARK ? marked : NULL;
    }
    return opens_plainly(bytes, length) ? &utf8 : NULL;
}
