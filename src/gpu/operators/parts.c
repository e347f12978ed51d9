#include "gpu/operators/parts.h"

#include <assert.h>

static_assert((int)LW_LAYOUT_F32 == LW_ITEM_F32 && (int)LW_LAYOUT_F16 == LW_ITEM_F16 &&
                  (int)LW_LAYOUT_BF16 == LW_ITEM_BF16 && (int)LW_LAYOUT_F64 == LW_ITEM_F64 &&
                  (int)LW_LAYOUT_I64 == LW_ITEM_I64,
              "kernels know the items by these numbers");

/* Whether a step along `axis` is `size` steps along `inner`. */
static bool continues(const lw_view *const *views, size_t count, size_t axis, size_t inner, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        if (views[i] && views[i]->strides[axis] != views[i]->strides[inner] * (ptrdiff_t)size) {
            return false;
        }
    }
    return true;
}

lw_parts lw_parts_cut(const lw_view *const *views, size_t count, size_t leading, size_t merged)
{
    lw_parts parts = {.sizes = {1, 1, 1, 1}, .merged = merged, .leading = leading, .outer = leading};
    for (size_t slot = merged; parts.outer > 0; parts.outer--) {
        size_t axis = parts.outer - 1;
        size_t size = views[0]->shape[axis];
        if (size == 1) {
            continue;
        }
        if (slot == merged || !continues(views, count, axis, parts.last[slot], parts.sizes[slot])) {
            if (slot == 0) {
                break;
            }
            parts.last[--slot] = axis;
        }
        parts.sizes[slot] *= size;
    }
    bool is_empty = lw_view_count(views[0], views[0]->rank - leading) == 0;
    parts.count = is_empty ? 0 : lw_view_count(views[0], views[0]->rank - parts.outer);
    return parts;
}

uint8_t *lw_parts_place(lw_layout *out, const lw_parts *parts, const lw_view *view, size_t index)
{
    *out = (lw_layout){0};
    if (!view) {
        return NULL;
    }
    assert(parts->merged + view->rank - parts->leading <= LW_LAYOUT_AXES);
    out->item = view->item;
    for (size_t slot = 0; slot < parts->merged; slot++) {
        out->strides[slot] = parts->sizes[slot] > 1 ? view->strides[parts->last[slot]] : 0;
    }
    for (size_t axis = parts->leading; axis < view->rank; axis++) {
        out->strides[parts->merged + axis - parts->leading] = view->strides[axis];
    }
    return lw_view_part(view, view->rank - parts->outer, index).data;
}
