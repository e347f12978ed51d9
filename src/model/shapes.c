/* The shapes of a model's attention states, and the memory that they take. */
#include "base/error.h"
#include "model/model.h"

void lw_model_init_ropes(lw_model *model)
{
    static const long double zeros[LW_MAX_HEAD_SIZE / 2];
    const lw_config *config = &model->config;
    lw_rope_init(&model->still_rope, config->head_size, zeros);
    lw_wave_scoring unrotated = {&model->still_rope, config->unrotated_query_scale};
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        lw_rope_init(&model->ropes[kind], lw_head_size_of(config, kind), config->attention[kind].frequencies);
        lw_wave_scoring usual = {&model->ropes[kind], config->attention[kind].query_scale};
        lw_wave_scoring *next = model->scorings[kind];
        for (size_t layer = 0; layer < config->layers; layer++) {
            if (config->layer_kinds[layer] == kind) {
                *next++ = config->unrotated[layer] ? unrotated : usual;
            }
        }
    }
}

static lw_wave_shape shape_of_kind(const lw_model *model, lw_layer_kind kind)
{
    const lw_config *config = &model->config;
    lw_wave_shape shape = {
        .rope = &model->ropes[kind],
        .query_scale = config->attention[kind].query_scale,
        .gains = config->attention[kind].gains,
        .score_cap = config->score_cap,
        .layers = lw_count_layers(config, kind),
        .heads = model->shard.kv_heads * lw_kv_heads_of(config, kind) / config->kv_heads,
        .first_head = model->shard.first_kv_head,
        .all_heads = lw_kv_heads_of(config, kind),
        .group = config->heads / lw_kv_heads_of(config, kind),
        .window = kind == LW_LAYER_SLIDING ? config->sliding_window : 0,
        .slides = kind == LW_LAYER_SLIDING,
    };
    for (size_t layer = 0; layer < config->layers; layer++) {
        if (config->unrotated[layer]) {
            shape.scorings = model->scorings[kind];
        }
    }
    return shape;
}

lw_wave_shape lw_model_wave_shape(const lw_model *model)
{
    lw_wave_shape full = shape_of_kind(model, LW_LAYER_FULL);
    return full.layers > 0 ? full : shape_of_kind(model, LW_LAYER_SLIDING);
}

void lw_model_state_shapes(lw_wave_shape out[LW_ATTENTION_KINDS], const lw_model *model,
                           const lw_wave_shape *leading)
{
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        out[kind] = shape_of_kind(model, kind);
        if (out[kind].slides == leading->slides) {
            out[kind] = *leading;
        }
    }
}

size_t lw_model_state_bytes(const lw_model *model, const lw_wave_shape *leading)
{
    lw_wave_shape shapes[LW_ATTENTION_KINDS];
    lw_model_state_shapes(shapes, model, leading);
    size_t bytes = lw_delta_state_bytes(&model->config);
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        shapes[kind].heads = lw_kv_heads_of(&model->config, kind);
        bytes += shapes[kind].layers * (sizeof(lw_wave) + lw_wave_bytes(&shapes[kind]));
    }
    return bytes;
}

size_t lw_model_unfilled_bytes(const lw_model *model, const lw_wave_shape *leading, uint64_t tokens)
{
    lw_wave_shape shapes[LW_ATTENTION_KINDS];
    lw_model_state_shapes(shapes, model, leading);
    size_t bytes = 0;
    for (const lw_wave_shape *shape = shapes; shape < shapes + LW_ATTENTION_KINDS; shape++) {
        bytes +=
            shape->layers * (lw_wave_bytes(shape) - lw_wave_filled_bytes(shape, tokens, lw_page_bytes()));
    }
    return strcmp(model->device, "cpu") == 0 ? bytes : 0; /* a device's states are copied whole */
}

size_t lw_model_attention_scratch_bytes(const lw_model *model, const lw_wave_shape *leading)
{
    lw_wave_shape shapes[LW_ATTENTION_KINDS];
    lw_model_state_shapes(shapes, model, leading);
    return model->kind->attention_bytes(shapes, LW_ATTENTION_KINDS, model->threads);
}

size_t lw_model_guide_scratch_bytes(const lw_model *model)
{
    return model->kind->guide_bytes(&model->config);
}

lw_status lw_model_reserve(const lw_model *model, const lw_wave_shape *leading, bool guided)
{
    lw_wave_shape shapes[LW_ATTENTION_KINDS];
    lw_model_state_shapes(shapes, model, leading);
    lw_fair_lock_acquire(model->lock);
    lw_status status = model->backend->ops->reserve(model->backend, shapes);
    if (status == LW_OK && guided) {
        status = model->backend->ops->reserve_guide(model->backend);
    }
    lw_fair_lock_release(model->lock);
    return status;
}

lw_status lw_model_admit(const lw_model *model, lw_state *state, const lw_wave_shape *leading, bool guided)
{
    LW_TRY(lw_model_reserve(model, leading, guided));
    return model->backend->ops->admit_state ? model->backend->ops->admit_state(state) : LW_OK;
}
