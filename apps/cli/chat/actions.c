#include "cli/chat/actions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/numbers.h"
#include "cli/chat/recalled.h"
#include "cli/chat/reply.h"
#include "cli/term/paths.h"
#include "cli/term/wording.h"

#define BLANKS " \t"

static void say_no_step(const cli_session *session, const char *verb)
{
    if (cli_session_info(session).turns > 0) {
        cli_insist("cannot %s: what came from %s is final", verb, session->settings.chat.state);
    } else {
        cli_insist("there is nothing to %s", verb);
    }
}

static lw_status undo_step(cli_session *session)
{
    lw_conversation_info before = cli_session_info(session);
    const char *words = NULL;
    (void)lw_conversation_get_turn(&words, &(const char *){NULL}, session->conversation, before.turns);
    lw_phrase message = lw_phrase_of("%s", words);
    lw_status status = lw_conversation_undo(session->conversation);
    if (status != LW_OK) {
        return LW_FAIL(status, "cannot undo: %s", lw_last_error());
    }
    if (before.is_open) {
        cli_note("the last reading of files is undone");
    } else {
        cli_note("turn %" PRIu64 " is undone%s: %s", before.turns,
                 cli_session_info(session).is_open ? ", but not its files" : "", message.text);
    }
    return LW_OK;
}

static lw_status undo(cli_chat *chat, const char *argument)
{
    cli_session *session = &chat->session;
    uint64_t count = *argument ? strtoull(argument, NULL, 10) : 1;
    if (count == 0 || argument[strspn(argument, "0123456789")] != '\0') {
        return LW_FAIL(LW_ERROR_ARGUMENT, "/undo needs a whole number above 0, or none, not '%s'", argument);
    }
    uint64_t steps = cli_session_info(session).steps;
    lw_status status = LW_OK;
    for (; status == LW_OK && count > 0 && cli_session_info(session).steps > 0; count--) {
        status = undo_step(session);
    }
    if (status == LW_OK && count > 0) {
        say_no_step(session, steps > 0 ? "undo beyond that" : "undo");
    }
    if (cli_session_info(session).steps < steps) {
        status = status == LW_OK ? lw_conversation_catch_up(session->conversation) : status;
        cli_chat_changed(chat);
    }
    if (status == LW_CANCELLED) {
        cli_note("the rest is read again when it is needed");
    }
    return status;
}

static lw_status retry(cli_chat *chat, const char *argument)
{
    (void)argument;
    cli_session *session = &chat->session;
    if (cli_session_info(session).is_open) {
        cli_insist("there is no reply to retry: the files wait for a message");
        return LW_OK;
    }
    if (cli_session_info(session).steps == 0) {
        say_no_step(session, "retry");
        return LW_OK;
    }
    lw_status status = lw_conversation_retry(session->conversation);
    if (status != LW_OK) {
        return LW_FAIL(status, "cannot retry: %s", lw_last_error());
    }
    LW_TRY(lw_conversation_catch_up(session->conversation));
    if (session->sampling.temperature == 0) {
        cli_note("temperature 0 would repeat the reply, so this one is sampled at %g", CLI_RETRY_TEMPERATURE);
    }
    return cli_chat_reply(chat);
}

static lw_status read_file(cli_chat *chat, const char *argument)
{
    if (!*argument) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "/read needs a file");
    }
    char *path = NULL;
    LW_TRY(cli_typed_path(&path, argument));
    const char *name = path;
    cli_inputs files;
    lw_status status =
        cli_inputs_open(&files, &(cli_texts){&name, 1}, cli_decoding(chat->session.settings.encoding));
    if (status == LW_OK) {
        status = cli_chat_read(chat, &files);
    }
    cli_inputs_close(&files);
    free(path);
    return status;
}

