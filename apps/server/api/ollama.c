/* The routes and responses of Ollama's API. Each function here takes over the JSON that it is given to hold.
 */
#include <inttypes.h>
#include <xxhash.h>

#include "base/memory.h"
#include "formats/json_text.h"
#include "server/api/dialects.h"

/* Clients tell by this whether there are tools, schemas and thinking. */
#define LIKE_VERSION "0.12.0"

static json_t *make_text(lw_string text)
{
    return json_stringn(text.length > 0 ? text.text : "", text.length);
}

static lw_string find_text(const server_blocks *blocks, server_block_kind kind)
{
    for (size_t i = 0; i < blocks->count; i++) {
        if (blocks->items[i].kind == kind) {
            return (lw_string){blocks->items[i].text, blocks->items[i].length};
        }
    }
    return (lw_string){0};
}

static json_t *list_calls(const server_response *response)
{
    json_t *list = json_array();
    for (size_t i = 0; i < response->blocks.count; i++) {
        const server_block *block = &response->blocks.items[i];
        if (block->kind == SERVER_BLOCK_CALL) {
            list = lw_json_append(
                list, json_pack("{so s{sI sO so}}", "id", server_make_id("call", &response->heading, 0, i),
                                "function", "index", (json_int_t)json_array_size(list), "name", block->name,
                                "arguments", server_block_arguments(block)));
        }
    }
    return list;
}

/* A response, or a line of a stream. */
static json_t *make_object(const server_response *response, lw_string reasoning, lw_string text,
                           bool has_calls)
{
    bool is_chat = response->route->parse == server_ollama_parse_chat;
    json_t *object = json_pack("{so so sb}", "model", lw_json_text(response->heading.model), "created_at",
                               server_make_time(response->heading.created), "done", false);
    json_t *words = is_chat ? json_pack("{ss so}", "role", "assistant", "content", make_text(text))
                            : lw_json_set(object, "response", make_text(text));
    words = reasoning.length > 0 ? lw_json_set(words, "thinking", make_text(reasoning)) : words;
    words = has_calls ? lw_json_set(words, "tool_calls", list_calls(response)) : words;
    return is_chat ? lw_json_set(object, "message", words) : words;
}

static json_t *make_last(const server_response *response, const server_event *event)
{
    const server_blocks *blocks = &response->blocks;
    const server_usage *usage = &event->usage;
    json_t *object = response->heading.streams
                         ? make_object(response, (lw_string){0}, (lw_string){0}, false)
                         : make_object(response, find_text(blocks, SERVER_BLOCK_REASONING),
                                       find_text(blocks, SERVER_BLOCK_TEXT), blocks->has_calls);
    const char *reason = server_blocks_are_cut(blocks) ? "length" : "stop";
    json_t *ending = json_pack(
        "{sb ss sI sI sI sI sI sO*}", "done", true, "done_reason", blocks->has_finished ? reason : "load",
        "total_duration", (json_int_t)usage->prompt_nanoseconds + (json_int_t)usage->completion_nanoseconds,
        "prompt_eval_count", (json_int_t)usage->prompt, "prompt_eval_duration",
        (json_int_t)usage->prompt_nanoseconds, "eval_count", (json_int_t)usage->completion, "eval_duration",
        (json_int_t)usage->completion_nanoseconds, "longwave", event->state);
    if (json_object_update_new(object, ending) != 0) {
        json_decref(object);
        return NULL;
    }
    return object;
}

/* Its lines have no comments, and its calls come whole. */
static char *on_event(server_response *response, const server_event *event)
{
    if (event->kind == SERVER_EVENT_END) {
        return server_print_json("", make_last(response, event), "\n");
    }
    if (event->kind != SERVER_EVENT_TEXT && event->kind != SERVER_EVENT_FINISH) {
        return lw_format("%s", "");
    }
    if (!server_blocks_take(&response->blocks, event, NULL, NULL)) {
        return NULL;
    }
    bool has_news = event->reasoning.length + event->text.length > 0 || response->blocks.has_calls;
    return response->heading.streams && has_news
               ? server_print_json(
                     "", make_object(response, event->reasoning, event->text, response->blocks.has_calls),
                     "\n")
               : lw_format("%s", "");
}

static char *on_error(const server_fault *fault, bool streams)
{
    (void)streams;
    return server_print_json("", json_pack("{so}", "error", lw_json_text(fault->message)), "\n");
}

static json_t *make_details(const server_model_card *card)
{
    uint64_t tenths = (card->parameters + 50000000) / 100000000;
    json_t *size = tenths >= 10 ? json_sprintf("%" PRIu64 ".%" PRIu64 "B", tenths / 10, tenths % 10)
                                : json_sprintf("%" PRIu64 "M", card->parameters / 1000000);
    return json_pack("{ss ss s[s] so ss}", "parent_model", "", "family", card->family, "families",
                     card->family, "parameter_size", size, "quantization_level", card->weights);
}

static json_t *list_capabilities(const server_model_card *card)
{
    return json_pack("[sss*]", "completion", "tools", card->thinks ? "thinking" : NULL);
}

/* Clients only tell models apart by the digest, and the weights of one that is not loaded have not been read.
 */
static json_t *list_models(server_fault *fault, const server_settings *settings, const char *rest)
{
    (void)fault, (void)rest;
    json_t *list = json_array();
    for (const server_model_card *card = settings->models; card < settings->models + settings->model_count;
         card++) {
        XXH128_hash_t hash = XXH3_128bits(card->name, strlen(card->name));
        list = lw_json_append(
            list, json_pack("{so so so sI so so so}", "name", lw_json_text(card->name), "model",
                            lw_json_text(card->name), "modified_at", server_make_time(settings->started),
                            "size", (json_int_t)card->bytes, "digest",
                            json_sprintf("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64), "details",
                            make_details(card), "capabilities", list_capabilities(card)));
    }
    return json_pack("{so}", "models", list);
}

static json_t *show_model(server_fault *fault, const server_settings *settings, const char *name)
{
    const server_model_card *card = &settings->models[server_find_model(fault, settings, name)];
    if (fault->status != 0) {
        return NULL;
    }
    return json_pack("{so so so s{ss sI s+I}}", "modified_at", server_make_time(settings->started), "details",
                     make_details(card), "capabilities", list_capabilities(card), "model_info",
                     "general.architecture", card->family, "general.parameter_count",
                     (json_int_t)card->parameters, card->family, ".context_length",
                     (json_int_t)server_context_length(settings));
}

static json_t *show_version(server_fault *fault, const server_settings *settings, const char *rest)
{
    (void)fault, (void)settings, (void)rest;
    return json_pack("{ss ss}", "version", LIKE_VERSION, "longwave", lw_version());
}

static bool asks_for_stream(const char *body, size_t length)
{
    return lw_json_text_flag(body, length, "stream", true);
}

static const server_route routes[] = {
    {"/api/chat", "chat", .parse = server_ollama_parse_chat},
    {"/api/generate", "generate", .parse = server_ollama_parse_generate},
    {"/api/tags", .describe = list_models},
    {"/api/show", .describe = show_model, .is_posted = true},
    {"/api/version", .describe = show_version},
    {"/api/embed", .refusal = "this server makes no embeddings"},
    {"/api/embeddings", .refusal = "this server makes no embeddings"},
    {"/api/", .refusal = "of Ollama's API there are chat, generate, tags, show and version; the models are "
                         "those that the server was started with"},
    {0},
};

const server_dialect server_ollama = {routes, on_event, on_error, "application/x-ndjson", asks_for_stream};
