#include "cli/term/output.h"
#include "formats.h"
#include "words.h"

static void print_spelling(const cli_command *command, const cli_option *option, const char *spelling)
{
    cli_print("    options['%s']+=' %s'\n", command->name, spelling);

    manual_value value = manual_value_of(option);
    if (value == MANUAL_NO_VALUE) {
        return;
    }
    cli_print("    values['%s %s']='", command->name, spelling);
    if (value == MANUAL_CHOICE) {
        manual_print_choices(option, " ");
    } else if (value != MANUAL_ANY_TEXT) {
        cli_print(value == MANUAL_FILE ? "FILE" : "DIR");
    }
    cli_print("'\n");
}

void manual_print_bash(void)
{
    for (const cli_command *const *command = cli_commands; *command; command++) {
        for (const cli_option *option = NULL; (option = manual_next_option(*command, option));) {
            print_spelling(*command, option, option->name);
            if (option->letter) {
                print_spelling(*command, option, option->letter);
            }
        }
    }
}
