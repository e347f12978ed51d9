#include "server/request.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/json_text.h"

enum {
    MOST_CONTAINERS = 1 << 19, /* JSON objects and lists, each of which takes some 200 bytes once parsed */
    MOST_TOKENS = 1 << 20,     /* of a reply */
    MOST_LOGPROBS = 1 << 17,   /* in a response that is not streamed, and so is held whole */
    MOST_ECHO = 8 << 20        /* the body's bytes, times the choices */
};

lw_status server_request_allocate(server_request *request, void *pointer, size_t count, size_t item_bytes)
{
    LW_TRY(lw_meter_take(request->meter, count * item_bytes));
    void *items = lw_alloc(count + 1, item_bytes);
    memcpy(pointer, &items, sizeof items);
    return items ? LW_OK : LW_ERROR_MEMORY;
}

void server_request_name(server_request *request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(request->param, sizeof request->param, format, arguments);
    va_end(arguments);
}

lw_status server_request_reject(const server_request *request, const char *expected)
{
    return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' must be %s", request->param, expected);
}

lw_status server_request_lacks(const server_request *request, const char *why)
{
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "'%s' is not supported: %s", request->param, why);
}

static lw_status get_real(float *out, const server_request *request, json_t *value, double least, double most)
{
    double number = json_number_value(value);
    if (!json_is_number(value) || number < least || number > most) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' must be a number from %g to %g", request->param, least, most);
    }
    *out = (float)number;
    return LW_OK;
}

/* Some clients write 5.0 for 5. */
static bool is_whole(json_t *value)
{
    return json_is_number(value) && json_number_value(value) == floor(json_number_value(value));
}

static lw_status get_count(size_t *out, const server_request *request, json_t *value, size_t least,
                           size_t most)
{
    double number = json_number_value(value);
    if (!is_whole(value) || number < (double)least || number > (double)most) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' must be a whole number from %zu to %zu", request->param,
                       least, most);
    }
    *out = (size_t)number;
    return LW_OK;
}

static lw_status get_flag(bool *out, const server_request *request, json_t *value)
{
    *out = json_is_true(value);
    return json_is_boolean(value) ? LW_OK : server_request_reject(request, "true or false");
}

static lw_status read_model(server_request *request, json_t *value)
{
    return json_is_string(value) ? LW_OK : server_request_reject(request, "a string");
}

static lw_status read_temperature(server_request *request, json_t *value)
{
    return get_real(&request->sampling.temperature, request, value, 0, 2);
}

static lw_status read_top_p(server_request *request, json_t *value)
{
    return get_real(&request->sampling.top_p, request, value, 0, 1);
}

static lw_status read_min_p(server_request *request, json_t *value)
{
    return get_real(&request->sampling.min_p, request, value, 0, 1);
}

/* Other servers take -1 for all tokens. */
static lw_status read_top_k(server_request *request, json_t *value)
{
    size_t count = 0;
    if (json_number_value(value) != -1) {
        LW_TRY(get_count(&count, request, value, 0, INT32_MAX));
    }
    request->sampling.top_k = (uint32_t)count;
    return LW_OK;
}

static lw_status read_presence_penalty(server_request *request, json_t *value)
{
    return get_real(&request->sampling.presence_penalty, request, value, -2, 2);
}

static lw_status read_frequency_penalty(server_request *request, json_t *value)
{
    return get_real(&request->sampling.frequency_penalty, request, value, -2, 2);
}

static lw_status read_repetition_penalty(server_request *request, json_t *value)
{
    request->sampling.repetition_penalty = json_number_value(value);
    return get_real(&(float){0}, request, value, 0.1, 10);
}

static lw_status read_logit_bias(server_request *request, json_t *value)
{
    bool is_empty_list = json_is_array(value) && json_array_size(value) == 0; /* as PHP writes {} */
    if (!(json_is_object(value) || is_empty_list) || json_object_size(value) > request->vocabulary) {
        return server_request_reject(request, "an object that maps token ids to biases");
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
    if (!is_whole(value) || fabs(number) > 0x1p64) {
        return server_request_reject(request, "a whole number of at most 64 bits");
    }
    request->has_seed = number != -1;
    request->seed =
        json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)fmod(fabs(number), 0x1p64);
    return LW_OK;
}

/* Other servers take -1 for no limit. */
static lw_status read_max_tokens(server_request *request, json_t *value)
{
    size_t count = LW_TO_THE_END;
    if (json_number_value(value) != -1) {
        LW_TRY(get_count(&count, request, value, 0, MOST_TOKENS));
    }
    request->max_tokens = count;
    return LW_OK;
}

static lw_status read_stop(server_request *request, json_t *value)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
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

