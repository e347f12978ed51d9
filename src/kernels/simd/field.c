/* Each kernel is a step over `n` values at `i`. EACH_VECTOR runs it on whole vectors, and then on the rest.
 */
#include "kernels/simd/simd.h"

#define EACH_VECTOR(length, step)                                                                            \
    do {                                                                                                     \
        size_t i = 0;                                                                                        \
        for (const size_t n = LANES; i + n <= (length); i += n) {                                            \
            step;                                                                                            \
        }                                                                                                    \
        const size_t n = (length)-i;                                                                         \
        if (n > 0) {                                                                                         \
            step;                                                                                            \
        }                                                                                                    \
    } while (0)

/* Zeros follow the n values. */
INLINE vf load_typed(const void *x, lw_type type, size_t i, size_t n)
{
    size_t bytes = lw_traits(type).block_bytes;
    const void *from = (const char *)x + i * bytes;
    vf padded = {0};
    if (n < LANES) {
        from = memcpy(&padded, from, n * bytes);
    }
    if (type == LW_F32) {
        return vf_load(from);
    }
    return type == LW_F16 ? vf_load_f16(from) : vf_load_bf16(from);
}

INLINE vf load(const float *x, size_t i, size_t n)
{
    return load_typed(x, LW_F32, i, n);
}

INLINE void store(float *out, size_t i, size_t n, vf x)
{
    if (n == LANES) {
        vf_store(out + i, x);
    } else {
        vf copy = x;
        memcpy(out + i, &copy, n * sizeof(float));
    }
}

INLINE void put(float *out, size_t i, size_t n, vf x, bool add)
{
    store(out, i, n, add ? load(out, i, n) + x : x);
}

INLINE vf magnitude(vf x)
{
    return (vf)((vi)x & INT32_MAX);
}

INLINE vf indices(size_t i)
{
    return vf_from_ints(vi_lanes() + (int32_t)i);
}

INLINE vf bell_at(lw_bell bell, size_t i)
{
    vf distance = (bell.whole + indices(i)) + bell.fraction;
    return vf_exp2_above(bell.factor * (distance * distance), LW_LEAST_NORMAL_LOG2);
}

static void NAMED(bell)(float *out, lw_bell bell, bool add, size_t length)
{
    EACH_VECTOR(length, put(out, i, n, bell_at(bell, i), add));
}

/* Four times the flux. */
INLINE vf flux(vf left, vf right, float speed)
{
    vf fastest = vf_max(vf_max(vf_splat(speed), magnitude(left)), magnitude(right));
    return vf_fma(fastest + fastest, left - right, vf_fma(left, left, right * right));
}

INLINE vf advanced(vf left, vf here, vf right, float ratio, float speed)
{
    return vf_fma(vf_splat(ratio / 4), flux(left, here, speed) - flux(here, right, speed), here);
}

static void NAMED(burgers)(float *out, const float *u, float ratio, float speed, size_t length)
{
    EACH_VECTOR(length, store(out, i, n,
                              advanced(load(u - 1, i, n), load(u, i, n), load(u + 1, i, n), ratio, speed)));
}

INLINE vf stencil_at(const lw_stencil *s, size_t i, size_t n)
{
    return vf_fma(vf_splat(s->x_factor), load(s->east, i, n) - load(s->west, i, n),
                  s->y_factor * (load(s->north, i, n) - load(s->south, i, n)));
}

static void NAMED(differences)(float *out, const lw_stencil *stencil, bool add, size_t length)
{
    lw_stencil s = *stencil; /* a copy that the stores cannot alias */
    EACH_VECTOR(length, put(out, i, n, stencil_at(&s, i, n), add));
}

static void NAMED(update)(float *w, float decay, const float *gains, const float *delta, size_t length)
{
    EACH_VECTOR(length, store(w, i, n, vf_fma(load(gains, i, n), load(delta, i, n), decay * load(w, i, n))));
}

INLINE void add_powers(vf totals[3], vf z, size_t n)
{
    z = vf_select(vi_lanes() < (int32_t)n, z, (vf){0});
    totals[0] += z;
    totals[1] = vf_fma(z, z, totals[1]);
    totals[2] = vf_fma(z * z, z, totals[2]);
}

