/* Chooses merges by Ward's rule, with each cell weighted by how much it would be missed.
 *
 * Cells are compared by a sketch of half their items, which halves the work: the slower half of the key's
 * pairs, and the first half of the value. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "attention/fold/cells.h"
#include "base/select.h"

typedef struct planner {
    const lw_cells *cells;
    size_t length;   /* of a sketch */
    float *sketches; /* [count][length] */
    float *panels;   /* the sketches, transposed */
    float *norms;
    float *inverse_weights;
    float *dots;     /* [LW_PANEL][LW_REACH + LW_PANEL] */
    uint64_t *ranks; /* [count] */
    uint32_t *homes; /* [count] */
} planner;

static void carve_planner(planner *p, lw_carver *scratch, const lw_wave_shape *shape)
{
    size_t most = lw_round_up(lw_most_cells(shape), LW_PANEL);
    p->length = shape->rope->width;
    p->sketches = lw_carve(scratch, most * p->length, sizeof(float));
    p->panels = lw_carve(scratch, most * p->length, sizeof(float));
    p->norms = lw_carve(scratch, most, sizeof(float));
    p->inverse_weights = lw_carve(scratch, most, sizeof(float));
    p->dots = lw_carve(scratch, (size_t)LW_PANEL * (LW_REACH + LW_PANEL), sizeof(float));
    p->ranks = lw_carve(scratch, most, sizeof(uint64_t));
    p->homes = lw_carve(scratch, most, sizeof(uint32_t));
}

size_t lw_cells_plan_bytes(const lw_wave_shape *shape)
{
    planner p;
    lw_carver measure = {0};
    carve_planner(&p, &measure, shape);
    return measure.used;
}

static void sketch_key(float *out, const lw_rope *rope, const float *key)
{
    size_t pairs = rope->width / 4;
    size_t first = rope->head_size / 2 - lw_min(rope->head_size / 2, pairs);
    memcpy(out, key + first, pairs * sizeof(float));
    memcpy(out + pairs, key + first + rope->width / 2, pairs * sizeof(float));
}

/* Fills in the sketches less their mean, and gives the variance of each item. */
static void centre_sketches(float *restrict variances, const planner *p)
{
    const lw_cells *cells = p->cells;
    float share = 1 / (float)cells->count;
    float mean[LW_MAX_HEAD_WIDTH] = {0};
    for (size_t i = 0; i < cells->count; i++) {
        float point[2 * LW_MAX_HEAD_WIDTH];
        lw_cells_get_point(point, cells, i);
        sketch_key(p->sketches + i * p->length, cells->shape->rope, point);
        memcpy(p->sketches + i * p->length + p->length / 2, point + p->length, p->length / 2 * sizeof(float));
        cells->kernels->blend(mean, 1, p->sketches + i * p->length, share, p->length);
    }
    memset(variances, 0, p->length * sizeof(float));
    for (size_t i = 0; i < cells->count; i++) {
        float *restrict sketch = p->sketches + i * p->length;
        for (size_t k = 0; k < p->length; k++) {
            sketch[k] -= mean[k];
            variances[k] += share * sketch[k] * sketch[k];
        }
    }
}

/* A steady pair counts by its energy in recent queries. */
static void key_metric(float *metric, const lw_cells *cells)
{
    const lw_rope *rope = cells->shape->rope;
    const float *energy = cells->head.query_energy;
    float mean = 0;
    for (size_t k = 0; k < rope->width; k++) {
        mean += energy[k] / (float)rope->head_size;
    }
    for (size_t k = 0; k < rope->width; k++) {
        float of_pair = (energy[k] + energy[(k + rope->width / 2) % rope->width]) / 2;
        metric[k] = rope->steadiness[k] * (of_pair + LW_RIDGE * mean);
    }
}

/* Scales the sketches so that the keys have a variance of 1 in their metric, and the values of
 * LW_VALUE_WEIGHT. Returns the variance that the keys had. */
static float scale_sketches(const planner *p, const float *variances)
{
    size_t half = p->length / 2;
    float metric[LW_MAX_HEAD_WIDTH];
    float factors[LW_MAX_HEAD_WIDTH] = {0};
    key_metric(metric, p->cells);
    sketch_key(factors, p->cells->shape->rope, metric);
    float of_keys = LW_TINY;
    float of_values = LW_TINY;
    for (size_t k = 0; k < half; k++) {
        of_keys += factors[k] * variances[k];
        of_values += variances[half + k];
    }
    for (size_t k = 0; k < half; k++) {
        factors[k] = sqrtf(factors[k] / of_keys);
        factors[half + k] = sqrtf(LW_VALUE_WEIGHT / of_values);
    }
    for (size_t i = 0; i < p->cells->count; i++) {
        float *restrict sketch = p->sketches + i * p->length;
        for (size_t k = 0; k < p->length; k++) {
            sketch[k] *= factors[k];
        }
        p->norms[i] = p->cells->kernels->dot(sketch, sketch, p->length);
    }
    return of_keys;
}

