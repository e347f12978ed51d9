/* A look-up by words: reads the candidates, judges the best match, and spends the budget from the top. */
#include <math.h>

#include "base/error.h"
#include "base/numbers.h"
#include "tape/search/passages.h"
#include "textfile/place.h"

enum {
    MARGIN = 200,    /* frames on each side of a candidate, whose words count for it */
    SEEDS = 48,      /* and whose units are matches too */
    MOST_RUN = 1024, /* of candidates that are read together */
    RARE_BLOCKS = 4,
    REWORDINGS = 4,
    JUDGED = 6,
    SECTION_BODY = 160 /* frames under a heading that show it is not in a table of contents */
};

/* For a strong match: its share of the question's weight, and the log odds against its words meeting by
 * chance. */
static const float strong_cover = 0.5F;
static const float strong_surprise = 2;

static const float absent_relief = 0.6F; /* the part of an absent word's weight that is not missed */

/* Shares of the best score: to be taken, to be taken beside an exact match, to be that one's equal, and to go
 * before it. */
static const float worth_taking = 0.25F;
static const float worth_adding = 0.4F;
static const float equal = 0.6F;
static const float as_good = 0.97F;

/* Shares of the best phrase's score, for a rewording to be taken beside a weak match and a strong one. */
static const float beside_weak = 0.5F;
static const float beside_strong = 0.8F;

/* The share of the best figure's phrase score below which another is for something else. */
static const float rival_figure = 0.85F;

static const float new_paragraph = 0.8F; /* a factor for the unit that a passage might grow into */

/* A heading that the question names. */
typedef struct named_section {
    uint64_t start;
    uint64_t source;
    float merit;
    size_t thirds; /* of the budget */
} named_section;

typedef struct word_search {
    lw_search *search;
    lw_word_set subject;
    lw_word_set columns; /* that a table's header has, and so in effect each of its rows */
    named_section section;
    lw_match phrase;                 /* the best as a statement that stands alone */
    lw_match rewordings[REWORDINGS]; /* and of those with related words, first to last */
    lw_match figure;                 /* and of those that have a number, if one is asked for */
    const lw_match *best;
    bool is_exact;  /* the best match has the whole question, */
    bool is_listed; /* and others are worded like it */
    bool is_keyed;  /* it is a sentence on a line of its own, and has a rare number from the question */
    size_t taken;
    uint64_t fingerprints[LW_MAX_MATCHES]; /* of those */
} word_search;

/* The thirds of the budget that a heading's section gets: the fewer, the more else the question is about. */
static size_t share_of_section(const lw_search *search, size_t unit, const lw_match *match)
{
    const lw_tape_question *question = &search->question;
    const lw_line *line = &search->text.lines[search->text.units[unit].line];
    lw_word_set rest = question->of[LW_ROLE_TOPIC] & ~match->words & ~question->numerals;
    size_t others = lw_word_set_count(rest);
    size_t thirds = 0;
    for (const lw_section_name *name = question->sections;
         name < question->sections + question->section_count; name++) {
        if (name->term == line->sections[0] || name->term == line->sections[1]) {
            size_t if_sure = others <= 1 ? 3 : 1;
            /* A label that the text lacks altogether says that its headings have none. */
            size_t if_bare = others > 1 ? 0 : 3 - others - lw_word_set_count(rest & ~question->absent);
            thirds = lw_max(thirds, name->is_sure ? if_sure : if_bare);
        }
    }
    size_t first = 0;
    size_t end = lw_scoring_words(&first, &search->scoring, unit);
    size_t unnamed = 0;
    for (size_t i = first; i < end; i++) {
        const lw_form *form = lw_tape_question_find(question, search->scoring.words[i].term);
        unnamed += (!form || form->kind != LW_FORM_OWN) && search->scoring.words[i].term & LW_TERM_IS_WORD;
    }
    bool is_named = match->words & question->of[LW_ROLE_TOPIC] && unnamed <= (end - first) / 4 &&
                    (!line->series || line->level || line->sections[1]);
    if (is_named && others <= (line->title == LW_TITLE_MARKDOWN)) {
        thirds = lw_max(thirds, 2 - others);
    }
    return thirds;
}

