#include "model/model.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/api.h"
#include "base/error.h"
#include "base/file.h"
#include "base/machine.h"

static_assert((int)LW_MAX_HEAD_SIZE <= (int)LW_MAX_HEAD_WIDTH,
              "attention must take every head size that loads");

static lw_status check_options(const lw_model_options *options)
{
    if ((unsigned)options->weights > LW_WEIGHTS_Q4_0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%d is not a kind of weights", (int)options->weights);
    }
    if (options->threads > LW_MAX_THREADS) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%u threads, where the limit is %d", options->threads,
                       LW_MAX_THREADS);
    }
    return LW_OK;
}

/* Some fine-tunes add a padding token that the model has no row for, and that text never produces. Many more
 * tokens than rows mean another model's tokenizer. */
static lw_status load_tokenizer(lw_model *model, const char *path)
{
    LW_TRY(lw_tokenizer_load(&model->tokenizer, path));
    size_t tokens = lw_tokenizer_size(model->tokenizer);
    if (tokens > model->config.vocab + model->config.vocab / 1000) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: the tokenizer has %zu tokens, but the model has rows for only %zu", path, tokens,
                       model->config.vocab);
    }
    model->candidates = lw_min(model->config.vocab, tokens);
    return LW_OK;
}

static lw_status load(lw_model *model, const lw_model_files *files, const char *path,
                      const lw_model_options *options)
{
    LW_TRY(lw_model_sampling_read(&model->sampling, lw_model_files_gguf(files), path));
    if (options->describe_only) {
        return LW_OK;
    }
    LW_TRY(load_tokenizer(model, path));
    LW_TRY(lw_fair_lock_create(&model->lock));
    LW_TRY(lw_thread_pool_create(&model->pool, model->threads));
    lw_backend_setup setup = {&model->config, &model->shard, &model->kernels, model->pool, &model->weights};
    LW_TRY(model->kind->create(&model->backend, &setup, model->device));
    LW_TRY(lw_weights_read(&model->weights, files, &model->shard, model->pool, model->backend, options));
    LW_TRY(lw_fingerprint_take(&model->fingerprint, files, model->tokenizer, options->weights));
    for (lw_role role = 0; role < LW_ROLES; role++) {
        model->fingerprint.weights += model->weights.digests[role];
    }
    return LW_OK;
}

static lw_status describe(lw_model *model, const lw_model_files *files, const lw_model_options *options,
                          const lw_shard *shard, const lw_backend_kind *runs_on)
{
    const lw_config *config = lw_model_files_config(files);
    model->kind = runs_on;
    model->asked_weights = options->weights;
    model->step = lw_model_step;
    (void)snprintf(model->device, sizeof model->device, "%s", options->device ? options->device : "cpu");
    model->config = *config;
    model->shard = shard ? *shard : (lw_shard){.kv_heads = config->kv_heads, .columns = config->feed_forward};
    assert(model->shard.first_kv_head + model->shard.kv_heads <= config->kv_heads);
    assert(model->shard.first_column + model->shard.columns <= config->feed_forward);
    model->threads = options->threads ? options->threads : lw_min(lw_usable_cores(), LW_MAX_THREADS);
    lw_model_init_ropes(model);
    LW_TRY(lw_kernels_choose(&model->kernels));
    return lw_weights_describe(&model->weights, files, &model->shard, options->weights,
                               model->kind->uses_coarse_head);
}

/* A file keeps its own name, though it be a link: the parts of a GGUF model are found by theirs. */
static lw_status make_absolute(char **out, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = "";
    if (!lw_is_folder(path)) {
        name = slash ? slash + 1 : path;
    }
    char *folder = lw_format("%.*s%s", (int)(strlen(path) - strlen(name)), path, *name ? "." : "");
    char *resolved = folder ? realpath(folder, NULL) : NULL;
    *out = resolved ? lw_format("%s%s%s", resolved, *name ? "/" : "", name) : lw_format("%s", path);
    free(resolved);
    free(folder);
    return *out ? LW_OK : LW_ERROR_MEMORY;
}

lw_status lw_model_load_shard(lw_model **out, const char *path, const lw_model_options *options,
                              const lw_shard *shard, const lw_backend_kind *kind)
{
    *out = NULL;
    if (!path) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the model's path is NULL");
    }
    lw_model_options chosen = LW_MODEL_OPTIONS_INIT;
    LW_TRY(lw_read_options(&chosen, options, "lw_model_options"));
    LW_TRY(check_options(&chosen));
    lw_model_files *files = NULL;
    LW_TRY(lw_model_files_open(&files, path, chosen.describe_only));

    lw_model *model = lw_alloc(1, sizeof *model);
    lw_status status = model ? describe(model, files, &chosen, shard, kind) : LW_ERROR_MEMORY;
    status = status == LW_OK ? make_absolute(&model->name, path) : status;
    if (status == LW_OK) {
        status = load(model, files, path, &chosen);
    }
    lw_model_files_close(files);
    if (status != LW_OK) {
        lw_model_free(model);
        return status;
    }
    *out = model;
    return LW_OK;
}

void lw_model_free(lw_model *model)
{
    if (!model) {
        return;
    }
    if (model->backend) {
        model->backend->ops->free(model->backend);
    }
    lw_fair_lock_free(model->lock);
    lw_thread_pool_free(model->pool);
    lw_tokenizer_free(model->tokenizer);
    lw_weights_free(&model->weights);
    free(model->name);
    free(model->revision);
    free(model);
}

const lw_tokenizer *lw_model_tokenizer(const lw_model *model)
{
    return model->tokenizer;
}

lw_status lw_model_check_runnable(const lw_model *model)
{
    if (!model) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the model is NULL");
    }
    return model->backend
               ? LW_OK
               : LW_FAIL(LW_ERROR_ARGUMENT, "the model was loaded with describe_only, so it cannot run");
}

lw_status lw_model_check_device(const lw_model *model)
{
    return model->backend->ops->check ? model->backend->ops->check(model->backend) : LW_OK;
}

uint64_t lw_model_fingerprint(const lw_model *model)
{
    return model->fingerprint.label;
}

lw_model_info lw_model_info_of(const lw_model *model)
{
    const lw_config *config = &model->config;
    return (lw_model_info){
        .size = sizeof(lw_model_info),
        .family = config->family,
        .weights = lw_traits(model->weights.commonest_type).name,
        .kernels = model->kernels.name,
        .parameters = model->weights.parameters,
        .weight_bytes = model->weights.bytes,
        .scratch_bytes = model->kind->scratch_bytes(config, &model->shard),
        .layers = (uint32_t)config->layers,
        .hidden_size = (uint32_t)config->hidden,
        .feed_forward_size = (uint32_t)config->feed_forward,
        .heads = (uint32_t)config->heads,
        .kv_heads = (uint32_t)config->kv_heads,
        .head_size = (uint32_t)config->head_size,
        .vocab_size = (uint32_t)config->vocab,
        .trained_length = (uint32_t)config->trained_length,
        .threads = (uint32_t)model->threads,
        .device = model->device,
        .widening_bytes = model->weights.widening_bytes,
    };
}

lw_status lw_model_get_info(lw_model_info *out, const lw_model *model)
{
    lw_model_info info = lw_model_info_of(model);
    return lw_write_info(out, &info, "lw_model_info");
}
