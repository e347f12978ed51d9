#include "server/api/parameters.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/json_text.h"

enum {
    MOST_TOKENS = 1 << 20, /* of a reply */
    MOST_NAMED = 16        /* in a warning */
};

void server_name(server_request *request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(request->param, sizeof request->param, format, arguments);
    va_end(arguments);
}

lw_status server_reject(const server_request *request, const char *expected)
{
    return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' must be %s", request->param, expected);
}

lw_status server_lack(const server_request *request, const char *why)
{
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "'%s' is not supported: %s", request->param, why);
}

json_t *server_member(json_t *object, const char *key)
{
    return lw_json_find(&(lw_json){.node = object}, key);
}

json_t *server_take(server_parameters *p, const char *key)
{
    assert(p->count < LW_COUNT(p->taken));
    p->taken[p->count++] = key;
    server_name(p->request, "%s", key);
    return server_member(p->object, key);
}

static lw_status get_real(float *out, const server_request *request, json_t *value, double least, double most)
{
    double number = json_number_value(value);
    if (value && (!json_is_number(value) || number < least || number > most)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' must be a number from %g to %g", request->param, least, most);
    }
    *out = value ? (float)number : *out;
    return LW_OK;
}

/* Some clients write 5.0 for 5. */
static bool is_whole(json_t *value)
{
    return json_is_number(value) && json_number_value(value) == floor(json_number_value(value));
}

lw_status server_get_count(size_t *out, const server_request *request, json_t *value, size_t least,
                           size_t most)
{
    double number = json_number_value(value);
    if (value && (!is_whole(value) || number < (double)least || number > (double)most)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' must be a whole number from %zu to %zu", request->param,
                       least, most);
    }
    *out = value ? (size_t)number : *out;
    return LW_OK;
}

/* Other servers take -1 for no limit. */
static lw_status get_limit(size_t *out, const server_request *request, json_t *value, size_t most,
                           size_t none)
{
    if (json_number_value(value) != -1) {
        return server_get_count(out, request, value, 0, most);
    }
    *out = none;
    return LW_OK;
}

lw_status server_get_flag(bool *out, const server_request *request, json_t *value)
{
    *out = value ? json_is_true(value) : *out;
    return !value || json_is_boolean(value) ? LW_OK : server_reject(request, "true or false");
}

bool server_is_word(json_t *value, const char *word)
{
    return json_is_string(value) && json_string_length(value) == strlen(word) &&
           strcmp(json_string_value(value), word) == 0;
}

lw_status server_take_none(server_parameters *p, const char *key, const char *why)
{
    json_t *value = server_take(p, key);
    bool is_sized = json_is_string(value) || json_is_array(value) || json_is_object(value);
    bool is_empty = json_string_length(value) + json_array_size(value) + json_object_size(value) == 0;
    return !value || json_is_false(value) || (is_sized && is_empty) ? LW_OK : server_lack(p->request, why);
}

lw_status server_read_max_tokens(server_request *request, json_t *value)
{
    return get_limit(&request->max_tokens, request, value, MOST_TOKENS, LW_TO_THE_END);
}

static lw_status read_logit_bias(server_request *request, json_t *value)
{
    bool is_empty_list = json_is_array(value) && json_array_size(value) == 0; /* as PHP writes {} */
    if ((value && !json_is_object(value) && !is_empty_list) ||
        json_object_size(value) > request->vocabulary) {
        return server_reject(request, "an object that maps token ids to biases");
    }
    LW_TRY(server_request_allocate(request, &request->biases, json_object_size(value), sizeof(lw_bias)));
    request->sampling.biases = request->biases;
    const char *id = NULL;
    json_t *bias = NULL;
    json_object_foreach(value, id, bias)
    {
        unsigned long token = strtoul(id, NULL, 10);
        if (!*id || id[strspn(id, "0123456789")] || token >= request->vocabulary) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "'logit_bias' has \"%.20s\", but token ids run from 0 to %zu",
                           id, request->vocabulary - 1);
        }
        lw_bias *item = &request->biases[request->sampling.bias_count++];
        item->token = (lw_token)token;
        LW_TRY(get_real(&item->bias, request, bias, -100, 100));
    }
    return LW_OK;
}

/* Other servers take -1 for a random one. */
static lw_status read_seed(server_request *request, json_t *value)
{
    double number = json_number_value(value);
    if (!value || number == -1) {
        return LW_OK;
    }
    if (!is_whole(value) || fabs(number) > 0x1p64) {
        return server_reject(request, "a whole number of at most 64 bits");
    }
    request->seed =
        json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)fmod(fabs(number), 0x1p64);
    return LW_OK;
}

