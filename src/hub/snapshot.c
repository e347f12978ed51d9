#include "hub/snapshot.h"

#include <fnmatch.h>
#include <string.h>

#include "base/error.h"
#include "formats/gguf.h"
#include "formats/json.h"
#include "formats/splits.h"
#include "hub/choice.h"
#include "hub/listing.h"

const char *const lw_optional_files[] = {
    "generation_config.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "special_tokens_map.json",
    "added_tokens.json",
    NULL,
};

typedef struct snapshot {
    const lw_cache *cache;
    const lw_digest *commit;
} snapshot;

/* Makes each shard's name a key of `splits`. */
static lw_status collect_splits(json_t *splits, const lw_json *index)
{
    lw_json map;
    LW_TRY(lw_json_object(&map, index, "weight_map", LW_REQUIRED));
    for (void *at = json_object_iter(map.node); at; at = json_object_iter_next(map.node, at)) {
        const char *file = NULL;
        LW_TRY(lw_json_string(&file, NULL, &map, json_object_iter_key(at), LW_REQUIRED));
        if (!lw_name_is_plain(file)) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%.200s\" is not a plain file name", index->file, file);
        }
        if (json_object_set_new(splits, file, json_null()) != 0) {
            return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory for its list of files", index->file);
        }
        if (json_object_size(splits) > LW_MAX_SPLITS) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: more than %d shards", index->file, LW_MAX_SPLITS);
        }
    }
    if (json_object_size(splits) == 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"weight_map\" is empty", index->file);
    }
    return LW_OK;
}

lw_status lw_snapshot_each_split(const lw_cache *cache, const lw_digest *commit, lw_name_fn visit, void *user)
{
    lw_cache_path path = lw_cache_file(cache, commit, LW_INDEX_FILE);
    json_t *splits = json_object();
    lw_json index;
    lw_status status = lw_json_load(&index, path.text, LW_MAX_INDEX_BYTES);
    if (status == LW_OK) {
        status = collect_splits(splits, &index);
    }
    lw_json_free(&index);
    for (void *at = json_object_iter(splits); at && status == LW_OK; at = json_object_iter_next(splits, at)) {
        status = visit(user, json_object_iter_key(at));
    }
    json_decref(splits);
    return status;
}

static lw_status note_single(void *found, const char *file)
{
    *(bool *)found |= strcmp(file, LW_WEIGHTS_FILE) == 0;
    return LW_OK;
}

bool lw_snapshot_indexes_single(const lw_cache *cache, const lw_digest *commit)
{
    bool found = false;
    return lw_snapshot_each_split(cache, commit, note_single, &found) == LW_OK && found;
}

const char *lw_snapshot_rival(json_t *listing)
{
    void *at = json_object_get(listing, LW_WEIGHTS_FILE) ? json_object_iter(listing) : NULL;
    while (at && fnmatch(LW_SPLIT_PATTERN, json_object_iter_key(at), FNM_PATHNAME) != 0) {
        at = json_object_iter_next(listing, at);
    }
    return at ? json_object_iter_key(at) : NULL;
}

static bool has(const snapshot *s, const char *file)
{
    lw_cache_path path = lw_cache_file(s->cache, s->commit, file);
    return lw_is_file(path.text);
}

static lw_status require_file(void *user, const char *file)
{
    return has(user, file) ? LW_OK : LW_FAIL(LW_ERROR_IO, "%s is not in the cache", file);
}

/* The Python client leaves no marks of absence when it fetches a snapshot, so a missing optional file is
 * taken not to exist. Its newer versions do keep the commit's list of files, which tells when one was left
 * out. */
static bool lacks_listed_file(const snapshot *s, json_t *listing)
{
    bool lacks = json_object_get(listing, LW_TOKENIZER_FILE) && !has(s, LW_TOKENIZER_FILE);
    for (const char *const *file = lw_optional_files; *file; file++) {
        lacks |= json_object_get(listing, *file) && !has(s, *file);
    }
    return lacks;
}

