/* Where tensors lie in their files. */
#ifndef LW_FORMATS_TENSORS_H
#define LW_FORMATS_TENSORS_H

#include "base/file.h"
#include "kernels/types.h"

/* `rows` rows, one after another from `offset`, each of lw_row_bytes(type, columns) bytes. */
typedef struct lw_tensor {
    char *name;
    lw_type type;
    size_t rows;
    size_t columns;
    const lw_file *file;
    uint64_t offset;
} lw_tensor;

#endif
