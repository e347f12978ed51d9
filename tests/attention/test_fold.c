/* Folding, against the formulas of docs/attention.md in double precision. A rounding difference can change
 * which cells merge, so each step is checked from the state that it starts with. */
#include <math.h>
#include <stdlib.h>

#include "rig.h"

enum {
    SIZE = 32, /* of a head: no padding */
    GROUP = 2,
    WINDOW = 128,
    CELLS = 160,
    POINTS = CELLS + LW_BLOCK,
    SAMPLED = 96 /* positions of a block whose queries the choice of merges sees */
};

typedef struct point {
    vector key;
    vector value;
    double mass;
    double centre;
    double variance;
    double heat;
} point;

static rig *folding_rig(size_t tokens, size_t horizon)
{
    return rig_create((lw_wave_shape){.heads = 1,
                                      .group = GROUP,
                                      .sinks = LW_SINKS,
                                      .window = WINDOW,
                                      .cells = CELLS,
                                      .horizon = horizon},
                      SIZE, tokens, 2);
}

/* The cells and then the tokens from the window's edge on, `count` in all. The state is at the start of a
 * block. */
static point *read_points(const rig *r, size_t count)
{
    point *points = lw_alloc(count, sizeof(point));
    lw_head head = lw_wave_head(&r->wave, 0);
    for (size_t i = 0; i < CELLS; i++) {
        size_t slot = i;
        lw_half value[SIZE];
        lw_tile tile = lw_tile_at(&r->wave.shape, &head, slot);
        lw_tile_get_value(value, &tile, SIZE, slot);
        points[i] = (point){.mass = head.mass[slot],
                            .centre = (double)r->wave.seen - head.age[slot],
                            .variance = head.variance[slot],
                            .heat = head.heat[slot]};
        for (size_t j = 0; j < SIZE; j++) {
            points[i].key.at[j] = lw_half_to_float(head.mean_keys[slot * SIZE + j]);
            points[i].value.at[j] = lw_half_to_float(value[j]);
        }
    }
    for (size_t i = CELLS; i < count; i++) {
        size_t at = r->wave.seen - WINDOW + i - CELLS;
        points[i] = (point){rig_key(r, at, 0),
                            rig_value(r, at, 0),
                            1,
                            (double)at,
                            0,
                            head.heat[lw_slot_of_position(&r->wave.shape, at)]};
    }
    return points;
}

/* Adds sign * mass * (1, x, x x^T) for x = (key, value, position), with the variance for the position's
 * square. */
static void add_moments(double sums[2 * SIZE + 2][2 * SIZE + 2], const point *p, double sign)
{
    double x[2 * SIZE + 2] = {[2 * SIZE] = p->centre, [2 * SIZE + 1] = 1};
    memcpy(x, p->key.at, SIZE * sizeof(double));
    memcpy(x + SIZE, p->value.at, SIZE * sizeof(double));
    for (size_t i = 0; i < LW_COUNT(x); i++) {
        for (size_t j = 0; j < LW_COUNT(x); j++) {
            sums[i][j] += sign * p->mass * x[i] * x[j];
        }
    }
    sums[2 * (size_t)SIZE][2 * (size_t)SIZE] += sign * p->mass * p->variance;
}

static void cells_and_vessel_keep_the_moments_of_their_tokens(void **state)
{
    (void)state;
    const size_t tokens = 1024;
    rig *r = folding_rig(tokens, 4096);
    assert_ok(rig_read(r, tokens, 128));
    double lost[2 * SIZE + 2][2 * SIZE + 2] = {{0}};
    for (size_t at = LW_SINKS; at < tokens - WINDOW; at++) {
        add_moments(lost, &(point){rig_key(r, at, 0), rig_value(r, at, 0), 1, (double)at, 0, 0}, 1);
    }
    point *cells = read_points(r, CELLS);
    for (size_t i = 0; i < CELLS; i++) {
        add_moments(lost, &cells[i], -1);
    }

    const size_t place = 2 * (size_t)SIZE;
    const size_t one = place + 1;
    lw_head head = lw_wave_head(&r->wave, 0);
    assert_near(lost[one][one], 0, 0);
    assert_near(lost[one][place], 0, 1e-6 * 900 * 450);
    assert_near(lost[place][place], 0, 1e-6 * 900 * 450 * 600);
    assert_near(*head.freedom, (double)(tokens - WINDOW - LW_SINKS - CELLS), 0);
    for (size_t j = 0; j < place; j++) {
        assert_near(lost[one][j], 0, 0.15);
        for (size_t i = 0; i < SIZE; i++) {
            assert_near(head.vessel[i * place + j], lost[i][j], 0.3);
        }
    }
    assert_true(head.vessel[0] > 100);
    free(cells);
    rig_free(r);
}

