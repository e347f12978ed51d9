#include "tape/search/matches.h"

#include <math.h>

#include "base/numbers.h"
#include "tape/search/candidates.h"
#include "tape/text/words.h"

enum {
    LEAST_ECHO_WORDS = 3,
    MOST_NEW_WORDS = 2, /* in a question that repeats this one */
    PAIR_SLACK = 2,
    NEAR_PLACES = 40,
    FAR_PLACES = 400,
    USUAL_WORDS = 8 /* are added to a statement's length, so that the shortest do not win */
};

/* A word's frequency is taken at three scales. Outside the unit, it falls to 1 / e over so many words. */
enum {
    INSIDE,
    CLOSE,
    AROUND,
    SCALES
};

static const float scale_places[SCALES] = {[CLOSE] = 18, [AROUND] = 75};

/* The parts of a score. */
static const float scale_shares[SCALES] = {0.1F, 0.3F, 0.4F};
static const float topic_share = 0.3F;
static const float pair_share = 0.15F;
static const float cover_share = 0.2F;
static const float debut_share = 0.5F;

static const float phrase_pair_share = 2;

/* Factors: for a word after the unit, a pair that is not as close as in the question, and kinds of unit. */
static const float later_word = 0.6F;
static const float loose_pair = 0.5F;
static const float asking = 0.95F;
static const float defining = 1.25F;
static const float heading_table = 0.25F;

static void add_word(void *user, const lw_word *word)
{
    lw_scoring *scoring = user;
    if (scoring->word_count == LW_EXCERPT_WORDS) {
        return;
    }
    uint16_t place = (uint16_t)word->place;
    scoring->words[scoring->word_count++] = (lw_excerpt_word){word->stem.term, place, (uint16_t)word->frame};
    const lw_form *form = lw_tape_question_find(scoring->question, word->stem.term);
    const lw_form *variant =
        word->stem.broader ? lw_tape_question_find(scoring->question, word->stem.broader) : NULL;
    form = variant && (!form || variant->strength > form->strength) ? variant : form;
    if (form) {
        scoring->hits[scoring->hit_count++] =
            (lw_hit){place, (uint16_t)word->frame, (uint16_t)(form - scoring->question->forms), 0, false};
    }
}

size_t lw_scoring_words(size_t *first, const lw_scoring *scoring, size_t unit)
{
    *first = scoring->first_words[scoring->text->units[unit].start];
    return scoring->first_words[scoring->text->units[unit].end];
}

static bool is_part_of_question(const lw_tape_question *question, const lw_excerpt_word *words, size_t count)
{
    for (size_t start = 0; start + count <= question->length; start++) {
        size_t same = 0;
        while (same < count && question->wording[start + same] == words[same].term) {
            same++;
        }
        if (same == count) {
            return true;
        }
    }
    return false;
}

static bool is_echo(const lw_scoring *scoring, size_t unit)
{
    const lw_tape_question *question = scoring->question;
    const lw_unit *u = &scoring->text->units[unit];
    size_t first = 0;
    size_t count = lw_scoring_words(&first, scoring, unit);
    count -= first;
    if (!u->asks) {
        /* Part of a sentence that asks may be what that quotes, and so its answer. */
        const lw_form *last =
            count > 0 ? lw_tape_question_find(question, scoring->words[first + count - 1].term) : NULL;
        bool is_whole = count == question->length ? !question->asks
                                                  : last && question->words[last->word].role != LW_ROLE_TOPIC;
        return is_whole && count >= LEAST_ECHO_WORDS && u->has_stop &&
               is_part_of_question(question, scoring->words + first, count);
    }
    lw_word_set has = 0;
    size_t others = 0;
    for (size_t i = first; i < first + count; i++) {
        const lw_form *form = lw_tape_question_find(question, scoring->words[i].term);
        bool is_own = form && form->kind == LW_FORM_OWN;
        has |= is_own ? (lw_word_set)1 << form->word : 0;
        others += !is_own;
    }
    lw_word_set topic = question->of[LW_ROLE_TOPIC];
    return topic && (has & topic) == topic && others <= MOST_NEW_WORDS;
}

static void mark_echoes(lw_scoring *scoring)
{
    const lw_excerpt *text = scoring->text;
    lw_hit *hit = scoring->hits;
    const lw_hit *end = hit + scoring->hit_count;
    for (size_t unit = 0; unit < text->unit_count; unit++) {
        while (hit < end && hit->frame < text->units[unit].start) {
            hit++;
        }
        if (hit == end || hit->frame >= text->units[unit].end || !is_echo(scoring, unit)) {
            continue;
        }
        size_t last = unit;
        while (last + 1 < text->unit_count && !text->units[last + 1].after_wall) {
            last++;
        }
        for (; hit < end && hit->frame < text->units[unit].end; hit++) {
            hit->is_echo = true;
            hit->last_unit = (uint16_t)last;
        }
    }
}

