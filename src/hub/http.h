/* One request to the hub, through its redirects. The token is sent to the hub's own scheme, host and port,
 * and nowhere else. */
#ifndef LW_HUB_HTTP_H
#define LW_HUB_HTTP_H

#include "hub/report.h"

enum {
    LW_HEADER_BYTES = 256
};

typedef struct lw_http lw_http;

typedef enum lw_http_fault {
    LW_HTTP_FINAL,       /* no fault, or one that trying again will not cure */
    LW_HTTP_UNREACHABLE, /* there was no connection */
    LW_HTTP_BROKEN       /* it was cut, or it stalled */
} lw_http_fault;

/* Header values are cut to fit, and empty if absent. */
typedef struct lw_http_reply {
    long code;
    lw_http_fault fault;
    bool had_token;     /* the last request on the way did */
    bool proxy_refused; /* and so would refuse any other request */

    /* What the hub says of a file. It may say so on a redirect, so the first value on the way is kept. */
    char commit[LW_HEADER_BYTES];
    char linked_etag[LW_HEADER_BYTES];
    char linked_size[LW_HEADER_BYTES];

    /* From the last response. */
    char etag[LW_HEADER_BYTES];
    char length[LW_HEADER_BYTES];
    char range[LW_HEADER_BYTES];
    char retry_after[LW_HEADER_BYTES];
    char rate_limit[LW_HEADER_BYTES];
    char error_code[LW_HEADER_BYTES];
    char error_message[LW_HEADER_BYTES];
} lw_http_reply;

typedef struct lw_http_request {
    const char *path; /* below the endpoint */
    const lw_report *report;

    /* Takes the body of a 200 or 206 response. Without it the request is a HEAD, which ends at a redirect
     * that describes the file in full. */
    lw_status (*on_body)(void *user, const lw_http_reply *reply, const void *data, size_t bytes);
    void *user;
    uint64_t from; /* the first byte wanted */
} lw_http_request;

/* Reads the settings; does not connect. */
lw_status lw_http_open(lw_http **out);
void lw_http_close(lw_http *http);

bool lw_http_has_token(const lw_http *http);

/* Later requests go without it. */
void lw_http_drop_token(lw_http *http);

/* Any response of the server's is LW_OK, whatever its code. After a failure, `reply->fault` tells its kind.
 */
lw_status lw_http_send(lw_http_reply *reply, lw_http *http, const lw_http_request *request);

#endif
