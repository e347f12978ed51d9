/* The filters of lists, mappings and whatever else has items. */
#include "jinja/builtins/builtin.h"
#include "jinja/operators.h"
#include "jinja/print.h"

/* The variants of select_items(). */
enum {
    REJECTS = 1,
    BY_ATTRIBUTE = 2
};

static jinja_list visit(jinja_machine *m, jinja_value value)
{
    jinja_list list = jinja_iterate(m, value);
    jinja_spend(m, list.count);
    return list;
}

/* Follows a path such as "function.name" or "parts.0". With no path, it gives the item. */
static jinja_value follow(jinja_machine *m, jinja_value item, jinja_value path)
{
    if (path.kind != JINJA_STRING) {
        return jinja_is_set(path) ? jinja_item(m, item, path) : item;
    }
    for (size_t from = 0; from <= path.text.length;) {
        size_t end = lw_min(jinja_find(m, path.text, jinja_own("."), from), path.text.length);
        jinja_value key = jinja_string(jinja_part(path.text, from, end));
        jinja_text digits = jinja_own("0123456789");
        if (end > from && jinja_strip(key.text, JINJA_START, &digits).length == 0) {
            key = jinja_filter(m, jinja_own("int"), key, (jinja_arguments){0});
        }
        item = jinja_item(m, item, key);
        from = end + 1;
    }
    return item;
}

/* What each item is compared by. */
static jinja_list make_keys(jinja_machine *m, jinja_list list, jinja_value case_sensitive, jinja_value path)
{
    jinja_list keys = {0};
    for (size_t i = 0; i < list.count; i++) {
        jinja_value key = follow(m, list.items[i], path);
        if (key.kind == JINJA_STRING && !jinja_truth(case_sensitive)) {
            key.text = jinja_change_case(m, key.text, JINJA_LOWER);
        }
        jinja_push(m, &keys, key);
    }
    return keys;
}

static jinja_value length(jinja_machine *m, const jinja_call *call)
{
    return jinja_integer((int64_t)jinja_length(m, call->self));
}

static jinja_value to_list(jinja_machine *m, const jinja_call *call)
{
    return jinja_collection(JINJA_LIST, jinja_iterate(m, call->self));
}

static jinja_value take_end(jinja_machine *m, const jinja_call *call)
{
    if (call->variant == JINJA_END && call->self.kind == JINJA_GENERATOR) {
        jinja_reject(m, call->self, "something that has a last item");
    }
    jinja_value ordered = call->self.kind == JINJA_STRING ? call->self : to_list(m, call);
    return jinja_item(m, ordered, jinja_integer(call->variant == JINJA_END ? -1 : 0));
}

static jinja_value reverse(jinja_machine *m, const jinja_call *call)
{
    const jinja_value backwards[] = {jinja_none(), jinja_none(), jinja_integer(-1)};
    if (call->self.kind == JINJA_STRING) {
        return jinja_slice(m, call->self, backwards);
    }
    jinja_kind kind = call->self.kind == JINJA_GENERATOR ? JINJA_LIST : JINJA_GENERATOR;
    return jinja_collection(kind, jinja_slice(m, to_list(m, call), backwards).list);
}

static jinja_value join(jinja_machine *m, const jinja_call *call)
{
    jinja_list list = visit(m, call->self);
    jinja_text separator = jinja_print(m, call->at[0]);
    jinja_builder out = {0};
    for (size_t i = 0; i < list.count; i++) {
        jinja_put(m, &out, i > 0 ? separator : jinja_own(""));
        jinja_put(m, &out, jinja_print(m, follow(m, list.items[i], call->at[1])));
    }
    return jinja_string(jinja_built(&out));
}

static jinja_list list_pairs(jinja_machine *m, jinja_value mapping)
{
    if (mapping.kind != JINJA_MAPPING) {
        jinja_reject(m, mapping, "a mapping");
    }
    return jinja_take_column(m, mapping.list, JINJA_ITEMS);
}

static jinja_value items(jinja_machine *m, const jinja_call *call)
{
    bool is_undefined = call->self.kind == JINJA_UNDEFINED;
    return jinja_collection(JINJA_GENERATOR, is_undefined ? (jinja_list){0} : list_pairs(m, call->self));
}

static jinja_value sort(jinja_machine *m, const jinja_call *call)
{
    jinja_list list = visit(m, call->self);
    jinja_list keys = make_keys(m, list, call->at[1], call->at[2]);
    /* Jinja compares keys as lists of one, so those that are equal need have no order. */
    jinja_list wrapped = {0};
    for (size_t i = 0; i < keys.count; i++) {
        jinja_push(m, &wrapped, jinja_collection(JINJA_LIST, (jinja_list){keys.items + i, 1, 1}));
    }
    return jinja_collection(JINJA_LIST, jinja_sort(m, list, wrapped, jinja_truth(call->at[0])));
}

static jinja_value sort_mapping(jinja_machine *m, const jinja_call *call)
{
    jinja_list pairs = list_pairs(m, call->self);
    bool by_value = jinja_equal(m, call->at[1], jinja_word("value"));
    jinja_list keys = make_keys(m, pairs, call->at[0], jinja_integer(by_value));
    return jinja_collection(JINJA_LIST, jinja_sort(m, pairs, keys, jinja_truth(call->at[2])));
}

