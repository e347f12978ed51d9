/* One file, from the hub into the cache. */
#ifndef LW_HUB_DOWNLOAD_H
#define LW_HUB_DOWNLOAD_H

#include "hub/cache.h"
#include "hub/remote.h"

/* Puts the file in its commit's snapshot, using whatever the cache has of it. It appears there only once it
 * is whole, verified and on the disk. */
lw_status lw_download(const lw_cache *cache, lw_remote *remote, const lw_remote_file *file);

/* Fetches a GGUF file as far as the end of its header, to lw_cache_head(). No checksum covers so little, so
 * it serves only to describe the model and to tokenize. */
lw_status lw_download_head(const lw_cache *cache, lw_remote *remote, const lw_remote_file *file);

#endif
