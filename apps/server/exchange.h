/* One HTTP request and its response. routes.c chooses the response, respond.c sends a whole one, and relay.c
 * sends what a job writes. */
#ifndef LW_SERVER_EXCHANGE_H
#define LW_SERVER_EXCHANGE_H

#include <microhttpd.h>

#include "server/service.h"
#include "server/submission.h"

enum {
    SERVER_BLOCK_BYTES = 1 << 14 /* of a response, which are sent at once */
};

typedef struct server_route server_route;

typedef struct server_exchange {
    server *service;
    struct MHD_Connection *connection;
    const char *foreign_origin; /* one that is allowed, or NULL */
    const server_route *route;
    server_fault fault; /* with a status of 0 while there is none */
    char explanation[512];
    const char *allowed; /* the methods of its path */

    server_submission submission;
    size_t capacity; /* of its body */
    size_t received; /* also of a body that is not kept */

    server_outbox *outbox;
    double last_comment;
    uint64_t beyond_shown; /* in that comment: the tokens folded or dropped */

    size_t bytes_ahead; /* of the response, that were sent to see whether the client is there */
    double next_probe;
} server_exchange;

/* The daemon's callbacks; `user` is the server. */
enum MHD_Result server_on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data, size_t *length,
                                  void **context);
void server_on_completed(void *user, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode reason);

/* NULL if the request has no such header. */
const char *server_header(const server_exchange *exchange, const char *name);

/* Each takes over what it sends. NULL stands for something that could not be made, and ends the connection.
 */
enum MHD_Result server_send(server_exchange *exchange, unsigned status, const char *type,
                            struct MHD_Response *response);
enum MHD_Result server_send_text(server_exchange *exchange, unsigned status, const char *type, char *text);
enum MHD_Result server_send_json(server_exchange *exchange, unsigned status, json_t *value);

/* The same for a body that `read_body` gives, with the exchange as its first argument. */
enum MHD_Result server_send_read(server_exchange *exchange, unsigned status, const char *type, uint64_t size,
                                 MHD_ContentReaderCallback read_body);

/* Unless the response has begun, this may send some bytes ahead. Only server_send_read() can follow those. */
bool server_client_has_left(server_exchange *exchange, bool is_responding);

/* How it does that. `response` has the headers. The connection is fit only to be closed afterwards. */
void server_send_rest(server_exchange *exchange, unsigned status, struct MHD_Response *response,
                      uint64_t size, MHD_ContentReaderCallback read_body);

/* Starts a job on the body, and sends its response. */
enum MHD_Result server_relay(server_exchange *exchange, bool is_chat);

#endif
