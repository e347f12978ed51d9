/* Says conditions and negations in plainer keywords. A result is kept, so that a schema that refers to itself
 * has only so many. */
#include <stdarg.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "grammar/schema/compiler.h"

static void check(lw_compiler *c, bool has_worked)
{
    enum {
        STEPS = 100 /* a value takes some hundred bytes, so this bounds their memory too */
    };
    if (!has_worked) {
        lw_build_stop(&c->build, LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the schema"));
    }
    lw_build_spend(&c->build, STEPS);
}

/* As json_pack(), but the compiler owns the value. */
static json_t *make(lw_compiler *c, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *value = json_vpack_ex(NULL, 0, format, arguments);
    va_end(arguments);
    check(c, json_array_append_new(c->made, value) == 0);
    return value;
}

static void push(lw_compiler *c, json_t *list, json_t *item)
{
    check(c, json_array_append(list, item) == 0);
}

static json_t *with(lw_compiler *c, json_t *object, const char *key, json_t *value)
{
    check(c, json_object_set_nocheck(object, key, value) == 0);
    return object;
}

static json_t *typed(lw_compiler *c, const char *type, const char *keyword, json_t *value)
{
    return with(c, make(c, "{ss}", "type", type), keyword, value);
}

json_t *lw_opposite(lw_compiler *c, json_t *schema)
{
    static const char purpose = 0;
    if (json_is_boolean(schema)) {
        return json_boolean(json_is_false(schema));
    }
    json_t *known = *lw_memo(c, schema, &purpose);
    known = known ? known : make(c, "{sO}", "not", schema);
    return *lw_memo(c, schema, &purpose) = known;
}

json_t *lw_listed_values(lw_compiler *c, json_t *schema)
{
    static const char purpose = 0;
    json_t *values = lw_keyword(c, schema, "enum", LW_IS(ARRAY));
    json_t *only = json_object_get(schema, "const");
    json_t *known = only ? *lw_memo(c, schema, &purpose) : values;
    if (known || !only) {
        return known;
    }
    bool is_listed = !values;
    for (size_t i = 0; i < json_array_size(values); i++) {
        is_listed = is_listed || json_equal(only, json_array_get(values, i));
    }
    known = is_listed ? make(c, "[O]", only) : make(c, "[]");
    return *lw_memo(c, schema, &purpose) = known;
}

/* The schema that only this list or object fits. */
static json_t *spell_out(lw_compiler *c, json_t *value)
{
    if (json_is_array(value)) {
        json_t *items = make(c, "[]");
        for (size_t i = 0; i < json_array_size(value); i++) {
            push(c, items, make(c, "{sO}", "const", json_array_get(value, i)));
        }
        json_int_t count = (json_int_t)json_array_size(value);
        return make(c, "{ss sO sI sI}", "type", "array", "prefixItems", items, "minItems", count, "maxItems",
                    count);
    }
    json_t *properties = make(c, "{}");
    json_t *names = make(c, "[]");
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        with(c, properties, json_object_iter_key(at), make(c, "{sO}", "const", json_object_iter_value(at)));
        push(c, names, make(c, "s", json_object_iter_key(at)));
    }
    return make(c, "{ss sO sO sb}", "type", "object", "properties", properties, "required", names,
                "additionalProperties", false);
}

static void add_listed_containers(lw_compiler *c, json_t *out, json_t *schema)
{
    json_t *values = lw_listed_values(c, schema);
    json_t *branches = NULL;
    for (size_t i = 0; i < json_array_size(values); i++) {
        json_t *value = json_array_get(values, i);
        if (json_is_array(value) || json_is_object(value)) {
            branches =
                branches ? branches : make(c, "[{s[ssss]}]", "type", "null", "boolean", "number", "string");
            push(c, branches, spell_out(c, value));
        }
    }
    if (branches) {
        push(c, out, make(c, "{sO}", "anyOf", branches));
    }
}

static json_t *lacking(lw_compiler *c, const char *name)
{
    return make(c, "{s{sb}}", "properties", name, false);
}

