/* A compiled schema. Each place in a value has a node, which is a choice of shapes, and a shape has one of
 * JSON's types. All combinations are worked out, so whatever starts to fit a shape can be completed. */
#ifndef LW_GRAMMAR_SCHEMA_H
#define LW_GRAMMAR_SCHEMA_H

#include <longwave/schema.h>

#include "grammar/dfa.h"
#include "grammar/numbers.h"

enum {
    LW_SCHEMA_BYTES = 1 << 20,
    LW_VALUE_DEPTH = 48,  /* of a reply's lists and objects; it must still parse as a part of a request */
    LW_MOST_SHAPES = 4096 /* of a node */
};

typedef enum lw_value_kind {
    LW_VALUE_NULL,
    LW_VALUE_FALSE,
    LW_VALUE_TRUE,
    LW_VALUE_NUMBER,
    LW_VALUE_STRING,
    LW_VALUE_ARRAY,
    LW_VALUE_OBJECT,
    LW_VALUE_KINDS
} lw_value_kind;

typedef struct lw_node {
    struct lw_value_shape *shapes;
    size_t count;
    uint32_t depth; /* of the flattest value that fits, or LW_NEVER */
} lw_node;

typedef struct lw_member {
    lw_string name;
    const lw_node *value;
    bool is_required;
    bool is_among_others; /* its name is in the object's `strings` too */
    lw_string follows;    /* the required member that must come first, or NULL */
} lw_member;

typedef struct lw_value_shape {
    lw_value_kind kind;
    uint32_t depth; /* as in a node */
    size_t least;   /* items or members */
    size_t most;

    lw_numbers numbers;
    lw_string_set strings; /* of an object: the keys that it may have beside those of its members */

    /* Of an array: its items, where the last stands for all the rest. Of an object: the value of another key,
     * by the state of `strings` in which that ends. */
    const lw_node **values;
    size_t value_count;

    const uint32_t *key_counts; /* by the state of `strings` */
    lw_member *members;         /* sorted by name */
    size_t member_count;
    size_t required_count;
} lw_value_shape;

struct lw_schema {
    const lw_node *root;
    bool is_ordered; /* required members come as they are listed, and before any unlisted ones */
    char *request;   /* the words that ask a model for such a value; NULL for a tool's */
    lw_arena arena;
};

typedef struct lw_schema_options {
    lw_meter *meter;
    uint64_t *steps; /* that are left, if several schemas share them; or NULL */
    /* The value is an object, with keys in any order. One that lists its keys has no others, unless it says
     * so. */
    bool is_tool;
    /* If not NULL, what cannot be enforced is passed over, and this receives a string that says so, to be
     * freed.
     */
    char **warning;
} lw_schema_options;

/* The source may be `true` or `false` too. */
lw_status lw_schema_compile(lw_schema **out, json_t *source, lw_schema_options options);

const lw_member *lw_find_member(const lw_value_shape *shape, lw_string name);

#endif
