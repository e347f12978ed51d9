#include "archive/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"

enum {
    MOST_LINKS = 40, /* as in the kernel */
    SHORT_NAME_BYTES = 32,
    PRIVATE_MODE = 0600
};

struct lw_replacement {
    const char *path;
    int folder;
    char name[PATH_MAX]; /* in the folder, once links have been followed */
    int file;
    uint64_t bytes;
    char temporary[SHORT_NAME_BYTES]; /* the file's name until it is committed */
    bool named;                       /* it has that name now */
    char handle[SHORT_NAME_BYTES];    /* or else this leads to it */
};

static lw_status fail(const lw_replacement *r, int cause)
{
    return LW_FAIL(LW_ERROR_IO, "cannot write %s: %s", r->path, strerror(cause));
}

/* Moves on to the folder of `path`, which is relative to the present one, and keeps its last part. */
static lw_status enter(lw_replacement *r, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (!*name || strlen(path) >= PATH_MAX) {
        return fail(r, *name ? ENAMETOOLONG : ENOENT);
    }
    char folder[PATH_MAX + 1];
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    (void)snprintf(r->name, sizeof r->name, "%s", name);
    int entered = openat(r->folder, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (entered < 0) {
        return fail(r, errno);
    }
    if (r->folder >= 0) {
        close(r->folder);
    }
    r->folder = entered;
    return LW_OK;
}

/* realpath() would not do, since a link may lead to a file that is yet to be made. */
static lw_status follow_links(lw_replacement *r)
{
    LW_TRY(enter(r, r->path));
    for (int links = 0; links < MOST_LINKS; links++) {
        char target[PATH_MAX + 1] = "";
        if (readlinkat(r->folder, r->name, target, PATH_MAX) < 0) {
            return errno == EINVAL || errno == ENOENT ? LW_OK : fail(r, errno);
        }
        LW_TRY(enter(r, target));
    }
    return fail(r, ELOOP);
}

/* A file with no name goes with the process, however that ends. It takes /proc to give it one later. */
static bool open_nameless(lw_replacement *r)
{
    r->file = openat(r->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, PRIVATE_MODE);
    (void)snprintf(r->handle, sizeof r->handle, "/proc/self/fd/%d", r->file);
    if (r->file >= 0 && access(r->handle, F_OK) != 0) {
        close(r->file);
        r->file = -1;
    }
    return r->file >= 0;
}

static lw_status open_file(lw_replacement *r)
{
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, 0) < 0) {
        return fail(r, errno);
    }
    (void)snprintf(r->temporary, sizeof r->temporary, ".longwave-%016" PRIx64, random);
    if (!open_nameless(r)) {
        r->file = openat(r->folder, r->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, PRIVATE_MODE);
        r->named = r->file >= 0;
    }
    return r->file >= 0 ? LW_OK : fail(r, errno);
}

/* Some file systems have no modes or owners, and only root can give a file away. The file then stays private.
 */
static void take_over(int file, const struct stat *old)
{
    bool same_group =
        fchown(file, old->st_uid, old->st_gid) == 0 || fchown(file, (uid_t)-1, old->st_gid) == 0;
    (void)fchmod(file, old->st_mode & (same_group ? ACCESSPERMS : ACCESSPERMS & ~(mode_t)S_IRWXG));
}

static lw_status begin(lw_replacement *r)
{
    /* By the whole path, so that the kernel's rules on following links apply. */
    struct stat old;
    bool exists = stat(r->path, &old) == 0;
    if (exists ? faccessat(AT_FDCWD, r->path, W_OK, AT_EACCESS) != 0 : errno != ENOENT) {
        return fail(r, errno);
    }
    LW_TRY(follow_links(r));
    LW_TRY(open_file(r));
    if (exists) {
        take_over(r->file, &old);
    }
    return LW_OK;
}

lw_status lw_replacement_begin(lw_replacement **out, const char *path)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    **out = (lw_replacement){.path = path, .folder = AT_FDCWD, .file = -1};
    lw_status status = begin(*out);
    if (status != LW_OK) {
        lw_replacement_free(*out);
        *out = NULL;
    }
    return status;
}

lw_status lw_replacement_append(lw_replacement *replacement, const void *data, size_t bytes)
{
    int cause = lw_write_at(replacement->file, replacement->bytes, data, bytes);
    replacement->bytes += bytes;
    return cause == 0 ? LW_OK : fail(replacement, cause);
}

lw_status lw_replacement_commit(lw_replacement *replacement)
{
    lw_replacement *r = replacement;
    if (fsync(r->file) != 0 ||
        (!r->named && linkat(AT_FDCWD, r->handle, r->folder, r->temporary, AT_SYMLINK_FOLLOW) != 0)) {
        return fail(r, errno);
    }
    r->named = renameat(r->folder, r->temporary, r->folder, r->name) != 0;
    /* EINVAL is from a file system that cannot sync a folder. */
    if (r->named || (fsync(r->folder) != 0 && errno != EINVAL)) {
        return fail(r, errno);
    }
    return LW_OK;
}

void lw_replacement_free(lw_replacement *replacement)
{
    if (!replacement) {
        return;
    }
    if (replacement->named) {
        unlinkat(replacement->folder, replacement->temporary, 0);
    }
    if (replacement->file >= 0) {
        close(replacement->file);
    }
    if (replacement->folder >= 0) {
        close(replacement->folder);
    }
    free(replacement);
}