static void mass_stops_at_the_horizon_and_the_vessel_with_it(void **state)
{
    (void)state;
    rig *unlimited = folding_rig(640, 4096);
    rig *r = folding_rig(4096, 400);
    assert_ok(rig_read(unlimited, 640, 128));
    assert_ok(rig_read(r, 4096, 128));
    point *cells = read_points(r, CELLS);
    double mass = 0;
    for (size_t i = 0; i < CELLS; i++) {
        assert_true(cells[i].mass >= 1);
        mass += cells[i].mass;
    }
    assert_near(mass, 400, 0.01);

    /* The tokens all come from one distribution, so the scatter for each degree of freedom stays what it was.
     */
    lw_head capped = lw_wave_head(&r->wave, 0);
    lw_head early = lw_wave_head(&unlimited->wave, 0);
    assert_near(*capped.freedom, 400 - CELLS, 0);
    assert_near(capped.vessel[0] / *capped.freedom / (early.vessel[0] / *early.freedom), 1, 0.5);
    free(cells);
    rig_free(r);
    rig_free(unlimited);
}

static vector far_query(const rig *r, size_t position, size_t member)
{
    vector mean = {{0}};
    for (size_t age = WINDOW; age <= r->wave.shape.horizon; age++) {
        vector turned = rig_rotate(r, rig_query(r, position, 0, member), (double)age, 0);
        for (size_t i = 0; i < SIZE; i++) {
            mean.at[i] += turned.at[i] / (double)(r->wave.shape.horizon - WINDOW + 1);
        }
    }
    return mean;
}

static vector placed_key(const rig *r, const point *p, size_t start)
{
    double horizon = (double)r->wave.shape.horizon;
    double age = fmin((double)start - p->centre, horizon);
    return rig_rotate(r, p->key, (double)start - age,
                      fmin(p->variance, horizon * horizon / 12) + (p->mass > 1) * 0.01 * age * age);
}

/* Checks one query's output, and adds its weights to the points' heat. Returns how many lifts met their cap.
 */
static size_t check_reading(const rig *r, point *points, size_t position, size_t member)
{
    lw_head head = lw_wave_head(&r->wave, 0);
    size_t start = position / LW_BLOCK * LW_BLOCK;
    vector query = rig_rotate(r, rig_query(r, position, 0, member), (double)position, 0);
    vector far = far_query(r, position, member);
    vector through[2] = {{{0}}, {{0}}};
    for (size_t i = 0; i < (size_t)SIZE * 2 * SIZE; i++) {
        through[i / SIZE % 2].at[i % SIZE] += far.at[i / SIZE / 2] * head.vessel[i] / *head.freedom;
    }

    size_t count = CELLS + WINDOW + position - start + 1;
    double weights[POINTS + WINDOW + LW_SINKS];
    vector sum = {{0}};
    double total = 0;
    size_t capped = 0;
    for (size_t i = 0; i < count + LW_SINKS; i++) {
        size_t sink = i - count;
        point p = i < count ? points[i] : (point){rig_key(r, sink, 0),
                                                  rig_value(r, sink, 0),
                                                  1,
                                                  (double)(sink + start - r->wave.shape.horizon),
                                                  0,
                                                  0};
        vector key = placed_key(r, &p, start);
        double spread = 1 - 1 / p.mass;
        double lift = 0.5 * 0.5 * rig_dot(r, &through[0], &far) * spread;
        capped += lift > 3;
        weights[i] = p.mass * exp(rig_dot(r, &query, &key) + fmin(lift, 3));
        total += weights[i];
        for (size_t j = 0; j < SIZE; j++) {
            sum.at[j] += weights[i] * (p.value.at[j] + 0.5 * spread * through[1].at[j]);
        }
    }
    for (size_t j = 0; j < SIZE; j++) {
        assert_near(rig_output(r, position, 0, member).at[j], sum.at[j] / total, 5e-3);
    }
    for (size_t i = 0; i < count; i++) {
        points[i].heat += lw_heat_unit(&r->wave.shape) * weights[i] / total;
    }
    return capped;
}

