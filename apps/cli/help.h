/* What --help prints, made from the tables of commands and options. */
#ifndef LW_CLI_HELP_H
#define LW_CLI_HELP_H

#include "command.h"

/* `commands` ends with NULL. */
void cli_print_overview(const cli_command *const *commands);

void cli_print_help(const cli_command *command);

#endif
