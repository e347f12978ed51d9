#include "tape/seal.h"

#include "base/numbers.h"

/* Places in a segment's header. */
enum {
    SUM_BYTES = 4,
    INDEX_SUM = 32,
    RECORD_SUM = 36,
    CHUNK_SUMS = 40
};

static void put_sum(uint8_t *image, size_t place, size_t start, size_t bytes)
{
    uint32_t sum = lw_checksum(image + start, bytes);
    for (size_t i = 0; i < SUM_BYTES; i++) {
        image[place + i] = (uint8_t)(sum >> (8 * i));
    }
}

size_t test_seal_segment(uint8_t image[LW_SEGMENT_BYTES])
{
    lw_header header;
    put_sum(image, 0, SUM_BYTES, LW_HEADER_BYTES - SUM_BYTES);
    if (!lw_header_parse(&header, image)) {
        return 1;
    }
    put_sum(image, INDEX_SUM, lw_tape_frame_offset(header.frames), lw_index_bytes(&header));
    put_sum(image, RECORD_SUM, LW_SEGMENT_BYTES - header.record_bytes, header.record_bytes);
    for (size_t first = 0; first < header.frames; first += LW_CHUNK_FRAMES) {
        put_sum(image, CHUNK_SUMS + first / LW_CHUNK_FRAMES * SUM_BYTES, lw_tape_frame_offset(first),
                lw_min(LW_CHUNK_FRAMES, header.frames - first) * LW_FRAME_BYTES);
    }
    put_sum(image, 0, SUM_BYTES, LW_HEADER_BYTES - SUM_BYTES);
    return header.frames;
}
