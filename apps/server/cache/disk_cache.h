/* The prefix cache's folder: one state file for each key. One server at a time has it. */
#ifndef LW_SERVER_DISK_CACHE_H
#define LW_SERVER_DISK_CACHE_H

#include <dirent.h>

#include "server/cache/key.h"
#include "stream/snapshot.h"

typedef struct server_disk_cache {
    const char *folder;
    DIR *listing; /* holds the lock */
} server_disk_cache;

/* Makes the folder if it is missing. Close it whether or not this succeeds. */
lw_status server_disk_cache_open(server_disk_cache *out, const char *folder);
void server_disk_cache_close(server_disk_cache *disk);

/* Goes through the states that were there at the start. Other files are passed over. */
bool server_disk_cache_next(server_key *key, uint64_t *bytes, server_disk_cache *disk);

lw_status server_disk_cache_put(uint64_t *bytes, const server_disk_cache *disk, const server_key *key,
                                const lw_snapshot *snapshot);
lw_status server_disk_cache_get(lw_snapshot **out, const server_disk_cache *disk, const server_key *key,
                                const lw_model *model);
void server_disk_cache_remove(const server_disk_cache *disk, const server_key *key);

#endif
