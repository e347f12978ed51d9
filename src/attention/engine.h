#ifndef LW_ATTENTION_ENGINE_H
#define LW_ATTENTION_ENGINE_H

#include <pthread.h>

#include "attention/wave.h"

enum {
    LW_HEAT_LOCKS = 16
};

struct lw_wave_engine {
    const lw_kernels *kernels;
    lw_thread_pool *pool;
    lw_angles angles[LW_BLOCK]; /* of the tokens being read */
    pthread_mutex_t heat_locks[LW_HEAT_LOCKS];

    /* One area for each thread, then the part that they share. */
    lw_pages scratch;
    size_t worker_bytes;
    size_t shared_bytes;
};

static inline lw_carver lw_worker_scratch(const lw_wave_engine *engine, size_t worker)
{
    return (lw_carver){.base = engine->scratch.data + worker * engine->worker_bytes};
}

static inline lw_carver lw_shared_scratch(const lw_wave_engine *engine)
{
    return lw_worker_scratch(engine, lw_thread_pool_threads(engine->pool));
}

/* What reading and folding need. */
size_t lw_read_worker_bytes(const lw_wave_shape *shape);
size_t lw_read_shared_bytes(const lw_wave_shape *shape, size_t threads);
size_t lw_settle_worker_bytes(const lw_wave_shape *shape);

#endif
