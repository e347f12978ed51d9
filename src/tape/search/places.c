/* Look-ups by place: the start, the end, a section, and all over. */
#include <math.h>

#include "base/error.h"
#include "base/numbers.h"
#include "tape/search/passages.h"

enum {
    LONG_SOURCE = 2, /* budgets */
    MOST_SOURCES = 4096,
    LEAST_TEXT = 16, /* frames between walls: fewer are a template's */
    MOST_SCRAPS = 8,
    STEP = 1024,
    SPREAD_FRAMES = 96,
    SAMPLE_FRAMES = 1 << 15 /* of each stretch, from its middle */
};

/* Whether a line ends the section of a heading. */
static bool ends_section(const lw_line *heading, const lw_excerpt *text, size_t line, size_t frames)
{
    const lw_line *next = &text->lines[line];
    if (!lw_excerpt_is_heading(text, line)) {
        return false;
    }
    if (heading->level) {
        return next->level > 0 && next->level <= heading->level;
    }
    return heading->series ? next->series == heading->series : frames >= LEAST_TEXT;
}

/* Whole units from a range's start, up to a wall or `room` frames, or to the end of the section that starts
 * there. */
static lw_status run_forward(lw_tape_range *out, lw_search *search, lw_tape_range within, size_t room,
                             bool is_section)
{
    lw_excerpt *text = &search->text;
    lw_line heading = {0};
    *out = (lw_tape_range){within.start, within.start};
    for (uint64_t before = UINT64_MAX; out->end != before;) {
        before = out->end;
        lw_tape_range next = {out->end,
                              lw_min(out->end + lw_min(room + LW_MAX_UNIT_FRAMES, STEP), within.end)};
        LW_TRY(lw_excerpt_read(text, search->ring, next, LW_MAX_UNIT_FRAMES, within));
        for (size_t unit = lw_excerpt_unit_at(text, out->end); unit < text->unit_count; unit++) {
            const lw_unit *u = &text->units[unit];
            lw_tape_range range = lw_excerpt_range(text, unit, unit + 1);
            if (out->start == out->end) {
                heading = text->lines[u->line];
                *out = (lw_tape_range){range.start, range.start};
            } else if (u->after_wall || range.start > out->end ||
                       (is_section && u->starts_line &&
                        ends_section(&heading, text, u->line, lw_range_length(*out)))) {
                return LW_OK;
            }
            if (range.end - out->start > room) {
                return LW_OK;
            }
            out->end = range.end;
        }
    }
    return LW_OK;
}

/* The same from its end. */
static lw_status run_back(lw_tape_range *out, lw_search *search, lw_tape_range within, size_t room)
{
    lw_excerpt *text = &search->text;
    *out = (lw_tape_range){within.end, within.end};
    for (uint64_t before = UINT64_MAX; out->start != before && out->start > within.start;) {
        before = out->start;
        LW_TRY(lw_excerpt_read(text, search->ring, (lw_tape_range){out->start - 1, out->start},
                               LW_EXCERPT_LINES / 2, within));
        for (size_t unit = lw_min(lw_excerpt_unit_at(text, out->start - 1) + 1, text->unit_count);
             unit-- > 0;) {
            lw_tape_range range = lw_excerpt_range(text, unit, unit + 1);
            if (out->start == out->end) {
                *out = (lw_tape_range){range.end, range.end};
            }
            if (range.end < out->start || out->end - range.start > room) {
                return LW_OK;
            }
            out->start = lw_min(out->start, range.start);
            if (text->units[unit].after_wall) {
                return LW_OK;
            }
        }
    }
    return LW_OK;
}

/* Takes the first or the last run that is more than a scrap between walls, or else the longest. */
static lw_status take_edge(lw_search *search, lw_tape_range within, size_t room, bool at_end)
{
    lw_tape_range best = {0, 0};
    for (size_t i = 0; i < MOST_SCRAPS && within.start < within.end &&
                       lw_range_length(best) < lw_min(LEAST_TEXT, room / 2 + 1);
         i++) {
        lw_tape_range run;
        LW_TRY(at_end ? run_back(&run, search, within, room)
                      : run_forward(&run, search, within, room, false));
        best = lw_range_length(run) > lw_range_length(best) ? run : best;
        if (run.start == run.end) { /* its first unit is too long */
            size_t unit = lw_excerpt_unit_at(&search->text, at_end ? run.end - 1 : run.start);
            if (best.start < best.end || unit == search->text.unit_count) {
                break;
            }
            lw_match match = {.unit = lw_excerpt_range(&search->text, unit, unit + 1), .score = 1};
            match.focus = at_end ? match.unit.end - 1 : match.unit.start;
            return lw_passages_add_part(search, &match);
        }
        *(at_end ? &within.end : &within.start) = at_end ? run.start : run.end;
    }
    return best.start < best.end ? lw_passages_add(&(bool){false}, search, best, (lw_tape_range){0, 0}, 1)
                                 : LW_OK;
}

