#include "jinja/builtins/builtin.h"

enum {
    SHOWN_NAME_BYTES = 60
};

static int shown(jinja_text name)
{
    return (int)lw_min(name.length, SHOWN_NAME_BYTES);
}

const jinja_builtin *jinja_find_builtin(const jinja_builtin *table, jinja_text name)
{
    for (; table->name; table++) {
        if (jinja_text_is(name, table->name)) {
            return table;
        }
    }
    return NULL;
}

const jinja_builtin *jinja_find_method(jinja_kind kind, jinja_text name)
{
    switch (kind) {
    case JINJA_STRING:
        return jinja_find_builtin(jinja_string_methods, name);
    case JINJA_MAPPING:
        return jinja_find_builtin(jinja_mapping_methods, name);
    case JINJA_LOOP:
        return jinja_find_builtin(jinja_loop_methods, name);
    default:
        return NULL;
    }
}

static void bind(jinja_machine *m, jinja_call *call, const jinja_builtin *builtin)
{
    size_t count = 0;
    while (count < JINJA_MAX_PARAMETERS && builtin->parameters[count]) {
        count++;
    }
    jinja_list positional = call->given.positional;
    if (positional.count > count) {
        JINJA_LACK(m, "`%s` with %zu arguments is not supported", builtin->name, positional.count);
    }
    for (size_t i = 0; i < positional.count; i++) {
        call->at[i] = positional.items[i];
    }
    jinja_list keywords = call->given.keywords;
    for (size_t i = 0; i < keywords.count; i += 2) {
        jinja_text name = keywords.items[i].text;
        size_t place = positional.count;
        while (place < count && !jinja_text_is(name, builtin->parameters[place])) {
            place++;
        }
        if (place == count) {
            JINJA_LACK(m, "the argument `%.*s` of `%s` is not supported", shown(name), name.bytes,
                       builtin->name);
        }
        call->at[place] = keywords.items[i + 1];
    }
}

jinja_value jinja_invoke(jinja_machine *m, const jinja_builtin *builtin, jinja_value self,
                         jinja_arguments given)
{
    jinja_enter(m);
    jinja_call call = {.self = self, .given = given, .variant = builtin->variant};
    if (!builtin->parameters[0] || strcmp(builtin->parameters[0], JINJA_ANY) != 0) {
        bind(m, &call, builtin);
    }
    jinja_value result = builtin->run(m, &call);
    jinja_leave(m);
    return result;
}

jinja_value jinja_filter(jinja_machine *m, jinja_text name, jinja_value self, jinja_arguments given)
{
    const jinja_builtin *filter = jinja_find_builtin(jinja_value_filters, name);
    filter = filter ? filter : jinja_find_builtin(jinja_sequence_filters, name);
    if (!filter) {
        JINJA_LACK(m, "the filter `%.*s` is not supported", shown(name), name.bytes);
    }
    return jinja_invoke(m, filter, self, given);
}

jinja_value jinja_test(jinja_machine *m, jinja_text name, jinja_value self, jinja_arguments given)
{
    const jinja_builtin *test = jinja_find_builtin(jinja_predicates, name);
    if (!test) {
        JINJA_LACK(m, "the test `%.*s` is not supported", shown(name), name.bytes);
    }
    return jinja_invoke(m, test, self, given);
}
