/* Granite 3, dense: LLaMA with multipliers on the embedding, the scores, each block's output and the logits.
 */
#include <math.h>

#include "base/error.h"
#include "model/config/keys.h"
#include "model/families/family.h"

static lw_status read_granite(lw_recipe *recipe, const lw_json *json)
{
    lw_multipliers *times = &recipe->multipliers;
    LW_TRY(lw_key_number(&times->embedding, json, "embedding_multiplier", LW_RANGE_MULTIPLIER));
    LW_TRY(lw_key_number(&times->scores, json, "attention_multiplier", LW_RANGE_MULTIPLIER));
    LW_TRY(lw_key_number(&times->blocks, json, "residual_multiplier", LW_RANGE_MULTIPLIER));
    LW_TRY(lw_key_number(&times->logit_divisor, json, "logits_scaling", LW_RANGE_MULTIPLIER));
    return lw_keys_llama(recipe, json);
}

static void granite_in_gguf(lw_recipe *recipe)
{
    recipe->multipliers.scores = 1 / sqrt((double)recipe->config.head_size);
}

/* Later Granites use this key as a switch for RoPE. */
static lw_status read_granite_gguf(lw_recipe *recipe, const lw_gguf *gguf)
{
    (void)recipe;
    static const char key[] = "granite.rope.scaling.finetuned";
    bool rotates = true;
    LW_TRY(lw_gguf_bool(&rotates, gguf, key, LW_OPTIONAL));
    return rotates ? LW_OK : lw_config_refuse(lw_gguf_path(gguf), "a Granite with no RoPE", key);
}

static const lw_recipe granite = {
    .config = {.family = "granite",
               .layers = 32,
               .hidden = 4096,
               .feed_forward = 11008,
               .heads = 32,
               .vocab = 32000,
               .trained_length = 2048},
    .rope = {{.base = 1e4}},
    .norm_epsilon = 1e-6,
    .multipliers = {1, 1, 1, 1},
};

const lw_family lw_granite = {
    .names = {"granite", "granite"},
    .model_class = "GraniteForCausalLM",
    .gguf_interleaves_pairs = true,
    .defaults = &granite,
    .read_json = read_granite,
    .set_gguf_defaults = granite_in_gguf,
    .read_gguf = read_granite_gguf,
};