lw_status lw_search_edge(lw_search *search, bool at_end)
{
    lw_tape_range text = search->range;
    lw_tape_range source = {text.end, text.end};
    for (size_t i = 0; i < MOST_SOURCES && source.start > text.start; i++) {
        source.end = source.start;
        LW_TRY(lw_search_source(&source.start, search, source.end - 1));
        source.start = lw_max(source.start, text.start);
        if (lw_range_length(source) >= LONG_SOURCE * search->query.budget) {
            text = source;
            break;
        }
    }
    lw_tape_range heading = {0, 0};
    size_t room = lw_passages_room(search, heading);
    if (at_end && lw_range_length(text) > room) {
        LW_TRY(lw_search_heading(&heading, search, text.end - room));
    }
    LW_TRY(take_edge(search, text, lw_passages_room(search, heading), at_end));
    if (search->found->count == 0 || !at_end) {
        return LW_OK;
    }
    lw_tape_passage *passage = search->found->passages;
    LW_TRY(lw_search_heading(&heading, search, passage->start));
    passage->heading = lw_range_length(heading) <= lw_passages_left(search) ? heading : passage->heading;
    return LW_OK;
}

lw_status lw_search_section(lw_search *search, uint64_t start, size_t room, float score)
{
    lw_tape_range run;
    room -= lw_min(room, search->query.overhead);
    LW_TRY(run_forward(&run, search, (lw_tape_range){start, search->range.end}, room, true));
    return run.start < run.end ? lw_passages_add(&(bool){false}, search, run, (lw_tape_range){0, 0}, score)
                               : LW_OK;
}

lw_status lw_search_opening(bool *added, lw_search *search, uint64_t name, size_t room, float score)
{
    lw_tape_range run;
    LW_TRY(run_forward(&run, search, (lw_tape_range){name, search->range.end}, LW_EXCERPT_FRAMES, false));
    LW_TRY(run_forward(&run, search, (lw_tape_range){run.end, search->range.end}, room, false));
    return run.start < run.end ? lw_passages_add(added, search, run, (lw_tape_range){0, 0}, score) : LW_OK;
}

typedef struct topic_census {
    const lw_shelf *shelf;
    float scores[LW_MAX_BLOCKS];
    lw_candidate best;
} topic_census;

/* The words of a topic come back often, but are not everywhere. */
static void count_topic_word(void *user, lw_postings postings)
{
    topic_census *census = user;
    float share = (float)postings.count / (float)census->shelf->index.blocks;
    float weight = share < 0.2F ? logf((float)postings.count) * logf(0.2F / share) : 0;
    for (size_t i = 0; i < postings.count; i++) {
        census->scores[lw_postings_block(postings, i)] += weight;
    }
}

static void find_telling_block(void *user, const lw_shelf *shelf)
{
    topic_census *census = user;
    census->shelf = shelf;
    memset(census->scores, 0, sizeof census->scores);
    lw_index_visit_words(shelf->index, count_topic_word, census);
    for (size_t b = shelf->first_block; b < shelf->end_block; b++) {
        size_t last = lw_min(b + 1, shelf->end_block - 1);
        lw_tape_range pair = {lw_shelf_block(shelf, b).start, lw_shelf_block(shelf, last).end};
        float score = (1 + census->scores[b] + (last > b ? census->scores[last] : 0)) /
                      (float)(lw_range_length(pair) + SPREAD_FRAMES);
        census->best =
            score > census->best.score ? (lw_candidate){lw_shelf_block(shelf, b), score} : census->best;
    }
}

static lw_status take_telling(lw_search *search, lw_tape_range stretch, size_t share)
{
    uint64_t middle = stretch.start + lw_range_length(stretch) / 2;
    /* Its last blocks leave no room for a passage. */
    lw_tape_range starts = {stretch.start, stretch.end - lw_min(share, lw_range_length(stretch) - 1)};
    topic_census census = {0};
    LW_TRY(lw_ring_visit(search->ring,
                         lw_range_widen((lw_tape_range){middle, middle}, SAMPLE_FRAMES / 2, starts),
                         find_telling_block, &census));
    uint64_t start = lw_max(census.best.block.start, stretch.start);
    LW_TRY(lw_excerpt_read(&search->text, search->ring, (lw_tape_range){start, start + 1}, LW_MAX_UNIT_FRAMES,
                           search->range));
    size_t unit = lw_excerpt_unit_at(&search->text, start);
    if (unit == search->text.unit_count) {
        return LW_OK;
    }
    lw_tape_range heading;
    lw_tape_range run = {lw_excerpt_range(&search->text, unit, unit + 1).start, search->range.end};
    LW_TRY(lw_search_heading(&heading, search, run.start));
    size_t fixed = search->query.overhead + lw_range_length(heading);
    LW_TRY(run_forward(&run, search, run, share - lw_min(share, fixed), false));
    return run.start < run.end ? lw_passages_add(&(bool){false}, search, run, heading, 1) : LW_OK;
}

lw_status lw_search_spread(lw_search *search)
{
    const lw_tape_query *query = &search->query;
    lw_tape_range range = search->range;
    size_t each = lw_max(query->least, SPREAD_FRAMES) + query->overhead;
    size_t count = lw_max(lw_min(lw_min(query->most, lw_range_length(range)), query->budget / each), 1);
    size_t first = query->budget / count;
    LW_TRY(take_edge(search, range, first - lw_min(first - 1, query->overhead), false));
    for (size_t i = 1; i < count; i++) {
        lw_tape_range stretch = {range.start + lw_range_length(range) * i / count,
                                 range.start + lw_range_length(range) * (i + 1) / count};
        LW_TRY(take_telling(search, stretch, lw_passages_left(search) / (count - i)));
    }
    return LW_OK;
}
