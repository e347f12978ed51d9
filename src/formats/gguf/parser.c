/* Opening a GGUF file: one pass over the metadata, which checks it and notes where each value lies. */
#include "formats/gguf/header.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/bytes.h"
#include "formats/stand_in.h"

enum {
    READ_AHEAD = 1 << 20
};

size_t lw_gguf_width(lw_gguf_kind kind)
{
    static const uint8_t widths[LW_GGUF_KINDS] = {
        [LW_GGUF_U8] = 1,  [LW_GGUF_I8] = 1,  [LW_GGUF_U16] = 2,  [LW_GGUF_I16] = 2,    [LW_GGUF_U32] = 4,
        [LW_GGUF_I32] = 4, [LW_GGUF_F32] = 4, [LW_GGUF_BOOL] = 1, [LW_GGUF_STRING] = 8, [LW_GGUF_ARRAY] = 12,
        [LW_GGUF_U64] = 8, [LW_GGUF_I64] = 8, [LW_GGUF_F64] = 8,
    };
    return widths[kind];
}

/* Moves the cursor over `bytes`, and loads them. Memory goes only to bytes that the file really has. */
static lw_status advance(lw_gguf *gguf, uint64_t bytes)
{
    const lw_file *file = gguf->file;
    if (bytes > file->size - gguf->cursor) {
        gguf->ran_out = bytes <= LW_GGUF_MAX_HEADER_BYTES - gguf->cursor;
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the file is cut off inside its header", file->path);
    }
    if (bytes > LW_GGUF_MAX_HEADER_BYTES - gguf->cursor) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the header is past the limit of %d bytes", file->path,
                       LW_GGUF_MAX_HEADER_BYTES);
    }
    size_t end = gguf->cursor + bytes;
    if (end > gguf->loaded) {
        size_t wanted = lw_min(end + READ_AHEAD, file->size);
        uint8_t *grown = lw_resize(gguf->bytes, wanted, 1);
        if (!grown) {
            return LW_ERROR_MEMORY;
        }
        gguf->bytes = grown;
        LW_TRY(lw_file_read(grown + gguf->loaded, file, gguf->loaded, wanted - gguf->loaded));
        gguf->loaded = wanted;
    }
    gguf->cursor = end;
    return LW_OK;
}

lw_status lw_gguf_take_uint(uint64_t *out, lw_gguf *gguf, size_t width)
{
    LW_TRY(advance(gguf, width));
    *out = lw_little_endian(gguf->bytes + gguf->cursor - width, width);
    return LW_OK;
}

/* A copy of the `length` bytes before the cursor. */
static lw_status copy_text(char **out, const lw_gguf *gguf, size_t length)
{
    *out = lw_alloc(length + 1, 1);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    memcpy(*out, gguf->bytes + gguf->cursor - length, length);
    return LW_OK;
}

lw_status lw_gguf_take_name(char **out, lw_gguf *gguf)
{
    uint64_t length = 0;
    LW_TRY(lw_gguf_take_uint(&length, gguf, sizeof length));
    if (length > LW_MAX_NAME_BYTES) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: a name of %" PRIu64 " bytes, where the limit is %d",
                       gguf->file->path, length, LW_MAX_NAME_BYTES);
    }
    LW_TRY(advance(gguf, length));
    if (memchr(gguf->bytes + gguf->cursor - length, 0, length)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: a name with a NUL in it, before byte %zu", gguf->file->path,
                       gguf->cursor);
    }
    return copy_text(out, gguf, length);
}

static lw_status take_kind(lw_gguf_kind *out, lw_gguf *gguf, const char *key)
{
    uint64_t kind = 0;
    LW_TRY(lw_gguf_take_uint(&kind, gguf, sizeof(uint32_t)));
    if (kind >= LW_GGUF_KINDS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" has the unknown value type %" PRIu64, gguf->file->path,
                       key, kind);
    }
    *out = (lw_gguf_kind)kind;
    return LW_OK;
}

/* Values of one kind that are still to be passed. */
typedef struct value_run {
    lw_gguf_kind kind;
    uint64_t count;
} value_run;

static lw_status take_array_head(value_run *out, lw_gguf *gguf, const char *key)
{
    LW_TRY(take_kind(&out->kind, gguf, key));
    LW_TRY(lw_gguf_take_uint(&out->count, gguf, sizeof out->count));
    if (out->count > LW_GGUF_MAX_ARRAY) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" has %" PRIu64 " items, where the limit is %d",
                       gguf->file->path, key, out->count, LW_GGUF_MAX_ARRAY);
    }
    return LW_OK;
}

static lw_status skip_flat(lw_gguf *gguf, value_run values)
{
    if (values.kind != LW_GGUF_STRING) {
        return advance(gguf, values.count * lw_gguf_width(values.kind));
    }
    for (uint64_t i = 0; i < values.count; i++) {
        uint64_t length = 0;
        LW_TRY(lw_gguf_take_uint(&length, gguf, sizeof length));
        LW_TRY(advance(gguf, length));
    }
    return LW_OK;
}

