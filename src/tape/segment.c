#include "tape/segment.h"

#include <assert.h>
#include <endian.h>

#include "base/numbers.h"
#include "tape/text/seams.h"
#include "tape/text/words.h"

enum {
    VERSION = 2,
    SUM_BYTES = 4,
    TERMS_PER_FRAME = 4, /* a block's terms beyond this many are not indexed */
    MOST_BLOCK_BYTES = 2 + LW_MAX_BLOCK_FRAMES * (LW_FRAME_BYTES + TERMS_PER_FRAME * LW_POSTING_BYTES),

    /* With so many frames, a block ends with a sentence; with a word; and at any sign. */
    SHORT_BLOCK = 32,
    LONG_BLOCK = 64,
    LONGER_BLOCK = 80,

    RECORD_HEAD_BYTES = 5,
    RECORD_MARK = 1, /* a line, and then a name */
    LINE_BYTES = 8
};

static_assert(41 + LW_MAX_CHUNKS * SUM_BYTES <= LW_HEADER_BYTES, "the checksums fit in the header");
static_assert(LW_BUCKETS * LW_TAGS == LW_TERMS, "a term is a bucket and a tag");

static uint8_t *put(uint8_t *out, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        out[i] = (uint8_t)(value >> (8 * i));
    }
    return out + width;
}

static uint64_t take(const uint8_t **bytes, size_t width)
{
    *bytes += width;
    return lw_little_endian(*bytes - width, width);
}

static uint64_t stir(uint64_t state, uint64_t word)
{
    state = (state ^ word) * 0x9E3779B97F4A7C15U;
    return state << 29 | state >> 35;
}

/* A look-up checks every index, so this must be about as fast as a copy. It guards against accidents only. */
uint32_t lw_checksum(const uint8_t *bytes, size_t count)
{
    uint64_t lanes[4] = {1, 2, 3, 4};
    size_t done = 0;
    for (; done + sizeof lanes <= count; done += sizeof lanes) {
        for (size_t i = 0; i < LW_COUNT(lanes); i++) {
            uint64_t word = 0;
            memcpy(&word, bytes + done + i * sizeof word, sizeof word);
            lanes[i] = stir(lanes[i], le64toh(word));
        }
    }
    uint64_t state = stir(stir(stir(stir(count, lanes[0]), lanes[1]), lanes[2]), lanes[3]);
    for (; done < count; done++) {
        state = stir(state, bytes[done]);
    }
    return (uint32_t)lw_random_next(&state);
}

static size_t used_bytes(const lw_header *header)
{
    return lw_tape_frame_offset(header->frames) + lw_index_bytes(header) + header->record_bytes;
}

static void write_header(uint8_t *image, const lw_header *header)
{
    memset(image, 0, LW_HEADER_BYTES);
    uint8_t *out = put(image + SUM_BYTES, VERSION, 4);
    out = put(out, header->number, 8);
    out = put(out, header->start, 8);
    out = put(out, header->frames, 2);
    out = put(out, header->blocks, 2);
    out = put(out, header->postings, 2);
    out = put(out, header->record_bytes, 2);
    out = put(out, header->index_sum, SUM_BYTES);
    out = put(out, header->record_sum, SUM_BYTES);
    for (size_t i = 0; i < LW_MAX_CHUNKS; i++) {
        out = put(out, header->chunk_sums[i], SUM_BYTES);
    }
    put(out, header->landmarks, 1);
    put(image, lw_checksum(image + SUM_BYTES, LW_HEADER_BYTES - SUM_BYTES), SUM_BYTES);
}

bool lw_header_parse(lw_header *out, const uint8_t bytes[LW_HEADER_BYTES])
{
    uint64_t sum = take(&bytes, SUM_BYTES);
    if (sum != lw_checksum(bytes, LW_HEADER_BYTES - SUM_BYTES) || take(&bytes, 4) != VERSION) {
        return false;
    }
    out->number = take(&bytes, 8);
    out->start = take(&bytes, 8);
    out->frames = take(&bytes, 2);
    out->blocks = take(&bytes, 2);
    out->postings = take(&bytes, 2);
    out->record_bytes = take(&bytes, 2);
    out->index_sum = (uint32_t)take(&bytes, SUM_BYTES);
    out->record_sum = (uint32_t)take(&bytes, SUM_BYTES);
    for (size_t i = 0; i < LW_MAX_CHUNKS; i++) {
        out->chunk_sums[i] = (uint32_t)take(&bytes, SUM_BYTES);
    }
    out->landmarks = (unsigned)take(&bytes, 1);
    return out->blocks <= LW_MAX_BLOCKS && used_bytes(out) <= LW_SEGMENT_BYTES;
}

