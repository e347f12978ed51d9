#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/thread_pool.h"
#include "support/unit.h"

enum {
    MOST_ITEMS = 300,
    MOST_THREADS = 7
};

typedef struct tally {
    int visits[MOST_ITEMS]; /* not atomic: the pool must order these writes */
    atomic_int inside[MOST_THREADS];
    atomic_bool wrong;
    size_t threads;
    size_t grain;
} tally;

static void visit(void *context, size_t begin, size_t end, size_t worker)
{
    tally *t = context;
    if (worker >= t->threads || begin >= end || begin % t->grain != 0 ||
        atomic_fetch_add(&t->inside[worker], 1) != 0) {
        atomic_store(&t->wrong, true);
        return;
    }
    for (size_t i = begin; i < end; i++) {
        t->visits[i]++;
    }
    atomic_fetch_sub(&t->inside[worker], 1);
}

static void check_and_free(lw_thread_pool *pool, int loops)
{
    uint64_t random = lw_thread_pool_threads(pool);
    for (int loop = 0; loop < loops; loop++) {
        size_t count = lw_random_next(&random) % MOST_ITEMS;
        tally t = {.threads = lw_thread_pool_threads(pool), .grain = 1 + lw_random_next(&random) % 9};
        lw_thread_pool_run(pool, count, t.grain, visit, &t);
        assert_false(atomic_load(&t.wrong));
        for (size_t i = 0; i < MOST_ITEMS; i++) {
            assert_int_equal(t.visits[i], i < count);
        }
    }
    lw_thread_pool_free(pool);
}

static void every_item_is_done_once(void **state)
{
    (void)state;
    for (size_t threads = 1; threads <= MOST_THREADS; threads++) {
        lw_thread_pool *pool = NULL;
        assert_ok(lw_thread_pool_create(&pool, threads));
        check_and_free(pool, 3000);
    }
}

typedef struct errand {
    void (*body)(void *);
    void *argument;
} errand;

static void *run_errand(void *context)
{
    const errand *e = context;
    e->body(e->argument);
    return NULL;
}

/* OpenMP too may give fewer threads than were asked for. */
static void launch_two(void (*body)(void *), void *argument, unsigned threads, unsigned flags)
{
    (void)threads, (void)flags;
    errand e = {body, argument};
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, run_errand, &e), 0);
    body(argument);
    pthread_join(other, NULL);
}

static void borrowed_threads_do_every_item_however_few_come(void **state)
{
    (void)state;
    for (size_t threads = 1; threads <= MOST_THREADS; threads++) {
        lw_thread_pool *pool = NULL;
        assert_ok(lw_thread_pool_borrow(&pool, threads, launch_two));
        check_and_free(pool, 50);
    }
}

/* Neither item can finish until the other has started, so the loop ends only if a second thread takes part.
 */
static void meet(void *context, size_t begin, size_t end, size_t worker)
{
    (void)begin, (void)end, (void)worker;
    atomic_int *arrived = context;
    atomic_fetch_add(arrived, 1);
    while (atomic_load(arrived) < 2) {
        usleep(100);
    }
}

static void sleeping_threads_wake(void **state)
{
    (void)state;
    lw_thread_pool *pool = NULL;
    assert_ok(lw_thread_pool_create(&pool, 2));
    for (int loop = 0; loop < 3; loop++) {
        usleep(50000);
        atomic_int arrived = 0;
        lw_thread_pool_run(pool, 2, 1, meet, &arrived);
        assert_int_equal(atomic_load(&arrived), 2);
    }
    lw_thread_pool_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_item_is_done_once),
                                       cmocka_unit_test(borrowed_threads_do_every_item_however_few_come),
                                       cmocka_unit_test(sleeping_threads_wake)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
