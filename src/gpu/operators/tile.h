/* The sizes of tile.cl. */
#ifndef LW_GPU_OPERATORS_TILE_H
#define LW_GPU_OPERATORS_TILE_H

#include "gpu/kernels/shared.h"

enum {
    LW_TILE_WARPS = 4,
    LW_TILE_THREADS = LW_TILE_WARPS * LW_WARP,
    LW_TILE_ROWS = 4 * LW_WARP,
    LW_TILE_DEPTH = LW_WARP,

    /* A warp's columns. They are odd, since the usual products have one more than a power of two. */
    LW_TILE_NARROW = 5,
    LW_TILE_WIDE = 17,

    LW_TILES_PER_PROCESSOR = 4 /* that keep one busy */
};

#define LW_TILE_KERNELS(program, name, arguments)                                                            \
    {                                                                                                        \
        LW_GPU_KERNEL(program, name##_narrow, arguments), LW_GPU_KERNEL(program, name##_wide, arguments)     \
    }

/* Which of LW_TILE_KERNELS() suits so many columns, and how many of its tiles cover them. */
#define LW_TILE_IS_WIDE(columns) ((columns) > (size_t)2 * LW_TILE_WARPS * LW_TILE_NARROW)
#define LW_TILE_WIDTH(columns) (LW_TILE_IS_WIDE(columns) ? LW_TILE_WIDE : LW_TILE_NARROW)
#define LW_TILES_ACROSS(columns) lw_ceil_div(columns, (size_t)LW_TILE_WARPS *LW_TILE_WIDTH(columns))

#endif
