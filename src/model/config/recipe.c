#include "model/config/recipe.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"

#define TURN 6.283185307179586476925286766559L

/* Where x lies on the way from `from` to `to`, held from 0 to 1. Never NaN. */
static long double share_of_way(long double x, long double from, long double to)
{
    return fminl(fmaxl((x - from) / (to - from), 0), 1);
}

/* The pair, as a real number, that makes so many turns in the original length. */
static double pair_with_turns(const lw_rope_rule *rule, size_t head_size, double turns)
{
    return (double)head_size * log(rule->original_length / (turns * (double)TURN)) / (2 * log(rule->base));
}

static long double slowed_by_yarn(const lw_rope_rule *rule, size_t head_size, size_t pair)
{
    double first = pair_with_turns(rule, head_size, rule->many_turns);
    double last = pair_with_turns(rule, head_size, rule->few_turns);
    if (rule->whole_pairs) {
        first = floor(first);
        last = ceil(last);
    }
    /* The upper bound lies far past the last pair, but it is the one that models were trained with. */
    return share_of_way((long double)pair, fmax(first, 0), fmin(last, (double)head_size - 1));
}

/* From 0 for a pair that keeps its frequency to 1 for one that is slowed by the whole factor. */
static long double slowed(const lw_rope_rule *rule, size_t head_size, size_t pair, long double frequency)
{
    switch (rule->scaling) {
    case LW_SCALING_LLAMA3:
        return 1 - share_of_way(rule->original_length * frequency / TURN, rule->few_turns, rule->many_turns);
    case LW_SCALING_YARN:
        return slowed_by_yarn(rule, head_size, pair);
    default:
        return 1;
    }
}

/* Writes items / 2 frequencies, in radians a position. */
static void rope_frequencies(long double *out, const lw_rope_rule *rule, size_t items)
{
    for (size_t pair = 0; pair < items / 2; pair++) {
        out[pair] = powl(rule->base, -2.0L * (long double)pair / (long double)items);
        if (rule->scaling == LW_SCALING_LONGROPE) {
            out[pair] /= rule->divisors[pair];
        } else if (rule->scaling != LW_SCALING_NONE) {
            long double share = slowed(rule, items, pair, out[pair]);
            out[pair] *= 1 - share + share / rule->factor;
        }
        if (rule->turning_share > 0 && (double)(pair + 1) > rule->turning_share * (double)items / 2) {
            out[pair] = 0;
        }
    }
}

double lw_yarn_magnitude(double factor, double weight)
{
    return 1 + 0.1 * weight * log(factor);
}

void lw_rope_set_yarn(lw_rope_rule *rule, double factor)
{
    rule->scaling = LW_SCALING_YARN;
    rule->factor = factor;
    rule->few_turns = 1;
    rule->many_turns = 32;
    rule->whole_pairs = true;
    rule->magnitude = lw_yarn_magnitude(factor, 1);
}

lw_status lw_config_check(double value, lw_range range, const char *file, const char *key)
{
    if (!(value >= range.least && value <= range.most)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" is %g, but must be from %g to %g", file, key, value,
                       range.least, range.most);
    }
    return LW_OK;
}

lw_status lw_config_set_count(size_t *out, int64_t value, size_t limit, const char *file, const char *key)
{
    if (value < 1 || (uint64_t)value > limit) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" is %" PRId64 ", but must be from 1 to %zu", file, key,
                       value, limit);
    }
    *out = (size_t)value;
    return LW_OK;
}

lw_status lw_config_settle_heads(lw_config *config, const char *file)
{
    if (config->kv_heads == 0) {
        config->kv_heads = config->heads;
    }
    if (config->head_size == 0) {
        config->head_size = config->hidden / config->heads;
    }
    if (config->heads % config->kv_heads != 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %zu attention heads cannot share %zu key-value heads evenly",
                       file, config->heads, config->kv_heads);
    }
    if (config->head_size == 0 || config->head_size % 2 != 0 || config->head_size > LW_MAX_HEAD_SIZE) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the head size is %zu, but must be even and from 2 to %d",
                       file, config->head_size, LW_MAX_HEAD_SIZE);
    }
    if (config->heads * config->head_size > LW_MAX_WIDTH) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: its heads have %zu items in all, where the limit is %d",
                       file, config->heads * config->head_size, LW_MAX_WIDTH);
    }
    return LW_OK;
}

lw_status lw_recipe_set_rotated(lw_recipe *recipe, double items, const char *file, const char *key)
{
    size_t head_size = recipe->config.head_size;
    if (items != (double)head_size && recipe->rotated_share == 0) {
        return lw_config_refuse(file, "partial RoPE in this family", key);
    }
    if (!(items >= 2 && items <= (double)head_size) || fmod(items, 2) != 0) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: \"%s\" has RoPE turn %g items of a head, but that must be even and from 2 to %zu",
                       file, key, items, head_size);
    }
    recipe->config.still_items = head_size - (size_t)items;
    return LW_OK;
}

