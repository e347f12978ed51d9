#include "server/metrics.h"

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

static void write_values(FILE *out, server *service)
{
    atomic_uint_least64_t *counts = service->metrics.counts;
    server_gate_census gate = server_gate_count(&service->gate);
    server_pool_census pool = server_pool_count(service->pool);
    const struct {
        const char *name;
        uint64_t value;
        const char *help;
    } rows[] = {
        {"prompt_tokens_total", counts[SERVER_PROMPT_TOKENS], "Tokens in the prompts that began to run."},
        {"reused_tokens_total", counts[SERVER_REUSED_TOKENS], "Those of them that came from the pool."},
        {"read_tokens_total", counts[SERVER_READ_TOKENS], "Tokens of prompts that the model has read."},
        {"recalled_tokens_total", counts[SERVER_RECALLED_TOKENS], "Tokens read again into recall slots."},
        {"generated_tokens_total", counts[SERVER_GENERATED_TOKENS], "Tokens of replies."},
        {"steps_total", service->batcher.steps, "Passes over the weights to read or generate."},
        {"requests_running", gate.tickets[SERVER_RUNNING] + gate.tickets[SERVER_LINGERING],
         "Requests that have a slot."},
        {"requests_waiting", gate.tickets[SERVER_WAITING], "Requests in the queue."},
        {"pool_memory_states", pool.memory_states, "States in the pool's memory."},
        {"pool_memory_bytes", pool.memory_bytes, "The size of those states."},
        {"pool_memory_limit_bytes", service->settings.pool_memory, "The limit of that size."},
        {"pool_disk_states", pool.disk_states, "States in the pool's folder."},
        {"pool_disk_bytes", pool.disk_bytes, "The size of their files."},
        {"resident_bytes", lw_resident_bytes(), "The resident size of the process."},
    };
    for (size_t i = 0; i < LW_COUNT(rows); i++) {
        write_heading(out, rows[i].name, strstr(rows[i].name, "_total") ? "counter" : "gauge", rows[i].help);
        (void)fprintf(out, "longwave_%s %" PRIu64 "\n", rows[i].name, rows[i].value);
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

static void write_delays(FILE *out, server_metrics *metrics)
{
    static const char name[] = "first_token_seconds";
    write_heading(out, name, "histogram", "Time from a request's arrival until its prompt was read.");
    uint64_t count = 0;
    for (size_t i = 0; i < LW_COUNT(delay_bounds); i++) {
        count += metrics->delays[i];
        (void)fprintf(out, "longwave_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, delay_bounds[i], count);
    }
    count += metrics->delays[LW_COUNT(delay_bounds)];
    (void)fprintf(out, "longwave_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    (void)fprintf(out, "longwave_%s_sum %.6f\n", name, (double)metrics->delay_microseconds / 1e6);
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
    write_values(out, service);
    write_outcomes(out, &service->metrics);
    write_delays(out, &service->metrics);
    bool failed = ferror(out) != 0;
    if (fclose(out) != 0 || failed) {
        free(text);
        return NULL;
    }
    return text;
}
