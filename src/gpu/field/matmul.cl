/* The splat and the sine transform are matrix products. Their bells and sines are made in shared memory, and
 * used there for up to 68 channels. */
#include "gpu/field/arguments.h"

#define MADE (LW_TILE_DEPTH / LW_TILE_WARPS) /* terms of a step that a warp makes */
#define HALF_TURN 0x8000000000000000UL

FUNCTION void deliver(const lw_field_matmul_arguments *a, uint32_t column, uint32_t row, float sum)
{
    GLOBAL float *to = column < a->channels ? a->out + column * a->out_stride + row : a->weights + row;
    *to = a->adds ? *to + sum : sum;
}

/* A lane's rows are 32 apart here, so that a warp writes whole lines of rows that have any alignment. */
FUNCTION uint32_t row_of_lane(tile_place at, uint32_t i)
{
    return at.row + i * LW_WARP + LANE;
}

FUNCTION void deliver_tile(const lw_field_matmul_arguments *a, tile_place at, const tile *sums,
                           uint32_t width)
{
    UNROLL
    for (uint32_t c = 0; c < width; c++) {
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            uint32_t row = row_of_lane(at, i);
            if (at.column + c >= a->columns || row >= a->rows) {
                continue;
            }
            if (a->shares > 1) {
                a->partial[((uint64_t)at.rest * a->columns + at.column + c) * a->rows + row] =
                    sums->columns[c].at[i];
            } else {
                deliver(a, at.column + c, row, sums->columns[c].at[i]);
            }
        }
    }
}

KERNEL(field_gather, LW_GPU_THREADS)
{
    BEGIN(lw_field_matmul_arguments);
    spot at = spot_of_thread(a.rows);
    if (at.channel < a.columns) {
        float sum = 0;
        for (uint64_t share = 0; share < a.shares; share++) {
            sum += a.partial[(share * a.columns + at.channel) * a.rows + at.point];
        }
        deliver(&a, (uint32_t)at.channel, at.point, sum);
    }
}

/* What is too small for a normal float is 0. */
FUNCTION float bell(float factor, float turns)
{
    float power = factor * turns * turns;
    return power < -126 ? 0 : exp2(power);
}

FUNCTION four_floats bells(const lw_field_matmul_arguments *a, const uint64_t *points, uint64_t sample)
{
    float near[4];
    four_floats sums;
    UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        near[i] = fabs((float)(int64_t)(points[i] - sample)) * 0x1p-64F;
        sums.at[i] = bell(a->factor, near[i]);
    }
    for (uint32_t way = 1; way < a->ways; way++) {
        float whole = way % 2 ? -(float)(way / 2 + 1) : (float)(way / 2);
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            sums.at[i] += bell(a->factor, near[i] + whole);
        }
    }
    return sums;
}

/* The rows are points, and the terms samples. */
FUNCTION void field_splat(const lw_field_matmul_arguments *a, LOCAL float *left, LOCAL float *right,
                          uint32_t width)
{
    tile_place at = place_of_tile(a->rows, a->columns, width);
    uint64_t points[4];
    UNROLL
    for (uint32_t i = 0; i < 4; i++) {
        points[i] = HALF_TURN + row_of_lane(at, i) * a->step;
    }
    tile sums;
    clear_tile(&sums, width);
    uint32_t end = start_of_share(at.rest + 1, a->shares, a->terms);
    for (uint32_t first = start_of_share(at.rest, a->shares, a->terms); first < end; first += LW_TILE_DEPTH) {
        /* The samples' phases pass through `right`, so that each is worked out once. */
        uint64_t sample = min(first + LANE, end - 1);
        LOCAL uint64_t *phases = (LOCAL uint64_t *)right;
        if (WARP == 0) {
            phases[LANE] = phase_of_float(a->positions[sample]);
        }
        SYNC();
        for (uint32_t k = WARP * MADE; k < (WARP + 1) * MADE; k++) {
            put_left(left, k, bells(a, points, phases[k]));
        }
        SYNC();
        term t;
        UNROLL
        for (uint32_t c = 0; c < width; c++) {
            t.at[c] = at.column + c < a->channels ? a->given[sample * a->given_stride + at.column + c] : 1;
        }
        put_right(right, &t, width);
        multiply(&sums, left, right, depth_from(first, end), width);
    }
    deliver_tile(a, at, &sums, width);
}

TILE_KERNELS(field_splat, lw_field_matmul_arguments, 2)

FUNCTION float mode_at(const lw_field_matmul_arguments *a, uint32_t mode, uint32_t point)
{
    uint64_t steps = (uint64_t)(mode + 1) * (2 * point + 1);
    uint64_t phase = steps * a->step + (steps * a->step_fraction >> 16);
    float factor = mode + 1 == a->points ? 0.707106781F * a->factor : a->factor;
    return factor * sinpi((float)(int32_t)(phase >> 32) * 0x1p-31F);
}

/* In a projection the rows are modes and the terms points; in its reverse, the other way round. */
FUNCTION void field_sines(const lw_field_matmul_arguments *a, LOCAL float *left, LOCAL float *right,
                          uint32_t width)
{
    tile_place at = place_of_tile(a->rows, a->columns, width);
    tile sums;
    clear_tile(&sums, width);
    uint32_t end = start_of_share(at.rest + 1, a->shares, a->terms);
    for (uint32_t first = start_of_share(at.rest, a->shares, a->terms); first < end; first += LW_TILE_DEPTH) {
        for (uint32_t k = WARP * MADE; k < (WARP + 1) * MADE; k++) {
            four_floats sines;
            UNROLL
            for (uint32_t i = 0; i < 4; i++) {
                uint32_t row = row_of_lane(at, i);
                sines.at[i] = 0;
                if (row < a->rows) {
                    sines.at[i] = mode_at(a, a->projects ? row : first + k, a->projects ? first + k : row);
                }
            }
            put_left(left, k, sines);
        }
        fill_right(right, a->given + first, a->given_stride, at.column, a->columns, depth_from(first, end),
                   width);
        multiply(&sums, left, right, depth_from(first, end), width);
    }
    deliver_tile(a, at, &sums, width);
}

TILE_KERNELS(field_sines, lw_field_matmul_arguments, 2)
