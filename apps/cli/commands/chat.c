/* longwave chat: a conversation of any length, one line a turn. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "cli/chat/recalled.h"
#include "cli/chat/reply.h"
#include "cli/chat/session.h"
#include "cli/command.h"
#include "cli/setup/input.h"
#include "cli/term/lines.h"
#include "cli/term/output.h"
#include "cli/term/paths.h"
#include "cli/term/signals.h"
#include "cli/term/wording.h"

typedef struct chat_loop {
    cli_session session;
    cli_lines *lines;
    bool told_full;
    bool over;

    bool is_unsaved;   /* the file of --state lacks the latest change */
    bool is_detached;  /* that file keeps the conversation from before /reset */
    bool told_unsaved; /* so the next try to leave succeeds */
    char *last_copy;   /* the file that /save last named */
    bool copy_failed;
    bool told_tapeless; /* so the next /save FILE goes without the tape */
} chat_loop;

static void tell_when_full(chat_loop *chat)
{
    const lw_stream *stream = chat->session.stream;
    lw_stream_info state = lw_stream_info_of(stream);
    bool is_full = state.exact_tokens < state.tokens;
    if (is_full && !chat->told_full) {
        lw_recall_state tape = lw_recall_info_of(stream).state;
        const char *fate = state.skimmed_tokens > 0 ? "only on the tape" : "dropped";
        cli_note("the state %s (%s): older text is now %s, and %s",
                 state.skimmed_tokens > 0 ? "cannot hold it all" : "is full", cli_state_contents(&state).text,
                 state.folded_tokens > 0 ? "folded" : fate,
                 tape == LW_RECALL_ON || tape == LW_RECALL_FULL ? "recalled where a message asks for it"
                                                                : "its details are lost");
    }
    chat->told_full = is_full;
}

/* Saves to the file of --state. A failure is only a warning. */
static void save_change(chat_loop *chat)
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
static void tell_forgotten(const chat_loop *chat, uint64_t steps, const char *what)
{
    if (cli_session_info(&chat->session).steps == steps && cli_lines_interactive(chat->lines)) {
        cli_note("stopped reading; %s forgotten", what);
    }
}

/* Reads files as a step of their own. They go with the next message. */
static lw_status read_files(chat_loop *chat, cli_inputs *files)
{
    lw_conversation_info before = cli_session_info(&chat->session);
    lw_status status = lw_conversation_write(chat->session.conversation, files->parts, files->count);
    if (status != LW_OK) {
        tell_forgotten(chat, before.steps, files->count > 1 ? "the files are" : "the file is");
        return status;
    }
    tell_when_full(chat);
    save_change(chat);
    cli_note("%s will go with the next message",
             lw_say_tokens(cli_session_info(&chat->session).read_tokens - before.read_tokens).text);
    return LW_OK;
}

/* Passes the status on. */
static lw_status forget_reply(chat_loop *chat, lw_status status)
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

/* Prints the reply that is due, and saves. */
static lw_status reply(chat_loop *chat)
{
    lw_finish finish = LW_FINISH_END;
    lw_status status = cli_print_reply(&finish, &chat->session);
    if (!cli_reply_is_kept(status)) {
        return forget_reply(chat, status);
    }
    cli_list_recalled(chat->session.stream, "/whole", cli_tell);
    tell_when_full(chat);
    save_change(chat);
    LW_TRY(cli_flush());
    return cli_check_interrupt();
}

static lw_status take_turn(chat_loop *chat, cli_line message, bool is_whole)
{
    uint64_t steps = cli_session_info(&chat->session).steps;
    lw_chat_part part = {.text = message.text, .length = message.length};
    lw_status status = cli_session_send(&chat->session, &part, 1, is_whole || chat->session.settings.whole);
    if (status != LW_OK) {
        tell_forgotten(chat, steps, "the message is");
        return status;
    }
    tell_when_full(chat);
    return reply(chat);
}

