/* longwave-render: runs the Jinja subset alone, so that it can be compared with jinja2.
 *
 * Each line of standard input is {"template": ..., "variables": {...}}. Each line of output is
 * {"pieces": [[text, is_marked], ...]} or {"error": ..., "unsupported": bool}. Every string under a key
 * "content" is marked as someone's text. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "jinja/jinja.h"

typedef struct request {
    json_t *variables;
    jinja_list converted;
} request;

/* NOLINTNEXTLINE(misc-no-recursion): jansson bounds the depth */
static jinja_value convert(jinja_machine *m, json_t *json, size_t origin)
{
    jinja_list list = {0};
    jinja_builder text = {0};
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
            const char *key = json_object_iter_key(at);
            jinja_push(m, &list, jinja_word(key));
            jinja_push(m, &list,
                       convert(m, json_object_iter_value(at), origin || strcmp(key, "content") == 0));
        }
        return jinja_collection(JINJA_MAPPING, list);
    case JSON_ARRAY:
        for (size_t i = 0; i < json_array_size(json); i++) {
            jinja_push(m, &list, convert(m, json_array_get(json, i), origin));
        }
        return jinja_collection(JINJA_LIST, list);
    case JSON_STRING:
        jinja_put_piece(m, &text, (jinja_piece){json_string_value(json), json_string_length(json), origin});
        return jinja_string(jinja_built(&text));
    case JSON_INTEGER:
        return jinja_integer(json_integer_value(json));
    case JSON_REAL:
        return jinja_real(json_real_value(json));
    default:
        return json_is_null(json) ? jinja_none() : jinja_boolean(json_is_true(json));
    }
}

static void convert_variables(jinja_machine *m, void *user)
{
    request *asked = user;
    asked->converted = convert(m, asked->variables, JINJA_OWN).list;
}

static json_t *list_pieces(jinja_text text)
{
    json_t *pieces = json_array();
    for (size_t at = 0; at < text.length;) {
        jinja_piece piece = jinja_piece_at(text, at);
        json_array_append_new(pieces,
                              json_pack("[s% b]", piece.bytes, piece.length, piece.origin != JINJA_OWN));
        at += piece.length;
    }
    return pieces;
}

static json_t *answer(const json_t *source, json_t *variables, size_t input_bytes)
{
    jinja_machine m = {.limits = JINJA_NO_LIMITS};
    request asked = {.variables = variables};
    lw_jinja *jinja = NULL;
    lw_rendering rendering = {0};
    lw_status status = jinja_work(&m, convert_variables, &asked);
    if (status == LW_OK) {
        status = lw_jinja_parse(&jinja, json_string_value(source), json_string_length(source));
    }
    if (status == LW_OK) {
        status = lw_jinja_render(&rendering, jinja, asked.converted, input_bytes, NULL);
    }
    json_t *result = status == LW_OK ? json_pack("{so}", "pieces", list_pieces(rendering.text))
                                     : json_pack("{ss sb}", "error", lw_last_error(), "unsupported",
                                                 status == LW_ERROR_UNSUPPORTED);
    lw_rendering_free(&rendering);
    lw_jinja_free(jinja);
    jinja_release(m.blocks);
    return result;
}

static bool serve(const char *line, size_t length)
{
    json_t *asked = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
    const json_t *source = json_object_get(asked, "template");
    json_t *variables = json_object_get(asked, "variables");
    bool is_valid = json_is_string(source) && json_is_object(variables);
    json_t *result = is_valid ? answer(source, variables, length) : NULL;
    bool served = result && json_dumpf(result, stdout, 0) == 0 && putchar('\n') != EOF;
    json_decref(result);
    json_decref(asked);
    return served;
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    bool served = true;
    for (ssize_t length = 0; served && (length = getline(&line, &capacity, stdin)) > 0;) {
        served = serve(line, (size_t)length);
    }
    free(line);
    if (!served) {
        (void)fputs("longwave-render: a line is not a request, or its answer cannot be written\n", stderr);
    }
    return served ? 0 : 1;
}
