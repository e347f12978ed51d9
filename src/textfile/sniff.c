#include "textfile/sniff.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"

enum {
    /* Text may have this many control characters, and one more in every CONTROL_SPACING. Random bytes have
     * one in twelve. */
    STRAY_CONTROLS = 4,
    CONTROL_SPACING = 32
};

/* A string literal that may hold NULs, and its length. */
#define BYTES(literal) literal, sizeof(literal) - 1

/* Longest first: UTF-32's mark begins like UTF-16's. */
static const lw_byte_order_mark marks[] = {
    {BYTES("\xFF\xFE\0\0"), "UTF-32LE"}, {BYTES("\0\0\xFE\xFF"), "UTF-32BE"}, {BYTES(LW_UTF8_MARK), "UTF-8"},
    {BYTES("\xFF\xFE"), "UTF-16LE"},     {BYTES("\xFE\xFF"), "UTF-16BE"},
};

typedef struct file_kind {
    const char *magic;
    size_t length;
    size_t offset;
    bool sure; /* no text starts so; other magic numbers only put a name to data that is binary anyway */
    lw_container container;
    const char *kind;
    const char *advice;
} file_kind;

static const char pdf_magic[] = "%PDF-";
static const char name_it[] = "the program and Python read it from a file of its own, but not from a pipe";
static const char unpack[] = "unpack it first";
static const char export_text[] = "save or export it as plain text first";
static const char give_text[] = "give a plain text file instead";

static const file_kind kinds[] = {
    {BYTES("PK\3\4"), 0, true, LW_CONTAINER_ZIP, "a zip archive (such as .docx, .odt or .epub)", name_it},
    {BYTES("\x1F\x8B\x08"), 0, true, LW_CONTAINER_COMPRESSED, "a gzip file", name_it},
    {BYTES("\xFD"
           "7zXZ\0"),
     0, true, LW_CONTAINER_COMPRESSED, "an xz file", name_it},
    {BYTES("\x28\xB5\x2F\xFD"), 0, true, LW_CONTAINER_COMPRESSED, "a zstd file", name_it},
    {BYTES("1AY&SY"), 4, true, LW_CONTAINER_COMPRESSED, "a bzip2 file", name_it},
    {BYTES("\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"), 0, true, LW_CONTAINER_OFFICE, "an Office document",
     export_text},
    {BYTES("7z\xBC\xAF\x27\x1C"), 0, true, LW_CONTAINER_NONE, "a 7-Zip archive", unpack},
    {BYTES("\x89PNG\r\n\x1A\n"), 0, true, LW_CONTAINER_NONE, "a PNG image", give_text},
    {BYTES("\xFF\xD8\xFF"), 0, true, LW_CONTAINER_NONE, "a JPEG image", give_text},
    {BYTES("\177ELF"), 0, true, LW_CONTAINER_NONE, "an ELF program", give_text},
    {BYTES("ustar"), 257, false, LW_CONTAINER_NONE, "a tar archive", unpack},
    {BYTES("GIF8"), 0, false, LW_CONTAINER_NONE, "a GIF image", give_text},
    {BYTES("RIFF"), 0, false, LW_CONTAINER_NONE, "a RIFF media file", give_text},
    {BYTES("ID3"), 0, false, LW_CONTAINER_NONE, "an MP3 file", give_text},
    {BYTES("ftyp"), 4, false, LW_CONTAINER_NONE, "an MP4 media file", give_text},
    {BYTES("MZ"), 0, false, LW_CONTAINER_NONE, "a Windows program", give_text},
    {BYTES("GGUF"), 0, false, LW_CONTAINER_NONE, "a GGUF model", give_text},
    {BYTES("SQLite format 3"), 0, false, LW_CONTAINER_NONE, "an SQLite database", export_text},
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

const lw_byte_order_mark *lw_sniff_mark(const uint8_t *head, size_t length)
{
    for (size_t i = 0; i < LW_COUNT(marks); i++) {
        if (holds_at(head, length, 0, marks[i].bytes, marks[i].length)) {
            return &marks[i];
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

/* Backspace, bell, the shifts and escape are at home in logs, manual pages and ISO 2022. Of wider units only
 * NUL counts, which is the same in either byte order. */
static bool is_control(const uint8_t *unit, size_t unit_bytes)
{
    if (unit_bytes > 1) {
        return memcmp(unit, &(uint32_t){0}, unit_bytes) == 0;
    }
    return *unit < ' ' && (*unit < '\a' || *unit > 0x0F) && *unit != 0x1B;
}

bool lw_sniff_is_binary(const uint8_t *head, size_t length, size_t unit_bytes)
{
    size_t units = length / unit_bytes;
    size_t controls = 0;
    for (size_t i = 0; i < units; i++) {
        controls += is_control(head + i * unit_bytes, unit_bytes);
    }
    return controls > STRAY_CONTROLS + units / CONTROL_SPACING;
}

lw_container lw_sniff_container(const uint8_t *head, size_t length)
{
    if (is_pdf(head, length) ||
        (holds_at(head, length, 0, BYTES(pdf_magic)) && lw_sniff_is_binary(head, length, 1))) {
        return LW_CONTAINER_PDF;
    }
    const file_kind *kind = find_kind(head, length);
    return kind ? kind->container : LW_CONTAINER_NONE;
}

static lw_status refuse(const char *name, const char *kind, const char *advice)
{
    return LW_FAIL(LW_ERROR_FORMAT, "%s: this is %s, not text; %s", name, kind, advice);
}

lw_status lw_sniff_kind(const uint8_t *head, size_t length, size_t unit_bytes, const char *name)
{
    bool binary = lw_sniff_is_binary(head, length, unit_bytes);
    if (lw_sniff_container(head, length) == LW_CONTAINER_PDF) {
        return refuse(name, "a PDF", name_it);
    }
    const file_kind *kind = find_kind(head, length);
    return kind && (kind->sure || binary) ? refuse(name, kind->kind, kind->advice) : LW_OK;
}

static bool may_become(const uint8_t *bytes, size_t length, const char *magic, size_t magic_length)
{
    return length < magic_length && memcmp(bytes, magic, length) == 0;
}

bool lw_sniff_needs_more(const uint8_t *bytes, size_t length)
{
    bool is_open = memcmp(bytes, pdf_magic, lw_min(length, strlen(pdf_magic))) == 0;
    for (size_t i = 0; i < LW_COUNT(marks); i++) {
        is_open = is_open || may_become(bytes, length, marks[i].bytes, marks[i].length);
    }
    for (const file_kind *kind = kinds; kind < kinds + LW_COUNT(kinds); kind++) {
        is_open = is_open || (kind->offset == 0 && may_become(bytes, length, kind->magic, kind->length));
    }
    return is_open;
}
