/* What --help prints, made from the tables of commands and options. */
#ifndef LW_CLI_HELP_H
#define LW_CLI_HELP_H

#include "cli/command.h"

void cli_print_overview(void);
void cli_print_help(const cli_command *command);

#endif
