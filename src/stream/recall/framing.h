/* The words around passages or notes, with which the model reads them. */
#ifndef LW_STREAM_RECALL_FRAMING_H
#define LW_STREAM_RECALL_FRAMING_H

#include "stream/recall/passages.h"
#include "stream/recall/recall.h"

/* Each gives a string to be freed, or NULL for lack of memory. It ends where the question is to start, or
 * with the question if that is read already. */
char *lw_frame_passages(const lw_passages *passages, lw_tape_aim aim, lw_inquiry inquiry);
char *lw_frame_notes(lw_string notes, lw_inquiry inquiry);

#endif
