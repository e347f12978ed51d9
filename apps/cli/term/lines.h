/* The user's side of a chat: edited lines on a terminal, plain ones from a pipe or a file. */
#ifndef LW_CLI_LINES_H
#define LW_CLI_LINES_H

#include <limits.h>

#include <longwave/common.h>

/* The lines between two of these are one message. */
#define CLI_BLOCK_FENCE "\"\"\""

/* What all the ways to go on with a line begin with. Starts zeroed. */
typedef struct cli_completion {
    char text[NAME_MAX + 2];
    size_t offers;
} cli_completion;

void cli_completion_offer(cli_completion *completion, const char *rest, const char *suffix);

/* For Tab: gets the line up to the cursor. Returns false if that is ordinary text, where a tab is a tab. */
typedef bool (*cli_complete_fn)(cli_completion *completion, const char *line);

typedef struct cli_lines cli_lines;

lw_status cli_lines_open(cli_lines **out, cli_complete_fn complete);
void cli_lines_close(cli_lines *lines);

/* Whether somebody is typing them. */
bool cli_lines_interactive(const cli_lines *lines);

typedef struct cli_line {
    const char *text; /* without white space at its end, and followed by a NUL; NULL after the last */
    size_t length;
    bool is_block;
} cli_line;

/* The text is valid until the next call. Ctrl-C gives LW_CANCELLED. */
lw_status cli_lines_next(cli_line *out, cli_lines *lines);

#endif
