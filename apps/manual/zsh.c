#include "cli/term/output.h"
#include "formats.h"
#include "words.h"

/* In the form that _arguments takes. A value may be joined to -f directly, and to --file by "=". */
static void print_option(const cli_option *option)
{
    manual_value value = manual_value_of(option);
    bool has_value = value != MANUAL_NO_VALUE;
    bool repeats = option->kind == CLI_VALUE_TEXTS && option->most != 1;

    cli_print("            ");
    if (repeats) {
        cli_print("'*'");
    } else if (option->letter) {
        cli_print("'(%s %s)'", option->letter, option->name);
    }
    if (option->letter) {
        cli_print("{%s%s,%s%s}", option->letter, has_value ? "+" : "", option->name, has_value ? "=" : "");
    } else {
        cli_print("%s%s", option->name, has_value ? "=" : "");
    }

    cli_print("'[");
    manual_print_quoted(option->help, "\\[]");
    cli_print("]");
    if (value == MANUAL_CHOICE) {
        cli_print(":choice:(");
        manual_print_choices(option, " ");
        cli_print(")");
    } else if (value == MANUAL_ANY_TEXT) {
        cli_print(":%s: ", option->placeholder);
    } else if (has_value) {
        cli_print(":%s:_files%s", option->placeholder, value == MANUAL_FOLDER ? " -/" : "");
    }
    cli_print("'\n");
}

void manual_print_zsh(void)
{
    for (const cli_command *const *command = cli_commands; *command; command++) {
        cli_print("    _longwave_command '%s' '", (*command)->name);
        manual_print_quoted((*command)->summary, "");
        cli_print("' &&\n        options_of_command=(\n");
        for (const cli_option *option = NULL; (option = manual_next_option(*command, option));) {
            print_option(option);
        }
        if ((*command)->argument) {
            cli_print("            ': :_guard \"^-*\" %s'\n", (*command)->argument);
        }
        cli_print("        )\n");
    }
}
