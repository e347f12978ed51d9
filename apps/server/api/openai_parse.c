/* The dialect's requests. A failure is about the parameter that was named last. */
#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/json_text.h"
#include "server/api/openai.h"

enum {
    MOST_TOKENS = 1 << 20,   /* of a reply */
    MOST_CHOICES = 128,      /* over all the prompts */
    MOST_LOGPROBS = 1 << 17, /* in a response that is not streamed, and so is held whole */
    MOST_ECHO = 8 << 20      /* the body's bytes, times the choices */
};

typedef struct reader {
    server_request *request;
    const char *taken[32]; /* the names of the parameters that have been read */
    size_t count;
} reader;

static void name(server_request *request, const char *format, ...) __attribute__((format(printf, 2, 3)));

static void name(server_request *request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(request->param, sizeof request->param, format, arguments);
    va_end(arguments);
}

static lw_status reject(const server_request *request, const char *expected)
{
    return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' must be %s", request->param, expected);
}

static lw_status lacks(const server_request *request, const char *why)
{
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "'%s' is not supported: %s", request->param, why);
}

static json_t *member(json_t *object, const char *key)
{
    return lw_json_find(&(lw_json){.node = object}, key);
}

/* NULL if it is absent or null. The functions that are given that leave the default. */
static json_t *take(reader *p, const char *key)
{
    assert(p->count < LW_COUNT(p->taken));
    p->taken[p->count++] = key;
    name(p->request, "%s", key);
    return lw_json_find(&p->request->json, key);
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

static lw_status get_count(size_t *out, const server_request *request, json_t *value, size_t least,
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
        return get_count(out, request, value, 0, most);
    }
    *out = none;
    return LW_OK;
}

static lw_status get_flag(bool *out, const server_request *request, json_t *value)
{
    *out = json_is_true(value);
    return !value || json_is_boolean(value) ? LW_OK : reject(request, "true or false");
}

static bool is_word(json_t *value, const char *word)
{
    return json_string_length(value) == strlen(word) && strcmp(json_string_value(value), word) == 0;
}

static lw_status read_role(server_request *request, size_t index, json_t *role)
{
    static const char *const roles[][2] = {
        {"system", "system"}, {"developer", "system"}, {"user", "user"}, {"assistant", "assistant"}};

    name(request, "messages[%zu].role", index);
    for (size_t i = 0; i < LW_COUNT(roles); i++) {
        if (is_word(role, roles[i][0])) {
            request->messages[index].role = roles[i][1];
            return LW_OK;
        }
    }
    if (is_word(role, "tool") || is_word(role, "function")) {
        return lacks(request, "this server has no tools");
    }
    return reject(request, "system, developer, user or assistant");
}

static lw_chat_part text_part(json_t *text, json_t *source)
{
    return (lw_chat_part){LW_PART_TEXT, json_string_value(source), text ? json_string_value(text) : "",
                          .length = json_string_length(text)};
}

/* An earlier refusal is what the assistant said, like any other text. */
static lw_status read_part(lw_chat_part *out, server_request *request, json_t *part)
{
    json_t *type = member(part, "type");
    json_t *text = member(part, is_word(type, "refusal") ? "refusal" : "text");
    json_t *source = member(part, "source");
    if (json_is_string(type) && !is_word(type, "text") && !is_word(type, "refusal")) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "'%s' has the type \"%.40s\", but the model reads only text",
                       request->param, json_string_value(type));
    }
    if (!json_is_string(type) || !json_is_string(text) || (source && !json_is_string(source))) {
        return reject(request, "an object with a 'type' and a 'text' that are strings");
    }
    *out = text_part(text, source);
    return LW_OK;
}

static json_t *content_of(json_t *message)
{
    json_t *content = member(message, "content");
    return content ? content : member(message, "refusal");
}

