/* Finite volumes with Euler steps. The flux is central, with the greater of the true viscosity and Rusanov's,
 * so the scheme is monotone. A step shrinks with the square of the spacing, so its own error is of second
 * order. */
#include <float.h>

#include "base/error.h"
#include "base/memory.h"
#include "field/checks.h"

#define MOST_STEPS 1e6
#define MOST_SPEED 1e18 /* whose square is a float */

enum {
    HALO = LW_CACHE_LINE / sizeof(float) /* one point is needed; a line keeps the copy aligned */
};

/* Twice the viscosity over the spacing: below this speed, the flow adds no viscosity of its own. */
static double viscous_speed(size_t points, float viscosity)
{
    return 2 * viscosity / lw_field_spacing(points);
}

/* Any step below dx / (viscous speed + 3 largest) is monotone. This one also damps the shortest wave well. */
static double count_steps(size_t points, float viscosity, float dt, float largest)
{
    return ceil(dt * (1.5 * viscous_speed(points, viscosity) + 3.0 * largest) / lw_field_spacing(points));
}

bool lw_row_viscous_step(float *row, size_t points, float viscosity, float dt, const lw_kernels *kernels)
{
    float largest = kernels->field.largest(row, points);
    double speed = viscous_speed(points, viscosity);
    double steps = count_steps(points, viscosity, dt, largest);
    if (!(steps <= MOST_STEPS && largest + speed <= MOST_SPEED)) {
        return false;
    }
    _Alignas(LW_CACHE_LINE) float copy[HALO + LW_FIELD_PIECE + 1];
    float *old = copy + HALO;
    for (size_t step = 0; step < (size_t)steps; step++) {
        float ratio = (float)fmin(dt / steps / lw_field_spacing(points), FLT_MAX);
        float first = row[0];
        old[-1] = row[points - 1];
        for (size_t at = 0; at < points; at += LW_FIELD_PIECE) {
            size_t length = lw_min(LW_FIELD_PIECE, points - at);
            memcpy(old, row + at, length * sizeof(float));
            old[length] = at + length < points ? row[at + length] : first;
            kernels->field.burgers(row + at, old, ratio, (float)speed, length);
            old[-1] = old[length - 1];
        }
    }
    return true;
}

typedef struct viscous_job {
    const lw_field *field;
    float viscosity;
    float dt;
} viscous_job;

static bool step_channel(const lw_kernels *kernels, const void *context, size_t channel)
{
    const viscous_job *j = context;
    return lw_row_viscous_step(lw_field_row(j->field, channel), j->field->points, j->viscosity, j->dt,
                               kernels);
}

lw_status lw_viscous_check(const lw_field *field, float viscosity, float dt)
{
    LW_TRY(lw_field_check(field, "field"));
    LW_TRY(lw_field_check_number(viscosity, "viscosity", 0, FLT_MAX));
    return lw_field_check_number(dt, "dt", 0, FLT_MAX);
}

lw_status lw_field_viscous_step(const lw_field *field, float viscosity, float dt, size_t threads)
{
    LW_TRY(lw_viscous_check(field, viscosity, dt));
    double cycles = lw_field_values(field) * count_steps(field->points, viscosity, dt, 1) / 2;
    return lw_field_each(field->channels, cycles, threads, step_channel, &(viscous_job){field, viscosity, dt},
                         LW_VISCOUS_FAILURE);
}
