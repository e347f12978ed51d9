/* Bringing the newest commit of one revision of a model into the cache. */
#ifndef LW_HUB_FETCH_H
#define LW_HUB_FETCH_H

#include "hub/cache.h"
#include "hub/remote.h"

typedef struct lw_fetch {
    const lw_cache *cache;
    const lw_name *name;
    lw_remote remote;
    lw_digest commit; /* empty until the hub has named it; every file then comes from that commit */
} lw_fetch;

/* Gives the path of the folder or the GGUF file. Leaves the cache's ref as it is. */
lw_status lw_fetch_model(lw_cache_path *out, lw_fetch *job);

#endif