static lw_status read_choices(server_request *request, json_t *value)
{
    LW_TRY(get_count(&request->choices, request, value, 1, SERVER_MOST_CHOICES));
    if (request->choices * request->prompt_count > SERVER_MOST_CHOICES) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'n' times the number of prompts must be at most %d",
                       SERVER_MOST_CHOICES);
    }
    return LW_OK;
}

static lw_status read_best_of(server_request *request, json_t *value)
{
    double count = json_number_value(value);
    return count == 1 || count == (double)request->choices
               ? LW_OK
               : server_request_lacks(request, "completions are not ranked; ask for several with 'n'");
}

static lw_status read_stream(server_request *request, json_t *value)
{
    return get_flag(&request->stream, request, value);
}

static lw_status read_stream_options(server_request *request, json_t *value)
{
    if (!json_is_object(value)) {
        return server_request_reject(request, "an object");
    }
    json_t *usage = lw_json_find(&(lw_json){.node = value}, "include_usage");
    server_request_name(request, "stream_options.include_usage");
    return usage ? get_flag(&request->include_usage, request, usage) : LW_OK;
}

static lw_status read_chat_logprobs(server_request *request, json_t *value)
{
    return get_flag(&request->logprobs, request, value);
}

static lw_status read_top_logprobs(server_request *request, json_t *value)
{
    LW_TRY(get_count(&request->alternatives, request, value, 0, SERVER_MOST_ALTERNATIVES));
    return request->logprobs || request->alternatives == 0
               ? LW_OK
               : server_request_reject(request, "given together with 'logprobs': true");
}

static lw_status read_text_logprobs(server_request *request, json_t *value)
{
    request->logprobs = !json_is_false(value);
    return request->logprobs ? get_count(&request->alternatives, request, value, 0, SERVER_MOST_ALTERNATIVES)
                             : LW_OK;
}

static lw_status read_echo(server_request *request, json_t *value)
{
    LW_TRY(get_flag(&request->echo, request, value));
    return request->echo && request->logprobs
               ? server_request_lacks(request,
                                      "a prompt's tokens get no 'logprobs', so give only one of the two")
               : LW_OK;
}

typedef enum route {
    CHAT = 1,
    TEXT = 2,
    BOTH = CHAT | TEXT
} route;

/* They are read in this order, so a row may depend on those above it. */
static const struct {
    const char *name;
    route routes;
    lw_status (*read)(server_request *request, json_t *value);
} supported[] = {
    {"messages", CHAT, server_request_read_messages},
    {"prompt", TEXT, server_request_read_prompts},
    {"model", BOTH, read_model},
    {"temperature", BOTH, read_temperature},
    {"top_p", BOTH, read_top_p},
    {"top_k", BOTH, read_top_k},
    {"min_p", BOTH, read_min_p},
    {"presence_penalty", BOTH, read_presence_penalty},
    {"frequency_penalty", BOTH, read_frequency_penalty},
    {"repeat_penalty", BOTH, read_repetition_penalty},
    {"repetition_penalty", BOTH, read_repetition_penalty},
    {"logit_bias", BOTH, read_logit_bias},
    {"seed", BOTH, read_seed},
    {"max_tokens", BOTH, read_max_tokens},
    {"max_completion_tokens", CHAT, read_max_tokens},
    {"stop", BOTH, read_stop},
    {"n", BOTH, read_choices},
    {"best_of", TEXT, read_best_of},
    {"stream", BOTH, read_stream},
    {"stream_options", BOTH, read_stream_options},
    {"logprobs", CHAT, read_chat_logprobs},
    {"top_logprobs", CHAT, read_top_logprobs},
    {"logprobs", TEXT, read_text_logprobs},
    {"echo", TEXT, read_echo},
};

/* Parameters that leave the answer as it is: with any value, or with one of those in a JSON list. */
static const struct {
    const char *name;
    const char *values;
} harmless[] = {
    {"user", NULL},
    {"metadata", NULL},
    {"store", NULL},
    {"service_tier", NULL},
    {"safety_identifier", NULL},
    {"prediction", NULL},
    {"parallel_tool_calls", NULL},
    {"prompt_cache_key", NULL},
    {"prompt_cache_options", NULL},
    {"prompt_cache_retention", NULL},
    {"cache_prompt", NULL},
    {"tools", "[[]]"},
    {"functions", "[[]]"},
    {"tool_choice", "[\"none\", \"auto\"]"},
    {"function_call", "[\"none\", \"auto\"]"},
    {"response_format", "[{\"type\": \"text\"}]"},
    {"modalities", "[[\"text\"]]"},
    {"verbosity", "[\"medium\"]"},
    {"echo", "[false]"},
    {"chat_template_kwargs", "[{}]"},
    {"suffix", "[\"\"]"},
};

