/* A model in one GGUF file or several. The first part has the metadata. Each has its own list of tensors, and
 * three keys that say where it belongs. */
#include "formats/gguf_header.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "formats/parts.h"

typedef struct place {
    int64_t index; /* from 0 */
    int64_t parts;
    int64_t tensors; /* in all the parts */
} place;

static lw_status read_place(place *out, const lw_gguf *gguf)
{
    int64_t parts = 1;
    LW_TRY(lw_gguf_integer(&parts, gguf, "split.count", LW_OPTIONAL));
    if (parts < 0 || parts > LW_MAX_PARTS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: split into %" PRId64 " parts, where the limit is %d",
                       gguf->file->path, parts, LW_MAX_PARTS);
    }
    *out = (place){.parts = 1};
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
static lw_status open_part(lw_gguf **out, const lw_gguf *known, place wanted)
{
    char *path = lw_part_name(known->file->path, (size_t)wanted.index + 1);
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

    place found;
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
    place here;
    LW_TRY(read_place(&here, *gguf));
    if (here.parts == 1) {
        return LW_OK;
    }
    lw_part named = lw_part_of((*gguf)->file->path);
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
    lw_status status = open_part(&first, *gguf, (place){0, here.parts, here.tensors});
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
    place at;
    LW_TRY(read_place(&at, first));
    LW_TRY(lw_gguf_read_list(set, first));
    assert(!first->next);
    lw_gguf *last = first;
    for (at.index = 1; at.index < at.parts; at.index++) {
        LW_TRY(open_part(&last->next, first, at));
        last = last->next;
        LW_TRY(lw_gguf_read_list(set, last));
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
