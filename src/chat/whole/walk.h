/* A tape's text from start to end, an entry at a time: a line, or a few sentences of prose. */
#ifndef LW_CHAT_WHOLE_WALK_H
#define LW_CHAT_WHOLE_WALK_H

#include "base/utf8.h"
#include "stream/stream.h"
#include "tokenizer/vocabulary.h"

enum {
    LW_ENTRY_BYTES = 768,
    LW_WALK_BYTES = LW_ENTRY_BYTES + LW_UTF8_REPAIRED_BYTES(1),
    LW_WALK_TOKENS = 256
};

typedef struct lw_text_entry {
    char text[LW_WALK_BYTES + 1]; /* on one line; empty at the tape's end */
    const char *source;
    uint64_t line;     /* on which it starts */
    uint64_t position; /* of its last token */
    bool starts_source;
    bool ends_source;
    bool is_rest; /* of a line that was too long for one entry */
} lw_text_entry;

typedef struct lw_walk {
    lw_tape *tape;
    const lw_vocabulary *vocabulary;
    size_t entry_bytes;
    lw_tape_range range; /* of the whole walk */

    lw_tape_origin origin; /* of the latest entry */
    uint64_t text_end;     /* where the template's markup follows it */
    uint64_t source_end;
    uint64_t line;
    bool starts_source;
    bool is_rest;

    uint64_t next; /* the token to spell */
    lw_tape_range batch;
    lw_token tokens[LW_WALK_TOKENS];
    lw_string unspelt; /* of the token before that */
    lw_utf8_repair repair;

    size_t length;
    char text[LW_WALK_BYTES];
    uint64_t positions[LW_WALK_BYTES]; /* of each byte's token */
} lw_walk;

/* Over all that the stream's tape has, but for pinned tokens and the markup between messages. An entry has
 * about `entry_bytes` at most. */
lw_status lw_walk_start(lw_walk *out, const lw_stream *stream, size_t entry_bytes);

/* The source's name is valid until the next call. */
lw_status lw_walk_next(lw_text_entry *out, lw_walk *walk);

/* The bytes of the first entry of a text, with its line break; or 0 if it does not end there. */
size_t lw_measure_entry(lw_string text);

/* Turns control characters into spaces and trims those, in place. It writes a NUL, at `length` at most. */
void lw_put_on_one_line(char *text, size_t length);

#endif
