/* The end of the forward pass. */
#ifndef LW_MODEL_HEAD_H
#define LW_MODEL_HEAD_H

#include "model/model.h"

/* A row of LW_RESIDUAL. A part with a guide has all its rows there. */
typedef struct lw_head_row {
    lw_step_part *part;
    float *logits;   /* NULL if they are not wanted */
    float *residual; /* with a shortlist */
} lw_head_row;

/* How many of a part's last rows the head needs. */
static inline size_t lw_head_rows_of(const lw_step_part *part)
{
    return part->guide ? part->count : part->logit_rows;
}

/* Moves to the front of LW_RESIDUAL and LW_ATTENDED the rows whose logits are wanted, or that a guide must
 * see. Returns how many there are. */
size_t lw_head_keep_rows(lw_head_row *kept, const lw_model *model, lw_step_part *parts,
                         const lw_step_part *end);

/* As lw_model_step(), it marks the parts that fail. */
lw_status lw_head_run(const lw_model *model, const lw_head_row *rows, size_t count);

#endif
