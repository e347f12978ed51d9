#include "server/api/request.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "formats/json_text.h"

enum {
    MOST_CONTAINERS = 1 << 19 /* JSON objects and lists, each of which takes some 200 bytes once parsed */
};

lw_status server_request_allocate(server_request *request, void *pointer, size_t count, size_t item_bytes)
{
    LW_TRY(lw_meter_take(request->meter, count * item_bytes));
    void *items = lw_alloc(count + 1, item_bytes);
    memcpy(pointer, &items, sizeof items);
    return items ? LW_OK : LW_ERROR_MEMORY;
}

lw_status server_request_parse(server_request *request, server_parse_fn parse, char *body, size_t length)
{
    request->body_bytes = length;
    request->choices = 1;
    lw_status status = lw_json_parse_within(&request->json, body, length, "the request's body",
                                            MOST_CONTAINERS, request->meter);
    free(body);
    lw_meter_give_back(request->meter, length);
    LW_TRY(status);
    json_t *model = lw_json_find(&request->json, "model");
    if (model && !json_is_string(model)) {
        (void)snprintf(request->param, sizeof request->param, "model");
        return LW_FAIL(LW_ERROR_ARGUMENT, "'model' must be a string");
    }
    LW_TRY(request->choose_model ? request->choose_model(request->user, json_string_value(model)) : LW_OK);
    return parse(request);
}

lw_status server_request_warn(server_request *request, const char *line)
{
    request->warnings =
        lw_json_append(request->warnings ? request->warnings : json_array(), lw_json_text(line));
    return request->warnings ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for a warning");
}

void server_request_free(server_request *request)
{
    free(request->messages);
    free(request->parts);
    free(request->tokens);
    free(request->texts);
    free(request->biases);
    lw_tools_free(&request->tools);
    lw_schema_free(request->schema);
    json_decref(request->warnings);
    lw_json_free(&request->json);
}

static lw_status compose_chat(lw_prompt *prompt, const server_request *request, const lw_chat_setup *setup,
                              const lw_chat_message *messages, size_t count)
{
    lw_chat_setup own = *setup;
    own.format.tools = &request->tools;
    own.format.thinking = request->thinking;
    own.format.variables = request->variables;
    return lw_prompt_compose_chat(prompt, &own, messages, count);
}

lw_status server_request_compose(lw_prompt *prompt, const server_request *request, const lw_chat_setup *setup,
                                 size_t index)
{
    prompt->is_whole = request->is_whole;
    prompt->is_scored = request->echo && request->logprobs;
    prompt->schema = request->schema;
    return request->messages ? compose_chat(prompt, request, setup, request->messages, request->message_count)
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
    messages[count] = (lw_chat_message){"assistant", &parts[0], .part_count = 1};
    messages[count + 1] = (lw_chat_message){"user", &parts[1], .part_count = 1};
    lw_status status = compose_chat(prompt, request, setup, messages, count + 2);
    free(messages);
    lw_meter_give_back(prompt->meter, count * sizeof(lw_chat_message));
    return status;
}
