#include "model/model.h"

#include <assert.h>
#include <stdlib.h>

#include "base/api.h"
#include "base/error.h"
#include "base/machine.h"
#include "model/cpu.h"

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
    return LW_OK;
}

static lw_status start(lw_model *model, const lw_checkpoint *checkpoint, const lw_model_options *options)
{
    LW_TRY(lw_turns_create(&model->turns));
    LW_TRY(lw_pool_create(&model->pool, model->threads));
    LW_TRY(lw_weights_read(&model->weights, checkpoint, &model->shard, model->pool, options));
    LW_TRY(lw_fingerprint_take(&model->fingerprint, checkpoint, model->tokenizer, options->weights));
    return lw_cpu_create(&model->backend, &(lw_cpu_setup){&model->config, &model->shard, &model->kernels,
                                                          model->pool, &model->weights});
}

static lw_status describe(lw_model *model, const lw_checkpoint *checkpoint, const lw_model_options *options,
                          const lw_shard *shard)
{
    const lw_config *config = lw_checkpoint_config(checkpoint);
    model->config = *config;
    model->shard = shard ? *shard : (lw_shard){.kv_heads = config->kv_heads, .columns = config->feed_forward};
    assert(model->shard.first_kv_head + model->shard.kv_heads <= config->kv_heads);
    assert(model->shard.first_column + model->shard.columns <= config->feed_forward);
    model->threads = options->threads ? options->threads : lw_min(lw_usable_cores(), LW_MAX_THREADS);
    for (lw_layer_kind kind = 0; kind < LW_LAYER_KINDS; kind++) {
        lw_rope_init(&model->ropes[kind], config->head_size, config->attention[kind].frequencies);
    }
    LW_TRY(lw_kernels_choose(&model->kernels));
    return lw_weights_describe(&model->weights, checkpoint, &model->shard, options->weights);
}

lw_status lw_model_load_shard(lw_model **out, const char *path, const lw_model_options *options,
                              const lw_shard *shard)
{
    *out = NULL;
    if (!path) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the model's path is NULL");
    }
    lw_model_options chosen = LW_MODEL_OPTIONS_INIT;
    LW_TRY(lw_read_options(&chosen, options, "lw_model_options"));
    LW_TRY(check_options(&chosen));
    lw_checkpoint *checkpoint = NULL;
    LW_TRY(lw_checkpoint_open(&checkpoint, path, chosen.describe_only));

    lw_model *model = lw_alloc(1, sizeof *model);
    lw_status status = model ? describe(model, checkpoint, &chosen, shard) : LW_ERROR_MEMORY;
    if (status == LW_OK && !chosen.describe_only) {
        status = load_tokenizer(model, path);
        status = status == LW_OK ? start(model, checkpoint, &chosen) : status;
    }
    lw_checkpoint_close(checkpoint);
    if (status != LW_OK) {
        lw_model_free(model);
        return status;
    }
    *out = model;
    return LW_OK;
}

lw_status lw_model_load(lw_model **out, const char *path, const lw_model_options *options)
{
    return lw_model_load_shard(out, path, options, NULL);
}

void lw_model_free(lw_model *model)
{
    if (!model) {
        return;
    }
    if (model->backend) {
        model->backend->ops->free(model->backend);
    }
    lw_turns_free(model->turns);
    lw_pool_free(model->pool);
    lw_tokenizer_free(model->tokenizer);
    lw_weights_free(&model->weights);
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

uint64_t lw_model_fingerprint(const lw_model *model)
{
    return model->fingerprint.whole;
}

static lw_wave_shape shape_of_kind(const lw_model *model, lw_layer_kind kind)
{
    const lw_config *config = &model->config;
    lw_wave_shape shape = {
        .rope = &model->ropes[kind],
        .query_scale = config->attention[kind].query_scale,
        .score_cap = config->score_cap,
        .heads = model->shard.kv_heads,
        .group = config->heads / config->kv_heads,
        .window = kind == LW_LAYER_SLIDING ? config->sliding_window : 0,
        .slides = kind == LW_LAYER_SLIDING,
    };
    for (size_t layer = 0; layer < config->layers; layer++) {
        shape.layers += config->layer_kinds[layer] == kind;
    }
    return shape;
}

lw_wave_shape lw_model_wave_shape(const lw_model *model)
{
    lw_wave_shape full = shape_of_kind(model, LW_LAYER_FULL);
    return full.layers > 0 ? full : shape_of_kind(model, LW_LAYER_SLIDING);
}

void lw_model_state_shapes(lw_wave_shape out[LW_LAYER_KINDS], const lw_model *model,
                           const lw_wave_shape *leading)
{
    for (lw_layer_kind kind = 0; kind < LW_LAYER_KINDS; kind++) {
        out[kind] = shape_of_kind(model, kind);
        if (out[kind].slides == leading->slides) {
            out[kind] = *leading;
        } else if (leading->recall_slots > 0) {
            out[kind].sinks = leading->sinks;
            out[kind].recall_slots = leading->recall_slots;
        }
    }
}

size_t lw_model_state_bytes(const lw_model *model, const lw_wave_shape *leading)
{
    lw_wave_shape shapes[LW_LAYER_KINDS];
    lw_model_state_shapes(shapes, model, leading);
    size_t bytes = 0;
    for (lw_layer_kind kind = 0; kind < LW_LAYER_KINDS; kind++) {
        bytes += shapes[kind].layers * (sizeof(lw_wave) + lw_wave_bytes(&shapes[kind]));
    }
    return bytes;
}

size_t lw_model_attention_scratch_bytes(const lw_model *model, const lw_wave_shape *leading)
{
    lw_wave_shape shapes[LW_LAYER_KINDS];
    lw_model_state_shapes(shapes, model, leading);
    return lw_wave_scratch_bytes(shapes, LW_LAYER_KINDS, model->threads);
}

size_t lw_model_guide_scratch_bytes(const lw_model *model)
{
    return lw_cpu_guide_scratch_bytes(&model->config);
}

size_t lw_model_candidates(const lw_model *model)
{
    return lw_min(model->config.vocab, lw_tokenizer_size(model->tokenizer));
}

lw_status lw_model_reserve(const lw_model *model, const lw_wave_shape *leading, bool guided)
{
    lw_wave_shape shapes[LW_LAYER_KINDS];
    lw_model_state_shapes(shapes, model, leading);
    lw_turn_begin(model->turns);
    lw_status status = model->backend->ops->reserve(model->backend, shapes);
    if (status == LW_OK && guided) {
        status = model->backend->ops->reserve_guide(model->backend);
    }
    lw_turn_end(model->turns);
    return status;
}

lw_status lw_model_get_info(lw_model_info *out, const lw_model *model)
{
    const lw_config *config = &model->config;
    lw_model_info info = {
        .size = sizeof info,
        .family = config->family,
        .weights = lw_traits(model->weights.commonest_type).name,
        .kernels = model->kernels.name,
        .parameters = model->weights.parameters,
        .weight_bytes = model->weights.bytes,
        .scratch_bytes = lw_cpu_scratch_bytes(config, &model->shard),
        .layers = (uint32_t)config->layers,
        .hidden_size = (uint32_t)config->hidden,
        .feed_forward_size = (uint32_t)config->feed_forward,
        .heads = (uint32_t)config->heads,
        .kv_heads = (uint32_t)config->kv_heads,
        .head_size = (uint32_t)config->head_size,
        .vocab_size = (uint32_t)config->vocab,
        .trained_length = (uint32_t)config->trained_length,
        .threads = (uint32_t)model->threads,
    };
    return lw_write_info(out, &info, "lw_model_info");
}
