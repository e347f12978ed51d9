/* GGUF files of versions 2 and 3, little-endian. */
#ifndef LW_FORMATS_GGUF_H
#define LW_FORMATS_GGUF_H

#include "formats/need.h"
#include "formats/tensors.h"

enum {
    LW_GGUF_MAX_HEADER_BYTES = 128 << 20, /* the metadata and the list of tensors */
    LW_GGUF_MAX_KEYS = 4096,
    LW_GGUF_MAX_ARRAY = 1 << 22,
    LW_GGUF_MAX_DEPTH = 4 /* of arrays in arrays */
};

typedef struct lw_gguf lw_gguf;

/* Reads the metadata only, so a file with no tensors, or with tensors of any type, opens. For any part of a
 * split model, it is the first part that is opened. */
lw_status lw_gguf_open(lw_gguf **out, const char *path);
void lw_gguf_close(lw_gguf *gguf);

/* For a file of which only the start may have come: whether that is enough to describe the model, or to see
 * that it is not supported. Fails if it is no start of a GGUF file. */
lw_status lw_gguf_has_header(bool *out, const char *path);

const char *lw_gguf_path(const lw_gguf *gguf);

/* Checks the list of tensors, in every part, and fills the empty set `out`, which `gguf` must outlive. Call
 * it once at most. */
lw_status lw_gguf_tensors(lw_tensors *out, lw_gguf *gguf);

bool lw_gguf_has(const lw_gguf *gguf, const char *key);
bool lw_gguf_is_array(const lw_gguf *gguf, const char *key);

/* Whether it has a key that only Ollama's own converter writes, or lacks one that llama.cpp's always does.
 * Such a file leaves out what Ollama knows by the architecture. */
bool lw_gguf_is_ollamas(const lw_gguf *gguf);

lw_status lw_gguf_bool(bool *out, const lw_gguf *gguf, const char *key, lw_need need);

/* An integer of any width. */
lw_status lw_gguf_integer(int64_t *out, const lw_gguf *gguf, const char *key, lw_need need);

/* A float of either width, or an integer. It may be infinite or NaN. */
lw_status lw_gguf_number(double *out, const lw_gguf *gguf, const char *key, lw_need need);

/* The text ends with a NUL, and is owned by `gguf`. It need not be UTF-8. `length` may be NULL: a string with
 * a NUL inside is then refused. */
lw_status lw_gguf_string(const char **out, size_t *length, const lw_gguf *gguf, const char *key,
                         lw_need need);

/* Bytes with no NUL after them, owned by the lw_gguf. */
typedef struct lw_gguf_text {
    const char *text;
    size_t length;
} lw_gguf_text;

/* Arrays, to be released with free(). Strings are valid until lw_gguf_tensors() or lw_gguf_close(). */
lw_status lw_gguf_strings(lw_gguf_text **out, size_t *count, const lw_gguf *gguf, const char *key,
                          lw_need need);
lw_status lw_gguf_bools(bool **out, size_t *count, const lw_gguf *gguf, const char *key, lw_need need);
lw_status lw_gguf_integers(int64_t **out, size_t *count, const lw_gguf *gguf, const char *key, lw_need need);
lw_status lw_gguf_floats(float **out, size_t *count, const lw_gguf *gguf, const char *key, lw_need need);

#endif
