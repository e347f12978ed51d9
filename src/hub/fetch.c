#include "hub/fetch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "formats/splits.h"
#include "hub/choice.h"
#include "hub/download.h"
#include "hub/listing.h"
#include "hub/snapshot.h"

/* A mirror that keeps one revision may give that for any. */
static lw_status settle_commit(lw_fetch *j, const lw_digest *named)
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
static lw_status fetch_file(bool *exists, lw_fetch *j, const char *name)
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

static lw_status fetch_config(lw_fetch *j)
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
    return lw_download(j->cache, &j->remote, &file);
}

static lw_status fetch_tokenizer(lw_fetch *j)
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
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s has no " LW_TOKENIZER_FILE " or " LW_SENTENCEPIECE_FILE
                       "; choose a version of the model that has one",
                       j->remote.name);
    }
    return LW_OK;
}

static lw_status fetch_split(void *user, const char *name)
{
    lw_fetch *j = user;
    bool exists = false;
    LW_TRY(fetch_file(&exists, j, name));
    if (!exists) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: " LW_INDEX_FILE " names %s, which the hub does not have",
                       j->remote.name, name);
    }
    return LW_OK;
}

static lw_status refuse_rival(const lw_fetch *j, const char *split)
{
    return LW_FAIL(LW_ERROR_FORMAT,
                   "%s has two sets of weights, " LW_WEIGHTS_FILE " and shards such as %s; choose a revision "
                   "that has one, or download the right set into a folder and pass that",
                   j->remote.name, split);
}

static lw_status require_absent(void *user, const char *split)
{
    lw_fetch *j = user;
    lw_remote_file file;
    LW_TRY(lw_remote_describe(&file, &j->remote, j->commit.hex, split));
    return file.exists ? refuse_rival(j, split) : LW_OK;
}

/* Chooses as lw_safetensors_open() would among all the hub's files, before it fetches any that is large. */
static lw_status fetch_weights(lw_fetch *j, json_t *listing)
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
static lw_status fetch_folder(lw_cache_path *out, lw_fetch *j, json_t *listing)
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
    lw_fetch *j = user;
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
    const lw_fetch *j = user;
    lw_cache_path head = lw_cache_head(j->cache, &j->commit, name);
    unlink(head.text);
    return LW_OK;
}

static lw_status fetch_gguf(lw_cache_path *out, lw_fetch *j, json_t *listing)
{
    const char *file = NULL;
    LW_TRY(lw_choose(&file, listing, j->name));
    LW_TRY(lw_split_each(file, require_listed, listing));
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

lw_status lw_fetch_model(lw_cache_path *out, lw_fetch *job)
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
