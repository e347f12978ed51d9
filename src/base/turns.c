#include "base/turns.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"

struct lw_turns {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t asked;
    uint64_t ended;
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
    pthread_mutex_unlock(&turns->lock);
}

void lw_turn_end(lw_turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    turns->ended++;
    pthread_cond_broadcast(&turns->changed);
    pthread_mutex_unlock(&turns->lock);
}
