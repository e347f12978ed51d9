#include "hub/inventory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/array.h"
#include "base/error.h"
#include "base/observer.h"
#include "formats/splits.h"
#include "hub/choice.h"
#include "hub/settings.h"
#include "hub/snapshot.h"
#include "hub/walk.h"

typedef struct model_survey {
    lw_cached_model *model;
    const lw_cache *cache;
} model_survey;

static lw_status add_size(void *bytes, const char *path)
{
    struct stat about;
    *(uint64_t *)bytes += stat(path, &about) == 0 ? (uint64_t)about.st_size : 0;
    return LW_OK;
}

static lw_status add_gguf(lw_cached_model *model, const char *file, const lw_cache_path *path)
{
    lw_cached_gguf found = {0};
    (void)snprintf(found.tag, sizeof found.tag, "%.*s", (int)lw_split_of(file).stem_length, file);
    for (size_t i = 0; i < model->file_count; i++) {
        if (strcmp(model->files[i].tag, found.tag) == 0) {
            return LW_OK;
        }
    }
    LW_TRY(lw_split_each(path->text, add_size, &found.bytes));
    LW_TRY(LW_RESERVE(model->files, model->file_capacity, model->file_count + 1));
    model->files[model->file_count++] = found;
    model->is_complete = true;
    return LW_OK;
}

static lw_status survey_entry(void *user, const lw_cache_entry *entry)
{
    const model_survey *s = user;
    lw_cached_model *model = s->model;
    model->bytes += S_ISREG(entry->about.st_mode) ? (uint64_t)entry->about.st_size : 0;

    lw_digest commit;
    const char *file = lw_cache_split_path(&commit, entry->path, LW_SNAPSHOTS_FOLDER);
    if (file && !*file && !model->is_complete) {
        model->is_complete =
            lw_snapshot_check(s->cache, &commit, &model->name, LW_HUB_ALL).state != LW_SNAPSHOT_LACKING;
    }
    lw_cache_path path;
    if (file && lw_choice_is_model(file) &&
        lw_snapshot_find_gguf(&path, s->cache, &commit, file, LW_HUB_ALL)) {
        return add_gguf(model, file, &path);
    }
    return LW_OK;
}

static int compare_files(const void *a, const void *b)
{
    return strcasecmp(((const lw_cached_gguf *)a)->tag, ((const lw_cached_gguf *)b)->tag);
}

static lw_status survey_model(lw_cached_model *model, const lw_cache *cache)
{
    lw_cache_path path = lw_cache_folder(cache);
    struct stat about;
    model->is_link = lstat(path.text, &about) == 0 && S_ISLNK(about.st_mode);
    int folder = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        return LW_FAIL(LW_ERROR_IO, "%s: %s", path.text, strerror(errno));
    }
    lw_status status = lw_cache_walk(folder, path.text, survey_entry, &(model_survey){model, cache});
    close(folder);
    if (model->file_count > 0) {
        qsort(model->files, model->file_count, sizeof *model->files, compare_files);
    }
    return status;
}

static lw_status add_model(void *user, const char *folder)
{
    lw_inventory *inventory = user;
    lw_cached_model model = {0};
    if (lw_cache_parse_folder(&model.name, folder)) {
        LW_TRY(LW_RESERVE(inventory->models, inventory->capacity, inventory->count + 1));
        inventory->models[inventory->count++] = model;
    }
    return LW_OK;
}

static int compare_models(const void *a, const void *b)
{
    return strcasecmp(((const lw_cached_model *)a)->name.repository,
                      ((const lw_cached_model *)b)->name.repository);
}

lw_status lw_inventory_take(lw_inventory *out, const lw_observer *observer)
{
    *out = (lw_inventory){0};
    LW_TRY(lw_settings_cache(&out->root));
    if (access(out->root, F_OK) != 0 && errno == ENOENT) {
        return LW_OK;
    }
    LW_TRY(lw_folder_each(out->root, "*", add_model, out));
    if (out->count > 0) {
        qsort(out->models, out->count, sizeof *out->models, compare_models);
    }
    for (size_t i = 0; i < out->count; i++) {
        lw_cache cache;
        lw_status status = lw_cache_open(&cache, out->models[i].name.repository, "main");
        status = status == LW_OK ? survey_model(&out->models[i], &cache) : status;
        lw_cache_close(&cache);
        if (status == LW_ERROR_IO) {
            lw_notify(observer, LW_NOTICE_WARNING, "%s", lw_last_error());
        } else {
            LW_TRY(status);
        }
    }
    return LW_OK;
}

void lw_inventory_free(lw_inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        free(inventory->models[i].files);
    }
    free(inventory->models);
    free(inventory->root);
    *inventory = (lw_inventory){0};
}