/* In a table of contents, the next heading of the series comes at once, or the one before did. */
static float merit_of_section(const lw_excerpt *text, size_t line)
{
    const lw_line *heading = &text->lines[line];
    size_t body = SECTION_BODY;
    for (size_t i = line + 1; i < text->line_count; i++) {
        const lw_line *next = &text->lines[i];
        bool is_sibling = heading->series ? next->series == heading->series
                                          : next->level <= heading->level && lw_excerpt_is_heading(text, i);
        if (is_sibling || next->follows_wall) {
            body = lw_min(body, next->start - lw_min(heading->end, next->start));
            break;
        }
    }
    bool follows_sibling = line > 0 && heading->series && heading[-1].series == heading->series;
    return (float)body * (follows_sibling ? 0.25F : 1) / SECTION_BODY;
}

/* Of equals, this keeps the first in the latest source. */
static lw_status consider_section(word_search *all, size_t unit, const lw_match *match)
{
    lw_search *search = all->search;
    const lw_unit *u = &search->text.units[unit];
    if (!match->is_heading) {
        return LW_OK;
    }
    named_section section = {.start = match->unit.start, .thirds = share_of_section(search, unit, match)};
    section.merit = (float)section.thirds * merit_of_section(&search->text, u->line);
    if (section.merit > 0 && section.merit >= all->section.merit) {
        LW_TRY(lw_search_source(&section.source, search, section.start));
        if (section.merit > all->section.merit || section.source > all->section.source) {
            all->section = section;
        }
    }
    return LW_OK;
}

/* A related word is only a guess, and does not count. */
static size_t count_topic(const word_search *all, const lw_match *match)
{
    return lw_word_set_count(match->words & all->search->question.of[LW_ROLE_TOPIC] & ~match->counted) +
           (match->counted != 0);
}

/* The one with more of the question's words, and of equals the better phrase. */
static void keep_figure(word_search *all, const lw_match *match)
{
    const lw_match *kept = &all->figure;
    size_t own = count_topic(all, match);
    size_t other = count_topic(all, kept);
    float lead = match->phrase * (own < other ? equal : 1) - kept->phrase * (own > other ? equal : 1);
    if (match->counted && match->phrase > 0 && (lead > 0 || (lead == 0 && match->score >= kept->score))) {
        all->figure = *match;
    }
}

static void keep_phrase(word_search *all, const lw_match *match)
{
    if (lw_word_set_count((match->words | match->kin) & all->subject) + (match->counted != 0) < 2) {
        return;
    }
    all->phrase = match->phrase >= all->phrase.phrase ? *match : all->phrase;
    keep_figure(all, match);
    lw_match next = *match;
    bool is_reworded = match->kin & ~match->words;
    for (lw_match *kept = all->rewordings; kept < all->rewordings + REWORDINGS && is_reworded; kept++) {
        if (next.phrase * next.kinship >= kept->phrase * kept->kinship) {
            lw_match lesser = *kept;
            *kept = next;
            next = lesser;
        }
    }
}

/* Any other unit is only context. */
static bool may_start_passage(const word_search *all, const lw_match *match)
{
    return (match->words | match->kin) & all->subject || match->follows_echo;
}

