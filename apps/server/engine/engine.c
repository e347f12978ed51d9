#include "server/engine/engine.h"

#include <assert.h>
#include <time.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "model/model.h"

#define QUIET_SECONDS 60   /* before states are copied to the folder */
#define SAVING_SHARE 0.002 /* of its time, that a busy worker spends on saving states at most */

const double server_delay_bounds[] = {0.1, 0.3, 1, 3, 10, 60, 600};

lw_status server_engine_open(server_engine *out, const lw_model *model, server_service *service)
{
    *out = (server_engine){model, service, .chat = *service->settings.chat};
    server_batcher_init(&out->batcher);
    out->vocabulary = model->candidates;

    /* Otherwise each turn would change the start of the conversation, and nothing could be reused. */
    LW_TRY(lw_moves_system(&out->chat.format.folds_system, out->chat.format));
    LW_TRY(server_cache_create(&out->cache, model, &service->settings));
    return server_watchdog_start(out);
}

void server_engine_close(server_engine *engine)
{
    server_watchdog_stop(&engine->watchdog);
    server_cache_free(engine->cache);
}

static bool is_quiet(void *queue)
{
    return server_queue_count(queue).in_all == 0;
}

static bool is_first(void *user)
{
    return (*(size_t *)user)++ == 0;
}

static double seconds_of_work(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void server_engine_save(server_engine *engine, bool ending)
{
    const server_settings *settings = &engine->service->settings;
    server_queue *queue = &engine->service->queue;
    if (ending || lw_seconds() - server_queue_count(queue).last_left > QUIET_SECONDS) {
        server_cache_flush(engine->cache, (server_interest){is_quiet, queue});
    }
    if (settings->is_worker && (lw_seconds() >= engine->next_saving || is_quiet(queue))) {
        double start = seconds_of_work();
        server_cache_flush(engine->cache, (server_interest){is_first, &(size_t){0}});
        engine->next_saving =
            lw_seconds() + (is_quiet(queue) ? 0 : (seconds_of_work() - start) / SAVING_SHARE);
    }
}

void server_engine_note_delay(server_engine *engine, double seconds)
{
    size_t bucket = 0;
    while (bucket < LW_COUNT(server_delay_bounds) && seconds > server_delay_bounds[bucket]) {
        bucket++;
    }
    engine->counts[SERVER_DELAYS + bucket]++;
    engine->counts[SERVER_DELAY_MICROSECONDS] += (uint64_t)(seconds * 1e6);
}

lw_worker_figures server_engine_figures(server_engine *engine)
{
    static_assert(SERVER_COUNTS <= LW_WORKER_FIGURES / 2, "a beat must have room for the counts");
    lw_worker_figures figures = {0};
    server_cache_count(figures.levels, engine->cache);
    for (size_t i = 0; i < SERVER_COUNTS; i++) {
        figures.counts[i] = i == SERVER_STEPS ? engine->batcher.steps : engine->counts[i];
    }
    return figures;
}
