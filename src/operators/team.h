/* Kernels, threads and scratch memory for one call that has no model to own them. */
#ifndef LW_OPERATORS_TEAM_H
#define LW_OPERATORS_TEAM_H

#include "base/thread_pool.h"
#include "kernels/kernels.h"

typedef struct lw_team {
    lw_kernels kernels;
    size_t threads;
    lw_launch_fn launch; /* NULL unless the threads are lent */
} lw_team;

/* From now on, calls that name their number of threads run on the lender's, except in the child of a fork. */
void lw_team_lend(lw_launch_fn launch);

/* `threads` is the most to use, or 0 for one on each core. A call of few `cycles`, by a rough estimate, stays
 * on its caller's thread. */
lw_status lw_team_choose(lw_team *out, size_t threads, double cycles);

/* As lw_thread_pool_run(), but for any number of callers at once, and also in the child of a fork. If the
 * threads cannot be started, the caller's does it all. */
void lw_team_run(const lw_team *team, size_t count, size_t grain, lw_task_fn task, void *context);

/* For a call that runs many loops: a pool to itself, until it puts that back. NULL may be put back too. */
lw_status lw_team_take_pool(lw_thread_pool **out, const lw_team *team);
void lw_team_put_back(const lw_team *team, lw_thread_pool *pool);

/* Zeroed blocks of one size, each on its own cache lines. Release `memory` with free(). */
typedef struct lw_blocks {
    uint8_t *memory;
    size_t stride;
} lw_blocks;

lw_status lw_blocks_alloc(lw_blocks *out, size_t count, size_t bytes);
void *lw_block(const lw_blocks *blocks, size_t index);

#endif
