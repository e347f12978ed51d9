/* Where on its tape a stream looks for a question's answer. */
#ifndef LW_STREAM_RECALL_SEARCH_H
#define LW_STREAM_RECALL_SEARCH_H

#include "stream/recall/recall.h"
#include "tape/tape.h"

/* Fills the stream's list of passages, which must be empty, and says how they were chosen. If the tape fails,
 * the list stays empty, and that is no failure here. `on_progress` may be NULL, and can only cancel. */
lw_status lw_search_tape(lw_tape_aim *aim, lw_stream *stream, lw_inquiry inquiry, lw_progress_fn on_progress,
                         void *user);

#endif
