/* The blocks that are worth reading, judged from the index alone. */
#ifndef LW_TAPE_SEARCH_CANDIDATES_H
#define LW_TAPE_SEARCH_CANDIDATES_H

#include "tape/search/question.h"

enum {
    LW_MAX_CANDIDATES = 112
};

typedef struct lw_candidate {
    lw_tape_range block;
    float score;
} lw_candidate;

/* The best so far, as a heap with the first to go on top. Its entries start zeroed. */
typedef struct lw_contest {
    lw_candidate *entries;
    size_t count;
} lw_contest;

/* Among equals, the newest wins. */
void lw_contest_enter(lw_contest contest, lw_candidate entry);

typedef struct lw_candidates {
    lw_candidate items[LW_MAX_CANDIDATES];
    size_t count;
    size_t equals; /* the blocks that, taken alone, match about as well as any */
} lw_candidates;

/* Sorts the entries of the contests that filled it, oldest first, and drops those that are empty or repeated.
 */
void lw_candidates_close(lw_candidates *candidates);

lw_status lw_candidates_find(lw_candidates *out, lw_ring *ring, const lw_tape_question *question,
                             lw_tape_range range);

/* How much the pages around a position are about the question. */
lw_status lw_topic_score(float *out, lw_ring *ring, const lw_tape_question *question, uint64_t position,
                         lw_tape_range bounds);

/* BM25's curve for a term's frequency, which is 1 at 1. */
static inline float lw_saturate(float frequency)
{
    const float k = 0.5F;
    return frequency * (1 + k) / (frequency + k);
}

#endif