void lw_scoring_begin(lw_scoring *scoring, lw_ring *ring, const lw_tape_question *question,
                      const lw_excerpt *text)
{
    scoring->question = question;
    scoring->text = text;
    scoring->word_count = scoring->hit_count = 0;
    lw_words_of_frames(&ring->draft.stemmer, ring->draft.vocabulary, text->frames, text->count, add_word,
                       scoring);
    for (size_t frame = 0, word = 0; frame <= text->count; frame++) {
        while (word < scoring->word_count && scoring->words[word].frame < frame) {
            word++;
        }
        scoring->first_words[frame] = (uint16_t)word;
    }
    mark_echoes(scoring);
}

/* How often a unit has a word of the question, with those around it counting by their distance. */
typedef struct frequency {
    float own;
    float other; /* the strongest of its other forms */
} frequency;

typedef struct tally {
    frequency of[SCALES][LW_MAX_WORDS];
    float evidence[LW_MAX_WORDS]; /* the strongest inside */
    float pairs[LW_MAX_WORDS];
} tally;

static void count_hit(frequency *sum, const lw_form *form, float share)
{
    if (form->kind == LW_FORM_OWN) {
        sum->own += share;
    } else {
        sum->other = fmaxf(sum->other, share * form->strength);
    }
}

/* Words that stand together as they do in the question. */
static void count_pairs(tally *all, const lw_scoring *scoring, const lw_hit *hit, const lw_hit *end)
{
    const lw_tape_question *question = scoring->question;
    const lw_form *form = &question->forms[hit->form];
    const lw_question_word *word = &question->words[form->word];
    for (const lw_hit *later = hit + 1; later < end && later->place <= hit->place + word->gap + PAIR_SLACK;
         later++) {
        const lw_form *second = &question->forms[later->form];
        const lw_question_word *partner = &question->words[second->word];
        if (partner->term == word->next) {
            float strength = lw_saturate(fminf(form->evidence, second->evidence));
            strength *= later->place == hit->place + word->gap ? 1 : loose_pair;
            all->pairs[form->word] =
                fmaxf(all->pairs[form->word], strength * fminf(word->weight, partner->weight));
        }
    }
}

static void count_hits(tally *all, lw_match *match, const lw_scoring *scoring, size_t unit,
                       size_t first_place, size_t last_place)
{
    const lw_tape_question *question = scoring->question;
    const lw_unit *u = &scoring->text->units[unit];
    const lw_hit *end = scoring->hits + scoring->hit_count;
    const lw_hit *unit_end = scoring->hits;
    while (unit_end < end && unit_end->frame < u->end) {
        unit_end++;
    }
    float heaviest = 0;
    for (const lw_hit *hit = scoring->hits; hit < end; hit++) {
        bool is_before = hit->frame < u->start;
        bool is_inside = !is_before && hit < unit_end;
        match->is_echo |= is_inside && hit->is_echo;
        size_t distance = is_before ? first_place - lw_min(hit->place, first_place)
                                    : lw_max(hit->place, last_place) - last_place;
        if (distance > FAR_PLACES || (hit->is_echo && (!is_before || unit > hit->last_unit))) {
            continue;
        }
        match->follows_echo |= hit->is_echo && hit->frame >= u[-1].start;
        const lw_form *form = &question->forms[hit->form];
        const lw_question_word *word = &question->words[form->word];
        lw_word_set bit = (lw_word_set)1 << form->word;
        if (is_inside) {
            for (size_t scale = 0; scale < SCALES; scale++) {
                count_hit(&all->of[scale][form->word], form, 1);
            }
            all->evidence[form->word] = fmaxf(all->evidence[form->word], form->evidence);
            count_pairs(all, scoring, hit, unit_end);
            match->words |= form->kind != LW_FORM_RELATED ? bit : 0;
            match->kin |= lw_form_is_kin(form) ? bit : 0;
            match->kinship = fmaxf(match->kinship, lw_form_is_kin(form) ? word->weight * form->evidence : 0);
            match->counted |= form->term == LW_TERM_NUMBER ? bit : 0;
            match->focus =
                word->weight * form->strength > heaviest ? scoring->text->start + hit->frame : match->focus;
            heaviest = fmaxf(heaviest, word->weight * form->strength);
        } else if (word->role != LW_ROLE_CONTEXT && !match->fields) {
            /* An answer follows its question's words more often than it precedes them. */
            float side = is_before ? 1 : later_word;

            for (size_t scale = CLOSE; scale < SCALES; scale++) {
                count_hit(&all->of[scale][form->word], form,
                          side * expf(-(float)distance / scale_places[scale]));
            }
        }
        match->near |= distance <= NEAR_PLACES && form->kind != LW_FORM_RELATED ? bit : 0;
    }
}

