#include "server/cache/prefix_cache.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "server/cache/disk_cache.h"
#include "stream/stream.h"

enum {
    /* Reading fewer tokens than this again takes about as long as writing a state and loading it. */
    LEAST_WORTH_WRITING = 128
};

typedef struct server_entry {
    server_key key;
    lw_snapshot *snapshot; /* NULL if it is only on disk */
    uint64_t memory_bytes;
    uint64_t disk_bytes; /* 0 if it is only in memory */

    size_t worth;
    uint64_t credit;
    uint64_t lookup; /* the last that it served */
    size_t users;    /* outside the lock */
    bool offered;    /* to the disk, which may have failed to take it */
    bool broken;     /* its file would not load */
    SLIST_ENTRY(server_entry) link;
} server_entry;

struct server_cache {
    server_monitor monitor;
    const lw_model *model;
    const server_settings *settings;
    server_disk_cache disk;

    SLIST_HEAD(, server_entry) entries; /* by rising position */
    LIST_HEAD(, server_lookup) lookups;
    uint64_t levels[SERVER_LEVELS]; /* the memory counts the room of snapshots that are being taken */
    uint64_t floor;                 /* the credit of the last state to go */
    uint64_t lookups_begun;
};

/* The static functions need the lock, unless they say otherwise. */

static void set_worth(server_entry *entry, const server_lookup *lookup, size_t worth)
{
    entry->worth = worth;
    entry->credit = lookup->cache->floor + worth;
    entry->lookup = lookup->number;
}

static void drop_if_empty(server_entry *entry, server_cache *cache)
{
    if (!entry->snapshot && entry->disk_bytes == 0) {
        SLIST_REMOVE(&cache->entries, entry, server_entry, link);
        free(entry);
    }
}

static void leave_memory(server_entry *entry, server_cache *cache)
{
    lw_snapshot_free(entry->snapshot);
    entry->snapshot = NULL;
    cache->levels[SERVER_MEMORY_STATES]--;
    cache->levels[SERVER_MEMORY_BYTES] -= entry->memory_bytes;
    drop_if_empty(entry, cache);
}

static void enter_disk(server_entry *entry, server_cache *cache, uint64_t bytes)
{
    entry->disk_bytes = bytes;
    cache->levels[SERVER_DISK_STATES] += bytes > 0;
    cache->levels[SERVER_DISK_BYTES] += bytes;
}

static void leave_disk(server_entry *entry, server_cache *cache)
{
    cache->levels[SERVER_DISK_STATES]--;
    cache->levels[SERVER_DISK_BYTES] -= entry->disk_bytes;
    entry->disk_bytes = 0;
    drop_if_empty(entry, cache);
}

/* Ends a use outside the lock. */
static void release(server_entry *entry, server_cache *cache)
{
    if (--entry->users == 0 && entry->broken) {
        leave_disk(entry, cache);
    }
    server_notify(&cache->monitor);
}

/* A lookup's own states go last, or a short conversation would get no room beside long ones. */
static bool goes_before(const server_entry *a, const server_entry *b, uint64_t lookup)
{
    bool spare_a = lookup > 0 && a->lookup == lookup;
    bool spare_b = lookup > 0 && b->lookup == lookup;
    if (spare_a != spare_b) {
        return spare_b;
    }
    return a->credit != b->credit ? a->credit < b->credit : a->lookup < b->lookup;
}

static server_entry *choose_victim(server_cache *cache, bool on_disk, uint64_t lookup)
{
    server_entry *victim = NULL;
    server_entry *entry = NULL;
    SLIST_FOREACH(entry, &cache->entries, link)
    {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it takes an entry to be in the list twice. */
        bool is_there = on_disk ? entry->disk_bytes > 0 : entry->snapshot != NULL;
        if (is_there && entry->users == 0 && (!victim || goes_before(entry, victim, lookup))) {
            victim = entry;
        }
    }
    return victim;
}

static void trim_disk(server_cache *cache, uint64_t lookup)
{
    while (cache->levels[SERVER_DISK_BYTES] > cache->settings->pool_disk) {
        server_entry *victim = choose_victim(cache, true, lookup);
        if (!victim) {
            return;
        }
        cache->floor = lw_max(cache->floor, victim->credit);
        server_disk_cache_remove(&cache->disk, &victim->key);
        leave_disk(victim, cache);
    }
}

