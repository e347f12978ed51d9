#include "tape/search/search.h"

#include "base/error.h"
#include "base/numbers.h"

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
    search->range =
        (lw_tape_range){lw_max(query->from, ring->start), lw_min(query->before, lw_ring_end(ring))};
    if (search->range.start >= search->range.end || query->budget <= query->overhead) {
        return LW_OK;
    }
    search->query = *query;
    search->query.budget = lw_min(query->budget, UINT32_MAX);
    search->query.most = query->most ? lw_min(query->most, LW_TAPE_MAX_PASSAGES) : LW_TAPE_MAX_PASSAGES;
    size_t usual = lw_max(56, search->query.budget / LW_TAPE_MAX_PASSAGES);
    search->query.least = lw_min(query->least ? query->least : usual, search->query.budget);
    out->match = LW_MATCH_STRONG;
    lw_status status = take_aim(search);
    if (status != LW_OK || out->count == 0) {
        *out = (lw_tape_found){0};
    }
    return status;
}
