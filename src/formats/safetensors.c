#include "formats/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/bytes.h"
#include "formats/json.h"
#include "formats/stand_in.h"

/* The file begins with the length of its JSON header. The data follow the header. */
enum {
    LENGTH_BYTES = 8
};

static lw_status read_type(lw_tensor *tensor, const lw_json *entry)
{
    static const lw_type supported[] = {LW_F32, LW_F16, LW_BF16};
    const char *name = "";
    LW_TRY(lw_json_string(&name, NULL, entry, "dtype", LW_REQUIRED));
    for (size_t i = 0; i < LW_COUNT(supported); i++) {
        if (strcasecmp(name, lw_traits(supported[i]).name) == 0) {
            tensor->type = supported[i];
            return LW_OK;
        }
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED,
                   "%s: tensor %s has type %s, which is not supported; use F32, F16 or BF16 weights",
                   entry->file, tensor->name, name);
}

static bool read_size(uint64_t *out, const json_t *list, size_t i)
{
    const json_t *item = json_array_get(list, i);
    *out = (uint64_t)json_integer_value(item);
    return json_is_integer(item) && json_integer_value(item) >= 0;
}

static lw_status read_shape(lw_tensor *tensor, const lw_json *entry)
{
    json_t *shape = NULL;
    LW_TRY(lw_json_array(&shape, entry, "shape", LW_REQUIRED));
    size_t rank = json_array_size(shape);
    if (rank > LW_MAX_TENSOR_RANK) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s has %zu dimensions, where the limit is %d",
                       entry->file, tensor->name, rank, LW_MAX_TENSOR_RANK);
    }
    uint64_t dimensions[LW_MAX_TENSOR_RANK] = {0};
    for (size_t i = 0; i < rank; i++) {
        if (!read_size(&dimensions[rank - 1 - i], shape, i)) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: a dimension of tensor %s (%s) is no count, or overflows",
                           entry->file, tensor->name, lw_traits(tensor->type).name);
        }
    }
    return lw_tensor_set_shape(tensor, dimensions, rank);
}

static lw_status read_offset(lw_tensor *tensor, const lw_json *entry, uint64_t data_start)
{
    const char *type = lw_traits(tensor->type).name;
    json_t *range = NULL;
    LW_TRY(lw_json_array(&range, entry, "data_offsets", LW_REQUIRED));
    uint64_t begin = 0;
    uint64_t end = 0;
    if (json_array_size(range) != 2 || !read_size(&begin, range, 0) || !read_size(&end, range, 1) ||
        end < begin) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the data_offsets of tensor %s (%s) are no range, or overflow",
                       entry->file, tensor->name, type);
    }
    if (end - begin != lw_tensor_bytes(tensor)) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: tensor %s (%s) has %" PRIu64 " bytes, but its shape needs %" PRIu64, entry->file,
                       tensor->name, type, end - begin, lw_tensor_bytes(tensor));
    }
    tensor->offset = data_start + begin;
    return LW_OK;
}

static lw_status read_tensor(lw_tensor *tensor, const lw_json *header, uint64_t data_start)
{
    lw_json entry;
    LW_TRY(lw_json_object(&entry, header, tensor->name, LW_REQUIRED));
    LW_TRY(read_type(tensor, &entry));
    LW_TRY(read_shape(tensor, &entry));
    return read_offset(tensor, &entry, data_start);
}

static lw_status read_tensors(lw_tensors *set, const lw_file *file, const lw_json *header,
                              uint64_t data_start)
{
    for (void *at = json_object_iter(header->node); at; at = json_object_iter_next(header->node, at)) {
        const char *key = json_object_iter_key(at);
        if (strcmp(key, "__metadata__") == 0) {
            continue;
        }
        size_t length = strlen(key);
        if (length > LW_MAX_NAME_BYTES) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: a name of %zu bytes, where the limit is %d", file->path,
                           length, LW_MAX_NAME_BYTES);
        }
        char name[LW_MAX_NAME_BYTES + 1];
        memcpy(name, key, length + 1);
        lw_tensor tensor = {.name = name, .file = file};
        LW_TRY(read_tensor(&tensor, header, data_start));
        LW_TRY(lw_tensors_add(set, &tensor));
    }
    return LW_OK;
}

