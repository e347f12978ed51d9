/* Typed access to GGUF metadata. Opening the file has checked every length that is followed here. */
#include "formats/gguf/header.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/bytes.h"

/* Sets of kinds. */
enum {
    SIGNED = 1 << LW_GGUF_I8 | 1 << LW_GGUF_I16 | 1 << LW_GGUF_I32 | 1 << LW_GGUF_I64,
    INTEGERS = SIGNED | 1 << LW_GGUF_U8 | 1 << LW_GGUF_U16 | 1 << LW_GGUF_U32 | 1 << LW_GGUF_U64,
    NUMBERS = INTEGERS | 1 << LW_GGUF_F32 | 1 << LW_GGUF_F64,
    BOOLS = 1 << LW_GGUF_BOOL,
    STRINGS = 1 << LW_GGUF_STRING
};

/* One value, or the items of an array. `bytes` is NULL if the key holds no such thing. */
typedef struct values {
    const uint8_t *bytes;
    lw_gguf_kind kind;
    size_t count;
} values;

static bool is_among(lw_gguf_kind kind, unsigned kinds)
{
    return (kinds >> kind & 1U) != 0;
}

static values find_single(const lw_gguf *gguf, const char *key, unsigned kinds)
{
    const lw_gguf_entry *entry = lw_gguf_entry_of(gguf, key);
    if (!entry || !is_among(entry->kind, kinds)) {
        return (values){0};
    }
    return (values){gguf->bytes + entry->offset, entry->kind, 1};
}

static values find_array(const lw_gguf *gguf, const char *key, unsigned kinds)
{
    values array = find_single(gguf, key, 1U << LW_GGUF_ARRAY);
    if (!array.bytes) {
        return array;
    }
    values items = {
        .bytes = array.bytes + lw_gguf_width(LW_GGUF_ARRAY),
        .kind = (lw_gguf_kind)lw_little_endian(array.bytes, sizeof(uint32_t)),
        .count = lw_little_endian(array.bytes + sizeof(uint32_t), sizeof(uint64_t)),
    };
    return is_among(items.kind, kinds) ? items : (values){0};
}

/* The outcome for a key that holds no value of the `expected` kind. */
static lw_status lacks(const lw_gguf *gguf, const char *key, lw_need need, const char *expected)
{
    if (lw_gguf_has(gguf, key)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" must be %s", gguf->file->path, key, expected);
    }
    if (need == LW_REQUIRED) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%s\" is missing", gguf->file->path, key);
    }
    return LW_OK;
}

static uint64_t bits_at(values from, size_t i)
{
    size_t width = lw_gguf_width(from.kind);
    return lw_little_endian(from.bytes + i * width, width);
}

/* An unsigned value past INT64_MAX is held there, so that a range check sees it as too large. */
static int64_t integer_at(values from, size_t i)
{
    uint64_t bits = bits_at(from, i);
    switch (from.kind) {
    case LW_GGUF_I8:
        return (int8_t)bits;
    case LW_GGUF_I16:
        return (int16_t)bits;
    case LW_GGUF_I32:
        return (int32_t)bits;
    case LW_GGUF_U64:
        return bits > INT64_MAX ? INT64_MAX : (int64_t)bits;
    default:
        return (int64_t)bits;
    }
}

static double number_at(values from, size_t i)
{
    if (is_among(from.kind, INTEGERS)) {
        return (double)integer_at(from, i);
    }
    uint64_t bits = bits_at(from, i);
    if (from.kind == LW_GGUF_F32) {
        return lw_bits_float((uint32_t)bits);
    }
    double wide = 0;
    memcpy(&wide, &bits, sizeof wide);
    return wide;
}

bool lw_gguf_has(const lw_gguf *gguf, const char *key)
{
    return lw_gguf_entry_of(gguf, key) != NULL;
}

bool lw_gguf_is_array(const lw_gguf *gguf, const char *key)
{
    return find_single(gguf, key, 1U << LW_GGUF_ARRAY).bytes != NULL;
}

