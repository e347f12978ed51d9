/* The tensors of a GGUF file, and of the other files of a split model. */
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/gguf/header.h"
#include "formats/splits.h"

enum {
    GGUF_MAX_RANK = 4,
    DEFAULT_ALIGNMENT = 32,
    MAX_ALIGNMENT = 1 << 24
};

/* ggml's types by number, retired ones included. One is supported if an lw_type has its name. */
static const char *const type_names[] = {
    "F32",      "F16",      "Q4_0",    "Q4_1",    "Q4_2",       "Q4_3",       "Q5_0",       "Q5_1",
    "Q8_0",     "Q8_1",     "Q2_K",    "Q3_K",    "Q4_K",       "Q5_K",       "Q6_K",       "Q8_K",
    "IQ2_XXS",  "IQ2_XS",   "IQ3_XXS", "IQ1_S",   "IQ4_NL",     "IQ3_S",      "IQ2_S",      "IQ4_XS",
    "I8",       "I16",      "I32",     "I64",     "F64",        "IQ1_M",      "BF16",       "Q4_0_4_4",
    "Q4_0_4_8", "Q4_0_8_8", "TQ1_0",   "TQ2_0",   "IQ4_NL_4_4", "IQ4_NL_4_8", "IQ4_NL_8_8", "MXFP4",
    "NVFP4",    "Q1_0",     "Q2_0",    "F8_E4M3",
};

static lw_status take_type(lw_tensor *tensor, lw_gguf *gguf)
{
    uint64_t number = 0;
    LW_TRY(lw_gguf_take_uint(&number, gguf, sizeof(uint32_t)));
    if (number >= LW_COUNT(type_names)) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: tensor %s has the unknown type %" PRIu64, gguf->file->path,
                       tensor->name, number);
    }
    for (int type = 0; type < LW_STORED_TYPE_COUNT; type++) {
        if (strcasecmp(type_names[number], lw_traits((lw_type)type).name) == 0) {
            tensor->type = (lw_type)type;
            return LW_OK;
        }
    }
    return LW_FAIL(
        LW_ERROR_UNSUPPORTED,
        "%s: tensor %s has type %s, which is not supported; use a Q8_0, Q5_K_M, Q4_K_M or F16 file",
        gguf->file->path, tensor->name, type_names[number]);
}

/* What follows the name. The offset still counts from the start of the data. */
static lw_status take_description(lw_tensor *tensor, lw_gguf *gguf)
{
    uint64_t rank = 0;
    LW_TRY(lw_gguf_take_uint(&rank, gguf, sizeof(uint32_t)));
    if (rank > GGUF_MAX_RANK) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s has %" PRIu64 " dimensions, where the limit is %d",
                       gguf->file->path, tensor->name, rank, GGUF_MAX_RANK);
    }
    uint64_t dimensions[GGUF_MAX_RANK] = {0};
    for (size_t i = 0; i < rank; i++) {
        LW_TRY(lw_gguf_take_uint(&dimensions[i], gguf, sizeof dimensions[i]));
    }
    LW_TRY(take_type(tensor, gguf));
    LW_TRY(lw_gguf_take_uint(&tensor->offset, gguf, sizeof tensor->offset));
    return lw_tensor_set_shape(tensor, dimensions, rank);
}

static lw_status take_tensor(lw_tensors *set, lw_gguf *gguf)
{
    lw_tensor tensor = {.file = gguf->file};
    LW_TRY(lw_gguf_take_name(&tensor.name, gguf));
    lw_status status = take_description(&tensor, gguf);
    if (status == LW_OK) {
        status = lw_tensors_add(set, &tensor);
    }
    free(tensor.name);
    return status;
}

static lw_status read_alignment(size_t *out, const lw_gguf *gguf)
{
    int64_t alignment = DEFAULT_ALIGNMENT;
    LW_TRY(lw_gguf_integer(&alignment, gguf, "general.alignment", LW_OPTIONAL));
    if (alignment < 1 || alignment > MAX_ALIGNMENT || (alignment & (alignment - 1)) != 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"general.alignment\" must be a power of two up to %d",
                       gguf->file->path, MAX_ALIGNMENT);
    }
    *out = (size_t)alignment;
    return LW_OK;
}

static lw_status place_in_file(lw_tensor *tensor, uint64_t data_start, size_t alignment)
{
    const char *type = lw_traits(tensor->type).name;
    if (tensor->offset > UINT64_MAX - data_start) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the offset of tensor %s (%s) overflows", tensor->file->path,
                       tensor->name, type);
    }
    if (tensor->offset % alignment != 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: tensor %s (%s) is not aligned to %zu bytes", tensor->file->path,
                       tensor->name, type, alignment);
    }
    tensor->offset += data_start;
    return LW_OK;
}

/* Adds the tensors of this very file to a set, which is still to be finished. */
static lw_status read_list(lw_tensors *set, lw_gguf *gguf)
{
    if (gguf->tensor_count > LW_MAX_TENSORS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %" PRIu64 " tensors, where the limit is %d", gguf->file->path,
                       gguf->tensor_count, LW_MAX_TENSORS);
    }
    size_t alignment = DEFAULT_ALIGNMENT;
    LW_TRY(read_alignment(&alignment, gguf));

    size_t first = set->count;
    gguf->cursor = gguf->tensor_list;
    for (uint64_t i = 0; i < gguf->tensor_count; i++) {
        LW_TRY(take_tensor(set, gguf));
    }
    for (size_t i = first; i < set->count; i++) {
        LW_TRY(place_in_file(&set->items[i], lw_round_up(gguf->cursor, alignment), alignment));
    }
    return LW_OK;
}

