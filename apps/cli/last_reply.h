/* What the next turn needs to know of the last reply. For a template that rewrites earlier replies, that is
 * its text, and a snapshot from before it. */
#ifndef LW_CLI_LAST_REPLY_H
#define LW_CLI_LAST_REPLY_H

#include "stream/snapshot.h"
#include "text/frame.h"

/* Zeroed, it serves any other template. */
typedef struct cli_last_reply {
    bool ends_in_space;
    lw_snapshot *snapshot;
    uint64_t turn; /* in which the snapshot was taken */
    char *text;
    uint64_t length; /* may be more than was kept */
} cli_last_reply;

/* Takes the memory for the snapshot and the text. Close it whether or not this succeeds. */
lw_status cli_last_reply_open(cli_last_reply *last, lw_stream *stream);
void cli_last_reply_close(cli_last_reply *last);
uint64_t cli_last_reply_bytes(const cli_last_reply *last);

/* Takes the snapshot, and forgets the text. */
lw_status cli_last_reply_expect(cli_last_reply *last, lw_stream *stream, uint64_t turn);

/* The piece must not be empty. */
void cli_last_reply_add(cli_last_reply *last, const char *text, size_t length);

/* It has a text only if the stream is to go back. A reply that was too long to keep stays as it is. */
lw_reply cli_last_reply_get(const cli_last_reply *last);

#endif
