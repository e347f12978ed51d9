/* longwave info --state: what a state file holds. */
#ifndef LW_CLI_INFO_STATE_H
#define LW_CLI_INFO_STATE_H

#include "cli/args/options.h"

/* Needs no model. `option` is the one that named the file. */
lw_status cli_describe_state(const char *path, const cli_settings *settings, cli_option_id option);

#endif
