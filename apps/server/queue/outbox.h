/* Renders the events of a response, and carries the text from its task to its connection, so that a slow
 * client holds up no step. Either side may leave first. */
#ifndef LW_SERVER_OUTBOX_H
#define LW_SERVER_OUTBOX_H

#include "server/api/dialect.h"

typedef struct server_outbox server_outbox;

/* NULL for lack of memory. */
server_outbox *server_outbox_create(const server_dialect *dialect, const server_route *route);

/* Each side calls this once. The last frees the outbox. */
void server_outbox_leave(server_outbox *outbox);

/* The connection's side may post only a NOTE, and those are only for a stream. */
lw_status server_outbox_post(server_outbox *outbox, const server_event *event);
lw_status server_outbox_note(server_outbox *outbox, const char *text, json_t *state);

/* The task's side. */

typedef enum server_reader {
    SERVER_READER_THERE,
    SERVER_READER_BEHIND, /* too far, now or earlier */
    SERVER_READER_GONE
} server_reader;

server_reader server_outbox_reader(server_outbox *outbox);

/* The headers go out, with 200. The START of a stream does this too. */
void server_outbox_begin_stream(server_outbox *outbox);
bool server_outbox_streams(const server_outbox *outbox);

void server_outbox_show(server_outbox *outbox, const server_progress *progress);

/* Ends the response, with the HTTP status that it has or would have had. */
void server_outbox_close(server_outbox *outbox, unsigned status);

/* The connection's side. */

typedef struct server_news {
    size_t bytes;    /* that are ready */
    unsigned status; /* 0 until the response is whole */
    server_progress progress;
    bool streams;
    bool has_end; /* its END or ERROR is posted, for which there may be no memory */
} server_news;

/* Waits a moment if there is nothing new to send. */
server_news server_outbox_look(server_outbox *outbox);

/* Takes bytes that are ready. */
void server_outbox_take(char *out, server_outbox *outbox, size_t bytes);

#endif
