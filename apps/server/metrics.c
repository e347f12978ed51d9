#include "server/metrics.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"
#include "base/numbers.h"
#include "server/service.h"

/* In seconds. The last bucket has no bound. */
static const double delay_bounds[SERVER_DELAY_BUCKETS - 1] = {0.1, 0.3, 1, 3, 10, 60, 600};

void server_metrics_note_delay(server_metrics *metrics, double seconds)
{
    size_t bucket = 0;
    while (bucket < LW_COUNT(delay_bounds) && seconds > delay_bounds[bucket]) {
        bucket++;
    }
    metrics->delays[bucket]++;
    metrics->delay_microseconds += (uint64_t)(seconds * 1e6);
}

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
    (void)fprintf(out, "# HELP longwave_%s %s\n# TYPE longwave_%s %s\n", name, help, name, type);
}

/* Places in lw_worker_figures, after those of server_count. */
enum {
    STEPS = SERVER_COUNTS,
    DELAY_MICROSECONDS,
    DELAYS
};

enum {
    MEMORY_STATES,
    MEMORY_BYTES,
    MEMORY_LIMIT,
    DISK_STATES,
    DISK_BYTES
};

static_assert(DELAYS + SERVER_DELAY_BUCKETS <= LW_WORKER_FIGURES / 2, "a beat must have room for the counts");

lw_worker_figures server_figures(server *running)
{
    const server_metrics *metrics = &running->metrics;
    server_cache_census pool = server_cache_count(running->cache);
    lw_worker_figures figures = {
        .counts = {[STEPS] = running->batcher.steps, [DELAY_MICROSECONDS] = metrics->delay_microseconds},
        .levels = {pool.memory_states, pool.memory_bytes, running->settings.pool_memory, pool.disk_states,
                   pool.disk_bytes}};
    for (size_t i = 0; i < SERVER_COUNTS; i++) {
        figures.counts[i] = metrics->counts[i];
    }
    for (size_t i = 0; i < SERVER_DELAY_BUCKETS; i++) {
        figures.counts[DELAYS + i] = metrics->delays[i];
    }
    return figures;
}

typedef struct metric_row {
    const char *name;
    uint64_t value;
    const char *help;
} metric_row;

static void write_rows(FILE *out, const metric_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        write_heading(out, rows[i].name, strstr(rows[i].name, "_total") ? "counter" : "gauge", rows[i].help);
        (void)fprintf(out, "longwave_%s %" PRIu64 "\n", rows[i].name, rows[i].value);
    }
}

static void write_values(FILE *out, server *service, const lw_governor_census *census)
{
    const uint64_t *counts = census->figures.counts;
    const uint64_t *levels = census->figures.levels;
    server_queue_census queue = server_queue_count(&service->queue);
    size_t running = queue.tickets[SERVER_RUNNING] + queue.tickets[SERVER_LINGERING];
    size_t waiting = queue.tickets[SERVER_WAITING];
    if (service->settings.governor) { /* whose own tickets never get further than this */
        running = lw_min(census->running, queue.tickets[SERVER_PREPARING]);
        waiting = queue.tickets[SERVER_PREPARING] - running;
    }
    const metric_row rows[] = {
        {"prompt_tokens_total", counts[SERVER_PROMPT_TOKENS], "Tokens in the prompts that began to run."},
        {"reused_tokens_total", counts[SERVER_REUSED_TOKENS], "Those of them that came from the pool."},
        {"read_tokens_total", counts[SERVER_READ_TOKENS], "Tokens of prompts that the model has read."},
        {"recalled_tokens_total", counts[SERVER_RECALLED_TOKENS], "Tokens read again into recall slots."},
        {"generated_tokens_total", counts[SERVER_GENERATED_TOKENS], "Tokens of replies."},
        {"steps_total", counts[STEPS], "Passes over the weights to read or generate."},
        {"requests_running", running, "Requests that have a slot."},
        {"requests_waiting", waiting, "Requests in the queue."},
        {"preemptions_total", counts[SERVER_PREEMPTIONS],
         "Times that a request gave the express slot to a shorter one."},
        {"request_memory_bytes", service->budget.used,
         "Memory that this process's requests hold or have reserved."},
        {"request_memory_limit_bytes", service->budget.limit, "The limit of that memory."},
        {"pool_memory_states", levels[MEMORY_STATES], "States in the pool's memory."},
        {"pool_memory_bytes", levels[MEMORY_BYTES], "The size of those states."},
        {"pool_memory_limit_bytes", levels[MEMORY_LIMIT], "The limit of that size."},
        {"pool_disk_states", levels[DISK_STATES], "States in the pool's folder."},
        {"pool_disk_bytes", levels[DISK_BYTES], "The size of their files."},
        {"resident_bytes", lw_resident_bytes(), "The resident size of the process."},
    };
    write_rows(out, rows, LW_COUNT(rows));
}

