/* Finds the state in the pool that a script goes on from. */
#include <stdlib.h>

#include "attention/wave.h"
#include "base/error.h"
#include "server/pool_parts.h"

/* The script's own keys, at every position at which the pool has or expects a state. */
typedef struct survey {
    server_key *keys;
    server_entry **matches; /* for each key, or NULL */
    size_t count;
} survey;

static int compare_positions(const void *a, const void *b)
{
    size_t first = ((const server_key *)a)->position;
    size_t second = ((const server_key *)b)->position;
    return (first > second) - (first < second);
}

static void note_position(survey *s, size_t position, size_t end)
{
    if (position <= end && s->keys) {
        s->keys[s->count].position = position;
    }
    s->count += position <= end;
}

/* Only counts them if there are no keys yet. */
static void note_positions(survey *s, const server_pool *pool, const server_visit *own, size_t end)
{
    s->count = 0;
    for (size_t i = 0; i < own->promise_count; i++) {
        note_position(s, own->promises[i].position, end);
    }
    const server_entry *entry = NULL;
    SLIST_FOREACH(entry, &pool->entries, link)
    {
        note_position(s, entry->key.position, end);
    }
    const server_visit *other = NULL;
    LIST_FOREACH(other, &pool->visits, link)
    {
        for (size_t i = other->promises_past; i < other->promise_count; i++) {
            note_position(s, other->promises[i].position, end);
        }
    }
}

/* Gives up the lock while it hashes. */
static lw_status take_survey(survey *s, server_pool *pool, const server_visit *own,
                             const server_script *script, size_t end)
{
    note_positions(s, pool, own, end);
    s->keys = lw_alloc(s->count + 1, sizeof(server_key));
    s->matches = lw_alloc(s->count + 1, sizeof(server_entry *));
    if (!s->keys || !s->matches) {
        return LW_ERROR_MEMORY;
    }
    note_positions(s, pool, own, end);

    server_unlock(&pool->monitor);
    qsort(s->keys, s->count, sizeof(server_key), compare_positions);
    size_t distinct = 0;
    for (size_t i = 0; i < s->count; i++) {
        if (distinct == 0 || s->keys[i].position != s->keys[distinct - 1].position) {
            s->keys[distinct++] = s->keys[i];
        }
    }
    s->count = distinct;
    lw_status status = server_script_digest(s->keys, s->count, script, pool->model);
    server_lock(&pool->monitor);
    return status;
}

static const server_key *key_at(const survey *s, const server_key *like)
{
    return bsearch(like, s->keys, s->count, sizeof(server_key), compare_positions);
}

static const server_key *find_key(const survey *s, const server_key *wanted)
{
    const server_key *own = key_at(s, wanted);
    bool is_same = own && (memcmp(own->digest, wanted->digest, sizeof own->digest) == 0 ||
                           memcmp(own->alias, wanted->digest, sizeof own->alias) == 0);
    return is_same ? own : NULL;
}

/* Values the script's states anew, and returns the furthest. The last two serve a follow-up, a retry and an
 * edit. An earlier one saves only the way from the one before it. */
static server_entry *match_entries(const survey *s, server_pool *pool, const server_visit *visit)
{
    size_t count = 0;
    server_entry *entry = NULL;
    SLIST_FOREACH(entry, &pool->entries, link)
    {
        const server_key *key = entry->broken ? NULL : find_key(s, &entry->key);
        if (key) {
            s->matches[key - s->keys] = entry;
            count++;
        }
    }
    server_entry *furthest = NULL;
    for (size_t i = 0; i < s->count; i++) {
        if (s->matches[i]) {
            size_t from = furthest && count > 2 ? furthest->key.position : 0;
            furthest = s->matches[i];
            server_entry_value(furthest, pool, visit, furthest->key.position - from);
            count--;
        }
    }
    return furthest;
}

/* The furthest state on the script that another visit has yet to keep, or 0. */
static size_t furthest_promise(const survey *s, const server_pool *pool)
{
    size_t furthest = 0;
    const server_visit *other = NULL;
    LIST_FOREACH(other, &pool->visits, link)
    {
        for (size_t i = other->promises_past; i < other->promise_count; i++) {
            furthest =
                find_key(s, &other->promises[i]) ? lw_max(furthest, other->promises[i].position) : furthest;
        }
    }
    return furthest;
}

