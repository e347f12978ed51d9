#include "hub/removal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "formats/splits.h"
#include "hub/choice.h"
#include "hub/inventory.h"
#include "hub/listing.h"
#include "hub/short_names.h"
#include "hub/walk.h"

#define BLOBS_FOLDER "blobs/"

typedef struct removal {
    const lw_cache *cache;
    lw_cache_path path; /* of the model's folder */
    int folder;
    uint64_t freed;

    /* For one GGUF file. */
    json_t *listing; /* of all commits together */
    const char *file;
    json_t *blobs; /* for each that has a link: whether one stays */
    bool found;
    bool others_stay;
} removal;

static lw_status remove_entry(void *user, const lw_cache_entry *entry)
{
    removal *r = user;
    if (unlinkat(entry->folder, entry->name, S_ISDIR(entry->about.st_mode) ? AT_REMOVEDIR : 0) != 0) {
        return LW_FAIL(LW_ERROR_IO, "cannot remove %s/%s: %s", r->path.text, entry->path, strerror(errno));
    }
    /* A file that has another name keeps its room. */
    r->freed +=
        S_ISREG(entry->about.st_mode) && entry->about.st_nlink == 1 ? (uint64_t)entry->about.st_size : 0;
    return LW_OK;
}

static lw_status remove_all(removal *r)
{
    /* The snapshots vanish at once, since one that had lost only its template would pass for whole. */
    char aside[32];
    (void)snprintf(aside, sizeof aside, "removed.%d", getpid());
    if (renameat(r->folder, LW_SNAPSHOTS_FOLDER, r->folder, aside) != 0 && errno != ENOENT &&
        errno != EXDEV) {
        return LW_FAIL(LW_ERROR_IO, "cannot remove %s: %s", r->path.text, strerror(errno));
    }
    LW_TRY(lw_cache_walk(r->folder, r->path.text, remove_entry, r));
    /* A download that has just begun may have put something there. */
    if (rmdir(r->path.text) != 0 && errno != ENOTEMPTY) {
        return LW_FAIL(LW_ERROR_IO, "cannot remove %s: %s", r->path.text, strerror(errno));
    }
    return LW_OK;
}

static lw_status merge_listing(void *user, const lw_cache_entry *entry)
{
    removal *r = user;
    lw_digest commit;
    const char *file = lw_cache_split_path(&commit, entry->path, LW_SNAPSHOTS_FOLDER);
    if (!file || *file) {
        return LW_OK;
    }
    return json_object_update_new(r->listing, lw_listing_load(r->cache, &commit)) == 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for a list of files");
}

/* Any part of it, or its twin that is not split. */
static bool is_chosen(const removal *r, const char *file)
{
    size_t length = lw_split_of(r->file).stem_length;
    return lw_split_of(file).stem_length == length && strncmp(file, r->file, length) == 0 &&
           strcmp(strrchr(r->file, '.'), strrchr(file, '.') ? strrchr(file, '.') : "") == 0;
}

/* Several files may have the same bytes, and so one blob. */
static lw_status note_link(removal *r, const lw_cache_entry *entry, bool stays)
{
    char target[PATH_MAX + 1] = "";
    if (readlinkat(entry->folder, entry->name, target, PATH_MAX) < 0) {
        return LW_OK;
    }
    const char *blob = strrchr(target, '/') ? strrchr(target, '/') + 1 : target;
    stays = stays || json_is_true(json_object_get(r->blobs, blob));
    return json_object_set_new_nocheck(r->blobs, blob, json_boolean(stays)) == 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for a list of files");
}

static lw_status remove_if_chosen(void *user, const lw_cache_entry *entry)
{
    removal *r = user;
    lw_digest commit;
    const char *whole = lw_cache_split_path(&commit, entry->path, LW_SNAPSHOTS_FOLDER);
    const char *file = whole ? whole : lw_cache_split_path(&commit, entry->path, LW_HEADS_FOLDER);
    if (!file || S_ISDIR(entry->about.st_mode)) {
        return LW_OK;
    }
    bool goes = is_chosen(r, file);
    r->found |= goes;
    r->others_stay |= !goes;
    LW_TRY(note_link(r, entry, !goes));
    return goes ? remove_entry(r, entry) : LW_OK;
}