static uint32_t posting_of(uint32_t term, size_t block)
{
    return term % LW_TAGS * LW_MAX_BLOCKS + (uint32_t)block;
}

static size_t count_below(lw_postings sorted, uint32_t bound)
{
    if (sorted.count == 0) {
        return 0;
    }
    size_t below = 0;
    for (size_t left = sorted.count; left > 1; left -= left / 2) {
        below += lw_posting_at(sorted.bytes, below + left / 2 - 1) < bound ? left / 2 : 0;
    }
    return below + (lw_posting_at(sorted.bytes, below) < bound);
}

static size_t bucket_end(lw_index index, size_t bucket)
{
    return lw_little_endian(index.bytes + 2 * bucket, 2);
}

bool lw_index_is_sound(lw_index index, const lw_header *header)
{
    unsigned faults = bucket_end(index, LW_BUCKETS - 1) != header->postings;
    for (size_t bucket = 1; bucket < LW_BUCKETS; bucket++) {
        faults |= bucket_end(index, bucket) < bucket_end(index, bucket - 1);
    }
    size_t start = 0;
    for (size_t block = 0; block < index.blocks; block++) {
        size_t end = lw_index_block_end(index, block);
        faults |= end <= start;
        start = end;
    }
    return !faults && start == header->frames && start > 0;
}

static lw_postings bucket_of(lw_index index, size_t number)
{
    size_t start = number > 0 ? bucket_end(index, number - 1) : 0;
    return (lw_postings){index.bytes + 2 * (LW_BUCKETS + index.blocks) + start * LW_POSTING_BYTES,
                         bucket_end(index, number) - start};
}

lw_postings lw_index_find(lw_index index, uint32_t term, size_t first, size_t end)
{
    lw_postings bucket = bucket_of(index, term / LW_TAGS);
    size_t low = count_below(bucket, posting_of(term, first));
    /* A forged bucket need not be sorted, so each block is checked. */
    size_t high = low;
    while (high < bucket.count && lw_posting_at(bucket.bytes, high) - posting_of(term, first) < end - first) {
        high++;
    }
    return (lw_postings){bucket.bytes + low * LW_POSTING_BYTES, high - low};
}

size_t lw_index_count(lw_index index, uint32_t term, size_t first, size_t end)
{
    lw_postings bucket = bucket_of(index, term / LW_TAGS);
    size_t low = count_below(bucket, posting_of(term, first));
    bool has_any = low < bucket.count && lw_posting_at(bucket.bytes, low) < posting_of(term, end);
    return has_any ? count_below(bucket, posting_of(term, end)) - low : 0;
}

void lw_index_visit_words(lw_index index, lw_postings_fn visit, void *user)
{
    for (size_t number = 0; number < LW_BUCKETS; number++) {
        lw_postings bucket = bucket_of(index, number);
        for (size_t low = 0, high = 0; low < bucket.count; low = high) {
            uint32_t tag = lw_posting_at(bucket.bytes, low) / LW_MAX_BLOCKS;
            while (high < bucket.count && lw_posting_at(bucket.bytes, high) / LW_MAX_BLOCKS == tag) {
                high++;
            }
            if (tag & LW_TERM_IS_WORD) {
                visit(user, (lw_postings){bucket.bytes + low * LW_POSTING_BYTES, high - low});
            }
        }
    }
}

typedef struct record {
    uint64_t kind;
    size_t frame;
    size_t bytes;
    const uint8_t *content;
} record;

/* Moves past one record. They lie newest first. */
static record take_record(const uint8_t **bytes)
{
    record taken;
    taken.kind = take(bytes, 1);
    taken.frame = take(bytes, 2);
    taken.bytes = take(bytes, 2);
    taken.content = *bytes;
    *bytes += taken.bytes;
    return taken;
}

bool lw_records_are_sound(const lw_header *header, const uint8_t *image)
{
    for (size_t left = header->record_bytes; left > 0;) {
        if (left < RECORD_HEAD_BYTES) {
            return false;
        }
        const uint8_t *bytes = image + LW_SEGMENT_BYTES - left;
        record next = take_record(&bytes);
        left -= RECORD_HEAD_BYTES;
        if (next.bytes > left || (next.kind == RECORD_MARK && next.bytes < LINE_BYTES)) {
            return false;
        }
        left -= next.bytes;
    }
    return true;
}

