/* A state's name shows in a listing of the folder, and its text may be easy to guess. So a tenant's secret is
 * not its key: it is derived from that slowly, and with a salt that only the folder's owner can read. */
#include "server/cache/tenant.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <openssl/evp.h>

#include "base/error.h"
#include "base/file.h"
#include "base/machine.h"
#include "base/memory.h"

/* These are part of the disk cache's format; see docs/formats.md. */
enum {
    SALT_BYTES = 32,
    ITERATIONS = 100000
};

#define SALT_FILE "keys.salt"

/* `salt` is new, and is saved unless the folder has one. One that was cut off is replaced. */
static lw_status keep_salt(uint8_t salt[SALT_BYTES], const char *folder)
{
    char *path = lw_format("%s/" SALT_FILE, folder);
    if (!path) {
        return LW_ERROR_MEMORY;
    }
    uint8_t saved[SALT_BYTES];
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    ssize_t got = file >= 0 ? pread(file, saved, sizeof saved, 0) : -1;
    int error = got < 0 ? errno : 0;
    if (got == SALT_BYTES) {
        memcpy(salt, saved, sizeof saved);
    } else if (got >= 0) {
        error = lw_write_at(file, 0, salt, SALT_BYTES);
    }
    if (file >= 0) {
        close(file);
    }
    lw_status status =
        error == 0 ? LW_OK
                   : LW_FAIL(LW_ERROR_IO, "%s: cannot keep the keys' salt there: %s", path, strerror(error));
    free(path);
    return status;
}

static server_tenancy tenancy_of(server_names keys)
{
    for (size_t i = 1; i < keys.count; i++) {
        if (strcmp(keys.items[i], keys.items[0]) != 0) {
            return SERVER_ONE_OF_KEYS;
        }
    }
    return SERVER_ONLY_KEY;
}

lw_status server_tenants_create(server_tenant **out, const server_settings *settings)
{
    server_names keys = settings->api_keys;
    *out = lw_alloc(keys.count, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    if (keys.count == 0 || settings->is_worker) { /* which is told each request's tenant */
        return LW_OK;
    }
    uint8_t salt[SALT_BYTES];
    LW_TRY(lw_draw_random(salt, sizeof salt));
    LW_TRY(settings->pool_folder ? keep_salt(salt, settings->pool_folder) : LW_OK);
    int iterations = settings->pool_folder ? ITERATIONS : 1; /* a salt that is never saved is enough alone */
    server_tenancy tenancy = tenancy_of(keys);
    for (size_t i = 0; i < keys.count; i++) {
        server_tenant *tenant = &(*out)[i];
        tenant->tenancy = tenancy;
        if (!PKCS5_PBKDF2_HMAC(keys.items[i], -1, salt, sizeof salt, iterations, EVP_sha256(),
                               sizeof tenant->secret, (uint8_t *)tenant->secret)) {
            return LW_FAIL(LW_ERROR_MEMORY, "cannot derive a secret from an API key");
        }
    }
    return LW_OK;
}