static void add_conditions(lw_compiler *c, json_t *out, json_t *schema)
{
    static const char *const keywords[] = {"dependencies", "dependentRequired", "dependentSchemas"};

    json_t *condition = lw_keyword(c, schema, "if", LW_IS_SCHEMA);
    if (condition) {
        push(c, out,
             make(c, "{s[{s[OO*]}{s[OO*]}]}", "anyOf", "allOf", condition,
                  lw_keyword(c, schema, "then", LW_IS_SCHEMA), "allOf", lw_opposite(c, condition),
                  lw_keyword(c, schema, "else", LW_IS_SCHEMA)));
    }
    for (size_t i = 0; i < LW_COUNT(keywords); i++) {
        json_t *all = lw_keyword(c, schema, keywords[i], LW_IS(OBJECT));
        for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
            const char *name = json_object_iter_key(at);
            json_t *needs = json_object_iter_value(at);
            needs = json_is_array(needs) ? make(c, "{sO}", "required", needs) : needs;
            push(c, out,
                 make(c, "{s[O{ss s[s] s[O]}]}", "anyOf", lacking(c, name), "type", "object", "required",
                      name, "allOf", needs));
        }
    }
}

static json_t *refused(lw_compiler *c, const char *type, const char *keyword)
{
    return typed(c, type, LW_KEY_REFUSED, make(c, "s", keyword));
}

static void negate_type(lw_compiler *c, json_t *out, unsigned types)
{
    static const char *const names[] = {[LW_VALUE_NULL] = "null",
                                        [LW_VALUE_NUMBER] = "integer",
                                        [LW_VALUE_STRING] = "string",
                                        [LW_VALUE_ARRAY] = "array",
                                        [LW_VALUE_OBJECT] = "object"};

    for (lw_value_kind kind = 0; kind < LW_VALUE_KINDS; kind++) {
        if (!(types & 1U << kind)) {
            const char *name = kind == LW_VALUE_NUMBER ? "number" : names[kind];
            push(c, out,
                 name ? make(c, "{ss}", "type", name) : make(c, "{sb}", "const", kind == LW_VALUE_TRUE));
        }
    }
    if ((types & LW_ALL_NUMBERS) == 1 << LW_VALUE_NUMBER) {
        push(c, out, refused(c, "number", "type"));
    }
}

static void negate_listed(lw_compiler *c, json_t *out, json_t *values)
{
    unsigned types = 0;
    json_t *gaps = make(c, "[]");
    for (size_t i = 0; i < json_array_size(values); i++) {
        json_t *value = json_array_get(values, i);
        types |= json_is_number(value) ? LW_ALL_NUMBERS : lw_type_of_value(value);
        if (json_is_number(value)) {
            push(c, gaps,
                 make(c, "{s[{sO}{sO}]}", "anyOf", "exclusiveMaximum", value, "exclusiveMinimum", value));
        } else if (json_is_array(value) || json_is_object(value)) {
            push(c, out, refused(c, json_is_array(value) ? "array" : "object", "enum"));
        }
    }
    negate_type(c, out, types);
    if (types & LW_ALL_NUMBERS) {
        push(c, out, typed(c, "number", "allOf", gaps));
    }
    if (types & 1 << LW_VALUE_STRING) {
        push(c, out, typed(c, "string", LW_KEY_OUTSIDE, make(c, "{sO}", "enum", values)));
    }
}

static void negate_limits(lw_compiler *c, json_t *out, json_t *schema)
{
    static const char *const counts[][3] = {{"string", "minLength", "maxLength"},
                                            {"array", "minItems", "maxItems"},
                                            {"object", "minProperties", "maxProperties"}};
    static const char *const bounds[][2] = {{"minimum", "exclusiveMinimum"}, {"maximum", "exclusiveMaximum"}};

    for (size_t i = 0; i < LW_COUNT(counts); i++) {
        size_t least = 0;
        size_t most = 0;
        lw_read_counts(&least, &most, c, (lw_case){.terms = &(lw_term){.schema = schema}}, counts[i][1],
                       counts[i][2]);
        if (least > 0) {
            push(c, out, typed(c, counts[i][0], counts[i][2], make(c, "I", (json_int_t)least - 1)));
        }
        if (most < SIZE_MAX) {
            push(c, out, typed(c, counts[i][0], counts[i][1], make(c, "I", (json_int_t)most + 1)));
        }
    }
    for (size_t side = 0; side < 2; side++) {
        json_t *bound = lw_keyword(c, schema, bounds[side][0], LW_IS_NUMBER);
        json_t *exclusive = json_object_get(schema, bounds[side][1]);
        if (bound) {
            push(c, out, typed(c, "number", bounds[!side][!json_is_true(exclusive)], bound));
        }
        if (json_is_number(exclusive)) {
            push(c, out, typed(c, "number", bounds[!side][0], exclusive));
        }
    }
}

