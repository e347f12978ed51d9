#include "document/pdf_page.h"

#include <math.h>
#include <stdlib.h>

#include <utf8proc.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"

enum {
    PROSE_BYTES = 28, /* in a line, on average */
    HEADING_BYTES = 160,
    HEADING_LINES = 3,
    LABEL_BYTES = 10,
    MOST_COLUMNS = 64,
    MOST_GUTTERS = 7,
    MOST_BLOCKS = 512 /* a page with more stays in Poppler's order */
};

#define LEADER ". . . . ."
#define HEADING_SIZE 1.12F /* times that of most text */
#define FULL_LINE 0.8F     /* of its block's width */
#define NARROWEST 6.0F     /* of columns of prose, in heights of a line */
#define SAME_ROW 0.4F      /* of a line's height, between two middles */
#define TOUCHING 0.08F     /* of a word's height, between it and the one before */

typedef struct lw_pdf_line lw_pdf_line;

struct lw_pdf_line {
    lw_box box;
    float size;       /* the height of its widest word */
    float widest;     /* that word */
    float first_word; /* its width */
    size_t start;
    size_t length;
    bool starts_block;

    /* Of its block. */
    size_t block_lines;
    lw_box block;
    size_t side; /* how many gutters are at its left */
    size_t rank; /* in the order of reading */
    bool is_prose;

    lw_pdf_line *left; /* its neighbours in a row */
    lw_pdf_line *right;
    bool is_written;
};

void lw_pdf_page_begin_block(lw_pdf_page *page)
{
    page->starts_block = true;
}

lw_status lw_pdf_page_begin_line(lw_pdf_page *page, lw_box box)
{
    LW_TRY(LW_RESERVE(page->lines, page->capacity, page->count + 1));
    LW_TRY(LW_RESERVE(page->text, page->room, page->length + 1));
    page->lines[page->count] =
        (lw_pdf_line){box, .start = page->length, .starts_block = page->starts_block || page->count == 0};
    page->count++;
    page->starts_block = false;
    return LW_OK;
}

lw_status lw_pdf_page_add_text(lw_pdf_page *page, const char *text, size_t length)
{
    if (page->count > 0) {
        LW_TRY(LW_RESERVE(page->text, page->room, page->length + length));
        memcpy(page->text + page->length, text, length);
        page->length += length;
        page->lines[page->count - 1].length += length;
    }
    return LW_OK;
}

static float height_of(lw_box box)
{
    return box.bottom - box.top;
}

static float width_of(lw_box box)
{
    return box.right - box.left;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Poppler also ends a word where the font changes. */
lw_status lw_pdf_page_begin_word(lw_pdf_page *page, lw_box box)
{
    if (page->count == 0) {
        return LW_OK;
    }
    lw_pdf_line *line = &page->lines[page->count - 1];
    lw_box last = page->last_word;
    page->last_word = box;
    if (width_of(box) > line->widest) {
        line->widest = width_of(box);
        line->size = height_of(box);
    }
    if (line->length == 0) {
        line->first_word = width_of(box);
        return LW_OK;
    }
    if (fabsf(box.left - last.right) >= TOUCHING * height_of(box)) {
        return lw_pdf_page_add_text(page, " ", 1);
    }
    bool is_raised = box.bottom < last.bottom - height_of(last) / 5 && is_digit(page->text[page->length - 1]);
    return lw_pdf_page_add_text(page, "^", is_raised);
}

/* The character that starts at a byte, or that ends before it; 0 if there is none. */
static int32_t code_at(const char *text, size_t length, size_t at)
{
    int32_t code = 0;
    return utf8proc_iterate((const uint8_t *)text + at, (utf8proc_ssize_t)(length - at), &code) > 0 ? code
                                                                                                    : 0;
}

static int32_t code_before(const char *text, size_t at)
{
    return at > 0 ? code_at(text, at, lw_utf8_fit(text, at, at - 1)) : 0;
}

static bool is_small(int32_t code)
{
    return utf8proc_category(code) == UTF8PROC_CATEGORY_LL;
}

/* It starts with a small letter, and has three words or more. */
static bool is_in_sentence(const char *text, size_t length)
{
    return is_small(code_at(text, length, 0)) && memchr(text, ' ', length) != memrchr(text, ' ', length);
}

/* A column of a table is ragged, where prose fills its lines with words, and a table of contents with dots.
 */
static void measure_block(lw_pdf_line *lines, size_t count, const char *text)
{
    float left = INFINITY;
    float right = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        left = fminf(left, lines[i].box.left);
        right = fmaxf(right, lines[i].box.right);
    }
    size_t full = 0;
    size_t bytes = 0;
    size_t going_on = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        bool has_dots = memmem(text + lines[i].start, lines[i].length, LEADER, strlen(LEADER)) != NULL;
        full += lines[i].box.right - left >= FULL_LINE * (right - left) && !has_dots;
        bytes += lines[i].length;
        going_on += is_in_sentence(text + lines[i + 1].start, lines[i + 1].length);
    }
    bool is_wordy = bytes >= PROSE_BYTES * (count - 1) || (count > 3 && 2 * going_on >= count);
    for (size_t i = 0; i < count; i++) {
        lines[i].block_lines = count;
        lines[i].block = (lw_box){left, lines[0].box.top, right, lines[count - 1].box.bottom};
        lines[i].is_prose = count > 1 && 3 * full >= 2 * (count - 1) && is_wordy;
    }
}

