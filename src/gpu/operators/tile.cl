/* A group's share of a matrix product whose factors are made as they are needed, 32 terms at a time, in
 * shared memory:
 *
 *     sums[column][row] += the sum over k of left[k][row] * right[k][column]
 *
 * Each lane has four rows, and each warp `width` columns, which must be a constant. */
#include "gpu/operators/tile.h"

#define LANE (THREAD % LW_WARP)
#define WARP (THREAD / LW_WARP)

/* The extra 4 floats spread a column over the banks. */
#define LEFT_STRIDE (LW_TILE_ROWS + 4)
#define WARP_STRIDE(width) (((width) + 3) / 4 * 4)
#define RIGHT_STRIDE(width) (LW_TILE_WARPS * WARP_STRIDE(width) + 4)

/* The two kernels of LW_TILE_KERNELS(), from the function name(arguments, left, right, width). */
#define TILE_KERNEL(name, suffix, type, width, least_groups)                                                 \
    KERNEL_FOR(name##suffix, LW_TILE_THREADS, least_groups)                                                  \
    {                                                                                                        \
        BEGIN(type);                                                                                         \
        SHARED float left[LW_TILE_DEPTH * LEFT_STRIDE];                                                      \
        SHARED float right[LW_TILE_DEPTH * RIGHT_STRIDE(width)];                                             \
        name(&a, left, right, width);                                                                        \
    }
#define TILE_KERNELS(name, type, least_wide_groups)                                                          \
    TILE_KERNEL(name, _narrow, type, LW_TILE_NARROW, (least_wide_groups) + 1)                                \
    TILE_KERNEL(name, _wide, type, LW_TILE_WIDE, least_wide_groups)

typedef struct tile {
    four_floats columns[LW_TILE_WIDE];
} tile;

/* The term that has this lane's number, in this warp's columns. */
typedef struct term {
    float at[WARP_STRIDE(LW_TILE_WIDE)];
} term;

FUNCTION void clear_tile(tile *sums, uint32_t width)
{
    four_floats zeros = {{0, 0, 0, 0}};
    UNROLL
    for (uint32_t c = 0; c < width; c++) {
        sums->columns[c] = zeros;
    }
}

FUNCTION four_floats load_floats(const GLOBAL float *at)
{
    four_words words = load_16(at);
    four_floats x;
    UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        x.at[i] = float_of_bits(words.at[i]);
    }
    return x;
}

FUNCTION void put_left(LOCAL float *left, uint32_t k, four_floats rows)
{
    put_4(left + k * LEFT_STRIDE + 4 * LANE, rows.at);
}

FUNCTION void put_right(LOCAL float *right, term *t, uint32_t width)
{
    UNROLL
    for (uint32_t c = width; c < WARP_STRIDE(width); c++) {
        t->at[c] = 0;
    }
    UNROLL
    for (uint32_t c = 0; c < width; c += 4) {
        put_4(right + LANE * RIGHT_STRIDE(width) + WARP * WARP_STRIDE(width) + c, t->at + c);
    }
}

/* right[k][c] = from[first + c][k], for the first `depth` terms, of a matrix with `columns` rows. */
FUNCTION void fill_right(LOCAL float *right, const GLOBAL float *from, uint64_t stride, uint32_t first,
                         uint32_t columns, uint32_t depth, uint32_t width)
{
    term t;
    const GLOBAL float *at = from + first * stride + LANE;
    UNROLL
    for (uint32_t c = 0; c < width; c++, at += stride) {
        t.at[c] = first + c < columns && LANE < depth ? *at : 0;
    }
    put_right(right, &t, width);
}

/* Waits for the factors, and for all to have used them. */
FUNCTION void multiply(tile *sums, const LOCAL float *left, const LOCAL float *right, uint32_t depth,
                       uint32_t width)
{
    SYNC();
    _Pragma("unroll 2") for (uint32_t k = 0; k < depth; k++)
    {
        four_floats rows = get_4(left + k * LEFT_STRIDE + 4 * LANE);
        UNROLL
        for (uint32_t c = 0; c < width; c += 4) {
            four_floats some = get_4(right + k * RIGHT_STRIDE(width) + WARP * WARP_STRIDE(width) + c);
            UNROLL
            for (uint32_t i = 0; i < 16; i++) {
                if (c + i / 4 < width) {
                    sums->columns[c + i / 4].at[i % 4] += rows.at[i % 4] * some.at[i / 4];
                }
            }
        }
    }
    SYNC();
}

/* to[first + c][row] = sums[c][row]. The rows of `to` are whole tiles, and aligned. */
FUNCTION void store_tile(GLOBAL float *to, uint64_t stride, uint32_t first, uint32_t columns,
                         const tile *sums, uint32_t width)
{
    UNROLL
    for (uint32_t c = 0; c < width; c++) {
        four_words words;
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            words.at[i] = bits_of_float(sums->columns[c].at[i]);
        }
        if (first + c < columns) {
            store_16(to + (first + c) * stride + 4 * LANE, words);
        }
    }
}

/* A group's number counts the tiles down, then across, then whatever else there is. */
typedef struct tile_place {
    uint32_t row;    /* the tile's first */
    uint32_t column; /* this warp's first */
    uint32_t rest;
} tile_place;

FUNCTION tile_place place_of_tile(uint32_t rows, uint32_t columns, uint32_t width)
{
    uint32_t down = ceil_div(rows, LW_TILE_ROWS);
    uint32_t across = ceil_div(columns, LW_TILE_WARPS * width);
    tile_place place = {GROUP % down * LW_TILE_ROWS, (GROUP / down % across * LW_TILE_WARPS + WARP) * width,
                        GROUP / down / across};
    return place;
}

FUNCTION uint32_t depth_from(uint32_t first, uint32_t end)
{
    return min(end - first, (uint32_t)LW_TILE_DEPTH);
}

/* Where one of several shares of a sum starts. */
FUNCTION uint32_t start_of_share(uint32_t share, uint32_t shares, uint32_t terms)
{
    return min(share * ceil_div(ceil_div(terms, shares), LW_TILE_DEPTH) * LW_TILE_DEPTH, terms);
}
