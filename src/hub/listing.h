/* The files that a commit has. A listing is a JSON object whose keys are their paths, as the hub gave them.
 * Release it with json_decref(). */
#ifndef LW_HUB_LISTING_H
#define LW_HUB_LISTING_H

#include <jansson.h>

#include "hub/cache.h"
#include "hub/remote.h"

enum {
    LW_MAX_LIST_BYTES = 64 << 20
};

/* Asks the hub, which also says what commit the revision is. */
lw_status lw_listing_fetch(json_t **out, lw_digest *commit, lw_remote *remote);

lw_status lw_listing_save(json_t *listing, const lw_cache *cache, const lw_digest *commit);

/* The one that Longwave or the Python client has saved; failing that, the files that are in the snapshot. */
json_t *lw_listing_load(const lw_cache *cache, const lw_digest *commit);

#endif
