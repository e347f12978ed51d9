#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"

lw_status lw_fail_to_open(const char *path, int error)
{
    bool dangles = error == ENOENT && lw_is_there(path);
    return LW_FAIL(LW_ERROR_IO, "%s: %s", path,
                   dangles ? "a link to a file that is not there" : strerror(error));
}

static lw_status open_regular(lw_file *file, const char *path)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat about;
    if (file->descriptor < 0 || fstat(file->descriptor, &about) != 0) {
        return lw_fail_to_open(path, errno);
    }
    if (!S_ISREG(about.st_mode)) {
        return LW_FAIL(LW_ERROR_IO, "%s: not a regular file", path);
    }
    file->size = (uint64_t)about.st_size;
    file->path = lw_format("%s", path);
    return file->path ? LW_OK : LW_ERROR_MEMORY;
}

lw_status lw_file_open(lw_file **out, const char *path)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = open_regular(*out, path);
    if (status != LW_OK) {
        lw_file_close(*out);
        *out = NULL;
    }
    return status;
}

void lw_file_close(lw_file *file)
{
    if (!file) {
        return;
    }
    if (file->descriptor >= 0) {
        close(file->descriptor);
    }
    free(file->path);
    free(file);
}

lw_status lw_file_read(void *out, const lw_file *file, uint64_t offset, size_t bytes)
{
    size_t done = 0;
    while (done < bytes) {
        ssize_t got = pread(file->descriptor, (char *)out + done, bytes - done, (off_t)(offset + done));
        if (got > 0) {
            done += (size_t)got;
        } else if (got == 0) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: the file is cut off before byte %" PRIu64, file->path,
                           offset + bytes);
        } else if (errno != EINTR) {
            return LW_FAIL(LW_ERROR_IO, "%s: %s", file->path, strerror(errno));
        }
    }
    return LW_OK;
}

ssize_t lw_file_part_read(void *out, lw_file_part *part, size_t bytes)
{
    ssize_t got =
        pread(part->descriptor, out, bytes < part->length ? bytes : part->length, (off_t)part->start);
    if (got > 0) {
        part->start += (uint64_t)got;
        part->length -= (uint64_t)got;
    }
    return got;
}

static lw_status read_whole(char **out, const lw_file *file, size_t limit)
{
    if (file->size > limit) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %" PRIu64 " bytes, where the limit is %zu", file->path,
                       file->size, limit);
    }
    *out = lw_alloc(file->size + 1, 1);
    return *out ? lw_file_read(*out, file, 0, file->size) : LW_ERROR_MEMORY;
}

lw_status lw_file_read_all(char **out, size_t *length, const char *path, size_t limit)
{
    *out = NULL;
    lw_file *file = NULL;
    LW_TRY(lw_file_open(&file, path));
    *length = file->size;
    lw_status status = read_whole(out, file, limit);
    lw_file_close(file);
    if (status != LW_OK) {
        free(*out);
        *out = NULL;
    }
    return status;
}

int lw_write_at(int descriptor, uint64_t offset, const void *data, size_t bytes)
{
    /* To write past this limit raises SIGXFSZ, and a library must leave signals to its program. */
    struct rlimit most;
    if (getrlimit(RLIMIT_FSIZE, &most) == 0 && offset + bytes > most.rlim_cur) {
        return EFBIG;
    }
    for (size_t done = 0; done < bytes;) {
        ssize_t put = pwrite(descriptor, (const char *)data + done, bytes - done, (off_t)(offset + done));
        if (put > 0) {
            done += (size_t)put;
        } else if (put == 0 || errno != EINTR) {
            return put == 0 ? ENOSPC : errno;
        }
    }
    return 0;
}

bool lw_is_there(const char *path)
{
    struct stat about;
    return lstat(path, &about) == 0;
}

bool lw_is_file(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

bool lw_is_folder(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

bool lw_is_same_path(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return strcmp(a, b) == 0 ||
           (stat(a, &first) == 0 && stat(b, &second) == 0 && lw_is_same_file(&first, &second));
}
