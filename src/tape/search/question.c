#include "tape/search/question.h"

#include <math.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/select.h"
#include "base/utf8.h"
#include "tape/search/function_words.h"
#include "tape/text/numerals.h"

enum {
    CONTEXT_FRAMES = 96,
    MOST_CONTEXT_WORDS = 12,
    MOST_NUMERALS = 4,
    MOST_PIECE_BYTES = 6,
    LEAST_KIN_BYTES = 3,
    KIN_BYTES = 32
};

/* Factors of a word's weight. A power below 1 flattens BM25's, which overrates a word that is rare by chance.
 */
static const float role_shares[LW_WORD_ROLES] = {
    [LW_ROLE_TOPIC] = 1, [LW_ROLE_ASIDE] = 0.5F, [LW_ROLE_FUNCTION] = 0.2F, [LW_ROLE_CONTEXT] = 1};
static const float lone_ideograph = 0.7F;
static const float rarity_power = 0.6F;
static const float least_aside = 6; /* what the asides may weigh together, however light the topic */

/* Factors of a form's strength. */
static const float variant_share = 0.6F;
static const float related_share = 0.9F;
static const float number_likeness = 0.9F; /* of any number to a word that asks for one */
static const float piece_share = 0.7F;
static const float doubt_power = 3;
static const float most_evidence = 0.7F;

typedef struct question_reader {
    lw_tape_question *question;
    lw_stemmer *stemmer;
    const lw_language *language;
    lw_word_role role; /* of the text that is being read */
    lw_question_word *previous;
    uint32_t previous_place;
    bool follows_counting;
    const lw_form *form; /* the one that a related word is to become */

    size_t kin_count;
    lw_tape_kin kin[LW_TAPE_MAX_KIN];
    uint32_t kin_words[LW_TAPE_MAX_KIN];
    char spellings[LW_TAPE_MAX_KIN][KIN_BYTES];
} question_reader;

static size_t slot_of(const lw_tape_question *question, uint32_t term)
{
    size_t slot = term / 2 % LW_FORM_SLOTS;
    while (question->slots[slot] && question->forms[question->slots[slot] - 1].term != term) {
        slot = (slot + 1) % LW_FORM_SLOTS;
    }
    return slot;
}

const lw_form *lw_tape_question_find(const lw_tape_question *question, uint32_t term)
{
    size_t entry = question->slots[slot_of(question, term)];
    return entry ? &question->forms[entry - 1] : NULL;
}

/* A term serves one word: that whose own it is, else the first or the closest. */
static void add_form(lw_tape_question *question, lw_form form)
{
    uint16_t *slot = &question->slots[slot_of(question, form.term)];
    if (*slot) {
        lw_form *old = &question->forms[*slot - 1];
        *old =
            form.kind < old->kind || (form.kind == old->kind && form.strength > old->strength) ? form : *old;
    } else if (question->form_count < LW_MAX_FORMS) {
        question->forms[question->form_count++] = form;
        *slot = (uint16_t)question->form_count;
    }
}

static bool is_number(lw_string word)
{
    return word.text[0] >= '0' && word.text[0] <= '9';
}

static lw_word_role role_of(const question_reader *reader, const lw_word *word)
{
    /* As "May" and "US" are, but not "I". */
    bool is_name = word->has_capital && word->place > 1 && word->spelling.length > 1 &&
                   !lw_is_asking_word(reader->language, word);
    if (lw_is_function_word(reader->language, word) && !is_name) {
        return LW_ROLE_FUNCTION;
    }
    /* In "a four-digit number", the last word says no more than the one before it. */
    if (reader->follows_counting && lw_is_counting_word(reader->language, word)) {
        return LW_ROLE_FUNCTION;
    }
    return word->kind == LW_WORD_COMPOUND && reader->role == LW_ROLE_TOPIC ? LW_ROLE_ASIDE : reader->role;
}

static void add_other_forms(question_reader *reader, const lw_word *word, uint32_t number)
{
    lw_tape_question *question = reader->question;
    lw_string spelling = word->spelling;
    uint32_t variants[LW_MAX_VARIANTS];
    size_t count = lw_stemmer_variants(variants, reader->stemmer, spelling, reader->language->algorithm);
    for (size_t i = 0; i < count && question->form_count < LW_MAX_FORMS / 4; i++) {
        add_form(question, (lw_form){variants[i], number, LW_FORM_VARIANT, variant_share, 0, 0});
    }
    /* What is near a name or a number is another one. */
    bool is_particular = question->words[number].is_name || question->words[number].is_numeral ||
                         lw_is_counting_word(reader->language, word);
    if (reader->kin_count < LW_TAPE_MAX_KIN && reader->role == LW_ROLE_TOPIC && !is_particular &&
        spelling.length >= LEAST_KIN_BYTES && spelling.length <= KIN_BYTES) {
        size_t k = reader->kin_count++;
        memcpy(reader->spellings[k], spelling.text, spelling.length);
        reader->kin[k].word = (lw_string){reader->spellings[k], spelling.length};
        reader->kin_words[k] = number;
    }
}

