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

#endif
