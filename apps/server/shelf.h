/* The pool's folder: one state file for each key. One server at a time has it. */
#ifndef LW_SERVER_SHELF_H
#define LW_SERVER_SHELF_H

#include <dirent.h>

#include "server/script.h"
#include "stream/snapshot.h"

typedef struct server_shelf {
    const char *folder;
    DIR *listing; /* holds the lock */
} server_shelf;

/* Makes the folder if it is missing. Close the shelf whether or not this succeeds. */
lw_status server_shelf_open(server_shelf *out, const char *folder);
void server_shelf_close(server_shelf *shelf);

/* Goes through the states that were there at the start. Other files are passed over. */
bool server_shelf_next(server_key *key, uint64_t *bytes, server_shelf *shelf);

lw_status server_shelf_put(uint64_t *bytes, const server_shelf *shelf, const server_key *key,
                           const lw_snapshot *snapshot);
lw_status server_shelf_get(lw_snapshot **out, const server_shelf *shelf, const server_key *key,
                           const lw_model *model);
void server_shelf_remove(const server_shelf *shelf, const server_key *key);

#endif
