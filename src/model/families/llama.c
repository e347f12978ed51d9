/* LLaMA 2, 3, 3.1 and 3.2. */
#include "base/error.h"
#include "model/config/keys.h"
#include "model/families/family.h"

static lw_status read_llama(lw_recipe *recipe, const lw_json *json)
{
    /* transformers applies a window to this family's cache but not to its mask, so it has no one meaning. */
    bool used = true;
    double window = 0;
    LW_TRY(lw_json_bool(&used, json, "use_sliding_window", LW_OPTIONAL));
    LW_TRY(lw_json_number(&window, json, "sliding_window", LW_OPTIONAL));
    if (used && window > 0 && window < (double)recipe->config.trained_length) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: a llama model has no sliding_window; remove the key, or make the model a mistral",
                       json->file);
    }
    return lw_keys_llama(recipe, json);
}

static const lw_recipe llama = {
    .config = {.family = "llama",
               .layers = 32,
               .hidden = 4096,
               .feed_forward = 11008,
               .heads = 32,
               .vocab = 32000,
               .trained_length = 2048},
    .rope = {{.base = 1e4}},
    .norm_epsilon = 1e-6,
};

const lw_family lw_llama = {
    .names = {"llama", "llama"},
    .model_class = "LlamaForCausalLM",
    .gguf_interleaves_pairs = true,
    .defaults = &llama,
    .read_json = read_llama,
};
