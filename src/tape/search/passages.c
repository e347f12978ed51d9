#include "tape/search/passages.h"

#include <math.h>

#include "base/error.h"
#include "base/numbers.h"
#include "tape/text/seams.h"

static lw_tape_range range_of(const lw_tape_passage *passage)
{
    return (lw_tape_range){passage->start, passage->start + passage->count};
}

static size_t cost_of(const lw_tape_passage *passages, size_t count, size_t overhead)
{
    size_t cost = 0;
    for (size_t i = 0; i < count; i++) {
        cost += passages[i].count + lw_range_length(passages[i].heading) + overhead;
    }
    return cost;
}

size_t lw_passages_left(const lw_search *search)
{
    return search->query.budget -
           cost_of(search->found->passages, search->found->count, search->query.overhead);
}

size_t lw_passages_room(const lw_search *search, lw_tape_range heading)
{
    size_t left = lw_passages_left(search);
    size_t fixed = search->query.overhead + lw_range_length(heading);
    return search->found->count < search->query.most && left > fixed ? left - fixed : 0;
}

bool lw_passages_touch(const lw_search *search, lw_tape_range range)
{
    const lw_tape_found *found = search->found;
    for (const lw_tape_passage *p = found->passages; p < found->passages + found->count; p++) {
        if (p->start <= range.end && range.start <= p->start + p->count) {
            return true;
        }
    }
    return false;
}