static lw_status remove_if_orphaned(void *user, const lw_cache_entry *entry)
{
    removal *r = user;
    if (strncmp(entry->path, BLOBS_FOLDER, strlen(BLOBS_FOLDER)) != 0) {
        return LW_OK;
    }
    bool goes = json_is_false(json_object_get(r->blobs, entry->path + strlen(BLOBS_FOLDER)));
    r->others_stay |= !goes;
    return goes ? remove_entry(r, entry) : LW_OK;
}

/* The tag chooses as it would for a download. */
static lw_status remove_gguf(removal *r, const lw_name *name)
{
    LW_TRY(lw_cache_walk(r->folder, r->path.text, merge_listing, r));
    LW_TRY(lw_choose(&r->file, r->listing, name));
    LW_TRY(lw_cache_walk(r->folder, r->path.text, remove_if_chosen, r));
    if (!r->found) {
        return LW_FAIL(LW_ERROR_IO, "%s: %s is not downloaded; 'longwave list' shows what is",
                       name->repository, r->file);
    }
    LW_TRY(lw_cache_walk(r->folder, r->path.text, remove_if_orphaned, r));
    return r->others_stay ? LW_OK : remove_all(r);
}

static lw_status refuse_absent(const lw_cache *cache, const lw_name *name)
{
    lw_nearest nearest = {.typed = name->repository, .length = strlen(name->repository)};
    lw_inventory inventory;
    /* One good model's name is not a slip for another's. */
    if (lw_inventory_take(&inventory, NULL) == LW_OK) {
        for (size_t i = 0; i < inventory.count; i++) {
            const char *other = inventory.models[i].name.repository;
            const lw_known_model *known = lw_find_known_model(name->repository);
            if (!known || known == lw_find_known_model(other)) {
                lw_nearest_offer(&nearest, other);
            }
        }
    }
    lw_inventory_free(&inventory);
    return LW_FAIL(LW_ERROR_IO, "%s is not in the cache at %s%s", name->repository, cache->root,
                   lw_did_you_mean(&nearest, "; 'longwave list' shows what is").text);
}

static lw_status open_folder(removal *r, const lw_name *name)
{
    r->path = lw_cache_folder(r->cache);
    r->folder = open(r->path.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (r->folder < 0) {
        int error = errno;
        struct stat about;
        if (lstat(r->path.text, &about) == 0 && S_ISLNK(about.st_mode)) {
            return LW_FAIL(LW_ERROR_IO, "%s is a link to somewhere else, so nothing was removed",
                           r->path.text);
        }
        return error == ENOENT ? refuse_absent(r->cache, name)
                               : LW_FAIL(LW_ERROR_IO, "%s: %s", r->path.text, strerror(error));
    }
    if (!lw_cache_take_over(r->cache, r->folder)) {
        return LW_FAIL(LW_ERROR_IO,
                       "%s is being downloaded or removed by another process, so nothing was removed; try "
                       "again when that has ended",
                       name->repository);
    }
    return LW_OK;
}

lw_status lw_hub_remove(uint64_t *freed, const char *name)
{
    *freed = 0;
    lw_address address;
    lw_name parsed;
    if (!lw_name_parse(&parsed, lw_address_parse(&address, name) ? address.name : name)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s: not the name of a model on the hub", name);
    }
    if (strcmp(address.revision, "main") != 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%s names one revision, but all are removed together; to do that, give %s", name,
                       address.name);
    }
    lw_cache cache;
    removal r = {.cache = &cache, .folder = -1, .listing = json_object(), .blobs = json_object()};
    lw_status status = lw_cache_open(&cache, parsed.repository, address.revision);
    status = status == LW_OK ? open_folder(&r, &parsed) : status;
    if (status == LW_OK) {
        status = parsed.tag ? remove_gguf(&r, &parsed) : remove_all(&r);
    }
    *freed = r.freed;
    if (r.folder >= 0) {
        close(r.folder);
    }
    json_decref(r.listing);
    json_decref(r.blobs);
    lw_cache_close(&cache);
    return status;
}
