#include "support/writers.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "support/unit.h"

enum {
    GGUF_ALIGNMENT = 32
};

void test_put(test_bytes *bytes, const void *data, size_t length)
{
    bytes->data = lw_resize(bytes->data, bytes->length + length, 1);
    assert_non_null(bytes->data);
    if (data) {
        memcpy(bytes->data + bytes->length, data, length);
    } else {
        memset(bytes->data + bytes->length, 0, length);
    }
    bytes->length += length;
}

void test_put_uint(test_bytes *bytes, uint64_t value, size_t width)
{
    uint8_t digits[sizeof value];
    for (size_t i = 0; i < sizeof value; i++) {
        digits[i] = (uint8_t)(value >> (8 * i));
    }
    test_put(bytes, digits, width);
}

void test_put_string(test_bytes *bytes, const char *text)
{
    test_put_uint(bytes, strlen(text), 8);
    test_put(bytes, text, strlen(text));
}

test_path test_write_json(const char *folder, const char *name, json_t *json)
{
    char *text = json_dumps(json, JSON_INDENT(1));
    assert_non_null(text);
    test_path path = test_write_text(folder, name, text);
    free(text);
    json_decref(json);
    return path;
}

test_path test_write_safetensors(const char *folder, const char *name, const char *header, const void *data,
                                 size_t length)
{
    test_bytes file = {0};
    test_put_string(&file, header);
    test_put(&file, data, length);
    test_path path = test_write_file(folder, name, file.data, file.length);
    free(file.data);
    return path;
}

static bool holds_string(const test_bytes *bytes, const char *text)
{
    test_bytes stored = {0};
    test_put_string(&stored, text);
    bool found = bytes->data && memmem(bytes->data, bytes->length, stored.data, stored.length);
    free(stored.data);
    return found;
}

void test_gguf_key(test_gguf *gguf, const char *key, uint32_t kind)
{
    test_put_string(&gguf->metadata, key);
    test_put_uint(&gguf->metadata, kind, 4);
    gguf->keys++;
}

void test_gguf_array(test_gguf *gguf, const char *key, uint32_t kind, uint64_t count)
{
    test_gguf_key(gguf, key, GGUF_ARRAY);
    test_put_uint(&gguf->metadata, kind, 4);
    test_put_uint(&gguf->metadata, count, 8);
}

void test_gguf_uint(test_gguf *gguf, const char *key, uint32_t value)
{
    if (!holds_string(&gguf->metadata, key)) {
        test_gguf_key(gguf, key, GGUF_U32);
        test_put_uint(&gguf->metadata, value, 4);
    }
}

void test_gguf_float(test_gguf *gguf, const char *key, float value)
{
    if (!holds_string(&gguf->metadata, key)) {
        test_gguf_key(gguf, key, GGUF_F32);
        test_put_uint(&gguf->metadata, lw_float_bits(value), 4);
    }
}

void test_gguf_string(test_gguf *gguf, const char *key, const char *value)
{
    if (!holds_string(&gguf->metadata, key)) {
        test_gguf_key(gguf, key, GGUF_STRING);
        test_put_string(&gguf->metadata, value);
    }
}

static void align(test_bytes *bytes)
{
    test_put(bytes, NULL, lw_round_up(bytes->length, GGUF_ALIGNMENT) - bytes->length);
}

void test_gguf_tensor(test_gguf *gguf, test_tensor tensor)
{
    if (holds_string(&gguf->list, tensor.name)) {
        return;
    }
    align(&gguf->data);
    test_put_string(&gguf->list, tensor.name);
    test_put_uint(&gguf->list, tensor.rows > 0 ? 2 : 1, 4);
    test_put_uint(&gguf->list, tensor.columns, 8);
    if (tensor.rows > 0) {
        test_put_uint(&gguf->list, tensor.rows, 8);
    }
    test_put_uint(&gguf->list, tensor.type, 4);
    test_put_uint(&gguf->list, gguf->data.length, 8);
    test_put(&gguf->data, tensor.data, tensor.bytes);
    gguf->tensors++;
}

test_path test_gguf_write(test_gguf *gguf, const char *folder, const char *name)
{
    test_bytes file = {0};
    test_put(&file, "GGUF", 4);
    test_put_uint(&file, 3, 4);
    test_put_uint(&file, gguf->tensors, 8);
    test_put_uint(&file, gguf->keys, 8);
    test_put(&file, gguf->metadata.data, gguf->metadata.length);
    test_put(&file, gguf->list.data, gguf->list.length);
    align(&file);
    test_put(&file, gguf->data.data, gguf->data.length);
    test_path path = test_write_file(folder, name, file.data, file.length);

    free(file.data);
    free(gguf->metadata.data);
    free(gguf->list.data);
    free(gguf->data.data);
    *gguf = (test_gguf){0};
    return path;
}
