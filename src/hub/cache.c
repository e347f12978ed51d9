#include "hub/cache.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "formats/folder.h"
#include "hub/settings.h"

#define MODEL_PREFIX "models--"

enum {
    ROOM_BELOW_ROOT = 1024, /* more than the longest path inside the cache */
    MAX_REF_BYTES = 4096
};

static const double lock_poll_seconds = 0.05;

lw_status lw_cache_open(lw_cache *cache, const char *name, const char *revision)
{
    cache->revision = revision;
    int org = (int)strcspn(name, "/");
    (void)snprintf(cache->model, sizeof cache->model, MODEL_PREFIX "%.*s--%s", org, name, name + org + 1);
    LW_TRY(lw_settings_cache(&cache->root));
    if (strlen(cache->root) > PATH_MAX - ROOM_BELOW_ROOT) {
        return LW_FAIL(LW_ERROR_IO, "%.60s...: the path is too long for a cache; set HF_HUB_CACHE",
                       cache->root);
    }
    return LW_OK;
}

void lw_cache_close(lw_cache *cache)
{
    free(cache->root);
    cache->root = NULL;
}

bool lw_cache_parse_folder(lw_name *out, const char *folder)
{
    if (strncmp(folder, MODEL_PREFIX, strlen(MODEL_PREFIX)) != 0) {
        return false;
    }
    const char *org = folder + strlen(MODEL_PREFIX);
    const char *gap = strstr(org, "--");
    if (!gap || strchr(org, ':')) {
        return false;
    }
    char name[NAME_MAX + 1];
    (void)snprintf(name, sizeof name, "%.*s/%s", (int)(gap - org), org, gap + strlen("--"));
    return lw_name_parse(out, name);
}

lw_cache_path lw_cache_folder(const lw_cache *cache)
{
    lw_cache_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", cache->root, cache->model);
    return path;
}

const char *lw_cache_split_path(lw_digest *commit, const char *path, const char *folder)
{
    if (strncmp(path, folder, strlen(folder)) != 0 || path[strlen(folder)] != '/') {
        return NULL;
    }
    path += strlen(folder) + 1;
    size_t length = strcspn(path, "/");
    char hex[NAME_MAX + 1];
    (void)snprintf(hex, sizeof hex, "%.*s", (int)length, path);
    return lw_digest_parse(commit, hex) ? path + length + (path[length] == '/') : NULL;
}

lw_cache_path lw_cache_at(const lw_cache *cache, const char *format, ...)
{
    lw_cache_path path;
    size_t used = (size_t)snprintf(path.text, sizeof path.text, "%s/%s/", cache->root, cache->model);
    va_list arguments;
    va_start(arguments, format);
    used += (size_t)vsnprintf(path.text + used, sizeof path.text - used, format, arguments);
    va_end(arguments);
    assert(used < sizeof path.text);
    return path;
}

lw_cache_path lw_cache_file(const lw_cache *cache, const lw_digest *commit, const char *file)
{
    return lw_cache_at(cache, LW_SNAPSHOTS_FOLDER "/%s/%s", commit->hex, file);
}

lw_cache_path lw_cache_head(const lw_cache *cache, const lw_digest *commit, const char *file)
{
    return lw_cache_at(cache, LW_HEADS_FOLDER "/%s/%s", commit->hex, file);
}

lw_status lw_cache_write_failure(const char *path, int error)
{
    bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
    return LW_FAIL(LW_ERROR_IO, "%s: %s; %s", path, strerror(error),
                   full ? "free some space and run again, or set HF_HUB_CACHE to a folder on another disk"
                        : "set HF_HUB_CACHE to a folder that you can write to");
}

lw_status lw_cache_make_parents(lw_cache_path path)
{
    for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!lw_is_folder(path.text) && mkdir(path.text, 0777) != 0 && errno != EEXIST) {
            return lw_cache_write_failure(path.text, errno);
        }
        *slash = '/';
    }
    return LW_OK;
}

