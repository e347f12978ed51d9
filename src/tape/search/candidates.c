#include "tape/search/candidates.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/select.h"
#include "tape/search/excerpt.h"

enum {
    ALONE = 24,    /* candidates that are judged without their neighbours */
    REWORDED = 24, /* the same, among those with related words */
    SECTIONS = 16, /* and that have the number of a section in the question */
    AROUND = LW_MAX_CANDIDATES - ALONE - REWORDED - SECTIONS,
    REACH = 3, /* in blocks */
    MOST_WORDS = 24,
    BINS = 128,
    TOPIC_DECAY = 800, /* frames over which a word's part in the topic falls to 1 / e */
    TOPIC_FRAMES = 3 * TOPIC_DECAY
};

/* What a word counts for in the blocks beside one that has it, and what it adds in that one. */
static const float beside[REACH] = {0.75F, 0.5F, 0.3F};
static const float own_share = 0.3F;

static const float title_edge = 0.01F; /* it breaks ties */

static bool is_worse(const lw_candidate *a, const lw_candidate *b)
{
    return a->score < b->score || (a->score == b->score && a->block.start < b->block.start);
}

void lw_contest_enter(lw_contest contest, lw_candidate entry)
{
    lw_candidate *entries = contest.entries;
    if (entry.score <= 0 || is_worse(&entry, entries)) {
        return;
    }
    size_t at = 0;
    for (size_t child = 1; child < contest.count; child = 2 * at + 1) {
        child += child + 1 < contest.count && is_worse(&entries[child + 1], &entries[child]);
        if (!is_worse(&entries[child], &entry)) {
            break;
        }
        entries[at] = entries[child];
        at = child;
    }
    entries[at] = entry;
}

static int by_position(const void *left, const void *right)
{
    const lw_candidate *a = left;
    const lw_candidate *b = right;
    return (a->block.start > b->block.start) - (a->block.start < b->block.start);
}

void lw_candidates_close(lw_candidates *candidates)
{
    lw_candidate *items = candidates->items;
    qsort(items, LW_MAX_CANDIDATES, sizeof *items, by_position);
    size_t count = 0;
    for (size_t i = 0; i < LW_MAX_CANDIDATES; i++) {
        if (items[i].score > 0 && (count == 0 || items[count - 1].block.start != items[i].block.start)) {
            items[count++] = items[i];
        }
    }
    candidates->count = count;
}

typedef struct block_search {
    const lw_tape_question *question;
    lw_word_set words;
    float total; /* of their weights */
    lw_contest around;
    /* Among very many blocks that match equally, chance neighbours decide. This holds the newest of them. */
    lw_contest alone;
    lw_contest reworded;
    lw_contest sections;
    size_t bins[BINS + 1]; /* of blocks, by their share of the total */
} block_search;

static float greater(float a, float b)
{
    return a > b ? a : b;
}

typedef struct block_scores {
    float alone[LW_MAX_BLOCKS];
    float around[LW_MAX_BLOCKS];
    float pairs[LW_MAX_BLOCKS]; /* for words that follow one another in the question */
    float kin[LW_MAX_BLOCKS];   /* for the weightiest related word */
    const lw_question_word *previous;
    float has_previous[LW_MAX_BLOCKS];
} block_scores;

/* `has` says how strongly each block has a word. */
static void add_word(block_scores *restrict scores, const float *has, const lw_question_word *word,
                     size_t blocks)
{
    float weight = word->weight;
    const lw_question_word *previous = scores->previous;
    float pair = previous && previous->next == word->term ? fminf(weight, previous->weight) : 0;

    for (size_t b = 0; b < blocks; b++) {
        float most = has[b];
        for (size_t d = 1; d <= REACH; d++) {
            most = greater(most, beside[d - 1] * greater(*(has + b - d), has[b + d]));
        }
        scores->alone[b] += weight * has[b];
        scores->around[b] += weight * most;
        scores->pairs[b] += pair * has[b] * scores->has_previous[b];
    }
    if (word->next) {
        scores->previous = word;
        memcpy(scores->has_previous, has, blocks * sizeof *has);
    }
}

static void enter_sections(const block_search *search, const lw_shelf *shelf)
{
    const lw_tape_question *question = search->question;
    for (size_t s = 0; s < question->section_count; s++) {
        lw_postings postings = lw_shelf_find(shelf, question->sections[s].term);
        for (size_t i = 0; i < postings.count; i++) {
            lw_tape_range block = lw_shelf_block(shelf, lw_postings_block(postings, i));
            lw_contest_enter(search->sections, (lw_candidate){block, question->sections[s].is_sure ? 2 : 1});
        }
    }
}

