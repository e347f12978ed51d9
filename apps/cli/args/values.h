/* Option values, read strictly: "12x", "-1" and "" are no counts, and "nan" is no number. */
#ifndef LW_CLI_VALUES_H
#define LW_CLI_VALUES_H

#include "cli/args/options.h"

/* Stores `text` in the option's field. `spelling` is the option as it was typed, for messages. */
lw_status cli_set_value(cli_settings *settings, const cli_option *option, const char *spelling,
                        const char *text);

/* Writes the option's choices with `separator` between them. */
void cli_list_choices(char *out, size_t room, const cli_option *option, const char *separator);

#endif
