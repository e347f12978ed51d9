#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/wait.h"
#include "cluster/roster.h"

#define MOMENT_SECONDS 0.05

const char *lw_fate_name(lw_fate fate)
{
    static const char *const names[LW_FATES] = {"crash", "heartbeat", "fault", "stall"};
    return names[fate];
}

static lw_status wait_until_ready(lw_governor *g, lw_progress_fn on_progress, void *user)
{
    lw_governor_census census;
    for (lw_governor_count(&census, g); census.ready < census.workers; lw_governor_count(&census, g)) {
        if (census.failed_starts > 0) {
            return LW_FAIL(LW_ERROR_IO, "a worker could not start");
        }
        if (!on_progress(user, census.ready, census.workers)) {
            return LW_FAIL(LW_CANCELLED, "starting was cancelled");
        }
        pthread_mutex_lock(&g->lock);
        lw_wait_at_most(&g->changed, &g->lock, MOMENT_SECONDS);
        pthread_mutex_unlock(&g->lock);
    }
    return LW_OK;
}

lw_status lw_governor_start(lw_governor **out, const lw_governor_settings *settings,
                            lw_progress_fn on_progress, void *user)
{
    *out = NULL;
    uint64_t random[2];
    LW_TRY(lw_draw_random(random, sizeof random));
    lw_governor *g = lw_alloc(1, sizeof *g);
    if (!g) {
        return LW_ERROR_MEMORY;
    }
    *g = (lw_governor){*settings, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    (void)snprintf(g->key, sizeof g->key, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    int error = pthread_create(&g->thread, NULL, lw_supervise, g);
    if (error != 0) {
        free(g);
        return LW_FAIL(LW_ERROR_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    lw_status status = wait_until_ready(g, on_progress, user);
    if (status != LW_OK) {
        lw_governor_free(g, 0);
        return status;
    }
    *out = g;
    return LW_OK;
}

void lw_governor_free(lw_governor *g, double seconds)
{
    if (!g) {
        return;
    }
    pthread_mutex_lock(&g->lock);
    g->is_stopping = true;
    g->seconds_to_stop = seconds;
    pthread_mutex_unlock(&g->lock);
    pthread_join(g->thread, NULL);
    free(g);
}

const char *lw_governor_key(const lw_governor *g)
{
    return g->key;
}

static bool is_ready(const lw_place *place)
{
    return place->worker && place->worker->stage == LW_READY;
}

/* Whether the other has room, or a whole batch less to do. */
static bool is_better_off(const lw_governor *g, const lw_worker *other, const lw_worker *wished)
{
    size_t capacity = g->settings.capacity;
    return wished->requests >= capacity &&
           (other->requests < capacity || other->requests + capacity <= wished->requests);
}

static lw_worker *choose(const lw_governor *g, lw_wish wish)
{
    lw_worker *wished = NULL;
    lw_worker *least_busy = NULL;
    bool has_one_coming = false;
    for (size_t i = 0; i < g->settings.workers; i++) {
        const lw_place *place = &g->places[i];
        bool is_coming = !is_ready(place) && place->failed_starts == 0;
        if (i == wish.place && wish.waits && is_coming) {
            return NULL;
        }
        has_one_coming |= is_coming;
        if ((wish.shunned >> i & 1) || !is_ready(place)) {
            continue;
        }
        wished = i == wish.place ? place->worker : wished;
        least_busy =
            !least_busy || place->worker->requests < least_busy->requests ? place->worker : least_busy;
    }
    lw_worker *chosen = wished && !is_better_off(g, least_busy, wished) ? wished : least_busy;
    bool waits = chosen && chosen->requests >= g->settings.capacity && wish.prefers_room && has_one_coming;
    return waits ? NULL : chosen;
}

bool lw_governor_lease(lw_lease *out, lw_governor *g, lw_wish wish)
{
    pthread_mutex_lock(&g->lock);
    if (!choose(g, wish)) {
        lw_wait_at_most(&g->changed, &g->lock, MOMENT_SECONDS);
    }
    lw_worker *worker = choose(g, wish);
    if (worker) {
        worker->requests++;
        *out = (lw_lease){worker->place, worker->number, worker->port};
    }
    pthread_mutex_unlock(&g->lock);
    return worker != NULL;
}

/* NULL if it has left its place. */
static lw_worker *worker_of(const lw_governor *g, const lw_lease *lease)
{
    lw_worker *worker = g->places[lease->place].worker;
    return worker && worker->number == lease->worker ? worker : NULL;
}

bool lw_governor_holds(lw_governor *g, const lw_lease *lease)
{
    pthread_mutex_lock(&g->lock);
    bool holds = worker_of(g, lease) != NULL;
    pthread_mutex_unlock(&g->lock);
    return holds;
}

void lw_governor_return(lw_governor *g, const lw_lease *lease, lw_fate fate)
{
    pthread_mutex_lock(&g->lock);
    lw_worker *worker = worker_of(g, lease);
    if (worker) {
        worker->requests--;
        if (fate == LW_FATE_SERVED) {
            g->places[lease->place].backoff.failures = 0;
        } else if (fate < LW_FATES) {
            lw_retire(g, worker, fate);
        }
        pthread_cond_broadcast(&g->changed);
    }
    pthread_mutex_unlock(&g->lock);
}

static lw_place_census count_place(const lw_place *place)
{
    const lw_worker *worker = place->worker;
    if (!worker) {
        return (lw_place_census){"backing_off", .failures = place->backoff.failures};
    }
    return (lw_place_census){worker->stage == LW_READY ? "ready" : "warming", worker->child.process,
                             worker->requests, place->backoff.failures};
}

void lw_governor_count(lw_governor_census *out, lw_governor *g)
{
    pthread_mutex_lock(&g->lock);
    *out = (lw_governor_census){.workers = g->settings.workers,
                                .failed_starts = g->failed_starts,
                                .barren_starts = SIZE_MAX,
                                .figures = g->of_the_gone};
    memcpy(out->retired, g->retired, sizeof out->retired);
    for (size_t place = 0; place < g->settings.workers; place++) {
        out->places[place] = count_place(&g->places[place]);
        out->running += lw_min(out->places[place].requests, g->settings.capacity);
        out->barren_starts = lw_min(out->barren_starts, g->places[place].failed_starts);
    }
    for (const lw_worker *worker = g->roster; worker; worker = worker->next) {
        out->ready += worker->stage == LW_READY;
        out->standby += worker->stage == LW_STANDING_BY && worker->has_spoken;
        for (size_t i = 0; worker->stage != LW_RETIRED && i < LW_COUNT(worker->figures.counts); i++) {
            out->figures.counts[i] += worker->figures.counts[i];
            out->figures.levels[i] += worker->figures.levels[i];
        }
    }
    pthread_mutex_unlock(&g->lock);
}
