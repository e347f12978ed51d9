/* A page of a PDF, from words in their boxes to headings, paragraphs and table rows. Poppler has already made
 * lines of the words and blocks of the lines, and has put the blocks in reading order. */
#ifndef LW_DOCUMENT_PDF_PAGE_H
#define LW_DOCUMENT_PDF_PAGE_H

#include "document/writer.h"

enum {
    LW_TYPE_SIZES = 128 /* half points */
};

typedef struct lw_box {
    float left;
    float top;
    float right;
    float bottom;
} lw_box;

typedef enum lw_pdf_start {
    LW_PDF_WORD,
    LW_PDF_LINE,
    LW_PDF_BLOCK
} lw_pdf_start;

/* Starts zeroed, and serves all the pages of a document. */
typedef struct lw_pdf_page {
    struct lw_pdf_word *words;
    size_t word_count;
    size_t word_capacity;
    lw_pdf_start starts; /* with the next word */
    char *text;
    size_t length;
    size_t room;
    struct lw_pdf_line *lines;
    size_t count;
    size_t capacity;

    bool keeps_words_whole; /* its maker does, unless it is told otherwise */

    /* Of all the pages so far. */
    uint64_t bytes_by_size[LW_TYPE_SIZES];
    uint64_t long_lines;
    uint64_t hyphens; /* at the ends of those */
} lw_pdf_page;

void lw_pdf_page_begin(lw_pdf_page *page, lw_pdf_start what);
lw_status lw_pdf_page_begin_word(lw_pdf_page *page, lw_box box);

/* To the word that has begun. */
lw_status lw_pdf_page_add_text(lw_pdf_page *page, const char *text, size_t length);

/* Leaves the page empty. */
lw_status lw_pdf_page_write(lw_pdf_page *page, lw_writer *writer);
void lw_pdf_page_free(lw_pdf_page *page);

#endif
