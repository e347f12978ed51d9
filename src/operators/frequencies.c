#include "operators/frequencies.h"

#include <math.h>

#include "base/error.h"

lw_status lw_frequencies_check(const lw_view *view, size_t size)
{
    lw_view like = {.rank = 1, .shape = {size / 2}};
    return lw_view_check_like(view, "frequencies", LW_FLOATS | 1 << LW_ITEM_F64, &like);
}

lw_status lw_frequencies_read(lw_rope *rope, const lw_view *view, size_t size)
{
    LW_TRY(lw_frequencies_check(view, size));
    long double frequencies[LW_MAX_PAIRS] = {0};
    for (size_t i = 0; i < size / 2; i++) {
        lw_row at = lw_row_from(lw_view_row(view, 0), i);
        if (at.item == LW_ITEM_F64) {
            frequencies[i] = *(const double *)at.data;
        } else {
            float frequency = 0;
            lw_row_load(&frequency, at, 1, 1);
            frequencies[i] = frequency;
        }
        if (!(frequencies[i] >= 0 && frequencies[i] <= (float)M_PI)) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "frequencies must be from 0 to pi, not %Lg", frequencies[i]);
        }
    }
    lw_rope_init(rope, size, frequencies);
    return LW_OK;
}