static void add_word(void *user, const lw_word *word)
{
    question_reader *reader = user;
    lw_tape_question *question = reader->question;
    bool is_own = reader->role != LW_ROLE_CONTEXT;
    bool is_piece = word->kind == LW_WORD_PLAIN || word->kind == LW_WORD_IDEOGRAPH;
    if (is_own && question->length < LW_MAX_READ_WORDS) {
        question->wording[question->length++] = word->stem.term;
        question->asks |= lw_is_asking_word(reader->language, word);
    }
    lw_word_role role = role_of(reader, word);
    reader->follows_counting =
        is_piece ? lw_is_counting_word(reader->language, word) : reader->follows_counting;
    const lw_form *known = lw_tape_question_find(question, word->stem.term);
    bool is_new = !known || known->kind != LW_FORM_OWN;
    if ((role == LW_ROLE_FUNCTION && !is_own) || (is_new && question->count == LW_MAX_READ_WORDS)) {
        return;
    }
    uint32_t number = is_new ? (uint32_t)question->count++ : known->word;
    lw_question_word *kept = &question->words[number];
    if (is_new) {
        bool is_name = (word->has_capital && word->place > 1) ||
                       (is_number(word->spelling) && word->spelling.length > 1) ||
                       word->kind == LW_WORD_COMPOUND;
        float weight = word->kind == LW_WORD_IDEOGRAPH ? lone_ideograph : 1;
        *kept = (lw_question_word){.term = word->stem.term,
                                   .role = role,
                                   .is_numeral = lw_is_numeral(word->spelling),
                                   .is_name = is_name,
                                   .weight = weight};
        add_form(question, (lw_form){word->stem.term, number, LW_FORM_OWN, 1, 0, 0});
        if (is_own && lw_is_counting_word(reader->language, word)) {
            add_form(question, (lw_form){LW_TERM_NUMBER, number, LW_FORM_RELATED, number_likeness, 0, 0});
        }
        if (role != LW_ROLE_FUNCTION && role != LW_ROLE_CONTEXT && word->kind == LW_WORD_PLAIN) {
            add_other_forms(reader, word, number);
        }
    }
    kept->role = role < kept->role ? role : kept->role;
    if (role != LW_ROLE_FUNCTION && is_piece && is_own) {
        if (reader->previous && reader->previous != kept) {
            reader->previous->next = kept->term;
            reader->previous->gap = word->place - reader->previous_place;
        }
        reader->previous = kept;
        reader->previous_place = word->place;
    }
}

static void add_text(question_reader *reader, lw_word_role role, lw_string text)
{
    reader->role = role;
    reader->previous = NULL;
    lw_words_of_text(reader->stemmer, text, add_word, reader);
}

/* The length of the first sentence, and whether it asks. */
static size_t first_sentence(bool *asks, lw_string text)
{
    for (size_t i = 0; i < text.length; i++) {
        const char *rest = text.text + i;
        size_t left = text.length - i;
        bool is_wide = (left >= 3 && memcmp(rest, "？", 3) == 0) || (left >= 2 && memcmp(rest, "؟", 2) == 0);
        bool ends = left == 1 || rest[1] == ' ' || rest[1] == '\n';
        *asks = is_wide || (*rest == '?' && ends);
        /* A point after a short word is more likely that of "Mr." or "U.S." */
        bool is_stop = *rest == '.' && i >= 4 && !memchr(rest - 4, ' ', 4) && !memchr(rest - 4, '.', 4);
        if (*asks || (ends && (is_stop || *rest == '!' || (*rest == '\n' && left > 1)))) {
            return i + lw_utf8_length(*rest);
        }
    }
    return text.length;
}

/* If some sentences ask, the others may be instructions. */
static void add_sentences(question_reader *reader, lw_string text)
{
    bool some_ask = false;
    for (size_t at = 0; at < text.length && !some_ask;) {
        at += first_sentence(&some_ask, (lw_string){text.text + at, text.length - at});
    }
    reader->question->asks = some_ask;
    for (size_t at = 0, length = 0; at < text.length; at += length) {
        bool asks = false;
        length = first_sentence(&asks, (lw_string){text.text + at, text.length - at});
        add_text(reader, asks || !some_ask ? LW_ROLE_TOPIC : LW_ROLE_ASIDE,
                 (lw_string){text.text + at, length});
    }
}

