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

/* Rounds x * factor. The rounder's own low bits are zeros. */
INLINE void store_shorts(int16_t *out, vf x, vf factor)
{
    typedef int16_t shorts __attribute__((vector_size(LANES * 2)));
    shorts items = __builtin_convertvector((vi)vf_fma(x, factor, vf_splat(LW_ROUNDER)), shorts);
    memcpy(out, &items, sizeof items);
}

static void NAMED(shorten)(lw_short_row *out, const float *x, size_t length)
{
    vi magnitudes = {0};
    for (size_t i = 0; i < length; i += LANES) {
        magnitudes = vi_max(magnitudes, (vi)vf_load(x + i) & INT32_MAX);
    }
    float largest = lw_bits_float((uint32_t)vi_greatest(magnitudes));
    vf factor = vf_splat(lw_code_factor(INT16_MAX, largest));
    for (size_t i = 0; i < length; i += LANES) {
        store_shorts(out->items + i, vf_load(x + i), factor);
    }
    out->scale = largest / INT16_MAX;
}

INLINE vf capped_score(vf score, float limit)
{
    return limit > 0 ? vf_select(score > -INFINITY, vf_capped(score, limit), score) : score;
}

static lw_tile_sums NAMED(weigh)(float *scores, float limit, size_t length)
{
    vf greatest = vf_splat(-INFINITY);
    for (size_t i = 0; i < length; i += LANES) {
        vf score = capped_score(vf_load(scores + i), limit);
        if (limit > 0) {
            vf_store(scores + i, score);
        }
        greatest = vf_max(greatest, score);
    }

    float level = ceilf(vf_greatest(greatest));
    vf total = {0};
    for (size_t i = 0; i < length; i += LANES) {
        vf weight = vf_exp2_above(vf_load(scores + i) - level, LW_LEAST_WEIGHT_LOG2);
        vf_store(scores + i, weight);
        total += weight;
    }
    return (lw_tile_sums){level, vf_sum(total)};
}

/* What a tile's rows share. The exponent of mass * value_scale goes into the score, so that the level bounds
 * the scaled weights, and they need no maximum of their own. */
typedef struct cell_factors {
    vf key_scale;
    vf variance_share;
    vf exponent;
    vf of_weight;
    vf of_short;
} cell_factors;

INLINE cell_factors factors_at(const lw_cell_scores *t, size_t i)
{
    vf mass = vf_load(t->mass + i);
    vf value_scale = vf_load_f16(t->value_scales + i);
    vi exponent = ((vi)vf_max(mass * value_scale, vf_splat(LW_LEAST_SCALE)) >> 23) - 126;
    vf of_weight = mass * (vf)((vu)(127 - exponent) << 23);
    return (cell_factors){vf_load_f16(t->key_scales + i), 1 - 1 / mass, vf_from_ints(exponent), of_weight,
                          of_weight * value_scale * (float)INT16_MAX};
}

/* All the levels come first, so that no row waits for the sum across its lanes. */
INLINE void weigh_rows(const lw_cell_scores t, size_t length, float limit)
{
    cell_factors factors[LW_MOST_CELL_SCORES / LANES];
    for (size_t v = 0; v < length / LANES; v++) {
        factors[v] = factors_at(&t, v * LANES);
    }
    for (size_t row = 0; row < t.rows; row++) {
        float *scores = t.scores + row * LW_MOST_CELL_SCORES;
        vf variance_term = vf_splat(t.variance_terms[row]);
        vf greatest = vf_splat(-INFINITY);
        for (size_t v = 0; v < length / LANES; v++) {
            const cell_factors *f = &factors[v];
            vf bias = vf_min(variance_term * f->variance_share, vf_splat(t.max_variance_term)) + f->exponent;
            vf score = capped_score(vf_load(scores + v * LANES) * f->key_scale, limit) + bias;
            vf_store(scores + v * LANES, score);
            greatest = vf_max(greatest, score);
        }
        t.sums[row].level = ceilf(vf_greatest(greatest));
    }
    for (size_t row = 0; row < t.rows; row++) {
        float *scores = t.scores + row * LW_MOST_CELL_SCORES;
        float level = t.sums[row].level;
        vf total = {0};
        for (size_t v = 0; v < length / LANES; v++) {
            vf power = vf_exp2_above(vf_load(scores + v * LANES) - level, LW_LEAST_WEIGHT_LOG2);
            store_shorts(t.scaled[row].items + v * LANES, power, factors[v].of_short);
            vf_store(scores + v * LANES, power * factors[v].of_weight);
            total += power * factors[v].of_weight;
        }
        t.scaled[row].scale = 1.0F / INT16_MAX;
        t.sums[row].total = vf_sum(total);
    }
}

