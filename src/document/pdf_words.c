/* From Poppler's words to lines. */
#include <math.h>

#include "base/array.h"
#include "base/ascii.h"
#include "base/error.h"
#include "base/numbers.h"
#include "document/pdf_line.h"

enum {
    MOST_POINTS = 2048, /* of a page's width */
    LEAST_STARTS = 3,   /* at the edge of a table's column */
    MOST_WORDS = 256    /* in a line that may be cut into cells */
};

/* Gaps between words, as shares of their height. */
#define TOUCHING 0.08F
#define WIDE 0.55F

#define NARROW 0.35F       /* a word's width, as such a share */
#define PAST_A_LETTER 1.3F /* times its width, which is that of a space in a listing */
#define WIDER 1.8F         /* times a line's spaces */

typedef struct lw_pdf_word {
    lw_box box;
    uint32_t length; /* without the byte before it, which is room for a space */
    lw_pdf_start starts;
} lw_pdf_word;

void lw_pdf_page_begin(lw_pdf_page *page, lw_pdf_start what)
{
    page->starts = (lw_pdf_start)lw_max(page->starts, what);
}

static lw_status put(lw_pdf_page *page, const char *text, size_t length)
{
    LW_TRY(LW_RESERVE(page->text, page->room, page->length + length));
    memcpy(page->text + page->length, text, length);
    page->length += length;
    return LW_OK;
}

lw_status lw_pdf_page_begin_word(lw_pdf_page *page, lw_box box)
{
    LW_TRY(LW_RESERVE(page->words, page->word_capacity, page->word_count + 1));
    page->words[page->word_count] = (lw_pdf_word){box, 0, page->word_count > 0 ? page->starts : LW_PDF_BLOCK};
    page->word_count++;
    page->starts = LW_PDF_WORD;
    return put(page, " ", 1);
}

lw_status lw_pdf_page_add_text(lw_pdf_page *page, const char *text, size_t length)
{
    page->words[page->word_count - 1].length += (uint32_t)length;
    return put(page, text, length);
}

/* For a page whose text mostly runs up or down, as that of a wide table may. */
static void turn_upright(lw_pdf_page *page)
{
    size_t counts[2] = {0}; /* of words that are above the one before, and below it */
    size_t all = 0;
    for (size_t i = 1; i < page->word_count; i++) {
        lw_box last = page->words[i - 1].box;
        lw_box box = page->words[i].box;
        if (page->words[i].starts == LW_PDF_WORD) {
            counts[box.top > last.top] += fabsf(box.top - last.top) > fabsf(box.left - last.left);
            all++;
        }
    }
    bool runs_down = counts[1] > counts[0];
    for (size_t i = 0; i < page->word_count && 2 * counts[runs_down] > all; i++) {
        lw_box box = page->words[i].box;
        page->words[i].box = runs_down ? (lw_box){box.top, -box.right, box.bottom, -box.left}
                                       : (lw_box){-box.bottom, box.left, -box.top, box.right};
    }
}

/* Of a word that starts no line. */
static float gap_before(const lw_pdf_word *word)
{
    return word->box.left - word[-1].box.right;
}

/* The dots that lead to a page's number stand apart too. */
static bool is_after_wide_gap(const lw_pdf_word *word)
{
    if (word->starts != LW_PDF_WORD || lw_box_width(word->box) < NARROW * lw_box_height(word->box)) {
        return false;
    }
    float letter = (lw_box_width(word[-1].box) + lw_box_width(word->box)) /
                   (float)lw_max(word[-1].length + word->length, 1);
    return gap_before(word) >= fmaxf(WIDE * lw_box_height(word->box), PAST_A_LETTER * letter);
}

/* Poppler's line, and its neighbours in the block. */
typedef struct word_run {
    const lw_pdf_word *above;
    const lw_pdf_word *first;
    const lw_pdf_word *end;
    const lw_pdf_word *below_end;
} word_run;

typedef struct line_builder {
    lw_pdf_page *page;
    size_t read; /* of the page's text, which closes up where words touch */
    size_t written;
    uint8_t starts[MOST_POINTS]; /* the words that start a line or follow a wide gap, at each point */
} line_builder;

static size_t point_of(float x)
{
    return (size_t)lrintf(x) % MOST_POINTS;
}

