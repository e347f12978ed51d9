#include "kernels/simd/simd.h"

static void NAMED(decay)(float *out, const float *x, float factor, size_t length)
{
    for (size_t i = 0; i < length; i += LANES) {
        vf_store(out + i, vf_exp2_above(factor * vf_load(x + i), LW_LEAST_WEIGHT_LOG2));
    }
}

static void NAMED(sincos)(float *sines, float *cosines, const uint32_t *phases, size_t length)
{
    static const float sine_terms[] = LW_SINE_TERMS;
    static const float cosine_terms[] = LW_COSINE_TERMS;
    const uint32_t sign = 1U << 31;
    const uint32_t quarter = 1U << 30;
    for (size_t i = 0; i < length; i += LANES) {
        vu phase = vu_load(phases + i);
        vf f = vf_from_ints((vi)(phase << 2)) * 0x1p-32F;
        vf sine = f * vf_horner(f * f, sine_terms, LW_COUNT(sine_terms));
        vf cosine = vf_horner(f * f, cosine_terms, LW_COUNT(cosine_terms));

        vu nearest = phase + quarter / 2; /* the top two bits count quarter turns */
        vi odd = (nearest & quarter) != 0;
        vu_store(sines + i, (vu)vf_select(odd, cosine, sine) ^ (nearest & sign));
        vu_store(cosines + i, (vu)vf_select(odd, sine, cosine) ^ ((nearest + quarter) & sign));
    }
}

static void NAMED(rotate)(float *out, const float *x, const float *sines, const float *cosines, size_t length)
{
    size_t pairs = length / 2;
    for (size_t i = 0; i < pairs; i += LANES) {
        vf a = vf_load(x + i);
        vf b = vf_load(x + i + pairs);
        vf sine = vf_load(sines + i);
        vf cosine = vf_load(cosines + i);
        vf_store(out + i, vf_fma(a, cosine, -(b * sine)));
        vf_store(out + i + pairs, vf_fma(b, cosine, a * sine));
    }
}

INLINE lw_tile_sums weigh_tile(float *restrict scores, float limit, const lw_cell_terms *cells, size_t length)
{
    vf greatest = vf_splat(-INFINITY);
    for (size_t i = 0; i < length; i += LANES) {
        vf score = vf_load(scores + i);
        if (cells) {
            score *= vf_load_f16(cells->key_scales + i);
        }
        if (limit > 0) {
            score = vf_select(score > -INFINITY, vf_capped(score, limit), score);
        }
        if (cells) {
            vf variance_term = cells->variance_term - cells->variance_term / vf_load(cells->mass + i);
            score += vf_min(variance_term, vf_splat(cells->max_variance_term));
        }
        if (cells || limit > 0) {
            vf_store(scores + i, score);
        }
        greatest = vf_max(greatest, score);
    }

    float level = ceilf(vf_greatest(greatest));
    vf total = {0};
    for (size_t i = 0; i < length; i += LANES) {
        vf weight = vf_exp2_above(vf_load(scores + i) - level, LW_LEAST_WEIGHT_LOG2);
        if (cells) {
            weight *= vf_load(cells->mass + i);
            vf_store(cells->scaled + i, weight * vf_load_f16(cells->value_scales + i));
        }
        vf_store(scores + i, weight);
        total += weight;
    }
    return (lw_tile_sums){level, vf_sum(total)};
}

static lw_tile_sums NAMED(weigh)(float *scores, float limit, const lw_cell_terms *cells, size_t length)
{
    if (!cells) {
        return weigh_tile(scores, limit, NULL, length);
    }
    lw_cell_terms terms = *cells; /* a copy that the stores cannot alias */
    return weigh_tile(scores, limit, &terms, length);
}

static void NAMED(add_heat)(uint32_t *heat, const float *weights, float factor, size_t length)
{
    for (size_t i = 0; i < length; i += LANES) {
        vf root = vf_load(weights + i) * factor + LW_LEAST_ROOT;
        vu_store(heat + i, vu_load(heat + i) + (vu)vf_round_to_ints(root * root));
    }
}

static size_t NAMED(cheapest)(float *cost, const lw_partners *p)
{
    vi index = vi_lanes();
    vf least = vf_splat(INFINITY);
    vi best = {0};
    for (size_t j = 0; j < p->self; j += LANES, index += LANES) {
        vf distance = p->norms[p->self] + vf_load(p->norms + j) - 2 * vf_load(p->dots + j);
        vf ward = distance / (p->inverse_weights[p->self] + vf_load(p->inverse_weights + j));
        ward = vf_select(index < (int32_t)p->self, ward, vf_splat(INFINITY));
        best = vi_select(ward < least, index, best);
        least = vf_min(ward, least);
    }
    *cost = -vf_greatest(-least);
    return (size_t)-vi_greatest(vi_select(least > *cost, vi_splat(-INT32_MAX), -best));
}

void NAMED(lw_install_attention)(lw_kernels *table)
{
    table->decay = NAMED(decay);
    table->sincos = NAMED(sincos);
    table->rotate = NAMED(rotate);
    table->weigh = NAMED(weigh);
    table->add_heat = NAMED(add_heat);
    table->cheapest = NAMED(cheapest);
}
