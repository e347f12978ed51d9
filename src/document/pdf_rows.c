/* Tables, from where lines stand, since Poppler tells nothing of rules. Lines that stand side by side are a
 * level. A table is a run of levels that keep to the same columns, and a row is a level with those that go on
 * with its cells. */
#include <math.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/numbers.h"
#include "document/pdf_line.h"

enum {
    MOST_COLUMNS = 64,
    CELL_LINES = 12, /* more prose than this is in no cell that has another at its right */
    WIDE_BYTES = 15, /* in a line of Chinese that may have wrapped */
    LEAST_GAPS = 3,
    HEAD_LINES = 4, /* above a table's first level of several */
    LABEL_BYTES = 10
};

/* Between the middles of two lines, in their heights: less than which they overlap, and the most within a
 * cell and within a table. */
#define OVERLAPPING 0.75F
#define WIDEST_LEADING 1.6F
#define WIDEST_GAP 2.8F

/* Lines from the left. */
typedef struct page_level {
    lw_pdf_line **lines;
    size_t count;
} page_level;

typedef struct table_column {
    float left;
    float right;
    float widest; /* of its lines */
} table_column;

typedef struct page_table {
    lw_pdf_line **lines; /* by levels */
    size_t count;
    table_column columns[MOST_COLUMNS];
    size_t column_count;
    float leading;  /* the least distance between two lines of a column */
    bool is_spaced; /* more rows than its head stand apart */
} page_table;

typedef struct table_row {
    lw_pdf_line *first[MOST_COLUMNS]; /* of each cell, or NULL */
    lw_pdf_line *last[MOST_COLUMNS];
    size_t cells;
    const lw_pdf_line *lowest;
    bool is_head;
    bool stands_apart; /* from the row before; a head does if any row does */
} table_row;

/* Lines that are not upright go last, and are in no row. */
static size_t side_of(const lw_pdf_line *line)
{
    return lw_line_is_upright(line) ? line->side : LW_MOST_GUTTERS + 1;
}

static int from_top(const void *a, const void *b)
{
    const lw_pdf_line *first = *(lw_pdf_line *const *)a;
    const lw_pdf_line *second = *(lw_pdf_line *const *)b;
    return side_of(first) != side_of(second)
               ? (int)side_of(first) - (int)side_of(second)
               : lw_compare_lines(lw_line_middle(first), lw_line_middle(second), first, second);
}

static int from_left(const void *a, const void *b)
{
    const lw_pdf_line *first = *(lw_pdf_line *const *)a;
    const lw_pdf_line *second = *(lw_pdf_line *const *)b;
    return lw_compare_lines(first->box.left, second->box.left, first, second);
}

/* Gives the count of the upright lines. */
static size_t sort_into_levels(lw_pdf_page *page, lw_pdf_line **sorted, float body_size)
{
    size_t count = 0;
    for (size_t i = 0; i < page->count; i++) {
        sorted[i] = &page->lines[i];
        count += lw_line_is_upright(sorted[i]);
    }
    qsort((void *)sorted, page->count, sizeof(lw_pdf_line *), from_top);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        const lw_pdf_line *highest = sorted[first];
        float reach = LW_LEVEL * fminf(lw_box_height(highest->box), 2 * body_size);
        while (end < count && sorted[end]->side == highest->side &&
               lw_line_drop(highest, sorted[end]) < reach) {
            end++;
        }
        qsort((void *)(sorted + first), end - first, sizeof(lw_pdf_line *), from_left);
        sorted[end - 1]->ends_level = true;
    }
    return count;
}

static page_level take_level(lw_pdf_line **lines)
{
    page_level level = {lines, 1};
    while (!lines[level.count - 1]->ends_level) {
        level.count++;
    }
    return level;
}

/* A bullet or a number, and a line just after it. */
static bool is_labeled(page_level level)
{
    const lw_pdf_line *label = level.lines[0];
    if (level.count != 2 || label->length == 0 || label->length > LABEL_BYTES) {
        return false;
    }
    bool is_number = lw_is_digit(*label->text) || lw_is_among(label->text[label->length - 1], ".)");
    bool is_bullet =
        label->length == lw_utf8_length(*label->text) && lw_text_lean(label->text, label->length) >= 0;
    return (is_number || is_bullet) && level.lines[1]->box.left - label->box.right < 3 * label->size;
}

/* Negative if they overlap. */
static float distance(const lw_pdf_line *line, table_column column)
{
    return fmaxf(column.left - line->box.right, line->box.left - column.right);
}

