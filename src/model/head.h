/* The end of the forward pass. */
#ifndef LW_MODEL_HEAD_H
#define LW_MODEL_HEAD_H

#include "model/model.h"

/* A row of LW_RESIDUAL. A part with a guide has all its rows there. */
typedef struct lw_head_row {
    lw_step_part *part;
    float *logits; /* NULL if they are not wanted */
} lw_head_row;

/* As lw_model_step(), it marks the parts that fail. */
lw_status lw_head_run(const lw_model *model, const lw_head_row *rows, size_t count);

#endif
