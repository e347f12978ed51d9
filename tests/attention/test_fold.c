/* Folding, against the formulas of docs/attention.md in double precision. A rounding difference can change
 * which cells merge, so each step is checked from the state that it starts with. */
#include <math.h>
#include <stdlib.h>

#include "rig.h"

enum {
    SIZE = 32, /* of a head: no padding */
    GROUP = 2,
    WINDOW = 128,
    CELLS = 288,
    POINTS = CELLS + LW_BLOCK,
    SAMPLED = 96 /* positions of a block whose queries count in the statistics */
};

static rig *folding_rig(size_t tokens, size_t horizon)
{
    lw_wave_shape shape = {
        .heads = 1, .group = GROUP, .sinks = LW_SINKS, .window = WINDOW, .cells = CELLS, .horizon = horizon};
    return rig_create(shape, SIZE, tokens, 2);
}

/* The cells and then the tokens from the window's edge on, `count` in all. The state is at the start of a
 * block. */
static point *read_points(const rig *r, size_t count)
{
    point *points = lw_alloc(count, sizeof(point));
    for (size_t i = 0; i < count; i++) {
        size_t at = r->wave->seen - WINDOW + i - CELLS;
        points[i] = i < CELLS ? rig_cell(r, 0, i) : rig_token(r, 0, at);
        if (i >= CELLS) {
            points[i].heat =
                lw_wave_head(r->wave, 0).window_heat.past[lw_slot_of_position(&r->wave->shape, at)];
        }
    }
    return points;
}

static double fresh_heat(const rig *r, const point *points, size_t index)
{
    lw_head head = lw_wave_head(r->wave, 0);
    return index < CELLS
               ? head.cells.heat.fresh[index]
               : head.window_heat.fresh[lw_slot_of_position(&r->wave->shape, (uint64_t)points[index].centre)];
}

static void cells_and_key_variance_keep_the_moments_of_their_tokens(void **state)
{
    (void)state;
    rig *r = folding_rig(1536, 4096);
    assert_ok(rig_read(r, 1536, 128));
    rig_check_moments(r, 0);
    assert_true(lw_wave_head(r->wave, 0).key_variance[SIZE - 1] > 200);
    rig_free(r);
}

static void mass_and_age_stop_at_the_horizon_and_the_key_variance_with_them(void **state)
{
    (void)state;
    rig *r = folding_rig(4096, 600);
    assert_ok(rig_read(r, 4096, 128));
    double mass = 0;
    for (size_t i = 0; i < CELLS; i++) {
        point cell = rig_cell(r, 0, i);
        assert_true(cell.mass >= 1 && cell.centre >= 4096 - 600 && cell.centre < 4096 - WINDOW);
        mass += cell.mass;
    }
    assert_near(mass, 600, 0.01);

    /* Merges at random would leave the keys' variance for each degree of freedom, and merges of like keys
     * leave less. A key variance that never shrank would hold ten times as much. */
    double variance = 0;
    for (size_t token = 0; token < 4096; token++) {
        variance += pow(rig_key(r, token, 0).at[SIZE - 1], 2) / 4096;
    }
    lw_head head = lw_wave_head(r->wave, 0);
    assert_near(head.ledger->dof, 600 - CELLS, 0);
    assert_near(head.key_variance[SIZE - 1] / head.ledger->dof / variance, 0.65, 0.35);
    rig_free(r);
}

static void a_token_in_demand_keeps_its_cell_and_its_key_past_the_horizon(void **state)
{
    (void)state;
    const size_t tokens = 4096;
    const size_t wanted = 10;
    const size_t slowest = SIZE / 2 - 1;
    rig *r = folding_rig(tokens, 600);
    r->k[wanted * SIZE + slowest] = 12;
    for (size_t row = 0; row < tokens * GROUP; row++) {
        r->q[row * SIZE + slowest] = 5;
    }
    assert_ok(rig_read(r, tokens, 128));

    size_t found = 0;
    for (size_t i = 0; i < CELLS; i++) {
        point cell = rig_cell(r, 0, i);
        if (hypot(cell.key.at[slowest], cell.key.at[SIZE - 1]) > 10) {
            vector key = rig_rotate(r, rig_key(r, wanted, 0), cell.centre);
            for (size_t j = 0; j < SIZE; j++) {
                assert_near(cell.key.at[j], key.at[j], 0.5); /* some 30 roundings, in steps of 0.1 */
                assert_near(cell.value.at[j], rig_value(r, wanted, 0).at[j], 0.05);
            }
            assert_true(cell.mass == 1 && cell.centre >= (double)tokens - 600);
            found++;
        }
    }
    assert_int_equal(found, 1);
    rig_free(r);
}

