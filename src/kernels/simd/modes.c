/* The row, continued as an odd function, is 32 pairs of strands. Each lane takes one place of the first of
 * each pair, and the second is its mirror image. A lane's real Fourier transform is in half-complex order:
 * the cosine sum of frequency r at r, and its sine sum at 32 - r. */
#include "kernels/simd/simd.h"

enum {
    HALF = LW_STRANDS / 2
};

INLINE size_t reversed_bits(size_t a)
{
    return (a & 1) << 4 | (a & 2) << 2 | (a & 4) | (a & 8) >> 2 | (a & 16) >> 4;
}

/* Where the lanes of pair `a` start. From HALF on they run backwards, and are negated. */
INLINE size_t start_of(size_t a, size_t strand, size_t place)
{
    return a < HALF ? 2 * a * strand + place : 2 * (LW_STRANDS - a) * strand - place - LANES;
}

INLINE vf mirrored(vf x, size_t a)
{
    return a < HALF ? x : -(vf)vi_exchange((vi)x, LANES - 1);
}

/* Joins the transforms in the two halves of h[0..size), or is the transpose of that. */
INLINE void join(vf *h, size_t size, bool transposed)
{
    size_t half = size / 2;
    vf first = h[0];
    h[0] = first + h[half];
    h[half] = first - h[half];
    UNROLL
    for (size_t k = 1; k < size / 4; k++) {
        vf c = vf_splat(lw_strand_cosine(k * (LW_STRANDS / size)));
        vf s = vf_splat(lw_strand_sine(k * (LW_STRANDS / size)));
        vf w = h[k];
        vf x = h[half - k];
        vf y = h[half + k];
        vf z = h[size - k];
        if (transposed) {
            h[k] = w + x;
            h[half - k] = z - y;
            h[half + k] = vf_fma(c, w - x, s * (z + y));
            h[size - k] = vf_fma(c, z + y, -s * (w - x));
        } else {
            vf real = vf_fma(c, y, -s * z);
            vf imaginary = vf_fma(c, z, s * y);
            h[k] = w + real;
            h[half - k] = w - real;
            h[half + k] = imaginary - x;
            h[size - k] = imaginary + x;
        }
    }
}

INLINE void stage(vf h[LW_STRANDS], size_t size, bool transposed)
{
    UNROLL
    for (size_t start = 0; start < LW_STRANDS; start += size) {
        join(h + start, size, transposed);
    }
}

INLINE void transform(vf h[LW_STRANDS], bool transposed)
{
    stage(h, transposed ? 32 : 2, transposed);
    stage(h, transposed ? 16 : 4, transposed);
    stage(h, 8, transposed);
    stage(h, transposed ? 4 : 16, transposed);
    stage(h, transposed ? 2 : 32, transposed);
}

/* Lane i gets the sum of the lanes of x[i]. */
INLINE vf sum_each(vf x[LANES])
{
    UNROLL
    for (size_t level = 0; level < (size_t)__builtin_ctz(LANES); level++) {
        size_t distance = (size_t)1 << level;
        vi upper = (vi_lanes() & (int32_t)distance) != 0;
        UNROLL
        for (size_t i = 0; i < LANES / 2; i++) {
            if (i < LANES / (2 * distance)) {
                vf other = (vf)vi_exchange((vi)vf_select(upper, x[2 * i], x[2 * i + 1]), distance);
                x[i] = vf_select(upper, x[2 * i + 1], x[2 * i]) + other;
            }
        }
    }
    return x[0];
}

/* A mode's frequency across the strands, up to HALF, and the sign that its sine sum then has. */
INLINE size_t frequency_of(size_t mode)
{
    size_t r = (mode + 1) % LW_STRANDS;
    return r <= HALF ? r : LW_STRANDS - r;
}

INLINE vf signed_for(size_t mode, vf x)
{
    return (mode + 1) % LW_STRANDS <= HALF ? x : -x;
}

static void NAMED(to_modes)(float sums[LW_MODES], const float *row, const lw_modes *modes)
{
    vf spectra[LW_STRAND_STEP / LANES][LW_STRANDS];
    KEEP_ROLLED
    for (size_t v = 0; v < LW_STRAND_STEP / LANES; v++) {
        vf h[LW_STRANDS];
        UNROLL
        for (size_t a = 0; a < LW_STRANDS; a++) {
            h[reversed_bits(a)] =
                mirrored(vf_load(row + start_of(a, modes->strand, modes->first + v * LANES)), a);
        }
        transform(h, false);
        UNROLL
        for (size_t r = 0; r < LW_STRANDS; r++) {
            spectra[v][r] = h[r];
        }
    }
    KEEP_ROLLED
    for (size_t period = 0; period < LW_MODES; period += LW_STRANDS) {
        vf terms[LANES];
        UNROLL
        for (size_t mode = 0; mode < LW_STRANDS; mode++) {
            size_t r = frequency_of(mode);
            vf sum = {0};
            UNROLL
            for (size_t v = 0; v < LW_STRAND_STEP / LANES; v++) {
                sum = vf_fma(spectra[v][r], vf_load(&modes->sines[period + mode][v * LANES]), sum);
                if (r % HALF != 0) {
                    sum = vf_fma(signed_for(mode, spectra[v][LW_STRANDS - r]),
                                 vf_load(&modes->cosines[period + mode][v * LANES]), sum);
                }
            }
            terms[mode % LANES] = sum;
            if (mode % LANES == LANES - 1) {
                float *to = sums + period + mode + 1 - LANES;
                vf_store(to, vf_load(to) + sum_each(terms));
            }
        }
    }
}

static void NAMED(from_modes)(float *row, const float coefficients[LW_MODES], const lw_modes *modes, bool add)
{
    KEEP_ROLLED
    for (size_t v = 0; v < LW_STRAND_STEP / LANES; v++) {
        vf h[LW_STRANDS] = {0};
        KEEP_ROLLED
        for (size_t period = 0; period < LW_MODES; period += LW_STRANDS) {
            UNROLL
            for (size_t mode = 0; mode < LW_STRANDS; mode++) {
                size_t r = frequency_of(mode);
                vf c = vf_splat(coefficients[period + mode]);
                h[r] = vf_fma(c, vf_load(&modes->sines[period + mode][v * LANES]), h[r]);
                if (r % HALF != 0) {
                    vf cosines = vf_load(&modes->cosines[period + mode][v * LANES]);
                    h[LW_STRANDS - r] = vf_fma(signed_for(mode, c), cosines, h[LW_STRANDS - r]);
                }
            }
        }
        transform(h, true);
        UNROLL
        for (size_t a = 0; a < LW_STRANDS; a++) {
            float *to = row + start_of(a, modes->strand, modes->first + v * LANES);
            vf x = mirrored(h[reversed_bits(a)], a);
            vf_store(to, add ? vf_load(to) + x : x);
        }
    }
}

void NAMED(lw_install_modes)(lw_kernels *table)
{
    table->field.to_modes = NAMED(to_modes);
    table->field.from_modes = NAMED(from_modes);
}
