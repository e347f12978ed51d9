/* Checks a request, takes in its body, and chooses its response. */
#include <stdlib.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "server/api/dialects.h"
#include "server/api/openai.h"
#include "server/http/exchange.h"
#include "server/page/files.h"

/* The first also words the errors of the paths that belong to none. */
static const server_dialect *const dialects[] = {&server_openai, &server_responses, &server_anthropic,
                                                 &server_ollama, &server_tokens};

static bool takes_body(const server_exchange *exchange)
{
    return exchange->handler && strcmp(exchange->handler->method, "POST") == 0;
}

static enum MHD_Result describe_named(server_exchange *exchange, const char *name)
{
    json_t *value = exchange->submission.route->describe(&exchange->fault, exchange->settings, name);
    return exchange->fault.status != 0
               ? server_send_fault(exchange)
               : server_send_text(exchange, MHD_HTTP_OK, SERVER_JSON_TYPE, server_print_json("", value, ""));
}

static enum MHD_Result describe(server_exchange *exchange)
{
    return describe_named(exchange, exchange->path + strlen(exchange->submission.route->path));
}

static enum MHD_Result describe_posted(server_exchange *exchange)
{
    enum {
        MOST_BYTES = 1 << 16 /* it is parsed outside the budget */
    };
    const server_submission *given = &exchange->submission;
    lw_json body = {0};
    if (!given->body || given->length > MOST_BYTES ||
        lw_json_parse(&body, given->body, given->length, "the body") != LW_OK) {
        server_refuse(exchange, MHD_HTTP_BAD_REQUEST, NULL,
                      "the body must be a small JSON object that names a 'model'");
        return server_send_fault(exchange);
    }
    const json_t *name = lw_json_find(&body, "model");
    enum MHD_Result result =
        describe_named(exchange, json_string_value(name ? name : lw_json_find(&body, "name")));
    lw_json_free(&body);
    return result;
}

/* NULL if the page has no such file. */
static const server_page_file *find_file(const char *path)
{
    for (size_t i = 0; i < server_page_file_count; i++) {
        if (strcmp(server_page_files[i].path, strcmp(path, "/") == 0 ? "/index.html" : path) == 0) {
            return &server_page_files[i];
        }
    }
    return NULL;
}

static enum MHD_Result show_file(server_exchange *exchange)
{
    const server_page_file *file = find_file(exchange->path);
    return server_send(
        exchange, MHD_HTTP_OK, file->type,
        MHD_create_response_from_buffer(file->length, (void *)file->bytes, MHD_RESPMEM_PERSISTENT));
}

static enum MHD_Result allow_preflight(server_exchange *exchange)
{
    return server_send(exchange, MHD_HTTP_NO_CONTENT, NULL,
                       MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT));
}

static const server_handler own[] = {
    {"/health", "GET", false, server_show_health},
    {"/metrics", "GET", true, server_show_metrics},
    {"/v1/documents", "POST", true, server_read_document},
};
static const server_handler completion = {NULL, "POST", true, server_relay};
static const server_handler description = {NULL, "GET", true, describe};
static const server_handler posted_description = {NULL, "POST", true, describe_posted};
static const server_handler page = {NULL, "GET", false, show_file};
static const server_handler preflight = {NULL, "OPTIONS", false, allow_preflight};

/* For a dialect's path, this also tells the submission which. */
static const server_handler *find_handler(server_submission *submission, const char *path)
{
    for (size_t i = 0; i < LW_COUNT(dialects); i++) {
        for (const server_route *route = dialects[i]->routes; route->path; route++) {
            size_t length = strlen(route->path);
            if (strncmp(path, route->path, length) == 0 &&
                (path[length] == '\0' || path[length - 1] == '/')) {
                submission->dialect = dialects[i];
                submission->route = route;
                const server_handler *describer = route->is_posted ? &posted_description : &description;
                return route->parse ? &completion : describer;
            }
        }
    }
    for (size_t i = 0; i < LW_COUNT(own); i++) {
        if (strcmp(path, own[i].path) == 0) {
            return &own[i];
        }
    }
    return find_file(path) ? &page : NULL;
}