static lw_status read_message(server_request *request, size_t index, json_t *message, lw_chat_part *parts,
                              size_t *listed_bytes)
{
    static const char *const unread[] = {"tool_calls", "function_call", "audio"};

    name(request, "messages[%zu]", index);
    if (!json_is_object(message)) {
        return reject(request, "an object with a 'role' and a 'content'");
    }
    LW_TRY(read_role(request, index, member(message, "role")));
    for (size_t i = 0; i < LW_COUNT(unread); i++) {
        json_t *value = member(message, unread[i]);
        if (value && (!json_is_array(value) || json_array_size(value) > 0)) {
            name(request, "messages[%zu].%s", index, unread[i]);
            return lacks(request, "the model reads only text");
        }
    }

    json_t *content = content_of(message);
    request->messages[index].parts = parts;
    request->messages[index].part_count = json_is_array(content) ? json_array_size(content) : 1;
    for (size_t i = 0; i < json_array_size(content); i++) {
        name(request, "messages[%zu].content[%zu]", index, i);
        LW_TRY(read_part(&parts[i], request, json_array_get(content, i)));
        *listed_bytes += parts[i].length + (parts[i].source ? strlen(parts[i].source) + 1 : 0);
    }
    if (!content || json_is_string(content)) {
        *parts = text_part(content, NULL);
    } else if (!json_is_array(content)) {
        name(request, "messages[%zu].content", index);
        return reject(request, "a string, a list of parts, or null");
    }
    return LW_OK;
}

/* Moves the texts of each list of parts together, as composing needs them. The lists are emptied, so that the
 * text is held only once. */
static lw_status join_parts(server_request *request, json_t *messages, size_t bytes)
{
    LW_TRY(server_request_allocate(request, &request->texts, bytes, 1));
    char *next = request->texts;
    lw_chat_part *parts = request->parts;
    for (size_t m = 0; m < request->message_count; parts += request->messages[m++].part_count) {
        json_t *list = content_of(json_array_get(messages, m));
        for (lw_chat_part *part = parts; part < parts + json_array_size(list); next += part++->length) {
            part->text = memcpy(next, part->text, part->length);
        }
        for (lw_chat_part *part = parts; part < parts + json_array_size(list); part++) {
            if (part->source) {
                part->source = memcpy(next, part->source, strlen(part->source));
                next += strlen(next) + 1;
            }
        }
        (void)json_array_clear(list);
    }
    lw_meter_give_back(request->meter, bytes);
    return LW_OK;
}

static lw_status read_messages(server_request *request, json_t *value)
{
    size_t count = json_array_size(value);
    if (count == 0) {
        return reject(request, "a list of at least one message");
    }
    size_t parts = 0;
    for (size_t i = 0; i < count; i++) {
        parts += lw_max(json_array_size(content_of(json_array_get(value, i))), 1);
    }
    LW_TRY(server_request_allocate(request, &request->messages, count, sizeof(lw_chat_message)));
    LW_TRY(server_request_allocate(request, &request->parts, parts, sizeof(lw_chat_part)));
    request->message_count = count;
    request->prompt_count = 1;
    size_t listed_bytes = 0;
    for (size_t i = 0, used = 0; i < count; used += request->messages[i++].part_count) {
        LW_TRY(read_message(request, i, json_array_get(value, i), request->parts + used, &listed_bytes));
    }
    return join_parts(request, value, listed_bytes);
}

/* A list is emptied, since its ids take far more room than their copies in `tokens`. */
static bool read_prompt(lw_chat_part *out, const server_request *request, json_t *prompt, lw_token *tokens)
{
    if (json_is_string(prompt)) {
        *out = text_part(prompt, NULL);
        return true;
    }
    *out = (lw_chat_part){LW_PART_TOKENS, .tokens = tokens, .length = json_array_size(prompt)};
    for (size_t i = 0; i < out->length; i++) {
        json_t *token = json_array_get(prompt, i);
        if (!json_is_integer(token) || (uint64_t)json_integer_value(token) >= request->vocabulary) {
            return false;
        }
        tokens[i] = (lw_token)json_integer_value(token);
    }
    (void)json_array_clear(prompt);
    return out->length > 0;
}