static void add_sections(lw_tape_question *question, lw_stemmer *stemmer, lw_string text)
{
    lw_numeral numbers[MOST_NUMERALS];
    size_t count = lw_numerals_find(numbers, MOST_NUMERALS, SIZE_MAX, stemmer, text);
    for (const lw_numeral *number = numbers; number < numbers + count; number++) {
        const uint32_t labels[] = {number->before, number->after, 0};
        for (size_t i = 0; i < LW_COUNT(labels) && question->section_count < LW_MAX_SECTIONS; i++) {
            if (labels[i] || (i + 1 == LW_COUNT(labels) && number->has_digits)) {
                question->sections[question->section_count++] =
                    (lw_section_name){lw_section_term(labels[i], number), labels[i] || number->parts > 1};
            }
        }
    }
}

static lw_status add_context(question_reader *reader, lw_ring *ring, lw_tape_range context)
{
    uint64_t start = lw_max(context.start, ring->start);
    uint64_t end = lw_min(lw_min(context.end, lw_ring_end(ring)), start + CONTEXT_FRAMES);
    if (start < end) {
        lw_tape_frame frames[CONTEXT_FRAMES];
        LW_TRY(lw_ring_read(frames, ring, start, end - start));
        reader->role = LW_ROLE_CONTEXT;
        lw_words_of_frames(reader->stemmer, ring->draft.vocabulary, frames, end - start, add_word, reader);
    }
    return LW_OK;
}

static void add_related_word(void *user, const lw_word *word)
{
    question_reader *reader = user;
    lw_form form = *reader->form;
    if (lw_is_function_word(reader->language, word)) {
        return;
    }
    form.term = word->stem.term;
    add_form(reader->question, form);
    /* A short token may be only the start of a word. */
    uint32_t variants[LW_MAX_VARIANTS];
    if (word->spelling.length <= MOST_PIECE_BYTES &&
        lw_stemmer_variants(variants, reader->stemmer, word->spelling, NULL) > 0) {
        form.term = variants[0];
        form.strength *= piece_share;
        add_form(reader->question, form);
    }
}

static void add_related(question_reader *reader, const lw_tape_query *query)
{
    if (!query->related || reader->kin_count == 0) {
        return;
    }
    query->related(query->user, reader->kin, reader->kin_count);
    for (size_t k = 0; k < reader->kin_count; k++) {
        const lw_tape_kin *kin = &reader->kin[k];
        for (size_t i = 0; i < kin->count; i++) {
            lw_form form = {
                .word = reader->kin_words[k], .kind = LW_FORM_RELATED, .strength = kin->likeness[i]};
            reader->form = &form;
            lw_words_of_text(reader->stemmer, kin->others[i], add_related_word, reader);
        }
    }
}

static void count_blocks(void *user, const lw_shelf *shelf)
{
    lw_tape_question *question = user;
    question->blocks += shelf->end_block - shelf->first_block;
    for (lw_form *form = question->forms; form < question->forms + question->form_count; form++) {
        lw_question_word *word = &question->words[form->word];
        if (form->blocks == 0 && form->kind == LW_FORM_OWN && word->is_name && word->role == LW_ROLE_TOPIC) {
            lw_postings postings = lw_shelf_find(shelf, form->term);
            word->debut =
                postings.count > 0 ? lw_shelf_block(shelf, lw_postings_block(postings, 0)) : word->debut;
        }
        form->blocks += lw_index_count(shelf->index, form->term, shelf->first_block, shelf->end_block);
    }
}

static float rarity_of(const lw_tape_question *question, uint64_t blocks)
{
    return fmaxf(0.01F, logf(((float)question->blocks + 1) / ((float)blocks + 0.5F)));
}

static void weigh_words(lw_tape_question *question)
{

    for (const lw_form *form = question->forms; form < question->forms + question->form_count; form++) {
        if (form->kind == LW_FORM_OWN) {
            question->words[form->word].blocks = form->blocks;
        }
    }

    for (size_t w = 0; w < question->count; w++) {
        lw_question_word *word = &question->words[w];
        word->rarity = rarity_of(question, word->blocks);
        word->weight *= role_shares[word->role] * powf(word->rarity, rarity_power);

        word->weight *= word->role == LW_ROLE_CONTEXT && word->blocks == 0 ? 0 : 1;
    }
}

/* A commoner form says less. Where the text lacks the word itself, the others say more. */
static void weigh_forms(lw_tape_question *question)
{
    for (lw_form *form = question->forms; form < question->forms + question->form_count; form++) {
        const lw_question_word *word = &question->words[form->word];
        float rarity = rarity_of(question, form->blocks);
        float likeness = form->strength;
        bool is_absent = word->blocks == 0;
        form->strength *= fminf(1, rarity / word->rarity);
        form->evidence = form->strength;
        if (form->kind == LW_FORM_RELATED) {
            /* The log odds against a word being put for one that is so little like it. */
            float doubt = doubt_power * -logf(likeness) - (float)is_absent;
            form->evidence = fminf(most_evidence, fmaxf(0, rarity - doubt) / word->rarity);
            form->strength = fmaxf(related_share * form->strength, is_absent ? form->evidence : 0);
        }
    }
}

