/* The numbers of lists, clauses and headings, which a word processor keeps as rules and not as text. */
#ifndef LW_DOCUMENT_NUMBERING_H
#define LW_DOCUMENT_NUMBERING_H

#include <jansson.h>

#include "base/wording.h"

enum {
    LW_LIST_LEVELS = 9
};

typedef struct lw_list_level {
    char format;      /* 1, a, A, i or I; 0 for two digits; - for a bullet; or NUL for nothing */
    char pattern[48]; /* in which %1 is the number of the first level, and so on */
    bool is_legal;    /* its pattern has all numbers in digits */
    long start;
    long next;
    long shown;
} lw_list_level;

typedef struct lw_numbering {
    lw_list_level levels[LW_LIST_LEVELS];
} lw_numbering;

/* A document's, by their names. Starts zeroed. */
typedef struct lw_numberings {
    json_t *places;
    lw_numbering *items;
    size_t count;
    size_t capacity;
} lw_numberings;

/* The result is valid until the next is added. `document` is for a message. */
lw_status lw_numberings_add(lw_numbering **out, lw_numberings *all, const char *name, const char *document);

/* NULL if there is none, or no name. */
lw_numbering *lw_numberings_find(const lw_numberings *all, const char *name);
void lw_numberings_free(lw_numberings *all);

void lw_list_level_set_pattern(lw_list_level *level, const char *pattern);

/* The next item at a level gets this number. */
void lw_numbering_restart(lw_numbering *numbering, size_t level, long number);

/* Counts an item, and gives its marker. */
lw_phrase lw_numbering_next(lw_numbering *numbering, size_t level);

/* A whole number of an attribute, which may be NULL, kept from 0 to a billion. */
long lw_attribute_number(const char *text, long otherwise);

#endif