static void save_own(cli_chat *chat)
{
    const char *path = chat->session.settings.chat.state;
    if (!chat->session.saves) {
        cli_insist("--read-only keeps %s as it is; /save FILE saves elsewhere", path);
        return;
    }
    chat->is_detached = false;
    cli_chat_changed(chat);
    if (!chat->is_unsaved) {
        cli_note("saved to %s", path);
    }
}

static lw_status save_copy(cli_chat *chat)
{
    lw_status status = lw_conversation_save(chat->session.conversation, chat->last_copy,
                                            chat->told_tapeless ? LW_SAVE_WITHOUT_TAPE : 0);
    if (status == LW_OK) {
        chat->told_unsaved = true; /* the turns are safe now */
        cli_note("saved to %s; chat --state goes on from there", chat->last_copy);
    } else if (status != LW_CANCELLED) {
        chat->copy_failed = true;
        bool lacks_tape =
            !chat->told_tapeless && lw_recall_info_of(chat->session.stream).state == LW_RECALL_FAILED;
        chat->told_tapeless = chat->told_tapeless || lacks_tape;
        cli_warn("%s%s", lw_last_error(), lacks_tape ? "; to save it all the same, ask again" : "");
    }
    return status == LW_CANCELLED ? status : LW_OK;
}

static lw_status save(cli_chat *chat, const char *argument)
{
    const char *own = chat->session.settings.chat.state;
    char *path = NULL;
    if (*argument) {
        LW_TRY(cli_typed_path(&path, argument));
    }
    if (own && (path ? lw_is_same_path(path, own) : chat->session.saves || !chat->last_copy)) {
        free(path);
        save_own(chat);
        return LW_OK;
    }
    if (path) {
        free(chat->last_copy);
        chat->last_copy = path;
    }
    if (!chat->last_copy) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "/save needs a file, since there is no --state");
    }
    return save_copy(chat);
}

static lw_status show_history(cli_chat *chat, const char *argument)
{
    (void)argument;
    uint64_t turns = cli_session_info(&chat->session).turns;
    const char *message = NULL;
    const char *reply = NULL;
    uint64_t first = turns + 1;
    while (lw_conversation_get_turn(&message, &reply, chat->session.conversation, first - 1)) {
        first--;
    }
    if (turns == 0) {
        cli_insist("there are no turns yet");
    } else if (first > 1) {
        cli_insist("the last %" PRIu64 " of %s turns:", turns + 1 - first, lw_say_count(turns).text);
    }
    for (uint64_t turn = first; lw_conversation_get_turn(&message, &reply, chat->session.conversation, turn);
         turn++) {
        cli_insist("%3" PRIu64 " > %s", turn, message);
        if (*reply) {
            cli_insist("%6s%s", "", reply);
        }
    }
    return LW_OK;
}

static lw_status show_recalled(cli_chat *chat, const char *argument)
{
    (void)argument;
    cli_session *session = &chat->session;
    LW_TRY(lw_conversation_catch_up(session->conversation));
    lw_recall_info tape = lw_recall_info_of(session->stream);
    if (tape.passages == 0) {
        bool is_off = tape.state == LW_RECALL_OFF || tape.state == LW_RECALL_FAILED;
        cli_insist("%s", is_off ? "recall is off" : "nothing was recalled for the last message");
    }
    cli_show_recalled(session->stream, cli_insist);
    return LW_OK;
}

static lw_status show_stats(cli_chat *chat, const char *argument)
{
    (void)argument;
    cli_session *session = &chat->session;
    LW_TRY(lw_conversation_catch_up(session->conversation));
    cli_session_report(session, cli_insist);
    cli_session_note_overrun(session);
    return LW_OK;
}

/* One slip must not replace weeks of chat with nothing, so the file is left alone. */
static lw_status start_again(cli_chat *chat, const char *argument)
{
    (void)argument;
    cli_session *session = &chat->session;
    lw_conversation_reset(session->conversation);
    chat->told_full = false;
    chat->told_tapeless = false;
    chat->is_unsaved = false;
    chat->is_detached = session->saves && cli_session_info(session).file_bytes > 0;
    cli_note("the conversation starts again");
    if (chat->is_detached) {
        cli_insist("%s keeps the old one; the new one is not saved until /save puts it there",
                   session->settings.chat.state);
    }
    return LW_OK;
}