static void reading_cells_follows_the_formula(void **state)
{
    (void)state;
    const size_t start = 1024;
    const size_t count = CELLS + WINDOW + 40;
    rig *r = folding_rig(start + 40, 500);
    for (size_t i = 0; i < SIZE; i++) {
        r->q[(start + 3) * GROUP * SIZE + i] *= 8; /* large enough for the cap on the lift */
    }
    assert_ok(rig_read(r, start, 128));
    point *points = read_points(r, count);
    assert_ok(rig_read(r, start + 40, 128));
    for (size_t i = 0; i < count; i++) {
        points[i].heat = 0;
    }

    size_t capped = 0;
    for (size_t row = 0; row < (size_t)40 * GROUP; row++) {
        capped += check_reading(r, points, start + row / GROUP, row % GROUP);
    }
    assert_true(capped > 0);
    lw_head head = lw_wave_head(&r->wave, 0);
    for (size_t i = 0; i < count; i++) {
        size_t slot = i < CELLS ? i : lw_slot_of_position(&r->wave.shape, start - WINDOW + i - CELLS);
        assert_near(head.block_heat[0][slot], points[i].heat, 0.02 * points[i].heat + 20);
    }
    free(points);
    rig_free(r);
}

/* The second moment of the sampled queries before `end`, with a ridge. The first block has the weight of all
 * that there were not before it. */
static void query_metric(double metric[SIZE][SIZE], const rig *r, size_t end)
{
    double trace = 0;
    for (size_t row = 0; row < end * GROUP; row++) {
        size_t block = row / GROUP / LW_BLOCK;
        size_t blocks_ago = end / LW_BLOCK - block;
        double weight =
            row / GROUP % LW_BLOCK < SAMPLED ? pow(0.9, (double)blocks_ago) * (block ? 0.1 : 1) : 0;
        vector far = far_query(r, row / GROUP, row % GROUP);
        for (size_t i = 0; i < (size_t)SIZE * SIZE; i++) {
            metric[i / SIZE][i % SIZE] += weight * far.at[i / SIZE] * far.at[i % SIZE];
        }
        trace += weight * rig_dot(r, &far, &far);
    }
    for (size_t i = 0; i < SIZE; i++) {
        metric[i][i] += 1e-3 * trace / SIZE;
    }
}

/* Squared: of the keys in the metric, and of the values. */
static void distances(double out[2], double metric[SIZE][SIZE], const point *a, const point *b)
{
    out[0] = out[1] = 0;
    for (size_t i = 0; i < SIZE; i++) {
        for (size_t j = 0; j < SIZE; j++) {
            out[0] += (a->key.at[i] - b->key.at[i]) * metric[i][j] * (a->key.at[j] - b->key.at[j]);
        }
        out[1] += pow(a->value.at[i] - b->value.at[i], 2);
    }
}

static double value_factor(double metric[SIZE][SIZE], const point *points)
{
    point mean = {0};
    for (size_t i = 0; i < (size_t)POINTS * SIZE; i++) {
        mean.key.at[i % SIZE] += points[i / SIZE].key.at[i % SIZE] / POINTS;
        mean.value.at[i % SIZE] += points[i / SIZE].value.at[i % SIZE] / POINTS;
    }
    double energy[2] = {0};
    for (size_t i = 0; i < POINTS; i++) {
        double d[2];
        distances(d, metric, &points[i], &mean);
        energy[0] += d[0];
        energy[1] += d[1];
    }
    return 0.4 * energy[0] / energy[1];
}

