#include "document/ignores.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <git2.h>
#include <git2/sys/repository.h>

#include "base/error.h"
#include "base/memory.h"

/* Another user's repository is as safe to read as one's own, since nothing in it is run. */
static void prepare(void)
{
    git_libgit2_init();
#if LIBGIT2_VER_MAJOR > 1 || LIBGIT2_VER_MINOR >= 5
    git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
#endif
}

static lw_status check(int result, const char *folder)
{
    const git_error *error = git_error_last();
    return result >= 0 ? LW_OK
                       : LW_FAIL(LW_ERROR_IO, "%s: cannot tell what git ignores: %s", folder,
                                 error ? error->message : "libgit2 has failed");
}

static lw_status open_repository(lw_ignores *out, const char *real, const char *folder)
{
    git_repository *found = NULL;
    const char *top = git_repository_open_ext(&found, real, 0, NULL) == 0 ? git_repository_workdir(found) : NULL;
    size_t length = top ? strlen(top) - 1 : 0;
    if (top && strncmp(real, top, length) == 0 && git_repository_index(&out->index, found) == 0) {
        out->repository = found;
        out->prefix = lw_format("%s%s", real + length + (real[length] == '/'), real[length] ? "/" : "");
    } else {
        git_repository_free(found);
        LW_TRY(check(git_repository_new(&out->repository), folder));
        LW_TRY(check(git_repository_set_workdir(out->repository, real, 0), folder));
        out->prefix = lw_format("%s", "");
    }
    return out->prefix ? LW_OK : LW_ERROR_MEMORY;
}

lw_status lw_ignores_open(lw_ignores *out, const char *folder)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    *out = (lw_ignores){0};
    char *real = realpath(folder, NULL);
    lw_status status =
        real ? open_repository(out, real, folder) : LW_FAIL(LW_ERROR_IO, "%s: %s", folder, strerror(errno));
    free(real);
    LW_TRY(status);
    bool is_ignored = false;
    LW_TRY(*out->prefix ? lw_ignores_test(&is_ignored, out, "", false) : LW_OK);
    if (is_ignored) {
        lw_ignores_close(out);
    }
    return LW_OK;
}

void lw_ignores_close(lw_ignores *ignores)
{
    git_index_free(ignores->index);
    git_repository_free(ignores->repository);
    free(ignores->prefix);
    *ignores = (lw_ignores){0};
}

lw_status lw_ignores_test(bool *out, const lw_ignores *ignores, const char *path, bool is_folder)
{
    *out = false;
    if (!ignores->repository) {
        return LW_OK;
    }
    char *whole = lw_format("%s%s%s", ignores->prefix, path, is_folder ? "/" : "");
    LW_TRY(whole ? LW_OK : LW_ERROR_MEMORY);
    size_t place = 0;
    bool is_tracked = ignores->index && (whole[strlen(whole) - 1] == '/' ? git_index_find_prefix : git_index_find)(
                                            &place, ignores->index, whole) == 0;
    int is_ignored = 0;
    int result = is_tracked ? 0 : git_ignore_path_is_ignored(&is_ignored, ignores->repository, whole);
    free(whole);
    *out = is_ignored;
    return check(result, path);
}
