/* config.json. transformers decides what a key means, and what its absence means. */
#include "model/config_read.h"

#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/json.h"

/* Before the family, so that a mixture of experts is called that rather than an unknown architecture. */
static lw_status refuse_experts(const lw_json *json)
{
    static const char *const keys[] = {"num_local_experts", "num_experts", "n_routed_experts"};
    for (size_t i = 0; i < LW_COUNT(keys); i++) {
        if (json_number_value(lw_json_find(json, keys[i])) > 0) {
            return lw_config_refuse(json->file, "a mixture of experts", keys[i]);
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
    for (size_t i = 0; i < LW_COUNT(counts); i++) {
        if (lw_json_find(json, counts[i].key)) {
            int64_t value = 0;
            LW_TRY(lw_json_integer(&value, json, counts[i].key, LW_REQUIRED));
            LW_TRY(lw_config_set_count(counts[i].field, value, counts[i].limit, json->file, counts[i].key));
        }
    }
    return lw_config_settle_heads(config, json->file);
}

static lw_status read_activation(lw_config *config, const lw_json *json)
{
    static const struct {
        const char *name;
        bool gelu;
    } activations[] = {{"silu", false}, {"swish", false}, {"gelu_pytorch_tanh", true}, {"gelu_new", true}};

    const char *name = config->gelu ? "gelu_pytorch_tanh" : "silu";
    LW_TRY(lw_json_string(&name, NULL, json, "hidden_act", LW_OPTIONAL));
    for (size_t i = 0; i < LW_COUNT(activations); i++) {
        if (strcmp(name, activations[i].name) == 0) {
            config->gelu = activations[i].gelu;
            return LW_OK;
        }
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the activation \"%s\" is not supported (hidden_act)",
                   json->file, name);
}

/* The keys that may be at the top, as transformers 4 writes them, or in an object of RoPE's own. */
static lw_status read_plain_rope(lw_config *config, const lw_json *json)
{
    double share = 1;
    LW_TRY(lw_json_number(&share, json, "partial_rotary_factor", LW_OPTIONAL));
    if (share != 1) {
        return lw_config_refuse(json->file, "partial RoPE", "partial_rotary_factor");
    }
    double base = config->rope_base;
    LW_TRY(lw_json_number(&base, json, "rope_theta", LW_OPTIONAL));
    return lw_config_set_rope_base(config, base, json->file, "rope_theta");
}

/* With no type stated, any key but these asks for something, and it is not known what. */
static lw_status refuse_untyped_scaling(const lw_json *rope)
{
    for (void *at = json_object_iter(rope->node); at; at = json_object_iter_next(rope->node, at)) {
        const char *key = json_object_iter_key(at);
        bool plain = strcmp(key, "rope_theta") == 0 || strcmp(key, "partial_rotary_factor") == 0;
        if (!plain && lw_json_find(rope, key)) {
            return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: RoPE scaling is not supported (%s.%s)", rope->file,
                           rope->name, key);
        }
    }
    return LW_OK;
}

static lw_status read_rope_object(lw_config *config, const lw_json *json, const char *key)
{
    lw_json rope;
    LW_TRY(lw_json_object(&rope, json, key, LW_OPTIONAL));
    const char *type = NULL;
    LW_TRY(lw_json_string(&type, NULL, &rope, "type", LW_OPTIONAL));
    LW_TRY(lw_json_string(&type, NULL, &rope, "rope_type", LW_OPTIONAL));
    if (!type) {
        LW_TRY(refuse_untyped_scaling(&rope));
    } else if (strcmp(type, "default") != 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: RoPE scaling of type \"%s\" is not supported (%s)",
                       json->file, type, key);
    }
    return read_plain_rope(config, &rope);
}

static lw_status refuse_biases(const lw_json *json)
{
    static const char *const keys[] = {"attention_bias", "mlp_bias"};
    for (size_t i = 0; i < LW_COUNT(keys); i++) {
        bool biased = false;
        LW_TRY(lw_json_bool(&biased, json, keys[i], LW_OPTIONAL));
        if (biased) {
            return lw_config_refuse(json->file, "a model with biases", keys[i]);
        }
    }
    return LW_OK;
}

static lw_status refuse_sliding(const lw_config *config, const lw_json *json)
{
    bool used = true;
    int64_t window = INT64_MAX;
    LW_TRY(lw_json_bool(&used, json, "use_sliding_window", LW_OPTIONAL));
    LW_TRY(lw_json_integer(&window, json, "sliding_window", LW_OPTIONAL));
    if (used && window > 0 && window < (int64_t)config->trained_length) {
        return lw_config_refuse(json->file, "sliding-window attention", "sliding_window");
    }
    return LW_OK;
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
    LW_TRY(refuse_biases(json));

    *config = (*family)->defaults;
    LW_TRY(read_counts(config, json));
    LW_TRY(refuse_sliding(config, json));
    LW_TRY(read_activation(config, json));
    LW_TRY(read_plain_rope(config, json));
    LW_TRY(read_rope_object(config, json, "rope_parameters"));
    LW_TRY(read_rope_object(config, json, "rope_scaling"));
    LW_TRY(lw_json_bool(&config->tied, json, "tie_word_embeddings", LW_OPTIONAL));

    double epsilon = config->norm_epsilon;
    LW_TRY(lw_json_number(&epsilon, json, "rms_norm_eps", LW_OPTIONAL));
    return lw_config_set_epsilon(config, epsilon, json->file, "rms_norm_eps");
}

lw_status lw_config_from_json(lw_config *out, const lw_family **family, const char *path)
{
    lw_json json;
    LW_TRY(lw_json_load(&json, path, LW_MAX_CONFIG_BYTES));
    lw_status status = read_config(out, family, &json);
    lw_json_free(&json);
    return status;
}
