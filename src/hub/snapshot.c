#include "hub/snapshot.h"

#include "base/error.h"
#include "formats/json.h"

enum {
    MAX_LIST_BYTES = 64 << 20
};

const char *const lw_optional_files[] = {"generation_config.json", "tokenizer_config.json",
                                         "chat_template.jinja", NULL};

typedef struct snapshot {
    const lw_cache *cache;
    const lw_digest *commit;
} snapshot;

/* Makes each shard's name a key of `shards`. */
static lw_status collect_shards(json_t *shards, const lw_json *index)
{
    lw_json map;
    LW_TRY(lw_json_object(&map, index, "weight_map", LW_REQUIRED));
    for (void *at = json_object_iter(map.node); at; at = json_object_iter_next(map.node, at)) {
        const char *file = NULL;
        LW_TRY(lw_json_string(&file, NULL, &map, json_object_iter_key(at), LW_REQUIRED));
        if (!lw_cache_is_file_name(file)) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%.200s\" is not a plain file name", index->file, file);
        }
        if (json_object_set_new(shards, file, json_null()) != 0) {
            return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory for its list of files", index->file);
        }
    }
    if (json_object_size(shards) == 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"weight_map\" is empty", index->file);
    }
    return LW_OK;
}

lw_status lw_snapshot_each_shard(const lw_cache *cache, const lw_digest *commit,
                                 lw_status (*visit)(void *user, const char *file), void *user)
{
    lw_cache_path path = lw_cache_file(cache, commit, LW_INDEX_FILE);
    json_t *shards = json_object();
    lw_json index;
    lw_status status = lw_json_load(&index, path.text, MAX_LIST_BYTES);
    if (status == LW_OK) {
        status = collect_shards(shards, &index);
    }
    lw_json_free(&index);
    for (void *at = json_object_iter(shards); at && status == LW_OK; at = json_object_iter_next(shards, at)) {
        status = visit(user, json_object_iter_key(at));
    }
    json_decref(shards);
    return status;
}

static bool has(const snapshot *s, const char *file)
{
    lw_cache_path path = lw_cache_file(s->cache, s->commit, file);
    return lw_is_file(path.text);
}

static lw_status require_shard(void *user, const char *file)
{
    return has(user, file) ? LW_OK : LW_FAIL(LW_ERROR_IO, "%s is not in the cache", file);
}

/* The Python client leaves no marks of absence when it fetches a snapshot, so a missing optional file is
 * taken not to exist. Its newer versions do keep the commit's list of files, which tells when one was left
 * out. */
static bool lacks_listed_file(const snapshot *s)
{
    lw_cache_path path = lw_cache_at(s->cache, "trees/%s.json", s->commit->hex);
    lw_json tree;
    bool lacks = false;
    if (lw_json_load(&tree, path.text, MAX_LIST_BYTES) == LW_OK) {
        const json_t *listed = lw_json_find(&tree, "files");
        for (const char *const *file = lw_optional_files; *file; file++) {
            lacks |= json_object_get(listed, *file) && !has(s, *file);
        }
    }
    lw_json_free(&tree);
    return lacks;
}

lw_snapshot_state lw_snapshot_check(const lw_cache *cache, const lw_digest *commit, lw_hub_parts parts)
{
    snapshot s = {cache, commit};
    if (!has(&s, LW_CONFIG_FILE) || !has(&s, LW_TOKENIZER_FILE)) {
        return LW_SNAPSHOT_LACKING;
    }
    if (parts == LW_HUB_ALL && !has(&s, LW_WEIGHTS_FILE) &&
        lw_snapshot_each_shard(cache, commit, require_shard, &s) != LW_OK) {
        return LW_SNAPSHOT_LACKING;
    }
    return lacks_listed_file(&s) ? LW_SNAPSHOT_USABLE : LW_SNAPSHOT_COMPLETE;
}
