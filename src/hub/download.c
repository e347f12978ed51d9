#include "hub/download.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/error.h"
#include "formats/gguf.h"

enum {
    FIRST_LOOK_BYTES = 64 << 10
};

/* A blob on its way. */
typedef struct draft {
    lw_cache_path path;
    int descriptor;
} draft;

static bool has_size(const char *path, uint64_t size)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && (uint64_t)about.st_size == size;
}

static lw_status write_draft(void *user, uint64_t offset, const void *data, size_t bytes)
{
    const draft *d = user;
    size_t done = 0;
    while (done < bytes) {
        ssize_t wrote =
            pwrite(d->descriptor, (const char *)data + done, bytes - done, (off_t)(offset + done));
        if (wrote > 0) {
            done += (size_t)wrote;
        } else if (wrote == 0 || errno != EINTR) {
            return lw_cache_write_failure(d->path.text, wrote == 0 ? ENOSPC : errno);
        }
    }
    return LW_OK;
}

static lw_status require_space(const draft *d, const lw_cache *cache, const lw_report *report)
{
    /* Some network file systems report no blocks at all. */
    struct statvfs disk;
    if (fstatvfs(d->descriptor, &disk) != 0 || disk.f_blocks == 0) {
        return LW_OK;
    }
    double needed = (double)(report->total - report->done);
    double available = (double)disk.f_bavail * (double)disk.f_frsize;
    if (needed > available) {
        return LW_FAIL(LW_ERROR_IO,
                       "%s: %.1f MB needed, %.1f MB free in %s; free some space and run again, or set "
                       "HF_HUB_CACHE to a folder on another disk",
                       report->file, needed / 1e6, available / 1e6, cache->root);
    }
    return LW_OK;
}

/* Adds what the draft lacks. */
static lw_status complete_draft(draft *d, const lw_cache *cache, lw_remote *remote,
                                const lw_remote_file *file, lw_report *report)
{
    struct stat about;
    if (fstat(d->descriptor, &about) != 0) {
        return lw_cache_write_failure(d->path.text, errno);
    }
    report->done = (uint64_t)about.st_size;
    if (report->done > file->size) {
        report->done = 0;
        if (ftruncate(d->descriptor, 0) != 0) {
            return lw_cache_write_failure(d->path.text, errno);
        }
    }
    LW_TRY(require_space(d, cache, report));
    LW_TRY(lw_remote_read(&(lw_remote_sink){write_draft, d}, remote, file, report));

    /* Otherwise a power cut could leave the final name on a file with holes. */
    return fsync(d->descriptor) == 0 ? LW_OK : lw_cache_write_failure(d->path.text, errno);
}

/* Makes the blob, unless the bytes turn out to be wrong. */
static lw_status try_blob(bool *intact, const lw_cache *cache, lw_remote *remote, const lw_remote_file *file,
                          lw_report *report)
{
    draft d = {.path = lw_cache_at(cache, "blobs/%s.incomplete", file->etag.hex)};
    d.descriptor = open(d.path.text, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (d.descriptor < 0) {
        return lw_cache_write_failure(d.path.text, errno);
    }
    lw_status status = complete_draft(&d, cache, remote, file, report);
    close(d.descriptor);
    if (status == LW_OK) {
        status = lw_checksum_matches(intact, d.path.text, &file->etag, report);
    }

    lw_cache_path blob = lw_cache_at(cache, "blobs/%s", file->etag.hex);
    if (status == LW_OK && *intact) {
        return rename(d.path.text, blob.text) == 0 ? LW_OK : lw_cache_write_failure(blob.text, errno);
    }
    if (status == LW_OK || report->done == 0) {
        unlink(d.path.text); /* there is nothing in it to resume from */
    }
    return status;
}

static lw_status fetch_blob(const lw_cache *cache, lw_remote *remote, const lw_remote_file *file,
                            lw_report *report)
{
    bool intact = false;
    LW_TRY(try_blob(&intact, cache, remote, file, report));
    if (!intact) {
        /* The fault may lie in what an earlier run left. */
        lw_report_note(remote->options, "%s: the checksum is wrong; downloading it again", file->name);
        LW_TRY(try_blob(&intact, cache, remote, file, report));
    }
    if (!intact) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: %s: the checksum was wrong twice; check HF_ENDPOINT and any proxy", remote->name,
                       file->name);
    }
    return LW_OK;
}

static lw_status download_locked(const lw_cache *cache, lw_remote *remote, const lw_remote_file *file,
                                 lw_report *report)
{
    /* Whoever had the lock before may have done it all. */
    lw_cache_path entry = lw_cache_file(cache, &file->commit, file->name);
    if (has_size(entry.text, file->size)) {
        return LW_OK;
    }
    lw_cache_path blob = lw_cache_at(cache, "blobs/%s", file->etag.hex);
    if (!has_size(blob.text, file->size)) {
        LW_TRY(fetch_blob(cache, remote, file, report));
    }
    return lw_cache_link(cache, &file->commit, file->name, &file->etag);
}

lw_status lw_download(const lw_cache *cache, lw_remote *remote, const lw_remote_file *file)
{
    lw_cache_path entry = lw_cache_file(cache, &file->commit, file->name);
    if (has_size(entry.text, file->size)) {
        return LW_OK;
    }
    LW_TRY(lw_cache_prepare(cache, &file->commit));

    lw_report report = {.options = remote->options, .file = file->name, .total = file->size};
    int lock = -1;
    LW_TRY(lw_cache_lock(&lock, cache, &file->etag, &report));
    lw_status status = download_locked(cache, remote, file, &report);
    close(lock);
    return status;
}

/* A header states no length of its own, so it is parsed each time that it has grown by half. */
typedef struct gguf_head {
    draft draft;
    uint64_t size; /* of the whole file */
    uint64_t next_look;
    bool whole;
} gguf_head;

static lw_status write_head(void *user, uint64_t offset, const void *data, size_t bytes)
{
    gguf_head *h = user;
    LW_TRY(write_draft(&h->draft, offset, data, bytes));
    uint64_t end = offset + bytes;
    if (end < h->next_look && end < h->size) {
        return LW_OK;
    }
    h->next_look = end + end / 2;
    LW_TRY(lw_gguf_has_header(&h->whole, h->draft.path.text));
    return h->whole ? LW_CANCELLED : LW_OK;
}

/* It takes no lock, since two writers put the same bytes at the same offsets. */
lw_status lw_download_head(const lw_cache *cache, lw_remote *remote, const lw_remote_file *file)
{
    gguf_head h = {.draft.path = lw_cache_head(cache, &file->commit, file->name),
                   .size = file->size,
                   .next_look = FIRST_LOOK_BYTES};
    const char *path = h.draft.path.text;
    LW_TRY(lw_cache_prepare(cache, &file->commit)); /* the Python client expects a snapshot for each ref */
    LW_TRY(lw_cache_make_parents(h.draft.path));
    h.draft.descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (h.draft.descriptor < 0) {
        return lw_cache_write_failure(path, errno);
    }
    lw_report report = {.options = remote->options, .file = file->name, .total = file->size};
    lw_status status = lw_remote_read(&(lw_remote_sink){write_head, &h}, remote, file, &report);
    close(h.draft.descriptor);
    if (h.whole) {
        return LW_OK;
    }
    unlink(path);
    LW_TRY(status);
    return LW_FAIL(LW_ERROR_FORMAT, "%s: %s is cut off inside its header", remote->name, file->name);
}
