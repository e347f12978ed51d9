/* The checks of the operators' arguments, which the CPU and a device share. They read no array's items.
 * `gradients` is NULL for a forward pass. */
#ifndef LW_OPERATORS_CHECKS_H
#define LW_OPERATORS_CHECKS_H

#include "attention/rope.h"
#include "operators/operators.h"

lw_status lw_taylor_check(const lw_taylor *call, const lw_taylor_gradients *gradients);
lw_status lw_rectify_check(const lw_rectify *call, const lw_rectify_gradients *gradients);
lw_status lw_glu_check(const lw_glu *call, const lw_glu_gradients *gradients);

/* Also gives the positions with every batch axis of x. */
lw_status lw_torus_rope_check(lw_view *positions, const lw_torus_rope *call);

/* Checks a caller's RoPE frequencies. The head size is even, and at most LW_MAX_HEAD_WIDTH. */
lw_status lw_frequencies_read(lw_rope *rope, const lw_view *view, size_t size);

#endif
