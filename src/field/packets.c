#include "field/packets.h"

#include <float.h>

#include "base/api.h"
#include "base/error.h"

#define MOST_SIGMA 64

bool lw_packet_set(const lw_packets *packets, void *row, size_t channel, float value)
{
    lw_type type = lw_packets_type(packets);
    size_t bytes = lw_traits(type).block_bytes;
    union {
        float whole;
        uint16_t half;
    } stored;
    lw_row_from_floats(&stored, type, &value, 1);
    if (!isfinite(lw_float_at(&stored, type, 0))) {
        return false;
    }
    memcpy((char *)row + channel * bytes, &stored, bytes);
    return true;
}

bool lw_packet_is_marked(const lw_packets *packets, const void *row)
{
    bool has_marker = false;
    for (size_t i = 0; i < packets->width; i++) {
        float value = lw_float_at(row, lw_packets_type(packets), i);
        if (isfinite(value) && value != LW_FAULT_MARKER) {
            return false;
        }
        has_marker |= value == LW_FAULT_MARKER;
    }
    return has_marker;
}

lw_status lw_packets_check(const lw_packets *packets, const char *name)
{
    if (!packets || !packets->data || packets->batch == 0 || packets->length == 0 || packets->width == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s is empty", name);
    }
    if ((unsigned)packets->type > LW_BFLOAT16) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must be of type float32, float16 or bfloat16", name);
    }
    if (packets->width > LW_RECTIFIER_MAX_SIZE) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s has rows of %zu values, but may have %d at most", name,
                       packets->width, LW_RECTIFIER_MAX_SIZE);
    }
    return LW_OK;
}

static lw_status check_settings(const lw_rectifier *r)
{
    LW_TRY(lw_field_check_number(r->margin, "margin", 0, FLT_MAX));
    LW_TRY(lw_field_check_number(r->vocabulary_scale, "vocabulary_scale", -FLT_MAX, FLT_MAX));
    LW_TRY(lw_field_check_number(r->sigma, "sigma", 1e-6F, MOST_SIGMA));
    LW_TRY(lw_field_check_number(r->viscosity, "viscosity", 0, FLT_MAX));
    LW_TRY(lw_field_check_number(r->dt, "dt", 0, FLT_MAX));
    if (r->fill != LW_FILL_ZEROS && r->fill != LW_FILL_SPLAT) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "fill must be zeros or splat");
    }
    if (r->grid_points == 0 || r->grid_points > LW_RECTIFIER_MAX_SIZE) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the grid must have from 1 to %d points, not %zu",
                       LW_RECTIFIER_MAX_SIZE, r->grid_points);
    }
    return r->vocabulary ? lw_packets_check(r->vocabulary, "vocabulary") : LW_OK;
}

lw_status lw_rectifier_read(lw_rectifier *out, const lw_rectifier *given, const lw_packets *packets)
{
    *out = (lw_rectifier)LW_RECTIFIER_INIT;
    LW_TRY(lw_read_options(out, given, "lw_rectifier"));
    LW_TRY(check_settings(out));
    if (packets && out->vocabulary &&
        (out->vocabulary->width != packets->width || out->vocabulary->batch != 1)) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "vocabulary must be one sequence of rows of %zu values, not %zu of %zu",
                       packets->width, out->vocabulary->batch, out->vocabulary->width);
    }
    if (packets && lw_rectifier_smooths(out) && out->grid_points < packets->width) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a grid of %zu points is too small to smooth rows of %zu values",
                       out->grid_points, packets->width);
    }
    return LW_OK;
}

lw_status lw_rectifier_calibrate(float *ranges, const lw_packets *packets)
{
    LW_TRY(lw_packets_check(packets, "packets"));
    if (!ranges) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "ranges are missing");
    }
    float *least = ranges;
    float *greatest = ranges + packets->width;
    for (size_t index = 0; index < packets->batch * packets->length; index++) {
        const void *row = lw_packet(packets, index / packets->length, index % packets->length, 0);
        size_t width = lw_packet_is_marked(packets, row) ? 0 : packets->width;
        for (size_t i = 0; i < width; i++) {
            float value = lw_float_at(row, lw_packets_type(packets), i);
            least[i] = isfinite(value) && value < least[i] ? value : least[i];
            greatest[i] = isfinite(value) && value > greatest[i] ? value : greatest[i];
        }
    }
    return LW_OK;
}