static void negate_contents(lw_compiler *c, json_t *out, json_t *schema)
{
    static const char *const others[][2] = {
        {"number", "multipleOf"},           {"array", "items"},
        {"array", "prefixItems"},           {"array", "contains"},
        {"array", "unevaluatedItems"},      {"object", "additionalProperties"},
        {"object", "patternProperties"},    {"object", "propertyNames"},
        {"object", "unevaluatedProperties"}};

    for (size_t i = 0; i < LW_COUNT(others); i++) {
        json_t *value = json_object_get(schema, others[i][1]);
        bool allows_all = json_is_true(value) || (json_is_object(value) && json_object_size(value) == 0);
        if (value && (!allows_all || strcmp(others[i][1], "contains") == 0)) {
            push(c, out, refused(c, others[i][0], others[i][1]));
        }
    }
    if (json_is_true(json_object_get(schema, "uniqueItems"))) {
        push(c, out, refused(c, "array", "uniqueItems"));
    }
    if (lw_find_format(json_string_value(json_object_get(schema, "format")))) {
        push(c, out, refused(c, "string", "format"));
    }
    json_t *pattern = lw_keyword(c, schema, "pattern", LW_IS(STRING));
    if (pattern) {
        push(c, out, typed(c, "string", LW_KEY_OUTSIDE, make(c, "{sO}", "pattern", pattern)));
    }
    json_t *required = lw_keyword(c, schema, "required", LW_IS(ARRAY));
    for (size_t i = 0; i < json_array_size(required); i++) {
        const char *name = json_string_value(json_array_get(required, i));
        if (!name) {
            lw_refuse_keyword(c, schema, "required", "must list strings");
        }
        push(c, out, with(c, lacking(c, name), "type", make(c, "s", "object")));
    }
    json_t *properties = lw_keyword(c, schema, "properties", LW_IS(OBJECT));
    for (void *at = json_object_iter(properties); at; at = json_object_iter_next(properties, at)) {
        const char *name = json_object_iter_key(at);
        push(c, out,
             make(c, "{ss s[s] s{sO}}", "type", "object", "required", name, "properties", name,
                  lw_opposite(c, json_object_iter_value(at))));
    }
}

static json_t *add_opposites(lw_compiler *c, json_t *out, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        push(c, out, lw_opposite(c, json_array_get(list, i)));
    }
    return out;
}

static void negate_combinations(lw_compiler *c, json_t *out, json_t *schema)
{
    json_t *all = make(c, "[]");
    add_conditions(c, all, schema);
    add_opposites(c, out, all);
    add_opposites(c, out, lw_keyword(c, schema, "allOf", LW_IS(ARRAY)));
    json_t *denied = lw_keyword(c, schema, "not", LW_IS_SCHEMA);
    if (denied) {
        push(c, out, denied);
    }
    json_t *any = lw_keyword(c, schema, "anyOf", LW_IS(ARRAY));
    json_t *one = lw_keyword(c, schema, "oneOf", LW_IS(ARRAY));
    for (size_t i = 0; i < 2; i++) {
        if (i == 0 ? any : one) {
            push(c, out, make(c, "{sO}", "allOf", add_opposites(c, make(c, "[]"), i == 0 ? any : one)));
        }
    }
    for (size_t i = 0; i < json_array_size(one); i++) {
        for (size_t k = 0; k < i; k++) {
            push(c, out, make(c, "{s[OO]}", "allOf", json_array_get(one, i), json_array_get(one, k)));
        }
    }
}

/* A value fails a schema if it fails any one of its keywords. */
static json_t *negate(lw_compiler *c, json_t *schema)
{
    if (json_is_boolean(schema)) {
        return lw_opposite(c, schema);
    }
    json_t *ways = make(c, "[]");
    json_t *target = lw_follow_reference(c, schema);
    if (target) {
        push(c, ways, lw_opposite(c, target));
    }
    if (!target || !c->refs_stand_alone) {
        negate_type(c, ways, lw_types_of(c, schema));
        if (lw_listed_values(c, schema)) {
            negate_listed(c, ways, lw_listed_values(c, schema));
        }
        negate_limits(c, ways, schema);
        negate_contents(c, ways, schema);
        negate_combinations(c, ways, schema);
    }
    return make(c, "{sO}", "anyOf", ways);
}

json_t *lw_rewrite(lw_compiler *c, json_t *schema)
{
    static const char purposes[2] = {0};
    json_t *out = *lw_memo(c, schema, &purposes[c->is_loose]);
    if (out) {
        return out;
    }
    out = make(c, "[]");
    add_listed_containers(c, out, schema);
    json_t *denied = c->is_loose ? NULL : lw_keyword(c, schema, "not", LW_IS_SCHEMA);
    if (denied) {
        push(c, out, negate(c, denied));
    }
    if (!c->is_loose) {
        add_conditions(c, out, schema);
    }
    return *lw_memo(c, schema, &purposes[c->is_loose]) = out;
}
