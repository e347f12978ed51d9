#include "chat/saved.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "base/observer.h"
#include "base/utf8.h"
#include "base/wording.h"
#include "formats/json_text.h"
#include "tokenizer/template.h"

#define KIND "longwave conversation"
#define ELLIPSIS "..."

enum {
    VERSION = 1
};

typedef enum value_kind {
    FLAG,   /* a bool, which is left out if false */
    SWITCH, /* a bool, by its name */
    CHOICE, /* an enum, by its name */
    TEXT,
    COUNT /* a uint64_t, which is left out if 0 */
} value_kind;

const char *const lw_switch_names[] = {"off", "on", NULL};
const char *const lw_thinking_names[] = {
    [LW_THINK_DEFAULT] = "auto", [LW_THINK_OFF] = "off", [LW_THINK_ON] = "on", NULL};
const char *const lw_weight_names[] = {[LW_WEIGHTS_Q8_0] = "q8_0",
                                       [LW_WEIGHTS_F32] = "f32",
                                       [LW_WEIGHTS_BF16] = "bf16",
                                       [LW_WEIGHTS_Q4_0] = "q4_0",
                                       NULL};
const char *const lw_attention_names[] = {
    [LW_ATTENTION_WAVE] = "wave", [LW_ATTENTION_EXACT] = "exact", [LW_ATTENTION_WINDOW] = "window", NULL};

#define OPTION(member) #member, offsetof(lw_saved_chat, options.member)

/* The options that a state is bound to. */
static const struct bound {
    const char *key;
    value_kind kind;
    const char *name;
    size_t field;
    const char *const *names;
    size_t actual; /* for a size whose default depends on the model: its uint32_t in lw_stream_info */
} bound[] = {
    {"raw", FLAG, OPTION(raw), NULL, 0},
    {"system", TEXT, OPTION(system), NULL, 0},
    {"weights", CHOICE, "weights", offsetof(lw_saved_chat, weights), lw_weight_names, 0},
    {"attention", CHOICE, OPTION(attention), lw_attention_names, 0},
    {"window", COUNT, OPTION(window), NULL, offsetof(lw_stream_info, window)},
    {"cells", COUNT, OPTION(cells), NULL, offsetof(lw_stream_info, cells)},
    {"memory", COUNT, OPTION(memory), NULL, 0},
    {"horizon", COUNT, OPTION(horizon), NULL, offsetof(lw_stream_info, horizon)},
    {"recall", SWITCH, OPTION(recall), lw_switch_names, 0},
    {"recall-slots", COUNT, OPTION(recall_slots), NULL, 0},
    {"tape-limit", COUNT, OPTION(tape_limit), NULL, 0},
    {"guide", SWITCH, OPTION(guide), lw_switch_names, 0},
    {"think", CHOICE, OPTION(think), lw_thinking_names, 0},
    {"tools", TEXT, OPTION(tools), NULL, 0},
};

static const size_t value_bytes[] = {[FLAG] = sizeof(bool),
                                     [SWITCH] = sizeof(bool),
                                     [CHOICE] = sizeof(unsigned),
                                     [TEXT] = sizeof(char *),
                                     [COUNT] = sizeof(uint64_t)};

void lw_gist_add(lw_gist *gist, const char *text, size_t length)
{
    const size_t most = sizeof gist->text - sizeof ELLIPSIS - LW_UTF8_MAX_BYTES;
    size_t used = strlen(gist->text);
    for (size_t at = 0, bytes = 0; at < length && used < most; at += bytes) {
        bool is_valid = lw_utf8_scan(&bytes, text + at, length - at) == LW_UTF8_VALID;
        if (!is_valid) {
            used += lw_utf8_put(gist->text + used, LW_REPLACEMENT);
        } else if ((unsigned char)text[at] > ' ') {
            memcpy(gist->text + used, text + at, bytes);
            used += bytes;
        } else if (used > 0 && gist->text[used - 1] != ' ') {
            gist->text[used++] = ' ';
        }
        if (used >= most) {
            memcpy(gist->text + used, ELLIPSIS, sizeof ELLIPSIS);
        }
    }
}

bool lw_is_recent(const lw_chat_state *state, uint64_t turn)
{
    return turn >= 1 && turn <= state->turns && state->turns - turn < LW_RECENT_TURNS;
}

/* As a message or a note spells it, or NULL if it is not set. */
static const char *spell_value(lw_phrase *room, const lw_saved_chat *saved, const struct bound *row)
{
    const void *field = (const char *)saved + row->field;
    switch (row->kind) {
    case FLAG:
        return *(const bool *)field ? "" : NULL;
    case SWITCH:
        return row->names[*(const bool *)field];
    case CHOICE:
        return row->names[*(const unsigned *)field];
    case TEXT:
        return *(const char *const *)field;
    default:
        *room = lw_phrase_of("%" PRIu64, *(const uint64_t *)field);
        return *(const uint64_t *)field ? room->text : NULL;
    }
}