/* Keeps the weightiest words in their order, and those of their forms that the text has. */
static void keep_words(lw_tape_question *question)
{
    uint64_t ranks[LW_MAX_READ_WORDS];
    for (size_t w = 0; w < question->count; w++) {
        const lw_question_word *word = &question->words[w];
        ranks[w] =
            lw_rank(word->weight * (word->blocks == 0 || word->role == LW_ROLE_CONTEXT ? 0.25F : 1), w);
    }
    lw_sort_ranks(ranks, question->count);
    bool is_kept[LW_MAX_READ_WORDS] = {0};
    for (size_t i = question->count, kept = 0, of_context = 0; i-- > 0 && kept < LW_MAX_WORDS;) {
        size_t w = lw_rank_index(ranks[i]);
        of_context += question->words[w].role == LW_ROLE_CONTEXT;
        is_kept[w] = question->words[w].weight > 0 &&
                     (question->words[w].role != LW_ROLE_CONTEXT || of_context <= MOST_CONTEXT_WORDS);
        kept += is_kept[w];
    }

    lw_form forms[LW_MAX_FORMS];
    size_t form_count = question->form_count;
    size_t count = question->count;
    memcpy(forms, question->forms, form_count * sizeof *forms);
    memset(question->slots, 0, sizeof question->slots);
    question->count = question->form_count = 0;
    for (size_t w = 0; w < count; w++) {
        for (size_t f = 0; f < form_count && is_kept[w]; f++) {
            if (forms[f].word == w && forms[f].blocks > 0 && forms[f].strength > 0) {
                lw_form form = forms[f];
                form.word = (uint32_t)question->count;
                add_form(question, form);
            }
        }
        if (is_kept[w]) {
            question->of[question->words[w].role] |= (lw_word_set)1 << question->count;
            question->numerals |= (lw_word_set)question->words[w].is_numeral << question->count;
            question->absent |= (lw_word_set)(question->words[w].blocks == 0) << question->count;
            question->words[question->count++] = question->words[w];
        }
    }
}

static void limit_role(lw_tape_question *question, lw_word_role role, float total, float most_share)
{
    float sum = lw_tape_question_weigh(question, question->of[role]);
    for (size_t w = 0; w < question->count; w++) {
        question->words[w].weight *=
            lw_word_set_has(question->of[role], w) ? fminf(total / sum, most_share) : 1;
    }
}

/* However many the other words are, they cannot outweigh the topic. All the context weighs less than one word
 * of that, and the less the more words it has. */
static void limit_roles(lw_tape_question *question)
{
    float count = (float)lw_word_set_count(question->of[LW_ROLE_TOPIC]);
    float topic = lw_tape_question_weigh(question, question->of[LW_ROLE_TOPIC]);
    if (count > 0) {
        limit_role(question, LW_ROLE_ASIDE, fmaxf(topic, least_aside), 1);
        limit_role(question, LW_ROLE_FUNCTION, topic / 2, 1);
        limit_role(question, LW_ROLE_CONTEXT, topic / (count * count), 0.5F);
    }
}

static lw_string bounded(const char *text, size_t length)
{
    return (lw_string){text, text ? lw_min(length, LW_TAPE_QUESTION_BYTES) : 0};
}

lw_status lw_tape_question_read(lw_tape_question *out, lw_ring *ring, const lw_tape_query *query)
{
    memset(out, 0, sizeof *out);
    lw_stemmer *stemmer = &ring->draft.stemmer;
    lw_string text = bounded(query->text, query->length);
    question_reader reader = {.question = out, .stemmer = stemmer, .language = lw_language_of(stemmer, text)};
    add_sentences(&reader, text);
    LW_TRY(add_context(&reader, ring, query->context));
    add_sections(out, stemmer, text);
    add_related(&reader, query);
    if (out->count > 0) {
        LW_TRY(lw_ring_visit(ring, (lw_tape_range){query->from, query->before}, count_blocks, out));
        weigh_words(out);
        weigh_forms(out);
        keep_words(out);
        limit_roles(out);
    }
    return LW_OK;
}

float lw_tape_question_weigh(const lw_tape_question *question, lw_word_set words)
{
    float sum = 0;
    for (; words; words &= words - 1) {
        sum += question->words[__builtin_ctzll(words)].weight;
    }
    return sum;
}

lw_word_set lw_tape_question_subject(const lw_tape_question *question)
{
    const lw_word_set *of = question->of;
    lw_word_set own = of[LW_ROLE_TOPIC] | of[LW_ROLE_ASIDE];
    return own | (!of[LW_ROLE_TOPIC] && question->asks ? of[LW_ROLE_CONTEXT] : 0);
}
