/* getopt_long() is not used because it accepts abbreviations, which every new option could then break. */
#include "cli/args/arguments.h"

#include <stdlib.h>
#include <string.h>

#include <longwave/stream.h>

#include "base/error.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "base/wording.h"
#include "cli/args/names.h"
#include "cli/args/values.h"
#include "cli/setup/input.h"
#include "cli/term/console.h"
#include "hub/short_names.h"
#include "stream/sampling/stops.h"

static const cli_option_id conflicts[][2] = {
    {CLI_MEMORY, CLI_WINDOW},     {CLI_MEMORY, CLI_CELLS}, {CLI_RAW, CLI_SYSTEM},
    {CLI_RAW, CLI_TEMPLATE},      {CLI_EACH, CLI_STATE},   {CLI_EACH, CLI_READ_ONLY},
    {CLI_VERBATIM, CLI_ENCODING}, {CLI_RAW, CLI_TOOLS},    {CLI_RAW, CLI_THINK},
    {CLI_RESULT, CLI_FILES},      {CLI_RESULT, CLI_EACH},  {CLI_RESULT, CLI_WHOLE},
};

/* An option as typed: "--window", "--window=512", "-n" or "-n5". */
typedef struct typed_option {
    cli_option_id id;
    const char *spelling;
    const char *attached; /* NULL if the word holds no value */
} typed_option;

static bool find_option(typed_option *out, cli_option_set set, const char *word)
{
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;

    for (cli_option_id id = 0; id < CLI_OPTION_COUNT; id++) {
        const char *spelling = is_long ? cli_options[id].name : cli_options[id].letter;
        if ((set & CLI_BIT(id)) && spelling && strlen(spelling) == length &&
            strncmp(word, spelling, length) == 0) {
            const char *value = word + length + (word[length] == '=');
            *out = (typed_option){id, spelling, word[length] == '\0' ? NULL : value};
            return true;
        }
    }
    return false;
}

static lw_status refuse_option(const cli_command *command, const char *word)
{
    if (command->argument && !command->names_model && strchr(word, ' ')) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "put -- before a %s that starts with a dash", command->argument);
    }
    lw_nearest nearest = {.typed = word, .length = strcspn(word, "=")};
    for (cli_option_id id = 0; id < CLI_OPTION_COUNT; id++) {
        if (command->options & CLI_BIT(id)) {
            lw_nearest_offer(&nearest, cli_options[id].name);
            lw_nearest_offer(&nearest,
                             cli_options[id].letter ? cli_options[id].letter : cli_options[id].name);
        }
    }
    return LW_FAIL(
        LW_ERROR_ARGUMENT, "%s has no option %s%s", command->name, word,
        lw_did_you_mean(&nearest, lw_phrase_of("; see 'longwave %s --help'", command->name).text).text);
}

/* Leaves `*cursor` on the last word that it used. */
static lw_status take_option(cli_option_id *id, cli_settings *settings, const cli_command *command,
                             char *const **cursor)
{
    typed_option typed;
    if (!find_option(&typed, command->options, **cursor)) {
        return refuse_option(command, **cursor);
    }
    const cli_option *option = &cli_options[typed.id];
    const char *value = typed.attached;

    if (option->kind == CLI_VALUE_FLAG && value) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s takes no value, but got '%s'", typed.spelling, value);
    }
    if (option->kind != CLI_VALUE_FLAG && !value) {
        value = *++*cursor;
        if (!value) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs a value", typed.spelling);
        }
    }
    *id = typed.id;
    settings->given |= CLI_BIT(typed.id);
    return cli_set_value(settings, option, typed.spelling, value);
}

static lw_status take_argument(cli_settings *settings, const cli_command *command, const char *word)
{
    const char *first = settings->argument ? settings->argument : word;
    bool is_one_too_many = !command->argument || settings->argument;
    if (is_one_too_many && !command->names_model && (command->options & CLI_BIT(CLI_MODEL)) &&
        lw_find_known_model(first)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s takes its model after -m; did you mean -m %s?", command->name,
                       first);
    }
    if (!command->argument) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s takes only options, but got '%s'; see 'longwave %s --help'",
                       command->name, word, command->name);
    }
    if (settings->argument && strcmp(command->argument, "NAME") == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s takes one model, but got '%s' and '%s'", command->name, first,
                       word);
    }
    if (settings->argument) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%s takes one %s, but also got '%s'; put quotes around several words", command->name,
                       command->argument, word);
    }
    settings->argument = word;
    return LW_OK;
}

