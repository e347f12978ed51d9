#include "tape/ring.h"

#include <assert.h>

#include "base/error.h"
#include "base/numbers.h"
#include "textfile/place.h"

static uint64_t slot_offset(const lw_ring *ring, uint64_t number)
{
    return number % ring->slots * LW_SEGMENT_BYTES;
}

/* Copies part of a segment to the same place in the ring's image. */
static lw_status fetch(lw_ring *ring, uint64_t number, size_t offset, size_t bytes)
{
    if (number != ring->draft.header.number) {
        return lw_store_read(ring->image + offset, &ring->store, slot_offset(ring, number) + offset, bytes);
    }
    lw_draft_finish(&ring->draft);
    memcpy(ring->image + offset, ring->draft.image + offset, bytes);
    return LW_OK;
}

/* `offset` is within the open segment. */
static lw_status require(const lw_ring *ring, bool holds, size_t offset)
{
    return holds ? LW_OK : lw_store_damaged(&ring->store, slot_offset(ring, ring->header.number) + offset);
}

static lw_status fetch_checked(lw_ring *ring, size_t offset, size_t bytes, uint32_t sum)
{
    LW_TRY(fetch(ring, ring->header.number, offset, bytes));
    return require(ring, lw_checksum(ring->image + offset, bytes) == sum, offset);
}

static lw_status fetch_frames(lw_ring *ring, size_t first, size_t end)
{
    for (size_t chunk = first / LW_CHUNK_FRAMES; chunk * LW_CHUNK_FRAMES < end; chunk++) {
        size_t frame = chunk * LW_CHUNK_FRAMES;
        size_t bytes = lw_min(LW_CHUNK_FRAMES, ring->header.frames - frame) * LW_FRAME_BYTES;
        LW_TRY(fetch_checked(ring, lw_tape_frame_offset(frame), bytes, ring->header.chunk_sums[chunk]));
    }
    return LW_OK;
}

static lw_status fetch_records(lw_ring *ring)
{
    size_t bytes = ring->header.record_bytes;
    LW_TRY(fetch_checked(ring, LW_SEGMENT_BYTES - bytes, bytes, ring->header.record_sum));
    return require(ring, lw_records_are_sound(&ring->header, ring->image), LW_SEGMENT_BYTES - bytes);
}

static lw_status open_segment(lw_ring *ring, uint64_t number)
{
    LW_TRY(fetch(ring, number, 0, LW_HEADER_BYTES));
    if (!lw_header_parse(&ring->header, ring->image) || ring->header.number != number) {
        return lw_store_damaged(&ring->store, slot_offset(ring, number));
    }
    return LW_OK;
}

/* Opens the segment that has this position. */
static lw_status seek(lw_ring *ring, uint64_t position)
{
    assert(position >= ring->start && position < lw_ring_end(ring));
    const lw_header *header = &ring->header;
    uint64_t low = ring->oldest;
    uint64_t high = ring->draft.header.number + 1;
    /* Reads tend to follow one another, so the last segment is the first guess. */
    uint64_t guess = header->number >= low && header->number < high ? header->number : low;
    for (; low < high; guess = low + (high - low) / 2) {
        LW_TRY(open_segment(ring, guess));
        if (position < header->start) {
            high = guess;
        } else if (position - header->start >= header->frames) {
            low = guess + 1;
        } else {
            return LW_OK;
        }
    }
    return lw_store_damaged(&ring->store, slot_offset(ring, header->number));
}

/* Of the open segment, and valid until another is opened. */
static lw_status fetch_shelf(lw_shelf *out, lw_ring *ring, lw_tape_range range)
{
    const lw_header *header = &ring->header;
    size_t offset = lw_tape_frame_offset(header->frames);
    *out = (lw_shelf){{ring->image + offset, header->blocks}, header->start, 0, header->blocks};
    LW_TRY(fetch_checked(ring, offset, lw_index_bytes(header), header->index_sum));
    LW_TRY(require(ring, lw_index_is_sound(out->index, header), offset));
    while (out->first_block < out->end_block && lw_shelf_block(out, out->first_block).end <= range.start) {
        out->first_block++;
    }
    while (out->first_block < out->end_block && lw_shelf_block(out, out->end_block - 1).start >= range.end) {
        out->end_block--;
    }
    return LW_OK;
}

static bool clip(lw_tape_range *range, const lw_ring *ring)
{
    *range = (lw_tape_range){lw_max(range->start, ring->start), lw_min(range->end, lw_ring_end(ring))};
    return range->start < range->end;
}

/* Opens the segment after the open one, or the one before it, which must join it. */
static lw_status step(lw_ring *ring, bool forward)
{
    lw_header last = ring->header;
    LW_TRY(require(ring, last.number != (forward ? ring->draft.header.number : ring->oldest), 0));
    LW_TRY(open_segment(ring, forward ? last.number + 1 : last.number - 1));
    const lw_header *earlier = forward ? &last : &ring->header;
    const lw_header *later = forward ? &ring->header : &last;
    return require(ring, earlier->start + earlier->frames == later->start, 0);
}

