#include "server/engine/engine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "model/model.h"

#define QUIET_SECONDS 60   /* before states are copied to the folder */
#define SAVING_SHARE 0.002 /* of its time, that a busy worker spends on saving states at most */

const double server_delay_bounds[] = {0.1, 0.3, 1, 3, 10, 60, 600};

lw_status server_engine_open(server_engine *engine)
{
    const server_settings *settings = &engine->service->settings;
    server_batcher_init(&engine->batcher);
    engine->vocabulary = engine->model->candidates;
    lw_chat_setup *chat = &engine->chat;
    lw_chat_setup_init(chat, engine->model, settings->chat);
    LW_TRY(lw_chat_setup_open(chat, lw_model_tokenizer(engine->model), settings->chat, (lw_string){0}));

    /* Otherwise each turn would change the start of the conversation, and nothing could be reused. */
    LW_TRY(lw_moves_system(&chat->format.folds_system, chat->format));
    if (engine->index > 0 && settings->pool_folder) {
        LW_TRY(lw_append(&engine->folder, "%s/model-%016" PRIx64, settings->pool_folder,
                         lw_model_fingerprint(engine->model)));
    }
    LW_TRY(server_cache_create(&engine->cache, engine->model, settings,
                               engine->folder ? engine->folder : settings->pool_folder));
    return server_watchdog_start(engine);
}

void server_engine_close(server_engine *engine)
{
    server_watchdog_stop(&engine->watchdog);
    server_cache_free(engine->cache);
    lw_chat_setup_close(&engine->chat);
    lw_model_free(engine->model);
    free(engine->folder);
}

static bool always(void *user)
{
    (void)user;
    return true;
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
        server_cache_flush(engine->cache, (server_interest){ending ? always : is_quiet, queue});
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
