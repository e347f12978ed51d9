/* config.json. transformers decides what a key means, and what its absence means. */
#include "model/config/read.h"

#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "model/config/keys.h"

/* Before the family, so that a mixture of experts is called that rather than an unknown architecture. */
static lw_status refuse_experts(const lw_json *json)
{
    static const char *const keys[] = {"num_local_experts", "num_experts", "n_routed_experts"};
    for (size_t i = 0; i < LW_COUNT(keys); i++) {
        if (json_number_value(lw_json_find(json, keys[i])) > 0) {
            return lw_config_refuse_experts(json->file, keys[i]);
        }
    }
    return LW_OK;
}

static lw_status read_family(const lw_family **out, const lw_json *json)
{
    const char *type = "";
    LW_TRY(lw_json_string(&type, NULL, json, "model_type", LW_REQUIRED));
    LW_TRY(lw_family_find(out, LW_SOURCE_FOLDER, type, json->file));

    /* Classifiers and models with code of their own keep the family's model_type. */
    json_t *classes = NULL;
    LW_TRY(lw_json_array(&classes, json, "architectures", LW_OPTIONAL));
    const char *stated = json_string_value(json_array_get(classes, 0));
    if (stated && strcasecmp(stated, (*out)->model_class) != 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the architecture \"%s\" is not supported, only %s",
                       json->file, stated, (*out)->model_class);
    }
    return LW_OK;
}

static lw_status read_counts(lw_config *config, const lw_json *json)
{
    const struct {
        const char *key;
        size_t *field;
        size_t limit;
    } counts[] = {
        {"num_hidden_layers", &config->layers, LW_MAX_LAYERS},
        {"hidden_size", &config->hidden, LW_MAX_WIDTH},
        {"intermediate_size", &config->feed_forward, LW_MAX_WIDTH},
        {"num_attention_heads", &config->heads, LW_MAX_HEADS},
        {"num_key_value_heads", &config->kv_heads, LW_MAX_HEADS},
        {"head_dim", &config->head_size, LW_MAX_HEAD_SIZE},
        {"vocab_size", &config->vocab, LW_MAX_VOCAB},
        {"max_position_embeddings", &config->trained_length, LW_MAX_TRAINED_LENGTH},
    };
    if (json_is_null(json_object_get(json->node, "num_key_value_heads"))) {
        config->kv_heads = 0; /* one for each head, whatever the family's default */
    }
    for (size_t i = 0; i < LW_COUNT(counts); i++) {
        if (lw_json_find(json, counts[i].key)) {
            int64_t value = 0;
            LW_TRY(lw_json_integer(&value, json, counts[i].key, LW_REQUIRED));
            LW_TRY(lw_config_set_count(counts[i].field, value, counts[i].limit, json->file, counts[i].key));
        }
    }
    return lw_config_settle_heads(config, json->file);
}

static lw_status refuse_looking_ahead(const lw_json *json)
{
    bool causal = true;
    bool both_ways = false;
    LW_TRY(lw_json_bool(&causal, json, "is_causal", LW_OPTIONAL));
    /* Gemma 4 says among what: all tokens, or only those of an image. */
    const char *among = json_string_value(lw_json_find(json, "use_bidirectional_attention"));
    both_ways = among && strcmp(among, "vision") != 0;
    LW_TRY(among ? LW_OK : lw_json_bool(&both_ways, json, "use_bidirectional_attention", LW_OPTIONAL));
    if (!causal || both_ways) {
        return lw_config_refuse(json->file, "attention that is not causal",
                                causal ? "use_bidirectional_attention" : "is_causal");
    }
    return LW_OK;
}

static lw_status read_text_model(lw_recipe *recipe, const lw_family *family, const lw_json *json)
{
    LW_TRY(refuse_looking_ahead(json));
    LW_TRY(read_counts(&recipe->config, json));
    LW_TRY(family->read_json(recipe, json));
    LW_TRY(lw_keys_rope(recipe, json));
    LW_TRY(lw_key_number(&recipe->norm_epsilon, json, "rms_norm_eps", LW_RANGE_EPSILON));
    return lw_json_bool(&recipe->config.tied, json, "tie_word_embeddings", LW_OPTIONAL);
}

static lw_status read_config(lw_config *config, const lw_family **family, const lw_json *json)
{
    LW_TRY(refuse_experts(json));
    LW_TRY(read_family(family, json));
    if (lw_json_find(json, "quantization_config")) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: quantised safetensors are not supported (quantization_config); use the "
                       "unquantised model or a GGUF file",
                       json->file);
    }

    lw_json text = *json;
    lw_wrapping wrapping = (*family)->wrapping;
    if (wrapping == LW_IN_TEXT_CONFIG || (wrapping != LW_TEXT_ONLY && lw_json_find(json, "text_config"))) {
        LW_TRY(lw_json_object(&text, json, "text_config", LW_OPTIONAL));
        LW_TRY(refuse_experts(&text));
    }
    lw_recipe recipe = *(*family)->defaults;
    LW_TRY((*family)->choose_defaults ? (*family)->choose_defaults(&recipe, &text) : LW_OK);
    LW_TRY(read_text_model(&recipe, *family, &text));
    /* The head belongs to the outer model, which has the last word on it. */
    if (wrapping != LW_IN_TEXT_CONFIG_OR_TOP || !recipe.config.tied) {
        LW_TRY(lw_json_bool(&recipe.config.tied, json, "tie_word_embeddings", LW_OPTIONAL));
    }
    lw_recipe_finish(config, &recipe);
    return LW_OK;
}

lw_status lw_config_from_json(lw_config *out, const lw_family **family, const char *path)
{
    lw_json json;
    LW_TRY(lw_json_load(&json, path, LW_MAX_CONFIG_BYTES));
    lw_status status = read_config(out, family, &json);
    lw_json_free(&json);
    return status;
}
