#include "document/pdf_page.h"

#include <math.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "document/pdf_line.h"

enum {
    HEADING_BYTES = 160,
    HEADING_LINES = 3,
    LEAST_HYPHENS = 3,
    LINES_A_HYPHEN = 20 /* at most, where words are split */
};

#define HEADING_SIZE 1.12F /* times that of most text */

/* A page on its way to the writer. */
typedef struct page_layout {
    lw_pdf_page *page;
    lw_writer *writer;
    float body_size;

    lw_pdf_line **sorted;                 /* by their sides, and from the top */
    size_t next_row[LW_MOST_GUTTERS + 1]; /* in that order, on each side */
    const lw_pdf_line *last;              /* the first line of what was written last */
} page_layout;

/* After a small letter. */
static bool ends_with_hyphen(const lw_pdf_line *line)
{
    return line->length > 1 && line->text[line->length - 1] == '-' &&
           lw_is_small(lw_code_before(line->text, line->length - 1));
}

/* Gives the size of most text so far. */
static float measure_page(lw_pdf_page *page)
{
    for (const lw_pdf_line *line = page->lines; line < page->lines + page->count; line++) {
        page->bytes_by_size[(size_t)fminf(fmaxf(2 * line->size, 0), LW_TYPE_SIZES - 1)] += line->length;
        page->long_lines += line->length >= LW_PROSE_BYTES;
        page->hyphens += line->length >= LW_PROSE_BYTES && ends_with_hyphen(line);
    }
    size_t commonest = 0;
    for (size_t i = 0; i < LW_TYPE_SIZES; i++) {
        commonest = page->bytes_by_size[i] > page->bytes_by_size[commonest] ? i : commonest;
    }
    return ((float)commonest + 0.5F) / 2;
}

/* Poppler gives a word's letters from left to right, whatever the script. */
static void write_word(const page_layout *p, const char *text, size_t length)
{
    if (lw_text_lean(text, length) <= 0) {
        lw_write_words(p->writer, text, length);
        return;
    }
    for (size_t start = 0; length > 0; length = start) {
        start = lw_utf8_fit(text, length, length - 1);
        while (start > 0 && lw_is_digit(text[start]) && lw_is_digit(text[start - 1])) {
            start--;
        }
        lw_write_words(p->writer, text + start, length - start);
    }
}

/* A row of dots that leads to a page's number is cut to three. */
static void write_from_left(const page_layout *p, const char *text, size_t length)
{
    size_t dots = 0;
    for (size_t start = 0, end = 0; start < length; start = end + 1) {
        const char *space = memchr(text + start, ' ', length - start);
        end = space ? (size_t)(space - text) : length;
        dots = end - start == 1 && text[start] == '.' ? dots + 1 : 0;
        if (dots <= 3) {
            lw_write_gap(p->writer, start > 0 ? LW_GAP_SPACE : LW_GAP_NONE);
            size_t kept = end - start;
            while (kept > 3 && end < length && memcmp(text + start + kept - 4, "....", 4) == 0) {
                kept--;
            }
            write_word(p, text + start, kept);
        }
    }
}

static size_t word_before(const char *text, size_t end)
{
    const char *space = memrchr(text, ' ', end);
    return space ? (size_t)(space - text) + 1 : 0;
}

/* So it gives a line's words. Among those that are read from the right, a run of the others keeps its order.
 */
static void write_line(const page_layout *p, const lw_pdf_line *line, size_t length)
{
    const char *text = line->text;
    if (lw_text_lean(text, length) <= 0) {
        write_from_left(p, text, length);
        return;
    }
    for (size_t end = length; end > 0;) {
        size_t start = word_before(text, end);
        for (bool runs = lw_text_lean(text + start, end - start) < 0; runs && start > 0;) {
            size_t earlier = word_before(text, start - 1);
            runs = lw_text_lean(text + earlier, start - 1 - earlier) < 0;
            start = runs ? earlier : start;
        }
        lw_write_gap(p->writer, end < length ? LW_GAP_SPACE : LW_GAP_NONE);
        write_from_left(p, text + start, end - start);
        end = start - (start > 0);
    }
}

/* Whether a sentence goes on in another block, as it does at the top of a column, or under a hanging bullet.
 */
static bool runs_on(const lw_pdf_line *line, const lw_pdf_line *next)
{
    int32_t last = lw_code_before(line->text, line->length);
    bool is_same_type =
        fminf(fabsf(line->size - next->size), fabsf(lw_box_height(line->box) - lw_box_height(next->box))) < 1;
    float drop = next->box.top - line->box.bottom;
    bool hangs = fabsf(drop) < lw_box_height(line->box) * 0.6F && next->is_prose &&
                 next->box.left > line->box.left && line->box.right + next->first_word > next->block.right;
    return line->length >= LW_PROSE_BYTES && (lw_is_small(last) || last == ',' || last == '-') &&
           (hangs || lw_line_starts_small(next)) && is_same_type;
}

