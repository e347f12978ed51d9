#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "cluster/roster.h"

/* In seconds. */
#define FIRST_BACKOFF 0.1 /* after a second failure; then it doubles */
#define LONGEST_BACKOFF 30.0
#define LAUNCH_PATIENCE 60.0 /* until the first beat */
#define LAUNCHER_GRACE 5.0

enum {
    TICK_MILLISECONDS = 50,
    MOST_WATCHED = 4 * LW_MOST_WORKERS /* the others are still heard at each tick */
};

static double back_off(lw_backoff *backoff)
{
    double seconds = backoff->failures > 0
                         ? fmin(ldexp(FIRST_BACKOFF, (int)lw_min(backoff->failures, 30) - 1), LONGEST_BACKOFF)
                         : 0;
    backoff->failures++;
    backoff->until = lw_seconds() + seconds;
    return seconds;
}

static void dismiss(lw_governor *g, lw_worker *worker, double seconds)
{
    for (size_t i = 0; i < LW_COUNT(worker->figures.counts); i++) {
        g->of_the_gone.counts[i] += worker->figures.counts[i];
    }
    if (worker->stage != LW_STANDING_BY) {
        g->places[worker->place].worker = NULL;
    }
    worker->stage = LW_RETIRED;
    worker->deadline = lw_seconds() + seconds;
    pthread_cond_broadcast(&g->changed);
}

static void end_process(lw_governor *g, lw_worker *worker)
{
    lw_child_end(&worker->child, g->settings.has_launcher);
    dismiss(g, worker, LAUNCHER_GRACE);
}

void lw_retire(lw_governor *g, lw_worker *worker, lw_fate fate)
{
    static const char *const causes[LW_FATES] = {"has ended", "has missed its heartbeat",
                                                 "has raised the fault marker", "has stalled"};
    int process = worker->child.process;
    if (worker->stage == LW_STANDING_BY) {
        g->settings.say("a standby (process %d) %s", process, causes[fate]);
        (void)back_off(&g->of_standbys);
    } else {
        g->retired[fate]++;
        g->failed_starts += worker->stage == LW_WARMING;
        g->places[worker->place].failed_starts += worker->stage == LW_WARMING;
        double seconds = back_off(&g->places[worker->place].backoff);
        g->settings.say("worker %zu (process %d) %s%s; another follows in %g s", worker->place, process,
                        causes[fate], worker->stage == LW_WARMING ? " before it was ready" : "", seconds);
    }
    end_process(g, worker);
}

static void take_beat(lw_worker *worker, const char *figures)
{
    uint64_t numbers[LW_WORKER_FIGURES];
    for (size_t i = 0; i < LW_WORKER_FIGURES; i++) {
        char *end = NULL;
        numbers[i] = strtoull(figures, &end, 10);
        figures = end;
    }
    memcpy(&worker->figures, numbers, sizeof numbers);
}

static void hear(lw_governor *g, lw_worker *worker, const char *line)
{
    if (strncmp(line, "beat ", strlen("beat ")) == 0) {
        g->of_standbys.failures = worker->has_spoken ? g->of_standbys.failures : 0;
        worker->has_spoken = true;
        worker->deadline = lw_seconds() + g->settings.patience;
        take_beat(worker, line + strlen("beat "));
    } else if (strncmp(line, "ready ", strlen("ready ")) == 0 && worker->stage == LW_WARMING) {
        worker->port = (uint16_t)strtoul(line + strlen("ready "), NULL, 10);
        worker->stage = LW_READY;
        g->places[worker->place].failed_starts = 0;
        g->settings.say("worker %zu (process %d) is ready", worker->place, worker->child.process);
        pthread_cond_broadcast(&g->changed);
    } else if (strcmp(line, "stalled") == 0) {
        lw_retire(g, worker, LW_FATE_STALLED);
    }
}

/* Returns whether it is gone. */
static bool tend(lw_governor *g, lw_worker *worker)
{
    for (const char *line = lw_child_hear(&worker->child); line; line = lw_child_hear(&worker->child)) {
        if (worker->stage != LW_RETIRED) {
            hear(g, worker, line);
        }
    }
    bool is_late = lw_seconds() > worker->deadline;
    if (worker->stage != LW_RETIRED && (worker->child.output < 0 || is_late)) {
        lw_retire(g, worker, worker->child.output < 0 ? LW_FATE_CRASHED : LW_FATE_SILENT);
    } else if (is_late) {
        lw_child_end(&worker->child, false);
    }
    return worker->stage == LW_RETIRED && lw_child_reap(&worker->child);
}

