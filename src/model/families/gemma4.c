/* Gemma 4, dense. Its full layers have larger heads than its sliding ones, rotate a quarter of their pairs,
 * and may take their keys for values. The small models give each layer an embedding of its own, and their
 * last layers read earlier ones' keys and values. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "model/config/keys.h"
#include "model/families/family.h"

#define HEAD_SIZE ((lw_range){LW_PANEL, LW_MAX_HEAD_SIZE})
#define HEADS ((lw_range){1, LW_MAX_HEADS})
#define INPUT_SIZE ((lw_range){0, LW_MAX_HEAD_SIZE})

enum {
    FULL_HEAD_SIZE = 512,
    FULL_EVERY = 6
};

/* What the full layers have of their own, and the sliding ones of theirs. */
typedef struct head_keys {
    double sizes[LW_ATTENTION_KINDS];
    double kv_heads[LW_ATTENTION_KINDS];
} head_keys;

static lw_status check_sharing(const lw_config *config, const char *file)
{
    for (size_t layer = lw_layers_with_state(config); layer < config->layers; layer++) {
        if (lw_describe_layer(config, layer).source == layer) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: layer %zu has no earlier one of its kind to share keys with",
                           file, layer);
        }
    }
    return LW_OK;
}

static lw_status set_shapes(lw_recipe *recipe, head_keys heads, double sharing, double input_size,
                            const char *file)
{
    lw_config *config = &recipe->config;
    for (lw_layer_kind kind = LW_ATTENTION_KINDS; kind-- > 0;) {
        config->head_size = (size_t)heads.sizes[kind];
        config->kv_heads = (size_t)heads.kv_heads[kind];
        LW_TRY(lw_config_settle_heads(config, file));
        if (config->head_size % LW_PANEL != 0 || (size_t)input_size % LW_PANEL != 0) {
            return LW_FAIL(LW_ERROR_UNSUPPORTED,
                           "%s: its heads and its layers' inputs must have multiples of %d items", file,
                           LW_PANEL);
        }
    }
    config->sliding_head_size = (size_t)heads.sizes[LW_LAYER_SLIDING];
    config->sliding_kv_heads = (size_t)heads.kv_heads[LW_LAYER_SLIDING];
    config->sharing_layers = (size_t)sharing;
    config->layer_input_size = (size_t)input_size;
    config->extras |= input_size > 0 ? LW_LAYER_INPUTS : 0;
    if (recipe->window == 0) {
        return lw_config_refuse(file, "a Gemma 4 with no window", "sliding_window");
    }
    return check_sharing(config, file);
}

/* transformers makes the last layer a full one, whatever is stated. */
static void settle_kinds(lw_recipe *recipe)
{
    lw_config *config = &recipe->config;
    for (size_t layer = 0; layer < config->layers && !recipe->kinds_listed; layer++) {
        config->layer_kinds[layer] = (layer + 1) % FULL_EVERY == 0 ? LW_LAYER_FULL : LW_LAYER_SLIDING;
    }
    config->layer_kinds[config->layers - 1] = LW_LAYER_FULL;
    recipe->kinds_listed = true;
}

/* Newer configs describe each full layer. The tensors show if those differ among themselves. */
static lw_status read_full_layers(head_keys *heads, const lw_config *config, const lw_json *json)
{
    double *size = &heads->sizes[LW_LAYER_FULL];
    double *kv_heads = &heads->kv_heads[LW_LAYER_FULL];
    lw_json layers;
    LW_TRY(lw_json_object(&layers, json, "per_layer_config", LW_OPTIONAL));
    if (!layers.node) {
        *size = FULL_HEAD_SIZE;
        LW_TRY(lw_key_number(size, json, "global_head_dim", HEAD_SIZE));
        return config->keys_are_values ? lw_key_number(kv_heads, json, "num_global_key_value_heads", HEADS)
                                       : LW_OK;
    }
    for (void *at = json_object_iter(layers.node); at; at = json_object_iter_next(layers.node, at)) {
        lw_json layer;
        LW_TRY(lw_json_object(&layer, &layers, json_object_iter_key(at), LW_REQUIRED));
        LW_TRY(lw_key_number(size, &layer, "head_dim", HEAD_SIZE));
        LW_TRY(lw_key_number(kv_heads, &layer, "num_key_value_heads", HEADS));
        size_t known = (size_t)(lw_json_find(&layer, "head_dim") != NULL) +
                       (lw_json_find(&layer, "num_key_value_heads") != NULL);
        if (json_object_size(layer.node) > known) {
            return lw_config_refuse(json->file, "a layer that differs in more than its heads",
                                    "per_layer_config");
        }
    }
    return LW_OK;
}

static lw_status read_gemma4(lw_recipe *recipe, const lw_json *json)
{
    lw_config *config = &recipe->config;
    LW_TRY(lw_key_activation(recipe, json, "hidden_activation"));
    LW_TRY(lw_key_number_or_off(&recipe->logit_cap, json, "final_logit_softcapping", LW_RANGE_CAP));
    LW_TRY(lw_keys_sliding(recipe, json));
    settle_kinds(recipe);
    LW_TRY(lw_json_bool(&config->keys_are_values, json, "attention_k_eq_v", LW_OPTIONAL));
    LW_TRY(lw_json_bool(&config->doubles_feed_forward, json, "use_double_wide_mlp", LW_OPTIONAL));

    double size = (double)config->head_size;
    double kv_heads = (double)config->kv_heads;
    head_keys heads = {{size, size}, {kv_heads, kv_heads}};
    double sharing = 0;
    double input_size = (double)config->layer_input_size;
    LW_TRY(read_full_layers(&heads, config, json));
    LW_TRY(lw_key_number(&sharing, json, "num_kv_shared_layers", (lw_range){0, (double)config->layers - 1}));
    LW_TRY(lw_key_number_or_off(&input_size, json, "hidden_size_per_layer_input", INPUT_SIZE));
    return set_shapes(recipe, heads, sharing, input_size, json->file);
}

