/* Chooses merges by Ward's rule, sparing the hottest cells.
 *
 * Keys are compared in the metric M of recent queries. With a = M k, the squared distance of two keys is
 * a1.k1 + a2.k2 - 2 a1.k2, so all distances come from one triangular matrix product, and M needs no
 * factoring. */
#include <assert.h>

#include "attention/cells.h"
#include "base/select.h"

#define VALUE_WEIGHT 0.4F /* of values against keys */
#define RIDGE 1e-3F       /* of the metric's mean diagonal */

enum {
    SPARED_EIGHTHS = 3,
    DOT_ROWS = 48
};

typedef struct planner {
    const lw_cells *cells;
    size_t width;
    size_t candidates; /* the cells that are not spared */
    uint32_t *order;   /* [count]: the candidates' indices, oldest first, then the others' */
    uint64_t *ranks;   /* [count] */
    uint32_t *homes;   /* [count] */
    float *centred;    /* [count][2 * width], in `order` */
    float *weighted;   /* [count][2 * width]: M k, and the weighted value */
    float *panels;     /* the candidates' `centred`, transposed */
    float *norms;
    float *inverse_masses;
    float *dots; /* [DOT_ROWS][padded candidates] */
} planner;

static void carve_planner(planner *p, lw_carver *scratch, const lw_wave_shape *shape)
{
    size_t most = lw_round_up(lw_most_cells(shape), LW_PANEL);
    size_t floats = most * 2 * shape->rope->width;
    p->order = lw_carve(scratch, most, sizeof(uint32_t));
    p->ranks = lw_carve(scratch, most, sizeof(uint64_t));
    p->homes = lw_carve(scratch, most, sizeof(uint32_t));
    p->norms = lw_carve(scratch, most, sizeof(float));
    p->inverse_masses = lw_carve(scratch, most, sizeof(float));
    p->dots = lw_carve(scratch, DOT_ROWS * most, sizeof(float));
    p->centred = lw_carve(scratch, floats, sizeof(float));
    p->weighted = lw_carve(scratch, floats, sizeof(float));
    p->panels = lw_carve(scratch, floats, sizeof(float));
}

size_t lw_cells_plan_bytes(const lw_wave_shape *shape)
{
    planner p;
    lw_carver measure = {0};
    carve_planner(&p, &measure, shape);
    return measure.used;
}

static void spare_hottest(planner *p)
{
    const lw_cells *cells = p->cells;
    p->candidates = cells->count - cells->shape->cells * SPARED_EIGHTHS / 8;
    for (size_t i = 0; i < cells->count; i++) {
        p->ranks[i] = lw_rank(cells->list[i].heat / cells->list[i].mass, i);
    }
    lw_select_least(p->ranks, cells->count, p->candidates);

    uint32_t *spared = p->homes;
    for (size_t i = 0; i < cells->count; i++) {
        spared[lw_rank_index(p->ranks[i])] = i >= p->candidates;
    }
    size_t next[2] = {0, p->candidates};
    for (uint32_t i = 0; i < cells->count; i++) {
        p->order[next[spared[i]]++] = i;
    }
}

static void centre_points(const planner *p)
{
    const lw_cells *cells = p->cells;
    size_t length = 2 * p->width;
    float sum[2 * LW_MAX_HEAD_WIDTH] = {0};
    for (size_t i = 0; i < cells->count; i++) {
        cells->kernels->widen(p->centred + i * length, cells->points + p->order[i] * length, length);
        cells->kernels->blend(sum, 1, p->centred + i * length, 1, length);
    }
    for (size_t i = 0; i < cells->count; i++) {
        cells->kernels->blend(p->centred + i * length, 1, sum, -1 / (float)cells->count, length);
    }
}

