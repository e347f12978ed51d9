/* Lays a document's text out as plain text, with headings, lists and table rows as Markdown has them.
 *
 * White space and marks are owed until more text comes, so what is empty leaves no trace. The first failure
 * sticks. */
#ifndef LW_DOCUMENT_WRITER_H
#define LW_DOCUMENT_WRITER_H

#include "base/wording.h"
#include "textfile/spool.h"

enum {
    LW_HEADING_BYTES = 512 /* a longer one goes on as a paragraph */
};

typedef enum lw_gap {
    LW_GAP_NONE,
    LW_GAP_SPACE,
    LW_GAP_LINE,
    LW_GAP_PARAGRAPH
} lw_gap;

/* Zero it, and set the first two. */
typedef struct lw_writer {
    lw_spool *spool;
    const char *name;
    lw_status status;
    uint64_t bytes;
    char last; /* of those */

    /* What is owed. */
    lw_gap gap;
    lw_phrase place;
    lw_phrase marker;
    size_t bars;
    bool is_raised;

    bool is_in_row;
    bool row_has_text;
    size_t cell_bytes;

    size_t heading_level; /* 0 outside one */
    bool heading_is_place;
    size_t heading_length;
    char heading[LW_HEADING_BYTES];

    size_t length;
    char text[LW_SPOOL_BYTES];
} lw_writer;

/* Both take UTF-8. In the first, a run of white space is one space. */
void lw_write_words(lw_writer *w, const char *text, size_t length);
void lw_write_verbatim(lw_writer *w, const char *text, size_t length);
void lw_write_string(lw_writer *w, const char *words);

/* Within a heading, or a cell of ordinary length, any gap is a space. */
void lw_write_gap(lw_writer *w, lw_gap gap);

/* A bullet or a number for the next text. The second is for an item that turns out to have none. */
void lw_write_marker(lw_writer *w, size_t depth, const char *marker);
void lw_drop_marker(lw_writer *w);

/* What follows is a superscript, which must not run into a number before it. */
void lw_write_raised(lw_writer *w);

/* With `is_place`, the heading also names the place of what follows. */
void lw_begin_heading(lw_writer *w, size_t level, bool is_place);
void lw_end_heading(lw_writer *w);

/* A cell begins a row if there is none. */
void lw_begin_cell(lw_writer *w);
void lw_end_row(lw_writer *w);

void lw_begin_place(lw_writer *w, lw_phrase place);

lw_status lw_writer_finish(lw_writer *w);

#endif
