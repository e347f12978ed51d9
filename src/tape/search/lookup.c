/* Runs a look-up, and spends its budget: on the best sentences first, and then on their context. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "tape/seams.h"
#include "tape/search/search.h"

enum {
    LEAST_PARALLEL = 4, /* terms in common */
    LEAST_PART = 24     /* in frames, of a sentence that does not fit whole */
};

/* Shares of the best score: for a match to count as its equal, to be kept, and to be kept as a phrase from
 * another part of the question. */
static const float equal = 0.8F;
static const float strong = 0.7F;
static const float other_part = 0.4F;

typedef struct chosen_match {
    const lw_match *match;
    lw_tape_range range;
    bool bare; /* it gets no context */
} chosen_match;

typedef struct selection {
    const lw_tape_query *query;
    chosen_match chosen[LW_TAPE_MAX_PASSAGES];
    size_t count;
    size_t left; /* of the budget */
    lw_terms covered;
} selection;

/* A later statement may replace an earlier one, so the newest of the best match's equals goes first. */
static const lw_match *newest_equal(const lw_matches *matches, const lw_tape_question *question)
{
    const lw_match *best = matches->items;
    const lw_match *newest = best;
    lw_terms needed = best->terms & question->rare ? best->terms & question->rare : best->terms;
    for (const lw_match *m = best; m < best + matches->count && m->score >= equal * best->score; m++) {
        if ((m->terms & needed) == needed && m->sentence.start > newest->sentence.start) {
            newest = m;
        }
    }
    return newest;
}

static bool is_free(const selection *all, lw_tape_range range)
{
    for (size_t i = 0; i < all->count; i++) {
        if (range.start < all->chosen[i].range.end && all->chosen[i].range.start < range.end) {
            return false;
        }
    }
    return true;
}

/* Narrows a sentence to `room` frames or a few less, around its focus. An answer tends to follow its key. */
static lw_status narrow(lw_tape_range *range, lw_ring *ring, uint64_t focus, size_t room)
{
    uint64_t start = lw_min(focus - lw_min(room / 3, focus - range->start), range->end - room);
    lw_tape_range part = {start, start + room};
    /* Each end moves inward to the nearest place between characters. */
    for (size_t side = 0; side < 2; side++) {
        uint64_t *edge = side ? &part.end : &part.start;
        while (part.start<part.end && * edge> range->start && *edge < range->end) {
            lw_tape_frame frames[2];
            LW_TRY(lw_ring_read(frames, ring, *edge - 1, 2));
            if (lw_seam_before(ring->draft.vocabulary, frames, 1) != LW_SEAM_NONE) {
                break;
            }
            *edge = side ? *edge - 1 : *edge + 1;
        }
    }
    *range = part;
    return LW_OK;
}

static lw_status choose(selection *all, lw_ring *ring, const lw_match *match)
{
    lw_tape_range range = match->sentence;
    if (all->count == all->query->most || all->left <= all->query->overhead || !is_free(all, range)) {
        return LW_OK;
    }
    for (size_t i = 0; i < all->count; i++) {
        if (all->chosen[i].match->fingerprint == match->fingerprint) {
            return LW_OK;
        }
    }
    size_t room = all->left - all->query->overhead;
    if (range.end - range.start > room) {
        if (all->count > 0 && room < LEAST_PART) {
            return LW_OK;
        }
        LW_TRY(narrow(&range, ring, match->focus, room));
    }
    if (range.start < range.end) {
        all->left = room - (range.end - range.start);
        all->covered |= match->terms;
        all->chosen[all->count++] = (chosen_match){match, range, false};
    }
    return LW_OK;
}

static bool is_wanted(const selection *all, const lw_tape_question *question, const lw_match *match,
                      float best)
{
    float fresh = lw_tape_question_weigh(question, match->terms & ~all->covered);
    bool is_other = match->is_phrase && 2 * fresh > lw_tape_question_weigh(question, match->terms);
    return match->score >= (is_other ? other_part : strong) * best;
}

/* Adds a range that touches a passage, if there is room for all of it. */
static void widen(selection *all, chosen_match *c, lw_tape_range more)
{
    lw_tape_range *passage = &c->range;
    if (!c->bare && more.start < more.end && more.end - more.start <= all->left && is_free(all, more)) {
        all->left -= more.end - more.start;
        *passage = (lw_tape_range){lw_min(passage->start, more.start), lw_max(passage->end, more.end)};
    }
}

/* Whole sentences that repeat the same part of the question are values of one thing, or its corrections. A
 * small model compares them better with nothing in between. */
static void mark_parallels(selection *all, const lw_tape_question *question)
{
    for (chosen_match *a = all->chosen; a < all->chosen + all->count; a++) {
        for (chosen_match *b = all->chosen; b < a; b++) {
            lw_terms both = a->match->terms & b->match->terms;
            float either = lw_tape_question_weigh(question, a->match->terms | b->match->terms);
            if (a->match->has_stop && b->match->has_stop && __builtin_popcountll(both) >= LEAST_PARALLEL &&
                lw_tape_question_weigh(question, both) >= equal * either) {
                a->bare = b->bare = true;
            }
        }
    }
}

static void add_context(selection *all)
{
    chosen_match *end = all->chosen + all->count;
    for (chosen_match *c = all->chosen; c < end; c++) {
        widen(all, c, (lw_tape_range){c->range.end, c->match->near.end});
    }
    for (chosen_match *c = all->chosen; c < end; c++) {
        widen(all, c, (lw_tape_range){c->match->near.start, c->range.start});
    }
    for (chosen_match *c = all->chosen; c < end; c++) {
        widen(all, c, (lw_tape_range){c->range.end, c->match->far});
    }
}

static int by_start(const void *left, const void *right)
{
    const lw_tape_passage *a = left;
    const lw_tape_passage *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

lw_status lw_search(lw_tape_found *out, lw_matches *matches, lw_ring *ring, const lw_tape_query *query)
{
    lw_tape_question question;
    LW_TRY(lw_tape_question_read(&question, ring, query));
    if (question.count == 0) {
        return LW_OK;
    }
    lw_candidates candidates;
    LW_TRY(lw_candidates_find(&candidates, ring, &question, query));
    LW_TRY(lw_matches_find(matches, ring, &question, &candidates, query));
    if (matches->count == 0) {
        return LW_OK;
    }

    selection all = {.query = query, .left = query->budget};
    LW_TRY(choose(&all, ring, newest_equal(matches, &question)));
    for (size_t i = 0; i < matches->count; i++) {
        if (is_wanted(&all, &question, &matches->items[i], matches->items[0].score)) {
            LW_TRY(choose(&all, ring, &matches->items[i]));
        }
    }
    mark_parallels(&all, &question);
    add_context(&all);

    for (; out->count < all.count; out->count++) {
        const chosen_match *c = &all.chosen[out->count];
        out->passages[out->count] =
            (lw_tape_passage){c->range.start, c->range.end - c->range.start, c->match->score, {0, 0}};
    }
    qsort(out->passages, out->count, sizeof out->passages[0], by_start);
    return LW_OK;
}