/* Gives up the lock while it reads a file. One that will not load is forgotten, and removed if it is damaged.
 */
static bool borrow(server_visit *visit, server_pool *pool, server_entry *entry)
{
    entry->users++;
    visit->found = entry->snapshot;
    if (!visit->found) {
        server_unlock(&pool->monitor);
        lw_status status = server_shelf_get(&visit->loaded, &pool->shelf, &entry->key, pool->model);
        if (status != LW_OK) {
            pool->settings->warn("warning: a saved state is not used: %s", lw_last_error());
        }
        if (status == LW_ERROR_FORMAT) {
            server_shelf_remove(&pool->shelf, &entry->key);
        }
        server_lock(&pool->monitor);
        visit->found = visit->loaded;
    }
    if (!visit->found) {
        entry->broken = true;
        server_entry_release(entry, pool);
        return false;
    }
    visit->lender = entry;
    visit->position = entry->key.position;
    return true;
}

/* A visit makes its promises only once it waits for none, so no two can wait for each other. */
static void promise(server_visit *visit, server_pool *pool, const survey *s)
{
    for (size_t i = 0; i < visit->promise_count; i++) {
        visit->promises[i] = *key_at(s, &visit->promises[i]);
        visit->promises_past += visit->promises[i].position <= visit->position;
    }
    LIST_INSERT_HEAD(&pool->visits, visit, link);
    visit->has_promised = true;
}

/* Without promises made, the pool has changed and must be surveyed again. */
static lw_status try_to_begin(server_visit *visit, server_pool *pool, const survey *s,
                              server_interest interest)
{
    server_entry *furthest = match_entries(s, pool, visit);
    size_t promised = furthest_promise(s, pool);
    if (promised > (furthest ? furthest->key.position : 0) + LW_BLOCK) {
        while (furthest_promise(s, pool) >= promised) {
            if (!interest.lasts(interest.user)) {
                return LW_FAIL(LW_CANCELLED, "the wait for a state was cancelled");
            }
            server_wait(&pool->monitor, SERVER_GLANCE_SECONDS);
        }
    } else if (!furthest || borrow(visit, pool, furthest)) {
        promise(visit, pool, s);
    }
    return LW_OK;
}

lw_status server_visit_begin(server_visit *visit, server_pool *pool, const server_script *script, size_t end,
                             server_interest interest)
{
    server_lock(&pool->monitor);
    visit->number = ++pool->visits_begun;
    lw_status status = LW_OK;
    while (status == LW_OK && !visit->has_promised) {
        survey s = {0};
        status = take_survey(&s, pool, visit, script, end);
        status = status == LW_OK ? try_to_begin(visit, pool, &s, interest) : status;
        free(s.keys);
        free(s.matches);
    }
    server_unlock(&pool->monitor);
    return status;
}

lw_status server_pool_peek(size_t *position, server_pool *pool, const server_script *script)
{
    *position = 0;
    survey s = {0};
    server_lock(&pool->monitor);
    lw_status status = take_survey(&s, pool, &(server_visit){0}, script, script->count);
    for (const server_entry *entry = SLIST_FIRST(&pool->entries); entry && status == LW_OK;
         entry = SLIST_NEXT(entry, link)) {
        *position =
            !entry->broken && find_key(&s, &entry->key) ? lw_max(*position, entry->key.position) : *position;
    }
    server_unlock(&pool->monitor);
    free(s.keys);
    free(s.matches);
    return status;
}

void server_visit_return(server_visit *visit, server_pool *pool)
{
    lw_snapshot_free(visit->loaded);
    visit->loaded = NULL;
    visit->found = NULL;
    if (visit->lender) {
        server_lock(&pool->monitor);
        server_entry_release(visit->lender, pool);
        server_unlock(&pool->monitor);
        visit->lender = NULL;
    }
}

void server_visit_pass(server_visit *visit, server_pool *pool)
{
    server_lock(&pool->monitor);
    visit->promises_past++;
    server_notify(&pool->monitor);
    server_unlock(&pool->monitor);
}

void server_visit_end(server_visit *visit, server_pool *pool)
{
    server_visit_return(visit, pool);
    if (visit->has_promised) {
        server_lock(&pool->monitor);
        LIST_REMOVE(visit, link);
        visit->has_promised = false;
        server_notify(&pool->monitor);
        server_unlock(&pool->monitor);
    }
}
