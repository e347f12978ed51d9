/* From a tensor in a file to a matrix in memory. */
#ifndef LW_MODEL_LOAD_REPACK_H
#define LW_MODEL_LOAD_REPACK_H

#include "base/thread_pool.h"
#include "formats/tensors.h"
#include "kernels/matrix.h"

typedef struct lw_slice {
    const lw_tensor *tensor;
    size_t first_row;
    size_t rows;
    size_t first_column;
    size_t columns;
    /* If not 0, each head of this size has its RoPE pairs side by side in the file. */
    size_t interleaved_head;
    uint64_t seed; /* from lw_fingerprint_seed() */
} lw_slice;

/* Both add lw_fingerprint_row() of each of the slice's rows to `digest`: of the whole row as it is stored,
 * whichever columns the slice has. */

/* The matrix has the slice's shape. Its type is the tensor's, or any that floats convert to. */
lw_status lw_repack(const lw_matrix *matrix, uint64_t *digest, const lw_slice *slice, lw_thread_pool *pool);

/* For a tensor of one row: the slice's columns, each plus `offset`. */
lw_status lw_read_vector(float *out, uint64_t *digest, const lw_slice *slice, float offset);

#endif
