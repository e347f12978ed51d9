/* Chooses merges by Ward's rule, with each cell weighted by how much it would be missed.
 *
 * Cells are compared by a sketch of half their items, which halves the work: the slower half of the key's
 * pairs, and the first half of the value. Their codes are multiplied as they are, in integers. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "attention/fold/cells.h"
#include "base/select.h"

enum {
    CANDIDATES = LW_REACH + LW_PANEL,
    MOST_RANKS = LW_MOST_MERGES + LW_PANEL
};

typedef struct planner {
    const lw_cells *cells;
    size_t half;      /* of a sketch's items */
    int8_t *sketches; /* [count][2 * half] */
    int8_t *panels;   /* the same, transposed */
    float *scales[2]; /* [count]: of the keys, and of the values */
    float *norms;     /* of the sketches, less their mean */
    float *inverse_weights;
    uint32_t *homes;
    float *rows;          /* [2][LW_PANEL][2 * half] */
    float *dots;          /* [2][LW_PANEL][CANDIDATES] */
    lw_short_row *shorts; /* [2][LW_PANEL] */

    float means[LW_MAX_HEAD_WIDTH];
    float metric[LW_MAX_HEAD_WIDTH]; /* what each item's square counts in a distance */

    uint64_t ranks[MOST_RANKS]; /* of the cheapest merges so far */
    size_t ranked;
    float limit; /* a dearer merge than this is not among them */
} planner;

static void carve_planner(planner *p, lw_carver *scratch, const lw_wave_shape *shape)
{
    size_t most = lw_round_up(lw_most_cells(shape), LW_PANEL);
    p->half = shape->rope->width / 2;
    p->sketches = lw_carve(scratch, most, 2 * p->half);
    p->panels = lw_carve(scratch, most, 2 * p->half);
    p->scales[0] = lw_carve(scratch, most, sizeof(float));
    p->scales[1] = lw_carve(scratch, most, sizeof(float));
    p->norms = lw_carve(scratch, most, sizeof(float));
    p->inverse_weights = lw_carve(scratch, most, sizeof(float));
    p->homes = lw_carve(scratch, most, sizeof(uint32_t));
    p->rows = lw_carve(scratch, 4 * p->half * LW_PANEL, sizeof(float));
    p->dots = lw_carve(scratch, (size_t)2 * LW_PANEL * CANDIDATES, sizeof(float));
    p->shorts = lw_carve(scratch, (size_t)2 * LW_PANEL, sizeof(lw_short_row));
}

size_t lw_cells_plan_bytes(const lw_wave_shape *shape)
{
    planner p;
    lw_carver measure = {0};
    carve_planner(&p, &measure, shape);
    return measure.used;
}

/* The first of the key's pairs that are sketched. */
static size_t first_pair(const lw_rope *rope)
{
    return rope->head_size / 2 - lw_min(rope->head_size / 2, rope->width / 4);
}

/* The padding repeats the last cell. */
static void make_sketches(const planner *p)
{
    const lw_cells *cells = p->cells;
    size_t first = first_pair(cells->shape->rope);
    size_t half = p->half;
    for (size_t i = 0; i < lw_round_up(cells->count, LW_PANEL); i++) {
        size_t cell = lw_min(i, cells->count - 1);
        const int8_t *codes = cells->codes + cell * 4 * half;
        int8_t *sketch = p->sketches + i * 2 * half;
        for (size_t k = 0; k < half / 2; k += 8) {
            memcpy(sketch + k, codes + first + k, 8);
            memcpy(sketch + half / 2 + k, codes + half + first + k, 8);
            memcpy(sketch + half + 2 * k, codes + 2 * half + 2 * k, 16);
        }
        p->scales[0][i] = lw_f16_to_float(cells->list[cell].scales[0]);
        p->scales[1][i] = lw_f16_to_float(cells->list[cell].scales[1]);
        p->inverse_weights[i] = 1;
    }
    for (size_t i = 0; i < cells->count; i += LW_PANEL) {
        lw_transpose_codes(p->panels + i * 2 * half, p->sketches + i * 2 * half, 2 * half);
    }
}

