#include "cli/args/help.h"

#include <stdio.h>
#include <string.h>

#include "base/wording.h"
#include "cli/args/values.h"
#include "cli/term/output.h"
#include "hub/short_names.h"

enum {
    PAGE_WIDTH = 80,
    HELP_COLUMN = 27
};

/* Prints a paragraph whose lines start at column `margin`. The cursor is there already. */
static void print_wrapped(const char *text, int margin)
{
    int column = margin;
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > margin && column + 1 + length > PAGE_WIDTH) {
            cli_print("\n%*s", margin, "");
            column = margin;
        }
        int gap = column > margin;
        cli_print("%*s%.*s", gap, "", length, text);
        column += gap + length;
        text += length + (text[length] == ' ');
    }
    cli_print("\n");
}

static void print_option(const cli_option *option)
{
    char choices[64] = "";
    if (option->choices) {
        cli_list_choices(choices, sizeof choices, option, "|");
    }
    const char *value = option->placeholder ? option->placeholder : choices;

    char form[128];
    int width = snprintf(form, sizeof form, "  %2s%c %s%s%s", option->letter ? option->letter : "",
                         option->letter ? ',' : ' ', option->name, *value ? " " : "", value);
    if (width + 2 > HELP_COLUMN) {
        cli_print("%s\n%*s", form, HELP_COLUMN, "");
    } else {
        cli_print("%-*s", HELP_COLUMN, form);
    }

    char with_default[512];
    if (option->fallback) {
        (void)snprintf(with_default, sizeof with_default, "%s (default: %s)", option->help, option->fallback);
    }
    print_wrapped(option->fallback ? with_default : option->help, HELP_COLUMN);
}

static void print_models(void)
{
    cli_print("\n%-18s %8s %7s %6s  %s\n", "Short names:", "download", "memory", "right", "suits");
    for (const lw_known_model *known = lw_known_models; known->name; known++) {
        lw_phrase right = known->right > 0 ? lw_phrase_of("%.2f", known->right) : lw_phrase_of("-");
        cli_print("  -m %-13s %5.1f GB %4.1f GB %6s  %s\n", known->name, known->download_gb, known->memory_gb,
                  right.text, known->suits);
    }
    cli_print("\n");
    char legend[512];
    (void)snprintf(
        legend, sizeof legend,
        "Memory is what run needs for input of any length. Right is the share of right answers "
        "to questions about a book of 68,000 tokens, where it was measured. The default is %s, unless "
        "%s names another.",
        lw_find_known_model(LW_DEFAULT_MODEL)->name, LW_MODEL_VARIABLE);
    print_wrapped(legend, 0);
}

void cli_print_help(const cli_command *command)
{
    cli_print("Usage: longwave %s [OPTION]... %s\n\n", command->name, command->usage);
    print_wrapped(command->details, 0);

    const char *heading = "";
    for (cli_option_id id = 0; id < CLI_OPTION_COUNT; id++) {
        if (!(command->options & CLI_BIT(id))) {
            continue;
        }
        if (strcmp(heading, cli_options[id].heading) != 0) {
            heading = cli_options[id].heading;
            cli_print("\n%s:\n", heading);
        }
        print_option(&cli_options[id]);
    }
    if (command->options & CLI_BIT(CLI_MODEL)) {
        print_models();
    }
    cli_print("\nExample:\n  longwave %s %s\n", command->name, command->example);
}

void cli_print_overview(void)
{
    cli_print("Usage: longwave COMMAND [OPTION]...\n\n"
              "Runs pretrained language models on input of any length, in fixed memory.\n\n"
              "Commands:\n");
    for (const cli_command *const *command = cli_commands; *command; command++) {
        cli_print("  %-12s %s\n", (*command)->name, (*command)->summary);
    }
    print_models();
    cli_print("\nExample:\n  longwave %s %s\n\n", cli_run_command.name, cli_run_command.example);
    cli_print("'longwave COMMAND --help' lists a command's options.\n"
              "'longwave --version' prints the version.\n");
}
