/* The ring of segments: the full ones in the file, and the newest in memory. All that is read is checked. */
#ifndef LW_TAPE_RING_H
#define LW_TAPE_RING_H

#include "tape/segment.h"
#include "tape/store.h"

typedef struct lw_reel {
    lw_store store;
    uint64_t slots;  /* segment n lies in slot n % slots */
    uint64_t oldest; /* the number of the first segment that is still there */
    uint64_t start;  /* and its position */
    lw_draft draft;

    lw_header header;                /* of the segment that was last opened */
    uint8_t image[LW_SEGMENT_BYTES]; /* those parts of it that have been fetched */
} lw_reel;

static inline uint64_t lw_reel_end(const lw_reel *reel)
{
    return reel->draft.header.start + reel->draft.header.frames;
}

/* Forgets everything, and goes on from `position`. */
void lw_reel_restart(lw_reel *reel, uint64_t position);

/* `mark` is that of a marked frame, and otherwise NULL. */
lw_status lw_reel_append(lw_reel *reel, lw_frame frame, const lw_mark *mark);
lw_status lw_reel_cut(lw_reel *reel, uint64_t position);

/* Opens a segment. */
lw_status lw_reel_open(lw_reel *reel, uint64_t number);

/* The open segment's index, valid until another is opened. */
lw_status lw_reel_index(lw_index *out, lw_reel *reel);

/* The source of a position, and the line that it starts on. */
lw_status lw_reel_locate(lw_mark *out, lw_reel *reel, uint64_t position);

lw_status lw_reel_read(lw_frame *out, lw_reel *reel, uint64_t start, size_t count);

#endif
