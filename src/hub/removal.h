/* Taking a model out of the download cache. */
#ifndef LW_HUB_REMOVAL_H
#define LW_HUB_REMOVAL_H

#include <longwave/common.h>

/* Removes every revision of org/name, or only the GGUF file of org/name:TAG, and gives the bytes that this
 * freed. It follows no link, and refuses while the model is being downloaded. */
lw_status lw_hub_remove(uint64_t *freed, const char *name);

#endif
