#include "cli/setup/ranks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "base/error.h"
#include "base/numbers.h"
#include "cli/commands/serve.h"
#include "cli/setup/load.h"
#include "cli/term/console.h"
#include "cluster/cluster.h"
#include "formats/json_text.h"

/* What may differ from machine to machine. The models are compared by their contents instead. */
#define OWN_OPTIONS                                                                                          \
    (CLI_BIT(CLI_MODEL) | CLI_BIT(CLI_REVISION) | CLI_BIT(CLI_THREADS) | CLI_BIT(CLI_DEVICE) |               \
     CLI_BIT(CLI_TAPE_FOLDER) | CLI_BIT(CLI_POOL_FOLDER) | CLI_BIT(CLI_HOST) | CLI_BIT(CLI_QUIET))

enum {
    OF_COMMAND,
    OF_ARGUMENT,
    OF_OPTIONS
};

static uint64_t digest_option(const cli_settings *settings, const cli_option *option)
{
    const void *field = (const char *)settings + option->field;
    const cli_texts *texts = field;
    const cli_counts *counts = field;
    uint64_t digest = 0;
    switch (option->kind) {
    case CLI_VALUE_FLAG:
    case CLI_VALUE_SWITCH:
        return *(const bool *)field;
    case CLI_VALUE_CHOICE:
        return *(const unsigned *)field;
    case CLI_VALUE_TEXT:
        return lw_mix_text(0, *(const char *const *)field);
    case CLI_VALUE_TEXTS:
        for (size_t i = 0; i < texts->count; i++) {
            digest = lw_mix_text(digest, texts->items[i]);
        }
        return digest;
    case CLI_VALUE_COUNTS:
        return lw_mix_bytes(0, counts->items, counts->count * sizeof *counts->items);
    default:
        return lw_mix_bytes(0, field, sizeof(uint64_t));
    }
}

static lw_status compare_calls(const cli_command *command, const cli_settings *settings)
{
    uint64_t digests[OF_OPTIONS + CLI_OPTION_COUNT] = {
        [OF_COMMAND] = lw_mix_text(lw_mix_text(0, lw_version()), command->name),
        [OF_ARGUMENT] = lw_mix_text(0, settings->argument)};
    for (cli_option_id id = 0; id < CLI_OPTION_COUNT; id++) {
        bool is_compared = (command->options & ~OWN_OPTIONS & CLI_BIT(id)) != 0;
        digests[OF_OPTIONS + id] = is_compared ? digest_option(settings, &cli_options[id]) : 0;
    }
    if (settings->replicas > 1 && command == &cli_serve_command) { /* or one might be open to all */
        digests[OF_OPTIONS + CLI_API_KEY] =
            lw_mix_text(digests[OF_OPTIONS + CLI_API_KEY], cli_api_key_lines(settings));
    }
    size_t index = 0;
    size_t rank = 0;
    lw_cluster_compare(&index, &rank, digests, LW_COUNT(digests));
    if (index == LW_COUNT(digests)) {
        return LW_OK;
    }
    const char *what = index == OF_COMMAND ? "command or version of Longwave" : "prompt";
    return LW_FAIL(LW_ERROR_ARGUMENT, "rank %zu has another %s than rank 0", rank,
                   index < OF_OPTIONS ? what : cli_options[index - OF_OPTIONS].name);
}

static lw_status check_mesh(const cli_command *command, const cli_settings *settings)
{
    size_t ranks = lw_cluster_mesh()->ranks;
    if (settings->replicas > 0 && ranks % settings->replicas != 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "--replicas must divide the number of ranks, which is %zu; mpirun -n sets that",
                       ranks);
    }
    if (settings->replicas > 1 && command == &cli_run_command && !settings->each) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "--replicas needs --each, so that they have different files to read");
    }
    if (settings->workers > 0 && settings->replicas > 1) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "--replicas cannot be used with --workers, which are the replicas");
    }
    return LW_OK;
}

/* Each replica would compare only its own ranks' models. */
static lw_status compare_replicas(const cli_settings *settings)
{
    char *path = NULL;
    cli_set_quiet(settings->quiet || lw_cluster_mesh()->rank > 0);
    lw_status status = cli_locate(&path, settings, LW_HUB_ALL);
    status = lw_cluster_compare_models(status, path, (lw_weights)settings->weights);
    free(path);
    return status;
}

static lw_status load_share(lw_model **out, const cli_settings *settings)
{
    char *path = NULL;
    lw_status located = cli_locate(&path, settings, LW_HUB_ALL);
    lw_model_request request = cli_model_request(settings);
    lw_model_options options = lw_model_options_of(&request);
    lw_status status = lw_cluster_load(out, located, path, &options);
    cli_progress_end();
    status = status == LW_OK && lw_cluster_mesh()->share == 0 ? lw_name_model(*out, &request, path) : status;
    free(path);
    return status;
}

/* A state file may have chosen the model, so the followers are told. */
static lw_status lead(lw_model **out, const cli_settings *settings)
{
    json_t *choice = json_pack("{ss ss si}", "model", settings->model, "revision", settings->revision,
                               "weights", (int)settings->weights);
    char *text = lw_json_to_text(choice, 0);
    json_decref(choice);
    lw_cluster_summon(text ? text : "{}");
    free(text);
    return load_share(out, settings);
}

static const char *chosen_text(const json_t *choice, const char *key, bool is_given, const char *own)
{
    const char *text = json_string_value(json_object_get(choice, key));
    return text && !is_given ? text : own;
}

/* Whatever goes wrong, the leader tells. */
static void follow(const cli_settings *given)
{
    cli_set_quiet(true);
    for (char *text = lw_cluster_await(); text; text = lw_cluster_await()) {
        json_t *choice = lw_json_from_text(text, strlen(text), 0, NULL);
        const json_t *weights = json_object_get(choice, "weights");
        cli_settings settings = *given;
        settings.model = chosen_text(choice, "model", cli_given(given, CLI_MODEL), given->model);
        settings.revision = chosen_text(choice, "revision", cli_given(given, CLI_REVISION), given->revision);
        settings.weights = weights ? (unsigned)json_integer_value(weights) : given->weights;
        lw_model *model = NULL;
        if (load_share(&model, &settings) == LW_OK) {
            lw_cluster_follow(model);
        }
        json_decref(choice);
        free(text);
    }
}

static lw_status take_part(const cli_command *command, const cli_settings *given)
{
    const lw_mesh *mesh = lw_cluster_mesh();
    lw_status status = compare_calls(command, given);
    status = status == LW_OK ? check_mesh(command, given) : status;
    status = status == LW_OK && given->replicas > 1 ? compare_replicas(given) : status;
    if (status != LW_OK) {
        return mesh->rank == 0 ? status : LW_OK;
    }
    lw_cluster_arrange(lw_max(given->replicas, 1));
    cli_settings settings = *given;
    settings.threads = given->threads ? given->threads : mesh->cores;
    if (mesh->share > 0) {
        follow(&settings);
        return LW_OK;
    }
    cli_set_quiet(given->quiet || mesh->replica > 0);
    cli_set_loader(mesh->shares > 1 ? lead : NULL);
    return command->run(&settings);
}

lw_status cli_run_as_rank(const cli_command *command, const cli_settings *settings)
{
    LW_TRY(lw_cluster_join(settings->peer_timeout > 0 ? settings->peer_timeout : INFINITY));
    lw_status status = take_part(command, settings);
    /* Other replicas may be waiting for this one. A launcher ends them when it sees the failure. */
    if (status == LW_OK || lw_cluster_mesh()->replicas == 1) {
        lw_cluster_leave();
    }
    return status;
}
