/* One HTTP request and its response. routes.c chooses the response, respond.c sends a whole one, and relay.c
 * sends what a task posts. */
#ifndef LW_SERVER_EXCHANGE_H
#define LW_SERVER_EXCHANGE_H

#include <microhttpd.h>

#include "server/engine/models.h"
#include "server/http/connections.h"
#include "server/http/server.h"
#include "server/proxy/proxy.h"

#define SERVER_JSON_TYPE "application/json"

enum {
    SERVER_BLOCK_BYTES = 1 << 14 /* of a response, which are sent at once */
};

struct server {
    server_service service;
    server_models models; /* zeros in a governor's server, which has the proxy instead */
    server_proxy proxy;
    server_tenant *tenants; /* for each key */

    const server_listener *listener;
    server_connections connections;
    struct MHD_Daemon *daemon;
    atomic_size_t exchanges; /* requests whose response is not yet sent */
    atomic_size_t documents; /* that are being read */
};

typedef struct server_exchange {
    server *server;
    const server_settings *settings;
    struct MHD_Connection *connection;
    const char *path;
    const char *foreign_origin; /* one that is allowed, or NULL */
    const struct server_handler *handler;
    server_fault fault;
    char explanation[512];

    server_submission submission;
    size_t capacity; /* of its body */
    size_t received; /* also of a body that is not kept */

    server_outbox *outbox;
    double last_comment;
    uint64_t beyond_shown; /* in that comment: the tokens folded or dropped */

    size_t bytes_ahead; /* of the response, that were sent to see whether the client is there */
    double next_probe;
} server_exchange;

typedef struct server_handler {
    const char *path; /* NULL if it serves several */
    const char *method;
    bool needs_key;
    enum MHD_Result (*answer)(server_exchange *exchange);
} server_handler;

/* The daemon's callbacks; `user` is the server. */
enum MHD_Result server_on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data, size_t *length,
                                  void **context);
void server_on_completed(void *user, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode reason);

/* NULL if the request has no such header. */
const char *server_header(const server_exchange *exchange, const char *name);

/* Gives the exchange a fault, unless it has one. The other two may do that, for its host, origin or key. */
void server_refuse(server_exchange *exchange, unsigned status, const char *code, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void server_check_sender(server_exchange *exchange);
void server_check_key(server_exchange *exchange);

/* Each takes over what it sends. NULL stands for something that could not be made, and ends the connection.
 */
enum MHD_Result server_send(server_exchange *exchange, unsigned status, const char *type,
                            struct MHD_Response *response);
enum MHD_Result server_send_text(server_exchange *exchange, unsigned status, const char *type, char *text);

/* Sends the exchange's fault, in its dialect. */
enum MHD_Result server_send_fault(server_exchange *exchange);

/* The same for a body that `read_body` gives, with the exchange as its first argument. */
enum MHD_Result server_send_read(server_exchange *exchange, unsigned status, const char *type, uint64_t size,
                                 MHD_ContentReaderCallback read_body);

/* Unless the response has begun, this may send some bytes ahead. Only server_send_read() can follow those. */
bool server_client_has_left(server_exchange *exchange, bool is_responding);

/* How it does that. `response` has the headers. The connection is fit only to be closed afterwards. */
void server_send_rest(server_exchange *exchange, unsigned status, struct MHD_Response *response,
                      uint64_t size, MHD_ContentReaderCallback read_body);

/* A client that waits for us is not idle. */
void server_stop_clock(const server_exchange *exchange);
void server_start_clock(const server_exchange *exchange);

/* The answers of some paths. The first starts a task on the body, and sends its response. */
enum MHD_Result server_relay(server_exchange *exchange);
enum MHD_Result server_read_document(server_exchange *exchange);
enum MHD_Result server_show_health(server_exchange *exchange);
enum MHD_Result server_show_metrics(server_exchange *exchange);

#endif