static lw_status read_prompts(server_request *request, json_t *value)
{
    json_t *first = json_array_get(value, 0);
    bool is_list = json_is_string(first) || json_is_array(first);
    request->prompt_count = is_list ? json_array_size(value) : 1;
    if (request->prompt_count > MOST_CHOICES) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'prompt' may list at most %d prompts", MOST_CHOICES);
    }
    size_t tokens = 0;
    for (size_t i = 0; i < request->prompt_count; i++) {
        tokens += json_array_size(is_list ? json_array_get(value, i) : value);
    }
    LW_TRY(server_request_allocate(request, &request->parts, request->prompt_count, sizeof(lw_chat_part)));
    LW_TRY(server_request_allocate(request, &request->tokens, tokens, sizeof(lw_token)));
    for (size_t i = 0, used = 0; i < request->prompt_count; i++) {
        lw_chat_part *part = &request->parts[i];
        if (!read_prompt(part, request, is_list ? json_array_get(value, i) : value, request->tokens + used)) {
            return LW_FAIL(LW_ERROR_ARGUMENT,
                           "'prompt' must be a string, a list of token ids from 0 to %zu, or a list of those",
                           request->vocabulary - 1);
        }
        used += part->tokens ? part->length : 0;
    }
    return LW_OK;
}

static lw_status read_logit_bias(server_request *request, json_t *value)
{
    bool is_empty_list = json_is_array(value) && json_array_size(value) == 0; /* as PHP writes {} */
    if ((value && !json_is_object(value) && !is_empty_list) ||
        json_object_size(value) > request->vocabulary) {
        return reject(request, "an object that maps token ids to biases");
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
        return reject(request, "a whole number of at most 64 bits");
    }
    request->seed =
        json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)fmod(fabs(number), 0x1p64);
    return LW_OK;
}

static lw_status read_stop(server_request *request, json_t *value)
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

static lw_status read_sampling(reader *p)
{
    server_request *request = p->request;
    lw_sampling *sampling = &request->sampling;
    sampling->temperature = isnan(sampling->temperature) ? 1 : sampling->temperature;
    LW_TRY(get_real(&sampling->temperature, request, take(p, "temperature"), 0, 2));
    LW_TRY(get_real(&sampling->top_p, request, take(p, "top_p"), 0, 1));
    LW_TRY(get_real(&sampling->min_p, request, take(p, "min_p"), 0, 1));
    size_t top_k = sampling->top_k;
    LW_TRY(get_limit(&top_k, request, take(p, "top_k"), INT32_MAX, 0));
    sampling->top_k = (uint32_t)top_k;

    LW_TRY(get_real(&sampling->presence_penalty, request, take(p, "presence_penalty"), -2, 2));
    LW_TRY(get_real(&sampling->frequency_penalty, request, take(p, "frequency_penalty"), -2, 2));
    for (int i = 0; i < 2; i++) {
        json_t *value = take(p, i == 0 ? "repeat_penalty" : "repetition_penalty");
        LW_TRY(get_real(&(float){0}, request, value, 0.1, 10));
        sampling->repetition_penalty = value ? json_number_value(value) : sampling->repetition_penalty;
    }
    LW_TRY(read_logit_bias(request, take(p, "logit_bias")));
    return read_seed(request, take(p, "seed"));
}

/* What both routes have. It needs the count of the prompts. */
static lw_status read_common(reader *p)
{
    server_request *request = p->request;
    json_t *model = take(p, "model");
    LW_TRY(!model || json_is_string(model) ? LW_OK : reject(request, "a string"));
    LW_TRY(read_sampling(p));
    LW_TRY(get_limit(&request->max_tokens, request, take(p, "max_tokens"), MOST_TOKENS, LW_TO_THE_END));
    LW_TRY(read_stop(request, take(p, "stop")));
    LW_TRY(get_count(&request->choices, request, take(p, "n"), 1, MOST_CHOICES));
    if (request->choices * request->prompt_count > MOST_CHOICES) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'n' times the number of prompts must be at most %d", MOST_CHOICES);
    }
    LW_TRY(get_flag(&request->heading.streams, request, take(p, "stream")));
    json_t *options = take(p, "stream_options");
    LW_TRY(!options || json_is_object(options) ? LW_OK : reject(request, "an object"));
    name(request, "stream_options.include_usage");
    return get_flag(&request->heading.streams_usage, request, member(options, "include_usage"));
}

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

