#include <float.h>
#include <math.h>

#include "harness.h"

enum {
    TILE = LW_MOST_CELL_SCORES,
    ROWS = 3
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

static float capped_by(const harness *h, float score, float limit)
{
    float row[LW_PANEL] = {score};
    if (limit > 0 && score > -INFINITY) {
        h->tested->cap(row, limit, LW_PANEL); /* which has its own check */
    }
    return row[0];
}

static float *masked_scores(harness *h, size_t rows, size_t live, float size)
{
    float *scores = random_floats(h, rows * TILE, size);
    for (size_t i = 0; i < rows * TILE; i++) {
        scores[i] = i % TILE < live ? scores[i] : -INFINITY;
    }
    return scores;
}

/* Scores of any size, with those from `live` on masked. */
static void check_tokens(harness *h, size_t live, float size, float limit)
{
    float *scores = masked_scores(h, 1, live, size);
    float *weights = copy_floats(h, scores, TILE);
    lw_tile_sums got = h->tested->weigh(weights, limit, TILE);
    lw_tile_sums alone = h->tested->weigh(copy_floats(h, scores, TILE), limit, lw_round_up(live, LW_PANEL));
    expect_same(h, &alone, &got, sizeof got, "masked columns change no bit");

    double greatest = -INFINITY;
    double total = 0;
    for (size_t i = 0; i < TILE; i++) {
        float score = capped_by(h, scores[i], limit);
        double weight = exp2((double)(score - got.level));
        expect_near(h, weights[i], weight, 3 * FLT_EPSILON * weight + (i < live ? 0x1p-64 : 0), "weight");
        greatest = fmax(greatest, score);
        total += weight;
    }
    expect_near(h, got.level, ceil(greatest), 0, "level");
    expect_near(h, got.total, total, 1e-5 * total, "total");
}

static void check_cell_row(harness *h, const lw_cell_scores *t, const float *dots, size_t row)
{
    const float *weights = t->scores + row * TILE;
    const lw_short_row *scaled = &t->scaled[row];
    double total = 0;
    int greatest = 0;
    for (size_t i = 0; i < t->length; i++) {
        double score = capped_by(h, dots[i] * lw_f16_to_float(t->key_scales[i]), t->limit) +
                       fmin(t->variance_terms[row] * (1 - 1.0 / t->mass[i]), t->max_variance_term);
        double rounding = score > -INFINITY ? 3 * FLT_EPSILON * (fabs(score) + 32) : 0; /* of it as a float */
        double wanted = log2((double)t->mass[i]) + score - t->sums[row].level;
        if (weights[i] > 0) {
            expect_near(h, log2((double)weights[i]), wanted, rounding, "weight");
        } else {
            expect(h, wanted - rounding < -40, "only a tiny weight is 0");
        }
        expect_near(h, (float)scaled->items[i] * scaled->scale,
                    weights[i] * lw_f16_to_float(t->value_scales[i]), 0.51 * scaled->scale, "scaled weight");
        greatest = scaled->items[i] > greatest ? scaled->items[i] : greatest;
        total += weights[i];
    }
    expect(h, greatest >= INT16_MAX / 4, "the greatest has 13 bits");
    expect_near(h, t->sums[row].level, floorf(t->sums[row].level), 0, "level");
    expect_near(h, t->sums[row].total, total, 1e-5 * total, "total");
}

static void check_heat(harness *h, const lw_cell_scores *t)
{
    float factors[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        factors[row] = 1000 / t->sums[row].total;
    }
    uint32_t *heat = guarded(h, t->length, sizeof(uint32_t));
    uint32_t before = heat[0];
    h->tested->add_heat(heat, t->scores, TILE, factors, ROWS, t->length);
    for (size_t i = 0; i < t->length; i++) {
        double sum = 0;
        for (size_t row = 0; row < ROWS; row++) {
            sum += pow((double)t->scores[row * TILE + i] * factors[row], 2);
        }
        expect_near(h, heat[i] - before, sum, ROWS, "heat");
    }
}

static void check_cells(harness *h, size_t live, float size, float limit)
{
    float *dots = masked_scores(h, ROWS, live, size);
    float *mass = random_floats(h, TILE, 100);
    lw_f16 *scales = guarded(h, (size_t)2 * TILE, sizeof(lw_f16));
    for (size_t i = 0; i < TILE; i++) {
        mass[i] = 1 + (float)(i % 2) * fabsf(mass[i]);
        scales[i] = lw_float_to_f16(0.01F + fabsf(pick_float(h)));
        scales[TILE + i] = i % 7 == 3 ? 1 : lw_float_to_f16(fabsf(pick_float(h))) + 1;
    }
    const float variance_terms[ROWS] = {0, 9 * fabsf(pick_float(h)), 2};
    lw_tile_sums sums[ROWS + 1];
    lw_short_row scaled[ROWS + 1];
    lw_cell_scores tile = {copy_floats(h, dots, (size_t)ROWS * TILE),
                           ROWS,
                           lw_round_up(live, LW_PANEL),
                           scales,
                           scales + TILE,
                           mass,
                           variance_terms,
                           4,
                           limit,
                           sums,
                           scaled};
    h->tested->weigh_cells(&tile);
    for (size_t row = 0; row < ROWS; row++) {
        check_cell_row(h, &tile, dots + row * TILE, row);
    }
    check_heat(h, &tile);

    lw_cell_scores alone = {dots + TILE,        1, TILE,  scales,      scales + TILE, mass,
                            variance_terms + 1, 4, limit, sums + ROWS, scaled + ROWS};
    h->tested->weigh_cells(&alone);
    expect_same(h, sums + ROWS, sums + 1, sizeof *sums, "other rows and masked columns change no bit");
    expect_same(h, scaled[ROWS].items, scaled[1].items, tile.length * sizeof(int16_t), "nor any item");
}

static void run_weigh(const lw_kernels *kernels, const void *scores)
{
    float copy[TILE];
    memcpy(copy, scores, sizeof copy);
    (void)kernels->weigh(copy, 0, TILE);
}

void check_softmax(harness *h)
{
    const float sizes[] = {1, 30, 1000, 1e9F};
    for (size_t live = 1; live <= TILE; live++) {
        check_tokens(h, live, sizes[live % LW_COUNT(sizes)], live % 3 ? 0 : 72);
        check_cells(h, live, sizes[live % LW_COUNT(sizes)], live % 3 ? 0 : 72);
        release(h);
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
    float cost = 0.1F;
    (void)kernels->cheapest(&cost, partners);
}

/* Few distinct values, so that there are many ties, and all sums are exact. */
void check_cheapest(harness *h)
{
    const size_t count = 256;
    float *arrays[6];
    for (size_t i = 0; i < LW_COUNT(arrays); i++) {
        arrays[i] = guarded(h, count, sizeof(float));
    }
    lw_partners p = {9, 1, arrays[0], arrays[1], {arrays[2], arrays[3]}, {arrays[4], arrays[5]}, 0};
    for (p.count = 1; p.count < count; p.count++) {
        for (size_t i = 0; i < LW_COUNT(arrays) * count; i++) {
            arrays[i / count][i % count] = (float)pick(h, 1, 2);
        }
        const float limits[] = {INFINITY, 1, 2.0F / 3, 1.5F, 0.5F};
        float cost = limits[p.count % LW_COUNT(limits)];
        float least = cost;
        size_t first = p.count;
        for (size_t j = 0; j < p.count; j++) {
            float ward =
                (p.term + p.terms[j] - p.scales[0][j] * p.dots[0][j] - p.scales[1][j] * p.dots[1][j]) /
                (p.inverse_weight + p.inverse_weights[j]);
            first = ward < least ? j : first;
            least = fminf(least, ward);
        }
        expect(h, h->tested->cheapest(&cost, &p) == first && cost == least, "the first of the cheapest");
    }
    p.count = count - 1;
    measure(h, "cheapest", (double)p.count, "pair", run_cheapest, &p);
}
