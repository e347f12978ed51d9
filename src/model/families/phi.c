/* Phi-3, 3.5, 4 and 4-mini: LLaMA with fused projections. Some have LongRoPE, and one rotates only a part of
 * each head. */
#include "base/error.h"
#include "model/config/keys.h"
#include "model/families/family.h"

static lw_status read_phi3(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(lw_keys_sliding(recipe, json));
    return lw_key_activation(recipe, json, "hidden_act");
}

/* LongRoPE's divisors are a tensor, and its magnitude has this key. */
static lw_status read_phi3_gguf(lw_recipe *recipe, const lw_gguf *gguf)
{
    lw_rope_rule *rule = &recipe->rope[LW_LAYER_FULL];
    LW_TRY(lw_gguf_key_number(&rule->magnitude, gguf, "rope.scaling.attn_factor", LW_RANGE_MAGNITUDE));
    if (rule->magnitude > 0) {
        rule->scaling = LW_SCALING_LONGROPE;
        for (size_t pair = 0; pair < LW_MAX_HEAD_SIZE / 2; pair++) {
            rule->divisors[pair] = 1;
        }
    }
    return LW_OK;
}

static const lw_recipe phi3 = {
    .config = {.family = "phi3",
               .layers = 32,
               .hidden = 3072,
               .feed_forward = 8192,
               .heads = 32,
               .vocab = 32064,
               .trained_length = 4096,
               .fusions = LW_FUSED_PROJECTIONS},
    .rope = {{.base = 1e4}},
    .rotated_share = 1,
    .norm_epsilon = 1e-5,
};

const lw_family lw_phi3 = {
    .names = {"phi3", "phi3"},
    .model_class = "Phi3ForCausalLM",
    .gguf_has_longrope = true,
    .defaults = &phi3,
    .read_json = read_phi3,
    .read_gguf = read_phi3_gguf,
};
