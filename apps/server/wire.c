#include "server/wire.h"

#include <stdio.h>

#include "base/error.h"
#include "common/json_parts.h"

static json_t *make_message(const server_request *request, server_piece piece)
{
    if (!request->stream) {
        return json_pack("{ss ss% sn}", "role", "assistant", "content", piece.text, piece.length, "refusal");
    }
    json_t *delta = piece.is_first ? json_pack("{ss}", "role", "assistant") : json_object();
    return piece.is_first || piece.length > 0
               ? lw_json_set(delta, "content", json_stringn(piece.text, piece.length))
               : delta;
}

json_t *server_wire_choice(const server_request *request, server_piece piece)
{
    json_t *choice = json_pack("{sI}", "index", (json_int_t)piece.index);
    if (request->is_chat) {
        choice = lw_json_set(choice, request->stream ? "delta" : "message", make_message(request, piece));
    } else {
        choice = lw_json_set(choice, "text", json_stringn(piece.text, piece.length));
    }
    choice = lw_json_set(choice, "logprobs", piece.logprobs);
    return lw_json_set(choice, "finish_reason", piece.finish ? json_string(piece.finish) : json_null());
}

static json_t *make_usage(const server_usage *usage)
{
    return json_pack("{sI sI sI s{sI}}", "prompt_tokens", (json_int_t)usage->prompt, "completion_tokens",
                     (json_int_t)usage->completion, "total_tokens",
                     (json_int_t)usage->prompt + (json_int_t)usage->completion, "prompt_tokens_details",
                     "cached_tokens", (json_int_t)usage->reused);
}

json_t *server_wire_response(const server_heading *heading, json_t *choices, const server_usage *usage)
{
    const server_request *request = heading->request;
    const char *chat_object = request->stream ? "chat.completion.chunk" : "chat.completion";
    json_t *response = json_pack(
        "{ss ss sI so so}", "id", heading->id, "object", request->is_chat ? chat_object : "text_completion",
        "created", (json_int_t)heading->created, "model", lw_json_text(heading->model), "choices", choices);
    if (usage || request->include_usage) {
        response = lw_json_set(response, "usage", usage ? make_usage(usage) : json_null());
    }
    return response;
}

static json_t *make_counts(const lw_stream_info *state, size_t reused)
{
    uint64_t pinned = state->pinned < state->tokens ? state->pinned : state->tokens;
    return json_pack("{sI sI sI sI sI}", "exact_tokens", (json_int_t)state->exact_tokens, "folded_tokens",
                     (json_int_t)state->folded_tokens, "dropped_tokens", (json_int_t)state->dropped_tokens,
                     "pinned_tokens", (json_int_t)pinned, "reused_tokens", (json_int_t)reused);
}

static json_t *list_warnings(const lw_stream *stream, size_t unpinned, lw_finish finish)
{
    json_t *list = json_array();
    if (unpinned > 0) {
        list = lw_json_append(
            list,
            json_sprintf(
                "the system prompt is too long to pin whole, so its last %zu tokens are held like other text",
                unpinned));
    }
    lw_recall_info tape = LW_RECALL_INFO_INIT;
    (void)lw_stream_get_recall_info(&tape, stream);
    if (*tape.message) {
        char line[2 * LW_ERROR_BYTES];
        (void)snprintf(line, sizeof line, "%s%s", tape.state == LW_RECALL_FAILED ? "recall is off: " : "",
                       tape.message);
        list = lw_json_append(list, lw_json_text(line));
    }
    if (finish == LW_FINISH_LOOP) {
        list = lw_json_append(list, json_string("the reply had fallen into a loop, and was stopped"));
    }
    return list;
}

/* As a list and, if there are any, on one line. */
static json_t *add_warnings(json_t *object, json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *before = i > 0 ? json_string_value(json_object_get(object, "warning")) : NULL;
        object = lw_json_set(object, "warning",
                             json_sprintf("%s%s%s", before ? before : "", before ? "; " : "",
                                          json_string_value(json_array_get(list, i))));
    }
    return lw_json_set(object, "warnings", list);
}

json_t *server_wire_state(const lw_stream *stream, const server_usage *usage, size_t unpinned,
                          lw_finish finish)
{
    lw_stream_info state = LW_STREAM_INFO_INIT;
    (void)lw_stream_get_info(&state, stream);
    json_t *object = make_counts(&state, usage->reused);
    object = lw_json_set(object, "recalled_tokens", json_integer((json_int_t)usage->recalled));
    object = lw_json_set(object, "state_bytes", json_integer((json_int_t)state.state_bytes));
    object = lw_json_set(object, "recalled", app_json_recalled(stream));
    return add_warnings(object, list_warnings(stream, unpinned, finish));
}

json_t *server_wire_progress(const server_progress *progress)
{
    static const char *const phases[] = {
        [SERVER_QUEUED] = "queued", [SERVER_READING] = "reading", [SERVER_GENERATING] = "generating"};

    uint64_t read = progress->phase == SERVER_GENERATING ? progress->prompt_tokens : progress->state.tokens;
    json_t *object = make_counts(&progress->state, progress->reused_tokens);
    object = lw_json_set(object, "phase", json_string(phases[progress->phase]));
    object = lw_json_set(object, "read_tokens", json_integer((json_int_t)read));
    return lw_json_set(object, "prompt_tokens", json_integer((json_int_t)progress->prompt_tokens));
}

static json_t *optional_string(const char *text)
{
    return text && *text ? lw_json_text(text) : json_null();
}

json_t *server_wire_fault(server_fault fault)
{
    const char *type = fault.status >= 500 ? "server_error" : "invalid_request_error";
    return json_pack("{s{so ss so so}}", "error", "message", lw_json_text(fault.message), "type",
                     fault.status == 429 ? "rate_limit_error" : type, "param", optional_string(fault.param),
                     "code", optional_string(fault.code));
}
