#ifndef LW_OPERATORS_FREQUENCIES_H
#define LW_OPERATORS_FREQUENCIES_H

#include "attention/rope.h"
#include "operators/view.h"

/* Checks a caller's RoPE frequencies. The head size is even, and at most LW_MAX_HEAD_WIDTH. */
lw_status lw_frequencies_read(lw_rope *rope, const lw_view *view, size_t size);

/* Only their type and shape. */
lw_status lw_frequencies_check(const lw_view *view, size_t size);

#endif
