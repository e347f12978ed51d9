/* The requests of Ollama's API. */
#include "base/error.h"
#include "server/api/dialects.h"
#include "server/api/parameters.h"

#define USUAL_TEMPERATURE 0.8F

/* A prompt is never cut, and the operator sizes the machine. */
static const char *const harmless[] = {"keep_alive", "truncate", "shift", NULL};
static const char *const harmless_options[] = {"num_ctx",    "num_keep", "num_batch", "num_gpu", "main_gpu",
                                               "num_thread", "use_mmap", "use_mlock", NULL};

static lw_status read_options(server_request *request, json_t *options)
{
    LW_TRY(!options || json_is_object(options) ? LW_OK : server_reject(request, "an object"));
    server_parameters p = {request, .object = options};
    LW_TRY(server_read_sampling(&p, USUAL_TEMPERATURE));
    json_t *most = server_take(&p, "num_predict");
    request->max_tokens = json_number_value(most) < 0 ? LW_TO_THE_END : request->max_tokens;
    LW_TRY(json_number_value(most) < 0 ? LW_OK : server_read_max_tokens(request, most));
    LW_TRY(server_read_stop(request, server_take(&p, "stop")));
    return server_warn_of_rest(&p, harmless_options);
}

/* `input` is the parameter that the prompt comes from. */
static lw_status read_common(server_parameters *p, const char *input)
{
    server_request *request = p->request;
    LW_TRY(read_options(request, server_take(p, "options")));
    json_t *format = server_take(p, "format");
    if (json_is_object(format) || server_is_word(format, "json")) {
        LW_TRY(server_read_schema(request, json_is_object(format) ? format : NULL));
    } else if (format && !server_is_word(format, "")) {
        return server_reject(request, "\"json\", or a JSON Schema");
    }
    LW_TRY(server_read_effort(request, server_take(p, "think")));
    LW_TRY(server_take_none(p, "logprobs", "ask for them at /v1/chat/completions"));
    request->heading.streams = true;
    LW_TRY(server_get_flag(&request->heading.streams, request, server_take(p, "stream")));
    request->purpose = request->prompt_count > 0 ? SERVER_COMPLETES : SERVER_LOADS;
    server_name(request, "%s", input);
    return server_warn_of_rest(p, harmless);
}

static lw_status copy_member(json_t *object, const char *from, const char *to)
{
    json_t *value = server_member(object, from);
    return !value || json_object_set(object, to, value) == 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the messages");
}

lw_status server_ollama_parse_chat(server_request *request)
{
    server_parameters p = {request, .object = request->json.node};
    json_t *messages = server_take(&p, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++) {
        LW_TRY(copy_member(json_array_get(messages, i), "thinking", "reasoning_content"));
        LW_TRY(copy_member(json_array_get(messages, i), "tool_name", "name"));
    }
    bool has_none = !messages || (json_is_array(messages) && json_array_size(messages) == 0);
    LW_TRY(has_none ? LW_OK : server_read_messages(request, "messages", messages));
    LW_TRY(server_read_tools(request, server_take(&p, "tools")));
    return read_common(&p, "messages");
}

static lw_status translate_prompt(server_parameters *p, json_t *messages)
{
    json_t *system = json_object_get(p->object, "system");
    if (json_string_length(system) > 0) {
        LW_TRY(server_add_message(messages, json_pack("{ss sO}", "role", "system", "content", system)));
    }
    return server_add_message(
        messages, json_pack("{ss sO}", "role", "user", "content", json_object_get(p->object, "prompt")));
}

lw_status server_ollama_parse_generate(server_request *request)
{
    server_parameters p = {request, .object = request->json.node};
    LW_TRY(server_take_none(&p, "images", "the model reads only text"));
    LW_TRY(server_take_none(&p, "suffix", "the model only goes on from the end of a text"));
    LW_TRY(server_take_none(&p, "template", "send the text as it is to be read, with 'raw'"));
    LW_TRY(server_take_none(&p, "context", "send the whole history to /api/chat"));
    bool is_raw = false;
    LW_TRY(server_get_flag(&is_raw, request, server_take(&p, "raw")));
    json_t *system = server_take(&p, "system");
    LW_TRY(!system || json_is_string(system) ? LW_OK : server_reject(request, "a string"));
    json_t *prompt = server_take(&p, "prompt");
    LW_TRY(!prompt || json_is_string(prompt) ? LW_OK : server_reject(request, "a string"));
    if (json_string_length(prompt) > 0) {
        LW_TRY(is_raw ? server_read_prompts(request, prompt)
                      : server_translate_messages(&p, "prompt", translate_prompt));
    }
    return read_common(&p, "prompt");
}