static lw_status skip_value(lw_gguf *gguf, const lw_gguf_entry *entry)
{
    value_run stack[LW_GGUF_MAX_DEPTH + 1] = {{entry->kind, 1}};
    size_t height = 1;
    while (height > 0) {
        value_run *top = &stack[height - 1];
        if (top->kind != LW_GGUF_ARRAY || top->count == 0) {
            LW_TRY(skip_flat(gguf, *top));
            height--;
        } else if (height > LW_GGUF_MAX_DEPTH) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" is nested more than %d deep", gguf->file->path,
                           entry->key, LW_GGUF_MAX_DEPTH);
        } else {
            top->count--;
            LW_TRY(take_array_head(&stack[height++], gguf, entry->key));
        }
    }
    return LW_OK;
}

static lw_status take_entry(lw_gguf *gguf)
{
    lw_gguf_entry *entry = &gguf->entries[gguf->entry_count];
    LW_TRY(lw_gguf_take_name(&entry->key, gguf));
    gguf->entry_count++;
    LW_TRY(take_kind(&entry->kind, gguf, entry->key));
    entry->offset = gguf->cursor;
    LW_TRY(skip_value(gguf, entry));
    if (entry->kind == LW_GGUF_STRING) {
        return copy_text(&entry->text, gguf, gguf->cursor - entry->offset - sizeof(uint64_t));
    }
    return LW_OK;
}

static int by_key(const void *left, const void *right)
{
    return strcmp(((const lw_gguf_entry *)left)->key, ((const lw_gguf_entry *)right)->key);
}

static lw_status sort_entries(lw_gguf *gguf)
{
    lw_gguf_entry *entries = gguf->entries;
    qsort(entries, gguf->entry_count, sizeof *entries, by_key);
    for (size_t i = 1; i < gguf->entry_count; i++) {
        if (by_key(&entries[i - 1], &entries[i]) == 0) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" appears twice", gguf->file->path, entries[i].key);
        }
    }
    return LW_OK;
}

static lw_status take_signature(lw_gguf *gguf)
{
    static const char magic[] = "GGUF";
    const char *path = gguf->file->path;
    LW_TRY(advance(gguf, strlen(magic)));
    if (memcmp(gguf->bytes, magic, strlen(magic)) != 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: not a GGUF file", path);
    }
    uint64_t version = 0;
    LW_TRY(lw_gguf_take_uint(&version, gguf, sizeof(uint32_t)));
    if (version == 2U << 24 || version == 3U << 24) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: big-endian GGUF is not supported", path);
    }
    if (version != 2 && version != 3) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: GGUF version %" PRIu64 " is not supported, only 2 and 3",
                       path, version);
    }
    return LW_OK;
}

static lw_status read_metadata(lw_gguf *gguf, const char *path)
{
    LW_TRY(lw_open_genuine(&gguf->file, path));
    LW_TRY(take_signature(gguf));
    uint64_t keys = 0;
    LW_TRY(lw_gguf_take_uint(&gguf->tensor_count, gguf, sizeof gguf->tensor_count));
    LW_TRY(lw_gguf_take_uint(&keys, gguf, sizeof keys));
    if (keys > LW_GGUF_MAX_KEYS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %" PRIu64 " metadata keys, where the limit is %d", path, keys,
                       LW_GGUF_MAX_KEYS);
    }
    gguf->entries = lw_alloc(keys, sizeof *gguf->entries);
    if (!gguf->entries) {
        return LW_ERROR_MEMORY;
    }
    for (uint64_t i = 0; i < keys; i++) {
        LW_TRY(take_entry(gguf));
    }
    gguf->tensor_list = gguf->cursor;
    return sort_entries(gguf);
}

lw_status lw_gguf_open_file(lw_gguf **out, const char *path)
{
    *out = lw_alloc(1, sizeof **out);
    return *out ? read_metadata(*out, path) : LW_ERROR_MEMORY;
}

void lw_gguf_drop_header(lw_gguf *gguf)
{
    for (size_t i = 0; i < gguf->entry_count; i++) {
        free(gguf->entries[i].key);
        free(gguf->entries[i].text);
    }
    free(gguf->entries);
    free(gguf->bytes);
    *gguf = (lw_gguf){.file = gguf->file, .next = gguf->next};
}

void lw_gguf_close(lw_gguf *gguf)
{
    while (gguf) {
        lw_gguf_drop_header(gguf);
        lw_file_close(gguf->file);
        lw_gguf *next = gguf->next;
        free(gguf);
        gguf = next;
    }
}

const char *lw_gguf_path(const lw_gguf *gguf)
{
    return gguf->file->path;
}

const lw_gguf_entry *lw_gguf_entry_of(const lw_gguf *gguf, const char *key)
{
    for (size_t i = 0; i < gguf->entry_count; i++) {
        if (strcmp(gguf->entries[i].key, key) == 0) {
            return &gguf->entries[i];
        }
    }
    return NULL;
}
