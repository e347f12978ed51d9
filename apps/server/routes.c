/* Checks a request, takes in its body, and chooses its response. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "common/json_parts.h"
#include "server/assets.h"
#include "server/exchange.h"
#include "server/guard.h"
#include "server/health.h"

#define MODEL_PATH "/v1/models/"

struct server_route {
    const char *path;
    const char *method;
    bool needs_key;
    enum MHD_Result (*answer)(server_exchange *exchange, const char *path);
};

static void refuse(server_exchange *exchange, unsigned status, const char *code, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* The first fault stands. */
static void refuse(server_exchange *exchange, unsigned status, const char *code, const char *format, ...)
{
    if (exchange->fault.status == 0) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(exchange->explanation, sizeof exchange->explanation, format, arguments);
        va_end(arguments);
        exchange->fault = (server_fault){status, code, NULL, exchange->explanation};
    }
}

static bool takes_body(const server_exchange *exchange)
{
    return exchange->route && strcmp(exchange->route->method, "POST") == 0;
}

static enum MHD_Result send_fault(server_exchange *exchange)
{
    exchange->service->metrics.outcomes[exchange->fault.status] += takes_body(exchange);
    return server_send_json(exchange, exchange->fault.status, server_wire_fault(exchange->fault));
}

static enum MHD_Result complete_chat(server_exchange *exchange, const char *path)
{
    (void)path;
    return server_relay(exchange, true);
}

static enum MHD_Result complete_text(server_exchange *exchange, const char *path)
{
    (void)path;
    return server_relay(exchange, false);
}

static json_t *describe_model(const server *service)
{
    float temperature = service->settings.sampling.temperature;
    json_t *own = json_pack("{so}", "temperature",
                            isnan(temperature) ? json_null() : json_real(round(temperature * 1e6) / 1e6));
    json_t *model = json_pack("{so ss sI ss}", "id", lw_json_text(service->settings.model_name), "object",
                              "model", "created", (json_int_t)service->started, "owned_by", "longwave");
    return lw_json_set(model, "longwave", own);
}

static enum MHD_Result list_models(server_exchange *exchange, const char *path)
{
    (void)path;
    return server_send_json(
        exchange, MHD_HTTP_OK,
        json_pack("{ss s[o]}", "object", "list", "data", describe_model(exchange->service)));
}

static enum MHD_Result show_model(server_exchange *exchange, const char *path)
{
    const char *name = path + strlen(MODEL_PATH);
    if (*name == '\0') {
        return list_models(exchange, path);
    }
    if (strcmp(name, exchange->service->settings.model_name) != 0) {
        refuse(exchange, MHD_HTTP_NOT_FOUND, "model_not_found", "the model '%.200s' is not served here",
               name);
        return send_fault(exchange);
    }
    return server_send_json(exchange, MHD_HTTP_OK, describe_model(exchange->service));
}

static enum MHD_Result show_health(server_exchange *exchange, const char *path)
{
    (void)path;
    bool is_well = false;
    json_t *health = server_health(&is_well, exchange->service);
    return server_send_json(exchange, is_well ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, health);
}

static enum MHD_Result show_metrics(server_exchange *exchange, const char *path)
{
    (void)path;
    return server_send_text(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                            server_metrics_write(exchange->service));
}

static enum MHD_Result show_asset(server_exchange *exchange, const char *path)
{
    const server_asset *asset = server_find_asset(path);
    return server_send(
        exchange, MHD_HTTP_OK, asset->type,
        MHD_create_response_from_buffer(asset->length, (void *)asset->bytes, MHD_RESPMEM_PERSISTENT));
}

static enum MHD_Result allow_preflight(server_exchange *exchange, const char *path)
{
    (void)path;
    return server_send(exchange, MHD_HTTP_NO_CONTENT, NULL,
                       MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT));
}

/* A path that ends in a slash stands for all below it. */
static const server_route routes[] = {
    {"/v1/chat/completions", "POST", true, complete_chat},
    {"/v1/completions", "POST", true, complete_text},
    {"/v1/models", "GET", true, list_models},
    {MODEL_PATH, "GET", true, show_model},
    {"/health", "GET", false, show_health},
    {"/metrics", "GET", true, show_metrics},
};
static const server_route page_route = {NULL, "GET", false, show_asset};
static const server_route preflight_route = {NULL, "OPTIONS", false, allow_preflight};

static const server_route *find_route(const char *path)
{
    for (const server_route *route = routes; route < routes + LW_COUNT(routes); route++) {
        size_t length = strlen(route->path);
        if (strncmp(path, route->path, length) == 0 && (path[length] == '\0' || path[length - 1] == '/')) {
            return route;
        }
    }
    return server_find_asset(path) ? &page_route : NULL;
}

static void check_access(server_exchange *exchange)
{
    const server_settings *settings = &exchange->service->settings;
    const char *host = server_header(exchange, "Host");
    const char *origin = server_header(exchange, "Origin");
    if (!server_allows_host(settings, exchange->service->listener, host)) {
        refuse(exchange, MHD_HTTP_FORBIDDEN, "host_not_allowed",
               "the server does not answer to the name '%.200s'; start it with --allow-host to let it", host);
    } else if (server_allows_origin(settings, origin)) {
        exchange->foreign_origin = origin;
    } else if (!server_is_own_origin(origin, host)) {
        refuse(exchange, MHD_HTTP_FORBIDDEN, "origin_not_allowed",
               "pages of '%.200s' may not use the server; start it with --allow-origin to let them", origin);
    }
}

