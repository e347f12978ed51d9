#include "archive/archive.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "archive/replacement.h"
#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"

/* As in PNG, it shows a transfer that has changed line ends or dropped the eighth bit. */
#define MAGIC "\x89LWS\r\n\x1A\n"
#define LAST_TAG "DONE"

enum {
    MAGIC_BYTES = 8,
    TAG_BYTES = 4
};

/* The same in every version. */
typedef struct preamble {
    char magic[MAGIC_BYTES];
    uint64_t version;
    uint64_t sum;
} preamble;

/* A section is chunks of one tag: any number that are full, and one that is not. */
typedef struct stored_chunk {
    char tag[TAG_BYTES];
    uint32_t length;
    uint8_t content[LW_ARCHIVE_CHUNK_BYTES + sizeof(uint64_t)]; /* and then its checksum */
} stored_chunk;

struct lw_archive {
    const char *path;
    lw_file *source;        /* when loading */
    lw_replacement *target; /* when saving */
    lw_progress_fn on_progress;
    void *user;
    lw_status status;
    uint64_t version;

    uint64_t offset; /* of the next chunk */
    uint64_t sum;    /* the latest, which seeds the next, so that chunks cannot be lost or swapped */
    size_t taken;    /* of the chunk's content, when loading */
    stored_chunk chunk;
};

static uint64_t sum_of_preamble(const preamble *start)
{
    return XXH3_64bits(start, offsetof(preamble, sum));
}

static size_t summed_bytes(const stored_chunk *c)
{
    return offsetof(stored_chunk, content) + c->length;
}

static lw_status damaged(const lw_archive *a)
{
    return LW_FAIL(LW_ERROR_FORMAT, "%s: the state file is damaged at or after byte %" PRIu64, a->path,
                   a->offset);
}

static lw_status advance(lw_archive *a)
{
    a->offset += summed_bytes(&a->chunk) + sizeof a->sum;
    if (a->on_progress && !a->on_progress(a->user, a->offset, a->source ? a->source->size : 0)) {
        return LW_FAIL(LW_CANCELLED, "%s was cancelled", a->source ? "loading" : "saving");
    }
    return LW_OK;
}

static lw_status read_chunk(lw_archive *a)
{
    stored_chunk *c = &a->chunk;
    a->taken = 0;
    LW_TRY(lw_file_read(c, a->source, a->offset, offsetof(stored_chunk, content)));
    if (c->length > LW_ARCHIVE_CHUNK_BYTES) {
        return damaged(a);
    }
    LW_TRY(lw_file_read(c->content, a->source, a->offset + offsetof(stored_chunk, content),
                        c->length + sizeof a->sum));
    a->sum = XXH3_64bits_withSeed(c, summed_bytes(c), a->sum);
    return memcmp(c->content + c->length, &a->sum, sizeof a->sum) == 0 ? advance(a) : damaged(a);
}

static lw_status write_chunk(lw_archive *a)
{
    stored_chunk *c = &a->chunk;
    a->sum = XXH3_64bits_withSeed(c, summed_bytes(c), a->sum);
    memcpy(c->content + c->length, &a->sum, sizeof a->sum);
    LW_TRY(lw_replacement_append(a->target, c, summed_bytes(c) + sizeof a->sum));
    LW_TRY(advance(a));
    c->length = 0;
    return LW_OK;
}

static bool has_tag(const lw_archive *a, const char *tag)
{
    return memcmp(a->chunk.tag, tag, TAG_BYTES) == 0;
}

static lw_status continue_section(lw_archive *a)
{
    char tag[TAG_BYTES];
    memcpy(tag, a->chunk.tag, TAG_BYTES);
    if (a->chunk.length == LW_ARCHIVE_CHUNK_BYTES) {
        LW_TRY(read_chunk(a));
        if (has_tag(a, tag)) {
            return LW_OK;
        }
    }
    return LW_FAIL(LW_ERROR_FORMAT, "%s: the state file's section %.4s ends too soon", a->path, tag);
}

static lw_status read_bytes(lw_archive *a, uint8_t *out, size_t bytes)
{
    while (bytes > 0) {
        if (a->taken == a->chunk.length) {
            LW_TRY(continue_section(a));
        }
        size_t count = lw_min(bytes, a->chunk.length - a->taken);
        memcpy(out, a->chunk.content + a->taken, count);
        a->taken += count;
        out += count;
        bytes -= count;
    }
    return LW_OK;
}

