/* longwave chat: a conversation of any length, one line a turn. */
#include "cli/chat/chat.h"

#include <stdlib.h>

#include "base/error.h"
#include "cli/chat/actions.h"
#include "cli/chat/recalled.h"
#include "cli/chat/reply.h"
#include "cli/command.h"
#include "cli/term/output.h"
#include "cli/term/signals.h"
#include "cli/term/wording.h"

static void tell_when_full(cli_chat *chat)
{
    const lw_stream *stream = chat->session.stream;
    lw_stream_info state = lw_stream_info_of(stream);
    bool is_full = state.exact_tokens < state.tokens;
    if (is_full && !chat->told_full) {
        lw_recall_state tape = lw_recall_info_of(stream).state;
        cli_note("the state is full (%s): older text is now %s, and %s", cli_state_contents(&state).text,
                 state.folded_tokens > 0 ? "folded" : "dropped",
                 tape == LW_RECALL_ON || tape == LW_RECALL_FULL ? "recalled where a message has its words"
                                                                : "its details are lost");
    }
    chat->told_full = is_full;
}

void cli_chat_changed(cli_chat *chat)
{
    if (chat->is_detached || !chat->session.saves) {
        return;
    }
    lw_status status = lw_conversation_save(chat->session.conversation, NULL, 0);
    chat->is_unsaved = status != LW_OK;
    chat->told_unsaved = false;
    if (status != LW_OK && status != LW_CANCELLED) {
        cli_warn("%s; /save tries again, and /save FILE saves elsewhere", lw_last_error());
    }
}

/* After a step that failed or was stopped, when there were so many before it. */
static void tell_forgotten(const cli_chat *chat, uint64_t steps, const char *what)
{
    if (cli_session_info(&chat->session).steps == steps && cli_lines_interactive(chat->lines)) {
        cli_note("stopped reading; %s forgotten", what);
    }
}

lw_status cli_chat_read(cli_chat *chat, cli_inputs *files)
{
    lw_conversation_info before = cli_session_info(&chat->session);
    lw_status status = lw_conversation_write(chat->session.conversation, files->parts, files->count);
    if (status != LW_OK) {
        tell_forgotten(chat, before.steps, files->count > 1 ? "the files are" : "the file is");
        return status;
    }
    tell_when_full(chat);
    cli_chat_changed(chat);
    cli_note("%s will go with the next message",
             lw_say_tokens(cli_session_info(&chat->session).read_tokens - before.read_tokens).text);
    return LW_OK;
}

/* Passes the status on. */
static lw_status forget_reply(cli_chat *chat, lw_status status)
{
    char cause[LW_ERROR_BYTES];
    (void)snprintf(cause, sizeof cause, "%s", lw_last_error());
    uint64_t steps = cli_session_info(&chat->session).steps - 1;
    if (lw_conversation_undo(chat->session.conversation) != LW_OK) {
        cli_warn("the model keeps the part that it has read: %s", lw_last_error());
    }
    tell_forgotten(chat, steps, "the message is");
    return LW_FAIL(status, "%s", cause);
}

lw_status cli_chat_reply(cli_chat *chat)
{
    lw_finish finish = LW_FINISH_END;
    lw_status status = cli_print_reply(&finish, &chat->session);
    if (!cli_reply_is_kept(status)) {
        return forget_reply(chat, status);
    }
    cli_list_recalled(chat->session.stream, cli_tell);
    tell_when_full(chat);
    cli_chat_changed(chat);
    LW_TRY(cli_flush());
    return cli_check_interrupt();
}

static lw_status take_turn(cli_chat *chat, cli_line message)
{
    uint64_t steps = cli_session_info(&chat->session).steps;
    lw_chat_part part = {.text = message.text, .length = message.length};
    lw_status status = lw_conversation_send(chat->session.conversation, &part, 1);
    if (status != LW_OK) {
        tell_forgotten(chat, steps, "the message is");
        return status;
    }
    tell_when_full(chat);
    return cli_chat_reply(chat);
}

/* Somebody at a terminal gets one more chance to save elsewhere. */
void cli_chat_leave(cli_chat *chat)
{
    if (chat->is_unsaved && cli_lines_interactive(chat->lines) && !chat->told_unsaved) {
        cli_chat_changed(chat);
        if (chat->is_unsaved) {
            cli_insist("the latest turns are not saved; to leave all the same, ask again");
            chat->told_unsaved = true;
            return;
        }
    }
    chat->over = true;
}

