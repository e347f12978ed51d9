/* RoPE in config.json. transformers 4 writes rope_theta at the top, and rope_scaling. transformers 5 writes
 * both into rope_parameters, with an object for each kind of layer where those differ. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "model/config/keys.h"

#define ORIGINAL_LENGTH "original_max_position_embeddings"
#define ROTATED_SHARE "partial_rotary_factor"

typedef struct reading {
    const lw_config *config;
    lw_rope_rule *rule;
    const lw_json *top;
    const lw_json *rope;
} reading;

static lw_status read_required(double *out, const lw_json *rope, const char *key, lw_range range)
{
    LW_TRY(lw_json_number(out, rope, key, LW_REQUIRED));
    return lw_config_check(*out, range, rope->file, key);
}

static lw_status read_original_length(const reading *r)
{
    r->rule->original_length = (double)r->config->trained_length;
    LW_TRY(lw_key_number(&r->rule->original_length, r->rope, ORIGINAL_LENGTH, LW_RANGE_LENGTH));
    return lw_key_number(&r->rule->original_length, r->top, ORIGINAL_LENGTH, LW_RANGE_LENGTH);
}

static lw_status read_llama3(const reading *r)
{
    lw_rope_rule *rule = r->rule;
    rule->scaling = LW_SCALING_LLAMA3;
    LW_TRY(read_original_length(r));
    LW_TRY(read_required(&rule->factor, r->rope, "factor", LW_RANGE_FACTOR));
    LW_TRY(read_required(&rule->few_turns, r->rope, "low_freq_factor", LW_RANGE_TURNS));
    return read_required(&rule->many_turns, r->rope, "high_freq_factor",
                         (lw_range){rule->few_turns, LW_RANGE_TURNS.most});
}

static lw_status read_yarn(const reading *r)
{
    lw_rope_rule *rule = r->rule;
    LW_TRY(read_original_length(r));
    double factor = (double)r->config->trained_length / rule->original_length;
    LW_TRY(lw_json_number(&factor, r->rope, "factor", LW_OPTIONAL));
    LW_TRY(lw_config_check(factor, LW_RANGE_FACTOR, r->rope->file, "factor"));
    lw_rope_set_yarn(rule, factor);
    LW_TRY(lw_key_number(&rule->few_turns, r->rope, "beta_slow", LW_RANGE_TURNS));
    LW_TRY(lw_key_number(&rule->many_turns, r->rope, "beta_fast", LW_RANGE_TURNS));
    LW_TRY(lw_json_bool(&rule->whole_pairs, r->rope, "truncate", LW_OPTIONAL));

    const lw_range weights = {0, LW_RANGE_MAGNITUDE.most};
    double above = 0;
    double below = 0;
    LW_TRY(lw_key_number(&above, r->rope, "mscale", weights));
    LW_TRY(lw_key_number(&below, r->rope, "mscale_all_dim", weights));
    if (above > 0 && below > 0) {
        rule->magnitude = lw_yarn_magnitude(factor, above) / lw_yarn_magnitude(factor, below);
    }
    return lw_key_number(&rule->magnitude, r->rope, "attention_factor", LW_RANGE_MAGNITUDE);
}

/* transformers changes from the short divisors to the long ones when a text passes the original length, and
 * reads it again. A state cannot, so it has the long ones throughout. */
static lw_status read_longrope(const reading *r)
{
    lw_rope_rule *rule = r->rule;
    rule->scaling = LW_SCALING_LONGROPE;
    LW_TRY(read_original_length(r));
    LW_TRY(lw_config_check(rule->original_length, (lw_range){2, LW_RANGE_LENGTH.most}, r->rope->file,
                           ORIGINAL_LENGTH));
    double factor = (double)r->config->trained_length / rule->original_length;
    const char *key = factor > 1 ? "long_factor" : "short_factor";
    LW_TRY(lw_key_number(&factor, r->rope, "factor", LW_RANGE_FACTOR));
    rule->magnitude = factor > 1 ? sqrt(1 + log(factor) / log(rule->original_length)) : 1;
    LW_TRY(lw_key_number(&rule->magnitude, r->rope, "attention_factor", LW_RANGE_MAGNITUDE));
    rule->magnitude = (float)rule->magnitude; /* as GGUF has it */

    json_t *divisors = NULL;
    size_t pairs = (r->config->head_size - r->config->still_items) / 2;
    LW_TRY(lw_json_array(&divisors, r->rope, key, LW_REQUIRED));
    if (json_array_size(divisors) != pairs) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" has %zu items, but RoPE turns %zu pairs", r->rope->file,
                       key, json_array_size(divisors), pairs);
    }
    for (size_t pair = 0; pair < pairs; pair++) {
        double divisor = json_number_value(json_array_get(divisors, pair));
        LW_TRY(lw_config_check(divisor, LW_RANGE_DIVISOR, r->rope->file, key));
        rule->divisors[pair] = (float)divisor;
    }
    return LW_OK;
}

static lw_status set_rotated_share(lw_recipe *recipe, double share, const lw_json *json)
{
    return lw_recipe_set_rotated(recipe, floor(share * (double)recipe->config.head_size), json->file,
                                 ROTATED_SHARE);
}