/* Checks one query's output, and adds to the points' heat. Returns how many variance terms met their cap. */
static size_t check_reading(const rig *r, point *points, size_t position, size_t member)
{
    lw_head head = lw_wave_head(r->wave, 0);
    size_t start = position / LW_BLOCK * LW_BLOCK;
    vector query = rig_rotate(r, rig_query(r, position, 0, member), (double)position);
    double variance = 0;
    for (size_t i = 0; i < SIZE; i++) {
        variance += query.at[i] * query.at[i] * head.key_variance[i] / head.ledger->dof;
    }

    size_t count = CELLS + WINDOW + position - start + 1;
    double weights[POINTS + WINDOW + LW_SINKS];
    vector sum = {{0}};
    double total = 0;
    size_t capped = 0;
    for (size_t i = 0; i < count + LW_SINKS; i++) {
        point p = i < count ? points[i] : rig_token(r, 0, i - count);
        p.key = rig_rotate(r, p.key, i < count ? 0 : (double)(start - r->wave->shape.horizon));
        double variance_term = 0.35 * 0.5 * variance * (1 - 1 / p.mass);
        capped += variance_term > 3;
        weights[i] = p.mass * exp(rig_dot(r, &query, &p.key) + fmin(variance_term, 3));
        total += weights[i];
        for (size_t j = 0; j < SIZE; j++) {
            sum.at[j] += weights[i] * p.value.at[j];
        }
    }
    for (size_t j = 0; j < SIZE; j++) {
        assert_near(rig_output(r, position, 0, member).at[j], sum.at[j] / total, 5e-3);
    }
    for (size_t i = 0; position - start < SAMPLED && i < CELLS + WINDOW; i++) {
        points[i].heat += lw_heat_unit(&r->wave->shape) * pow(weights[i] / total, 2);
    }
    return capped;
}

static void reading_cells_follows_the_formula(void **state)
{
    (void)state;
    const size_t start = 1024;
    const size_t tokens = SAMPLED + 10;
    const size_t count = CELLS + WINDOW + tokens;
    rig *r = folding_rig(start + tokens, 700);
    for (size_t token = 0; token < 4; token++) { /* variance terms from well under their cap to well over */
        r->q[(start + token) * GROUP * SIZE + SIZE - 1] = 12 * (float)(token + 1);
    }
    assert_ok(rig_read(r, start, 128));
    point *points = read_points(r, count);
    assert_ok(rig_read(r, start + tokens, 128));
    for (size_t i = 0; i < count; i++) {
        points[i].heat = 0;
    }

    size_t capped = 0;
    for (size_t row = 0; row < tokens * GROUP; row++) {
        capped += check_reading(r, points, start + row / GROUP, row % GROUP);
    }
    assert_true(capped > 0);
    for (size_t i = 0; i < count; i++) {
        assert_near(fresh_heat(r, points, i), points[i].heat, 0.02 * points[i].heat + 20);
    }
    free(points);
    rig_free(r);
}

/* What each item of a key counts, up to a factor. Only the slower half of the pairs do. */
static vector key_metric(const rig *r, size_t end)
{
    double energy[SIZE / 2] = {0};
    double mean = 0;
    for (size_t row = 0; row < end * GROUP; row++) {
        size_t blocks_ago = end / LW_BLOCK - row / GROUP / LW_BLOCK;
        double weight = row / GROUP % LW_BLOCK < SAMPLED ? pow(0.9, (double)blocks_ago) : 0;
        vector query = rig_query(r, row / GROUP, 0, row % GROUP);
        for (size_t i = 0; i < SIZE; i++) {
            energy[i % (SIZE / 2)] += weight * query.at[i] * query.at[i] / 2;
        }
        mean += weight * rig_dot(r, &query, &query) / SIZE;
    }
    vector metric = {{0}};
    for (size_t i = 0; i < SIZE; i++) {
        size_t pair = i % (SIZE / 2);
        metric.at[i] = pair >= SIZE / 4 ? rig_steadiness(r, i) * (energy[pair] + 0.03 * mean) : 0;
    }
    return metric;
}

/* Squared: of the keys in the metric, and of the values' first halves. */
static void distances(double out[2], const vector *metric, const point *a, const point *b)
{
    out[0] = out[1] = 0;
    for (size_t i = 0; i < SIZE; i++) {
        out[0] += metric->at[i] * pow(a->key.at[i] - b->key.at[i], 2);
        out[1] += i < SIZE / 2 ? pow(a->value.at[i] - b->value.at[i], 2) : 0;
    }
}