lw_status server_read_stop(server_request *request, json_t *value)
{
    size_t count = json_is_array(value) ? json_array_size(value) : value != NULL;
    for (size_t i = 0; i < count; i++) {
        json_t *stop = json_is_array(value) ? json_array_get(value, i) : value;
        size_t length = json_string_length(stop);
        if (count > LW_MAX_STOPS || !json_is_string(stop) || length > LW_MAX_STOP_BYTES ||
            strlen(json_string_value(stop)) != length) {
            return LW_FAIL(
                LW_ERROR_ARGUMENT,
                "'stop' must be a string or a list of up to %d, each of up to %d bytes with no NUL",
                LW_MAX_STOPS, LW_MAX_STOP_BYTES);
        }
        if (length > 0) {
            request->stops[request->stop_count++] = json_string_value(stop);
        }
    }
    return LW_OK;
}

lw_status server_read_sampling(server_parameters *p, float usual_temperature)
{
    server_request *request = p->request;
    lw_sampling *sampling = &request->sampling;
    sampling->temperature = isnan(sampling->temperature) ? usual_temperature : sampling->temperature;
    LW_TRY(get_real(&sampling->temperature, request, server_take(p, "temperature"), 0, 2));
    LW_TRY(get_real(&sampling->top_p, request, server_take(p, "top_p"), 0, 1));
    LW_TRY(get_real(&sampling->min_p, request, server_take(p, "min_p"), 0, 1));
    size_t top_k = sampling->top_k;
    LW_TRY(get_limit(&top_k, request, server_take(p, "top_k"), INT32_MAX, 0));
    sampling->top_k = (uint32_t)top_k;

    LW_TRY(get_real(&sampling->presence_penalty, request, server_take(p, "presence_penalty"), -2, 2));
    LW_TRY(get_real(&sampling->frequency_penalty, request, server_take(p, "frequency_penalty"), -2, 2));
    for (int i = 0; i < 2; i++) {
        json_t *value = server_take(p, i == 0 ? "repeat_penalty" : "repetition_penalty");
        LW_TRY(get_real(&(float){0}, request, value, 0.1, 10));
        sampling->repetition_penalty = value ? json_number_value(value) : sampling->repetition_penalty;
    }
    LW_TRY(read_logit_bias(request, server_take(p, "logit_bias")));
    return read_seed(request, server_take(p, "seed"));
}

static lw_status blame(const server_request *request, lw_status status)
{
    return status == LW_OK || status == LW_ERROR_MEMORY || status == LW_CANCELLED
               ? status
               : LW_FAIL(status, "'%s': %s", request->param, lw_last_error());
}

/* Adds a name to a list of them, unless that is long already. */
static lw_status add_name(char **list, size_t *count, const char *name)
{
    return ++*count > MOST_NAMED ? LW_OK : lw_append(list, "%s'%.64s'", *list ? ", " : "", name);
}

/* Frees the names. */
static lw_status warn_of(server_request *request, lw_status status, const char *what, char *names,
                         size_t count)
{
    char *line = status == LW_OK && names
                     ? lw_format("%s: %s%s", what, names, count > MOST_NAMED ? ", and more" : "")
                     : NULL;
    if (status == LW_OK && names) {
        status = line ? server_request_warn(request, line) : LW_ERROR_MEMORY;
    }
    free(line);
    free(names);
    return status;
}

lw_status server_read_tools(server_request *request, json_t *value)
{
    if (!value) {
        return LW_OK;
    }
    if (!json_is_array(value) || json_array_size(value) > LW_MOST_TOOLS) {
        return blame(request, lw_tools_read(&request->tools, value, NULL));
    }
    char *others = NULL;
    size_t count = 0;
    lw_status status = LW_OK;
    for (size_t i = json_array_size(value); i-- > 0 && status == LW_OK;) {
        json_t *tool = json_array_get(value, i);
        json_t *type = server_member(tool, "type");
        if (json_is_string(type) && !server_is_word(type, "function") &&
            !server_member(tool, "input_schema")) {
            status = add_name(&others, &count, json_string_value(type));
            (void)json_array_remove(value, i);
        }
    }
    LW_TRY(warn_of(request, status, "only functions can be tools, so those of these types were left out",
                   others, count));
    LW_TRY(blame(request, lw_tools_read(&request->tools, value, request->meter)));
    for (size_t i = 0; i < json_array_size(request->tools.warnings); i++) {
        LW_TRY(server_request_warn(request, json_string_value(json_array_get(request->tools.warnings, i))));
    }
    return LW_OK;
}

