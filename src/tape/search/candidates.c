/* The blocks that are worth reading, judged from the index alone. */
#include <stdlib.h>

#include "base/error.h"
#include "tape/search/search.h"

enum {
    NEWEST = 48
};

/* What a term counts for in a block that is only next to one that has it. */
static const float next_door = 0.3F;

static lw_tape_range block_range(const lw_shelf *shelf, size_t block)
{
    size_t start = block > 0 ? lw_index_block_end(shelf->index, block - 1) : 0;
    return (lw_tape_range){shelf->start + start, shelf->start + lw_index_block_end(shelf->index, block)};
}

lw_status lw_visit_shelves(lw_ring *ring, const lw_tape_query *query, lw_shelf_fn visit, void *user)
{
    for (uint64_t number = ring->oldest; number <= ring->draft.header.number; number++) {
        LW_TRY(lw_ring_open(ring, number));
        lw_shelf shelf = {.start = ring->header.start, .end_block = ring->header.blocks};
        if (shelf.start >= query->before) {
            break;
        }
        if (shelf.start + ring->header.frames <= query->from) {
            continue;
        }
        LW_TRY(lw_ring_index(&shelf.index, ring));
        while (block_range(&shelf, shelf.first_block).end <= query->from) {
            shelf.first_block++;
        }
        while (block_range(&shelf, shelf.end_block - 1).start >= query->before) {
            shelf.end_block--;
        }
        visit(user, &shelf);
    }
    return LW_OK;
}

typedef struct entry {
    lw_tape_range block;
    float score;
} entry;

/* The best so far, as a heap with the first to go on top. */
typedef struct shortlist {
    entry *entries;
    size_t count;
} shortlist;

static bool is_worse(const entry *a, const entry *b)
{
    return a->score < b->score || (a->score == b->score && a->block.start < b->block.start);
}

/* Puts an item in the place of the worst. */
static void admit(shortlist list, entry item)
{
    size_t at = 0;
    for (size_t child = 1; child < list.count; child = 2 * at + 1) {
        child += child + 1 < list.count && is_worse(&list.entries[child + 1], &list.entries[child]);
        if (!is_worse(&list.entries[child], &item)) {
            break;
        }
        list.entries[at] = list.entries[child];
        at = child;
    }
    list.entries[at] = item;
}

/* Among very many blocks that match equally, chance words decide which score best. So a second list goes by
 * the rare terms alone, and thus holds the newest of them. */
typedef struct contest {
    const lw_tape_question *question;
    shortlist best;
    shortlist newest;
} contest;

static void score_blocks(void *user, const lw_shelf *shelf)
{
    const contest *lists = user;
    const lw_tape_question *question = lists->question;
    lw_terms terms[LW_MAX_BLOCKS + 2] = {0}; /* block b is at b + 1 */
    float scores[LW_MAX_BLOCKS] = {0};
    float rare_scores[LW_MAX_BLOCKS] = {0};
    for (size_t t = 0; t < question->count; t++) {
        lw_postings postings = lw_shelf_find(shelf, question->hashes[t]);
        float rare_weight = question->rare >> t & 1U ? question->weights[t] : 0;
        for (size_t i = 0; i < postings.count; i++) {
            size_t b = lw_postings_block(postings, i);
            terms[b + 1] |= (lw_terms)1 << t;
            scores[b] += question->weights[t];
            rare_scores[b] += rare_weight;
        }
    }
    for (size_t b = shelf->first_block; b < shelf->end_block; b++) {
        lw_terms beside = (terms[b] | terms[b + 2]) & ~terms[b + 1] & question->rare;
        float score = scores[b] + next_door * lw_tape_question_weigh(question, beside);
        if (score >= lists->best.entries[0].score && scores[b] > 0) {
            admit(lists->best, (entry){block_range(shelf, b), score});
        }
        if (rare_scores[b] >= lists->newest.entries[0].score && rare_scores[b] > 0) {
            admit(lists->newest, (entry){block_range(shelf, b), rare_scores[b]});
        }
    }
}

static int by_position(const void *left, const void *right)
{
    const entry *a = left;
    const entry *b = right;
    return (a->block.start > b->block.start) - (a->block.start < b->block.start);
}

lw_status lw_candidates_find(lw_candidates *out, lw_ring *ring, const lw_tape_question *question,
                             const lw_tape_query *query)
{
    entry entries[LW_MAX_CANDIDATES] = {0};
    contest lists = {question, {entries + NEWEST, LW_MAX_CANDIDATES - NEWEST}, {entries, NEWEST}};
    LW_TRY(lw_visit_shelves(ring, query, score_blocks, &lists));
    qsort(entries, LW_MAX_CANDIDATES, sizeof(entry), by_position);
    out->count = 0;
    for (size_t i = 0; i < LW_MAX_CANDIDATES; i++) {
        bool again = out->count > 0 && out->blocks[out->count - 1].start == entries[i].block.start;
        if (entries[i].score > 0 && !again) {
            out->blocks[out->count++] = entries[i].block;
        }
    }
    return LW_OK;
}
