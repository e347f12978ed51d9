/* Sends responses, with the headers that all have. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "server/http/exchange.h"

const char *server_header(const server_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

static void add_headers(struct MHD_Response *response, const server_exchange *exchange, unsigned status,
                        const char *type)
{
    const char *origin = exchange->foreign_origin;
    bool is_preflight = origin && status == MHD_HTTP_NO_CONTENT;
    bool is_passing = status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE;
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"X-Accel-Buffering", "no"}, /* or nginx would hold events back */
        {"Content-Security-Policy",
         "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; "
         "require-trusted-types-for 'script'"},
        {"Retry-After", is_passing ? "1" : NULL},
        {"WWW-Authenticate", status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {"Allow", status == MHD_HTTP_METHOD_NOT_ALLOWED ? exchange->handler->method : NULL},
        {"Access-Control-Allow-Origin", origin},
        {"Access-Control-Expose-Headers", origin ? "Retry-After" : NULL},
        {"Access-Control-Allow-Methods", is_preflight ? "GET, POST" : NULL},
        {"Access-Control-Allow-Headers",
         is_preflight ? server_header(exchange, "Access-Control-Request-Headers") : NULL},
        {"Access-Control-Max-Age", is_preflight ? "600" : NULL},
    };
    for (size_t i = 0; i < LW_COUNT(headers); i++) {
        if (headers[i][1]) {
            (void)MHD_add_response_header(response, headers[i][0], headers[i][1]);
        }
    }
}

enum MHD_Result server_send(server_exchange *exchange, unsigned status, const char *type,
                            struct MHD_Response *response)
{
    if (!response) {
        return MHD_NO;
    }
    add_headers(response, exchange, status, type);
    enum MHD_Result result = MHD_queue_response(exchange->connection, status, response);
    MHD_destroy_response(response);
    return result;
}

enum MHD_Result server_send_read(server_exchange *exchange, unsigned status, const char *type, uint64_t size,
                                 MHD_ContentReaderCallback read_body)
{
    struct MHD_Response *response =
        MHD_create_response_from_callback(size, SERVER_BLOCK_BYTES, read_body, exchange, NULL);
    if (!response || exchange->bytes_ahead == 0) {
        return server_send(exchange, status, type, response);
    }
    add_headers(response, exchange, status, type);
    server_send_rest(exchange, status, response, size, read_body);
    MHD_destroy_response(response);
    return MHD_NO;
}

enum MHD_Result server_send_text(server_exchange *exchange, unsigned status, const char *type, char *text)
{
    struct MHD_Response *response =
        text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!response) {
        free(text);
    }
    return server_send(exchange, status, type, response);
}

void server_refuse(server_exchange *exchange, unsigned status, const char *code, const char *format, ...)
{
    if (exchange->fault.status == 0) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(exchange->explanation, sizeof exchange->explanation, format, arguments);
        va_end(arguments);
        exchange->fault = (server_fault){status, code, .message = exchange->explanation};
    }
}

enum MHD_Result server_send_fault(server_exchange *exchange)
{
    const server_submission *given = &exchange->submission;
    exchange->server->service.outcomes[exchange->fault.status] += given->route && given->route->parse;
    return server_send_text(exchange, exchange->fault.status, SERVER_JSON_TYPE,
                            given->dialect->on_error(&exchange->fault, false));
}