/* The keys that may be at the top, or in an object of RoPE's own. */
static lw_status read_plain(lw_recipe *recipe, lw_layer_kind kind, const lw_json *json)
{
    if (lw_json_find(json, ROTATED_SHARE)) {
        double share = 1;
        LW_TRY(lw_json_number(&share, json, ROTATED_SHARE, LW_REQUIRED));
        LW_TRY(set_rotated_share(recipe, share, json));
    }
    return lw_key_number(&recipe->rope[kind].base, json, "rope_theta", LW_RANGE_BASE);
}

/* With no type stated, any key but these asks for something, and it is not known what. */
static lw_status refuse_untyped_scaling(const lw_json *rope)
{
    for (void *at = json_object_iter(rope->node); at; at = json_object_iter_next(rope->node, at)) {
        const char *key = json_object_iter_key(at);
        bool plain = strcmp(key, "rope_theta") == 0 || strcmp(key, ROTATED_SHARE) == 0 ||
                     strncmp(key, "mrope_", strlen("mrope_")) == 0;
        if (!plain && lw_json_find(rope, key)) {
            return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: %s.%s has no meaning without a \"rope_type\" beside it",
                           rope->file, rope->name, key);
        }
    }
    return LW_OK;
}

static lw_status read_scaling(const reading *r)
{
    const char *type = NULL;
    LW_TRY(lw_json_string(&type, NULL, r->rope, "type", LW_OPTIONAL));
    LW_TRY(lw_json_string(&type, NULL, r->rope, "rope_type", LW_OPTIONAL));
    if (!type) {
        return refuse_untyped_scaling(r->rope);
    }
    /* In text, M-RoPE's three coordinates are all the token's position. */
    if (strcmp(type, "default") == 0 || strcmp(type, "mrope") == 0) {
        r->rule->scaling = LW_SCALING_NONE;
        return LW_OK;
    }
    if (strcmp(type, "linear") == 0) {
        r->rule->scaling = LW_SCALING_LINEAR;
        return read_required(&r->rule->factor, r->rope, "factor", LW_RANGE_FACTOR);
    }
    if (strcmp(type, "llama3") == 0) {
        return read_llama3(r);
    }
    /* The first Phi-3 models called it by two other names. */
    if (strcmp(type, "longrope") == 0 || lw_json_find(r->rope, "long_factor")) {
        return read_longrope(r);
    }
    if (strcmp(type, "yarn") == 0) {
        return read_yarn(r);
    }
    return lw_config_refuse_scaling(r->rope->file, type, r->rope->name);
}

static lw_status read_proportional(lw_rope_rule *rule, const lw_json *rope)
{
    rule->scaling = LW_SCALING_LINEAR;
    rule->factor = 1;
    rule->turning_share = 1;
    LW_TRY(lw_key_number(&rule->factor, rope, "factor", LW_RANGE_FACTOR));
    LW_TRY(lw_key_number(&rule->turning_share, rope, ROTATED_SHARE, (lw_range){1e-3, 1}));
    return lw_key_number(&rule->base, rope, "rope_theta", LW_RANGE_BASE);
}

/* Reads the object at `key` of `parent` into one kind of layer's rule. */
static lw_status read_object(lw_recipe *recipe, lw_layer_kind kind, const lw_json *top, const lw_json *parent,
                             const char *key)
{
    lw_json rope;
    LW_TRY(lw_json_object(&rope, parent, key, LW_OPTIONAL));
    lw_rope_rule *rule = &recipe->rope[kind];
    const char *type = json_string_value(lw_json_find(&rope, "rope_type"));
    if (type && strcmp(type, "proportional") == 0) {
        return read_proportional(rule, &rope);
    }
    rule->turning_share = rope.node ? 0 : rule->turning_share;
    LW_TRY(read_plain(recipe, kind, &rope));
    return read_scaling(&(reading){&recipe->config, rule, top, &rope});
}

static lw_status read_parameters(lw_recipe *recipe, const lw_json *json)
{
    lw_json parameters;
    LW_TRY(lw_json_object(&parameters, json, "rope_parameters", LW_OPTIONAL));
    bool by_kind = lw_json_find(&parameters, lw_layer_kind_name(LW_LAYER_FULL)) ||
                   lw_json_find(&parameters, lw_layer_kind_name(LW_LAYER_SLIDING));
    if (!by_kind || !lw_recipe_has_sliding_rope(recipe)) {
        return read_object(recipe, LW_LAYER_FULL, json, json, "rope_parameters");
    }
    for (lw_layer_kind kind = 0; kind < LW_ATTENTION_KINDS; kind++) {
        LW_TRY(read_object(recipe, kind, json, &parameters, lw_layer_kind_name(kind)));
    }
    return LW_OK;
}

lw_status lw_keys_rope(lw_recipe *recipe, const lw_json *json)
{
    lw_json parameters;
    LW_TRY(lw_json_object(&parameters, json, "rope_parameters", LW_OPTIONAL));
    bool has_share = lw_json_find(json, ROTATED_SHARE) || lw_json_find(&parameters, ROTATED_SHARE);
    if (recipe->rotated_share > 0 && !has_share) {
        LW_TRY(set_rotated_share(recipe, recipe->rotated_share, json));
    }
    LW_TRY(read_plain(recipe, LW_LAYER_FULL, json));
    LW_TRY(read_parameters(recipe, json));
    return read_object(recipe, LW_LAYER_FULL, json, json, "rope_scaling");
}
