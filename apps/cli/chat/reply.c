#include "cli/chat/reply.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/wording.h"
#include "stream/generator.h"

static const char *const finish_names[] = {
    [LW_FINISH_END] = "end",       [LW_FINISH_STOP] = "stop",
    [LW_FINISH_LENGTH] = "length", [LW_FINISH_CANCELLED] = "cancelled",
    [LW_FINISH_LOOP] = "loop",
};

typedef struct collected {
    FILE *text;
    json_t *tokens;
    bool complete; /* false once memory has run out */
} collected;

static lw_status generate(lw_finish *finish, cli_session *session, lw_reply_fn on_reply, void *user)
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

    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = settings->max_tokens;
    options.sampling = &sampling;
    options.stop = settings->stop.items;
    options.stop_count = settings->stop.count;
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

static bool print_piece(void *line_ended, lw_token token, const char *text, size_t length)
{
    (void)token;
    if (length > 0) {
        *(bool *)line_ended = text[length - 1] == '\n';
        cli_write(text, length);
    }
    return cli_flush() == LW_OK;
}

lw_status cli_print_reply(lw_finish *finish, cli_session *session)
{
    bool line_ended = false;
    lw_status status = generate(finish, session, print_piece, &line_ended);
    if (!line_ended) {
        cli_print("\n");
    }
    lw_status written = cli_flush();
    LW_TRY(status);
    LW_TRY(written);
    note_cut(*finish, &session->settings);
    return LW_OK;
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
    collected reply = {.text = open_memstream(&text, &length), .tokens = json_array()};

    lw_status status = LW_OK;
    if (reply.text) {
        reply.complete = true;
        status = generate(finish, session, collect_piece, &reply);
        reply.complete = fclose(reply.text) == 0 && reply.complete;
    }
    if (status == LW_OK && reply.complete) {
        *out = json_pack("{ss% sO ss}", "text", text, length, "tokens", reply.tokens, "finish",
                         finish_names[*finish]);
    }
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
