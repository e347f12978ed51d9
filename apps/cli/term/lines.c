#include "cli/term/lines.h"

#include <errno.h>
#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "cli/setup/input.h"
#include "cli/term/console.h"
#include "cli/term/signals.h"

enum {
    HISTORY_LINES = 200,
    LONGEST_MESSAGE = 1 << 20
};

struct cli_lines {
    bool interactive;
    bool in_block;
    char *text; /* the block so far, and the latest line after it */
    size_t length;

    /* On a terminal. */
    EditLine *editor;
    History *history;
    cli_complete_fn complete;

    /* Otherwise. `rest` is what the latest slice holds after the latest line. */
    lw_text_file *input;
    const char *rest;
    size_t rest_length;
};

static const cli_lines *lines_of(EditLine *editor)
{
    void *lines = NULL;
    el_get(editor, EL_CLIENTDATA, &lines);
    return lines;
}

static char *prompt_text(EditLine *editor)
{
    static char first[] = "> ";
    static char further[] = ". ";
    return lines_of(editor)->in_block ? further : first;
}

void cli_completion_offer(cli_completion *completion, const char *rest, const char *suffix)
{
    char offer[sizeof completion->text];
    (void)snprintf(offer, sizeof offer, "%s%s", rest, suffix);
    size_t shared = 0;
    while (offer[shared] && (completion->offers == 0 || offer[shared] == completion->text[shared])) {
        shared++;
    }
    shared = lw_utf8_fit(offer, strlen(offer), shared);
    memcpy(completion->text, offer, shared);
    completion->text[shared] = '\0';
    completion->offers++;
}

static unsigned char on_tab(EditLine *editor, int key)
{
    (void)key;
    const cli_lines *lines = lines_of(editor);
    const LineInfo *typed = el_line(editor);
    char *line = strndup(typed->buffer, (size_t)(typed->cursor - typed->buffer));
    cli_completion completion = {0};
    bool completes = line && !lines->in_block && lines->complete(&completion, line);
    free(line);
    return el_insertstr(editor, completes ? completion.text : "\t") == 0 ? CC_REFRESH : CC_REFRESH_BEEP;
}

/* In the C locale, which containers often have, libedit drops every character outside ASCII. */
static void use_utf8(void)
{
    if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0) {
        (void)setlocale(LC_CTYPE, "C.UTF-8");
    }
}

static lw_status open_editor(cli_lines *lines)
{
    use_utf8();
    /* Prompts and echo go to standard error, so that standard output holds only replies. */
    lines->editor = el_init("longwave", stdin, stderr, stderr);
    lines->history = history_init();
    if (!lines->editor || !lines->history) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the line editor");
    }
    HistEvent event;
    history(lines->history, &event, H_SETSIZE, HISTORY_LINES);
    history(lines->history, &event, H_SETUNIQUE, 1);
    el_set(lines->editor, EL_CLIENTDATA, lines);
    el_set(lines->editor, EL_HIST, history, lines->history);
    el_set(lines->editor, EL_PROMPT, prompt_text);
    el_set(lines->editor, EL_EDITOR, "emacs");
    el_set(lines->editor, EL_ADDFN, "lw-complete", "Complete a command or a path", on_tab);
    el_set(lines->editor, EL_BIND, "^I", "lw-complete", NULL);
    el_set(lines->editor, EL_SIGNAL, 1); /* restores the terminal on Ctrl-Z, and follows its size */
    el_source(lines->editor, NULL);
    return LW_OK;
}

static lw_status open_source(cli_lines *lines)
{
    lines->text = lw_alloc(LONGEST_MESSAGE + 1, 1);
    if (!lines->text) {
        return LW_ERROR_MEMORY;
    }
    /* The lines are prompts, so --encoding is not for them. */
    return lines->interactive && isatty(STDERR_FILENO)
               ? open_editor(lines)
               : lw_text_file_open_with(&lines->input, "-", (lw_reader_options){.salvages = true},
                                        &cli_observer);
}

