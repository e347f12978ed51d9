/* The snapshots that a stream can still go back to. A snapshot may be freed on any thread, before or after
 * its stream, so these calls are all safe beside each other. */
#ifndef LW_STREAM_BOOKMARKS_H
#define LW_STREAM_BOOKMARKS_H

#include <longwave/common.h>

/* Both start as zeros. */
typedef struct lw_bookmarks {
    struct lw_bookmark *first;
} lw_bookmarks;

typedef struct lw_bookmark {
    lw_bookmarks *owner; /* NULL once it has been dropped */
    struct lw_bookmark *next;
    uint64_t position;
} lw_bookmark;

/* The bookmark must have no owner. */
void lw_bookmarks_add(lw_bookmarks *bookmarks, lw_bookmark *bookmark, uint64_t position);

/* Drops those at `position` and after it. */
void lw_bookmarks_drop_from(lw_bookmarks *bookmarks, uint64_t position);

void lw_bookmark_drop(lw_bookmark *bookmark);
const lw_bookmarks *lw_bookmark_owner(const lw_bookmark *bookmark);

#endif
