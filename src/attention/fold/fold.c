/* At the end of each block, the tokens that leave the window become cells, and cells merge until they fit. */
#include <math.h>

#include "attention/fold/cells.h"

static void close_statistics(const lw_cells *cells)
{
    const lw_heat *heat = &cells->head.window_heat;
    for (uint64_t position = cells->now.edge; position < cells->next.edge; position++) {
        size_t slot = lw_slot_of_position(cells->shape, position);
        heat->past[slot] = 0;
        heat->fresh[slot] = 0;
    }
    for (size_t slot = 0; slot < lw_window_tiles(cells->shape) * LW_BLOCK; slot++) {
        heat->past[slot] = lw_heat_now(heat, slot);
        heat->fresh[slot] = 0;
    }
    cells->kernels->scale(cells->head.query_energy, LW_ENERGY_DECAY, cells->shape->rope->width);
}

/* Adds a cell to the running mean of its home. Adding one at a time gives the same mean and scatter as adding
 * all at once. */
static void merge_pair(const lw_cells *cells, lw_cell_merge merge, float *mean)
{
    lw_cell *home = &cells->list[merge.home];
    lw_cell *joining = &cells->list[merge.joining];
    float share = joining->mass / (home->mass + joining->mass);

    size_t width = cells->shape->rope->width;
    float difference[2 * LW_MAX_HEAD_WIDTH];
    lw_cells_get_point(difference, cells, merge.joining);
    cells->kernels->blend(difference, 1, mean, -1, 2 * width);
    cells->kernels->blend(mean, 1, difference, share, 2 * width);
    const float *steadiness = cells->shape->rope->steadiness;
    float *restrict key_variance = cells->head.key_variance;
    float ward_weight = home->mass * share;
    for (size_t i = 0, j = width / 2; j < width; i++, j++) {
        key_variance[i] +=
            ward_weight * steadiness[i] * (difference[i] * difference[i] + difference[j] * difference[j]) / 2;
        key_variance[j] = key_variance[i];
    }

    home->age += share * (joining->age - home->age);
    home->heat += joining->heat;
    home->mass += joining->mass;
    joining->mass = 0;
}

static void merge_as_planned(const lw_cells *cells)
{
    const lw_cell_merge *merge = cells->head.plan;
    const lw_cell_merge *end = merge + lw_merges_due(cells);
    while (merge < end) {
        uint32_t home = merge->home;
        float mean[2 * LW_MAX_HEAD_WIDTH];
        lw_cells_get_point(mean, cells, home);
        for (; merge < end && merge->home == home; merge++) {
            merge_pair(cells, *merge, mean);
        }
        lw_cells_put_point(cells, home, mean);
    }
}

/* Forgets mass, never a cell: the model was not trained to weigh more tokens than the horizon. */
static void cap_mass(const lw_cells *cells)
{
    float excess = 0;
    for (size_t i = 0; i < cells->count; i++) {
        excess += cells->list[i].mass > 1 ? cells->list[i].mass - 1 : 0;
    }
    float room = (float)(cells->shape->horizon - lw_quota(cells->shape, cells->head.ledger->next_gained));
    if (excess > room) {
        float keep = room / excess;
        for (lw_cell *cell = cells->list; cell < cells->list + cells->count; cell++) {
            cell->mass = cell->mass > 1 ? 1 + (cell->mass - 1) * keep : cell->mass;
        }
        cells->kernels->scale(cells->head.key_variance, keep, cells->shape->rope->width);
        excess = room;
    }
    cells->head.ledger->dof = excess > 1 ? excess : 1;
}

/* Nor was it trained to look further back. A key is rounded each time that it is rotated, so a cell leaps a
 * quarter of the way to the window, and then stays for long. Neighbours leap equally far, and keep their
 * order. */
static void cap_ages(const lw_cells *cells)
{
    const lw_wave_shape *shape = cells->shape;
    uint64_t leap = lw_ceil_div(shape->horizon - shape->window, 4);
    for (size_t i = 0; i < cells->count; i++) {
        lw_cell *cell = &cells->list[i];
        if (cell->mass > 0 && cell->age > (float)shape->horizon) {
            float age = fminf(cell->age, 0x1p31F); /* a damaged state's may fit no integer */
            uint64_t shift = lw_round_up((size_t)ceilf(age) - shape->horizon, leap);
            lw_angles forward;
            float point[2 * LW_MAX_HEAD_WIDTH];
            lw_rope_angles(&forward, cells->kernels, shape->rope, shift);
            lw_cells_get_point(point, cells, i);
            lw_rope_rotate(point, cells->kernels, shape->rope, point, &forward);
            lw_cells_put_point(cells, i, point);
            cell->age -= (float)shift;
        }
    }
}

static void age_in_place(const lw_run *run, size_t count)
{
    for (size_t slot = 0; slot < count; slot++) {
        run->age[slot] += LW_BLOCK;
        run->heat.past[slot] = lw_heat_now(&run->heat, slot);
        run->heat.fresh[slot] = 0;
    }
}

void lw_cells_fold(lw_cells *cells)
{
    size_t staying = cells->next.merged ? 0 : cells->now.cells;
    age_in_place(&cells->head.cells, staying);
    if (cells->count == 0) {
        lw_cells_gather(cells, staying);
    }
    close_statistics(cells);
    if (cells->next.merged) {
        merge_as_planned(cells);
        cap_mass(cells);
        cap_ages(cells);
    }
    lw_cells_store(cells, staying);
    cells->head.ledger->gained = cells->head.ledger->next_gained;
}
