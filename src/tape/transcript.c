#include "tape/transcript.h"

#include "base/error.h"
#include "base/numbers.h"

enum {
    RUN_TOKENS = 512
};

typedef enum run_kind {
    RUN_PLAIN = 0,
    RUN_MARKED = 1, /* a source starts with it */
    RUN_RESUMED = 2 /* the first on a tape that has lost its start, in the midst of a source */
} run_kind;

typedef struct run {
    size_t kind;
    lw_mark mark; /* unless it is plain */
    size_t count;
    uint32_t tokens[RUN_TOKENS];
} run;

static bool pass_run(lw_archive *archive, run *r, uint64_t left)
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
static lw_status read_run(run *r, lw_reel *reel, uint64_t position)
{
    size_t most = lw_min(RUN_TOKENS, lw_reel_end(reel) - position);
    LW_TRY(lw_reel_read(r->tokens, reel, position, most));
    bool resumed = position > 0 && position == reel->start;
    r->kind = resumed ? RUN_RESUMED : RUN_PLAIN;
    if (r->tokens[0] & LW_FRAME_MARKED) {
        r->kind = RUN_MARKED;
        r->tokens[0] = (uint32_t)lw_frame_token(r->tokens[0]);
    }
    for (r->count = 1; r->count < most && !(r->tokens[r->count] & LW_FRAME_MARKED);) {
        r->count++;
    }
    return r->kind == RUN_PLAIN ? LW_OK : lw_reel_locate(&r->mark, reel, position);
}

lw_status lw_transcript_save(lw_archive *archive, lw_reel *reel)
{
    LW_ARCHIVE_FIELD(archive, reel->start);
    run r = {0};
    for (uint64_t at = reel->start; at < lw_reel_end(reel) && lw_archive_ok(archive); at += r.count) {
        LW_TRY(read_run(&r, reel, at));
        (void)pass_run(archive, &r, r.count);
    }
    return LW_OK;
}

static lw_status append_run(lw_reel *reel, const run *r)
{
    lw_frame first = r->tokens[0] | (r->kind == RUN_MARKED ? LW_FRAME_MARKED : 0U);
    LW_TRY(lw_reel_append(reel, first, r->kind == RUN_PLAIN ? NULL : &r->mark));
    for (size_t i = 1; i < r->count; i++) {
        LW_TRY(lw_reel_append(reel, r->tokens[i], NULL));
    }
    return LW_OK;
}

static bool is_possible(const run *r, const lw_reel *reel, size_t vocab)
{
    size_t known = 0;
    for (size_t i = 0; i < r->count; i++) {
        known += r->tokens[i] < vocab;
    }
    return known == r->count && (r->kind != RUN_RESUMED || lw_reel_end(reel) == reel->start);
}

lw_status lw_transcript_load(lw_archive *archive, lw_reel *reel, uint64_t end, size_t vocab)
{
    uint64_t start = 0;
    LW_ARCHIVE_FIELD(archive, start);
    if (!lw_archive_require(archive, start <= end, "counts on the tape")) {
        return LW_OK;
    }
    lw_reel_restart(reel, start);
    run r = {0};
    while (lw_reel_end(reel) < end && pass_run(archive, &r, end - lw_reel_end(reel)) &&
           lw_archive_require(archive, is_possible(&r, reel, vocab), "tokens on the tape")) {
        LW_TRY(append_run(reel, &r));
    }
    return LW_OK;
}