lw_status cli_lines_open(cli_lines **out, cli_complete_fn complete)
{
    *out = NULL;
    cli_lines *lines = lw_alloc(1, sizeof *lines);
    if (!lines) {
        return LW_ERROR_MEMORY;
    }
    lines->interactive = isatty(STDIN_FILENO);
    lines->complete = complete;
    lw_status status = open_source(lines);
    if (status != LW_OK) {
        cli_lines_close(lines);
        return status;
    }
    *out = lines;
    return LW_OK;
}

void cli_lines_close(cli_lines *lines)
{
    if (!lines) {
        return;
    }
    if (lines->editor) {
        el_end(lines->editor);
    }
    if (lines->history) {
        history_end(lines->history);
    }
    lw_text_file_free(lines->input);
    free(lines->text);
    free(lines);
}

bool cli_lines_interactive(const cli_lines *lines)
{
    return lines->interactive;
}

static lw_status append(cli_lines *lines, const char *text, size_t length)
{
    if (length > LONGEST_MESSAGE - lines->length) {
        return LW_FAIL(LW_ERROR_FORMAT, "a message is longer than 1 MiB; give long texts with -f or /read");
    }
    memcpy(lines->text + lines->length, text, length);
    lines->length += length;
    return LW_OK;
}

/* Both append a line without its newline, unless the input has ended. */
static lw_status append_edited(bool *ended, cli_lines *lines)
{
    int count = 0;
    const char *line = NULL;
    do {
        line = el_gets(lines->editor, &count);
    } while (!line && count < 0 && errno == EINTR && !cli_interrupted());

    *ended = !line;
    if (!line || cli_interrupted()) {
        (void)fputc('\n', stderr);
        return cli_check_interrupt();
    }
    size_t length = strlen(line);
    length -= length > 0 && line[length - 1] == '\n';

    char *entry = strndup(line, length);
    if (entry && length > 0) {
        HistEvent event;
        history(lines->history, &event, H_ENTER, entry);
    }
    free(entry);
    return append(lines, line, length);
}

static lw_status append_plain(bool *ended, cli_lines *lines)
{
    for (*ended = true;; *ended = false) {
        if (lines->rest_length == 0) {
            LW_TRY(lw_text_file_next(&lines->rest, &lines->rest_length, lines->input));
        }
        if (lines->rest_length == 0) {
            return LW_OK;
        }
        const char *c = lines->rest++;
        lines->rest_length--;
        if (*c == '\n') {
            *ended = false;
            return LW_OK;
        }
        LW_TRY(append(lines, c, 1));
    }
}

static size_t without_end_blanks(const char *text, size_t length)
{
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t' || text[length - 1] == '\n')) {
        length--;
    }
    return length;
}

/* A fence is reported, and not appended. */
static lw_status append_line(bool *ended, bool *is_fence, cli_lines *lines)
{
    size_t start = lines->length;
    LW_TRY(cli_check_interrupt());
    LW_TRY(lines->editor ? append_edited(ended, lines) : append_plain(ended, lines));
    size_t length = without_end_blanks(lines->text + start, lines->length - start);
    *is_fence =
        length == strlen(CLI_BLOCK_FENCE) && memcmp(lines->text + start, CLI_BLOCK_FENCE, length) == 0;
    if (*is_fence) {
        lines->length = start;
    }
    return LW_OK;
}

lw_status cli_lines_next(cli_line *out, cli_lines *lines)
{
    *out = (cli_line){0};
    lines->length = 0;
    lines->in_block = false;
    bool ended = false;
    LW_TRY(append_line(&ended, &lines->in_block, lines));
    if (ended) {
        return LW_OK;
    }
    for (bool is_closed = !lines->in_block; !is_closed && !ended;) {
        LW_TRY(append_line(&ended, &is_closed, lines));
        LW_TRY(append(lines, "\n", !is_closed));
    }
    size_t length = without_end_blanks(lines->text, lines->length);
    lines->text[length] = '\0';
    *out = (cli_line){lines->text, length, lines->in_block};
    return LW_OK;
}
