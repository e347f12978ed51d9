/* The requests of OpenAI's chat and text completions. */
#include "base/error.h"
#include "server/api/openai.h"
#include "server/api/parameters.h"

enum {
    MOST_ECHO = 8 << 20 /* the body's bytes, times the choices */
};

/* These leave the answer as it is. */
static const char *const harmless[] = {"user",
                                       "metadata",
                                       "store",
                                       "service_tier",
                                       "safety_identifier",
                                       "prediction",
                                       "prompt_cache_key",
                                       "prompt_cache_options",
                                       "prompt_cache_retention",
                                       "cache_prompt",
                                       "keep_alive",
                                       "chat_id",
                                       NULL};

/* What both routes have. It needs the count of the prompts. */
static lw_status read_common(server_parameters *p)
{
    server_request *request = p->request;
    LW_TRY(server_read_sampling(p, 1));
    LW_TRY(server_read_max_tokens(request, server_take(p, "max_tokens")));
    LW_TRY(server_read_stop(request, server_take(p, "stop")));
    LW_TRY(server_read_format(request, server_take(p, "response_format")));
    LW_TRY(server_get_count(&request->choices, request, server_take(p, "n"), 1, SERVER_MOST_CHOICES));
    if (request->choices * request->prompt_count > SERVER_MOST_CHOICES) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'n' times the number of prompts must be at most %d",
                       SERVER_MOST_CHOICES);
    }
    LW_TRY(server_take_none(p, "suffix", "the model only goes on from the end of a text"));
    LW_TRY(server_take_none(p, "grammar", "give a JSON Schema in 'response_format'"));
    LW_TRY(server_take_none(p, "json_schema", "give it in 'response_format'"));
    LW_TRY(server_get_flag(&request->heading.streams, request, server_take(p, "stream")));
    json_t *options = server_take(p, "stream_options");
    LW_TRY(!options || json_is_object(options) ? LW_OK : server_reject(request, "an object"));
    server_name(request, "stream_options.include_usage");
    return server_get_flag(&request->heading.streams_usage, request, server_member(options, "include_usage"));
}

/* `input` is the parameter that the prompts come from. */
static lw_status check_all(server_parameters *p, const char *input)
{
    server_request *request = p->request;
    LW_TRY(server_warn_of_rest(p, harmless));
    server_name(request, "%s", input);
    bool holds_logprobs = request->logprobs && !request->heading.streams;
    uint64_t room =
        SERVER_MOST_LOGPROBS / (request->prompt_count * request->choices * (request->alternatives + 1));
    if (holds_logprobs && request->max_tokens == LW_TO_THE_END) {
        request->max_tokens = room;
    }
    if (holds_logprobs && request->max_tokens > room) {
        server_name(request, "logprobs");
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "'logprobs' could run to more than %d values; stream, or ask for fewer",
                       SERVER_MOST_LOGPROBS);
    }
    if (request->echo && request->body_bytes * request->choices > MOST_ECHO) {
        server_name(request, "echo");
        return LW_FAIL(LW_ERROR_ARGUMENT, "'echo' needs the body's bytes times 'n' to be at most %d",
                       MOST_ECHO);
    }
    return LW_OK;
}

static bool has_question(const server_request *request)
{
    for (size_t i = 0; i < request->message_count; i++) {
        if (strcmp(request->messages[i].role, "user") == 0) {
            return true;
        }
    }
    return false;
}

static lw_status read_thinking(server_parameters *p)
{
    server_request *request = p->request;
    LW_TRY(server_read_effort(request, server_take(p, "reasoning_effort")));
    request->variables = server_take(p, "chat_template_kwargs");
    LW_TRY(!request->variables || json_is_object(request->variables) ? LW_OK
                                                                     : server_reject(request, "an object"));
    json_t *given = server_member(request->variables, "enable_thinking");
    return server_read_effort(request, given ? given : server_member(request->variables, "thinking"));
}

static lw_status refuse_other_output(server_parameters *p)
{
    LW_TRY(server_take_none(p, "functions", "use 'tools'"));
    LW_TRY(server_take_none(p, "audio", "the model writes only text"));
    LW_TRY(server_take_none(p, "echo", "only a text completion has it"));
    json_t *choice = server_take(p, "function_call");
    LW_TRY(!choice || json_is_string(choice) ? LW_OK : server_lack(p->request, "use 'tool_choice'"));
    json_t *kinds = server_take(p, "modalities");
    return !kinds || (json_array_size(kinds) == 1 && server_is_word(json_array_get(kinds, 0), "text"))
               ? LW_OK
               : server_lack(p->request, "the model writes only text");
}

lw_status server_openai_parse_chat(server_request *request)
{
    server_parameters p = {request, .object = request->json.node};
    LW_TRY(server_read_messages(request, "messages", server_take(&p, "messages")));
    LW_TRY(read_common(&p));
    LW_TRY(server_read_max_tokens(request, server_take(&p, "max_completion_tokens")));
    LW_TRY(refuse_other_output(&p));
    LW_TRY(server_read_tools(request, server_take(&p, "tools")));
    LW_TRY(server_read_tool_choice(&p));
    LW_TRY(read_thinking(&p));
    LW_TRY(server_get_flag(&request->is_whole, request, server_take(&p, "whole")));
    if (request->is_whole && !has_question(request)) {
        return server_reject(request, "given together with a message of the user");
    }
    LW_TRY(server_get_flag(&request->logprobs, request, server_take(&p, "logprobs")));
    LW_TRY(server_get_count(&request->alternatives, request, server_take(&p, "top_logprobs"), 0,
                            SERVER_MOST_ALTERNATIVES));
    if (!request->logprobs && request->alternatives > 0) {
        return server_reject(request, "given together with 'logprobs': true");
    }
    return check_all(&p, "messages");
}

lw_status server_openai_parse_text(server_request *request)
{
    server_parameters p = {request, .object = request->json.node};
    json_t *prompts = server_take(&p, "prompt");
    LW_TRY(prompts ? server_read_prompts(request, prompts)
                   : LW_FAIL(LW_ERROR_ARGUMENT, "'prompt' is missing"));
    LW_TRY(read_common(&p));
    LW_TRY(server_take_none(&p, "tools", "only a chat has tools"));
    LW_TRY(server_take_none(&p, "whole", "only a chat has a question"));
    json_t *best_of = server_take(&p, "best_of");
    if (best_of && json_number_value(best_of) != 1 &&
        json_number_value(best_of) != (double)request->choices) {
        return server_lack(request, "completions are not ranked; ask for several with 'n'");
    }
    json_t *logprobs = server_take(&p, "logprobs");
    request->logprobs = logprobs && !json_is_false(logprobs);
    LW_TRY(request->logprobs
               ? server_get_count(&request->alternatives, request, logprobs, 0, SERVER_MOST_ALTERNATIVES)
               : LW_OK);
    LW_TRY(server_get_flag(&request->echo, request, server_take(&p, "echo")));
    return check_all(&p, "prompt");
}
