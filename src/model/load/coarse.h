/* A copy in 4 bits of an 8-bit output head, and how far its logits can be from the true ones.
 *
 * Rounding leaves each weight with an error that is even over a unit of its scale, and unrelated to the
 * input. The scales of row v are at most row_scales[v] * group_scales[g], so the deviation of that row's
 * logit is at most row_scales[v] * sqrt(the sum over g of group_scales[g]^2 * |the input's group g|^2 / 12).
 */
#ifndef LW_MODEL_LOAD_COARSE_H
#define LW_MODEL_LOAD_COARSE_H

#include "base/memory.h"
#include "base/thread_pool.h"
#include "kernels/matrix.h"

typedef struct lw_coarse_head {
    lw_matrix matrix;  /* with no data if the model has no coarse head */
    float *row_scales; /* padded to whole panels */
    float *group_scales;
} lw_coarse_head;

/* Whether a copy would save time, in a model that reads so many bytes for a token. */
bool lw_coarse_head_pays(const lw_matrix *head, size_t token_bytes);

void lw_coarse_head_carve(lw_coarse_head *out, lw_carver *memory, const lw_matrix *head);
void lw_coarse_head_fill(const lw_coarse_head *coarse, const lw_matrix *head, lw_thread_pool *pool);

#endif
