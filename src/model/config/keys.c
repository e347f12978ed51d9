#include "model/config/keys.h"

#include "base/error.h"
#include "base/numbers.h"

lw_status lw_key_number(double *out, const lw_json *json, const char *key, lw_range range)
{
    if (!lw_json_find(json, key)) {
        return LW_OK;
    }
    LW_TRY(lw_json_number(out, json, key, LW_REQUIRED));
    return lw_config_check(*out, range, json->file, key);
}

lw_status lw_key_number_or_off(double *out, const lw_json *json, const char *key, lw_range range)
{
    if (json_is_null(json_object_get(json->node, key))) {
        *out = 0;
    }
    return lw_key_number(out, json, key, range);
}

/* Adds to the config's extras if the key is true. */
static lw_status read_extras(lw_recipe *recipe, const lw_json *json, const char *key, unsigned extras)
{
    bool wanted = false;
    LW_TRY(lw_json_bool(&wanted, json, key, LW_OPTIONAL));
    recipe->config.extras |= wanted ? extras : 0;
    return LW_OK;
}

lw_status lw_key_attention_bias(lw_recipe *recipe, const lw_json *json)
{
    return read_extras(recipe, json, "attention_bias", LW_QKV_BIASES | LW_OUTPUT_BIAS);
}

lw_status lw_key_activation(lw_recipe *recipe, const lw_json *json, const char *key)
{
    static const struct {
        const char *name;
        bool gelu;
    } activations[] = {{"silu", false}, {"swish", false}, {"gelu_pytorch_tanh", true}, {"gelu_new", true}};

    const char *name = recipe->config.gelu ? "gelu_pytorch_tanh" : "silu";
    LW_TRY(lw_json_string(&name, NULL, json, key, LW_OPTIONAL));
    for (size_t i = 0; i < LW_COUNT(activations); i++) {
        if (strcmp(name, activations[i].name) == 0) {
            recipe->config.gelu = activations[i].gelu;
            return LW_OK;
        }
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the activation \"%s\" is not supported (%s)", json->file, name,
                   key);
}

lw_status lw_keys_llama(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(lw_key_attention_bias(recipe, json));
    LW_TRY(read_extras(recipe, json, "mlp_bias", LW_FEED_FORWARD_BIASES));
    return lw_key_activation(recipe, json, "hidden_act");
}

const char *lw_layer_kind_name(lw_layer_kind kind)
{
    static const char *const names[] = {[LW_LAYER_FULL] = "full_attention",
                                        [LW_LAYER_SLIDING] = "sliding_attention",
                                        [LW_LAYER_DELTA] = "linear_attention"};
    return names[kind];
}

static lw_status read_layer_kind(uint8_t *out, const json_t *item, lw_layer_kind other, const char *file)
{
    const char *name = json_string_value(item);
    if (!name) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"layer_types\" must hold strings", file);
    }
    *out = (uint8_t)(strcmp(name, lw_layer_kind_name(other)) == 0 ? other : LW_LAYER_FULL);
    if (strcmp(name, lw_layer_kind_name(*out)) == 0) {
        return LW_OK;
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: a layer of type \"%s\" is not supported (layer_types)", file,
                   name);
}

lw_status lw_key_layer_types(lw_recipe *recipe, const lw_json *json, lw_layer_kind other)
{
    json_t *kinds = NULL;
    LW_TRY(lw_json_array(&kinds, json, "layer_types", LW_OPTIONAL));
    if (!kinds) {
        return LW_OK;
    }
    if (json_array_size(kinds) != recipe->config.layers) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"layer_types\" has %zu items, but there are %zu layers",
                       json->file, json_array_size(kinds), recipe->config.layers);
    }
    for (size_t layer = 0; layer < recipe->config.layers; layer++) {
        LW_TRY(read_layer_kind(&recipe->config.layer_kinds[layer], json_array_get(kinds, layer), other,
                               json->file));
    }
    recipe->kinds_listed = true;
    return LW_OK;
}

lw_status lw_keys_sliding(lw_recipe *recipe, const lw_json *json)
{
    LW_TRY(lw_key_number_or_off(&recipe->window, json, "sliding_window", LW_RANGE_WINDOW));
    return lw_key_layer_types(recipe, json, LW_LAYER_SLIDING);
}