/* A heading may be centred over short cells, and so touch none of them. */
static size_t nearest_column(const page_table *t, const lw_pdf_line *line)
{
    size_t nearest = 0;
    for (size_t i = 1; i < t->column_count; i++) {
        nearest = distance(line, t->columns[i]) < distance(line, t->columns[nearest]) ? i : nearest;
    }
    return nearest;
}

static table_column widen(table_column column, lw_box box)
{
    return (table_column){fminf(column.left, box.left), fmaxf(column.right, box.right),
                          fmaxf(column.widest, lw_box_width(box))};
}

/* Makes a column for each line that touches none. */
static bool add_columns(page_table *t, page_level level)
{
    table_column columns[2 * MOST_COLUMNS];
    size_t moved[MOST_COLUMNS];
    size_t count = 0;
    for (size_t kept = 0, i = 0; kept < t->column_count || i < level.count; count++) {
        lw_pdf_line *line = i < level.count ? level.lines[i] : NULL;
        bool is_new = kept == t->column_count || (line && line->box.right <= t->columns[kept].left);
        columns[count] = is_new ? (table_column){INFINITY, -INFINITY, 0} : t->columns[kept];
        if (!is_new) {
            moved[kept++] = count;
        }
        if (line && (is_new || distance(line, columns[count]) < 0)) {
            columns[count] = widen(columns[count], line->box);
            level.lines[i++]->column = count;
        }
        bool is_text = is_new && line && line->is_prose && line->block_lines > CELL_LINES;
        if (t->count > 0 && (is_text || (count > 0 && columns[count].left < columns[count - 1].right))) {
            return false;
        }
    }
    if (count > lw_min(lw_max(level.count, t->column_count + 1), MOST_COLUMNS)) {
        return false;
    }
    for (size_t i = 0; i < t->count; i++) {
        t->lines[i]->column = moved[t->lines[i]->column];
    }
    memcpy(t->columns, columns, count * sizeof *columns);
    t->column_count = count;
    return true;
}

static size_t column_of(const page_table *t, page_level level, size_t i)
{
    return level.count == t->column_count ? i : nearest_column(t, level.lines[i]);
}

static bool fit_columns(page_table *t, page_level level)
{
    for (size_t i = 0; i < level.count; i++) {
        lw_box box = level.lines[i]->box;
        size_t at = column_of(t, level, i);
        if (level.count > t->column_count || (i > 0 && at <= column_of(t, level, i - 1)) ||
            (at > 0 && box.left < t->columns[at - 1].right) ||
            (at + 1 < t->column_count && box.right > t->columns[at + 1].left)) {
            return false;
        }
    }
    for (size_t i = 0; i < level.count; i++) {
        level.lines[i]->column = column_of(t, level, i);
    }
    for (size_t i = 0; i < level.count && level.count > 1; i++) { /* a line by itself may be in no cell */
        table_column *column = &t->columns[level.lines[i]->column];
        if (level.count == t->column_count || distance(level.lines[i], *column) < 0) {
            *column = widen(*column, level.lines[i]->box);
        }
    }
    return true;
}

static bool may_follow(const page_table *t, page_level level, bool follows_row)
{
    const lw_pdf_line *last = t->lines[t->count - 1];
    for (size_t i = 0; i + 1 < level.count; i++) {
        if (level.lines[i]->is_prose && level.lines[i]->block_lines > CELL_LINES) {
            return false;
        }
    }
    return last->side == level.lines[0]->side &&
           lw_line_drop(last, level.lines[0]) <= WIDEST_GAP * last->size &&
           (follows_row || !is_labeled(level));
}

/* Gives each line its column, for as long as the levels fit. `count` lines follow the table's start. */
static void gather(page_table *t, page_level level, size_t count)
{
    while (level.count <= MOST_COLUMNS &&
           (fit_columns(t, level) || (level.count > 1 && add_columns(t, level)))) {
        t->count += level.count;
        bool is_row = level.count > 1;
        if (t->count == count) {
            return;
        }
        level = take_level(t->lines + t->count);
        if (!may_follow(t, level, is_row)) {
            return;
        }
    }
}

/* Cells that are centred or that stand on a line may start before any other. `before` lines precede the
 * table. */
static void gather_head(page_table *t, size_t before)
{
    for (size_t i = 0; i < lw_min(before, HEAD_LINES); i++) {
        lw_pdf_line *line = t->lines[-1];
        bool is_alone = i + 1 == before || t->lines[-2]->ends_level;
        float reach = nearest_column(t, line) > 0 ? WIDEST_LEADING : OVERLAPPING;
        if (!is_alone || !line->ends_level || line->row || line->side != t->lines[0]->side ||
            lw_line_drop(line, t->lines[0]) > reach * line->size ||
            !fit_columns(t, (page_level){t->lines - 1, 1})) {
            return;
        }
        t->lines--;
        t->count++;
    }
}

