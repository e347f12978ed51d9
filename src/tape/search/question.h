/* A question as weighted words, and the terms by which the text may have each. */
#ifndef LW_TAPE_SEARCH_QUESTION_H
#define LW_TAPE_SEARCH_QUESTION_H

#include "tape/ring.h"

enum {
    LW_MAX_WORDS = 64,       /* that are kept, */
    LW_MAX_READ_WORDS = 256, /* of these */
    LW_MAX_FORMS = 512,
    LW_FORM_SLOTS = 2 * LW_MAX_FORMS,
    LW_MAX_SECTIONS = 12
};

/* A bit for each word that is kept. */
typedef uint64_t lw_word_set;

typedef enum lw_word_role {
    LW_ROLE_TOPIC, /* what the question is about */
    LW_ROLE_ASIDE, /* of a sentence beside the one that asks, or a compound's whole */
    LW_ROLE_FUNCTION,
    LW_ROLE_CONTEXT,
    LW_WORD_ROLES
} lw_word_role;

typedef struct lw_question_word {
    uint32_t term;
    lw_word_role role;
    bool is_numeral;
    bool is_name;    /* it has a capital or a digit */
    uint64_t blocks; /* that have it */
    float rarity;    /* BM25's inverse document frequency */
    float weight;
    lw_tape_range debut; /* of a name: the first block that has it */

    uint32_t next; /* the term of the next word that is not a function word, */
    uint32_t gap;  /* and how many places on that is */
} lw_question_word;

typedef enum lw_form_kind {
    LW_FORM_OWN,
    LW_FORM_VARIANT,
    LW_FORM_RELATED
} lw_form_kind;

typedef struct lw_form {
    uint32_t term;
    uint32_t word;
    lw_form_kind kind;
    float strength; /* 1 for the word's own term */
    float evidence; /* the same in a statement that stands alone, where a rare related word says much */
    uint64_t blocks;
} lw_form;

static inline bool lw_form_is_kin(const lw_form *form)
{
    return form->kind == LW_FORM_RELATED && form->term != LW_TERM_NUMBER;
}

typedef struct lw_section_name {
    uint32_t term;
    bool is_sure; /* it is more than a bare number */
} lw_section_name;

typedef struct lw_tape_question {
    lw_question_word words[LW_MAX_READ_WORDS];
    size_t count;
    lw_word_set of[LW_WORD_ROLES];
    lw_word_set numerals;
    lw_word_set absent; /* from the text */
    bool asks;          /* it has a question mark, or a word such as "why" */

    lw_form forms[LW_MAX_FORMS]; /* in the order of their words */
    size_t form_count;
    uint16_t slots[LW_FORM_SLOTS]; /* open addressing; 1 + a form's number */

    uint32_t wording[LW_MAX_READ_WORDS]; /* the terms of its text, in order */
    size_t length;

    lw_section_name sections[LW_MAX_SECTIONS];
    size_t section_count;

    uint64_t blocks; /* in the query's range */
} lw_tape_question;

lw_status lw_tape_question_read(lw_tape_question *out, lw_ring *ring, const lw_tape_query *query);

/* NULL if the term is no form of its words. */
const lw_form *lw_tape_question_find(const lw_tape_question *question, uint32_t term);

float lw_tape_question_weigh(const lw_tape_question *question, lw_word_set words);

static inline size_t lw_word_set_count(lw_word_set words)
{
    return (size_t)__builtin_popcountll(words);
}

static inline bool lw_word_set_has(lw_word_set words, size_t word)
{
    return words >> word & 1U;
}

/* As "Who is Anne?" and "How old is Anne?" are. */
static inline bool lw_tape_question_is_short(const lw_tape_question *question)
{
    return lw_word_set_count(question->of[LW_ROLE_TOPIC]) <= 2;
}

/* The words that a place must have some of. The context serves if the question has none of its own. */
lw_word_set lw_tape_question_subject(const lw_tape_question *question);

#endif
