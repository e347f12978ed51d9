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

/* Starts zeroed, and serves all the pages of a document. */
typedef struct lw_pdf_page {
    struct lw_pdf_line *lines;
    size_t count;
    size_t capacity;
    char *text;
    size_t length;
    size_t room;
    bool starts_block;
    lw_box last_word;
    uint64_t bytes_by_size[LW_TYPE_SIZES]; /* of all the pages so far */
} lw_pdf_page;

void lw_pdf_page_begin_block(lw_pdf_page *page);
lw_status lw_pdf_page_begin_line(lw_pdf_page *page, lw_box box);
lw_status lw_pdf_page_begin_word(lw_pdf_page *page, lw_box box);
lw_status lw_pdf_page_add_text(lw_pdf_page *page, const char *text, size_t length);

/* Leaves the page empty. */
lw_status lw_pdf_page_write(lw_pdf_page *page, lw_writer *writer);
void lw_pdf_page_free(lw_pdf_page *page);

#endif
