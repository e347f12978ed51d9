/* The viscous step and the flattening of skew, as in field/viscous.c and field/skew.c. A group has a row at a
 * time, and each thread the same points of it throughout. */
#include "gpu/field/arguments.h"

#define MOST_STEPS 1e6F
#define MOST_SPEED 1e18F
#define MOST_VALUE 1e30F
#define LEAST_VALUE 1e-20F

/* Infinite if any value is not finite. */
FUNCTION float largest_of(LOCAL float *crew, const GLOBAL float *row, uint32_t points)
{
    float largest = 0;
    for (uint32_t i = THREAD; i < points; i += THREADS) {
        largest = fmax(largest, isnan(row[i]) ? INFINITY : fabs(row[i]));
    }
    return group_max(crew, largest);
}

typedef struct course {
    bool is_possible;
    uint32_t steps;
    float ratio;
} course;

FUNCTION course course_of(lw_flow flow, float largest)
{
    float steps = ceil(flow.time * (1.5F * flow.speed + 3 * largest));
    bool is_possible = steps <= MOST_STEPS && largest + flow.speed <= MOST_SPEED;
    course found = {is_possible, is_possible ? (uint32_t)steps : 0, flow.time / steps};
    return found;
}

FUNCTION float flux(float left, float right, float speed)
{
    float fastest = fmax(speed, fmax(fabs(left), fabs(right)));
    return (left * left + right * right) / 4 - fastest * (right - left) / 2;
}

/* A macro, since OpenCL has a kind of pointer for each kind of memory. */
#define FLOW(to, from, points, speed, ratio)                                                                 \
    for (uint32_t i = THREAD; i < (points); i += THREADS) {                                                  \
        float here = (from)[i];                                                                              \
        float east = (from)[i + 1 < (points) ? i + 1 : 0];                                                   \
        float west = (from)[i > 0 ? i - 1 : (points)-1];                                                     \
        (to)[i] = here - (ratio) * (flux(here, east, speed) - flux(west, here, speed));                      \
    }

/* `copies` has room for two rows. */
FUNCTION bool flow_in_shared(LOCAL float *crew, GLOBAL float *row, LOCAL float *copies, uint32_t points,
                             lw_flow flow)
{
    course c = course_of(flow, largest_of(crew, row, points));
    for (uint32_t i = THREAD; i < points; i += THREADS) {
        copies[i] = row[i];
    }
    SYNC();
    for (uint32_t step = 0; step < c.steps; step++) {
        FLOW(copies + (step + 1) % 2 * points, copies + step % 2 * points, points, flow.speed, c.ratio);
        SYNC();
    }
    for (uint32_t i = THREAD; i < points; i += THREADS) {
        row[i] = copies[c.steps % 2 * points + i];
    }
    return c.is_possible;
}

FUNCTION bool flow_in_global(LOCAL float *crew, GLOBAL float *row, GLOBAL float *spare, uint32_t points,
                             lw_flow flow)
{
    course c = course_of(flow, largest_of(crew, row, points));
    for (uint32_t step = 0; step < c.steps; step++) {
        FLOW(step % 2 ? row : spare, step % 2 ? spare : row, points, flow.speed, c.ratio);
        SYNC();
    }
    for (uint32_t i = THREAD; i < c.steps % 2 * points; i += THREADS) {
        row[i] = spare[i];
    }
    return c.is_possible;
}

KERNEL(field_flow, LW_GPU_THREADS)
{
    BEGIN(lw_channel_arguments);
    SHARED float copies[2 * LW_SHARED_POINTS];
    if (!flow_in_shared(crew, a.field + GROUP * a.stride, copies, a.points, a.flow) && THREAD == 0) {
        find_fault(a.fault, GROUP);
    }
}

KERNEL(field_flow_long, LW_GPU_THREADS)
{
    BEGIN(lw_channel_arguments);
    GLOBAL float *spare = a.spare + (uint64_t)GROUP * a.points;
    for (uint32_t channel = GROUP; channel < a.channels; channel += GROUPS) {
        if (!flow_in_global(crew, a.field + channel * a.stride, spare, a.points, a.flow) && THREAD == 0) {
            find_fault(a.fault, channel);
        }
    }
}

typedef struct shape {
    float mean;
    float deviation;
    float skewness;
} shape;

/* `largest` takes the values to about 1. The first pass finds a centre near their mean. */
FUNCTION shape shape_of(LOCAL float *crew, const GLOBAL float *row, uint32_t points, float largest)
{
    float scale = 1 / largest;
    float centre = row[0];
    float sums[3] = {0, 0, 0};
    for (uint32_t i = THREAD; i < points; i += THREADS) {
        sums[0] += (row[i] - centre) * scale;
    }
    centre += group_sum(crew, sums[0]) / (float)points * largest;
    sums[0] = 0;
    for (uint32_t i = THREAD; i < points; i += THREADS) {
        float z = (row[i] - centre) * scale;
        sums[0] += z;
        sums[1] += z * z;
        sums[2] += z * z * z;
    }
    float mean = group_sum(crew, sums[0]) / (float)points;
    float square = group_sum(crew, sums[1]) / (float)points;
    float cube = group_sum(crew, sums[2]) / (float)points;
    float deviation = sqrt(fmax(square - mean * mean, 0.0F));
    float third = cube - 3 * mean * square + 2 * mean * mean * mean;
    shape found = {centre + mean * largest, deviation * largest, third / (deviation * deviation * deviation)};
    return found;
}

/* A row that is left alone still takes part in every sum, so that no barrier is conditional. */
FUNCTION bool flatten_row(LOCAL float *crew, GLOBAL float *row, uint32_t points)
{
    float largest = largest_of(crew, row, points);
    shape before = shape_of(crew, row, points, largest);
    bool bends =
        largest <= MOST_VALUE && largest >= LEAST_VALUE && before.deviation != 0 && before.skewness != 0;
    float turning_point = 3 / before.skewness;
    float scale = 1 / before.deviation;
    for (uint32_t i = THREAD; i < (bends ? points : 0); i += THREADS) {
        float z = (row[i] - before.mean) * scale;
        z = before.skewness > 0 ? fmin(z, turning_point) : fmax(z, turning_point);
        row[i] = z - before.skewness / 6 * (z * z - 1);
    }
    SYNC();
    shape after = shape_of(crew, row, points, 1);
    scale = after.deviation > 0 ? 1 / after.deviation : 0;
    for (uint32_t i = THREAD; i < (bends ? points : 0); i += THREADS) {
        row[i] = (row[i] - after.mean) * scale * before.deviation + before.mean;
    }
    return largest <= MOST_VALUE;
}

KERNEL(field_flatten, LW_GPU_THREADS)
{
    BEGIN(lw_channel_arguments);
    if (!flatten_row(crew, a.field + GROUP * a.stride, a.points) && THREAD == 0) {
        find_fault(a.fault, GROUP);
    }
}
