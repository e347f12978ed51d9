/* longwave-limits: the most that this machine can read from memory, and compute in int8, as JSON. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread_pool.h"
#include "probes.h"

enum {
    MOST_STREAMS = 16,
    MOST_PREFETCH = 2048,
    /* What a thread reads at a time, 4 MB. An odd multiple, so that streams do not share cache sets. */
    CHUNK_LINES = MOST_STREAMS * 4099,
    CHUNK_BYTES = CHUNK_LINES * PROBE_LINE,
    DEFAULT_MEGABYTES = 2048, /* far more than any cache */
    MOST_MEGABYTES = 1 << 20,
    FINAL_PASSES = 8,
    MULTIPLY_STEPS = 1 << 17,
    MULTIPLY_ITEMS = 64 /* for each thread */
};

static const char usage[] = "usage: longwave-limits [-t THREADS] [--megabytes N]\n"
                            "       longwave-limits --cores\n";

static const struct {
    const probes *set;
    unsigned needs;
} sets[] = {
    {&probes_plain, 0},
#if defined(__x86_64__)
    {&probes_avx2, LW_CPU_AVX2},
    {&probes_avx512, LW_CPU_AVX512},
#elif defined(__aarch64__)
    {&probes_neon, LW_CPU_NEON_DOT},
#endif
};

/* One way to do a job, and its best rate so far, per second. */
typedef struct method {
    const probes *set;
    read_pattern pattern;
    double rate;
} method;

typedef struct rig {
    lw_thread_pool *pool;
    lw_pages memory;
    size_t chunks;
    uint64_t checksum;

    /* Of the current pass. */
    method trying;
    _Atomic uint64_t outcome;
} rig;

/* Pages that were never written would all be the one page of zeros, which stays in the cache. */
static void fill_chunks(void *context, size_t begin, size_t end, size_t worker)
{
    rig *bench = context;
    (void)worker;
    uint64_t random = begin;
    uint64_t checksum = 0;
    for (size_t at = begin * CHUNK_BYTES; at < end * CHUNK_BYTES; at += sizeof(uint64_t)) {
        uint64_t word = lw_random_next(&random);
        memcpy(bench->memory.data + at, &word, sizeof word);
        checksum ^= word;
    }
    bench->outcome ^= checksum;
}

static void read_chunks(void *context, size_t begin, size_t end, size_t worker)
{
    rig *bench = context;
    (void)worker;
    for (size_t chunk = begin; chunk < end; chunk++) {
        const uint8_t *data = bench->memory.data + chunk * CHUNK_BYTES;
        bench->outcome ^= bench->trying.set->read(data, CHUNK_LINES, bench->trying.pattern);
    }
}

static void multiply_items(void *context, size_t begin, size_t end, size_t worker)
{
    rig *bench = context;
    (void)worker;
    bench->outcome += bench->trying.set->multiply((end - begin) * MULTIPLY_STEPS);
}

static double time_pass(rig *bench, method trying, size_t items, lw_task_fn task)
{
    bench->trying = trying;
    bench->outcome = 0;
    double start = lw_seconds();
    lw_thread_pool_run(bench->pool, items, 1, task, bench);
    return lw_seconds() - start;
}

static lw_status try_reading(method *best, rig *bench, method trying)
{
    trying.rate =
        (double)(bench->chunks * CHUNK_BYTES) / time_pass(bench, trying, bench->chunks, read_chunks);
    if (bench->outcome != bench->checksum) {
        return LW_FAIL(LW_ERROR_NUMERIC, "the %s loop did not read every byte once", trying.set->name);
    }
    if (trying.rate > best->rate) {
        *best = trying;
    }
    return LW_OK;
}

static bool can_run(size_t set)
{
    return (lw_cpu_features() & sets[set].needs) == sets[set].needs;
}