static lw_status write_bytes(lw_archive *a, const uint8_t *data, size_t bytes)
{
    while (bytes > 0) {
        size_t count = lw_min(bytes, LW_ARCHIVE_CHUNK_BYTES - a->chunk.length);
        memcpy(a->chunk.content + a->chunk.length, data, count);
        a->chunk.length += (uint32_t)count;
        data += count;
        bytes -= count;
        if (a->chunk.length == LW_ARCHIVE_CHUNK_BYTES) {
            LW_TRY(write_chunk(a));
        }
    }
    return LW_OK;
}

void lw_archive_bytes(lw_archive *archive, void *data, size_t bytes)
{
    if (lw_archive_ok(archive)) {
        archive->status =
            archive->source ? read_bytes(archive, data, bytes) : write_bytes(archive, data, bytes);
    }
}

static lw_status find_section(lw_archive *a, const char *tag)
{
    do {
        while (a->chunk.length == LW_ARCHIVE_CHUNK_BYTES) {
            LW_TRY(continue_section(a));
        }
        LW_TRY(read_chunk(a));
    } while (a->chunk.tag[0] >= 'a' && a->chunk.tag[0] <= 'z');
    return has_tag(a, tag) ? LW_OK
                           : LW_FAIL(LW_ERROR_FORMAT, "%s: the state file lacks a section %s", a->path, tag);
}

static lw_status start_section(lw_archive *a, const char *tag)
{
    if (a->chunk.tag[0]) {
        LW_TRY(write_chunk(a));
    }
    memcpy(a->chunk.tag, tag, TAG_BYTES);
    return LW_OK;
}

void lw_archive_section(lw_archive *archive, const char *tag)
{
    if (lw_archive_ok(archive)) {
        archive->status = archive->source ? find_section(archive, tag) : start_section(archive, tag);
    }
}

/* A file that is shorter than the magic has it if it starts alike. */
static lw_status find_magic(bool *found, const lw_file *file)
{
    char magic[MAGIC_BYTES];
    size_t bytes = lw_min(file->size, MAGIC_BYTES);
    LW_TRY(lw_file_read(magic, file, 0, bytes));
    *found = memcmp(magic, MAGIC, bytes) == 0;
    return LW_OK;
}

bool lw_is_archive(const char *path)
{
    lw_file *file = NULL;
    bool found = false;
    if (lw_is_file(path) && lw_file_open(&file, path) == LW_OK) {
        found = file->size >= MAGIC_BYTES && find_magic(&found, file) == LW_OK && found;
        lw_file_close(file);
    }
    return found;
}

static lw_status begin_loading(lw_archive *a)
{
    bool is_state = false;
    LW_TRY(lw_file_open(&a->source, a->path));
    LW_TRY(find_magic(&is_state, a->source));
    if (!is_state || a->source->size == 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %snot a Longwave state file", a->path,
                       is_state ? "empty, and " : "");
    }
    preamble start;
    LW_TRY(lw_file_read(&start, a->source, 0, sizeof start));
    if (start.sum != sum_of_preamble(&start) || start.version == 0) {
        return damaged(a);
    }
    if (start.version > LW_ARCHIVE_VERSION) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: the state file is of version %" PRIu64
                       ", and needs a newer Longwave: this one reads up to version %d",
                       a->path, start.version, LW_ARCHIVE_VERSION);
    }
    a->version = start.version;
    a->sum = start.sum;
    return LW_OK;
}

static lw_status check_replaceable(const char *path)
{
    if (access(path, F_OK) != 0) {
        return LW_OK;
    }
    lw_file *old = NULL;
    bool is_state = false;
    LW_TRY(lw_file_open(&old, path));
    lw_status status = find_magic(&is_state, old);
    lw_file_close(old);
    if (status == LW_OK && !is_state) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: not a Longwave state file, so it was not replaced", path);
    }
    return status;
}

static lw_status begin_saving(lw_archive *a)
{
    LW_TRY(check_replaceable(a->path));
    LW_TRY(lw_replacement_begin(&a->target, a->path));
    a->version = LW_ARCHIVE_VERSION;
    preamble start = {.version = a->version};
    memcpy(start.magic, MAGIC, MAGIC_BYTES);
    a->sum = start.sum = sum_of_preamble(&start);
    return lw_replacement_append(a->target, &start, sizeof start);
}

static void free_archive(lw_archive *a)
{
    lw_file_close(a->source);
    lw_replacement_free(a->target);
    free(a);
}

