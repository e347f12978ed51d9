/* Lays a document's text out as plain text, with headings, lists and table rows as Markdown has them.
 *
 * White space and marks are owed until more text comes, so what is empty leaves no trace. The first failure
 * sticks. */
#ifndef LW_DOCUMENT_WRITER_H
#define LW_DOCUMENT_WRITER_H

#include "base/wording.h"
#include "textfile/spool.h"

enum {
    LW_HEADING_BYTES = 512, /* a longer one goes on as a paragraph */
    LW_SPAN_DEPTH = 256,    /* deeper spans and tables change nothing */
    LW_TABLE_DEPTH = 16
};

/* Those that change what a text says. */
typedef unsigned lw_looks;
enum {
    LW_RAISED = 1 << 0,
    LW_LOWERED = 1 << 1,
    LW_STRUCK = 1 << 2,
    LW_HIDDEN = 1 << 3,
    LW_SYMBOL = 1 << 4, /* two fonts */
    LW_WINGDINGS = 1 << 5
};

typedef enum lw_gap {
    LW_GAP_NONE,
    LW_GAP_SPACE,
    LW_GAP_LINE,
    LW_GAP_PARAGRAPH
} lw_gap;

typedef struct lw_heading {
    size_t level; /* 0 outside one */
    bool is_place;
    size_t length;
    size_t title_length; /* of what names the place, if that is not all */
    char text[LW_HEADING_BYTES];
} lw_heading;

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

    uint8_t looks[LW_SPAN_DEPTH]; /* within so many spans */
    size_t spans;
    lw_looks written; /* those of the last character */

    bool is_in_row;
    bool row_has_text;
    size_t cell_bytes;
    size_t cells; /* of the row, also those before a heading or a table that has cut it */
    size_t outer_cells[LW_TABLE_DEPTH];
    size_t tables;

    lw_heading heading;

    /* What a text box has cut into. */
    size_t boxes;
    lw_heading outer_heading;
    lw_phrase outer_marker;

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

/* A span has its own looks and those around it. A raised or lowered number gets ^ or _ after another, and
 * struck text stands between ~~. */
void lw_begin_span(lw_writer *w, lw_looks looks);
void lw_end_span(lw_writer *w);

/* A box's paragraphs take neither the heading nor the marker of the one that it is anchored in. */
void lw_begin_box(lw_writer *w);
void lw_end_box(lw_writer *w);

/* With `is_place`, the heading also names the place of what follows. */
void lw_begin_heading(lw_writer *w, size_t level, bool is_place);
void lw_end_heading(lw_writer *w);

/* The rest of a heading, such as a note, is no part of its place's name. */
void lw_end_title(lw_writer *w);

/* A cell begins a row if there is none. */
void lw_begin_cell(lw_writer *w);
void lw_end_row(lw_writer *w);

/* After a table within a cell, the outer row's cells go on in their own columns. */
void lw_begin_table(lw_writer *w);
void lw_end_table(lw_writer *w);

void lw_begin_place(lw_writer *w, lw_phrase place);

lw_status lw_writer_finish(lw_writer *w);

#endif