static void write_workers(FILE *out, const server_metrics *metrics, const lw_governor_census *census)
{
    const metric_row rows[] = {
        {"workers_ready", census->ready, "Workers that take requests."},
        {"workers_standby", census->standby, "Cold standbys."},
        {"worker_failed_starts_total", census->failed_starts, "Workers that failed before they were ready."},
        {"failovers_total", metrics->failovers, "Times that a request went to another worker."},
        {"replayed_tokens_total", census->figures.counts[SERVER_REPLAYED_TOKENS],
         "Tokens of replies that were read again, after that or a preemption."},
        {"abandoned_requests_total", metrics->abandoned,
         "Requests that were failed, since every worker failed on them."},
    };
    write_rows(out, rows, LW_COUNT(rows));
    write_heading(out, "workers_retired_total", "counter", "Workers that were retired, by cause.");
    for (lw_fate fate = 0; fate < LW_FATES; fate++) {
        (void)fprintf(out, "longwave_workers_retired_total{cause=\"%s\"} %" PRIu64 "\n", lw_fate_name(fate),
                      census->retired[fate]);
    }
    write_heading(out, "worker_pid", "gauge", "The id of each worker's process or launcher, or 0.");
    for (size_t i = 0; i < census->workers; i++) {
        (void)fprintf(out, "longwave_worker_pid{worker=\"%zu\"} %d\n", i, census->places[i].process);
    }
}

static void write_outcomes(FILE *out, server_metrics *metrics)
{
    write_heading(out, "requests_total", "counter",
                  "Requests for completions that have ended, by status; 499 means that the client left.");
    for (unsigned status = 0; status < SERVER_STATUSES; status++) {
        uint64_t count = metrics->outcomes[status];
        if (count > 0 || status == 200) {
            (void)fprintf(out, "longwave_requests_total{status=\"%u\"} %" PRIu64 "\n", status, count);
        }
    }
}

static void write_delays(FILE *out, const uint64_t *counts)
{
    static const char name[] = "first_token_seconds";
    write_heading(out, name, "histogram", "Time from a request's arrival until its prompt was read.");
    uint64_t count = 0;
    for (size_t i = 0; i < LW_COUNT(delay_bounds); i++) {
        count += counts[DELAYS + i];
        (void)fprintf(out, "longwave_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, delay_bounds[i], count);
    }
    count += counts[DELAYS + LW_COUNT(delay_bounds)];
    (void)fprintf(out, "longwave_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    (void)fprintf(out, "longwave_%s_sum %.6f\n", name, (double)counts[DELAY_MICROSECONDS] / 1e6);
    (void)fprintf(out, "longwave_%s_count %" PRIu64 "\n", name, count);
}

char *server_metrics_write(server *service)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out) {
        return NULL;
    }
    lw_governor_census census = {0};
    if (service->settings.governor) {
        lw_governor_count(&census, service->settings.governor);
        write_workers(out, &service->metrics, &census);
    } else {
        census.figures = server_figures(service);
    }
    write_values(out, service, &census);
    write_outcomes(out, &service->metrics);
    write_delays(out, census.figures.counts);
    bool failed = ferror(out) != 0;
    if (fclose(out) != 0 || failed) {
        free(text);
        return NULL;
    }
    return text;
}
