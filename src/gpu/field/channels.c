/* The operators that change each channel in place. */
#include <float.h>

#include "base/error.h"
#include "base/numbers.h"
#include "gpu/field/grid.h"

enum {
    LONG_ROWS_PER_PROCESSOR = 4
};

static const lw_gpu_kernel flow = LW_GPU_KERNEL(lw_field_program, field_flow, lw_channel_arguments);
static const lw_gpu_kernel flow_long = LW_GPU_KERNEL(lw_field_program, field_flow_long, lw_channel_arguments);
static const lw_gpu_kernel flatten = LW_GPU_KERNEL(lw_field_program, field_flatten, lw_channel_arguments);

static lw_status run(lw_gpu *gpu, const lw_gpu_kernel *kernel, size_t groups, const lw_field *field,
                     lw_channel_arguments a)
{
    LW_TRY(lw_gpu_check_count(field->channels, "channels"));
    LW_TRY(lw_fault_open(&a.fault, gpu));
    a.field = field->data;
    a.channels = (uint32_t)field->channels;
    a.points = (uint32_t)field->points;
    a.stride = field->stride;
    lw_gpu_run(gpu, &(lw_gpu_launch){kernel, groups, LW_GPU_THREADS, .arguments = &a});
    return lw_fault_report(gpu, a.fault, "channel",
                           kernel == &flatten ? LW_SKEW_FAILURE : LW_VISCOUS_FAILURE);
}

lw_flow lw_flow_of(size_t points, float viscosity, float dt)
{
    double spacing = lw_field_spacing(points);
    return (lw_flow){(float)fmin(2.0 * viscosity / spacing, FLT_MAX), (float)fmin(dt / spacing, FLT_MAX)};
}

lw_status lw_gpu_field_viscous_step(lw_gpu *gpu, const lw_field *field, float viscosity, float dt)
{
    LW_TRY(lw_viscous_check(field, viscosity, dt));
    lw_channel_arguments a = {.flow = lw_flow_of(field->points, viscosity, dt)};
    if (field->points <= LW_SHARED_POINTS) {
        return run(gpu, &flow, field->channels, field, a);
    }
    size_t groups = lw_min(field->channels, LONG_ROWS_PER_PROCESSOR * lw_gpu_processors(gpu));
    uint8_t *spare = NULL;
    LW_TRY(lw_gpu_allocate(&spare, gpu, groups * field->points * sizeof(float), "a viscous step"));
    a.spare = (float *)spare;
    lw_status status = run(gpu, &flow_long, groups, field, a);
    lw_gpu_release(gpu, spare);
    return status;
}

lw_status lw_gpu_field_flatten_skew(lw_gpu *gpu, const lw_field *field)
{
    LW_TRY(lw_field_check(field, "field"));
    return run(gpu, &flatten, field->channels, field, (lw_channel_arguments){0});
}