/* If not, a hyphen at a line's end is the word's own, as in "third-party". */
static bool splits_words(const lw_pdf_page *page)
{
    return !page->keeps_words_whole ||
           (page->hyphens >= LEAST_HYPHENS && page->hyphens * LINES_A_HYPHEN >= page->long_lines);
}

/* Writes a line, and the gap before the `next`, if that goes on from it. */
static void write_joined(const page_layout *p, lw_pdf_line *line, const lw_pdf_line *next, bool flows)
{
    const char *text = line->text;
    bool has_hyphen =
        next && flows && line->length > 1 && text[line->length - 1] == '-' && text[line->length - 2] != ' ';
    bool is_split =
        has_hyphen && ends_with_hyphen(line) && lw_line_starts_small(next) && splits_words(p->page);
    write_line(p, line, line->length - is_split);
    line->is_written = true;
    if (next && !has_hyphen && !(flows && lw_line_ends_wide(line))) {
        lw_write_gap(p->writer, flows ? LW_GAP_SPACE : LW_GAP_LINE);
    }
}

/* A line, and those that go on from it. */
static void write_run(page_layout *p, lw_pdf_line *line)
{
    const lw_pdf_line *end = p->page->lines + p->page->count;
    for (;; line++) {
        const lw_pdf_line *next = line + 1 < end && !line[1].is_written && !line[1].row ? line + 1 : NULL;
        bool flows = next && line->is_prose && lw_line_wraps(line, next, line->block.right);
        if (next && next->starts_block) {
            flows = runs_on(line, next);
            next = flows ? next : NULL;
        }
        write_joined(p, line, next, flows);
        if (!next) {
            return;
        }
    }
}

static bool is_heading(const page_layout *p, const lw_pdf_line *line)
{
    size_t bytes = 0;
    for (size_t i = 0; line->starts_block && line->block_lines <= HEADING_LINES && i < line->block_lines;
         i++) {
        bytes += line[i].size >= HEADING_SIZE * p->body_size ? line[i].length : HEADING_BYTES;
    }
    return bytes > 1 && bytes < HEADING_BYTES && lw_line_is_upright(line);
}

/* `label` is a bullet or a number that stands before it, or NULL. */
static void write_paragraph(page_layout *p, lw_pdf_line *label, lw_pdf_line *line)
{
    bool follows_item = label && p->last && p->last->row && p->last->row->is_label;
    lw_write_gap(p->writer, follows_item || !line->starts_block ? LW_GAP_LINE : LW_GAP_PARAGRAPH);
    if (is_heading(p, line)) {
        lw_begin_heading(p->writer, 2, false);
    }
    if (label) {
        write_joined(p, label, NULL, false);
        lw_write_gap(p->writer, LW_GAP_SPACE);
    }
    write_run(p, line);
    lw_end_heading(p->writer);
    p->last = line;
}

/* A row that lacks cells gets empty ones, so that its others stay in their columns. */
static void write_cells(page_layout *p, lw_pdf_line *first)
{
    bool follows_row = p->last && p->last->row && !p->last->row->is_label;
    lw_write_gap(p->writer, follows_row ? LW_GAP_LINE : LW_GAP_PARAGRAPH);
    size_t cells = 0;
    for (lw_pdf_line *line = first; line; line = line->next) {
        for (; cells <= line->column; cells++) {
            lw_begin_cell(p->writer);
        }
        write_joined(p, line, line->next && line->next->column == line->column ? line->next : NULL, true);
    }
    lw_end_row(p->writer);
    p->last = first;
}

/* Poppler goes through a table by columns, so the rows above a line's own may be yet to come. */
static void write_rows(page_layout *p, const lw_pdf_line *line)
{
    while (!line->is_written) {
        lw_pdf_line *first = p->sorted[p->next_row[line->side]++]->row;
        if (!first || first->is_written || first->side != line->side) {
            continue;
        }
        if (first->is_label) {
            write_paragraph(p, first, first->next);
        } else {
            write_cells(p, first);
        }
    }
}

lw_status lw_pdf_page_write(lw_pdf_page *page, lw_writer *writer)
{
    if (page->word_count == 0) {
        return writer->status;
    }
    LW_TRY(lw_pdf_make_lines(page));
    page_layout p = {page, writer, .sorted = (lw_pdf_line **)lw_alloc(page->count, sizeof(lw_pdf_line *))};
    LW_TRY(p.sorted ? LW_OK : LW_ERROR_MEMORY);
    p.body_size = measure_page(page);
    lw_pdf_order_columns(page, p.sorted, p.body_size);
    lw_pdf_find_rows(page, p.sorted, p.body_size);
    for (size_t i = 0; i < page->count; i++) {
        lw_pdf_line *line = &page->lines[i];
        if (line->row) {
            write_rows(&p, line);
        } else if (!line->is_written) {
            write_paragraph(&p, NULL, line);
        }
    }
    free((void *)p.sorted);
    page->word_count = page->count = page->length = 0;
    return writer->status;
}

void lw_pdf_page_free(lw_pdf_page *page)
{
    free(page->words);
    free(page->lines);
    free(page->text);
}
