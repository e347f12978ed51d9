/* One head's cells as a plain list, for a fold to work on: the cells of this block, oldest first, followed by
 * the tokens that leave the window at its end. */
#ifndef LW_ATTENTION_FOLD_CELLS_H
#define LW_ATTENTION_FOLD_CELLS_H

#include "attention/state.h"

typedef struct lw_cell {
    float mass; /* 0 once it has joined another */
    float age;  /* at the end of the block */
    float heat;
    lw_f16 scales[2]; /* of its key and its value */
} lw_cell;

typedef struct lw_cells {
    const lw_kernels *kernels;
    const lw_wave_shape *shape;
    lw_head head;
    lw_epoch now;
    lw_epoch next;
    size_t count;
    lw_cell *list;
    int8_t *codes; /* [count][2 * width]: a key, then a value */
} lw_cells;

/* With this block's, which is complete from lw_planning_offset() on. */
static inline float lw_heat_now(const lw_heat *heat, size_t slot)
{
    float now = LW_HEAT_DECAY * heat->past[slot] + (float)heat->fresh[slot];
    return now > LW_LEAST_HEAT ? now : 0;
}

/* The most cells that a list can hold. */
static inline size_t lw_most_cells(const lw_wave_shape *shape)
{
    return shape->cells > 0 ? lw_greatest_quota(shape) + LW_BLOCK : 0;
}

/* How many the next fold takes from a list, if it merges at all. */
static inline size_t lw_merges_due(const lw_cells *cells)
{
    return cells->count - lw_quota(cells->shape, cells->head.ledger->next_gained);
}

void lw_cells_carve(lw_cells *cells, lw_carver *scratch, const lw_wave_shape *shape);

/* Lists the cells from slot `first` on. Needs all the fields above `count`. */
void lw_cells_gather(lw_cells *cells, size_t first);

/* Writes the cells that have mass back, from that slot on. */
void lw_cells_store(const lw_cells *cells, size_t first);

/* The rest of the panel after `count` cells is scored too. Its scores are masked, and must stay -infinity
 * when scaled. */
void lw_run_fill_panel(const lw_run *run, size_t width, size_t count);

/* out[i][cell] = codes[cell][i], for a panel of cells and a multiple of 16 items. */
void lw_transpose_codes(int8_t *out, const int8_t *codes, size_t items);

/* A point is a cell's key, then its value: 2 * width floats. */
void lw_cells_get_point(float *point, const lw_cells *cells, size_t index);
void lw_cells_put_point(const lw_cells *cells, size_t index, const float *point);

/* Fills the head's plan with the cheapest merges, and updates its price, using scratch from the carver. */
void lw_cells_plan(const lw_cells *cells, lw_carver *scratch);
size_t lw_cells_plan_bytes(const lw_wave_shape *shape);

/* Ends the block for this head. Needs all the fields above `count`, and the plan. It gathers the cells,
 * unless they are still there from planning. */
void lw_cells_fold(lw_cells *cells);

#endif