lw_status lw_config_refuse(const char *file, const char *what, const char *key)
{
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: %s is not supported (%s)", file, what, key);
}

lw_status lw_config_refuse_experts(const char *file, const char *key)
{
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: a mixture of experts is not supported (%s); use a dense model",
                   file, key);
}

lw_status lw_config_refuse_scaling(const char *file, const char *type, const char *key)
{
    return LW_FAIL(LW_ERROR_UNSUPPORTED,
                   "%s: RoPE scaling of type \"%s\" is not supported (%s); use a model with plain, linear, "
                   "llama3, yarn or longrope RoPE",
                   file, type, key);
}

static float plain_query_scale(const lw_recipe *recipe)
{
    if (lw_recipe_has_multipliers(recipe)) {
        return (float)recipe->multipliers.scores;
    }
    return 1 /
           sqrtf(recipe->query_scalar > 0 ? (float)recipe->query_scalar : (float)recipe->config.head_size);
}

static void set_attention(lw_config *config, const lw_recipe *recipe, lw_layer_kind kind)
{
    const lw_rope_rule *rule = &recipe->rope[lw_recipe_has_sliding_rope(recipe) ? kind : LW_LAYER_FULL];
    lw_attention_config *attention = &config->attention[kind];
    rope_frequencies(attention->frequencies, rule, lw_head_size_of(config, kind) - config->still_items);
    attention->query_scale = plain_query_scale(recipe);
    if (rule->scaling == LW_SCALING_YARN || rule->scaling == LW_SCALING_LONGROPE) {
        float gain = (float)(rule->magnitude * rule->magnitude);
        attention->query_scale *= gain;
        attention->gains.still = config->still_items > 0 ? 1 / gain : 0;
    }
    if (recipe->query_growth > 0 && rule->original_length > 0) {
        attention->gains.growth = (float)recipe->query_growth;
        attention->gains.period = (uint32_t)rule->original_length;
    }
    if (rule->scaling == LW_SCALING_YARN) {
        /* Qwen's users turn YaRN on, and leave the stated length as it was. */
        double reach = fmin(rule->original_length * rule->factor, LW_MAX_TRAINED_LENGTH);
        config->trained_length = (size_t)fmax(reach, (double)config->trained_length);
    }
}

static bool slides(const lw_recipe *recipe, size_t layer)
{
    if (recipe->kinds_listed) {
        return recipe->config.layer_kinds[layer] == LW_LAYER_SLIDING;
    }
    size_t period = (size_t)recipe->full_every;
    return (double)layer >= recipe->first_sliding && (period == 0 || (layer + 1) % period != 0);
}

static void set_layer_kinds(lw_config *config, const lw_recipe *recipe)
{
    /* A window that covers the trained length hides nothing, but its layers may differ in RoPE too. */
    size_t window = (size_t)fmin(recipe->window, (double)config->trained_length);
    bool matters = window > 0 && (window < config->trained_length || lw_recipe_has_sliding_rope(recipe));
    config->sliding_window = 0;
    for (size_t layer = 0; layer < config->layers; layer++) {
        config->layer_kinds[layer] =
            config->layer_kinds[layer] == LW_LAYER_DELTA ? LW_LAYER_DELTA : LW_LAYER_FULL;
        if (matters && slides(recipe, layer)) {
            config->layer_kinds[layer] = LW_LAYER_SLIDING;
            config->sliding_window = window;
        }
    }
}

/* The residual is only ever read through RMSNorm. So it is kept divided by the blocks' multiplier, which they
 * then need not apply: norm(x, epsilon) = norm(x / m, epsilon / m^2). All is in f32, as GGUF stores it. */
static void set_multipliers(lw_config *config, const lw_multipliers *multipliers)
{
    float blocks = (float)multipliers->blocks;
    config->embedding_scale = (float)multipliers->embedding / blocks;
    config->norm_epsilon /= blocks * blocks;
    config->logit_divisor = (float)multipliers->logit_divisor;
}

void lw_recipe_finish(lw_config *out, const lw_recipe *recipe)
{
    *out = recipe->config;
    out->norm_epsilon = (float)recipe->norm_epsilon;
    out->score_cap = (float)recipe->score_cap;
    out->logit_cap = (float)recipe->logit_cap;
    out->embedding_scale = recipe->scales_embedding ? sqrtf((float)out->hidden) : 1;
    if (lw_recipe_has_multipliers(recipe)) {
        set_multipliers(out, &recipe->multipliers);
    }
    out->unrotated_query_scale = plain_query_scale(recipe);
    set_attention(out, recipe, LW_LAYER_FULL);
    set_attention(out, recipe, LW_LAYER_SLIDING);
    set_layer_kinds(out, recipe);
}
