#include "note.h"

#include <inttypes.h>
#include <string.h>

#include "bound.h"
#include "formats/json_text.h"
#include "output.h"

#define KIND "longwave conversation"

enum {
    VERSION = 1
};

static json_t *text_or_null(lw_string text)
{
    return text.text ? json_stringn(text.text, text.length) : json_null();
}

static json_t *list_recent(cli_standing *standing)
{
    json_t *list = json_array();
    for (uint64_t turn = cli_first_recent_turn(standing); turn <= standing->turns; turn++) {
        const cli_turn_gist *gist = cli_gist_of_turn(standing, turn);
        list = app_json_append(
            list, json_pack("{ss ss}", "user", gist->user.text, "assistant", gist->assistant.text));
    }
    return list;
}

lw_status cli_state_note_print(char **out, cli_state_note *note)
{
    const cli_settings *settings = &note->settings;
    cli_standing *standing = &note->standing;
    json_t *setup = json_pack("{ss si so ss? so so so}", "kind", KIND, "version", VERSION, "model",
                              app_json_string(settings->model), "revision", settings->revision, "options",
                              cli_bound_to_json(settings), "chat_template", text_or_null(note->chat_template),
                              "seed", note->has_seed ? json_integer((json_int_t)note->seed) : json_null());
    json_t *progress = json_pack("{sI sb so sb so}", "turns", (json_int_t)standing->turns, "open",
                                 standing->is_open, "reply", text_or_null(note->reply), "reply_ends_in_space",
                                 standing->reply.ends_in_space, "recent", list_recent(standing));
    json_t *json = cli_json_merge(setup, progress);
    *out = json ? lw_json_to_text(json, JSON_COMPACT) : NULL;
    json_decref(json);
    return *out ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the note of a state file");
}

static lw_status read_count(uint64_t *out, const lw_json *json, const char *key, lw_need need)
{
    int64_t number = 0;
    LW_TRY(lw_json_integer(&number, json, key, need));
    *out = (uint64_t)number;
    return number >= 0 ? LW_OK : LW_FAIL(LW_ERROR_FORMAT, "%s: in its note, %s is below 0", json->file, key);
}

static void read_gist(cli_gist *out, const json_t *item, const char *key)
{
    const json_t *text = json_object_get(item, key);
    cli_gist_add(out, json_string_value(text), json_string_length(text));
}

/* The gists are only for show, so any that are missing stay empty. */
static void read_recent(cli_standing *standing, const json_t *list)
{
    size_t left = json_array_size(list);
    for (uint64_t turn = standing->turns; turn >= cli_first_recent_turn(standing) && left > 0; turn--) {
        const json_t *item = json_array_get(list, --left);
        read_gist(&cli_gist_of_turn(standing, turn)->user, item, "user");
        read_gist(&cli_gist_of_turn(standing, turn)->assistant, item, "assistant");
    }
}

static lw_status read_setup(cli_state_note *note)
{
    const lw_json *json = &note->json;
    lw_json options;
    LW_TRY(lw_json_string(&note->settings.model, NULL, json, "model", LW_REQUIRED));
    LW_TRY(lw_json_string(&note->settings.revision, NULL, json, "revision", LW_OPTIONAL));
    LW_TRY(lw_json_object(&options, json, "options", LW_REQUIRED));
    LW_TRY(cli_bound_from_json(&note->settings, &options));
    LW_TRY(lw_json_string(&note->chat_template.text, &note->chat_template.length, json, "chat_template",
                          LW_OPTIONAL));
    note->has_seed = lw_json_find(json, "seed") != NULL;
    return read_count(&note->seed, json, "seed", LW_OPTIONAL);
}

static lw_status read_progress(cli_state_note *note)
{
    const lw_json *json = &note->json;
    cli_standing *standing = &note->standing;
    LW_TRY(read_count(&standing->turns, json, "turns", LW_REQUIRED));
    LW_TRY(lw_json_bool(&standing->is_open, json, "open", LW_OPTIONAL));
    LW_TRY(lw_json_bool(&standing->reply.ends_in_space, json, "reply_ends_in_space", LW_OPTIONAL));
    LW_TRY(lw_json_string(&note->reply.text, &note->reply.length, json, "reply", LW_OPTIONAL));
    if (note->reply.length > CLI_MOST_REPLY_BYTES) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: in its note, reply has more than 1 MiB", json->file);
    }
    standing->reply.fate = note->reply.text ? CLI_REPLY_TAKEN_BACK : CLI_REPLY_STAYS;
    standing->reply.length = note->reply.length;
    read_recent(standing, lw_json_find(json, "recent"));
    return LW_OK;
}

lw_status cli_state_note_parse(cli_state_note *out, char *text, size_t length, const char *path)
{
    *out = (cli_state_note){0};
    const char *kind = NULL;
    lw_status status = lw_json_parse(&out->json, text, length, path);
    if (status == LW_ERROR_MEMORY) {
        return status;
    }
    if (status != LW_OK || lw_json_string(&kind, NULL, &out->json, "kind", LW_REQUIRED) != LW_OK ||
        strcmp(kind, KIND) != 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: this state was not saved by run or chat, so they cannot go on with it", path);
    }
    uint64_t version = 0;
    LW_TRY(read_count(&version, &out->json, "version", LW_REQUIRED));
    if (version > VERSION) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: its conversation has version %" PRIu64 ", which needs a newer Longwave", path,
                       version);
    }
    LW_TRY(read_setup(out));
    return read_progress(out);
}

void cli_state_note_free(cli_state_note *note)
{
    lw_json_free(&note->json);
}