/* By brute force: the cell that each ends up in. */
static void ward_homes(size_t *homes, double metric[SIZE][SIZE], const point *points)
{
    bool spared[POINTS];
    for (size_t i = 0; i < POINTS; i++) {
        size_t hotter = 0;
        for (size_t j = 0; j < POINTS; j++) {
            hotter += points[j].heat / points[j].mass > points[i].heat / points[i].mass;
        }
        spared[i] = hotter < CELLS * 3 / 8;
    }
    double factor = value_factor(metric, points);
    double costs[POINTS];
    for (size_t i = 0; i < POINTS; i++) {
        costs[i] = INFINITY;
        homes[i] = i;
        for (size_t j = 0; j < i && !spared[i]; j++) {
            double d[2];
            distances(d, metric, &points[i], &points[j]);
            double cost = (d[0] + factor * d[1]) / (1 / points[i].mass + 1 / points[j].mass);
            if (!spared[j] && cost < costs[i]) {
                costs[i] = cost;
                homes[i] = j;
            }
        }
    }
    for (size_t i = 0; i < POINTS; i++) {
        size_t cheaper = 0;
        for (size_t j = 0; j < POINTS; j++) {
            cheaper += costs[j] < costs[i];
        }
        homes[i] = cheaper < LW_BLOCK ? homes[homes[i]] : i;
    }
}

static void merges_follow_wards_rule_and_spare_the_hottest(void **state)
{
    (void)state;
    const size_t start = 640;
    rig *r = folding_rig(start + LW_BLOCK, 500);
    assert_ok(rig_read(r, start, 128));
    point *points = read_points(r, POINTS);
    assert_ok(rig_read(r, start + LW_BLOCK - 1, 128));
    lw_head head = lw_wave_head(&r->wave, 0);
    double all_heat = 0;
    for (size_t i = 0; i < POINTS; i++) {
        size_t slot = i < CELLS ? i : lw_slot_of_position(&r->wave.shape, start - WINDOW + i - CELLS);
        points[i].heat = 0.9 * points[i].heat + head.block_heat[0][slot];
        all_heat += points[i].heat + head.block_heat[1][slot];
    }
    assert_ok(rig_read(r, start + LW_BLOCK, 128));

    double metric[SIZE][SIZE] = {{0}};
    size_t homes[POINTS];
    query_metric(metric, r, start + SAMPLED);
    ward_homes(homes, metric, points);
    size_t agreed = 0;
    for (size_t i = 0; i < LW_BLOCK; i++) {
        agreed += homes[head.plan[i].joining] == head.plan[i].home;
    }
    assert_in_range(agreed, LW_BLOCK - 3, LW_BLOCK); /* half precision may turn a near tie */

    /* Merging keeps all the heat. The last token's queries add at most one unit each. */
    for (size_t i = 0; i < CELLS; i++) {
        all_heat -= head.heat[i];
    }
    assert_true(all_heat < 100 && all_heat > -GROUP * lw_heat_unit(&r->wave.shape));
    free(points);
    rig_free(r);
}

/* With identical tokens and queries of zero, every distance, energy and metric is 0. */
static void a_degenerate_input_stays_finite(void **state)
{
    (void)state;
    const size_t tokens = 1024;
    rig *r = folding_rig(tokens, 500);
    for (size_t i = 0; i < tokens * SIZE; i++) {
        r->q[GROUP * i] = r->q[GROUP * i + 1] = r->k[i] = 0;
        r->v[i] = 3;
    }
    assert_ok(rig_read(r, tokens, 128));
    for (size_t i = 0; i < tokens * SIZE * GROUP; i++) {
        assert_near(r->all.out[i], 3, 1e-4);
    }
    rig_free(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_and_vessel_keep_the_moments_of_their_tokens),
        cmocka_unit_test(mass_stops_at_the_horizon_and_the_vessel_with_it),
        cmocka_unit_test(reading_cells_follows_the_formula),
        cmocka_unit_test(merges_follow_wards_rule_and_spare_the_hottest),
        cmocka_unit_test(a_degenerate_input_stays_finite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
