/* A config from GGUF metadata. */
#include "model/config/read.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "model/config/keys.h"

#define STOPPING_DIVISOR 1e20F /* stands for a pair that does not turn */

/* The keys of a model begin with the name of its architecture. */
typedef struct section {
    const lw_gguf *gguf;
    const char *file;
    const char *architecture;
    char key[LW_MAX_NAME_BYTES + 1];
} section;

/* Valid until the next call. */
static const char *full_key(section *model, const char *key)
{
    (void)snprintf(model->key, sizeof model->key, "%s.%s", model->architecture, key);
    return model->key;
}

static lw_status refuse_part_of_model(const lw_gguf *gguf)
{
    const char *type = "model";
    LW_TRY(lw_gguf_string(&type, NULL, gguf, "general.type", LW_OPTIONAL));
    if (strcmp(type, "model") != 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: its general.type is \"%s\"; pass a whole model",
                       lw_gguf_path(gguf), type);
    }
    return LW_OK;
}

/* Refuses a key that holds neither `neutral` nor 0, which stands for "not set". */
static lw_status refuse_unless(section *model, const char *key, double neutral, const char *what)
{
    double value = 0;
    LW_TRY(lw_gguf_number(&value, model->gguf, full_key(model, key), LW_OPTIONAL));
    if (value != 0 && value != neutral) {
        return lw_config_refuse(model->file, what, model->key);
    }
    return LW_OK;
}

/* An absent key changes nothing. */
static lw_status read_number(double *out, section *model, const char *key, lw_range range)
{
    if (!lw_gguf_has(model->gguf, full_key(model, key))) {
        return LW_OK;
    }
    LW_TRY(lw_gguf_number(out, model->gguf, model->key, LW_REQUIRED));
    return lw_config_check(*out, range, model->file, model->key);
}

lw_status lw_gguf_key_number(double *out, const lw_gguf *gguf, const char *key, lw_range range)
{
    section model = {.gguf = gguf, .file = lw_gguf_path(gguf)};
    LW_TRY(lw_gguf_string(&model.architecture, NULL, gguf, "general.architecture", LW_REQUIRED));
    return read_number(out, &model, key, range);
}

/* For a key in which 0 too stands for "not set". */
static lw_status read_if_set(double *out, section *model, const char *key, lw_range range)
{
    double value = 0;
    LW_TRY(lw_gguf_number(&value, model->gguf, full_key(model, key), LW_OPTIONAL));
    return value == 0 ? LW_OK : read_number(out, model, key, range);
}

/* First, so that a mixture of experts is called that rather than an unknown architecture. */
static lw_status refuse_experts(section *model)
{
    double experts = 0;
    LW_TRY(lw_gguf_number(&experts, model->gguf, full_key(model, "expert_count"), LW_OPTIONAL));
    return experts == 0 ? LW_OK : lw_config_refuse_experts(model->file, model->key);
}

/* Of a count for each layer, which is 0 in those that do not attend. The tensors show any other difference.
 */
static lw_status read_greatest(int64_t *out, const lw_gguf *gguf, const char *key)
{
    int64_t *each = NULL;
    size_t count = 0;
    LW_TRY(lw_gguf_integers(&each, &count, gguf, key, LW_REQUIRED));
    for (size_t i = 0; i < count; i++) {
        *out = each[i] > *out ? each[i] : *out;
    }
    free(each);
    return LW_OK;
}

static lw_status read_counts(lw_config *config, section *model)
{
    const struct {
        const char *key;
        size_t *field;
        size_t limit;
        lw_need need;
    } counts[] = {
        {"block_count", &config->layers, LW_MAX_LAYERS, LW_REQUIRED},
        {"embedding_length", &config->hidden, LW_MAX_WIDTH, LW_REQUIRED},
        {"feed_forward_length", &config->feed_forward, LW_MAX_WIDTH, LW_REQUIRED},
        {"attention.head_count", &config->heads, LW_MAX_HEADS, LW_REQUIRED},
        {"attention.head_count_kv", &config->kv_heads, LW_MAX_HEADS, LW_OPTIONAL},
        {"attention.key_length", &config->head_size, LW_MAX_HEAD_SIZE, LW_OPTIONAL},
        {"context_length", &config->trained_length, LW_MAX_TRAINED_LENGTH, LW_REQUIRED},
    };
    config->kv_heads = 0; /* GGUF's defaults are the same for every family */
    config->head_size = 0;
    for (size_t i = 0; i < LW_COUNT(counts); i++) {
        const char *key = full_key(model, counts[i].key);
        if (counts[i].need == LW_REQUIRED || lw_gguf_has(model->gguf, key)) {
            int64_t value = 0;
            LW_TRY((counts[i].field == &config->kv_heads || counts[i].field == &config->feed_forward) &&
                           lw_gguf_is_array(model->gguf, key)
                       ? read_greatest(&value, model->gguf, key)
                       : lw_gguf_integer(&value, model->gguf, key, LW_REQUIRED));
            LW_TRY(lw_config_set_count(counts[i].field, value, counts[i].limit, model->file, key));
        }
    }
    return lw_config_settle_heads(config, model->file);
}

