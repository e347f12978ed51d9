/* Tells the names of files and models from prompts, so that neither is taken for the other unnoticed. */
#ifndef LW_CLI_NAMES_H
#define LW_CLI_NAMES_H

#include "cli/args/options.h"

/* Whether a word that follows the file `previous` is a further file, if perhaps a mistyped one. */
bool cli_may_follow_file(const char *word, const char *previous);

/* Whether a word can only be a model's name, even where a file might stand. */
bool cli_is_surely_model(const char *word);

/* For a command that also reads files: refuses a model that is probably a document or a state file. */
lw_status cli_check_model_argument(const char *name);

/* Refuses what is not a name on the hub. A short name must have been resolved. */
lw_status cli_check_hub_name(const char *command, const char *name);

/* Refuses a prompt that is probably a name, unless it came after --. */
lw_status cli_check_prompt(const cli_settings *settings);

#endif
