/* Text to a model's tokens, and back. The answer has the keys of both llama.cpp's server and vLLM. */
#include "base/error.h"
#include "base/memory.h"
#include "formats/json_text.h"
#include "server/api/dialects.h"
#include "server/api/openai.h"
#include "server/api/parameters.h"

/* Each has its own default for a BOS. */
static lw_status parse_text(server_request *request)
{
    server_parameters p = {request, .object = request->json.node};
    json_t *prompt = server_take(&p, "prompt");
    request->adds_bos = prompt != NULL;
    LW_TRY(server_get_flag(&request->adds_bos, request,
                           server_take(&p, prompt ? "add_special_tokens" : "add_special")));
    LW_TRY(server_take_none(&p, "with_pieces", "send each token to /detokenize"));
    json_t *text = server_take(&p, prompt ? "prompt" : "content");
    request->purpose = SERVER_TOKENIZES;
    return json_is_string(text) ? server_read_prompts(request, text) : server_reject(request, "a string");
}

static lw_status parse_tokens(server_request *request)
{
    json_t *tokens = server_take(&(server_parameters){request, .object = request->json.node}, "tokens");
    request->purpose = SERVER_TOKENIZES;
    return json_is_integer(json_array_get(tokens, 0))
               ? server_read_prompts(request, tokens)
               : server_reject(request, "a list of at least one token id");
}

static char *on_event(server_response *response, const server_event *event)
{
    if (event->kind != SERVER_EVENT_END) {
        return lw_format("%s", "");
    }
    json_t *answer =
        response->route->parse == parse_text
            ? json_pack("{sO sI}", "tokens", event->state, "count", (json_int_t)json_array_size(event->state))
            : json_pack("{sO sO}", "content", event->state, "prompt", event->state);
    return server_print_json("", answer, "\n");
}

/* lm-evaluation-harness uses the other two routes only if this one is there. */
static json_t *describe(server_fault *fault, const server_settings *settings, const char *rest)
{
    (void)fault, (void)rest;
    const server_model_card *card = settings->models;
    return json_pack("{so so}", "bos_token", *card->bos ? lw_json_text(card->bos) : json_null(), "eos_token",
                     *card->eos ? lw_json_text(card->eos) : json_null());
}

static bool never_streams(const char *body, size_t length)
{
    (void)body, (void)length;
    return false;
}

static const server_route routes[] = {
    {"/tokenize", "tokens", .parse = parse_text},
    {"/detokenize", "tokens", .parse = parse_tokens},
    {"/tokenizer_info", .describe = describe},
    {0},
};

const server_dialect server_tokens = {routes, on_event, server_openai_on_error, SERVER_EVENT_STREAM,
                                      never_streams};
