#include "jinja/json.h"

enum {
    VALUE_BYTES = 64 /* with the indentation that a template may give it */
};

jinja_text jinja_foreign(jinja_machine *m, const char *bytes, size_t length, size_t origin)
{
    jinja_run *run = jinja_alloc(m, 1, sizeof *run);
    *run = (jinja_run){length, origin};
    return length > 0 ? (jinja_text){bytes, length, run, 1, 0, NULL} : jinja_own("");
}

jinja_value jinja_from_json(jinja_machine *m, size_t *bytes, json_t *value, size_t origin)
{
    *bytes += VALUE_BYTES + json_string_length(value);
    switch (json_typeof(value)) {
    case JSON_STRING:
        return jinja_string(jinja_foreign(m, json_string_value(value), json_string_length(value), origin));
    case JSON_INTEGER:
        return jinja_integer(json_integer_value(value));
    case JSON_REAL:
        return jinja_real(json_real_value(value));
    case JSON_TRUE:
    case JSON_FALSE:
        return jinja_boolean(json_is_true(value));
    case JSON_NULL:
        return jinja_none();
    default:
        break;
    }
    jinja_enter(m);
    jinja_list list = {0};
    for (size_t i = 0; i < json_array_size(value); i++) {
        jinja_push(m, &list, jinja_from_json(m, bytes, json_array_get(value, i), origin));
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        *bytes += strlen(key);
        jinja_push(m, &list, jinja_string(jinja_foreign(m, key, strlen(key), origin)));
        jinja_push(m, &list, jinja_from_json(m, bytes, json_object_iter_value(at), origin));
    }
    jinja_leave(m);
    return jinja_collection(json_is_array(value) ? JINJA_LIST : JINJA_MAPPING, list);
}
