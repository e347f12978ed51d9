/* The shapes of a case, above all those of its arrays and objects. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "grammar/schema/compiler.h"

enum {
    MOST_KEY_PATTERNS = 62, /* of an object; each is a bit of a label */
    EMPTINESS_LEVELS = 2
};

/* The schemas of a tuple's first items, or NULL. `rest` is that of the others. */
static json_t *tuple_of(json_t **rest, lw_compiler *c, json_t *schema)
{
    json_t *items = lw_keyword(c, schema, "items", LW_IS_SCHEMA | LW_IS(ARRAY));
    *rest = json_is_array(items) ? lw_keyword(c, schema, "additionalItems", LW_IS_SCHEMA) : items;
    return json_is_array(items) ? items : lw_keyword(c, schema, "prefixItems", LW_IS(ARRAY));
}

static const lw_term *item_schemas(lw_compiler *c, lw_case found, size_t index)
{
    const lw_term *schemas = NULL;
    for (const lw_term *term = found.terms; term; term = term->next) {
        json_t *rest = NULL;
        json_t *own = json_array_get(tuple_of(&rest, c, term->schema), index);
        schemas = lw_add_term(c, schemas, own ? own : rest);
    }
    return schemas;
}

static lw_dfa key_pattern(lw_compiler *c, json_t *schema, void *at)
{
    const char *pattern = json_object_iter_key(at);
    return lw_compile_pattern(c, schema, "patternProperties", (lw_string){pattern, strlen(pattern)});
}

/* For the key `name` or, if that is NULL, for an unlisted one with this label, whose lowest bit is the last
 * pattern's. */
static const lw_term *member_schemas(lw_compiler *c, lw_case found, const char *name, uint64_t label,
                                     size_t patterns)
{
    const lw_term *schemas = NULL;
    for (const lw_term *term = found.terms; term; term = term->next) {
        json_t *schema = term->schema;
        json_t *own = name ? json_object_get(lw_keyword(c, schema, "properties", LW_IS(OBJECT)), name) : NULL;
        bool is_known = own != NULL;
        schemas = lw_add_term(c, schemas, own);
        json_t *all = lw_keyword(c, schema, "patternProperties", LW_IS(OBJECT));
        for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
            lw_dfa dfa = key_pattern(c, schema, at);
            if (name ? lw_dfa_label_of(&dfa, (lw_string){name, strlen(name)}) : label >> --patterns & 1) {
                is_known = true;
                schemas = lw_add_term(c, schemas, json_object_iter_value(at));
            }
        }
        schemas = is_known
                      ? schemas
                      : lw_add_term(c, schemas, lw_keyword(c, schema, "additionalProperties", LW_IS_SCHEMA));
    }
    return schemas;
}

static const char *required_name(lw_compiler *c, json_t *schema, size_t index)
{
    const json_t *name = json_array_get(lw_keyword(c, schema, "required", LW_IS(ARRAY)), index);
    if (name && (!json_is_string(name) || strlen(json_string_value(name)) != json_string_length(name))) {
        lw_refuse_keyword(c, schema, "required", "must list strings with no NUL");
    }
    return json_string_value(name);
}

static bool stop_at_shape(lw_compiler *c, const lw_value_shape *shape, void *user)
{
    (void)c, (void)shape, (void)user;
    return true;
}

static bool may_fit(lw_compiler *c, const lw_term *schemas, unsigned levels);

static bool object_may_fit(lw_compiler *c, lw_case found, unsigned levels)
{
    for (const lw_term *term = found.terms; term && levels > 0; term = term->next) {
        const char *name = NULL;
        for (size_t i = 0; (name = required_name(c, term->schema, i)); i++) {
            const lw_term *schemas = member_schemas(c, found, name, 0, 0);
            /* One schema alone is taken to have values. */
            if (schemas && (schemas->next || json_is_false(schemas->schema)) &&
                !may_fit(c, schemas, levels - 1)) {
                return false;
            }
        }
    }
    return true;
}

bool lw_case_may_fit(lw_compiler *c, lw_case found, void *user)
{
    unsigned levels = *(const unsigned *)user;
    size_t least = 0;
    size_t most = 0;
    lw_read_counts(&least, &most, c, found, "minItems", "maxItems");
    if ((found.types & 1 << LW_VALUE_ARRAY) && least <= most &&
        (least == 0 || levels == 0 || may_fit(c, item_schemas(c, found, 0), levels - 1))) {
        return true;
    }
    lw_read_counts(&least, &most, c, found, "minProperties", "maxProperties");
    return ((found.types & 1 << LW_VALUE_OBJECT) && least <= most && object_may_fit(c, found, levels)) ||
           lw_list_scalars(c, found, stop_at_shape, NULL);
}

static bool may_fit(lw_compiler *c, const lw_term *schemas, unsigned levels)
{
    bool was_loose = c->is_loose;
    c->is_loose = true;
    bool fits = lw_expand(c, schemas, lw_case_may_fit, &levels);
    c->is_loose = was_loose;
    return fits;
}

