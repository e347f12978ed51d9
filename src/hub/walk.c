#include "hub/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "hub/name.h"

enum {
    MOST_DEPTH = LW_FILE_NAME_BYTES /* more folders than a path that was downloaded can have */
};

typedef struct walker {
    const char *shown;
    lw_cache_fn visit;
    void *user;
    dev_t device;
    size_t depth;
} walker;

static lw_status fail(const walker *w, const char *path, int error)
{
    return LW_FAIL(LW_ERROR_IO, "%s/%s: %s", w->shown, path, strerror(error));
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than MOST_DEPTH */
static lw_status walk_folder(walker *w, int parent, const char *name, const char *path);

/* What a download has renamed meanwhile is passed over. */
static lw_status walk_entry(walker *w, lw_cache_entry *entry)
{
    if (fstatat(entry->folder, entry->name, &entry->about, AT_SYMLINK_NOFOLLOW) != 0) {
        return errno == ENOENT ? LW_OK : fail(w, entry->path, errno);
    }
    if (S_ISDIR(entry->about.st_mode) && entry->about.st_dev == w->device && w->depth < MOST_DEPTH) {
        LW_TRY(walk_folder(w, entry->folder, entry->name, entry->path));
    }
    return w->visit(w->user, entry);
}

static lw_status walk_folder(walker *w, int parent, const char *name, const char *path)
{
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) {
        return errno == ENOENT ? LW_OK : fail(w, path, errno);
    }
    DIR *listing = fdopendir(descriptor);
    if (!listing) {
        close(descriptor);
        return fail(w, path, ENOMEM);
    }
    w->depth++;
    lw_status status = LW_OK;
    for (struct dirent *found = readdir(listing); found && status == LW_OK; found = readdir(listing)) {
        if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0) {
            char *below = lw_format("%s%s%s", path, *path ? "/" : "", found->d_name);
            lw_cache_entry entry = {.folder = descriptor, .name = found->d_name, .path = below};
            status = below ? walk_entry(w, &entry) : LW_ERROR_MEMORY;
            free(below);
        }
    }
    w->depth--;
    closedir(listing);
    return status;
}

/* NOLINTEND(misc-no-recursion) */

lw_status lw_cache_walk(int folder, const char *shown, lw_cache_fn visit, void *user)
{
    walker w = {.shown = shown, .visit = visit, .user = user};
    struct stat about;
    if (fstat(folder, &about) != 0) {
        return fail(&w, "", errno);
    }
    w.device = about.st_dev;
    return walk_folder(&w, folder, ".", "");
}
