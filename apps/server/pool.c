#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "server/pool_parts.h"

enum {
    /* An earlier state of a conversation is written to disk only if it saves reading this many tokens. */
    LEAST_WORTH_WRITING = 512
};

void server_entry_value(server_entry *entry, const server_pool *pool, const server_visit *visit, size_t worth)
{
    entry->worth = worth;
    entry->credit = pool->floor + worth;
    entry->visit = visit->number;
}

static void drop_if_empty(server_entry *entry)
{
    if (!entry->snapshot && entry->disk_bytes == 0) {
        LIST_REMOVE(entry, link);
        free(entry);
    }
}

static void leave_memory(server_entry *entry, server_pool *pool)
{
    lw_snapshot_free(entry->snapshot);
    entry->snapshot = NULL;
    pool->census.memory_states--;
    pool->census.memory_bytes -= entry->memory_bytes;
    drop_if_empty(entry);
}

static void enter_disk(server_entry *entry, server_pool *pool, uint64_t bytes)
{
    entry->disk_bytes = bytes;
    pool->census.disk_states += bytes > 0;
    pool->census.disk_bytes += bytes;
}

static void leave_disk(server_entry *entry, server_pool *pool)
{
    pool->census.disk_states--;
    pool->census.disk_bytes -= entry->disk_bytes;
    entry->disk_bytes = 0;
    drop_if_empty(entry);
}

void server_entry_release(server_entry *entry, server_pool *pool)
{
    if (--entry->users == 0 && entry->broken) {
        leave_disk(entry, pool);
    }
    server_notify(&pool->monitor);
}

/* A visit's own states go last, or a short conversation would get no room beside long ones. */
static bool goes_before(const server_entry *a, const server_entry *b, uint64_t visit)
{
    bool spare_a = visit > 0 && a->visit == visit;
    bool spare_b = visit > 0 && b->visit == visit;
    if (spare_a != spare_b) {
        return spare_b;
    }
    return a->credit != b->credit ? a->credit < b->credit : a->visit < b->visit;
}

static server_entry *choose_victim(server_pool *pool, bool on_disk, uint64_t visit)
{
    server_entry *victim = NULL;
    server_entry *entry = NULL;
    LIST_FOREACH(entry, &pool->entries, link)
    {
        bool is_there = on_disk ? entry->disk_bytes > 0 : entry->snapshot != NULL;
        if (is_there && entry->users == 0 && (!victim || goes_before(entry, victim, visit))) {
            victim = entry;
        }
    }
    return victim;
}

static void trim_disk(server_pool *pool, uint64_t visit)
{
    while (pool->census.disk_bytes > pool->settings->pool_disk) {
        server_entry *victim = choose_victim(pool, true, visit);
        if (!victim) {
            return;
        }
        pool->floor = lw_max(pool->floor, victim->credit);
        server_shelf_remove(&pool->shelf, &victim->key);
        leave_disk(victim, pool);
    }
}

static bool should_write(const server_entry *entry, const server_pool *pool)
{
    return pool->shelf.listing && entry->snapshot && entry->disk_bytes == 0 && !entry->offered &&
           entry->worth >= lw_min(entry->key.position, LEAST_WORTH_WRITING);
}

/* Gives up the lock meanwhile. The entry is still in memory afterwards. */
static void write_out(server_entry *entry, server_pool *pool, uint64_t visit)
{
    entry->offered = true;
    entry->users++;
    server_unlock(&pool->monitor);
    uint64_t bytes = 0;
    if (server_shelf_put(&bytes, &pool->shelf, &entry->key, entry->snapshot) != LW_OK) {
        pool->settings->warn("warning: a state was not saved: %s", lw_last_error());
    }
    server_lock(&pool->monitor);
    enter_disk(entry, pool, bytes);
    server_entry_release(entry, pool);
    trim_disk(pool, visit);
}

/* Gives up the lock while it writes, and while all states are being copied, which is never for long. */
static void make_room(server_pool *pool, uint64_t bytes, uint64_t visit)
{
    while (pool->census.memory_bytes > 0 && pool->census.memory_bytes + bytes > pool->settings->pool_memory) {
        server_entry *victim = choose_victim(pool, false, visit);
        if (!victim) {
            server_wait(&pool->monitor, SERVER_GLANCE_SECONDS);
        } else if (should_write(victim, pool)) {
            write_out(victim, pool, visit);
        } else {
            pool->floor = lw_max(pool->floor, victim->credit);
            leave_memory(victim, pool);
        }
    }
}