static bool has_weights(snapshot *s, json_t *listing)
{
    if (has(s, LW_WEIGHTS_FILE) && !lw_snapshot_indexes_single(s->cache, s->commit)) {
        return !lw_snapshot_rival(listing);
    }
    return lw_snapshot_each_split(s->cache, s->commit, require_file, s) == LW_OK;
}

static lw_snapshot_state check_folder(snapshot *s, json_t *listing, lw_hub_parts parts)
{
    if (!has(s, LW_CONFIG_FILE) ||
        !(has(s, LW_TOKENIZER_FILE) || has(s, LW_SENTENCEPIECE_FILE) || has(s, LW_TEKKEN_FILE))) {
        return LW_SNAPSHOT_LACKING;
    }
    if (parts == LW_HUB_ALL && !has_weights(s, listing)) {
        return LW_SNAPSHOT_LACKING;
    }
    return lacks_listed_file(s, listing) ? LW_SNAPSHOT_USABLE : LW_SNAPSHOT_COMPLETE;
}

static lw_status require_head(void *user, const char *file)
{
    const snapshot *s = user;
    lw_cache_path path = lw_cache_head(s->cache, s->commit, file);
    bool whole = false;
    LW_TRY(lw_gguf_has_header(&whole, path.text));
    return whole ? LW_OK : LW_FAIL(LW_ERROR_IO, "the header of %s is not in the cache", file);
}

bool lw_snapshot_find_gguf(lw_cache_path *out, const lw_cache *cache, const lw_digest *commit,
                           const char *file, lw_hub_parts parts)
{
    snapshot s = {cache, commit};
    if (lw_split_each(file, require_file, &s) == LW_OK) {
        *out = lw_cache_file(cache, commit, file);
        return true;
    }
    *out = lw_cache_head(cache, commit, file);
    return parts != LW_HUB_ALL && lw_split_each(file, require_head, &s) == LW_OK;
}

/* Many repositories of GGUF files have a config.json too, so only weights tell. */
bool lw_snapshot_means_gguf(json_t *listing, const lw_name *name)
{
    bool has_safetensors =
        json_object_get(listing, LW_WEIGHTS_FILE) || json_object_get(listing, LW_INDEX_FILE);
    return name->tag || (!has_safetensors && lw_choice_has_models(listing));
}

lw_snapshot_model lw_snapshot_check(const lw_cache *cache, const lw_digest *commit, const lw_name *name,
                                    lw_hub_parts parts)
{
    json_t *listing = lw_listing_load(cache, commit);
    lw_snapshot_model found = {.is_gguf = lw_snapshot_means_gguf(listing, name)};
    const char *file = NULL;
    if (!found.is_gguf) {
        found.state = check_folder(&(snapshot){cache, commit}, listing, parts);
        found.path = lw_cache_at(cache, "snapshots/%s", commit->hex);
    } else if (lw_choose(&file, listing, name) == LW_OK &&
               lw_snapshot_find_gguf(&found.path, cache, commit, file, parts)) {
        found.state = LW_SNAPSHOT_COMPLETE;
    }
    json_decref(listing);
    return found;
}

lw_snapshot_model lw_snapshot_find(const lw_cache *cache, const lw_name *name, lw_hub_parts parts)
{
    lw_snapshot_model found = {.state = LW_SNAPSHOT_LACKING};
    lw_digest commit;
    if (lw_cache_read_ref(&commit, cache)) {
        found = lw_snapshot_check(cache, &commit, name, parts);
    }
    /* A repository's GGUF files share one ref, so fetching one may move it on and leave the others behind. */
    lw_digest earlier[LW_MAX_EARLIER_COMMITS];
    size_t count = found.is_gguf ? lw_cache_read_earlier(earlier, cache) : 0;
    for (size_t i = 0; i < count && found.state == LW_SNAPSHOT_LACKING; i++) {
        found = lw_snapshot_check(cache, &earlier[i], name, parts);
    }
    return found;
}
