#include "document/writer.h"

#include <utf8proc.h>

#include "base/ascii.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "document/symbols.h"
#include "textfile/place.h"

#define STRIKE "~~"

enum {
    LONG_CELL_BYTES = 1000, /* such a cell lays a page out, and keeps its paragraphs */
    MOST_BYTES = 1 << 30,
    MOST_BARS = 1024,
    MOST_DEPTH = 8,
    MOST_HASHES = 6,
    MOST_MARKS = 8,         /* bytes, around one character */
    LEAST_CELL_HEADING = 3, /* a level that only styles a table's cell */
    NO_BREAK_SPACE = 0xA0,
    SOFT_HYPHEN = 0xAD,
    EN_DASH = 0x2013,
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

static void put_in_line(lw_writer *w, const char *text, size_t length)
{
    if (w->heading.level == 0) {
        put(w, text, length);
        return;
    }
    memcpy(w->heading.text + w->heading.length, text, length);
    w->heading.length += length;
}

static lw_looks looks_of(const lw_writer *w)
{
    return w->looks[lw_min(w->spans, LW_SPAN_DEPTH - 1)];
}

static void end_strike(lw_writer *w)
{
    put_in_line(w, STRIKE, w->written & LW_STRUCK ? strlen(STRIKE) : 0);
    w->written &= ~(lw_looks)LW_STRUCK;
}

/* What keeps a character from running into a number that stands at another height. */
static const char *joint_before(const lw_writer *w, int32_t code)
{
    const lw_heading *heading = &w->heading;
    bool follows_digit = heading->level > 0
                             ? heading->length > 0 && lw_is_digit(heading->text[heading->length - 1])
                             : lw_is_digit(w->last);
    lw_looks height = looks_of(w) & (LW_RAISED | LW_LOWERED);
    if (!follows_digit || height == (w->written & (LW_RAISED | LW_LOWERED))) {
        return "";
    }
    if (height == 0) {
        return lw_is_digit(code) ? " " : "";
    }
    bool is_sign = code == '-' || code == MINUS || code == EN_DASH;
    return !lw_is_digit(code) && !is_sign ? "" : height & LW_RAISED ? "^" : "_";
}

static void write_code(lw_writer *w, int32_t code)
{
    char bytes[LW_UTF8_MAX_BYTES];
    size_t length = lw_utf8_put(bytes, (uint32_t)code);
    if (w->heading.level > 0 && w->heading.length + length + MOST_MARKS >= LW_HEADING_BYTES) {
        lw_gap gap = w->gap;
        lw_end_heading(w);
        w->gap = gap;
    }
    if (!(looks_of(w) & LW_STRUCK) || w->gap > LW_GAP_SPACE || w->bars > 0) {
        end_strike(w);
    }
    if (w->heading.level > 0) {
        put_in_line(w, " ", w->gap == LW_GAP_SPACE && w->heading.length > 0);
        w->gap = LW_GAP_NONE;
    } else if (w->gap || w->bars || *w->place.text || *w->marker.text) {
        pay(w);
    }
    if (looks_of(w) != w->written) {
        put_in_line(w, STRIKE, looks_of(w) & ~w->written & LW_STRUCK ? strlen(STRIKE) : 0);
        const char *joint = joint_before(w, code);
        put_in_line(w, joint, strlen(joint));
        w->written = looks_of(w);
    }
    put_in_line(w, bytes, length);
}

static void write_character(lw_writer *w, int32_t code, bool is_verbatim)
{
    bool is_space = code == ' ' || code == '\t' || code == '\n' || code == NO_BREAK_SPACE;
    bool stays_on_line = w->heading.level > 0 || (w->is_in_row && w->cell_bytes < LONG_CELL_BYTES);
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
    for (size_t at = 0, bytes = 0; at < length && w->status == LW_OK && !(looks_of(w) & LW_HIDDEN);
         at += bytes) {
        bool is_valid = lw_utf8_scan(&bytes, text + at, length - at) == LW_UTF8_VALID;
        int32_t code = is_valid ? (int32_t)lw_utf8_code(text + at) : LW_REPLACEMENT;
        write_character(w, lw_symbol_code(code, looks_of(w)), is_verbatim);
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
        w->heading.level > 0 || (w->is_in_row && (w->bars > 0 || w->cell_bytes < LONG_CELL_BYTES));
    w->gap = (lw_gap)lw_max(w->gap, stays_on_line ? lw_min(gap, LW_GAP_SPACE) : gap);
}

void lw_write_marker(lw_writer *w, size_t depth, const char *marker)
{
    if (w->heading.level > 0) {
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

void lw_begin_span(lw_writer *w, lw_looks looks)
{
    looks |= looks_of(w);
    if (++w->spans < LW_SPAN_DEPTH) {
        w->looks[w->spans] = (uint8_t)looks;
    }
}

void lw_end_span(lw_writer *w)
{
    w->spans -= w->spans > 0;
}

void lw_begin_box(lw_writer *w)
{
    if (w->boxes++ == 0) {
        end_strike(w);
        w->outer_heading = w->heading;
        w->outer_marker = w->marker;
        w->heading.level = 0;
        lw_drop_marker(w);
    }
}

void lw_end_box(lw_writer *w)
{
    if (w->boxes > 0 && --w->boxes == 0) {
        lw_end_heading(w);
        end_strike(w);
        lw_write_gap(w, LW_GAP_PARAGRAPH);
        w->heading = w->outer_heading;
        w->marker = w->outer_marker;
        w->gap = w->heading.level > 0 ? LW_GAP_NONE : w->gap;
    }
}

/* Ends a row's line, though cells of it may follow. */
static void cut_row(lw_writer *w)
{
    end_strike(w);
    if (w->row_has_text) {
        for (size_t i = 0; i <= w->bars; i++) {
            put_string(w, " |");
        }
        w->gap = LW_GAP_LINE;
    }
    w->is_in_row = w->row_has_text = false;
    w->bars = 0;
}

void lw_begin_heading(lw_writer *w, size_t level, bool is_place)
{
    lw_end_heading(w);
    if (w->is_in_row && level >= LEAST_CELL_HEADING) {
        lw_write_gap(w, LW_GAP_PARAGRAPH);
        return;
    }
    cut_row(w);
    w->gap = LW_GAP_NONE;
    w->heading.level = lw_max(level, 1);
    w->heading.is_place = is_place && w->boxes == 0;
    w->heading.length = w->heading.title_length = 0;
}

void lw_end_title(lw_writer *w)
{
    w->heading.title_length = w->heading.title_length > 0 ? w->heading.title_length : w->heading.length;
}

void lw_end_heading(lw_writer *w)
{
    lw_heading *heading = &w->heading;
    if (heading->level == 0) {
        return;
    }
    end_strike(w);
    lw_end_title(w);
    w->gap = LW_GAP_PARAGRAPH;
    if (heading->length > 0) {
        w->place = heading->is_place ? lw_section_place(heading->text, heading->title_length) : w->place;
        w->marker = lw_phrase_of("%.*s ", (int)lw_min(heading->level, MOST_HASHES), "######");
        pay(w);
        put(w, heading->text, heading->length);
        w->gap = LW_GAP_PARAGRAPH;
    }
    heading->level = 0;
}

void lw_begin_cell(lw_writer *w)
{
    lw_end_heading(w);
    if (!w->is_in_row) {
        lw_write_gap(w, LW_GAP_LINE);
        w->bars = w->cells;
    } else if (w->row_has_text) {
        w->gap = LW_GAP_NONE;
    }
    w->is_in_row = true;
    w->cells++;
    w->bars = lw_min(w->bars + 1, MOST_BARS);
    lw_drop_marker(w);
}

void lw_end_row(lw_writer *w)
{
    cut_row(w);
    w->cells = 0;
}

void lw_begin_table(lw_writer *w)
{
    if (w->tables++ < LW_TABLE_DEPTH) {
        w->outer_cells[w->tables - 1] = w->cells;
    }
    lw_end_row(w);
    lw_write_gap(w, LW_GAP_PARAGRAPH);
}

void lw_end_table(lw_writer *w)
{
    lw_end_row(w);
    if (w->tables > 0 && --w->tables < LW_TABLE_DEPTH) {
        w->cells = w->outer_cells[w->tables];
    }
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
