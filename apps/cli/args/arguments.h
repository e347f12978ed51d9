/* From the words after a command's name to its settings. */
#ifndef LW_CLI_ARGUMENTS_H
#define LW_CLI_ARGUMENTS_H

#include "cli/command.h"

/* `words` ends with NULL, as argv does. Free the settings whether or not this succeeds. */
lw_status cli_parse(cli_settings *out, const cli_command *command, char *const *words);
void cli_settings_free(cli_settings *settings);

#endif
