/* The forward pass, as a step sees it. */
#ifndef LW_MODEL_FORWARD_H
#define LW_MODEL_FORWARD_H

#include "model/model.h"

typedef struct lw_step {
    const lw_model *model;
    lw_backend *device;
    const lw_backend_ops *ops;
    lw_step_part *parts;
    const lw_step_part *end;
    size_t rows;      /* of the buffers that are in use */
    lw_status status; /* of the last part that failed */
} lw_step;

/* From the parts' tokens to their logits. It marks a part that fails, and fails itself only if all do. */
lw_status lw_forward(lw_step *s);

#endif