lw_status lw_gguf_has_header(bool *out, const char *path)
{
    lw_gguf *gguf = NULL;
    lw_tensors set = {0};
    lw_status status = lw_gguf_open_file(&gguf, path);
    if (status == LW_OK) {
        status = read_list(&set, gguf);
    }
    bool ran_out = gguf && gguf->ran_out;
    lw_tensors_free(&set);
    lw_gguf_close(gguf);
    *out = status == LW_OK || status == LW_ERROR_UNSUPPORTED;
    return *out || ran_out ? LW_OK : status;
}

typedef struct split_place {
    int64_t index; /* from 0 */
    int64_t parts;
    int64_t tensors; /* in all the parts */
} split_place;

static lw_status read_place(split_place *out, const lw_gguf *gguf)
{
    int64_t parts = 1;
    LW_TRY(lw_gguf_integer(&parts, gguf, "split.count", LW_OPTIONAL));
    if (parts < 0 || parts > LW_MAX_SPLITS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: split into %" PRId64 " parts, where the limit is %d",
                       gguf->file->path, parts, LW_MAX_SPLITS);
    }
    *out = (split_place){.parts = 1};
    if (parts <= 1) { /* parts that were joined again say 0 */
        return LW_OK;
    }
    out->parts = parts;
    LW_TRY(lw_gguf_integer(&out->index, gguf, "split.no", LW_REQUIRED));
    if (out->index < 0 || out->index >= parts) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"split.no\" must be from 0 to %" PRId64, gguf->file->path,
                       parts - 1);
    }
    return lw_gguf_integer(&out->tensors, gguf, "split.tensors.count", LW_REQUIRED);
}

/* Opens the part at `wanted`, which lies beside `known`. Close it whether or not this succeeds. */
static lw_status open_part(lw_gguf **out, const lw_gguf *known, split_place wanted)
{
    char *path = lw_split_name(known->file->path, (size_t)wanted.index + 1);
    if (!path) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = LW_OK;
    if (lw_is_file(path)) {
        status = lw_gguf_open_file(out, path);
    } else {
        status =
            LW_FAIL(LW_ERROR_IO,
                    "%s: this part of a split model is missing; download all %" PRId64 " into one folder",
                    path, wanted.parts);
    }
    free(path);
    LW_TRY(status);

    split_place found;
    LW_TRY(read_place(&found, *out));
    if (found.index != wanted.index || found.parts != wanted.parts) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: despite its name, it is part %" PRId64 " of %" PRId64 "; download it again",
                       (*out)->file->path, found.index + 1, found.parts);
    }
    if (found.tensors != wanted.tensors) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: it is part of a model of %" PRId64 " tensors, and %s of one of %" PRId64
                       "; download them again",
                       (*out)->file->path, found.tensors, known->file->path, wanted.tensors);
    }
    return LW_OK;
}

static lw_status go_to_first_part(lw_gguf **gguf)
{
    split_place here;
    LW_TRY(read_place(&here, *gguf));
    if (here.parts == 1) {
        return LW_OK;
    }
    lw_split named = lw_split_of((*gguf)->file->path);
    if ((int64_t)named.number != here.index + 1 || (int64_t)named.count != here.parts) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: one part of a split model, whose other parts are found only if its name ends in "
                       "-%05" PRId64 "-of-%05" PRId64 ".gguf",
                       (*gguf)->file->path, here.index + 1, here.parts);
    }
    if (here.index == 0) {
        return LW_OK;
    }
    lw_gguf *first = NULL;
    lw_status status = open_part(&first, *gguf, (split_place){0, here.parts, here.tensors});
    lw_gguf_close(*gguf);
    *gguf = first;
    return status;
}

lw_status lw_gguf_open(lw_gguf **out, const char *path)
{
    lw_status status = lw_gguf_open_file(out, path);
    if (status == LW_OK) {
        status = go_to_first_part(out);
    }
    if (status != LW_OK) {
        lw_gguf_close(*out);
        *out = NULL;
    }
    return status;
}

static lw_status read_all_lists(lw_tensors *set, lw_gguf *first)
{
    split_place at;
    LW_TRY(read_place(&at, first));
    LW_TRY(read_list(set, first));
    assert(!first->next);
    lw_gguf *last = first;
    for (at.index = 1; at.index < at.parts; at.index++) {
        LW_TRY(open_part(&last->next, first, at));
        last = last->next;
        LW_TRY(read_list(set, last));
        lw_gguf_drop_header(last); /* or the limit on a header would count once for each part */
    }
    LW_TRY(lw_tensors_finish(set));
    if (at.parts > 1 && (int64_t)set->count != at.tensors) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: its parts hold %zu tensors, not %" PRId64
                       ", so they were not split together; download them again",
                       first->file->path, set->count, at.tensors);
    }
    return LW_OK;
}

lw_status lw_gguf_tensors(lw_tensors *out, lw_gguf *gguf)
{
    lw_status status = read_all_lists(out, gguf);
    if (status != LW_OK) {
        lw_tensors_free(out);
    }
    return status;
}
