/* Gemma. The second adds norms after each block, sliding layers and caps. The third trades the cap on scores
 * for norms on queries and keys, and gives its sliding layers a RoPE of their own. */
#include <string.h>

#include "base/error.h"
#include "model/config/keys.h"
#include "model/families/family.h"

enum {
    GEMMA2_27B_LAYERS = 46,
    GEMMA3_27B_LAYERS = 62,
    GEMMA3_SCALED_LENGTH = 131072,
    GEMMA3_ROPE_FACTOR = 8
};

static lw_status read_gemma(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(lw_key_attention_bias(recipe, json));
    /* The released configs say "gelu" for models that were trained with its tanh form. */
    const char *activation = "";
    LW_TRY(lw_json_string(&activation, NULL, json, "hidden_act", LW_OPTIONAL));
    return strcmp(activation, "gelu") == 0 ? LW_OK : lw_key_activation(recipe, json, "hidden_act");
}

static lw_status read_since_gemma2(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(lw_key_attention_bias(recipe, json));
    LW_TRY(lw_keys_sliding(recipe, json));
    LW_TRY(lw_key_number(&recipe->query_scalar, json, "query_pre_attn_scalar", LW_RANGE_FACTOR));
    LW_TRY(lw_key_number_or_off(&recipe->logit_cap, json, "final_logit_softcapping", LW_RANGE_CAP));
    return lw_key_activation(recipe, json, "hidden_activation");
}

static lw_status read_gemma2(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(read_since_gemma2(recipe, json));
    return lw_key_number_or_off(&recipe->score_cap, json, "attn_logit_softcapping", LW_RANGE_CAP);
}

static lw_status read_gemma3(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(read_since_gemma2(recipe, json));
    LW_TRY(lw_key_number(&recipe->full_every, json, "sliding_window_pattern", LW_RANGE_LAYERS));
    return lw_key_number(&recipe->rope[LW_LAYER_SLIDING].base, json, "rope_local_base_freq", LW_RANGE_BASE);
}

/* transformers puts a head with no cap on the text model. */
static lw_status read_gemma3_multimodal(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(read_gemma3(recipe, json));
    recipe->logit_cap = 0;
    return LW_OK;
}

/* GGUF has no key for query_pre_attn_scalar. That is the head size, except in the two 27B models, which
 * llama.cpp too knows by their depth. */
static void set_query_scalar(lw_recipe *recipe, size_t layers_of_27b)
{
    const lw_config *config = &recipe->config;
    recipe->query_scalar =
        config->layers == layers_of_27b ? (double)config->hidden / (double)config->heads : 0;
}

static void gemma2_in_gguf(lw_recipe *recipe)
{
    set_query_scalar(recipe, GEMMA2_27B_LAYERS);
}

static void gemma3_in_gguf(lw_recipe *recipe)
{
    set_query_scalar(recipe, GEMMA3_27B_LAYERS);
    recipe->window = 0; /* the converter leaves it out to say that no layer slides */
}

/* Ollama's files may have other keys for the bases, and none for the scaling that all the models with a long
 * context were trained with. */
static lw_status read_gemma3_gguf(lw_recipe *recipe, const lw_gguf *gguf)
{
    lw_rope_rule *full = &recipe->rope[LW_LAYER_FULL];
    if (lw_gguf_is_ollamas(gguf) && recipe->config.trained_length >= GEMMA3_SCALED_LENGTH) {
        full->scaling = LW_SCALING_LINEAR;
        full->factor = GEMMA3_ROPE_FACTOR;
    }
    recipe->epsilon_is_known = true;
    LW_TRY(lw_gguf_key_number(&full->base, gguf, "rope.global.freq_base", LW_RANGE_BASE));
    return lw_gguf_key_number(&recipe->rope[LW_LAYER_SLIDING].base, gguf, "rope.local.freq_base",
                              LW_RANGE_BASE);
}

static const lw_recipe gemma = {
    .config = {.family = "gemma",
               .layers = 28,
               .hidden = 3072,
               .feed_forward = 24576,
               .heads = 16,
               .kv_heads = 16,
               .head_size = 256,
               .vocab = 256000,
               .trained_length = 8192,
               .gelu = true,
               .tied = true},
    .rope = {{.base = 1e4}},
    .norm_epsilon = 1e-6,
    .scales_embedding = true,
};

const lw_family lw_gemma = {
    .names = {"gemma", "gemma"},
    .model_class = "GemmaForCausalLM",
    .folder_norms_lack_one = true,
    .defaults = &gemma,
    .read_json = read_gemma,
};

#define SHAPE_SINCE_GEMMA2                                                                                   \
    .layers = 26, .hidden = 2304, .feed_forward = 9216, .heads = 8, .kv_heads = 4, .head_size = 256,         \
    .gelu = true, .tied = true

static const lw_recipe gemma2 = {
    .config = {.family = "gemma2",
               SHAPE_SINCE_GEMMA2,
               .vocab = 256000,
               .trained_length = 8192,
               .extras = LW_POST_NORMS},
    .rope = {{.base = 1e4}},
    .query_scalar = 256,
    .norm_epsilon = 1e-6,
    .score_cap = 50,
    .logit_cap = 30,
    .scales_embedding = true,
    .window = 4096,
    .full_every = 2,
};

const lw_family lw_gemma2 = {
    .names = {"gemma2", "gemma2"},
    .model_class = "Gemma2ForCausalLM",
    .folder_norms_lack_one = true,
    .defaults = &gemma2,
    .read_json = read_gemma2,
    .set_gguf_defaults = gemma2_in_gguf,
};

static const lw_recipe gemma3 = {
    .config = {.family = "gemma3",
               SHAPE_SINCE_GEMMA2,
               .vocab = 262208,
               .trained_length = 131072,
               .extras = LW_POST_NORMS | LW_HEAD_NORMS},
    .rope = {[LW_LAYER_FULL] = {.base = 1e6}, [LW_LAYER_SLIDING] = {.base = 1e4}},
    .query_scalar = 256,
    .norm_epsilon = 1e-6,
    .scales_embedding = true,
    .window = 4096,
    .full_every = 6,
};

const lw_family lw_gemma3 = {
    .names = {"gemma3_text", "gemma3"},
    .model_class = "Gemma3ForCausalLM",
    .folder_norms_lack_one = true,
    .defaults = &gemma3,
    .read_json = read_gemma3,
    .set_gguf_defaults = gemma3_in_gguf,
    .read_gguf = read_gemma3_gguf,
};

const lw_family lw_gemma3_multimodal = {
    .names = {"gemma3", NULL},
    .model_class = "Gemma3ForConditionalGeneration",
    .wrapping = LW_IN_TEXT_CONFIG,
    .folder_norms_lack_one = true,
    .defaults = &gemma3,
    .read_json = read_gemma3_multimodal,
};
