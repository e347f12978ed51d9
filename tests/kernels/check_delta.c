#include <math.h>

#include "harness.h"

enum {
    STRIDE = 2 * 256 + LW_PANEL /* a query, a key and a value */
};

static void run_strip(const lw_kernels *kernels, const void *strip)
{
    kernels->delta_rule(strip);
}

static lw_delta_strip random_strip(harness *h, size_t key_size, size_t tokens)
{
    float *rows = random_floats(h, tokens * STRIDE, 1 / sqrtf((float)key_size));
    float *factors = random_floats(h, 2 * tokens, 1);
    for (size_t i = 0; i < 2 * tokens; i++) {
        factors[i] = fabsf(factors[i]);
    }
    return (lw_delta_strip){.state = random_floats(h, key_size * LW_PANEL, 1),
                            .key_size = key_size,
                            .out = random_floats(h, tokens * LW_PANEL, 1),
                            .out_stride = LW_PANEL,
                            .q = rows,
                            .k = rows + key_size,
                            .v = rows + 2 * key_size,
                            .stride = STRIDE,
                            .decays = factors,
                            .betas = factors + tokens,
                            .tokens = tokens};
}

static lw_delta_strip copy_of(harness *h, lw_delta_strip strip)
{
    strip.state = copy_floats(h, strip.state, strip.key_size * LW_PANEL);
    strip.out = copy_floats(h, strip.out, strip.tokens * LW_PANEL);
    return strip;
}

/* With beta = 1, a key of unit length then reads back just its value, whatever was there. */
static void check_closed_form(harness *h)
{
    lw_delta_strip strip = random_strip(h, 64, 1);
    float key[64];
    for (size_t i = 0; i < LW_COUNT(key); i++) {
        key[i] = pick(h, 0, 1) ? 0.125F : -0.125F;
    }
    strip.q = strip.k = key;
    strip.betas = (const float[]){1};
    h->tested->delta_rule(&strip);
    for (size_t i = 0; i < LW_PANEL; i++) {
        expect_near(h, strip.out[i], strip.v[i], 1e-5, "the value that was written");
    }
    release(h);
}

void check_delta_rule(harness *h)
{
    check_closed_form(h);
    for (size_t key_size = LW_PANEL; key_size <= 256; key_size += LW_PANEL) {
        lw_delta_strip strip = random_strip(h, key_size, pick(h, 1, 128));
        lw_delta_strip plain = copy_of(h, strip);
        lw_delta_strip alone = copy_of(h, strip);
        h->tested->delta_rule(&strip);
        h->plain->delta_rule(&plain);
        for (size_t i = 0; i < strip.tokens * LW_PANEL; i++) {
            expect_near(h, strip.out[i], plain.out[i], 1e-5, "an output");
        }
        for (size_t t = 0; t < strip.tokens; t++) {
            h->tested->delta_rule(&(lw_delta_strip){
                alone.state, key_size, alone.out + t * LW_PANEL, LW_PANEL, strip.q + t * STRIDE,
                strip.k + t * STRIDE, strip.v + t * STRIDE, STRIDE, strip.decays + t, strip.betas + t, 1});
        }
        expect_same(h, alone.out, strip.out, strip.tokens * LW_PANEL * sizeof(float),
                    "a token alone has the same bits");
        expect_same(h, alone.state, strip.state, key_size * LW_PANEL * sizeof(float),
                    "and leaves the same state");
        release(h);
    }
    lw_delta_strip strip = random_strip(h, 128, 128);
    measure(h, "delta rule, 128 x 128 x 32", 7.0 * 128 * 128 * LW_PANEL, "FLOP", run_strip, &strip);
}

void check_sigmoid_gate(harness *h)
{
    const size_t length = 1024;
    float *gates = random_floats(h, length, 20);
    float *before = random_floats(h, length, 3);
    gates[0] = NAN;
    gates[1] = INFINITY;
    gates[2] = -1e30F;
    float *x = copy_floats(h, before, length);
    h->tested->sigmoid_gate(x, gates, length);
    expect(h, isnan(x[0]) && isnan(x[1]), "a gate that is not finite shows");
    for (size_t i = 2; i < length; i++) {
        expect_near(h, x[i], before[i] / (1 + exp(-(double)gates[i])), 2e-6, "a gated value");
    }
}
