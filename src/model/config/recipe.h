/* A model's settings as files state them, from which an lw_config is worked out; and the checks that hold for
 * any kind of file. `file` and `key` are for messages. */
#ifndef LW_MODEL_CONFIG_RECIPE_H
#define LW_MODEL_CONFIG_RECIPE_H

#include "model/layer.h"

/* The ways of scaling RoPE's frequencies for a longer context. */
typedef enum lw_scaling {
    LW_SCALING_NONE,
    LW_SCALING_LINEAR,
    LW_SCALING_LLAMA3,
    LW_SCALING_YARN,
    LW_SCALING_LONGROPE
} lw_scaling;

/* Linear scaling slows every pair by `factor`. llama3 and YaRN slow only the pairs that make fewer than
 * `few_turns` in the original length, leave those that make more than `many_turns`, and blend in between.
 * LongRoPE has a divisor for each. */
typedef struct lw_rope_rule {
    double base; /* at least 1 */
    lw_scaling scaling;
    double factor; /* at least 1 */
    double original_length;
    double few_turns;
    double many_turns;
    bool whole_pairs;     /* YaRN's blend begins and ends at a pair */
    double magnitude;     /* YaRN's or LongRoPE's factor on what is rotated, in both queries and keys */
    double turning_share; /* only the first pairs turn, at the frequencies of a whole head; 0 for all */
    float divisors[LW_MAX_HEAD_SIZE / 2];
} lw_rope_rule;

/* Makes a rule YaRN, with its usual settings for this factor. */
void lw_rope_set_yarn(lw_rope_rule *rule, double factor);

/* 1 + 0.1 * weight * ln(factor) */
double lw_yarn_magnitude(double factor, double weight);

/* All are above 0, or all are 0 in a family that has none. */
typedef struct lw_multipliers {
    double embedding;
    double scores; /* instead of the root of the head size */
    double blocks; /* on what each adds to the residual */
    double logit_divisor;
} lw_multipliers;

typedef struct lw_recipe {
    lw_config config;
    lw_rope_rule rope[LW_ATTENTION_KINDS]; /* with a base of 0, sliding layers follow the full ones */
    double query_scalar;                   /* scores are divided by its root; 0 for the head size */
    double rotated_share;                  /* of a head; 0 in a family that always rotates all of it */
    double query_growth; /* as in lw_query_gains, with RoPE's original length as the period */
    double norm_epsilon;
    bool epsilon_is_known; /* so a GGUF file need not state it */
    double score_cap;
    double logit_cap;
    bool scales_embedding; /* by the root of the hidden size */
    lw_multipliers multipliers;

    /* Which layers slide, if there is a window. */
    double window;     /* 0 for none */
    bool kinds_listed; /* in config.layer_kinds. If not, all slide but these: */
    double first_sliding;
    double full_every; /* the last layer of every so many; 0 for none */
} lw_recipe;

static inline bool lw_recipe_has_sliding_rope(const lw_recipe *recipe)
{
    return recipe->rope[LW_LAYER_SLIDING].base > 0;
}

static inline bool lw_recipe_has_multipliers(const lw_recipe *recipe)
{
    return recipe->multipliers.scores > 0;
}

/* Both ends are included. */
typedef struct lw_range {
    double least;
    double most;
} lw_range;

#define LW_RANGE_BASE ((lw_range){1, 1e30})
#define LW_RANGE_CAP ((lw_range){1e-3, 1e9})
#define LW_RANGE_DIVISOR ((lw_range){0.5, 1e9}) /* some are a little below 1 */
#define LW_RANGE_EPSILON ((lw_range){0, 1})
#define LW_RANGE_FACTOR ((lw_range){1, 1e9})
#define LW_RANGE_GROWTH ((lw_range){0, 10})
#define LW_RANGE_LAYERS ((lw_range){0, LW_MAX_LAYERS})
#define LW_RANGE_LENGTH ((lw_range){1, LW_MAX_TRAINED_LENGTH})
#define LW_RANGE_MAGNITUDE ((lw_range){1e-3, 1e3})
#define LW_RANGE_MULTIPLIER ((lw_range){1e-4, 1e4})
#define LW_RANGE_TURNS ((lw_range){1e-3, 1e9})
#define LW_RANGE_WINDOW ((lw_range){0, 0x1p63})

lw_status lw_config_check(double value, lw_range range, const char *file, const char *key);

/* Stores a count that lies from 1 to `limit`. */
lw_status lw_config_set_count(size_t *out, int64_t value, size_t limit, const char *file, const char *key);

/* Fills in kv_heads and head_size where they are 0, and checks that the heads fit together. */
lw_status lw_config_settle_heads(lw_config *config, const char *file);

/* Has RoPE turn only the first so many items of each head, if the family allows that. */
lw_status lw_recipe_set_rotated(lw_recipe *recipe, double items, const char *file, const char *key);

/* Fails with "<file>: <what> is not supported (<key>)". */
lw_status lw_config_refuse(const char *file, const char *what, const char *key);
lw_status lw_config_refuse_experts(const char *file, const char *key);
lw_status lw_config_refuse_scaling(const char *file, const char *type, const char *key);

/* Works out the tables, scales and kinds of layer. */
void lw_recipe_finish(lw_config *out, const lw_recipe *recipe);

#endif
