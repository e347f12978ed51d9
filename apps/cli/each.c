#include "each.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cluster/cluster.h"
#include "formats/json_text.h"
#include "output.h"
#include "piped.h"
#include "signals.h"
#include "warnings.h"

static const char for_each[] = "--each takes files, not standard input";

static lw_status answer_file(json_t **out, const lw_model *model, const cli_settings *settings,
                             const char *path, cli_answer_fn answer)
{
    cli_inputs files = {0};
    cli_conversation conversation = {0};
    lw_finish finish = LW_FINISH_END;
    const char *prompt = settings->argument;
    lw_status status = cli_inputs_open(&files, &(cli_texts){&path, 1}, cli_decoding(settings->encoding));
    status = status == LW_OK ? cli_conversation_open(&conversation, model, settings) : status;
    status = status == LW_OK ? cli_conversation_choose_sampling(&conversation) : status;
    status = status == LW_OK ? cli_conversation_read(&conversation, &files) : status;
    status =
        status == LW_OK ? cli_conversation_ask(&conversation, prompt, prompt ? strlen(prompt) : 0) : status;
    status = status == LW_OK ? answer(out, &finish, &conversation) : status;
    cli_conversation_close(&conversation);
    cli_inputs_close(&files);
    return status;
}

/* A file that cannot be answered does not keep the others from it. NULL for lack of memory. */
static json_t *result_for(const lw_model *model, const cli_settings *settings, size_t index,
                          cli_answer_fn answer)
{
    const char *path = settings->files.items[index];
    size_t shared = cli_count_warnings();
    json_t *result = NULL;
    if (answer_file(&result, model, settings, path, answer) != LW_OK) {
        result = json_pack("{so}", "error", app_json_string(lw_last_error()));
    }
    cli_note_unread_pipe(for_each);
    result = cli_json_with_warnings(cli_json_merge(json_pack("{so}", "file", app_json_string(path)), result));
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
static lw_status answer_all(const lw_model *model, const cli_settings *settings, cli_answer_fn answer)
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
        if (cli_is_standard_input(settings->files.items[i])) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "%s", for_each);
        }
    }
    LW_TRY(cli_check_sampling(settings));
    lw_model *model = NULL;
    LW_TRY(cli_load_model(&model, settings));
    lw_status status = cli_refuse_unread_pipe(for_each);
    status = status == LW_OK ? answer_all(model, settings, answer) : status;
    lw_model_free(model);
    return status;
}
