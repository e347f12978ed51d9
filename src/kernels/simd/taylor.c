/* A lane is a point, so features of any size are whole vectors. */
#include "kernels/simd/simd.h"

/* Swaps the off-diagonal blocks of 1 lane, then those of 2, and so on. */
INLINE void transpose_square(float *out, size_t out_stride, const float *in, size_t in_stride)
{
    vi rows[LANES];
    UNROLL
    for (size_t i = 0; i < LANES; i++) {
        rows[i] = (vi)vu_load(in + i * in_stride);
    }
    UNROLL
    for (size_t distance = 1; distance < LANES; distance *= 2) {
        vi upper = (vi_lanes() & (int32_t)distance) != 0;
        UNROLL
        for (size_t i = 0; i < LANES; i++) {
            if ((i & distance) == 0) {
                vi change = (rows[i] ^ vi_exchange(rows[i + distance], distance)) & upper;
                rows[i] ^= change;
                rows[i + distance] ^= vi_exchange(change, distance);
            }
        }
    }
    UNROLL
    for (size_t i = 0; i < LANES; i++) {
        vu_store(out + i * out_stride, (vu)rows[i]);
    }
}

static void NAMED(transpose)(float *out, size_t out_stride, const float *in, size_t in_stride, size_t rows,
                             size_t columns)
{
    for (size_t i = 0; i < rows; i += LANES) {
        for (size_t j = 0; j < columns; j += LANES) {
            transpose_square(out + j * out_stride + i, out_stride, in + i * in_stride + j, in_stride);
        }
    }
}

/* An item of each of a panel's points. */
typedef struct line {
    vf at[PANEL_VECTORS];
} line;

INLINE line load_line(const float *p, float factor)
{
    line x;
    UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        x.at[v] = factor * vf_load(p + v * LANES);
    }
    return x;
}

/* out = a * b. Unless `sum` is NULL, *sum += out . weights. */
INLINE void multiply(float *out, line a, const float *b, float *sum, line weights)
{
    vf total = {0};
    UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        vf product = a.at[v] * vf_load(b + v * LANES);
        vf_store(out + v * LANES, product);
        total = vf_fma(product, weights.at[v], total);
    }
    if (sum) {
        *sum += vf_sum(total);
    }
}

INLINE void expand_runs(lw_features at, float *sums, size_t stride, line weights)
{
    for (size_t f = 0; f < at.count; at.j = ++at.i) {
        const float *own = at.x + at.i * LW_PANEL;
        size_t end = lw_min(at.count, f + at.size - at.j);
        if (at.i == at.j && at.i > 0) {
            multiply(at.values + f * LW_PANEL, load_line(own, LW_ROOT_HALF), own,
                     sums ? sums + f * stride : NULL, weights);
            f++;
            at.j++;
        }
        line x = load_line(own, 1);
        for (; f < end; f++, at.j++) {
            multiply(at.values + f * LW_PANEL, x, at.x + at.j * LW_PANEL, sums ? sums + f * stride : NULL,
                     weights);
        }
    }
}

static void NAMED(expand)(const lw_features *features, float *sums, size_t stride, const float *weights)
{
    if (sums) {
        expand_runs(*features, sums, stride, load_line(weights, 1));
    } else {
        expand_runs(*features, NULL, 0, (line){0});
    }
}

/* out += a * b */
INLINE void add_product(float *out, line a, line b)
{
    UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        vf_store(out + v * LANES, vf_fma(a.at[v], b.at[v], vf_load(out + v * LANES)));
    }
}

static void NAMED(expand_back)(float *x_gradient, const lw_features *features)
{
    lw_features at = *features;
    for (size_t f = 0; f < at.count; at.j = ++at.i) {
        size_t end = lw_min(at.count, f + at.size - at.j);
        line x = load_line(at.x + at.i * LW_PANEL, 1);
        if (at.i == at.j && at.i > 0) {
            add_product(x_gradient + at.i * LW_PANEL, load_line(at.values + f * LW_PANEL, 2 * LW_ROOT_HALF),
                        x);
            f++;
            at.j++;
        }
        line own = {0};
        for (; f < end; f++, at.j++) {
            line given = load_line(at.values + f * LW_PANEL, 1);
            UNROLL
            for (size_t v = 0; v < PANEL_VECTORS; v++) {
                own.at[v] = vf_fma(given.at[v], vf_load(at.x + at.j * LW_PANEL + v * LANES), own.at[v]);
            }
            add_product(x_gradient + at.j * LW_PANEL, given, x);
        }
        UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            float *out = x_gradient + at.i * LW_PANEL + v * LANES;
            vf_store(out, vf_load(out) + own.at[v]);
        }
    }
}

static void NAMED(series)(float *u, float *slopes, const int32_t *visible, size_t first, size_t rows)
{
    for (size_t row = 0; row < rows; row++) {
        UNROLL
        for (size_t c = 0; c < LW_PANEL; c += LANES) {
            size_t i = row * LW_PANEL + c;
            vi seen = (vi)vu_load(visible + c) > (int32_t)(first + row);
            vf score = vf_load(u + i);
            if (slopes) {
                vf_store(slopes + i, (vf)((vi)(vf_load(slopes + i) * score) & seen));
            }
            vf_store(u + i, (vf)((vi)vf_fma(0.5F * score, score, vf_splat(0.5F)) & seen));
        }
    }
}

void NAMED(lw_install_taylor)(lw_kernels *table)
{
    table->transpose = NAMED(transpose);
    table->expand = NAMED(expand);
    table->expand_back = NAMED(expand_back);
    table->series = NAMED(series);
}
