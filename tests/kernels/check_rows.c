#include <float.h>
#include <math.h>

#include "harness.h"

enum {
    TIMED = 1024
};

typedef struct arrays {
    float *x;
    float *y;
    float *z;
} arrays;

static arrays timed_arrays(harness *h)
{
    return (arrays){random_floats(h, TIMED, 1), random_floats(h, TIMED, 1), random_floats(h, TIMED, 1)};
}

static void run_gate(const lw_kernels *kernels, const void *argument)
{
    const arrays *a = argument;
    memcpy(a->z, a->x, TIMED * sizeof(float));
    kernels->gate(a->z, a->y, TIMED, LW_GATE_SILU);
}

/* Over floats of every magnitude. The error of z is relative, so the result's grows with it until that
 * underflows. */
void check_gate(harness *h)
{
    const size_t count = 1 << 16;
    float *x = guarded(h, count, sizeof(float));
    float *up = guarded(h, count, sizeof(float));
    for (size_t i = 0; i < count; i++) {
        float any = lw_bits_float((uint32_t)(i << 16 | pick(h, 0, 0xFFFF)));
        x[i] = isfinite(any) ? any : copysignf(FLT_MAX, any);
        up[i] = i % 2 ? -0.5F : 1;
    }
    for (lw_gate kind = LW_GATE_SILU; kind <= LW_GATE_GELU; kind++) {
        float *got = copy_floats(h, x, count);
        h->tested->gate(got, up, count, kind);
        for (size_t i = 0; i < count; i++) {
            double in = x[i];
            double z = kind == LW_GATE_SILU ? in : 2 * sqrt(2 / M_PI) * (in + 0.044715 * in * in * in);
            double wanted = in / (1 + exp(-z)) * up[i];
            expect_near(h, got[i], wanted, fabs(wanted) * FLT_EPSILON * (5 + 3 * fmax(-z, 0)) + 0x1p-147,
                        "gate");
        }
        got[0] = NAN;
        h->tested->gate(got, up, LW_PANEL, kind);
        expect(h, isnan(got[0]), "a NaN is not hidden");
    }
    arrays a = timed_arrays(h);
    measure(h, "gate", TIMED, "value", run_gate, &a);
}

static void run_cap(const lw_kernels *kernels, const void *argument)
{
    const arrays *a = argument;
    kernels->cap(a->x, 30, TIMED);
}

void check_cap(harness *h)
{
    for (int exponent = -30; exponent <= 120; exponent += 3) {
        float limit = exponent % 2 ? 30 : 0.5F;
        float *x = random_floats(h, TIMED, ldexpf(1, exponent));
        float *got = copy_floats(h, x, TIMED);
        h->tested->cap(got, limit, TIMED);
        for (size_t i = 0; i < TIMED; i++) {
            expect_near(h, got[i], limit * tanh((double)x[i] / limit), 2 * FLT_EPSILON * limit, "cap");
        }
        release(h);
    }
    float bad[LW_PANEL] = {NAN, INFINITY, -INFINITY};
    h->tested->cap(bad, 30, LW_PANEL);
    expect(h, isnan(bad[0]) && isnan(bad[1]) && isnan(bad[2]), "what is not finite is not hidden");
    arrays a = timed_arrays(h);
    measure(h, "cap", TIMED, "value", run_cap, &a);
}

static void run_rms_norm(const lw_kernels *kernels, const void *argument)
{
    const arrays *a = argument;
    (void)kernels->rms_norm(a->z, a->x, a->y, TIMED, 1e-5F);
}

