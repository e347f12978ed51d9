#include "kernels/install.h"
#include "kernels/plain/horner.h"

static float dot_plain(const float *a, const float *b, size_t length)
{
    float sum = 0;
    for (size_t i = 0; i < length; i++) {
        sum += a[i] * b[i];
    }
    return sum;
}

static float rms_norm_plain(float *out, const float *x, const float *weight, size_t length, float epsilon)
{
    for (size_t i = 0; i < lw_round_up(length, LW_PANEL); i++) {
        out[i] = x[i] * weight[i];
    }
    return lw_rms_norm_scale(dot_plain(x, x, length), length, epsilon);
}

static float clamped(float x, float limit)
{
    return fabsf(x) > limit ? copysignf(limit, x) : x;
}

static void clip_plain(float *out, const lw_clipped *row)
{
    for (size_t i = 0; i < row->length; i++) {
        out[i] = clamped(row->x[i] * row->scale, row->limit) * row->gain[i];
    }
}

static void clip_back_plain(float *gradient, float *gain_gradient, const lw_clipped *row)
{
    for (size_t i = 0; i < row->length; i++) {
        float scaled = row->x[i] * row->scale;
        gain_gradient[i] += gradient[i] * clamped(scaled, row->limit);
        gradient[i] = fabsf(scaled) > row->limit ? 0 : gradient[i] * row->gain[i];
    }
}

/* With e = 2^-|z|, sigmoid(z) is 1 / (1 + e) or e / (1 + e), and nothing overflows. The root of e is applied
 * twice, since x * e is a normal float some way beyond where e is. */
static void gate_plain(float *x, const float *up, size_t length, lw_gate kind)
{
    for (size_t i = 0; i < length; i++) {
        float slope = kind == LW_GATE_GELU ? LW_GELU_CUBIC * (x[i] * x[i]) + LW_GELU_LINEAR : LW_LOG2_E;
        float root = exp2_above(-0.5F * fabsf(x[i] * slope), LW_LEAST_NORMAL_LOG2);
        float top = x[i] < 0 ? x[i] * root * root : x[i];
        x[i] = top / (root * root + 1) * up[i];
    }
}

/* The sigmoid's derivative is e / (1 + e)^2 on either side. */
static void sigmoid_gate_plain(float *x, const float *gate, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        x[i] = x[i] / (1 + expf(-gate[i])) + 0 * gate[i];
    }
}

static void gate_back_plain(float *x, float *up, const float *gradient, size_t length, lw_gate kind)
{
    float linear = kind == LW_GATE_GELU ? LW_GELU_LINEAR : LW_LOG2_E;
    float cubic = kind == LW_GATE_GELU ? LW_GELU_CUBIC : 0;
    for (size_t i = 0; i < length; i++) {
        float in = clamped(x[i], LW_GATE_REACH);
        float bend = cubic * (in * in);
        float e = exp2_above(-fabsf(in * (linear + bend)), LW_LEAST_WEIGHT_LOG2);
        float share = 1 / (1 + e);
        float sigmoid = in < 0 ? e * share : share;
        float slope = sigmoid + in * (linear + 3 * bend) * (1 / LW_LOG2_E) * (e * share * share);
        float activation = x[i] * sigmoid;
        x[i] = gradient[i] * up[i] * slope;
        up[i] = gradient[i] * activation;
    }
}

static void cap_plain(float *x, float limit, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        x[i] = capped(x[i], limit);
    }
}

static void blend_plain(float *y, float y_factor, const float *x, float x_factor, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        y[i] = y_factor * y[i] + x_factor * x[i];
    }
}

static void scale_plain(float *x, float factor, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        x[i] *= factor;
    }
}

static void widen_plain(float *out, const lw_f16 *x, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        out[i] = lw_f16_to_float(x[i]);
    }
}

static void narrow_plain(lw_f16 *out, const float *x, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        out[i] = lw_float_to_f16(x[i]);
    }
}

void lw_install_rows_plain(lw_kernels *table)
{
    table->rms_norm = rms_norm_plain;
    table->clip = clip_plain;
    table->clip_back = clip_back_plain;
    table->gate = gate_plain;
    table->sigmoid_gate = sigmoid_gate_plain;
    table->gate_back = gate_back_plain;
    table->cap = cap_plain;
    table->blend = blend_plain;
    table->scale = scale_plain;
    table->dot = dot_plain;
    table->widen = widen_plain;
    table->narrow = narrow_plain;
}
