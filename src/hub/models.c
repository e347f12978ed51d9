#include "hub/models.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/observer.h"
#include "base/wording.h"
#include "chat/setup.h"
#include "gpu/runtime/device.h"
#include "hub/name.h"
#include "hub/ollama.h"
#include "hub/short_names.h"
#include "model/model.h"

#define SNAPSHOTS "/snapshots/" /* in the cache, a commit follows */

bool lw_is_hub_name(const char *text)
{
    const char *extension = strrchr(text, '.');
    lw_address address;
    bool is_file = extension && strcasecmp(extension, ".gguf") == 0 && !strchr(text, ':') &&
                   !lw_address_parse(&address, text);
    return !is_file && strspn(text, "./~") == 0 && lw_hub_is_name(text);
}

lw_status lw_locate_model(char **path, const lw_model_request *request, lw_hub_parts parts)
{
    *path = NULL;
    const char *name = lw_full_model_name(request->name);
    bool is_path = access(name, F_OK) == 0;
    const char *reason = strerror(errno);
    if (request->revision && (is_path || lw_is_ollama_name(name))) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s is for a model on the hub, but %s is on this machine",
                       lw_spell(request->observer, "revision"), name);
    }
    if (is_path) {
        *path = lw_format("%s", name);
        return *path ? LW_OK : LW_ERROR_MEMORY;
    }
    if (lw_is_ollama_name(name)) {
        /* A model is described before it is opened, and once is enough for a note. */
        return lw_ollama_find(path, name, parts == LW_HUB_TOKENIZER ? request->observer : NULL);
    }
    if (lw_is_hub_name(name)) {
        lw_status status = lw_hub_fetch(
            path, name, &(lw_hub_options){parts, request->revision, .observer = request->observer});
        lw_end_progress(request->observer);
        return status;
    }
    lw_nearest nearest = {.typed = name, .length = strlen(name)};
    if (!strchr(name, '/') && !strcasestr(name, ".gguf")) {
        lw_offer_short_names(&nearest);
    }
    return LW_FAIL(LW_ERROR_IO,
                   "%s: %s; a model is a folder, a .gguf file, a hub name (org/name) or a short name%s", name,
                   reason, lw_did_you_mean(&nearest, " that 'longwave list' shows").text);
}

static bool on_load(void *observer, uint64_t done, uint64_t total)
{
    return lw_show_progress(observer, "loading the model", done, total, lw_say_bytes(done).text);
}

lw_model_options lw_model_options_of(const lw_model_request *request)
{
    lw_model_options options = request->options;
    options.on_progress = on_load;
    options.user = (void *)request->observer;
    return options;
}

lw_status lw_name_model(lw_model *model, const lw_model_request *request, const char *path)
{
    /* A file of Ollama's is named by its checksum, which outlasts a tag. */
    if (strcmp(path, request->name) == 0 || lw_is_ollama_name(request->name)) {
        return LW_OK;
    }
    const char *repository = strstr(path, "/models--");
    const char *commit = repository ? strstr(repository, SNAPSHOTS) : NULL;
    commit = commit ? commit + strlen(SNAPSHOTS) : NULL;
    free(model->revision);
    model->revision = commit ? lw_format("%.*s", (int)strcspn(commit, "/"), commit)
                             : lw_format("%s", request->revision ? request->revision : "main");
    free(model->name);
    model->name = lw_format("%s", lw_full_model_name(request->name));
    return model->name && model->revision ? LW_OK : LW_ERROR_MEMORY;
}

static lw_status keep_if(lw_model **model, lw_status status)
{
    if (status != LW_OK) {
        lw_model_free(*model);
        *model = NULL;
    }
    return status;
}

static lw_status load(lw_model **out, const lw_model_request *request, bool describe_only)
{
    *out = NULL;
    char *path = NULL;
    LW_TRY(lw_locate_model(&path, request, describe_only ? LW_HUB_TOKENIZER : LW_HUB_ALL));
    lw_model_options options = lw_model_options_of(request);
    options.describe_only = describe_only;
    lw_status status = lw_model_load(out, path, &options);
    lw_end_progress(request->observer);
    status = status == LW_OK ? lw_name_model(*out, request, path) : status;
    if (status == LW_OK && describe_only && request->asks_weights && lw_is_file(path)) {
        lw_notify(request->observer, LW_NOTICE_NOTE,
                  "%s has no effect: a GGUF file runs as stored, here as %s",
                  lw_spell(request->observer, "weights"), lw_model_info_of(*out).weights);
    }
    free(path);
    return keep_if(out, status);
}

static lw_status plan(lw_stream_info *state, const lw_model *model, const lw_conversation_options *options)
{
    lw_chat_setup setup;
    lw_chat_setup_init(&setup, model, options);
    *state = (lw_stream_info)LW_STREAM_INFO_INIT;
    return lw_stream_plan(state, model, &setup.stream, 0);
}

lw_status lw_describe_model(lw_model **out, const lw_model_request *request,
                            const lw_conversation_options *options)
{
    *out = NULL;
    const char *device = request->options.device;
    if (device && strcmp(device, "cpu") != 0 && lw_gpu_check_name(device) != LW_OK) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s: %s", lw_spell(request->observer, "device"), lw_last_error());
    }
    LW_TRY(load(out, request, true));
    lw_stream_info state;
    return keep_if(out, plan(&state, *out, options));
}

lw_status lw_check_machine(const lw_model *description, const lw_conversation_options *options,
                           bool is_shared)
{
    lw_model_info info = lw_model_info_of(description);
    if (strcmp(info.device, "cpu") != 0) {
        return LW_OK;
    }
    if (strcmp(info.kernels, "plain") == 0) {
        lw_notify(options->observer, LW_NOTICE_NOTE,
                  "using the plain kernels, which are very slow: the fast ones need AVX2, or NEON with dot "
                  "products");
    }
    lw_stream_info state;
    LW_TRY(plan(&state, description, options));
    uint64_t bytes = info.weight_bytes + info.scratch_bytes + state.state_bytes + state.scratch_bytes;
    return is_shared ? LW_OK : lw_require_memory(bytes, "the model and its state");
}

lw_status lw_open_model(lw_model **out, const lw_model_request *request)
{
    *out = NULL;
    LW_TRY(lw_check_cancelled(request->observer));
    return load(out, request, false);
}