static lw_status leave(cli_chat *chat, const char *argument)
{
    (void)argument;
    cli_chat_leave(chat);
    return LW_OK;
}

static lw_status show_help(cli_chat *chat, const char *argument);

typedef struct action {
    const char *name;
    const char *argument; /* as the help shows it; NULL if it takes none */
    const char *help;
    lw_status (*run)(cli_chat *chat, const char *argument);
} action;

static const action actions[] = {
    {"/undo", "[N]", "forget the last message and its reply, or the last /read; N times", undo},
    {"/retry", NULL, "replace the last reply with another", retry},
    {"/read", "FILE", "read a text file, to go with the next message", read_file},
    {"/save", "[FILE]", "save the conversation, for --state to go on from", save},
    {"/history", NULL, "list the latest turns", show_history},
    {"/recalled", NULL, "show the passages that were recalled for the last message", show_recalled},
    {"/reset", NULL, "forget the conversation, and the files that it has read", start_again},
    {"/stats", NULL, "show speeds, what is held, and memory", show_stats},
    {"/help", NULL, "show this list", show_help},
    {"/quit", NULL, "leave, as Ctrl-D does", leave},
};

static lw_status show_help(cli_chat *chat, const char *argument)
{
    (void)chat;
    (void)argument;
    for (const action *row = actions; row < actions + LW_COUNT(actions); row++) {
        cli_insist("%-14s%s", lw_phrase_of("%s %s", row->name, row->argument ? row->argument : "").text,
                   row->help);
    }
    cli_insist("%-14s%s", CLI_BLOCK_FENCE, "on a line of its own: begin or end a message of several lines");
    cli_insist("%-14s%s", "Up, Tab", "bring back an earlier line; complete a command or a path");
    cli_insist("%-14s%s", "Ctrl-C", "stop a reply or a reading, or clear the line");
    return LW_OK;
}

static const action *find_action(const char *line)
{
    size_t length = strcspn(line, BLANKS);
    for (const action *row = actions; row < actions + LW_COUNT(actions); row++) {
        if (strlen(row->name) == length && memcmp(row->name, line, length) == 0) {
            return row;
        }
    }
    return NULL;
}

static const char *argument_of(const action *found, const char *line)
{
    const char *rest = line + strlen(found->name);
    return rest + strspn(rest, BLANKS);
}

static bool is_slash_and_word(const char *line)
{
    return line[0] == '/' && line[1 + strspn(line + 1, "abcdefghijklmnopqrstuvwxyz")] == '\0';
}

bool cli_is_action(cli_line line)
{
    return !line.is_block && (find_action(line.text) || is_slash_and_word(line.text));
}

lw_status cli_run_action(cli_chat *chat, cli_line line)
{
    const action *found = find_action(line.text);
    if (!found) {
        cli_insist("%s is not a command; /help lists them", line.text);
        return LW_OK;
    }
    const char *argument = argument_of(found, line.text);
    if (*argument && !found->argument) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s takes nothing after it; put such a message between lines of %s",
                       found->name, CLI_BLOCK_FENCE);
    }
    return found->run(chat, argument);
}

bool cli_complete_action(cli_completion *completion, const char *line)
{
    if (is_slash_and_word(line)) {
        for (const action *row = actions; row < actions + LW_COUNT(actions); row++) {
            if (strncmp(row->name, line, strlen(line)) == 0) {
                cli_completion_offer(completion, row->name + strlen(line), row->argument ? " " : "");
            }
        }
        return true;
    }
    const action *found = find_action(line);
    if (found && found->argument && strstr(found->argument, "FILE")) {
        cli_complete_path(completion, argument_of(found, line));
    }
    return found != NULL;
}
