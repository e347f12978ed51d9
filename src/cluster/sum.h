/* The all-reduce after a layer's output projections. */
#ifndef LW_CLUSTER_SUM_H
#define LW_CLUSTER_SUM_H

#include "base/memory.h"

/* Of the working space for sums of up to so many values. */
size_t lw_cluster_sum_bytes(size_t most);

/* An lw_reduce_fn. `space` is the lw_pages of that. */
lw_status lw_cluster_sum(void *space, float *values, size_t count);

#endif
