/* The pointwise parts of a step. */
#include "gpu/field/arguments.h"

KERNEL(field_differences, LW_GPU_THREADS)
{
    BEGIN(lw_point_arguments);
    spot at = spot_of_thread(a.points);
    if (at.channel >= a.channels) {
        return;
    }
    const GLOBAL float *here = a.given + at.channel * a.given_stride;
    float east = here[at.point + 1 < a.points ? at.point + 1 : 0];
    float west = here[(at.point > 0 ? at.point : a.points) - 1];
    float north = a.along[(at.channel + 1 < a.channels ? at.channel + 1 : 0) * a.given_stride + at.point];
    float south = a.along[((at.channel > 0 ? at.channel : a.channels) - 1) * a.given_stride + at.point];
    GLOBAL float *out = a.out + at.channel * a.out_stride + at.point;
    *out = (a.adds ? *out : 0) + a.x_factor * (east - west) + a.y_factor * (north - south);
}

KERNEL(field_update, LW_GPU_THREADS)
{
    BEGIN(lw_point_arguments);
    spot at = spot_of_thread(a.points);
    if (at.channel < a.channels) {
        float from_end = (float)min(at.point, a.points - 1 - at.point);
        float root = from_end < a.slope ? sinpi(from_end / a.slope / 2) : 1; /* of Tukey's window */
        GLOBAL float *out = a.out + at.channel * a.out_stride + at.point;
        *out = a.x_factor * *out + a.y_factor * root * root * a.given[at.channel * a.given_stride + at.point];
    }
}

/* By the splat's weights, where there are any. */
KERNEL(field_divide, LW_GPU_THREADS)
{
    BEGIN(lw_point_arguments);
    spot at = spot_of_thread(a.points);
    if (at.channel < a.channels && a.given[at.point] > 0) {
        a.out[at.channel * a.out_stride + at.point] /= a.given[at.point];
    }
}