static lw_status check_known(reader *p, const char *key, json_t *value)
{
    for (size_t i = 0; i < p->count; i++) {
        if (strcmp(key, p->taken[i]) == 0) {
            return LW_OK;
        }
    }
    for (size_t i = 0; i < LW_COUNT(harmless); i++) {
        bool is_harmless = strcmp(key, harmless[i].name) == 0;
        if (is_harmless && harmless[i].values) {
            LW_TRY(is_among(&is_harmless, value, harmless[i].values));
        }
        if (is_harmless) {
            return LW_OK;
        }
    }
    name(p->request, "%.64s", key);
    return lacks(p->request, "it could change the answer, so it is not ignored");
}

/* `input` is the parameter that the prompts come from. */
static lw_status check_all(reader *p, const char *input)
{
    server_request *request = p->request;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(request->json.node, key, value)
    {
        LW_TRY(json_is_null(value) ? LW_OK : check_known(p, key, value));
    }
    name(request, "%s", input);
    if (request->prompt_count == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' is missing", input);
    }
    bool holds_logprobs = request->logprobs && !request->heading.streams;
    uint64_t room = MOST_LOGPROBS / (request->prompt_count * request->choices * (request->alternatives + 1));
    if (holds_logprobs && request->max_tokens == LW_TO_THE_END) {
        request->max_tokens = room;
    }
    if (holds_logprobs && request->max_tokens > room) {
        name(request, "logprobs");
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "'logprobs' could run to more than %d values; stream, or ask for fewer",
                       MOST_LOGPROBS);
    }
    if (request->echo && request->body_bytes * request->choices > MOST_ECHO) {
        name(request, "echo");
        return LW_FAIL(LW_ERROR_ARGUMENT, "'echo' needs the body's bytes times 'n' to be at most %d",
                       MOST_ECHO);
    }
    return LW_OK;
}

static bool has_question(const server_request *request)
{
    for (size_t i = 0; i < request->message_count; i++) {
        if (strcmp(request->messages[i].role, "user") == 0) {
            return true;
        }
    }
    return false;
}

lw_status server_openai_parse_chat(server_request *request)
{
    reader p = {.request = request};
    json_t *messages = take(&p, "messages");
    LW_TRY(messages ? read_messages(request, messages) : LW_OK);
    LW_TRY(read_common(&p));
    LW_TRY(get_limit(&request->max_tokens, request, take(&p, "max_completion_tokens"), MOST_TOKENS,
                     LW_TO_THE_END));
    LW_TRY(get_flag(&request->is_whole, request, take(&p, "whole")));
    if (request->is_whole && messages && !has_question(request)) {
        return reject(request, "given together with a message of the user");
    }
    LW_TRY(get_flag(&request->logprobs, request, take(&p, "logprobs")));
    LW_TRY(get_count(&request->alternatives, request, take(&p, "top_logprobs"), 0, SERVER_MOST_ALTERNATIVES));
    if (!request->logprobs && request->alternatives > 0) {
        return reject(request, "given together with 'logprobs': true");
    }
    return check_all(&p, "messages");
}

lw_status server_openai_parse_text(server_request *request)
{
    reader p = {.request = request};
    json_t *prompts = take(&p, "prompt");
    LW_TRY(prompts ? read_prompts(request, prompts) : LW_OK);
    LW_TRY(read_common(&p));
    json_t *best_of = take(&p, "best_of");
    if (best_of && json_number_value(best_of) != 1 &&
        json_number_value(best_of) != (double)request->choices) {
        return lacks(request, "completions are not ranked; ask for several with 'n'");
    }
    json_t *logprobs = take(&p, "logprobs");
    request->logprobs = logprobs && !json_is_false(logprobs);
    LW_TRY(request->logprobs
               ? get_count(&request->alternatives, request, logprobs, 0, SERVER_MOST_ALTERNATIVES)
               : LW_OK);
    LW_TRY(get_flag(&request->echo, request, take(&p, "echo")));
    if (request->echo && request->logprobs) {
        return lacks(request, "a prompt's tokens get no 'logprobs', so give only one of the two");
    }
    return check_all(&p, "prompt");
}
