/* The inside of an lw_gguf, shared by its parser, its getters and its list of tensors. */
#ifndef LW_FORMATS_GGUF_HEADER_H
#define LW_FORMATS_GGUF_HEADER_H

#include "formats/gguf.h"

/* As numbered in the file. */
typedef enum lw_gguf_kind {
    LW_GGUF_U8,
    LW_GGUF_I8,
    LW_GGUF_U16,
    LW_GGUF_I16,
    LW_GGUF_U32,
    LW_GGUF_I32,
    LW_GGUF_F32,
    LW_GGUF_BOOL,
    LW_GGUF_STRING,
    LW_GGUF_ARRAY,
    LW_GGUF_U64,
    LW_GGUF_I64,
    LW_GGUF_F64,
    LW_GGUF_KINDS
} lw_gguf_kind;

typedef struct lw_gguf_entry {
    char *key;
    lw_gguf_kind kind;
    size_t offset; /* of the value, which has been checked to lie within the loaded bytes */
    char *text;    /* a copy of a string value, with a NUL after it */
} lw_gguf_entry;

/* The start of the file. The header states no length of its own, so this grows as parsing goes on. */
struct lw_gguf {
    lw_file *file;
    uint8_t *bytes;
    size_t loaded;
    size_t cursor;
    bool ran_out; /* the file ended before its header did */
    lw_gguf_entry *entries;
    size_t entry_count;
    uint64_t tensor_count; /* as claimed */
    size_t tensor_list;    /* its offset */
    lw_gguf *next;         /* the following part of a split model, once its tensors have been asked for */
};

/* Reads the metadata of this very file. Close it whether or not this succeeds. */
lw_status lw_gguf_open_file(lw_gguf **out, const char *path);

/* Keeps only the file, for its tensors. */
void lw_gguf_drop_header(lw_gguf *gguf);

/* The size of a value; for a string or array, of an empty one. */
size_t lw_gguf_width(lw_gguf_kind kind);

const lw_gguf_entry *lw_gguf_entry_of(const lw_gguf *gguf, const char *key);

/* These read at the cursor and move it on. A name is to be released with free(). */
lw_status lw_gguf_take_uint(uint64_t *out, lw_gguf *gguf, size_t width);
lw_status lw_gguf_take_name(char **out, lw_gguf *gguf);

#endif