static bool is_column(const lw_pdf_line *block)
{
    return block->is_prose && block->block_lines > 2;
}

/* A page on its way to the writer. */
typedef struct page_layout {
    lw_pdf_page *page;
    lw_writer *writer;
    float body_size;

    lw_pdf_line **sorted;              /* from the top, and in each row from the left */
    size_t next_row[MOST_GUTTERS + 1]; /* in that order, in each column */
    const lw_pdf_line *last;
    const lw_pdf_line *columns[MOST_COLUMNS]; /* the fullest row so far of the present table */
    size_t column_count;
} page_layout;

static void measure_page(page_layout *p)
{
    lw_pdf_page *page = p->page;
    float left = INFINITY;
    float right = -INFINITY;
    for (size_t first = 0, i = 0; i < page->count; i++) {
        const lw_pdf_line *line = &page->lines[i];
        left = fminf(left, line->box.left);
        right = fmaxf(right, line->box.right);
        page->bytes_by_size[(size_t)fminf(fmaxf(2 * line->size, 0), LW_TYPE_SIZES - 1)] += line->length;
        if (i + 1 == page->count || line[1].starts_block) {
            measure_block(page->lines + first, i + 1 - first, page->text);
            first = i + 1;
        }
    }
    size_t commonest = 0;
    for (size_t i = 0; i < LW_TYPE_SIZES; i++) {
        commonest = page->bytes_by_size[i] > page->bytes_by_size[commonest] ? i : commonest;
    }
    p->body_size = ((float)commonest + 0.5F) / 2;
    /* The right half may be prose where the left is none. */
    float gutter = INFINITY;
    for (const lw_pdf_line *line = page->lines; line < page->lines + page->count; line++) {
        float share = (line->box.left - left) / (right - left);
        if (is_column(line) && share > 0.48F && share < 0.58F) {
            gutter = fminf(gutter, line->box.left - 1);
        }
    }
    for (size_t i = 0; i < page->count; i++) {
        page->lines[i].side = page->lines[i].box.left >= gutter;
    }
}

static float middle_of(const lw_pdf_line *line)
{
    return (line->box.top + line->box.bottom) / 2;
}

static int compare(float a, float b, const lw_pdf_line *first, const lw_pdf_line *second)
{
    return a != b ? (a > b) - (a < b) : (first > second) - (first < second);
}

static int from_top(const void *a, const void *b)
{
    const lw_pdf_line *first = *(lw_pdf_line *const *)a;
    const lw_pdf_line *second = *(lw_pdf_line *const *)b;
    return compare(middle_of(first), middle_of(second), first, second);
}

static int from_left(const void *a, const void *b)
{
    const lw_pdf_line *first = *(lw_pdf_line *const *)a;
    const lw_pdf_line *second = *(lw_pdf_line *const *)b;
    return compare(first->box.left, second->box.left, first, second);
}

static bool is_upright(const lw_pdf_line *line)
{
    return line->length <= LW_UTF8_MAX_BYTES || width_of(line->box) > height_of(line->box);
}

static bool are_cells(const lw_pdf_line *left, const lw_pdf_line *right)
{
    return !left->is_prose && is_upright(left) && is_upright(right) && left->side == right->side;
}

