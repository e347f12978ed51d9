#include "tape/tape.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "tape/search/search.h"
#include "textfile/place.h"
#include "tokenizer/tokenizer.h"

enum {
    RUN_TOKENS = 512
};

typedef enum run_kind {
    RUN_PLAIN = 0,
    RUN_MARKED = 1, /* a source starts with it, or a place in one */
    RUN_RESUMED = 2 /* the first on a tape that has lost its start, in the midst of a source */
} run_kind;

/* A state file holds a tape as runs of tokens, with their marks. The index is made again as they are loaded,
 * so files do not depend on it, and none has to be trusted. */
typedef struct token_run {
    size_t kind;
    lw_segment_mark mark; /* unless it is plain */
    size_t count;
    uint32_t tokens[RUN_TOKENS];
} token_run;

static bool pass_run(lw_archive *archive, token_run *r, uint64_t left)
{
    lw_archive_count(archive, &r->kind, RUN_RESUMED, "marks on the tape");
    if (r->kind != RUN_PLAIN) {
        LW_ARCHIVE_FIELD(archive, r->mark.line);
        lw_archive_string(archive, r->mark.source, sizeof r->mark.source, "marks on the tape");
    }
    lw_archive_count(archive, &r->count, lw_min(RUN_TOKENS, left), "counts on the tape");
    lw_archive_bytes(archive, r->tokens, r->count * sizeof *r->tokens);
    return lw_archive_require(archive, r->count > 0, "counts on the tape");
}

/* It ends before the next mark. */
static lw_status read_run(token_run *r, lw_ring *ring, uint64_t position)
{
    size_t most = lw_min(RUN_TOKENS, lw_ring_end(ring) - position);
    LW_TRY(lw_ring_read(r->tokens, ring, position, most));
    bool resumed = position > 0 && position == ring->start;
    r->kind = resumed ? RUN_RESUMED : RUN_PLAIN;
    if (r->tokens[0] & LW_FRAME_MARKED || (r->tokens[0] & LW_FRAME_PLACED && !resumed)) {
        r->kind = RUN_MARKED;
    }
    r->tokens[0] = (uint32_t)lw_tape_frame_token(r->tokens[0]);
    for (r->count = 1; r->count < most && !(r->tokens[r->count] & (LW_FRAME_MARKED | LW_FRAME_PLACED));) {
        r->count++;
    }
    return r->kind == RUN_PLAIN ? LW_OK : lw_ring_locate(&r->mark, ring, position);
}

/* This and load_runs() return the tape's failures, and leave the file's in the archive. */
static lw_status save_runs(lw_archive *archive, lw_ring *ring)
{
    LW_ARCHIVE_FIELD(archive, ring->start);
    token_run r = {0};
    for (uint64_t at = ring->start; at < lw_ring_end(ring) && lw_archive_ok(archive); at += r.count) {
        LW_TRY(read_run(&r, ring, at));
        (void)pass_run(archive, &r, r.count);
    }
    return LW_OK;
}

static lw_status append_run(lw_ring *ring, token_run *r)
{
    LW_TRY(r->kind == RUN_RESUMED
               ? lw_ring_append(ring, r->tokens[0], &r->mark)
               : lw_ring_append_token(ring, (lw_token)r->tokens[0], r->kind == RUN_MARKED ? &r->mark : NULL));
    for (size_t i = 1; i < r->count; i++) {
        LW_TRY(lw_ring_append(ring, r->tokens[i], NULL));
    }
    return LW_OK;
}

static bool is_possible(const token_run *r, const lw_ring *ring, size_t vocab)
{
    size_t known = 0;
    for (size_t i = 0; i < r->count; i++) {
        known += r->tokens[i] < vocab;
    }
    return known == r->count && (r->kind != RUN_RESUMED || lw_ring_end(ring) == ring->start);
}

static lw_status load_runs(lw_archive *archive, lw_ring *ring, uint64_t end, size_t vocab)
{
    uint64_t start = 0;
    LW_ARCHIVE_FIELD(archive, start);
    if (!lw_archive_require(archive, start <= end, "counts on the tape")) {
        return LW_OK;
    }
    lw_ring_restart(ring, start);
    token_run r = {0};
    while (lw_ring_end(ring) < end && pass_run(archive, &r, end - lw_ring_end(ring)) &&
           lw_archive_require(archive, is_possible(&r, ring, vocab), "tokens on the tape")) {
        LW_TRY(append_run(ring, &r));
    }
    return LW_OK;
}

