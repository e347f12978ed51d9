/* The field's operators on a device, against the CPU's. */
#include <math.h>

#include "gpu/field/field.h"
#include "twins.h"

#define TOLERANCE 5e-6

/* An operator whose arguments mention the side `s`. */
#define ON_BOTH(name, ...)                                                                                   \
    for (int s = HOST; s <= DEVICE; s++) {                                                                   \
        MUST(s == HOST ? lw_field_##name(__VA_ARGS__, 0) : lw_gpu_field_##name(rig_gpu, __VA_ARGS__));       \
    }

static twin *rows_of(size_t height, size_t length)
{
    return twin_normal(SHAPE(height, length), LW_ITEM_F32, PADDED, 1);
}

static const lw_field *field(const twin *t, int side)
{
    const lw_view *view = &t->on[side];
    lw_field *made = rig_alloc(1, sizeof *made);
    *made = (lw_field){view->data, view->shape[0], view->shape[1], (size_t)view->strides[0]};
    return made;
}

static const lw_samples *samples(const twin *positions, const twin *values, int side)
{
    const lw_field *rows = field(values, side);
    lw_samples *made = rig_alloc(1, sizeof *made);
    *made = (lw_samples){positions->on[side].data, rows->data, rows->channels, rows->stride};
    return made;
}

static void spoil(const twin *t, size_t index, float value)
{
    twin_set(t, index, value);
    twin_send(t);
}

static void splat_case(size_t count, size_t channels, size_t points, float sigma, bool has_weights)
{
    twin *positions = twin_normal(SHAPE(count), LW_ITEM_F32, DENSE, 20);
    twin *values = rows_of(count, channels);
    twin *out = rows_of(channels, points);
    twin *weights = rows_of(1, points);
    spoil(positions, 0,
          (float)(2 * M_PI * (37.0 / (double)points - 0.5)) + sigma); /* even a narrow bell shows */
    ON_BOTH(splat, field(out, s), has_weights ? weights->on[s].data : NULL, samples(positions, values, s),
            sigma);
    AGREE(out, TOLERANCE);
    AGREE(weights, TOLERANCE);

    twin_send(out);
    spoil(positions, count - 1, INFINITY);
    for (int round = 0; round < 2; round++) {
        BOTH_FAIL(
            LW_ERROR_NUMERIC,
            lw_field_splat(field(out, HOST), NULL, samples(positions, values, HOST), sigma, 0),
            lw_gpu_field_splat(rig_gpu, field(out, DEVICE), NULL, samples(positions, values, DEVICE), sigma));
        spoil(values, count / 2 * channels, NAN);
    }
    AGREE(out, 0);
}

static void check_splat(void)
{
    splat_case(70, 3, 45, 0.35F, true);
    splat_case(3, 41, 9, 6.28F, false);
    if (!rig_small) {
        splat_case(1000, 1, 1024, 0.35F, true);
        splat_case(33, 150, 1031, 1.3F, true);
        splat_case(50, 20, 300, 1e-6F, true);
        splat_case(1, 1, 1, 2, true);
    }
}

static void sines_case(size_t channels, size_t points, size_t modes)
{
    twin *given = rows_of(channels, points);
    twin *coefficients = rows_of(channels, modes);
    ON_BOTH(project, field(coefficients, s), field(given, s));
    AGREE(coefficients, TOLERANCE);
    ON_BOTH(reconstruct, field(given, s), field(coefficients, s));
    AGREE(given, TOLERANCE);
}

static void check_sines(void)
{
    sines_case(3, 70, 9);
    sines_case(41, 5, 5);
    if (!rig_small) {
        sines_case(150, 1024, 64);
        sines_case(2, 301, 301);
        sines_case(1, 100003, 3);
    }
}

/* The first channel is level, the second is lopsided, and the third lopsided the other way. */
static twin *lopsided(size_t channels, size_t points)
{
    twin *t = rows_of(channels, points);
    for (size_t i = 0; i < points; i++) {
        twin_set(t, i, 2);
        twin_set(t, points + i, expf(*(float *)twin_item(t, points + i)));
        twin_set(t, 2 * points + i, 10 - expf(*(float *)twin_item(t, 2 * points + i)));
    }
    twin_send(t);
    return t;
}

static void channels_case(size_t channels, size_t points, float viscosity, float dt)
{
    twin *flowing = lopsided(channels, points);
    ON_BOTH(viscous_step, field(flowing, s), viscosity, dt);
    AGREE(flowing, TOLERANCE);
    twin *skewed = lopsided(channels, points);
    ON_BOTH(flatten_skew, field(skewed, s));
    AGREE(skewed, TOLERANCE);

    spoil(flowing, 2 * points, NAN);
    BOTH_FAIL(LW_ERROR_NUMERIC, lw_field_viscous_step(field(flowing, HOST), viscosity, dt, 0),
              lw_gpu_field_viscous_step(rig_gpu, field(flowing, DEVICE), viscosity, dt));
    AGREE(flowing, TOLERANCE);
    spoil(skewed, 2 * points, 1e31F);
    BOTH_FAIL(LW_ERROR_NUMERIC, lw_field_flatten_skew(field(skewed, HOST), 0),
              lw_gpu_field_flatten_skew(rig_gpu, field(skewed, DEVICE)));
}

static void check_channels(void)
{
    channels_case(3, 37, 0.05F, 0.02F);
    twin *wide = rows_of(1, 4099);
    ON_BOTH(viscous_step, field(wide, s), 0, 1e-4F);
    AGREE(wide, TOLERANCE);
    BOTH_FAIL(LW_ERROR_NUMERIC, lw_field_viscous_step(field(wide, HOST), 1, 10, 0),
              lw_gpu_field_viscous_step(rig_gpu, field(wide, DEVICE), 1, 10));
    if (!rig_small) {
        channels_case(5, 1024, 0.01F, 0.01F);
        channels_case(3, 4096, 0, 1e-3F);
        channels_case(3, 300, 1, 0);
        channels_case(4 * lw_gpu_processors(rig_gpu) + 3, 4500, 1e-3F, 2e-4F);
    }
}

static void swirl_case(size_t rows, size_t points, float taper)
{
    twin *plane = rows_of(2 * rows, points);
    twin *swirl = rows_of(rows, points);
    twin *weights = rows_of(rows, points);
    lw_field_step_options options = LW_FIELD_STEP_OPTIONS_INIT;
    options.rule = (lw_field_rule){0.9F, 0.7F, taper};
    ON_BOTH(vorticity, field(swirl, s), field(plane, s));
    AGREE(swirl, TOLERANCE);
    ON_BOTH(update, field(weights, s), field(swirl, s), &options.rule);
    AGREE(weights, TOLERANCE);

    twin *positions = twin_normal(SHAPE(30), LW_ITEM_F32, DENSE, 3);
    twin *values = rows_of(30, 2 * rows);
    MUST(lw_field_step(field(weights, HOST), field(plane, HOST), field(swirl, HOST),
                       samples(positions, values, HOST), &options));
    MUST(lw_gpu_field_step(rig_gpu, field(weights, DEVICE), field(plane, DEVICE), field(swirl, DEVICE),
                           samples(positions, values, DEVICE), &options));
    AGREE(plane, TOLERANCE);
    AGREE(swirl, 4 * TOLERANCE);
    AGREE(weights, 4 * TOLERANCE);
}

static void check_swirl(void)
{
    swirl_case(3, 21, 0.5F);
    if (!rig_small) {
        swirl_case(1, 1, 0);
        swirl_case(33, 301, 1);
    }
}

static void codec_case(size_t channels, size_t points, lw_field_codec codec)
{
    size_t count = channels * codec.tokens;
    twin *ids = twin_blank(SHAPE(count), LW_ITEM_I32, DENSE);
    lw_token *given = twin_item(ids, 0);
    int64_t *wide = rig_alloc(count, sizeof *wide);
    for (size_t i = 0; i < count; i++) {
        wide[i] = given[i] = (lw_token)(i == 0 ? codec.vocabulary - 1 : rig_below(codec.vocabulary));
    }
    twin_send(ids);
    twin *bumps = rows_of(channels, points);
    MUST(lw_field_encode(field(bumps, HOST), given, &codec, 0));
    MUST(lw_gpu_field_encode(rig_gpu, field(bumps, DEVICE), rig_upload(wide, count * sizeof *wide), true,
                             &codec));
    AGREE(bumps, TOLERANCE);
    bumps = rows_of(channels, points);
    MUST(lw_field_encode(field(bumps, HOST), given, &codec, 0));
    MUST(lw_gpu_field_encode(rig_gpu, field(bumps, DEVICE), ids->on[DEVICE].data, false, &codec));
    AGREE(bumps, TOLERANCE);

    const float *noise = rig_normal(channels * points, 0.3F);
    for (size_t i = 0; i < channels * points; i++) {
        *(float *)twin_item(bumps, i) += noise[i];
    }
    twin_send(bumps);
    twin *found = twin_blank(SHAPE(count), LW_ITEM_I32, DENSE);
    ON_BOTH(decode, found->on[s].data, field(bumps, s), &codec);
    AGREE(found, 0);

    spoil(bumps, channels * points - 1, INFINITY);
    BOTH_FAIL(LW_ERROR_NUMERIC, lw_field_decode(found->on[HOST].data, field(bumps, HOST), &codec, 0),
              lw_gpu_field_decode(rig_gpu, found->on[DEVICE].data, field(bumps, DEVICE), &codec));
    wide[count - 1] = given[count - 1] = -5;
    twin_send(ids);
    for (int is_wide = 0; is_wide < 2; is_wide++) {
        const void *wrong = is_wide ? rig_upload(wide, count * sizeof *wide) : ids->on[DEVICE].data;
        BOTH_FAIL(LW_ERROR_ARGUMENT, lw_field_encode(field(bumps, HOST), given, &codec, 0),
                  lw_gpu_field_encode(rig_gpu, field(bumps, DEVICE), wrong, is_wide, &codec));
    }
}

static void check_codec(void)
{
    codec_case(2, 101, (lw_field_codec){2, 20, 3});
    if (!rig_small) {
        codec_case(7, 1024, (lw_field_codec){17, 262144, 8});
        codec_case(2, 20000, (lw_field_codec){2, INT32_MAX, 1024});
    }
}

int main(int argc, char **argv)
{
    static const rig_check checks[] = {{"splat", check_splat},
                                       {"sines", check_sines},
                                       {"channels", check_channels},
                                       {"swirl", check_swirl},
                                       {"codec", check_codec}};
    return rig_main(argc, argv, checks, LW_COUNT(checks));
}