static lw_status read_yarn(lw_recipe *recipe, section *model)
{
    lw_rope_rule *rule = &recipe->rope[LW_LAYER_FULL];
    lw_rope_set_yarn(rule, rule->factor);
    rule->original_length = (double)recipe->config.trained_length;
    LW_TRY(
        read_if_set(&rule->original_length, model, "rope.scaling.original_context_length", LW_RANGE_LENGTH));
    /* Ollama's keys come first. */
    double all_dims = 0;
    LW_TRY(read_if_set(&rule->few_turns, model, "rope.scaling.beta_slow", LW_RANGE_TURNS));
    LW_TRY(read_if_set(&rule->many_turns, model, "rope.scaling.beta_fast", LW_RANGE_TURNS));
    LW_TRY(read_if_set(&all_dims, model, "rope.scaling.mscale_all_dim", LW_RANGE_MAGNITUDE));
    LW_TRY(read_if_set(&all_dims, model, "rope.scaling.yarn_log_multiplier", LW_RANGE_MAGNITUDE));
    rule->magnitude /= lw_yarn_magnitude(rule->factor, all_dims);
    LW_TRY(read_if_set(&rule->few_turns, model, "rope.scaling.yarn_beta_slow", LW_RANGE_TURNS));
    LW_TRY(read_if_set(&rule->many_turns, model, "rope.scaling.yarn_beta_fast", LW_RANGE_TURNS));
    LW_TRY(read_if_set(&rule->magnitude, model, "rope.scaling.yarn_attn_factor", LW_RANGE_MAGNITUDE));
    LW_TRY(lw_gguf_bool(&rule->whole_pairs, model->gguf, full_key(model, "rope.scaling.yarn_truncate"),
                        LW_OPTIONAL));
    return refuse_unless(model, "rope.scaling.yarn_ext_factor", 1, "partial YaRN");
}

static lw_status read_rope(lw_recipe *recipe, section *model)
{
    double rotated =
        (double)recipe->config.head_size * (recipe->rotated_share > 0 ? recipe->rotated_share : 1);
    LW_TRY(read_if_set(&rotated, model, "rope.dimension_count", LW_RANGE_LENGTH));
    LW_TRY(lw_recipe_set_rotated(recipe, rotated, model->file, model->key));
    lw_rope_rule *rule = &recipe->rope[LW_LAYER_FULL];
    LW_TRY(read_number(&rule->base, model, "rope.freq_base", LW_RANGE_BASE));
    if (lw_recipe_has_sliding_rope(recipe)) {
        LW_TRY(read_number(&recipe->rope[LW_LAYER_SLIDING].base, model, "rope.freq_base_swa", LW_RANGE_BASE));
    }

    if (rule->scaling == LW_SCALING_LONGROPE) {
        return LW_OK;
    }
    LW_TRY(refuse_unless(model, "rope.scaling.attn_factor", 1, "a factor on RoPE's magnitude"));
    const char *type = "linear"; /* what a factor alone means */
    LW_TRY(lw_gguf_string(&type, NULL, model->gguf, full_key(model, "rope.scaling.type"), LW_OPTIONAL));
    if (strcmp(type, "none") == 0 || strcmp(type, "default") == 0) {
        rule->scaling = LW_SCALING_NONE;
        return LW_OK;
    }
    bool yarn = strcmp(type, "yarn") == 0;
    if (!yarn && strcmp(type, "linear") != 0 && *type != '\0') {
        return lw_config_refuse_scaling(model->file, type, model->key);
    }
    rule->factor = rule->scaling == LW_SCALING_NONE ? 1 : rule->factor; /* or the family knows it */
    rule->scaling = LW_SCALING_LINEAR;
    LW_TRY(read_if_set(&rule->factor, model, "rope.scale_linear", LW_RANGE_FACTOR));
    LW_TRY(read_if_set(&rule->factor, model, "rope.scaling.factor", LW_RANGE_FACTOR));
    return yarn ? read_yarn(recipe, model) : LW_OK;
}

/* A period, or for each layer whether it slides. */
static lw_status read_sliding_pattern(lw_recipe *recipe, section *model)
{
    static const char key[] = "attention.sliding_window_pattern";
    if (!lw_gguf_is_array(model->gguf, full_key(model, key))) {
        return read_number(&recipe->full_every, model, key, LW_RANGE_LAYERS);
    }
    bool *slides = NULL;
    size_t count = 0;
    LW_TRY(lw_gguf_bools(&slides, &count, model->gguf, model->key, LW_REQUIRED));
    for (size_t layer = 0; layer < lw_min(count, recipe->config.layers); layer++) {
        recipe->config.layer_kinds[layer] = slides[layer] ? LW_LAYER_SLIDING : LW_LAYER_FULL;
    }
    free(slides);
    recipe->kinds_listed = true;
    if (count != recipe->config.layers) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" has %zu items, but there are %zu layers", model->file,
                       model->key, count, recipe->config.layers);
    }
    return LW_OK;
}

