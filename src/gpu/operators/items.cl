/* Rows of a caller's floats, of any type and stride, four items at a time. */
#include "gpu/operators/layout.h"

typedef struct row {
    GLOBAL uint8_t *data;
    int64_t step; /* in bytes */
    uint32_t item;
} row;

FUNCTION uint32_t bytes_of_item(uint32_t item)
{
    return item == LW_LAYOUT_F32 ? 4 : 2;
}

FUNCTION int64_t offset_at(lw_layout layout, uint64_t i, uint64_t j, uint64_t k)
{
    return (int64_t)i * layout.strides[0] + (int64_t)j * layout.strides[1] + (int64_t)k * layout.strides[2];
}

/* data[i][j][k] */
FUNCTION row row_at(GLOBAL uint8_t *data, lw_layout layout, uint64_t i, uint64_t j, uint64_t k)
{
    int64_t bytes = bytes_of_item(layout.item);
    row found = {data + offset_at(layout, i, j, k) * bytes, layout.strides[3] * bytes, layout.item};
    return found;
}

/* A row by its number, given the sizes of the second and the third axis. */
typedef struct row_place {
    uint64_t i;
    uint64_t j;
    uint64_t k;
} row_place;

FUNCTION row_place place_of_row(uint64_t index, uint64_t second, uint64_t third)
{
    row_place place = {0, 0, index};
    if (index >= third) {
        uint64_t above = index / third;
        place.i = above / second;
        place.j = above - place.i * second;
        place.k = index - above * third;
    }
    return place;
}

#define ROW(array, place) row_at(a.array, a.array##_layout, (place).i, (place).j, (place).k)

FUNCTION float widened(uint32_t bits, uint32_t item)
{
    return item == LW_LAYOUT_F16 ? float_of_f16(bits) : float_of_bf16(bits);
}

FUNCTION uint32_t narrowed(float x, uint32_t item)
{
    return item == LW_LAYOUT_F16 ? f16_of_float(x) : bf16_of_float(x);
}

FUNCTION float load_item(const GLOBAL uint8_t *at, uint32_t item)
{
    return item == LW_LAYOUT_F32 ? *(const GLOBAL float *)at : widened(*(const GLOBAL uint16_t *)at, item);
}

FUNCTION void store_item(GLOBAL uint8_t *at, uint32_t item, float x)
{
    if (item == LW_LAYOUT_F32) {
        *(GLOBAL float *)at = x;
    } else {
        *(GLOBAL uint16_t *)at = (uint16_t)narrowed(x, item);
    }
}

/* Whether one instruction can move the four items from `first`. */
FUNCTION bool is_vector(row r, uint64_t first, uint64_t end)
{
    uint32_t bytes = bytes_of_item(r.item);
    uint32_t misplaced = ((uint32_t)(uint64_t)r.data + (uint32_t)first * bytes) & (4 * bytes - 1);
    return r.step == bytes && first + 4 <= end && misplaced == 0;
}

/* Items from `end` on are not read, and give 0. */
FUNCTION four_floats load_items(row r, uint64_t first, uint64_t end)
{
    const GLOBAL uint8_t *at = r.data + (int64_t)first * r.step;
    four_floats x;
    if (!is_vector(r, first, end)) {
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            x.at[i] = first + i < end ? load_item(at + i * r.step, r.item) : 0;
        }
    } else if (r.item == LW_LAYOUT_F32) {
        four_words words = load_16(at);
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            x.at[i] = float_of_bits(words.at[i]);
        }
    } else {
        two_words words = load_8(at);
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            x.at[i] = widened(words.at[i / 2] >> (i % 2 * 16), r.item);
        }
    }
    return x;
}

FUNCTION void store_items(row r, uint64_t first, uint64_t end, four_floats x)
{
    GLOBAL uint8_t *at = r.data + (int64_t)first * r.step;
    if (!is_vector(r, first, end)) {
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            if (first + i < end) {
                store_item(at + i * r.step, r.item, x.at[i]);
            }
        }
    } else if (r.item == LW_LAYOUT_F32) {
        four_words words;
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            words.at[i] = bits_of_float(x.at[i]);
        }
        store_16(at, words);
    } else {
        two_words words;
        UNROLL
        for (uint32_t i = 0; i < 2; i++) {
            words.at[i] = narrowed(x.at[2 * i], r.item) | narrowed(x.at[2 * i + 1], r.item) << 16;
        }
        store_8(at, words);
    }
}