static lw_status measure_reading(method *best, rig *bench)
{
    static const size_t prefetches[] = {0, MOST_PREFETCH / 4, MOST_PREFETCH};
    for (size_t set = 0; set < LW_COUNT(sets); set++) {
        for (size_t streams = 1; can_run(set) && streams <= MOST_STREAMS; streams *= 2) {
            for (size_t i = 0; i < LW_COUNT(prefetches); i++) {
                LW_TRY(try_reading(best, bench, (method){sets[set].set, {streams, prefetches[i]}, 0}));
            }
        }
    }
    for (size_t pass = 0; pass < FINAL_PASSES; pass++) {
        LW_TRY(try_reading(best, bench, *best));
    }
    return LW_OK;
}

static method measure_multiplying(rig *bench)
{
    method best = {0};
    size_t items = MULTIPLY_ITEMS * lw_thread_pool_threads(bench->pool);
    for (size_t set = 0; set < LW_COUNT(sets); set++) {
        method trying = {.set = sets[set].set};
        for (size_t pass = 0; can_run(set) && trying.set->multiply && pass < FINAL_PASSES; pass++) {
            double seconds = time_pass(bench, trying, items, multiply_items);
            trying.rate = (double)bench->outcome / seconds;
            if (trying.rate > best.rate) {
                best = trying;
            }
        }
    }
    return best;
}

static lw_status measure(rig *bench, size_t threads, size_t megabytes)
{
    bench->chunks = lw_ceil_div(megabytes * 1000000, CHUNK_BYTES);
    LW_TRY(lw_thread_pool_create(&bench->pool, threads));
    LW_TRY(lw_pages_alloc(&bench->memory, bench->chunks * CHUNK_BYTES + MOST_PREFETCH, "the test's buffer"));
    lw_thread_pool_run(bench->pool, bench->chunks, 1, fill_chunks, bench);
    bench->checksum = bench->outcome;

    method reading = {.set = &probes_plain, .pattern = {.streams = 1}};
    LW_TRY(measure_reading(&reading, bench));
    method multiplying = measure_multiplying(bench);

    printf("{\"threads\": %zu, \"buffer_bytes\": %zu, \"read_bytes_per_second\": %.0f, \"read_set\": \"%s\", "
           "\"read_streams\": %zu, \"read_prefetch_bytes\": %zu, ",
           threads, bench->chunks * CHUNK_BYTES, reading.rate, reading.set->name, reading.pattern.streams,
           reading.pattern.prefetch);
    if (multiplying.set) {
        printf("\"int8_ops_per_second\": %.0f, \"int8_set\": \"%s\"}\n", multiplying.rate,
               multiplying.set->name);
    } else {
        printf("\"int8_ops_per_second\": null, \"int8_set\": null}\n");
    }
    return LW_OK;
}

/* `text` may be NULL. */
static bool parse_count(size_t *out, const char *text, size_t most)
{
    char *end = NULL;
    *out = text ? strtoul(text, &end, 10) : 0;
    return *out >= 1 && *out <= most && *end == '\0';
}

int main(int argc, char **argv)
{
    size_t threads = lw_usable_cores();
    size_t megabytes = lw_min(DEFAULT_MEGABYTES, lw_available_memory() / 2000000 + 1);
    if (argc == 2 && strcmp(argv[1], "--cores") == 0) {
        printf("%zu\n", threads);
        return 0;
    }
    for (int i = 1; i < argc; i += 2) {
        bool understood =
            (strcmp(argv[i], "-t") == 0 && parse_count(&threads, argv[i + 1], LW_MAX_THREADS)) ||
            (strcmp(argv[i], "--megabytes") == 0 && parse_count(&megabytes, argv[i + 1], MOST_MEGABYTES));
        if (!understood) {
            (void)fputs(usage, stderr);
            return 2;
        }
    }

    rig bench = {0};
    lw_status status = measure(&bench, threads, megabytes);
    if (status != LW_OK) {
        (void)fprintf(stderr, "longwave-limits: %s\n", lw_last_error());
    }
    lw_pages_free(&bench.memory);
    lw_thread_pool_free(bench.pool);
    return status == LW_OK ? 0 : 1;
}
