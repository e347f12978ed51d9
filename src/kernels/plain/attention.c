#include "kernels/install.h"
#include "kernels/plain/horner.h"

static void decay_plain(float *out, const float *x, float factor, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        out[i] = exp2_above(factor * x[i], LW_LEAST_WEIGHT_LOG2);
    }
}

static void sincos_plain(float *sines, float *cosines, const uint32_t *phases, size_t length)
{
    static const float sine_terms[] = LW_SINE_TERMS;
    static const float cosine_terms[] = LW_COSINE_TERMS;
    for (size_t i = 0; i < length; i++) {
        /* The nearest quarter turn comes off exactly, in integers. */
        uint32_t quarter = (phases[i] + (1U << 29)) >> 30;
        float f = (float)(int32_t)(phases[i] << 2) * 0x1p-32F;
        float sine = f * horner(f * f, sine_terms, LW_COUNT(sine_terms));
        float cosine = horner(f * f, cosine_terms, LW_COUNT(cosine_terms));
        const float cycle[4] = {sine, cosine, -sine, -cosine};
        sines[i] = cycle[quarter];
        cosines[i] = cycle[(quarter + 1) % 4];
    }
}

static void rotate_plain(float *out, const float *x, const float *sines, const float *cosines, size_t length)
{
    size_t pairs = length / 2;
    for (size_t i = 0; i < pairs; i++) {
        float a = x[i];
        float b = x[i + pairs];
        out[i] = a * cosines[i] - b * sines[i];
        out[i + pairs] = b * cosines[i] + a * sines[i];
    }
}

static void shorten_plain(lw_short_row *out, const float *x, size_t length)
{
    float largest = lw_largest_magnitude(x, length);
    for (size_t i = 0; i < length; i++) {
        out->items[i] = (int16_t)lw_round_to_int(x[i] * lw_code_factor(INT16_MAX, largest));
    }
    out->scale = largest / INT16_MAX;
}

static float capped_score(float score, float limit)
{
    return limit > 0 && score > -INFINITY ? capped(score, limit) : score;
}

static lw_tile_sums weigh_plain(float *scores, float limit, size_t length)
{
    float greatest = -INFINITY;
    for (size_t i = 0; i < length; i++) {
        scores[i] = capped_score(scores[i], limit);
        greatest = scores[i] > greatest ? scores[i] : greatest;
    }
    lw_tile_sums sums = {.level = ceilf(greatest)};
    for (size_t i = 0; i < length; i++) {
        scores[i] = exp2_above(scores[i] - sums.level, LW_LEAST_WEIGHT_LOG2);
        sums.total += scores[i];
    }
    return sums;
}

/* The exponent of mass * value_scale goes into the score, so that the level bounds the scaled weights. */
static void weigh_cells_plain(const lw_cell_scores *t)
{
    for (size_t row = 0; row < t->rows; row++) {
        float *scores = t->scores + row * LW_MOST_CELL_SCORES;
        int exponents[LW_MOST_CELL_SCORES];
        for (size_t i = 0; i < t->length; i++) {
            (void)frexpf(fmaxf(t->mass[i] * lw_f16_to_float(t->value_scales[i]), LW_LEAST_SCALE),
                         &exponents[i]);
            scores[i] = capped_score(scores[i] * lw_f16_to_float(t->key_scales[i]), t->limit) +
                        (fminf(t->variance_terms[row] * (1 - 1 / t->mass[i]), t->max_variance_term) +
                         (float)exponents[i]);
        }
        t->sums[row] = (lw_tile_sums){weigh_plain(scores, 0, t->length).level, 0};
        t->scaled[row].scale = 1.0F / INT16_MAX;
        for (size_t i = 0; i < t->length; i++) {
            scores[i] *= ldexpf(t->mass[i], -exponents[i]);
            t->sums[row].total += scores[i];
            t->scaled[row].items[i] =
                (int16_t)lw_round_to_int(scores[i] * lw_f16_to_float(t->value_scales[i]) * INT16_MAX);
        }
    }
}

static void add_heat_plain(uint32_t *heat, const float *weights, size_t stride, const float *factors,
                           size_t rows, size_t length)
{
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < length; i++) {
            float root = weights[row * stride + i] * factors[row] + LW_LEAST_ROOT;
            heat[i] += (uint32_t)lw_round_to_int(root * root);
        }
    }
}

static size_t cheapest_plain(float *cost, const lw_partners *p)
{
    size_t best = p->count;
    for (size_t j = 0; j < p->count; j++) {
        float distance =
            p->term + p->terms[j] - p->scales[0][j] * p->dots[0][j] - p->scales[1][j] * p->dots[1][j];
        float ward = distance / (p->inverse_weight + p->inverse_weights[j]);
        if (ward < *cost) {
            *cost = ward;
            best = j;
        }
    }
    return best;
}

void lw_install_attention_plain(lw_kernels *table)
{
    table->decay = decay_plain;
    table->sincos = sincos_plain;
    table->rotate = rotate_plain;
    table->shorten = shorten_plain;
    table->weigh = weigh_plain;
    table->weigh_cells = weigh_cells_plain;
    table->add_heat = add_heat_plain;
    table->cheapest = cheapest_plain;
}
