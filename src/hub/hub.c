/* Finds a model in the cache, or brings the newest commit of its revision there. */
#include "hub/hub.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/splits.h"
#include "hub/cache.h"
#include "hub/choice.h"
#include "hub/download.h"
#include "hub/listing.h"
#include "hub/remote.h"
#include "hub/settings.h"
#include "hub/snapshot.h"

typedef struct fetch_job {
    const lw_cache *cache;
    const lw_name *name;
    lw_remote remote;
    lw_digest commit; /* empty until the hub has named it; every file then comes from that commit */
    int folder;       /* the model's, once it is held; or -1 */
} fetch_job;

/* From the first look at a commit's files to the end, so that none is removed in between. */
static lw_status hold_folder(fetch_job *j)
{
    return lw_cache_hold(&j->folder, j->cache, &(lw_report){j->remote.options, j->remote.name, 0, 0});
}

/* A mirror that keeps one revision may give that for any. */
static lw_status settle_commit(fetch_job *j, const lw_digest *named)
{
    lw_digest wanted;
    if (lw_digest_parse(&wanted, j->remote.revision) && strcmp(wanted.hex, named->hex) != 0) {
        return LW_FAIL(LW_ERROR_IO, "%s: the server gave commit %s for %s; check HF_ENDPOINT", j->remote.name,
                       named->hex, wanted.hex);
    }
    j->commit = *named;
    return LW_OK;
}

/* A refresh asks about cached files too, which replaces one that has been cut off since. */
static lw_status fetch_file(bool *exists, fetch_job *j, const char *name)
{
    lw_cache_path entry = lw_cache_file(j->cache, &j->commit, name);
    *exists = lw_is_file(entry.text);
    if (*exists ? !j->remote.options->refresh : lw_cache_is_absent(j->cache, &j->commit, name)) {
        return LW_OK;
    }
    lw_remote_file file;
    LW_TRY(lw_remote_describe(&file, &j->remote, j->commit.hex, name));
    if (!file.exists) {
        if (file.surely_absent) {
            lw_cache_mark_absent(j->cache, &j->commit, name);
        }
        return LW_OK;
    }
    *exists = true;
    file.commit = j->commit; /* a mirror may name another, and the snapshot must stay in one folder */
    return lw_download(j->cache, &j->remote, &file);
}

static lw_status fetch_config(fetch_job *j)
{
    lw_remote_file file;
    LW_TRY(lw_remote_describe(&file, &j->remote, j->remote.revision, LW_CONFIG_FILE));
    if (!file.exists) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: the hub has no " LW_CONFIG_FILE
                       " and no GGUF file for it at revision %s; check the name",
                       j->remote.name, j->remote.revision);
    }
    LW_TRY(settle_commit(j, &file.commit));
    LW_TRY(hold_folder(j));
    return lw_download(j->cache, &j->remote, &file);
}

static lw_status fetch_tokenizer(fetch_job *j)
{
    /* The required file comes last, so that a fetch that was stopped never looks complete. */
    bool exists = false;
    for (const char *const *name = lw_optional_files; *name; name++) {
        LW_TRY(fetch_file(&exists, j, *name));
    }
    LW_TRY(fetch_file(&exists, j, LW_TOKENIZER_FILE));
    if (!exists) {
        LW_TRY(fetch_file(&exists, j, LW_SENTENCEPIECE_FILE));
    }
    if (!exists) {
        LW_TRY(fetch_file(&exists, j, LW_TEKKEN_FILE));
    }
    if (!exists) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s has no " LW_TOKENIZER_FILE ", " LW_SENTENCEPIECE_FILE " or " LW_TEKKEN_FILE
                       "; choose a version of the model that has one",
                       j->remote.name);
    }
    return LW_OK;
}

static lw_status fetch_split(void *user, const char *name)
{
    fetch_job *j = user;
    bool exists = false;
    LW_TRY(fetch_file(&exists, j, name));
    if (!exists) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: " LW_INDEX_FILE " names %s, which the hub does not have",
                       j->remote.name, name);
    }
    return LW_OK;
}

static lw_status refuse_rival(const fetch_job *j, const char *split)
{
    return LW_FAIL(LW_ERROR_FORMAT,
                   "%s has two sets of weights, " LW_WEIGHTS_FILE " and shards such as %s; choose a revision "
                   "that has one, or download the right set into a folder and pass that",
                   j->remote.name, split);
}

static lw_status require_absent(void *user, const char *split)
{
    fetch_job *j = user;
    lw_remote_file file;
    LW_TRY(lw_remote_describe(&file, &j->remote, j->commit.hex, split));
    return file.exists ? refuse_rival(j, split) : LW_OK;
}

/* Chooses as lw_safetensors_open() would among all the hub's files, before it fetches any that is large. */
static lw_status fetch_weights(fetch_job *j, json_t *listing)
{
    bool has_index = false;
    LW_TRY(fetch_file(&has_index, j, LW_INDEX_FILE));
    if (has_index) {
        lw_remote_file single;
        LW_TRY(lw_remote_describe(&single, &j->remote, j->commit.hex, LW_WEIGHTS_FILE));
        if (!single.exists || lw_snapshot_indexes_single(j->cache, &j->commit)) {
            return lw_snapshot_each_split(j->cache, &j->commit, fetch_split, j);
        }
    }
    if (lw_snapshot_rival(listing)) {
        /* So that a copy of the single file that is cached already does not go on being used. */
        LW_TRY(lw_listing_save(listing, j->cache, &j->commit));
        return refuse_rival(j, lw_snapshot_rival(listing));
    }
    if (has_index) {
        LW_TRY(lw_snapshot_each_split(j->cache, &j->commit, require_absent, j));
    }
    bool exists = false;
    LW_TRY(fetch_file(&exists, j, LW_WEIGHTS_FILE));
    if (!exists) {
        return LW_FAIL(
            LW_ERROR_UNSUPPORTED,
            "%s has no safetensors weights, and pickles such as pytorch_model.bin are not supported; "
            "choose a version of the model in safetensors or GGUF",
            j->remote.name);
    }
    return LW_OK;
}