/* Returns the mean heat. */
static float weigh_cells(const planner *p)
{
    const lw_cells *cells = p->cells;
    float mean = LW_TINY;
    for (size_t i = 0; i < cells->count; i++) {
        mean += cells->list[i].heat / (float)cells->count;
    }
    for (size_t i = 0; i < cells->count; i++) {
        const lw_cell *cell = &cells->list[i];
        float warmth = cell->heat / mean + LW_HEAT_FLOOR * cell->mass;
        p->inverse_weights[i] = exp2f(LW_AGE_POWER * log2f(cell->age) - LW_HEAT_POWER * log2f(warmth));
    }
    return mean;
}

/* The padding repeats the last one. */
static void transpose_sketches(const planner *p)
{
    size_t last = p->cells->count - 1;
    for (size_t i = last + 1; i % LW_PANEL != 0; i++) {
        memcpy(p->sketches + i * p->length, p->sketches + last * p->length, p->length * sizeof(float));
        p->norms[i] = p->norms[last];
        p->inverse_weights[i] = p->inverse_weights[last];
    }
    for (size_t i = 0; i <= last; i += LW_PANEL) {
        p->cells->kernels->transpose(p->panels + i * p->length, LW_PANEL, p->sketches + i * p->length,
                                     p->length, LW_PANEL, p->length);
    }
}

/* For each cell but the oldest: its cheapest older partner in `homes`, and the cost in `ranks`. */
static void find_partners(const planner *p)
{
    const lw_kernels *kernels = p->cells->kernels;
    for (size_t first = 0; first < p->cells->count; first += LW_PANEL) {
        size_t rows = lw_min(LW_PANEL, p->cells->count - first);
        size_t oldest = first - lw_min(first, LW_REACH);
        size_t columns = first + LW_PANEL - oldest;
        kernels->gemm(&(lw_gemm){.c = p->dots,
                                 .c_stride = columns,
                                 .a = p->sketches + first * p->length,
                                 .a_stride = p->length,
                                 .a_step = 1,
                                 .b = p->panels + oldest * p->length,
                                 .b_type = LW_F32,
                                 .b_panel = p->length * LW_PANEL,
                                 .b_step = LW_PANEL,
                                 .rows = rows,
                                 .columns = columns,
                                 .depth = p->length});
        for (size_t i = lw_max(first, 1); i < first + rows; i++) {
            float cost = 0;
            lw_partners partners = {p->dots + (i - first) * columns, p->norms + oldest,
                                    p->inverse_weights + oldest, i - oldest};
            p->homes[i] = (uint32_t)(oldest + kernels->cheapest(&cost, &partners));
            p->ranks[i - 1] = lw_rank(cost, i);
        }
    }
}

static int by_home(const void *a, const void *b)
{
    const lw_cell_merge *x = a;
    const lw_cell_merge *y = b;
    if (x->home != y->home) {
        return x->home < y->home ? -1 : 1;
    }
    return x->joining < y->joining ? -1 : 1;
}

/* Returns the cost of the dearest merge. */
static float write_plan(const planner *p)
{
    size_t count = p->cells->count;
    size_t merges = lw_merges_due(p->cells);
    assert(merges <= LW_MOST_MERGES && merges < count);
    lw_select_least(p->ranks, count - 1, merges);
    uint64_t dearest = 0;
    for (size_t i = 0; i < merges; i++) {
        dearest = lw_max(dearest, p->ranks[i]);
    }
    for (size_t i = merges; i < count - 1; i++) {
        p->homes[lw_rank_index(p->ranks[i])] = lw_rank_index(p->ranks[i]);
    }
    p->homes[0] = 0;

    /* A cell may join one that itself joins another. Partners are older, so their homes are known by then. */
    lw_cell_merge *plan = p->cells->head.plan;
    for (uint32_t i = 1; i < count; i++) {
        if (p->homes[i] != i) {
            p->homes[i] = p->homes[p->homes[i]];
            *plan++ = (lw_cell_merge){p->homes[i], i};
        }
    }
    qsort(p->cells->head.plan, merges, sizeof(lw_cell_merge), by_home);
    return lw_rank_value(dearest);
}

void lw_cells_plan(const lw_cells *cells, lw_carver *scratch)
{
    planner p = {.cells = cells};
    carve_planner(&p, scratch, cells->shape);
    float variances[LW_MAX_HEAD_WIDTH];
    centre_sketches(variances, &p);
    float key_variance = scale_sketches(&p, variances);
    float mean_heat = weigh_cells(&p);
    transpose_sketches(&p);
    find_partners(&p);

    float price = log2f(write_plan(&p) + LW_TINY) + (log2f(mean_heat) + log2f(key_variance)) / 2;
    lw_ledger *ledger = cells->head.ledger;
    ledger->price = LW_PRICE_DECAY * ledger->price + (1 - LW_PRICE_DECAY) * price;
}
