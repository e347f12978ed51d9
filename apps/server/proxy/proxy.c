#include "server/proxy/proxy.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"

enum {
    /* The requests that shared a failed worker are all struck. From so many strikes on they are tried one at
     * a time, on a worker where nothing else starts, so the last strike falls on one that is to blame. */
    SUSPECT_STRIKES = 2,
    MOST_STRIKES = 3,
    MOST_FAILED_STARTS = 6, /* in a row, in every place */
    LONG_BODY = 16 << 10,   /* it takes longer to read again than a model takes to load */
    SHORTEST_PREFIX = 128,
    NAP_MICROSECONDS = 10000
};

#define COMMENT_SECONDS 1.0
#define RETRY_SECONDS 1.0
/* A stream that has begun can no longer get an error's status, so it is begun without a worker only this
 * late. */
#define SILENT_SECONDS 5.0

/* If so, it counts among the suspects of its place. */
static bool is_suspect(const server_dispatch *d)
{
    return d->strikes >= SUSPECT_STRIKES;
}

void server_dispatch_acquit(server_dispatch *d)
{
    if (is_suspect(d)) {
        d->proxy->suspects[d->place]--;
    }
    d->strikes = 0;
    if (d->is_on_trial) {
        d->is_on_trial = false;
        d->proxy->has_trial = false;
    }
}

/* A follow-up starts as its conversation's last request did, and that worker has the state. So the server
 * notes where each start of 128, 256, ... bytes went. Returns the place of the longest known one. `place` is
 * noted unless it is SIZE_MAX. */
static size_t trace_starts(const server_dispatch *d, size_t place)
{
    size_t known = SIZE_MAX;
    const server_submission *given = &d->task->submission;
    uint64_t digest =
        given->tenant.secret[0]; /* where another tenant's requests went is none of its business */
    for (size_t at = 0, end = SHORTEST_PREFIX; end <= given->length; end *= 2) {
        for (; at < end; at += sizeof(uint64_t)) {
            uint64_t word = 0;
            memcpy(&word, given->body + at, sizeof word);
            digest = lw_random_next(&(uint64_t){digest ^ word});
        }
        atomic_uint_least64_t *prefix = &d->proxy->prefixes[digest / LW_MOST_WORKERS % SERVER_PREFIXES];
        uint64_t tag = digest - digest % LW_MOST_WORKERS;
        uint64_t found = place == SIZE_MAX ? *prefix : atomic_exchange(prefix, tag + place);
        /* A start that is under a quarter of the body saves little. */
        known = found - tag < LW_MOST_WORKERS && 4 * end >= given->length ? found - tag : known;
    }
    return known;
}

/* Returns whether the client is still there. Comments keep it, and its proxies, from giving up. */
static bool keep_waiting(server_dispatch *d)
{
    server_task *task = d->task;
    double silence = lw_seconds() - d->last_word;
    if (silence >= SILENT_SECONDS && !d->is_scanned) {
        d->is_scanned = true;
        if (task->submission.dialect->asks_for_stream(task->submission.body, task->submission.length)) {
            server_outbox_begin_stream(task->outbox);
        }
    }
    if (silence >= COMMENT_SECONDS && server_outbox_streams(task->outbox)) {
        (void)server_outbox_note(task->outbox, "waiting for a worker", NULL);
        d->last_word = lw_seconds();
    }
    return server_task_is_wanted(task) &&
           (d->is_resumed || !server_queue_count(&task->service->queue).closed);
}

/* `known` is the place that has its state. Waits for a moment at most. */
static bool try_lease(lw_lease *lease, server_dispatch *d, size_t known)
{
    if (!is_suspect(d)) {
        lw_wish wish = {
            .place = known, .waits = d->task->submission.length >= LONG_BODY, .prefers_room = d->is_resumed};
        for (size_t place = 0; place < LW_MOST_WORKERS; place++) {
            wish.shunned |= (uint64_t)(d->proxy->suspects[place] > 0) << place;
        }
        return lw_governor_lease(lease, d->governor, wish);
    }
    if (!d->is_on_trial && atomic_exchange(&d->proxy->has_trial, true)) {
        usleep(NAP_MICROSECONDS);
        return false;
    }
    d->is_on_trial = true;
    return lw_governor_lease(lease, d->governor, (lw_wish){d->place, .waits = true});
}