/* NULL after a failure. */
static lw_worker *start_standby(lw_governor *g)
{
    lw_worker *worker = lw_alloc(1, sizeof *worker);
    if (!worker || lw_child_start(&worker->child, &g->settings) != LW_OK) {
        g->settings.say("%s", lw_last_error());
        free(worker);
        return NULL;
    }
    worker->number = ++g->started;
    worker->deadline = lw_seconds() + fmax(LAUNCH_PATIENCE, g->settings.patience);
    worker->next = g->roster;
    g->roster = worker;
    return worker;
}

/* The oldest standby, which is the likeliest to be up, takes the place. */
static void fill_place(lw_governor *g, size_t place)
{
    lw_worker *chosen = NULL;
    for (lw_worker *worker = g->roster; worker; worker = worker->next) {
        chosen = worker->stage == LW_STANDING_BY ? worker : chosen;
    }
    chosen = chosen ? chosen : start_standby(g);
    if (!chosen) {
        g->failed_starts++;
        g->places[place].failed_starts++;
        (void)back_off(&g->places[place].backoff);
        return;
    }
    char line[2 * LW_WORKER_KEY_BYTES];
    (void)snprintf(line, sizeof line, "wake %zu %s\n", place, g->key);
    lw_child_say(&chosen->child, line);
    chosen->stage = LW_WARMING;
    chosen->place = place;
    g->places[place].worker = chosen;
}

/* New standbys wait while a worker warms up, so that they take nothing from it. */
static void recruit(lw_governor *g)
{
    size_t stages[LW_RETIRED + 1] = {0};
    for (size_t place = 0; place < g->settings.workers; place++) {
        if (!g->places[place].worker && lw_seconds() >= g->places[place].backoff.until) {
            fill_place(g, place);
        }
    }
    for (const lw_worker *worker = g->roster; worker; worker = worker->next) {
        stages[worker->stage]++;
    }
    if (stages[LW_STANDING_BY] < g->settings.standby && stages[LW_WARMING] == 0 && stages[LW_READY] > 0 &&
        lw_seconds() >= g->of_standbys.until && !start_standby(g)) {
        (void)back_off(&g->of_standbys);
    }
}

static void stop_all(lw_governor *g)
{
    for (lw_worker *worker = g->roster; worker; worker = worker->next) {
        if (worker->stage == LW_READY && g->seconds_to_stop > 0) {
            lw_child_say(&worker->child, "stop\n");
            dismiss(g, worker, g->seconds_to_stop);
        } else if (worker->stage != LW_RETIRED) {
            end_process(g, worker);
        }
    }
}

/* Gives up the lock meanwhile. If we were suspended ourselves, nobody else is to blame for that time. */
static void wait_for_news(lw_governor *g)
{
    struct pollfd watched[MOST_WATCHED];
    size_t count = 0;
    for (const lw_worker *worker = g->roster; worker && count < MOST_WATCHED; worker = worker->next) {
        watched[count++] = (struct pollfd){.fd = worker->child.output, .events = POLLIN};
    }
    double start = lw_seconds();
    pthread_mutex_unlock(&g->lock);
    (void)poll(watched, count, TICK_MILLISECONDS);
    pthread_mutex_lock(&g->lock);
    double lost = fmax(0, lw_seconds() - start - 2e-3 * TICK_MILLISECONDS);
    for (lw_worker *worker = g->roster; worker; worker = worker->next) {
        worker->deadline += lost;
    }
}

void *lw_supervise(void *governor)
{
    lw_governor *g = governor;
    pthread_mutex_lock(&g->lock);
    while (!g->is_stopping || g->roster) {
        (g->is_stopping ? stop_all : recruit)(g);
        wait_for_news(g);
        for (lw_worker **link = &g->roster; *link;) {
            lw_worker *worker = *link;
            if (tend(g, worker)) {
                *link = worker->next;
                free(worker);
            } else {
                link = &worker->next;
            }
        }
    }
    pthread_mutex_unlock(&g->lock);
    return NULL;
}
