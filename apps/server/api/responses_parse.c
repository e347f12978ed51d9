/* The requests of OpenAI's Responses API. */
#include "base/error.h"
#include "server/api/dialects.h"
#include "server/api/parameters.h"

#define NOT_STORED "no response is stored; send the whole history as 'input'"

static const char *const harmless[] = {"user",
                                       "metadata",
                                       "store",
                                       "service_tier",
                                       "safety_identifier",
                                       "prompt_cache_key",
                                       "prompt_cache_options",
                                       "prompt_cache_retention",
                                       "include",
                                       "truncation",
                                       "stream_options",
                                       "client_metadata",
                                       NULL};

/* Text, or a list of parts that have text. */
static lw_status add_content(server_request *request, json_t *parts, json_t *content)
{
    for (size_t i = 0; i < json_array_size(content); i++) {
        json_t *part = json_array_get(content, i);
        json_t *type = server_member(part, "type");
        json_t *text = server_member(part, server_is_word(type, "refusal") ? "refusal" : "text");
        if (!text && json_is_string(type)) {
            return LW_FAIL(LW_ERROR_UNSUPPORTED,
                           "'%s' has a part of the type \"%.40s\", but the model reads only text",
                           request->param, json_string_value(type));
        }
        LW_TRY(server_add_paragraph(request, parts, text, server_member(part, "source")));
    }
    return json_is_array(content) ? LW_OK : server_add_paragraph(request, parts, content, NULL);
}

static json_t *last_of(const json_t *messages)
{
    return json_array_get(messages, json_array_size(messages) - 1);
}

static lw_status add_message(server_request *request, json_t *messages, json_t *fields, json_t *content)
{
    LW_TRY(server_add_message(messages, fields));
    return add_content(request, server_member(fields, "content"), content);
}

/* A reply's reasoning, text and calls are items in a row, and become one message. */
static lw_status open_reply(json_t *messages, bool is_call)
{
    json_t *last = last_of(messages);
    bool goes_on = server_is_word(server_member(last, "role"), "assistant") &&
                   (is_call || json_array_size(server_member(last, "tool_calls")) == 0);
    return goes_on ? LW_OK
                   : server_add_message(
                         messages, json_pack("{ss s[] s[]}", "role", "assistant", "content", "tool_calls"));
}

static lw_status add_reasoning(json_t *messages, json_t *item)
{
    json_t *text = server_member(json_array_get(server_member(item, "content"), 0), "text");
    LW_TRY(json_is_string(text) ? open_reply(messages, false) : LW_OK);
    return !json_is_string(text) || json_object_set(last_of(messages), "reasoning_content", text) == 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the messages");
}

static lw_status add_item(server_request *request, json_t *messages, json_t *item)
{
    json_t *type = server_member(item, "type");
    json_t *role = server_member(item, "role");
    json_t *id = server_member(item, "call_id");
    if (server_is_word(type, "function_call")) {
        LW_TRY(open_reply(messages, true));
        return server_add_message(server_member(last_of(messages), "tool_calls"),
                                  json_pack("{sO* sO}", "id", id, "function", item));
    }
    if (server_is_word(type, "function_call_output")) {
        return add_message(request, messages,
                           json_pack("{ss sO* s[]}", "role", "tool", "tool_call_id", id, "content"),
                           server_member(item, "output"));
    }
    if (server_is_word(type, "reasoning")) {
        return add_reasoning(messages, item);
    }
    if (type && !server_is_word(type, "message")) {
        return server_lack(request, "only messages, reasoning, and functions' calls and outputs can be read");
    }
    if (server_is_word(role, "assistant")) {
        LW_TRY(open_reply(messages, false));
        return add_content(request, server_member(last_of(messages), "content"),
                           server_member(item, "content"));
    }
    LW_TRY(server_is_word(role, "user") || server_is_word(role, "system") || server_is_word(role, "developer")
               ? LW_OK
               : server_reject(request, "an item with a 'type', or a message with a 'role'"));
    return add_message(request, messages, json_pack("{sO s[]}", "role", role, "content"),
                       server_member(item, "content"));
}

static lw_status translate(server_parameters *p, json_t *messages)
{
    server_request *request = p->request;
    json_t *instructions = server_take(p, "instructions");
    LW_TRY(instructions ? add_message(request, messages, json_pack("{ss s[]}", "role", "system", "content"),
                                      instructions)
                        : LW_OK);
    json_t *input = server_take(p, "input");
    if (!json_is_array(input)) {
        return add_message(request, messages, json_pack("{ss s[]}", "role", "user", "content"), input);
    }
    for (size_t i = 0; i < json_array_size(input); i++) {
        server_name(request, "input[%zu]", i);
        LW_TRY(add_item(request, messages, json_array_get(input, i)));
    }
    return LW_OK;
}

lw_status server_responses_parse(server_request *request)
{
    server_parameters p = {request, .object = request->json.node};
    LW_TRY(server_take_none(&p, "previous_response_id", NOT_STORED));
    LW_TRY(server_take_none(&p, "conversation", NOT_STORED));
    LW_TRY(server_take_none(&p, "background", NOT_STORED));
    LW_TRY(server_take_none(&p, "prompt", "no prompt is stored; send 'instructions'"));
    LW_TRY(server_translate_messages(&p, "input", translate));
    LW_TRY(server_read_sampling(&p, 1));
    LW_TRY(server_read_max_tokens(request, server_take(&p, "max_output_tokens")));
    LW_TRY(server_read_tools(request, server_take(&p, "tools")));
    LW_TRY(server_read_tool_choice(&p));
    LW_TRY(server_read_format(request, server_member(server_take(&p, "text"), "format")));
    LW_TRY(server_read_effort(request, server_member(server_take(&p, "reasoning"), "effort")));
    LW_TRY(server_get_flag(&request->heading.streams, request, server_take(&p, "stream")));
    server_name(request, "input");
    return server_warn_of_rest(&p, harmless);
}
