/* A schema's nodes, and which of them any value fits. */
#include "grammar/schema/compiler.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/json.h"
#include "formats/json_text.h"
#include "textfile/reader.h"
#include "tokenizer/tokenizer.h"

enum {
    MOST_PASSED_OVER = 16, /* keywords; after so many, a tool takes any object */
    MOST_SHOWN_BYTES = 1 << 14
};

void lw_refuse_keyword(lw_compiler *c, json_t *schema, const char *keyword, const char *why)
{
    c->culprit = schema;
    c->keyword = schema ? keyword : NULL;
    lw_build_stop(&c->build, LW_FAIL(LW_ERROR_UNSUPPORTED, "the schema's '%s' %s", keyword, why));
}

json_t *lw_keyword(lw_compiler *c, json_t *schema, const char *keyword, unsigned json_types)
{
    lw_build_spend(&c->build, 1);
    json_t *value = json_object_get(schema, keyword);
    if (value && !(json_types & 1U << json_typeof(value))) {
        lw_refuse_keyword(c, schema, keyword, "has a value of the wrong type");
    }
    return value;
}

void **lw_memo(lw_compiler *c, const json_t *value, const void *purpose)
{
    const void *const key[] = {value, purpose};
    size_t index = lw_intern(&c->build, &c->memos, key, sizeof key);
    return &c->memos.items[index].value;
}

/* The schemas keep their order, so that nothing depends on their addresses. */
lw_node *lw_node_of(lw_compiler *c, const lw_term *schemas)
{
    size_t room = 0;
    for (const lw_term *term = schemas; term; term = term->next) {
        room++;
    }
    json_t **key = lw_build_scratch(&c->build, room, sizeof(json_t *));
    size_t count = 0;
    for (const lw_term *term = schemas; term; term = term->next) {
        lw_build_spend(&c->build, count);
        size_t at = 0;
        while (at < count && key[at] != term->schema) {
            at++;
        }
        key[at] = term->schema;
        count += at == count;
    }
    size_t index = lw_intern(&c->build, &c->nodes, key, count * sizeof(json_t *));
    if (!c->nodes.items[index].value) {
        lw_node *node = c->nodes.items[index].value = lw_build_alloc(&c->build, 1, sizeof *node);
        node->depth = LW_NEVER;
    }
    return c->nodes.items[index].value;
}

/* Whether the shape has a value whose parts are all flatter than this. */
static bool fits_within(lw_compiler *c, const lw_value_shape *shape, uint32_t depth)
{
    lw_build_spend(&c->build, 1 + (shape->value_count + shape->member_count) / 4);
    if (shape->kind < LW_VALUE_ARRAY) {
        return true;
    }
    bool fits = depth > 0 && lw_max(shape->least, shape->required_count) <= shape->most;
    if (shape->kind == LW_VALUE_ARRAY) {
        for (size_t i = 0; i < lw_min(shape->least, shape->value_count); i++) {
            fits = fits && shape->values[i]->depth < depth;
        }
        return fits;
    }
    size_t keys = 0;
    for (size_t i = 0; i < shape->member_count; i++) {
        const lw_member *member = &shape->members[i];
        keys += member->value->depth < depth;
        fits = fits && (member->value->depth < depth || !member->is_required);
    }
    for (size_t i = 0; i < shape->value_count; i++) {
        keys = shape->values[i]->depth < depth ? shape->least : keys;
    }
    return fits && keys >= shape->least;
}

static void find_depths(lw_compiler *c)
{
    bool has_changed = true;
    for (uint32_t depth = 0; depth <= LW_VALUE_DEPTH && (has_changed || depth == 1); depth++) {
        has_changed = false;
        for (size_t i = 0; i < c->nodes.count; i++) {
            lw_node *node = c->nodes.items[i].value;
            for (size_t k = 0; k < node->count; k++) {
                lw_value_shape *shape = &node->shapes[k];
                if (shape->depth >= depth && fits_within(c, shape, depth)) {
                    shape->depth = depth;
                    node->depth = (uint32_t)lw_min(node->depth, depth);
                    has_changed = true;
                }
            }
        }
    }
}

static void finish_keys(lw_compiler *c, lw_value_shape *shape)
{
    lw_dfa keys = shape->strings.dfa;
    for (size_t i = 0; i < keys.count; i++) {
        keys.states[i].label = shape->values[i]->depth != LW_NEVER;
    }
    shape->strings = lw_string_set_of(&c->build, keys, 0, SIZE_MAX);
    shape->key_counts = lw_string_set_sizes(&c->build, &shape->strings);
    for (size_t i = 0; i < shape->member_count; i++) {
        lw_member *member = &shape->members[i];
        lw_build_spend(&c->build, member->name.length / 4);
        member->is_among_others = lw_dfa_label_of(&keys, member->name) != 0;
    }
}

static void compile(void *user)
{
    lw_compiler *c = user;
    const char *draft = json_string_value(json_object_get(c->root, "$schema"));
    c->refs_stand_alone = draft && strstr(draft, "/draft-0");
    json_t *object = c->is_tool ? json_array_get(c->made, 0) : NULL;
    (void)lw_node_of(c, lw_add_term(c, lw_add_term(c, NULL, object), c->root));
    for (size_t i = 0; i < c->nodes.count; i++) {
        lw_interned node = c->nodes.items[i];
        const lw_term *schemas = NULL;
        for (size_t k = 0; k < node.bytes / sizeof(json_t *); k++) {
            schemas = lw_add_term(c, schemas, ((json_t *const *)node.key)[k]);
        }
        (void)lw_expand(c, schemas, lw_add_shapes, node.value);
        lw_arena_free(&c->build.scratch);
    }
    find_depths(c);
    for (size_t i = 0; i < c->nodes.count; i++) {
        const lw_node *node = c->nodes.items[i].value;
        for (size_t k = 0; k < node->count; k++) {
            if (node->shapes[k].kind == LW_VALUE_OBJECT) {
                finish_keys(c, &node->shapes[k]);
            }
        }
    }
}

