/* A digit's part of the grid has base + 2 places. The first and the last stay empty, as room for a bump's
 * sides. */
#include <inttypes.h>

#include "base/error.h"
#include "field/checks.h"

#define BUMP_SIGMA 0.75 /* in places */

enum {
    MOST_BASE = 1024,
    EMPTY_PLACES = 2
};

typedef struct codec_job {
    const lw_field *field;
    lw_field_codec codec;
    const lw_token *given;
    lw_token *found;
    size_t digits;
    size_t part;  /* points */
    double place; /* points */
} codec_job;

lw_status lw_codec_check(lw_digits *out, const lw_field *field, const void *ids, const lw_field_codec *codec)
{
    LW_TRY(lw_field_check(field, "field"));
    if (!ids || !codec || codec->tokens == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "ids are empty");
    }
    if (codec->vocabulary == 0 || codec->vocabulary > INT32_MAX) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "vocabulary must be from 1 to %d, not %" PRIu32, INT32_MAX,
                       codec->vocabulary);
    }
    if (codec->base < 2 || codec->base > MOST_BASE) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "base must be from 2 to %d, not %" PRIu32, MOST_BASE, codec->base);
    }
    *out = (lw_digits){.count = 1, .places = codec->base + EMPTY_PLACES};
    for (uint64_t reach = codec->base; reach < codec->vocabulary; reach *= codec->base) {
        out->count++;
    }
    out->part = field->points / codec->tokens / out->count;
    if (out->part < out->places) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a grid of %zu points is too small for %zu tokens: each needs %zu",
                       field->points, codec->tokens, out->count * out->places);
    }
    return LW_OK;
}

lw_status lw_codec_refuse_id(int64_t id, size_t index, const lw_field_codec *codec)
{
    return LW_FAIL(LW_ERROR_ARGUMENT, "ids has %" PRId64 " at index %zu, but they run from 0 to %" PRIu32, id,
                   index, codec->vocabulary - 1);
}

static lw_status plan(codec_job *j, const lw_field *field, const lw_token *ids, const lw_field_codec *codec)
{
    lw_digits digits;
    LW_TRY(lw_codec_check(&digits, field, ids, codec));
    *j = (codec_job){field, *codec, .digits = digits.count, .part = digits.part,
                     .place = (double)digits.part / (double)digits.places};
    return LW_OK;
}

static bool encode_channel(const lw_kernels *kernels, const void *context, size_t channel)
{
    const codec_job *j = context;
    float *row = lw_field_row(j->field, channel);
    size_t used = j->codec.tokens * j->digits * j->part;
    memset(row + used, 0, (j->field->points - used) * sizeof(float));
    float factor = (float)(-M_LOG2E / (2 * pow(BUMP_SIGMA * j->place, 2)));
    for (size_t token = 0; token < j->codec.tokens; token++) {
        uint32_t rest = (uint32_t)j->given[channel * j->codec.tokens + token];
        for (size_t digit = j->digits; digit-- > 0; rest /= j->codec.base) {
            double top = (rest % j->codec.base + 1.5) * j->place - 0.5;
            lw_bell bell = {(float)-floor(top), (float)(floor(top) - top), factor};
            kernels->field.bell(row + (token * j->digits + digit) * j->part, bell, false, j->part);
        }
    }
    return true;
}

lw_status lw_field_encode(const lw_field *field, const lw_token *ids, const lw_field_codec *codec,
                          size_t threads)
{
    codec_job j;
    LW_TRY(plan(&j, field, ids, codec));
    for (size_t i = 0; i < field->channels * codec->tokens; i++) {
        if (ids[i] < 0 || (uint32_t)ids[i] >= codec->vocabulary) {
            return lw_codec_refuse_id(ids[i], i, codec);
        }
    }
    j.given = ids;
    return lw_field_each(field->channels, 4 * lw_field_values(field), threads, encode_channel, &j, "");
}

static bool decode_channel(const lw_kernels *kernels, const void *context, size_t channel)
{
    const codec_job *j = context;
    const float *part = lw_field_row(j->field, channel);
    if (!isfinite(kernels->field.largest(part, j->field->points))) {
        return false;
    }
    for (size_t token = 0; token < j->codec.tokens; token++) {
        uint64_t id = 0;
        for (size_t digit = 0; digit < j->digits; digit++, part += j->part) {
            double place = (kernels->field.centre(part, j->part) + 0.5) / j->place;
            id = id * j->codec.base + (uint64_t)fmin(fmax(place - 1, 0), j->codec.base - 1);
        }
        j->found[channel * j->codec.tokens + token] = (lw_token)lw_min(id, j->codec.vocabulary - 1);
    }
    return true;
}

lw_status lw_field_decode(lw_token *ids, const lw_field *field, const lw_field_codec *codec, size_t threads)
{
    codec_job j;
    LW_TRY(plan(&j, field, ids, codec));
    j.found = ids;
    return lw_field_each(field->channels, 4 * lw_field_values(field), threads, decode_channel, &j,
                         LW_DECODE_FAILURE);
}
