/* What the server has done, in Prometheus's text format. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"
#include "base/numbers.h"
#include "server/http/exchange.h"

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
    (void)fprintf(out, "# HELP longwave_%s %s\n# TYPE longwave_%s %s\n", name, help, name, type);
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

static void write_values(FILE *out, server_service *service, const lw_governor_census *census)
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
        {"recalled_tokens_total", counts[SERVER_RECALLED_TOKENS],
         "Tokens of passages and notes that the model has read."},
        {"generated_tokens_total", counts[SERVER_GENERATED_TOKENS], "Tokens of replies."},
        {"steps_total", counts[SERVER_STEPS], "Passes over the weights to read or generate."},
        {"requests_running", running, "Requests that have a slot."},
        {"requests_waiting", waiting, "Requests in the queue."},
        {"preemptions_total", counts[SERVER_PREEMPTIONS],
         "Times that a request gave the express slot to a shorter one."},
        {"request_memory_bytes", service->budget.used,
         "Memory that this process's requests hold or have reserved."},
        {"request_memory_limit_bytes", service->budget.limit, "The limit of that memory."},
        {"pool_memory_states", levels[SERVER_MEMORY_STATES], "States in the pool's memory."},
        {"pool_memory_bytes", levels[SERVER_MEMORY_BYTES], "The size of those states."},
        {"pool_memory_limit_bytes", levels[SERVER_MEMORY_LIMIT], "The limit of that size."},
        {"pool_disk_states", levels[SERVER_DISK_STATES], "States in the pool's folder."},
        {"pool_disk_bytes", levels[SERVER_DISK_BYTES], "The size of their files."},
        {"resident_bytes", lw_resident_bytes(), "The resident size of the process."},
    };
    write_rows(out, rows, LW_COUNT(rows));
}

static void write_workers(FILE *out, const server_proxy *proxy, const lw_governor_census *census)
{
    const metric_row rows[] = {
        {"workers_ready", census->ready, "Workers that take requests."},
        {"workers_standby", census->standby, "Cold standbys."},
        {"worker_failed_starts_total", census->failed_starts, "Workers that failed before they were ready."},
        {"failovers_total", proxy->failovers, "Times that a request went to another worker."},
        {"replayed_tokens_total", census->figures.counts[SERVER_REPLAYED_TOKENS],
         "Tokens of replies that were read again, after that or a preemption."},
        {"abandoned_requests_total", proxy->abandoned,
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

static void write_outcomes(FILE *out, const server_service *service)
{
    write_heading(out, "requests_total", "counter",
                  "Requests for completions that have ended, by status; 499 means that the client left.");
    for (unsigned status = 0; status < SERVER_STATUSES; status++) {
        uint64_t count = service->outcomes[status];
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
    for (size_t i = 0; i < LW_COUNT(server_delay_bounds); i++) {
        count += counts[SERVER_DELAYS + i];
        (void)fprintf(out, "longwave_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, server_delay_bounds[i],
                      count);
    }
    count += counts[SERVER_DELAYS + LW_COUNT(server_delay_bounds)];
    (void)fprintf(out, "longwave_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    (void)fprintf(out, "longwave_%s_sum %.6f\n", name, (double)counts[SERVER_DELAY_MICROSECONDS] / 1e6);
    (void)fprintf(out, "longwave_%s_count %" PRIu64 "\n", name, count);
}

enum MHD_Result server_show_metrics(server_exchange *exchange)
{
    server_service *service = &exchange->server->service;
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out) {
        return MHD_NO;
    }
    lw_governor_census census = {0};
    if (service->settings.governor) {
        lw_governor_count(&census, service->settings.governor);
        write_workers(out, &exchange->server->proxy, &census);
    } else {
        census.figures = server_figures(exchange->server);
    }
    write_values(out, service, &census);
    write_outcomes(out, service);
    write_delays(out, census.figures.counts);
    bool failed = ferror(out) != 0;
    if (fclose(out) != 0 || failed) {
        free(text);
        return MHD_NO;
    }
    return server_send_text(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text);
}