/* The first and the last layer's, of a count that may be stated for each. The tensors show any other
 * difference. */
static lw_status read_ends(double ends[2], const lw_gguf *gguf, const char *key, lw_range range)
{
    int64_t *each = NULL;
    size_t count = 0;
    LW_TRY(lw_gguf_is_array(gguf, key) ? lw_gguf_integers(&each, &count, gguf, key, LW_REQUIRED) : LW_OK);
    if (count > 0) {
        ends[0] = (double)each[0];
        ends[1] = (double)each[count - 1];
    }
    free(each);
    LW_TRY(lw_config_check(ends[0], range, lw_gguf_path(gguf), key));
    return lw_config_check(ends[1], range, lw_gguf_path(gguf), key);
}

static lw_status read_gemma4_gguf(lw_recipe *recipe, const lw_gguf *gguf)
{
    lw_config *config = &recipe->config;
    LW_TRY(lw_gguf_key_sliding_pattern(recipe, gguf));
    settle_kinds(recipe);
    recipe->rope[LW_LAYER_FULL].turning_share = 0; /* a tensor of divisors says it */

    double widths[2] = {(double)config->feed_forward, (double)config->feed_forward};
    LW_TRY(read_ends(widths, gguf, "gemma4.feed_forward_length", (lw_range){1, LW_MAX_WIDTH}));
    config->feed_forward = (size_t)widths[0];
    config->doubles_feed_forward = widths[1] > widths[0];

    double kv_heads[2] = {(double)config->kv_heads, (double)config->kv_heads};
    LW_TRY(read_ends(kv_heads, gguf, "gemma4.attention.head_count_kv", HEADS));
    head_keys heads = {{(double)config->head_size, (double)config->head_size}, {kv_heads[1], kv_heads[0]}};
    double sharing = 0;
    double input_size = 0;
    LW_TRY(lw_gguf_key_number(&heads.sizes[LW_LAYER_SLIDING], gguf, "attention.key_length_swa", HEAD_SIZE));
    double rotated = heads.sizes[LW_LAYER_SLIDING];
    LW_TRY(lw_gguf_key_number(&rotated, gguf, "rope.dimension_count_swa", (lw_range){rotated, rotated}));
    LW_TRY(lw_gguf_key_number(&sharing, gguf, "attention.shared_kv_layers",
                              (lw_range){0, (double)config->layers - 1}));
    LW_TRY(lw_gguf_key_number(&input_size, gguf, "embedding_length_per_layer_input", INPUT_SIZE));
    return set_shapes(recipe, heads, sharing, input_size, lw_gguf_path(gguf));
}

#define GEMMA4(length, input_size, sliding_window)                                                           \
    {                                                                                                        \
        .config = {.family = "gemma4",                                                                       \
                   .layers = 30,                                                                             \
                   .hidden = 2304,                                                                           \
                   .feed_forward = 9216,                                                                     \
                   .heads = 8,                                                                               \
                   .kv_heads = 4,                                                                            \
                   .head_size = 256,                                                                         \
                   .vocab = 262144,                                                                          \
                   .trained_length = (length),                                                               \
                   .gelu = true,                                                                             \
                   .tied = true,                                                                             \
                   .extras = LW_POST_NORMS | LW_HEAD_NORMS | LW_VALUE_NORM | LW_LAYER_SCALES,                \
                   .layer_input_size = (input_size)},                                                        \
        .rope =                                                                                              \
            {[LW_LAYER_FULL] = {.base = 1e6, .turning_share = 0.25}, [LW_LAYER_SLIDING] = {.base = 1e4}},    \
        .query_scalar = 1, .norm_epsilon = 1e-6, .scales_embedding = true, .window = (sliding_window)        \
    }

static const lw_recipe gemma4 = GEMMA4(131072, 256, 512);
static const lw_recipe gemma4_unified = GEMMA4(262144, 0, 1024);

const lw_family lw_gemma4 = {
    .names = {"gemma4_text", "gemma4"},
    .model_class = "Gemma4ForCausalLM",
    .defaults = &gemma4,
    .read_json = read_gemma4,
    .read_gguf = read_gemma4_gguf,
};

const lw_family lw_gemma4_multimodal = {
    .names = {"gemma4", NULL},
    .model_class = "Gemma4ForConditionalGeneration",
    .wrapping = LW_IN_TEXT_CONFIG,
    .defaults = &gemma4,
    .read_json = read_gemma4,
};

const lw_family lw_gemma4_unified = {
    .names = {"gemma4_unified", NULL},
    .model_class = "Gemma4UnifiedForConditionalGeneration",
    .wrapping = LW_IN_TEXT_CONFIG,
    .defaults = &gemma4_unified,
    .read_json = read_gemma4,
};