static void score_blocks(void *user, const lw_shelf *shelf)
{
    block_search *search = user;
    const lw_tape_question *question = search->question;
    block_scores scores = {0};
    const float *alone = scores.alone;
    float padded[LW_MAX_BLOCKS + 2 * REACH] = {0};
    float *has = padded + REACH;
    bool has_any = false;
    const lw_form *end = question->forms + question->form_count;
    for (const lw_form *form = question->forms; form < end; form++) {
        lw_postings postings =
            lw_word_set_has(search->words, form->word) ? lw_shelf_find(shelf, form->term) : (lw_postings){0};
        float kin = lw_form_is_kin(form) ? question->words[form->word].weight * form->evidence : 0;
        for (size_t i = 0; i < postings.count; i++) {
            size_t b = lw_postings_block(postings, i);
            has[b] = greater(has[b], lw_saturate(greater(form->strength, form->evidence)));
            scores.kin[b] = greater(scores.kin[b], kin);
            has_any = true;
        }
        if (has_any && (form + 1 == end || form[1].word != form->word)) {
            add_word(&scores, has, &question->words[form->word], shelf->end_block);
            memset(has, 0, shelf->end_block * sizeof *has);
            has_any = false;
        }
    }
    /* A heading with the question's words must be read, however many other blocks have them. */
    lw_postings titles = lw_shelf_find(shelf, LW_LANDMARK_TITLE);
    for (size_t i = 0; i < titles.count; i++) {
        has[lw_postings_block(titles, i)] = title_edge;
    }
    for (size_t b = shelf->first_block; b < shelf->end_block; b++) {
        if (alone[b] > 0) {
            lw_tape_range block = lw_shelf_block(shelf, b);
            lw_contest_enter(search->around, (lw_candidate){block, scores.around[b] + own_share * alone[b]});
            lw_contest_enter(search->alone,
                             (lw_candidate){block, (alone[b] + scores.pairs[b]) * (1 + has[b])});
            lw_contest_enter(search->reworded,
                             (lw_candidate){block, scores.kin[b] * (alone[b] + scores.pairs[b])});
            search->bins[lw_min((size_t)(BINS * alone[b] / search->total), BINS)]++;
        }
    }
    enter_sections(search, shelf);
}

static lw_word_set weightiest(const lw_tape_question *question, lw_word_set words)
{
    uint64_t ranks[LW_MAX_WORDS];
    size_t count = 0;
    for (size_t w = 0; w < question->count; w++) {
        if (lw_word_set_has(words, w)) {
            ranks[count++] =
                lw_rank(question->words[w].weight * (lw_word_set_has(question->absent, w) ? 0.5F : 1), w);
        }
    }
    lw_sort_ranks(ranks, count);
    for (size_t i = 0; i + MOST_WORDS < count; i++) {
        words &= ~((lw_word_set)1 << lw_rank_index(ranks[i]));
    }
    return words;
}

lw_status lw_candidates_find(lw_candidates *out, lw_ring *ring, const lw_tape_question *question,
                             lw_tape_range range)
{
    memset(out, 0, sizeof *out);
    lw_word_set words =
        weightiest(question, lw_tape_question_subject(question) | question->of[LW_ROLE_CONTEXT]);
    block_search search = {.question = question,
                           .words = words,
                           .total = lw_tape_question_weigh(question, words),
                           .alone = {out->items, ALONE},
                           .reworded = {out->items + ALONE, REWORDED},
                           .sections = {out->items + ALONE + REWORDED, SECTIONS},
                           .around = {out->items + LW_MAX_CANDIDATES - AROUND, AROUND}};
    LW_TRY(lw_ring_visit(ring, range, score_blocks, &search));
    for (size_t w = 0; w < question->count && lw_tape_question_is_short(question); w++) {
        lw_tape_range debut = question->words[w].debut;
        lw_contest_enter(search.sections, (lw_candidate){debut, debut.start < debut.end ? 1 : 0});
    }
    lw_candidates_close(out);
    size_t best = BINS;
    while (best > 0 && search.bins[best] == 0) {
        best--;
    }
    for (size_t bin = best * 4 / 5; bin <= best; bin++) {
        out->equals += search.bins[bin];
    }
    return LW_OK;
}

typedef struct topic_search {
    const lw_tape_question *question;
    uint64_t centre;
    float frequencies[LW_MAX_WORDS];
} topic_search;

static void count_around(void *user, const lw_shelf *shelf)
{
    topic_search *search = user;
    const lw_tape_question *question = search->question;
    for (const lw_form *form = question->forms; form < question->forms + question->form_count; form++) {
        if (form->kind == LW_FORM_RELATED || question->words[form->word].role == LW_ROLE_FUNCTION) {
            continue;
        }
        lw_postings postings = lw_shelf_find(shelf, form->term);
        for (size_t i = 0;
             i < postings.count && (form->kind == LW_FORM_OWN || question->words[form->word].blocks == 0);
             i++) {
            uint64_t start = lw_shelf_block(shelf, lw_postings_block(postings, i)).start;
            float distance = (float)(lw_max(start, search->centre) - lw_min(start, search->centre));
            search->frequencies[form->word] += form->strength * expf(-distance / TOPIC_DECAY);
        }
    }
}

lw_status lw_topic_score(float *out, lw_ring *ring, const lw_tape_question *question, uint64_t position,
                         lw_tape_range bounds)
{
    topic_search search = {.question = question, .centre = position};
    lw_tape_range pages = lw_range_widen((lw_tape_range){position, position}, TOPIC_FRAMES, bounds);
    LW_TRY(lw_ring_visit(ring, pages, count_around, &search));
    *out = 0;
    for (size_t w = 0; w < question->count; w++) {
        *out += question->words[w].weight * lw_saturate(search.frequencies[w]);
    }
    return LW_OK;
}