static void choose_handler(server_exchange *exchange, const char *method)
{
    const char *path = exchange->path;
    const server_handler *handler = exchange->handler =
        strcmp(method, "OPTIONS") == 0 ? &preflight : find_handler(&exchange->submission, path);
    if (exchange->settings->is_worker) {
        exchange->submission.dialect = &server_worker_dialect;
    }
    const server_route *route = exchange->submission.route;
    if (route && route->refusal) {
        server_refuse(exchange, MHD_HTTP_NOT_FOUND, "not_offered", "'%.200s' is not offered: %s", path,
                      route->refusal);
        return;
    }
    if (!handler) {
        server_refuse(exchange, MHD_HTTP_NOT_FOUND, "unknown_url", "there is nothing at '%.200s'%s", path,
                      strncmp(path, "/v1/", strlen("/v1/")) == 0 ? "" : "; the API is under /v1");
        return;
    }
    if (strcmp(strcmp(method, "HEAD") == 0 ? "GET" : method, handler->method) != 0) {
        server_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, NULL, "'%.200s' takes %s", path,
                      handler->method);
    }
    if (handler->needs_key) {
        server_check_key(exchange);
    }
}

static void refuse_size(server_exchange *exchange)
{
    server_refuse(exchange, 413, "body_too_large",
                  "the body has more than %zu bytes; --body-limit allows more",
                  exchange->settings->body_limit);
}

static void refuse_memory(server_exchange *exchange, server_fault fault)
{
    if (fault.status != 0) {
        server_refuse(exchange, fault.status, fault.code, "%s", fault.message);
        exchange->settings->log("refused %u: %s", fault.status, fault.message);
    }
}

/* Room is reserved as the bytes come, so a client that only announces a body takes none. A governor keeps the
 * body as it is. */
static void reserve_for(server_claim *claim, const server_settings *settings, size_t length)
{
    claim->body_bytes = length;
    claim->reserved = length * (settings->governor ? 1 : SERVER_TEXT_GROWTH);
}

static void keep_data(server_exchange *exchange, const char *data, size_t length)
{
    server_submission *kept = &exchange->submission;
    reserve_for(&kept->claim, exchange->settings, kept->length + length);
    refuse_memory(exchange, server_claim_hold(&kept->claim, kept->length + length));
    if (exchange->fault.status != 0) {
        return;
    }
    if (LW_RESERVE(kept->body, exchange->capacity, kept->length + length + 1) != LW_OK) {
        server_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "out_of_memory", "%s", lw_last_error());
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
    return length > 2 * exchange->settings->body_limit + SERVER_SMALL_BODY;
}

static enum MHD_Result take_data(server_exchange *exchange, const char *data, size_t length)
{
    if (exchange->received + length > exchange->settings->body_limit) {
        refuse_size(exchange);
    }
    if (exchange->fault.status == 0 && takes_body(exchange)) {
        keep_data(exchange, data, length);
    }
    if (exchange->fault.status != 0) {
        server_submission_release(&exchange->submission, 0);
    }
    exchange->received += length;
    return is_beyond_reason(exchange, exchange->received) ? MHD_NO : MHD_YES;
}

static enum MHD_Result begin(server_exchange *exchange, const char *method)
{
    server_check_sender(exchange);
    choose_handler(exchange, method);
    const char *announced = server_header(exchange, "Content-Length");
    uint64_t length = announced ? strtoull(announced, NULL, 10) : 0;
    if (length > exchange->settings->body_limit) {
        refuse_size(exchange);
    }
    if (exchange->fault.status == 0 && takes_body(exchange)) {
        server_claim announced_claim = exchange->submission.claim;
        reserve_for(&announced_claim, exchange->settings, length);
        refuse_memory(exchange, server_claim_foresee(announced_claim));
    }
    bool answers_now = is_beyond_reason(exchange, length) || server_header(exchange, "Expect");
    return exchange->fault.status != 0 && answers_now ? server_send_fault(exchange) : MHD_YES;
}

enum MHD_Result server_on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data, size_t *length,
                                  void **context)
{
    (void)version;
    server *running = user;
    server_connections_note(&running->connections, connection, SERVER_TALKING);
    server_exchange *exchange = *context;
    if (!exchange) {
        *context = exchange = lw_alloc(1, sizeof *exchange);
        if (!exchange) {
            return MHD_NO;
        }
        *exchange = (server_exchange){running, &running->service.settings, connection, path,
                                      .submission = {dialects[0], .claim.budget = &running->service.budget}};
        running->exchanges++;
        return begin(exchange, method);
    }
    if (*length > 0) {
        size_t taken = *length;
        *length = 0;
        return take_data(exchange, data, taken);
    }
    return exchange->fault.status != 0 ? server_send_fault(exchange) : exchange->handler->answer(exchange);
}

void server_on_completed(void *user, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode reason)
{
    (void)reason;
    server *running = user;
    server_connections_note(&running->connections, connection, SERVER_IDLE);
    server_exchange *exchange = *context;
    if (exchange) {
        if (exchange->outbox) {
            server_outbox_leave(exchange->outbox);
        }
        server_submission_release(&exchange->submission, 0);
        running->exchanges--;
        free(exchange);
        *context = NULL;
    }
}