/* Lines that stand side by side are the cells of a row, unless they are columns of prose. */
static void find_rows(page_layout *p)
{
    size_t count = p->page->count;
    for (size_t i = 0; i < count; i++) {
        p->sorted[i] = &p->page->lines[i];
    }
    qsort((void *)p->sorted, count, sizeof(lw_pdf_line *), from_top);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        const lw_pdf_line *highest = p->sorted[first];
        float reach = SAME_ROW * fminf(height_of(highest->box), 2 * p->body_size);
        while (end < count && middle_of(p->sorted[end]) - middle_of(highest) < reach) {
            end++;
        }
        qsort((void *)(p->sorted + first), end - first, sizeof(lw_pdf_line *), from_left);
        for (size_t i = first + 1; i < end; i++) {
            if (are_cells(p->sorted[i - 1], p->sorted[i])) {
                p->sorted[i - 1]->right = p->sorted[i];
                p->sorted[i]->left = p->sorted[i - 1];
            }
        }
    }
}

static const char *text_of(const page_layout *p, const lw_pdf_line *line)
{
    return p->page->text + line->start;
}

/* 1 for a letter that is written from the right, -1 for one from the left, and 0 for anything else. */
static int direction_of(int32_t code)
{
    int class = utf8proc_get_property(code)->bidi_class;
    return (class == UTF8PROC_BIDI_CLASS_R || class == UTF8PROC_BIDI_CLASS_AL) -
           (class == UTF8PROC_BIDI_CLASS_L);
}

static int lean_of(const char *text, size_t length)
{
    int lean = 0;
    for (size_t at = 0; at < length; at++) {
        lean += direction_of(code_at(text, length, at));
    }
    return lean;
}

/* A page's blocks, by their first lines, and where its columns of prose start, but for the first. */
typedef struct page_columns {
    lw_pdf_line *blocks[MOST_BLOCKS];
    size_t count;
    float gutters[MOST_GUTTERS];
    float ends[MOST_GUTTERS]; /* of the column before each */
    size_t gutter_count;
} page_columns;

/* The leftmost start past `least` of prose that has other prose at its left side. */
static bool find_gutter(page_columns *c, float least)
{
    float gutter = INFINITY;
    float end = -INFINITY;
    for (size_t i = 0; i < c->count; i++) {
        lw_box right = c->blocks[i]->block;
        for (size_t j = 0; is_column(c->blocks[i]) && right.left > least && j < c->count; j++) {
            lw_box left = c->blocks[j]->block;
            if (is_column(c->blocks[j]) && left.right < right.left && left.top < right.bottom &&
                right.top < left.bottom && right.left < gutter) {
                gutter = right.left;
            }
        }
    }
    for (size_t i = 0; i < c->count; i++) {
        end = is_column(c->blocks[i]) && c->blocks[i]->block.right < gutter
                  ? fmaxf(end, c->blocks[i]->block.right)
                  : end;
    }
    c->gutters[c->gutter_count] = gutter - fminf((gutter - end) / 4, 3);
    c->ends[c->gutter_count] = end;
    c->gutter_count += gutter < INFINITY;
    return gutter < INFINITY;
}

/* Counts from 1. A block that lies across a gutter, or starts in one, has 0. */
static size_t column_of(const page_columns *c, lw_box block)
{
    size_t column = 1;
    for (size_t i = 0; i < c->gutter_count; i++) {
        if (block.left < c->gutters[i] && (block.right > c->gutters[i] || block.left > c->ends[i])) {
            return 0;
        }
        column += block.left >= c->gutters[i];
    }
    return column;
}

static int by_rank(const void *a, const void *b)
{
    const lw_pdf_line *first = a;
    const lw_pdf_line *second = b;
    return (first->rank > second->rank) - (first->rank < second->rank);
}

/* Poppler goes back and forth between columns whose paragraphs stand apart. Here each is read to its end, or
 * down to a block that lies across them. */
static void order_columns(const page_layout *p)
{
    lw_pdf_page *page = p->page;
    page_columns c = {.count = 0};
    for (size_t i = 0; i < page->count; i += page->lines[i].block_lines) {
        if (c.count == MOST_BLOCKS) {
            return;
        }
        c.blocks[c.count++] = &page->lines[i];
    }
    for (float least = -INFINITY; c.gutter_count < MOST_GUTTERS && find_gutter(&c, least);) {
        least = c.gutters[c.gutter_count - 1] + NARROWEST * p->body_size;
    }
    if (c.gutter_count == 0) {
        return;
    }
    bool is_from_right = lean_of(page->text, page->length) > 0;
    for (size_t i = 0; i < c.count; i++) {
        size_t band = 0;
        for (size_t j = 0; j < c.count; j++) {
            band +=
                column_of(&c, c.blocks[j]->block) == 0 && c.blocks[j]->block.top <= c.blocks[i]->block.top;
        }
        size_t column = column_of(&c, c.blocks[i]->block);
        size_t turn = is_from_right && column > 0 ? c.gutter_count + 2 - column : column;
        for (size_t j = 0; j < c.blocks[i]->block_lines; j++) {
            c.blocks[i][j].side = column - (column > 0);
            c.blocks[i][j].rank =
                (band * (MOST_GUTTERS + 2) + turn) * page->count + (size_t)(c.blocks[i] + j - page->lines);
        }
    }
    qsort(page->lines, page->count, sizeof *page->lines, by_rank);
}