static lw_status read_header_length(uint64_t *out, const lw_file *file)
{
    uint8_t head[LENGTH_BYTES + 1];
    LW_TRY(lw_file_read(head, file, 0, sizeof head));
    *out = lw_little_endian(head, LENGTH_BYTES);
    if (head[LENGTH_BYTES] != '{') {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: not a safetensors file", file->path);
    }
    if (*out > LW_SAFETENSORS_MAX_HEADER_BYTES) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: a header of %" PRIu64 " bytes, where the limit is %d",
                       file->path, *out, LW_SAFETENSORS_MAX_HEADER_BYTES);
    }
    if (LENGTH_BYTES + *out > file->size) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the file is cut off inside its header", file->path);
    }
    return LW_OK;
}

/* Adds the file's tensors to a set, which is still to be finished. */
static lw_status read_file(lw_tensors *set, const lw_file *file)
{
    uint64_t length = 0;
    LW_TRY(read_header_length(&length, file));
    lw_json header;
    LW_TRY(lw_json_read(&header, file, LENGTH_BYTES, length));
    lw_status status = read_tensors(set, file, &header, LENGTH_BYTES + length);
    lw_json_free(&header);
    return status;
}

typedef struct opening {
    lw_safetensors *splits;
    lw_tensors *tensors;
    const char *folder;
    json_t *opened; /* the names, as keys */
} opening;

static bool is_named(const lw_file *file, const char *name)
{
    return strcmp(strrchr(file->path, '/') + 1, name) == 0;
}

/* Does nothing for a file that is open already. */
static lw_status open_split(void *user, const char *name)
{
    const opening *job = user;
    lw_safetensors *splits = job->splits;
    if (json_object_get(job->opened, name)) {
        return LW_OK;
    }
    if (json_object_set_new_nocheck(job->opened, name, json_null()) != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory for its list of shards", job->folder);
    }
    if (splits->count == LW_MAX_SPLITS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: more than %d shards", job->folder, LW_MAX_SPLITS);
    }
    char *path = lw_format("%s/%s", job->folder, name);
    if (!path) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = lw_open_genuine(&splits->files[splits->count], path);
    free(path);
    LW_TRY(status);
    return read_file(job->tensors, splits->files[splits->count++]);
}

/* Each split vouches for the next, and the last for the first, so that a missing one is named. */
static lw_status open_numbered(void *user, const char *name)
{
    LW_TRY(open_split(user, name));
    lw_split part = lw_split_of(name);
    char *next = lw_split_name(name, part.number % part.count + 1);
    lw_status status = next ? open_split(user, next) : LW_ERROR_MEMORY;
    free(next);
    return status;
}

static lw_status open_listed(opening *job, const lw_json *map)
{
    for (void *at = json_object_iter(map->node); at; at = json_object_iter_next(map->node, at)) {
        const char *name = "";
        LW_TRY(lw_json_string(&name, NULL, map, json_object_iter_key(at), LW_REQUIRED));
        if (strchr(name, '/') || strcmp(name, "..") == 0) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: the shard \"%s\" is not a file of this folder", map->file,
                           name);
        }
        LW_TRY(open_split(job, name));
    }
    return LW_OK;
}

/* An index and splits from different revisions of a model would disagree. */
static lw_status check_listed(const lw_tensors *tensors, const lw_json *map)
{
    for (void *at = json_object_iter(map->node); at; at = json_object_iter_next(map->node, at)) {
        const char *split = json_string_value(json_object_iter_value(at));
        const lw_tensor *tensor = lw_tensors_find(tensors, json_object_iter_key(at));
        if (!tensor || !is_named(tensor->file, split)) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s is not in %s", map->file, json_object_iter_key(at),
                           split);
        }
    }
    return LW_OK;
}