static void NAMED(moments)(float sums[3], const float *x, float centre, float scale, size_t length)
{
    vf totals[3] = {0};
    EACH_VECTOR(length, add_powers(totals, (load(x, i, n) - centre) * scale, n));
    for (size_t power = 0; power < 3; power++) {
        sums[power] = vf_sum(totals[power]);
    }
}

INLINE vf bent(vf x, const lw_bend *b)
{
    vf z = vf_min(vf_max((x - b->centre) * b->scale, vf_splat(b->low)), vf_splat(b->high));
    return (z - b->curve * (z * z - 1)) * b->gain + b->shift;
}

static void NAMED(bend)(float *x, const lw_bend *bend, size_t length)
{
    lw_bend b = *bend;
    EACH_VECTOR(length, store(x, i, n, bent(load(x, i, n), &b)));
}

INLINE void add_mass(vf *mass, vf *moment, vf x, size_t i)
{
    vf above = vf_max(x - 0.5F, (vf){0});
    *mass += above;
    *moment = vf_fma(above, indices(i), *moment);
}

static float NAMED(centre)(const float *x, size_t length)
{
    vf tops = {0};
    EACH_VECTOR(length, tops = vf_max(tops, load(x, i, n)));
    float factor = lw_code_factor(1, vf_greatest(tops));
    vf mass = {0};
    vf moment = {0};
    EACH_VECTOR(length, add_mass(&mass, &moment, load(x, i, n) * factor, i));
    float total = vf_sum(mass);
    return total > 0 ? vf_sum(moment) / total : 0;
}

INLINE float largest_of(const void *x, lw_type type, size_t length)
{
    vi bits = {0};
    EACH_VECTOR(length, bits = vi_max(bits, (vi)magnitude(load_typed(x, type, i, n))));
    return lw_bits_float((uint32_t)vi_greatest(bits));
}

static float NAMED(largest)(const float *x, size_t length)
{
    return largest_of(x, LW_F32, length);
}

INLINE vi strays(vf x, vf least, vf greatest, float margin)
{
    vf range = greatest - least;
    vf slack = margin * range;
    return (range > 0) & ((x < least - slack) | (x > greatest + slack));
}

INLINE bool within_of(const void *x, lw_type type, lw_bounds b, size_t length)
{
    vi found = {0};
    if (b.least) {
        EACH_VECTOR(length, found |= strays(load_typed(x, type, i, n), load(b.least, i, n),
                                            load(b.greatest, i, n), b.margin));
    }
    return vi_greatest(found & 1) == 0 && isfinite(largest_of(x, type, length));
}

static bool NAMED(within)(const void *x, lw_type type, const lw_bounds *bounds, size_t length)
{
    if (type == LW_F32) {
        return within_of(x, LW_F32, *bounds, length);
    }
    return type == LW_F16 ? within_of(x, LW_F16, *bounds, length) : within_of(x, LW_BF16, *bounds, length);
}

INLINE vf add_square(vf sum, vf known, vf x)
{
    vf gap = vf_select((vi)magnitude(known) > (int32_t)lw_float_bits(INFINITY), (vf){0}, known - x);
    return vf_fma(gap, gap, sum);
}

INLINE float residual_of(const float *known, const void *x, lw_type type, float scale, size_t length)
{
    vf sum = {0};
    EACH_VECTOR(length, sum = add_square(sum, load(known, i, n), scale * load_typed(x, type, i, n)));
    return vf_sum(sum);
}

static float NAMED(residual)(const float *known, const void *x, lw_type type, float scale, size_t length)
{
    if (type == LW_F32) {
        return residual_of(known, x, LW_F32, scale, length);
    }
    return type == LW_F16 ? residual_of(known, x, LW_F16, scale, length)
                          : residual_of(known, x, LW_BF16, scale, length);
}

void NAMED(lw_install_field)(lw_kernels *table)
{
    table->field.bell = NAMED(bell);
    table->field.burgers = NAMED(burgers);
    table->field.differences = NAMED(differences);
    table->field.update = NAMED(update);
    table->field.moments = NAMED(moments);
    table->field.bend = NAMED(bend);
    table->field.centre = NAMED(centre);
    table->field.largest = NAMED(largest);
    table->field.within = NAMED(within);
    table->field.residual = NAMED(residual);
}