static bool is_for_disk(const server_cache *cache, uint64_t bytes, size_t worth)
{
    return cache->disk.listing && bytes <= cache->settings->pool_disk && worth >= LEAST_WORTH_WRITING;
}

static bool should_write(const server_entry *entry, const server_cache *cache)
{
    return entry->snapshot && entry->disk_bytes == 0 && !entry->offered &&
           is_for_disk(cache, entry->memory_bytes, entry->worth);
}

/* Needs no lock. Returns the file's size, or 0 if it could not be written. */
static uint64_t write_file(const server_cache *cache, const server_key *key, const lw_snapshot *snapshot)
{
    uint64_t bytes = 0;
    if (server_disk_cache_put(&bytes, &cache->disk, key, snapshot) != LW_OK) {
        cache->settings->warn("warning: a state was not saved: %s", lw_last_error());
    }
    return bytes;
}

/* Gives up the lock meanwhile. The entry is still in memory afterwards. */
static void write_out(server_entry *entry, server_cache *cache, uint64_t lookup)
{
    entry->offered = true;
    entry->users++;
    server_unlock(&cache->monitor);
    uint64_t bytes = write_file(cache, &entry->key, entry->snapshot);
    server_lock(&cache->monitor);
    enter_disk(entry, cache, bytes);
    release(entry, cache);
    trim_disk(cache, lookup);
}

/* Gives up the lock while it writes, and while all states are being copied, which is never for long. */
static void make_room(server_cache *cache, uint64_t bytes, uint64_t lookup)
{
    while (cache->levels[SERVER_MEMORY_BYTES] > 0 &&
           cache->levels[SERVER_MEMORY_BYTES] + bytes > cache->levels[SERVER_MEMORY_LIMIT]) {
        server_entry *victim = choose_victim(cache, false, lookup);
        if (!victim) {
            server_wait(&cache->monitor, SERVER_GLANCE_SECONDS);
        } else if (should_write(victim, cache)) {
            write_out(victim, cache, lookup);
        } else {
            cache->floor = lw_max(cache->floor, victim->credit);
            leave_memory(victim, cache);
        }
    }
}

static server_entry *find_entry(server_cache *cache, const server_key *key)
{
    server_entry *entry = NULL;
    SLIST_FOREACH(entry, &cache->entries, link)
    {
        if (entry->key.position == key->position &&
            memcmp(entry->key.digest, key->digest, sizeof key->digest) == 0) {
            break;
        }
    }
    return entry;
}

static server_entry *add_entry(server_cache *cache, const server_key *key)
{
    server_entry *entry = lw_alloc(1, sizeof *entry);
    if (!entry) {
        return NULL;
    }
    server_entry **next = &SLIST_FIRST(&cache->entries);
    while (*next && (*next)->key.position < key->position) {
        next = &SLIST_NEXT(*next, link);
    }
    *entry = (server_entry){.key = *key, .worth = key->position, .credit = key->position, .link = {*next}};
    *next = entry;
    return entry;
}

/* NULL if memory ran out. */
static lw_snapshot *copy_state(const server_cache *cache, lw_stream *stream)
{
    lw_snapshot *snapshot = NULL;
    if (lw_snapshot_take(&snapshot, stream) != LW_OK) {
        cache->settings->warn("warning: a state was not kept: %s", lw_last_error());
    }
    return snapshot;
}

/* Gives up the lock meanwhile. NULL if memory ran out, or another lookup was quicker. */
static server_entry *keep_in_memory(server_cache *cache, lw_stream *stream, const server_key *key,
                                    uint64_t bytes)
{
    cache->levels[SERVER_MEMORY_BYTES] += bytes;
    server_unlock(&cache->monitor);
    lw_snapshot *snapshot = copy_state(cache, stream);
    server_lock(&cache->monitor);
    server_notify(&cache->monitor);
    server_entry *entry = snapshot && !find_entry(cache, key) ? add_entry(cache, key) : NULL;
    if (!entry) {
        cache->levels[SERVER_MEMORY_BYTES] -= bytes;
        lw_snapshot_free(snapshot);
        return NULL;
    }
    entry->snapshot = snapshot;
    entry->memory_bytes = bytes;
    cache->levels[SERVER_MEMORY_STATES]++;
    return entry;
}

