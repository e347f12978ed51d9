/* Brings a new stream to a position in a script: from the best state in the pool, and leaving others there.
 */
#ifndef LW_SERVER_READING_H
#define LW_SERVER_READING_H

#include "server/outbox.h"
#include "server/service.h"

/* Set the first five fields, and zero the rest. It must not move until it is closed. */
typedef struct server_reading {
    server *service;
    server_script *script;
    size_t end;
    server_interest interest;
    server_outbox *outbox; /* is shown the progress; may be NULL */

    server_visit visit;
    lw_stream *stream;
    size_t position;
    size_t cue;      /* the next */
    size_t kept;     /* the position of the last state that the pool has */
    size_t recalled; /* tokens read again */
    bool strayed;    /* the tape failed, so the state is no longer what its script would make it */
} server_reading;

/* Finds where to start, which is then `visit.position`. Close the reading whether or not this succeeds.
 * It may then be opened again. */
lw_status server_reading_open(server_reading *reading);
void server_reading_close(server_reading *reading);

/* LW_CANCELLED if the interest ends. What was read by then is kept. */
lw_status server_reading_run(server_reading *reading);

/* For the tokens of a reply, which go into the script too. */
lw_status server_reading_say(server_reading *reading, lw_token token);

/* Reads the rest of the script as the start of a reply, at the speed of a prompt. */
lw_status server_reading_repeat(server_reading *reading);

/* Leaves the stream's present state in the pool, as one that saves the way from the last. */
void server_reading_keep(server_reading *reading);

#endif
