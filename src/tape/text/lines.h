/* What each line of a text looks like by itself: a title, a row of a table, code or prose. */
#ifndef LW_TAPE_TEXT_LINES_H
#define LW_TAPE_TEXT_LINES_H

#include "tape/frame.h"
#include "tape/text/stems.h"

enum {
    LW_TITLE_BYTES = 120,
    LW_DELIMITERS = 4,
    LW_SECTION_TERMS = 2
};

typedef enum lw_title {
    LW_TITLE_NONE,
    LW_TITLE_BARE,    /* a title if a blank line or a rule follows it */
    LW_TITLE_LABELED, /* "Day 3", a date or a framed line: a title unless its neighbours are like it */
    LW_TITLE_MARKDOWN
} lw_title;

/* A line that is not blank. */
typedef struct lw_line {
    uint16_t start; /* the frame of its first character that is not a space */
    uint16_t end;   /* the frame after its line break */
    uint16_t bytes; /* without its indent; this and the counts below saturate */
    uint8_t indent;
    uint8_t fields; /* of a possible row of a table, or 0 */
    uint8_t title;  /* an lw_title */
    uint8_t level;  /* of a Markdown heading */
    uint16_t shape; /* lines that start alike have the same */
    char first;
    char last;
    bool follows_wall : 1; /* a mark or a special token */
    bool follows_gap : 1;  /* that, or a blank line */
    bool starts_table : 1;
    bool is_code : 1;
    bool is_rule : 1;
    bool has_digit : 1;
    bool has_bracket : 1;
    bool is_labeled : 1; /* it starts with a few words and a colon, as a speaker's turn does */

    /* Of a numbered title: the terms by which a question may name it, or 0; and a term that its siblings
     * share. */
    uint32_t sections[LW_SECTION_TERMS];
    uint32_t series;
} lw_line;

typedef void (*lw_line_fn)(void *user, const lw_line *line);

/* Starts zeroed, at any place in a text. */
typedef struct lw_line_reader {
    lw_line line;
    char text[LW_TITLE_BYTES];
    size_t length; /* with the spaces at its end */
    size_t delimiters[LW_DELIMITERS];
    size_t pauses; /* commas and semicolons before a space, which are punctuation */
    char previous;
    bool in_quotes;
    bool after_wall;
    bool after_text; /* the line before is not blank */
    bool after_row;
    size_t unsure; /* lines to come of which it is not known what precedes them */
} lw_line_reader;

/* Gives the lines that end in these frames, the first of which has the number `first`. */
void lw_lines_read(lw_line_reader *reader, lw_stemmer *stemmer, const lw_vocabulary *vocabulary,
                   const lw_tape_frame *frames, size_t first, size_t count, lw_line_fn on_line, void *user);

/* Gives the last line, if it has no line break. */
void lw_lines_finish(lw_line_reader *reader, lw_stemmer *stemmer, size_t end, lw_line_fn on_line, void *user);

#endif
