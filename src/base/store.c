#include "base/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

static lw_status fail(const lw_store *store, const char *verb, int cause)
{
    return LW_FAIL(LW_ERROR_IO, "cannot %s the %s in %s: %s", verb, store->name, store->folder,
                   strerror(cause));
}

/* For file systems without O_TMPFILE. */
static int open_and_unlink(const char *folder)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/longwave-tape-XXXXXX", folder) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0 && unlink(path) != 0) {
        int cause = errno;
        close(descriptor);
        errno = cause;
        return -1;
    }
    return descriptor;
}

static lw_status open_in(lw_store *store, const char *folder)
{
    (void)snprintf(store->folder, sizeof store->folder, "%s", folder);
    store->descriptor = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (store->descriptor < 0 && (errno == EOPNOTSUPP || errno == EISDIR || errno == EINVAL)) {
        store->descriptor = open_and_unlink(folder);
    }
    return store->descriptor >= 0 ? LW_OK : fail(store, "create", errno);
}

lw_status lw_store_open(lw_store *store, const char *name, const char *folder)
{
    store->name = name;
    store->bytes = 0;
    if (folder) {
        return open_in(store, folder);
    }
    const char *chosen = getenv("TMPDIR");
    if (chosen && *chosen) {
        return open_in(store, chosen);
    }
    /* /tmp is often in memory, so it comes last. */
    return open_in(store, "/var/tmp") == LW_OK ? LW_OK : open_in(store, "/tmp");
}

void lw_store_close(lw_store *store)
{
    if (store->descriptor >= 0) {
        close(store->descriptor);
    }
}

void lw_store_empty(lw_store *store)
{
    /* If this fails, the old bytes only take up room. */
    if (ftruncate(store->descriptor, 0) == 0) {
        store->bytes = 0;
    }
}

lw_status lw_store_write(lw_store *store, uint64_t offset, const uint8_t *data, size_t bytes)
{
    int cause = lw_write_at(store->descriptor, offset, data, bytes);
    if (cause != 0) {
        return fail(store, "write", cause);
    }
    if (offset + bytes > store->bytes) {
        store->bytes = offset + bytes;
    }
    return LW_OK;
}

lw_status lw_store_read(uint8_t *out, const lw_store *store, uint64_t offset, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(store->descriptor, out + done, bytes - done, (off_t)(offset + done));
        if (got > 0) {
            done += (size_t)got;
        } else if (got == 0) {
            return LW_FAIL(LW_ERROR_FORMAT, "the %s in %s is cut off before byte %" PRIu64, store->name,
                           store->folder, offset + bytes);
        } else if (errno != EINTR) {
            return fail(store, "read", errno);
        }
    }
    return LW_OK;
}

lw_status lw_store_damaged(const lw_store *store, uint64_t offset)
{
    return LW_FAIL(LW_ERROR_FORMAT, "the %s in %s is damaged near byte %" PRIu64, store->name, store->folder,
                   offset);
}
