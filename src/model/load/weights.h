/* A shard's weights, in the layout that the kernels read. */
#ifndef LW_MODEL_LOAD_WEIGHTS_H
#define LW_MODEL_LOAD_WEIGHTS_H

#include <longwave/model.h>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "kernels/matrix.h"
#include "model/load/coarse.h"
#include "model/load/files.h"
#include "model/load/row_table.h"
#include "model/shard.h"

/* Indexed by lw_role. A norm weight or bias is a matrix of one f32 row, stored plainly and padded with zeros.
 * A role that the model lacks has no data. */
typedef struct lw_layer_weights {
    lw_matrix of[LW_LAYER_ROLES];
    float scale; /* LW_ROLE_LAYER_SCALE, on the host */
} lw_layer_weights;

typedef struct lw_model_weights {
    lw_layer_weights *layers;
    lw_matrix embedding;
    lw_matrix final_norm;
    lw_row_table input_table;
    lw_matrix input_projection;
    lw_matrix input_norm;
    lw_matrix head; /* shares the embedding's data in a tied model */
    lw_coarse_head coarse_head;

    uint64_t parameters;
    lw_type commonest_type;  /* before any widening */
    uint64_t widening_bytes; /* what that adds */
    size_t bytes;
    size_t largest_bytes; /* of one matrix */
    lw_pages memory;

    /* The sum of lw_fingerprint_row() over the rows that were read, in all layers. */
    uint64_t digests[LW_ROLES];
} lw_model_weights;

/* Sets shapes, types and sizes, and reads nothing. */
lw_status lw_weights_describe(lw_model_weights *out, const lw_model_files *files, const lw_shard *shard,
                              lw_weights wanted, bool with_coarse_head);

/* Copies a matrix of so many bytes to a device, and points it at the copy. */
struct lw_backend;
typedef lw_status (*lw_matrix_mover)(struct lw_backend *backend, lw_matrix *matrix, size_t bytes);

/* Reads, hashes and converts on all the pool's threads, a panel at a time, so that no second copy is ever
 * resident. If the back end moves its matrices, the host holds one at a time. */
lw_status lw_weights_read(lw_model_weights *weights, const lw_model_files *files, const lw_shard *shard,
                          lw_thread_pool *pool, struct lw_backend *backend, const lw_model_options *options);

/* Whether each row of a role's tensors is read by one shard. If not, a shard reads all of them or none. */
bool lw_weights_divides_rows(lw_role role);

void lw_weights_free(lw_model_weights *weights);

#endif
