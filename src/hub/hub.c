#include "hub/hub.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "hub/download.h"
#include "hub/settings.h"
#include "hub/snapshot.h"

/* Bringing the newest revision of one model into the cache. */
typedef struct job {
    const lw_cache *cache;
    lw_remote remote;
    lw_digest commit; /* empty until the hub has named it; every file then comes from that commit */
} job;

static bool is_word_character(char c)
{
    return c == '_' || (isascii(c) && isalnum(c));
}

static bool is_name_part(const char *text, size_t length)
{
    if (length == 0 || length > LW_NAME_PART_BYTES) {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        bool joins = (text[i] == '-' || text[i] == '.') && i > 0 && i + 1 < length && text[i - 1] != text[i];
        if (!is_word_character(text[i]) && !joins) {
            return false;
        }
    }
    return true;
}

bool lw_hub_is_name(const char *text)
{
    const char *slash = strchr(text, '/');
    return slash && is_name_part(text, (size_t)(slash - text)) && is_name_part(slash + 1, strlen(slash + 1));
}

/* A refresh asks about cached files too, which replaces one that has been cut off since. */
static lw_status fetch_file(bool *exists, job *j, const char *name)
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

static lw_status fetch_config(job *j)
{
    lw_remote_file file;
    LW_TRY(lw_remote_describe(&file, &j->remote, "main", LW_CONFIG_FILE));
    if (!file.exists) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: the hub has no " LW_CONFIG_FILE
                       " for it; check the name, or if it holds GGUF files, "
                       "download one and give its path",
                       j->remote.name);
    }
    j->commit = file.commit;
    return lw_download(j->cache, &j->remote, &file);
}

static lw_status fetch_tokenizer(job *j)
{
    /* The required file comes last, so that a fetch that was stopped never looks complete. */
    bool exists = false;
    for (const char *const *name = lw_optional_files; *name; name++) {
        LW_TRY(fetch_file(&exists, j, *name));
    }
    LW_TRY(fetch_file(&exists, j, LW_TOKENIZER_FILE));
    if (!exists) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s has no " LW_TOKENIZER_FILE "; choose a version of the model that has one",
                       j->remote.name);
    }
    return LW_OK;
}

static lw_status fetch_shard(void *user, const char *name)
{
    job *j = user;
    bool exists = false;
    LW_TRY(fetch_file(&exists, j, name));
    if (!exists) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: " LW_INDEX_FILE " names %s, which the hub does not have",
                       j->remote.name, name);
    }
    return LW_OK;
}

static lw_status fetch_weights(job *j)
{
    bool exists = false;
    LW_TRY(fetch_file(&exists, j, LW_WEIGHTS_FILE));
    if (exists) {
        return LW_OK;
    }
    LW_TRY(fetch_file(&exists, j, LW_INDEX_FILE));
    if (!exists) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s has no safetensors weights; choose a version of the model that has them, or give "
                       "the path of a GGUF file",
                       j->remote.name);
    }
    return lw_snapshot_each_shard(j->cache, &j->commit, fetch_shard, j);
}

/* A revision that runs stays the current one until the new one runs too. */
static lw_status move_ref(const job *j)
{
    lw_digest old;
    if (lw_snapshot_check(j->cache, &j->commit, LW_HUB_ALL) == LW_SNAPSHOT_LACKING &&
        lw_cache_read_ref(&old, j->cache) &&
        lw_snapshot_check(j->cache, &old, LW_HUB_ALL) != LW_SNAPSHOT_LACKING) {
        return LW_OK;
    }
    return lw_cache_write_ref(j->cache, &j->commit);
}

static lw_status fetch_newest(job *j)
{
    LW_TRY(lw_http_open(&j->remote.http));
    LW_TRY(fetch_config(j));
    LW_TRY(fetch_tokenizer(j));
    if (j->remote.options->parts == LW_HUB_ALL) {
        LW_TRY(fetch_weights(j));
    }
    return move_ref(j);
}

/* Gives a commit whose snapshot has the parts asked for. */
static lw_status find_or_fetch(lw_digest *commit, const lw_cache *cache, const char *name,
                               const lw_hub_options *options)
{
    lw_snapshot_state state = LW_SNAPSHOT_LACKING;
    if (lw_cache_read_ref(commit, cache)) {
        state = lw_snapshot_check(cache, commit, options->parts);
    }
    if (state == LW_SNAPSHOT_COMPLETE && !options->refresh) {
        return LW_OK;
    }
    const char *offline = lw_settings_offline();
    if (offline && state == LW_SNAPSHOT_LACKING) {
        return LW_FAIL(LW_ERROR_IO, "%s is not fully in the cache at %s; unset %s to download it", name,
                       cache->root, offline);
    }
    if (offline) {
        return LW_OK;
    }

    job j = {.cache = cache, .remote = {.name = name, .options = options}};
    lw_status status = fetch_newest(&j);
    lw_http_close(j.remote.http);
    if (status == LW_OK) {
        *commit = j.commit;
        return LW_OK;
    }
    if (state == LW_SNAPSHOT_USABLE && !options->refresh && status != LW_CANCELLED) {
        lw_report_note(options, "going on without an optional file: %s", lw_last_error());
        return LW_OK;
    }
    /* Once the hub has named a revision, a failure to fetch it is worth more than a note. */
    if (j.remote.unavailable && !j.commit.hex[0] && state != LW_SNAPSHOT_LACKING) {
        lw_report_note(options, "%s: the hub does not answer; using the revision in the cache", name);
        return LW_OK;
    }
    return status;
}

lw_status lw_hub_fetch(char **folder, const char *name, const lw_hub_options *options)
{
    static const lw_hub_options defaults = {.parts = LW_HUB_ALL};
    *folder = NULL;
    if (!lw_hub_is_name(name)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s: not the name of a model on the hub, such as org/name", name);
    }
    lw_cache cache;
    lw_digest commit;
    lw_status status = lw_cache_open(&cache, name);
    if (status == LW_OK) {
        status = find_or_fetch(&commit, &cache, name, options ? options : &defaults);
    }
    if (status == LW_OK) {
        lw_cache_path path = lw_cache_at(&cache, "snapshots/%s", commit.hex);
        *folder = lw_format("%s", path.text);
        status = *folder ? LW_OK : LW_ERROR_MEMORY;
    }
    lw_cache_close(&cache);
    return status;
}