/* Poppler runs cells together when they stand close. The gap between them is wider than a space, no word
 * above or below it closes it, and other lines start where it ends. */
static bool starts_cell(const line_builder *b, word_run run, const lw_pdf_word *word)
{
    if (!is_after_wide_gap(word) || run.below_end - run.above > 3L * MOST_WORDS ||
        b->starts[point_of(word->box.left)] < LEAST_STARTS) {
        return false;
    }
    float middle = word->box.left - gap_before(word) / 2;
    bool has_space = run.end - run.first == 2;
    for (const lw_pdf_word *other = run.above; other < run.below_end; other++) {
        if (other->box.left < middle && middle < other->box.right) {
            return false;
        }
        has_space |= run.first < other && other < run.end && WIDER * gap_before(other) < gap_before(word) &&
                     gap_before(other) >= TOUCHING * lw_box_height(other->box);
    }
    const lw_pdf_line *line = &b->page->lines[b->page->count - 1];
    bool is_label = word == run.first + 1 &&
                    (line->length <= lw_max(lw_utf8_length(*line->text), 2) ||
                     memchr(line->text, '.', line->length) || line->text[line->length - 1] == ')');
    return has_space && !is_label;
}

/* Poppler also ends a word where the font changes. */
static void join(line_builder *b, const lw_pdf_word *word)
{
    lw_box last = word[-1].box;
    char *text = b->page->text;
    if (fabsf(gap_before(word)) >= TOUCHING * lw_box_height(word->box)) {
        text[b->written++] = ' ';
    } else if (word->box.bottom < last.bottom - lw_box_height(last) / 5 && word[-1].length > 0 &&
               lw_is_digit(text[b->written - 1])) {
        text[b->written++] = '^';
    }
}

static lw_status add_word(line_builder *b, const lw_pdf_word *word, bool starts_line)
{
    lw_pdf_page *page = b->page;
    lw_box box = word->box;
    if (starts_line) {
        LW_TRY(LW_RESERVE(page->lines, page->capacity, page->count + 1));
        page->lines[page->count++] =
            (lw_pdf_line){box, .first_word = lw_box_width(box), .text = page->text + b->written,
                          .starts_block = word->starts == LW_PDF_BLOCK};
    } else {
        join(b, word);
    }
    memmove(page->text + b->written, page->text + b->read + 1, word->length);
    b->read += word->length + 1;
    b->written += word->length;

    lw_pdf_line *line = &page->lines[page->count - 1];
    line->length = (size_t)(page->text + b->written - line->text);
    line->box = (lw_box){fminf(line->box.left, box.left), fminf(line->box.top, box.top),
                         fmaxf(line->box.right, box.right), fmaxf(line->box.bottom, box.bottom)};
    if (lw_box_width(box) > line->widest) {
        line->widest = lw_box_width(box);
        line->size = lw_box_height(box);
    }
    return LW_OK;
}

static const lw_pdf_word *end_of_line(const lw_pdf_word *word, const lw_pdf_word *end)
{
    do {
        word++;
    } while (word < end && word->starts == LW_PDF_WORD);
    return word;
}

lw_status lw_pdf_make_lines(lw_pdf_page *page)
{
    turn_upright(page);
    line_builder b = {.page = page};
    const lw_pdf_word *end = page->words + page->word_count;
    for (const lw_pdf_word *word = page->words; word < end; word++) {
        uint8_t *count = &b.starts[point_of(word->box.left)];
        if (*count < LEAST_STARTS && (word->starts != LW_PDF_WORD || is_after_wide_gap(word))) {
            ++*count;
        }
    }
    for (word_run run = {.end = page->words}; run.end < end;) {
        run.above = run.end->starts == LW_PDF_BLOCK ? run.end : run.first;
        run.first = run.end;
        run.end = end_of_line(run.first, end);
        run.below_end = run.end < end && run.end->starts == LW_PDF_LINE ? end_of_line(run.end, end) : run.end;
        for (const lw_pdf_word *word = run.first; word < run.end; word++) {
            LW_TRY(add_word(&b, word, word == run.first || starts_cell(&b, run, word)));
        }
    }
    page->length = b.written;
    return LW_OK;
}
