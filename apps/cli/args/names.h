/* Tells the names of files and models from prompts, so that neither is taken for the other unnoticed. */
#ifndef LW_CLI_NAMES_H
#define LW_CLI_NAMES_H

#include "cli/args/options.h"

/* Whether a word that follows the file `previous` is a further file, if perhaps a mistyped one. */
bool cli_may_follow_file(const char *word, const char *previous);

/* Refuses a prompt that is probably a name, unless it came after --. */
lw_status cli_check_prompt(const cli_settings *settings);

#endif
