#include "words.h"

#include <string.h>

#include "cli/term/output.h"

manual_value manual_value_of(const cli_option *option)
{
    if (option->kind == CLI_VALUE_FLAG) {
        return MANUAL_NO_VALUE;
    }
    if (option->choices) {
        return MANUAL_CHOICE;
    }
    if (strcmp(option->placeholder, "FILE") == 0 || strcmp(option->placeholder, "MODEL") == 0) {
        return MANUAL_FILE;
    }
    return strcmp(option->placeholder, "DIR") == 0 ? MANUAL_FOLDER : MANUAL_ANY_TEXT;
}

const cli_option *manual_next_option(const cli_command *command, const cli_option *previous)
{
    for (ptrdiff_t id = previous ? previous - cli_options + 1 : 0; id < CLI_OPTION_COUNT; id++) {
        if (command->options & CLI_BIT(id)) {
            return &cli_options[id];
        }
    }
    return NULL;
}

void manual_print_choices(const cli_option *option, const char *separator)
{
    for (const char *const *choice = option->choices; *choice; choice++) {
        cli_print("%s%s", choice > option->choices ? separator : "", *choice);
    }
}

void manual_print_quoted(const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'') {
            cli_print("'\\''");
        } else {
            cli_print("%s%c", strchr(special, *text) ? "\\" : "", *text);
        }
    }
}