static lw_status take_line(cli_chat *chat)
{
    cli_line line;
    lw_status status = cli_lines_next(&line, chat->lines);
    chat->over = status != LW_OK && status != LW_CANCELLED;
    LW_TRY(status);
    if (!line.text) {
        cli_chat_leave(chat);
        return LW_OK;
    }
    if (line.length == 0) {
        return LW_OK;
    }
    return cli_is_action(line) ? cli_run_action(chat, line) : take_turn(chat, line);
}

/* On a terminal, Ctrl-C and most failures only lead back to the prompt. */
static lw_status recover(cli_chat *chat, lw_status status)
{
    if (status == LW_OK || chat->over || !cli_lines_interactive(chat->lines) || cli_flush() == LW_ERROR_IO) {
        return status;
    }
    if (status != LW_CANCELLED && !cli_interrupted()) {
        cli_insist("error: %s", lw_last_error());
    }
    cli_clear_interrupt();
    return cli_is_ending() ? LW_CANCELLED : LW_OK;
}

static void greet(cli_chat *chat)
{
    const cli_session *session = &chat->session;
    lw_conversation_info info = cli_session_info(session);
    lw_stream_info state = lw_stream_info_of(session->stream);
    chat->told_full = state.exact_tokens < state.tokens;
    if (!cli_lines_interactive(chat->lines)) {
        return;
    }
    cli_tell("Chatting with %s. /help lists the commands; Ctrl-D leaves.", session->settings.model);
    if (info.is_resumed) {
        cli_tell("Going on from turn %s of %s (%s). Only new turns can be undone.",
                 lw_say_count(info.turns).text, session->settings.chat.state,
                 cli_state_contents(&state).text);
    }
    if (session->settings.chat.state) {
        cli_tell("%s", session->saves ? "Each turn is saved." : "Nothing is saved to it.");
    }
    if (info.snapshots > 0) {
        cli_tell("The state takes up to %s, and its snapshots %s.", lw_say_bytes(state.state_bytes).text,
                 lw_say_bytes(info.snapshot_bytes).text);
    }
}

static lw_status start(cli_chat *chat, cli_inputs *files, const cli_settings *settings)
{
    for (size_t i = 0; i < settings->files.count; i++) {
        if (lw_is_standard_input(settings->files.items[i])) {
            return LW_FAIL(LW_ERROR_ARGUMENT,
                           "chat reads its turns from standard input, so -f - is not possible");
        }
    }
    cli_session *session = &chat->session;
    LW_TRY(cli_session_prepare(session, settings, true));
    if (session->settings.chat.raw) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s was made with --raw, so only run can go on with it",
                       settings->chat.state);
    }
    session->settings.given &= ~CLI_BIT(CLI_TAPE_FOLDER); /* it is never idle, since the journal goes there */
    LW_TRY(cli_inputs_open(files, &settings->files, cli_decoding(settings->encoding)));
    LW_TRY(cli_session_open(session));
    LW_TRY(cli_lines_open(&chat->lines, cli_complete_action));
    greet(chat);
    return files->count > 0 ? recover(chat, cli_chat_read(chat, files)) : LW_OK;
}

/* A save that is still due outranks whatever ended the chat. */
static lw_status finish(cli_chat *chat, lw_status status)
{
    if (chat->is_unsaved) {
        cli_clear_interrupt();
        LW_TRY(cli_session_insist(lw_conversation_save(chat->session.conversation, NULL, 0)));
    }
    if (status == LW_OK && chat->copy_failed && !cli_lines_interactive(chat->lines)) {
        return LW_FAIL(LW_ERROR_IO, "a /save has failed");
    }
    return cli_is_ending() ? LW_CANCELLED : status;
}

static lw_status run(const cli_settings *settings)
{
    cli_chat chat = {0};
    cli_inputs files = {0};
    lw_status status = start(&chat, &files, settings);
    cli_inputs_close(&files);
    while (status == LW_OK && !chat.over) {
        status = recover(&chat, take_line(&chat));
    }
    status = finish(&chat, status);
    cli_lines_close(chat.lines);
    cli_session_close(&chat.session);
    free(chat.last_copy);
    return status;
}

const cli_command cli_chat_command = {
    .name = "chat",
    .usage = "[-f FILE...]",
    .summary = "talk with a model, for as long as you like",
    .details =
        "Answers each line that you type or pipe in, in fixed memory. The files go with the first "
        "message. With --state, each turn is saved, and the chat can go on another day. Ctrl-C stops a "
        "reply, Ctrl-D leaves, and /help lists the other commands.",
    .example = "--system \"Answer briefly.\" -f notes.txt --state notes.state",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_REPLY_OPTIONS |
               CLI_SAVING_OPTIONS | CLI_BIT(CLI_SNAPSHOTS) | CLI_FILES_OPTIONS | CLI_MARKUP_OPTIONS,
    .run = run,
};
