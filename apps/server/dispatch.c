#include "server/dispatch.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "server/faults.h"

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

bool server_dispatch_is_wanted(void *dispatch)
{
    const server_dispatch *d = dispatch;
    return !d->service->breaking_off && server_outbox_reader(d->outbox) == SERVER_READER_THERE;
}

/* If so, it counts among the suspects of its place. */
static bool is_suspect(const server_dispatch *d)
{
    return d->strikes >= SUSPECT_STRIKES;
}

void server_dispatch_acquit(server_dispatch *d)
{
    if (is_suspect(d)) {
        d->service->suspects[d->place]--;
    }
    d->strikes = 0;
    if (d->is_on_trial) {
        d->is_on_trial = false;
        d->service->has_trial = false;
    }
}

/* A follow-up starts as its conversation's last request did, and that worker has the state. So the server
 * notes where each start of 128, 256, ... bytes went. Returns the place of the longest known one. `place` is
 * noted unless it is SIZE_MAX. */
static size_t trace_starts(const server_dispatch *d, size_t place)
{
    size_t known = SIZE_MAX;
    const server_submission *given = &d->submission;
    uint64_t digest =
        given->tenant.secret[0]; /* where another tenant's requests went is none of its business */
    for (size_t at = 0, end = SHORTEST_PREFIX; end <= given->length; end *= 2) {
        for (; at < end; at += sizeof(uint64_t)) {
            uint64_t word = 0;
            memcpy(&word, given->body + at, sizeof word);
            digest = lw_random_next(&(uint64_t){digest ^ word});
        }
        atomic_uint_least64_t *route = &d->service->routes[digest / LW_MOST_WORKERS % SERVER_ROUTES];
        uint64_t tag = digest - digest % LW_MOST_WORKERS;
        uint64_t found = place == SIZE_MAX ? *route : atomic_exchange(route, tag + place);
        /* A start that is under a quarter of the body saves little. */
        known = found - tag < LW_MOST_WORKERS && 4 * end >= given->length ? found - tag : known;
    }
    return known;
}

/* Returns whether the client is still there. Comments keep it, and its proxies, from giving up. */
static bool keep_waiting(void *dispatch)
{
    server_dispatch *d = dispatch;
    double silence = lw_seconds() - d->last_word;
    if (silence >= SILENT_SECONDS && !d->is_scanned) {
        d->is_scanned = true;
        if (lw_json_text_has_true(d->submission.body, d->submission.length, "stream")) {
            server_outbox_begin_stream(d->outbox);
        }
    }
    if (silence >= COMMENT_SECONDS && server_outbox_streams(d->outbox)) {
        static const char comment[] = ": waiting for a worker\n\n";
        (void)server_outbox_pass(d->outbox, comment, strlen(comment));
        d->last_word = lw_seconds();
    }
    return server_dispatch_is_wanted(d) && (d->is_resumed || !server_queue_count(&d->service->queue).closed);
}

/* `known` is the place that has its state. Waits for a moment at most. */
static bool try_lease(lw_lease *lease, server_dispatch *d, size_t known)
{
    server *service = d->service;
    lw_governor *governor = service->settings.governor;
    if (!is_suspect(d)) {
        lw_wish wish = {
            .place = known, .waits = d->submission.length >= LONG_BODY, .prefers_room = d->is_resumed};
        for (size_t place = 0; place < LW_MOST_WORKERS; place++) {
            wish.shunned |= (uint64_t)(service->suspects[place] > 0) << place;
        }
        return lw_governor_lease(lease, governor, wish);
    }
    if (!d->is_on_trial && atomic_exchange(&service->has_trial, true)) {
        usleep(NAP_MICROSECONDS);
        return false;
    }
    d->is_on_trial = true;
    return lw_governor_lease(lease, governor, (lw_wish){d->place, .waits = true});
}

