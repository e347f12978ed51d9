#include "cli/chat/reply.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/utf8.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/wording.h"
#include "formats/json.h"
#include "formats/json_text.h"
#include "stream/generator.h"

static const char *const finish_names[] = {
    [LW_FINISH_END] = "end",       [LW_FINISH_STOP] = "stop",
    [LW_FINISH_LENGTH] = "length", [LW_FINISH_CANCELLED] = "cancelled",
    [LW_FINISH_LOOP] = "loop",
};

typedef struct collected {
    FILE *text;
    FILE *reasoning;
    json_t *tokens;
    bool complete; /* false once memory has run out */
} collected;

static lw_status generate(lw_finish *finish, cli_session *session, lw_reply_fn on_reply,
                          lw_reply_fn on_reasoning, void *user)
{
    const cli_settings *settings = &session->settings;
    if (settings->max_tokens == 0) {
        *finish = LW_FINISH_LENGTH;
        return LW_OK;
    }

    lw_sampling sampling = session->sampling;
    if (sampling.temperature == 0 && cli_session_info(session).retries > 0) {
        sampling.temperature = (float)CLI_RETRY_TEMPERATURE;
    }

    lw_generate_options options = cli_session_reply_options(session);
    options.sampling = &sampling;
    options.on_reasoning = on_reasoning;
    options.on_reply = on_reply;
    options.user = user;
    return lw_conversation_reply(finish, session->conversation, &options);
}

static void note_cut(lw_finish finish, const cli_settings *settings)
{
    uint64_t limit = settings->max_tokens == LW_TO_THE_END ? LW_LONGEST_REPLY : settings->max_tokens;
    if (finish == LW_FINISH_LOOP) {
        cli_warn("the reply had fallen into a loop, and was stopped; -n lets it go on, and --temp or "
                 "--repetition-penalty may keep it out");
    } else if (finish == LW_FINISH_LENGTH && limit > 0) {
        cli_note("the reply was cut after %s; -n allows more", lw_say_tokens(limit).text);
    }
}

/* Reasoning goes to standard error, a line at a time, so that standard output has only the answer. */
typedef struct reply_printer {
    bool line_ended;
    bool has_text;
    char thought[128];
    size_t length;
} reply_printer;

static void tell_thought(reply_printer *p)
{
    if (p->length > 0) {
        cli_tell("thinking   %.*s", (int)p->length, p->thought);
    }
    p->length = 0;
}

static bool print_reasoning(void *printer, lw_token token, const char *text, size_t length)
{
    enum {
        LINE_BYTES = 60
    };
    (void)token;
    reply_printer *p = printer;
    for (size_t at = 0, bytes = 0; at < length; at += bytes) {
        bytes = lw_utf8_length(text[at]);
        bool is_gap = (uint8_t)text[at] <= ' ';
        if (text[at] == '\n' || (is_gap && p->length >= LINE_BYTES) ||
            p->length + bytes > sizeof p->thought) {
            tell_thought(p);
        }
        if (!is_gap || p->length > 0) {
            memcpy(p->thought + p->length, is_gap ? " " : text + at, bytes);
            p->length += bytes;
        }
    }
    return true;
}

static bool print_piece(void *printer, lw_token token, const char *text, size_t length)
{
    (void)token;
    reply_printer *p = printer;
    if (length > 0) {
        tell_thought(p);
        p->has_text = true;
        p->line_ended = text[length - 1] == '\n';
        cli_write(text, length);
    }
    return cli_flush() == LW_OK;
}

/* NULL for lack of memory. */
static json_t *list_calls(const cli_session *session)
{
    json_t *list = json_array();
    const char *name = NULL;
    const char *text = NULL;
    for (size_t i = 0; lw_conversation_get_call(&name, &text, session->conversation, i); i++) {
        json_t *arguments = NULL;
        (void)lw_json_parse_value(&arguments, text, strlen(text), "a call's arguments", NULL);
        list = lw_json_append(list, json_pack("{ss so}", "name", name, "arguments", arguments));
    }
    return list;
}

lw_status cli_print_calls(json_t *calls)
{
    lw_status status = calls ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the calls");
    for (size_t i = 0; i < json_array_size(calls) && status == LW_OK; i++) {
        status = cli_print_json(json_incref(json_array_get(calls, i)));
    }
    json_decref(calls);
    return status;
}

lw_status cli_print_reply(lw_finish *finish, cli_session *session)
{
    reply_printer printer = {0};
    lw_status status = generate(finish, session, print_piece, print_reasoning, &printer);
    tell_thought(&printer);
    json_t *calls = list_calls(session);
    if (!printer.line_ended && (printer.has_text || json_array_size(calls) == 0)) {
        cli_print("\n");
    }
    lw_status written = cli_print_calls(calls);
    written = written == LW_OK ? cli_flush() : written;
    LW_TRY(status);
    LW_TRY(written);
    note_cut(*finish, &session->settings);
    return LW_OK;
}

static bool collect_reasoning(void *user, lw_token token, const char *text, size_t length)
{
    (void)token;
    collected *reply = user;
    reply->complete = reply->complete && fwrite(text, 1, length, reply->reasoning) == length;
    return reply->complete;
}

static bool collect_piece(void *user, lw_token token, const char *text, size_t length)
{
    collected *reply = user;
    bool kept = (length == 0 || fwrite(text, 1, length, reply->text) == length) &&
                (token < 0 || json_array_append_new(reply->tokens, json_integer(token)) == 0);
    reply->complete = reply->complete && kept;
    return kept;
}

lw_status cli_collect_reply(json_t **out, lw_finish *finish, cli_session *session)
{
    *out = NULL;
    char *text = NULL;
    size_t length = 0;
    char *reasoning = NULL;
    size_t reasoning_length = 0;
    collected reply = {open_memstream(&text, &length), open_memstream(&reasoning, &reasoning_length),
                       .tokens = json_array()};

    reply.complete = reply.text && reply.reasoning;
    lw_status status =
        reply.complete ? generate(finish, session, collect_piece, collect_reasoning, &reply) : LW_OK;
    reply.complete = (!reply.text || fclose(reply.text) == 0) && reply.complete;
    reply.complete = (!reply.reasoning || fclose(reply.reasoning) == 0) && reply.complete;
    if (status == LW_OK && reply.complete) {
        *out = json_pack("{ss% ss% so sO ss}", "text", text, length, "reasoning", reasoning, reasoning_length,
                         "tool_calls", list_calls(session), "tokens", reply.tokens, "finish",
                         finish_names[*finish]);
    }
    free(reasoning);
    json_decref(reply.tokens);
    free(text);

    LW_TRY(status);
    if (!*out) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the reply");
    }
    note_cut(*finish, &session->settings);
    return LW_OK;
}

bool cli_reply_is_kept(lw_status status)
{
    return status == LW_OK || status == LW_CANCELLED || status == LW_ERROR_IO;
}
