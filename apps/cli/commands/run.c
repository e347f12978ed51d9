/* longwave run: read files and a prompt, then answer once. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "cli/args/names.h"
#include "cli/chat/recalled.h"
#include "cli/chat/reply.h"
#include "cli/chat/session.h"
#include "cli/command.h"
#include "cli/setup/input.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/signals.h"
#include "cluster/cluster.h"
#include "cluster/launcher.h"
#include "formats/json_text.h"
#include "grammar/reply.h"
#include "server/api/event.h"

static const char under_launcher[] = "under mpirun, standard input needs -f - beside a prompt or a file";

/* A launcher hands on even a terminal as a pipe, which would be waited for in vain. */
static bool leaves_pipe(const cli_settings *settings)
{
    return lw_is_launched() && (settings->argument || settings->files.count > 0) &&
           !cli_names_standard_input(&settings->files);
}

static bool has_text(const cli_inputs *files, const cli_settings *settings)
{
    return (settings->argument && *settings->argument) || files->count > 1 ||
           (files->count == 1 && !files->parts[0].file->ended);
}

static lw_status open_files(cli_inputs *files, const cli_session *session)
{
    const cli_settings *settings = &session->settings;
    lw_documents documents = cli_documents(settings);
    documents.decoding.salvages = session->saves;
    LW_TRY(cli_inputs_open(files, &settings->files, documents));
    if (files->count > 0) {
        LW_TRY(lw_text_file_wait(files->parts[0].file));
    }
    if (!cli_names_standard_input(&settings->files) && !leaves_pipe(settings)) {
        LW_TRY(cli_add_pipe(files, documents));
    }

    bool needs_none = cli_session_info(session).is_resumed && settings->chat.raw;
    if (files->count == 0 && !settings->argument && !needs_none) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "run needs a prompt, a file (-f) or text on standard input");
    }
    if (files->count == 0 && settings->encoding) {
        cli_note("--encoding has no effect without a file");
    }
    return LW_OK;
}

/* Saves what has been read as an open message, and passes on why the reading stopped. */
static lw_status keep_what_was_read(cli_session *session, lw_status status)
{
    char cause[LW_ERROR_BYTES];
    (void)snprintf(cause, sizeof cause, "%s", lw_last_error());
    LW_TRY(cli_session_insist(lw_conversation_save(session->conversation, NULL, 0)));

    lw_phrase tokens = lw_say_tokens(cli_session_info(session).read_tokens);
    const char *path = session->settings.chat.state;
    if (status == LW_CANCELLED) {
        cli_remark("what was read, %s, is kept in %s", tokens.text, path);
        return status;
    }
    return LW_FAIL(status, "%s; what came before, %s, is kept in %s", cause, tokens.text, path);
}

/* With --state and no reply to come, the message stays open for a question on another day.
 *
 * A call that is interrupted, or whose input fails, leaves the file as it was, so that it can be made again.
 * But what came from a pipe cannot be had again, so that is kept. */
static lw_status read_message(cli_session *session, cli_inputs *files)
{
    const cli_settings *settings = &session->settings;
    size_t count = cli_inputs_add_prompt(files, settings->argument, settings->chat.raw);
    bool stays_open = settings->chat.state && !settings->chat.raw && settings->max_tokens == 0;
    lw_status status = stays_open ? lw_conversation_write(session->conversation, files->parts, count)
                                  : cli_session_send(session, files->parts, count, settings->whole);
    lw_conversation_info info = cli_session_info(session);
    if (info.is_salvaged) {
        return keep_what_was_read(session, status);
    }
    if (status == LW_CANCELLED && session->saves) {
        cli_remark("nothing is saved to %s%s", settings->chat.state,
                   info.has_checkpoint ? "; the same call will go on from its checkpoint" : "");
    }
    return status;
}

