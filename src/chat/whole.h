/* A pass over all of a tape with one question in hand, in fixed memory. */
#ifndef LW_CHAT_WHOLE_H
#define LW_CHAT_WHOLE_H

#include <longwave/stream.h>

#include "chat/layout.h"
#include "tokenizer/spelling.h"

/* The model reads the stream's tape part by part, in a small stream of its own, and takes notes. Those come
 * as a string to be freed, of a size that the stream can hold. They depend only on the tape, the question and
 * the stream's settings. `on_progress` may be NULL, and counts the tape's tokens. */
lw_status lw_read_whole(char **notes, lw_stream *stream, const lw_chat_format *format, lw_string question,
                        lw_progress_fn on_progress, void *user);

#endif