static void allow_none(lw_tools *tools)
{
    for (size_t i = 0; i < tools->count; i++) {
        tools->items[i].is_allowed = false;
    }
}

lw_status server_choose_tool(server_request *request, json_t *name)
{
    allow_none(&request->tools);
    request->tools.choice = LW_TOOLS_REQUIRED;
    request->tools.calls_once = true;
    return blame(request, lw_tools_allow(&request->tools, json_string_value(name)));
}

static json_t *name_of_tool(json_t *choice)
{
    json_t *function = server_member(choice, "function");
    return server_member(function ? function : choice, "name");
}

static lw_status read_mode(server_request *request, json_t *mode)
{
    return !mode || server_is_word(mode, "auto") || server_is_word(mode, "none") ||
                   server_is_word(mode, "required")
               ? blame(request, lw_tools_choose(&request->tools, json_string_value(mode)))
               : server_reject(
                     request,
                     "auto, none, required, or an object that names a function or the allowed tools");
}

static lw_status read_allowed(server_request *request, json_t *allowed)
{
    json_t *list = server_member(allowed, "tools");
    LW_TRY(json_array_size(list) > 0 && json_array_size(list) <= LW_MOST_TOOLS
               ? read_mode(request, server_member(allowed, "mode"))
               : server_reject(request, "given with a list of 'tools'"));
    allow_none(&request->tools);
    for (size_t i = 0; i < json_array_size(list); i++) {
        LW_TRY(blame(request, lw_tools_allow(&request->tools,
                                             json_string_value(name_of_tool(json_array_get(list, i))))));
    }
    return LW_OK;
}

lw_status server_read_tool_choice(server_parameters *p)
{
    server_request *request = p->request;
    json_t *choice = server_take(p, "tool_choice");
    json_t *type = server_member(choice, "type");
    if (server_is_word(type, "allowed_tools")) {
        json_t *inner = server_member(choice, "allowed_tools");
        LW_TRY(read_allowed(request, inner ? inner : choice));
    } else {
        LW_TRY(server_is_word(type, "function") ? server_choose_tool(request, name_of_tool(choice))
                                                : read_mode(request, choice));
    }
    bool is_parallel = true;
    LW_TRY(server_get_flag(&is_parallel, request, server_take(p, "parallel_tool_calls")));
    request->tools.calls_once = request->tools.calls_once || !is_parallel;
    return LW_OK;
}

lw_status server_read_schema(server_request *request, json_t *schema)
{
    json_t *source = schema ? json_incref(schema) : json_pack("{ss}", "type", "object");
    lw_status status =
        source ? lw_schema_compile(&request->schema, source, (lw_schema_options){.meter = request->meter})
               : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the schema");
    json_decref(source);
    return blame(request, status);
}

lw_status server_read_format(server_request *request, json_t *value)
{
    json_t *type = server_member(value, "type");
    json_t *inner = server_member(value, "json_schema");
    json_t *schema = server_member(inner ? inner : value, "schema");
    if (!value || server_is_word(type, "text")) {
        return LW_OK;
    }
    return server_is_word(type, "json_object") || (server_is_word(type, "json_schema") && schema)
               ? server_read_schema(request, schema)
               : server_reject(request,
                               "an object whose 'type' is text, json_object, or json_schema with a 'schema'");
}

lw_status server_read_effort(server_request *request, json_t *value)
{
    if (!value) {
        return LW_OK;
    }
    bool is_off = json_is_false(value) || server_is_word(value, "none") || server_is_word(value, "minimal");
    request->thinking = is_off ? LW_THINK_OFF : LW_THINK_ON;
    return json_is_boolean(value) || json_is_string(value)
               ? LW_OK
               : server_reject(request, "a level such as none or high, or a boolean");
}

static bool is_among(const char *key, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count && names[i]; i++) {
        if (strcmp(key, names[i]) == 0) {
            return true;
        }
    }
    return false;
}

lw_status server_warn_of_rest(server_parameters *p, const char *const *harmless)
{
    char *unknown = NULL;
    size_t count = 0;
    lw_status status = LW_OK;
    for (void *at = json_object_iter(p->object); at && status == LW_OK;
         at = json_object_iter_next(p->object, at)) {
        const char *key = json_object_iter_key(at);
        if (!json_is_null(json_object_iter_value(at)) && !is_among(key, p->taken, p->count) &&
            !is_among(key, harmless, SIZE_MAX) && strcmp(key, "model") != 0) {
            status = add_name(&unknown, &count, key);
        }
    }
    return warn_of(p->request, status, "these parameters are not known here, and had no effect", unknown,
                   count);
}
