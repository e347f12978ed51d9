#include "formats/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"

lw_status lw_folder_each(const char *folder, const char *pattern, lw_name_fn on_name, void *user)
{
    DIR *listing = opendir(folder);
    if (!listing && errno == ENOMEM) {
        return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory to list it", folder);
    }
    if (!listing) {
        return LW_FAIL(LW_ERROR_IO, "%s: %s", folder, strerror(errno));
    }
    lw_status status = LW_OK;
    for (struct dirent *entry = readdir(listing); entry && status == LW_OK; entry = readdir(listing)) {
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0) {
            status = on_name(user, entry->d_name);
        }
    }
    closedir(listing);
    return status;
}

static lw_status keep_first(void *user, const char *name)
{
    char **first = user;
    if (*first && strcmp(*first, name) < 0) {
        return LW_OK;
    }
    free(*first);
    *first = lw_format("%s", name);
    return *first ? LW_OK : LW_ERROR_MEMORY;
}

lw_status lw_folder_first(char **out, const char *folder, const char *pattern)
{
    *out = NULL;
    return lw_folder_each(folder, pattern, keep_first, out);
}

bool lw_folder_has(const char *folder, const char *name)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length > 0 && length < PATH_MAX && lw_is_there(path);
}