/* Of one side's items. Sums around the first cell's lose little to cancellation. */
static void measure_side(float *restrict means, float *restrict variances, const planner *p, size_t side)
{
    size_t half = p->half;
    const int8_t *restrict codes = p->sketches + side * half;
    float origin[LW_MAX_PAIRS];
    for (size_t k = 0; k < half; k++) {
        origin[k] = p->scales[side][0] * (float)codes[k];
        means[k] = variances[k] = 0;
    }
    for (size_t i = 0; i < p->cells->count; i++, codes += 2 * half) {
        float scale = p->scales[side][i];
        for (size_t k = 0; k < half; k++) {
            float x = scale * (float)codes[k] - origin[k];
            means[k] += x;
            variances[k] += x * x;
        }
    }
    for (size_t k = 0; k < half; k++) {
        float mean = means[k] / (float)p->cells->count;
        variances[k] = fmaxf(variances[k] / (float)p->cells->count - mean * mean, 0);
        means[k] = origin[k] + mean;
    }
}

/* A steady pair counts by its energy in recent queries. */
static void key_metric(planner *p)
{
    const lw_rope *rope = p->cells->shape->rope;
    const float *energy = p->cells->head.query_energy;
    float mean = 0;
    for (size_t k = 0; k < rope->width; k++) {
        mean += energy[k] / (float)rope->head_size;
    }
    for (size_t k = 0, pair = first_pair(rope); k < p->half / 2; k++, pair++) {
        float of_pair = (energy[pair] + energy[pair + p->half]) / 2;
        p->metric[k] = p->metric[k + p->half / 2] = rope->steadiness[pair] * (of_pair + LW_RIDGE * mean);
    }
}

/* In the metric, the keys have a variance of 1, and the values of LW_VALUE_WEIGHT. Returns the variance that
 * the keys had. */
