/* The responses of OpenAI's Responses API. Each function here takes over the JSON that it is given to hold.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "formats/json_text.h"
#include "server/api/dialects.h"
#include "server/api/openai.h"

static const struct {
    const char *id_prefix;
    const char *part;  /* its type */
    const char *event; /* of its text */
} kinds[] = {[SERVER_BLOCK_REASONING] = {"rs", "reasoning_text", "reasoning_text"},
             [SERVER_BLOCK_TEXT] = {"msg", "output_text", "output_text"},
             [SERVER_BLOCK_CALL] = {"fc", NULL, "function_call_arguments"}};

typedef struct item_writer {
    server_response *response;
    char *text;
} item_writer;

static json_t *make_part(const server_block *block)
{
    json_t *part = json_pack("{ss so}", "type", kinds[block->kind].part, "text", server_block_text(block));
    return block->kind == SERVER_BLOCK_TEXT ? lw_json_set(part, "annotations", json_array()) : part;
}

static json_t *id_of(const server_response *response, const server_block *block)
{
    return server_make_id(kinds[block->kind].id_prefix, &response->heading, 0, block->index);
}

static json_t *make_item(const server_response *response, const server_block *block, bool is_done)
{
    json_t *item = NULL;
    if (block->kind == SERVER_BLOCK_CALL) {
        item = json_pack("{ss so sO so}", "type", "function_call", "call_id",
                         server_make_id("call", &response->heading, 0, block->index), "name", block->name,
                         "arguments", server_block_text(block));
    } else {
        item = block->kind == SERVER_BLOCK_TEXT ? json_pack("{ss ss}", "type", "message", "role", "assistant")
                                                : json_pack("{ss s[]}", "type", "reasoning", "summary");
        item = lw_json_set(item, "content",
                           is_done ? lw_json_append(json_array(), make_part(block)) : json_array());
    }
    const server_blocks *blocks = &response->blocks;
    const char *status =
        server_blocks_are_cut(blocks) && block->index + 1 == blocks->count ? "incomplete" : "completed";
    return lw_json_set(lw_json_set(item, "id", id_of(response, block)), "status",
                       json_string(is_done ? status : "in_progress"));
}

static json_t *make_usage(const server_usage *usage)
{
    return json_pack("{sI s{sI si} sI s{sI} sI}", "input_tokens", (json_int_t)usage->prompt,
                     "input_tokens_details", "cached_tokens", (json_int_t)usage->reused, "cache_write_tokens",
                     0, "output_tokens", (json_int_t)usage->completion, "output_tokens_details",
                     "reasoning_tokens", (json_int_t)usage->reasoning, "total_tokens",
                     (json_int_t)usage->prompt + (json_int_t)usage->completion);
}

/* The request's settings are not repeated. The keys that clients insist on have their defaults. */
static json_t *make_response(const server_response *response, const server_event *event)
{
    const server_blocks *blocks = &response->blocks;
    json_t *output = json_array();
    for (size_t i = 0; i < blocks->count; i++) {
        output = lw_json_append(output, make_item(response, &blocks->items[i], true));
    }
    bool is_end = event->kind == SERVER_EVENT_END;
    bool is_cut = server_blocks_are_cut(blocks);
    const char *status = is_cut ? "incomplete" : "completed";
    return json_pack("{ss ss sI so ss so sn so so sb ss s[] sO*}", "id", response->heading.id, "object",
                     "response", "created_at", (json_int_t)response->heading.created, "model",
                     lw_json_text(response->heading.model), "status", is_end ? status : "in_progress",
                     "output", output, "error", "incomplete_details",
                     is_cut ? json_pack("{ss}", "reason", "max_output_tokens") : json_null(), "usage",
                     is_end ? make_usage(&event->usage) : json_null(), "parallel_tool_calls", true,
                     "tool_choice", "auto", "tools", "longwave", event->state);
}

