/* Qwen 3.5 and its dense successors. Most layers are gated delta nets. The others are Qwen 3's, with RoPE on
 * a part of each head and a gate on what they attend to. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "model/config/keys.h"
#include "model/families/family.h"

#define HEADS ((lw_range){1, LW_MAX_HEADS})
#define SIZE ((lw_range){LW_PANEL, LW_MAX_DELTA_SIZE})
#define TAPS ((lw_range){1, LW_MAX_DELTA_TAPS})
#define INTERVAL ((lw_range){1, LW_MAX_LAYERS})

typedef struct delta_keys {
    double key_heads;
    double value_heads;
    double key_size;
    double value_size;
    double taps;
    double full_every;
} delta_keys;

static const delta_keys usual_keys = {16, 32, 128, 128, 4, 4};

static lw_status set_deltas(lw_recipe *recipe, delta_keys keys, const char *file)
{
    lw_config *config = &recipe->config;
    lw_delta_shape *shape = &config->delta;
    *shape = (lw_delta_shape){(uint32_t)keys.key_heads, (uint32_t)keys.value_heads, (uint32_t)keys.key_size,
                              (uint32_t)keys.value_size, .taps = (uint32_t)keys.taps};
    if (shape->key_size % LW_PANEL != 0 || shape->value_size % LW_PANEL != 0 ||
        shape->value_heads % shape->key_heads != 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: a delta net's heads must have multiples of %d items, and its value heads must "
                       "share its key heads evenly",
                       file, LW_PANEL);
    }
    for (size_t layer = 0; layer < config->layers && !recipe->kinds_listed; layer++) {
        config->layer_kinds[layer] =
            (layer + 1) % (size_t)keys.full_every == 0 ? LW_LAYER_FULL : LW_LAYER_DELTA;
    }
    recipe->kinds_listed = true;
    if (config->layer_kinds[config->layers - 1] != LW_LAYER_FULL) {
        return lw_config_refuse(file, "a last layer that is not of full attention", "layer_types");
    }
    return LW_OK;
}

static lw_status read_qwen35(lw_recipe *recipe, const lw_json *json)
{
    delta_keys keys = usual_keys;
    LW_TRY(lw_key_number(&keys.key_heads, json, "linear_num_key_heads", HEADS));
    LW_TRY(lw_key_number(&keys.value_heads, json, "linear_num_value_heads", HEADS));
    LW_TRY(lw_key_number(&keys.key_size, json, "linear_key_head_dim", SIZE));
    LW_TRY(lw_key_number(&keys.value_size, json, "linear_value_head_dim", SIZE));
    LW_TRY(lw_key_number(&keys.taps, json, "linear_conv_kernel_dim", TAPS));
    LW_TRY(lw_key_number(&keys.full_every, json, "full_attention_interval", INTERVAL));
    LW_TRY(lw_key_layer_types(recipe, json, LW_LAYER_DELTA));
    LW_TRY(lw_key_activation(recipe, json, "hidden_act"));
    if (recipe->config.gelu) {
        return lw_config_refuse(json->file, "GELU in a delta net", "hidden_act");
    }
    return set_deltas(recipe, keys, json->file);
}

static lw_status read_listed_kinds(lw_recipe *recipe, const lw_gguf *gguf)
{
    static const char key[] = "qwen35.attention.recurrent_layers";
    bool *recurs = NULL;
    size_t count = 0;
    LW_TRY(lw_gguf_bools(&recurs, &count, gguf, key, LW_OPTIONAL));
    recipe->kinds_listed = recurs != NULL;
    for (size_t layer = 0; recurs && layer < lw_min(count, recipe->config.layers); layer++) {
        recipe->config.layer_kinds[layer] = recurs[layer] ? LW_LAYER_DELTA : LW_LAYER_FULL;
    }
    free(recurs);
    if (recipe->kinds_listed && count < recipe->config.layers) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" has %zu items, but there are %zu layers",
                       lw_gguf_path(gguf), key, count, recipe->config.layers);
    }
    return LW_OK;
}

static lw_status read_qwen35_gguf(lw_recipe *recipe, const lw_gguf *gguf)
{
    lw_config *config = &recipe->config;
    double drafting = 0;
    LW_TRY(lw_gguf_key_number(&drafting, gguf, "nextn_predict_layers",
                              (lw_range){0, (double)config->layers - 1}));
    config->drafting_layers = (size_t)drafting;
    config->layers -= config->drafting_layers;

    delta_keys keys = usual_keys;
    LW_TRY(lw_gguf_key_number(&keys.key_heads, gguf, "ssm.group_count", HEADS));
    LW_TRY(lw_gguf_key_number(&keys.value_heads, gguf, "ssm.time_step_rank", HEADS));
    LW_TRY(lw_gguf_key_number(&keys.key_size, gguf, "ssm.state_size", SIZE));
    LW_TRY(lw_gguf_key_number(&keys.taps, gguf, "ssm.conv_kernel", TAPS));
    LW_TRY(lw_gguf_key_number(&keys.full_every, gguf, "full_attention_interval", INTERVAL));
    double values = keys.value_heads * keys.key_size;
    LW_TRY(lw_gguf_key_number(&values, gguf, "ssm.inner_size",
                              (lw_range){keys.value_heads * SIZE.least, keys.value_heads * SIZE.most}));
    keys.value_size = values / keys.value_heads;
    LW_TRY(read_listed_kinds(recipe, gguf));
    LW_TRY(set_deltas(recipe, keys, lw_gguf_path(gguf)));

    bool tiled = true;
    LW_TRY(lw_gguf_bool(&tiled, gguf, "qwen35.ssm.v_head_reordered", LW_OPTIONAL));
    config->delta.tiled = tiled;
    return LW_OK;
}

static const lw_recipe qwen35 = {
    .config = {.family = "qwen35",
               .layers = 32,
               .hidden = 4096,
               .feed_forward = 12288,
               .heads = 16,
               .kv_heads = 4,
               .head_size = 256,
               .vocab = 248320,
               .trained_length = 32768,
               .extras = LW_HEAD_NORMS | LW_OUTPUT_GATE},
    .rope = {{.base = 1e4}},
    .rotated_share = 0.25,
    .norm_epsilon = 1e-6,
};

const lw_family lw_qwen35 = {
    .names = {"qwen3_5_text", "qwen35"},
    .model_class = "Qwen3_5ForCausalLM",
    .folder_norms_lack_one = true,
    .defaults = &qwen35,
    .read_json = read_qwen35,
    .read_gguf = read_qwen35_gguf,
};

const lw_family lw_qwen35_multimodal = {
    .names = {"qwen3_5", NULL},
    .model_class = "Qwen3_5ForConditionalGeneration",
    .wrapping = LW_IN_TEXT_CONFIG_OR_TOP,
    .folder_norms_lack_one = true,
    .defaults = &qwen35,
    .read_json = read_qwen35,
};
