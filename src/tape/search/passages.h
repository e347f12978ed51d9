/* The passages so far, within the budget; and how a unit grows into one. */
#ifndef LW_TAPE_SEARCH_PASSAGES_H
#define LW_TAPE_SEARCH_PASSAGES_H

#include "tape/search/search.h"

/* What is left of the budget. */
size_t lw_passages_left(const lw_search *search);

/* The tokens that one more passage may have, under this heading. */
size_t lw_passages_room(const lw_search *search, lw_tape_range heading);

/* Whether a passage overlaps or touches a range. */
bool lw_passages_touch(const lw_search *search, lw_tape_range range);

/* Whether the passages or their headings hold all of a range. */
bool lw_passages_hold(const lw_search *search, lw_tape_range range);

/* Raises the score of the passage that holds a range, if one does. */
void lw_passages_promote(lw_search *search, lw_tape_range range, float score);

/* Adds a range with no wall in it, joined to those that it touches, if all then fit. */
lw_status lw_passages_add(bool *added, lw_search *search, lw_tape_range range, lw_tape_range heading,
                          float score);

/* The same, but only as part of a passage that is there already. */
lw_status lw_passages_extend(bool *added, lw_search *search, lw_tape_range range, float score);

/* Adds the part of a unit that fits, around its focus. */
lw_status lw_passages_add_part(lw_search *search, const lw_match *match);

/* Units of an excerpt. */
typedef struct lw_unit_span {
    size_t first;
    size_t end;
} lw_unit_span;

static inline size_t lw_unit_span_frames(const lw_excerpt *text, lw_unit_span span)
{
    return lw_range_length(lw_excerpt_range(text, span.first, span.end));
}

/* Whether a passage may go on from the unit before this one into it. */
bool lw_units_join(const lw_excerpt *text, size_t unit);

/* Each widens one unit, and returns true, if that makes a whole of at most `room` tokens: the largest
 * function or other indented block around it; its sentence; its speaker's turn; or its paragraph. */
bool lw_span_take_block(lw_unit_span *span, const lw_excerpt *text, size_t room);
bool lw_span_take_sentence(lw_unit_span *span, const lw_excerpt *text, size_t room);
bool lw_span_take_turn(lw_unit_span *span, const lw_excerpt *text, size_t room);
bool lw_span_take_paragraph(lw_unit_span *span, const lw_excerpt *text, size_t room);

#endif