struct lw_tape {
    lw_ring ring;
    lw_search search;
    bool marked; /* the next token gets `mark` */
    lw_segment_mark mark;
    lw_status failure;
    char message[LW_ERROR_BYTES];
};

size_t lw_tape_resident_bytes(void)
{
    return sizeof(lw_tape);
}

lw_status lw_tape_create(lw_tape **out, const lw_tokenizer *tokenizer, const char *folder, uint64_t limit)
{
    *out = NULL;
    if (limit < LW_TAPE_LEAST_LIMIT) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the tape's limit is %" PRIu64 " bytes, and must be at least %d",
                       limit, LW_TAPE_LEAST_LIMIT);
    }
    lw_tape *tape = lw_alloc(1, sizeof *tape);
    if (!tape) {
        return LW_ERROR_MEMORY;
    }
    explicit_bzero(tape, sizeof *tape); /* makes it resident, so that the process does not grow later */
    lw_status status = lw_store_open(&tape->ring.store, "tape", folder);
    if (status == LW_OK) {
        status = lw_stemmer_open(&tape->ring.draft.stemmer);
    }
    if (status != LW_OK) {
        lw_tape_free(tape);
        return status;
    }
    tape->ring.slots = limit / LW_SEGMENT_BYTES;
    tape->ring.draft.vocabulary = &tokenizer->vocabulary;
    lw_tape_clear(tape);
    *out = tape;
    return LW_OK;
}

void lw_tape_free(lw_tape *tape)
{
    if (tape) {
        lw_store_close(&tape->ring.store);
        lw_stemmer_close(&tape->ring.draft.stemmer);
        free(tape);
    }
}

void lw_tape_clear(lw_tape *tape)
{
    lw_ring_restart(&tape->ring, 0);
    tape->marked = false;
    tape->failure = LW_OK;
}

uint64_t lw_tape_start(const lw_tape *tape)
{
    return tape->ring.start;
}

uint64_t lw_tape_end(const lw_tape *tape)
{
    return lw_ring_end(&tape->ring);
}

uint64_t lw_tape_file_bytes(const lw_tape *tape)
{
    return tape->ring.store.bytes;
}

static lw_status check_sound(const lw_tape *tape)
{
    return tape->failure == LW_OK ? LW_OK : LW_FAIL(tape->failure, "%s", tape->message);
}

/* After a change that failed, positions on the tape would no longer be those of the caller. */
static lw_status remember(lw_tape *tape, lw_status status)
{
    if (status != LW_OK) {
        tape->failure = status;
        (void)snprintf(tape->message, sizeof tape->message, "%s", lw_last_error());
    }
    return status;
}

static lw_status check_range(const lw_tape *tape, uint64_t start, size_t count)
{
    LW_TRY(check_sound(tape));
    uint64_t end = lw_tape_end(tape);
    if (start < lw_tape_start(tape) || start > end || count > end - start) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%zu tokens at %" PRIu64 " are not on the tape, which holds %" PRIu64 " to %" PRIu64,
                       count, start, lw_tape_start(tape), end);
    }
    return LW_OK;
}

lw_status lw_tape_append(lw_tape *tape, const lw_token *tokens, size_t count)
{
    LW_TRY(check_sound(tape));
    for (size_t i = 0; i < count; i++) {
        if (tokens[i] < 0 || tokens[i] >= LW_MAX_TOKENS) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "the tape cannot hold token %d", tokens[i]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        LW_TRY(
            remember(tape, lw_ring_append_token(&tape->ring, tokens[i], tape->marked ? &tape->mark : NULL)));
        tape->marked = false;
    }
    return LW_OK;
}

void lw_tape_mark(lw_tape *tape, const char *source, uint64_t first_line)
{
    size_t length = lw_utf8_fit(source, strnlen(source, LW_TAPE_NAME_BYTES), LW_TAPE_NAME_BYTES - 1);
    memcpy(tape->mark.source, source, length);
    tape->mark.source[length] = '\0';
    tape->mark.line = first_line;
    tape->marked = true;
}

