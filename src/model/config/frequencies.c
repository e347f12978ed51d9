#include "model/config/frequencies.h"

#include <math.h>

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

void lw_rope_frequencies(long double *out, const lw_rope_rule *rule, size_t head_size)
{
    for (size_t pair = 0; pair < head_size / 2; pair++) {
        out[pair] = powl(rule->base, -2.0L * (long double)pair / (long double)head_size);
        if (rule->scaling != LW_SCALING_NONE) {
            long double share = slowed(rule, head_size, pair, out[pair]);
            out[pair] *= 1 - share + share / rule->factor;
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
