#include "kernels/simd/simd.h"

static float NAMED(dot)(const float *a, const float *b, size_t length)
{
    vf sums[2] = {0};
    for (size_t i = 0; i < length; i += (size_t)2 * LANES) {
        sums[0] = vf_fma(vf_load(a + i), vf_load(b + i), sums[0]);
        sums[1] = vf_fma(vf_load(a + i + LANES), vf_load(b + i + LANES), sums[1]);
    }
    return vf_sum(sums[0] + sums[1]);
}

static float NAMED(rms_norm)(float *out, const float *x, const float *weight, size_t length, float epsilon)
{
    size_t padded = lw_round_up(length, LW_PANEL);
    for (size_t i = 0; i < padded; i += LANES) {
        vf_store(out + i, vf_load(x + i) * vf_load(weight + i));
    }
    return lw_rms_norm_scale(NAMED(dot)(x, x, padded), length, epsilon);
}

INLINE vi exceeds(vf x, float limit)
{
    return (vf)((vi)x & INT32_MAX) > limit;
}

INLINE vf clamped(vf x, float limit)
{
    return vf_select(exceeds(x, limit), (vf)((vi)vf_splat(limit) | ((vi)x & INT32_MIN)), x);
}

static void NAMED(clip)(float *out, const lw_clipped *row)
{
    lw_clipped r = *row; /* a copy that the stores cannot alias */
    for (size_t i = 0; i < r.length; i += LANES) {
        vf_store(out + i, clamped(vf_load(r.x + i) * r.scale, r.limit) * vf_load(r.gain + i));
    }
}

static void NAMED(clip_back)(float *gradient, float *gain_gradient, const lw_clipped *row)
{
    lw_clipped r = *row;
    for (size_t i = 0; i < r.length; i += LANES) {
        vf scaled = vf_load(r.x + i) * r.scale;
        vf given = vf_load(gradient + i);
        vf_store(gain_gradient + i, vf_fma(given, clamped(scaled, r.limit), vf_load(gain_gradient + i)));
        vf_store(gradient + i, vf_select(exceeds(scaled, r.limit), (vf){0}, given * vf_load(r.gain + i)));
    }
}

static void NAMED(gate)(float *x, const float *up, size_t length, lw_gate kind)
{
    for (size_t i = 0; i < length; i += LANES) {
        vf in = vf_load(x + i);
        vf slope = kind == LW_GATE_GELU ? vf_fma(vf_splat(LW_GELU_CUBIC), in * in, vf_splat(LW_GELU_LINEAR))
                                        : vf_splat(LW_LOG2_E);
        vf magnitude = (vf)((vi)(in * slope) & INT32_MAX);
        vf root = vf_exp2_above(-0.5F * magnitude, LW_LEAST_NORMAL_LOG2);
        vf top = vf_select(in < 0, in * root * root, in);
        vf_store(x + i, top / vf_fma(root, root, vf_splat(1)) * vf_load(up + i));
    }
}

static void NAMED(sigmoid_gate)(float *x, const float *gate, size_t length)
{
    for (size_t i = 0; i < length; i += LANES) {
        vf in = vf_load(gate + i);
        vf e = vf_exp2_above((vf)((vi)(in * LW_LOG2_E) | INT32_MIN), LW_LEAST_WEIGHT_LOG2);
        vf_store(x + i, vf_load(x + i) * vf_select(in < 0, e, vf_splat(1)) / (1 + e) + 0 * in);
    }
}

static void NAMED(gate_back)(float *x, float *up, const float *gradient, size_t length, lw_gate kind)
{
    float linear = kind == LW_GATE_GELU ? LW_GELU_LINEAR : LW_LOG2_E;
    float cubic = kind == LW_GATE_GELU ? LW_GELU_CUBIC : 0;
    for (size_t i = 0; i < length; i += LANES) {
        vf whole = vf_load(x + i);
        vf in = clamped(whole, LW_GATE_REACH);
        vf bend = cubic * (in * in);
        vf e = vf_exp2_above((vf)((vi)(in * (linear + bend)) | INT32_MIN), LW_LEAST_WEIGHT_LOG2);
        vf share = 1 / (1 + e);
        vf sigmoid = vf_select(in < 0, e * share, share);
        vf slope = vf_fma(in * (linear + 3 * bend) * (1 / LW_LOG2_E), e * share * share, sigmoid);
        vf given = vf_load(gradient + i);
        vf_store(x + i, given * vf_load(up + i) * slope);
        vf_store(up + i, given * (whole * sigmoid));
    }
}

static void NAMED(cap)(float *x, float limit, size_t length)
{
    for (size_t i = 0; i < length; i += LANES) {
        vf_store(x + i, vf_capped(vf_load(x + i), limit));
    }
}

static void NAMED(blend)(float *y, float y_factor, const float *x, float x_factor, size_t length)
{
    for (size_t i = 0; i < length; i += LANES) {
        vf_store(y + i, vf_fma(vf_splat(x_factor), vf_load(x + i), y_factor * vf_load(y + i)));
    }
}

static void NAMED(scale)(float *x, float factor, size_t length)
{
    for (size_t i = 0; i < length; i += LANES) {
        vf_store(x + i, factor * vf_load(x + i));
    }
}

static void NAMED(widen)(float *out, const lw_f16 *x, size_t length)
{
    for (size_t i = 0; i < length; i += LANES) {
        vf_store(out + i, vf_load_f16(x + i));
    }
}

static void NAMED(narrow)(lw_f16 *out, const float *x, size_t length)
{
    for (size_t i = 0; i < length; i += LANES) {
        vf_store_f16(out + i, vf_load(x + i));
    }
}

void NAMED(lw_install_rows)(lw_kernels *table)
{
    table->rms_norm = NAMED(rms_norm);
    table->clip = NAMED(clip);
    table->clip_back = NAMED(clip_back);
    table->gate = NAMED(gate);
    table->sigmoid_gate = NAMED(sigmoid_gate);
    table->gate_back = NAMED(gate_back);
    table->cap = NAMED(cap);
    table->blend = NAMED(blend);
    table->scale = NAMED(scale);
    table->dot = NAMED(dot);
    table->widen = NAMED(widen);
    table->narrow = NAMED(narrow);
}