/* The same for a state that is too large for the cache's memory. It displaces nothing there. */
static server_entry *keep_on_disk(server_cache *cache, lw_stream *stream, const server_key *key)
{
    server_unlock(&cache->monitor);
    lw_snapshot *snapshot = copy_state(cache, stream);
    uint64_t bytes = snapshot ? write_file(cache, key, snapshot) : 0;
    lw_snapshot_free(snapshot);
    server_lock(&cache->monitor);
    server_entry *entry = bytes > 0 && !find_entry(cache, key) ? add_entry(cache, key) : NULL;
    if (entry) {
        enter_disk(entry, cache, bytes);
    }
    return entry;
}

/* An agent's pinned tools may make one state larger than the usual limit, and each step would then read all
 * again. */
static void grow_limit(server_cache *cache, uint64_t bytes)
{
    uint64_t *limit = &cache->levels[SERVER_MEMORY_LIMIT];
    if (cache->settings->pool_grows && SERVER_LEAST_POOL_STATES * bytes > *limit) {
        uint64_t room = cache->levels[SERVER_MEMORY_BYTES] + lw_available_memory() / 2;
        *limit = lw_max(*limit, lw_min(SERVER_LEAST_POOL_STATES * bytes, room));
    }
}

void server_lookup_keep(server_lookup *lookup, lw_stream *stream, const server_key *key, size_t worth)
{
    server_cache *cache = lookup->cache;
    uint64_t bytes = lw_stream_filled_bytes(stream);
    server_lock(&cache->monitor);
    server_entry *entry = find_entry(cache, key);
    grow_limit(cache, bytes);
    if (!entry && bytes <= cache->levels[SERVER_MEMORY_LIMIT]) {
        make_room(cache, bytes, lookup->number);
        entry = keep_in_memory(cache, stream, key, bytes);
    } else if (!entry && is_for_disk(cache, bytes, worth)) {
        entry = keep_on_disk(cache, stream, key);
    }
    if (entry) {
        set_worth(entry, lookup, worth);
    }
    trim_disk(cache, lookup->number);
    server_unlock(&cache->monitor);
}

void server_cache_flush(server_cache *cache, server_interest interest)
{
    server_lock(&cache->monitor);
    while (interest.lasts(interest.user)) {
        server_entry *best = NULL;
        server_entry *entry = NULL;
        SLIST_FOREACH(entry, &cache->entries, link)
        {
            best = should_write(entry, cache) && (!best || goes_before(best, entry, 0)) ? entry : best;
        }
        if (!best) {
            break;
        }
        write_out(best, cache, 0);
    }
    server_unlock(&cache->monitor);
}

void server_cache_count(uint64_t levels[SERVER_LEVELS], server_cache *cache)
{
    server_lock(&cache->monitor);
    memcpy(levels, cache->levels, sizeof cache->levels);
    server_unlock(&cache->monitor);
}

static lw_status take_stock(server_cache *cache, const char *folder)
{
    LW_TRY(server_disk_cache_open(&cache->disk, folder));
    server_key key;
    uint64_t bytes = 0;
    while (server_disk_cache_next(&key, &bytes, &cache->disk)) {
        server_entry *entry = add_entry(cache, &key);
        if (!entry) {
            return LW_ERROR_MEMORY;
        }
        enter_disk(entry, cache, bytes);
    }
    trim_disk(cache, 0);
    return LW_OK;
}

lw_status server_cache_create(server_cache **out, const lw_model *model, const server_settings *settings,
                              const char *folder)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    **out = (server_cache){SERVER_MONITOR_INIT, .model = model, .settings = settings,
                           .levels[SERVER_MEMORY_LIMIT] = settings->pool_memory};
    return folder ? take_stock(*out, folder) : LW_OK;
}

