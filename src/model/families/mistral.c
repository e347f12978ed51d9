/* Mistral, which is LLaMA with a sliding window; Ministral 3, whose queries grow with their position; and the
 * multimodal models that hold either. */
#include <string.h>

#include "base/error.h"
#include "model/config/keys.h"
#include "model/families/family.h"

static lw_status read_mistral(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(lw_keys_sliding(recipe, json));
    return lw_key_activation(recipe, json, "hidden_act");
}

static const lw_recipe mistral = {
    .config = {.family = "mistral",
               .layers = 32,
               .hidden = 4096,
               .feed_forward = 14336,
               .heads = 32,
               .kv_heads = 8,
               .vocab = 32000,
               .trained_length = 131072},
    .rope = {{.base = 1e4}},
    .norm_epsilon = 1e-6,
    .window = 4096,
};

const lw_family lw_mistral = {
    .names = {"mistral", NULL},
    .model_class = "MistralForCausalLM",
    .defaults = &mistral,
    .read_json = read_mistral,
};

static const lw_recipe ministral3 = {
    .config = {.family = "mistral3",
               .layers = 34,
               .hidden = 4096,
               .feed_forward = 14336,
               .heads = 32,
               .kv_heads = 8,
               .head_size = 128,
               .vocab = 131072,
               .trained_length = 262144},
    .rope = {{.base = 1e4}},
    .norm_epsilon = 1e-5,
};

static lw_status read_ministral3(lw_recipe *recipe, const lw_json *json)
{
    const char *key = lw_json_find(json, "rope_scaling") ? "rope_scaling" : "rope_parameters";
    lw_json rope;
    LW_TRY(lw_json_object(&rope, json, key, LW_REQUIRED));
    LW_TRY(lw_key_number(&recipe->query_growth, &rope, "llama_4_scaling_beta", LW_RANGE_GROWTH));
    LW_TRY(lw_key_number(&recipe->rope[LW_LAYER_FULL].original_length, &rope,
                         "original_max_position_embeddings", LW_RANGE_LENGTH));
    return read_mistral(recipe, json);
}

/* The first key is Ollama's. */
static lw_status read_mistral3_gguf(lw_recipe *recipe, const lw_gguf *gguf)
{
    LW_TRY(lw_gguf_key_number(&recipe->query_growth, gguf, "rope.scaling_beta", LW_RANGE_GROWTH));
    return lw_gguf_key_number(&recipe->query_growth, gguf, "attention.temperature_scale", LW_RANGE_GROWTH);
}

const lw_family lw_ministral3 = {
    .names = {"ministral3", "mistral3"},
    .model_class = "Ministral3ForCausalLM",
    .gguf_interleaves_pairs = true,
    .defaults = &ministral3,
    .read_json = read_ministral3,
    .read_gguf = read_mistral3_gguf,
};

/* The wrapper ties the head unless it says otherwise, or the files hold two that differ. */
static lw_status choose_text_model(lw_recipe *recipe, const lw_json *text)
{
    const char *type = "mistral";
    LW_TRY(lw_json_string(&type, NULL, text, "model_type", LW_OPTIONAL));
    bool is_ministral = strcmp(type, "ministral3") == 0;
    if (!is_ministral && strcmp(type, "mistral") != 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: the text model \"%s\" is not supported, only mistral and ministral3", text->file,
                       type);
    }
    *recipe = is_ministral ? ministral3 : mistral;
    recipe->config.tied = true;
    return LW_OK;
}

static lw_status read_mistral3(lw_recipe *recipe, const lw_json *json)
{
    bool is_ministral = strcmp(recipe->config.family, ministral3.config.family) == 0;
    return is_ministral ? read_ministral3(recipe, json) : read_mistral(recipe, json);
}

const lw_family lw_mistral3 = {
    .names = {"mistral3", NULL},
    .model_class = "Mistral3ForConditionalGeneration",
    .wrapping = LW_IN_TEXT_CONFIG,
    .defaults = &mistral,
    .choose_defaults = choose_text_model,
    .read_json = read_mistral3,
};