/* Applies the metric to the keys, and scales the values to VALUE_WEIGHT of the keys' energy. */
static void weigh_points(const planner *p)
{
    const lw_cells *cells = p->cells;
    const lw_kernels *kernels = cells->kernels;
    size_t width = p->width;
    kernels->gemm(&(lw_gemm){.c = p->weighted,
                             .c_stride = 2 * width,
                             .a = p->centred,
                             .a_stride = 2 * width,
                             .a_step = 1,
                             .b = cells->head.moment,
                             .b_type = LW_F32,
                             .b_panel = LW_PANEL,
                             .b_step = width,
                             .rows = cells->count,
                             .columns = width,
                             .depth = width});
    float trace = 0;
    for (size_t i = 0; i < width; i++) {
        trace += cells->head.moment[i * width + i];
    }
    /* The metric's scale is arbitrary, so its mean diagonal is made 1. With no queries to go by, the ridge is
     * all. */
    float unit = trace > 0x1p-100F ? (float)cells->shape->rope->head_size / trace : 0;

    float key_energy = 0;
    float value_energy = 0;
    for (size_t i = 0; i < cells->count; i++) {
        const float *point = p->centred + i * 2 * width;
        kernels->blend(p->weighted + i * 2 * width, unit, point, RIDGE, width);
        key_energy += kernels->dot(p->weighted + i * 2 * width, point, width);
        value_energy += kernels->dot(point + width, point + width, width);
    }
    float value_factor = value_energy > 0 ? VALUE_WEIGHT * key_energy / value_energy : 0;
    for (size_t i = 0; i < p->candidates; i++) {
        const float *point = p->centred + i * 2 * width;
        float *weighted = p->weighted + i * 2 * width;
        for (size_t k = width; k < 2 * width; k++) {
            weighted[k] = value_factor * point[k];
        }
        p->norms[i] = kernels->dot(weighted, point, 2 * width);
        p->inverse_masses[i] = 1 / cells->list[p->order[i]].mass;
    }
}

static void transpose_candidates(const planner *p)
{
    size_t length = 2 * p->width;
    for (size_t i = 0; i < lw_round_up(p->candidates, LW_PANEL); i++) {
        float *column = p->panels + i / LW_PANEL * length * LW_PANEL + i % LW_PANEL;
        size_t source = lw_min(i, p->candidates - 1); /* the padding repeats the last one */
        for (size_t k = 0; k < length; k++) {
            column[k * LW_PANEL] = p->centred[source * length + k];
        }
        p->norms[i] = p->norms[source];
        p->inverse_masses[i] = p->inverse_masses[source];
    }
}

/* For each candidate but the oldest: its cheapest older partner in `homes`, and the cost in `ranks`. */
static void find_partners(const planner *p)
{
    const lw_kernels *kernels = p->cells->kernels;
    size_t length = 2 * p->width;
    for (size_t first = 1; first < p->candidates; first += DOT_ROWS) {
        size_t rows = lw_min(DOT_ROWS, p->candidates - first);
        size_t columns = lw_round_up(first + rows - 1, LW_PANEL);
        kernels->gemm(&(lw_gemm){.c = p->dots,
                                 .c_stride = columns,
                                 .a = p->weighted + first * length,
                                 .a_stride = length,
                                 .a_step = 1,
                                 .b = p->panels,
                                 .b_type = LW_F32,
                                 .b_panel = length * LW_PANEL,
                                 .b_step = LW_PANEL,
                                 .rows = rows,
                                 .columns = columns,
                                 .depth = length});
        for (size_t i = first; i < first + rows; i++) {
            float cost = 0;
            lw_partners partners = {p->dots + (i - first) * columns, p->norms, p->inverse_masses, i};
            p->homes[i] = (uint32_t)kernels->cheapest(&cost, &partners);
            p->ranks[i - 1] = lw_rank(cost, i);
        }
    }
}

static void write_plan(const planner *p)
{
    size_t merges = p->cells->count - p->cells->shape->cells;
    assert(merges <= LW_BLOCK && merges < p->candidates);
    lw_select_least(p->ranks, p->candidates - 1, merges);
    for (size_t i = merges; i < p->candidates - 1; i++) {
        p->homes[lw_rank_index(p->ranks[i])] = lw_rank_index(p->ranks[i]);
    }
    p->homes[0] = 0;

    /* A cell may join one that itself joins another. Partners are older, so their homes are known by then. */
    lw_merge *plan = p->cells->head.plan;
    for (size_t i = 1; i < p->candidates; i++) {
        if (p->homes[i] != i) {
            p->homes[i] = p->homes[p->homes[i]];
            *plan++ = (lw_merge){p->order[i], p->order[p->homes[i]]};
        }
    }
}

void lw_cells_plan(const lw_cells *cells, lw_carver *scratch)
{
    planner p = {.cells = cells, .width = cells->shape->rope->width};
    carve_planner(&p, scratch, cells->shape);
    spare_hottest(&p);
    centre_points(&p);
    weigh_points(&p);
    transpose_candidates(&p);
    find_partners(&p);
    write_plan(&p);
}
