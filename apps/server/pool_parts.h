/* What pool.c, which stores states, shares with visit.c, which finds them. */
#ifndef LW_SERVER_POOL_PARTS_H
#define LW_SERVER_POOL_PARTS_H

#include "server/pool.h"
#include "server/shelf.h"

struct server_entry {
    server_key key;
    lw_snapshot *snapshot; /* NULL if it is only on disk */
    uint64_t memory_bytes;
    uint64_t disk_bytes; /* 0 if it is only in memory */

    size_t worth;
    uint64_t credit;
    uint64_t visit; /* the last that it served */
    size_t users;   /* outside the lock */
    bool offered;   /* to the disk, which may have failed to take it */
    bool broken;    /* its file would not load */
    SLIST_ENTRY(server_entry) link;
};

struct server_pool {
    server_monitor monitor;
    const lw_model *model;
    const server_settings *settings;
    server_shelf shelf;

    SLIST_HEAD(, server_entry) entries;
    LIST_HEAD(, server_visit) visits;
    server_pool_census census; /* its memory counts the room of snapshots that are being taken */
    uint64_t floor;            /* the credit of the last state to go */
    uint64_t visits_begun;
};

/* All of these need the lock. */

void server_entry_value(server_entry *entry, const server_pool *pool, const server_visit *visit,
                        size_t worth);

/* Ends a use outside the lock. */
void server_entry_release(server_entry *entry, server_pool *pool);

#endif
