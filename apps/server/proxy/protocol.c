#include "server/proxy/protocol.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "formats/json_text.h"

/* The packet rectifier's. A worker that has raised it cannot be trusted again. */
#define FAULT_MARKER (-99.0)

lw_status server_resume_draw(server_resume *out, server_tenant tenant)
{
    *out = (server_resume){.created = time(NULL), .tenant = tenant};
    return lw_draw_random(out->random, sizeof out->random);
}

lw_status server_resume_take(server_resume *out, server_choice_token **tokens, char *body, size_t *length)
{
    if (*length >= sizeof *out) {
        memcpy(out, body + *length - sizeof *out, sizeof *out);
    }
    if (*length < sizeof *out || out->token_count > (*length - sizeof *out) / sizeof **tokens) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a worker takes requests only from its governor");
    }
    *length -= sizeof *out + out->token_count * sizeof **tokens;
    *tokens = lw_alloc(out->token_count + 1, sizeof **tokens);
    if (!*tokens) {
        return LW_ERROR_MEMORY;
    }
    memcpy(*tokens, body + *length, out->token_count * sizeof **tokens);
    body[*length] = '\0';
    return LW_OK;
}

static char *write_event(server_response *response, const server_event *event)
{
    (void)response;
    const server_heading *heading = &event->heading;
    const server_usage *usage = &event->usage;
    json_t *line =
        json_pack("{si sI si ss% sO* sO*}", "kind", (int)event->kind, "choice", (json_int_t)event->choice,
                  "token", event->token, "text", event->text.length > 0 ? event->text.text : "",
                  event->text.length, "logprobs", event->logprobs, "state", event->state);
    if (event->reasoning.length > 0) {
        line = lw_json_set(line, "reasoning", json_stringn(event->reasoning.text, event->reasoning.length));
    }
    line = event->calls ? lw_json_set(line, "calls", json_incref(event->calls)) : line;
    if (event->kind == SERVER_EVENT_START) {
        line = lw_json_set(line, "heading",
                           json_pack("[sIbbo]", heading->id, (json_int_t)heading->created, heading->streams,
                                     heading->streams_usage, lw_json_text(heading->model)));
    } else if (event->kind == SERVER_EVENT_FINISH) {
        line = lw_json_set(line, "finish",
                           json_pack("[iIs%]", (int)event->finish, (json_int_t)event->whole_calls,
                                     event->stop.length > 0 ? event->stop.text : "", event->stop.length));
    } else if (event->kind == SERVER_EVENT_END) {
        line = lw_json_set(line, "usage",
                           json_pack("[IIIIIII]", (json_int_t)usage->prompt, (json_int_t)usage->reused,
                                     (json_int_t)usage->recalled, (json_int_t)usage->completion,
                                     (json_int_t)usage->reasoning, (json_int_t)usage->prompt_nanoseconds,
                                     (json_int_t)usage->completion_nanoseconds));
    }
    return server_print_json("", line, "\n");
}

static char *write_error(const server_fault *fault, bool streams)
{
    (void)streams;
    json_t *line =
        json_pack("{si si ss* so so sf}", "kind", SERVER_EVENT_ERROR, "status", (int)fault->status, "code",
                  fault->code, "param", lw_json_text(fault->param ? fault->param : ""), "message",
                  lw_json_text(fault->message), "marker", fault->is_grave ? FAULT_MARKER : 0);
    return server_print_json("", line, "\n");
}

const server_dialect server_worker_dialect = {NULL, write_event, write_error, "application/x-ndjson", NULL};

static size_t count_at(const json_t *list, size_t index)
{
    return (size_t)json_integer_value(json_array_get(list, index));
}

static lw_string text_of(const json_t *string)
{
    return (lw_string){json_string_value(string), json_string_length(string)};
}

lw_status server_event_read(server_event *out, json_t **owner, const char *line, size_t length)
{
    *owner = lw_json_from_text(line, length, JSON_ALLOW_NUL, NULL);
    if (!json_is_integer(json_object_get(*owner, "kind"))) {
        return LW_FAIL(LW_ERROR_IO, "a worker's event cannot be read");
    }
    const json_t *finish = json_object_get(*owner, "finish");
    const json_t *heading = json_object_get(*owner, "heading");
    const json_t *usage = json_object_get(*owner, "usage");
    *out = (server_event){
        (server_event_kind)json_integer_value(json_object_get(*owner, "kind")),
        .choice = (size_t)json_integer_value(json_object_get(*owner, "choice")),
        .token = (lw_token)json_integer_value(json_object_get(*owner, "token")),
        .text = text_of(json_object_get(*owner, "text")),
        .reasoning = text_of(json_object_get(*owner, "reasoning")),
        .calls = json_object_get(*owner, "calls"),
        .whole_calls = count_at(finish, 1),
        .stop = text_of(json_array_get(finish, 2)),
        .logprobs = json_object_get(*owner, "logprobs"),
        .state = json_object_get(*owner, "state"),
        .finish = (lw_finish)count_at(finish, 0),
        .heading = {"", "", (int64_t)count_at(heading, 1), json_is_true(json_array_get(heading, 2)),
                    json_is_true(json_array_get(heading, 3))},
        .usage = {count_at(usage, 0), count_at(usage, 1), count_at(usage, 2), count_at(usage, 3),
                  count_at(usage, 4), count_at(usage, 5), count_at(usage, 6)},
        .fault = {(unsigned)json_integer_value(json_object_get(*owner, "status")),
                  json_string_value(json_object_get(*owner, "code")),
                  json_string_value(json_object_get(*owner, "param")),
                  json_string_value(json_object_get(*owner, "message")),
                  json_number_value(json_object_get(*owner, "marker")) == FAULT_MARKER},
    };
    const char *id = json_string_value(json_array_get(heading, 0));
    (void)snprintf(out->heading.id, sizeof out->heading.id, "%s", id ? id : "");
    const char *model = json_string_value(json_array_get(heading, 4));
    (void)snprintf(out->heading.model, sizeof out->heading.model, "%s", model ? model : "");
    return LW_OK;
}
