/* SmolLM3: LLaMA with no RoPE in some layers. */
#include <stdlib.h>

#include "base/error.h"
#include "model/config/keys.h"
#include "model/families/family.h"

enum {
    USUAL_INTERVAL = 4
};

static void leave_unrotated(lw_config *config, size_t every)
{
    for (size_t layer = 0; layer < config->layers; layer++) {
        config->unrotated[layer] = (layer + 1) % every == 0;
    }
}

/* Despite its name, no_rope_layers has a 1 for a layer that has RoPE. It may go on past the last layer. */
static lw_status read_unrotated(lw_config *config, const lw_json *json)
{
    json_t *list = NULL;
    LW_TRY(lw_json_array(&list, json, "no_rope_layers", LW_OPTIONAL));
    if (!list) {
        double interval = USUAL_INTERVAL;
        LW_TRY(lw_key_number(&interval, json, "no_rope_layer_interval", LW_RANGE_LENGTH));
        leave_unrotated(config, (size_t)interval);
        return LW_OK;
    }
    for (size_t layer = 0; layer < config->layers; layer++) {
        const json_t *item = json_array_get(list, layer);
        if (!json_is_integer(item)) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: \"no_rope_layers\" must have 0 or 1 for each of %zu layers",
                           json->file, config->layers);
        }
        config->unrotated[layer] = json_integer_value(item) == 0;
    }
    return LW_OK;
}

/* If there is a window, it is by default for the layers that have no RoPE. */
static lw_status read_sliding(lw_recipe *recipe, const lw_json *json)
{
    lw_config *config = &recipe->config;
    for (size_t layer = 0; layer < config->layers; layer++) {
        config->layer_kinds[layer] = config->unrotated[layer] ? LW_LAYER_SLIDING : LW_LAYER_FULL;
    }
    recipe->kinds_listed = true;
    return lw_keys_sliding(recipe, json);
}

static lw_status read_smollm3(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(read_unrotated(&recipe->config, json));
    bool slides = false;
    LW_TRY(lw_json_bool(&slides, json, "use_sliding_window", LW_OPTIONAL));
    LW_TRY(slides ? read_sliding(recipe, json) : LW_OK);
    return lw_keys_llama(recipe, json);
}

/* Earlier files do not state the pattern. */
static lw_status read_smollm3_gguf(lw_recipe *recipe, const lw_gguf *gguf)
{
    static const char key[] = "smollm3.attention.rope_pattern";
    lw_config *config = &recipe->config;
    if (!lw_gguf_has(gguf, key)) {
        leave_unrotated(config, USUAL_INTERVAL);
        return LW_OK;
    }
    bool *rotated = NULL;
    size_t count = 0;
    LW_TRY(lw_gguf_bools(&rotated, &count, gguf, key, LW_REQUIRED));
    for (size_t layer = 0; layer < count && layer < config->layers; layer++) {
        config->unrotated[layer] = !rotated[layer];
    }
    free(rotated);
    if (count != config->layers) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" has %zu items, but there are %zu layers",
                       lw_gguf_path(gguf), key, count, config->layers);
    }
    return LW_OK;
}

static const lw_recipe smollm3 = {
    .config = {.family = "smollm3",
               .layers = 36,
               .hidden = 2048,
               .feed_forward = 11008,
               .heads = 16,
               .kv_heads = 4,
               .vocab = 128256,
               .trained_length = 32768,
               .tied = true},
    .rope = {{.base = 2e6}},
    .norm_epsilon = 1e-6,
};

const lw_family lw_smollm3 = {
    .names = {"smollm3", "smollm3"},
    .model_class = "SmolLM3ForCausalLM",
    .gguf_interleaves_pairs = true,
    .defaults = &smollm3,
    .read_json = read_smollm3,
    .read_gguf = read_smollm3_gguf,
};