lw_status lw_cache_replace(const lw_cache_path *path, const char *text)
{
    LW_TRY(lw_cache_make_parents(*path));
    char draft[PATH_MAX + 32];
    (void)snprintf(draft, sizeof draft, "%s.%d.tmp", path->text, gettid());
    FILE *file = fopen(draft, "we");
    if (!file) {
        return lw_cache_write_failure(path->text, errno);
    }
    bool written = fputs(text, file) >= 0;
    if (fclose(file) != 0 || !written || rename(draft, path->text) != 0) {
        int error = errno;
        unlink(draft);
        return lw_cache_write_failure(path->text, error);
    }
    return LW_OK;
}

/* Reads up to the first line that is no commit. */
static size_t read_commits(lw_digest *commits, size_t most, const lw_cache_path *path)
{
    char *text = NULL;
    size_t length = 0;
    if (lw_file_read_all(&text, &length, path->text, MAX_REF_BYTES) != LW_OK) {
        return 0;
    }
    size_t count = 0;
    char *rest = text;
    while (rest && count < most && lw_digest_parse(&commits[count], strsep(&rest, "\r\n"))) {
        count++;
    }
    free(text);
    return count;
}

static lw_cache_path ref_path(const lw_cache *cache)
{
    return lw_cache_at(cache, "refs/%s", cache->revision);
}

static lw_cache_path earlier_path(const lw_cache *cache)
{
    return lw_cache_at(cache, LW_OWN_FOLDER "/earlier/%s", cache->revision);
}

bool lw_cache_read_ref(lw_digest *commit, const lw_cache *cache)
{
    lw_cache_path path = ref_path(cache);
    return lw_digest_parse(commit, cache->revision) || read_commits(commit, 1, &path) == 1;
}

size_t lw_cache_read_earlier(lw_digest commits[LW_MAX_EARLIER_COMMITS], const lw_cache *cache)
{
    lw_cache_path path = earlier_path(cache);
    return read_commits(commits, LW_MAX_EARLIER_COMMITS, &path);
}

static lw_status add_earlier(const lw_cache *cache, const lw_digest *commit)
{
    lw_cache_path path = earlier_path(cache);
    lw_digest commits[LW_MAX_EARLIER_COMMITS] = {*commit};
    size_t count = 1 + read_commits(commits + 1, LW_MAX_EARLIER_COMMITS - 1, &path);
    char text[sizeof commits + 1];
    for (size_t i = 0, used = 0; i < count; i++) {
        used += (size_t)snprintf(text + used, sizeof text - used, "%s\n", commits[i].hex);
    }
    return lw_cache_replace(&path, text);
}

lw_status lw_cache_write_ref(const lw_cache *cache, const lw_digest *commit)
{
    lw_digest current;
    if (lw_cache_read_ref(&current, cache)) {
        if (strcmp(current.hex, commit->hex) == 0) {
            return LW_OK;
        }
        LW_TRY(add_earlier(cache, &current));
    }
    lw_cache_path path = ref_path(cache);
    return lw_cache_replace(&path, commit->hex); /* the Python client would take a newline as part of it */
}

void lw_cache_mark_absent(const lw_cache *cache, const lw_digest *commit, const char *file)
{
    lw_cache_path path = lw_cache_at(cache, ".no_exist/%s/%s", commit->hex, file);
    (void)lw_cache_replace(&path, "");
}

bool lw_cache_is_absent(const lw_cache *cache, const lw_digest *commit, const char *file)
{
    lw_cache_path path = lw_cache_at(cache, ".no_exist/%s/%s", commit->hex, file);
    return lw_is_file(path.text);
}

lw_status lw_cache_prepare(const lw_cache *cache, const lw_digest *commit)
{
    LW_TRY(lw_cache_make_parents(lw_cache_at(cache, "blobs/")));
    return lw_cache_make_parents(lw_cache_file(cache, commit, ""));
}

/* Some versions of the Python client delete a lock file as they release it, and a lock on a deleted file
 * keeps nobody out. */
