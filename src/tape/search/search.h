/* The stages of a look-up: from a question to its terms, to candidate blocks, to matching sentences, to
 * passages. */
#ifndef LW_TAPE_SEARCH_SEARCH_H
#define LW_TAPE_SEARCH_SEARCH_H

#include "tape/ring.h"

enum {
    LW_MAX_QUESTION_WORDS = 384,
    LW_MAX_TERMS = 64,
    LW_MAX_CANDIDATES = 192,
    LW_MAX_MATCHES = 256
};

/* One bit for each of the question's terms. */
typedef uint64_t lw_terms;

/* A term at its place in a text. */
typedef struct lw_hit {
    uint32_t place;
    uint32_t term;
} lw_hit;

typedef struct lw_tape_question {
    size_t count;
    uint32_t hashes[LW_MAX_TERMS]; /* in ascending order */
    float weights[LW_MAX_TERMS];
    lw_terms followers[LW_MAX_TERMS]; /* those that come right after each term */
    lw_terms rare;
    float common_weight; /* of the other terms */
    float common_score;  /* what the question itself would score with those alone */
} lw_tape_question;

/* Picks the terms, and weighs them by how few of the blocks in the query's range have them. */
lw_status lw_tape_question_read(lw_tape_question *out, lw_ring *ring, const lw_tape_query *query);

/* The term's number, or the count of terms if the question lacks it. */
size_t lw_tape_question_find(const lw_tape_question *question, uint32_t hash);

static inline float lw_tape_question_weigh(const lw_tape_question *question, lw_terms terms)
{
    float sum = 0;
    for (; terms; terms &= terms - 1) {
        sum += question->weights[__builtin_ctzll(terms)];
    }
    return sum;
}

/* The weight of the terms among a sentence's hits, and more for those that stand close together. */
float lw_tape_question_score(const lw_tape_question *question, const lw_hit *hits, size_t count);

/* The part of a segment's index that a look-up may use: the blocks that reach into its range. */
typedef struct lw_shelf {
    lw_index index;
    uint64_t start;
    size_t first_block;
    size_t end_block;
} lw_shelf;

typedef void (*lw_shelf_fn)(void *user, const lw_shelf *shelf);

/* Goes through the segments, oldest first. */
lw_status lw_visit_shelves(lw_ring *ring, const lw_tape_query *query, lw_shelf_fn visit, void *user);

static inline lw_postings lw_shelf_find(const lw_shelf *shelf, uint32_t hash)
{
    return lw_index_find(shelf->index, hash, shelf->first_block, shelf->end_block);
}

typedef struct lw_candidates {
    lw_tape_range blocks[LW_MAX_CANDIDATES]; /* oldest first */
    size_t count;
} lw_candidates;

lw_status lw_candidates_find(lw_candidates *out, lw_ring *ring, const lw_tape_question *question,
                             const lw_tape_query *query);

typedef struct lw_match {
    lw_tape_range sentence;
    lw_tape_range near; /* with the sentence before it and the one after, where they are worth having */
    uint64_t far;       /* the end of a little more */
    uint64_t focus;     /* the position of its weightiest term */
    lw_terms terms;
    uint32_t fingerprint; /* of the words from its start to the end of `near` */
    bool is_phrase;       /* its terms stand together, and are not just scattered through it */
    float score;
    bool has_stop; /* unlike a heading or a line of code */
} lw_match;

typedef struct lw_matches {
    lw_match items[LW_MAX_MATCHES]; /* best first, and among equals newest first */
    size_t count;
} lw_matches;

lw_status lw_matches_find(lw_matches *out, lw_ring *ring, const lw_tape_question *question,
                          const lw_candidates *candidates, const lw_tape_query *query);

/* Runs all the stages, with `matches` as scratch. The query's range is on the tape and not empty, and its
 * `most` is from 1 to the maximum. */
lw_status lw_search(lw_tape_found *out, lw_matches *matches, lw_ring *ring, const lw_tape_query *query);

#endif
