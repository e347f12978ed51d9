/* Qwen 2 and 2.5, with biases on queries, keys and values; Qwen 3, with norms on queries and keys instead;
 * and the text models of their VL forms. */
#include "base/error.h"
#include "model/config/keys.h"
#include "model/families/family.h"

enum {
    USUAL_WINDOW = 4096,
    USUAL_FULL_LAYERS = 28
};

/* Released configs state a window, and turn it off. */
static lw_status read_qwen2(lw_recipe *recipe, const lw_json *json)
{
    bool used = false;
    LW_TRY(lw_json_bool(&used, json, "use_sliding_window", LW_OPTIONAL));
    if (used) {
        recipe->window = USUAL_WINDOW;
        recipe->first_sliding = USUAL_FULL_LAYERS;
        LW_TRY(lw_keys_sliding(recipe, json));
        LW_TRY(lw_key_number(&recipe->first_sliding, json, "max_window_layers", LW_RANGE_LAYERS));
    }
    return lw_key_activation(recipe, json, "hidden_act");
}

static lw_status read_qwen3(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(lw_key_attention_bias(recipe, json));
    return read_qwen2(recipe, json);
}

#define QWEN_SHAPE                                                                                           \
    .layers = 32, .hidden = 4096, .feed_forward = 22016, .heads = 32, .kv_heads = 32, .vocab = 151936

static const lw_recipe qwen2 = {
    .config = {.family = "qwen2", QWEN_SHAPE, .trained_length = 32768, .extras = LW_QKV_BIASES},
    .rope = {{.base = 1e4}},
    .norm_epsilon = 1e-6,
};

const lw_family lw_qwen2 = {
    .names = {"qwen2", "qwen2"},
    .model_class = "Qwen2ForCausalLM",
    .defaults = &qwen2,
    .read_json = read_qwen2,
};

static const lw_recipe qwen3 = {
    .config =
        {.family = "qwen3", QWEN_SHAPE, .head_size = 128, .trained_length = 32768, .extras = LW_HEAD_NORMS},
    .rope = {{.base = 1e4}},
    .norm_epsilon = 1e-6,
};

const lw_family lw_qwen3 = {
    .names = {"qwen3", "qwen3"},
    .model_class = "Qwen3ForCausalLM",
    .defaults = &qwen3,
    .read_json = read_qwen3,
};

static const lw_recipe qwen2_5_vl = {
    .config = {.family = "qwen2",
               .layers = 80,
               .hidden = 8192,
               .feed_forward = 29568,
               .heads = 64,
               .kv_heads = 8,
               .vocab = 152064,
               .trained_length = 32768,
               .extras = LW_QKV_BIASES},
    .rope = {{.base = 1e6}},
    .norm_epsilon = 1e-5,
};

const lw_family lw_qwen2_5_vl = {
    .names = {"qwen2_5_vl", "qwen2vl"},
    .model_class = "Qwen2_5_VLForConditionalGeneration",
    .wrapping = LW_IN_TEXT_CONFIG_OR_TOP,
    .defaults = &qwen2_5_vl,
    .read_json = read_qwen2,
};

const lw_family lw_qwen2_5_vl_of_ollama = {
    .names = {NULL, "qwen25vl"},
    .wrapping = LW_IN_TEXT_CONFIG_OR_TOP,
    .defaults = &qwen2_5_vl,
};

static const lw_recipe qwen3_vl = {
    .config =
        {.family = "qwen3", QWEN_SHAPE, .head_size = 128, .trained_length = 128000, .extras = LW_HEAD_NORMS},
    .rope = {{.base = 5e5}},
    .norm_epsilon = 1e-6,
};

const lw_family lw_qwen3_vl = {
    .names = {"qwen3_vl", "qwen3vl"},
    .model_class = "Qwen3VLForConditionalGeneration",
    .wrapping = LW_IN_TEXT_CONFIG_OR_TOP,
    .defaults = &qwen3_vl,
    .read_json = read_qwen3,
};
