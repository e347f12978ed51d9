#include "jinja/value.h"

#include "base/numbers.h"

enum {
    SHOWN_NAME_BYTES = 60
};

const char *jinja_kind_name(jinja_value value)
{
    static const char *const names[] = {
        [JINJA_UNDEFINED] = "an undefined value",
        [JINJA_NONE] = "none",
        [JINJA_BOOLEAN] = "a boolean",
        [JINJA_INTEGER] = "an integer",
        [JINJA_REAL] = "a float",
        [JINJA_STRING] = "a string",
        [JINJA_LIST] = "a list",
        [JINJA_TUPLE] = "a tuple",
        [JINJA_VIEW] = "a range or view",
        [JINJA_GENERATOR] = "a generator",
        [JINJA_MAPPING] = "a mapping",
        [JINJA_NAMESPACE] = "a namespace",
        [JINJA_LOOP] = "a loop",
        [JINJA_MACRO] = "a macro",
        [JINJA_FUNCTION] = "a function",
        [JINJA_ROPE] = "a string",
    };
    return names[value.kind];
}

void jinja_reject(jinja_machine *m, jinja_value value, const char *wanted)
{
    if (value.kind == JINJA_UNDEFINED && value.text.length > 0) {
        JINJA_FAIL(m, "`%.*s` is undefined", (int)lw_min(value.text.length, SHOWN_NAME_BYTES),
                   value.text.bytes);
    }
    JINJA_FAIL(m, "expected %s, not %s", wanted, jinja_kind_name(value));
}

jinja_text jinja_need_text(jinja_machine *m, jinja_value value)
{
    if (value.kind != JINJA_STRING) {
        jinja_reject(m, value, "a string");
    }
    return value.text;
}

int64_t jinja_need_whole(jinja_machine *m, jinja_value value)
{
    if (!jinja_is_whole(value)) {
        jinja_reject(m, value, "an integer");
    }
    return value.integer;
}

void jinja_need_key(jinja_machine *m, jinja_value value)
{
    if (value.kind == JINJA_LIST || value.kind == JINJA_MAPPING) {
        jinja_reject(m, value, "something that can be a key");
    }
}

bool jinja_truth(jinja_value value)
{
    switch (value.kind) {
    case JINJA_UNDEFINED:
    case JINJA_NONE:
        return false;
    case JINJA_BOOLEAN:
    case JINJA_INTEGER:
    case JINJA_REAL:
        return jinja_as_real(value) != 0;
    case JINJA_STRING:
        return value.text.length > 0;
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_VIEW:
    case JINJA_MAPPING:
        return value.list.count > 0;
    default:
        return true;
    }
}

static int compare_numbers(jinja_value a, jinja_value b)
{
    if (jinja_is_whole(a) && jinja_is_whole(b)) {
        return (a.integer > b.integer) - (a.integer < b.integer);
    }
    return (jinja_as_real(a) > jinja_as_real(b)) - (jinja_as_real(a) < jinja_as_real(b));
}

