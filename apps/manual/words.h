/* What the formats share: what an option's value is, and how to quote for a shell. */
#ifndef LW_MANUAL_WORDS_H
#define LW_MANUAL_WORDS_H

#include "cli/command.h"

/* What a shell can offer as an option's value. */
typedef enum manual_value {
    MANUAL_NO_VALUE,
    MANUAL_ANY_TEXT,
    MANUAL_FILE,
    MANUAL_FOLDER,
    MANUAL_CHOICE
} manual_value;

manual_value manual_value_of(const cli_option *option);

/* The first of the command's options after `previous`, which is NULL to begin with. NULL after the last. */
const cli_option *manual_next_option(const cli_command *command, const cli_option *previous);

void manual_print_choices(const cli_option *option, const char *separator);

/* For a place between single quotes. Each character of `special` gets a backslash. */
void manual_print_quoted(const char *text, const char *special);

#endif
