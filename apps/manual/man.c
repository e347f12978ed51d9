#include <string.h>

#include "cli/term/output.h"
#include "formats.h"
#include "words.h"

/* roff would turn some characters into typographic ones, which no shell takes. */
static void print_text(const char *text)
{
    static const char plain[] = "-'\\~`^";
    static const char *const escaped[] = {"\\-", "\\(aq", "\\e", "\\(ti", "\\(ga", "\\(ha"};
    if (text[0] == '.') {
        cli_print("\\&");
    }
    for (; *text; text++) {
        const char *special = strchr(plain, *text);
        if (special) {
            cli_print("%s", escaped[special - plain]);
        } else {
            cli_print("%c", *text);
        }
    }
}

static void print_between(const char *before, const char *text, const char *after)
{
    cli_print("%s", before);
    print_text(text);
    cli_print("%s", after);
}

static void print_command(const cli_command *command)
{
    print_between(".TP\n\\fB", command->name, "\\fR [OPTION]...");
    print_between(*command->usage ? " " : "", command->usage, "\n");
    print_between("", command->details, "\n");
    print_between(".IP\n.EX\nlongwave ", command->name, " ");
    print_between("", command->example, "\n.EE\n");
}

static void print_takers(cli_option_id id)
{
    bool all_take_it = true;
    for (const cli_command *const *command = cli_commands; *command; command++) {
        all_take_it = all_take_it && ((*command)->options & CLI_BIT(id));
    }
    if (all_take_it) {
        return;
    }

    const char *before = ".br\nCommands: ";
    for (const cli_command *const *command = cli_commands; *command; command++) {
        if ((*command)->options & CLI_BIT(id)) {
            print_between(before, (*command)->name, "");
            before = ", ";
        }
    }
    cli_print("\n");
}

static void print_option(const cli_option *option)
{
    cli_print(".TP\n");
    if (option->letter) {
        print_between("\\fB", option->letter, "\\fR, ");
    }
    print_between("\\fB", option->name, "\\fR");
    if (option->placeholder) {
        print_between(" \\fI", option->placeholder, "\\fR");
    } else if (option->choices) {
        cli_print(" ");
        manual_print_choices(option, "|");
    }

    print_between("\n", option->help, "");
    if (option->fallback) {
        print_between(" (default: ", option->fallback, ")");
    }
    cli_print("\n");
}

void manual_print_man(void)
{
    cli_print(".SH COMMANDS\n");
    for (const cli_command *const *command = cli_commands; *command; command++) {
        print_command(*command);
    }

    cli_print(".SH OPTIONS\n");
    for (cli_option_id id = 0; id < CLI_OPTION_COUNT; id++) {
        if (id == 0 || strcmp(cli_options[id].heading, cli_options[id - 1].heading) != 0) {
            print_between(".SS ", cli_options[id].heading, "\n");
        }
        print_option(&cli_options[id]);
        print_takers(id);
    }
}