/* Poppler gives a word's letters from left to right, whatever the script. */
static void write_word(const page_layout *p, const char *text, size_t length)
{
    if (lean_of(text, length) <= 0) {
        lw_write_words(p->writer, text, length);
        return;
    }
    for (size_t start = 0; length > 0; length = start) {
        start = lw_utf8_fit(text, length, length - 1);
        while (start > 0 && is_digit(text[start]) && is_digit(text[start - 1])) {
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
            write_word(p, text + start, end - start);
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
    const char *text = text_of(p, line);
    if (lean_of(text, length) <= 0) {
        write_from_left(p, text, length);
        return;
    }
    for (size_t end = length; end > 0;) {
        size_t start = word_before(text, end);
        for (bool runs = lean_of(text + start, end - start) < 0; runs && start > 0;) {
            size_t earlier = word_before(text, start - 1);
            runs = lean_of(text + earlier, start - 1 - earlier) < 0;
            start = runs ? earlier : start;
        }
        lw_write_gap(p->writer, end < length ? LW_GAP_SPACE : LW_GAP_NONE);
        write_from_left(p, text + start, end - start);
        end = start - (start > 0);
    }
}

static bool is_in_row(const lw_pdf_line *line)
{
    return line->left || line->right;
}

/* Whether the next line's first word had no room in this one. */
static bool wraps(const lw_pdf_line *line, const lw_pdf_line *next)
{
    return line->box.right + line->size / 2 + next->first_word > line->block.right;
}

/* Whether a sentence goes on in another block, as it does at the top of a column, or under a hanging bullet.
 */
static bool runs_on(const page_layout *p, const lw_pdf_line *line, const lw_pdf_line *next)
{
    int32_t last = code_before(text_of(p, line), line->length);
    bool is_same_type =
        fminf(fabsf(line->size - next->size), fabsf(height_of(line->box) - height_of(next->box))) < 1;
    float drop = next->box.top - line->box.bottom;
    bool hangs = fabsf(drop) < height_of(line->box) * 0.6F && next->is_prose &&
                 next->box.left > line->box.left && line->box.right + next->first_word > next->block.right;
    return line->length >= PROSE_BYTES && (is_small(last) || last == ',' || last == '-') &&
           (hangs || is_small(code_at(text_of(p, next), next->length, 0))) && is_same_type;
}

/* Writes a line, and the gap before the `next`, if that goes on from it. */
static void write_joined(const page_layout *p, lw_pdf_line *line, const lw_pdf_line *next, bool flows)
{
    const char *text = text_of(p, line);
    bool has_hyphen =
        next && flows && line->length > 1 && text[line->length - 1] == '-' && text[line->length - 2] != ' ';
    bool is_split = has_hyphen && is_small(code_before(text, line->length - 1)) &&
                    is_small(code_at(text_of(p, next), next->length, 0));
    write_line(p, line, line->length - is_split);
    line->is_written = true;
    bool needs_no_space = next && utf8proc_charwidth(code_before(text, line->length)) > 1;
    if (next && !has_hyphen && !(flows && needs_no_space)) {
        lw_write_gap(p->writer, flows ? LW_GAP_SPACE : LW_GAP_LINE);
    }
}

typedef enum run_role {
    RUN_PARAGRAPH,
    RUN_FIRST_CELL,
    RUN_CELL
} run_role;

/* A line, and those that go on from it. */
static void write_run(page_layout *p, lw_pdf_line *line, run_role role)
{
    const lw_pdf_line *end = p->page->lines + p->page->count;
    for (;; line++) {
        const lw_pdf_line *next =
            line + 1 < end && !line[1].is_written && !is_in_row(line + 1) ? line + 1 : NULL;
        bool flows = next && (line->is_prose || role != RUN_PARAGRAPH) && wraps(line, next);
        if (next && next->starts_block) {
            flows = role == RUN_PARAGRAPH && runs_on(p, line, next);
            next = flows ? next : NULL;
        }
        next = role == RUN_FIRST_CELL && !flows ? NULL : next;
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
    return bytes > 1 && bytes < HEADING_BYTES && is_upright(line);
}

/* `label` is a bullet or a number that stands before it, or NULL. */
static void write_paragraph(page_layout *p, lw_pdf_line *label, lw_pdf_line *line)
{
    bool follows_item = label && p->last && p->last->left && !p->last->right;
    lw_write_gap(p->writer, follows_item || !line->starts_block ? LW_GAP_LINE : LW_GAP_PARAGRAPH);
    if (is_heading(p, line)) {
        lw_begin_heading(p->writer, 2, false);
    }
    if (label) {
        write_joined(p, label, NULL, false);
        lw_write_gap(p->writer, LW_GAP_SPACE);
    }
    write_run(p, line, RUN_PARAGRAPH);
    lw_end_heading(p->writer);
    p->last = line;
    p->column_count = 0;
}

static bool is_label(const page_layout *p, const lw_pdf_line *line)
{
    const char *text = text_of(p, line);
    bool is_near = line->right->box.left - line->box.right < 3 * line->size;
    bool is_number = line->length > 0 && (is_digit(*text) || strchr(".)", text[line->length - 1]));
    bool is_bullet = line->length > 0 && line->length == lw_utf8_length(*text) &&
                     direction_of(code_at(text, line->length, 0)) >= 0;
    return !line->right->right && is_near && line->length <= LABEL_BYTES && (is_number || is_bullet) &&
           p->column_count == 0;
}

static float distance(const lw_pdf_line *cell, const lw_pdf_line *column)
{
    return fminf(fabsf(cell->box.left - column->box.left), fabsf(cell->box.right - column->box.right));
}

/* A row that lacks cells gets empty ones, so that its others stay in their columns. */
static void write_cells(page_layout *p, lw_pdf_line *first)
{
    size_t count = 0;
    for (const lw_pdf_line *cell = first; cell; cell = cell->right) {
        count++;
    }
    lw_write_gap(p->writer, p->column_count > 0 ? LW_GAP_LINE : LW_GAP_PARAGRAPH);
    size_t spare = p->column_count - lw_min(p->column_count, count);
    size_t column = 0;
    for (lw_pdf_line *cell = first; cell; cell = cell->right, column++) {
        for (; spare > 0 && distance(cell, p->columns[column + 1]) < distance(cell, p->columns[column]);
             spare--) {
            lw_begin_cell(p->writer);
            column++;
        }
        lw_begin_cell(p->writer);
        write_run(p, cell, cell == first ? RUN_FIRST_CELL : RUN_CELL);
    }
    lw_end_row(p->writer);
    if (count >= p->column_count) {
        p->column_count = 0;
        for (const lw_pdf_line *cell = first; cell && p->column_count < MOST_COLUMNS; cell = cell->right) {
            p->columns[p->column_count++] = cell;
        }
    }
    p->last = first;
}

/* Poppler goes through a table by columns, so the rows above a line's own may be yet to come. */
static void write_rows(page_layout *p, const lw_pdf_line *line)
{
    while (!line->is_written) {
        lw_pdf_line *first = p->sorted[p->next_row[line->side]++];
        if (first->left || !first->right || first->side != line->side) {
            continue;
        }
        if (is_label(p, first)) {
            write_paragraph(p, first, first->right);
        } else {
            write_cells(p, first);
        }
    }
}

lw_status lw_pdf_page_write(lw_pdf_page *page, lw_writer *writer)
{
    page_layout p = {page, writer,
                     .sorted = (lw_pdf_line **)lw_alloc(page->count + 1, sizeof(lw_pdf_line *))};
    LW_TRY(p.sorted ? LW_OK : LW_ERROR_MEMORY);
    if (page->count > 0) {
        measure_page(&p);
        order_columns(&p);
        find_rows(&p);
    }
    for (size_t i = 0; i < page->count; i++) {
        lw_pdf_line *line = &page->lines[i];
        if (is_in_row(line)) {
            write_rows(&p, line);
        } else if (!line->is_written) {
            write_paragraph(&p, NULL, line);
        }
    }
    free((void *)p.sorted);
    page->count = page->length = 0;
    return writer->status;
}

void lw_pdf_page_free(lw_pdf_page *page)
{
    free(page->lines);
    free(page->text);
}
