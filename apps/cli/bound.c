#include "bound.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "markup.h"
#include "output.h"
#include "values.h"
#include "wording.h"

static const cli_option_id bound[] = {CLI_RAW,    CLI_SYSTEM, CLI_WEIGHTS,    CLI_ATTENTION,
                                      CLI_WINDOW, CLI_CELLS,  CLI_MEMORY,     CLI_HORIZON,
                                      CLI_RECALL, CLI_SLOTS,  CLI_TAPE_LIMIT, CLI_GUIDE};

/* Those whose defaults depend on the model, and where a stream tells what they came to. */
static const struct {
    cli_option_id id;
    size_t field; /* a uint32_t in lw_stream_info */
} sizes[] = {
    {CLI_WINDOW, offsetof(lw_stream_info, window)},
    {CLI_CELLS, offsetof(lw_stream_info, cells)},
    {CLI_HORIZON, offsetof(lw_stream_info, horizon)},
    {CLI_SLOTS, offsetof(lw_stream_info, recall_slots)},
};

static const char *key_of(cli_option_id id)
{
    return cli_options[id].name + strlen("--");
}

static const void *field_of(const cli_settings *settings, cli_option_id id)
{
    return (const char *)settings + cli_options[id].field;
}

static size_t field_bytes(cli_option_id id)
{
    switch (cli_options[id].kind) {
    case CLI_VALUE_FLAG:
        return sizeof(bool);
    case CLI_VALUE_TEXT:
        return sizeof(const char *);
    case CLI_VALUE_CHOICE:
        return sizeof(unsigned);
    default:
        return sizeof(uint64_t);
    }
}

/* JSON's null if the option is not set, and NULL if memory ran out. */
static json_t *value_of(const cli_settings *settings, cli_option_id id)
{
    const void *field = field_of(settings, id);
    switch (cli_options[id].kind) {
    case CLI_VALUE_FLAG:
        return *(const bool *)field ? json_true() : json_null();
    case CLI_VALUE_TEXT:
        return *(const char *const *)field ? app_json_string(*(const char *const *)field) : json_null();
    case CLI_VALUE_CHOICE:
        return json_string(cli_options[id].choices[*(const unsigned *)field]);
    default:
        return *(const uint64_t *)field ? json_integer(*(const json_int_t *)field) : json_null();
    }
}

json_t *cli_bound_to_json(const cli_settings *settings)
{
    json_t *options = json_object();
    for (size_t i = 0; i < LW_COUNT(bound); i++) {
        json_t *value = value_of(settings, bound[i]);
        if (!json_is_null(value)) {
            options = cli_json_merge(options, json_pack("{so}", key_of(bound[i]), value));
        }
    }
    return options;
}

/* A value goes the way of one that was typed, and so meets the same checks. */
static lw_status read_value(cli_settings *settings, const lw_json *options, cli_option_id id)
{
    const cli_option *option = &cli_options[id];
    const char *text = NULL;
    cli_phrase digits;
    if (option->kind == CLI_VALUE_FLAG) {
        return lw_json_bool((bool *)((char *)settings + option->field), options, key_of(id), LW_REQUIRED);
    }
    if (option->kind == CLI_VALUE_TEXT || option->kind == CLI_VALUE_CHOICE) {
        LW_TRY(lw_json_string(&text, NULL, options, key_of(id), LW_REQUIRED));
    } else {
        int64_t number = 0;
        LW_TRY(lw_json_integer(&number, options, key_of(id), LW_REQUIRED));
        digits = cli_format("%" PRId64, number);
        text = digits.text;
    }
    if (cli_set_value(settings, option, option->name, text) != LW_OK) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: in its note, %s", options->file, lw_last_error());
    }
    return LW_OK;
}

lw_status cli_bound_from_json(cli_settings *settings, const lw_json *options)
{
    for (size_t i = 0; i < LW_COUNT(bound); i++) {
        if (lw_json_find(options, key_of(bound[i]))) {
            LW_TRY(read_value(settings, options, bound[i]));
        }
    }
    return LW_OK;
}

static lw_status refuse(const cli_settings *given, cli_option_id id, const char *how_made)
{
    return LW_FAIL(LW_ERROR_ARGUMENT,
                   "%s differs from %s, which was made %s; leave it out, or start another file",
                   cli_options[id].name, given->state, how_made);
}

static cli_phrase describe(cli_option_id id, const json_t *value)
{
    const char *name = cli_options[id].name;
    if (json_is_integer(value)) {
        return cli_format("with %s %" JSON_INTEGER_FORMAT, name, json_integer_value(value));
    }
    if (cli_options[id].kind == CLI_VALUE_CHOICE) {
        return cli_format("with %s %s", name, json_string_value(value));
    }
    return cli_format(json_is_null(value) ? "without it" : "with another");
}

static bool has_default_size(const cli_state_note *note, cli_option_id id)
{
    for (size_t i = 0; i < LW_COUNT(sizes); i++) {
        if (sizes[i].id == id) {
            return *(const uint64_t *)field_of(&note->settings, id) == 0;
        }
    }
    return false;
}

static lw_status check_value(const cli_settings *given, const cli_state_note *note, cli_option_id id)
{
    json_t *asked = value_of(given, id);
    json_t *saved = value_of(&note->settings, id);
    lw_status status =
        asked && saved ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the settings");
    if (status == LW_OK && !json_equal(asked, saved)) {
        status = refuse(given, id, describe(id, saved).text);
    }
    json_decref(asked);
    json_decref(saved);
    return status;
}

static lw_status check_template(const cli_settings *given, lw_string saved)
{
    if (!saved.text) {
        return refuse(given, CLI_TEMPLATE, "without it");
    }
    lw_chat_template *asked = NULL;
    LW_TRY(lw_chat_template_load(&asked, given->chat_template));
    bool is_same = asked->length == saved.length && memcmp(asked->source, saved.text, saved.length) == 0;
    lw_chat_template_free(asked);
    return is_same ? LW_OK : refuse(given, CLI_TEMPLATE, "with another");
}

lw_status cli_bound_adopt(cli_settings *out, const cli_settings *given, const cli_state_note *note)
{
    const cli_settings *saved = &note->settings;
    *out = *given;
    for (size_t i = 0; i < LW_COUNT(bound); i++) {
        cli_option_id id = bound[i];
        if (cli_given(given, id) && !has_default_size(note, id)) {
            LW_TRY(check_value(given, note, id));
        }
        memcpy((char *)out + cli_options[id].field, field_of(saved, id), field_bytes(id));
    }
    if (given->chat_template) {
        LW_TRY(cli_markup_check(given));
        LW_TRY(check_template(given, note->chat_template));
    }

    /* A model may have moved, so its name proves nothing. Loading compares the model itself. */
    out->model = cli_given(given, CLI_MODEL) ? given->model : saved->model;
    if (saved->revision && !cli_given(given, CLI_REVISION) && strcmp(out->model, saved->model) == 0) {
        out->revision = saved->revision;
    }
    return LW_OK;
}

lw_status cli_bound_check_sizes(const cli_settings *given, const cli_state_note *note,
                                const lw_stream_info *state)
{
    for (size_t i = 0; i < LW_COUNT(sizes); i++) {
        cli_option_id id = sizes[i].id;
        uint32_t actual = *(const uint32_t *)((const char *)state + sizes[i].field);
        if (cli_given(given, id) && has_default_size(note, id) &&
            *(const uint64_t *)field_of(given, id) != actual) {
            return refuse(given, id, cli_format("with %s %" PRIu32, cli_options[id].name, actual).text);
        }
    }
    return LW_OK;
}
