/* Reads the candidate blocks, and scores each of their sentences from its text. */
#include "base/error.h"
#include "base/numbers.h"
#include "tape/seams.h"
#include "tape/search/search.h"
#include "tape/words.h"

enum {
    /* In frames. A long sentence is cut at a clause, or failing that at a word. */
    LONG_SENTENCE = 64,
    LONGER_SENTENCE = 96,
    LONGEST_SENTENCE = 112,
    MARGIN = 160, /* read on each side of a block */
    MOST_FRAMES = LW_MAX_BLOCK_FRAMES + 2 * MARGIN,
    LEAD = 32,  /* the longest sentence that is worth having only because it comes before a match */
    TRAIL = 48, /* what is worth having after one */

    MOST_WORDS = 4 * MOST_FRAMES,
    LEAST_LIKENESS = 3, /* in words */
    MOST_COMMONPLACES = 8
};

/* What a term counts for if only the sentence before or after has it. */
static const float next_door = 0.3F;

/* A sentence that asks, or has only the question's words, is likely an earlier question. */
static const float echo = 0.6F;

/* In a table or a log every word is common, and yet only one line has a given set of them. So a sentence may
 * match without a rare term, if it has nearly all the common ones, as close together as the question has
 * them, and few other sentences have them at all. */
static const float nearly_all = 0.9F;

/* A phrase scores at least this many times the weight of its terms. */
static const float phrase = 1.4F;

typedef struct sentence {
    uint16_t start; /* in the excerpt */
    uint16_t end;
    uint16_t first_word;
    uint16_t words;
    uint16_t first_hit;
    uint16_t hits;
    uint16_t focus;
    bool walled; /* from the one before */
    bool asks;
    bool has_stop;
    bool tells; /* it has a word that the question lacks */
    lw_terms terms;
} sentence;

typedef struct excerpt {
    const lw_vocabulary *vocabulary;
    const lw_tape_question *question;
    uint64_t start;
    lw_tape_frame frames[MOST_FRAMES];
    size_t frame_count;
    sentence sentences[MOST_FRAMES];
    size_t count;
    size_t current; /* the sentence that words are being added to */
    float heaviest; /* of its terms so far */
    uint32_t words[MOST_WORDS];
    size_t word_count;
    lw_hit hits[MOST_WORDS];
    size_t hit_count;
    size_t commonplaces; /* sentences, in all excerpts, with no rare term and nearly all the others */
} excerpt;

static lw_seam seam_needed(size_t frames)
{
    if (frames < LONG_SENTENCE) {
        return LW_SEAM_LINE;
    }
    if (frames < LONGER_SENTENCE) {
        return LW_SEAM_CLAUSE;
    }
    return frames < LONGEST_SENTENCE ? LW_SEAM_WORD : LW_SEAM_CHARACTER;
}

static bool is_blank(lw_string text)
{
    for (size_t i = 0; i < text.length; i++) {
        if ((uint8_t)text.text[i] > ' ') {
            return false;
        }
    }
    return true;
}

static void split(excerpt *text)
{
    sentence *last = text->sentences;
    *last = (sentence){.walled = true};
    bool blank = true; /* blank lines and indents go with what follows */
    for (size_t at = 1; at < text->frame_count; at++) {
        blank = blank && is_blank(lw_tape_frame_text(text->vocabulary, text->frames[at - 1]));
        lw_seam seam = lw_seam_before(text->vocabulary, text->frames, at);
        if (seam == LW_SEAM_WALL || (!blank && seam >= seam_needed(at - last->start))) {
            last->end = (uint16_t)at;
            last->asks = seam == LW_SEAM_QUESTION;
            last->has_stop = seam == LW_SEAM_SENTENCE;
            *++last = (sentence){.start = (uint16_t)at, .walled = seam == LW_SEAM_WALL};
            blank = true;
        }
    }
    last->end = (uint16_t)text->frame_count;
    text->count = (size_t)(last - text->sentences) + 1;
}

static void add_word(void *user, lw_word word)
{
    excerpt *text = user;
    if (text->word_count == MOST_WORDS) {
        return;
    }
    while (word.frame >= text->sentences[text->current].end) {
        text->current++;
    }
    sentence *in = &text->sentences[text->current];
    if (in->words++ == 0) {
        in->first_word = (uint16_t)text->word_count;
    }
    text->words[text->word_count++] = word.hash;
    size_t term = lw_tape_question_find(text->question, word.hash);
    if (term == text->question->count) {
        in->tells = true;
        return;
    }
    if (in->hits++ == 0) {
        in->first_hit = (uint16_t)text->hit_count;
        text->heaviest = 0;
    }
    if (text->question->weights[term] > text->heaviest) {
        text->heaviest = text->question->weights[term];
        in->focus = (uint16_t)word.frame;
    }
    in->terms |= (lw_terms)1 << term;
    text->hits[text->hit_count++] = (lw_hit){word.place, (uint32_t)term};
}

