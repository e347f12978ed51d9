/* Vorticity, the weight update, and the step that joins them. */
#include <float.h>

#include "base/api.h"
#include "base/error.h"
#include "field/checks.h"

/* out (+)= x_factor * d(across)/dx + y_factor * d(along)/dy */
typedef struct derivatives {
    lw_field out;
    lw_field across;
    lw_field along;
    double x_factor;
    double y_factor;
    bool add;
} derivatives;

static bool differentiate_row(const lw_kernels *kernels, const void *context, size_t row)
{
    const derivatives *d = context;
    size_t rows = d->out.channels;
    size_t points = d->out.points;
    const float *here = lw_field_row(&d->across, row);
    const float *north = lw_field_row(&d->along, (row + 1) % rows);
    const float *south = lw_field_row(&d->along, (row + rows - 1) % rows);
    /* The first and the last point wrap around. */
    for (size_t at = 0, length = 0; at < points; at += length) {
        length = at == 0 || at + 1 == points ? 1 : points - 2;
        lw_stencil stencil = {here + (at + 1) % points,
                              here + (at + points - 1) % points,
                              north + at,
                              south + at,
                              (float)(d->x_factor / (2 * lw_field_spacing(points))),
                              (float)(d->y_factor / (2 * lw_field_spacing(rows)))};
        kernels->field.differences(lw_field_row(&d->out, row) + at, &stencil, d->add, length);
    }
    return true;
}

static lw_status differentiate(derivatives d, size_t threads)
{
    return lw_field_each(d.out.channels, lw_field_values(&d.out), threads, differentiate_row, &d, "");
}

lw_status lw_vorticity_check(const lw_field *out, const lw_field *plane)
{
    LW_TRY(lw_field_check(out, "out"));
    return lw_field_check_shape(plane, "plane", 2 * out->channels, out->points);
}

lw_status lw_field_vorticity(const lw_field *out, const lw_field *plane, size_t threads)
{
    LW_TRY(lw_vorticity_check(out, plane));
    return differentiate(
        (derivatives){*out, lw_field_component(plane, 1), lw_field_component(plane, 0), 1, -1, false},
        threads);
}

typedef struct update {
    const lw_field *weights;
    const lw_field *delta;
    lw_field_rule rule;
    lw_team team;
} update;

static double tukey(size_t point, size_t points, double taper)
{
    double slope = taper * (double)(points - 1) / 2;
    double from_end = (double)lw_min(point, points - 1 - point);
    return from_end < slope ? (1 - cos(M_PI * from_end / slope)) / 2 : 1;
}

static void update_rows(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const update *u = context;
    size_t points = u->weights->points;
    float gains[LW_FIELD_PIECE];
    for (size_t at = 0; at < points; at += LW_FIELD_PIECE) {
        size_t length = lw_min(LW_FIELD_PIECE, points - at);
        for (size_t i = 0; i < length; i++) {
            gains[i] = (float)(u->rule.rate * tukey(at + i, points, u->rule.taper));
        }
        for (size_t row = begin; row < end; row++) {
            u->team.kernels.field.update(lw_field_row(u->weights, row) + at, u->rule.decay, gains,
                                         lw_field_row(u->delta, row) + at, length);
        }
    }
}

static lw_status check_rule(const lw_field_rule *rule)
{
    if (!rule) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "rule is missing");
    }
    LW_TRY(lw_field_check_number(rule->decay, "decay", -FLT_MAX, FLT_MAX));
    LW_TRY(lw_field_check_number(rule->rate, "rate", -FLT_MAX, FLT_MAX));
    return lw_field_check_number(rule->taper, "taper", 0, 1);
}

lw_status lw_update_check(const lw_field *weights, const lw_field *delta, const lw_field_rule *rule)
{
    LW_TRY(lw_field_check(weights, "weights"));
    LW_TRY(lw_field_check_shape(delta, "delta", weights->channels, weights->points));
    return check_rule(rule);
}

lw_status lw_field_update(const lw_field *weights, const lw_field *delta, const lw_field_rule *rule,
                          size_t threads)
{
    LW_TRY(lw_update_check(weights, delta, rule));
    update u = {weights, delta, .rule = *rule};
    LW_TRY(lw_team_choose(&u.team, threads, lw_field_values(weights) / 2));
    lw_team_run(&u.team, weights->channels, lw_ceil_div(weights->channels, u.team.threads), update_rows, &u);
    return LW_OK;
}

/* The mean of the samples that are near each point. `totals` has room for a row. */
static lw_status spread(const lw_field *plane, float *totals, const lw_samples *samples,
                        const lw_field_step_options *options)
{
    memset(totals, 0, plane->points * sizeof(float));
    for (size_t channel = 0; channel < plane->channels; channel++) {
        memset(lw_field_row(plane, channel), 0, plane->points * sizeof(float));
    }
    LW_TRY(lw_field_splat(plane, totals, samples, options->sigma, options->threads));
    for (size_t i = 0; i < plane->points; i++) {
        totals[i] = totals[i] > 0 ? totals[i] : 1;
    }
    for (size_t channel = 0; channel < plane->channels; channel++) {
        float *row = lw_field_row(plane, channel);
        for (size_t i = 0; i < plane->points; i++) {
            row[i] /= totals[i];
        }
    }
    return LW_OK;
}

static lw_status add_correction(const lw_field *plane, const lw_field *weights, size_t threads)
{
    double scale = lw_field_correction_scale(weights);
    LW_TRY(differentiate((derivatives){lw_field_component(plane, 0), *weights, *weights, 0, scale, true},
                         threads));
    return differentiate((derivatives){lw_field_component(plane, 1), *weights, *weights, -scale, 0, true},
                         threads);
}

lw_status lw_step_check(lw_field_step_options *chosen, const lw_field *weights, const lw_field *plane,
                        const lw_field *swirl, const lw_field_step_options *options)
{
    *chosen = (lw_field_step_options)LW_FIELD_STEP_OPTIONS_INIT;
    LW_TRY(lw_read_options(chosen, options, "lw_field_step_options"));
    LW_TRY(lw_field_check(weights, "weights"));
    LW_TRY(lw_field_check_shape(plane, "plane", 2 * weights->channels, weights->points));
    LW_TRY(lw_field_check_shape(swirl, "swirl", weights->channels, weights->points));
    return check_rule(&chosen->rule);
}

lw_status lw_field_step(const lw_field *weights, const lw_field *plane, const lw_field *swirl,
                        const lw_samples *samples, const lw_field_step_options *options)
{
    lw_field_step_options chosen;
    LW_TRY(lw_step_check(&chosen, weights, plane, swirl, options));
    LW_TRY(spread(plane, swirl->data, samples, &chosen));
    LW_TRY(lw_field_viscous_step(plane, chosen.viscosity, chosen.dt, chosen.threads));
    LW_TRY(add_correction(plane, weights, chosen.threads));
    LW_TRY(lw_field_vorticity(swirl, plane, chosen.threads));
    chosen.rule.rate = -chosen.rule.rate;
    return lw_field_update(weights, swirl, &chosen.rule, chosen.threads);
}
