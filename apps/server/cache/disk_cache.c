#include "server/cache/disk_cache.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "stream/stream.h"

typedef struct path {
    char text[PATH_MAX + 128];
} path;

/* "FOLDER/POSITION-DIGEST.state" */
static path path_of(const server_disk_cache *disk, const server_key *key)
{
    char digits[2 * SERVER_DIGEST_BYTES + 1];
    for (size_t i = 0; i < SERVER_DIGEST_BYTES; i++) {
        (void)snprintf(digits + 2 * i, sizeof digits - 2 * i, "%02x", key->digest[i]);
    }
    path out;
    (void)snprintf(out.text, sizeof out.text, "%s/%zu-%s.state", disk->folder, key->position, digits);
    return out;
}

static bool parse_name(server_key *key, const server_disk_cache *disk, const char *text)
{
    char *dash = NULL;
    key->position = strtoull(text, &dash, 10);
    if (strlen(dash) <= (size_t)2 * SERVER_DIGEST_BYTES) {
        return false;
    }
    for (size_t i = 0; i < SERVER_DIGEST_BYTES; i++) {
        const char digits[] = {dash[1 + 2 * i], dash[2 + 2 * i], '\0'};
        key->digest[i] = (uint8_t)strtoul(digits, NULL, 16);
    }
    return strcmp(path_of(disk, key).text + strlen(disk->folder) + 1, text) == 0;
}

lw_status server_disk_cache_open(server_disk_cache *out, const char *folder)
{
    *out = (server_disk_cache){.folder = folder};
    if (mkdir(folder, 0700) == 0 || errno == EEXIST) {
        out->listing = opendir(folder);
    }
    if (!out->listing || access(folder, W_OK | X_OK) != 0) {
        return LW_FAIL(LW_ERROR_IO, "%s: cannot keep states there: %s", folder, strerror(errno));
    }
    /* A file system that has no locks is used all the same. */
    if (flock(dirfd(out->listing), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        return LW_FAIL(LW_ERROR_IO, "%s: another server is keeping its states there", folder);
    }
    return LW_OK;
}

void server_disk_cache_close(server_disk_cache *disk)
{
    if (disk->listing) {
        closedir(disk->listing);
    }
}

static bool measure(uint64_t *bytes, const server_disk_cache *disk, const server_key *key)
{
    struct stat facts;
    bool is_file = stat(path_of(disk, key).text, &facts) == 0 && S_ISREG(facts.st_mode);
    *bytes = is_file ? (uint64_t)facts.st_size : 0;
    return *bytes > 0;
}

bool server_disk_cache_next(server_key *key, uint64_t *bytes, server_disk_cache *disk)
{
    for (struct dirent *item = readdir(disk->listing); item; item = readdir(disk->listing)) {
        if (parse_name(key, disk, item->d_name) && measure(bytes, disk, key)) {
            return true;
        }
    }
    return false;
}

lw_status server_disk_cache_put(uint64_t *bytes, const server_disk_cache *disk, const server_key *key,
                                const lw_snapshot *snapshot)
{
    *bytes = 0;
    LW_TRY(lw_snapshot_save(snapshot, path_of(disk, key).text));
    (void)measure(bytes, disk, key);
    return LW_OK;
}

lw_status server_disk_cache_get(lw_snapshot **out, const server_disk_cache *disk, const server_key *key,
                                const lw_model *model)
{
    path file = path_of(disk, key);
    LW_TRY(lw_snapshot_load(out, model, file.text));
    if ((*out)->copy->tokens != key->position) {
        lw_snapshot_free(*out);
        *out = NULL;
        return LW_FAIL(LW_ERROR_FORMAT, "%s: it is not the state that its name says", file.text);
    }
    return LW_OK;
}

void server_disk_cache_remove(const server_disk_cache *disk, const server_key *key)
{
    (void)unlink(path_of(disk, key).text);
}
