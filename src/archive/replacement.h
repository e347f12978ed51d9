/* A file that takes another's place only once it is whole and on the disk. */
#ifndef LW_ARCHIVE_REPLACEMENT_H
#define LW_ARCHIVE_REPLACEMENT_H

#include <longwave/common.h>

typedef struct lw_replacement lw_replacement;

/* `path` must outlive it, and need not exist. A symbolic link is followed. The file gets the old one's mode,
 * or else 0600. */
lw_status lw_replacement_begin(lw_replacement **out, const char *path);

lw_status lw_replacement_append(lw_replacement *replacement, const void *data, size_t bytes);
lw_status lw_replacement_commit(lw_replacement *replacement);

/* Unless it was committed, nothing is left of it. */
void lw_replacement_free(lw_replacement *replacement);

#endif