static bool add_shape(lw_compiler *c, const lw_value_shape *shape, void *user)
{
    lw_node *node = user;
    for (size_t i = 0; i < node->count && shape->kind < LW_VALUE_NUMBER; i++) {
        if (node->shapes[i].kind == shape->kind) {
            return false;
        }
    }
    if (node->count == LW_MOST_SHAPES) {
        lw_build_stop(&c->build,
                      LW_FAIL(LW_ERROR_UNSUPPORTED, "the schema has more than %d alternatives for one value",
                              LW_MOST_SHAPES));
    }
    node->shapes = lw_build_grow(&c->build, node->shapes, node->count, sizeof *shape);
    node->shapes[node->count++] = *shape;
    return false;
}

static void refuse_unless(lw_compiler *c, json_t *schema, const char *keyword, const json_t *harmless)
{
    const json_t *value = json_object_get(schema, keyword);
    if (value && value != harmless) {
        lw_refuse_keyword(c, schema, keyword, "cannot be enforced");
    }
}

static lw_value_shape make_array(lw_compiler *c, lw_case found)
{
    lw_value_shape shape = {LW_VALUE_ARRAY, LW_NEVER, .value_count = 1};
    lw_read_counts(&shape.least, &shape.most, c, found, "minItems", "maxItems");
    for (const lw_term *term = found.terms; term; term = term->next) {
        if (shape.most > 1) {
            refuse_unless(c, term->schema, "uniqueItems", json_false());
        }
        refuse_unless(c, term->schema, "contains", NULL);
        refuse_unless(c, term->schema, "unevaluatedItems", json_true());
        shape.value_count =
            lw_max(shape.value_count, json_array_size(tuple_of(&(json_t *){NULL}, c, term->schema)) + 1);
    }
    shape.values = lw_build_alloc(&c->build, shape.value_count, sizeof(lw_node *));
    for (size_t i = 0; i < shape.value_count; i++) {
        shape.values[i] = lw_node_of(c, item_schemas(c, found, i));
    }
    return shape;
}

static bool add_key_shape(lw_compiler *c, const lw_value_shape *shape, void *user)
{
    lw_dfa *keys = user;
    const lw_string_set *strings = &shape->strings;
    lw_dfa more = lw_dfa_of_lengths(&c->build, strings->least, strings->most);
    more = strings->dfa.count > 0 ? lw_dfa_combine(&c->build, strings->dfa, LW_DFA_AND, more) : more;
    *keys = lw_dfa_combine(&c->build, *keys, LW_DFA_OR, more);
    return false;
}

static bool check_negations(lw_compiler *c, lw_case found);

static bool add_key_case(lw_compiler *c, lw_case found, void *user)
{
    found.types &= 1 << LW_VALUE_STRING;
    return check_negations(c, found) && lw_list_scalars(c, found, add_key_shape, user);
}

/* Those that propertyNames allows. */
static lw_dfa read_keys(lw_compiler *c, lw_case found)
{
    const lw_term *schemas = NULL;
    for (const lw_term *term = found.terms; term; term = term->next) {
        schemas = lw_add_term(c, schemas, lw_keyword(c, term->schema, "propertyNames", LW_IS_SCHEMA));
    }
    lw_dfa keys = lw_dfa_of_lengths(&c->build, 0, SIZE_MAX);
    if (schemas) {
        keys.states->label = 0;
        (void)lw_expand(c, schemas, add_key_case, &keys);
    }
    return keys;
}

typedef struct object_draft {
    lw_value_shape shape;
    lw_case found;
    lw_dfa keys;
    lw_interner names; /* with the members' indices */
} object_draft;

static lw_member *add_member(lw_compiler *c, object_draft *draft, const char *name)
{
    lw_value_shape *shape = &draft->shape;
    size_t index = lw_intern(&c->build, &draft->names, name, strlen(name));
    if (index == shape->member_count) {
        lw_string kept = {draft->names.items[index].key, strlen(name)};
        const lw_term *schemas = lw_dfa_label_of(&draft->keys, kept)
                                     ? member_schemas(c, draft->found, name, 0, 0)
                                     : lw_add_term(c, NULL, json_false());
        shape->members = lw_build_grow(&c->build, shape->members, index, sizeof *shape->members);
        shape->members[shape->member_count++] = (lw_member){kept, .value = lw_node_of(c, schemas)};
    }
    return &shape->members[index];
}

