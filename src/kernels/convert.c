#include "kernels/convert.h"

#include <assert.h>

#include "kernels/scalar.h"

void lw_row_to_floats(float *out, const void *row, lw_type type, size_t length)
{
    assert(!lw_is_quantised(type));
    for (size_t i = 0; i < length; i++) {
        out[i] = lw_float_at(row, type, i);
    }
}

static void encode_q8_0(uint8_t *restrict block, const float *restrict values)
{
    float largest = lw_largest_magnitude(values, LW_GROUP);
    lw_f16 scale = lw_float_to_f16(largest / 127);
    memcpy(block, &scale, sizeof scale);
    float inverse = lw_code_factor(127, largest);
    for (size_t i = 0; i < LW_GROUP; i++) {
        block[sizeof scale + i] = (uint8_t)lw_round_to_int(values[i] * inverse);
    }
}

/* Codes run from -8 to 7, so the scale takes the sign that gives -8 to the largest value. */
static void encode_q4_0(uint8_t *restrict block, const float *restrict values)
{
    float largest = lw_largest_magnitude(values, LW_GROUP);
    int positive = 0;
    for (size_t i = 0; i < LW_GROUP; i++) {
        positive |= values[i] == largest;
    }
    float extreme = positive ? -8.0F : 8.0F;
    lw_f16 scale = lw_float_to_f16(largest / extreme);
    memcpy(block, &scale, sizeof scale);

    float inverse = lw_code_factor(extreme, largest);
    uint8_t codes[LW_GROUP];
    for (size_t i = 0; i < LW_GROUP; i++) {
        int32_t code = lw_round_to_int(values[i] * inverse);
        codes[i] = (uint8_t)((code > 7 ? 7 : code) + 8);
    }
    for (size_t i = 0; i < LW_GROUP / 2; i++) {
        block[sizeof scale + i] = (uint8_t)(codes[i] | codes[i + LW_GROUP / 2] << 4);
    }
}

void lw_row_from_floats(void *out, lw_type type, const float *values, size_t length)
{
    if (type == LW_F32) {
        memcpy(out, values, length * sizeof(float));
    } else if (!lw_is_quantised(type)) {
        for (size_t i = 0; i < length; i++) {
            ((uint16_t *)out)[i] = type == LW_F16 ? lw_float_to_f16(values[i]) : lw_float_to_bf16(values[i]);
        }
    } else {
        assert(type == LW_Q8_0 || type == LW_Q4_0);
        for (size_t i = 0; i < length; i += LW_GROUP) {
            (type == LW_Q8_0 ? encode_q8_0 : encode_q4_0)((uint8_t *)out + lw_row_bytes(type, i), values + i);
        }
    }
}

enum {
    HALF_EXPONENT = 0x7C00,
    BF16_EXPONENT = 0x7F80
};

/* Whether any of some 16-bit numbers, `stride` bytes apart, has all the bits of `exponent`. */
static inline bool any_has(uint16_t exponent, const uint8_t *first, size_t stride, size_t count)
{
    uint16_t found = 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t bits = 0;
        memcpy(&bits, first + i * stride, sizeof bits);
        found |= (bits & exponent) == exponent;
    }
    return found;
}

bool lw_row_is_finite(const void *row, lw_type type, size_t length)
{
    if (type == LW_F32) {
        return isfinite(lw_largest_magnitude(row, length));
    }
    if (!lw_is_quantised(type)) {
        return !any_has(type == LW_F16 ? HALF_EXPONENT : BF16_EXPONENT, row, sizeof(uint16_t), length);
    }
    lw_type_traits traits = lw_traits(type);
    size_t start = traits.scales_last ? traits.block_bytes - traits.halves * sizeof(lw_f16) : 0;
    for (size_t i = 0; i < traits.scales; i++) {
        if (any_has(HALF_EXPONENT, (const uint8_t *)row + start + i * sizeof(lw_f16), traits.block_bytes,
                    lw_ceil_div(length, traits.block_length))) {
            return false;
        }
    }
    return true;
}
