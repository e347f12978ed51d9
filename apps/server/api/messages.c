/* What the model is to read: a chat's history, which other dialects put into OpenAI's form first, or prompts.
 */
#include "base/error.h"
#include "base/numbers.h"
#include "formats/json_text.h"
#include "server/api/parameters.h"

enum {
    MADE_BYTES = 512 /* about, of an object that is made for a message, a part or a call */
};

static lw_status check_memory(bool has_worked)
{
    return has_worked ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the messages");
}

lw_status server_translate_messages(server_parameters *p, const char *key,
                                    lw_status (*translate)(server_parameters *p, json_t *messages))
{
    json_t *messages = json_array();
    lw_status status = translate(p, messages);
    status = status == LW_OK ? server_read_messages(p->request, key, messages) : status;
    json_decref(messages);
    return status;
}

lw_status server_add_message(json_t *messages, json_t *message)
{
    return check_memory(json_array_append_new(messages, message) == 0);
}

lw_status server_add_paragraph(server_request *request, json_t *parts, json_t *text, json_t *source)
{
    LW_TRY(json_is_string(text) ? lw_meter_take(request->meter, (size_t)2 * MADE_BYTES)
                                : server_reject(request, "text, or a list of parts that have text"));
    LW_TRY(json_array_size(parts) > 0
               ? server_add_message(parts, json_pack("{ss ss}", "type", "text", "text", "\n\n"))
               : LW_OK);
    return server_add_message(parts, json_pack("{ss sO sO*}", "type", "text", "text", text, "source",
                                               json_is_string(source) ? source : NULL));
}

static lw_status read_role(server_request *request, size_t index, json_t *role)
{
    static const char *const roles[][2] = {{"system", "system"},
                                           {"developer", "system"},
                                           {"user", "user"},
                                           {"assistant", "assistant"},
                                           {"tool", "tool"}};

    server_name(request, "messages[%zu].role", index);
    for (size_t i = 0; i < LW_COUNT(roles); i++) {
        if (server_is_word(role, roles[i][0])) {
            request->messages[index].role = roles[i][1];
            return LW_OK;
        }
    }
    return server_reject(request, "system, developer, user, assistant or tool");
}

static lw_chat_part text_part(json_t *text, json_t *source)
{
    return (lw_chat_part){LW_PART_TEXT, json_string_value(source), text ? json_string_value(text) : "",
                          .length = json_string_length(text)};
}

/* An earlier refusal is what the assistant said, like any other text. */
static lw_status read_part(lw_chat_part *out, server_request *request, json_t *part)
{
    json_t *type = server_member(part, "type");
    json_t *text = server_member(part, server_is_word(type, "refusal") ? "refusal" : "text");
    json_t *source = server_member(part, "source");
    if (json_is_string(type) && !server_is_word(type, "text") && !server_is_word(type, "refusal")) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "'%s' has the type \"%.40s\", but the model reads only text",
                       request->param, json_string_value(type));
    }
    if (!json_is_string(type) || !json_is_string(text) || (source && !json_is_string(source))) {
        return server_reject(request, "an object with a 'type' and a 'text' that are strings");
    }
    *out = text_part(text, source);
    return LW_OK;
}

static json_t *content_of(json_t *message)
{
    json_t *content = server_member(message, "content");
    return content ? content : server_member(message, "refusal");
}

/* A call that was cut off, or that another model wrote, may have arguments that are no object. They stay
 * text. */
static lw_status read_arguments(json_t **out, server_request *request, json_t *given)
{
    *out = json_is_object(given) ? json_incref(given) : NULL;
    if (json_string_length(given) > 0) {
        lw_status status = lw_json_parse_value(out, json_string_value(given), json_string_length(given),
                                               "arguments", request->meter);
        LW_TRY(status == LW_ERROR_MEMORY || status == LW_CANCELLED ? status : LW_OK);
    }
    if (!json_is_object(*out)) {
        json_decref(*out);
        *out = json_pack("{sO*}", "arguments", json_string_length(given) > 0 ? given : NULL);
    }
    return check_memory(*out != NULL);
}

/* They replace the message's own, which so keeps them. */
static lw_status read_calls(server_request *request, size_t index, json_t *message)
{
    json_t *calls = server_member(message, "tool_calls");
    server_name(request, "messages[%zu].tool_calls", index);
    LW_TRY(!calls || (json_is_array(calls) && json_array_size(calls) <= LW_MOST_TOOLS)
               ? LW_OK
               : server_reject(request, "a list of at most 1024"));
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *function = server_member(json_array_get(calls, i), "function");
        json_t *id = server_member(json_array_get(calls, i), "id");
        json_t *tool = server_member(function, "name");
        LW_TRY(json_is_string(tool)
                   ? lw_meter_take(request->meter, MADE_BYTES)
                   : server_reject(request, "a list of calls, each with a 'function' that has a 'name'"));
        json_t *arguments = NULL;
        LW_TRY(read_arguments(&arguments, request, server_member(function, "arguments")));
        json_t *call = json_pack("{so sO so}", "id",
                                 json_is_string(id) ? json_incref(id) : json_sprintf("%zu.%zu", index, i),
                                 "name", tool, "arguments", arguments);
        LW_TRY(check_memory(json_array_set_new(calls, i, call) == 0));
    }
    request->messages[index].calls = calls;
    return LW_OK;
}