static lw_status find_matches(word_search *all)
{
    lw_search *search = all->search;
    const lw_candidate *next = search->candidates.items;
    const lw_candidate *end = next + search->candidates.count;
    for (uint64_t done = 0; next < end;) {
        lw_tape_range run = next->block;
        for (next++;
             next < end && next->block.start <= run.end + MARGIN && next->block.end <= run.start + MOST_RUN;
             next++) {
            run.end = next->block.end;
        }
        float topic = 0;
        uint64_t middle = run.start + lw_range_length(run) / 2;
        LW_TRY(lw_topic_score(&topic, search->ring, &search->question, middle, search->range));
        LW_TRY(lw_excerpt_read(&search->text, search->ring, run, MARGIN, search->range));
        lw_scoring_begin(&search->scoring, search->ring, &search->question, &search->text);
        run = lw_range_widen(run, SEEDS, search->range);
        for (size_t unit = lw_excerpt_unit_at(&search->text, lw_max(run.start, done));
             unit < search->text.unit_count; unit++) {
            lw_match match = lw_scoring_match(&search->scoring, unit, topic);
            if (match.unit.start >= run.end) {
                break;
            }
            done = match.unit.end;
            all->columns |= match.is_header ? match.words : 0;
            LW_TRY(consider_section(all, unit, &match));
            if ((match.near | match.kin) & all->subject) {
                lw_search_keep(search, &match);
                keep_phrase(all, &match);
            }
        }
    }
    return LW_OK;
}

/* Words that are together in one place by no chance make a strong match, if they are most of the question. */
static lw_tape_match judge(const word_search *all, const lw_match *match)
{
    const lw_tape_question *question = &all->search->question;
    lw_word_set topic = question->of[LW_ROLE_TOPIC];
    lw_word_set has = (match->fields ? match->words | all->columns : match->near) & all->subject;
    float surprise = -logf((float)question->blocks + 1);
    bool has_name = false;
    bool has_rare = false;
    for (size_t w = 0; w < question->count; w++) {
        const lw_question_word *word = &question->words[w];
        if (lw_word_set_has(has, w)) {
            surprise += word->rarity;
            has_name |= word->is_name;
            has_rare |= !word->is_numeral && word->blocks > 0 && word->blocks <= RARE_BLOCKS;
        }
    }
    size_t count = lw_word_set_count(has);
    /* A word that the text lacks altogether is more likely the asker's own way to put it. */
    float missed = lw_tape_question_weigh(question, topic & ~has) -
                   lw_tape_question_weigh(question, topic & ~has & question->absent) * absent_relief;
    float covered = lw_tape_question_weigh(question, has & topic);
    covered = topic ? covered / (covered + missed) : 0;
    if (covered >= strong_cover && (has_name || (count > 1 && surprise >= strong_surprise))) {
        return LW_MATCH_STRONG;
    }
    if (has_rare && covered > 0.9F) {
        return count > 1 ? LW_MATCH_STRONG : LW_MATCH_LONE;
    }
    size_t by_any = lw_word_set_count((has | match->kin) & all->subject);
    bool is_few = question->asks
                      ? by_any < 2 && count == 0
                      : count < 2 && !(has & ~topic) && 2 * count < lw_word_set_count(topic) + !count;
    bool is_chance = is_few && !has_name;
    return is_chance ? LW_MATCH_NONE : LW_MATCH_WEAK;
}

/* Whether it is another entry of the best match's list, and has less of the question. */
static bool is_look_alike(const word_search *all, const lw_match *match)
{
    const lw_tape_question *question = &all->search->question;
    lw_word_set telling = all->subject | question->of[LW_ROLE_CONTEXT];
    lw_word_set best = all->best->words & telling;
    lw_word_set own = match->words & telling;
    return own != best && !(own & ~best) && lw_matches_are_alike(all->best, match);
}

static bool has_rare_word(const word_search *all, lw_word_set words)
{
    const lw_tape_question *question = &all->search->question;
    bool has = false;
    for (size_t w = 0; w < question->count; w++) {
        has |= lw_word_set_has(words & question->of[LW_ROLE_TOPIC], w) &&
               question->words[w].blocks <= RARE_BLOCKS;
    }
    return has;
}

