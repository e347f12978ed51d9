#include "hub/hub.h"

#include "base/error.h"
#include "base/memory.h"
#include "hub/fetch.h"
#include "hub/settings.h"
#include "hub/snapshot.h"

bool lw_hub_is_name(const char *text)
{
    lw_name name;
    return lw_name_parse(&name, text);
}

static bool runs(const lw_fetch *job, const lw_digest *commit)
{
    return lw_snapshot_check(job->cache, commit, job->name, LW_HUB_ALL).state != LW_SNAPSHOT_LACKING;
}

/* A commit that runs stays the current one until the new one runs too. */
static lw_status move_ref(const lw_fetch *job)
{
    lw_digest old;
    if (!runs(job, &job->commit) && lw_cache_read_ref(&old, job->cache) && runs(job, &old)) {
        return LW_OK;
    }
    return lw_cache_write_ref(job->cache, &job->commit);
}

static lw_status fetch_newest(lw_cache_path *out, lw_fetch *job)
{
    LW_TRY(lw_http_open(&job->remote.http));
    LW_TRY(lw_fetch_model(out, job));
    return move_ref(job);
}

static lw_status find_or_fetch(lw_cache_path *out, const lw_cache *cache, const lw_name *name,
                               const lw_hub_options *options)
{
    lw_snapshot_model cached = lw_snapshot_find(cache, name, options->parts);
    *out = cached.path;
    if (cached.state == LW_SNAPSHOT_COMPLETE && !options->refresh) {
        return LW_OK;
    }
    const char *offline = lw_settings_offline();
    if (offline && cached.state == LW_SNAPSHOT_LACKING) {
        return LW_FAIL(LW_ERROR_IO,
                       "%s%s%s is not fully in the cache at %s for revision %s; unset %s to download it",
                       name->repository, name->tag ? ":" : "", name->tag ? name->tag : "", cache->root,
                       cache->revision, offline);
    }
    if (offline) {
        return LW_OK;
    }

    lw_fetch job = {
        .cache = cache,
        .name = name,
        .remote = {.name = name->repository, .revision = cache->revision, .options = options},
    };
    lw_status status = fetch_newest(out, &job);
    lw_http_close(job.remote.http);
    if (status == LW_OK) {
        return LW_OK;
    }
    *out = cached.path;
    if (cached.state == LW_SNAPSHOT_USABLE && !options->refresh && status != LW_CANCELLED) {
        lw_report_note(options, "going on without an optional file: %s", lw_last_error());
        return LW_OK;
    }
    /* Once the hub has named a commit, a failure to fetch it is worth more than a note. */
    if (job.remote.unavailable && !job.commit.hex[0] && cached.state != LW_SNAPSHOT_LACKING) {
        lw_report_note(options, "%s: the hub does not answer; using the revision in the cache",
                       name->repository);
        return LW_OK;
    }
    return status;
}

lw_status lw_hub_fetch(char **path, const char *name, const lw_hub_options *options)
{
    static const lw_hub_options defaults = {.parts = LW_HUB_ALL};
    options = options ? options : &defaults;
    *path = NULL;
    lw_name parsed;
    if (!lw_name_parse(&parsed, name)) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%s: not the name of a model on the hub, such as org/name or org/name:Q4_K_M", name);
    }
    const char *revision = options->revision ? options->revision : "main";
    if (!lw_name_is_path(revision)) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "the revision \"%.300s\" is not a branch, a tag or a commit of up to %d bytes",
                       revision, LW_FILE_NAME_BYTES);
    }
    lw_cache cache;
    lw_cache_path found;
    lw_status status = lw_cache_open(&cache, parsed.repository, revision);
    if (status == LW_OK) {
        status = find_or_fetch(&found, &cache, &parsed, options);
    }
    if (status == LW_OK) {
        *path = lw_format("%s", found.text);
        status = *path ? LW_OK : LW_ERROR_MEMORY;
    }
    lw_cache_close(&cache);
    return status;
}