static float score_of(const tally *all, const lw_tape_question *question)
{

    float score = 0;
    float covered = 0;
    float total = 0;
    for (size_t w = 0; w < question->count; w++) {
        float weight = question->words[w].weight;
        for (size_t scale = 0; scale < SCALES; scale++) {
            score +=
                scale_shares[scale] * weight * lw_saturate(all->of[scale][w].own + all->of[scale][w].other);
        }
        score += pair_share * all->pairs[w];
        covered += weight * lw_saturate(fminf(1, all->of[INSIDE][w].own + all->of[INSIDE][w].other));
        total += weight;
    }
    /* One unit with all the words beats any number that have some each. */
    return score + cover_share * covered * covered / total;
}

static float phrase_score(const tally *all, const lw_tape_question *question)
{
    float score = 0;
    for (size_t w = 0; w < question->count; w++) {
        score +=
            question->words[w].weight * lw_saturate(all->evidence[w]) + phrase_pair_share * all->pairs[w];
    }
    return score;
}

/* A text says who or what a name stands for where it first has it. */
static float debut_score(const lw_match *match, const lw_tape_question *question)
{
    float score = 0;
    for (size_t w = 0; w < question->count && lw_tape_question_is_short(question); w++) {
        bool is_debut =
            lw_word_set_has(match->words, w) && lw_ranges_overlap(question->words[w].debut, match->unit);
        score += is_debut ? debut_share * question->words[w].weight : 0;
    }
    return score;
}

lw_match lw_scoring_match(const lw_scoring *scoring, size_t unit, float topic)
{
    const lw_excerpt *text = scoring->text;
    const lw_unit *u = &text->units[unit];
    lw_match match = {.unit = lw_excerpt_range(text, unit, unit + 1),
                      .is_sentence = u->has_stop && !u->goes_on};
    match.focus = match.unit.start;
    match.fills_line = u->starts_line && u->ends_line;
    match.is_line = match.fills_line && !u->has_stop;
    match.opens_block = text->lines[u->line].is_code && lw_excerpt_opens_block(text, u->line);
    match.is_heading = lw_excerpt_starts_section(text, unit);
    match.ends_section = unit + 1 < text->unit_count && lw_excerpt_starts_section(text, unit + 1);
    match.fields = lw_excerpt_is_row(text, u->line) ? text->lines[u->line].fields : 0;
    match.is_header = match.fields && text->lines[u->line].starts_table;
    size_t first = 0;
    size_t end = lw_scoring_words(&first, scoring, unit);
    if (first == end) {
        return match;
    }
    for (size_t i = first; i < end; i++) {
        uint32_t term = scoring->words[i].term;
        match.signature[term / 2 % LW_SIGNATURE_WORDS] |= (uint64_t)(term & LW_TERM_IS_WORD)
                                                          << (term / 8 % 64);
        match.fingerprint = lw_mix_bytes(match.fingerprint, &term, sizeof term);
    }
    tally all = {0};
    count_hits(&all, &match, scoring, unit, scoring->words[first].place, scoring->words[end - 1].place);
    /* A row owes nothing to its neighbours. */
    topic = match.fields ? lw_tape_question_weigh(scoring->question, match.words) : topic;
    match.score = score_of(&all, scoring->question) + topic_share * topic;
    match.score += debut_score(&match, scoring->question);
    match.score *= u->asks ? asking : 1;
    match.phrase = match.is_echo || match.is_header || u->asks
                       ? 0
                       : phrase_score(&all, scoring->question) / sqrtf((float)(end - first + USUAL_WORDS));
    /* A definition says more than a use. */
    match.score *=
        match.opens_block && match.words & lw_tape_question_subject(scoring->question) ? defining : 1;
    /* A header comes with any of its rows. */
    match.score *= match.is_header ? heading_table : 1;
    match.score = match.is_echo ? 0 : match.score;
    return match;
}

bool lw_matches_are_alike(const lw_match *a, const lw_match *b)
{
    if (a->fields || b->fields) {
        return a->fields == b->fields;
    }
    int both = 0;
    int either = 0;
    for (size_t i = 0; i < LW_SIGNATURE_WORDS; i++) {
        both += __builtin_popcountll(a->signature[i] & b->signature[i]);
        either += __builtin_popcountll(a->signature[i] | b->signature[i]);
    }
    return both >= 3 && 2 * both >= either;
}