lw_status lw_gguf_key_sliding_pattern(lw_recipe *recipe, const lw_gguf *gguf)
{
    section model = {.gguf = gguf, .file = lw_gguf_path(gguf)};
    LW_TRY(lw_gguf_string(&model.architecture, NULL, gguf, "general.architecture", LW_REQUIRED));
    return read_sliding_pattern(recipe, &model);
}

static lw_status read_window_and_caps(lw_recipe *recipe, section *model)
{
    LW_TRY(read_number(&recipe->window, model, "attention.sliding_window", LW_RANGE_WINDOW));
    LW_TRY(recipe->kinds_listed ? LW_OK : read_sliding_pattern(recipe, model));
    LW_TRY(read_if_set(&recipe->score_cap, model, "attn_logit_softcapping", LW_RANGE_CAP));
    return read_if_set(&recipe->logit_cap, model, "final_logit_softcapping", LW_RANGE_CAP);
}

static lw_status read_multipliers(lw_recipe *recipe, section *model)
{
    if (!lw_recipe_has_multipliers(recipe)) {
        return refuse_unless(model, "attention.scale", 0, "a stated attention scale");
    }
    lw_multipliers *times = &recipe->multipliers;
    LW_TRY(read_if_set(&times->embedding, model, "embedding_scale", LW_RANGE_MULTIPLIER));
    LW_TRY(read_if_set(&times->scores, model, "attention.scale", LW_RANGE_MULTIPLIER));
    LW_TRY(read_if_set(&times->blocks, model, "residual_scale", LW_RANGE_MULTIPLIER));
    return read_if_set(&times->logit_divisor, model, "logit_scale", LW_RANGE_MULTIPLIER);
}

static lw_status refuse_other_attention(const lw_config *config, section *model)
{
    LW_TRY(refuse_unless(model, "attention.value_length", (double)config->head_size,
                         "a value size other than the key size"));
    LW_TRY(refuse_unless(model, "attention.clamp_kqv", 0, "clamped attention"));
    LW_TRY(refuse_unless(model, "attention.max_alibi_bias", 0, "ALiBi"));

    bool causal = true;
    LW_TRY(lw_gguf_bool(&causal, model->gguf, full_key(model, "attention.causal"), LW_OPTIONAL));
    return causal ? LW_OK : lw_config_refuse(model->file, "attention that is not causal", model->key);
}

lw_status lw_config_from_gguf(lw_config *out, const lw_family **family, const lw_gguf *gguf)
{
    section model = {.gguf = gguf, .file = lw_gguf_path(gguf)};
    LW_TRY(refuse_part_of_model(gguf));
    LW_TRY(lw_gguf_string(&model.architecture, NULL, gguf, "general.architecture", LW_REQUIRED));
    LW_TRY(refuse_experts(&model));
    LW_TRY(lw_family_find(family, LW_SOURCE_GGUF, model.architecture, model.file));

    lw_recipe recipe = *(*family)->defaults;
    LW_TRY(read_counts(&recipe.config, &model));
    if ((*family)->set_gguf_defaults) {
        (*family)->set_gguf_defaults(&recipe);
    }
    LW_TRY((*family)->read_gguf ? (*family)->read_gguf(&recipe, gguf) : LW_OK);
    LW_TRY(read_rope(&recipe, &model));
    LW_TRY(read_window_and_caps(&recipe, &model));
    LW_TRY(read_multipliers(&recipe, &model));
    LW_TRY(refuse_other_attention(&recipe.config, &model));
    const char *key = full_key(&model, "attention.layer_norm_rms_epsilon");
    LW_TRY(
        lw_gguf_number(&recipe.norm_epsilon, gguf, key, recipe.epsilon_is_known ? LW_OPTIONAL : LW_REQUIRED));
    LW_TRY(lw_config_check(recipe.norm_epsilon, LW_RANGE_EPSILON, model.file, key));
    lw_recipe_finish(out, &recipe);
    return LW_OK;
}

lw_status lw_config_slow_rope(lw_config *config, const lw_tensor *divisors)
{
    size_t pairs = (config->head_size - config->still_items) / 2;
    if (divisors->type != LW_F32 || divisors->rows != 1 || divisors->columns != pairs) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s must be %zu values of f32, one for each RoPE pair",
                       divisors->file->path, divisors->name, pairs);
    }
    float values[LW_MAX_HEAD_SIZE / 2];
    LW_TRY(lw_file_read(values, divisors->file, divisors->offset, pairs * sizeof(float)));
    for (size_t pair = 0; pair < pairs; pair++) {
        bool stops = values[pair] >= STOPPING_DIVISOR;
        LW_TRY(stops ? LW_OK
                     : lw_config_check(values[pair], LW_RANGE_DIVISOR, divisors->file->path, divisors->name));
        /* Sliding layers with heads of their own are left alone. */
        for (size_t kind = 0; kind < (lw_has_uneven_layers(config) ? 1 : LW_ATTENTION_KINDS); kind++) {
            long double *frequency = &config->attention[kind].frequencies[pair];
            *frequency = stops ? 0 : *frequency / values[pair];
        }
    }
    return LW_OK;
}