/* A shell turns -f *.txt into one -f and many words, and the prompt may be among them. */
static lw_status take_file_or_argument(cli_settings *settings, const cli_command *command, const char *word)
{
    const char *previous = settings->files.items[settings->files.count - 1];
    if (command->names_model ? cli_is_surely_model(word)
                             : command->argument && !cli_may_follow_file(word, previous)) {
        return take_argument(settings, command, word);
    }
    settings->loose = word;
    return cli_set_value(settings, &cli_options[CLI_FILES], cli_options[CLI_FILES].letter, word);
}

static lw_status check_encoding(const cli_settings *settings)
{
    lw_reader_options decoding = cli_decoding(settings->encoding);
    lw_status status = lw_reader_check_encoding(&decoding);
    return status == LW_OK ? LW_OK : LW_FAIL(status, "%s: %s", decoding.option, lw_last_error());
}

static lw_status set_defaults(cli_settings *settings, const cli_command *command)
{
    for (cli_option_id id = 0; id < CLI_OPTION_COUNT; id++) {
        const cli_option *option = &cli_options[id];
        if ((command->options & CLI_BIT(id)) && option->fallback) {
            LW_TRY(cli_set_value(settings, option, option->name, option->fallback));
        }
    }
    settings->model = settings->model && lw_own_default_model() ? lw_own_default_model() : settings->model;
    return LW_OK;
}

static lw_status take_model(cli_settings *settings, const cli_command *command)
{
    const char *name = settings->argument;
    if (cli_given(settings, CLI_MODEL)) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%s takes the model by -m or as its argument, not both, but also got '%s'",
                       command->name, name);
    }
    settings->argument = NULL;
    settings->given |= CLI_BIT(CLI_MODEL);
    LW_TRY(cli_set_value(settings, &cli_options[CLI_MODEL], command->argument, name));
    return command->options & CLI_BIT(CLI_FILES) ? cli_check_model_argument(name) : LW_OK;
}

static lw_status check_conflicts(const cli_settings *settings)
{
    for (size_t i = 0; i < LW_COUNT(conflicts); i++) {
        if (cli_given(settings, conflicts[i][0]) && cli_given(settings, conflicts[i][1])) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "%s cannot be used with %s", cli_options[conflicts[i][0]].name,
                           cli_options[conflicts[i][1]].name);
        }
    }
    return LW_OK;
}

lw_status cli_parse(cli_settings *out, const cli_command *command, char *const *words)
{
    *out = (cli_settings){.words = words, .max_tokens = LW_TO_THE_END, .chat = LW_CONVERSATION_OPTIONS_INIT};
    out->chat.recall = false; /* unless the command has that option */
    out->chat.observer = &cli_observer;
    LW_TRY(set_defaults(out, command));

    bool options_ended = false;
    cli_option_id latest = CLI_OPTION_COUNT;
    for (char *const *cursor = words; *cursor; cursor++) {
        const char *word = *cursor;
        if (options_ended) {
            LW_TRY(take_argument(out, command, word));
            out->is_insisted = true;
        } else if (word[0] != '-' || word[1] == '\0') {
            LW_TRY(latest == CLI_FILES ? take_file_or_argument(out, command, word)
                                       : take_argument(out, command, word));
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else {
            LW_TRY(take_option(&latest, out, command, &cursor));
        }
        if (out->help) {
            return LW_OK;
        }
    }
    LW_TRY(command->names_model && out->argument ? take_model(out, command) : LW_OK);
    LW_TRY(lw_stops_check(&(lw_stops){.strings = out->stop.items, .count = out->stop.count}));
    LW_TRY(check_encoding(out));
    return check_conflicts(out);
}

void cli_settings_free(cli_settings *settings)
{
    free(settings->files.items);
    free(settings->stop.items);
    free(settings->results.items);
    free(settings->added_models.items);
    free(settings->conditions.items);
    free(settings->api_keys.items);
    free(settings->allowed_hosts.items);
    free(settings->allowed_origins.items);
    free(settings->lengths.items);
    free(settings->depths.items);
    *settings = (cli_settings){0};
}
