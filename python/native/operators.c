/* What longwave/_operators.py calls. */
#include "gpu/operators/operators.h"
#include "place.h"

#define FORWARD(name, type)                                                                                  \
    LW_PYTHON_OPERATOR(name, lw_##name(call), lw_gpu_##name(gpu, call), const type *call)
#define BACKWARD(name, type)                                                                                 \
    LW_PYTHON_OPERATOR(name, lw_##name(gradients, call), lw_gpu_##name(gpu, gradients, call),                \
                       const type##_gradients *gradients, const type *call)

FORWARD(taylor_forward, lw_taylor)
BACKWARD(taylor_backward, lw_taylor)
FORWARD(rectify_forward, lw_rectify)
BACKWARD(rectify_backward, lw_rectify)
FORWARD(glu_forward, lw_glu)
BACKWARD(glu_backward, lw_glu)
FORWARD(torus_rope_apply, lw_torus_rope)
