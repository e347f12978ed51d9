/* The dialect's routes and responses. Each function here takes over the JSON that it is given to hold. */
#include "server/api/openai.h"

#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "formats/json_text.h"

static bool is_chat(const server_response *response)
{
    return response->route->parse == server_openai_parse_chat;
}

/* Of a pair of bytes and log probability: by its text or, if that is not whole characters, as
 * "bytes:\xe2\x80". */
static json_t *name_token(const json_t *pair)
{
    const json_t *numbers = json_array_get(pair, 0);
    char text[LW_MAX_TOKEN_BYTES];
    size_t length = lw_min(json_array_size(numbers), sizeof text);
    for (size_t i = 0; i < length; i++) {
        text[i] = (char)json_integer_value(json_array_get(numbers, i));
    }
    if (lw_utf8_is_valid(text, length) && !memchr(text, '\0', length)) {
        return json_stringn(text, length);
    }
    char name[8 + 4 * LW_MAX_TOKEN_BYTES] = "bytes:";
    for (size_t i = 0, at = strlen(name); i < length; i++, at += 4) {
        (void)snprintf(name + at, sizeof name - at, "\\x%02x", (uint8_t)text[i]);
    }
    return json_string(name);
}

static json_t *describe_token(const json_t *pair)
{
    return json_pack("{so sO sO}", "token", name_token(pair), "logprob", json_array_get(pair, 1), "bytes",
                     json_array_get(pair, 0));
}

static json_t *in_rows(const json_t *logprobs)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(logprobs); i++) {
        const json_t *pairs = json_array_get(json_array_get(logprobs, i), 1);
        json_t *alternatives = json_array();
        for (size_t k = 1; k < json_array_size(pairs); k++) {
            alternatives = lw_json_append(alternatives, describe_token(json_array_get(pairs, k)));
        }
        rows = lw_json_append(
            rows, lw_json_set(describe_token(json_array_get(pairs, 0)), "top_logprobs", alternatives));
    }
    return json_pack("{so sn}", "content", rows, "refusal");
}

/* The chosen token is always among them, and comes last unless it is one of the likeliest. */
static json_t *map_alternatives(const json_t *pairs)
{
    json_t *map = json_object();
    for (size_t k = 1; k <= json_array_size(pairs); k++) {
        const json_t *pair = json_array_get(pairs, k % json_array_size(pairs));
        json_t *name = name_token(pair);
        if (!json_object_get(map, json_string_value(name))) {
            map = lw_json_set(map, json_string_value(name), json_incref(json_array_get(pair, 1)));
        }
        json_decref(name);
    }
    return map;
}

/* A text completion has a list for each field. */
static json_t *in_columns(const json_t *logprobs)
{
    json_t *tokens = json_array();
    json_t *values = json_array();
    json_t *maps = json_array();
    json_t *offsets = json_array();
    for (size_t i = 0; i < json_array_size(logprobs); i++) {
        const json_t *entry = json_array_get(logprobs, i);
        const json_t *chosen = json_array_get(json_array_get(entry, 1), 0);
        tokens = lw_json_append(tokens, name_token(chosen));
        values = lw_json_append(values, json_incref(json_array_get(chosen, 1)));
        maps = lw_json_append(maps, json_is_null(json_array_get(chosen, 1))
                                        ? json_null()
                                        : map_alternatives(json_array_get(entry, 1)));
        offsets = lw_json_append(offsets, json_incref(json_array_get(entry, 0)));
    }
    return json_pack("{so so so so}", "tokens", tokens, "token_logprobs", values, "top_logprobs", maps,
                     "text_offset", offsets);
}

static json_t *list_calls(const server_response *response, const server_event *event)
{
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(event->calls); i++) {
        const json_t *piece = json_array_get(event->calls, i);
        json_t *index = json_array_get(piece, 0);
        json_t *name = json_array_get(piece, 1);
        json_t *call = json_is_string(name)
                           ? json_pack("{so ss s{sO sO}}", "id",
                                       server_make_id("call", &response->heading, event->choice,
                                                      (size_t)json_integer_value(index)),
                                       "type", "function", "function", "name", name, "arguments",
                                       json_array_get(piece, 2))
                           : json_pack("{s{sO}}", "function", "arguments", json_array_get(piece, 2));
        list = lw_json_append(list, response->heading.streams ? lw_json_set(call, "index", json_incref(index))
                                                              : call);
    }
    return list;
}