static bool send_event(item_writer *w, const char *subject, const char *stage, json_t *fields)
{
    fields = lw_json_set(fields, "type", json_sprintf("response.%s%s", subject, stage));
    return server_add_event(
        &w->text, lw_json_set(fields, "sequence_number", json_integer((json_int_t)w->response->events++)));
}

/* An event about a block's one part, or about a call's arguments. */
static bool send_inner(item_writer *w, const server_block *block, const char *subject, const char *stage,
                       const char *key, json_t *value)
{
    json_t *fields = json_pack("{so sI so}", "item_id", id_of(w->response, block), "output_index",
                               (json_int_t)block->index, key, value);
    fields =
        block->kind == SERVER_BLOCK_CALL ? fields : lw_json_set(fields, "content_index", json_integer(0));
    fields = strcmp(subject, "output_text") == 0 ? lw_json_set(fields, "logprobs", json_array()) : fields;
    return send_event(w, subject, stage, fields);
}

static bool send_item(item_writer *w, const server_block *block, bool is_done)
{
    return send_event(w, "output_item", is_done ? ".done" : ".added",
                      json_pack("{sI so}", "output_index", (json_int_t)block->index, "item",
                                make_item(w->response, block, is_done)));
}

static bool open_item(void *w, const server_block *block)
{
    return send_item(w, block, false) &&
           (block->kind == SERVER_BLOCK_CALL ||
            send_inner(w, block, "content_part", ".added", "part", make_part(block)));
}

static bool add_to_item(void *w, const server_block *block, lw_string more)
{
    return send_inner(w, block, kinds[block->kind].event, ".delta", "delta",
                      json_stringn(more.text, more.length));
}

static bool close_item(void *w, const server_block *block)
{
    bool is_call = block->kind == SERVER_BLOCK_CALL;
    return send_inner(w, block, kinds[block->kind].event, ".done", is_call ? "arguments" : "text",
                      server_block_text(block)) &&
           (is_call || send_inner(w, block, "content_part", ".done", "part", make_part(block))) &&
           send_item(w, block, true);
}

static bool send_response(item_writer *w, const char *stage, const server_event *event)
{
    return send_event(w, stage, "", json_pack("{so}", "response", make_response(w->response, event)));
}

static char *on_event(server_response *response, const server_event *event)
{
    static const server_block_writer writer = {open_item, add_to_item, close_item};

    if (event->kind == SERVER_EVENT_NOTE) {
        return server_print_comment(event);
    }
    bool streams = response->heading.streams;
    if (event->kind == SERVER_EVENT_END && !streams) {
        return server_print_json("", make_response(response, event), "\n");
    }
    item_writer w = {response, lw_format("%s", "")};
    bool has_worked = w.text != NULL;
    if (event->kind == SERVER_EVENT_START) {
        has_worked =
            has_worked &&
            (!streams || (send_response(&w, "created", event) && send_response(&w, "in_progress", event)));
    } else if (event->kind == SERVER_EVENT_END) {
        has_worked =
            has_worked &&
            send_response(&w, server_blocks_are_cut(&response->blocks) ? "incomplete" : "completed", event);
    } else {
        has_worked = has_worked && server_blocks_take(&response->blocks, event, streams ? &writer : NULL, &w);
    }
    if (!has_worked) {
        free(w.text);
    }
    return has_worked ? w.text : NULL;
}

/* The API's event is flat, but OpenAI's client raises only for one that has an `error`. */
static char *on_error(const server_fault *fault, bool streams)
{
    if (!streams) {
        return server_openai_on_error(fault, false);
    }
    json_t *error = json_pack("{ss ss? so}", "type", "error", "code", fault->code, "message",
                              lw_json_text(fault->message));
    char *text = NULL;
    return server_add_event(&text, lw_json_set(error, "error", json_copy(error))) ? text : NULL;
}

static const server_route routes[] = {
    {"/v1/responses", "resp", .parse = server_responses_parse},
    {"/v1/responses/", .refusal = "no response is stored"},
    {0},
};

const server_dialect server_responses = {routes, on_event, on_error, SERVER_EVENT_STREAM,
                                         server_asks_for_stream};
