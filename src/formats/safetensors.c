#include "formats/safetensors.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/bytes.h"
#include "formats/json.h"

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

lw_status lw_safetensors_read(lw_tensors *set, const lw_file *file)
{
    uint64_t length = 0;
    LW_TRY(read_header_length(&length, file));
    lw_json header;
    LW_TRY(lw_json_read(&header, file, LENGTH_BYTES, length));
    lw_status status = read_tensors(set, file, &header, LENGTH_BYTES + length);
    lw_json_free(&header);
    return status;
}
