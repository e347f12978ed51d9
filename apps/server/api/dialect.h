/* A dialect is one API's format. It parses bodies into requests, and renders events as text. Nothing else
 * knows its paths or its keys. To add one, list its row in http/routes.c. */
#ifndef LW_SERVER_DIALECT_H
#define LW_SERVER_DIALECT_H

#include "server/api/blocks.h"
#include "server/api/request.h"
#include "server/settings.h"

#define SERVER_EVENT_STREAM "text/event-stream; charset=utf-8"
#define SERVER_ONLY_TEXT "the models here read and write only text"

/* It has `parse` and takes POST, has `describe` and takes GET, or has a `refusal`. */
typedef struct server_route {
    const char *path; /* one that ends in a slash stands for all below it */
    const char *id_prefix;
    server_parse_fn parse;
    /* `rest` is what follows the path. NULL with no fault stands for a lack of memory. */
    json_t *(*describe)(server_fault *fault, const server_settings *settings, const char *rest);
    bool is_posted;      /* it describes on POST, and `rest` is the body's `model` */
    const char *refusal; /* why it is not offered */
} server_route;

/* A response that is being rendered. */
typedef struct server_response {
    const server_route *route;
    server_heading heading; /* from its START on */
    json_t *gathered;       /* what the dialect holds back; NULL at first */
    server_blocks blocks;   /* the same */
    size_t events;          /* that it has sent */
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

/* For a dialect whose key is `stream`, and false by default. */
bool server_asks_for_stream(const char *body, size_t length);

/* The index of the model that a request names, or else a fault. */
size_t server_find_model(server_fault *fault, const server_settings *settings, const char *name);

/* In tokens. It is what a body can hold, so that no client cuts its history. */
size_t server_context_length(const server_settings *settings);

/* As RFC 3339 has it, in UTC. */
json_t *server_make_time(int64_t seconds);

/* Of a choice's call. The same on any worker. */
json_t *server_make_id(const char *prefix, const server_heading *heading, size_t choice, size_t index);

#endif
