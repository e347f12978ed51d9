/* Attributes, items and slices. */
#include "jinja/builtins/builtin.h"
#include "jinja/operators.h"

static bool find_in_loop(jinja_value *out, const jinja_loop *loop, jinja_text name)
{
    int64_t index = (int64_t)loop->index;
    int64_t length = (int64_t)loop->list.count;
    jinja_value missing = jinja_undefined(name);
    const struct {
        const char *name;
        jinja_value value;
    } fields[] = {
        {"index", jinja_integer(index + 1)},
        {"index0", jinja_integer(index)},
        {"revindex", jinja_integer(length - index)},
        {"revindex0", jinja_integer(length - index - 1)},
        {"first", jinja_boolean(index == 0)},
        {"last", jinja_boolean(index == length - 1)},
        {"length", jinja_integer(length)},
        {"depth", jinja_integer(1)},
        {"depth0", jinja_integer(0)},
        {"previtem", index > 0 ? loop->list.items[index - 1] : missing},
        {"nextitem", index + 1 < length ? loop->list.items[index + 1] : missing},
    };
    for (size_t i = 0; i < LW_COUNT(fields); i++) {
        if (jinja_text_is(name, fields[i].name)) {
            *out = fields[i].value;
            return true;
        }
    }
    return false;
}

static bool find_in_pairs(jinja_value *out, jinja_machine *m, jinja_list pairs, jinja_value key)
{
    const jinja_value *found = jinja_look_up(m, pairs, key);
    if (found) {
        *out = *found;
    }
    return found != NULL;
}

static bool find_attribute(jinja_value *out, jinja_machine *m, jinja_value value, jinja_value name)
{
    if (name.kind != JINJA_STRING) {
        return false;
    }
    const jinja_builtin *method = jinja_find_method(value.kind, name.text);
    if (method) {
        jinja_value *self = jinja_alloc(m, 1, sizeof *self);
        *self = value;
        *out = (jinja_value){.kind = JINJA_FUNCTION, .function = {method, self}};
        return true;
    }
    if (value.kind == JINJA_NAMESPACE) {
        return find_in_pairs(out, m, *value.names, name);
    }
    return value.kind == JINJA_LOOP && find_in_loop(out, value.loop, name.text);
}

/* The offset of a character, `count` characters away from the one at `at`. It must exist. */
static size_t move(jinja_text text, size_t at, int64_t count)
{
    int32_t code = 0;
    for (; count > 0; count--) {
        at = jinja_decode(&code, text, at);
    }
    for (; count < 0; count++) {
        at = jinja_step_back(text, at);
    }
    return at;
}

static bool is_indexed(jinja_value value)
{
    return value.kind == JINJA_STRING || value.kind == JINJA_VIEW || jinja_is_array(value);
}

static bool find_item(jinja_value *out, jinja_machine *m, jinja_value value, jinja_value key)
{
    if (value.kind == JINJA_MAPPING) {
        return find_in_pairs(out, m, value.list, key);
    }
    if (!is_indexed(value) || !jinja_is_whole(key)) {
        return false;
    }
    int64_t length = (int64_t)jinja_length(m, value);
    int64_t index = key.integer < 0 ? key.integer + length : key.integer;
    if (index < 0 || index >= length) {
        return false;
    }
    if (value.kind == JINJA_STRING) {
        size_t at = move(value.text, 0, index);
        *out = jinja_string(jinja_part(value.text, at, move(value.text, at, 1)));
    } else {
        *out = value.list.items[index];
    }
    return true;
}

static jinja_value reach(jinja_machine *m, jinja_value value, jinja_value key, bool item_first)
{
    if (value.kind == JINJA_UNDEFINED) {
        jinja_reject(m, value, "something that has items");
    }
    jinja_value found = jinja_undefined(key.kind == JINJA_STRING ? key.text : jinja_own(""));
    if (item_first && find_item(&found, m, value, key)) {
        return found;
    }
    if (!find_attribute(&found, m, value, key) && !item_first) {
        (void)find_item(&found, m, value, key);
    }
    return found;
}

jinja_value jinja_attribute(jinja_machine *m, jinja_value value, jinja_value name)
{
    return reach(m, value, name, false);
}

jinja_value jinja_item(jinja_machine *m, jinja_value value, jinja_value key)
{
    return reach(m, value, key, true);
}

typedef struct stride {
    int64_t start;
    int64_t step;
    int64_t count;
} stride;

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    value = value < low ? low : value;
    return value > high ? high : value;
}

static stride resolve(jinja_machine *m, const jinja_value bounds[3], int64_t length)
{
    int64_t step = bounds[2].kind == JINJA_NONE ? 1 : jinja_need_whole(m, bounds[2]);
    if (step == 0) {
        JINJA_FAIL(m, "a slice's step is zero");
    }
    step = clamp(step, INT64_MIN / 2, INT64_MAX / 2); /* so that nothing below overflows */
    int64_t low = step < 0 ? -1 : 0;
    int64_t high = length + low;
    int64_t ends[2] = {step < 0 ? high : low, step < 0 ? low : high};
    for (size_t i = 0; i < 2; i++) {
        if (bounds[i].kind != JINJA_NONE) {
            int64_t given = jinja_need_whole(m, bounds[i]);
            ends[i] = clamp(given < 0 ? given + length : given, low, high);
        }
    }
    int64_t count = (ends[1] - ends[0] + step + (step < 0 ? 1 : -1)) / step;
    return (stride){ends[0], step, count > 0 ? count : 0};
}

static jinja_text slice_text(jinja_machine *m, jinja_text text, stride taken)
{
    size_t at = taken.count > 0 ? move(text, 0, taken.start) : 0;
    if (taken.step == 1) {
        return jinja_part(text, at, move(text, at, taken.count));
    }
    jinja_builder out = {0};
    for (int64_t i = 0; i < taken.count; i++) {
        at = move(text, at, i > 0 ? taken.step : 0);
        jinja_put(m, &out, jinja_part(text, at, move(text, at, 1)));
    }
    return jinja_built(&out);
}

jinja_value jinja_slice(jinja_machine *m, jinja_value value, const jinja_value bounds[3])
{
    if (!is_indexed(value)) {
        jinja_reject(m, value, "something that can be sliced");
    }
    stride taken = resolve(m, bounds, (int64_t)jinja_length(m, value));
    if (value.kind == JINJA_STRING) {
        return jinja_string(slice_text(m, value.text, taken));
    }
    if (taken.step == 1 && taken.count > 0) {
        size_t count = (size_t)taken.count;
        return jinja_collection(value.kind, (jinja_list){value.list.items + taken.start, count, count});
    }
    jinja_list list = {0};
    for (int64_t i = 0; i < taken.count; i++) {
        jinja_push(m, &list, value.list.items[taken.start + i * taken.step]);
    }
    return jinja_collection(value.kind, list);
}