static lw_status make_result(json_t **out, lw_finish *finish, cli_session *session)
{
    json_t *result = NULL;
    LW_TRY(cli_collect_reply(&result, finish, session));
    cli_session_note_overrun(session);

    lw_conversation_info info = cli_session_info(session);
    json_t *work = json_pack(
        "{sI sI sI so so so}", "drafted_tokens", (json_int_t)session->stream->foreseen, "prompt_tokens",
        (json_int_t)info.read_tokens, "reused_tokens", (json_int_t)info.reused_tokens, "prompt_tps",
        cli_json_speed(info.read_tokens - info.skimmed_tokens, info.read_seconds), "generate_tps",
        cli_json_speed(info.generated_tokens, info.generated_seconds), "seed",
        session->sampling.temperature > 0 ? json_integer((json_int_t)info.seed) : json_null());
    lw_stream_info state = lw_stream_info_of(session->stream);
    result = cli_json_with_state(cli_json_merge(result, work), &state);
    *out = server_add_recall(cli_json_with_tape(result, session->stream), session->stream);
    return LW_OK;
}

/* With --json, the reply is only collected. */
static lw_status reply(json_t **result, lw_finish *finish, cli_session *session)
{
    const cli_settings *settings = &session->settings;
    if (settings->json) {
        LW_TRY(make_result(result, finish, session));
    } else {
        LW_TRY(!settings->chat.state || settings->max_tokens > 0 ? cli_print_reply(finish, session) : LW_OK);
        cli_session_note_overrun(session);
    }
    if (leaves_pipe(settings)) {
        cli_note_unread_pipe(under_launcher);
    }
    if (!cli_session_info(session).is_open) {
        cli_list_recalled(session->stream, "--whole", cli_tell);
    }
    cli_session_report(session, cli_tell);
    return LW_OK;
}

static lw_status save(cli_session *session)
{
    LW_TRY(lw_conversation_save(session->conversation, NULL, 0));
    cli_tell("saved      %s, %s", session->settings.chat.state,
             lw_say_bytes(cli_session_info(session).file_bytes).text);
    return LW_OK;
}

/* The reply is printed all the same, and says that it was not saved. */
static lw_status print_unsaved(json_t *result, lw_status status)
{
    char cause[LW_ERROR_BYTES];
    (void)snprintf(cause, sizeof cause, "%s", lw_last_error());
    char line[2 * LW_ERROR_BYTES];
    (void)snprintf(line, sizeof line, "the state was not saved: %s", cause);
    cli_add_warning(line);
    (void)cli_print_json(cli_json_with_warnings(result));
    return LW_FAIL(status, "%s", cause);
}

/* JSON is printed last, so that its warnings are complete. */
static lw_status reply_and_save(cli_session *session)
{
    json_t *result = NULL;
    lw_finish finish = LW_FINISH_END;
    lw_status status = reply(&result, &finish, session);
    bool prints = session->settings.json && status == LW_OK;
    if (session->saves && cli_reply_is_kept(status)) {
        lw_status saved = save(session);
        if (saved != LW_OK) {
            return cli_session_insist(prints ? print_unsaved(result, saved) : saved);
        }
        LW_TRY(prints ? LW_OK : cli_flush());
    }
    status = prints ? cli_print_json(cli_json_with_warnings(result)) : status;
    return status == LW_OK && finish == LW_FINISH_CANCELLED ? LW_CANCELLED : status;
}

/* They are opened before the model is loaded. The names are in `names`, which is to be freed. */
static lw_status open_results(cli_inputs *files, char **names, const cli_settings *settings)
{
    if (!settings->chat.state || settings->argument) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "--result needs --state, and takes the place of a prompt");
    }
    const char *paths[LW_MOST_CALLS];
    size_t count = settings->results.count;
    for (size_t i = 0; i < count; i++) {
        const char *given = settings->results.items[i];
        if (count > LW_MOST_CALLS || !strchr(given, '=')) {
            return LW_FAIL(LW_ERROR_ARGUMENT,
                           "--result takes a tool's name and a file, as in get_time=- for standard input, up "
                           "to %d times",
                           LW_MOST_CALLS);
        }
        paths[i] = strchr(given, '=') + 1;
        LW_TRY(lw_append(names, "%.*s=", (int)strcspn(given, "="), given));
    }
    LW_TRY(cli_inputs_open(files, &(cli_texts){paths, count}, cli_documents(settings)));
    char *rest = *names;
    for (size_t i = 0; i < files->count; i++) {
        files->parts[i].source = strsep(&rest, "=");
    }
    return LW_OK;
}

