#include <string.h>

#include "cli/term/output.h"
#include "formats.h"
#include "words.h"

static void end_line(const char *description)
{
    cli_print(" -d '");
    manual_print_quoted(description, "\\");
    cli_print("'\n");
}

static void print_name(const cli_command *command)
{
    const char *space = strchr(command->name, ' ');
    if (space) {
        int length = (int)(space - command->name);
        cli_print("complete -c longwave -n __longwave_after -a %.*s\n", length, command->name);
        cli_print("complete -c longwave -n '__longwave_after %.*s' -a %s", length, command->name, space + 1);
    } else {
        cli_print("complete -c longwave -n __longwave_after -a %s", command->name);
    }
    end_line(command->summary);
}

static void print_option(const cli_command *command, const cli_option *option)
{
    static const char *const flags[] = {
        [MANUAL_NO_VALUE] = "",  [MANUAL_ANY_TEXT] = " -x",
        [MANUAL_FILE] = " -rF",  [MANUAL_FOLDER] = " -x -a '(__fish_complete_directories)'",
        [MANUAL_CHOICE] = " -x",
    };
    cli_print("complete -c longwave -n '__longwave_in %s' -l %s", command->name, option->name + strlen("--"));
    if (option->letter) {
        cli_print(" -s %s", option->letter + strlen("-"));
    }
    cli_print("%s", flags[manual_value_of(option)]);
    if (option->choices) {
        cli_print(" -a '");
        manual_print_choices(option, " ");
        cli_print("'");
    }
    end_line(option->help);
}

void manual_print_fish(void)
{
    for (const cli_command *const *command = cli_commands; *command; command++) {
        cli_print("\n");
        print_name(*command);
        for (const cli_option *option = NULL; (option = manual_next_option(*command, option));) {
            print_option(*command, option);
        }
    }
}
