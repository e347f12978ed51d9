/* What the parts of the compiler share. A place in a value is under several schemas at once. `expand` turns
 * their combinations into cases, each of which is a list of schemas whose plain keywords all hold, and
 * `shapes` makes the shapes of a case. `rewrite` says the other keywords in terms of those, and `references`
 * follows $ref. */
#ifndef LW_GRAMMAR_SCHEMA_COMPILER_H
#define LW_GRAMMAR_SCHEMA_COMPILER_H

#include "grammar/schema.h"

/* Keywords of rewritten schemas. They are not UTF-8, so no author can write them. */
#define LW_KEY_OUTSIDE "\xFFoutside" /* a string does not fit this schema's `pattern` or `enum` */
#define LW_KEY_REFUSED "\xFFrefused" /* this keyword would have to fail, which cannot be enforced */

/* In a set of types, each lw_value_kind is a bit. LW_VALUE_NUMBER's stands for whole numbers. */
enum {
    LW_FRACTIONS = 1 << LW_VALUE_KINDS,
    LW_ALL_NUMBERS = LW_FRACTIONS | 1 << LW_VALUE_NUMBER,
    LW_ALL_TYPES = 2 * LW_FRACTIONS - 1
};

/* A list of schemas. */
typedef struct lw_term {
    json_t *schema;
    const struct lw_term *next;
} lw_term;

typedef struct lw_case {
    const lw_term *terms; /* the last one first */
    unsigned types;
} lw_case;

typedef struct lw_compiler {
    lw_build build;
    json_t *root;
    json_t *made; /* a list that owns the rewritten schemas */
    bool is_tool;
    bool is_loose;         /* oneOf is anyOf, and whatever needs a negation is passed over */
    bool refs_stand_alone; /* as before the draft of 2019 */

    lw_interner nodes; /* by their schemas */
    lw_interner patterns;
    lw_interner memos;

    json_t *culprit; /* the schema with the keyword that was refused, or NULL */
    const char *keyword;
} lw_compiler;

/* Ends the build. `why` follows the keyword's name. */
_Noreturn void lw_refuse_keyword(lw_compiler *c, json_t *schema, const char *keyword, const char *why);

/* The keyword's value or NULL. It is refused unless its json_type is in the set. */
json_t *lw_keyword(lw_compiler *c, json_t *schema, const char *keyword, unsigned json_types);

#define LW_IS(type) (1U << JSON_##type)
#define LW_IS_BOOLEAN (LW_IS(TRUE) | LW_IS(FALSE))
#define LW_IS_NUMBER (LW_IS(INTEGER) | LW_IS(REAL))
#define LW_IS_SCHEMA (LW_IS(OBJECT) | LW_IS_BOOLEAN)

static inline lw_string lw_string_of(const json_t *string)
{
    return (lw_string){json_string_value(string), json_string_length(string)};
}

/* Where a result about a value is kept, for one `purpose`: any static address. It is NULL at first. */
void **lw_memo(lw_compiler *c, const json_t *value, const void *purpose);

/* In the scratch arena. */
const lw_term *lw_add_term(lw_compiler *c, const lw_term *list, json_t *schema);

/* Gives the cases to the callback until that returns true, and says whether it did. */
typedef bool (*lw_case_fn)(lw_compiler *c, lw_case found, void *user);
bool lw_expand(lw_compiler *c, const lw_term *schemas, lw_case_fn on_case, void *user);

/* By `type` alone. */
unsigned lw_types_of(lw_compiler *c, json_t *schema);
unsigned lw_type_of_value(const json_t *value);

json_t *lw_follow_reference(lw_compiler *c, json_t *schema);

/* A list of schemas that say what `not`, `if`, dependencies, and lists or objects in `enum` do. */
json_t *lw_rewrite(lw_compiler *c, json_t *schema);

/* {"not": schema}, and the same one each time. */
json_t *lw_opposite(lw_compiler *c, json_t *schema);

/* The values of `enum` or `const` that both allow, as a list; NULL if it has neither. */
json_t *lw_listed_values(lw_compiler *c, json_t *schema);

/* The node for a place under these schemas. It is filled later. */
lw_node *lw_node_of(lw_compiler *c, const lw_term *schemas);

/* Adds a case's shapes to the node in `user`. */
bool lw_add_shapes(lw_compiler *c, lw_case found, void *user);

/* False only if the case has no value. It looks as many levels into one as the unsigned in `user` says. */
bool lw_case_may_fit(lw_compiler *c, lw_case found, void *user);

/* Gives the callback a shape for each set of scalars that a case allows, until it returns true. */
typedef bool (*lw_shape_fn)(lw_compiler *c, const lw_value_shape *shape, void *user);
bool lw_list_scalars(lw_compiler *c, lw_case found, lw_shape_fn on_shape, void *user);

/* The greatest of one count in a case, and the least of another, or SIZE_MAX. */
void lw_read_counts(size_t *least, size_t *most, lw_compiler *c, lw_case found, const char *least_key,
                    const char *most_key);

/* `pattern` belongs to that keyword of the schema. */
lw_dfa lw_compile_pattern(lw_compiler *c, json_t *schema, const char *keyword, lw_string pattern);

typedef struct lw_string_format {
    const char *name;
    const char *pattern; /* which may leave out rare forms; NULL if it cannot be enforced */
    size_t most;         /* characters */
} lw_string_format;

/* NULL for one that the standard does not define, which is only a remark. */
const lw_string_format *lw_find_format(const char *name);

#endif
