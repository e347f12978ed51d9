/* Poppler goes back and forth between columns whose paragraphs stand apart. Here each is read to its end, or
 * down to a block that lies across them. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "document/pdf_line.h"

enum {
    MOST_BLOCKS = 512, /* a page with more stays in Poppler's order */
    MOST_TRIES = 32,   /* for gutters */
    LEAST_ROWS = 3,    /* that tell a table from columns */
    ROW_LINES = 8      /* the most, on average */
};

#define FULL_LINE 0.8F /* of its block's width */
#define NARROWEST 6.0F /* of columns of prose, in heights of a line */
#define MARGIN 3.0F    /* points by which a line may stand out of its column */

static bool has_leader(const lw_pdf_line *line)
{
    return memmem(line->text, line->length, ". . . . .", strlen(". . . . .")) ||
           memmem(line->text, line->length, ".....", strlen("....."));
}

/* A column of a table is ragged, where prose fills its lines with words, and a table of contents with dots.
 */
static void measure_block(lw_pdf_line *lines, size_t count)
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
        full += lines[i].box.right - left >= FULL_LINE * (right - left) && !has_leader(&lines[i]);
        bytes += lines[i].length;
        going_on += lw_line_starts_small(&lines[i + 1]) && lw_line_words(&lines[i + 1]) >= 3;
    }
    bool is_wordy = bytes >= LW_PROSE_BYTES * (count - 1) || (count > 3 && 2 * going_on >= count);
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

typedef struct page_columns {
    lw_pdf_line **sorted; /* from the top */
    size_t line_count;
    lw_pdf_line *blocks[MOST_BLOCKS]; /* by their first lines */
    size_t count;
    float left; /* of all the text */
    float right;

    float gutters[LW_MOST_GUTTERS]; /* where each column starts, but for the first */
    float ends[LW_MOST_GUTTERS];    /* of the column before each */
    size_t gutter_count;
} page_columns;

/* Prose, and the start of the prose at its left side, or else of the page. */
typedef struct column_pair {
    const lw_pdf_line *block;
    float start;
} column_pair;

/* The leftmost prose past `least` that has other prose at its left side, or that starts at the middle. */
static column_pair find_pair(const page_columns *c, float least)
{
    column_pair pair = {NULL, c->left};
    for (size_t i = 0; i < c->count; i++) {
        lw_box right = c->blocks[i]->block;
        if (!is_column(c->blocks[i]) || right.left <= least ||
            (pair.block && right.left >= pair.block->block.left)) {
            continue;
        }
        float start = -INFINITY;
        for (size_t j = 0; j < c->count; j++) {
            lw_box left = c->blocks[j]->block;
            if (is_column(c->blocks[j]) && left.right < right.left && left.top < right.bottom &&
                right.top < left.bottom) {
                start = fmaxf(start, left.left);
            }
        }
        float share = (right.left - c->left) / (c->right - c->left);
        if (start > -INFINITY || (c->gutter_count == 0 && share > 0.48F && share < 0.58F)) {
            pair = (column_pair){c->blocks[i], fmaxf(start, c->left)};
        }
    }
    return pair;
}

/* A line at which a cell might start, and those up to the next. */
typedef struct strip_part {
    float first; /* the middles of its lines; the last is that before the next white space */
    float last;
    bool follows_space;
} strip_part;

/* An upright strip of the page. */
typedef struct page_strip {
    float left;
    float right;
    size_t lines;
    strip_part parts[MOST_BLOCKS];
    size_t count;
} page_strip;

static bool is_in_strip(const lw_pdf_line *line, const page_strip *strip)
{
    return line->box.left >= strip->left - MARGIN && line->box.right < strip->right;
}

static void find_parts(page_strip *strip, const page_columns *c, float leading)
{
    const lw_pdf_line *last = NULL;
    strip_part *paragraph = strip->parts;
    for (size_t i = 0; i < c->line_count && strip->count < MOST_BLOCKS; i++) {
        const lw_pdf_line *line = c->sorted[i];
        float middle = lw_line_middle(line);
        if (!is_in_strip(line, strip) || (last && lw_line_drop(last, line) < LW_LEVEL * line->size)) {
            continue;
        }
        bool follows_space = !last || lw_line_drop(last, line) > leading + LW_LOOSER * line->size;
        if (follows_space || !lw_line_starts_small(line) || !lw_line_wraps(last, line, last->block.right)) {
            paragraph = follows_space ? &strip->parts[strip->count] : paragraph;
            strip->parts[strip->count++] = (strip_part){middle, middle, follows_space};
        }
        paragraph->last = middle;
        strip->lines++;
        last = line;
    }
}

/* The least distance between two lines of a block. */
static float leading_of(const lw_pdf_line *block)
{
    float leading = INFINITY;
    for (size_t i = 1; i < block->block_lines; i++) {
        float drop = lw_line_drop(&block[i - 1], &block[i]);
        leading = drop > LW_LEVEL * block[i].size ? fminf(leading, drop) : leading;
    }
    return leading;
}

/* Of a strip's paragraphs from `top` to `bottom`. */
typedef struct strip_tally {
    size_t all;
    size_t paired; /* with a part of the other strip that starts beside it, or has its centre there */
} strip_tally;

