/* A question's terms, their weights, and the score of a sentence. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "tape/search/search.h"
#include "tape/words.h"

enum {
    /* What is asked about a pasted page stands before it or after it. */
    HEAD_BYTES = 512,
    TAIL_BYTES = 4096,
    HEAD_WORDS = 96,
    FIRST_WORDS = 16, /* these and the last ones are kept, however common */
    LAST_WORDS = 24,

    /* A term is rare if at most FEW blocks, plus one in RARE_SHARE, have it. */
    FEW = 4,
    RARE_SHARE = 16,

    REACH = 8 /* in words: terms that are further apart do not strengthen each other */
};

typedef struct question_term {
    uint32_t hash;
    bool at_edge;
    uint64_t blocks; /* that have it */
} question_term;

typedef struct question_survey {
    lw_word words[LW_MAX_QUESTION_WORDS];
    size_t word_count;
    question_term terms[LW_MAX_QUESTION_WORDS];
    size_t term_count;
    uint64_t blocks;
} question_survey;

/* Keeps the first words and the latest. */
static void add_word(void *user, lw_word word)
{
    question_survey *all = user;
    if (all->word_count == LW_MAX_QUESTION_WORDS) {
        all->word_count--;
        memmove(all->words + HEAD_WORDS, all->words + HEAD_WORDS + 1,
                (all->word_count - HEAD_WORDS) * sizeof word);
    }
    all->words[all->word_count++] = word;
}

static void list_terms(question_survey *all, const char *text, size_t length)
{
    if (length > HEAD_BYTES + TAIL_BYTES) {
        lw_words_of_text(text, HEAD_BYTES, add_word, all);
        text += length - TAIL_BYTES;
        length = TAIL_BYTES;
    }
    lw_words_of_text(text, length, add_word, all);
    for (size_t i = 0; i < all->word_count; i++) {
        size_t t = 0;
        while (t < all->term_count && all->terms[t].hash != all->words[i].hash) {
            t++;
        }
        all->term_count += t == all->term_count;
        all->terms[t].hash = all->words[i].hash;
        all->terms[t].at_edge |= i < FIRST_WORDS || i + LAST_WORDS >= all->word_count;
    }
}

static void count_blocks(void *user, const lw_shelf *shelf)
{
    question_survey *all = user;
    all->blocks += shelf->end_block - shelf->first_block;
    for (size_t t = 0; t < all->term_count; t++) {
        all->terms[t].blocks += lw_shelf_find(shelf, all->terms[t].hash).count;
    }
}

static int by_hash(const void *left, const void *right)
{
    const question_term *a = left;
    const question_term *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

/* Those that the tape lacks come last. */
static int by_use(const void *left, const void *right)
{
    const question_term *a = left;
    const question_term *b = right;
    if (a->blocks == 0 || b->blocks == 0) {
        return (a->blocks == 0) - (b->blocks == 0);
    }
    if (a->at_edge != b->at_edge) {
        return b->at_edge - a->at_edge;
    }
    return a->blocks != b->blocks ? (a->blocks > b->blocks) - (a->blocks < b->blocks) : by_hash(a, b);
}

static void choose_terms(lw_tape_question *question, question_survey *all)
{
    qsort(all->terms, all->term_count, sizeof(question_term), by_use);
    while (question->count < lw_min(all->term_count, LW_MAX_TERMS) &&
           all->terms[question->count].blocks > 0) {
        question->count++;
    }
    qsort(all->terms, question->count, sizeof(question_term), by_hash);
    /* However long the middle is, it counts for no more words than the edges have. */
    double edges = FIRST_WORDS + LAST_WORDS;
    double middle = edges / fmax(edges, (double)all->word_count - edges);
    for (size_t t = 0; t < question->count; t++) {
        uint64_t blocks = all->terms[t].blocks;
        double idf = log(((double)all->blocks + 1) / ((double)blocks + 0.5));
        question->hashes[t] = all->terms[t].hash;
        question->weights[t] = (float)(all->terms[t].at_edge ? idf : middle * idf);
        question->rare |= (lw_terms)(blocks <= FEW + all->blocks / RARE_SHARE) << t;
    }
}

static void note_order(lw_tape_question *question, const question_survey *all)
{
    lw_hit hits[LW_MAX_QUESTION_WORDS];
    size_t count = 0;
    for (size_t i = 0; i < all->word_count; i++) {
        lw_hit hit = {all->words[i].place, (uint32_t)lw_tape_question_find(question, all->words[i].hash)};
        if (hit.term == question->count) {
            continue;
        }
        for (size_t j = count; j > 0 && hit.place - hits[j - 1].place <= 1; j--) {
            question->followers[hits[j - 1].term] |= (lw_terms)(hit.place != hits[j - 1].place) << hit.term;
        }
        hits[count++] = hit;
    }
    size_t common = 0;
    lw_terms terms = 0;
    for (size_t i = 0; i < count; i++) {
        if (!(question->rare >> hits[i].term & 1U)) {
            terms |= (lw_terms)1 << hits[i].term;
            hits[common++] = hits[i];
        }
    }
    question->common_weight = lw_tape_question_weigh(question, terms);
    question->common_score = lw_tape_question_score(question, hits, common);
}

lw_status lw_tape_question_read(lw_tape_question *out, lw_ring *ring, const lw_tape_query *query)
{
    *out = (lw_tape_question){0};
    question_survey all = {0};
    list_terms(&all, query->text, query->length);
    if (all.term_count > 0) {
        LW_TRY(lw_visit_shelves(ring, query, count_blocks, &all));
        choose_terms(out, &all);
        note_order(out, &all);
    }
    return LW_OK;
}

size_t lw_tape_question_find(const lw_tape_question *question, uint32_t hash)
{
    size_t below = 0;
    for (size_t t = 0; t < question->count; t++) {
        below += question->hashes[t] < hash;
    }
    return below < question->count && question->hashes[below] == hash ? below : question->count;
}

/* Each term gains from its best partner: the lesser of their weights, divided by their distance. A pair from
 * the question, with at most one word put between, counts as one word closer than others. */
float lw_tape_question_score(const lw_tape_question *question, const lw_hit *hits, size_t count)
{
    float gains[LW_MAX_TERMS] = {0};
    lw_terms terms = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t b = hits[i].term;
        terms |= (lw_terms)1 << b;
        for (size_t j = i; j > 0 && hits[i].place - hits[j - 1].place <= REACH; j--) {
            uint32_t a = hits[j - 1].term;
            uint32_t distance = hits[i].place - hits[j - 1].place;
            if (a == b || distance == 0) {
                continue;
            }
            bool pair = distance <= 2 && question->followers[a] >> b & 1U;
            float gain = fminf(question->weights[a], question->weights[b]) / (float)(distance + !pair);
            gains[a] = fmaxf(gains[a], gain);
            gains[b] = fmaxf(gains[b], gain);
        }
    }
    float score = lw_tape_question_weigh(question, terms);
    for (size_t t = 0; t < question->count; t++) {
        score += gains[t];
    }
    return score;
}