static server_entry *find_entry(server_pool *pool, const server_key *key)
{
    server_entry *entry = NULL;
    LIST_FOREACH(entry, &pool->entries, link)
    {
        if (entry->key.position == key->position &&
            memcmp(entry->key.digest, key->digest, sizeof key->digest) == 0) {
            break;
        }
    }
    return entry;
}

/* Gives up the lock meanwhile. NULL if memory ran out, or another visit was quicker. */
static server_entry *take_in(server_pool *pool, lw_stream *stream, const server_key *key, uint64_t bytes)
{
    pool->census.memory_bytes += bytes;
    server_unlock(&pool->monitor);
    lw_snapshot *snapshot = NULL;
    server_entry *entry = lw_snapshot_take(&snapshot, stream) == LW_OK ? lw_alloc(1, sizeof *entry) : NULL;
    if (!entry) {
        pool->settings->warn("warning: a state was not kept: %s", lw_last_error());
    }
    server_lock(&pool->monitor);
    server_notify(&pool->monitor);
    if (!entry || find_entry(pool, key)) {
        pool->census.memory_bytes -= bytes;
        lw_snapshot_free(snapshot);
        free(entry);
        return NULL;
    }
    *entry = (server_entry){.key = *key, .snapshot = snapshot, .memory_bytes = bytes};
    LIST_INSERT_HEAD(&pool->entries, entry, link);
    pool->census.memory_states++;
    return entry;
}

void server_visit_keep(server_visit *visit, server_pool *pool, lw_stream *stream, const server_key *key,
                       size_t worth)
{
    lw_stream_info info = LW_STREAM_INFO_INIT;
    (void)lw_stream_get_info(&info, stream);

    server_lock(&pool->monitor);
    server_entry *entry = find_entry(pool, key);
    if (!entry && (info.state_bytes <= pool->settings->pool_memory || pool->shelf.listing)) {
        make_room(pool, info.state_bytes, visit->number);
        entry = take_in(pool, stream, key, info.state_bytes);
    }
    if (entry) {
        server_entry_value(entry, pool, visit, worth);
    }
    make_room(pool, 0, visit->number); /* a state that is too large for memory only passes through */
    server_unlock(&pool->monitor);
}

void server_pool_flush(server_pool *pool, server_interest interest)
{
    server_lock(&pool->monitor);
    while (interest.lasts(interest.user)) {
        server_entry *best = NULL;
        server_entry *entry = NULL;
        LIST_FOREACH(entry, &pool->entries, link)
        {
            best = should_write(entry, pool) && (!best || goes_before(best, entry, 0)) ? entry : best;
        }
        if (!best) {
            break;
        }
        write_out(best, pool, 0);
    }
    server_unlock(&pool->monitor);
}

server_pool_census server_pool_count(server_pool *pool)
{
    server_lock(&pool->monitor);
    server_pool_census census = pool->census;
    server_unlock(&pool->monitor);
    return census;
}

static lw_status take_stock(server_pool *pool)
{
    LW_TRY(server_shelf_open(&pool->shelf, pool->settings->pool_folder));
    server_key key;
    uint64_t bytes = 0;
    while (server_shelf_next(&key, &bytes, &pool->shelf)) {
        server_entry *entry = lw_alloc(1, sizeof *entry);
        if (!entry) {
            return LW_ERROR_MEMORY;
        }
        *entry = (server_entry){.key = key, .worth = key.position, .credit = key.position};
        LIST_INSERT_HEAD(&pool->entries, entry, link);
        enter_disk(entry, pool, bytes);
    }
    return LW_OK;
}

lw_status server_pool_create(server_pool **out, const lw_model *model, const server_settings *settings)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    **out = (server_pool){SERVER_MONITOR_INIT, .model = model, .settings = settings};
    lw_status status = settings->pool_folder ? take_stock(*out) : LW_OK;
    if (status != LW_OK) {
        server_pool_free(*out);
        *out = NULL;
    }
    return status;
}

void server_pool_free(server_pool *pool)
{
    if (!pool) {
        return;
    }
    for (server_entry *entry = LIST_FIRST(&pool->entries), *next = NULL; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        lw_snapshot_free(entry->snapshot);
        free(entry);
    }
    server_shelf_close(&pool->shelf);
    free(pool);
}