void server_cache_free(server_cache *cache)
{
    if (!cache) {
        return;
    }
    for (server_entry *entry = SLIST_FIRST(&cache->entries), *next = NULL; entry; entry = next) {
        next = SLIST_NEXT(entry, link);
        lw_snapshot_free(entry->snapshot);
        free(entry);
    }
    server_disk_cache_close(&cache->disk);
    free(cache);
}

/* The prompt's own keys, at every position at which the cache has or expects a state. */
typedef struct survey {
    server_key *keys;
    size_t count;
    size_t capacity;
} survey;

static int compare_positions(const void *a, const void *b)
{
    size_t first = ((const server_key *)a)->position;
    size_t second = ((const server_key *)b)->position;
    return (first > second) - (first < second);
}

static lw_status note_positions(survey *s, const server_key *keys, size_t count, size_t end)
{
    LW_TRY(LW_RESERVE(s->keys, s->capacity, s->count + count));
    for (size_t i = 0; i < count && keys[i].position <= end; i++) {
        s->keys[s->count++].position = keys[i].position;
    }
    return LW_OK;
}

/* Gives up the lock while it hashes. */
static lw_status take_survey(survey *s, const server_lookup *own, size_t end)
{
    server_cache *cache = own->cache;
    s->count = 0;
    LW_TRY(note_positions(s, own->promises, own->promise_count, end));
    const server_entry *entry = NULL;
    SLIST_FOREACH(entry, &cache->entries, link)
    {
        LW_TRY(note_positions(s, &entry->key, 1, end));
    }
    const server_lookup *other = NULL;
    LIST_FOREACH(other, &cache->lookups, link)
    {
        LW_TRY(note_positions(s, other->promises, other->promise_count, end));
    }

    server_unlock(&cache->monitor);
    qsort(s->keys, s->count, sizeof(server_key), compare_positions);
    lw_status status = server_keys_digest(s->keys, s->count, own->prompt, own->tenant, cache->model);
    server_lock(&cache->monitor);
    return status;
}

static const server_key *key_at(const survey *s, const server_key *like)
{
    return bsearch(like, s->keys, s->count, sizeof(server_key), compare_positions);
}

static bool has_key(const survey *s, const server_key *wanted)
{
    const server_key *own = key_at(s, wanted);
    return own && (memcmp(own->digest, wanted->digest, sizeof own->digest) == 0 ||
                   memcmp(own->alias, wanted->digest, sizeof own->alias) == 0);
}

/* The first of the prompt's states, from this entry on; or NULL. */
static server_entry *next_match(const survey *s, server_entry *entry)
{
    while (entry && (entry->broken || !has_key(s, &entry->key))) {
        entry = SLIST_NEXT(entry, link);
    }
    return entry;
}

/* The prompt's furthest state, or NULL. For a lookup that has begun, all of them are valued anew. The last
 * two serve a follow-up, a retry and an edit. An earlier one saves only the way from the one before it. */
static server_entry *match_entries(const survey *s, const server_lookup *lookup)
{
    server_entry *furthest = NULL;
    for (server_entry *entry = next_match(s, SLIST_FIRST(&lookup->cache->entries)); entry;) {
        server_entry *next = next_match(s, SLIST_NEXT(entry, link));
        size_t from = furthest && next && next_match(s, SLIST_NEXT(next, link)) ? furthest->key.position : 0;
        if (lookup->number > 0) {
            set_worth(entry, lookup, entry->key.position - from);
        }
        furthest = entry;
        entry = next;
    }
    return furthest;
}

/* The furthest state on the prompt that another lookup has yet to keep, or 0. */
static size_t furthest_promise(const survey *s, const server_cache *cache)
{
    size_t furthest = 0;
    const server_lookup *other = NULL;
    LIST_FOREACH(other, &cache->lookups, link)
    {
        for (size_t i = other->promises_past; i < other->promise_count; i++) {
            furthest =
                has_key(s, &other->promises[i]) ? lw_max(furthest, other->promises[i].position) : furthest;
        }
    }
    return furthest;
}

/* Gives up the lock while it reads a file. One that will not load is forgotten, and removed if it is damaged.
 */
