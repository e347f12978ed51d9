/* A stretch of the tape, read and divided into lines and units. A unit is a sentence, or a line that is none:
 * the least that a passage holds. */
#ifndef LW_TAPE_SEARCH_EXCERPT_H
#define LW_TAPE_SEARCH_EXCERPT_H

#include "tape/ring.h"

enum {
    LW_EXCERPT_FRAMES = 2048,
    LW_EXCERPT_LINES = 768,
    LW_MAX_UNIT_FRAMES = 192
};

typedef struct lw_unit {
    uint16_t start; /* frames of the excerpt */
    uint16_t end;
    uint16_t line; /* in which it starts */
    bool starts_line : 1;
    bool ends_line : 1;
    bool after_wall : 1;
    bool goes_on : 1; /* with the sentence of the unit before, which was too long for one */
    bool has_stop : 1;
    bool asks : 1;
} lw_unit;

typedef struct lw_excerpt {
    uint64_t start;
    size_t count;
    lw_tape_frame frames[LW_EXCERPT_FRAMES];
    lw_line lines[LW_EXCERPT_LINES];
    size_t line_count;
    lw_unit units[LW_EXCERPT_FRAMES];
    size_t unit_count;
} lw_excerpt;

/* Reads `core`, and up to `margin` frames on each side, within `bounds`. It stops short if there are too many
 * frames or lines. A unit that an end of the excerpt cuts is left out, unless that is an end of `bounds`. */
lw_status lw_excerpt_read(lw_excerpt *out, lw_ring *ring, lw_tape_range core, size_t margin,
                          lw_tape_range bounds);

/* Of units `first` up to `end`. */
static inline lw_tape_range lw_excerpt_range(const lw_excerpt *text, size_t first, size_t end)
{
    return (lw_tape_range){text->start + text->units[first].start, text->start + text->units[end - 1].end};
}

static inline lw_tape_range lw_excerpt_line_range(const lw_excerpt *text, size_t line)
{
    return (lw_tape_range){text->start + text->lines[line].start, text->start + text->lines[line].end};
}

/* The first unit that ends after a position, or the count of units. */
size_t lw_excerpt_unit_at(const lw_excerpt *text, uint64_t position);

/* These judge a line by its neighbours too. */
bool lw_excerpt_is_heading(const lw_excerpt *text, size_t line);
bool lw_excerpt_is_row(const lw_excerpt *text, size_t line);

static inline bool lw_excerpt_starts_section(const lw_excerpt *text, size_t unit)
{
    return text->units[unit].starts_line && lw_excerpt_is_heading(text, text->units[unit].line);
}

/* Whether the lines after it are its body, as a function's are. */
bool lw_excerpt_opens_block(const lw_excerpt *text, size_t line);

static inline size_t lw_range_length(lw_tape_range range)
{
    return range.end - range.start;
}

static inline bool lw_ranges_overlap(lw_tape_range a, lw_tape_range b)
{
    return a.start < b.end && b.start < a.end;
}

static inline lw_tape_range lw_range_widen(lw_tape_range range, size_t margin, lw_tape_range bounds)
{
    uint64_t start = range.start > margin ? range.start - margin : 0;
    return (lw_tape_range){start > bounds.start ? start : bounds.start,
                           range.end + margin < bounds.end ? range.end + margin : bounds.end};
}

#endif