static const char *string_in(json_t *object, const char *key)
{
    return json_string_value(server_member(object, key));
}

/* Its call is the one with its id or else, since not every dialect has ids, the one in its place. */
static void find_call(lw_chat_message *result, size_t index, json_t *message)
{
    size_t place = 0;
    while (place < lw_min(index, LW_MOST_TOOLS) && strcmp((result - 1 - place)->role, "tool") == 0) {
        place++;
    }
    json_t *calls = place < index ? (result - 1 - place)->calls : NULL;
    json_t *call = json_array_get(calls, place);
    json_t *id = server_member(message, "tool_call_id");
    for (size_t i = 0; id && !json_equal(server_member(call, "id"), id) && i < json_array_size(calls); i++) {
        call =
            json_equal(server_member(json_array_get(calls, i), "id"), id) ? json_array_get(calls, i) : call;
    }
    result->tool = string_in(call ? call : message, "name");
    result->call_id = call ? string_in(call, "id") : json_string_value(id);
}

static lw_status read_details(server_request *request, size_t index, json_t *message)
{
    lw_chat_message *own = &request->messages[index];
    if (strcmp(own->role, "tool") == 0) {
        find_call(own, index, message);
    }
    if (strcmp(own->role, "assistant") != 0) {
        return LW_OK;
    }
    json_t *reasoning = server_member(message, "reasoning_content");
    reasoning = reasoning ? reasoning : server_member(message, "reasoning");
    own->reasoning = (lw_string){json_string_value(reasoning), json_string_length(reasoning)};
    return read_calls(request, index, message);
}

static lw_status read_message(server_request *request, size_t index, json_t *message, lw_chat_part *parts,
                              size_t *listed_bytes)
{
    static const char *const unread[] = {"function_call", "audio", "images"};

    server_name(request, "messages[%zu]", index);
    if (!json_is_object(message)) {
        return server_reject(request, "an object with a 'role' and a 'content'");
    }
    LW_TRY(read_role(request, index, server_member(message, "role")));
    for (size_t i = 0; i < LW_COUNT(unread); i++) {
        json_t *value = server_member(message, unread[i]);
        if (value && (!json_is_array(value) || json_array_size(value) > 0)) {
            server_name(request, "messages[%zu].%s", index, unread[i]);
            return server_lack(request, i == 0 ? "use 'tool_calls'" : "the model reads only text");
        }
    }

    LW_TRY(read_details(request, index, message));

    json_t *content = content_of(message);
    request->messages[index].parts = parts;
    request->messages[index].part_count = json_is_array(content) ? json_array_size(content) : 1;
    for (size_t i = 0; i < json_array_size(content); i++) {
        server_name(request, "messages[%zu].content[%zu]", index, i);
        LW_TRY(read_part(&parts[i], request, json_array_get(content, i)));
        *listed_bytes += parts[i].length + (parts[i].source ? strlen(parts[i].source) + 1 : 0);
    }
    if (!content || json_is_string(content)) {
        *parts = text_part(content, NULL);
    } else if (!json_is_array(content)) {
        server_name(request, "messages[%zu].content", index);
        return server_reject(request, "a string, a list of parts, or null");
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

lw_status server_read_messages(server_request *request, const char *key, json_t *messages)
{
    server_name(request, "%s", key);
    LW_TRY(messages ? check_memory(json_object_set(request->json.node, key, messages) == 0)
                    : LW_FAIL(LW_ERROR_ARGUMENT, "'%s' is missing", key));
    size_t count = json_array_size(messages);
    if (count == 0) {
        return server_reject(request, "a list of at least one message");
    }
    size_t parts = 0;
    for (size_t i = 0; i < count; i++) {
        parts += lw_max(json_array_size(content_of(json_array_get(messages, i))), 1);
    }
    LW_TRY(server_request_allocate(request, &request->messages, count, sizeof(lw_chat_message)));
    LW_TRY(server_request_allocate(request, &request->parts, parts, sizeof(lw_chat_part)));
    request->message_count = count;
    request->prompt_count = 1;
    size_t listed_bytes = 0;
    for (size_t i = 0, used = 0; i < count; used += request->messages[i++].part_count) {
        LW_TRY(read_message(request, i, json_array_get(messages, i), request->parts + used, &listed_bytes));
    }
    return join_parts(request, messages, listed_bytes);
}

/* A list is emptied, since its ids take far more room than their copies in `tokens`. */
static bool read_prompt(lw_chat_part *out, const server_request *request, json_t *prompt, lw_token *tokens)
{
    if (json_is_string(prompt)) {
        *out = (lw_chat_part){.text = json_string_value(prompt), .length = json_string_length(prompt)};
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

lw_status server_read_prompts(server_request *request, json_t *value)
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
                           "'%s' must be a string, a list of token ids from 0 to %zu, or a list of those",
                           request->param, request->vocabulary - 1);
        }
        used += part->tokens ? part->length : 0;
    }
    return LW_OK;
}