static json_t *list_options(const lw_saved_chat *saved)
{
    json_t *options = json_object();
    for (const struct bound *row = bound; row < bound + LW_COUNT(bound); row++) {
        lw_phrase room;
        const char *text = spell_value(&room, saved, row);
        if (text && row->kind == COUNT) {
            options = lw_json_set(options, row->key,
                                  json_integer(*(const json_int_t *)((const char *)saved + row->field)));
        } else if (text && text != lw_thinking_names[LW_THINK_DEFAULT]) {
            options = lw_json_set(options, row->key, row->kind == FLAG ? json_true() : lw_json_text(text));
        }
    }
    return options;
}

static json_t *list_recent(const lw_chat_state *state)
{
    json_t *list = json_array();
    for (uint64_t turn = state->turns + 1 - lw_min(state->turns, LW_RECENT_TURNS); lw_is_recent(state, turn);
         turn++) {
        list = lw_json_append(list, json_pack("{ss ss}", "user", state->messages[turn % LW_RECENT_TURNS].text,
                                              "assistant", state->replies[turn % LW_RECENT_TURNS].text));
    }
    return list;
}

static json_t *text_or_null(lw_string text)
{
    return text.text ? json_stringn(text.text, text.length) : json_null();
}

lw_status lw_saved_chat_print(char **out, const lw_saved_chat *saved)
{
    const lw_chat_state *state = &saved->state;
    uint64_t seed = saved->options.seed;
    json_t *json = json_pack("{ss si}", "kind", KIND, "version", VERSION);
    json = lw_json_set(json, "model", lw_json_text(saved->model));
    json = lw_json_set(json, "revision", saved->revision ? lw_json_text(saved->revision) : json_null());
    json = lw_json_set(json, "options", list_options(saved));
    json = lw_json_set(json, "chat_template", text_or_null(saved->chat_template));
    json = lw_json_set(json, "seed", seed == LW_ANY_SEED ? json_null() : json_integer((json_int_t)seed));
    json = lw_json_set(json, "turns", json_integer((json_int_t)state->turns));
    json = lw_json_set(json, "open", json_boolean(state->is_open));
    json = lw_json_set(json, "reply", text_or_null(saved->reply));
    json = lw_json_set(json, "reply_ends_in_space", json_boolean(state->reply.ends_in_space));
    json = lw_json_set(json, "recent", list_recent(state));
    json = *state->question ? lw_json_set(json, "question", lw_json_text(state->question)) : json;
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

static lw_status read_option(lw_saved_chat *saved, const lw_json *options, const struct bound *row)
{
    void *field = (char *)saved + row->field;
    if (row->kind == FLAG) {
        return lw_json_bool(field, options, row->key, LW_REQUIRED);
    }
    if (row->kind == COUNT) {
        return read_count(field, options, row->key, LW_REQUIRED);
    }
    const char *text = NULL;
    LW_TRY(lw_json_string(row->kind == TEXT ? field : &text, NULL, options, row->key, LW_REQUIRED));
    for (unsigned i = 0; text && row->names[i]; i++) {
        if (strcmp(text, row->names[i]) == 0) {
            memcpy(field, row->kind == SWITCH ? (void *)&(bool){i} : &i, value_bytes[row->kind]);
            return LW_OK;
        }
    }
    return text ? LW_FAIL(LW_ERROR_FORMAT, "%s: in its note, %s '%.40s' is not available", options->file,
                          row->key, text)
                : LW_OK;
}

static lw_status read_setup(lw_saved_chat *saved)
{
    const lw_json *json = &saved->json;
    lw_json options;
    LW_TRY(lw_json_string(&saved->model, NULL, json, "model", LW_REQUIRED));
    LW_TRY(lw_json_string(&saved->revision, NULL, json, "revision", LW_OPTIONAL));
    LW_TRY(lw_json_object(&options, json, "options", LW_REQUIRED));
    for (const struct bound *row = bound; row < bound + LW_COUNT(bound); row++) {
        LW_TRY(lw_json_find(&options, row->key) ? read_option(saved, &options, row) : LW_OK);
    }
    LW_TRY(lw_json_string(&saved->chat_template.text, &saved->chat_template.length, json, "chat_template",
                          LW_OPTIONAL));
    saved->options.seed = LW_ANY_SEED;
    return lw_json_find(json, "seed") ? read_count(&saved->options.seed, json, "seed", LW_REQUIRED) : LW_OK;
}

static void read_gist(lw_gist *out, const json_t *item, const char *key)
{
    const json_t *text = json_object_get(item, key);
    lw_gist_add(out, json_string_value(text), json_string_length(text));
}

/* The gists are only for show, so any that are missing stay empty. */
static void read_recent(lw_chat_state *state, const json_t *list)
{
    size_t left = json_array_size(list);
    for (uint64_t turn = state->turns; lw_is_recent(state, turn) && left > 0; turn--) {
        const json_t *item = json_array_get(list, --left);
        read_gist(&state->messages[turn % LW_RECENT_TURNS], item, "user");
        read_gist(&state->replies[turn % LW_RECENT_TURNS], item, "assistant");
    }
}

static lw_status read_state(lw_saved_chat *saved)
{
    const lw_json *json = &saved->json;
    lw_chat_state *state = &saved->state;
    LW_TRY(read_count(&state->turns, json, "turns", LW_REQUIRED));
    LW_TRY(lw_json_bool(&state->is_open, json, "open", LW_OPTIONAL));
    LW_TRY(lw_json_bool(&state->reply.ends_in_space, json, "reply_ends_in_space", LW_OPTIONAL));
    LW_TRY(lw_json_string(&saved->reply.text, &saved->reply.length, json, "reply", LW_OPTIONAL));
    if (saved->reply.length > LW_MOST_REPLY_BYTES) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: in its note, reply has more than 1 MiB", json->file);
    }
    state->reply.fate = saved->reply.text ? LW_REPLY_TAKEN_BACK : LW_REPLY_STAYS;
    state->reply.length = saved->reply.length;
    read_recent(state, lw_json_find(json, "recent"));
    lw_string question = {"", 0};
    LW_TRY(lw_json_string(&question.text, &question.length, json, "question", LW_OPTIONAL));
    memcpy(state->question, question.text,
           lw_utf8_fit(question.text, question.length, LW_TAPE_QUESTION_BYTES));
    return LW_OK;
}

