/* Each thread starts on its own run of a loop, which keeps its reads sequential, and then steals from the far
 * end of the others'. A loop is over when its items are done, not when every thread has shown up, so a thread
 * that has no core at the moment holds nobody back. */
#include "base/thread_pool.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"

/* A waiting thread spins for some tens of microseconds, then offers its core for about a millisecond, then
 * sleeps. With more threads than cores it hardly spins, since the thread that it waits for may need its core.
 */
enum {
    SPINS = 2000,
    CROWDED_SPINS = 20,
    YIELDS = 2000,
    STACK_BYTES = 1 << 20
};

typedef struct pool_member {
    /* Grains not yet taken: begin << 32 | end. Taking some is one exchange that depends on this value alone,
     * so even a thread that slept through a loop takes a valid part of the present one. */
    alignas(LW_CACHE_LINE) _Atomic uint64_t run;
    lw_thread_pool *pool;
    pthread_t thread;
} pool_member;

struct lw_thread_pool {
    alignas(LW_CACHE_LINE) _Atomic uint64_t loops; /* started so far */
    lw_task_fn task;
    void *context;
    size_t count;
    size_t grain;

    alignas(LW_CACHE_LINE) _Atomic size_t unfinished; /* grains */
    _Atomic size_t arrived;                           /* borrowed threads */

    alignas(LW_CACHE_LINE) _Atomic size_t sleepers;
    atomic_bool closing;
    size_t threads;
    size_t started;
    size_t spins;
    lw_launch_fn launch; /* NULL unless the threads are borrowed */
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pool_member members[];
};

static void wait_a_moment(const lw_thread_pool *pool, size_t waited)
{
    if (waited >= pool->spins) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Takes three quarters of what is left of its own run, or half of another's, and does it. Returns the number
 * of grains. */
static size_t work_on(lw_thread_pool *pool, size_t owner, size_t self)
{
    _Atomic uint64_t *run = &pool->members[owner].run;
    uint64_t seen = atomic_load_explicit(run, memory_order_relaxed);
    for (;;) {
        size_t begin = seen >> 32;
        size_t end = seen & UINT32_MAX;
        if (begin == end) {
            return 0;
        }
        size_t grains = end - begin - (end - begin) / (owner == self ? 4 : 2);
        uint64_t rest = owner == self ? seen + (grains << 32) : seen - grains;
        if (atomic_compare_exchange_weak(run, &seen, rest)) {
            size_t first = owner == self ? begin : end - grains;
            pool->task(pool->context, first * pool->grain,
                       lw_min((first + grains) * pool->grain, pool->count), self);
            return grains;
        }
    }
}

static void work(lw_thread_pool *pool, size_t self)
{
    for (size_t i = 0; i < pool->threads; i++) {
        size_t owner = (self + i) % pool->threads;
        size_t done = 0;
        for (size_t grains = 1; grains > 0; done += grains) {
            grains = work_on(pool, owner, self);
        }
        if (done > 0) {
            atomic_fetch_sub(&pool->unfinished, done);
        }
    }
}

static uint64_t next_loop(lw_thread_pool *pool, uint64_t last)
{
    for (size_t waited = 0; waited < pool->spins + YIELDS; waited++) {
        uint64_t loops = atomic_load(&pool->loops);
        if (loops != last) {
            return loops;
        }
        wait_a_moment(pool, waited);
    }
    pthread_mutex_lock(&pool->lock);
    atomic_fetch_add(&pool->sleepers, 1);
    while (atomic_load(&pool->loops) == last) {
        pthread_cond_wait(&pool->wake, &pool->lock);
    }
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->lock);
    return atomic_load(&pool->loops);
}

static void *serve(void *argument)
{
    pool_member *self = argument;
    lw_thread_pool *pool = self->pool;
    for (uint64_t loop = next_loop(pool, 0); !atomic_load(&pool->closing); loop = next_loop(pool, loop)) {
        work(pool, (size_t)(self - pool->members));
    }
    return NULL;
}

static void join_in(void *argument)
{
    lw_thread_pool *pool = argument;
    work(pool, atomic_fetch_add(&pool->arrived, 1));
}

static void announce(lw_thread_pool *pool)
{
    atomic_fetch_add(&pool->loops, 1);
    if (atomic_load(&pool->sleepers) > 0) {
        pthread_mutex_lock(&pool->lock);
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->lock);
    }
}

void lw_thread_pool_run(lw_thread_pool *pool, size_t count, size_t grain, lw_task_fn task, void *context)
{
    size_t grains = lw_ceil_div(count, grain);
    assert(grains <= UINT32_MAX);
    if (grains <= 1 || pool->threads == 1) {
        if (count > 0) {
            task(context, 0, count, 0);
        }
        return;
    }

    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->grain = grain;
    atomic_store_explicit(&pool->unfinished, grains, memory_order_relaxed);
    for (size_t i = 0; i < pool->threads; i++) {
        uint64_t begin = lw_ceil_div(grains * i, pool->threads);
        uint64_t end = lw_ceil_div(grains * (i + 1), pool->threads);
        atomic_store_explicit(&pool->members[i].run, begin << 32 | end, memory_order_release);
    }
    if (pool->launch) {
        atomic_store(&pool->arrived, 0);
        pool->launch(join_in, pool, (unsigned)pool->threads, 0);
    } else {
        announce(pool);
        work(pool, 0);
    }
    for (size_t waited = 0; atomic_load(&pool->unfinished) > 0; waited++) {
        wait_a_moment(pool, waited);
    }
}

/* The threads block all signals, so that the program's own thread gets them. */
static int start_threads(lw_thread_pool *pool)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    int error = 0;
    while (error == 0 && pool->started < pool->threads) {
        pool_member *next = &pool->members[pool->started];
        next->pool = pool;
        error = pthread_create(&next->thread, &attributes, serve, next);
        pool->started += error == 0;
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static lw_status allocate(lw_thread_pool **out, size_t threads)
{
    assert(threads >= 1 && threads <= LW_MAX_THREADS);
    *out = NULL;
    size_t bytes = sizeof(lw_thread_pool) + threads * sizeof(pool_member);
    lw_thread_pool *pool = aligned_alloc(LW_CACHE_LINE, bytes);
    if (!pool) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for %zu threads", threads);
    }
    memset(pool, 0, bytes);
    pool->threads = threads;
    pool->started = 1;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    *out = pool;
    return LW_OK;
}

lw_status lw_thread_pool_borrow(lw_thread_pool **out, size_t threads, lw_launch_fn launch)
{
    LW_TRY(allocate(out, threads));
    (*out)->launch = launch;
    return LW_OK;
}

lw_status lw_thread_pool_create(lw_thread_pool **out, size_t threads)
{
    *out = NULL;
    lw_thread_pool *pool = NULL;
    LW_TRY(allocate(&pool, threads));
    pool->spins = threads > lw_usable_cores() ? CROWDED_SPINS : SPINS;
    int error = start_threads(pool);
    if (error != 0) {
        lw_thread_pool_free(pool);
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory or processes for %zu threads: %s", threads,
                       strerror(error));
    }
    *out = pool;
    return LW_OK;
}

void lw_thread_pool_free(lw_thread_pool *pool)
{
    if (!pool) {
        return;
    }
    atomic_store(&pool->closing, true);
    announce(pool);
    for (size_t i = 1; i < pool->started; i++) {
        pthread_join(pool->members[i].thread, NULL);
    }
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

size_t lw_thread_pool_threads(const lw_thread_pool *pool)
{
    return pool->threads;
}
