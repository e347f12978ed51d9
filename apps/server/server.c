#include <curl/curl.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "server/exchange.h"

enum {
    SPARE_CONNECTIONS = 256, /* beyond those of requests that run or wait */
    QUIET_SECONDS = 60,      /* before states are copied to the folder */
    FAREWELL_SECONDS = 2,    /* for clients to read their last words */
    CONNECTION_STACK_BYTES = 1 << 20,
    NAP_MICROSECONDS = 10000
};

/* A busy worker spends at most this share of its time on saving states. */
#define SAVING_SHARE 0.002

/* Left alone, glibc gives each thread an arena, and keeps ever larger blocks once they are freed. Its
 * fast bins would keep parsed JSON even through malloc_trim(). */
static void keep_heap_small(void)
{
#ifdef __GLIBC__
    (void)mallopt(M_ARENA_MAX, 2);
    (void)mallopt(M_MXFAST, 0);
    (void)mallopt(M_MMAP_THRESHOLD, 1 << 17);
#endif
}

/* Each connection takes a descriptor, and the usual soft limit is 1,024. */
static void allow_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static lw_status start_daemon(server *service)
{
    const server_settings *settings = &service->settings;
    server_connections *connections = &service->connections;
    size_t requests =
        settings->governor ? settings->queue : server_most_requests(settings->parallel, settings->queue);
    server_connections_init(connections, requests + SPARE_CONNECTIONS, settings->warn);
    /* The daemon's own limit is only a last resort: it counts those that are closing, and refuses unheard. */
    unsigned most_threads = 4 * (unsigned)connections->limit;
    /* The daemon closes the descriptor that it is given. */
    int descriptor =
        listen(service->listener->descriptor, SOMAXCONN) == 0 ? dup(service->listener->descriptor) : -1;
    if (descriptor >= 0) {
        service->daemon = MHD_start_daemon(
            MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, server_on_accept,
            connections, server_on_request, service, MHD_OPTION_LISTEN_SOCKET, descriptor,
            MHD_OPTION_NOTIFY_COMPLETED, server_on_completed, service, MHD_OPTION_NOTIFY_CONNECTION,
            server_on_connection, connections, MHD_OPTION_CONNECTION_LIMIT, most_threads,
            MHD_OPTION_THREAD_STACK_SIZE, (size_t)CONNECTION_STACK_BYTES, MHD_OPTION_CONNECTION_TIMEOUT,
            settings->idle_seconds, MHD_OPTION_END);
    }
    return service->daemon
               ? LW_OK
               : LW_FAIL(LW_ERROR_IO, "cannot listen at %s: %s", service->listener->url, strerror(errno));
}

static lw_status prepare_model(server *service)
{
    const server_settings *settings = &service->settings;
    const lw_tokenizer *tokenizer = lw_model_tokenizer(service->model);
    lw_model_info model = LW_MODEL_INFO_INIT;
    LW_TRY(lw_model_get_info(&model, service->model));
    service->vocabulary = lw_min(model.vocab_size, lw_tokenizer_size(tokenizer));

    /* Otherwise each turn would change the start of the conversation, and nothing could be reused. */
    service->chat = *settings->chat;
    LW_TRY(lw_moves_system(&service->chat.format.folds_system, service->chat.format));
    LW_TRY(server_cache_create(&service->cache, service->model, settings));
    return server_watchdog_start(service);
}

static lw_status prepare(server *service)
{
    if (service->model) {
        LW_TRY(prepare_model(service));
    } else if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        return LW_FAIL(LW_ERROR_IO, "libcurl cannot start");
    }
    LW_TRY(server_tenants_create(&service->tenants, &service->settings));
    keep_heap_small();
    allow_descriptors();
    json_object_seed(0); /* before threads race to */
    return start_daemon(service);
}

static void free_parts(server *service)
{
    server_watchdog_stop(service);
    server_cache_free(service->cache);
    free(service->tenants);
    free(service);
}

lw_status server_start(server **out, const lw_model *model, const server_listener *listener,
                       const server_settings *settings)
{
    *out = NULL;
    server *service = lw_alloc(1, sizeof *service);
    if (!service) {
        return LW_ERROR_MEMORY;
    }
    *service = (server){.model = model, .settings = *settings, .listener = listener, .started = time(NULL)};
    service->budget.limit = settings->request_memory;
    server_queue_init(&service->queue, settings->parallel, settings->queue);
    server_batcher_init(&service->batcher);
    lw_status status = prepare(service);
    if (status != LW_OK) {
        free_parts(service);
        return status;
    }
    *out = service;
    return LW_OK;
}

static bool is_quiet(void *user)
{
    return server_queue_count(user).in_all == 0;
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

static void save_for_successor(server *running)
{
    if (lw_seconds() >= running->next_saving || is_quiet(&running->queue)) {
        double start = seconds_of_work();
        server_cache_flush(running->cache, (server_interest){is_first, &(size_t){0}});
        running->next_saving =
            lw_seconds() + (is_quiet(&running->queue) ? 0 : (seconds_of_work() - start) / SAVING_SHARE);
    }
}

void server_tend(server *running)
{
    server_connections_report(&running->connections, false);
    if (running->settings.is_worker) {
        save_for_successor(running);
    } else if (running->cache && running->settings.pool_folder &&
               lw_seconds() - server_queue_count(&running->queue).last_left > QUIET_SECONDS) {
        server_cache_flush(running->cache, (server_interest){is_quiet, &running->queue});
    }
}

void server_close(server *running)
{
    server_queue_close(&running->queue);
}

bool server_is_busy(server *running)
{
    return !is_quiet(&running->queue);
}

lw_status server_free(server *running)
{
    if (!running) {
        return LW_OK;
    }
    server_close(running);
    running->breaking_off = true;
    while (server_is_busy(running)) {
        if (running->watchdog.is_stalled) {
            return LW_FAIL(LW_ERROR_IO, "a step hangs, so the server ends without saving its states");
        }
        usleep(NAP_MICROSECONDS);
    }
    double deadline = lw_seconds() + FAREWELL_SECONDS;
    if (running->cache) {
        server_cache_flush(running->cache, (server_interest){is_quiet, &running->queue});
    }
    while (running->exchanges > 0 && lw_seconds() < deadline) {
        usleep(NAP_MICROSECONDS);
    }
    MHD_stop_daemon(running->daemon);
    server_connections_report(&running->connections, true);
    free_parts(running);
    return LW_OK;
}