static lw_status answer_results(cli_session *session, cli_inputs *files, const cli_settings *given)
{
    char *names = NULL;
    lw_status status = open_results(files, &names, given);
    status = status == LW_OK ? cli_session_prepare(session, given, false) : status;
    status = status == LW_OK ? cli_session_open(session) : status;
    status = status == LW_OK ? cli_session_expect_reply(session) : status;
    status = status == LW_OK ? lw_conversation_send_results(session->conversation, files->parts, files->count)
                             : status;
    free(names);
    return status == LW_OK ? reply_and_save(session) : status;
}

static lw_status answer(cli_session *session, cli_inputs *files, const cli_settings *given)
{
    LW_TRY(cli_session_prepare(session, given, false));
    LW_TRY(open_files(files, session));
    LW_TRY(cli_session_open(session));
    LW_TRY(leaves_pipe(given) ? cli_refuse_unread_pipe(under_launcher) : LW_OK);

    bool goes_on =
        cli_session_info(session).is_resumed && session->settings.chat.raw && !has_text(files, given);
    if (!goes_on) {
        LW_TRY(read_message(session, files));
    }
    if (session->settings.chat.raw && lw_stream_info_of(session->stream).tokens == 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "the text is empty, so --raw has nothing to continue");
    }
    return reply_and_save(session);
}

static const char for_each[] = "--each takes files, not standard input";

static lw_status read_file(cli_session *session, cli_inputs *files, lw_model *model,
                           const cli_settings *settings, const char *path)
{
    LW_TRY(cli_inputs_open(files, &(cli_texts){&path, 1}, cli_documents(settings)));
    LW_TRY(cli_session_prepare(session, settings, false));
    session->model = model;
    LW_TRY(cli_session_open(session));
    size_t count = cli_inputs_add_prompt(files, settings->argument, settings->chat.raw);
    return cli_session_send(session, files->parts, count, settings->whole);
}

static lw_status answer_file(json_t **out, lw_model *model, const cli_settings *settings, const char *path)
{
    cli_inputs files = {0};
    cli_session session = {0};
    lw_status status = read_file(&session, &files, model, settings, path);
    if (status == LW_OK) {
        status = make_result(out, &(lw_finish){LW_FINISH_END}, &session);
    }
    session.model = NULL;
    cli_session_close(&session);
    cli_inputs_close(&files);
    return status;
}

/* A file that cannot be answered does not keep the others from it. NULL for lack of memory. */
static json_t *result_for(lw_model *model, const cli_settings *settings, size_t index)
{
    const char *path = settings->files.items[index];
    size_t shared = cli_count_warnings();
    json_t *result = NULL;
    if (answer_file(&result, model, settings, path) != LW_OK) {
        result = json_pack("{so}", "error", lw_json_text(lw_last_error()));
    }
    cli_note_unread_pipe(for_each);
    result = cli_json_with_warnings(cli_json_merge(json_pack("{so}", "file", lw_json_text(path)), result));
    cli_forget_warnings(shared);
    return result;
}

static lw_status show(size_t *failures, json_t *result, const cli_settings *settings)
{
    const char *error = json_string_value(json_object_get(result, "error"));
    *failures += error != NULL;
    if (error) {
        cli_insist("longwave: %s", error);
    }
    if (settings->json || !result) {
        return cli_print_json(result);
    }
    const json_t *text = json_object_get(result, "text");
    lw_status status = LW_OK;
    if (text) {
        cli_print("==> %s <==\n", json_string_value(json_object_get(result, "file")));
        cli_write(json_string_value(text), json_string_length(text));
        cli_print("\n");
        status = cli_print_calls(json_incref(json_object_get(result, "tool_calls")));
        cli_print("\n");
    }
    json_decref(result);
    return status == LW_OK ? cli_flush() : status;
}

static json_t *receive(size_t replica)
{
    char *text = lw_cluster_receive(replica);
    json_t *result = text ? lw_json_from_text(text, strlen(text), JSON_ALLOW_NUL, NULL) : NULL;
    free(text);
    return result;
}

static void send(json_t *result)
{
    char *text = lw_json_to_text(result, JSON_COMPACT);
    lw_cluster_send(0, text ? text : "");
    free(text);
    json_decref(result);
}