static bool is_next_line(const page_table *t, const lw_pdf_line *above, const lw_pdf_line *line)
{
    return lw_line_drop(above, line) <=
           fminf(t->leading + LW_LOOSER * line->size, WIDEST_LEADING * line->size);
}

/* Gives the count of the gaps between levels that are wider than the leading. */
static size_t measure_leading(page_table *t)
{
    const lw_pdf_line *last[MOST_COLUMNS] = {NULL};
    for (size_t i = 0; i < t->count; i++) {
        const lw_pdf_line *line = t->lines[i];
        float drop = last[line->column] ? lw_line_drop(last[line->column], line) : 0;
        t->leading = drop >= OVERLAPPING * line->size ? fminf(t->leading, drop) : t->leading;
        last[line->column] = line;
    }
    size_t gaps = 0;
    for (size_t i = 1; i < t->count; i++) {
        gaps += !is_next_line(t, t->lines[i - 1], t->lines[i]);
    }
    return gaps;
}

typedef enum sequel {
    SEQUEL_NO,
    SEQUEL_HARDLY,
    SEQUEL_MAYBE,
    SEQUEL_YES,
    SEQUELS
} sequel;

static bool is_figure(const lw_pdf_line *line)
{
    bool has_digit = false;
    for (size_t i = 0; i < line->length; i++) {
        has_digit |= lw_is_digit(line->text[i]);
    }
    return has_digit && lw_line_words(line) == 1;
}

/* As two figures or dates are, or lines that start with the same word. */
static bool are_alike(const lw_pdf_line *above, const lw_pdf_line *line)
{
    const char *space = memchr(line->text, ' ', line->length);
    size_t word = space ? (size_t)(space + 1 - line->text) : line->length;
    if (word == 0 || above->length == 0) {
        return false;
    }
    return (is_figure(above) && is_figure(line)) ||
           (lw_line_words(above) == lw_line_words(line) &&
            ((lw_is_digit(*above->text) && lw_is_digit(*line->text)) ||
             (word <= above->length && memcmp(above->text, line->text, word) == 0)));
}

/* An indented paragraph, and no line that is centred or ends at the right. */
static bool is_set_off(const lw_pdf_line *above, const lw_pdf_line *line)
{
    float indent = line->box.left - above->box.left;
    float lack = above->box.right - line->box.right;
    return line->starts_block && indent > line->size / 2 && fabsf(lack - indent) > 1 && fabsf(lack) > 1;
}

/* Whether a line goes on with the words of the one above it. The longest of short cells also seems to wrap.
 */
static sequel judge_sequel(const page_table *t, const lw_pdf_line *above, const lw_pdf_line *line)
{
    float widest = t->columns[line->column].widest;
    if (are_alike(above, line) || is_set_off(above, line) ||
        !lw_line_wraps(above, line, above->box.left + widest)) {
        return SEQUEL_NO;
    }
    size_t words = lw_line_words(above);
    bool is_open = above->length > 1 && lw_is_among(above->text[above->length - 1], ",-");
    bool is_full = lw_line_ends_wide(above) && above->length >= WIDE_BYTES &&
                   lw_box_width(above->box) + above->size > widest;
    if (is_open || is_full || (words > 1 && lw_line_starts_small(line)) || (words > 2 && line->column > 0)) {
        return SEQUEL_YES;
    }
    return words > 1 || lw_line_starts_small(line) ? SEQUEL_MAYBE : SEQUEL_HARDLY;
}

/* For a level that has a line in the first column, where a new row would have one too. */
static bool goes_on_first(const page_table *t, const table_row *row, const lw_pdf_line *first,
                          const size_t counts[SEQUELS], bool is_shorter)
{
    bool has_words = lw_line_words(row->last[0]) > 1;
    bool is_in_phrase = lw_line_starts_small(first) && !lw_line_starts_small(row->first[0]);
    if (row->stands_apart && counts[SEQUEL_NO] == 0) {
        return is_in_phrase || (is_shorter && (t->is_spaced || row->is_head)) ||
               (counts[SEQUEL_YES] > 0 && (has_words || t->is_spaced));
    }
    if (counts[SEQUEL_NO] + counts[SEQUEL_HARDLY] > 0) {
        return row->stands_apart && t->is_spaced && counts[SEQUEL_YES] > counts[SEQUEL_NO];
    }
    return (is_in_phrase && counts[SEQUEL_YES] > row->is_head) ||
           (is_shorter && judge_sequel(t, row->last[0], first) == SEQUEL_YES) ||
           (has_words && counts[SEQUEL_YES] > 1 && row->first[0] != row->last[0]);
}

