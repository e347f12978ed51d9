/* A caller's array, with any strides. */
#ifndef LW_OPERATORS_VIEW_H
#define LW_OPERATORS_VIEW_H

#include <longwave/common.h>

enum {
    LW_MAX_RANK = 8
};

typedef enum lw_item {
    LW_ITEM_F32,
    LW_ITEM_F16,
    LW_ITEM_BF16,
    LW_ITEM_F64,
    LW_ITEM_BOOL, /* a byte */
    LW_ITEM_U8,
    LW_ITEM_I32,
    LW_ITEM_I64,
    LW_ITEM_COUNT
} lw_item;

typedef struct lw_view {
    void *data; /* aligned to an item; may be NULL if there are none */
    lw_item item;
    size_t rank;
    size_t shape[LW_MAX_RANK];
    ptrdiff_t strides[LW_MAX_RANK]; /* in items; may be 0 or negative */
} lw_view;

/* Sets of lw_item. */
enum {
    LW_FLOATS = 1 << LW_ITEM_F32 | 1 << LW_ITEM_F16 | 1 << LW_ITEM_BF16,
    LW_INTEGERS = 1 << LW_ITEM_I32 | 1 << LW_ITEM_I64
};

/* The view is there, holds one of `items`, is aligned, and has `least_rank` axes or more. */
lw_status lw_view_check(const lw_view *view, const char *name, unsigned items, size_t least_rank);

/* The same, and it has the shape of `like`. */
lw_status lw_view_check_like(const lw_view *view, const char *name, unsigned items, const lw_view *like);

/* The size of an axis, counting back from 1 for the last. A missing axis has size 1. */
static inline size_t lw_view_size(const lw_view *view, size_t from_end)
{
    return from_end <= view->rank ? view->shape[view->rank - from_end] : 1;
}

/* The product of the sizes of all axes but the last `kept`. */
size_t lw_view_count(const lw_view *view, size_t kept);

/* The last `kept` axes, at the place that is `index` in row-major order among the others. */
lw_view lw_view_part(const lw_view *view, size_t kept, size_t index);

/* Asks for huge pages under a large output. Allocators map such a block afresh each time, and its page faults
 * would make a long input cost more for each token than a short one. */
void lw_view_expect_writes(const lw_view *view);

static inline ptrdiff_t lw_item_bytes(lw_item item)
{
    static const uint8_t bytes[LW_ITEM_COUNT] = {
        [LW_ITEM_F32] = 4,  [LW_ITEM_F16] = 2, [LW_ITEM_BF16] = 2, [LW_ITEM_F64] = 8,
        [LW_ITEM_BOOL] = 1, [LW_ITEM_U8] = 1,  [LW_ITEM_I32] = 4,  [LW_ITEM_I64] = 8};
    return bytes[item];
}

/* Items along a last axis. */
typedef struct lw_row {
    void *data;
    lw_item item;
    ptrdiff_t stride;
} lw_row;

/* As lw_view_part(), with one axis kept. */
lw_row lw_view_row(const lw_view *view, size_t index);

/* view[i][j], for a view of three axes. */
static inline lw_row lw_view_row_at(const lw_view *view, size_t i, size_t j)
{
    ptrdiff_t offset = (ptrdiff_t)i * view->strides[0] + (ptrdiff_t)j * view->strides[1];
    return (lw_row){(char *)view->data + offset * lw_item_bytes(view->item), view->item, view->strides[2]};
}

/* row[first:] */
static inline lw_row lw_row_from(lw_row row, size_t first)
{
    row.data = (char *)row.data + (ptrdiff_t)first * row.stride * lw_item_bytes(row.item);
    return row;
}

/* These take a row in parts. Whole, it would be passed through memory, at a cost above that of a short row.
 */
void lw_items_load(float *out, const void *data, lw_item item, ptrdiff_t stride, float factor, size_t length);
void lw_items_store(void *data, lw_item item, ptrdiff_t stride, const float *values, float factor,
                    size_t length);

/* out = factor * row, and the reverse, for a row of LW_FLOATS. */
static inline void lw_row_load(float *out, lw_row row, float factor, size_t length)
{
    lw_items_load(out, row.data, row.item, row.stride, factor, length);
}

static inline void lw_row_store(lw_row row, const float *values, float factor, size_t length)
{
    lw_items_store(row.data, row.item, row.stride, values, factor, length);
}

#endif