/* The first replica prints all, in the order of the files. */
static lw_status answer_all(lw_model *model, const cli_settings *settings)
{
    const lw_mesh *mesh = lw_cluster_mesh();
    size_t failures = 0;
    for (size_t index = 0; index < settings->files.count; index++) {
        size_t replica = index % mesh->replicas;
        json_t *result = replica == mesh->replica ? result_for(model, settings, index) : NULL;
        if (cli_interrupted()) {
            json_decref(result);
            return LW_CANCELLED;
        }
        if (mesh->replica == 0) {
            LW_TRY(show(&failures, replica == 0 ? result : receive(replica), settings));
        } else if (replica == mesh->replica) {
            send(result);
        }
    }
    return failures == 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_IO, "%zu of the %zu files got no answer", failures, settings->files.count);
}

typedef struct path_list {
    cli_texts paths; /* which it owns */
    size_t capacity;
} path_list;

static lw_status add_path(void *user, const char *path)
{
    path_list *list = user;
    LW_TRY(LW_RESERVE(list->paths.items, list->capacity, list->paths.count + 1));
    list->paths.items[list->paths.count] = lw_format("%s", path);
    return list->paths.items[list->paths.count++] ? LW_OK : LW_ERROR_MEMORY;
}

/* A folder stands for its files. */
static lw_status run_each(path_list *list, const cli_settings *settings)
{
    if (settings->files.count == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "--each needs files (-f)");
    }
    for (size_t i = 0; i < settings->files.count; i++) {
        const char *path = settings->files.items[i];
        if (lw_is_standard_input(path)) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "%s", for_each);
        }
        LW_TRY(lw_is_folder(path) ? lw_folder_list(path, &cli_observer, add_path, list)
                                  : add_path(list, path));
    }
    cli_settings listed = *settings;
    listed.files = list->paths;
    lw_model *model = NULL;
    LW_TRY(cli_load_model(&model, settings));
    cli_note_small_model(settings);
    lw_status status = cli_refuse_unread_pipe(for_each);
    status = status == LW_OK ? answer_all(model, &listed) : status;
    lw_model_free(model);
    return status;
}

static lw_status run(const cli_settings *settings)
{
    LW_TRY(cli_check_prompt(settings));
    cli_tidy_text((char *)settings->argument);
    if (settings->each) {
        path_list list = {0};
        lw_status status = run_each(&list, settings);
        for (size_t i = 0; i < list.paths.count; i++) {
            free((char *)list.paths.items[i]);
        }
        free(list.paths.items);
        return status;
    }
    cli_inputs files = {0};
    cli_session session = {0};
    lw_status status = (settings->results.count > 0 ? answer_results : answer)(&session, &files, settings);
    cli_session_close(&session);
    cli_inputs_close(&files);
    return status;
}

const cli_command cli_run_command = {
    .name = "run",
    .usage = "[-f FILE...] [PROMPT]",
    .argument = "PROMPT",
    .summary = "read documents of any length, then answer a prompt",
    .details =
        "Reads the files as they arrive, in fixed memory, then standard input unless it is a terminal, then "
        "a "
        "blank line and the prompt, and prints the model's reply. A script that wants standard input left "
        "alone gives </dev/null. A prompt that looks like the name of a file or model needs -- before it. "
        "Passages that match the prompt are recalled from any distance, and listed. With "
        "--state and -n 0, a book is read once, and later calls ask about it.",
    .example = "-f report.pdf \"What does it recommend?\"",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_REPLY_OPTIONS |
               CLI_SAVING_OPTIONS | CLI_FILES_OPTIONS | CLI_BIT(CLI_RAW) | CLI_MARKUP_OPTIONS |
               CLI_BIT(CLI_READ) | CLI_BIT(CLI_WHOLE) | CLI_BIT(CLI_EACH) | CLI_BIT(CLI_CHECKPOINT) |
               CLI_BIT(CLI_REPLICAS) | CLI_BIT(CLI_JSON) | CLI_BIT(CLI_TOOLS) | CLI_BIT(CLI_TOOL_CHOICE) |
               CLI_BIT(CLI_RESULT),
    .run = run,
};
