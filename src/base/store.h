/* The file of a tape, or of something as private. It has no path, so it goes with the process, however that
 * ends. */
#ifndef LW_BASE_STORE_H
#define LW_BASE_STORE_H

#include <limits.h>

#include <longwave/common.h>

typedef struct lw_store {
    int descriptor;
    uint64_t bytes;
    const char *name;      /* "tape"; for messages, */
    char folder[PATH_MAX]; /* as is this */
} lw_store;

/* A NULL folder means the default. Close the store even after a failure. */
lw_status lw_store_open(lw_store *store, const char *name, const char *folder);
void lw_store_close(lw_store *store);
void lw_store_empty(lw_store *store);

lw_status lw_store_write(lw_store *store, uint64_t offset, const uint8_t *data, size_t bytes);
lw_status lw_store_read(uint8_t *out, const lw_store *store, uint64_t offset, size_t bytes);

/* The failure for bytes that are not those that were written. */
lw_status lw_store_damaged(const lw_store *store, uint64_t offset);

#endif
