/* The responses of Anthropic's Messages API. Each function here takes over the JSON that it is given to hold.
 */
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/json_text.h"
#include "server/api/dialects.h"

typedef struct content_writer {
    server_response *response;
    char *text;
} content_writer;

static lw_status parse_count(server_request *request)
{
    LW_TRY(server_anthropic_parse(request));
    request->purpose = SERVER_COUNTS_TOKENS;
    request->heading.streams = false;
    return LW_OK;
}

static json_t *make_block(const server_response *response, const server_block *block)
{
    switch (block->kind) {
    case SERVER_BLOCK_REASONING:
        return json_pack("{ss so ss}", "type", "thinking", "thinking", server_block_text(block), "signature",
                         "");
    case SERVER_BLOCK_TEXT:
        return json_pack("{ss so}", "type", "text", "text", server_block_text(block));
    default:
        return json_pack("{ss so sO so}", "type", "tool_use", "id",
                         server_make_id("toolu", &response->heading, 0, block->index), "name", block->name,
                         "input", block->length > 0 ? server_block_arguments(block) : json_object());
    }
}

static json_t *make_usage(const server_usage *usage)
{
    return json_pack("{sI sI si sI}", "input_tokens", (json_int_t)(usage->prompt - usage->reused),
                     "cache_read_input_tokens", (json_int_t)usage->reused, "cache_creation_input_tokens", 0,
                     "output_tokens", (json_int_t)usage->completion);
}

static json_t *make_ending(const server_blocks *blocks)
{
    const char *reason = blocks->has_calls ? "tool_use" : "end_turn";
    reason = blocks->stop ? "stop_sequence" : reason;
    reason = server_blocks_are_cut(blocks) ? "max_tokens" : reason;
    return json_pack("{ss? sO?}", "stop_reason", blocks->has_finished ? reason : NULL, "stop_sequence",
                     blocks->stop);
}

static json_t *make_message(const server_response *response, const server_event *event)
{
    json_t *content = json_array();
    for (size_t i = 0; i < response->blocks.count; i++) {
        content = lw_json_append(content, make_block(response, &response->blocks.items[i]));
    }
    json_t *message =
        json_pack("{ss ss ss so so so sO*}", "id", response->heading.id, "type", "message", "role",
                  "assistant", "model", lw_json_text(response->heading.model), "content", content, "usage",
                  make_usage(&event->usage), "longwave", event->state);
    if (json_object_update_new(message, make_ending(&response->blocks)) != 0) {
        json_decref(message);
        return NULL;
    }
    return message;
}

static bool open_block(void *user, const server_block *block)
{
    content_writer *w = user;
    return server_add_event(&w->text, json_pack("{ss sI so}", "type", "content_block_start", "index",
                                                (json_int_t)block->index, "content_block",
                                                make_block(w->response, block)));
}

static bool add_to_block(void *user, const server_block *block, lw_string more)
{
    static const char *const names[][2] = {[SERVER_BLOCK_REASONING] = {"thinking_delta", "thinking"},
                                           [SERVER_BLOCK_TEXT] = {"text_delta", "text"},
                                           [SERVER_BLOCK_CALL] = {"input_json_delta", "partial_json"}};

    content_writer *w = user;
    return server_add_event(&w->text,
                            json_pack("{ss sI s{ss ss%}}", "type", "content_block_delta", "index",
                                      (json_int_t)block->index, "delta", "type", names[block->kind][0],
                                      names[block->kind][1], more.text, more.length));
}

static bool close_block(void *user, const server_block *block)
{
    content_writer *w = user;
    return server_add_event(
        &w->text, json_pack("{ss sI}", "type", "content_block_stop", "index", (json_int_t)block->index));
}

static bool write_event(content_writer *w, const server_event *event)
{
    static const server_block_writer writer = {open_block, add_to_block, close_block};

    server_response *response = w->response;
    bool streams = response->heading.streams;
    if (event->kind == SERVER_EVENT_START) {
        return !streams || server_add_event(&w->text, json_pack("{ss so}", "type", "message_start", "message",
                                                                make_message(response, event)));
    }
    if (event->kind == SERVER_EVENT_END) {
        return server_add_event(&w->text, json_pack("{ss so so sO*}", "type", "message_delta", "delta",
                                                    make_ending(&response->blocks), "usage",
                                                    make_usage(&event->usage), "longwave", event->state)) &&
               server_add_event(&w->text, json_pack("{ss}", "type", "message_stop"));
    }
    return server_blocks_take(&response->blocks, event, streams ? &writer : NULL, w);
}

static char *on_event(server_response *response, const server_event *event)
{
    if (event->kind == SERVER_EVENT_NOTE) {
        return server_print_comment(event);
    }
    if (event->kind == SERVER_EVENT_END && !response->heading.streams) {
        bool counts = response->route->parse == parse_count;
        return server_print_json("",
                                 counts ? json_pack("{sI}", "input_tokens", (json_int_t)event->usage.prompt)
                                        : make_message(response, event),
                                 "\n");
    }
    content_writer w = {response, lw_format("%s", "")};
    if (w.text && write_event(&w, event)) {
        return w.text;
    }
    free(w.text);
    return NULL;
}

static char *on_error(const server_fault *fault, bool streams)
{
    static const struct {
        unsigned status;
        const char *type;
    } types[] = {{401, "authentication_error"}, {403, "permission_error"}, {404, "not_found_error"},
                 {413, "request_too_large"},    {429, "rate_limit_error"}, {503, "overloaded_error"}};

    const char *type = fault->status >= 500 ? "api_error" : "invalid_request_error";
    for (size_t i = 0; i < LW_COUNT(types); i++) {
        type = types[i].status == fault->status ? types[i].type : type;
    }
    json_t *error = json_pack("{ss s{ss so}}", "type", "error", "error", "type", type, "message",
                              lw_json_text(fault->message));
    return server_print_json(streams ? "event: error\ndata: " : "", error, streams ? "\n\n" : "\n");
}

static const server_route routes[] = {
    {"/v1/messages", "msg", .parse = server_anthropic_parse},
    {"/v1/messages/count_tokens", "msg", .parse = parse_count},
    {"/v1/messages/", .refusal = "messages are only answered one by one, at /v1/messages"},
    {0},
};

const server_dialect server_anthropic = {routes, on_event, on_error, SERVER_EVENT_STREAM,
                                         server_asks_for_stream};
