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

/* An earlier refusal is what the assistant said, like any other text. */
static json_t *text_of(json_t *part)
{
    return member(part, is_word(member(part, "type"), "refusal") ? "refusal" : "text");
}

static lw_status check_part(server_request *request, json_t *part)
{
    json_t *type = member(part, "type");
    json_t *source = member(part, "source");
    if (json_is_string(type) && !is_word(type, "text") && !is_word(type, "refusal")) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "'%s' has the type \"%.40s\", but the model reads only text",
                       request->param, json_string_value(type));
    }
    if (!json_is_string(type) || !json_is_string(text_of(part)) || (source && !json_is_string(source))) {
        return server_request_reject(request, "an object with a 'type' and a 'text' that are strings");
    }
    return LW_OK;
}

/* The names of the sources go after the text, which has `length` bytes. */
static void join_parts(lw_message *message, server_content *content, json_t *parts, size_t length)
{
    message->content = content->joined;
    char *names = content->joined + length + 1;
    const char *previous = NULL;
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_t *text = text_of(json_array_get(parts, i));
        const char *source = json_string_value(member(json_array_get(parts, i), "source"));
        if (source || previous) {
            content->parts[content->part_count++] = (server_part){source ? names : NULL, message->length};
        }
        names = source ? stpcpy(names, source) + 1 : names;
        previous = source;
        memcpy(content->joined + message->length, json_string_value(text), json_string_length(text));
        message->length += json_string_length(text);
    }
}

/* The list is emptied, so that the text is held only once. */
static lw_status read_parts(server_request *request, size_t index, json_t *parts)
{
    size_t count = json_array_size(parts);
    size_t length = 0;
    size_t name_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *part = json_array_get(parts, i);
        server_request_name(request, "messages[%zu].content[%zu]", index, i);
        LW_TRY(check_part(request, part));
        LW_TRY(lw_meter_take(request->meter, sizeof(server_part)));
        length += json_string_length(text_of(part));
        name_bytes += json_string_length(member(part, "source")) + 1;
    }
    LW_TRY(lw_meter_take(request->meter, length + name_bytes));
    server_content *content = &request->contents[index];
    content->joined = lw_alloc(length + 1 + name_bytes, 1);
    content->parts = lw_alloc(count + 1, sizeof(server_part));
    if (!content->joined || !content->parts) {
        return LW_ERROR_MEMORY;
    }
    join_parts(&request->messages[index], content, parts, length);
    (void)json_array_clear(parts);
    lw_meter_give_back(request->meter, length + name_bytes);
    return LW_OK;
}

static lw_status read_message(server_request *request, size_t index, json_t *message)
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

    json_t *content = member(message, "content");
    content = content ? content : member(message, "refusal");
    if (json_is_array(content)) {
        return read_parts(request, index, content);
    }
    if (content && !json_is_string(content)) {
        server_request_name(request, "messages[%zu].content", index);
        return server_request_reject(request, "a string, a list of parts, or null");
    }
    request->messages[index].content = content ? json_string_value(content) : "";
    request->messages[index].length = json_string_length(content);
    return LW_OK;
}

lw_status server_request_read_messages(server_request *request, json_t *value)
{
    size_t count = json_array_size(value);
    if (count == 0) {
        return server_request_reject(request, "a list of at least one message");
    }
    LW_TRY(lw_meter_take(request->meter, count * (sizeof(lw_message) + sizeof(server_content))));
    request->messages = lw_alloc(count, sizeof(lw_message));
    request->contents = lw_alloc(count, sizeof(server_content));
    if (!request->messages || !request->contents) {
        return LW_ERROR_MEMORY;
    }
    request->message_count = count;
    request->prompt_count = 1;
    for (size_t i = 0; i < count; i++) {
        LW_TRY(read_message(request, i, json_array_get(value, i)));
    }
    return LW_OK;
}

static bool is_prompt(const server_request *request, json_t *prompt)
{
    for (size_t i = 0; i < json_array_size(prompt); i++) {
        json_t *token = json_array_get(prompt, i);
        if (!json_is_integer(token) || (uint64_t)json_integer_value(token) >= request->vocabulary) {
            return false;
        }
    }
    return json_is_string(prompt) || json_array_size(prompt) > 0;
}

lw_status server_request_read_prompts(server_request *request, json_t *value)
{
    json_t *first = json_array_get(value, 0);
    request->prompts =
        json_is_string(first) || json_is_array(first) ? json_incref(value) : json_pack("[O]", value);
    if (!request->prompts) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the prompt");
    }
    request->prompt_count = json_array_size(request->prompts);
    for (size_t i = 0; i < request->prompt_count; i++) {
        if (!is_prompt(request, json_array_get(request->prompts, i))) {
            return LW_FAIL(LW_ERROR_ARGUMENT,
                           "'prompt' must be a string, a list of token ids from 0 to %zu, or a list of those",
                           request->vocabulary - 1);
        }
    }
    return LW_OK;
}
