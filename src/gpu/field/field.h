/* The operators of <longwave/field.h>, on arrays in a device's memory.
 *
 * Those that can find fault with their data wait for the device, so as to say so: all but the projection, its
 * reverse, the vorticity and the update. There may be 2^30 channels or samples at most. */
#ifndef LW_GPU_FIELD_FIELD_H
#define LW_GPU_FIELD_FIELD_H

#include <longwave/field.h>

#include "gpu/runtime/device.h"

lw_status lw_gpu_field_splat(lw_gpu *gpu, const lw_field *values, float *weights, const lw_samples *samples,
                             float sigma);
lw_status lw_gpu_field_project(lw_gpu *gpu, const lw_field *coefficients, const lw_field *field);
lw_status lw_gpu_field_reconstruct(lw_gpu *gpu, const lw_field *field, const lw_field *coefficients);
lw_status lw_gpu_field_viscous_step(lw_gpu *gpu, const lw_field *field, float viscosity, float dt);
lw_status lw_gpu_field_vorticity(lw_gpu *gpu, const lw_field *out, const lw_field *plane);
lw_status lw_gpu_field_update(lw_gpu *gpu, const lw_field *weights, const lw_field *delta,
                              const lw_field_rule *rule);
lw_status lw_gpu_field_step(lw_gpu *gpu, const lw_field *weights, const lw_field *plane,
                            const lw_field *swirl, const lw_samples *samples,
                            const lw_field_step_options *options);
lw_status lw_gpu_field_flatten_skew(lw_gpu *gpu, const lw_field *field);

/* `ids` are int64_t if they are `wide`, and otherwise lw_token. */
lw_status lw_gpu_field_encode(lw_gpu *gpu, const lw_field *field, const void *ids, bool wide,
                              const lw_field_codec *codec);
lw_status lw_gpu_field_decode(lw_gpu *gpu, lw_token *ids, const lw_field *field, const lw_field_codec *codec);

#endif