static void add_members(lw_compiler *c, object_draft *draft)
{
    const lw_term *in_order = NULL;
    for (const lw_term *term = draft->found.terms; term; term = term->next) {
        in_order = lw_add_term(c, in_order, term->schema);
        const char *name = NULL;
        for (size_t i = 0; (name = required_name(c, term->schema, i)); i++) {
            lw_member *member = add_member(c, draft, name);
            draft->shape.required_count += !member->is_required;
            member->is_required = true;
        }
    }
    /* A member takes its place from the first schema that lists it, so there can be no circle. */
    bool *is_placed = lw_build_scratch(&c->build, draft->shape.member_count, sizeof *is_placed);
    for (const lw_term *term = in_order; term; term = term->next) {
        json_t *properties = lw_keyword(c, term->schema, "properties", LW_IS(OBJECT));
        lw_string last = {0};
        for (void *at = json_object_iter(properties); at; at = json_object_iter_next(properties, at)) {
            lw_member *member = add_member(c, draft, json_object_iter_key(at));
            if (member->is_required && !is_placed[member - draft->shape.members]) {
                is_placed[member - draft->shape.members] = true;
                member->follows = last;
                last = member->name;
            }
        }
    }
    if (draft->shape.member_count > 0) {
        qsort(draft->shape.members, draft->shape.member_count, sizeof(lw_member), lw_compare_strings);
    }
}

/* A function fails on an argument that it does not know, whatever its schema forgot to say. */
static bool is_closed(const lw_compiler *c, const object_draft *draft)
{
    bool lists_keys = draft->shape.member_count > 0;
    for (const lw_term *term = draft->found.terms; term; term = term->next) {
        if (json_object_get(term->schema, "additionalProperties") ||
            json_object_get(term->schema, "patternProperties")) {
            return false;
        }
        lists_keys = lists_keys || (term->schema == c->root && json_object_get(c->root, "properties"));
    }
    return c->is_tool && lists_keys && draft->shape.least <= draft->shape.member_count;
}

/* The set of keys is made once it is known which values there are. */
static void add_other_keys(lw_compiler *c, object_draft *draft)
{
    lw_dfa keys = draft->keys;
    size_t patterns = 0;
    for (const lw_term *term = draft->found.terms; term; term = term->next) {
        json_t *all = lw_keyword(c, term->schema, "patternProperties", LW_IS(OBJECT));
        for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
            if (++patterns > MOST_KEY_PATTERNS) {
                lw_refuse_keyword(c, term->schema, "patternProperties",
                                  "has more than 62 patterns for one object");
            }
            keys = lw_dfa_combine(&c->build, keys, LW_DFA_TAG, key_pattern(c, term->schema, at));
        }
    }
    lw_value_shape *shape = &draft->shape;
    shape->values = lw_build_alloc(&c->build, keys.count, sizeof(lw_node *));
    shape->value_count = keys.count;
    shape->strings.dfa = keys;
    bool closes = is_closed(c, draft);
    for (size_t i = 0; i < keys.count; i++) {
        uint64_t label = keys.states[i].label;
        bool is_allowed = !closes && label >> patterns;
        shape->values[i] = lw_node_of(c, is_allowed ? member_schemas(c, draft->found, NULL, label, patterns)
                                                    : lw_add_term(c, NULL, json_false()));
    }
}

static lw_value_shape make_object(lw_compiler *c, lw_case found)
{
    object_draft draft = {{LW_VALUE_OBJECT, .depth = LW_NEVER}, found, .keys = read_keys(c, found)};
    lw_read_counts(&draft.shape.least, &draft.shape.most, c, found, "minProperties", "maxProperties");
    for (const lw_term *term = found.terms; term; term = term->next) {
        refuse_unless(c, term->schema, "unevaluatedProperties", json_true());
    }
    add_members(c, &draft);
    add_other_keys(c, &draft);
    return draft.shape;
}

/* False for a case that needs what cannot be enforced, but has no values anyway. */
static bool check_negations(lw_compiler *c, lw_case found)
{
    for (const lw_term *term = found.terms; term; term = term->next) {
        const char *keyword = json_string_value(json_object_get(term->schema, LW_KEY_REFUSED));
        if (keyword && lw_case_may_fit(c, found, &(unsigned){EMPTINESS_LEVELS})) {
            lw_refuse_keyword(c, NULL, keyword,
                              "cannot be enforced under 'not', 'if', or a 'oneOf' whose branches overlap");
        }
        if (keyword) {
            return false;
        }
    }
    return true;
}

bool lw_add_shapes(lw_compiler *c, lw_case found, void *user)
{
    if (!check_negations(c, found)) {
        return false;
    }
    (void)lw_list_scalars(c, found, add_shape, user);
    if (found.types & 1 << LW_VALUE_ARRAY) {
        lw_value_shape shape = make_array(c, found);
        (void)add_shape(c, &shape, user);
    }
    if ((found.types & 1 << LW_VALUE_OBJECT) && object_may_fit(c, found, 1)) {
        lw_value_shape shape = make_object(c, found);
        (void)add_shape(c, &shape, user);
    }
    return false;
}

const lw_member *lw_find_member(const lw_value_shape *shape, lw_string name)
{
    return shape->member_count > 0
               ? bsearch(&name, shape->members, shape->member_count, sizeof(lw_member), lw_compare_strings)
               : NULL;
}
