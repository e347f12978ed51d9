#include <float.h>
#include <math.h>

#include "harness.h"

enum {
    TILE = 128
};

typedef struct rotation {
    float *sines;
    float *cosines;
    uint32_t *phases;
    float *x;
    float *out;
    size_t pairs;
} rotation;

static void run_angles(const lw_kernels *kernels, const void *argument)
{
    const rotation *t = argument;
    kernels->sincos(t->sines, t->cosines, t->phases, t->pairs);
    kernels->rotate(t->out, t->x, t->sines, t->cosines, 2 * t->pairs);
}

void check_angles(harness *h)
{
    const size_t pairs = 2048 + 16;
    rotation t = {guarded(h, pairs, sizeof(float)),     guarded(h, pairs, sizeof(float)),
                  guarded(h, pairs, sizeof(uint32_t)),  random_floats(h, 2 * pairs, 1),
                  guarded(h, 2 * pairs, sizeof(float)), pairs};
    for (size_t i = 0; i < pairs; i++) {
        uint32_t near_an_eighth = (uint32_t)((i / 3) << 29) + (uint32_t)(i % 3) - 1;
        t.phases[i] = i < 24 ? near_an_eighth : (uint32_t)lw_random_next(&h->random);
    }
    run_angles(h->tested, &t);
    for (size_t i = 0; i < pairs; i++) {
        double sine = sin(t.phases[i] * 0x1p-31 * M_PI);
        double cosine = cos(t.phases[i] * 0x1p-31 * M_PI);
        expect_near(h, t.sines[i], sine, 1.5 * FLT_EPSILON, "sine");
        expect_near(h, t.cosines[i], cosine, 1.5 * FLT_EPSILON, "cosine");
        expect_near(h, t.out[i], t.x[i] * cosine - t.x[i + pairs] * sine, 4 * FLT_EPSILON, "rotate");
        expect_near(h, t.out[i + pairs], t.x[i + pairs] * cosine + t.x[i] * sine, 4 * FLT_EPSILON, "rotate");
    }
    measure(h, "sincos and rotate", (double)pairs, "pair", run_angles, &t);
}

/* Scores of any size, with those from `live` on masked. */
static void check_tile(harness *h, size_t live, float size, bool with_cells, float limit)
{
    float *scores = random_floats(h, TILE, size);
    float *mass = random_floats(h, TILE, 100);
    lw_f16 *scales = guarded(h, (size_t)2 * TILE, sizeof(lw_f16));
    float *scaled = guarded(h, TILE, sizeof(float));
    lw_cell_terms cells = {scales, scales + TILE, mass, 9 * pick_float(h), 4, scaled};
    for (size_t i = 0; i < TILE; i++) {
        mass[i] = 1 + (float)(i % 2) * fabsf(mass[i]);
        scales[i] = lw_float_to_f16(0.01F + fabsf(pick_float(h)));
        scales[TILE + i] = lw_float_to_f16(fabsf(pick_float(h)));
        scores[i] = i < live ? scores[i] : -INFINITY;
    }
    float *weights = copy_floats(h, scores, TILE);
    float *shorter = copy_floats(h, scores, TILE);
    lw_tile_sums got = h->tested->weigh(weights, limit, with_cells ? &cells : NULL, TILE);
    lw_tile_sums alone =
        h->tested->weigh(shorter, limit, with_cells ? &cells : NULL, lw_round_up(live, LW_PANEL));
    expect_same(h, &alone, &got, sizeof got, "masked columns change no bit");

    double greatest = -INFINITY;
    double total = 0;
    for (size_t i = 0; i < TILE; i++) {
        float score = scores[i] * (with_cells ? lw_f16_to_float(scales[i]) : 1);
        if (limit > 0 && i < live) {
            float row[LW_PANEL] = {score};
            h->tested->cap(row, limit, LW_PANEL); /* which has its own check */
            score = row[0];
        }
        if (with_cells) {
            score += fminf(cells.variance_term - cells.variance_term / mass[i], cells.max_variance_term);
            expect_near(h, scaled[i], weights[i] * lw_f16_to_float(scales[TILE + i]), 0, "scaled weight");
        }
        double times = with_cells ? mass[i] : 1;
        double weight = times * exp2((double)(score - got.level));
        expect_near(h, weights[i], weight, 3 * FLT_EPSILON * weight + (i < live ? times * 0x1p-64 : 0),
                    "weight");
        greatest = fmax(greatest, score);
        total += weight;
    }
    expect_near(h, got.level, ceil(greatest), 0, "level");
    expect_near(h, got.total, total, 1e-5 * total, "total");

    uint32_t *heat = guarded(h, TILE, sizeof(uint32_t));
    uint32_t before = heat[0];
    h->tested->add_heat(heat, weights, 1000 / got.total, TILE);
    for (size_t i = 0; i < TILE; i++) {
        expect_near(h, heat[i] - before, pow(1000.0 * weights[i] / got.total, 2), 1, "heat");
    }
    release(h);
}

static void run_weigh(const lw_kernels *kernels, const void *scores)
{
    float copy[TILE];
    memcpy(copy, scores, sizeof copy);
    (void)kernels->weigh(copy, 0, NULL, TILE);
}

void check_softmax(harness *h)
{
    const float sizes[] = {1, 30, 1000, 1e9F};
    for (size_t live = 1; live <= TILE; live++) {
        check_tile(h, live, sizes[live / 2 % LW_COUNT(sizes)], live % 2, live % 3 ? 0 : 72);
    }

    const size_t count = 1024 + 16;
    float *x = random_floats(h, count, 40);
    float *out = guarded(h, count, sizeof(float));
    for (size_t i = 0; i < count; i++) {
        x[i] = fabsf(x[i]);
    }
    h->tested->decay(out, x, -2, count);
    for (size_t i = 0; i < count; i++) {
        expect_near(h, out[i], exp2(-2.0 * x[i]), 2 * FLT_EPSILON * exp2(-2.0 * x[i]) + 0x1p-64, "decay");
    }
    measure(h, "weigh", TILE, "score", run_weigh, x);
}

static void run_cheapest(const lw_kernels *kernels, const void *partners)
{
    float cost = 0;
    (void)kernels->cheapest(&cost, partners);
}

/* Few distinct values, so that there are many ties. */
void check_cheapest(harness *h)
{
    const size_t count = 256;
    float *dots = guarded(h, count, sizeof(float));
    float *norms = guarded(h, count, sizeof(float));
    float *inverse_weights = guarded(h, count, sizeof(float));
    lw_partners p = {dots, norms, inverse_weights, 0};
    for (p.self = 1; p.self < count; p.self++) {
        for (size_t j = 0; j < count; j++) {
            dots[j] = (float)pick(h, 0, 3);
            norms[j] = (float)pick(h, 4, 8);
            inverse_weights[j] = 1 / (float)pick(h, 1, 2);
        }
        float cost = 0;
        size_t best = h->tested->cheapest(&cost, &p);
        expect(h, best < p.self, "the partner is older");
        for (size_t j = 0; j < p.self; j++) {
            float ward =
                (norms[p.self] + norms[j] - 2 * dots[j]) / (inverse_weights[p.self] + inverse_weights[j]);
            expect(h, j == best ? ward == cost : ward > cost || (ward == cost && j > best),
                   "the first of the cheapest");
        }
    }
    p.self = count - 1;
    measure(h, "cheapest", (double)p.self, "pair", run_cheapest, &p);
}