void lw_segment_mark_find(lw_segment_mark *out, const lw_header *header, const uint8_t *image, size_t frame)
{
    *out = (lw_segment_mark){.line = 1};
    const uint8_t *end = image + LW_SEGMENT_BYTES;
    for (const uint8_t *bytes = end - header->record_bytes; bytes < end;) {
        record next = take_record(&bytes);
        if (next.kind == RECORD_MARK && next.frame <= frame) {
            out->frame = next.frame;
            out->line = take(&next.content, LINE_BYTES);
            memcpy(out->source, next.content, lw_min(next.bytes - LINE_BYTES, LW_TAPE_NAME_BYTES - 1));
            return;
        }
    }
}

void lw_segment_mark_advance(lw_segment_mark *mark, const lw_vocabulary *vocabulary, const uint8_t *image,
                             size_t frame)
{
    for (; mark->frame < frame; mark->frame++) {
        lw_string text = lw_tape_frame_text(vocabulary, lw_tape_frame_at(image, mark->frame));
        for (size_t i = 0; i < text.length; i++) {
            mark->line += text.text[i] == '\n';
        }
    }
}

void lw_draft_begin(lw_draft *draft, uint64_t number, uint64_t start)
{
    draft->header = (lw_header){.number = number, .start = start};
    draft->lines = (lw_line_reader){0};
    draft->block_frames = 0;
    draft->finished = false;
}

typedef struct term_set {
    uint32_t *terms;
    size_t count;
    size_t capacity;
    unsigned landmarks;
} term_set;

static void add_term(term_set *set, uint32_t term)
{
    unsigned seen = 0;
    for (size_t i = 0; i < set->count; i++) {
        seen |= set->terms[i] == term;
    }
    if (!seen && set->count < set->capacity) {
        set->terms[set->count++] = term;
    }
}

static void add_landmark(term_set *set, lw_landmark landmark)
{
    add_term(set, landmark);
    set->landmarks |= 1U << landmark;
}

static void add_word(void *user, const lw_word *word)
{
    add_term(user, word->stem.term);
    if (word->stem.broader) {
        add_term(user, word->stem.broader);
    }
}

static void add_line(void *user, const lw_line *line)
{
    if (line->starts_table) {
        add_landmark(user, LW_LANDMARK_TABLE);
    }
    if (line->title != LW_TITLE_NONE) {
        add_landmark(user, LW_LANDMARK_TITLE);
        for (size_t i = 0; i < LW_SECTION_TERMS; i++) {
            if (line->sections[i]) {
                add_term(user, line->sections[i]);
            }
        }
    }
}

/* Finds the open block's terms, and counts them and it in `header`. */
static void index_block(lw_draft *draft, lw_header *header, lw_line_reader *lines)
{
    size_t count = draft->block_frames;
    if (count == 0) {
        return;
    }
    term_set set = {draft->terms + header->postings, 0, count * TERMS_PER_FRAME, header->landmarks};
    if (draft->block[0] & LW_FRAME_MARKED) {
        add_landmark(&set, LW_LANDMARK_MARK);
    }
    lw_lines_read(lines, &draft->stemmer, draft->vocabulary, draft->block, header->frames - count, count,
                  add_line, &set);
    lw_words_of_frames(&draft->stemmer, draft->vocabulary, draft->block, count, add_word, &set);
    header->postings += set.count;
    header->landmarks = set.landmarks;
    draft->frame_ends[header->blocks] = (uint16_t)header->frames;
    draft->term_ends[header->blocks] = (uint16_t)header->postings;
    header->blocks++;
}

static bool starts_block(lw_draft *draft, lw_tape_frame frame)
{
    size_t count = draft->block_frames;
    if (count == 0 || count == LW_MAX_BLOCK_FRAMES || frame & (LW_FRAME_MARKED | LW_FRAME_PLACED)) {
        return true;
    }
    if (count < SHORT_BLOCK) {
        return false;
    }
    draft->block[count] = frame;
    lw_seam seam = lw_seam_before(draft->vocabulary, draft->block, count);
    if (count >= LW_MAX_BLOCK_FRAMES - 4) { /* the bytes of a character */
        return seam >= LW_SEAM_CHARACTER;
    }
    if (count >= LONGER_BLOCK) {
        return seam >= LW_SEAM_SIGN;
    }
    return seam >= (count < LONG_BLOCK ? LW_SEAM_LINE : LW_SEAM_WORD);
}

/* Returns the place for its content. */
static uint8_t *add_record(lw_draft *draft, uint64_t kind, size_t bytes)
{
    draft->header.record_bytes += RECORD_HEAD_BYTES + bytes;
    uint8_t *out = put(draft->image + LW_SEGMENT_BYTES - draft->header.record_bytes, kind, 1);
    out = put(out, draft->header.frames, 2);
    return put(out, bytes, 2);
}

