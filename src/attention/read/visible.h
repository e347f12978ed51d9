/* The ranges of the KV cache that are visible to the tokens of one read, whichever device reads them. */
#ifndef LW_ATTENTION_READ_VISIBLE_H
#define LW_ATTENTION_READ_VISIBLE_H

#include "attention/state.h"

/* The live slots of one region. */
typedef struct lw_stretch {
    size_t tiles;
    uint64_t first; /* in the window a position, and elsewhere 0 */
    uint64_t end;   /* leaves out the tokens being read */
    uint64_t shift; /* the region is shown so much later than it is stored, by rotating the queries back */
} lw_stretch;

/* A row is one query of one KV head: row = token * group + query head. */
typedef struct lw_visible {
    uint64_t position;   /* that the first token is rotated to */
    size_t first_slot;   /* and where it is stored */
    lw_epoch epoch;      /* zeros if the cells are not to be seen */
    size_t sampled_rows; /* the rows before this count in the statistics */
    lw_stretch regions[LW_REGION_CELLS];
    size_t block_tiles; /* that are live in those regions */
} lw_visible;

lw_visible lw_wave_visible(const lw_wave *wave, size_t tokens);

/* What the last so many tokens saw, when they were read. None counts in the statistics. */
lw_visible lw_wave_visible_again(const lw_wave *wave, size_t tokens);

/* That are ever visible to a head at once. */
static inline size_t lw_most_tiles(const lw_wave_shape *shape)
{
    return lw_ceil_div(lw_greatest_quota(shape), LW_BLOCK) + lw_window_tiles(shape) +
           lw_ceil_div(shape->sinks, LW_BLOCK);
}

/* Sets the message for tokens that a state cannot take. */
lw_status lw_wave_refuse(void);

#endif
