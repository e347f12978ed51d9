#include "kernels/convert.h"
#include "kernels/install.h"
#include "kernels/plain/horner.h"

static void bell_plain(float *out, lw_bell bell, bool add, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        float distance = (bell.whole + (float)i) + bell.fraction;
        out[i] = (add ? out[i] : 0) + exp2_above(bell.factor * (distance * distance), LW_LEAST_NORMAL_LOG2);
    }
}

static float flux(float left, float right, float speed)
{
    float fastest = fmaxf(speed, fmaxf(fabsf(left), fabsf(right)));
    return (left * left + right * right) / 4 - fastest * (right - left) / 2;
}

static void burgers_plain(float *out, const float *u, float ratio, float speed, size_t length)
{
    for (const float *at = u; at < u + length; at++) {
        *out++ = at[0] - ratio * (flux(at[0], at[1], speed) - flux(at[-1], at[0], speed));
    }
}

static void differences_plain(float *out, const lw_stencil *s, bool add, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        out[i] = (add ? out[i] : 0) + s->x_factor * (s->east[i] - s->west[i]) +
                 s->y_factor * (s->north[i] - s->south[i]);
    }
}

static void update_plain(float *w, float decay, const float *gains, const float *delta, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        w[i] = decay * w[i] + gains[i] * delta[i];
    }
}

static void moments_plain(float sums[3], const float *x, float centre, float scale, size_t length)
{
    sums[0] = sums[1] = sums[2] = 0;
    for (size_t i = 0; i < length; i++) {
        float z = (x[i] - centre) * scale;
        sums[0] += z;
        sums[1] += z * z;
        sums[2] += z * z * z;
    }
}

static void bend_plain(float *x, const lw_bend *b, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        float z = fminf(fmaxf((x[i] - b->centre) * b->scale, b->low), b->high);
        x[i] = (z - b->curve * (z * z - 1)) * b->gain + b->shift;
    }
}

static float centre_plain(const float *x, size_t length)
{
    float top = 0;
    for (size_t i = 0; i < length; i++) {
        top = fmaxf(top, x[i]);
    }
    float factor = lw_code_factor(1, top);
    float mass = 0;
    float moment = 0;
    for (size_t i = 0; i < length; i++) {
        float above = fmaxf(x[i] * factor - 0.5F, 0);
        mass += above;
        moment += above * (float)i;
    }
    return mass > 0 ? moment / mass : 0;
}

static float largest_plain(const float *x, size_t length)
{
    return lw_largest_magnitude(x, length);
}

static bool within_plain(const void *x, lw_type type, const lw_bounds *bounds, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (!lw_is_within(lw_float_at(x, type, i), bounds, i)) {
            return false;
        }
    }
    return true;
}

static float residual_plain(const float *known, const void *x, lw_type type, float scale, size_t length)
{
    float sum = 0;
    for (size_t i = 0; i < length; i++) {
        float gap = isnan(known[i]) ? 0 : known[i] - scale * lw_float_at(x, type, i);
        sum += gap * gap;
    }
    return sum;
}

void lw_install_field_plain(lw_kernels *table)
{
    table->field.bell = bell_plain;
    table->field.burgers = burgers_plain;
    table->field.differences = differences_plain;
    table->field.update = update_plain;
    table->field.moments = moments_plain;
    table->field.bend = bend_plain;
    table->field.centre = centre_plain;
    table->field.largest = largest_plain;
    table->field.within = within_plain;
    table->field.residual = residual_plain;
}