bool lw_draft_add(lw_draft *draft, lw_tape_frame frame, const lw_segment_mark *mark)
{
    lw_header *header = &draft->header;
    size_t name_bytes = mark ? strlen(mark->source) : 0;
    if (starts_block(draft, frame)) {
        index_block(draft, header, &draft->lines);
        draft->block_frames = 0;
        size_t needed = MOST_BLOCK_BYTES + (mark ? RECORD_HEAD_BYTES + LINE_BYTES + name_bytes : 0);
        if (header->blocks == LW_MAX_BLOCKS || used_bytes(header) + needed > LW_SEGMENT_BYTES) {
            return false;
        }
    }
    if (mark) {
        assert(draft->block_frames == 0);
        uint8_t *content = add_record(draft, RECORD_MARK, LINE_BYTES + name_bytes);
        memcpy(put(content, mark->line, LINE_BYTES), mark->source, name_bytes);
    }
    put(draft->image + lw_tape_frame_offset(header->frames++), frame, LW_FRAME_BYTES);
    draft->block[draft->block_frames++] = frame;
    draft->finished = false;
    return true;
}

/* A counting sort by bucket, and an insertion sort within each. */
static void write_index(uint8_t *out, const lw_draft *draft, const lw_header *header)
{
    uint16_t starts[LW_BUCKETS + 1] = {0};
    uint16_t counts[LW_BUCKETS] = {0};
    for (size_t i = 0; i < header->postings; i++) {
        starts[draft->terms[i] / LW_TAGS + 1]++;
    }
    for (size_t bucket = 0; bucket < LW_BUCKETS; bucket++) {
        starts[bucket + 1] = (uint16_t)(starts[bucket + 1] + starts[bucket]);
        out = put(out, starts[bucket + 1], 2);
    }
    for (size_t block = 0; block < header->blocks; block++) {
        out = put(out, draft->frame_ends[block], 2);
    }
    for (size_t block = 0, i = 0; block < header->blocks; block++) {
        for (; i < draft->term_ends[block]; i++) {
            size_t bucket = draft->terms[i] / LW_TAGS;
            uint32_t posting = posting_of(draft->terms[i], block);
            uint8_t *bytes = out + (size_t)starts[bucket] * LW_POSTING_BYTES;
            size_t at = count_below((lw_postings){bytes, counts[bucket]}, posting);
            bytes += at * LW_POSTING_BYTES;
            memmove(bytes + LW_POSTING_BYTES, bytes, (counts[bucket]++ - at) * LW_POSTING_BYTES);
            put(bytes, posting, LW_POSTING_BYTES);
        }
    }
}

void lw_draft_finish(lw_draft *draft)
{
    if (draft->finished) {
        return;
    }
    lw_header header = draft->header;
    lw_line_reader lines = draft->lines;
    index_block(draft, &header, &lines);
    uint8_t *index = draft->image + lw_tape_frame_offset(header.frames);
    write_index(index, draft, &header);
    memset(index + lw_index_bytes(&header), 0, LW_SEGMENT_BYTES - used_bytes(&header));

    header.index_sum = lw_checksum(index, lw_index_bytes(&header));
    header.record_sum =
        lw_checksum(draft->image + LW_SEGMENT_BYTES - header.record_bytes, header.record_bytes);
    for (size_t first = 0; first < header.frames; first += LW_CHUNK_FRAMES) {
        size_t bytes = lw_min(LW_CHUNK_FRAMES, header.frames - first) * LW_FRAME_BYTES;
        header.chunk_sums[first / LW_CHUNK_FRAMES] =
            lw_checksum(draft->image + lw_tape_frame_offset(first), bytes);
    }
    write_header(draft->image, &header);
    draft->finished = true;
}

bool lw_draft_resume(lw_draft *draft, const lw_header *header, const uint8_t *image, size_t frames)
{
    lw_draft_begin(draft, header->number, header->start);
    for (size_t i = 0; i < frames; i++) {
        if (!lw_draft_add(draft, lw_tape_frame_at(image, i), NULL)) {
            return false;
        }
    }
    const uint8_t *end = image + LW_SEGMENT_BYTES;
    const uint8_t *kept = end - header->record_bytes;
    for (const uint8_t *next = kept; next < end && take_record(&next).frame >= frames;) {
        kept = next;
    }
    draft->header.record_bytes = (size_t)(end - kept);
    memcpy(draft->image + (kept - image), kept, draft->header.record_bytes);
    size_t room_for_block = MOST_BLOCK_BYTES - draft->block_frames * LW_FRAME_BYTES;
    return used_bytes(&draft->header) + room_for_block <= LW_SEGMENT_BYTES;
}
