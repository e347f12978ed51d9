/* The arithmetic of Taylor attention on one chunk of tokens.
 *
 * There are writers and readers, each with a point x = (1, ...) and a load y. A reader r gets
 *
 *   sums[r]   = sum of w(r, p) * y[p]                      w = features(x[r]) . features(x[p])
 *   slopes[r] = the gradient of y[r] . sums[r] in x[r]
 *
 * over the writers p that it sees in the chunk, and all those of earlier chunks, whose features(x) times y
 * are summed in the state. Features are made a block at a time, and never leave the first-level cache. */
#ifndef LW_OPERATORS_TAYLOR_CHUNK_H
#define LW_OPERATORS_TAYLOR_CHUNK_H

#include "base/memory.h"
#include "kernels/kernels.h"

enum {
    LW_FEATURE_BLOCK = 48
};

/* Members lie in panels of 32, a lane each. A panel's items are padded with zeros: 1 + a multiple of 16. */
typedef struct lw_members {
    float *x; /* [panels][x_items][32] */
    float *y; /* [panels][y_items][32] */
    size_t count;
} lw_members;

typedef struct lw_chunk {
    const lw_kernels *kernels;
    size_t key_size;
    size_t value_size;
    size_t x_items;
    size_t y_items;
    size_t row_stride;

    lw_members writers;
    float *writer_rows; /* [writers][row_stride]: y again, without its first item */
    lw_members readers;
    int32_t *visible; /* [readers], padded to a panel: how many writers each sees; never falls */
    float *sums;      /* like readers.y; NULL if not wanted */
    float *slopes;    /* like readers.x; NULL if not wanted */

    float *tiles[2];
} lw_chunk;

/* Blocks [begin, end) of a state, which is [features][y_items]. */
typedef struct lw_state_use {
    float *state;
    size_t begin;
    size_t end;
    bool read;
    bool write; /* after reading */
} lw_state_use;

/* Sets the sizes, and lays out the arrays for that many members at most. The memory must be zeroed. */
void lw_chunk_carve(lw_chunk *chunk, lw_carver *carver, size_t writers, size_t readers);

/* Sets the sums and slopes to what the chunk's own writers give. */
void lw_chunk_meet(const lw_chunk *chunk);

/* Reading adds to the sums and slopes. Writing adds the chunk's writers to the state. */
void lw_chunk_use_state(const lw_chunk *chunk, const lw_state_use *use);

#endif
