#include "document/writer.h"

#include <utf8proc.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "textfile/place.h"

enum {
    LONG_CELL_BYTES = 1000, /* such a cell lays a page out, and keeps its paragraphs */
    MOST_BYTES = 1 << 30,
    MOST_BARS = 1024,
    MOST_DEPTH = 8,
    MOST_HASHES = 6,
    LEAST_CELL_HEADING = 3, /* a level that only styles a table's cell */
    NO_BREAK_SPACE = 0xA0,
    SOFT_HYPHEN = 0xAD,
    MINUS = 0x2212,
    FIRST_LIGATURE = 0xFB00,
    LAST_LIGATURE = 0xFB06,
    BYTE_ORDER_MARK = 0xFEFF
};

static void flush(lw_writer *w)
{
    if (w->status == LW_OK && w->bytes > MOST_BYTES) {
        w->status =
            LW_FAIL(LW_ERROR_FORMAT, "%s: the document has more than %d bytes of text", w->name, MOST_BYTES);
    }
    w->status = w->status == LW_OK ? lw_spool_add(w->spool, LW_SPOOL_TEXT, w->text, w->length) : w->status;
    w->length = 0;
}

/* Whole characters, and at most a heading's bytes. */
static void put(lw_writer *w, const char *text, size_t length)
{
    if (w->length + length > sizeof w->text) {
        flush(w);
    }
    memcpy(w->text + w->length, text, length);
    w->length += length;
    w->bytes += length;
    w->cell_bytes += length;
    if (length > 0) {
        w->last = text[length - 1];
    }
}

static void put_string(lw_writer *w, const char *text)
{
    put(w, text, strlen(text));
}

static void pay_gap(lw_writer *w)
{
    static const char *const gaps[] = {"", " ", "\n", "\n\n"};
    bool has_one = w->last == '\n' && w->gap > LW_GAP_NONE;
    if (w->bytes > 0 && !(w->gap == LW_GAP_SPACE && (has_one || w->bars > 0))) {
        put_string(w, gaps[w->gap] + has_one);
    }
    w->gap = LW_GAP_NONE;
}

static void pay(lw_writer *w)
{
    pay_gap(w);
    if (*w->place.text) {
        flush(w);
        w->status = w->status == LW_OK
                        ? lw_spool_add(w->spool, LW_SPOOL_PLACE, w->place.text, strlen(w->place.text))
                        : w->status;
        *w->place.text = '\0';
    }
    if (w->bars > 0) {
        put_string(w, w->row_has_text ? " " : "");
        for (; w->bars > 0; w->bars--) {
            put_string(w, "| ");
        }
        w->row_has_text = true;
        w->cell_bytes = 0;
    }
    put_string(w, w->marker.text);
    *w->marker.text = '\0';
}

static void add_to_heading(lw_writer *w, const char *text, size_t length)
{
    bool has_space = w->gap == LW_GAP_SPACE && w->heading_length > 0;
    w->heading[w->heading_length] = ' ';
    memcpy(w->heading + w->heading_length + has_space, text, length);
    w->heading_length += has_space + length;
    w->gap = LW_GAP_NONE;
}

static bool is_digit(int32_t code)
{
    return code >= '0' && code <= '9';
}

static void write_code(lw_writer *w, int32_t code)
{
    char bytes[LW_UTF8_MAX_BYTES];
    size_t length = lw_utf8_put(bytes, (uint32_t)code);
    if (w->heading_level > 0 && w->heading_length + length >= LW_HEADING_BYTES) {
        lw_gap gap = w->gap;
        lw_end_heading(w);
        w->gap = gap;
    }
    if (w->heading_level > 0) {
        add_to_heading(w, bytes, length);
        return;
    }
    if (w->gap || w->bars || *w->place.text || *w->marker.text) {
        pay(w);
    }
    if (w->is_raised && is_digit(w->last) && (is_digit(code) || code == '-' || code == MINUS)) {
        put_string(w, "^");
    }
    w->is_raised = false;
    put(w, bytes, length);
}

static void write_character(lw_writer *w, int32_t code, bool is_verbatim)
{
    bool is_space = code == ' ' || code == '\t' || code == '\n' || code == NO_BREAK_SPACE;
    bool stays_on_line = w->heading_level > 0 || (w->is_in_row && w->cell_bytes < LONG_CELL_BYTES);
    if (is_space && is_verbatim && !stays_on_line && (code != '\n' || w->gap < LW_GAP_LINE)) {
        write_code(w, code == NO_BREAK_SPACE ? ' ' : code);
    } else if (is_space) {
        lw_write_gap(w, LW_GAP_SPACE);
    } else if (code >= FIRST_LIGATURE && code <= LAST_LIGATURE) {
        int32_t letters[4];
        utf8proc_ssize_t count = utf8proc_decompose_char(code, letters, LW_COUNT(letters),
                                                         UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, &(int){0});
        for (utf8proc_ssize_t i = 0; i < count; i++) {
            write_code(w, letters[i]);
        }
    } else if (utf8proc_category(code) != UTF8PROC_CATEGORY_CC && code != SOFT_HYPHEN &&
               code != BYTE_ORDER_MARK) {
        write_code(w, code);
    }
}

