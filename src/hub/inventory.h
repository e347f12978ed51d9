/* What the download cache holds. */
#ifndef LW_HUB_INVENTORY_H
#define LW_HUB_INVENTORY_H

#include <longwave/observer.h>

#include "hub/name.h"

typedef struct lw_cached_gguf {
    char tag[LW_FILE_NAME_BYTES + 1]; /* that chooses it */
    uint64_t bytes;                   /* of all its parts */
} lw_cached_gguf;

typedef struct lw_cached_model {
    lw_name name;
    uint64_t bytes;   /* of all its revisions, and of what is half downloaded */
    bool is_complete; /* some revision has all the files of a model */
    bool is_link;     /* its folder is one */
    lw_cached_gguf *files;
    size_t file_count;
    size_t file_capacity;
} lw_cached_model;

/* The models and their files are in the order of their names. */
typedef struct lw_inventory {
    char *root;
    lw_cached_model *models;
    size_t count;
    size_t capacity;
} lw_inventory;

/* Makes no request and writes nothing. A model that cannot be read is a warning to the observer. Free the
 * result whether or not this succeeds. */
lw_status lw_inventory_take(lw_inventory *out, const lw_observer *observer);
void lw_inventory_free(lw_inventory *inventory);

#endif
