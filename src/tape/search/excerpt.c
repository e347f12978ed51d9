#include "tape/search/excerpt.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "tape/text/seams.h"

enum {
    /* With so many frames, a unit ends with a clause; and with a word. */
    LONG_UNIT = 128,
    LONGER_UNIT = 160,

    /* Of a line of prose that is wrapped to a width. */
    LEAST_WRAPPED_BYTES = 50,
    MOST_WRAPPED_BYTES = 160,
    SHORT_LINE_BYTES = 20
};

static void add_line(void *user, const lw_line *line)
{
    lw_excerpt *text = user;
    if (text->line_count < LW_EXCERPT_LINES) {
        text->lines[text->line_count++] = *line;
    }
}

static bool is_letter(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (uint8_t)c >= 0x80U;
}

/* Whether a sentence that has not ended goes on in the next line. Lines that start alike may be a list. */
static bool is_wrapped(const lw_excerpt *text, size_t line)
{
    const lw_line *first = &text->lines[line];
    if (line + 1 == text->line_count) {
        return false;
    }
    const lw_line *next = first + 1;
    return !next->follows_gap && first->bytes >= LEAST_WRAPPED_BYTES && first->bytes <= MOST_WRAPPED_BYTES &&
           (is_letter(first->last) || first->last == ',' || first->last == ';') && is_letter(next->first) &&
           !first->has_digit && !first->fields && !first->is_code && !next->is_code && !next->is_labeled;
}

static lw_seam least_seam(size_t frames)
{
    if (frames >= LW_MAX_UNIT_FRAMES - LW_UTF8_MAX_BYTES) {
        return frames >= LW_MAX_UNIT_FRAMES ? LW_SEAM_NONE : LW_SEAM_CHARACTER;
    }
    if (frames >= LONG_UNIT) {
        return frames >= LONGER_UNIT ? LW_SEAM_SIGN : LW_SEAM_CLAUSE;
    }
    return LW_SEAM_LINE;
}

/* The seam before a frame, given the line that holds the frame before it. */
static lw_seam seam_at(const lw_excerpt *text, const lw_vocabulary *vocabulary, size_t at, size_t line)
{
    lw_seam seam = lw_seam_before(vocabulary, text->frames, at);
    if (seam == LW_SEAM_WALL) {
        return seam;
    }
    const lw_line *in = &text->lines[line];
    bool is_whole = in->is_code || lw_excerpt_is_row(text, line) || in->title >= LW_TITLE_LABELED ||
                    (in->title && in->series);
    if (at < in->end) {
        return is_whole ? (lw_seam)lw_min(seam, LW_SEAM_CLAUSE) : seam;
    }
    if (seam == LW_SEAM_LINE && is_wrapped(text, line)) {
        return LW_SEAM_WORD;
    }
    /* Short lines are not wrapped, whatever they start and end with. */
    bool is_apart = in->bytes < SHORT_LINE_BYTES || in->fields > 0 || in->title >= LW_TITLE_LABELED;
    return seam == LW_SEAM_WORD && at == in->end && is_apart ? LW_SEAM_LINE : seam;
}

static bool is_blank(lw_string text)
{
    size_t spaces = 0;
    while (spaces < text.length && (uint8_t)text.text[spaces] <= ' ') {
        spaces++;
    }
    return spaces == text.length;
}

static void divide(lw_excerpt *text, const lw_vocabulary *vocabulary, bool drops_first, bool drops_last)
{
    lw_unit unit = {.after_wall = !drops_first};
    size_t line = 0;
    bool has_text = false;
    for (size_t at = 1; at <= text->count; at++) {
        while (line + 1 < text->line_count && text->lines[line + 1].start < at) {
            line++;
        }
        const lw_line *in = &text->lines[line];
        if (!has_text && !is_blank(lw_tape_frame_text(vocabulary, text->frames[at - 1]))) {
            has_text = true;
            unit.line = (uint16_t)line;
        }
        lw_seam seam = at < text->count ? seam_at(text, vocabulary, at, line) : LW_SEAM_WALL;
        if (seam < least_seam(at - unit.start) ||
            (!has_text && seam < LW_SEAM_WALL && at - unit.start < LONG_UNIT)) {
            continue;
        }
        bool is_cut =
            (drops_first && unit.start == 0 && seam < LW_SEAM_WALL) || (drops_last && at == text->count);
        bool is_kept = has_text && !is_cut;
        if (is_kept) {
            unit.end = (uint16_t)at;
            unit.starts_line = unit.start <= text->lines[unit.line].start;
            unit.ends_line = at >= in->end;
            unit.asks = seam == LW_SEAM_QUESTION || (unit.ends_line && in->last == '?');
            unit.has_stop = unit.asks || seam == LW_SEAM_SENTENCE || (unit.ends_line && in->last == '.');
            text->units[text->unit_count++] = unit;
        }
        unit = (lw_unit){.start = (uint16_t)at,
                         .goes_on = seam < LW_SEAM_LINE,
                         .after_wall = seam == LW_SEAM_WALL || (!is_kept && unit.after_wall)};
        has_text = false;
    }
}

