#include "base/fair_lock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

struct lw_fair_lock {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t asked;
    uint64_t ended;

    atomic_bool is_taken;
    atomic_uint_least64_t advances;
    _Atomic pid_t thread;
};

lw_status lw_fair_lock_create(lw_fair_lock **out)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    pthread_mutex_init(&(*out)->mutex, NULL);
    pthread_cond_init(&(*out)->changed, NULL);
    return LW_OK;
}

void lw_fair_lock_free(lw_fair_lock *lock)
{
    if (lock) {
        pthread_cond_destroy(&lock->changed);
        pthread_mutex_destroy(&lock->mutex);
        free(lock);
    }
}

void lw_fair_lock_acquire(lw_fair_lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
    uint64_t mine = lock->asked++;
    while (lock->ended != mine) {
        pthread_cond_wait(&lock->changed, &lock->mutex);
    }
    lock->thread = (pid_t)syscall(SYS_gettid);
    lock->is_taken = true;
    pthread_mutex_unlock(&lock->mutex);
}

void lw_fair_lock_release(lw_fair_lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
    lw_fair_lock_advance(lock);
    lock->is_taken = false;
    lock->ended++;
    pthread_cond_broadcast(&lock->changed);
    pthread_mutex_unlock(&lock->mutex);
}

void lw_fair_lock_advance(lw_fair_lock *lock)
{
    atomic_fetch_add_explicit(&lock->advances, 1, memory_order_relaxed);
}

lw_lock_progress lw_fair_lock_watch(const lw_fair_lock *lock)
{
    return (lw_lock_progress){lock->is_taken, lock->advances, lock->thread};
}
