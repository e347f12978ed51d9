/* The files that make up a model, and which of them a cached revision has. */
#ifndef LW_HUB_SNAPSHOT_H
#define LW_HUB_SNAPSHOT_H

#include "hub/cache.h"

#define LW_CONFIG_FILE "config.json"
#define LW_TOKENIZER_FILE "tokenizer.json"
#define LW_WEIGHTS_FILE "model.safetensors"
#define LW_INDEX_FILE "model.safetensors.index.json"

/* Files that a model need not have. The list ends with NULL. */
extern const char *const lw_optional_files[];

typedef enum lw_snapshot_state {
    LW_SNAPSHOT_LACKING, /* the model cannot run from it */
    LW_SNAPSHOT_USABLE,  /* it can, though the hub is known to have an optional file that is not here */
    LW_SNAPSHOT_COMPLETE
} lw_snapshot_state;

lw_snapshot_state lw_snapshot_check(const lw_cache *cache, const lw_digest *commit, lw_hub_parts parts);

/* Calls `visit` once for each file that the snapshot's index names, if all their names are safe. Stops at the
 * first failure. */
lw_status lw_snapshot_each_shard(const lw_cache *cache, const lw_digest *commit,
                                 lw_status (*visit)(void *user, const char *file), void *user);

#endif
