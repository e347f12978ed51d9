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

static lw_tile_sums weigh_plain(float *scores, float limit, const lw_cell_terms *cells, size_t length)
{
    float greatest = -INFINITY;
    for (size_t i = 0; i < length; i++) {
        if (cells) {
            scores[i] *= lw_f16_to_float(cells->key_scales[i]);
        }
        if (limit > 0 && scores[i] > -INFINITY) {
            scores[i] = capped(scores[i], limit);
        }
        if (cells) {
            float variance_term = cells->variance_term - cells->variance_term / cells->mass[i];
            scores[i] += variance_term < cells->max_variance_term ? variance_term : cells->max_variance_term;
        }
        greatest = scores[i] > greatest ? scores[i] : greatest;
    }
    lw_tile_sums sums = {.level = ceilf(greatest)};
    for (size_t i = 0; i < length; i++) {
        scores[i] = exp2_above(scores[i] - sums.level, LW_LEAST_WEIGHT_LOG2);
        if (cells) {
            scores[i] *= cells->mass[i];
            cells->scaled[i] = scores[i] * lw_f16_to_float(cells->value_scales[i]);
        }
        sums.total += scores[i];
    }
    return sums;
}

static void add_heat_plain(uint32_t *heat, const float *weights, float factor, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        float root = weights[i] * factor + LW_LEAST_ROOT;
        heat[i] += (uint32_t)lw_round_to_int(root * root);
    }
}

static size_t cheapest_plain(float *cost, const lw_partners *p)
{
    size_t best = 0;
    *cost = INFINITY;
    for (size_t j = 0; j < p->self; j++) {
        float distance = p->norms[p->self] + p->norms[j] - 2 * p->dots[j];
        float ward = distance / (p->inverse_weights[p->self] + p->inverse_weights[j]);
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
    table->weigh = weigh_plain;
    table->add_heat = add_heat_plain;
    table->cheapest = cheapest_plain;
}