static jinja_value unique(jinja_machine *m, const jinja_call *call)
{
    jinja_list list = visit(m, call->self);
    jinja_list keys = make_keys(m, list, call->at[0], call->at[1]);
    jinja_list firsts = {0};
    for (size_t i = 0; i < list.count; i++) {
        if (!jinja_look_up(m, firsts, keys.items[i])) {
            jinja_assign(m, &firsts, keys.items[i], list.items[i]);
        }
    }
    return jinja_collection(JINJA_GENERATOR, jinja_take_column(m, firsts, JINJA_VALUES));
}

static jinja_value extreme(jinja_machine *m, const jinja_call *call)
{
    jinja_list list = visit(m, call->self);
    jinja_list keys = make_keys(m, list, call->at[0], call->at[1]);
    size_t best = 0;
    for (size_t i = 1; i < list.count; i++) {
        if (jinja_truth(jinja_operate(m, (jinja_operator)call->variant, keys.items[i], keys.items[best]))) {
            best = i;
        }
    }
    return list.count > 0 ? list.items[best] : jinja_undefined(jinja_own(""));
}

static jinja_value sum(jinja_machine *m, const jinja_call *call)
{
    jinja_list list = visit(m, call->self);
    jinja_value total = jinja_is_given(call->at[1]) ? call->at[1] : jinja_integer(0);
    for (size_t i = 0; i < list.count; i++) {
        total = jinja_operate(m, JINJA_ADD, total, follow(m, list.items[i], call->at[0]));
    }
    return total;
}

static jinja_value take_argument(jinja_machine *m, jinja_arguments *given)
{
    if (given->positional.count == 0) {
        JINJA_FAIL(m, "a filter lacks its argument");
    }
    given->positional.count--;
    return *given->positional.items++;
}

/* What is false, such as none, has no items here. */
static jinja_list visit_if_true(jinja_machine *m, jinja_value value)
{
    return jinja_truth(value) ? visit(m, value) : (jinja_list){0};
}

static jinja_value map_item(jinja_machine *m, jinja_value item, jinja_arguments given)
{
    const jinja_value *path = jinja_look_up(m, given.keywords, jinja_word("attribute"));
    if (!path || given.positional.count > 0) {
        jinja_text name = jinja_need_text(m, take_argument(m, &given));
        return jinja_filter(m, name, item, given);
    }
    const jinja_value *fallback = jinja_look_up(m, given.keywords, jinja_word("default"));
    jinja_value found = follow(m, item, *path);
    return found.kind == JINJA_UNDEFINED && fallback && jinja_is_set(*fallback) ? *fallback : found;
}

static jinja_value map(jinja_machine *m, const jinja_call *call)
{
    jinja_list list = visit_if_true(m, call->self);
    jinja_list mapped = {0};
    for (size_t i = 0; i < list.count; i++) {
        jinja_push(m, &mapped, map_item(m, list.items[i], call->given));
    }
    return jinja_collection(JINJA_GENERATOR, mapped);
}

static bool passes(jinja_machine *m, jinja_value item, const jinja_call *call)
{
    jinja_arguments given = call->given;
    if (call->variant & BY_ATTRIBUTE) {
        item = follow(m, item, take_argument(m, &given));
    }
    if (given.positional.count > 0) {
        jinja_text name = jinja_need_text(m, take_argument(m, &given));
        item = jinja_test(m, name, item, given);
    }
    return jinja_truth(item) != ((call->variant & REJECTS) != 0);
}

static jinja_value select_items(jinja_machine *m, const jinja_call *call)
{
    jinja_list list = visit_if_true(m, call->self);
    jinja_list kept = {0};
    for (size_t i = 0; i < list.count; i++) {
        if (passes(m, list.items[i], call)) {
            jinja_push(m, &kept, list.items[i]);
        }
    }
    return jinja_collection(JINJA_GENERATOR, kept);
}

const jinja_builtin jinja_sequence_filters[] = {
    {"length", length, 0, {0}},
    {"count", length, 0, {0}},
    {"list", to_list, 0, {0}},
    {"first", take_end, JINJA_START, {0}},
    {"last", take_end, JINJA_END, {0}},
    {"reverse", reverse, 0, {0}},
    {"join", join, 0, {"d", "attribute"}},
    {"items", items, 0, {0}},
    {"sort", sort, 0, {"reverse", "case_sensitive", "attribute"}},
    {"dictsort", sort_mapping, 0, {"case_sensitive", "by", "reverse"}},
    {"unique", unique, 0, {"case_sensitive", "attribute"}},
    {"min", extreme, JINJA_LESS, {"case_sensitive", "attribute"}},
    {"max", extreme, JINJA_GREATER, {"case_sensitive", "attribute"}},
    {"sum", sum, 0, {"attribute", "start"}},
    {"map", map, 0, {JINJA_ANY}},
    {"select", select_items, 0, {JINJA_ANY}},
    {"reject", select_items, REJECTS, {JINJA_ANY}},
    {"selectattr", select_items, BY_ATTRIBUTE, {JINJA_ANY}},
    {"rejectattr", select_items, BY_ATTRIBUTE | REJECTS, {JINJA_ANY}},
    {0},
};