/* Whether a statement with the number that is asked for is about as good as any. */
static bool has_figure(const word_search *all)
{
    bool is_fuller = count_topic(all, &all->figure) >= lw_max(count_topic(all, &all->phrase), 3);
    return all->figure.phrase > 0 && (is_fuller || all->figure.phrase >= rival_figure * all->phrase.phrase);
}

/* A small model takes any number that it is shown for the one that was asked for. */
static bool is_other_figure(const word_search *all, const lw_match *match)
{
    lw_word_set key = (all->figure.words | all->figure.kin) & all->search->question.of[LW_ROLE_TOPIC];
    /* With as many words, and one that the figure lacks, it is a second thing that is asked about. */
    bool has_more =
        match->words & all->search->question.of[LW_ROLE_TOPIC] & ~key && match->words & key & ~match->counted;
    bool is_lesser = count_topic(all, match) < count_topic(all, &all->figure) ||
                     (!has_more && match->phrase < rival_figure * all->figure.phrase);
    return has_figure(all) && match->counted && is_lesser && key & ~(match->near | match->kin) &&
           !(all->is_exact && has_rare_word(all, match->words));
}

static bool is_new(const word_search *all, const lw_match *match)
{
    for (size_t i = 0; i < all->taken; i++) {
        if (all->fingerprints[i] == match->fingerprint) {
            return false;
        }
    }
    return !lw_passages_hold(all->search, match->unit) && !is_look_alike(all, match) &&
           !is_other_figure(all, match);
}

/* Beside a figure that has several of the question's words, a place with one of them is there by chance. */
static bool is_stray(const word_search *all, const lw_match *match)
{
    const lw_tape_question *question = &all->search->question;
    lw_word_set topic = question->of[LW_ROLE_TOPIC];
    size_t key = lw_word_set_count((all->figure.words | all->figure.kin | all->figure.counted) & topic);
    bool is_sure = has_figure(all) && key > 2 && 3 * key >= 2 * lw_word_set_count(topic & ~question->absent);
    return is_sure && lw_word_set_count(match->words & topic) < 2 &&
           !(all->is_exact && has_rare_word(all, match->words));
}

static bool is_wanted(const word_search *all, const lw_match *match)
{
    const lw_match *best = all->best;
    if (!is_new(all, match) || is_stray(all, match)) {
        return false;
    }
    lw_word_set words = match->words & all->subject;
    if (all->is_listed && !all->is_exact && !lw_matches_are_alike(best, match)) {
        return match->score >= equal * best->score;
    }
    if (all->is_listed) {
        /* What corrects an entry comes later, and need share no more with it than a name. */
        bool is_lesser = words != (best->words & all->subject) && !(words & ~best->words);
        return !is_lesser || (match->unit.start > best->unit.start && has_rare_word(all, match->words));
    }
    return has_rare_word(all, match->words) ||
           match->score >= (all->is_exact ? worth_adding : worth_taking) * best->score;
}

static float merit_of_neighbour(const word_search *all, lw_unit_span span, bool is_before, size_t room)
{
    const lw_excerpt *text = &all->search->text;
    size_t edge = is_before ? span.first : span.end;
    if (!lw_units_join(text, edge)) {
        return -1;
    }
    size_t unit = is_before ? edge - 1 : edge;
    const lw_unit *later = &text->units[edge];
    lw_unit_span wider = {lw_min(span.first, unit), lw_max(span.end, unit + 1)};
    if (lw_unit_span_frames(text, wider) > room || lw_excerpt_starts_section(text, edge)) {
        return -1;
    }
    lw_match match = lw_scoring_match(&all->search->scoring, unit, 0);
    bool is_new_paragraph = later->starts_line && text->lines[later->line].follows_gap;
    return is_look_alike(all, &match) ? -1 : match.score * (is_new_paragraph ? new_paragraph : 1);
}