/* A message, or a piece of one. */
static json_t *make_message(const server_response *response, const server_event *event)
{
    json_t *text = json_stringn(event->text.length > 0 ? event->text.text : "", event->text.length);
    json_t *message = NULL;
    if (!response->heading.streams) {
        message = json_pack("{ss sO sn}", "role", "assistant", "content",
                            event->calls && event->text.length == 0 ? json_null() : text, "refusal");
    } else if (event->kind == SERVER_EVENT_CHOICE) {
        message = json_pack("{ss ss}", "role", "assistant", "content", "");
    } else {
        message = event->text.length > 0 ? json_pack("{sO}", "content", text) : json_object();
    }
    json_decref(text);
    if (event->reasoning.length > 0) {
        message = lw_json_set(message, "reasoning_content",
                              json_stringn(event->reasoning.text, event->reasoning.length));
    }
    return event->calls ? lw_json_set(message, "tool_calls", list_calls(response, event)) : message;
}

static const char *name_finish(const server_event *event)
{
    if (event->finish == LW_FINISH_LENGTH || event->finish == LW_FINISH_LOOP) {
        return "length";
    }
    return event->whole_calls > 0 ? "tool_calls" : "stop";
}

/* A whole choice or, in a stream, a piece of one. */
static json_t *make_choice(const server_response *response, const server_event *event)
{
    json_t *choice = json_pack("{sI}", "index", (json_int_t)event->choice);
    if (is_chat(response)) {
        choice = lw_json_set(choice, response->heading.streams ? "delta" : "message",
                             make_message(response, event));
    } else {
        choice = lw_json_set(
            choice, "text", json_stringn(event->text.length > 0 ? event->text.text : "", event->text.length));
    }
    choice = lw_json_set(choice, "logprobs",
                         event->logprobs ? (is_chat(response) ? in_rows : in_columns)(event->logprobs)
                                         : json_null());
    return lw_json_set(choice, "finish_reason",
                       event->kind == SERVER_EVENT_FINISH ? json_string(name_finish(event)) : json_null());
}

static json_t *make_usage(const server_usage *usage)
{
    return json_pack("{sI sI sI s{sI} s{sI}}", "prompt_tokens", (json_int_t)usage->prompt,
                     "completion_tokens", (json_int_t)usage->completion, "total_tokens",
                     (json_int_t)usage->prompt + (json_int_t)usage->completion, "prompt_tokens_details",
                     "cached_tokens", (json_int_t)usage->reused, "completion_tokens_details",
                     "reasoning_tokens", (json_int_t)usage->reasoning);
}

/* A response, or a chunk of one. */
static json_t *make_object(const server_response *response, const server_event *event, json_t *choices)
{
    const server_heading *heading = &response->heading;
    const char *chat_object = heading->streams ? "chat.completion.chunk" : "chat.completion";
    json_t *object = json_pack("{ss ss sI so so}", "id", heading->id, "object",
                               is_chat(response) ? chat_object : "text_completion", "created",
                               (json_int_t)heading->created, "model", lw_json_text(response->heading.model),
                               "choices", choices);
    bool is_end = event->kind == SERVER_EVENT_END;
    if (is_end || heading->streams_usage) {
        object = lw_json_set(object, "usage", is_end ? make_usage(&event->usage) : json_null());
    }
    return event->state ? lw_json_set(object, "longwave", json_incref(event->state)) : object;
}

static char *render_whole(server_response *response, const server_event *event)
{
    if (event->kind == SERVER_EVENT_END) {
        return server_print_json("", make_object(response, event, json_incref(response->gathered)), "\n");
    }
    if (event->kind == SERVER_EVENT_START) {
        response->gathered = json_array();
    } else if (event->kind == SERVER_EVENT_FINISH) {
        response->gathered = lw_json_append(response->gathered, make_choice(response, event));
    }
    return response->gathered ? lw_format("%s", "") : NULL;
}