static bool is_still_at(int descriptor, const char *path)
{
    struct stat held;
    struct stat named;
    return fstat(descriptor, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

/* Takes the lock otherwise. A file system that has no locks is never busy. */
static bool is_busy(int descriptor, int kind)
{
    return flock(descriptor, kind | LOCK_NB) != 0 && (errno == EWOULDBLOCK || errno == EINTR);
}

/* Leaves the descriptor at -1 if someone else has the lock. */
static lw_status try_lock(int *descriptor, const char *path)
{
    *descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0664);
    if (*descriptor < 0) {
        return lw_cache_write_failure(path, errno);
    }
    (void)fchmod(*descriptor, 0664); /* whatever the umask, so that a group can share the cache */

    /* Where the file system has no locks, go on without: two writers put the same bytes at the same offsets.
     */
    if (is_busy(*descriptor, LOCK_EX) || !is_still_at(*descriptor, path)) {
        close(*descriptor);
        *descriptor = -1;
    }
    return LW_OK;
}

lw_status lw_cache_lock(int *descriptor, const lw_cache *cache, const lw_digest *etag,
                        const lw_report *report)
{
    lw_cache_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/.locks/%s/%s.lock", cache->root, cache->model, etag->hex);
    LW_TRY(lw_cache_make_parents(path));
    LW_TRY(try_lock(descriptor, path.text));
    if (*descriptor < 0) {
        lw_report_note(report->options, "%s: waiting for another process that is downloading it",
                       report->file);
    }
    while (*descriptor < 0) {
        LW_TRY(lw_report_wait(report, lock_poll_seconds));
        LW_TRY(try_lock(descriptor, path.text));
    }
    return LW_OK;
}

lw_status lw_cache_hold(int *descriptor, const lw_cache *cache, const lw_report *report)
{
    lw_cache_path path = lw_cache_at(cache, "%s", "");
    for (;;) {
        LW_TRY(lw_cache_make_parents(path));
        int folder = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0 && (errno != ENOENT || lw_is_there(lw_cache_folder(cache).text))) {
            return lw_cache_write_failure(path.text, errno);
        }
        if (folder >= 0 && !is_busy(folder, LOCK_SH) && is_still_at(folder, path.text)) {
            *descriptor = folder;
            return LW_OK;
        }
        if (folder >= 0) {
            close(folder);
        }
        LW_TRY(lw_report_wait(report, lock_poll_seconds));
    }
}

static lw_status stop_if_locked(void *folder, const char *name)
{
    int descriptor = openat(*(const int *)folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) {
        return LW_OK;
    }
    bool busy = is_busy(descriptor, LOCK_SH);
    close(descriptor);
    return busy ? LW_CANCELLED : LW_OK;
}

/* The Python client does not hold the folder, and shows only by the lock of a blob. */
bool lw_cache_take_over(const lw_cache *cache, int folder)
{
    if (is_busy(folder, LOCK_EX)) {
        return false;
    }
    lw_cache_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/.locks/%s", cache->root, cache->model);
    int locks = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (locks < 0) {
        return true;
    }
    bool busy = lw_folder_each(path.text, "*.lock", stop_if_locked, &locks) == LW_CANCELLED;
    close(locks);
    return !busy;
}

lw_status lw_cache_link(const lw_cache *cache, const lw_digest *commit, const char *file,
                        const lw_digest *etag)
{
    lw_cache_path link = lw_cache_file(cache, commit, file);
    LW_TRY(lw_cache_make_parents(link));
    char target[PATH_MAX];
    size_t used = 0;
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/')) {
        used += (size_t)snprintf(target + used, sizeof target - used, "../");
    }
    (void)snprintf(target + used, sizeof target - used, "../../blobs/%s", etag->hex);

    unlink(link.text); /* a dangling link, or a damaged copy */
    if (symlink(target, link.text) == 0 || errno == EEXIST) {
        return LW_OK;
    }
    /* On a file system without links, such as exFAT, the snapshot holds the file itself. */
    lw_cache_path blob = lw_cache_at(cache, "blobs/%s", etag->hex);
    if ((errno == EPERM || errno == EOPNOTSUPP) && rename(blob.text, link.text) == 0) {
        return LW_OK;
    }
    return lw_cache_write_failure(link.text, errno);
}
