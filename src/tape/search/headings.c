/* The line that a passage stands under. The index says which blocks may have one, and reading them decides.
 */
#include "base/error.h"
#include "base/numbers.h"
#include "tape/search/search.h"

enum {
    MOST_TRIES = 48,
    CODE_MARGIN = 960, /* how far back the head of a function or class is sought */
    TITLE_MARGIN = 80,
    ROW_MARGIN = 320,
    MOST_HEADING_SHARE = 3 /* a heading takes at most this part of the budget */
};

/* The last line that ends in a block, and before a position. With `fields`, it is a table's header. */
static lw_status search_block(lw_tape_range *out, lw_search *search, lw_tape_range block,
                              lw_tape_range source, uint64_t position, size_t fields)
{
    lw_excerpt *text = &search->text;
    LW_TRY(lw_excerpt_read(text, search->ring, block, fields ? ROW_MARGIN : TITLE_MARGIN, source));
    for (size_t i = 0; i < text->line_count; i++) {
        const lw_line *line = &text->lines[i];
        lw_tape_range range = lw_excerpt_line_range(text, i);
        bool is_whole = i > 0 || text->start == source.start;
        if (is_whole && range.end > block.start && range.end <= lw_min(block.end, position) &&
            (fields ? line->starts_table && line->fields == fields : lw_excerpt_is_heading(text, i))) {
            *out = range;
        }
    }
    return LW_OK;
}

static lw_status search_back(lw_tape_range *out, lw_search *search, lw_tape_range source, uint64_t position,
                             size_t fields)
{
    lw_tape_range rest = {source.start, position};
    for (size_t tries = 0; tries < MOST_TRIES && out->start == out->end; tries++) {
        lw_tape_range block;
        LW_TRY(lw_search_landmark(&block, search, fields ? LW_LANDMARK_TABLE : LW_LANDMARK_TITLE, rest));
        if (block.start == block.end) {
            break;
        }
        LW_TRY(search_block(out, search, block, source, position, fields));
        rest.end = block.start;
    }
    return LW_OK;
}

/* The line with no indent that an indented one belongs to. */
static size_t outermost(const lw_excerpt *text, size_t line)
{
    while (line > 0 && !text->lines[line].follows_wall &&
           (text->lines[line].indent > 0 || text->lines[line].bytes == 1)) {
        line--;
    }
    return line;
}

lw_status lw_search_heading(lw_tape_range *out, lw_search *search, uint64_t position)
{
    *out = (lw_tape_range){0, 0};
    lw_excerpt *text = &search->text;
    lw_tape_range here = {position, position + 1};
    lw_tape_range source = {0, lw_ring_end(search->ring)};
    LW_TRY(lw_search_source(&source.start, search, position));
    LW_TRY(lw_excerpt_read(text, search->ring, here, ROW_MARGIN, source));
    size_t unit = lw_excerpt_unit_at(text, position);
    if (unit < text->unit_count && text->lines[text->units[unit].line].indent > 0) {
        LW_TRY(lw_excerpt_read(text, search->ring, here, CODE_MARGIN, source));
        unit = lw_excerpt_unit_at(text, position);
    }
    if (unit == text->unit_count || lw_excerpt_is_heading(text, text->units[unit].line)) {
        return LW_OK;
    }
    size_t line = text->units[unit].line;
    size_t head = outermost(text, line);
    if (text->lines[head].is_code || (text->lines[head].has_bracket && lw_excerpt_opens_block(text, head))) {
        bool is_under =
            head < line && text->lines[head].indent == 0 && (head > 0 || text->start == source.start);
        *out = is_under ? lw_excerpt_line_range(text, head) : *out;
    } else {
        if (lw_excerpt_is_row(text, line) && !text->lines[line].starts_table) {
            LW_TRY(search_back(out, search, source, position, text->lines[line].fields));
        }
        LW_TRY(search_back(out, search, source, position, 0));
    }
    if (lw_range_length(*out) > search->query.budget / MOST_HEADING_SHARE) {
        *out = (lw_tape_range){0, 0};
    }
    return LW_OK;
}
