/* The commands of a chat, which start with a slash. */
#ifndef LW_CLI_ACTIONS_H
#define LW_CLI_ACTIONS_H

#include "cli/chat/chat.h"

/* A command's name, or a slash and one word. "/etc/hosts is what?" and "/tmp is full" are messages. */
bool cli_is_action(cli_line line);

lw_status cli_run_action(cli_chat *chat, cli_line line);

/* A cli_complete_fn for names and paths. */
bool cli_complete_action(cli_completion *completion, const char *line);

#endif