/* Somebody at a terminal gets one more chance to save elsewhere. */
static void try_to_leave(chat_loop *chat)
{
    if (chat->is_unsaved && cli_lines_interactive(chat->lines) && !chat->told_unsaved) {
        save_change(chat);
        if (chat->is_unsaved) {
            cli_insist("the latest turns are not saved; to leave all the same, ask again");
            chat->told_unsaved = true;
            return;
        }
    }
    chat->over = true;
}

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

static lw_status undo(chat_loop *chat, const char *argument)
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
        save_change(chat);
    }
    if (status == LW_CANCELLED) {
        cli_note("the rest is read again when it is needed");
    }
    return status;
}

static lw_status retry(chat_loop *chat, const char *argument)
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
    return reply(chat);
}

static lw_status ask_whole(chat_loop *chat, const char *argument)
{
    if (!*argument) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "/whole needs a question");
    }
    return take_turn(chat, (cli_line){.text = argument, .length = strlen(argument)}, true);
}

static lw_status read_file(chat_loop *chat, const char *argument)
{
    if (!*argument) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "/read needs a file");
    }
    char *path = NULL;
    LW_TRY(cli_typed_path(&path, argument));
    const char *name = path;
    cli_inputs files;
    lw_status status =
        cli_inputs_open(&files, &(cli_texts){&name, 1}, cli_documents(&chat->session.settings));
    if (status == LW_OK) {
        status = read_files(chat, &files);
    }
    cli_inputs_close(&files);
    free(path);
    return status;
}

static void save_own(chat_loop *chat)
{
    const char *path = chat->session.settings.chat.state;
    if (!chat->session.saves) {
        cli_insist("--read-only keeps %s as it is; /save FILE saves elsewhere", path);
        return;
    }
    chat->is_detached = false;
    save_change(chat);
    if (!chat->is_unsaved) {
        cli_note("saved to %s", path);
    }
}

static lw_status save_copy(chat_loop *chat)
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

static lw_status save(chat_loop *chat, const char *argument)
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

static lw_status show_history(chat_loop *chat, const char *argument)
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

static lw_status show_recalled(chat_loop *chat, const char *argument)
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

static lw_status show_stats(chat_loop *chat, const char *argument)
{
    (void)argument;
    cli_session *session = &chat->session;
    LW_TRY(lw_conversation_catch_up(session->conversation));
    cli_session_report(session, cli_insist);
    cli_session_note_overrun(session);
    return LW_OK;
}

/* One slip must not replace weeks of chat with nothing, so the file is left alone. */
static lw_status start_again(chat_loop *chat, const char *argument)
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

static lw_status leave(chat_loop *chat, const char *argument)
{
    (void)argument;
    try_to_leave(chat);
    return LW_OK;
}

static lw_status show_help(chat_loop *chat, const char *argument);

typedef struct action {
    const char *name;
    const char *argument; /* as the help shows it; NULL if it takes none */
    const char *help;
    lw_status (*run)(chat_loop *chat, const char *argument);
} action;

static const action actions[] = {
    {"/undo", "[N]", "forget the last message and its reply, or the last /read; N times", undo},
    {"/retry", NULL, "replace the last reply with another", retry},
    {"/read", "FILE", "read a text file, to go with the next message", read_file},
    {"/whole", "TEXT", "ask this, and pass over all that was read for the answer", ask_whole},
    {"/save", "[FILE]", "save the conversation, for --state to go on from", save},
    {"/history", NULL, "list the latest turns", show_history},
    {"/recalled", NULL, "show the passages that were recalled for the last message", show_recalled},
    {"/reset", NULL, "forget the conversation, and the files that it has read", start_again},
    {"/stats", NULL, "show speeds, what is held, and memory", show_stats},
    {"/help", NULL, "show this list", show_help},
    {"/quit", NULL, "leave, as Ctrl-D does", leave},
};

static lw_status show_help(chat_loop *chat, const char *argument)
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