static void write_text(lw_writer *w, const char *text, size_t length, bool is_verbatim)
{
    for (size_t at = 0, bytes = 0; at < length && w->status == LW_OK; at += bytes) {
        bool is_valid = lw_utf8_scan(&bytes, text + at, length - at) == LW_UTF8_VALID;
        write_character(w, is_valid ? (int32_t)lw_utf8_code(text + at) : LW_REPLACEMENT, is_verbatim);
    }
}

void lw_write_words(lw_writer *w, const char *text, size_t length)
{
    write_text(w, text, length, false);
}

void lw_write_verbatim(lw_writer *w, const char *text, size_t length)
{
    write_text(w, text, length, true);
}

void lw_write_string(lw_writer *w, const char *words)
{
    write_text(w, words, strlen(words), false);
}

void lw_write_gap(lw_writer *w, lw_gap gap)
{
    bool stays_on_line =
        w->heading_level > 0 || (w->is_in_row && (w->bars > 0 || w->cell_bytes < LONG_CELL_BYTES));
    w->gap = (lw_gap)lw_max(w->gap, stays_on_line ? lw_min(gap, LW_GAP_SPACE) : gap);
}

void lw_write_marker(lw_writer *w, size_t depth, const char *marker)
{
    if (w->heading_level > 0) {
        lw_write_string(w, strcmp(marker, "-") == 0 ? "" : marker);
        lw_write_gap(w, LW_GAP_SPACE);
    } else if (*marker) {
        w->marker = lw_phrase_of("%*s%s ", w->is_in_row ? 0 : 2 * (int)lw_min(depth, MOST_DEPTH), "", marker);
    }
}

void lw_drop_marker(lw_writer *w)
{
    *w->marker.text = '\0';
}

void lw_write_raised(lw_writer *w)
{
    w->is_raised = true;
}

void lw_begin_heading(lw_writer *w, size_t level, bool is_place)
{
    lw_end_heading(w);
    if (w->is_in_row && level >= LEAST_CELL_HEADING) {
        lw_write_gap(w, LW_GAP_PARAGRAPH);
        return;
    }
    lw_end_row(w);
    w->gap = LW_GAP_NONE;
    w->heading_level = lw_max(level, 1);
    w->heading_is_place = is_place;
    w->heading_length = 0;
}

void lw_end_heading(lw_writer *w)
{
    if (w->heading_level == 0) {
        return;
    }
    w->gap = LW_GAP_PARAGRAPH;
    if (w->heading_length > 0) {
        w->place = w->heading_is_place ? lw_section_place(w->heading, w->heading_length) : w->place;
        w->marker = lw_phrase_of("%.*s ", (int)lw_min(w->heading_level, MOST_HASHES), "######");
        pay(w);
        put(w, w->heading, w->heading_length);
        w->gap = LW_GAP_PARAGRAPH;
    }
    w->heading_level = 0;
}

void lw_begin_cell(lw_writer *w)
{
    lw_end_heading(w);
    if (!w->is_in_row) {
        lw_write_gap(w, LW_GAP_LINE);
    } else if (w->row_has_text) {
        w->gap = LW_GAP_NONE;
    }
    w->is_in_row = true;
    w->bars = lw_min(w->bars + 1, MOST_BARS);
    lw_drop_marker(w);
}

void lw_end_row(lw_writer *w)
{
    if (w->row_has_text) {
        for (size_t i = 0; i <= w->bars; i++) {
            put_string(w, " |");
        }
        w->gap = LW_GAP_LINE;
    }
    w->is_in_row = w->row_has_text = false;
    w->bars = 0;
}

void lw_begin_place(lw_writer *w, lw_phrase place)
{
    lw_end_heading(w);
    lw_end_row(w);
    w->gap = LW_GAP_PARAGRAPH;
    w->place = place;
}

lw_status lw_writer_finish(lw_writer *w)
{
    lw_end_heading(w);
    lw_end_row(w);
    w->gap = LW_GAP_LINE;
    pay_gap(w);
    flush(w);
    return w->status;
}