/* Grows a unit into a whole, or toward the better of its neighbours until it has about `least` tokens. */
static lw_status grow(lw_tape_range *range, const word_search *all, size_t least, size_t room)
{
    lw_search *search = all->search;
    lw_excerpt *text = &search->text;
    size_t whole = lw_min(room, lw_max(least, search->query.budget * (all->taken == 0 ? 3 : 1) / 4));
    LW_TRY(lw_excerpt_read(text, search->ring, *range, whole + MARGIN, search->range));
    size_t unit = lw_excerpt_unit_at(text, range->start);
    if (unit == text->unit_count || !lw_ranges_overlap(lw_excerpt_range(text, unit, unit + 1), *range)) {
        return LW_OK;
    }
    lw_unit_span span = {unit, lw_min(lw_excerpt_unit_at(text, range->end - 1) + 1, text->unit_count)};
    if (!lw_span_take_block(&span, text, whole)) {
        size_t most = lw_min(room, least * 3 / 2);
        size_t paragraph =
            all->taken == 0 && search->tapers && !has_figure(all) ? lw_min(room, least * 5 / 2) : most;
        lw_span_take_sentence(&span, text, whole);
        lw_span_take_turn(&span, text, lw_min(whole, 2 * search->query.least));
        lw_span_take_paragraph(&span, text, paragraph);
        lw_scoring_begin(&search->scoring, search->ring, &search->question, text);
        while (lw_unit_span_frames(text, span) < least) {
            float before = merit_of_neighbour(all, span, true, most);
            float after = merit_of_neighbour(all, span, false, most);
            if (before < 0 && after < 0) {
                break;
            }
            span = before > after ? (lw_unit_span){span.first - 1, span.end}
                                  : (lw_unit_span){span.first, span.end + 1};
        }
    }
    *range = lw_unit_span_frames(text, span) <= room ? lw_excerpt_range(text, span.first, span.end) : *range;
    return LW_OK;
}

/* A row, a line that is asked for by its number, and an entry of a list or log with many like it, are clearer
 * with nothing around them. */
static bool stands_alone(const word_search *all, const lw_match *match)
{
    bool has_many = all->search->candidates.equals * all->search->query.least > all->search->query.budget;
    return match->fields > 0 || (all->is_keyed && match->fills_line) ||
           (all->is_listed && match->is_sentence && lw_matches_are_alike(all->best, match)) ||
           (match->is_line && has_many && !match->opens_block);
}

/* A file's name stands for its start, and for more of that if the question is about nothing else. */
static lw_status take_file(bool *added, const word_search *all, const lw_match *match)
{
    lw_search *search = all->search;
    lw_word_set topic = search->question.of[LW_ROLE_TOPIC] & ~search->question.absent;
    bool is_asked = !(topic & ~match->words);
    size_t room = lw_min(is_asked ? search->query.budget / 2 : search->query.least,
                         lw_passages_room(search, (lw_tape_range){0, 0}));
    return lw_search_opening(added, search, match->unit.start, room,
                             is_asked ? all->best->score : match->score);
}

static lw_status take_new(bool *added, const word_search *all, const lw_match *match)
{
    lw_search *search = all->search;
    lw_segment_mark mark;
    LW_TRY(lw_ring_locate(&mark, search->ring, match->unit.start));
    if (lw_source_is_name(mark.source)) {
        return take_file(added, all, match);
    }
    lw_tape_range range = match->unit;
    lw_tape_range heading = {0, 0};
    size_t least = stands_alone(all, match) ? 0 : search->query.least;
    /* A model answers best from one long passage, unless a line or a figure is the whole answer. */
    bool is_brief = all->taken > 0 || has_figure(all);
    if (search->tapers && (is_brief || !(all->is_exact && match->fills_line))) {
        least = is_brief ? least / 2 : lw_min(3 * least, lw_max(least, search->query.budget / 3));
    }
    if (all->taken > 0 && lw_passages_room(search, heading) < lw_max(lw_range_length(range), least / 2)) {
        return LW_OK;
    }
    LW_TRY(lw_search_heading(&heading, search, range.start));
    if (all->taken == 0 && lw_passages_room(search, heading) < lw_range_length(range)) {
        heading = (lw_tape_range){0, 0};
    }
    if (least > 0) {
        LW_TRY(grow(&range, all, least, lw_passages_room(search, heading)));
    }
    LW_TRY(lw_passages_add(added, search, range, heading, match->score));
    if (!*added && search->found->count == 0) {
        LW_TRY(lw_passages_add_part(search, match));
        *added = search->found->count > 0;
    }
    return LW_OK;
}

