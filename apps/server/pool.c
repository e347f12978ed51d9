#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "server/pool_parts.h"
#include "stream/stream.h"

enum {
    /* Reading fewer tokens than this again takes about as long as writing a state and loading it. */
    LEAST_WORTH_WRITING = 128
};

void server_entry_value(server_entry *entry, const server_pool *pool, const server_visit *visit, size_t worth)
{
    entry->worth = worth;
    entry->credit = pool->floor + worth;
    entry->visit = visit->number;
}

static void drop_if_empty(server_entry *entry, server_pool *pool)
{
    if (!entry->snapshot && entry->disk_bytes == 0) {
        SLIST_REMOVE(&pool->entries, entry, server_entry, link);
        free(entry);
    }
}

static void leave_memory(server_entry *entry, server_pool *pool)
{
    lw_snapshot_free(entry->snapshot);
    entry->snapshot = NULL;
    pool->census.memory_states--;
    pool->census.memory_bytes -= entry->memory_bytes;
    drop_if_empty(entry, pool);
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
    drop_if_empty(entry, pool);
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
    SLIST_FOREACH(entry, &pool->entries, link)
    {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it takes an entry to be in the list twice. */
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

static bool is_for_disk(const server_pool *pool, uint64_t bytes, size_t worth)
{
    return pool->shelf.listing && bytes <= pool->settings->pool_disk && worth >= LEAST_WORTH_WRITING;
}

static bool should_write(const server_entry *entry, const server_pool *pool)
{
    return entry->snapshot && entry->disk_bytes == 0 && !entry->offered &&
           is_for_disk(pool, entry->memory_bytes, entry->worth);
}

/* Needs no lock. Returns the file's size, or 0 if it could not be written. */
static uint64_t write_file(const server_pool *pool, const server_key *key, const lw_snapshot *snapshot)
{
    uint64_t bytes = 0;
    if (server_shelf_put(&bytes, &pool->shelf, key, snapshot) != LW_OK) {
        pool->settings->warn("warning: a state was not saved: %s", lw_last_error());
    }
    return bytes;
}

/* Gives up the lock meanwhile. The entry is still in memory afterwards. */
static void write_out(server_entry *entry, server_pool *pool, uint64_t visit)
{
    entry->offered = true;
    entry->users++;
    server_unlock(&pool->monitor);
    uint64_t bytes = write_file(pool, &entry->key, entry->snapshot);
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
    SLIST_FOREACH(entry, &pool->entries, link)
    {
        if (entry->key.position == key->position &&
            memcmp(entry->key.digest, key->digest, sizeof key->digest) == 0) {
            break;
        }
    }
    return entry;
}

static server_entry *add_entry(server_pool *pool, const server_key *key)
{
    server_entry *entry = lw_alloc(1, sizeof *entry);
    if (entry) {
        *entry = (server_entry){.key = *key, .worth = key->position, .credit = key->position};
        SLIST_INSERT_HEAD(&pool->entries, entry, link);
    }
    return entry;
}

/* NULL if memory ran out. */
static lw_snapshot *copy_state(const server_pool *pool, lw_stream *stream)
{
    lw_snapshot *snapshot = NULL;
    if (lw_snapshot_take(&snapshot, stream) != LW_OK) {
        pool->settings->warn("warning: a state was not kept: %s", lw_last_error());
    }
    return snapshot;
}

/* Gives up the lock meanwhile. NULL if memory ran out, or another visit was quicker. */
static server_entry *keep_in_memory(server_pool *pool, lw_stream *stream, const server_key *key,
                                    uint64_t bytes)
{
    pool->census.memory_bytes += bytes;
    server_unlock(&pool->monitor);
    lw_snapshot *snapshot = copy_state(pool, stream);
    server_lock(&pool->monitor);
    server_notify(&pool->monitor);
    server_entry *entry = snapshot && !find_entry(pool, key) ? add_entry(pool, key) : NULL;
    if (!entry) {
        pool->census.memory_bytes -= bytes;
        lw_snapshot_free(snapshot);
        return NULL;
    }
    entry->snapshot = snapshot;
    entry->memory_bytes = bytes;
    pool->census.memory_states++;
    return entry;
}

/* The same for a state that is too large for the pool's memory. It displaces nothing there. */
static server_entry *keep_on_disk(server_pool *pool, lw_stream *stream, const server_key *key)
{
    server_unlock(&pool->monitor);
    lw_snapshot *snapshot = copy_state(pool, stream);
    uint64_t bytes = snapshot ? write_file(pool, key, snapshot) : 0;
    lw_snapshot_free(snapshot);
    server_lock(&pool->monitor);
    server_entry *entry = bytes > 0 && !find_entry(pool, key) ? add_entry(pool, key) : NULL;
    if (entry) {
        enter_disk(entry, pool, bytes);
    }
    return entry;
}

void server_visit_keep(server_visit *visit, server_pool *pool, lw_stream *stream, const server_key *key,
                       size_t worth)
{
    uint64_t bytes = lw_stream_filled_bytes(stream);
    server_lock(&pool->monitor);
    server_entry *entry = find_entry(pool, key);
    if (!entry && bytes <= pool->settings->pool_memory) {
        make_room(pool, bytes, visit->number);
        entry = keep_in_memory(pool, stream, key, bytes);
    } else if (!entry && is_for_disk(pool, bytes, worth)) {
        entry = keep_on_disk(pool, stream, key);
    }
    if (entry) {
        server_entry_value(entry, pool, visit, worth);
    }
    trim_disk(pool, visit->number);
    server_unlock(&pool->monitor);
}

void server_pool_flush(server_pool *pool, server_interest interest)
{
    server_lock(&pool->monitor);
    while (interest.lasts(interest.user)) {
        server_entry *best = NULL;
        server_entry *entry = NULL;
        SLIST_FOREACH(entry, &pool->entries, link)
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
        server_entry *entry = add_entry(pool, &key);
        if (!entry) {
            return LW_ERROR_MEMORY;
        }
        enter_disk(entry, pool, bytes);
    }
    trim_disk(pool, 0);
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
    for (server_entry *entry = SLIST_FIRST(&pool->entries), *next = NULL; entry; entry = next) {
        next = SLIST_NEXT(entry, link);
        lw_snapshot_free(entry->snapshot);
        free(entry);
    }
    server_shelf_close(&pool->shelf);
    free(pool);
}