static void choose_route(server_exchange *exchange, const char *path, const char *method)
{
    const server_route *route = strcmp(method, "OPTIONS") == 0 ? &preflight_route : find_route(path);
    exchange->route = route;
    if (!route) {
        refuse(exchange, MHD_HTTP_NOT_FOUND, "unknown_url", "there is nothing at '%.200s'%s", path,
               strncmp(path, "/v1/", strlen("/v1/")) == 0 ? "" : "; the API is under /v1");
        return;
    }
    exchange->allowed = route->method;
    if (strcmp(strcmp(method, "HEAD") == 0 ? "GET" : method, route->method) != 0) {
        refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, NULL, "'%.200s' takes %s", path, route->method);
    }
    size_t key = 0;
    if (route->needs_key &&
        !server_allows_key(&key, &exchange->service->settings, server_header(exchange, "Authorization"))) {
        refuse(exchange, MHD_HTTP_UNAUTHORIZED, "invalid_api_key",
               "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'");
    }
    exchange->submission.tenant = exchange->service->tenants[key];
}

static void refuse_size(server_exchange *exchange)
{
    refuse(exchange, 413, "body_too_large", "the body has more than %zu bytes; --body-limit allows more",
           exchange->service->settings.body_limit);
}

static void refuse_memory(server_exchange *exchange, server_fault fault)
{
    if (fault.status != 0) {
        refuse(exchange, fault.status, fault.code, "%s", fault.message);
        exchange->service->settings.log("refused %u: %s", fault.status, fault.message);
    }
}

/* Room is reserved as the bytes come, so a client that only announces a body takes none. A governor keeps the
 * body as it is. */
static void reserve_for(server_claim *claim, const server *service, size_t length)
{
    claim->body_bytes = length;
    claim->reserved = length * (service->settings.governor ? 1 : SERVER_TEXT_GROWTH);
}

static void keep_data(server_exchange *exchange, const char *data, size_t length)
{
    server_submission *kept = &exchange->submission;
    reserve_for(&kept->claim, exchange->service, kept->length + length);
    refuse_memory(exchange, server_claim_hold(&kept->claim, kept->length + length));
    if (exchange->fault.status != 0) {
        return;
    }
    if (LW_RESERVE(kept->body, exchange->capacity, kept->length + length + 1) != LW_OK) {
        refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "out_of_memory", "%s", lw_last_error());
        return;
    }
    memcpy(kept->body + kept->length, data, length);
    kept->length += length;
    kept->body[kept->length] = '\0';
}

/* A client that is still sending may never see a response. So a body that is refused is read to its end all
 * the same, within reason. */
static bool is_beyond_reason(const server_exchange *exchange, uint64_t length)
{
    return length > 2 * exchange->service->settings.body_limit + SERVER_SMALL_BODY;
}

static enum MHD_Result take_data(server_exchange *exchange, const char *data, size_t length)
{
    if (exchange->received + length > exchange->service->settings.body_limit) {
        refuse_size(exchange);
    }
    if (exchange->fault.status == 0 && takes_body(exchange)) {
        keep_data(exchange, data, length);
    }
    if (exchange->fault.status != 0) {
        server_submission_free(&exchange->submission);
    }
    exchange->received += length;
    return is_beyond_reason(exchange, exchange->received) ? MHD_NO : MHD_YES;
}

static enum MHD_Result begin(server_exchange *exchange, const char *path, const char *method)
{
    check_access(exchange);
    choose_route(exchange, path, method);
    const char *announced = server_header(exchange, "Content-Length");
    uint64_t length = announced ? strtoull(announced, NULL, 10) : 0;
    if (length > exchange->service->settings.body_limit) {
        refuse_size(exchange);
    }
    if (exchange->fault.status == 0 && takes_body(exchange)) {
        server_claim announced_claim = exchange->submission.claim;
        reserve_for(&announced_claim, exchange->service, length);
        refuse_memory(exchange, server_claim_foresee(announced_claim));
    }
    bool answers_now = is_beyond_reason(exchange, length) || server_header(exchange, "Expect");
    return exchange->fault.status != 0 && answers_now ? send_fault(exchange) : MHD_YES;
}

enum MHD_Result server_on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data, size_t *length,
                                  void **context)
{
    (void)version;
    server *service = user;
    server_connections_note(&service->connections, connection, SERVER_TALKING);
    server_exchange *exchange = *context;
    if (!exchange) {
        *context = exchange = lw_alloc(1, sizeof *exchange);
        if (!exchange) {
            return MHD_NO;
        }
        *exchange = (server_exchange){service, connection, .submission.claim.budget = &service->budget};
        service->exchanges++;
        return begin(exchange, path, method);
    }
    if (*length > 0) {
        size_t taken = *length;
        *length = 0;
        return take_data(exchange, data, taken);
    }
    return exchange->fault.status != 0 ? send_fault(exchange) : exchange->route->answer(exchange, path);
}

void server_on_completed(void *user, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode reason)
{
    (void)reason;
    server *service = user;
    server_connections_note(&service->connections, connection, SERVER_IDLE);
    server_exchange *exchange = *context;
    if (exchange) {
        if (exchange->outbox) {
            server_outbox_leave(exchange->outbox);
        }
        server_submission_free(&exchange->submission);
        service->exchanges--;
        free(exchange);
        *context = NULL;
    }
}
