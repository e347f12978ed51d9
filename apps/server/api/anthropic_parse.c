/* The requests of Anthropic's Messages API. */
#include "base/error.h"
#include "server/api/dialects.h"
#include "server/api/parameters.h"

/* An agent sends this line, with other digits each time, so that no state would ever be reused. */
#define BILLING_LINE "x-anthropic-billing-header:"

static const char *const harmless[] = {"metadata", "service_tier", "cache_control", "context_management",
                                       NULL};

static lw_status add_text(server_request *request, json_t *parts, json_t *block)
{
    json_t *type = server_member(block, "type");
    json_t *source = server_member(block, "source");
    if (server_is_word(type, "document") && server_is_word(server_member(source, "type"), "text")) {
        return server_add_paragraph(request, parts, server_member(source, "data"),
                                    server_member(block, "title"));
    }
    if (json_is_string(type) && !server_is_word(type, "text")) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "'%s' has a block of the type \"%.40s\", but the model reads only text",
                       request->param, json_string_value(type));
    }
    json_t *text = server_member(block, "text");
    bool is_billing = json_is_string(text) &&
                      strncmp(json_string_value(text), BILLING_LINE, strlen(BILLING_LINE)) == 0 &&
                      !strchr(json_string_value(text), '\n');
    return is_billing ? LW_OK : server_add_paragraph(request, parts, text, source);
}

/* A string, or a list of blocks of text. */
static lw_status add_message(server_request *request, json_t *messages, json_t *fields, json_t *content)
{
    LW_TRY(server_add_message(messages, fields));
    json_t *parts = server_member(fields, "content");
    for (size_t i = 0; i < json_array_size(content); i++) {
        LW_TRY(add_text(request, parts, json_array_get(content, i)));
    }
    return !content || json_is_array(content) ? LW_OK : server_add_paragraph(request, parts, content, NULL);
}

static lw_status add_block(server_request *request, json_t *message, json_t *block)
{
    json_t *type = server_member(block, "type");
    if (server_is_word(type, "tool_use")) {
        return server_add_message(server_member(message, "tool_calls"),
                                  json_pack("{sO* s{sO* sO*}}", "id", server_member(block, "id"), "function",
                                            "name", server_member(block, "name"), "arguments",
                                            server_member(block, "input")));
    }
    if (server_is_word(type, "thinking") || server_is_word(type, "redacted_thinking")) {
        json_t *text = server_member(block, "thinking");
        return !text || json_object_set(message, "reasoning_content", text) == 0
                   ? LW_OK
                   : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the messages");
    }
    return add_text(request, server_member(message, "content"), block);
}

/* Results become messages of their own, before whatever else the user says. */
static lw_status add_turn(server_request *request, json_t *messages, json_t *turn)
{
    json_t *role = server_member(turn, "role");
    json_t *content = server_member(turn, "content");
    LW_TRY(role && content ? LW_OK : server_reject(request, "an object with a 'role' and a 'content'"));
    if (!json_is_array(content)) {
        return add_message(request, messages, json_pack("{sO s[]}", "role", role, "content"), content);
    }
    json_t *message = NULL;
    for (size_t i = 0; i < json_array_size(content); i++) {
        json_t *block = json_array_get(content, i);
        if (server_is_word(server_member(block, "type"), "tool_result")) {
            json_t *result = json_pack("{ss sO* s[]}", "role", "tool", "tool_call_id",
                                       server_member(block, "tool_use_id"), "content");
            LW_TRY(add_message(request, messages, result, server_member(block, "content")));
            continue;
        }
        if (!message) {
            message = json_pack("{sO s[] s[]}", "role", role, "content", "tool_calls");
            LW_TRY(server_add_message(messages, message));
        }
        LW_TRY(add_block(request, message, block));
    }
    return LW_OK;
}

static lw_status translate(server_parameters *p, json_t *messages)
{
    server_request *request = p->request;
    json_t *system = server_take(p, "system");
    LW_TRY(system ? add_message(request, messages, json_pack("{ss s[]}", "role", "system", "content"), system)
                  : LW_OK);
    json_t *turns = server_take(p, "messages");
    LW_TRY(json_array_size(turns) > 0 ? LW_OK : server_reject(request, "a list of at least one message"));
    for (size_t i = 0; i < json_array_size(turns); i++) {
        server_name(request, "messages[%zu]", i);
        LW_TRY(add_turn(request, messages, json_array_get(turns, i)));
    }
    return LW_OK;
}

static lw_status read_tool_choice(server_request *request, json_t *choice)
{
    json_t *type = server_member(choice, "type");
    if (server_is_word(type, "tool")) {
        return server_choose_tool(request, server_member(choice, "name"));
    }
    bool is_any = server_is_word(type, "any");
    LW_TRY(!choice || is_any || server_is_word(type, "auto") || server_is_word(type, "none")
               ? lw_tools_choose(&request->tools, is_any ? "required" : json_string_value(type))
               : server_reject(request, "an object whose 'type' is auto, any, tool or none"));
    return server_get_flag(&request->tools.calls_once, request,
                           server_member(choice, "disable_parallel_tool_use"));
}

lw_status server_anthropic_parse(server_request *request)
{
    server_parameters p = {request, .object = request->json.node};
    LW_TRY(server_translate_messages(&p, "messages", translate));
    LW_TRY(server_read_sampling(&p, 1));
    LW_TRY(server_read_max_tokens(request, server_take(&p, "max_tokens")));
    LW_TRY(server_read_stop(request, server_take(&p, "stop_sequences")));
    LW_TRY(server_read_tools(request, server_take(&p, "tools")));
    LW_TRY(read_tool_choice(request, server_take(&p, "tool_choice")));
    json_t *format = server_take(&p, "output_format");
    json_t *newer = server_member(server_take(&p, "output_config"), "format");
    LW_TRY(server_read_format(request, newer ? newer : format));

    /* The API's models think only when they are asked to. */
    json_t *thinking = server_take(&p, "thinking");
    if (thinking || request->thinking == LW_THINK_DEFAULT) {
        request->thinking = !thinking || server_is_word(server_member(thinking, "type"), "disabled")
                                ? LW_THINK_OFF
                                : LW_THINK_ON;
    }
    LW_TRY(server_get_flag(&request->heading.streams, request, server_take(&p, "stream")));
    server_name(request, "messages");
    return server_warn_of_rest(&p, harmless);
}
