#include "formats/stand_in.h"

#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"

enum {
    HEAD_BYTES = 256
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static lw_status refuse_stand_in(const lw_file *file)
{
    if (file->size == 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the file is empty; download it again", file->path);
    }
    char head[HEAD_BYTES + 1] = {0};
    LW_TRY(lw_file_read(head, file, 0, lw_min(file->size, HEAD_BYTES)));

    const char *text = head + strspn(head, LW_UTF8_MARK " \t\r\n");
    if (starts_with(text, "version https://git-lfs")) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: a Git LFS pointer, not the file itself; run `git lfs pull`",
                       file->path);
    }
    if (starts_with(text, "<!doctype html") || starts_with(text, "<html")) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: an HTML page, not the file itself; download the raw file",
                       file->path);
    }
    return LW_OK;
}

lw_status lw_open_genuine(lw_file **out, const char *path)
{
    LW_TRY(lw_file_open(out, path));
    lw_status status = refuse_stand_in(*out);
    if (status != LW_OK) {
        lw_file_close(*out);
        *out = NULL;
    }
    return status;
}

lw_status lw_read_genuine(char **out, size_t *length, const char *path, size_t limit)
{
    lw_file *file = NULL;
    LW_TRY(lw_open_genuine(&file, path));
    lw_file_close(file);
    return lw_file_read_all(out, length, path, limit);
}
