/* A row gets back only the change on its grid, so that interpolation itself blurs nothing. */
#include "field/packets.h"

typedef struct smooth_job {
    const lw_packets *packets;
    const lw_rectifier *rectifier;
} smooth_job;

/* Point `index` of `points`, on the periodic line through `count` values. */
static float interpolate(const void *values, lw_type type, size_t count, size_t index, size_t points)
{
    size_t below = index * count / points;
    float share = (float)(index * count % points) / (float)points;
    return (1 - share) * lw_float_at(values, type, below) +
           share * lw_float_at(values, type, below + 1 < count ? below + 1 : 0);
}

static bool smooth_row(const lw_kernels *kernels, const void *context, size_t index)
{
    const lw_packets *packets = ((const smooth_job *)context)->packets;
    const lw_rectifier *r = ((const smooth_job *)context)->rectifier;
    void *row = lw_packet(packets, index / packets->length, index % packets->length, 0);
    lw_type type = lw_packets_type(packets);
    size_t points = r->grid_points;

    float grid[LW_RECTIFIER_MAX_SIZE];
    for (size_t i = 0; i < points; i++) {
        grid[i] = interpolate(row, type, packets->width, i, points);
    }
    float largest = kernels->field.largest(grid, points);
    if (largest == 0 || !isfinite(largest)) {
        return true;
    }
    for (size_t i = 0; i < points; i++) {
        grid[i] /= largest;
    }
    if ((r->viscosity > 0 && !lw_row_viscous_step(grid, points, r->viscosity, r->dt, kernels)) ||
        (r->flatten_skew && !lw_row_flatten_skew(grid, points, kernels))) {
        return false;
    }
    for (size_t i = 0; i < points; i++) {
        grid[i] -= interpolate(row, type, packets->width, i, points) / largest;
    }
    for (size_t i = 0; i < packets->width; i++) {
        float change = largest * interpolate(grid, LW_F32, points, i, packets->width);
        (void)lw_packet_set(packets, row, i, lw_float_at(row, type, i) + change); /* or it stays */
    }
    return true;
}

lw_status lw_packets_smooth(const lw_packets *packets, const lw_rectifier *rectifier)
{
    size_t rows = packets->batch * packets->length;
    return lw_field_each(rows, 50 * (double)rows * (double)rectifier->grid_points, rectifier->threads,
                         smooth_row, &(smooth_job){packets, rectifier}, LW_SMOOTH_FAILURE);
}
