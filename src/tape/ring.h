/* The ring of segments: the full ones in the file, and the newest in memory. All that is read is checked. */
#ifndef LW_TAPE_RING_H
#define LW_TAPE_RING_H

#include "base/store.h"
#include "tape/segment.h"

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

/* `mark` may be NULL. One for another place in the same document only names that. The lines go on, and so may
 * a passage. */
lw_status lw_ring_append_token(lw_ring *ring, lw_token token, lw_segment_mark *mark);
lw_status lw_ring_cut(lw_ring *ring, uint64_t position);

/* The source of a position, and the line that it starts on. */
lw_status lw_ring_locate(lw_segment_mark *out, lw_ring *ring, uint64_t position);

/* The part of a segment's index that reaches into a range. */
typedef struct lw_shelf {
    lw_index index;
    uint64_t start;
    size_t first_block;
    size_t end_block;
} lw_shelf;

typedef void (*lw_shelf_fn)(void *user, const lw_shelf *shelf);

/* Goes through the segments of a range, oldest first. Here and below, a range need not all be on the tape. */
lw_status lw_ring_visit(lw_ring *ring, lw_tape_range range, lw_shelf_fn visit, void *user);

static inline lw_postings lw_shelf_find(const lw_shelf *shelf, uint32_t term)
{
    return lw_index_find(shelf->index, term, shelf->first_block, shelf->end_block);
}

static inline lw_tape_range lw_shelf_block(const lw_shelf *shelf, size_t block)
{
    return (lw_tape_range){shelf->start + lw_index_block_start(shelf->index, block),
                           shelf->start + lw_index_block_end(shelf->index, block)};
}

/* The last block that reaches into a range and has the landmark, or an empty range at the tape's start. */
lw_status lw_ring_find_landmark(lw_tape_range *out, lw_ring *ring, lw_landmark landmark, lw_tape_range range);

lw_status lw_ring_read(lw_tape_frame *out, lw_ring *ring, uint64_t start, size_t count);

#endif