void check_rms_norm(harness *h)
{
    for (int exponent = -20; exponent <= 20; exponent++) {
        size_t length = pick(h, 1, 300);
        size_t padded = lw_round_up(length, LW_PANEL);
        float *x = random_floats(h, padded, ldexpf(1, exponent));
        memset(x + length, 0, (padded - length) * sizeof(float));
        float *gain = random_floats(h, padded, 2);
        float *out = guarded(h, padded, sizeof(float));
        float epsilon = exponent % 2 ? 1e-5F : 1e-6F;
        double scale = h->tested->rms_norm(out, x, gain, length, epsilon);

        double squares = 0;
        for (size_t i = 0; i < padded; i++) {
            squares += (double)x[i] * x[i];
            expect_near(h, out[i], x[i] * gain[i], 0, "normed value");
        }
        expect_near(h, scale * sqrt(squares / (double)length + epsilon), 1, 1e-5, "RMSNorm's scale");
        x[0] = 1e30F;
        expect(h, isnan(h->tested->rms_norm(out, x, gain, length, epsilon)), "an overflow is not hidden");
        release(h);
    }
    arrays a = timed_arrays(h);
    measure(h, "rms_norm", TIMED, "value", run_rms_norm, &a);
}

static void run_linear(const lw_kernels *kernels, const void *argument)
{
    const arrays *a = argument;
    kernels->blend(a->z, 0.5F, a->x, kernels->dot(a->x, a->y, TIMED), TIMED);
    kernels->scale(a->z, 0.5F, TIMED);
}

void check_linear(harness *h)
{
    for (size_t length = LW_PANEL; length <= 320; length += LW_PANEL) {
        float *x = random_floats(h, length, 1);
        float *y = random_floats(h, length, 1);
        float *blended = copy_floats(h, y, length);
        float *scaled = copy_floats(h, y, length);
        h->tested->blend(blended, 0.3F, x, -1.7F, length);
        h->tested->scale(scaled, 0.3F, length);
        double dot = 0;
        for (size_t i = 0; i < length; i++) {
            dot += (double)x[i] * y[i];
            expect_near(h, blended[i], 0.3 * y[i] - 1.7 * x[i], 4 * FLT_EPSILON, "blend");
            expect_near(h, scaled[i], 0.3F * y[i], 0, "scale");
        }
        expect_near(h, h->tested->dot(x, y, length), dot, (double)length * FLT_EPSILON, "dot");
        release(h);
    }
    arrays a = timed_arrays(h);
    measure(h, "dot, blend and scale", TIMED, "value", run_linear, &a);
}

static void run_f16(const lw_kernels *kernels, const void *argument)
{
    const arrays *a = argument;
    kernels->narrow((lw_f16 *)a->y, a->x, TIMED);
    kernels->widen(a->z, (const lw_f16 *)a->y, TIMED);
}

/* Every finite half by its definition, and every tie between two. */
void check_f16(harness *h)
{
    const size_t count = 0x7C00;
    lw_f16 *f16s = guarded(h, count, sizeof(lw_f16));
    lw_f16 *back = guarded(h, count, sizeof(lw_f16));
    float *floats = guarded(h, count, sizeof(float));
    for (unsigned sign = 0; sign <= 0x8000; sign += 0x8000) {
        for (size_t i = 0; i < count; i++) {
            f16s[i] = (lw_f16)(sign | i);
        }
        h->tested->widen(floats, f16s, count);
        h->tested->narrow(back, floats, count);
        expect_same(h, back, f16s, count * sizeof(lw_f16), "f16 values survive a round trip");
        for (size_t i = 0; i < count; i++) {
            double step = ldexp(sign ? -1 : 1, (int)lw_max(i >> 10, 1) - 25);
            expect_near(h, floats[i], step * (double)(i < 1024 ? i : 1024 + i % 1024), 0, "widen");
            floats[i] += (float)(step / 2);
        }
        h->tested->narrow(back, floats, count);
        for (size_t i = 0; i < count; i++) {
            expect(h, back[i] == (sign | (i + i % 2)), "ties go to even, and the last to infinity");
        }
    }
    arrays a = timed_arrays(h);
    measure(h, "narrow and widen", TIMED, "value", run_f16, &a);
}
