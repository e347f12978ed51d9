#include "tape/search/search.h"

#include "base/error.h"
#include "base/numbers.h"

enum {
    USUAL_LEAST = 56
};

void lw_search_keep(lw_search *search, const lw_match *match)
{
    size_t at = search->match_count;
    while (at > 0 && search->matches[at - 1].score <= match->score) {
        at--;
    }
    if (at < LW_MAX_MATCHES && match->score > 0) {
        search->match_count = lw_min(search->match_count + 1, LW_MAX_MATCHES);
        memmove(search->matches + at + 1, search->matches + at,
                (search->match_count - at - 1) * sizeof *match);
        search->matches[at] = *match;
    }
}

lw_status lw_search_landmark(lw_tape_range *out, lw_search *search, lw_landmark landmark, lw_tape_range range)
{
    lw_tape_range *barren = &search->barren[landmark / 2];
    lw_tape_range later = {lw_max(range.start, barren->end), range.end};
    lw_tape_range earlier = {range.start, lw_min(range.end, barren->start)};
    LW_TRY(lw_ring_find_landmark(out, search->ring, landmark, later));
    if (out->start == out->end) {
        LW_TRY(lw_ring_find_landmark(out, search->ring, landmark, earlier));
    }
    uint64_t start = lw_max(out->end, range.start);
    if (range.end > start + lw_range_length(*barren)) {
        *barren = (lw_tape_range){start, range.end};
    }
    return LW_OK;
}

lw_status lw_search_source(uint64_t *out, lw_search *search, uint64_t position)
{
    lw_tape_range block;
    LW_TRY(lw_search_landmark(&block, search, LW_LANDMARK_MARK, (lw_tape_range){0, position + 1}));
    *out = block.start;
    return LW_OK;
}

static lw_status take_aim(lw_search *search)
{
    switch (search->query.aim) {
    case LW_AIM_WORDS:
        return lw_search_words(search);
    case LW_AIM_START:
    case LW_AIM_END:
        return lw_search_edge(search, search->query.aim == LW_AIM_END);
    case LW_AIM_SPREAD:
        return lw_search_spread(search);
    case LW_AIM_ODD:
        return lw_search_odd(search);
    }
    return LW_FAIL(LW_ERROR_ARGUMENT, "a look-up has no aim %d", search->query.aim);
}

lw_status lw_search_run(lw_tape_found *out, lw_search *search, lw_ring *ring, const lw_tape_query *query)
{
    search->ring = ring;
    search->found = out;
    search->match_count = 0;
    memset(search->barren, 0, sizeof search->barren);
    search->range =
        (lw_tape_range){lw_max(query->from, ring->start), lw_min(query->before, lw_ring_end(ring))};
    if (search->range.start >= search->range.end || query->budget <= query->overhead) {
        return LW_OK;
    }
    search->query = *query;
    search->query.budget = lw_min(query->budget, UINT32_MAX);
    search->query.most = query->most ? lw_min(query->most, LW_TAPE_MAX_PASSAGES) : LW_TAPE_MAX_PASSAGES;
    size_t usual = lw_max(USUAL_LEAST, search->query.budget / LW_TAPE_MAX_PASSAGES);
    search->query.least = lw_min(query->least ? query->least : usual, search->query.budget);
    search->tapers = query->least == 0;
    out->match = LW_MATCH_STRONG;
    lw_status status = take_aim(search);
    if (status != LW_OK || out->count == 0) {
        *out = (lw_tape_found){0};
    }
    return status;
}
