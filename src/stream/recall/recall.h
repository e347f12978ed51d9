/* Recall for a question that a stream is about to read, or has just read. */
#ifndef LW_STREAM_RECALL_RECALL_H
#define LW_STREAM_RECALL_RECALL_H

#include <longwave/recall.h>

#include "tokenizer/spelling.h"

/* The same tokens and questions give the same state only as long as this is the same. Raise it with any
 * change to what is found, or to how that is shown. */
#define LW_RECALL_VERSION 1

/* The numbers are part of the names in the server's folder. */
typedef enum lw_asking {
    LW_ASKS_NEXT = 0,  /* the question is read next */
    LW_ASKS_AGAIN = 1, /* it was read long ago, so it is shown again after the passages */
    LW_GOES_ON = 2     /* it is read next, and is the end of a text that is to be continued */
} lw_asking;

typedef struct lw_inquiry {
    lw_string question;
    lw_asking asking;
} lw_inquiry;

/* As lw_stream_recall(). */
lw_status lw_stream_inquire(lw_stream *stream, lw_inquiry inquiry, lw_progress_fn on_progress, void *user);

/* Its first half: the passages are listed, but the model reads nothing. */
lw_status lw_stream_look_up(lw_stream *stream, lw_inquiry inquiry);

/* In place of passages, the model reads what lw_frame_notes() has given. */
lw_status lw_stream_show_notes(lw_stream *stream, lw_string framed, lw_progress_fn on_progress, void *user);

#endif
