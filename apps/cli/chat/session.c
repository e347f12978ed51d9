#include "cli/chat/session.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "chat/saved.h"
#include "chat/setup.h"
#include "cli/args/state_names.h"
#include "cli/term/output.h"
#include "cli/term/signals.h"
#include "cli/term/wording.h"
#include "hub/short_names.h"
#include "textfile/reader.h"
#include "tokenizer/tokenizer.h"

lw_conversation_info cli_session_info(const cli_session *session)
{
    lw_conversation_info info = LW_CONVERSATION_INFO_INIT;
    (void)lw_conversation_get_info(&info, session->conversation);
    return info;
}

/* The library cannot tell a default that was asked for from one that was not. */
static lw_status check_choice(const cli_settings *given, cli_option_id id, unsigned asked, unsigned saved)
{
    const cli_option *option = &cli_options[id];
    return cli_given(given, id) && asked != saved
               ? lw_refuse_option(&given->chat, option->name + strlen("--"), option->choices[saved])
               : LW_OK;
}

/* The settings borrow the strings of the file's note, which starting the conversation reads again. */
static lw_status adopt_settings(cli_session *session)
{
    const cli_settings *given = session->given;
    cli_settings *settings = &session->settings;
    lw_conversation_info info = cli_session_info(session);
    settings->chat = *info.options;
    if (!info.is_resumed) {
        return LW_OK;
    }
    /* A model may have moved, so its name proves nothing. Loading compares the model itself. */
    settings->model = cli_given(given, CLI_MODEL) ? given->model : info.model;
    bool is_same = info.revision && strcmp(lw_full_model_name(settings->model), info.model) == 0;
    settings->revision = is_same && !cli_given(given, CLI_REVISION) ? info.revision : given->revision;
    settings->weights = info.weights;
    LW_TRY(check_choice(given, CLI_WEIGHTS, given->weights, info.weights));
    LW_TRY(check_choice(given, CLI_ATTENTION, given->chat.attention, settings->chat.attention));
    LW_TRY(check_choice(given, CLI_RECALL, given->chat.recall, settings->chat.recall));
    return check_choice(given, CLI_GUIDE, given->chat.guide, settings->chat.guide);
}

/* They are tried now, so that a mistake names the file, and comes before the model is loaded. */
static lw_status read_tools(char **text, const char *path)
{
    size_t length = 0;
    json_t *list = NULL;
    LW_TRY(lw_read_text(text, &length, path, LW_JSON_VALUE_BYTES, "a list of tools"));
    LW_TRY(lw_json_parse_value(&list, *text, length, path, NULL));
    lw_tools tools;
    lw_status status = lw_blame(lw_tools_read(&tools, list, NULL), path);
    lw_tools_free(&tools);
    json_decref(list);
    return status;
}

lw_status cli_session_prepare(cli_session *out, const cli_settings *settings, bool undoes)
{
    lw_conversation_options options = settings->chat;
    *out = (cli_session){settings, *settings, .saves = options.state && !options.read_only};
    options.undoes = undoes;
    options.one_turn = !undoes && !out->saves;
    options.snapshots = cli_given(settings, CLI_SNAPSHOTS) ? (int32_t)settings->snapshots : -1;
    if (out->saves) {
        cli_catch_endings();
    }
    LW_TRY(options.state && options.read_only ? cli_require_state(options.state) : LW_OK);
    LW_TRY(settings->schema ? lw_schema_load(&out->schema, settings->schema) : LW_OK);
    char *tools = NULL;
    lw_status status = settings->tools ? read_tools(&tools, settings->tools) : LW_OK;
    options.tools = tools;
    status = status == LW_OK ? lw_conversation_create(&out->conversation, NULL, &options) : status;
    free(tools);
    LW_TRY(status);
    if (out->saves) {
        cli_note_new_state(options.state);
    }
    return adopt_settings(out);
}

void cli_session_close(cli_session *session)
{
    lw_conversation_free(session->conversation);
    lw_model_free(session->model);
    lw_schema_free(session->schema);
}

static lw_status load_model(cli_session *session)
{
    lw_status status = cli_load_model(&session->model, &session->settings);
    if (status == LW_ERROR_IO && cli_session_info(session).is_resumed &&
        !cli_given(session->given, CLI_MODEL)) {
        return LW_FAIL(status,
                       "%s was made with a model that cannot be loaded, so give its place with -m: %s",
                       session->given->chat.state, lw_last_error());
    }
    if (status == LW_OK && !cli_session_info(session).is_resumed) {
        cli_note_small_model(session->given);
    }
    return status;
}