static lw_status make(lw_archive **out, lw_status (*begin)(lw_archive *), const char *path,
                      lw_progress_fn on_progress, void *user)
{
    *out = NULL;
    if (!path) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the state file's path is NULL");
    }
    lw_archive *a = lw_alloc(1, sizeof *a);
    if (!a) {
        return LW_ERROR_MEMORY;
    }
    a->path = path;
    a->on_progress = on_progress;
    a->user = user;
    a->offset = sizeof(preamble);
    lw_status status = begin(a);
    if (status != LW_OK) {
        free_archive(a);
        return status;
    }
    *out = a;
    return LW_OK;
}

lw_status lw_archive_open(lw_archive **out, const char *path, lw_progress_fn on_progress, void *user)
{
    return make(out, begin_loading, path, on_progress, user);
}

lw_status lw_archive_create(lw_archive **out, const char *path, lw_progress_fn on_progress, void *user)
{
    return make(out, begin_saving, path, on_progress, user);
}

static lw_status end_loading(lw_archive *a)
{
    while (!has_tag(a, LAST_TAG)) {
        LW_TRY(read_chunk(a));
    }
    return a->offset == a->source->size ? LW_OK : damaged(a);
}

static lw_status end_saving(lw_archive *a)
{
    LW_TRY(start_section(a, LAST_TAG));
    LW_TRY(write_chunk(a));
    return lw_replacement_commit(a->target);
}

lw_status lw_archive_close(lw_archive *archive)
{
    lw_status status = archive->status;
    if (status == LW_OK) {
        status = archive->source ? end_loading(archive) : end_saving(archive);
    }
    free_archive(archive);
    return status;
}

bool lw_archive_is_loading(const lw_archive *archive)
{
    return archive->source != NULL;
}

bool lw_archive_ok(const lw_archive *archive)
{
    return archive->status == LW_OK;
}

uint64_t lw_archive_version(const lw_archive *archive)
{
    return archive->version;
}

const char *lw_archive_path(const lw_archive *archive)
{
    return archive->path;
}

bool lw_archive_may_hold(const lw_archive *archive, uint64_t count, size_t item_bytes)
{
    return count <= archive->source->size / item_bytes;
}

bool lw_archive_check(lw_archive *archive, lw_status status)
{
    if (lw_archive_ok(archive)) {
        archive->status = status;
    }
    return lw_archive_ok(archive);
}

bool lw_archive_require(lw_archive *archive, bool holds, const char *what)
{
    if (holds || !lw_archive_ok(archive)) {
        return lw_archive_ok(archive);
    }
    archive->status =
        archive->source
            ? LW_FAIL(LW_ERROR_FORMAT, "%s: the state file is damaged: impossible %s", archive->path, what)
            : LW_FAIL(LW_ERROR_NUMERIC, "cannot save to %s: impossible %s", archive->path, what);
    return false;
}

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields are copied as they are");

bool lw_archive_count(lw_archive *archive, size_t *count, size_t most, const char *what)
{
    bool loading = lw_archive_is_loading(archive);
    uint32_t stored = (uint32_t)*count;
    LW_ARCHIVE_FIELD(archive, stored);
    if (lw_archive_require(archive, stored <= most && (loading || stored == *count), what) && loading) {
        *count = stored;
    }
    return lw_archive_ok(archive);
}

bool lw_archive_flag(lw_archive *archive, bool *flag, const char *what)
{
    size_t count = *flag;
    if (lw_archive_count(archive, &count, 1, what) && lw_archive_is_loading(archive)) {
        *flag = count > 0;
    }
    return lw_archive_ok(archive);
}

bool lw_archive_floats(lw_archive *archive, float *values, size_t count, float least, float most,
                       const char *what)
{
    lw_archive_bytes(archive, values, count * sizeof *values);
    size_t within = 0;
    for (size_t i = 0; i < count; i++) {
        within += values[i] >= least && values[i] <= most;
    }
    return lw_archive_require(archive, within == count, what);
}

bool lw_archive_string(lw_archive *archive, char *text, size_t room, const char *what)
{
    bool loading = lw_archive_is_loading(archive);
    size_t length = loading ? 0 : strlen(text);
    lw_archive_count(archive, &length, room - 1, what);
    if (loading) {
        memset(text, 0, length + 1);
    }
    lw_archive_bytes(archive, text, length);
    return lw_archive_require(archive, strlen(text) == length, what);
}
