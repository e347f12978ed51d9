#include "cli/commands/info_state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "chat/checkpoint.h"
#include "chat/saved.h"
#include "cli/args/state_names.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/wording.h"
#include "stream/state_file.h"

typedef struct state_report {
    const char *path;
    lw_state_summary file;
    bool is_conversation;
    lw_saved_chat chat; /* only of a conversation */
} state_report;

static lw_status describe(state_report *out)
{
    LW_TRY(lw_state_file_summarize(&out->file, out->path));
    if (lw_is_checkpoint_note(out->file.note)) {
        return LW_OK;
    }
    lw_status status = lw_saved_chat_parse(&out->chat, out->file.note, out->file.note_length, out->path);
    out->is_conversation = status == LW_OK;
    if (status == LW_ERROR_UNSUPPORTED) {
        cli_note("%s", lw_last_error());
        return LW_OK;
    }
    return status;
}

static const char *kind_of(const state_report *about)
{
    if (about->is_conversation) {
        return "conversation";
    }
    return lw_is_checkpoint_note(about->file.note) ? "checkpoint" : "stream";
}

static json_t *text_or_null(const char *text)
{
    return text ? lw_json_text(text) : json_null();
}

static json_t *as_json(const state_report *about)
{
    const lw_state_summary *file = &about->file;
    const lw_saved_chat *chat = &about->chat;
    const cli_json_count counts[] = {
        {"file_bytes", file->bytes},
        {"version", file->version},
        {"tokens", file->state.tokens},
        {"skimmed_tokens", file->state.skimmed_tokens},
        {"window", file->state.window},
        {"cells", file->state.cells},
        {"horizon", file->state.horizon},
        {"pinned_tokens", file->state.pinned},
        {"recall_slots", file->state.recall_slots},
    };
    json_t *result =
        json_pack("{so ss so so ss ss ss sb so sO?}", "file", lw_json_text(about->path), "kind",
                  kind_of(about), "model", text_or_null(chat->model), "revision",
                  text_or_null(chat->revision), "description", file->description, "weights", file->weights,
                  "attention", cli_attention_name(file->state.attention), "guide", file->has_guide, "turns",
                  about->is_conversation ? json_integer((json_int_t)chat->state.turns) : json_null(),
                  "options", about->is_conversation ? lw_json_find(&chat->json, "options") : NULL);
    return cli_json_with_counts(result, counts, LW_COUNT(counts));
}

static void print_row(const char *label, const char *text)
{
    char line[LW_ERROR_BYTES];
    (void)snprintf(line, sizeof line, "%s", text);
    cli_blank_controls(line);
    cli_print("%-12s%s\n", label, line);
}

static void print_gist(const char *label, const char *text)
{
    lw_gist gist = {""};
    lw_gist_add(&gist, text, strlen(text));
    print_row(label, gist.text);
}

/* Those that the state's shape does not show. */
static void print_settings(const lw_saved_chat *chat)
{
    const lw_conversation_options *options = &chat->options;
    lw_phrase list = lw_phrase_of("recall %s, think %s%s%s%s", lw_switch_names[options->recall],
                                  lw_thinking_names[options->think], options->raw ? ", raw" : "",
                                  options->tools ? ", tools" : "",
                                  chat->chat_template.text ? ", a template of its own" : "");
    if (options->memory > 0) {
        list = lw_phrase_of("%s, memory %s", list.text, lw_say_bytes(options->memory).text);
    }
    if (options->tape_limit > 0) {
        list = lw_phrase_of("%s, tape limit %s", list.text, lw_say_bytes(options->tape_limit).text);
    }
    if (options->seed != LW_ANY_SEED) {
        list = lw_phrase_of("%s, seed %" PRIu64, list.text, options->seed);
    }
    print_row("settings", list.text);
    if (options->system) {
        print_gist("system", options->system);
    }
}

static void print_turns(const lw_chat_state *state)
{
    cli_print("turns       %s%s\n", lw_say_count(state->turns).text,
              state->is_open ? "; the last is still open" : "");
    const char *last = state->messages[state->turns % LW_RECENT_TURNS].text;
    if (*last) {
        print_row("last turn", last);
    }
}

static void print_text(const state_report *about)
{
    const lw_state_summary *file = &about->file;
    print_row("file", about->path);
    cli_print("holds       a %s, in %s; format version %" PRIu64 "\n", kind_of(about),
              lw_say_bytes(file->bytes).text, file->version);
    if (about->is_conversation) {
        print_row("model", about->chat.model);
    }
    if (about->chat.revision) {
        print_row("revision", about->chat.revision);
    }
    print_row("family", file->description);
    print_row("weights", file->weights);
    lw_phrase skimmed =
        lw_phrase_of(", of which only the tape has %s", lw_say_count(file->state.skimmed_tokens).text);
    cli_print("tokens      %s%s\n", lw_say_count(file->state.tokens).text,
              file->state.skimmed_tokens > 0 ? skimmed.text : "");
    cli_print("state       %s%s\n", cli_state_shape(&file->state).text, file->has_guide ? ", guide" : "");
    if (about->is_conversation) {
        print_settings(&about->chat);
    }
    if (about->is_conversation && !about->chat.options.raw) {
        print_turns(&about->chat.state);
    }
}

lw_status cli_describe_state(const char *path, const cli_settings *settings, cli_option_id option)
{
    for (cli_option_id id = 0; id < CLI_OPTION_COUNT; id++) {
        if (cli_given(settings, id) && id != option && id != CLI_JSON && id != CLI_QUIET) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "a state file is described as it is, so %s cannot go with it",
                           cli_options[id].name);
        }
    }
    LW_TRY(cli_require_state(path));
    state_report about = {.path = path};
    lw_status status = describe(&about);
    if (status == LW_OK && settings->json) {
        status = cli_print_json(cli_json_with_warnings(as_json(&about)));
    } else if (status == LW_OK) {
        print_text(&about);
    }
    lw_saved_chat_free(&about.chat);
    free(about.file.note);
    return status;
}