static lw_status choose_sampling(cli_session *session)
{
    static const cli_option_id sampler_options[] = {CLI_TOP_K, CLI_TOP_P, CLI_MIN_P, CLI_SEED};

    const cli_settings *given = session->given;
    session->sampling = cli_sampling(given, session->model, 0);
    bool samples = session->sampling.temperature > 0;
    for (size_t i = 0; i < LW_COUNT(sampler_options); i++) {
        if (!samples && cli_given(given, sampler_options[i])) {
            cli_note("%s has no effect at temperature 0; set --temp to sample",
                     cli_options[sampler_options[i]].name);
        }
    }
    if (samples && !cli_given(given, CLI_SEED)) {
        LW_TRY(lw_conversation_seed(session->conversation, LW_ANY_SEED));
        cli_remark("sampling with --seed %" PRIu64, cli_session_info(session).seed);
    }
    return LW_OK;
}

lw_status cli_session_open(cli_session *session)
{
    LW_TRY(session->model ? LW_OK : load_model(session));
    LW_TRY(lw_conversation_start(session->conversation, session->model));
    session->stream = lw_conversation_stream(session->conversation);
    LW_TRY(adopt_settings(session));
    LW_TRY(session->settings.whole ? lw_chat_check_whole(lw_stream_info_of(session->stream).recall_slots,
                                                         session->settings.chat.raw, &cli_observer)
                                   : LW_OK);
    return choose_sampling(session);
}

lw_generate_options cli_session_reply_options(const cli_session *session)
{
    const cli_settings *settings = &session->settings;
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = settings->max_tokens;
    options.stop = settings->stop.items;
    options.stop_count = settings->stop.count;
    options.schema = session->schema;
    options.skips_drafts = !settings->draft;
    options.tool_choice = settings->tool_choice;
    return options;
}

lw_status cli_session_expect_reply(cli_session *session)
{
    lw_generate_options options = cli_session_reply_options(session);
    options.sampling = &(lw_sampling)LW_SAMPLING_INIT; /* which draws no seed */
    return lw_conversation_begin_reply(session->conversation, &options);
}

lw_status cli_session_send(cli_session *session, const lw_chat_part *parts, size_t count, bool is_whole)
{
    LW_TRY(cli_session_expect_reply(session));
    return (is_whole ? lw_conversation_send_whole : lw_conversation_send)(session->conversation, parts,
                                                                          count);
}

lw_status cli_session_insist(lw_status status)
{
    if (status != LW_OK && status != LW_CANCELLED) {
        cli_clear_interrupt();
        cli_forget_output();
    }
    return status;
}

static lw_phrase describe_work(uint64_t tokens, double seconds)
{
    if (tokens == 0 || seconds <= 0) {
        return lw_say_tokens(tokens);
    }
    return lw_phrase_of("%s in %s (%.1f tokens/s)", lw_say_tokens(tokens).text, lw_say_duration(seconds).text,
                        (double)tokens / seconds);
}

void cli_session_report(const cli_session *session, cli_say_fn say)
{
    lw_conversation_info info = cli_session_info(session);
    lw_stream_info state = lw_stream_info_of(session->stream);
    if (info.reused_tokens > 0) {
        say("reused     %s", lw_say_tokens(info.reused_tokens).text);
    }
    if (info.skimmed_tokens > 0) {
        say("skimmed    %s, which only the tape has", lw_say_tokens(info.skimmed_tokens).text);
    }
    say("read       %s", describe_work(info.read_tokens - info.skimmed_tokens, info.read_seconds).text);
    say("generated  %s", describe_work(info.generated_tokens, info.generated_seconds).text);
    say("held       %s", cli_state_contents(&state).text);
    say("memory     %s", cli_memory_in_use(&state).text);
    if (info.snapshots > 0) {
        say("snapshots  %" PRIu64 ", which take %s beside the state", info.snapshots,
            lw_say_bytes(info.snapshot_bytes).text);
    }
    if (info.options->undoes) {
        say("journal    %s on disk", lw_say_bytes(info.journal_bytes).text);
    }
    lw_recall_info tape = lw_recall_info_of(session->stream);
    if (tape.state == LW_RECALL_ON || tape.state == LW_RECALL_FULL) {
        say("tape       %s, %s on disk", lw_say_tokens(tape.tape_tokens).text,
            lw_say_bytes(tape.tape_bytes).text);
    }
}

void cli_session_note_overrun(const cli_session *session)
{
    lw_stream_info state = lw_stream_info_of(session->stream);
    uint32_t trained = lw_model_info_of(session->model).trained_length;
    if (state.attention == LW_ATTENTION_EXACT && state.tokens > trained) {
        cli_note("exact attention went past the %s that the model was trained on, where replies degrade",
                 lw_say_tokens(trained).text);
    }
}