/* Saving a model into a folder that had it in the other form leaves both, and nothing says which is newer. */
static lw_status refuse_rival(void *user, const char *split)
{
    const opening *job = user;
    return LW_FAIL(LW_ERROR_FORMAT,
                   "%s: there are two sets of weights, " LW_WEIGHTS_FILE
                   " and shards such as %s; move the set "
                   "that is left over out of the folder",
                   job->folder, split);
}

static lw_status open_single(opening *job)
{
    LW_TRY(lw_folder_each(job->folder, LW_SPLIT_PATTERN, refuse_rival, job));
    LW_TRY(open_split(job, LW_WEIGHTS_FILE));
    return lw_tensors_finish(job->tensors);
}

/* Whether model.safetensors is all that there is to read, whatever the index says. */
static lw_status is_single(bool *out, opening *job, const lw_json *map)
{
    *out = false;
    if (!lw_folder_has(job->folder, LW_WEIGHTS_FILE)) {
        return LW_OK;
    }
    bool is_listed = false;
    const char *other = NULL;
    const char *present = NULL;
    for (void *at = json_object_iter(map->node); at; at = json_object_iter_next(map->node, at)) {
        const char *name = "";
        LW_TRY(lw_json_string(&name, NULL, map, json_object_iter_key(at), LW_REQUIRED));
        if (strcmp(name, LW_WEIGHTS_FILE) == 0) {
            is_listed = true;
        } else {
            other = name;
            present = !present && lw_folder_has(job->folder, name) ? name : present;
        }
    }
    *out = !is_listed || !other;
    return present && !is_listed ? refuse_rival(job, present) : LW_OK;
}

static lw_status follow_index(opening *job, const lw_json *index)
{
    lw_json map;
    LW_TRY(lw_json_object(&map, index, "weight_map", LW_REQUIRED));
    if (json_object_size(map.node) == 0 || json_object_size(map.node) > LW_MAX_TENSORS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"weight_map\" must list 1 to %d tensors", map.file,
                       LW_MAX_TENSORS);
    }
    bool single = false;
    LW_TRY(is_single(&single, job, &map));
    if (single) {
        return open_single(job);
    }
    LW_TRY(open_listed(job, &map));
    LW_TRY(lw_tensors_finish(job->tensors));
    return check_listed(job->tensors, &map);
}

static lw_status open_indexed(opening *job)
{
    char *path = lw_format("%s/" LW_INDEX_FILE, job->folder);
    if (!path) {
        return LW_ERROR_MEMORY;
    }
    lw_json index;
    lw_status status = lw_json_load(&index, path, LW_MAX_INDEX_BYTES);
    if (status == LW_OK) {
        status = follow_index(job, &index);
    }
    lw_json_free(&index);
    free(path);
    return status;
}

static lw_status open_all(opening *job)
{
    if (lw_folder_has(job->folder, LW_INDEX_FILE)) {
        return open_indexed(job);
    }
    if (lw_folder_has(job->folder, LW_WEIGHTS_FILE)) {
        return open_single(job);
    }
    LW_TRY(lw_folder_each(job->folder, LW_SPLIT_PATTERN, open_numbered, job));
    return lw_tensors_finish(job->tensors);
}

lw_status lw_safetensors_open(lw_safetensors *out, lw_tensors *tensors, const char *folder)
{
    out->count = 0;
    opening job = {out, tensors, folder, json_object()};
    lw_status status = open_all(&job);
    json_decref(job.opened);
    if (status != LW_OK) {
        lw_tensors_free(tensors);
        lw_safetensors_close(out);
    }
    return status;
}

void lw_safetensors_close(lw_safetensors *splits)
{
    for (size_t i = 0; i < splits->count; i++) {
        lw_file_close(splits->files[i]);
    }
    splits->count = 0;
}
