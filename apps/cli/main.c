/* The `longwave` program: finds the command, runs it, and turns its status into an exit status. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "base/wording.h"
#include "cli/args/arguments.h"
#include "cli/args/help.h"
#include "cli/setup/input.h"
#include "cli/setup/ranks.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/signals.h"

enum {
    EXIT_WRONG_CALL = 2,
    EXIT_BY_SIGNAL = 128 /* plus its number, as shells report it */
};

static bool asks_for_help(const char *word)
{
    return word && (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0);
}

/* What else may stand in a command's place, and what other programs call a command. */
static const char *const other_words[][2] = {
    {"--help", "--help"}, {"--version", "--version"}, {"ls", "list"},       {"models", "list"},
    {"remove", "rm"},     {"delete", "rm"},           {"download", "pull"}, {"show", "info"},
    {"ask", "run"},       {"perplexity", "eval ppl"},
};

/* Of a name of two words, either may have been typed alone. `first` is that of them if it is known. */
static lw_suggestion suggest_command(const char *word, const char *first, const char *otherwise)
{
    lw_nearest nearest = {.typed = word, .length = strlen(word)};
    const char *meant = NULL;
    for (const cli_command *const *command = cli_commands; *command; command++) {
        const char *name = (*command)->name;
        const char *space = strchr(name, ' ');
        if (space && (!first || strncmp(name, first, strlen(first)) == 0) &&
            lw_nearest_offer(&nearest, space + 1)) {
            meant = name;
        }
        if (!first && lw_nearest_offer(&nearest, lw_phrase_of("%.*s", (int)strcspn(name, " "), name).text)) {
            meant = NULL;
        }
    }
    for (size_t i = 0; i < LW_COUNT(other_words) && !first; i++) {
        meant = lw_nearest_offer(&nearest, other_words[i][0]) ? other_words[i][1] : meant;
    }
    if (meant) {
        memcpy(nearest.best, meant, strlen(meant) + 1);
    }
    return lw_did_you_mean(&nearest, otherwise);
}

/* Moves `*words` past the command's name. With `for_help`, the first word of a name is enough. */
static lw_status find_command(const cli_command **out, char *const **words, bool for_help)
{
    const char *first = (*words)[0];
    const char *second = (*words)[1];
    const cli_command *partial = NULL;

    for (const cli_command *const *command = cli_commands; *command; command++) {
        const char *name = (*command)->name;
        size_t length = strcspn(name, " ");
        if (strlen(first) != length || strncmp(first, name, length) != 0) {
            continue;
        }
        bool has_second = name[length] == ' ';
        if (!has_second || (second && strcmp(second, name + length + 1) == 0)) {
            *out = *command;
            *words += has_second ? 2 : 1;
            return LW_OK;
        }
        partial = partial ? partial : *command;
    }

    if (!partial) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "'%s' is not a command%s", first,
                       suggest_command(first, NULL, "; see 'longwave --help'").text);
    }
    if (!for_help && !asks_for_help(second)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs the kind after it, as in 'longwave %s'%s", first,
                       partial->name, suggest_command(second ? second : "", first, "").text);
    }
    *out = partial;
    *words += 1;
    return LW_OK;
}

static lw_status check_texts(const cli_command *command, const cli_settings *settings)
{
    LW_TRY(cli_check_text(command->argument, settings->argument));
    return cli_check_text(cli_options[CLI_SYSTEM].name, settings->chat.system);
}

static lw_status run_command(const cli_command *command, char *const *words)
{
    cli_settings settings;
    lw_status status = cli_parse(&settings, command, words);
    if (status == LW_OK && settings.help) {
        cli_print_help(command);
    } else if (status == LW_OK) {
        cli_set_quiet(settings.quiet);
        cli_keep_warnings(settings.json);
        status = check_texts(command, &settings);
        cli_tidy_text((char *)settings.chat.system);
        status = status == LW_OK ? cli_run_as_rank(command, &settings) : status;
        cli_keep_warnings(false);
    }
    cli_settings_free(&settings);
    return status;
}

static lw_status dispatch(char *const *words)
{
    if (!words[0]) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a command is needed, such as run or chat; see 'longwave --help'");
    }
    if (strcmp(words[0], "--version") == 0) {
        cli_print("longwave %s\n", lw_version());
        return LW_OK;
    }

    bool for_help = asks_for_help(words[0]);
    if (for_help && !words[1]) {
        cli_print_overview();
        return LW_OK;
    }
    words += for_help;

    const cli_command *command = NULL;
    LW_TRY(find_command(&command, &words, for_help));
    if (for_help) {
        cli_print_help(command);
        return LW_OK;
    }
    return run_command(command, words);
}

/* A file that is opened later would take the number of a closed stream, and get what is printed there. Each
 * is opened the wrong way round, so that using it still fails. */
static void fill_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0) {
            (void)open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    lw_json_guard_allocator();
    cli_catch_signals();
    lw_status status = dispatch(argv + (argc > 0));
    if (status == LW_OK) {
        status = cli_flush();
    }
    cli_progress_end();

    /* Whoever closes the pipe, as `head` does, has all that they wanted. */
    if (status == LW_OK || cli_output_closed()) {
        return EXIT_SUCCESS;
    }
    /* Ctrl-C may also surface as the failure of whichever system call it broke into. */
    if (status == LW_CANCELLED || cli_interrupted()) {
        cli_tell("longwave: interrupted");
        return EXIT_BY_SIGNAL + cli_interrupting_signal();
    }
    cli_insist("longwave: %s", lw_last_error());
    return status == LW_ERROR_ARGUMENT ? EXIT_WRONG_CALL : EXIT_FAILURE;
}
