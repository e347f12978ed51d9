/* longwave chat: a conversation of any length, one line a turn. */
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "command.h"
#include "console.h"
#include "lines.h"
#include "recalled.h"
#include "reply.h"
#include "signals.h"
#include "wording.h"

typedef struct chat {
    lw_model *model;
    cli_conversation conversation;
    cli_inputs files; /* empty once the first turn has taken them */
    cli_lines *lines;
    bool told_full;
    bool over;
} chat;

static void show_help(chat *current);

static void start_again(chat *current)
{
    cli_conversation_reset(&current->conversation);
    current->told_full = false;
    cli_note("the conversation starts again");
}

static void show_stats(chat *current)
{
    cli_conversation_report(&current->conversation, cli_insist);
}

static void show_recalled(chat *current)
{
    const lw_stream *stream = current->conversation.stream;
    lw_recall_info tape = cli_recall_info(stream);
    if (tape.passages == 0) {
        bool is_off = tape.state == LW_RECALL_OFF || tape.state == LW_RECALL_FAILED;
        cli_insist("%s", is_off ? "recall is off" : "nothing was recalled for the last message");
    }
    cli_show_recalled(stream, cli_insist);
}

static void leave(chat *current)
{
    current->over = true;
}

static const struct {
    const char *name;
    const char *help;
    void (*run)(chat *current);
} actions[] = {
    {"/recalled", "show the passages that were recalled for the last message", show_recalled},
    {"/reset", "forget the conversation, and the files that it has read", start_again},
    {"/stats", "show speeds, what is held, and memory", show_stats},
    {"/help", "show this list", show_help},
    {"/quit", "leave, as Ctrl-D does", leave},
};

static void show_help(chat *current)
{
    (void)current;
    for (size_t i = 0; i < LW_COUNT(actions); i++) {
        cli_insist("%-11s%s", actions[i].name, actions[i].help);
    }
    cli_insist("%-11s%s", "Ctrl-C", "stop a reply, or clear the line");
}

/* A slash and one word. "/etc/hosts is what?" is a message. */
static bool is_action(const char *line, size_t length)
{
    size_t end = 1;
    while (end < length && line[end] >= 'a' && line[end] <= 'z') {
        end++;
    }
    return line[0] == '/' && end == length;
}

static void run_action(chat *current, const char *line, size_t length)
{
    for (size_t i = 0; i < LW_COUNT(actions); i++) {
        if (strlen(actions[i].name) == length && memcmp(actions[i].name, line, length) == 0) {
            actions[i].run(current);
            return;
        }
    }
    cli_insist("%.*s is not a command; /help lists them", (int)length, line);
}

static void tell_when_full(chat *current)
{
    lw_stream_info state = cli_stream_info(current->conversation.stream);
    if (!current->told_full && state.exact_tokens < state.tokens) {
        lw_recall_state tape = cli_recall_info(current->conversation.stream).state;
        cli_note("the state is full (%s): older text is now %s, and %s", cli_state_contents(&state).text,
                 state.folded_tokens > 0 ? "folded" : "dropped",
                 tape == LW_RECALL_ON || tape == LW_RECALL_FULL ? "recalled where a message has its words"
                                                                : "its details are lost");
        current->told_full = true;
    }
}

static const char *fate_of_message(const cli_conversation *conversation, bool is_first)
{
    if (is_first) {
        return "the message and its files are forgotten";
    }
    const cli_last_reply *last = &conversation->last_reply;
    bool goes_back = cli_last_reply_get(last).text && last->turn < conversation->turn.number;
    return goes_back ? "the message is forgotten"
                     : "the model keeps the part of the message that it has read";
}

static lw_status take_turn(chat *current, const char *line, size_t length)
{
    cli_conversation *conversation = &current->conversation;
    bool is_first = conversation->read.tokens == 0;

    lw_status status = cli_conversation_read(conversation, &current->files, line, length);
    cli_inputs_close(&current->files);
    if (status == LW_CANCELLED && cli_lines_interactive(current->lines)) {
        /* A stream cannot unread. A first turn can be undone all the same, and may have been half a book. */
        if (is_first) {
            cli_conversation_reset(conversation);
        }
        cli_note("stopped reading; %s", fate_of_message(conversation, is_first));
    }
    LW_TRY(status);
    tell_when_full(current);

    lw_finish finish = LW_FINISH_END;
    LW_TRY(cli_print_reply(&finish, conversation));
    cli_list_recalled(conversation->stream, cli_tell);
    tell_when_full(current);
    return cli_check_interrupt();
}

static lw_status take_line(chat *current)
{
    const char *line = NULL;
    size_t length = 0;
    LW_TRY(cli_lines_next(&line, &length, current->lines));
    if (!line) {
        leave(current);
        return LW_OK;
    }

    while (length > 0 && (line[length - 1] == ' ' || line[length - 1] == '\t')) {
        length--;
    }
    if (length == 0) {
        return LW_OK;
    }
    if (is_action(line, length)) {
        run_action(current, line, length);
        return LW_OK;
    }
    return take_turn(current, line, length);
}

static lw_status converse(chat *current, const cli_settings *settings)
{
    for (size_t i = 0; i < settings->files.count; i++) {
        if (cli_is_standard_input(settings->files.items[i])) {
            return LW_FAIL(LW_ERROR_ARGUMENT,
                           "chat reads its turns from standard input, so -f - is not possible");
        }
    }
    LW_TRY(cli_check_sampling(settings));
    LW_TRY(cli_inputs_open(&current->files, &settings->files));
    LW_TRY(cli_load_model(&current->model, settings));
    LW_TRY(cli_conversation_open(&current->conversation, current->model, settings));
    LW_TRY(cli_conversation_allow_turns(&current->conversation));
    LW_TRY(cli_lines_open(&current->lines));

    bool interactive = cli_lines_interactive(current->lines);
    if (interactive) {
        cli_tell("Chatting with %s. /help lists the commands; Ctrl-D leaves.", settings->model);
    }
    if (interactive && current->files.count > 0) {
        cli_tell("The files are read with your first message.");
    }

    while (!current->over) {
        lw_status status = take_line(current);
        if (status == LW_CANCELLED && interactive) {
            cli_clear_interrupt();
        } else {
            LW_TRY(status);
        }
    }
    return LW_OK;
}

static lw_status run(const cli_settings *settings)
{
    chat current = {0};
    lw_status status = converse(&current, settings);
    cli_lines_close(current.lines);
    cli_conversation_close(&current.conversation);
    lw_model_free(current.model);
    cli_inputs_close(&current.files);
    return status;
}

const cli_command cli_chat_command = {
    .name = "chat",
    .usage = "[-f FILE]...",
    .summary = "talk with a model, for as long as you like",
    .details = "Answers each line that you type or pipe in, in fixed memory. The files go with the first "
               "message. Ctrl-C stops a reply, Ctrl-D leaves, and /help lists the other commands.",
    .example = "--system \"Answer briefly.\" -f notes.txt",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_REPLY_OPTIONS |
               CLI_BIT(CLI_FILES) | CLI_MARKUP_OPTIONS,
    .run = run,
};
