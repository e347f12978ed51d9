/* A pool has one caller at a time, so a call takes an idle one off the shelf, or makes its own, and puts it
 * back afterwards. The shelf has no lock, which a fork could leave held. */
#include "operators/team.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"

#define LEAST_SHARED_CYCLES 2e5 /* a few times what waking a thread takes */

static lw_thread_pool *_Atomic shelf[4];
static _Atomic lw_launch_fn lender;
static atomic_size_t cores; /* 0 until they are counted, which reads several files */

/* The child of a fork has the pools' memory, but not their threads. */
static void forget_pools(void)
{
    atomic_store(&lender, NULL);
    atomic_store(&cores, 0);
    for (size_t i = 0; i < LW_COUNT(shelf); i++) {
        atomic_store(&shelf[i], NULL);
    }
}

static void add_fork_handler(void)
{
    pthread_atfork(NULL, NULL, forget_pools);
}

static void watch_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_fork_handler);
}

void lw_team_lend(lw_launch_fn launch)
{
    watch_forks();
    atomic_store(&lender, launch);
}

/* A pool that starts no threads is not worth a place on the shelf. */
static bool starts_threads(const lw_team *team)
{
    return team->threads > 1 && !team->launch;
}

lw_status lw_team_take_pool(lw_thread_pool **out, const lw_team *team)
{
    if (!starts_threads(team)) {
        return lw_thread_pool_borrow(out, team->threads, team->launch);
    }
    watch_forks();
    for (size_t i = 0; i < LW_COUNT(shelf); i++) {
        *out = atomic_exchange(&shelf[i], NULL);
        if (*out && lw_thread_pool_threads(*out) == team->threads) {
            return LW_OK;
        }
        lw_thread_pool_free(*out);
    }
    return lw_thread_pool_create(out, team->threads);
}

void lw_team_put_back(const lw_team *team, lw_thread_pool *pool)
{
    for (size_t i = 0; pool && starts_threads(team) && i < LW_COUNT(shelf); i++) {
        pool = atomic_exchange(&shelf[i], pool);
    }
    lw_thread_pool_free(pool);
}

static size_t count_cores(void)
{
    if (atomic_load(&cores) == 0) {
        watch_forks();
        atomic_store(&cores, lw_usable_cores());
    }
    return atomic_load(&cores);
}

lw_status lw_team_choose(lw_team *out, size_t threads, double cycles)
{
    out->threads = 1;
    out->launch = threads ? atomic_load(&lender) : NULL;
    if (cycles >= LEAST_SHARED_CYCLES) {
        out->threads = lw_min(threads ? threads : count_cores(), LW_MAX_THREADS);
    }
    return lw_kernels_choose(&out->kernels);
}

void lw_team_run(const lw_team *team, size_t count, size_t grain, lw_task_fn task, void *context)
{
    lw_thread_pool *pool = NULL;
    if (team->threads == 1 || count <= grain || lw_team_take_pool(&pool, team) != LW_OK) {
        task(context, 0, count, 0);
        return;
    }
    lw_thread_pool_run(pool, count, lw_max(grain, lw_ceil_div(count, UINT32_MAX)), task, context);
    lw_team_put_back(team, pool);
}

lw_status lw_blocks_alloc(lw_blocks *out, size_t count, size_t bytes)
{
    out->stride = lw_round_up(bytes, LW_CACHE_LINE);
    out->memory = lw_alloc(count * (out->stride / LW_CACHE_LINE) + 1, LW_CACHE_LINE);
    return out->memory ? LW_OK : LW_ERROR_MEMORY;
}

void *lw_block(const lw_blocks *blocks, size_t index)
{
    size_t skipped = LW_CACHE_LINE - (uintptr_t)blocks->memory % LW_CACHE_LINE;
    return blocks->memory + skipped + index * blocks->stride;
}
