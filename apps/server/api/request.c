#include "server/api/request.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"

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
    return status == LW_OK ? parse(request) : status;
}

void server_request_free(server_request *request)
{
    free(request->messages);
    free(request->parts);
    free(request->tokens);
    free(request->texts);
    free(request->biases);
    lw_json_free(&request->json);
}

lw_status server_request_compose(lw_prompt *prompt, const server_request *request, const lw_chat_setup *setup,
                                 size_t index)
{
    prompt->is_whole = request->is_whole;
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
