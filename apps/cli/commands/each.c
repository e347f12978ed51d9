#include "cli/commands/each.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cli/setup/input.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/signals.h"
#include "cluster/cluster.h"
#include "formats/json_text.h"

static const char for_each[] = "--each takes files, not standard input";

static lw_status read_file(cli_session *session, cli_inputs *files, lw_model *model,
                           const cli_settings *settings, const char *path)
{
    LW_TRY(cli_inputs_open(files, &(cli_texts){&path, 1}, cli_decoding(settings->encoding)));
    LW_TRY(cli_session_prepare(session, settings, false));
    session->model = model;
    LW_TRY(cli_session_open(session));
    size_t count = cli_inputs_add_prompt(files, settings->argument, settings->chat.raw);
    return lw_conversation_send(session->conversation, files->parts, count);
}

static lw_status answer_file(json_t **out, lw_model *model, const cli_settings *settings, const char *path,
                             cli_answer_fn answer)
{
    cli_inputs files = {0};
    cli_session session = {0};
    lw_status status = read_file(&session, &files, model, settings, path);
    if (status == LW_OK) {
        status = answer(out, &(lw_finish){LW_FINISH_END}, &session);
    }
    lw_conversation_free(session.conversation);
    cli_inputs_close(&files);
    return status;
}

/* A file that cannot be answered does not keep the others from it. NULL for lack of memory. */
static json_t *result_for(lw_model *model, const cli_settings *settings, size_t index, cli_answer_fn answer)
{
    const char *path = settings->files.items[index];
    size_t shared = cli_count_warnings();
    json_t *result = NULL;
    if (answer_file(&result, model, settings, path, answer) != LW_OK) {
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
    if (text) {
        cli_print("==> %s <==\n", json_string_value(json_object_get(result, "file")));
        cli_write(json_string_value(text), json_string_length(text));
        cli_print("\n\n");
    }
    json_decref(result);
    return cli_flush();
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
static lw_status answer_all(lw_model *model, const cli_settings *settings, cli_answer_fn answer)
{
    const lw_mesh *mesh = lw_cluster_mesh();
    size_t failures = 0;
    for (size_t index = 0; index < settings->files.count; index++) {
        size_t replica = index % mesh->replicas;
        json_t *result = replica == mesh->replica ? result_for(model, settings, index, answer) : NULL;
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

lw_status cli_run_each(const cli_settings *settings, cli_answer_fn answer)
{
    if (settings->files.count == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "--each needs files (-f)");
    }
    for (size_t i = 0; i < settings->files.count; i++) {
        if (lw_is_standard_input(settings->files.items[i])) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "%s", for_each);
        }
    }
    lw_model *model = NULL;
    LW_TRY(cli_load_model(&model, settings));
    lw_status status = cli_refuse_unread_pipe(for_each);
    status = status == LW_OK ? answer_all(model, settings, answer) : status;
    lw_model_free(model);
    return status;
}