static lw_status is_among(bool *found, json_t *value, const char *list)
{
    json_t *values = lw_json_from_text(list, strlen(list), 0, NULL);
    if (!values) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory to check the request");
    }
    *found = false;
    for (size_t i = 0; i < json_array_size(values); i++) {
        *found = *found || json_equal(value, json_array_get(values, i));
    }
    json_decref(values);
    return LW_OK;
}

static bool applies(const server_request *request, size_t row)
{
    return (supported[row].routes & (request->is_chat ? CHAT : TEXT)) != 0;
}

static lw_status check_known(server_request *request, const char *name, json_t *value)
{
    server_request_name(request, "%.64s", name);
    for (size_t i = 0; i < LW_COUNT(supported); i++) {
        if (applies(request, i) && strcmp(name, supported[i].name) == 0) {
            return LW_OK;
        }
    }
    for (size_t i = 0; i < LW_COUNT(harmless); i++) {
        bool is_harmless = strcmp(name, harmless[i].name) == 0;
        if (is_harmless && harmless[i].values) {
            LW_TRY(is_among(&is_harmless, value, harmless[i].values));
        }
        if (is_harmless) {
            return LW_OK;
        }
    }
    return server_request_lacks(request, "it could change the answer, so it is not ignored");
}

static lw_status check_whole(server_request *request, size_t body_bytes)
{
    server_request_name(request, request->is_chat ? "messages" : "prompt");
    if (request->prompt_count == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' is missing", request->param);
    }
    bool holds_logprobs = request->logprobs && !request->stream;
    uint64_t room = MOST_LOGPROBS / (request->prompt_count * request->choices * (request->alternatives + 1));
    if (holds_logprobs && request->max_tokens == LW_TO_THE_END) {
        request->max_tokens = room;
    }
    if (holds_logprobs && request->max_tokens > room) {
        server_request_name(request, "logprobs");
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "'logprobs' could run to more than %d values; stream, or ask for fewer",
                       MOST_LOGPROBS);
    }
    if (request->echo && body_bytes * request->choices > MOST_ECHO) {
        server_request_name(request, "echo");
        return LW_FAIL(LW_ERROR_ARGUMENT, "'echo' needs the body's bytes times 'n' to be at most %d",
                       MOST_ECHO);
    }
    return LW_OK;
}

lw_status server_request_parse(server_request *request, char *body, size_t length)
{
    request->sampling.temperature = isnan(request->sampling.temperature) ? 1 : request->sampling.temperature;
    request->choices = 1;
    lw_status status = lw_json_parse_within(&request->json, body, length, "the request's body",
                                            MOST_CONTAINERS, request->meter);
    free(body);
    lw_meter_give_back(request->meter, length);
    LW_TRY(status);

    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(request->json.node, name, value)
    {
        LW_TRY(json_is_null(value) ? LW_OK : check_known(request, name, value));
    }
    for (size_t i = 0; i < LW_COUNT(supported); i++) {
        value = lw_json_find(&request->json, supported[i].name);
        if (value && applies(request, i)) {
            server_request_name(request, "%s", supported[i].name);
            LW_TRY(supported[i].read(request, value));
        }
    }
    return check_whole(request, length);
}

void server_request_free(server_request *request)
{
    free(request->messages);
    free(request->parts);
    free(request->tokens);
    free(request->biases);
    lw_json_free(&request->json);
}

lw_status server_request_compose(lw_prompt *prompt, const server_request *request, const lw_chat_setup *setup,
                                 size_t index)
{
    return request->messages
               ? lw_prompt_compose_chat(prompt, setup, request->messages, request->message_count)
               : lw_prompt_compose_raw(prompt, setup, &request->parts[index]);
}

lw_status server_request_compose_sequel(lw_prompt *prompt, const server_request *request,
                                        const lw_chat_setup *setup, lw_string reply)
{
    size_t count = request->message_count;
    LW_TRY(lw_meter_take(prompt->meter, count * sizeof(lw_chat_message)));
    lw_chat_message *messages = lw_alloc(count + 2, sizeof *messages);
    LW_TRY(messages ? LW_OK : LW_ERROR_MEMORY);
    lw_message next = lw_stand_in_message("user");
    const lw_chat_part parts[] = {{.text = reply.text, .length = reply.length},
                                  {.text = next.content, .length = next.length}};
    memcpy(messages, request->messages, count * sizeof *messages);
    messages[count] = (lw_chat_message){"assistant", &parts[0], 1};
    messages[count + 1] = (lw_chat_message){"user", &parts[1], 1};
    lw_status status = lw_prompt_compose_chat(prompt, setup, messages, count + 2);
    free(messages);
    lw_meter_give_back(prompt->meter, count * sizeof(lw_chat_message));
    return status;
}