lw_status lw_ring_visit(lw_ring *ring, lw_tape_range range, lw_shelf_fn visit, void *user)
{
    if (!clip(&range, ring)) {
        return LW_OK;
    }
    LW_TRY(seek(ring, range.start));
    for (;;) {
        lw_shelf shelf;
        LW_TRY(fetch_shelf(&shelf, ring, range));
        visit(user, &shelf);
        if (ring->header.start + ring->header.frames >= range.end) {
            return LW_OK;
        }
        LW_TRY(step(ring, true));
    }
}

lw_status lw_ring_find_landmark(lw_tape_range *out, lw_ring *ring, lw_landmark landmark, lw_tape_range range)
{
    *out = (lw_tape_range){ring->start, ring->start};
    if (!clip(&range, ring)) {
        return LW_OK;
    }
    LW_TRY(seek(ring, range.end - 1));
    for (;;) {
        if (ring->header.landmarks >> landmark & 1U) {
            lw_shelf shelf;
            LW_TRY(fetch_shelf(&shelf, ring, range));
            lw_postings postings = lw_shelf_find(&shelf, landmark);
            if (postings.count > 0) {
                *out = lw_shelf_block(&shelf, lw_postings_block(postings, postings.count - 1));
                return LW_OK;
            }
        }
        if (ring->header.start <= range.start) {
            return LW_OK;
        }
        LW_TRY(step(ring, false));
    }
}

lw_status lw_ring_locate(lw_segment_mark *out, lw_ring *ring, uint64_t position)
{
    LW_TRY(seek(ring, position));
    LW_TRY(fetch_records(ring));
    size_t frame = position - ring->header.start;
    lw_segment_mark_find(out, &ring->header, ring->image, frame);
    LW_TRY(fetch_frames(ring, out->frame, frame));
    lw_segment_mark_advance(out, ring->draft.vocabulary, ring->image, frame);
    return LW_OK;
}

lw_status lw_ring_read(lw_tape_frame *out, lw_ring *ring, uint64_t start, size_t count)
{
    for (size_t done = 0; done < count;) {
        LW_TRY(seek(ring, start + done));
        size_t first = start + done - ring->header.start;
        size_t end = lw_min(first + count - done, ring->header.frames);
        LW_TRY(fetch_frames(ring, first, end));
        for (size_t i = first; i < end; i++) {
            out[done++] = lw_tape_frame_at(ring->image, i);
        }
    }
    return LW_OK;
}

void lw_ring_restart(lw_ring *ring, uint64_t position)
{
    lw_store_empty(&ring->store);
    ring->oldest = 0;
    ring->start = position;
    lw_draft_begin(&ring->draft, 0, position);
}

/* Writes the full draft out, and begins the next. */
static lw_status next_segment(lw_ring *ring)
{
    lw_draft *draft = &ring->draft;
    uint64_t number = draft->header.number;
    lw_draft_finish(draft);
    LW_TRY(lw_store_write(&ring->store, slot_offset(ring, number), draft->image, LW_SEGMENT_BYTES));
    lw_draft_begin(draft, number + 1, lw_ring_end(ring));
    if (number - ring->oldest == ring->slots) {
        LW_TRY(open_segment(ring, ++ring->oldest));
        ring->start = ring->header.start;
    }
    return LW_OK;
}

static void find_last_mark(lw_segment_mark *out, const lw_draft *draft)
{
    lw_segment_mark_find(out, &draft->header, draft->image, draft->header.frames);
    lw_segment_mark_advance(out, draft->vocabulary, draft->image, draft->header.frames);
}

lw_status lw_ring_append_token(lw_ring *ring, lw_token token, lw_segment_mark *mark)
{
    if (!mark) {
        return lw_ring_append(ring, (lw_tape_frame)token, NULL);
    }
    size_t file = lw_source_file_bytes(mark->source);
    if (mark->source[file] != '\0' && !lw_source_is_name(mark->source)) {
        lw_segment_mark last;
        find_last_mark(&last, &ring->draft);
        if (lw_source_file_bytes(last.source) == file && memcmp(last.source, mark->source, file) == 0 &&
            !lw_source_is_name(last.source)) {
            mark->line = last.line;
            return lw_ring_append(ring, (lw_tape_frame)token | LW_FRAME_PLACED, mark);
        }
    }
    return lw_ring_append(ring, (lw_tape_frame)token | LW_FRAME_MARKED, mark);
}

lw_status lw_ring_append(lw_ring *ring, lw_tape_frame frame, const lw_segment_mark *mark)
{
    lw_draft *draft = &ring->draft;
    if (lw_draft_add(draft, frame, mark)) {
        return LW_OK;
    }
    /* The next segment repeats the mark, since it will outlive this one. */
    lw_segment_mark carried;
    find_last_mark(&carried, draft);
    LW_TRY(next_segment(ring));
    lw_draft_add(draft, frame, mark ? mark : &carried);
    return LW_OK;
}

lw_status lw_ring_cut(lw_ring *ring, uint64_t position)
{
    if (position <= ring->start) {
        lw_ring_restart(ring, position);
        return LW_OK;
    }
    LW_TRY(seek(ring, position - 1));
    size_t frames = position - ring->header.start;
    LW_TRY(fetch_frames(ring, 0, frames));
    LW_TRY(fetch_records(ring));
    return require(ring, lw_draft_resume(&ring->draft, &ring->header, ring->image, frames), 0);
}
