#include "base/turns.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

struct lw_turns {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t asked;
    uint64_t ended;

    atomic_bool is_taken;
    atomic_uint_least64_t advances;
    _Atomic pid_t thread;
};

lw_status lw_turns_create(lw_turns **out)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    pthread_mutex_init(&(*out)->lock, NULL);
    pthread_cond_init(&(*out)->changed, NULL);
    return LW_OK;
}

void lw_turns_free(lw_turns *turns)
{
    if (turns) {
        pthread_cond_destroy(&turns->changed);
        pthread_mutex_destroy(&turns->lock);
        free(turns);
    }
}

void lw_turn_begin(lw_turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    uint64_t mine = turns->asked++;
    while (turns->ended != mine) {
        pthread_cond_wait(&turns->changed, &turns->lock);
    }
    turns->thread = (pid_t)syscall(SYS_gettid);
    turns->is_taken = true;
    pthread_mutex_unlock(&turns->lock);
}

void lw_turn_end(lw_turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    lw_turn_advance(turns);
    turns->is_taken = false;
    turns->ended++;
    pthread_cond_broadcast(&turns->changed);
    pthread_mutex_unlock(&turns->lock);
}

void lw_turn_advance(lw_turns *turns)
{
    atomic_fetch_add_explicit(&turns->advances, 1, memory_order_relaxed);
}

lw_turn_progress lw_turns_watch(const lw_turns *turns)
{
    return (lw_turn_progress){turns->is_taken, turns->advances, turns->thread};
}