static float choose_metric(planner *p)
{
    float variances[LW_MAX_HEAD_WIDTH] = {0};
    measure_side(p->means, variances, p, 0);
    measure_side(p->means + p->half, variances + p->half, p, 1);
    key_metric(p);
    float of_keys = LW_TINY;
    float of_values = LW_TINY;
    for (size_t k = 0; k < p->half; k++) {
        of_keys += p->metric[k] * variances[k];
        of_values += variances[p->half + k];
    }
    for (size_t k = 0; k < p->half; k++) {
        p->metric[k] /= of_keys;
        p->metric[p->half + k] = LW_VALUE_WEIGHT / of_values;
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

/* Makes the norms of a panel's cells, their rows for the gemms, and their terms for lw_partners. A wide load
 * would have to wait for narrow stores just before it, so all of those come first. */
static void prepare_rows(float *terms, const planner *p, size_t first)
{
    const lw_kernels *kernels = p->cells->kernels;
    size_t half = p->half;
    float *restrict centred = p->rows;
    float *restrict weighed = p->rows + 2 * half * LW_PANEL;
    const int8_t *restrict codes = p->sketches + first * 2 * half;
    for (size_t i = 0; i < (size_t)2 * LW_PANEL; i++) {
        float scale = p->scales[i % 2][first + i / 2];
        const float *means = p->means + i % 2 * half;
        const float *metric = p->metric + i % 2 * half;
        for (size_t k = 0; k < half; k++) {
            centred[i * half + k] = scale * (float)codes[i * half + k] - means[k];
            weighed[i * half + k] = 2 * metric[k] * centred[i * half + k];
        }
    }
    for (size_t row = 0; row < LW_PANEL; row++, centred += 2 * half, weighed += 2 * half) {
        kernels->shorten(&p->shorts[row], weighed, half);
        kernels->shorten(&p->shorts[LW_PANEL + row], weighed + half, half);
        p->norms[first + row] = kernels->dot(weighed, centred, 2 * half) / 2;
        terms[row] = p->norms[first + row] + kernels->dot(weighed, p->means, 2 * half);
    }
}

/* Ranks each cell's cheapest merge with an older one, unless that is over the limit. */
static void search_panel(planner *p, size_t first)
{
    const lw_kernels *kernels = p->cells->kernels;
    size_t rows = lw_min(LW_PANEL, p->cells->count - first);
    size_t oldest = first - lw_min(first, LW_REACH);
    float terms[LW_PANEL];
    prepare_rows(terms, p, first);
    for (size_t side = 0; side < 2; side++) {
        kernels->gemm(&(lw_gemm){.c = p->dots + side * LW_PANEL * CANDIDATES,
                                 .c_stride = CANDIDATES,
                                 .shorts = p->shorts + side * LW_PANEL,
                                 .b = p->panels + (2 * oldest + side * LW_PANEL) * p->half,
                                 .b_type = LW_BYTES,
                                 .b_panel = 2 * p->half * LW_PANEL,
                                 .b_step = LW_PANEL,
                                 .rows = rows,
                                 .columns = first + LW_PANEL - oldest,
                                 .depth = p->half});
    }
    for (size_t cell = lw_max(first, 1); cell < first + rows; cell++) {
        const float *dots = p->dots + (cell - first) * CANDIDATES;
        lw_partners partners = {terms[cell - first],
                                p->inverse_weights[cell],
                                p->norms + oldest,
                                p->inverse_weights + oldest,
                                {p->scales[0] + oldest, p->scales[1] + oldest},
                                {dots, dots + (size_t)LW_PANEL * CANDIDATES},
                                cell - oldest};
        float cost = p->limit;
        size_t best = kernels->cheapest(&cost, &partners);
        if (best < partners.count || isinf(p->limit)) {
            p->homes[cell] = (uint32_t)(oldest + best % partners.count);
            p->ranks[p->ranked++] = lw_rank(cost, cell);
        }
    }
}

/* Leaves the cheapest merges in `ranks`, and the cost of the dearest of them in `limit`. */
static void find_merges(planner *p, size_t merges)
{
    p->limit = merges > 0 ? INFINITY : 0;
    for (size_t first = 0; first < p->cells->count && p->limit > 0; first += LW_PANEL) {
        size_t before = p->ranked;
        search_panel(p, first);
        if (p->ranked >= merges && p->ranked > before) {
            lw_select_least(p->ranks, p->ranked, merges);
            p->ranked = merges;
            uint64_t dearest = 0;
            for (size_t i = 0; i < merges; i++) {
                dearest = lw_max(dearest, p->ranks[i]);
            }
            p->limit = lw_rank_value(dearest);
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

/* A cell may join one that itself joins another. Partners are older, so their homes are known by then. */
static void write_plan(planner *p)
{
    lw_cell_merge *plan = p->cells->head.plan;
    for (size_t i = 0; i < p->ranked; i++) {
        p->ranks[i] = lw_rank_index(p->ranks[i]);
    }
    lw_sort_ranks(p->ranks, p->ranked);
    for (size_t i = 0; i < p->ranked; i++) {
        plan[i] = (lw_cell_merge){p->homes[p->ranks[i]], (uint32_t)p->ranks[i]};
        for (size_t earlier = 0; earlier < i; earlier++) {
            plan[i].home = plan[earlier].joining == plan[i].home ? plan[earlier].home : plan[i].home;
        }
    }
    qsort(plan, p->ranked, sizeof(lw_cell_merge), by_home);
}

void lw_cells_plan(const lw_cells *cells, lw_carver *scratch)
{
    size_t merges = lw_merges_due(cells);
    assert(merges <= LW_MOST_MERGES && merges < cells->count);
    planner p = {.cells = cells};
    carve_planner(&p, scratch, cells->shape);
    make_sketches(&p);
    float key_variance = choose_metric(&p);
    float mean_heat = weigh_cells(&p);
    find_merges(&p, merges);
    write_plan(&p);

    float price = log2f(p.limit + LW_TINY) + (log2f(mean_heat) + log2f(key_variance)) / 2;
    lw_ledger *ledger = cells->head.ledger;
    ledger->price = LW_PRICE_DECAY * ledger->price + (1 - LW_PRICE_DECAY) * price;
}
