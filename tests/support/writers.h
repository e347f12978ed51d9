/* Writers of model files. They check nothing, so that a test can write a wrong file too. */
#ifndef LW_TESTS_WRITERS_H
#define LW_TESTS_WRITERS_H

#include <jansson.h>
#include <stdint.h>

#include "support/folder.h"

/* A growing run of bytes. Begin with {0}; release `data` with free(). */
typedef struct test_bytes {
    uint8_t *data;
    size_t length;
} test_bytes;

void test_put(test_bytes *bytes, const void *data, size_t length);
void test_put_uint(test_bytes *bytes, uint64_t value, size_t width); /* little-endian */
void test_put_string(test_bytes *bytes, const char *text);           /* as GGUF has it: length first */

/* Takes the reference to `json`. */
test_path test_write_json(const char *folder, const char *name, json_t *json);

/* `data` may be NULL, for zeros. */
test_path test_write_safetensors(const char *folder, const char *name, const char *header, const void *data,
                                 size_t length);

/* GGUF's numbers for kinds of value, and for types of tensor. */
enum {
    GGUF_U8 = 0,
    GGUF_I8 = 1,
    GGUF_U16 = 2,
    GGUF_I16 = 3,
    GGUF_U32 = 4,
    GGUF_I32 = 5,
    GGUF_F32 = 6,
    GGUF_BOOL = 7,
    GGUF_STRING = 8,
    GGUF_ARRAY = 9,
    GGUF_U64 = 10,
    GGUF_I64 = 11,
    GGUF_F64 = 12,

    GGML_F32 = 0,
    GGML_F16 = 1,
    GGML_Q8_0 = 8,
    GGML_BF16 = 30
};

/* A GGUF file in the making. Begin with {0}. */
typedef struct test_gguf {
    test_bytes metadata;
    test_bytes list;
    test_bytes data;
    uint64_t keys;
    uint64_t tensors;
} test_gguf;

/* These add nothing if the key is there already, so a test can set a key before a whole model is added. */
void test_gguf_uint(test_gguf *gguf, const char *key, uint32_t value);
void test_gguf_float(test_gguf *gguf, const char *key, float value);
void test_gguf_string(test_gguf *gguf, const char *key, const char *value);

/* These begin an entry. Put its value, or its items, into `metadata`. */
void test_gguf_key(test_gguf *gguf, const char *key, uint32_t kind);
void test_gguf_array(test_gguf *gguf, const char *key, uint32_t kind, uint64_t count);

typedef struct test_tensor {
    const char *name;
    uint32_t type;
    uint64_t rows; /* 0 for one dimension */
    uint64_t columns;
    const void *data; /* NULL for zeros */
    size_t bytes;
} test_tensor;

/* Adds nothing if the name is there already. The last 8 bytes of `list` are then the tensor's offset. */
void test_gguf_tensor(test_gguf *gguf, test_tensor tensor);

/* Writes version 3, and leaves `gguf` empty. */
test_path test_gguf_write(test_gguf *gguf, const char *folder, const char *name);

#endif
