/* Where tensors lie in their files. */
#ifndef LW_FORMATS_TENSORS_H
#define LW_FORMATS_TENSORS_H

#include "base/file.h"
#include "kernels/types.h"

enum {
    LW_MAX_TENSORS = 1 << 16,
    LW_MAX_TENSOR_RANK = 8,
    LW_MAX_NAME_BYTES = 512 /* of a tensor, or a GGUF key */
};

/* `rows` rows, one after another from `offset`, each of lw_row_bytes(type, columns) bytes. */
typedef struct lw_tensor {
    char *name;
    lw_type type;
    size_t rows;
    size_t columns;
    const lw_file *file;
    uint64_t offset;
    size_t rank; /* as stored: `rows` is the product of all dimensions but the innermost */
} lw_tensor;

static inline uint64_t lw_tensor_bytes(const lw_tensor *tensor)
{
    return (uint64_t)tensor->rows * lw_row_bytes(tensor->type, tensor->columns);
}

static inline bool lw_tensor_is_in_file(const lw_tensor *tensor)
{
    uint64_t size = tensor->file->size;
    return tensor->offset <= size && lw_tensor_bytes(tensor) <= size - tensor->offset;
}

/* Sets rank, rows and columns from dimensions that begin with the innermost. Name, type and file must be set.
 * Refuses a size that overflows, and rows that are not whole blocks. */
lw_status lw_tensor_set_shape(lw_tensor *tensor, const uint64_t *dimensions, size_t rank);

/* Whether two tensors have the same type, shape and bytes. */
lw_status lw_tensors_equal(bool *out, const lw_tensor *a, const lw_tensor *b);

/* The tensors of one model, from one file or several. Begin with {0}. */
typedef struct lw_tensors {
    lw_tensor *items;
    size_t count;
    size_t capacity;
    bool headers_only; /* the files may end after their headers, so a tensor need not be in its file */
} lw_tensors;

/* Copies the tensor and its name. */
lw_status lw_tensors_add(lw_tensors *set, const lw_tensor *tensor);

/* Checks that each tensor lies within its file, and that no two share bytes or a name. Sorts them by name. */
lw_status lw_tensors_finish(lw_tensors *set);

/* In a finished set. NULL if there is none. */
const lw_tensor *lw_tensors_find(const lw_tensors *set, const char *name);

/* Leaves the files open. */
void lw_tensors_free(lw_tensors *set);

#endif
