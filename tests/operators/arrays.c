#include "arrays.h"

#include <math.h>
#include <stdlib.h>

#include "support/unit.h"

static uint64_t seed;
static array arrays[128];
static size_t array_count;

size_t pick(size_t low, size_t high)
{
    return low + lw_random_next(&seed) % (high - low + 1);
}

static void *address_of(const array *a, size_t index)
{
    ptrdiff_t offset = 0;
    for (size_t axis = a->view.rank; axis-- > 0; index /= a->view.shape[axis]) {
        offset += (ptrdiff_t)(index % a->view.shape[axis]) * a->view.strides[axis];
    }
    return (char *)a->view.data + offset * lw_item_bytes(a->view.item);
}

double item_at(const array *a, size_t index)
{
    const void *at = address_of(a, index);
    switch (a->view.item) {
    case LW_ITEM_F32:
        return *(const float *)at;
    case LW_ITEM_F16:
        return lw_f16_to_float(*(const lw_f16 *)at);
    case LW_ITEM_BF16:
        return lw_bf16_to_float(*(const uint16_t *)at);
    case LW_ITEM_F64:
        return *(const double *)at;
    case LW_ITEM_I32:
        return *(const int32_t *)at;
    case LW_ITEM_I64:
        return (double)*(const int64_t *)at;
    default:
        return *(const uint8_t *)at;
    }
}

void set_item(array *a, size_t index, double value)
{
    void *at = address_of(a, index);
    switch (a->view.item) {
    case LW_ITEM_F32:
        *(float *)at = (float)value;
        break;
    case LW_ITEM_F16:
        *(lw_f16 *)at = lw_float_to_f16((float)value);
        break;
    case LW_ITEM_BF16:
        *(uint16_t *)at = lw_float_to_bf16((float)value);
        break;
    case LW_ITEM_F64:
        *(double *)at = value;
        break;
    case LW_ITEM_I32:
        *(int32_t *)at = (int32_t)value;
        break;
    case LW_ITEM_I64:
        *(int64_t *)at = (int64_t)value;
        break;
    default:
        *(uint8_t *)at = value > 0;
    }
    a->values[index] = item_at(a, index);
}

array *make_array(lw_item item, size_t rank, const size_t *shape)
{
    assert_true(array_count < LW_COUNT(arrays));
    array *a = &arrays[array_count++];
    *a = (array){.view = {.item = item, .rank = rank}, .count = 1};
    size_t inner = pick(0, 1) ? 0 : pick(0, LW_MAX_RANK);
    size_t span = pick(0, 3) == 0 ? 2 : 1;
    size_t start = 0;
    for (size_t i = 0; i < rank; i++) {
        size_t axis = rank - 1 - (inner + i) % rank;
        bool backwards = shape[axis] > 0 && pick(0, 5) == 0;
        a->view.shape[axis] = shape[axis];
        a->view.strides[axis] = backwards ? -(ptrdiff_t)span : (ptrdiff_t)span;
        a->count *= shape[axis];
        start += backwards ? (shape[axis] - 1) * span : 0;
        span *= lw_max(shape[axis], 1);
    }
    a->memory = malloc(span * (size_t)lw_item_bytes(item));
    a->values = calloc(a->count + 1, sizeof(double));
    assert_true(a->memory && a->values);
    a->view.data = (char *)a->memory + start * (size_t)lw_item_bytes(item);
    for (size_t i = 0; i < a->count; i++) {
        set_item(a, i, 2 * lw_random_unit(&seed) - 1);
    }
    return a;
}

array *array_like(const array *other)
{
    return make_array(other->view.item, other->view.rank, other->view.shape);
}

int free_arrays(void **state)
{
    (void)state;
    for (; array_count > 0; array_count--) {
        free(arrays[array_count - 1].memory);
        free(arrays[array_count - 1].values);
    }
    return 0;
}

void assert_near(const array *got, const double *wanted, double tolerance)
{
    double largest = 1;
    for (size_t i = 0; i < got->count; i++) {
        largest = fmax(largest, fabs(wanted[i]));
    }
    for (size_t i = 0; i < got->count; i++) {
        if (!(fabs(item_at(got, i) - wanted[i]) <= tolerance * largest)) {
            fail_msg("item %zu is %.9g, not %.9g", i, item_at(got, i), wanted[i]);
        }
    }
}

void assert_same(const array *a, const array *b)
{
    for (size_t i = 0; i < a->count; i++) {
        if (item_at(a, i) != item_at(b, i)) {
            fail_msg("item %zu is %.9g and %.9g", i, item_at(a, i), item_at(b, i));
        }
    }
}

double weighted_sum(const array *weights, const double *values)
{
    double sum = 0;
    for (size_t i = 0; i < weights->count; i++) {
        sum += weights->values[i] * values[i];
    }
    return sum;
}

void assert_gradient(const array *gradient, array *input, double (*loss)(const void *), const void *context)
{
    const double step = 1e-6;
    for (size_t trial = 0; trial < 3 && input->count > 0; trial++) {
        size_t i = pick(0, input->count - 1);
        double kept = input->values[i];
        input->values[i] = kept + step;
        double above = loss(context);
        input->values[i] = kept - step;
        double wanted = (above - loss(context)) / (2 * step);
        input->values[i] = kept;
        if (!(fabs(item_at(gradient, i) - wanted) <= 5e-5 * fmax(1, fabs(wanted)))) {
            fail_msg("item %zu of a gradient is %.9g, not %.9g", i, item_at(gradient, i), wanted);
        }
    }
}
