/* What `serve` shares with the ranks, which compare it. */
#ifndef LW_CLI_SERVE_H
#define LW_CLI_SERVE_H

#include "cli/args/options.h"

/* The API keys as they were given in the environment, one a line, or NULL if none were or --api-key is. */
const char *cli_api_key_lines(const cli_settings *settings);

#endif