static strip_tally pair_off(const page_strip *strip, const page_strip *other, lw_box within, float level)
{
    strip_tally tally = {0};
    for (const strip_part *part = strip->parts; part < strip->parts + strip->count; part++) {
        if (!part->follows_space || part->last < within.top || part->first > within.bottom) {
            continue;
        }
        bool is_paired = false;
        for (const strip_part *beside = other->parts; beside < other->parts + other->count; beside++) {
            float above = part->first - beside->first;
            is_paired |= fabsf(above) < level ||
                         (beside->follows_space && fabsf(above + part->last - beside->last) < level);
        }
        tally.all++;
        tally.paired += is_paired;
    }
    return tally;
}

/* Where a cell starts after white space, so does the one beside it. The paragraphs of two columns do so only
 * by chance. The lines of cells are no prose. */
static bool take_as_table(const page_columns *c, column_pair pair)
{
    float gutter = pair.block->block.left;
    float level = LW_LEVEL * pair.block->size;
    page_strip left = {.left = pair.start, .right = gutter};
    page_strip right = {.left = gutter, .right = pair.block->block.right + 3 * pair.block->size};
    float leading = leading_of(pair.block);
    find_parts(&left, c, leading);
    find_parts(&right, c, leading);

    lw_box within = {.top = INFINITY, .bottom = -INFINITY};
    for (size_t i = 0; i < right.count; i++) {
        within.top = fminf(within.top, right.parts[i].first - level);
        within.bottom = fmaxf(within.bottom, right.parts[i].last + level);
    }
    strip_tally first = pair_off(&left, &right, within, level);
    strip_tally second = pair_off(&right, &left, within, level);
    size_t rows = lw_max(first.paired, second.paired);
    bool is_table = rows >= LEAST_ROWS && right.lines <= ROW_LINES * rows &&
                    4 * (first.paired + second.paired) >= 3 * (first.all + second.all);
    for (size_t i = 0; is_table && i < c->line_count; i++) {
        lw_pdf_line *line = c->sorted[i];
        float middle = lw_line_middle(line);
        line->is_prose &= !is_in_strip(line, &left) || middle < within.top || middle > within.bottom;
    }
    return is_table;
}

static void add_gutter(page_columns *c, float start)
{
    float end = -INFINITY;
    for (size_t i = 0; i < c->count; i++) {
        lw_box block = c->blocks[i]->block;
        end = is_column(c->blocks[i]) && block.right < start ? fmaxf(end, block.right) : end;
    }
    end = end > -INFINITY ? end : start - 4 * MARGIN;
    c->gutters[c->gutter_count] = start - fminf((start - end) / 4, MARGIN);
    c->ends[c->gutter_count++] = end;
}

static void find_gutters(page_columns *c, float body_size)
{
    float least = -INFINITY;
    for (size_t tries = 0; tries < MOST_TRIES && c->gutter_count < LW_MOST_GUTTERS; tries++) {
        column_pair pair = find_pair(c, least);
        if (!pair.block) {
            return;
        }
        least = pair.block->block.left + body_size;
        if (!take_as_table(c, pair)) {
            add_gutter(c, pair.block->block.left);
            least = c->gutters[c->gutter_count - 1] + NARROWEST * body_size;
        }
    }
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

static int from_top(const void *a, const void *b)
{
    const lw_pdf_line *first = *(lw_pdf_line *const *)a;
    const lw_pdf_line *second = *(lw_pdf_line *const *)b;
    return lw_compare_lines(lw_line_middle(first), lw_line_middle(second), first, second);
}

static int by_rank(const void *a, const void *b)
{
    const lw_pdf_line *first = a;
    const lw_pdf_line *second = b;
    return (first->rank > second->rank) - (first->rank < second->rank);
}

static void rank_lines(lw_pdf_page *page, const page_columns *c)
{
    bool is_from_right = lw_text_lean(page->text, page->length) > 0;
    for (size_t i = 0; i < c->count; i++) {
        size_t band = 0;
        for (size_t j = 0; j < c->count; j++) {
            band +=
                column_of(c, c->blocks[j]->block) == 0 && c->blocks[j]->block.top <= c->blocks[i]->block.top;
        }
        size_t column = column_of(c, c->blocks[i]->block);
        size_t turn = is_from_right && column > 0 ? c->gutter_count + 2 - column : column;
        for (size_t j = 0; j < c->blocks[i]->block_lines; j++) {
            c->blocks[i][j].side = column - (column > 0);
            c->blocks[i][j].rank = (band * (LW_MOST_GUTTERS + 2) + turn) * page->count +
                                   (size_t)(c->blocks[i] + j - page->lines);
        }
    }
}

void lw_pdf_order_columns(lw_pdf_page *page, lw_pdf_line **sorted, float body_size)
{
    page_columns c = {sorted, page->count, .left = INFINITY, .right = -INFINITY};
    for (size_t first = 0, i = 0; i < page->count; i++) {
        sorted[i] = &page->lines[i];
        c.left = fminf(c.left, sorted[i]->box.left);
        c.right = fmaxf(c.right, sorted[i]->box.right);
        if (i + 1 == page->count || page->lines[i + 1].starts_block) {
            measure_block(page->lines + first, i + 1 - first);
            first = i + 1;
        }
    }
    for (size_t i = 0; i < page->count; i += page->lines[i].block_lines) {
        if (c.count == MOST_BLOCKS) {
            return;
        }
        c.blocks[c.count++] = &page->lines[i];
    }
    qsort((void *)sorted, page->count, sizeof(lw_pdf_line *), from_top);
    find_gutters(&c, body_size);
    if (c.gutter_count > 0) {
        rank_lines(page, &c);
        qsort(page->lines, page->count, sizeof *page->lines, by_rank);
    }
}