static bool holds(lw_tape_range outer, lw_tape_range inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

bool lw_passages_hold(const lw_search *search, lw_tape_range range)
{
    const lw_tape_found *found = search->found;
    bool held = false;
    for (const lw_tape_passage *p = found->passages; p < found->passages + found->count; p++) {
        held |= holds(range_of(p), range) || lw_ranges_overlap(p->heading, range);
    }
    return held;
}

void lw_passages_promote(lw_search *search, lw_tape_range range, float score)
{
    lw_tape_found *found = search->found;
    for (lw_tape_passage *p = found->passages; p < found->passages + found->count; p++) {
        p->score = holds(range_of(p), range) ? fmaxf(p->score, score) : p->score;
    }
}

static lw_status read_seam(lw_seam *out, lw_ring *ring, uint64_t position)
{
    lw_tape_frame frames[2];
    LW_TRY(lw_ring_read(frames, ring, position - 1, 2));
    *out = lw_seam_before(ring->draft.vocabulary, frames, 1);
    return LW_OK;
}

/* Puts a passage after the last of a list, or joins the two. */
static lw_status append(lw_tape_passage *list, size_t *count, lw_ring *ring, lw_tape_passage next)
{
    lw_tape_passage *last = *count > 0 ? &list[*count - 1] : NULL;
    lw_seam seam = last && next.start < range_of(last).end ? LW_SEAM_NONE : LW_SEAM_WALL;
    if (last && next.start == range_of(last).end) {
        LW_TRY(read_seam(&seam, ring, next.start));
    }
    if (seam == LW_SEAM_WALL) {
        last = &list[(*count)++];
        *last = next;
    } else {
        last->count = lw_max(range_of(last).end, range_of(&next).end) - last->start;
        last->score = fmaxf(last->score, next.score);
    }
    if (last->heading.end > last->start) {
        last->heading = (lw_tape_range){0, 0};
    }
    return LW_OK;
}

static lw_status insert(bool *added, lw_search *search, lw_tape_passage passage, size_t most)
{
    lw_tape_found *found = search->found;
    lw_tape_passage list[LW_TAPE_MAX_PASSAGES + 1];
    size_t count = 0;
    size_t i = 0;
    for (; i < found->count && found->passages[i].start <= passage.start; i++) {
        list[count++] = found->passages[i];
    }
    LW_TRY(append(list, &count, search->ring, passage));
    for (; i < found->count; i++) {
        LW_TRY(append(list, &count, search->ring, found->passages[i]));
    }
    *added = count <= most && cost_of(list, count, search->query.overhead) <= search->query.budget;
    if (*added) {
        memcpy(found->passages, list, count * sizeof *list);
        found->count = count;
    }
    return LW_OK;
}

lw_status lw_passages_add(bool *added, lw_search *search, lw_tape_range range, lw_tape_range heading,
                          float score)
{
    return insert(added, search, (lw_tape_passage){range.start, lw_range_length(range), score, heading},
                  search->query.most);
}

lw_status lw_passages_extend(bool *added, lw_search *search, lw_tape_range range, float score)
{
    lw_tape_passage passage = {range.start, lw_range_length(range), score, {0, 0}};
    const lw_tape_found *found = search->found;
    for (const lw_tape_passage *p = found->passages; p < found->passages + found->count; p++) {
        passage.heading = range.start < p->start && p->start <= range.end ? p->heading : passage.heading;
    }
    return insert(added, search, passage, found->count);
}

lw_status lw_passages_add_part(lw_search *search, const lw_match *match)
{
    lw_tape_range unit = match->unit;
    size_t room = lw_min(lw_passages_room(search, (lw_tape_range){0, 0}), lw_range_length(unit));
    /* An answer tends to follow its key. Each end then moves inward to a place between characters. */
    uint64_t start = lw_min(match->focus - lw_min(room / 3, match->focus - unit.start), unit.end - room);
    lw_tape_range part = {start, start + room};
    for (size_t side = 0; side < 2; side++) {
        uint64_t *edge = side ? &part.end : &part.start;
        while (part.start < part.end && unit.start < *edge && *edge < unit.end) {
            lw_seam seam = LW_SEAM_NONE;
            LW_TRY(read_seam(&seam, search->ring, *edge));
            if (seam != LW_SEAM_NONE) {
                break;
            }
            *edge = side ? *edge - 1 : *edge + 1;
        }
    }
    return part.start < part.end
               ? lw_passages_add(&(bool){false}, search, part, (lw_tape_range){0, 0}, match->score)
               : LW_OK;
}

bool lw_units_join(const lw_excerpt *text, size_t unit)
{
    return unit > 0 && unit < text->unit_count && !text->units[unit].after_wall;
}

static bool is_closer(const lw_line *line)
{
    return line->first == '}' || line->first == ')' || line->first == ']' ||
           (line->first == '{' && line->bytes == 1) ||
           (line->first == 'e' && line->last == 'd' && line->bytes == 3);
}

/* The line after the last of the block that a line opens, or the count of lines if its end is not in sight.
 */
static size_t block_end(const lw_excerpt *text, size_t head)
{
    size_t indent = text->lines[head].indent;
    size_t end = head + 1;
    for (; end < text->line_count && !text->lines[end].follows_wall; end++) {
        const lw_line *line = &text->lines[end];
        if (line->indent < indent || (line->indent == indent && !is_closer(line))) {
            break;
        }
    }
    return end;
}

/* Widens a span to some lines, unless a wall is in the way. */
static lw_unit_span span_of_lines(lw_unit_span span, const lw_excerpt *text, size_t first, size_t end)
{
    while (lw_units_join(text, span.first) && text->units[span.first].start > text->lines[first].start) {
        span.first--;
    }
    while (lw_units_join(text, span.end) && text->units[span.end].line < end) {
        span.end++;
    }
    return span;
}

bool lw_span_take_block(lw_unit_span *span, const lw_excerpt *text, size_t room)
{
    size_t line = text->units[span->first].line;
    size_t indent = text->lines[line].indent + 1U;
    bool taken = false;
    for (size_t head = line + 1; head-- > 0 && indent > 0;) {
        const lw_line *opener = &text->lines[head];
        if (opener->indent < indent && !is_closer(opener)) {
            indent = opener->indent;
            if (lw_excerpt_opens_block(text, head)) {
                lw_unit_span block = span_of_lines(*span, text, head, block_end(text, head));
                if (lw_unit_span_frames(text, block) > room) {
                    break;
                }
                *span = block;
                taken = true;
            }
        }
        if (opener->follows_wall) {
            break;
        }
    }
    return taken;
}

static bool take_if_fits(lw_unit_span *span, const lw_excerpt *text, lw_unit_span wider, size_t room)
{
    bool fits = lw_unit_span_frames(text, wider) <= room;
    *span = fits ? wider : *span;
    return fits;
}

bool lw_span_take_sentence(lw_unit_span *span, const lw_excerpt *text, size_t room)
{
    lw_unit_span sentence = *span;
    while (lw_units_join(text, sentence.first) && text->units[sentence.first].goes_on) {
        sentence.first--;
    }
    while (lw_units_join(text, sentence.end) && text->units[sentence.end].goes_on) {
        sentence.end++;
    }
    return take_if_fits(span, text, sentence, room);
}

bool lw_span_take_turn(lw_unit_span *span, const lw_excerpt *text, size_t room)
{
    size_t line = text->units[span->first].line;
    return text->lines[line].is_labeled &&
           take_if_fits(span, text, span_of_lines(*span, text, line, line + 1), room);
}

bool lw_span_take_paragraph(lw_unit_span *span, const lw_excerpt *text, size_t room)
{
    size_t first = text->units[span->first].line;
    size_t end = first + 1;
    while (first > 0 && !text->lines[first].follows_gap) {
        first--;
    }
    while (end < text->line_count && !text->lines[end].follows_gap) {
        end++;
    }
    lw_unit_span paragraph = span_of_lines(*span, text, first, end);
    return take_if_fits(span, text, paragraph, room);
}
