#include "formats/tensors.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

/* No file is this large, and sizes and offsets made from it cannot overflow. */
#define MAX_WEIGHTS (UINT64_C(1) << 48)

enum {
    COMPARED_AT_ONCE = 16 << 10
};

lw_status lw_tensor_set_shape(lw_tensor *tensor, const uint64_t *dimensions, size_t rank)
{
    lw_type_traits traits = lw_traits(tensor->type);
    uint64_t weights = 1;
    tensor->rank = rank;
    tensor->rows = 1;
    tensor->columns = rank > 0 ? dimensions[0] : 1;
    for (size_t i = 0; i < rank; i++) {
        /* An empty dimension must not hide an overflow among the others. */
        uint64_t extent = dimensions[i] > 0 ? dimensions[i] : 1;
        if (extent > MAX_WEIGHTS / weights) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: the size of tensor %s (%s) overflows", tensor->file->path,
                           tensor->name, traits.name);
        }
        weights *= extent;
        tensor->rows *= i > 0 ? dimensions[i] : 1;
    }
    if (tensor->columns % traits.block_length != 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s (%s) has rows of %zu, not whole blocks of %zu",
                       tensor->file->path, tensor->name, traits.name, tensor->columns, traits.block_length);
    }
    return LW_OK;
}

lw_status lw_tensors_equal(bool *out, const lw_tensor *a, const lw_tensor *b)
{
    *out = a->type == b->type && a->rows == b->rows && a->columns == b->columns;
    uint64_t total = lw_tensor_bytes(a);
    for (uint64_t done = 0; *out && done < total; done += COMPARED_AT_ONCE) {
        uint8_t left[COMPARED_AT_ONCE];
        uint8_t right[COMPARED_AT_ONCE];
        size_t bytes = lw_min(total - done, COMPARED_AT_ONCE);
        LW_TRY(lw_file_read(left, a->file, a->offset + done, bytes));
        LW_TRY(lw_file_read(right, b->file, b->offset + done, bytes));
        *out = memcmp(left, right, bytes) == 0;
    }
    return LW_OK;
}

lw_status lw_tensors_add(lw_tensors *set, const lw_tensor *tensor)
{
    if (set->count == LW_MAX_TENSORS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: more than %d tensors", tensor->file->path, LW_MAX_TENSORS);
    }
    LW_TRY(LW_RESERVE(set->items, set->capacity, set->count + 1));
    char *name = lw_format("%s", tensor->name);
    if (!name) {
        return LW_ERROR_MEMORY;
    }
    set->items[set->count] = *tensor;
    set->items[set->count++].name = name;
    return LW_OK;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* An empty tensor comes before a full one at the same offset, so that it does not seem to lie inside it. */
static int by_place(const void *left, const void *right)
{
    const lw_tensor *a = left;
    const lw_tensor *b = right;
    if (a->file != b->file) {
        return strcmp(a->file->path, b->file->path);
    }
    if (a->offset != b->offset) {
        return compare_numbers(a->offset, b->offset);
    }
    return compare_numbers(lw_tensor_bytes(a), lw_tensor_bytes(b));
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const lw_tensor *)left)->name, ((const lw_tensor *)right)->name);
}

/* `before` has passed this check, or is NULL. */
static lw_status check_place(const lw_tensor *tensor, const lw_tensor *before)
{
    const lw_file *file = tensor->file;
    const char *type = lw_traits(tensor->type).name;
    if (!lw_tensor_is_in_file(tensor)) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: the file is cut off: tensor %s (%s) runs past its end at byte %" PRIu64,
                       file->path, tensor->name, type, file->size);
    }
    if (before && before->file == file && before->offset + lw_tensor_bytes(before) > tensor->offset) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s (%s) overlaps %s (%s)", file->path, tensor->name, type,
                       before->name, lw_traits(before->type).name);
    }
    return LW_OK;
}

lw_status lw_tensors_finish(lw_tensors *set)
{
    if (set->count == 0) {
        return LW_OK;
    }
    lw_tensor *items = set->items;
    qsort(items, set->count, sizeof *items, by_place);
    for (size_t i = 0; i < set->count && !set->headers_only; i++) {
        LW_TRY(check_place(&items[i], i > 0 ? &items[i - 1] : NULL));
    }

    qsort(items, set->count, sizeof *items, by_name);
    for (size_t i = 1; i < set->count; i++) {
        if (by_name(&items[i - 1], &items[i]) != 0) {
            continue;
        }
        if (items[i].file == items[i - 1].file) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s appears twice", items[i].file->path,
                           items[i].name);
        }
        return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s is also in %s", items[i].file->path, items[i].name,
                       items[i - 1].file->path);
    }
    return LW_OK;
}

static int name_against_tensor(const void *name, const void *tensor)
{
    return strcmp(name, ((const lw_tensor *)tensor)->name);
}

const lw_tensor *lw_tensors_find(const lw_tensors *set, const char *name)
{
    return set->count ? bsearch(name, set->items, set->count, sizeof *set->items, name_against_tensor) : NULL;
}

void lw_tensors_free(lw_tensors *set)
{
    for (size_t i = 0; i < set->count; i++) {
        free(set->items[i].name);
    }
    free(set->items);
    *set = (lw_tensors){0};
}
