#include "attention/engine.h"

#include <stdlib.h>

#include "base/error.h"

lw_status lw_wave_engine_create(lw_wave_engine **out, const lw_kernels *kernels, lw_thread_pool *pool)
{
    lw_wave_engine *engine = lw_alloc(1, sizeof *engine);
    *out = engine;
    if (!engine) {
        return LW_ERROR_MEMORY;
    }
    lw_wave_engine_move(engine, kernels, pool);
    for (size_t i = 0; i < LW_HEAT_LOCKS; i++) {
        pthread_mutex_init(&engine->heat_locks[i], NULL);
    }
    return LW_OK;
}

void lw_wave_engine_free(lw_wave_engine *engine)
{
    if (!engine) {
        return;
    }
    for (size_t i = 0; i < LW_HEAT_LOCKS; i++) {
        pthread_mutex_destroy(&engine->heat_locks[i]);
    }
    lw_pages_free(&engine->scratch);
    free(engine);
}

void lw_wave_engine_move(lw_wave_engine *engine, const lw_kernels *kernels, lw_thread_pool *pool)
{
    engine->kernels = kernels;
    engine->pool = pool;
}

static size_t worker_bytes(const lw_wave_shape *shape)
{
    return lw_max(lw_read_worker_bytes(shape), lw_settle_worker_bytes(shape));
}

size_t lw_wave_scratch_bytes(const lw_wave_shape *shapes, size_t count, size_t threads)
{
    size_t worker = 0;
    size_t shared = 0;
    for (const lw_wave_shape *shape = shapes; shape < shapes + count; shape++) {
        if (shape->layers > 0) {
            worker = lw_max(worker, worker_bytes(shape));
            shared = lw_max(shared, lw_read_shared_bytes(shape, threads));
        }
    }
    return threads * worker + shared;
}

lw_status lw_wave_engine_reserve(lw_wave_engine *engine, const lw_wave_shape *shape)
{
    size_t threads = lw_thread_pool_threads(engine->pool);
    size_t worker = lw_max(engine->worker_bytes, worker_bytes(shape));
    size_t shared = lw_max(engine->shared_bytes, lw_read_shared_bytes(shape, threads));
    if (threads * worker + shared > engine->scratch.bytes) {
        lw_pages larger;
        LW_TRY(lw_pages_claim(&larger, threads * worker + shared, "attention's working space"));
        lw_pages_free(&engine->scratch);
        engine->scratch = larger;
    }
    engine->worker_bytes = worker;
    engine->shared_bytes = shared;
    return LW_OK;
}
