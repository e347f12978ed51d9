/* longwave chat: a conversation of any length, one line a turn. */
#include "chat.h"

#include <stdlib.h>

#include "actions.h"
#include "command.h"
#include "output.h"
#include "recalled.h"
#include "reply.h"
#include "signals.h"
#include "steps.h"
#include "wording.h"

static void tell_when_full(cli_chat *chat)
{
    const lw_stream *stream = chat->session.conversation.stream;
    lw_stream_info state = cli_stream_info(stream);
    bool is_full = state.exact_tokens < state.tokens;
    if (is_full && !chat->told_full) {
        lw_recall_state tape = cli_recall_info(stream).state;
        cli_note("the state is full (%s): older text is now %s, and %s", cli_state_contents(&state).text,
                 state.folded_tokens > 0 ? "folded" : "dropped",
                 tape == LW_RECALL_ON || tape == LW_RECALL_FULL ? "recalled where a message has its words"
                                                                : "its details are lost");
    }
    chat->told_full = is_full;
}

void cli_chat_changed(cli_chat *chat)
{
    if (chat->is_detached) {
        return;
    }
    lw_status status = cli_session_save(&chat->session);
    chat->is_unsaved = status != LW_OK;
    chat->told_unsaved = false;
    if (status != LW_OK && status != LW_CANCELLED) {
        cli_warn("%s; /save tries again, and /save FILE saves elsewhere", lw_last_error());
    }
}

/* For a step that failed or was stopped while it was read. Passes its status on. */
static lw_status forget(cli_chat *chat, lw_status status, const char *what)
{
    cli_progress_end();
    char cause[LW_ERROR_BYTES];
    (void)snprintf(cause, sizeof cause, "%s", lw_last_error());
    if (cli_step_undo(&chat->session.conversation) != LW_OK) {
        cli_warn("the model keeps the part that it has read: %s", lw_last_error());
    } else if (cli_lines_interactive(chat->lines)) {
        cli_note("stopped reading; %s forgotten", what);
    }
    return LW_FAIL(status, "%s", cause);
}

lw_status cli_chat_read(cli_chat *chat, cli_inputs *files)
{
    cli_conversation *conversation = &chat->session.conversation;
    uint64_t before = conversation->read.tokens;
    LW_TRY(cli_step_begin(conversation));
    lw_status status = cli_conversation_read(conversation, files);
    if (status == LW_OK) {
        status = cli_conversation_pause(conversation, NULL, 0);
    }
    if (status != LW_OK) {
        return forget(chat, status, files->count > 1 ? "the files are" : "the file is");
    }
    tell_when_full(chat);
    cli_chat_changed(chat);
    cli_note("%s will go with the next message", cli_tokens(conversation->read.tokens - before).text);
    return LW_OK;
}

lw_status cli_chat_reply(cli_chat *chat)
{
    cli_conversation *conversation = &chat->session.conversation;
    lw_finish finish = LW_FINISH_END;
    lw_status status = cli_print_reply(&finish, conversation);
    if (!cli_reply_is_kept(status)) {
        return forget(chat, status, "the message is");
    }
    cli_list_recalled(conversation->stream, cli_tell);
    tell_when_full(chat);
    cli_chat_changed(chat);
    LW_TRY(cli_flush());
    return cli_check_interrupt();
}

static lw_status take_turn(cli_chat *chat, cli_line message)
{
    cli_conversation *conversation = &chat->session.conversation;
    cli_inputs none = {0};
    LW_TRY(cli_step_begin(conversation));
    lw_status status = cli_conversation_read(conversation, &none);
    if (status == LW_OK) {
        status = cli_conversation_ask(conversation, message.text, message.length);
    }
    if (status != LW_OK) {
        return forget(chat, status, "the message is");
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
    const cli_conversation *conversation = &session->conversation;
    lw_stream_info state = cli_stream_info(conversation->stream);
    chat->told_full = state.exact_tokens < state.tokens;
    if (!cli_lines_interactive(chat->lines)) {
        return;
    }
    cli_tell("Chatting with %s. /help lists the commands; Ctrl-D leaves.", session->settings.model);
    if (session->is_resumed) {
        cli_tell("Going on from turn %s of %s (%s). Only new turns can be undone.",
                 cli_count(conversation->standing.turns).text, session->settings.state,
                 cli_state_contents(&state).text);
    }
    if (session->settings.state) {
        cli_tell("%s", session->saves ? "Each turn is saved." : "Nothing is saved to it.");
    }
    if (conversation->timeline.snapshots.count > 0) {
        cli_tell("The state takes up to %s, and its snapshots %s.", cli_bytes(state.state_bytes).text,
                 cli_bytes(cli_snapshots_bytes(&conversation->timeline.snapshots)).text);
    }
}

static lw_status start(cli_chat *chat, cli_inputs *files, const cli_settings *settings)
{
    for (size_t i = 0; i < settings->files.count; i++) {
        if (cli_is_standard_input(settings->files.items[i])) {
            return LW_FAIL(LW_ERROR_ARGUMENT,
                           "chat reads its turns from standard input, so -f - is not possible");
        }
    }
    cli_session *session = &chat->session;
    LW_TRY(cli_session_prepare(session, settings));
    if (session->settings.raw) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s was made with --raw, so only run can go on with it",
                       settings->state);
    }
    session->settings.given &= ~CLI_BIT(CLI_TAPE_FOLDER); /* it is never idle, since the journal goes there */
    LW_TRY(cli_inputs_open(files, &settings->files, cli_decoding(settings->encoding)));
    LW_TRY(cli_session_open(session));
    LW_TRY(cli_conversation_choose_sampling(&session->conversation));
    LW_TRY(cli_session_allow_turns(session));
    LW_TRY(cli_steps_allow(&session->conversation));
    LW_TRY(cli_lines_open(&chat->lines, cli_complete_action));
    greet(chat);
    return files->count > 0 ? recover(chat, cli_chat_read(chat, files)) : LW_OK;
}

/* A save that is still due outranks whatever ended the chat. */
static lw_status finish(cli_chat *chat, lw_status status)
{
    if (chat->is_unsaved) {
        cli_clear_interrupt();
        LW_TRY(cli_session_insist(cli_session_save(&chat->session)));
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
