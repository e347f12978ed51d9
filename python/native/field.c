/* What longwave/_field.py calls. */
#include "gpu/field/field.h"
#include "place.h"

#define LIST(...) __VA_ARGS__
#define EXPORT(name, arguments, ...)                                                                         \
    LW_PYTHON_OPERATOR(field_##name, lw_field_##name(LIST arguments, threads),                               \
                       lw_gpu_field_##name(gpu, LIST arguments), __VA_ARGS__, size_t threads)

EXPORT(splat, (out, weights, samples, sigma), const lw_field *out, float *weights, const lw_samples *samples,
       float sigma)
EXPORT(project, (out, given), const lw_field *out, const lw_field *given)
EXPORT(reconstruct, (out, given), const lw_field *out, const lw_field *given)
EXPORT(viscous_step, (field, viscosity, dt), const lw_field *field, float viscosity, float dt)
EXPORT(vorticity, (out, plane), const lw_field *out, const lw_field *plane)
EXPORT(update, (weights, delta, rule), const lw_field *weights, const lw_field *delta,
       const lw_field_rule *rule)
EXPORT(flatten_skew, (field), const lw_field *field)
EXPORT(decode, (ids, field, codec), lw_token *ids, const lw_field *field, const lw_field_codec *codec)

LW_PYTHON_OPERATOR(field_step, lw_field_step(weights, plane, swirl, samples, options),
                   lw_gpu_field_step(gpu, weights, plane, swirl, samples, options), const lw_field *weights,
                   const lw_field *plane, const lw_field *swirl, const lw_samples *samples,
                   const lw_field_step_options *options)

/* Only a device's ids may be wide. */
LW_PYTHON_OPERATOR(field_encode, lw_field_encode(field, ids, codec, threads),
                   lw_gpu_field_encode(gpu, field, ids, wide, codec), const lw_field *field, const void *ids,
                   bool wide, const lw_field_codec *codec, size_t threads)
