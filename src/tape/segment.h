/* The unit in which the tape is written: some tokens, their index, and their sources. docs/formats.md gives
 * the layout. A segment depends on no other, so any can be overwritten. */
#ifndef LW_TAPE_SEGMENT_H
#define LW_TAPE_SEGMENT_H

#include "formats/bytes.h"
#include "tape/frame.h"
#include "tape/tape.h"
#include "tape/text/lines.h"

enum {
    LW_SEGMENT_BYTES = LW_TAPE_LEAST_LIMIT,
    LW_HEADER_BYTES = 256,
    LW_CHUNK_FRAMES = 512, /* that share a checksum */
    LW_MAX_CHUNKS = LW_SEGMENT_BYTES / (LW_CHUNK_FRAMES * LW_FRAME_BYTES) + 1,

    /* A posting says that a block has a term. A term is a bucket and a tag. */
    LW_MAX_BLOCKS = 512,
    LW_MAX_BLOCK_FRAMES = 96,
    LW_BUCKETS = 512,
    LW_TAGS = 1 << 15,
    LW_POSTING_BYTES = 3
};

/* Terms that say what a block holds besides words. */
typedef enum lw_landmark {
    LW_LANDMARK_MARK = 0,  /* at its start */
    LW_LANDMARK_TITLE = 2, /* the end of a line that may be one */
    LW_LANDMARK_TABLE = 4  /* the end of a line that may be a table's header */
} lw_landmark;

typedef struct lw_header {
    uint64_t number;
    uint64_t start; /* the position of the first frame */
    size_t frames;
    size_t blocks;
    size_t postings;
    size_t record_bytes;
    uint32_t index_sum;
    uint32_t record_sum;
    uint32_t chunk_sums[LW_MAX_CHUNKS];
    unsigned landmarks; /* a bit for each that some block has */
} lw_header;

/* False if the bytes are not a header. */
bool lw_header_parse(lw_header *out, const uint8_t bytes[LW_HEADER_BYTES]);

uint32_t lw_checksum(const uint8_t *bytes, size_t count);

static inline size_t lw_tape_frame_offset(size_t frame)
{
    return LW_HEADER_BYTES + frame * LW_FRAME_BYTES;
}

static inline lw_tape_frame lw_tape_frame_at(const uint8_t *image, size_t frame)
{
    return (lw_tape_frame)lw_little_endian(image + lw_tape_frame_offset(frame), LW_FRAME_BYTES);
}

static inline size_t lw_index_bytes(const lw_header *header)
{
    return 2 * (LW_BUCKETS + header->blocks) + header->postings * LW_POSTING_BYTES;
}

/* A segment's index, as read. */
typedef struct lw_index {
    const uint8_t *bytes;
    size_t blocks;
} lw_index;

/* A checksum cannot tell that the counts and places under it are possible. These do, for a segment's index
 * and for its records, and the functions below rely on them. */
bool lw_index_is_sound(lw_index index, const lw_header *header);
bool lw_records_are_sound(const lw_header *header, const uint8_t *image);

/* Blocks that have a term, in order. */
typedef struct lw_postings {
    const uint8_t *bytes;
    size_t count;
} lw_postings;

/* Those from block `first` up to `end`. Now and then two words share a term. */
lw_postings lw_index_find(lw_index index, uint32_t term, size_t first, size_t end);

/* Their count, without a look at each. */
size_t lw_index_count(lw_index index, uint32_t term, size_t first, size_t end);

/* Gives the postings of each term that is a word. A forged one may name a block that is not there. */
typedef void (*lw_postings_fn)(void *user, lw_postings postings);
void lw_index_visit_words(lw_index index, lw_postings_fn visit, void *user);

static inline uint32_t lw_posting_at(const uint8_t *bytes, size_t i)
{
    return (uint32_t)lw_little_endian(bytes + i * LW_POSTING_BYTES, LW_POSTING_BYTES);
}

static inline size_t lw_postings_block(lw_postings postings, size_t i)
{
    return lw_posting_at(postings.bytes, i) % LW_MAX_BLOCKS;
}

/* The frame, within the segment, after a block's last. */
static inline size_t lw_index_block_end(lw_index index, size_t block)
{
    return lw_little_endian(index.bytes + 2 * (LW_BUCKETS + block), 2);
}

static inline size_t lw_index_block_start(lw_index index, size_t block)
{
    return block > 0 ? lw_index_block_end(index, block - 1) : 0;
}

typedef struct lw_segment_mark {
    size_t frame;  /* within the segment */
    uint64_t line; /* that the frame starts on */
    char source[LW_TAPE_NAME_BYTES];
} lw_segment_mark;

/* The mark that holds for a segment's frame. */
void lw_segment_mark_find(lw_segment_mark *out, const lw_header *header, const uint8_t *image, size_t frame);

/* Moves a mark forward to a later frame. */
void lw_segment_mark_advance(lw_segment_mark *mark, const lw_vocabulary *vocabulary, const uint8_t *image,
                             size_t frame);

/* The segment that is being filled. */
typedef struct lw_draft {
    const lw_vocabulary *vocabulary;
    lw_stemmer stemmer;
    lw_header header;     /* its blocks, postings and landmarks leave out the open block */
    lw_line_reader lines; /* at the open block's start */
    bool finished;        /* the image is up to date */

    lw_tape_frame block[LW_MAX_BLOCK_FRAMES + 1]; /* the open one */
    size_t block_frames;
    uint16_t frame_ends[LW_MAX_BLOCKS];
    uint16_t term_ends[LW_MAX_BLOCKS];
    uint32_t terms[LW_SEGMENT_BYTES / LW_POSTING_BYTES];
    uint8_t image[LW_SEGMENT_BYTES];
} lw_draft;

void lw_draft_begin(lw_draft *draft, uint64_t number, uint64_t start);

/* `mark` holds from this frame on, and may be NULL. Returns false, and adds nothing, if the segment is full.
 */
bool lw_draft_add(lw_draft *draft, lw_tape_frame frame, const lw_segment_mark *mark);

/* Brings the image up to date. More frames may be added afterwards. */
void lw_draft_finish(lw_draft *draft);

/* Goes back to when a segment had `frames` frames. Its `image` need not have the index. False if no
 * draft could have held them. */
bool lw_draft_resume(lw_draft *draft, const lw_header *header, const uint8_t *image, size_t frames);

#endif
