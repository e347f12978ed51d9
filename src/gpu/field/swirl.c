/* Vorticity, the weight update, and the step that joins them, as in field/swirl.c. */
#include "base/error.h"
#include "gpu/field/grid.h"

static const lw_gpu_kernel differences =
    LW_GPU_KERNEL(lw_field_program, field_differences, lw_point_arguments);
static const lw_gpu_kernel update = LW_GPU_KERNEL(lw_field_program, field_update, lw_point_arguments);
static const lw_gpu_kernel divide = LW_GPU_KERNEL(lw_field_program, field_divide, lw_point_arguments);

static lw_status run(lw_gpu *gpu, const lw_gpu_kernel *kernel, lw_field out, lw_field given,
                     lw_point_arguments a)
{
    LW_TRY(lw_gpu_check_count(out.channels, "channels"));
    a.out = out.data;
    a.given = given.data;
    a.channels = (uint32_t)out.channels;
    a.points = (uint32_t)out.points;
    a.out_stride = out.stride;
    a.given_stride = given.stride;
    lw_gpu_each_point(gpu, kernel, &out, &a);
    return lw_gpu_flush(gpu);
}

/* x_factor * d/dx + y_factor * d(along)/dy */
static lw_point_arguments derivatives(lw_field along, double x_factor, double y_factor, bool adds)
{
    return (lw_point_arguments){.along = along.data,
                                .adds = adds,
                                .x_factor = (float)(x_factor / (2 * lw_field_spacing(along.points))),
                                .y_factor = (float)(y_factor / (2 * lw_field_spacing(along.channels)))};
}

lw_status lw_gpu_field_vorticity(lw_gpu *gpu, const lw_field *out, const lw_field *plane)
{
    LW_TRY(lw_vorticity_check(out, plane));
    return run(gpu, &differences, *out, lw_field_component(plane, 1),
               derivatives(lw_field_component(plane, 0), 1, -1, false));
}

lw_status lw_gpu_field_update(lw_gpu *gpu, const lw_field *weights, const lw_field *delta,
                              const lw_field_rule *rule)
{
    LW_TRY(lw_update_check(weights, delta, rule));
    float slope = rule->taper * (float)(weights->points - 1) / 2;
    return run(gpu, &update, *weights, *delta,
               (lw_point_arguments){.x_factor = rule->decay, .y_factor = rule->rate, .slope = slope});
}

lw_status lw_gpu_field_step(lw_gpu *gpu, const lw_field *weights, const lw_field *plane,
                            const lw_field *swirl, const lw_samples *samples,
                            const lw_field_step_options *options)
{
    lw_field_step_options chosen;
    LW_TRY(lw_step_check(&chosen, weights, plane, swirl, options));
    LW_TRY(lw_gpu_splat(gpu, plane, swirl->data, samples, chosen.sigma, false));
    LW_TRY(run(gpu, &divide, *plane, *swirl, (lw_point_arguments){0}));
    LW_TRY(lw_gpu_field_viscous_step(gpu, plane, chosen.viscosity, chosen.dt));

    double scale = lw_field_correction_scale(weights);
    LW_TRY(run(gpu, &differences, lw_field_component(plane, 0), *weights,
               derivatives(*weights, 0, scale, true)));
    LW_TRY(run(gpu, &differences, lw_field_component(plane, 1), *weights,
               derivatives(*weights, -scale, 0, true)));
    LW_TRY(lw_gpu_field_vorticity(gpu, swirl, plane));
    chosen.rule.rate = -chosen.rule.rate;
    return lw_gpu_field_update(gpu, weights, swirl, &chosen.rule);
}