static lw_status await_worker(lw_lease *lease, server_dispatch *d)
{
    lw_governor_census census;
    lw_governor_count(&census, d->governor);
    uint64_t failed_before = census.failed_starts;
    size_t known = d->place == SIZE_MAX ? trace_starts(d, SIZE_MAX) : d->place;
    while (!try_lease(lease, d, known)) {
        if (!keep_waiting(d)) {
            return LW_CANCELLED;
        }
        lw_governor_count(&census, d->governor);
        if (census.barren_starts >= MOST_FAILED_STARTS && census.failed_starts > failed_before) {
            return LW_FAIL(LW_ERROR_IO, "no worker can start; the server's log says why");
        }
    }
    if (is_suspect(d)) {
        d->proxy->suspects[lease->place]++;
        d->proxy->suspects[d->place]--;
    }
    d->place = lease->place;
    (void)trace_starts(d, d->place);
    return LW_OK;
}

static bool pause_before_retry(server_dispatch *d)
{
    double end = lw_seconds() + RETRY_SECONDS;
    while (lw_seconds() < end && keep_waiting(d)) {
        usleep(NAP_MICROSECONDS);
    }
    return server_task_is_wanted(d->task);
}

/* Gives a fault with a status of 0 once a worker has served. */
static server_fault try_workers(server_dispatch *d)
{
    for (bool fails_over = false; d->strikes < MOST_STRIKES;) {
        lw_lease lease;
        lw_status found = await_worker(&lease, d);
        if (found != LW_OK) {
            return found == LW_CANCELLED ? server_task_excuse(d->task)
                                         : (server_fault){503, "no_worker", .message = lw_last_error()};
        }
        d->proxy->failovers += fails_over;
        bool is_full = false;
        lw_fate fate = server_dispatch_attempt(&is_full, d, &lease);
        lw_governor_return(d->governor, &lease, fate);
        if (fate == LW_FATE_SERVED) {
            return (server_fault){0};
        }
        fails_over = fate != LW_FATE_UNKNOWN;
        if (!fails_over && is_full && pause_before_retry(d)) {
            continue;
        }
        if (!fails_over) {
            return server_task_is_wanted(d->task) ? (server_fault){500, .message = lw_last_error()}
                                                  : server_task_excuse(d->task);
        }
        d->is_resumed = true;
        if (++d->strikes == SUSPECT_STRIKES) {
            d->proxy->suspects[d->place]++;
        }
        d->last_word = lw_seconds();
    }
    d->proxy->abandoned++;
    const char *why = d->last.fault.message;
    lw_set_error("%d workers in a row failed on this request%s%s", MOST_STRIKES, why ? ": " : "",
                 why ? why : "");
    return (server_fault){500, "workers_failed", .message = lw_last_error()};
}

void server_proxy_work(server_task *task)
{
    const server_settings *settings = &task->service->settings;
    server_dispatch d = {task, task->user, settings->governor, .last_word = lw_seconds(), .place = SIZE_MAX};
    /* The workers' notes tell of progress, so the relay must add none. */
    server_outbox_show(task->outbox, &(server_progress){.phase = SERVER_GENERATING});
    lw_status status = server_resume_draw(&d.resume, task->submission.tenant);
    server_fault fault = status == LW_OK ? try_workers(&d) : server_fault_of(status);
    server_dispatch_acquit(&d);
    if (fault.status != 0 && fault.status != SERVER_STATUS_GONE) {
        settings->warn("a request failed: %s", fault.message);
    }
    server_submission_release(&task->submission, 0);
    server_task_answer(task, fault.status == 0 ? d.last : (server_event){SERVER_EVENT_ERROR, .fault = fault},
                       false);
    json_decref(d.last_owner);
    free(d.tokens);
}