static lw_status take(word_search *all, const lw_match *match)
{
    bool added = false;
    bool may_start = may_start_passage(all, match);
    bool is_apart = match->fields || match->is_line || match->is_heading ||
                    (all->is_keyed && match->fills_line) ||
                    (match->ends_section &&
                     lw_passages_touch(all->search, (lw_tape_range){match->unit.end, match->unit.end}));
    bool may_extend = may_start ? !match->opens_block : !is_apart;
    if (may_extend && lw_passages_touch(all->search, match->unit)) {
        LW_TRY(lw_passages_extend(&added, all->search, match->unit, match->score));
    }
    if (may_start && !added) {
        LW_TRY(take_new(&added, all, match));
    }
    if (added && all->taken < LW_MAX_MATCHES) {
        all->fingerprints[all->taken++] = match->fingerprint;
    }
    return LW_OK;
}

/* A later statement with all the words of an exact match may correct it. So may one with half of them, if one
 * is rare and it is no other entry of the same list. */
static bool may_replace(const word_search *all, const lw_match *match, bool needs_all)
{
    lw_word_set needed = all->best->words & (all->subject | all->search->question.of[LW_ROLE_CONTEXT]);
    bool has_enough = !needs_all &&
                      2 * lw_word_set_count(match->words & needed) >= lw_word_set_count(needed) &&
                      has_rare_word(all, match->words) && !lw_matches_are_alike(all->best, match);
    return all->is_exact && match->unit.start > all->best->unit.start &&
           (has_enough || (match->words & needed) == needed);
}

static const lw_match *newest_equal(const word_search *all)
{
    const lw_search *search = all->search;
    const lw_match *newest = all->best;
    for (const lw_match *m = search->matches; m < search->matches + search->match_count; m++) {
        if (may_replace(all, m, true) && m->unit.start > newest->unit.start &&
            m->score >= equal * all->best->score) {
            newest = m;
        }
    }
    return newest;
}

/* A passage that may correct the best match is worth as much. */
static void promote_corrections(const word_search *all)
{
    const lw_search *search = all->search;
    for (const lw_match *m = search->matches; m < search->matches + search->match_count; m++) {
        if (may_replace(all, m, false)) {
            lw_passages_promote(all->search, m->unit, search->matches[0].score);
        }
    }
}

static void survey_matches(word_search *all)
{
    const lw_search *search = all->search;
    const lw_tape_question *question = &search->question;
    const lw_match *best = all->best;
    lw_word_set present = ~question->absent;
    lw_word_set topic = question->of[LW_ROLE_TOPIC];
    all->is_exact = topic && !(topic & present & ~best->words & ~(best->fields ? all->columns : 0)) &&
                    3 * lw_word_set_count(topic & present) >= 2 * lw_word_set_count(topic);
    all->is_keyed =
        has_rare_word(all, best->words & question->numerals) && best->fills_line && best->is_sentence;
    bool has_most = 3 * lw_word_set_count(topic & best->words) >= 2 * lw_word_set_count(topic);
    for (const lw_match *m = best + 1; m < search->matches + search->match_count; m++) {
        bool has_same = has_most && (m->words & topic) == (best->words & topic);
        all->is_listed |= (all->is_exact || has_same) && m->fingerprint != best->fingerprint &&
                          m->words & topic && lw_matches_are_alike(best, m);
    }
}

