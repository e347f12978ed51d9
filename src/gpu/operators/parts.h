/* A view has up to eight axes, and a kernel takes four. Leading axes are merged where all the views of a call
 * allow it. Any that are still too many cut the call into parts, each with launches of its own. */
#ifndef LW_GPU_OPERATORS_PARTS_H
#define LW_GPU_OPERATORS_PARTS_H

#include "gpu/operators/layout.h"
#include "operators/view.h"

typedef struct lw_parts {
    size_t count;
    size_t sizes[LW_LAYOUT_AXES]; /* of the merged axes */
    size_t last[LW_LAYOUT_AXES];  /* the last of the views' axes in each */
    size_t merged;
    size_t leading;
    size_t outer; /* axes that count the parts */
} lw_parts;

/* Makes `merged` axes out of the first `leading`, which all the views share. Any but the first may be NULL.
 */
lw_parts lw_parts_cut(const lw_view *const *views, size_t count, size_t leading, size_t merged);

/* The address of one part, whose axes are the merged ones and then the view's own. NULL for no view. */
uint8_t *lw_parts_place(lw_layout *out, const lw_parts *parts, const lw_view *view, size_t index);

#endif