static void NAMED(weigh_cells)(const lw_cell_scores *tile)
{
    if (tile->length == LW_MOST_CELL_SCORES && tile->limit == 0) {
        weigh_rows(*tile, LW_MOST_CELL_SCORES, 0);
    } else {
        weigh_rows(*tile, tile->length, tile->limit);
    }
}

static void NAMED(add_heat)(uint32_t *heat, const float *weights, size_t stride, const float *factors,
                            size_t rows, size_t length)
{
    for (size_t i = 0; i < length; i += LW_PANEL) {
        vu sums[PANEL_VECTORS] = {0};
        for (size_t row = 0; row < rows; row++) {
            UNROLL
            for (size_t v = 0; v < PANEL_VECTORS; v++) {
                vf root = vf_fma(vf_load(weights + row * stride + i + v * LANES), vf_splat(factors[row]),
                                 vf_splat(LW_LEAST_ROOT));
                sums[v] += (vu)vf_fma(root, root, vf_splat(LW_ROUNDER));
            }
        }
        UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            uint32_t *place = heat + i + v * LANES;
            vu_store(place, vu_load(place) + sums[v] - (uint32_t)rows * lw_float_bits(LW_ROUNDER));
        }
    }
}

INLINE vf distances_at(const lw_partners *p, size_t j)
{
    vf distance = p->term + vf_load(p->terms + j);
    distance = vf_fma(-vf_load(p->scales[0] + j), vf_load(p->dots[0] + j), distance);
    return vf_fma(-vf_load(p->scales[1] + j), vf_load(p->dots[1] + j), distance);
}

/* Few points have a candidate that is cheap enough, and that can be told with no division. */
INLINE bool has_cheaper(const lw_partners *p, float cost)
{
    vf gain = {0};
    for (size_t j = 0; j < p->count; j += LANES) {
        vf next =
            vf_fma(p->inverse_weight + vf_load(p->inverse_weights + j), vf_splat(cost), -distances_at(p, j));
        gain = vf_max(gain,
                      j + LANES <= p->count ? next : (vf)((vi)next & (vi_lanes() < (int32_t)(p->count - j))));
    }
    return vf_greatest(gain) != 0;
}

static size_t NAMED(cheapest)(float *cost, const lw_partners *p)
{
    if (!has_cheaper(p, *cost)) {
        return p->count;
    }
    vi index = vi_lanes();
    vf least = vf_splat(*cost);
    vi best = vi_splat((int32_t)p->count);
    for (size_t j = 0; j < p->count; j += LANES, index += LANES) {
        vf ward = distances_at(p, j) / (p->inverse_weight + vf_load(p->inverse_weights + j));
        vi is_less = (index < (int32_t)p->count) & (ward < least);
        best = vi_select(is_less, index, best);
        least = vf_select(is_less, ward, least);
    }
    *cost = -vf_greatest(-least);
    return (size_t)-vi_greatest(vi_select(least > *cost, vi_splat(-INT32_MAX), -best));
}

void NAMED(lw_install_attention)(lw_kernels *table)
{
    table->decay = NAMED(decay);
    table->sincos = NAMED(sincos);
    table->rotate = NAMED(rotate);
    table->shorten = NAMED(shorten);
    table->weigh = NAMED(weigh);
    table->weigh_cells = NAMED(weigh_cells);
    table->add_heat = NAMED(add_heat);
    table->cheapest = NAMED(cheapest);
}
