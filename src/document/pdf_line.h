/* A line of a PDF's page, and the stages that find its part in the page. */
#ifndef LW_DOCUMENT_PDF_LINE_H
#define LW_DOCUMENT_PDF_LINE_H

#include <utf8proc.h>

#include "base/utf8.h"
#include "document/pdf_page.h"

enum {
    LW_PROSE_BYTES = 28, /* in a line, on average */
    LW_MOST_GUTTERS = 7
};

/* Shares of a line's height: between the middles of two that stand side by side, and by which a gap between
 * paragraphs or rows is more than one between lines. */
#define LW_LEVEL 0.4F
#define LW_LOOSER 0.12F

typedef struct lw_pdf_line lw_pdf_line;

struct lw_pdf_line {
    lw_box box;
    float size;       /* the height of its widest word */
    float widest;     /* that word */
    float first_word; /* its width */
    const char *text;
    size_t length;
    bool starts_block;

    /* Of its block. */
    size_t block_lines;
    lw_box block;
    size_t side; /* how many gutters are at its left */
    size_t rank; /* in the order of reading */
    bool is_prose;

    /* Of its row: a table's, or a label and the first line after it. */
    lw_pdf_line *row;  /* the first line of the first cell, or NULL */
    lw_pdf_line *next; /* in its cell, or else in the next one */
    size_t column;
    bool ends_level; /* no line stands at its right */
    bool is_label;

    bool is_written;
};

/* pdf_words.c */
lw_status lw_pdf_make_lines(lw_pdf_page *page);

/* The other two take room for a pointer to each line. */

/* pdf_columns.c: tells prose from the rest, and puts the lines of columns in the order of reading. */
void lw_pdf_order_columns(lw_pdf_page *page, lw_pdf_line **sorted, float body_size);

/* pdf_rows.c: links the lines of each row, and leaves all lines sorted by their sides, and from the top. */
void lw_pdf_find_rows(lw_pdf_page *page, lw_pdf_line **sorted, float body_size);

static inline float lw_box_height(lw_box box)
{
    return box.bottom - box.top;
}

static inline float lw_box_width(lw_box box)
{
    return box.right - box.left;
}

static inline float lw_line_middle(const lw_pdf_line *line)
{
    return (line->box.top + line->box.bottom) / 2;
}

static inline float lw_line_drop(const lw_pdf_line *above, const lw_pdf_line *below)
{
    return lw_line_middle(below) - lw_line_middle(above);
}

/* For qsort(): by a key, and else as the lines stand in memory. */
static inline int lw_compare_lines(float a, float b, const lw_pdf_line *first, const lw_pdf_line *second)
{
    return a != b ? (a > b) - (a < b) : (first > second) - (first < second);
}

static inline bool lw_line_is_upright(const lw_pdf_line *line)
{
    return line->length <= LW_UTF8_MAX_BYTES || lw_box_width(line->box) > lw_box_height(line->box);
}

/* Whether a line's first word had no room in the one above. */
static inline bool lw_line_wraps(const lw_pdf_line *above, const lw_pdf_line *below, float right)
{
    return above->box.right + above->size / 2 + below->first_word > right;
}

/* The character that starts at a byte, or that ends before it; 0 if there is none. */
static inline int32_t lw_code_at(const char *text, size_t length, size_t at)
{
    int32_t code = 0;
    return utf8proc_iterate((const uint8_t *)text + at, (utf8proc_ssize_t)(length - at), &code) > 0 ? code
                                                                                                    : 0;
}

static inline int32_t lw_code_before(const char *text, size_t at)
{
    return at > 0 ? lw_code_at(text, at, lw_utf8_fit(text, at, at - 1)) : 0;
}

static inline bool lw_is_small(int32_t code)
{
    return utf8proc_category(code) == UTF8PROC_CATEGORY_LL;
}

static inline bool lw_line_starts_small(const lw_pdf_line *line)
{
    return lw_is_small(lw_code_at(line->text, line->length, 0));
}

/* As Chinese and Japanese do, which put no space between words. */
static inline bool lw_line_ends_wide(const lw_pdf_line *line)
{
    return utf8proc_charwidth(lw_code_before(line->text, line->length)) > 1;
}

static inline size_t lw_line_words(const lw_pdf_line *line)
{
    size_t words = 1;
    for (size_t i = 0; i < line->length; i++) {
        words += line->text[i] == ' ';
    }
    return words;
}

/* The letters that are written from the right, less those that are written from the left. */
static inline int lw_text_lean(const char *text, size_t length)
{
    int lean = 0;
    for (size_t at = 0; at < length; at++) {
        int class = utf8proc_get_property(lw_code_at(text, length, at))->bidi_class;
        lean += (class == UTF8PROC_BIDI_CLASS_R || class == UTF8PROC_BIDI_CLASS_AL) -
                (class == UTF8PROC_BIDI_CLASS_L);
    }
    return lean;
}

#endif
