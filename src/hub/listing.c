#include "hub/listing.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "formats/folder.h"
#include "formats/json.h"
#include "formats/json_text.h"

static lw_status add(json_t *listing, const char *path)
{
    if (json_object_set_new_nocheck(listing, path, json_null()) != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for a list of files");
    }
    return LW_OK;
}

static lw_status read_answer(json_t *listing, lw_digest *commit, const json_t *answer, const char *name)
{
    const char *sha = json_string_value(json_object_get(answer, "sha"));
    const json_t *files = json_object_get(answer, "siblings");
    if (!sha || !json_is_array(files) || !lw_digest_parse(commit, sha)) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: the server's answer is no list of files; check HF_ENDPOINT and any proxy", name);
    }
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = json_string_value(json_object_get(json_array_get(files, i), "rfilename"));
        if (path) {
            LW_TRY(add(listing, path));
        }
    }
    return LW_OK;
}

static lw_status parse_answer(json_t *listing, lw_digest *commit, lw_remote_text text, const char *name)
{
    lw_json answer = {0};
    lw_status status = text.length > 0 ? lw_json_parse(&answer, text.bytes, text.length,
                                                       "the server's answer is no list of files")
                                       : LW_OK;
    status = status == LW_OK
                 ? read_answer(listing, commit, answer.node, name)
                 : LW_FAIL(status, "%s: %s; check HF_ENDPOINT and any proxy", name, lw_last_error());
    lw_json_free(&answer);
    return status;
}

lw_status lw_listing_fetch(json_t **out, lw_digest *commit, lw_remote *remote)
{
    *out = NULL;
    lw_remote_text text = {.limit = LW_MAX_LIST_BYTES};
    lw_status status = lw_remote_read_summary(&text, remote);
    if (status == LW_OK) {
        *out = json_object();
        status = parse_answer(*out, commit, text, remote->name);
    }
    free(text.bytes);
    return status;
}

/* Not among the Python client's own, from which it would expect sizes and checksums too. */
static lw_cache_path own_path(const lw_cache *cache, const lw_digest *commit)
{
    return lw_cache_at(cache, LW_OWN_FOLDER "/lists/%s.json", commit->hex);
}

static json_t *load(lw_cache_path path)
{
    lw_json saved;
    json_t *files = NULL;
    if (lw_json_load(&saved, path.text, LW_MAX_LIST_BYTES) == LW_OK) {
        files = json_incref(lw_json_find(&saved, "files"));
    }
    lw_json_free(&saved);
    return files;
}

lw_status lw_listing_save(json_t *listing, const lw_cache *cache, const lw_digest *commit)
{
    lw_cache_path path = own_path(cache, commit);
    json_t *saved = load(path);
    bool same = json_equal(saved, listing);
    json_decref(saved);
    if (same) {
        return LW_OK;
    }
    json_t *document = json_pack("{sO}", "files", listing);
    char *text = lw_json_to_text(document, 0);
    json_decref(document);
    if (!text) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory to write %s", path.text);
    }
    lw_status status = lw_cache_replace(&path, text);
    free(text);
    return status;
}

typedef struct walk {
    json_t *listing;
    const lw_cache *cache;
    const lw_digest *commit;
    const char *folder; /* within the snapshot, or NULL at its top */
} walk;

/* The limit on a path's length also ends a loop of links. */
static lw_status add_entry(void *user, const char *name)
{
    walk below = *(const walk *)user;
    char *path = below.folder ? lw_format("%s/%s", below.folder, name) : lw_format("%s", name);
    lw_status status = path ? LW_OK : LW_ERROR_MEMORY;
    if (path && lw_name_is_path(path)) {
        lw_cache_path entry = lw_cache_file(below.cache, below.commit, path);
        below.folder = path;
        status = lw_is_folder(entry.text) ? lw_folder_each(entry.text, "*", add_entry, &below)
                                          : add(below.listing, path);
    }
    free(path);
    return status;
}

json_t *lw_listing_load(const lw_cache *cache, const lw_digest *commit)
{
    json_t *listing = load(own_path(cache, commit));
    if (!listing) {
        listing = load(lw_cache_at(cache, "trees/%s.json", commit->hex));
    }
    if (!listing) {
        listing = json_object();
        lw_cache_path top = lw_cache_file(cache, commit, "");
        /* What cannot be read is not there. */
        (void)lw_folder_each(top.text, "*", add_entry, &(walk){listing, cache, commit, NULL});
    }
    return listing;
}