/* Rows are often no further apart than the lines of a cell, and then only the words tell. */
static bool goes_on(const page_table *t, const table_row *row, page_level level)
{
    size_t counts[SEQUELS] = {0};
    size_t below = 0;
    for (size_t i = 0; i < level.count; i++) {
        const lw_pdf_line *above = row->last[level.lines[i]->column];
        if (above && !is_next_line(t, above, level.lines[i])) {
            return false;
        }
        if (above) {
            counts[judge_sequel(t, above, level.lines[i])]++;
            below++;
        }
    }
    const lw_pdf_line *first = level.lines[0];
    if (counts[SEQUEL_NO] == 0 &&
        lw_line_drop(row->lowest, first) < OVERLAPPING * fminf(t->leading, WIDEST_LEADING * first->size)) {
        return true; /* as where cells are centred */
    }
    if (first->column == 0 && row->first[0] && row->last[0]) {
        return goes_on_first(t, row, first, counts, below < lw_max(row->cells, level.count));
    }
    size_t against = counts[SEQUEL_NO] + (row->stands_apart && t->is_spaced ? 0 : counts[SEQUEL_HARDLY]);
    return below > 0 &&
           (against == 0 || counts[SEQUEL_YES] > against || (level.count == 1 && row->cells > 1));
}

static void add_to_row(table_row *row, page_level level)
{
    for (size_t i = 0; i < level.count; i++) {
        lw_pdf_line *line = level.lines[i];
        row->cells += !row->first[line->column];
        *(row->first[line->column] ? &row->last[line->column]->next : &row->first[line->column]) = line;
        row->last[line->column] = line;
    }
    row->lowest = level.lines[0];
}

/* One cell by itself is no row, but a paragraph. */
static void link_row(const table_row *row, size_t columns)
{
    lw_pdf_line *first = NULL;
    for (size_t i = columns; i-- > 0 && row->cells > 1;) {
        if (row->first[i]) {
            row->last[i]->next = first;
            first = row->first[i];
        }
    }
    for (lw_pdf_line *line = first; line; line = line->next) {
        line->row = first;
    }
}

static void divide_into_rows(page_table *t)
{
    size_t gaps = measure_leading(t);
    t->is_spaced = gaps >= LEAST_GAPS;
    table_row row = {.is_head = true, .stands_apart = gaps > 0};
    for (size_t at = 0; at < t->count;) {
        page_level level = take_level(t->lines + at);
        (void)fit_columns(t, level); /* the table may have gained columns since */
        if (at > 0 && !goes_on(t, &row, level)) {
            link_row(&row, t->column_count);
            row = (table_row){.stands_apart = !is_next_line(t, row.lowest, level.lines[0])};
        }
        add_to_row(&row, level);
        at += level.count;
    }
    link_row(&row, t->column_count);
}

/* On average. The lines of a cell in the same type are no further apart. */
static float leading_of_prose(const lw_pdf_page *page, float body_size)
{
    float sum = 0;
    size_t count = 0;
    for (const lw_pdf_line *line = page->lines + 1; line < page->lines + page->count; line++) {
        if (line->is_prose && !line->starts_block && fabsf(line->size - body_size) < 0.5F &&
            lw_line_drop(line - 1, line) >= OVERLAPPING * line->size) {
            sum += lw_line_drop(line - 1, line);
            count++;
        }
    }
    return count > 0 ? sum / (float)count : INFINITY;
}

/* Prose is in no row with what stands at its right. */
static page_level without_prose(page_level level)
{
    size_t start = level.count - 1;
    while (start > 0 && !level.lines[start - 1]->is_prose) {
        start--;
    }
    return (page_level){level.lines + start, level.count - start};
}

void lw_pdf_find_rows(lw_pdf_page *page, lw_pdf_line **sorted, float body_size)
{
    size_t count = sort_into_levels(page, sorted, body_size);
    float leading = leading_of_prose(page, body_size);
    for (size_t at = 0; at < count;) {
        page_level level = without_prose(take_level(sorted + at));
        page_table table = {
            .lines = level.lines,
            .leading = fabsf(level.lines[level.count - 1]->size - body_size) < 0.5F ? leading : INFINITY};
        at = (size_t)(level.lines - sorted);
        if (is_labeled(level)) {
            level.lines[0]->is_label = true;
            level.lines[0]->next = level.lines[1];
            level.lines[0]->row = level.lines[1]->row = level.lines[0];
        } else if (level.count > 1 && level.count <= MOST_COLUMNS) {
            gather(&table, level, count - at);
            level.count = table.count;
            gather_head(&table, at);
            divide_into_rows(&table);
        }
        at += level.count;
    }
}
