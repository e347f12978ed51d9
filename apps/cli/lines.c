#include "lines.h"

#include <errno.h>
#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "input.h"
#include "signals.h"

enum {
    HISTORY_LINES = 200,
    LONGEST_LINE = 1 << 20
};

struct cli_lines {
    bool interactive;

    /* On a terminal. */
    EditLine *editor;
    History *history;

    /* Otherwise. `rest` is what the latest slice holds after the latest line. */
    cli_input input;
    const char *rest;
    size_t rest_length;
    char *line;
};

static char *prompt_text(EditLine *editor)
{
    (void)editor;
    static char text[] = "> ";
    return text;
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
    el_set(lines->editor, EL_HIST, history, lines->history);
    el_set(lines->editor, EL_PROMPT, prompt_text);
    el_set(lines->editor, EL_EDITOR, "emacs");
    el_set(lines->editor, EL_SIGNAL, 1); /* restores the terminal on Ctrl-Z, and follows its size */
    el_source(lines->editor, NULL);
    return LW_OK;
}

static lw_status open_plain(cli_lines *lines)
{
    lines->line = lw_alloc(LONGEST_LINE, 1);
    return lines->line ? cli_input_open(&lines->input, "-", false) : LW_ERROR_MEMORY;
}

lw_status cli_lines_open(cli_lines **out)
{
    *out = NULL;
    cli_lines *lines = lw_alloc(1, sizeof *lines);
    if (!lines) {
        return LW_ERROR_MEMORY;
    }
    lines->interactive = isatty(STDIN_FILENO);
    lw_status status = lines->interactive && isatty(STDERR_FILENO) ? open_editor(lines) : open_plain(lines);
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
    cli_input_close(&lines->input);
    free(lines->line);
    free(lines);
}

bool cli_lines_interactive(const cli_lines *lines)
{
    return lines->interactive;
}

static lw_status next_edited(const char **text, size_t *length, cli_lines *lines)
{
    int count = 0;
    const char *line = NULL;
    do {
        line = el_gets(lines->editor, &count);
    } while (!line && count < 0 && errno == EINTR && !cli_interrupted());

    if (!line || cli_interrupted()) {
        (void)fputc('\n', stderr);
        return cli_check_interrupt();
    }
    *text = line;
    *length = strcspn(line, "\n");

    char *entry = strndup(line, *length);
    if (entry && *length > 0) {
        HistEvent event;
        history(lines->history, &event, H_ENTER, entry);
    }
    free(entry);
    return LW_OK;
}

static lw_status next_plain(const char **text, size_t *length, cli_lines *lines)
{
    for (;;) {
        if (lines->rest_length == 0) {
            LW_TRY(cli_input_next(&lines->rest, &lines->rest_length, &lines->input));
        }
        if (lines->rest_length == 0) {
            *text = *length > 0 ? lines->line : NULL;
            return LW_OK;
        }
        char c = *lines->rest++;
        lines->rest_length--;
        if (c == '\n') {
            *text = lines->line;
            return LW_OK;
        }
        if (*length == LONGEST_LINE) {
            return LW_FAIL(LW_ERROR_FORMAT,
                           "a line of the chat is longer than 1 MiB; give long texts with -f");
        }
        lines->line[(*length)++] = c;
    }
}

lw_status cli_lines_next(const char **text, size_t *length, cli_lines *lines)
{
    *text = NULL;
    *length = 0;
    LW_TRY(cli_check_interrupt());
    return lines->editor ? next_edited(text, length, lines) : next_plain(text, length, lines);
}
