/* RoPE's frequencies, and the ways of scaling them for a longer context. */
#ifndef LW_MODEL_CONFIG_FREQUENCIES_H
#define LW_MODEL_CONFIG_FREQUENCIES_H

#include <longwave/common.h>

typedef enum lw_scaling {
    LW_SCALING_NONE,
    LW_SCALING_LINEAR,
    LW_SCALING_LLAMA3,
    LW_SCALING_YARN
} lw_scaling;

/* Linear scaling slows every pair by `factor`. The other two slow only the pairs that make fewer than
 * `few_turns` in the original length, leave those that make more than `many_turns`, and blend in between. */
typedef struct lw_rope_rule {
    double base; /* at least 1 */
    lw_scaling scaling;
    double factor; /* at least 1 */
    double original_length;
    double few_turns;
    double many_turns;
    bool whole_pairs; /* YaRN's blend begins and ends at a pair */
    double magnitude; /* YaRN's factor on both queries and keys */
} lw_rope_rule;

/* Writes head_size / 2 frequencies, in radians a position. */
void lw_rope_frequencies(long double *out, const lw_rope_rule *rule, size_t head_size);

/* Makes a rule YaRN, with its usual settings for this factor. */
void lw_rope_set_yarn(lw_rope_rule *rule, double factor);

/* 1 + 0.1 * weight * ln(factor) */
double lw_yarn_magnitude(double factor, double weight);

#endif