/* `listing` may be NULL. */
static lw_status fetch_folder(lw_cache_path *out, fetch_job *j, json_t *listing)
{
    LW_TRY(fetch_config(j));
    LW_TRY(fetch_tokenizer(j));
    if (j->remote.options->parts == LW_HUB_ALL) {
        LW_TRY(fetch_weights(j, listing));
    }
    *out = lw_cache_at(j->cache, "snapshots/%s", j->commit.hex);
    return LW_OK;
}

static lw_status require_listed(void *listing, const char *part)
{
    if (!json_object_get(listing, part)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the hub does not have this part of a split model", part);
    }
    return LW_OK;
}

static lw_status fetch_part(void *user, const char *name)
{
    fetch_job *j = user;
    lw_remote_file file;
    LW_TRY(lw_remote_describe(&file, &j->remote, j->commit.hex, name));
    if (!file.exists) {
        return LW_FAIL(LW_ERROR_IO, "%s: the server lists %s, but does not have it; check HF_ENDPOINT",
                       j->remote.name, name);
    }
    file.commit = j->commit;
    if (j->remote.options->parts == LW_HUB_ALL) {
        return lw_download(j->cache, &j->remote, &file);
    }
    return lw_download_head(j->cache, &j->remote, &file);
}

static lw_status drop_head(void *user, const char *name)
{
    const fetch_job *j = user;
    lw_cache_path head = lw_cache_head(j->cache, &j->commit, name);
    unlink(head.text);
    return LW_OK;
}

static lw_status fetch_gguf(lw_cache_path *out, fetch_job *j, json_t *listing)
{
    const char *file = NULL;
    LW_TRY(lw_choose(&file, listing, j->name));
    LW_TRY(lw_split_each(file, require_listed, listing));
    LW_TRY(hold_folder(j));
    if (!j->name->tag && !lw_snapshot_find_gguf(out, j->cache, &j->commit, file, LW_HUB_TOKENIZER)) {
        lw_report_note(j->remote.options, "%s: taking %s; a tag, as in NAME:Q8_0, chooses another file",
                       j->remote.name, file);
    }
    LW_TRY(lw_split_each(file, fetch_part, j));
    LW_TRY(lw_listing_save(listing, j->cache, &j->commit));
    if (j->remote.options->parts != LW_HUB_ALL) {
        *out = lw_cache_head(j->cache, &j->commit, file);
        return LW_OK;
    }
    *out = lw_cache_file(j->cache, &j->commit, file);
    return lw_split_each(file, drop_head, j);
}

/* Gives the path of the folder or the GGUF file. Leaves the cache's ref as it is. */
static lw_status fetch_model(lw_cache_path *out, fetch_job *job)
{
    json_t *listing = NULL;
    lw_digest commit;
    lw_status status = lw_listing_fetch(&listing, &commit, &job->remote);
    if (status == LW_OK && lw_snapshot_means_gguf(listing, job->name)) {
        status = settle_commit(job, &commit);
        status = status == LW_OK ? fetch_gguf(out, job, listing) : status;
    } else if (!job->name->tag && status != LW_CANCELLED && !job->remote.unavailable &&
               !job->remote.proxy_refused) {
        /* A folder's files have known names, so they can come from a mirror that lists nothing. */
        status = fetch_folder(out, job, listing);
    }
    json_decref(listing);
    return status;
}

bool lw_hub_is_name(const char *text)
{
    lw_address address;
    lw_name name;
    return lw_name_parse(&name, lw_address_parse(&address, text) ? address.name : text);
}

static bool runs(const fetch_job *job, const lw_digest *commit)
{
    return lw_snapshot_check(job->cache, commit, job->name, LW_HUB_ALL).state != LW_SNAPSHOT_LACKING;
}

/* A commit that runs stays the current one until the new one runs too. */
static lw_status move_ref(const fetch_job *job)
{
    lw_digest old;
    if (!runs(job, &job->commit) && lw_cache_read_ref(&old, job->cache) && runs(job, &old)) {
        return LW_OK;
    }
    return lw_cache_write_ref(job->cache, &job->commit);
}

static lw_status fetch_newest(lw_cache_path *out, fetch_job *job)
{
    LW_TRY(lw_http_open(&job->remote.http));
    LW_TRY(fetch_model(out, job));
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

    fetch_job job = {
        .cache = cache,
        .name = name,
        .remote = {.name = name->repository, .revision = cache->revision, .options = options},
        .folder = -1,
    };
    lw_status status = fetch_newest(out, &job);
    lw_http_close(job.remote.http);
    if (job.folder >= 0) {
        close(job.folder);
    }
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
    lw_address address;
    lw_name parsed;
    if (!lw_name_parse(&parsed, lw_address_parse(&address, name) ? address.name : name)) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%s: not the name of a model on the hub, such as org/name or org/name:Q4_K_M", name);
    }
    const char *revision = options->revision ? options->revision : address.revision;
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
