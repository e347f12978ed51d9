/* Text, files and tokens, on their way into a session. */
#include "engine.h"
#include "host.h"
#include "signals.h"

static lw_status read_text(cli_conversation *conversation, const char *text, size_t length, lw_span_kind kind)
{
    LW_TRY(cli_conversation_begin_turn(conversation));
    LW_TRY(cli_intake_write(&conversation->turn.intake, text, length, kind));
    return cli_intake_finish(&conversation->turn.intake);
}

lw_status lw_python_read_text(void *listener, lw_python_session *session, const char *text, size_t length,
                              lw_span_kind kind)
{
    return LW_HOSTED(listener, read_text(&session->session.conversation, text, length, kind));
}

static lw_status read_files(cli_conversation *conversation, cli_inputs *files, const char *path,
                            const char *encoding)
{
    LW_TRY(cli_inputs_open(files, &(cli_texts){&path, 1}, cli_decoding(encoding)));
    LW_TRY(cli_conversation_read(conversation, files));
    return cli_intake_finish(&conversation->turn.intake);
}

lw_status lw_python_read_file(void *listener, lw_python_session *session, const char *path,
                              const char *encoding)
{
    cli_conversation *conversation = &session->session.conversation;
    cli_inputs files;
    lw_status status = LW_HOSTED(listener, read_files(conversation, &files, path, encoding));
    cli_inputs_close(&files);
    /* However it ended, what comes next is not of the file. */
    lw_status marked = cli_timeline_mark(&conversation->timeline, "", 1);
    return status != LW_OK ? status : marked;
}

static bool on_progress(void *user, uint64_t done, uint64_t total)
{
    (void)user;
    cli_progress("reading", done, total, "");
    return !cli_interrupted();
}

static lw_status read_tokens(cli_conversation *conversation, const lw_token *tokens, size_t count)
{
    LW_TRY(cli_timeline_feed(&conversation->timeline, tokens, count, on_progress, NULL));
    cli_conversation_warn(conversation);
    return LW_OK;
}

lw_status lw_python_read_tokens(void *listener, lw_python_session *session, const lw_token *tokens,
                                size_t count)
{
    return LW_HOSTED(listener, read_tokens(&session->session.conversation, tokens, count));
}

lw_status lw_python_recall(void *listener, lw_python_session *session, const char *question, size_t length)
{
    return LW_HOSTED(
        listener, lw_stream_recall(lw_python_stream(session), question, length, cli_until_interrupted, NULL));
}

typedef struct message {
    cli_texts paths;
    const char *encoding;
    const char *text;
    size_t length;
    bool asks;
} message;

static lw_status write_parts(cli_conversation *conversation, cli_inputs *files, const message *parts)
{
    LW_TRY(cli_conversation_read(conversation, files));
    return parts->asks ? cli_conversation_ask(conversation, parts->text, parts->length)
                       : cli_conversation_pause(conversation, parts->text, parts->length);
}

/* A stream cannot unread, so a message that is broken off ends there, and the next turn closes it. */
static lw_status write_message(cli_conversation *conversation, cli_inputs *files, const message *parts)
{
    LW_TRY(cli_inputs_open(files, &parts->paths, cli_decoding(parts->encoding)));
    LW_TRY(cli_conversation_settle(conversation));
    cli_standing before = conversation->standing;
    uint64_t start = cli_stream_info(conversation->stream).tokens;

    lw_status status = write_parts(conversation, files, parts);
    lw_stream_info state = cli_stream_info(conversation->stream);
    if (status != LW_OK && state.tokens == start) {
        conversation->standing = before;
    } else if (status != LW_OK && state.tokens < state.pinned) {
        cli_conversation_reset(conversation); /* half a system prompt would be pinned for good */
    }
    return status;
}

lw_status lw_python_write_message(void *listener, lw_python_session *session, const char *path,
                                  const char *encoding, const char *text, size_t length, bool asks)
{
    message parts = {{&path, path != NULL}, encoding, text, length, asks};
    cli_inputs files;
    lw_status status = LW_HOSTED(listener, write_message(&session->session.conversation, &files, &parts));
    cli_inputs_close(&files);
    return status;
}
