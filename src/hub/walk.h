/* Going through a folder of the cache, without following a link or entering another file system. */
#ifndef LW_HUB_WALK_H
#define LW_HUB_WALK_H

#include <sys/stat.h>

#include <longwave/common.h>

typedef struct lw_cache_entry {
    int folder; /* open, and holds the entry */
    const char *name;
    const char *path;  /* from where the walk began */
    struct stat about; /* of a link, its own */
} lw_cache_entry;

/* It may remove the entry. A status other than LW_OK ends the walk, which returns it. */
typedef lw_status (*lw_cache_fn)(void *user, const lw_cache_entry *entry);

/* Visits all that is below an open folder, each folder after its contents. `shown` names it in messages. */
lw_status lw_cache_walk(int folder, const char *shown, lw_cache_fn visit, void *user);

#endif
