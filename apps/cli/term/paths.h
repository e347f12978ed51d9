/* Paths as people type, paste or drop them into a chat. */
#ifndef LW_CLI_PATHS_H
#define LW_CLI_PATHS_H

#include "cli/term/lines.h"

/* A path to be freed. The text is taken as it is if there is such a file, spaces and all. Otherwise its
 * quotes, backslashes and leading ~ mean what they do in a shell. Nothing else is expanded. */
lw_status cli_typed_path(char **out, const char *typed);

/* Offers the names that the last part of a path may go on to. */
void cli_complete_path(cli_completion *completion, const char *typed);

#endif
