/* How well each unit of an excerpt matches a question. */
#ifndef LW_TAPE_SEARCH_MATCHES_H
#define LW_TAPE_SEARCH_MATCHES_H

#include "tape/search/excerpt.h"
#include "tape/search/question.h"

enum {
    LW_EXCERPT_WORDS = 3072,
    LW_SIGNATURE_WORDS = 4
};

typedef struct lw_excerpt_word {
    uint32_t term;
    uint16_t place;
    uint16_t frame;
} lw_excerpt_word;

/* A word of the excerpt that is a form of one in the question. */
typedef struct lw_hit {
    uint16_t place;
    uint16_t frame;
    uint16_t form;
    uint16_t last_unit; /* that it counts for: what repeats the question only leads to what follows it */
    bool is_echo;
} lw_hit;

typedef struct lw_scoring {
    const lw_tape_question *question;
    const lw_excerpt *text;
    lw_excerpt_word words[LW_EXCERPT_WORDS];
    size_t word_count;
    lw_hit hits[LW_EXCERPT_WORDS];
    size_t hit_count;
    uint16_t first_words[LW_EXCERPT_FRAMES + 1]; /* for each frame, the first word that ends in it or later */
} lw_scoring;

typedef struct lw_match {
    lw_tape_range unit;
    uint64_t focus; /* the position of its weightiest word */
    float score;
    float kinship;       /* the weight of its best related word */
    float phrase;        /* its score as a statement that stands alone */
    lw_word_set words;   /* that it has itself */
    lw_word_set near;    /* or close by */
    lw_word_set kin;     /* that it has by related words */
    lw_word_set counted; /* that ask for a number, if it has one */

    uint64_t signature[LW_SIGNATURE_WORDS]; /* a bit for each of its words but numbers */
    uint64_t fingerprint;                   /* of all its words */
    uint8_t fields;                         /* if it is a row */
    bool fills_line;
    bool is_line;     /* a whole one that is no sentence */
    bool is_sentence; /* a whole one */
    bool opens_block;
    bool is_header; /* of a table */
    bool is_heading;
    bool ends_section;
    bool is_echo; /* it repeats the question */
    bool follows_echo;
} lw_match;

void lw_scoring_begin(lw_scoring *scoring, lw_ring *ring, const lw_tape_question *question,
                      const lw_excerpt *text);

/* `topic` is the score of the pages around. */
lw_match lw_scoring_match(const lw_scoring *scoring, size_t unit, float topic);

/* The words of a unit are from `first` up to what this returns. */
size_t lw_scoring_words(size_t *first, const lw_scoring *scoring, size_t unit);

/* Whether two units are worded alike, as the entries of a list are. */
bool lw_matches_are_alike(const lw_match *a, const lw_match *b);

#endif
