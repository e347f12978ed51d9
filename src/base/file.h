/* Regular files, read at given offsets. They are never mapped, so one that shrinks is an error, not a crash.
 */
#ifndef LW_BASE_FILE_H
#define LW_BASE_FILE_H

#include <sys/stat.h>
#include <sys/types.h>

#include <longwave/common.h>

typedef struct lw_file {
    char *path;
    uint64_t size;
    int descriptor;
} lw_file;

lw_status lw_file_open(lw_file **out, const char *path);
void lw_file_close(lw_file *file);

/* Some bytes of an open file. */
typedef struct lw_file_part {
    int descriptor;
    uint64_t start;
    uint64_t length;
} lw_file_part;

/* As read(), and takes what it has read off the part's start. */
ssize_t lw_file_part_read(void *out, lw_file_part *part, size_t bytes);

/* Sets the message for that errno of open(), and returns the status. */
lw_status lw_fail_to_open(const char *path, int error);

/* Reads exactly `bytes`, or fails. Several threads may read at once. */
lw_status lw_file_read(void *out, const lw_file *file, uint64_t offset, size_t bytes);

/* The whole file with a NUL after it, to be released with free(). Refuses more than `limit` bytes. */
lw_status lw_file_read_all(char **out, size_t *length, const char *path, size_t limit);

/* Writes all of `bytes` to any open file. Returns 0, or an errno. */
int lw_write_at(int descriptor, uint64_t offset, const void *data, size_t bytes);

/* Also true of a link that leads nowhere, which must not pass for an optional file that was left out. */
bool lw_is_there(const char *path);

/* Both follow symbolic links. */
bool lw_is_file(const char *path);
bool lw_is_folder(const char *path);

static inline bool lw_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* By name, or as one file that exists. */
bool lw_is_same_path(const char *a, const char *b);

#endif