/* The best that has not been tried, and could be taken now. */
static const lw_match *next_match(const word_search *all, bool *is_tried)
{
    const lw_search *search = all->search;
    for (size_t i = 0; i < search->match_count; i++) {
        const lw_match *match = &search->matches[i];
        if (!is_tried[i] && (may_start_passage(all, match) || lw_passages_touch(search, match->unit))) {
            is_tried[i] = true;
            return match;
        }
    }
    return NULL;
}

static lw_status take_matches(word_search *all)
{
    lw_search *search = all->search;
    const lw_match *end = search->matches + search->match_count;
    const lw_match *newest = newest_equal(all);
    bool is_as_good = newest->score >= as_good * all->best->score;
    const lw_match *second = is_as_good ? all->best : newest;
    const lw_match *first = is_as_good ? newest : all->best;
    LW_TRY(take(all, is_other_figure(all, first) ? &all->figure : first));
    if (is_new(all, second)) {
        LW_TRY(take(all, second));
    }
    /* Scores favour places where the words are many, and a lone fact has them once. */
    if (has_figure(all) && is_new(all, &all->figure)) {
        LW_TRY(take(all, &all->figure));
    }
    if (all->phrase.phrase > 0 && is_new(all, &all->phrase)) {
        LW_TRY(take(all, &all->phrase));
    }
    bool is_strong = search->found->match >= LW_MATCH_LONE;
    float least = (is_strong ? beside_strong : beside_weak) * all->phrase.phrase;
    for (const lw_match *match = all->rewordings; match < all->rewordings + REWORDINGS && !all->is_exact;
         match++) {
        if (match->phrase > least && is_new(all, match)) {
            LW_TRY(take(all, match));
        }
    }
    bool is_tried[LW_MAX_MATCHES] = {0};
    for (const lw_match *match = NULL; (match = next_match(all, is_tried)) != NULL;) {
        if (is_wanted(all, match)) {
            LW_TRY(take(all, match));
        }
    }
    if (has_figure(all)) {
        lw_passages_promote(search, all->figure.unit, search->matches[0].score);
    }
    promote_corrections(all);
    size_t held = 0;
    for (const lw_match *match = search->matches; match < end; match++) {
        held += !(all->best->words & all->subject & ~match->words) && lw_passages_hold(search, match->unit);
    }
    search->found->is_crowded = search->candidates.equals >= held + lw_max(held / 2, RARE_BLOCKS);
    return LW_OK;
}

lw_status lw_search_words(lw_search *search)
{
    LW_TRY(lw_tape_question_read(&search->question, search->ring, &search->query));
    search->found->asks = search->question.asks;
    word_search all = {.search = search, .subject = lw_tape_question_subject(&search->question)};
    if (!all.subject) {
        return LW_OK;
    }
    LW_TRY(lw_candidates_find(&search->candidates, search->ring, &search->question, search->range));
    LW_TRY(find_matches(&all));
    lw_tape_match verdict = LW_MATCH_NONE;
    for (size_t i = 0, judged = 0; i < search->match_count && judged < JUDGED; i++) {
        if (may_start_passage(&all, &search->matches[i])) {
            all.best = judged++ == 0 ? &search->matches[i] : all.best;
            verdict = (lw_tape_match)lw_max(verdict, judge(&all, &search->matches[i]));
        }
    }
    if (all.section.thirds > 0) {
        float score = search->match_count > 0 ? search->matches[0].score : 1;
        LW_TRY(lw_search_section(search, all.section.start, search->query.budget * all.section.thirds / 3,
                                 score));
    }
    search->found->match =
        all.section.thirds > 1 ? LW_MATCH_STRONG : (lw_tape_match)lw_max(verdict, all.section.thirds);
    if (verdict == LW_MATCH_NONE || (all.section.thirds == 3 && search->found->count > 0)) {
        return LW_OK;
    }
    survey_matches(&all);
    return take_matches(&all);
}