lw_status lw_saved_chat_parse(lw_saved_chat *out, char *text, size_t length, const char *path)
{
    *out = (lw_saved_chat){0};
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
    return read_state(out);
}

void lw_saved_chat_free(lw_saved_chat *saved)
{
    lw_json_free(&saved->json);
}

lw_status lw_refuse_option(const lw_conversation_options *given, const char *option, const char *value)
{
    const char *name = lw_spell(given->observer, option);
    lw_phrase how = value && *value ? lw_phrase_of("with %s %s", name, value)
                                    : lw_phrase_of(value ? "with another" : "without it");
    return LW_FAIL(LW_ERROR_ARGUMENT,
                   "%s differs from %s, which was made %s; leave it out, or start another file", name,
                   given->state, how.text);
}

static bool is_same(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

static lw_status check_option(const lw_saved_chat *asked, const lw_saved_chat *saved, const struct bound *row,
                              const lw_stream_info *state)
{
    static const lw_saved_chat defaults = {.options = LW_CONVERSATION_OPTIONS_INIT};
    lw_phrase room[3];
    const char *wanted = spell_value(&room[0], asked, row);
    const char *found = spell_value(&room[1], saved, row);
    if (is_same(wanted, spell_value(&room[2], &defaults, row)) || (!found && row->actual && !state)) {
        return LW_OK;
    }
    if (!found && row->actual) {
        room[1] = lw_phrase_of("%" PRIu32, *(const uint32_t *)((const char *)state + row->actual));
        found = room[1].text;
    }
    return is_same(wanted, found)
               ? LW_OK
               : lw_refuse_option(&asked->options, row->name, found && row->kind == TEXT ? "" : found);
}

static lw_status check_template(const lw_conversation_options *given, lw_string saved)
{
    lw_chat_template *asked = NULL;
    LW_TRY(lw_chat_template_load(&asked, given->chat_template));
    bool agrees =
        saved.text && asked->length == saved.length && memcmp(asked->source, saved.text, saved.length) == 0;
    lw_chat_template_free(asked);
    return agrees ? LW_OK : lw_refuse_option(given, "chat_template", saved.text ? "" : NULL);
}

lw_status lw_saved_chat_adopt(lw_conversation_options *out, const lw_saved_chat *saved,
                              const lw_conversation_options *given, const lw_stream_info *state)
{
    lw_saved_chat asked = {.options = *given};
    for (const struct bound *row = bound; row < bound + LW_COUNT(bound); row++) {
        if ((strcmp(row->key, "recall-slots") == 0 && given->recall_slots) ||
            (strcmp(row->key, "think") == 0 && given->think)) {
            continue; /* the state does not depend on these, so they are only defaults */
        }
        LW_TRY(check_option(&asked, saved, row, state));
        memcpy((char *)&asked + row->field, (const char *)saved + row->field, value_bytes[row->kind]);
    }
    *out = asked.options;
    out->seed = saved->options.seed;
    return given->chat_template ? check_template(given, saved->chat_template) : LW_OK;
}
