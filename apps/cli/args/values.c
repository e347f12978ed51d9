#include "cli/args/values.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/nearest.h"
#include "base/wording.h"

#define DIGITS "0123456789"

/* An option on the command line. */
typedef struct assignment {
    const cli_option *option;
    const char *spelling;
    const char *text;
} assignment;

static bool read_count(uint64_t *out, const char *text, size_t length, const cli_option *option)
{
    if (length == 0 || strspn(text, DIGITS) != length) {
        return false;
    }
    errno = 0;
    *out = strtoull(text, NULL, 10);
    return errno == 0 && *out >= option->least && *out <= option->most;
}

static lw_status set_count(uint64_t *out, assignment given)
{
    if (!read_count(out, given.text, strlen(given.text), given.option)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                       given.spelling, given.option->least, given.option->most, given.text);
    }
    return LW_OK;
}

static lw_status set_counts(cli_counts *out, assignment given)
{
    free(out->items);
    *out = (cli_counts){.items = lw_alloc(strlen(given.text) / 2 + 1, sizeof *out->items)};
    if (!out->items) {
        return LW_ERROR_MEMORY;
    }
    for (const char *item = given.text;; item++) {
        size_t length = strcspn(item, ",");
        uint64_t value = 0;
        if (!read_count(&value, item, length, given.option)) {
            return LW_FAIL(LW_ERROR_ARGUMENT,
                           "%s needs whole numbers from %" PRIu64 " to %" PRIu64
                           ", with commas between them, not '%s'",
                           given.spelling, given.option->least, given.option->most, given.text);
        }
        out->items[out->count++] = value;
        item += length;
        if (*item == '\0') {
            return LW_OK;
        }
    }
}

static lw_status set_real(double *out, assignment given)
{
    /* strtod() alone would take leading blanks, hexadecimal, "inf" and "nan". */
    bool decimal = given.text[strspn(given.text, DIGITS ".eE+-")] == '\0';
    char *end = NULL;
    *out = strtod(given.text, &end);
    double most = (double)given.option->most;
    double least = given.option->kind == CLI_VALUE_SIGNED ? -most : (double)given.option->least;
    if (!decimal || end == given.text || *end != '\0' || *out < least || *out > most) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs a number from %g to %g, not '%s'", given.spelling, least,
                       most, given.text);
    }
    return LW_OK;
}

void cli_list_choices(char *out, size_t room, const cli_option *option, const char *separator)
{
    out[0] = '\0';
    for (size_t i = 0; option->choices[i]; i++) {
        size_t used = strlen(out);
        (void)snprintf(out + used, room - used, "%s%s", i > 0 ? separator : "", option->choices[i]);
    }
}

/* Looks for the first `length` bytes of the text. */
static lw_status find_choice(unsigned *out, assignment given, size_t length)
{
    lw_nearest nearest = {.typed = given.text, .length = length};
    for (unsigned i = 0; given.option->choices[i]; i++) {
        const char *choice = given.option->choices[i];
        if (strlen(choice) == length && strncasecmp(given.text, choice, length) == 0) {
            *out = i;
            return LW_OK;
        }
        lw_nearest_offer(&nearest, choice);
    }
    char choices[128];
    cli_list_choices(choices, sizeof choices, given.option, ", ");
    return LW_FAIL(LW_ERROR_ARGUMENT, "%s '%.*s' is not available; Longwave has: %s%s", given.spelling,
                   (int)length, given.text, choices, lw_did_you_mean(&nearest, "").text);
}

static lw_status set_choices(uint64_t *out, assignment given)
{
    if (strcasecmp(given.text, "all") == 0) {
        *out = UINT64_MAX;
        return LW_OK;
    }
    for (*out = 0;; given.text++) {
        size_t length = strcspn(given.text, ",");
        unsigned choice = 0;
        LW_TRY(find_choice(&choice, given, length));
        *out |= UINT64_C(1) << choice;
        given.text += length;
        if (*given.text == '\0') {
            return LW_OK;
        }
    }
}

static lw_status set_text(const char **out, assignment given)
{
    if (strlen(given.text) < given.option->least) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s cannot be empty", given.spelling);
    }
    *out = given.text;
    return LW_OK;
}

static lw_status add_text(cli_texts *out, assignment given)
{
    if (given.option->most > 0 && out->count == given.option->most) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "this command takes %s only once", given.spelling);
    }
    const char **items = lw_resize(out->items, out->count + 1, sizeof *items);
    if (!items) {
        return LW_ERROR_MEMORY;
    }
    out->items = items;
    LW_TRY(set_text(&items[out->count], given));
    out->count++;
    return LW_OK;
}

lw_status cli_set_value(cli_settings *settings, const cli_option *option, const char *spelling,
                        const char *text)
{
    void *field = (char *)settings + option->field;
    assignment given = {option, spelling, text};

    switch (option->kind) {
    case CLI_VALUE_TEXT:
        return set_text(field, given);
    case CLI_VALUE_TEXTS:
        return add_text(field, given);
    case CLI_VALUE_COUNT:
        return set_count(field, given);
    case CLI_VALUE_COUNTS:
        return set_counts(field, given);
    case CLI_VALUE_SIZE:
        return lw_parse_size(field, spelling, text, option->least, option->most);
    case CLI_VALUE_REAL:
    case CLI_VALUE_SIGNED:
        return set_real(field, given);
    case CLI_VALUE_SWITCH: {
        unsigned choice = 0;
        LW_TRY(find_choice(&choice, given, strlen(text)));
        *(bool *)field = choice > 0;
        break;
    }
    case CLI_VALUE_CHOICE:
        return find_choice(field, given, strlen(text));
    case CLI_VALUE_CHOICES:
        return set_choices(field, given);
    case CLI_VALUE_FLAG:
        *(bool *)field = true;
        break;
    }
    return LW_OK;
}