static lw_nearest find_nearest_action(const char *line, bool only_slips)
{
    lw_nearest nearest = {.typed = line, .length = strcspn(line, BLANKS), .only_slips = only_slips};
    for (const action *row = actions; row < actions + LW_COUNT(actions); row++) {
        lw_nearest_offer(&nearest, row->name);
    }
    return nearest;
}

/* Such as "/raed notes.txt". */
static bool is_mistyped_action(const char *line)
{
    lw_phrase first = lw_phrase_of("%.*s", (int)strcspn(line, BLANKS), line);
    if (!is_slash_and_word(first.text) || lw_is_there(first.text)) {
        return false;
    }
    const action *meant = find_action(find_nearest_action(line, true).best);
    return meant && meant->argument;
}

/* A command's name, or a slash and one word. "/etc/hosts is what?" and "/tmp is full" are messages. Only
 * somebody at a terminal can mend a slip, so only there is a line of more words taken for one. */
static bool is_action(const chat_loop *chat, cli_line line)
{
    return !line.is_block && (find_action(line.text) || is_slash_and_word(line.text) ||
                              (cli_lines_interactive(chat->lines) && is_mistyped_action(line.text)));
}

static lw_status run_action(chat_loop *chat, cli_line line)
{
    const action *found = find_action(line.text);
    if (!found) {
        lw_nearest nearest = find_nearest_action(line.text, false);
        cli_insist("%.*s is not a command%s", (int)nearest.length, line.text,
                   lw_did_you_mean(&nearest, "; /help lists them").text);
        return LW_OK;
    }
    const char *argument = argument_of(found, line.text);
    if (*argument && !found->argument) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s takes nothing after it; put such a message between lines of %s",
                       found->name, CLI_BLOCK_FENCE);
    }
    return found->run(chat, argument);
}

/* A cli_complete_fn for names and paths. */
static bool complete_action(cli_completion *completion, const char *line)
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

static lw_status take_line(chat_loop *chat)
{
    cli_line line;
    lw_status status = cli_lines_next(&line, chat->lines);
    chat->over = status != LW_OK && status != LW_CANCELLED;
    LW_TRY(status);
    if (!line.text) {
        try_to_leave(chat);
        return LW_OK;
    }
    if (line.length == 0) {
        return LW_OK;
    }
    return is_action(chat, line) ? run_action(chat, line) : take_turn(chat, line, false);
}

/* On a terminal, Ctrl-C and most failures only lead back to the prompt. */
static lw_status recover(chat_loop *chat, lw_status status)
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

static void greet(chat_loop *chat)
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

static lw_status start(chat_loop *chat, cli_inputs *files, const cli_settings *settings)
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
    LW_TRY(cli_inputs_open(files, &settings->files, cli_documents(settings)));
    LW_TRY(cli_session_open(session));
    LW_TRY(cli_lines_open(&chat->lines, complete_action));
    greet(chat);
    return files->count > 0 ? recover(chat, read_files(chat, files)) : LW_OK;
}

/* A save that is still due outranks whatever ended the chat. */
static lw_status finish(chat_loop *chat, lw_status status)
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
    chat_loop chat = {0};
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
    .usage = "[NAME] [-f FILE...]",
    .argument = "NAME",
    .names_model = true,
    .summary = "talk with a model, for as long as you like",
    .details =
        "Answers each line that you type or pipe in, in fixed memory. NAME is a model, as after -m. The "
        "files go with the first "
        "message. With --state, each turn is saved, and the chat can go on another day. Ctrl-C stops a "
        "reply, Ctrl-D leaves, and /help lists the other commands.",
    .example = "--system \"Answer briefly.\" -f notes.txt --state notes.state",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_REPLY_OPTIONS |
               CLI_SAVING_OPTIONS | CLI_BIT(CLI_SNAPSHOTS) | CLI_FILES_OPTIONS | CLI_MARKUP_OPTIONS |
               CLI_BIT(CLI_READ) | CLI_BIT(CLI_WHOLE),
    .run = run,
};