static int compare_sizes(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

/* UTF-8 sorts as its characters do. */
static int compare_texts(jinja_machine *m, jinja_text a, jinja_text b)
{
    size_t shared = lw_min(a.length, b.length);
    jinja_scan(m, shared);
    int order = memcmp(a.bytes, b.bytes, shared);
    return order != 0 ? order : compare_sizes(a.length, b.length);
}

static size_t count_equal_items(jinja_machine *m, jinja_list a, jinja_list b)
{
    jinja_enter(m);
    size_t count = 0;
    while (count < a.count && count < b.count && jinja_equal(m, a.items[count], b.items[count])) {
        count++;
    }
    jinja_spend(m, count);
    jinja_leave(m);
    return count;
}

static bool equal_mappings(jinja_machine *m, jinja_list a, jinja_list b)
{
    jinja_enter(m);
    bool equal = a.count == b.count;
    for (size_t i = 0; equal && i < a.count; i += 2) {
        const jinja_value *other = jinja_look_up(m, b, a.items[i]);
        equal = other && jinja_equal(m, a.items[i + 1], *other);
    }
    jinja_leave(m);
    return equal;
}

bool jinja_equal(jinja_machine *m, jinja_value a, jinja_value b)
{
    if (jinja_is_number(a) && jinja_is_number(b)) {
        return compare_numbers(a, b) == 0;
    }
    if (a.kind != b.kind) {
        return false;
    }
    switch (a.kind) {
    case JINJA_UNDEFINED:
    case JINJA_NONE:
        return true;
    case JINJA_STRING:
        return a.text.length == b.text.length && compare_texts(m, a.text, b.text) == 0;
    case JINJA_LIST:
    case JINJA_TUPLE:
        return a.list.count == b.list.count && count_equal_items(m, a.list, b.list) == a.list.count;
    case JINJA_MAPPING:
        return equal_mappings(m, a.list, b.list);
    case JINJA_NAMESPACE:
        return a.names == b.names;
    default:
        JINJA_LACK(m, "comparing %s with another is not supported", jinja_kind_name(a));
    }
}

int jinja_compare(jinja_machine *m, jinja_value a, jinja_value b)
{
    if (jinja_is_number(a) && jinja_is_number(b)) {
        return compare_numbers(a, b);
    }
    if (a.kind == JINJA_STRING && b.kind == JINJA_STRING) {
        return compare_texts(m, a.text, b.text);
    }
    if (!jinja_is_array(a) || a.kind != b.kind) {
        JINJA_FAIL(m, "%s and %s have no order", jinja_kind_name(a), jinja_kind_name(b));
    }
    size_t same = count_equal_items(m, a.list, b.list);
    if (same == a.list.count || same == b.list.count) {
        return compare_sizes(a.list.count, b.list.count);
    }
    jinja_enter(m);
    int order = jinja_compare(m, a.list.items[same], b.list.items[same]);
    jinja_leave(m);
    return order;
}

/* Joins the two sorted runs of `length` indices that start at `start`. The first wins a tie. */
static void merge_runs(jinja_machine *m, size_t *to, const size_t *from, size_t start, size_t length,
                       jinja_list keys, bool reverse)
{
    size_t middle = lw_min(start + length, keys.count);
    size_t end = lw_min(middle + length, keys.count);
    jinja_spend(m, end - start);
    for (size_t at = start, left = start, right = middle; at < end; at++) {
        bool takes_left = left < middle;
        if (takes_left && right < end) {
            int rank = jinja_compare(m, keys.items[from[left]], keys.items[from[right]]);
            takes_left = reverse ? rank >= 0 : rank <= 0;
        }
        to[at] = from[takes_left ? left++ : right++];
    }
}

/* By merging, since a comparison that fails could not jump out of qsort(). */
jinja_list jinja_sort(jinja_machine *m, jinja_list items, jinja_list keys, bool reverse)
{
    size_t *order = jinja_alloc(m, items.count, sizeof *order);
    size_t *merged = jinja_alloc(m, items.count, sizeof *merged);
    for (size_t i = 0; i < items.count; i++) {
        order[i] = i;
    }
    for (size_t length = 1; length < items.count; length *= 2) {
        for (size_t start = 0; start < items.count; start += 2 * length) {
            merge_runs(m, merged, order, start, length, keys, reverse);
        }
        memcpy(order, merged, items.count * sizeof *order);
    }
    jinja_list sorted = {0};
    for (size_t i = 0; i < items.count; i++) {
        jinja_push(m, &sorted, items.items[order[i]]);
    }
    return sorted;
}

void jinja_push(jinja_machine *m, jinja_list *list, jinja_value item)
{
    list->items = jinja_grow(m, list->items, &list->capacity, list->count, 1, sizeof item);
    list->items[list->count++] = item;
}

jinja_value *jinja_look_up(jinja_machine *m, jinja_list pairs, jinja_value key)
{
    jinja_scan(m, pairs.count * sizeof(void *));
    for (size_t i = 0; i < pairs.count; i += 2) {
        if (jinja_equal(m, pairs.items[i], key)) {
            return &pairs.items[i + 1];
        }
    }
    return NULL;
}

void jinja_assign(jinja_machine *m, jinja_list *pairs, jinja_value key, jinja_value value)
{
    jinja_need_key(m, key);
    jinja_value *known = jinja_look_up(m, *pairs, key);
    if (known) {
        *known = value;
    } else {
        jinja_push(m, pairs, key);
        jinja_push(m, pairs, value);
    }
}

jinja_list jinja_take_column(jinja_machine *m, jinja_list pairs, jinja_column column)
{
    jinja_list taken = {0};
    for (size_t i = 0; i < pairs.count; i += 2) {
        jinja_value both = jinja_collection(JINJA_TUPLE, (jinja_list){pairs.items + i, 2, 2});
        jinja_push(m, &taken, column == JINJA_ITEMS ? both : pairs.items[i + (column == JINJA_VALUES)]);
    }
    return taken;
}

static jinja_list list_characters(jinja_machine *m, jinja_text text)
{
    jinja_list characters = {0};
    for (size_t at = 0; at < text.length;) {
        int32_t code = 0;
        size_t next = jinja_decode(&code, text, at);
        jinja_push(m, &characters, jinja_string(jinja_part(text, at, next)));
        at = next;
    }
    return characters;
}

jinja_list jinja_iterate(jinja_machine *m, jinja_value value)
{
    switch (value.kind) {
    case JINJA_UNDEFINED:
        return (jinja_list){0};
    case JINJA_STRING:
        return list_characters(m, value.text);
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_VIEW:
    case JINJA_GENERATOR:
        return value.list;
    case JINJA_MAPPING:
        return jinja_take_column(m, value.list, JINJA_KEYS);
    default:
        jinja_reject(m, value, "something that has items");
    }
}

size_t jinja_length(jinja_machine *m, jinja_value value)
{
    switch (value.kind) {
    case JINJA_STRING:
        return jinja_count_characters(m, value.text);
    case JINJA_MAPPING:
        return value.list.count / 2;
    case JINJA_LOOP:
        return value.loop->list.count;
    case JINJA_GENERATOR:
        jinja_reject(m, value, "something that has a length");
    default:
        return jinja_iterate(m, value).count;
    }
}