static bool borrow(server_lookup *lookup, server_cache *cache, server_entry *entry)
{
    entry->users++;
    lookup->found = entry->snapshot;
    if (!lookup->found) {
        server_unlock(&cache->monitor);
        lw_status status = server_disk_cache_get(&lookup->loaded, &cache->disk, &entry->key, cache->model);
        if (status != LW_OK) {
            cache->settings->warn("warning: a saved state is not used: %s", lw_last_error());
        }
        if (status == LW_ERROR_FORMAT) {
            server_disk_cache_remove(&cache->disk, &entry->key);
        }
        server_lock(&cache->monitor);
        lookup->found = lookup->loaded;
    }
    if (!lookup->found) {
        entry->broken = true;
        release(entry, cache);
        return false;
    }
    lookup->lender = entry;
    lookup->position = entry->key.position;
    return true;
}

/* A lookup makes its promises only once it waits for none, so no two can wait for each other. */
static void promise(server_lookup *lookup, server_cache *cache, const survey *s)
{
    for (size_t i = 0; i < lookup->promise_count; i++) {
        lookup->promises[i] = *key_at(s, &lookup->promises[i]);
        lookup->promises_past += lookup->promises[i].position <= lookup->position;
    }
    LIST_INSERT_HEAD(&cache->lookups, lookup, link);
    lookup->has_promised = true;
}

/* Without promises made, the cache has changed and must be surveyed again. */
static lw_status try_to_begin(server_lookup *lookup, server_cache *cache, const survey *s,
                              server_interest interest)
{
    server_entry *furthest = match_entries(s, lookup);
    size_t promised = furthest_promise(s, cache);
    if (promised > (furthest ? furthest->key.position : 0) + LW_BLOCK) {
        while (furthest_promise(s, cache) >= promised) {
            if (!interest.lasts(interest.user)) {
                return LW_FAIL(LW_CANCELLED, "the wait for a state was cancelled");
            }
            server_wait(&cache->monitor, SERVER_GLANCE_SECONDS);
        }
    } else if (!furthest || borrow(lookup, cache, furthest)) {
        promise(lookup, cache, s);
    }
    return LW_OK;
}

lw_status server_lookup_begin(server_lookup *lookup, size_t end, server_interest interest)
{
    server_cache *cache = lookup->cache;
    server_lock(&cache->monitor);
    lookup->number = ++cache->lookups_begun;
    survey s = {0};
    lw_status status = LW_OK;
    while (status == LW_OK && !lookup->has_promised) {
        status = take_survey(&s, lookup, end);
        status = status == LW_OK ? try_to_begin(lookup, cache, &s, interest) : status;
    }
    server_unlock(&cache->monitor);
    free(s.keys);
    return status;
}

lw_status server_lookup_peek(size_t *position, const server_lookup *lookup)
{
    server_cache *cache = lookup->cache;
    survey s = {0};
    server_lock(&cache->monitor);
    lw_status status = take_survey(&s, lookup, lookup->prompt->count);
    const server_entry *furthest = status == LW_OK ? match_entries(&s, lookup) : NULL;
    *position = furthest ? furthest->key.position : 0;
    server_unlock(&cache->monitor);
    free(s.keys);
    return status;
}

void server_lookup_return(server_lookup *lookup)
{
    lw_snapshot_free(lookup->loaded);
    lookup->loaded = NULL;
    lookup->found = NULL;
    if (lookup->lender) {
        server_lock(&lookup->cache->monitor);
        release(lookup->lender, lookup->cache);
        server_unlock(&lookup->cache->monitor);
        lookup->lender = NULL;
    }
}

void server_lookup_pass(server_lookup *lookup)
{
    server_lock(&lookup->cache->monitor);
    lookup->promises_past++;
    server_notify(&lookup->cache->monitor);
    server_unlock(&lookup->cache->monitor);
}

void server_lookup_end(server_lookup *lookup)
{
    server_lookup_return(lookup);
    if (lookup->has_promised) {
        server_lock(&lookup->cache->monitor);
        LIST_REMOVE(lookup, link);
        lookup->has_promised = false;
        server_notify(&lookup->cache->monitor);
        server_unlock(&lookup->cache->monitor);
    }
}
