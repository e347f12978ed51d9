/* A save replaces the file, so the lock is on another beside it. The kernel lets go of that lock however the
 * process ends, and a lock file that is left behind means nothing. */
#include "chat/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/wording.h"

enum {
    MOST_LINKS = 40 /* as in the kernel */
};

static lw_status refuse(const char *path, int cause)
{
    return LW_FAIL(LW_ERROR_IO, "cannot save to %s: %s", path, strerror(cause));
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* All links to one file lead to one lock. realpath() would not do, since the file may be yet to come. */
static char *name_lock(const char *path)
{
    char *target = lw_format("%s", path);
    for (int links = 0; target && links < MOST_LINKS; links++) {
        char link[PATH_MAX + 1] = "";
        if (readlink(target, link, PATH_MAX) < 0) {
            break;
        }
        char *next = lw_format("%.*s%s", link[0] == '/' ? 0 : folder_length(target), target, link);
        free(target);
        target = next;
    }
    char *lock_path =
        target ? lw_format("%.*s.%s.lock", folder_length(target), target, target + folder_length(target))
               : NULL;
    free(target);
    return lock_path;
}

/* Its holder removes a lock file, so one that is no longer there once it is locked does not count. */
static lw_status take(int *out, const char *lock_path, const char *path, const char *read_only)
{
    for (;;) {
        *out = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (*out < 0) {
            return refuse(path, errno);
        }
        /* Where the file system has no locks, lw_state_lock_check() is the only guard. */
        if (flock(*out, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            close(*out);
            return LW_FAIL(LW_ERROR_IO, "%s is in use by another run or chat%s", path,
                           read_only ? lw_phrase_of("; %s can share it", read_only).text : "");
        }
        struct stat held;
        struct stat named;
        if (fstat(*out, &held) != 0 || (stat(lock_path, &named) == 0 && lw_is_same_file(&held, &named))) {
            return LW_OK;
        }
        close(*out);
    }
}

static lw_status check_writable(const char *path, const char *read_only)
{
    struct stat found;
    if (stat(path, &found) != 0) {
        return errno == ENOENT ? LW_OK : refuse(path, errno);
    }
    if (!S_ISREG(found.st_mode)) {
        return LW_FAIL(LW_ERROR_IO, "cannot save to %s: it is not a regular file", path);
    }
    if (access(path, W_OK) != 0) {
        const char *cause = strerror(errno);
        return LW_FAIL(LW_ERROR_IO, "cannot save to %s: %s%s", path, cause,
                       read_only ? lw_phrase_of("; %s goes on from it without saving", read_only).text : "");
    }
    return LW_OK;
}

lw_status lw_state_lock_acquire(lw_state_lock *out, const char *path, const char *read_only)
{
    *out = (lw_state_lock){.path = path};
    LW_TRY(check_writable(path, read_only));
    char *lock_path = name_lock(path);
    lw_status status = lock_path ? take(&out->file, lock_path, path, read_only) : LW_ERROR_MEMORY;
    if (status != LW_OK) {
        free(lock_path);
        return status;
    }
    out->lock_path = lock_path;
    lw_state_lock_renew(out);
    return LW_OK;
}

void lw_state_lock_release(lw_state_lock *lock)
{
    if (lock->lock_path) {
        (void)unlink(lock->lock_path);
        close(lock->file);
        free(lock->lock_path);
    }
    *lock = (lw_state_lock){0};
}

lw_status lw_state_lock_check(const lw_state_lock *lock)
{
    const struct stat *seen = &lock->seen;
    struct stat now;
    bool is_gone = stat(lock->path, &now) != 0;
    if (is_gone ||
        (lw_is_same_file(&now, seen) && now.st_size == seen->st_size &&
         now.st_mtim.tv_sec == seen->st_mtim.tv_sec && now.st_mtim.tv_nsec == seen->st_mtim.tv_nsec)) {
        return LW_OK;
    }
    return LW_FAIL(LW_ERROR_IO, "another program has changed %s meanwhile, so it is not saved over",
                   lock->path);
}

void lw_state_lock_renew(lw_state_lock *lock)
{
    if (stat(lock->path, &lock->seen) != 0) {
        lock->seen = (struct stat){0};
    }
}

uint64_t lw_state_lock_room(const lw_state_lock *lock)
{
    struct statvfs disk;
    bool is_known = fstatvfs(lock->file, &disk) == 0 && disk.f_blocks > 0;
    return is_known ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
}
