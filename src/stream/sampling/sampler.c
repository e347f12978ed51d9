#include "stream/sampling/sampler.h"

#include <inttypes.h>

#include "base/api.h"
#include "base/error.h"
#include "base/select.h"
#include "kernels/scalar.h"

/* The ranges are OpenAI's. */
#define MOST_PENALTY 2.0F
#define MOST_BIAS 100.0F

#define MOST_REPETITION_PENALTY 10.0

#define NEGLIGIBLE 25.0F /* nats below the likeliest token */
#define BANNED (-1e30F)

/* The tokens still in the running. */
typedef struct candidates {
    uint64_t *ranks; /* by how far a logit is below the greatest */
    float *weights;  /* by token; the likeliest has 1 */
    size_t count;
} candidates;

size_t lw_sampler_bytes(size_t vocab)
{
    return lw_round_up(vocab, LW_PANEL) * (sizeof(uint64_t) + sizeof(float));
}

static lw_status check_adjustments(const lw_sampling *settings, size_t vocab)
{
    if (!(fabsf(settings->presence_penalty) <= MOST_PENALTY &&
          fabsf(settings->frequency_penalty) <= MOST_PENALTY)) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "presence_penalty is %g and frequency_penalty is %g, but both must be from %g to %g",
                       settings->presence_penalty, settings->frequency_penalty, -MOST_PENALTY, MOST_PENALTY);
    }
    if (!(settings->repetition_penalty >= 1 / MOST_REPETITION_PENALTY &&
          settings->repetition_penalty <= MOST_REPETITION_PENALTY)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "repetition_penalty is %g, but must be from %g to %g",
                       settings->repetition_penalty, 1 / MOST_REPETITION_PENALTY, MOST_REPETITION_PENALTY);
    }
    if (!settings->biases && settings->bias_count > 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the biases are NULL");
    }
    for (size_t i = 0; i < settings->bias_count; i++) {
        lw_bias given = settings->biases[i];
        if (given.token < 0 || (size_t)given.token >= vocab) {
            return LW_FAIL(LW_ERROR_ARGUMENT,
                           "token %" PRId32 " has a bias, but is not among the model's %zu", given.token,
                           vocab);
        }
        if (!(fabsf(given.bias) <= MOST_BIAS)) {
            return LW_FAIL(LW_ERROR_ARGUMENT,
                           "the bias of token %" PRId32 " is %g, but must be from %g to %g", given.token,
                           given.bias, -MOST_BIAS, MOST_BIAS);
        }
    }
    return LW_OK;
}

lw_status lw_sampling_read(lw_sampling *out, const lw_sampling *given, const lw_model *model)
{
    *out = (lw_sampling)LW_SAMPLING_INIT;
    LW_TRY(given ? lw_read_options(out, given, "lw_sampling") : lw_model_get_sampling(out, model));
    out->repetition_penalty = out->repetition_penalty == 0 ? 1 : out->repetition_penalty;
    if (!(out->temperature >= 0 && out->temperature <= FLT_MAX)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the temperature is %g, but must be 0 or more", out->temperature);
    }
    if (!(out->top_p >= 0 && out->top_p <= 1 && out->min_p >= 0 && out->min_p <= 1)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "top_p is %g and min_p is %g, but both must be from 0 to 1",
                       out->top_p, out->min_p);
    }
    return check_adjustments(out, model->config.vocab);
}

static bool has_penalty(const lw_sampling *settings)
{
    return settings->presence_penalty != 0 || settings->frequency_penalty != 0 ||
           settings->repetition_penalty != 1;
}

size_t lw_sampling_shortlist(const lw_sampling *settings)
{
    if (has_penalty(settings) || settings->bias_count > 0) {
        return 0;
    }
    return settings->temperature == 0 ? 1 : settings->top_k;
}

/* Returns the logits to choose from: `room`, or the model's own if nothing changes them. */
static const float *adjust(float *room, const lw_sampling *settings, const lw_history *history,
                           const float *logits, size_t count)
{
    if (!(history->distinct > 0 && has_penalty(settings)) && settings->bias_count == 0) {
        return logits;
    }
    float repetition = (float)settings->repetition_penalty;
    for (size_t i = 0; i < count; i++) {
        float times = history->counts[i];
        room[i] = logits[i];
        if (times > 0) {
            room[i] = room[i] > 0 ? room[i] / repetition : room[i] * repetition;
            room[i] -= settings->presence_penalty + times * settings->frequency_penalty;
        }
    }
    for (size_t i = 0; i < settings->bias_count; i++) {
        lw_bias given = settings->biases[i];
        if ((size_t)given.token < count) {
            room[given.token] += given.bias;
        }
    }
    return room;
}

