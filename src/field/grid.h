/* What the field's operators share: checks of their arguments, and loops over channels. */
#ifndef LW_FIELD_GRID_H
#define LW_FIELD_GRID_H

#include <longwave/field.h>

#include "operators/team.h"

enum {
    LW_FIELD_PIECE = 1024 /* points of a row that are held on the stack at once */
};

static inline float *lw_field_row(const lw_field *field, size_t channel)
{
    return field->data + channel * field->stride;
}

/* Of a plane: u is 0, and v is 1. */
static inline lw_field lw_field_component(const lw_field *plane, size_t which)
{
    size_t rows = plane->channels / 2;
    return (lw_field){lw_field_row(plane, which * rows), rows, plane->points, plane->stride};
}

static inline double lw_field_spacing(size_t points)
{
    return 2 * M_PI / (double)points;
}

/* With it, a correction's vorticity is the weights times a symmetric operator with eigenvalues from 0 to 1.
 */
static inline double lw_field_correction_scale(const lw_field *weights)
{
    return 1 / (pow(lw_field_spacing(weights->points), -2) + pow(lw_field_spacing(weights->channels), -2));
}

static inline double lw_field_values(const lw_field *field)
{
    return (double)field->channels * (double)field->points;
}

/* A failure's message starts with `name`. */
lw_status lw_field_check(const lw_field *field, const char *name);
lw_status lw_field_check_shape(const lw_field *field, const char *name, size_t channels, size_t points);
lw_status lw_field_check_number(float number, const char *name, float least, float most);

/* Returns false if it could not do the channel. */
typedef bool (*lw_channel_fn)(const lw_kernels *kernels, const void *context, size_t channel);

/* Does all channels. If any fails, it is LW_ERROR_NUMERIC, with "channel N" and then `failure` for the first.
 */
lw_status lw_field_each(size_t channels, double cycles, size_t threads, lw_channel_fn each,
                        const void *context, const char *failure);

/* One row of lw_field_viscous_step() and of lw_field_flatten_skew(), whose arguments have been checked. */
bool lw_row_viscous_step(float *row, size_t points, float viscosity, float dt, const lw_kernels *kernels);
bool lw_row_flatten_skew(float *row, size_t points, const lw_kernels *kernels);

#endif
