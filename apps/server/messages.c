/* What a request gives the model to read: its messages, or its prompts. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "server/request.h"

static const struct {
    const char *given;
    const char *meant;
} roles[] = {{"system", "system"}, {"developer", "system"}, {"user", "user"}, {"assistant", "assistant"}};

static json_t *member(json_t *object, const char *key)
{
    return lw_json_find(&(lw_json){.node = object}, key);
}

static bool is_word(json_t *value, const char *word)
{
    return json_string_length(value) == strlen(word) && strcmp(json_string_value(value), word) == 0;
}

static lw_status read_role(server_request *request, size_t index, json_t *role)
{
    server_request_name(request, "messages[%zu].role", index);
    for (size_t i = 0; i < LW_COUNT(roles); i++) {
        if (is_word(role, roles[i].given)) {
            request->messages[index].role = roles[i].meant;
            return LW_OK;
        }
    }
    if (is_word(role, "tool") || is_word(role, "function")) {
        return server_request_lacks(request, "this server has no tools");
    }
    return server_request_reject(request, "system, developer, user or assistant");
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
        return server_request_reject(request, "an object with a 'type' and a 'text' that are strings");
    }
    *out = text_part(text, source);
    return LW_OK;
}

static json_t *content_of(json_t *message)
{
    json_t *content = member(message, "content");
    return content ? content : member(message, "refusal");
}

static lw_status read_message(server_request *request, size_t index, json_t *message, lw_chat_part *parts)
{
    static const char *const unread[] = {"tool_calls", "function_call", "audio"};

    server_request_name(request, "messages[%zu]", index);
    if (!json_is_object(message)) {
        return server_request_reject(request, "an object with a 'role' and a 'content'");
    }
    LW_TRY(read_role(request, index, member(message, "role")));
    for (size_t i = 0; i < LW_COUNT(unread); i++) {
        json_t *value = member(message, unread[i]);
        if (value && (!json_is_array(value) || json_array_size(value) > 0)) {
            server_request_name(request, "messages[%zu].%s", index, unread[i]);
            return server_request_lacks(request, "the model reads only text");
        }
    }

    json_t *content = content_of(message);
    request->messages[index].parts = parts;
    request->messages[index].part_count = json_is_array(content) ? json_array_size(content) : 1;
    for (size_t i = 0; i < json_array_size(content); i++) {
        server_request_name(request, "messages[%zu].content[%zu]", index, i);
        LW_TRY(read_part(&parts[i], request, json_array_get(content, i)));
    }
    if (!content || json_is_string(content)) {
        *parts = text_part(content, NULL);
    } else if (!json_is_array(content)) {
        server_request_name(request, "messages[%zu].content", index);
        return server_request_reject(request, "a string, a list of parts, or null");
    }
    return LW_OK;
}

lw_status server_request_read_messages(server_request *request, json_t *value)
{
    size_t count = json_array_size(value);
    if (count == 0) {
        return server_request_reject(request, "a list of at least one message");
    }
    size_t parts = 0;
    for (size_t i = 0; i < count; i++) {
        parts += lw_max(json_array_size(content_of(json_array_get(value, i))), 1);
    }
    LW_TRY(server_request_allocate(request, &request->messages, count, sizeof(lw_chat_message)));
    LW_TRY(server_request_allocate(request, &request->parts, parts, sizeof(lw_chat_part)));
    request->message_count = count;
    request->prompt_count = 1;
    for (size_t i = 0, used = 0; i < count; used += request->messages[i++].part_count) {
        LW_TRY(read_message(request, i, json_array_get(value, i), request->parts + used));
    }
    return LW_OK;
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

lw_status server_request_read_prompts(server_request *request, json_t *value)
{
    json_t *first = json_array_get(value, 0);
    bool is_list = json_is_string(first) || json_is_array(first);
    request->prompt_count = is_list ? json_array_size(value) : 1;
    if (request->prompt_count > SERVER_MOST_CHOICES) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'prompt' may list at most %d prompts", SERVER_MOST_CHOICES);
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
