/* The user's side of a chat: edited lines on a terminal, plain ones from a pipe or a file. */
#ifndef LW_CLI_LINES_H
#define LW_CLI_LINES_H

#include <longwave/common.h>

typedef struct cli_lines cli_lines;

lw_status cli_lines_open(cli_lines **out);
void cli_lines_close(cli_lines *lines);

/* Whether somebody is typing them. */
bool cli_lines_interactive(const cli_lines *lines);

/* The next line without its newline, valid until the next call, or NULL at the end. Ctrl-C gives
 * LW_CANCELLED. */
lw_status cli_lines_next(const char **text, size_t *length, cli_lines *lines);

#endif
