/* Carries a response from its job to its connection, so that a slow client holds up no step. Either side may
 * leave first. */
#ifndef LW_SERVER_OUTBOX_H
#define LW_SERVER_OUTBOX_H

#include <jansson.h>
#include <longwave/stream.h>

typedef struct server_outbox server_outbox;

typedef enum server_phase {
    SERVER_QUEUED,
    SERVER_READING,
    SERVER_GENERATING
} server_phase;

typedef struct server_progress {
    server_phase phase;
    size_t prompt_tokens;
    size_t reused_tokens;
    lw_stream_info state;
} server_progress;

/* NULL for lack of memory. */
server_outbox *server_outbox_create(void);

bool server_outbox_streams(server_outbox *outbox);

/* Starts the job's side, on a thread of its own. After a failure, the outbox is freed. */
lw_status server_outbox_fill(server_outbox *outbox, void *(*job)(void *user), void *user);

/* Each side calls this once. The last frees the outbox. */
void server_outbox_leave(server_outbox *outbox);

/* The job's side. */

typedef enum server_reader {
    SERVER_READER_THERE,
    SERVER_READER_BEHIND, /* too far, now or earlier */
    SERVER_READER_GONE
} server_reader;

server_reader server_outbox_reader(server_outbox *outbox);

/* Takes over the value; NULL stands for one that could not be built. */
lw_status server_outbox_post(server_outbox *outbox, json_t *value);

/* The headers go out, with 200. What is posted from now on becomes server-sent events. */
void server_outbox_begin_stream(server_outbox *outbox);

/* For a governor, which gets a response as text. */
lw_status server_outbox_pass(server_outbox *outbox, const char *text, size_t length);

void server_outbox_show(server_outbox *outbox, const server_progress *progress);

/* Ends the response, with the HTTP status that it has or would have had. */
void server_outbox_close(server_outbox *outbox, unsigned status);

/* The connection's side. */

typedef struct server_news {
    size_t bytes;    /* that are ready */
    unsigned status; /* 0 until the response is whole */
    server_progress progress;
    bool streams;
    bool is_cut_off; /* there was no memory for its end */
} server_news;

/* Waits a moment if there is nothing new to send. */
server_news server_outbox_look(server_outbox *outbox);

/* Takes bytes that are ready. */
void server_outbox_take(char *out, server_outbox *outbox, size_t bytes);

/* Adds a comment, whose opening starts with a colon, to a stream of events. Takes over the value. It wakes
 * nobody, and leaves with what follows it. */
lw_status server_outbox_comment(server_outbox *outbox, const char *opening, json_t *value);

#endif