/* Fills the schema, or else says in the compiler what was refused. */
static lw_status attempt(lw_schema *schema, lw_compiler *c, lw_schema_options options)
{
    bool is_loose = c->is_loose;
    *c = (lw_compiler){{options.meter, .steps = *options.steps},
                       c->root,
                       json_pack("[{ss}]", "type", "object"),
                       options.is_tool,
                       .is_loose = is_loose};
    lw_status status = c->made ? lw_build_run(&c->build, compile, c)
                               : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the schema");
    *options.steps = c->build.steps;
    c->is_loose = is_loose;
    json_incref(c->culprit);
    json_decref(c->made);
    schema->root = status == LW_OK ? c->nodes.items[0].value : NULL;
    if (schema->root && schema->root->depth == LW_NEVER) {
        status = LW_FAIL(LW_ERROR_ARGUMENT, "no %s of at most %d levels fits the schema",
                         options.is_tool ? "object" : "value", LW_VALUE_DEPTH);
    }
    if (status == LW_OK) {
        schema->arena = c->build.arena;
    } else {
        lw_meter_give_back(options.meter,
                           options.meter ? lw_min(options.meter->bytes, c->build.arena.bytes) : 0);
        lw_arena_free(&c->build.arena);
    }
    return status;
}

/* Gives up the keyword to blame or, if there is none, all negations; and in the end the whole schema. */
static lw_status loosen(lw_schema *schema, lw_compiler *c, lw_schema_options options, lw_status status)
{
    for (size_t tries = 1; status == LW_ERROR_UNSUPPORTED || status == LW_ERROR_ARGUMENT; tries++) {
        bool is_last = tries == MOST_PASSED_OVER || (!c->culprit && c->is_loose) || *options.steps == 0;
        if (tries == 1 || is_last) {
            LW_TRY(lw_append(options.warning, "%s%s, so %s", *options.warning ? "; " : "", lw_last_error(),
                             is_last ? "its arguments may be any object"
                                     : "its arguments are not held to that"));
        }
        c->is_loose = c->is_loose || !c->culprit;
        (void)(c->culprit && json_object_del(c->culprit, c->keyword));
        json_decref(c->culprit);
        if (is_last) {
            json_decref(c->root);
            c->root = json_true();
            options.steps = &(uint64_t){LW_BUILD_STEPS};
            return attempt(schema, c, options);
        }
        status = attempt(schema, c, options);
    }
    return status;
}

/* A model that has not seen a schema knows nothing of its descriptions, and fills it with guesses. */
static lw_status write_request(lw_schema *schema, const json_t *source, const char *text)
{
    bool says_little =
        json_object_size(source) <= 1 && json_object_get(source, "type") && strstr(text, "\"object\"");
    schema->request = json_object_size(source) == 0 || says_little || strlen(text) > MOST_SHOWN_BYTES
                          ? lw_format("\n\nReply with JSON alone.")
                          : lw_format("\n\nReply with JSON alone, which fits this schema:\n%s", text);
    return schema->request ? LW_OK : LW_ERROR_MEMORY;
}

static lw_status fill(lw_schema *schema, json_t *source, const char *text, lw_schema_options options)
{
    if (strlen(text) > LW_SCHEMA_BYTES) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "the schema has more than %d bytes", LW_SCHEMA_BYTES);
    }
    lw_compiler c = {.root = options.warning ? json_deep_copy(source) : json_incref(source)};
    lw_status status =
        c.root ? attempt(schema, &c, options) : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the schema");
    status = options.warning ? loosen(schema, &c, options, status) : status;
    json_decref(c.culprit);
    json_decref(c.root);
    schema->is_ordered = !options.is_tool;
    return status == LW_OK && !options.is_tool ? write_request(schema, source, text) : status;
}

lw_status lw_schema_compile(lw_schema **out, json_t *source, lw_schema_options options)
{
    *out = NULL;
    if (!json_is_object(source) && !json_is_boolean(source)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a schema must be a JSON object");
    }
    uint64_t steps = LW_BUILD_STEPS;
    options.steps = options.steps ? options.steps : &steps;
    lw_schema *schema = lw_alloc(1, sizeof *schema);
    char *text = lw_json_to_text(source, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    lw_status status = schema && text ? fill(schema, source, text, options)
                                      : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the schema");
    free(text);
    if (status == LW_OK) {
        *out = schema;
    } else {
        lw_schema_free(schema);
    }
    return status;
}

lw_status lw_schema_create(lw_schema **out, const char *text, size_t length)
{
    *out = NULL;
    json_t *source = NULL;
    LW_TRY(lw_json_parse_value(&source, text, length, "the schema", NULL));
    lw_status status = lw_schema_compile(out, source, (lw_schema_options){0});
    json_decref(source);
    return status;
}

lw_status lw_schema_load(lw_schema **out, const char *path)
{
    *out = NULL;
    char *text = NULL;
    size_t length = 0;
    lw_status status = lw_read_text(&text, &length, path, LW_JSON_VALUE_BYTES, "a schema");
    status = status == LW_OK ? lw_blame(lw_schema_create(out, text, length), path) : status;
    free(text);
    return status;
}

void lw_schema_free(lw_schema *schema)
{
    if (schema) {
        lw_arena_free(&schema->arena);
        free(schema->request);
        free(schema);
    }
}
