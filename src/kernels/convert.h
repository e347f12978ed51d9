/* Rows of weights in a file's layout, from and to floats. */
#ifndef LW_KERNELS_CONVERT_H
#define LW_KERNELS_CONVERT_H

#include "base/numbers.h"
#include "kernels/types.h"

/* Item `index` of an array of one of the float types, or of bytes. */
static inline float lw_float_at(const void *array, lw_type type, size_t index)
{
    if (type == LW_F32) {
        return ((const float *)array)[index];
    }
    if (type == LW_BYTES) {
        return ((const int8_t *)array)[index];
    }
    uint16_t bits = ((const uint16_t *)array)[index];
    return type == LW_F16 ? lw_f16_to_float(bits) : lw_bf16_to_float(bits);
}

/* From one of the float types. */
void lw_row_to_floats(float *out, const void *row, lw_type type, size_t length);

/* To a float type, Q8_0 or Q4_0. For the last two, `values` is padded with zeros to whole blocks. A block
 * with a value that is not finite gets a scale that is not finite. */
void lw_row_from_floats(void *out, lw_type type, const float *values, size_t length);

/* Of any type that a matrix can have. A quantised row is finite if its scales are. */
bool lw_row_is_finite(const void *row, lw_type type, size_t length);

#endif