static char *render_chunk(const server_response *response, const server_event *event)
{
    if (event->kind == SERVER_EVENT_END) {
        return response->heading.streams_usage
                   ? server_print_json("data: ", make_object(response, event, json_array()),
                                       "\n\ndata: [DONE]\n\n")
                   : lw_format("data: [DONE]\n\n");
    }
    bool names_role = event->kind == SERVER_EVENT_CHOICE && is_chat(response);
    if (!names_role && event->kind != SERVER_EVENT_FINISH &&
        event->text.length + event->reasoning.length == 0 && !event->calls) {
        return lw_format("%s", "");
    }
    json_t *choices = lw_json_append(json_array(), make_choice(response, event));
    return server_print_json("data: ", make_object(response, event, choices), "\n\n");
}

static char *on_event(server_response *response, const server_event *event)
{
    if (event->kind == SERVER_EVENT_NOTE) {
        return server_print_comment(event);
    }
    return response->heading.streams ? render_chunk(response, event) : render_whole(response, event);
}

static json_t *optional_string(const char *text)
{
    return text && *text ? lw_json_text(text) : json_null();
}

char *server_openai_on_error(const server_fault *fault, bool streams)
{
    const char *type = fault->status >= 500 ? "server_error" : "invalid_request_error";
    json_t *error = json_pack("{s{so ss so so}}", "error", "message", lw_json_text(fault->message), "type",
                              fault->status == 429 ? "rate_limit_error" : type, "param",
                              optional_string(fault->param), "code", optional_string(fault->code));
    return server_print_json(streams ? "data: " : "", error, streams ? "\n\n" : "\n");
}

/* Clients seek the length under several keys. The last three are for Anthropic's. */
static json_t *describe_card(const server_settings *settings, const server_model_card *card)
{
    float temperature = card->sampling.temperature;
    json_t *own = json_pack("{so}", "temperature",
                            isnan(temperature) ? json_null() : json_real(round(temperature * 1e6) / 1e6));
    json_int_t length = (json_int_t)server_context_length(settings);
    return json_pack("{so ss sI ss so sI sI ss so so}", "id", lw_json_text(card->name), "object", "model",
                     "created", (json_int_t)settings->started, "owned_by", "longwave", "longwave", own,
                     "context_length", length, "max_model_len", length, "type", "model", "display_name",
                     lw_json_text(card->name), "created_at", server_make_time(settings->started));
}

static json_t *describe_model(server_fault *fault, const server_settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->model_count; i++) {
        const char *alias = settings->models[i].alias;
        if (strcmp(name, settings->models[i].name) == 0 || (alias && strcmp(name, alias) == 0)) {
            return describe_card(settings, &settings->models[i]);
        }
    }
    if (*name) {
        lw_set_error("the model '%.200s' is not served here", name);
        *fault = (server_fault){404, "model_not_found", .message = lw_last_error()};
        return NULL;
    }
    json_t *list = json_array();
    for (size_t i = 0; i < settings->model_count; i++) {
        list = lw_json_append(list, describe_card(settings, &settings->models[i]));
    }
    return json_pack("{ss so}", "object", "list", "data", list);
}

static const server_route routes[] = {
    {"/v1/chat/completions", "chatcmpl", .parse = server_openai_parse_chat},
    {"/v1/completions", "cmpl", .parse = server_openai_parse_text},
    {"/v1/models", .describe = describe_model},
    {"/v1/models/", .describe = describe_model},
    {"/v1/embeddings", .refusal = "this server makes no embeddings"},
    {"/v1/images/", .refusal = SERVER_ONLY_TEXT},
    {"/v1/audio/", .refusal = SERVER_ONLY_TEXT},
    {0},
};

const server_dialect server_openai = {routes, on_event, server_openai_on_error, SERVER_EVENT_STREAM,
                                      server_asks_for_stream};
