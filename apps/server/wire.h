/* The objects of OpenAI's responses. Each call takes over the JSON that it is given, and returns NULL for
 * lack of memory. */
#ifndef LW_SERVER_WIRE_H
#define LW_SERVER_WIRE_H

#include "server/outbox.h"
#include "server/request.h"

/* What all the objects of one response have. */
typedef struct server_heading {
    const server_request *request;
    const char *model;
    char id[48];
    int64_t created;
} server_heading;

typedef struct server_usage {
    size_t prompt;
    size_t reused;
    size_t recalled;
    size_t completion;
} server_usage;

/* A whole choice or, in a stream, a piece of one. */
typedef struct server_piece {
    size_t index;
    bool is_first;
    const char *text;
    size_t length;
    json_t *logprobs;   /* JSON's null if they were not asked for */
    const char *finish; /* NULL before the end */
} server_piece;

json_t *server_wire_choice(const server_request *request, server_piece piece);

/* A response, or a chunk of one. `usage` may be NULL. */
json_t *server_wire_response(const server_heading *heading, json_t *choices, const server_usage *usage);

/* Our own additions: how a stream holds its tokens. */
json_t *server_wire_state(const lw_stream *stream, const server_usage *usage, size_t unpinned,
                          lw_finish finish);
json_t *server_wire_progress(const server_progress *progress);

typedef struct server_fault {
    unsigned status;
    const char *code; /* these two may be NULL */
    const char *param;
    const char *message;
} server_fault;

json_t *server_wire_fault(server_fault fault);

#endif
