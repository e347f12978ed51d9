/* What is watched is each matmul and each attention of a step. One that is slow must not pass for one that
 * hangs, so only time in which it could have got further counts against it: not that in which the process was
 * stopped, paged in, or waited for a core. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "model/model.h"
#include "server/engine/engine.h"

#define TICK_SECONDS 0.25

enum {
    USER_TIME_FIELD = 11 /* in a thread's stat file, counted from its state */
};

typedef struct sample {
    double time;
    bool is_busy;
    uint64_t progress;
    bool is_runnable; /* these two are of the thread that runs the step */
    double worked;    /* seconds */
} sample;

/* Leaves the sample as it is if the system does not say. */
static void sample_thread(sample *s, pid_t thread)
{
    char line[1024];
    (void)snprintf(line, sizeof line, "/proc/self/task/%d/stat", (int)thread);
    FILE *file = fopen(line, "re");
    char *field = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    bool is_runnable = field && strncmp(field, ") R", strlen(") R")) == 0;
    for (size_t i = 0; field && i <= USER_TIME_FIELD; i++) {
        field = strchr(field + 1, ' ');
    }
    if (field) {
        double ticks = (double)strtoull(field, &field, 10);
        ticks += (double)strtoull(field, NULL, 10);
        s->worked = ticks / (double)sysconf(_SC_CLK_TCK);
        s->is_runnable = is_runnable;
    }
    if (file) {
        (void)fclose(file);
    }
}

/* A step of the batcher also writes to tapes, outside the model's lock; and recall takes that outside it. */
static sample take_sample(const server_engine *engine)
{
    lw_lock_progress lock = lw_fair_lock_watch(engine->model->lock);
    struct rusage usage = {0};
    (void)getrusage(RUSAGE_SELF, &usage);
    sample s = {.time = lw_seconds(),
                .is_busy = lock.is_taken || engine->batcher.stepping,
                .progress = lock.advances + engine->batcher.steps + (uint64_t)usage.ru_majflt};
    if (s.is_busy) {
        sample_thread(&s, lock.thread);
    }
    return s;
}

static double seconds_wasted(const sample *before, const sample *now)
{
    double passed = fmin(now->time - before->time, TICK_SECONDS);
    return now->is_runnable ? fmin(passed, fmax(now->worked - before->worked, 0)) : passed;
}

static void judge(server_engine *engine, bool is_stalled)
{
    const server_settings *settings = &engine->service->settings;
    if (atomic_exchange(&engine->watchdog.is_stalled, is_stalled) == is_stalled) {
        return;
    }
    if (!is_stalled) {
        settings->warn("the step has got further after all");
        return;
    }
    settings->warn("warning: a step has got no further for %g s; --peer-timeout allows longer",
                   settings->stall_seconds);
    if (settings->on_stall) {
        settings->on_stall();
    }
}

static void *watch(void *user)
{
    server_engine *engine = user;
    server_watchdog *watchdog = &engine->watchdog;
    sample before = take_sample(engine);
    double wasted = 0;
    server_lock(&watchdog->monitor);
    while (watchdog->is_running) {
        server_wait(&watchdog->monitor, TICK_SECONDS);
        sample now = take_sample(engine);
        wasted = now.is_busy && now.progress == before.progress ? wasted + seconds_wasted(&before, &now) : 0;
        judge(engine, wasted >= engine->service->settings.stall_seconds);
        before = now;
    }
    server_unlock(&watchdog->monitor);
    return NULL;
}

lw_status server_watchdog_start(server_engine *engine)
{
    server_watchdog *watchdog = &engine->watchdog;
    *watchdog = (server_watchdog){SERVER_MONITOR_INIT, .is_running = true};
    int error = pthread_create(&watchdog->thread, NULL, watch, engine);
    if (error != 0) {
        watchdog->is_running = false;
        return LW_FAIL(LW_ERROR_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    return LW_OK;
}

void server_watchdog_stop(server_watchdog *watchdog)
{
    if (watchdog->is_running) {
        server_lock(&watchdog->monitor);
        watchdog->is_running = false;
        server_notify(&watchdog->monitor);
        server_unlock(&watchdog->monitor);
        pthread_join(watchdog->thread, NULL);
    }
}
