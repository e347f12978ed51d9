/* The constants and records of wave attention that the CPU's code and the GPU's kernels both compile. */
#ifndef LW_ATTENTION_TERMS_H
#define LW_ATTENTION_TERMS_H

#include <stdint.h>

#include "kernels/layout.h"

enum {
    LW_BLOCK = 128, /* tokens between folds, and keys in a tile */
    LW_SINKS = 4
};

enum {
    LW_MAX_HEAD_WIDTH = 512,
    LW_MAX_PAIRS = LW_MAX_HEAD_WIDTH / 2
};

/* No rotation or mean of vectors this long overflows f16. */
#define LW_LONGEST_VECTOR 60000.0F

#define LW_TAYLOR_WEIGHT 0.35F    /* one key variance serves all the cells, so it is only partly trusted */
#define LW_MAX_VARIANCE_TERM 3.0F /* of the second-order term, in natural units */

/* For each block. */
#define LW_HEAT_DECAY 0.8F
#define LW_ENERGY_DECAY 0.9F
#define LW_PRICE_DECAY 0.7F

/* docs/attention.md says what each of these does in the choice of merges, and how they were chosen. */
#define LW_VALUE_WEIGHT 0.1F
#define LW_RIDGE 0.03F
#define LW_HEAT_POWER 0.65F
#define LW_HEAT_FLOOR 0.02F
#define LW_AGE_POWER 0.55F

#define LW_TINY 0x1p-40F        /* keeps divisors and logarithms finite */
#define LW_LEAST_HEAT 0x1p-20F  /* less would decay into slow denormals */
#define LW_LEAST_PRICE_GAP 0.2F /* in log2; below it, panels would only go back and forth */

enum {
    LW_REACH = 256, /* a cell looks for a partner in its own panel, and among this many cells before that */
    LW_LEAST_QUOTA_SHARE = 8 /* a layer keeps an eighth of an even share */
};

/* Factors on queries that few models have. All zeros for none. */
typedef struct lw_query_gains {
    float still; /* on the pairs that RoPE does not turn */
    /* A query that sees n tokens before it is multiplied by 1 + growth * ln(1 + floor(n / period)). */
    float growth;
    uint32_t period;
} lw_query_gains;

enum {
    LW_MAX_DELTA_SIZE = 256,
    LW_MAX_DELTA_TAPS = 8
};

#define LW_DELTA_EPSILON 1e-6F /* beside the squared length of a query or a key */

/* Of a delta net: see delta.h. The sizes are multiples of 32. */
typedef struct lw_delta_shape {
    uint32_t key_heads;
    uint32_t value_heads; /* a multiple of those */
    uint32_t key_size;
    uint32_t value_size;
    uint32_t taps;
    uint32_t tiled; /* value head i has key head i % key_heads, where otherwise neighbours share one */
} lw_delta_shape;

typedef enum lw_region {
    LW_REGION_WINDOW, /* a ring of tiles, one for each block of positions */
    LW_REGION_SINKS,  /* a second copy, at their own positions, for when they have left the window */
    LW_REGION_CELLS,  /* in the arena; the block's slots are numbered through the regions above */
    LW_REGIONS
} lw_region;

/* Cell `joining` merges into the older cell `home`, which stays. */
typedef struct lw_cell_merge {
    uint32_t home;
    uint32_t joining;
} lw_cell_merge;

enum {
    LW_MOST_MERGES = LW_BLOCK + LW_PANEL /* in a fold: a block arrives, and a panel may be given up */
};

/* A layer's place in its arena, in panels beyond an even share. */
typedef struct lw_ledger {
    int32_t gained_before; /* by all earlier layers */
    int32_t gained;
    int32_t next_gained; /* from the next fold on */
    float price;         /* log2 of what merges have cost lately */
    float dof;           /* degrees of freedom: how many tokens' scatter `key_variance` holds */
} lw_ledger;

#endif
