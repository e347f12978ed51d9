#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "server/http/exchange.h"

enum {
    SPARE_CONNECTIONS = 256, /* beyond those of requests that run or wait */
    FAREWELL_SECONDS = 2,    /* for clients to read their last words */
    CONNECTION_STACK_BYTES = 1 << 20,
    NAP_MICROSECONDS = 10000
};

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

static lw_status start_daemon(server *running)
{
    const server_settings *settings = &running->service.settings;
    server_connections *connections = &running->connections;
    size_t requests =
        settings->governor ? settings->queue : server_most_requests(settings->parallel, settings->queue);
    server_connections_init(connections, requests + SPARE_CONNECTIONS, settings->warn);
    /* The daemon's own limit is only a last resort: it counts those that are closing, and refuses unheard. */
    unsigned most_threads = 4 * (unsigned)connections->limit;
    /* The daemon closes the descriptor that it is given. */
    int descriptor = listen(running->listener->descriptor, SOMAXCONN) == 0
                         ? fcntl(running->listener->descriptor, F_DUPFD_CLOEXEC, 0)
                         : -1;
    if (descriptor >= 0) {
        running->daemon = MHD_start_daemon(
            MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, server_on_accept,
            connections, server_on_request, running, MHD_OPTION_LISTEN_SOCKET, descriptor,
            MHD_OPTION_NOTIFY_COMPLETED, server_on_completed, running, MHD_OPTION_NOTIFY_CONNECTION,
            server_on_connection, connections, MHD_OPTION_CONNECTION_LIMIT, most_threads,
            MHD_OPTION_THREAD_STACK_SIZE, (size_t)CONNECTION_STACK_BYTES, MHD_OPTION_CONNECTION_TIMEOUT,
            settings->idle_seconds, MHD_OPTION_END);
    }
    return running->daemon
               ? LW_OK
               : LW_FAIL(LW_ERROR_IO, "cannot listen at %s: %s", running->listener->url, strerror(errno));
}

static lw_status prepare(server *running, lw_model *model)
{
    if (model) {
        LW_TRY(server_models_open(&running->models, model, &running->service));
    } else if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        return LW_FAIL(LW_ERROR_IO, "libcurl cannot start");
    }
    LW_TRY(server_tenants_create(&running->tenants, &running->service.settings));
    keep_heap_small();
    allow_descriptors();
    json_object_seed(0); /* before threads race to */
    return start_daemon(running);
}

static void free_parts(server *running)
{
    server_models_close(&running->models);
    free(running->tenants);
    free(running);
}

lw_status server_start(server **out, lw_model *model, const server_listener *listener,
                       const server_settings *settings)
{
    *out = NULL;
    server *running = lw_alloc(1, sizeof *running);
    if (!running) {
        lw_model_free(model);
        return LW_ERROR_MEMORY;
    }
    running->listener = listener;
    running->service = (server_service){*settings, .budget.limit = settings->request_memory};
    server_queue_init(&running->service.queue, settings->parallel, settings->queue);
    lw_status status = prepare(running, model);
    if (status != LW_OK) {
        free_parts(running);
        return status;
    }
    *out = running;
    return LW_OK;
}

void server_tend(server *running)
{
    server_connections_report(&running->connections, false);
    server_models_save(&running->models, false);
}

lw_worker_figures server_figures(server *running)
{
    return server_models_figures(&running->models);
}

void server_close(server *running)
{
    server_queue_close(&running->service.queue);
}

bool server_is_busy(server *running)
{
    return server_queue_count(&running->service.queue).in_all > 0;
}

lw_status server_free(server *running)
{
    if (!running) {
        return LW_OK;
    }
    server_close(running);
    running->service.breaking_off = true;
    while (server_is_busy(running)) {
        if (server_models_have_stalled(&running->models)) {
            return LW_FAIL(LW_ERROR_IO, "a step hangs, so the server ends without saving its states");
        }
        usleep(NAP_MICROSECONDS);
    }
    double deadline = lw_seconds() + FAREWELL_SECONDS;
    server_models_save(&running->models, true);
    while (running->exchanges > 0 && lw_seconds() < deadline) {
        usleep(NAP_MICROSECONDS);
    }
    MHD_stop_daemon(running->daemon);
    server_connections_report(&running->connections, true);
    free_parts(running);
    return LW_OK;
}