lw_status lw_tape_cut(lw_tape *tape, uint64_t position)
{
    LW_TRY(check_sound(tape));
    if (position > lw_tape_end(tape)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "cannot cut the tape at %" PRIu64 ": it ends at %" PRIu64, position,
                       lw_tape_end(tape));
    }
    tape->marked = false;
    return position == lw_tape_end(tape) ? LW_OK : remember(tape, lw_ring_cut(&tape->ring, position));
}

lw_status lw_tape_read(lw_token *out, lw_tape *tape, uint64_t start, size_t count)
{
    LW_TRY(check_range(tape, start, count));
    lw_tape_frame *frames = (lw_tape_frame *)out;
    LW_TRY(lw_ring_read(frames, &tape->ring, start, count));
    for (size_t i = 0; i < count; i++) {
        out[i] = lw_tape_frame_token(frames[i]);
    }
    return LW_OK;
}

lw_status lw_tape_save(lw_archive *archive, lw_tape *tape)
{
    LW_TRY(check_sound(tape));
    return save_runs(archive, &tape->ring);
}

lw_status lw_tape_load(lw_archive *archive, lw_tape *tape, uint64_t end, size_t vocab)
{
    return remember(tape, load_runs(archive, &tape->ring, end, lw_min(vocab, LW_MAX_TOKENS)));
}

/* Finds the lines and the tokens of the first and the last byte that is not a line break, if there is any. */
static lw_status find_lines(lw_tape_origin *origin, lw_tape_range *inked, lw_ring *ring, lw_tape_range range,
                            uint64_t line)
{
    origin->first_line = origin->last_line = line;
    bool begun = false;
    for (uint64_t at = range.start; at < range.end;) {
        lw_tape_frame frames[LW_CHUNK_FRAMES];
        size_t count = lw_min(LW_CHUNK_FRAMES, range.end - at);
        LW_TRY(lw_ring_read(frames, ring, at, count));
        for (size_t i = 0; i < count; i++, at++) {
            if (frames[i] & LW_FRAME_MARKED && at > range.start) {
                return LW_OK;
            }
            lw_string text = lw_tape_frame_text(ring->draft.vocabulary, frames[i]);
            for (const char *c = text.text; c < text.text + text.length; c++) {
                if (*c == '\n') {
                    line++;
                } else if (*c != '\r') {
                    origin->first_line = begun ? origin->first_line : line;
                    origin->last_line = line;
                    *inked = (lw_tape_range){begun ? inked->start : at, at + 1};
                    begun = true;
                }
            }
        }
    }
    return LW_OK;
}

lw_status lw_tape_describe(lw_tape_origin *out, lw_tape *tape, uint64_t start, size_t count)
{
    LW_TRY(check_range(tape, start, count));
    if (count == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "an empty range of the tape has no source");
    }
    lw_segment_mark mark;
    LW_TRY(lw_ring_locate(&mark, &tape->ring, start));
    lw_tape_range inked = {start, start + 1};
    LW_TRY(find_lines(out, &inked, &tape->ring, (lw_tape_range){start, start + count}, mark.line));
    LW_TRY(inked.start > start ? lw_ring_locate(&mark, &tape->ring, inked.start) : LW_OK);
    memcpy(out->source, mark.source, sizeof out->source);
    LW_TRY(lw_ring_locate(&mark, &tape->ring, inked.end - 1));
    lw_extend_source(out->source, sizeof out->source, mark.source);
    return LW_OK;
}

lw_status lw_tape_find_mark(uint64_t *out, lw_tape *tape, uint64_t before)
{
    LW_TRY(check_sound(tape));
    lw_tape_range block;
    LW_TRY(lw_ring_find_landmark(&block, &tape->ring, LW_LANDMARK_MARK, (lw_tape_range){0, before}));
    *out = block.start;
    return LW_OK;
}

lw_status lw_tape_look_up(lw_tape_found *out, lw_tape *tape, const lw_tape_query *query)
{
    *out = (lw_tape_found){0};
    LW_TRY(check_sound(tape));
    return lw_search_run(out, &tape->search, &tape->ring, query);
}
