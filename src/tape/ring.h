/* The ring of segments: the full ones in the file, and the newest in memory. All that is read is checked. */
#ifndef LW_TAPE_RING_H
#define LW_TAPE_RING_H

#include "tape/segment.h"
#include "tape/store.h"

typedef struct lw_ring {
    lw_store store;
    uint64_t slots;  /* segment n lies in slot n % slots */
    uint64_t oldest; /* the number of the first segment that is still there */
    uint64_t start;  /* and its position */
    lw_draft draft;

    lw_header header;                /* of the segment that was last opened */
    uint8_t image[LW_SEGMENT_BYTES]; /* those parts of it that have been fetched */
} lw_ring;

static inline uint64_t lw_ring_end(const lw_ring *ring)
{
    return ring->draft.header.start + ring->draft.header.frames;
}

/* Forgets everything, and goes on from `position`. */
void lw_ring_restart(lw_ring *ring, uint64_t position);

/* `mark` is that of a marked frame, and otherwise NULL. */
lw_status lw_ring_append(lw_ring *ring, lw_tape_frame frame, const lw_segment_mark *mark);
lw_status lw_ring_cut(lw_ring *ring, uint64_t position);

/* Opens a segment. */
lw_status lw_ring_open(lw_ring *ring, uint64_t number);

/* The open segment's index, valid until another is opened. */
lw_status lw_ring_index(lw_index *out, lw_ring *ring);

/* The source of a position, and the line that it starts on. */
lw_status lw_ring_locate(lw_segment_mark *out, lw_ring *ring, uint64_t position);

/* As lw_tape_find_mark(), for a position that is not past the end. */
lw_status lw_ring_find_mark(uint64_t *out, lw_ring *ring, uint64_t before);

lw_status lw_ring_read(lw_tape_frame *out, lw_ring *ring, uint64_t start, size_t count);

#endif