static lw_status await_worker(lw_lease *lease, server_dispatch *d)
{
    lw_governor *governor = d->service->settings.governor;
    lw_governor_census census;
    lw_governor_count(&census, governor);
    uint64_t failed_before = census.failed_starts;
    size_t known = d->place == SIZE_MAX ? trace_starts(d, SIZE_MAX) : d->place;
    while (!try_lease(lease, d, known)) {
        if (!keep_waiting(d)) {
            return LW_CANCELLED;
        }
        lw_governor_count(&census, governor);
        if (census.barren_starts >= MOST_FAILED_STARTS && census.failed_starts > failed_before) {
            return LW_FAIL(LW_ERROR_IO, "no worker can start; the server's log says why");
        }
    }
    if (is_suspect(d)) {
        d->service->suspects[lease->place]++;
        d->service->suspects[d->place]--;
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
    return server_dispatch_is_wanted(d);
}

/* Gives a fault with a status of 0 once a worker has served. */
static server_fault try_workers(unsigned *status, server_dispatch *d)
{
    server *service = d->service;
    for (bool fails_over = false; d->strikes < MOST_STRIKES;) {
        lw_lease lease;
        lw_status found = await_worker(&lease, d);
        if (found != LW_OK) {
            return found == LW_CANCELLED ? server_fault_of_leaving(d->outbox)
                                         : (server_fault){503, "no_worker", NULL, lw_last_error()};
        }
        service->metrics.failovers += fails_over;
        lw_fate fate = server_dispatch_forward(status, d, &lease);
        lw_governor_return(service->settings.governor, &lease, fate);
        if (fate == LW_FATE_SERVED) {
            return (server_fault){0};
        }
        fails_over = fate != LW_FATE_UNKNOWN;
        if (!fails_over && *status == 429 && pause_before_retry(d)) {
            continue;
        }
        if (!fails_over) {
            return server_dispatch_is_wanted(d) ? (server_fault){500, NULL, NULL, lw_last_error()}
                                                : server_fault_of_leaving(d->outbox);
        }
        d->is_resumed = true;
        if (++d->strikes == SUSPECT_STRIKES) {
            service->suspects[d->place]++;
        }
        d->last_word = lw_seconds();
    }
    service->metrics.abandoned++;
    lw_set_error("%d workers in a row failed on this request%s%s", MOST_STRIKES, d->last_fault[0] ? ": " : "",
                 d->last_fault);
    return (server_fault){500, "workers_failed", NULL, lw_last_error()};
}

static void free_dispatch(server_dispatch *d)
{
    server_submission_free(&d->submission);
    free(d->tokens);
    server_queue_leave(&d->service->queue, &d->ticket);
    free(d);
}

static void *run(void *user)
{
    server_dispatch *d = user;
    unsigned status = 0;
    server_fault fault = try_workers(&status, d);
    server_dispatch_acquit(d);
    if (fault.status != 0) {
        status = fault.status;
    }
    if (fault.status != 0 && status != SERVER_STATUS_GONE) {
        d->service->settings.warn("a request failed: %s", fault.message);
        (void)server_outbox_post(d->outbox, server_wire_fault(fault));
    }
    d->service->metrics.outcomes[status % SERVER_STATUSES]++;
    server_submission_free(&d->submission);
    server_queue_finish(&d->service->queue, &d->ticket, false);
    server_outbox_close(d->outbox, status);
    server_outbox_leave(d->outbox);
    free_dispatch(d);
    return NULL;
}

server_outbox *server_dispatch_start(server_fault *fault, server *service, server_submission *submission)
{
    server_dispatch *d = lw_alloc(1, sizeof *d);
    if (!d || !server_queue_enter(&service->queue, &d->ticket, true)) {
        *fault = d ? server_fault_of_refusal(&service->queue) : server_fault_of(LW_ERROR_MEMORY);
        free(d);
        return NULL;
    }
    d->service = service;
    d->submission = server_submission_take(submission);
    d->place = SIZE_MAX;
    d->last_word = lw_seconds();
    lw_status status = server_errand_draw(&d->errand, d->submission.tenant);
    server_outbox *outbox = d->outbox = status == LW_OK ? server_outbox_create() : NULL;
    if (outbox) {
        /* The workers' comments tell of progress, so the relay must add none. */
        server_outbox_show(outbox, &(server_progress){.phase = SERVER_GENERATING});
        status = server_outbox_fill(outbox, run, d);
    }
    if (!outbox || status != LW_OK) {
        *fault = server_fault_of(status == LW_OK ? LW_ERROR_MEMORY : status);
        free_dispatch(d);
        return NULL;
    }
    return outbox;
}
