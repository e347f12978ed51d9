/* The arguments of Taylor attention's kernels. operators/taylor/chunk.h and operators/taylor/pass.h explain
 * the writers and readers, their points x and loads y, and the three passes.
 *
 * A unit is one KV head of one sequence. Its keys or queries are its members: token by token, with a token's
 * heads together, and padded with zeros to whole tiles. */
#ifndef LW_GPU_OPERATORS_TAYLOR_H
#define LW_GPU_OPERATORS_TAYLOR_H

#include "gpu/operators/layout.h"

/* Between a caller's array and [units][planes][1 + size][members] of floats. */
typedef struct lw_members_arguments {
    LW_ARRAY(float) packed;
    LW_ARRAY(uint8_t) array;
    LW_ARRAY(uint8_t) mask;
    LW_ARRAY(uint8_t) totals;
    LW_ARRAY(uint8_t) out;
    uint32_t end_of_arrays;
    uint32_t size;
    uint32_t tokens;
    uint32_t heads; /* in a unit */
    uint32_t members;
    uint32_t planes;
    uint32_t has_mask;
    uint32_t has_totals;
    uint32_t divides; /* by the total */
    float factor;
    uint64_t kv_heads;
    uint64_t first_unit;
    lw_layout array_layout, mask_layout, totals_layout, out_layout;
} lw_members_arguments;

typedef struct lw_taylor_arguments {
    LW_ARRAY(float) results;  /* [units][planes][x_items or y_items][readers], to be summed over the planes */
    LW_ARRAY(float) states;   /* [units][chunks][y_items][features, padded to whole tiles] */
    LW_ARRAY(float) reader_x; /* [units][x_items][readers] */
    LW_ARRAY(float) reader_y;
    LW_ARRAY(float) writer_x;
    LW_ARRAY(float) writer_y;
    LW_ARRAY(float) first_state; /* the caller's */
    LW_ARRAY(float) last_state;
    uint32_t end_of_arrays;
    uint32_t x_items;
    uint32_t y_items;
    uint32_t features;
    uint32_t readers;
    uint32_t writers;
    uint32_t reader_heads;
    uint32_t writer_heads;
    uint32_t tokens;
    uint32_t chunk; /* tokens in each: whole tiles */
    uint32_t chunks;
    uint32_t planes;
    uint32_t backwards;
    uint32_t slopes; /* are the results; if not, the sums are */
    uint32_t has_first_state;
    uint32_t has_last_state;
    uint64_t kv_heads;
    uint64_t first_unit;
    lw_layout first_state_layout, last_state_layout;
} lw_taylor_arguments;

enum {
    LW_SCAN_FEATURES = 8 /* that neighbouring threads have */
};

#endif
