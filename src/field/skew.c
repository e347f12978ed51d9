#include "base/error.h"
#include "field/checks.h"

#define MOST_VALUE 1e30F
#define LEAST_VALUE 1e-20F /* a row of smaller ones counts as level */

typedef struct row_moments {
    double mean;
    double deviation;
    double skewness;
} row_moments;

/* `scale` takes the values to about 1, and `centre` should be near their mean. */
static row_moments measure(const float *row, size_t points, float centre, float scale,
                           const lw_kernels *kernels)
{
    double means[3] = {0};
    for (size_t at = 0; at < points; at += LW_FIELD_PIECE) {
        float sums[3];
        kernels->field.moments(sums, row + at, centre, scale, lw_min(LW_FIELD_PIECE, points - at));
        for (size_t power = 0; power < 3; power++) {
            means[power] += sums[power] / (double)points;
        }
    }
    double mean = means[0];
    double deviation = sqrt(fmax(means[1] - mean * mean, 0));
    double third = means[2] - 3 * mean * means[1] + 2 * mean * mean * mean;
    return (row_moments){centre + mean / scale, deviation / scale,
                         third / (deviation * deviation * deviation)};
}

static row_moments shape_of(const float *row, size_t points, float largest, const lw_kernels *kernels)
{
    float rough = (float)measure(row, points, row[0], 1 / largest, kernels).mean;
    return measure(row, points, rough, 1 / largest, kernels);
}

bool lw_row_flatten_skew(float *row, size_t points, const lw_kernels *kernels)
{
    float largest = kernels->field.largest(row, points);
    if (!(largest <= MOST_VALUE) || largest < LEAST_VALUE) {
        return largest < LEAST_VALUE;
    }
    row_moments before = shape_of(row, points, largest, kernels);
    if (before.deviation == 0 || before.skewness == 0) {
        return true;
    }
    lw_bend bend = {(float)before.mean,
                    (float)(1 / before.deviation),
                    -INFINITY,
                    INFINITY,
                    (float)(before.skewness / 6),
                    1,
                    0};
    *(before.skewness > 0 ? &bend.high : &bend.low) = (float)(3 / before.skewness);
    kernels->field.bend(row, &bend, points);

    row_moments after = shape_of(row, points, 1, kernels);
    float scale = after.deviation > 0 ? (float)(1 / after.deviation) : 0;
    bend = (lw_bend){(float)after.mean, scale, -INFINITY, INFINITY, 0, (float)before.deviation,
                     (float)before.mean};
    kernels->field.bend(row, &bend, points);
    return true;
}

static bool flatten_channel(const lw_kernels *kernels, const void *context, size_t channel)
{
    const lw_field *field = context;
    return lw_row_flatten_skew(lw_field_row(field, channel), field->points, kernels);
}

lw_status lw_field_flatten_skew(const lw_field *field, size_t threads)
{
    LW_TRY(lw_field_check(field, "field"));
    return lw_field_each(field->channels, 2 * lw_field_values(field), threads, flatten_channel, field,
                         LW_SKEW_FAILURE);
}
