/* The files that make up a model, and which of them a cached revision has. */
#ifndef LW_HUB_SNAPSHOT_H
#define LW_HUB_SNAPSHOT_H

#include <jansson.h>

#include "formats/folder.h"
#include "formats/safetensors.h"
#include "hub/cache.h"

#define LW_CONFIG_FILE "config.json"
#define LW_TOKENIZER_FILE "tokenizer.json"
#define LW_SENTENCEPIECE_FILE "tokenizer.model"
#define LW_TEKKEN_FILE "tekken.json"

/* Files that a model need not have. The list ends with NULL. */
extern const char *const lw_optional_files[];

typedef enum lw_snapshot_state {
    LW_SNAPSHOT_LACKING, /* the model cannot run from it */
    LW_SNAPSHOT_USABLE,  /* it can, though the hub is known to have an optional file that is not here */
    LW_SNAPSHOT_COMPLETE
} lw_snapshot_state;

typedef struct lw_snapshot_model {
    lw_snapshot_state state;
    bool is_gguf;
    lw_cache_path path; /* of the folder or the file, unless it is lacking */
} lw_snapshot_model;

/* Whether the name means a GGUF file, given the repository's files. */
bool lw_snapshot_means_gguf(json_t *listing, const lw_name *name);

/* What one commit has of the model. */
lw_snapshot_model lw_snapshot_check(const lw_cache *cache, const lw_digest *commit, const lw_name *name,
                                    lw_hub_parts parts);

/* What the cache's revision has of it. */
lw_snapshot_model lw_snapshot_find(const lw_cache *cache, const lw_name *name, lw_hub_parts parts);

/* Whether every part of a GGUF file is there: whole, or else as a head, if that is enough for `parts`. */
bool lw_snapshot_find_gguf(lw_cache_path *out, const lw_cache *cache, const lw_digest *commit,
                           const char *file, lw_hub_parts parts);

/* Calls `visit` once for each file that the snapshot's index names, if all their names are safe. Stops at the
 * first failure. */
lw_status lw_snapshot_each_split(const lw_cache *cache, const lw_digest *commit, lw_name_fn visit,
                                 void *user);

/* Whether the snapshot has an index that names model.safetensors. */
bool lw_snapshot_indexes_single(const lw_cache *cache, const lw_digest *commit);

/* A numbered shard in a list of files that has model.safetensors too, or NULL. */
const char *lw_snapshot_rival(json_t *listing);

#endif