static lw_status read_around(excerpt *text, lw_ring *ring, lw_tape_range block, const lw_tape_query *query)
{
    text->start = lw_max(block.start - lw_min(MARGIN, block.start), query->from);
    text->frame_count = lw_min(lw_min(block.end + MARGIN, query->before) - text->start, MOST_FRAMES);
    LW_TRY(lw_ring_read(text->frames, ring, text->start, text->frame_count));
    split(text);
    text->current = text->word_count = text->hit_count = 0;
    lw_words_of_frames(text->vocabulary, text->frames, text->frame_count, add_word, text);
    return LW_OK;
}

/* Whether two sentences are mostly the same words, as the entries of a list are. Beside a match, it is
 * a distractor and not context. */
static bool is_alike(const excerpt *text, const sentence *other, const sentence *match)
{
    size_t shared = 0;
    for (size_t i = 0; i < other->words; i++) {
        bool found = false;
        for (size_t j = 0; j < match->words; j++) {
            found |= text->words[other->first_word + i] == text->words[match->first_word + j];
        }
        shared += found;
    }
    return shared >= LEAST_LIKENESS && 2 * shared > lw_max(other->words, match->words);
}

/* The sentence next to `from`, if it is context for `match`. */
static const sentence *beside(const excerpt *text, const sentence *match, const sentence *from, bool after)
{
    if (after ? from + 1 == text->sentences + text->count || from[1].walled : from->walled) {
        return NULL;
    }
    const sentence *other = after ? from + 1 : from - 1;
    return is_alike(text, other, match) ? NULL : other;
}

/* Returns the terms that the context adds. */
static lw_terms add_context(lw_match *match, const excerpt *text, const sentence *in)
{
    lw_terms added = 0;
    const sentence *lead = beside(text, in, in, false);
    if (lead && (lead->end - lead->start <= LEAD || lead->terms & text->question->rare & ~in->terms)) {
        match->near.start = text->start + lead->start;
        added |= lead->terms;
    }
    const sentence *trail = beside(text, in, in, true);
    if (trail) {
        match->near.end = text->start + trail->end;
        added |= trail->terms;
    }
    size_t words = (size_t)in->words + (trail ? trail->words : 0U);
    match->fingerprint =
        lw_checksum((const uint8_t *)(text->words + in->first_word), words * sizeof(uint32_t));
    match->far = match->near.end;
    for (; trail && trail->end - in->end <= TRAIL; trail = beside(text, in, trail, true)) {
        match->far = text->start + trail->end;
    }
    return added & ~in->terms;
}

static bool is_better(const lw_match *a, const lw_match *b)
{
    return a->score > b->score || (a->score == b->score && a->sentence.start > b->sentence.start);
}

static void insert(lw_matches *matches, const lw_match *match)
{
    size_t at = matches->count;
    while (at > 0 && is_better(match, &matches->items[at - 1])) {
        at--;
    }
    if (at < LW_MAX_MATCHES) {
        matches->count = lw_min(matches->count + 1, LW_MAX_MATCHES);
        memmove(matches->items + at + 1, matches->items + at, (matches->count - 1 - at) * sizeof *match);
        matches->items[at] = *match;
    }
}

static void consider(lw_matches *matches, excerpt *text, const sentence *in)
{
    const lw_tape_question *question = text->question;
    float score = lw_tape_question_score(question, text->hits + in->first_hit, in->hits);
    bool is_echo = in->asks || !in->tells;
    if (!(in->terms & question->rare)) {
        text->commonplaces +=
            lw_tape_question_weigh(question, in->terms) >= nearly_all * question->common_weight;
        if (is_echo || score < nearly_all * question->common_score) {
            return;
        }
    }
    lw_tape_range range = {text->start + in->start, text->start + in->end};
    lw_match match = {.sentence = range, .near = range, .focus = text->start + in->focus, .terms = in->terms};
    match.is_phrase = score >= phrase * lw_tape_question_weigh(question, in->terms);
    score += next_door * lw_tape_question_weigh(question, add_context(&match, text, in) & question->rare);
    match.has_stop = in->has_stop;
    match.score = is_echo ? echo * score : score;
    insert(matches, &match);
}

static void keep_rare(lw_matches *matches, lw_terms rare)
{
    size_t kept = 0;
    for (size_t i = 0; i < matches->count; i++) {
        if (matches->items[i].terms & rare) {
            matches->items[kept++] = matches->items[i];
        }
    }
    matches->count = kept;
}

lw_status lw_matches_find(lw_matches *out, lw_ring *ring, const lw_tape_question *question,
                          const lw_candidates *candidates, const lw_tape_query *query)
{
    out->count = 0;
    excerpt text = {.vocabulary = ring->draft.vocabulary, .question = question};
    uint64_t seen = 0; /* the end of the last sentence that was considered */
    for (size_t c = 0; c < candidates->count; c++) {
        lw_tape_range block = candidates->blocks[c];
        LW_TRY(read_around(&text, ring, block, query));
        for (const sentence *in = text.sentences; in < text.sentences + text.count; in++) {
            if (in->hits > 0 && text.start + in->end > lw_max(block.start, seen) &&
                text.start + in->start < block.end) {
                consider(out, &text, in);
                seen = text.start + in->end;
            }
        }
    }
    if (text.commonplaces > MOST_COMMONPLACES) {
        keep_rare(out, question->rare);
    }
    return LW_OK;
}
