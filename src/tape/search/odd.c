/* The lines that are most unlike the rest: those with several words that are rare in a text of few words. */
#include "base/error.h"
#include "base/numbers.h"
#include "tape/search/passages.h"

enum {
    FEW = 2,
    RARE_SHARE = 16, /* a word is rare if at most FEW blocks, or one in this many, have it */
    PROSE_SHARE = 4, /* a text is regular if less than one in this many of its words is rare */
    LEAST_BLOCKS = 12,
    AROUND = 8192, /* frames on each side of a line that it is compared with */
    LEAST_ODD_WORDS = 2,
    TURN_FRAMES = 128
};

typedef struct rarity_census {
    const lw_shelf *shelf;
    size_t words;
    size_t rare_words;
    uint16_t rare[LW_MAX_BLOCKS];
    lw_contest contest;
} rarity_census;

static bool is_rare(size_t blocks, size_t of)
{
    return blocks <= lw_max(FEW, of / RARE_SHARE);
}

static void count_word(void *user, lw_postings postings)
{
    rarity_census *census = user;
    census->words += postings.count;
    if (is_rare(postings.count, census->shelf->index.blocks)) {
        census->rare_words += postings.count;
        for (size_t i = 0; i < postings.count; i++) {
            census->rare[lw_postings_block(postings, i)]++;
        }
    }
}

static void find_odd_blocks(void *user, const lw_shelf *shelf)
{
    rarity_census *census = user;
    *census = (rarity_census){.shelf = shelf, .contest = census->contest};
    lw_index_visit_words(shelf->index, count_word, census);
    /* A short last segment cannot be judged alone. Reading decides. */
    bool is_regular = census->rare_words * PROSE_SHARE < census->words;
    bool is_short = shelf->index.blocks < LEAST_BLOCKS;
    float usual = is_short ? 0 : (float)census->rare_words / (float)shelf->index.blocks;
    for (size_t b = shelf->first_block; b < shelf->end_block && (is_regular || is_short); b++) {
        if (census->rare[b] >= LEAST_ODD_WORDS) {
            lw_contest_enter(census->contest,
                             (lw_candidate){lw_shelf_block(shelf, b), (float)census->rare[b] - 2 * usual});
        }
    }
}

/* The words of an excerpt's core, with the blocks around that have each. */
typedef struct word_counts {
    const lw_excerpt_word *words;
    size_t count;
    size_t blocks[2 * LW_MAX_UNIT_FRAMES];
    size_t of;
    size_t all_words;
    size_t rare_words;
} word_counts;

static void count_around(void *user, const lw_shelf *shelf)
{
    word_counts *counts = user;
    rarity_census census = {.shelf = shelf};
    lw_index_visit_words(shelf->index, count_word, &census);
    counts->all_words += census.words;
    counts->rare_words += census.rare_words;
    counts->of += shelf->index.blocks;
    for (size_t i = 0; i < counts->count; i++) {
        counts->blocks[i] += lw_index_count(shelf->index, counts->words[i].term, 0, shelf->index.blocks);
    }
}

/* A short turn of a conversation is no line of the text. */
static bool is_in_turn(const lw_excerpt *text, size_t unit)
{
    lw_unit_span span = {unit, unit + 1};
    while (lw_units_join(text, span.first)) {
        span.first--;
    }
    while (lw_units_join(text, span.end)) {
        span.end++;
    }
    return lw_unit_span_frames(text, span) < TURN_FRAMES;
}

/* The units of the line that starts with this one. */
static lw_unit_span line_from(const lw_excerpt *text, size_t unit)
{
    lw_unit_span span = {unit, unit + 1};
    while (lw_units_join(text, span.end) && !text->units[span.end - 1].ends_line &&
           lw_unit_span_frames(text, span) < TURN_FRAMES) {
        span.end++;
    }
    return span;
}

static lw_status judge_lines(lw_search *search, lw_tape_range block, uint64_t *done)
{
    const lw_excerpt *text = &search->text;
    const lw_scoring *scoring = &search->scoring;
    LW_TRY(lw_excerpt_read(&search->text, search->ring, block, LW_MAX_UNIT_FRAMES, search->range));
    lw_scoring_begin(&search->scoring, search->ring, &search->question, text);
    size_t unit = lw_excerpt_unit_at(text, lw_max(block.start, *done));
    if (unit == text->unit_count) {
        return LW_OK;
    }
    while (!text->units[unit].starts_line && lw_units_join(text, unit) &&
           text->start + text->units[unit].start > *done) {
        unit--;
    }
    size_t base = scoring->first_words[text->units[unit].start];
    word_counts counts = {.words = scoring->words + base};
    counts.count = lw_min(scoring->word_count - base, LW_COUNT(counts.blocks));
    LW_TRY(lw_ring_visit(search->ring, lw_range_widen(block, AROUND, search->range), count_around, &counts));
    if (counts.of < LEAST_BLOCKS || counts.rare_words * PROSE_SHARE >= counts.all_words) {
        return LW_OK;
    }
    while (unit < text->unit_count && text->start + text->units[unit].start < block.end) {
        lw_unit_span span = line_from(text, unit);
        lw_match match = {.unit = lw_excerpt_range(text, span.first, span.end)};
        size_t end = lw_min(scoring->first_words[text->units[span.end - 1].end] - base, counts.count);
        size_t words = 0;
        for (size_t i = scoring->first_words[text->units[unit].start] - base; i < end; i++) {
            uint32_t term = counts.words[i].term;
            if (term & LW_TERM_IS_WORD) {
                words++;
                match.score += (float)is_rare(counts.blocks[i], counts.of);
                match.fingerprint = lw_mix_bytes(match.fingerprint, &term, sizeof term);
            }
        }
        float expected = (float)(words * counts.rare_words) / (float)counts.all_words;
        if (match.score >= LEAST_ODD_WORDS && match.score > 2 * expected + 1 && !is_in_turn(text, unit) &&
            !text->lines[text->units[unit].line].starts_table) {
            match.focus = match.unit.start;
            lw_search_keep(search, &match);
        }
        *done = match.unit.end;
        unit = span.end;
    }
    return LW_OK;
}

static bool is_first_of_its_kind(const lw_search *search, const lw_match *match)
{
    const lw_match *first = search->matches;
    while (first->fingerprint != match->fingerprint) {
        first++;
    }
    return first == match;
}

lw_status lw_search_odd(lw_search *search)
{
    lw_candidates *candidates = &search->candidates;
    memset(candidates, 0, sizeof *candidates);
    memset(&search->question, 0, sizeof search->question);
    rarity_census census = {.contest = {candidates->items, LW_MAX_CANDIDATES / 2}};
    LW_TRY(lw_ring_visit(search->ring, search->range, find_odd_blocks, &census));
    lw_candidates_close(candidates);
    uint64_t done = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        LW_TRY(judge_lines(search, candidates->items[i].block, &done));
    }
    /* One of each kind, and then the others. */
    for (size_t round = 0; round < 2; round++) {
        for (const lw_match *match = search->matches; match < search->matches + search->match_count;
             match++) {
            if (is_first_of_its_kind(search, match) != (round == 0)) {
                continue;
            }
            bool added = lw_passages_left(search) >= lw_range_length(match->unit);
            if (added) {
                lw_tape_range heading;
                LW_TRY(lw_search_heading(&heading, search, match->unit.start));
                LW_TRY(lw_passages_add(&added, search, match->unit, heading, match->score));
            }
            search->found->is_crowded |= !added;
        }
    }
    return LW_OK;
}
