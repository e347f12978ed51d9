/* The cases of a list of schemas: one for each way to choose among their anyOfs and oneOfs. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "grammar/schema/compiler.h"

enum {
    OVERLAP_LEVELS = 3
};

static const char *const unenforced[] = {"$dynamicRef", "$recursiveRef", "extends", "disallow",
                                         "divisibleBy"};

typedef struct open_choice {
    json_t *branches;
    bool is_exclusive;
    const struct open_choice *next;
} open_choice;

typedef struct partial_case {
    lw_case so_far;
    const open_choice *choices;
} partial_case;

const lw_term *lw_add_term(lw_compiler *c, const lw_term *list, json_t *schema)
{
    if (!schema || json_is_true(schema)) {
        return list;
    }
    lw_term *term = lw_build_scratch(&c->build, 1, sizeof *term);
    *term = (lw_term){schema, list};
    return term;
}

static unsigned type_named(lw_compiler *c, json_t *schema, const json_t *name)
{
    static const struct {
        const char *name;
        unsigned types;
    } names[] = {{"null", 1 << LW_VALUE_NULL},      {"boolean", 1 << LW_VALUE_FALSE | 1 << LW_VALUE_TRUE},
                 {"integer", 1 << LW_VALUE_NUMBER}, {"number", LW_ALL_NUMBERS},
                 {"string", 1 << LW_VALUE_STRING},  {"array", 1 << LW_VALUE_ARRAY},
                 {"object", 1 << LW_VALUE_OBJECT}};

    for (size_t i = 0; json_is_string(name) && i < LW_COUNT(names); i++) {
        if (strcmp(json_string_value(name), names[i].name) == 0) {
            return names[i].types;
        }
    }
    lw_refuse_keyword(c, schema, "type", "names no type of JSON");
}

unsigned lw_types_of(lw_compiler *c, json_t *schema)
{
    json_t *type = lw_keyword(c, schema, "type", LW_IS(STRING) | LW_IS(ARRAY));
    if (!json_is_array(type)) {
        return type ? type_named(c, schema, type) : LW_ALL_TYPES;
    }
    unsigned types = 0;
    lw_build_spend(&c->build, json_array_size(type));
    for (size_t i = 0; i < json_array_size(type); i++) {
        types |= type_named(c, schema, json_array_get(type, i));
    }
    return types;
}

unsigned lw_type_of_value(const json_t *value)
{
    static const lw_value_kind kinds[] = {
        [JSON_OBJECT] = LW_VALUE_OBJECT,  [JSON_ARRAY] = LW_VALUE_ARRAY, [JSON_STRING] = LW_VALUE_STRING,
        [JSON_INTEGER] = LW_VALUE_NUMBER, [JSON_REAL] = LW_VALUE_NUMBER, [JSON_TRUE] = LW_VALUE_TRUE,
        [JSON_FALSE] = LW_VALUE_FALSE,    [JSON_NULL] = LW_VALUE_NULL};

    double number = json_number_value(value);
    return number != floor(number) ? LW_FRACTIONS : 1U << kinds[json_typeof(value)];
}

static unsigned types_listed(lw_compiler *c, json_t *schema)
{
    json_t *values = lw_listed_values(c, schema);
    unsigned types = values ? 0 : LW_ALL_TYPES;
    lw_build_spend(&c->build, json_array_size(values));
    for (size_t i = 0; i < json_array_size(values); i++) {
        types |= lw_type_of_value(json_array_get(values, i));
    }
    return types;
}

static void add_choice(lw_compiler *c, partial_case *p, json_t *schema, const char *keyword)
{
    json_t *branches = lw_keyword(c, schema, keyword, LW_IS(ARRAY));
    if (branches) {
        open_choice *choice = lw_build_scratch(&c->build, 1, sizeof *choice);
        *choice = (open_choice){branches, strcmp(keyword, "oneOf") == 0 && !c->is_loose, p->choices};
        p->choices = choice;
    }
}

static void add_schema(lw_compiler *c, partial_case *p, json_t *schema);

static void add_all(lw_compiler *c, partial_case *p, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        add_schema(c, p, json_array_get(list, i));
    }
}

static void add_schema(lw_compiler *c, partial_case *p, json_t *schema)
{
    if (!schema || json_is_boolean(schema) || p->so_far.types == 0) {
        p->so_far.types = json_is_false(schema) ? 0 : p->so_far.types;
        return;
    }
    if (!json_is_object(schema)) {
        lw_refuse_keyword(c, NULL, "properties", "or another keyword has something that is no schema");
    }
    lw_build_enter(&c->build);
    json_t *target = lw_follow_reference(c, schema);
    if (!target || !c->refs_stand_alone) {
        for (size_t i = 0; i < LW_COUNT(unenforced); i++) {
            if (json_object_get(schema, unenforced[i])) {
                lw_refuse_keyword(c, schema, unenforced[i], "cannot be enforced");
            }
        }
        p->so_far.terms = lw_add_term(c, p->so_far.terms, schema);
        p->so_far.types &= lw_types_of(c, schema) & types_listed(c, schema);
        add_choice(c, p, schema, "anyOf");
        add_choice(c, p, schema, "oneOf");
        add_all(c, p, lw_keyword(c, schema, "allOf", LW_IS(ARRAY)));
        add_all(c, p, lw_rewrite(c, schema));
    }
    add_schema(c, p, target);
    lw_build_leave(&c->build);
}

static bool choose(lw_compiler *c, partial_case p, lw_case_fn on_case, void *user);

/* Most branches of a oneOf exclude each other anyway, by a type or a tag, and so need no negation. A tag is
 * found sooner if nothing is looked at in depth. */