static point mean_of(const point *points)
{
    point mean = {0};
    for (size_t i = 0; i < POINTS; i++) {
        mean.heat += points[i].heat / POINTS;
        for (size_t j = 0; j < SIZE; j++) {
            mean.key.at[j] += points[i].key.at[j] / POINTS;
            mean.value.at[j] += points[i].value.at[j] / POINTS;
        }
    }
    return mean;
}

/* By brute force: the cell that each ends up in. */
static void ward_homes(size_t *homes, const vector *metric, const point *points, size_t now)
{
    point mean = mean_of(points);
    double variance[2] = {0};
    double weights[POINTS];
    for (size_t i = 0; i < POINTS; i++) {
        const point *p = &points[i];
        double d[2];
        distances(d, metric, p, &mean);
        variance[0] += d[0];
        variance[1] += d[1];
        weights[i] = pow(p->heat / mean.heat + 0.02 * p->mass, 0.65) * pow((double)now - p->centre, -0.55);
    }
    double costs[POINTS];
    for (size_t i = 0; i < POINTS; i++) {
        costs[i] = INFINITY;
        homes[i] = i;
        for (size_t j = i < 256 ? 0 : i / 32 * 32 - 256; j < i; j++) {
            double d[2];
            distances(d, metric, &points[i], &points[j]);
            double cost = (d[0] / variance[0] + 0.1 * d[1] / variance[1]) / (1 / weights[i] + 1 / weights[j]);
            if (cost < costs[i]) {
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

static void merges_follow_wards_rule_with_weights_of_heat_and_age(void **state)
{
    (void)state;
    const size_t start = 896;
    rig *r = folding_rig(start + LW_BLOCK, 4096);
    assert_ok(rig_read(r, start, 128));
    point *points = read_points(r, POINTS);
    assert_ok(rig_read(r, start + LW_BLOCK - 1, 128));
    for (size_t i = 0; i < POINTS; i++) {
        points[i].heat = 0.8 * points[i].heat + fresh_heat(r, points, i);
    }
    assert_ok(rig_read(r, start + LW_BLOCK, 128));

    size_t homes[POINTS];
    vector metric = key_metric(r, start + SAMPLED);
    ward_homes(homes, &metric, points, start + LW_BLOCK);
    const lw_cell_merge *plan = lw_wave_head(r->wave, 0).plan;
    size_t agreed = 0;
    for (size_t i = 0; i < LW_BLOCK; i++) {
        agreed += homes[plan[i].joining] == plan[i].home;
    }
    assert_in_range(agreed, LW_BLOCK - 6, LW_BLOCK); /* rounding tokens to bytes may turn a near tie */

    double kept = 0;
    for (size_t i = 0; i < CELLS; i++) {
        kept += rig_cell(r, 0, i).heat;
    }
    assert_near(kept / (POINTS * mean_of(points).heat), 1, 1e-5);
    free(points);
    rig_free(r);
}

/* With identical tokens and queries of zero, every distance, energy and metric is 0. With the largest that
 * are let in, they are as large as they can be. */
static void degenerate_inputs_stay_finite(void **state)
{
    (void)state;
    const size_t tokens = 1024;
    const float sizes[] = {0, 1e-30F, 10000};
    for (size_t s = 0; s < LW_COUNT(sizes); s++) {
        rig *r = folding_rig(tokens, 500);
        for (size_t i = 0; i < tokens * SIZE; i++) {
            r->q[GROUP * i] = r->q[GROUP * i + 1] = r->k[i] = copysignf(sizes[s], r->k[i]);
            r->v[i] = 3;
        }
        assert_ok(rig_read(r, tokens, 128));
        for (size_t i = 0; i < tokens * SIZE * GROUP; i++) {
            assert_near(r->all.out[i], 3, 0.015);
        }
        assert_true(isfinite(lw_wave_ledger(r->wave, 0)->price));
        rig_free(r);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_and_key_variance_keep_the_moments_of_their_tokens),
        cmocka_unit_test(mass_and_age_stop_at_the_horizon_and_the_key_variance_with_them),
        cmocka_unit_test(a_token_in_demand_keeps_its_cell_and_its_key_past_the_horizon),
        cmocka_unit_test(reading_cells_follows_the_formula),
        cmocka_unit_test(merges_follow_wards_rule_with_weights_of_heat_and_age),
        cmocka_unit_test(degenerate_inputs_stay_finite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
