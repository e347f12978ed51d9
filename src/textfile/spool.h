/* Text that was taken out of documents and folders, in a private file, until it is read. It is a row of
 * pieces, and a text file is a range of those. */
#ifndef LW_TEXTFILE_SPOOL_H
#define LW_TEXTFILE_SPOOL_H

#include "base/store.h"

enum {
    LW_SPOOL_BYTES = 1 << 14
};

typedef enum lw_spool_kind {
    LW_SPOOL_TEXT,
    LW_SPOOL_FILE, /* the name of a folder's file, whose text follows */
    LW_SPOOL_PLACE /* of the text that follows, such as "page 41" */
} lw_spool_kind;

typedef struct lw_spool_piece {
    uint32_t kind;
    uint32_t length;
    char text[LW_SPOOL_BYTES + 1]; /* whole characters, and a NUL */
} lw_spool_piece;

/* Many files share one, so that a thousand documents take one descriptor. */
typedef struct lw_spool {
    lw_store store;
    uint64_t end; /* lower it to drop the latest pieces */
    size_t users;
} lw_spool;

/* A NULL folder means the default one for a tape. */
lw_status lw_spool_create(lw_spool **out, const char *folder);
void lw_spool_release(lw_spool *spool);

/* A long text becomes several pieces, and an empty one none. */
lw_status lw_spool_add(lw_spool *spool, lw_spool_kind kind, const char *text, size_t length);

/* Moves the offset past the piece. */
lw_status lw_spool_read(lw_spool_piece *out, const lw_spool *spool, uint64_t *offset);

#endif
