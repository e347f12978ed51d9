/* One head's cells as a plain list, for a fold to work on: the cells of this block, oldest first, followed by
 * the tokens that leave the window at its end. */
#ifndef LW_ATTENTION_CELLS_H
#define LW_ATTENTION_CELLS_H

#include "attention/state.h"

#define LW_DECAY 0.9F /* for each block, of what is known about recent queries */

typedef struct lw_cell {
    float mass; /* 0 once it has joined another */
    float age;  /* at the end of the block */
    float variance;
    float heat;
} lw_cell;

typedef struct lw_cells {
    const lw_kernels *kernels;
    const lw_wave_shape *shape;
    lw_head head;
    lw_epoch now;
    lw_epoch next;
    size_t count;
    lw_cell *list;
    lw_half *points; /* [count][2 * width]: an unrotated key, then a value */
} lw_cells;

/* The most cells that a list can hold. */
static inline size_t lw_most_cells(const lw_wave_shape *shape)
{
    return shape->cells > 0 ? shape->cells + LW_BLOCK : 0;
}

void lw_cells_carve(lw_cells *cells, lw_carver *scratch, const lw_wave_shape *shape);

/* Needs all the fields above `count`, and the slots' heat brought up to date, or `early_heat` to add the part
 * of this block's that is known when merges are chosen. */
void lw_cells_gather(lw_cells *cells, bool early_heat);

/* Tokens among the first few that leave the window go to their own slots. */
void lw_cells_keep_sinks(const lw_cells *cells);

/* Writes the cells that have mass back, and places them for the next block. */
void lw_cells_store(const lw_cells *cells);

/* Fills the head's plan with the count - shape.cells cheapest merges, using scratch from the carver. */
void lw_cells_plan(const lw_cells *cells, lw_carver *scratch);
size_t lw_cells_plan_bytes(const lw_wave_shape *shape);

#endif