bool lw_gguf_is_ollamas(const lw_gguf *gguf)
{
    static const char *const keys[] = {"tokenizer.ggml.add_padding_token", "tokenizer.ggml.add_unknown_token",
                                       "tokenizer.ggml.eos_token_ids",     "gemma3.mm.tokens_per_image",
                                       "gemma3.rope.global.freq_base",     "gemma3.rope.local.freq_base",
                                       "mistral3.vision.block_count",      "qwen25vl.block_count",
                                       "gemma4.vision.block_count",        "qwen35.vision.block_count",
                                       "qwen3vl.vision.block_count"};
    for (size_t i = 0; i < LW_COUNT(keys); i++) {
        if (lw_gguf_has(gguf, keys[i])) {
            return true;
        }
    }
    return lw_gguf_has(gguf, "gemma3.block_count") &&
           !lw_gguf_has(gguf, "gemma3.attention.layer_norm_rms_epsilon");
}

lw_status lw_gguf_bool(bool *out, const lw_gguf *gguf, const char *key, lw_need need)
{
    values found = find_single(gguf, key, BOOLS);
    if (!found.bytes) {
        return lacks(gguf, key, need, "true or false");
    }
    *out = bits_at(found, 0) != 0;
    return LW_OK;
}

lw_status lw_gguf_integer(int64_t *out, const lw_gguf *gguf, const char *key, lw_need need)
{
    values found = find_single(gguf, key, INTEGERS);
    if (!found.bytes) {
        return lacks(gguf, key, need, "an integer");
    }
    *out = integer_at(found, 0);
    return LW_OK;
}

lw_status lw_gguf_number(double *out, const lw_gguf *gguf, const char *key, lw_need need)
{
    values found = find_single(gguf, key, NUMBERS);
    if (!found.bytes) {
        return lacks(gguf, key, need, "a number");
    }
    *out = number_at(found, 0);
    return LW_OK;
}

lw_status lw_gguf_string(const char **out, size_t *length, const lw_gguf *gguf, const char *key, lw_need need)
{
    const lw_gguf_entry *entry = lw_gguf_entry_of(gguf, key);
    if (!entry || entry->kind != LW_GGUF_STRING) {
        return lacks(gguf, key, need, "a string");
    }
    size_t stated = lw_little_endian(gguf->bytes + entry->offset, sizeof(uint64_t));
    if (length) {
        *length = stated;
    } else if (strlen(entry->text) != stated) {
        return lacks(gguf, key, need, "a string with no NUL");
    }
    *out = entry->text;
    return LW_OK;
}

lw_status lw_gguf_strings(lw_gguf_text **out, size_t *count, const lw_gguf *gguf, const char *key,
                          lw_need need)
{
    values found = find_array(gguf, key, STRINGS);
    if (!found.bytes) {
        return lacks(gguf, key, need, "an array of strings");
    }
    *out = lw_alloc(found.count, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    const uint8_t *next = found.bytes;
    for (size_t i = 0; i < found.count; i++) {
        size_t length = lw_little_endian(next, sizeof(uint64_t));
        (*out)[i] = (lw_gguf_text){(const char *)next + sizeof(uint64_t), length};
        next += sizeof(uint64_t) + length;
    }
    *count = found.count;
    return LW_OK;
}

lw_status lw_gguf_bools(bool **out, size_t *count, const lw_gguf *gguf, const char *key, lw_need need)
{
    values found = find_array(gguf, key, BOOLS);
    if (!found.bytes) {
        return lacks(gguf, key, need, "an array of true and false");
    }
    *out = lw_alloc(found.count, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    for (size_t i = 0; i < found.count; i++) {
        (*out)[i] = bits_at(found, i) != 0;
    }
    *count = found.count;
    return LW_OK;
}

lw_status lw_gguf_integers(int64_t **out, size_t *count, const lw_gguf *gguf, const char *key, lw_need need)
{
    values found = find_array(gguf, key, INTEGERS);
    if (!found.bytes) {
        return lacks(gguf, key, need, "an array of integers");
    }
    *out = lw_alloc(found.count, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    for (size_t i = 0; i < found.count; i++) {
        (*out)[i] = integer_at(found, i);
    }
    *count = found.count;
    return LW_OK;
}

lw_status lw_gguf_floats(float **out, size_t *count, const lw_gguf *gguf, const char *key, lw_need need)
{
    values found = find_array(gguf, key, NUMBERS);
    if (!found.bytes) {
        return lacks(gguf, key, need, "an array of numbers");
    }
    *out = lw_alloc(found.count, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    for (size_t i = 0; i < found.count; i++) {
        (*out)[i] = (float)number_at(found, i);
    }
    *count = found.count;
    return LW_OK;
}
