#include "tape/ring.h"

#include <assert.h>

#include "base/error.h"
#include "base/numbers.h"

static uint64_t slot_offset(const lw_reel *reel, uint64_t number)
{
    return number % reel->slots * LW_SEGMENT_BYTES;
}

/* Copies part of a segment to the same place in the reel's image. */
static lw_status fetch(lw_reel *reel, uint64_t number, size_t offset, size_t bytes)
{
    if (number != reel->draft.header.number) {
        return lw_store_read(reel->image + offset, &reel->store, slot_offset(reel, number) + offset, bytes);
    }
    lw_draft_finish(&reel->draft);
    memcpy(reel->image + offset, reel->draft.image + offset, bytes);
    return LW_OK;
}

/* `offset` is within the open segment. */
static lw_status require(const lw_reel *reel, bool holds, size_t offset)
{
    return holds ? LW_OK : lw_store_damaged(&reel->store, slot_offset(reel, reel->header.number) + offset);
}

static lw_status fetch_checked(lw_reel *reel, size_t offset, size_t bytes, uint32_t sum)
{
    LW_TRY(fetch(reel, reel->header.number, offset, bytes));
    return require(reel, lw_checksum(reel->image + offset, bytes) == sum, offset);
}

static lw_status fetch_frames(lw_reel *reel, size_t first, size_t end)
{
    for (size_t chunk = first / LW_CHUNK_FRAMES; chunk * LW_CHUNK_FRAMES < end; chunk++) {
        size_t frame = chunk * LW_CHUNK_FRAMES;
        size_t bytes = lw_min(LW_CHUNK_FRAMES, reel->header.frames - frame) * LW_FRAME_BYTES;
        LW_TRY(fetch_checked(reel, lw_frame_offset(frame), bytes, reel->header.chunk_sums[chunk]));
    }
    return LW_OK;
}

static lw_status fetch_records(lw_reel *reel)
{
    size_t bytes = reel->header.record_bytes;
    LW_TRY(fetch_checked(reel, LW_SEGMENT_BYTES - bytes, bytes, reel->header.record_sum));
    return require(reel, lw_records_are_sound(&reel->header, reel->image), LW_SEGMENT_BYTES - bytes);
}

lw_status lw_reel_open(lw_reel *reel, uint64_t number)
{
    LW_TRY(fetch(reel, number, 0, LW_HEADER_BYTES));
    if (!lw_header_parse(&reel->header, reel->image) || reel->header.number != number) {
        return lw_store_damaged(&reel->store, slot_offset(reel, number));
    }
    return LW_OK;
}

/* Opens the segment that has this position. */
static lw_status seek(lw_reel *reel, uint64_t position)
{
    assert(position >= reel->start && position < lw_reel_end(reel));
    const lw_header *header = &reel->header;
    uint64_t low = reel->oldest;
    uint64_t high = reel->draft.header.number + 1;
    /* Reads tend to follow one another, so the last segment is the first guess. */
    uint64_t guess = header->number >= low && header->number < high ? header->number : low;
    for (; low < high; guess = low + (high - low) / 2) {
        LW_TRY(lw_reel_open(reel, guess));
        if (position < header->start) {
            high = guess;
        } else if (position - header->start >= header->frames) {
            low = guess + 1;
        } else {
            return LW_OK;
        }
    }
    return lw_store_damaged(&reel->store, slot_offset(reel, header->number));
}

lw_status lw_reel_index(lw_index *out, lw_reel *reel)
{
    size_t offset = lw_frame_offset(reel->header.frames);
    *out = (lw_index){reel->image + offset, reel->header.blocks};
    LW_TRY(fetch_checked(reel, offset, lw_index_bytes(&reel->header), reel->header.index_sum));
    return require(reel, lw_index_is_sound(*out, &reel->header), offset);
}

lw_status lw_reel_locate(lw_mark *out, lw_reel *reel, uint64_t position)
{
    LW_TRY(seek(reel, position));
    LW_TRY(fetch_records(reel));
    size_t frame = position - reel->header.start;
    lw_mark_find(out, &reel->header, reel->image, frame);
    LW_TRY(fetch_frames(reel, out->frame, frame));
    lw_mark_advance(out, reel->draft.vocabulary, reel->image, frame);
    return LW_OK;
}

lw_status lw_reel_read(lw_frame *out, lw_reel *reel, uint64_t start, size_t count)
{
    for (size_t done = 0; done < count;) {
        LW_TRY(seek(reel, start + done));
        size_t first = start + done - reel->header.start;
        size_t end = lw_min(first + count - done, reel->header.frames);
        LW_TRY(fetch_frames(reel, first, end));
        for (size_t i = first; i < end; i++) {
            out[done++] = lw_frame_at(reel->image, i);
        }
    }
    return LW_OK;
}

void lw_reel_restart(lw_reel *reel, uint64_t position)
{
    lw_store_empty(&reel->store);
    reel->oldest = 0;
    reel->start = position;
    lw_draft_begin(&reel->draft, 0, position);
}

/* Writes the full draft out, and begins the next. */
static lw_status turn(lw_reel *reel)
{
    lw_draft *draft = &reel->draft;
    uint64_t number = draft->header.number;
    lw_draft_finish(draft);
    LW_TRY(lw_store_write(&reel->store, slot_offset(reel, number), draft->image, LW_SEGMENT_BYTES));
    lw_draft_begin(draft, number + 1, lw_reel_end(reel));
    if (number - reel->oldest == reel->slots) {
        LW_TRY(lw_reel_open(reel, ++reel->oldest));
        reel->start = reel->header.start;
    }
    return LW_OK;
}

lw_status lw_reel_append(lw_reel *reel, lw_frame frame, const lw_mark *mark)
{
    lw_draft *draft = &reel->draft;
    if (lw_draft_add(draft, frame, mark)) {
        return LW_OK;
    }
    /* The next segment repeats the mark, since it will outlive this one. */
    lw_mark carried;
    lw_mark_find(&carried, &draft->header, draft->image, draft->header.frames);
    lw_mark_advance(&carried, draft->vocabulary, draft->image, draft->header.frames);
    LW_TRY(turn(reel));
    lw_draft_add(draft, frame, mark ? mark : &carried);
    return LW_OK;
}

lw_status lw_reel_cut(lw_reel *reel, uint64_t position)
{
    if (position <= reel->start) {
        lw_reel_restart(reel, position);
        return LW_OK;
    }
    LW_TRY(seek(reel, position - 1));
    size_t frames = position - reel->header.start;
    LW_TRY(fetch_frames(reel, 0, frames));
    LW_TRY(fetch_records(reel));
    return require(reel, lw_draft_resume(&reel->draft, &reel->header, reel->image, frames), 0);
}
