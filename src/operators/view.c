#include "operators/view.h"

#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

typedef struct words {
    char text[LW_MAX_RANK * 24];
} words;

static words shape_in_words(const lw_view *view)
{
    words out = {""};
    for (size_t axis = 0, used = 0; axis < view->rank; axis++, used = strlen(out.text)) {
        (void)snprintf(out.text + used, sizeof out.text - used, "%s%zu", axis ? ", " : "", view->shape[axis]);
    }
    return out;
}

static words items_in_words(unsigned items)
{
    static const char *const names[LW_ITEM_COUNT] = {
        [LW_ITEM_F32] = "float32", [LW_ITEM_F16] = "float16", [LW_ITEM_BF16] = "bfloat16",
        [LW_ITEM_F64] = "float64", [LW_ITEM_BOOL] = "bool",   [LW_ITEM_U8] = "uint8",
        [LW_ITEM_I32] = "int32",   [LW_ITEM_I64] = "int64"};
    words out = {""};
    for (size_t item = 0, used = 0; item < LW_ITEM_COUNT; item++, used = strlen(out.text)) {
        if (items >> item & 1) {
            (void)snprintf(out.text + used, sizeof out.text - used, "%s%s", used ? " or " : "", names[item]);
        }
    }
    return out;
}

lw_status lw_view_check(const lw_view *view, const char *name, unsigned items, size_t least_rank)
{
    if (!view) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s is missing", name);
    }
    if ((unsigned)view->item >= LW_ITEM_COUNT || !(items >> view->item & 1)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must be of type %s", name, items_in_words(items).text);
    }
    if (view->rank < least_rank || view->rank > LW_MAX_RANK) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must have from %zu to %d axes, not %zu", name, least_rank,
                       LW_MAX_RANK, view->rank);
    }
    bool usable = view->data && (uintptr_t)view->data % (uintptr_t)lw_item_bytes(view->item) == 0;
    if (!usable && lw_view_count(view, 0) > 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s has no memory, or memory that is not aligned to its items",
                       name);
    }
    return LW_OK;
}

lw_status lw_view_check_like(const lw_view *view, const char *name, unsigned items, const lw_view *like)
{
    LW_TRY(lw_view_check(view, name, items, 0));
    if (view->rank != like->rank || memcmp(view->shape, like->shape, like->rank * sizeof(size_t)) != 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s must have shape [%s], not [%s]", name,
                       shape_in_words(like).text, shape_in_words(view).text);
    }
    return LW_OK;
}

size_t lw_view_count(const lw_view *view, size_t kept)
{
    size_t count = 1;
    for (size_t axis = 0; axis + kept < view->rank; axis++) {
        count *= view->shape[axis];
    }
    return count;
}

static void *address_of(const lw_view *view, size_t axes, size_t index)
{
    ptrdiff_t offset = 0;
    for (size_t axis = axes; axis-- > 0 && index > 0; index /= view->shape[axis]) {
        offset += (ptrdiff_t)(index % view->shape[axis]) * view->strides[axis];
    }
    return view->data ? (char *)view->data + offset * lw_item_bytes(view->item) : NULL;
}

lw_view lw_view_part(const lw_view *view, size_t kept, size_t index)
{
    size_t dropped = view->rank - kept;
    lw_view part = {.data = address_of(view, dropped, index), .item = view->item, .rank = kept};
    memcpy(part.shape, view->shape + dropped, kept * sizeof(size_t));
    memcpy(part.strides, view->strides + dropped, kept * sizeof(ptrdiff_t));
    return part;
}

void lw_view_expect_writes(const lw_view *view)
{
    size_t count = 1;
    for (size_t axis = view->rank; axis-- > 0; count *= view->shape[axis]) {
        if (view->shape[axis] > 1 && view->strides[axis] != (ptrdiff_t)count) {
            return;
        }
    }
    lw_prefer_huge_pages(view->data, count * (size_t)lw_item_bytes(view->item));
}

lw_row lw_view_row(const lw_view *view, size_t index)
{
    if (view->rank == 0) {
        return (lw_row){view->data, view->item, 1};
    }
    return (lw_row){address_of(view, view->rank - 1, index), view->item, view->strides[view->rank - 1]};
}

/* This and store() are inlined twice, so that the compiler makes vector code for a stride of 1. */
static inline __attribute__((always_inline)) void load(float *restrict out, const void *data, lw_item item,
                                                       ptrdiff_t stride, float factor, ptrdiff_t length)
{
    const float *floats = data;
    const uint16_t *f16s = data;
    for (ptrdiff_t i = 0; item == LW_ITEM_F32 && i < length; i++) {
        out[i] = factor * floats[i * stride];
    }
    for (ptrdiff_t i = 0; item == LW_ITEM_BF16 && i < length; i++) {
        out[i] = factor * lw_bf16_to_float(f16s[i * stride]);
    }
    for (ptrdiff_t i = 0; item == LW_ITEM_F16 && i < length; i++) {
        out[i] = factor * lw_f16_to_float(f16s[i * stride]);
    }
}

void lw_items_load(float *out, const void *data, lw_item item, ptrdiff_t stride, float factor, size_t length)
{
    if (stride == 1) {
        load(out, data, item, 1, factor, (ptrdiff_t)length);
    } else {
        load(out, data, item, stride, factor, (ptrdiff_t)length);
    }
}

static inline __attribute__((always_inline)) void store(void *data, lw_item item, ptrdiff_t stride,
                                                        const float *restrict values, float factor,
                                                        ptrdiff_t length)
{
    float *floats = data;
    uint16_t *f16s = data;
    for (ptrdiff_t i = 0; item == LW_ITEM_F32 && i < length; i++) {
        floats[i * stride] = factor * values[i];
    }
    for (ptrdiff_t i = 0; item == LW_ITEM_BF16 && i < length; i++) {
        f16s[i * stride] = lw_float_to_bf16(factor * values[i]);
    }
    for (ptrdiff_t i = 0; item == LW_ITEM_F16 && i < length; i++) {
        f16s[i * stride] = lw_float_to_f16(factor * values[i]);
    }
}

void lw_items_store(void *data, lw_item item, ptrdiff_t stride, const float *values, float factor,
                    size_t length)
{
    if (stride == 1) {
        store(data, item, 1, values, factor, (ptrdiff_t)length);
    } else {
        store(data, item, stride, values, factor, (ptrdiff_t)length);
    }
}
