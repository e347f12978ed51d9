/* The names of a tape's sources: a file's, or a turn's. */
#ifndef LW_STREAM_RECALL_SOURCE_H
#define LW_STREAM_RECALL_SOURCE_H

#include "base/wording.h"

enum {
    LW_TURN_SOURCE_BYTES = 48
};

/* "turn 3 (user)". A file's name is kept from looking like that. */
const char *lw_turn_source(char out[LW_TURN_SOURCE_BYTES], uint64_t turn, const char *role);

/* Of a tool's result. The name may be NULL. */
lw_phrase lw_result_source(const char *tool);

bool lw_is_turn_source(const char *source);
bool lw_is_reply_source(const char *source);

/* A turn and a place in a document have none. */
bool lw_source_has_lines(const char *source);

/* What follows a source's name to say where in it: ", lines 3-5", or nothing. */
lw_phrase lw_say_lines(const char *source, uint64_t first_line, uint64_t last_line);

#endif
