/* Threads that share loops. */
#ifndef LW_BASE_THREAD_POOL_H
#define LW_BASE_THREAD_POOL_H

#include <longwave/common.h>

enum {
    LW_MAX_THREADS = 1024
};

typedef struct lw_thread_pool lw_thread_pool;

/* Does items [begin, end). No two calls that run at once have the same `worker`, which is below the number of
 * threads. Who gets which items varies from run to run, so a result must not depend on it. */
typedef void (*lw_task_fn)(void *context, size_t begin, size_t end, size_t worker);

/* The caller of lw_thread_pool_run() counts as one of the threads. */
lw_status lw_thread_pool_create(lw_thread_pool **out, size_t threads);

/* Calls body(argument) once on each of at most `threads` threads, and waits for them. This is the signature
 * of OpenMP's GOMP_parallel(). */
typedef void (*lw_launch_fn)(void (*body)(void *), void *argument, unsigned threads, unsigned flags);

/* A pool with no threads of its own, which would compete with the lender's while those spin. One thread needs
 * no `launch`. */
lw_status lw_thread_pool_borrow(lw_thread_pool **out, size_t threads, lw_launch_fn launch);

void lw_thread_pool_free(lw_thread_pool *pool);

size_t lw_thread_pool_threads(const lw_thread_pool *pool);

/* Returns when all `count` items are done. They are handed out in multiples of `grain`. One caller at a time.
 */
void lw_thread_pool_run(lw_thread_pool *pool, size_t count, size_t grain, lw_task_fn task, void *context);

#endif