lw_status lw_excerpt_read(lw_excerpt *out, lw_ring *ring, lw_tape_range core, size_t margin,
                          lw_tape_range bounds)
{
    const lw_vocabulary *vocabulary = ring->draft.vocabulary;
    margin = lw_min(margin, (LW_EXCERPT_FRAMES - lw_min(lw_range_length(core), LW_EXCERPT_FRAMES / 2)) / 2);
    for (;; margin /= 2) {
        lw_tape_range range = lw_range_widen(core, margin, bounds);
        out->start = range.start;
        out->count = range.start < range.end ? lw_min(lw_range_length(range), LW_EXCERPT_FRAMES) : 0;
        out->line_count = out->unit_count = 0;
        LW_TRY(lw_ring_read(out->frames, ring, out->start, out->count));
        lw_line_reader reader = {0};
        lw_lines_read(&reader, &ring->draft.stemmer, vocabulary, out->frames, 0, out->count, add_line, out);
        lw_lines_finish(&reader, &ring->draft.stemmer, out->count, add_line, out);
        if (out->line_count < LW_EXCERPT_LINES || margin <= LW_EXCERPT_LINES / 4) {
            break;
        }
    }
    if (out->line_count == LW_EXCERPT_LINES) {
        out->count = out->lines[LW_EXCERPT_LINES - 1].end;
    }
    if (out->line_count > 0) {
        divide(out, vocabulary, out->start > bounds.start, out->start + out->count < bounds.end);
    }
    return LW_OK;
}

size_t lw_excerpt_unit_at(const lw_excerpt *text, uint64_t position)
{
    size_t unit = 0;
    while (unit < text->unit_count && text->start + text->units[unit].end <= position) {
        unit++;
    }
    return unit;
}

static bool are_alike(const lw_line *first, const lw_line *next)
{
    return !next->follows_gap && first->shape == next->shape && first->first == next->first &&
           next->has_digit;
}

bool lw_excerpt_is_heading(const lw_excerpt *text, size_t line)
{
    const lw_line *title = &text->lines[line];
    const lw_line *next = line + 1 < text->line_count ? title + 1 : NULL;
    switch (title->title) {
    case LW_TITLE_BARE:
        return next && !next->follows_wall && (next->follows_gap || next->is_rule);
    case LW_TITLE_LABELED:
        return next && !next->follows_wall && !are_alike(title, next) &&
               !(line > 0 && are_alike(title - 1, title)) &&
               !(title->fields && lw_excerpt_is_row(text, line));
    case LW_TITLE_MARKDOWN:
        return title->level > 1 || !next || next->follows_gap ||
               !(next->is_code || (next->first >= 'a' && next->first <= 'z') || next->first == '#');
    default:
        return false;
    }
}

bool lw_excerpt_is_row(const lw_excerpt *text, size_t line)
{
    const lw_line *row = &text->lines[line];
    bool like_previous = line > 0 && !row->follows_wall && row[-1].fields == row->fields;
    bool like_next = line + 1 < text->line_count && !row[1].follows_wall && row[1].fields == row->fields;
    if (row->fields == 2) {
        return like_previous + like_next > 0 && row->last != '.' && !row->is_code;
    }
    return row->fields > 0 && (like_previous || like_next) && !row->is_code;
}

bool lw_excerpt_opens_block(const lw_excerpt *text, size_t line)
{
    const lw_line *head = &text->lines[line];
    if (line + 1 == text->line_count || head[1].follows_wall) {
        return false;
    }
    bool may_open = head->is_code || head->last == ':' || head->last == '(' || head->last == ',';
    return (head[1].first == '{' && head[1].bytes == 1 && head[1].indent == head->indent) ||
           (may_open && head[1].indent > head->indent && (head->last != ',' || head->has_bracket));
}
