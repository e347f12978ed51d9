/* The checks of the field's operators, which the CPU and a device share. They read no array's items. */
#ifndef LW_FIELD_CHECKS_H
#define LW_FIELD_CHECKS_H

#include "field/grid.h"

/* What follows "sample N" or "channel N", when the items are at fault. */
#define LW_SPLAT_FAILURE "has a position or value that is not finite"
#define LW_VISCOUS_FAILURE "is not finite, or would need over a million steps"
#define LW_SKEW_FAILURE "has a value that is not finite, or is beyond 1e30"
#define LW_DECODE_FAILURE "is not finite"

lw_status lw_splat_check(const lw_field *values, const lw_samples *samples, float sigma);
lw_status lw_sines_check(const lw_field *field, const lw_field *coefficients);
lw_status lw_viscous_check(const lw_field *field, float viscosity, float dt);
lw_status lw_vorticity_check(const lw_field *out, const lw_field *plane);
lw_status lw_update_check(const lw_field *weights, const lw_field *delta, const lw_field_rule *rule);

/* Also reads the options, which may be NULL. The splat and the viscous step check their own. */
lw_status lw_step_check(lw_field_step_options *chosen, const lw_field *weights, const lw_field *plane,
                        const lw_field *swirl, const lw_field_step_options *options);

/* How a codec divides a row. */
typedef struct lw_digits {
    size_t count;  /* of a token */
    size_t part;   /* points of a digit */
    size_t places; /* in a part */
} lw_digits;

lw_status lw_codec_check(lw_digits *out, const lw_field *field, const void *ids, const lw_field_codec *codec);
lw_status lw_codec_refuse_id(int64_t id, size_t index, const lw_field_codec *codec);

#endif
