/* A dialect is one API's format. It parses bodies into requests, and renders events as text. Nothing else
 * knows its paths or its keys. To add one, list its row in http/routes.c. */
#ifndef LW_SERVER_DIALECT_H
#define LW_SERVER_DIALECT_H

#include "server/api/request.h"
#include "server/settings.h"

/* It has `parse` and takes POST, or has `describe` and takes GET. */
typedef struct server_route {
    const char *path; /* one that ends in a slash stands for all below it */
    const char *id_prefix;
    server_parse_fn parse;
    /* `rest` is what follows the path. NULL with no fault stands for a lack of memory. */
    json_t *(*describe)(server_fault *fault, const server_settings *settings, const char *rest);
} server_route;

/* A response that is being rendered. */
typedef struct server_response {
    const server_route *route;
    const char *model;
    server_heading heading; /* from its START on */
    json_t *gathered;       /* what the dialect holds back; NULL at first */
} server_response;

typedef struct server_dialect {
    const server_route *routes; /* up to one with no path */

    /* These give the text to send, which may be empty, and is to be freed; or NULL for lack of memory. A NOTE
     * may come from another thread, so it must leave the response alone. */
    char *(*on_event)(server_response *response, const server_event *event);
    char *(*on_error)(const server_fault *fault, bool streams);
    const char *content_type; /* of a stream */

    /* For a governor that has no worker to parse the body. It must build nothing. */
    bool (*asks_for_stream)(const char *body, size_t length);
} server_dialect;

#endif