static size_t likeliest(const float *logits, size_t count)
{
    size_t best = 0;
    float greatest = logits[0];
    for (size_t i = 1; i < count; i++) {
        if (__builtin_expect(logits[i] > greatest, 0)) {
            greatest = logits[i];
            best = i;
        }
    }
    return best;
}

static double weight_at(const candidates *f, size_t i)
{
    return f->weights[lw_rank_index(f->ranks[i])];
}

static double total_weight(const candidates *f)
{
    double total = 0;
    for (size_t i = 0; i < f->count; i++) {
        total += weight_at(f, i);
    }
    return total;
}

static void keep_from(candidates *f, double least_weight)
{
    size_t kept = 0;
    for (size_t i = 0; i < f->count; i++) {
        f->ranks[kept] = f->ranks[i];
        kept += weight_at(f, i) >= least_weight;
    }
    f->count = kept;
}

static void keep_nucleus(candidates *f, float top_p)
{
    /* Tokens this light cannot add up to the share that is cut, so they need no sorting. The likeliest stays.
     */
    double total = total_weight(f);
    keep_from(f, fmin(1, (1 - (double)top_p) * total / (double)f->count));
    lw_sort_ranks(f->ranks, f->count);

    size_t kept = 1;
    double reached = weight_at(f, 0);
    while (kept < f->count && reached < top_p * total) {
        reached += weight_at(f, kept++);
    }
    f->count = kept;
}

static lw_token draw(const candidates *f, uint64_t *random)
{
    double left = lw_random_unit(random) * total_weight(f);
    size_t i = 0;
    for (; i + 1 < f->count && left >= weight_at(f, i); i++) {
        left -= weight_at(f, i);
    }
    return (lw_token)lw_rank_index(f->ranks[i]);
}

void lw_sampler_skip(lw_sampler *sampler, const lw_sampling *settings)
{
    if (settings->temperature != 0) {
        (void)lw_random_unit(&sampler->random);
    }
}

static float *weights_of(const lw_sampler *sampler, size_t count)
{
    return (float *)((uint64_t *)sampler->scratch.data + lw_round_up(count, LW_PANEL));
}

static lw_token pick(lw_sampler *sampler, const lw_sampling *settings, const float *logits, size_t count)
{
    size_t padded = lw_round_up(count, LW_PANEL);
    candidates f = {(uint64_t *)sampler->scratch.data, weights_of(sampler, count), count};
    size_t best = likeliest(logits, count);
    if (settings->temperature == 0) {
        return (lw_token)best;
    }

    float greatest = logits[best];
    for (size_t i = 0; i < count; i++) {
        f.weights[i] = greatest - logits[i];
        f.ranks[i] = lw_rank(f.weights[i], i);
    }
    sampler->kernels->decay(f.weights, f.weights, -fminf(LW_LOG2_E / settings->temperature, FLT_MAX), padded);

    if (settings->top_k > 0 && settings->top_k < count) {
        lw_select_least(f.ranks, count, settings->top_k);
        f.count = settings->top_k;
        /* The order that selection leaves depends on the logits that lost, which a shortlist leaves
         * approximate. */
        lw_sort_ranks(f.ranks, lw_sampling_shortlist(settings));
    }
    if (settings->top_p < 1) {
        keep_nucleus(&f, settings->top_p);
    }
    keep_from(&f, fmaxf(settings->min_p, FLT_MIN));
    return draw(&f, &sampler->random);
}

lw_token lw_sampler_choose(lw_sampler *sampler, const lw_sampling *settings, const lw_history *history,
                           const float *logits, size_t count)
{
    return pick(sampler, settings, adjust(weights_of(sampler, count), settings, history, logits, count),
                count);
}

/* The filter is not asked about tokens that could never be drawn beside one that it has allowed. */
lw_token lw_sampler_choose_again(lw_sampler *sampler, const lw_sampling *settings, const lw_history *history,
                                 const float *logits, size_t count, lw_token_filter filter)
{
    float *masked = weights_of(sampler, count);
    logits = adjust(masked, settings, history, logits, count);
    float margin = NEGLIGIBLE * settings->temperature;
    float greatest = BANNED;
    lw_token best = -1;
    for (size_t i = 0; i < count; i++) {
        masked[i] =
            logits[i] > greatest - margin && filter.allows(filter.user, (lw_token)i) ? logits[i] : BANNED;
        best = masked[i] > greatest ? (lw_token)i : best;
        greatest = fmaxf(greatest, masked[i]);
    }
    lw_sampler aside = *sampler;
    aside.random = ~sampler->random;
    lw_token token = best < 0 || settings->temperature == 0 ? best : pick(&aside, settings, masked, count);
    return token == best || filter.allows(filter.user, token) ? token : best;
}