static bool may_overlap(lw_compiler *c, lw_case context, json_t *one, json_t *other)
{
    lw_arena mark = c->build.scratch;
    c->is_loose = true;
    partial_case both = {.so_far = context};
    add_schema(c, &both, one);
    add_schema(c, &both, other);
    bool overlaps = choose(c, both, lw_case_may_fit, &(unsigned){1}) &&
                    choose(c, both, lw_case_may_fit, &(unsigned){OVERLAP_LEVELS});
    c->is_loose = false;
    lw_arena_rewind(&c->build.scratch, mark);
    return overlaps;
}

static bool choose(lw_compiler *c, partial_case p, lw_case_fn on_case, void *user)
{
    const open_choice *choice = p.choices;
    if (p.so_far.types == 0 || !choice) {
        return p.so_far.types != 0 && on_case(c, p.so_far, user);
    }
    lw_build_enter(&c->build);
    bool is_over = false;
    for (size_t i = 0; i < json_array_size(choice->branches) && !is_over; i++) {
        lw_arena mark = c->build.scratch;
        partial_case next = {p.so_far, choice->next};
        json_t *branch = json_array_get(choice->branches, i);
        add_schema(c, &next, branch);
        for (size_t k = 0;
             choice->is_exclusive && next.so_far.types != 0 && k < json_array_size(choice->branches); k++) {
            json_t *other = json_array_get(choice->branches, k);
            add_schema(c, &next,
                       k != i && may_overlap(c, p.so_far, branch, other) ? lw_opposite(c, other) : NULL);
        }
        is_over = choose(c, next, on_case, user);
        lw_arena_rewind(&c->build.scratch, mark);
    }
    lw_build_leave(&c->build);
    return is_over;
}

bool lw_expand(lw_compiler *c, const lw_term *schemas, lw_case_fn on_case, void *user)
{
    lw_arena mark = c->build.scratch;
    partial_case p = {.so_far.types = LW_ALL_TYPES};
    for (const lw_term *term = schemas; term; term = term->next) {
        add_schema(c, &p, term->schema);
    }
    bool is_over = choose(c, p, on_case, user);
    lw_arena_rewind(&c->build.scratch, mark);
    return is_over;
}
